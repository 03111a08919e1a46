//! Handles to devices, and to their streams, events and graphs.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use wave_sdk::{EmulatorOptions, device};

use crate::errors::OrRaise;
use crate::interpreter::detached;
use crate::module::Module;

#[pyclass(frozen, eq, hash, module = "wave_gpu._native")]
#[derive(PartialEq, Hash)]
pub struct Device(pub wave_sdk::Device);

#[pymethods]
impl Device {
    #[staticmethod]
    fn detect(py: Python<'_>) -> PyResult<Self> {
        detached(py, device::detect).map(Self)
    }

    #[staticmethod]
    fn all(py: Python<'_>) -> PyResult<Vec<Self>> {
        Ok(detached(py, device::all)?.into_iter().map(Self).collect())
    }

    #[staticmethod]
    #[pyo3(signature = (backend, index, wave_width=None, check=None, threads=None, engine=None))]
    fn open(
        py: Python<'_>,
        backend: Option<&str>,
        index: usize,
        wave_width: Option<u32>,
        check: Option<bool>,
        threads: Option<usize>,
        engine: Option<&str>,
    ) -> PyResult<Self> {
        let open = || {
            let engine = engine.map(str::parse).transpose()?;
            device::choose(backend, EmulatorOptions { index, wave_width, check, threads, engine })
        };
        detached(py, open).map(Self)
    }

    /// The public attributes of a `wave_gpu.Device`.
    fn facts<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (info, facts) = (self.0.info(), PyDict::new(py));
        let capabilities = info.capabilities.iter_names().map(|(name, _)| name.to_lowercase());
        facts.set_item("backend", info.backend.name())?;
        facts.set_item("index", info.index)?;
        facts.set_item("vendor", info.vendor.name())?;
        facts.set_item("name", &info.name)?;
        facts.set_item("architecture", &info.architecture)?;
        facts.set_item("wave_width", info.wave_width)?;
        facts.set_item("compute_units", info.compute_units)?;
        facts.set_item("memory_bytes", info.memory_bytes)?;
        facts.set_item("max_workgroup_threads", info.limits.workgroup_threads)?;
        facts.set_item("max_workgroup", <(_, _, _)>::from(info.limits.workgroup))?;
        facts.set_item("max_grid", <(_, _, _)>::from(info.limits.grid))?;
        facts.set_item("max_shared_bytes", info.limits.shared_bytes)?;
        facts.set_item("capabilities", pyo3::types::PyFrozenSet::new(py, capabilities)?)?;
        facts.set_item("flushes_subnormals", info.flushes_subnormals)?;
        facts.set_item("engine", self.0.engine().map(wave_sdk::Engine::name))?;
        facts.set_item("check", info.check)?;
        Ok(facts)
    }

    fn synchronize(&self, py: Python<'_>) -> PyResult<()> {
        detached(py, || self.0.synchronize())
    }

    fn precompile(&self, py: Python<'_>, modules: Vec<Bound<'_, Module>>) -> PyResult<()> {
        let kernels: Vec<_> = modules.iter().flat_map(|module| module.get().0.kernels()).collect();
        detached(py, || self.0.precompile(kernels))
    }

    fn memory_usage(&self) -> (u64, u64, Option<u64>, Option<u64>) {
        let usage = self.0.memory_usage();
        (usage.in_use, usage.cached, usage.free, usage.total)
    }

    fn release_memory(&self, py: Python<'_>) -> PyResult<()> {
        detached(py, || self.0.release_memory())
    }

    fn new_stream(&self) -> PyResult<Stream> {
        wave_sdk::Stream::new(&self.0).or_raise().map(Stream)
    }

    /// Another library's stream, or with 0 the default one.
    fn stream(&self, handle: u64) -> PyResult<Stream> {
        // SAFETY: the handle comes from a library that keeps its stream for as long as the caller uses ours.
        unsafe { wave_sdk::Stream::from_raw(&self.0, handle) }.or_raise().map(Stream)
    }

    fn new_event(&self) -> PyResult<Event> {
        wave_sdk::Event::new(&self.0).or_raise().map(Event)
    }

    fn capture(&self) -> PyResult<Capture> {
        Ok(Capture(Some(self.0.capture().or_raise()?)))
    }

    fn is_capturing(&self) -> bool {
        self.0.is_capturing()
    }
}

#[pyfunction]
pub fn synchronize_all(py: Python<'_>) -> PyResult<()> {
    detached(py, device::synchronize_all)
}

#[pyclass(frozen, module = "wave_gpu._native")]
pub struct Stream(pub wave_sdk::Stream);

#[pymethods]
impl Stream {
    #[getter]
    fn handle(&self) -> u64 {
        self.0.handle()
    }

    fn synchronize(&self, py: Python<'_>) -> PyResult<()> {
        detached(py, || self.0.synchronize())
    }

    fn is_done(&self, py: Python<'_>) -> PyResult<bool> {
        detached(py, || self.0.is_done())
    }

    fn wait_for_event(&self, py: Python<'_>, event: &Event) -> PyResult<()> {
        detached(py, || self.0.wait_for_event(&event.0))
    }

    fn wait_for_stream(&self, py: Python<'_>, other: &Self) -> PyResult<()> {
        detached(py, || self.0.wait_for_stream(&other.0))
    }
}

#[pyclass(frozen, module = "wave_gpu._native")]
pub struct Event(wave_sdk::Event);

#[pymethods]
impl Event {
    fn record(&self, py: Python<'_>, stream: &Stream) -> PyResult<()> {
        detached(py, || self.0.record(&stream.0))
    }

    fn synchronize(&self, py: Python<'_>) -> PyResult<()> {
        detached(py, || self.0.synchronize())
    }

    fn is_done(&self) -> PyResult<bool> {
        self.0.is_done().or_raise()
    }

    fn elapsed_ms(&self, py: Python<'_>, end: &Self) -> PyResult<f64> {
        detached(py, || self.0.elapsed_ms(&end.0))
    }
}

#[pyclass(module = "wave_gpu._native")]
pub struct Capture(Option<wave_sdk::Capture>);

#[pymethods]
impl Capture {
    fn finish(&mut self, py: Python<'_>) -> PyResult<Graph> {
        let capture = self.0.take().ok_or_else(|| PyValueError::new_err("the capture has ended"))?;
        detached(py, || capture.finish()).map(Graph)
    }

    fn discard(&mut self) {
        self.0 = None;
    }
}

#[pyclass(frozen, module = "wave_gpu._native")]
pub struct Graph(wave_sdk::Graph);

#[pymethods]
impl Graph {
    fn replay(&self, py: Python<'_>, stream: &Stream) -> PyResult<()> {
        detached(py, || self.0.replay(Some(&stream.0)))
    }
}
