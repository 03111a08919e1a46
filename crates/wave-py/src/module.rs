//! Binaries, and the options that they are compiled with.

use std::path::PathBuf;

use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use wave_sdk::isa::{Access, ParamKind, Type, limits};
use wave_sdk::{Cache, Gradients, Translation, cache_key};

use crate::array::Array;
use crate::device::Device;
use crate::errors::OrRaise;
use crate::interpreter::detached;
use crate::launch::extents;
use crate::numbers::dtype_named;

#[pyclass(frozen, module = "wave_gpu._native")]
pub struct Options {
    pub options: wave_sdk::Options,
    /// Whether a launch that needs 64-bit indices gets them.
    pub widens: bool,
}

#[pymethods]
impl Options {
    #[new]
    fn new(
        threads: Option<&Bound<'_, PyAny>>,
        fast_math: bool,
        bounds_check: bool,
        max_registers: Option<u32>,
        opt_level: u8,
        wide_indices: Option<bool>,
        default_float: Option<&str>,
    ) -> PyResult<Self> {
        let threads = threads.map(|threads| extents("threads", threads)).transpose()?.map(wave_sdk::Dims::extents);
        let (count, most) = (threads.into_iter().flatten().fold(1, u64::saturating_mul), limits::WORKGROUP_THREADS);
        if !(1..=most.into()).contains(&count) {
            return Err(PyValueError::new_err(format!("threads must make 1 to {most} in a workgroup, not {count}")));
        }
        let default_float = default_float.map(dtype_named).transpose()?;
        let threads = threads.map(|threads| threads.map(|n| n as u32));
        let index_type = if wide_indices == Some(true) { Type::I64 } else { Type::I32 };
        let options = wave_sdk::Options {
            threads,
            fast_math,
            bounds_check,
            max_registers,
            opt_level,
            index_type,
            default_float,
            ..Default::default()
        };
        Ok(Self { options, widens: wide_indices.is_none() })
    }

    fn for_cpp(&self, include_dirs: Vec<PathBuf>, defines: Vec<(String, String)>, instantiate: Vec<String>) -> Self {
        Self { options: wave_sdk::Options { include_dirs, defines, instantiate, ..self.options.clone() }, ..*self }
    }
}

type Use<'a> = (&'a str, &'a str, &'a str, bool, bool, Vec<usize>);

#[pyclass(frozen, module = "wave_gpu._native")]
pub struct Module(pub wave_sdk::Module);

#[pymethods]
impl Module {
    #[staticmethod]
    fn compile(py: Python<'_>, source: &str, file: &str, language: &str, options: &Options) -> PyResult<Self> {
        detached(py, || wave_sdk::Module::compile_with(source, file, language.parse()?, &options.options)).map(Self)
    }

    #[staticmethod]
    fn from_bytes(py: Python<'_>, bytes: &[u8]) -> PyResult<Self> {
        detached(py, || wave_sdk::Module::from_bytes(bytes)).map(Self)
    }

    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        detached(py, || wave_sdk::Module::load(path)).map(Self)
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        detached(py, || self.0.save(path))
    }

    fn to_bytes(&self) -> &[u8] {
        self.0.bytes()
    }

    /// The name of each kernel, and those of its parameters.
    fn signatures(&self) -> Vec<(&str, Vec<&str>)> {
        let kernels = self.0.kernels().iter();
        kernels.map(|kernel| (kernel.name(), kernel.parameters().iter().map(|each| each.name()).collect())).collect()
    }

    fn global_names(&self) -> Vec<&str> {
        self.0.globals().iter().map(wave_sdk::Global::name).collect()
    }

    fn global_array(&self, py: Python<'_>, device: &Device, name: &str) -> PyResult<Array> {
        detached(py, || self.0.global(&device.0, name)).map(Array)
    }

    /// For each kernel, the names of the arrays that it writes.
    fn written(&self) -> Vec<Vec<&str>> {
        let codes = self.0.kernels().iter().map(|kernel| kernel.code());
        let arrays = codes.map(|code| code.arrays.iter().zip(&code.summary().access));
        let written = arrays.map(|arrays| arrays.filter(|(array, access)| array.is_argument() && access.writes));
        written.map(|arrays| arrays.map(|(array, _)| array.name.as_str()).collect()).collect()
    }

    /// What a tape must know of a kernel: the number of its index axes, why it can have no backward kernel if so, and
    /// for each parameter of the binary a `wave_gpu._gradients.launches.Parameter`.
    fn describe(&self, name: &str) -> PyResult<(u8, Option<String>, Vec<Use<'_>>)> {
        let code = self.0.kernel(name).or_raise()?.code();
        let params = code.given_params().iter().map(|param| match param.kind {
            ParamKind::Array(array) => {
                let (at, name) = (usize::from(array), &*param.name);
                let fixed = code.shapes.fixed.iter().filter(|it| it.array == array).map(|it| it.axis.into()).collect();
                let Access { reads, writes, .. } = code.summary().access[at];
                (name, "array", code.arrays[at].element.name(), reads, writes, fixed)
            }
            ParamKind::Scalar(dtype) => (&*param.name, "number", dtype.name(), false, false, Vec::new()),
            ParamKind::Fixed(_) => (&*param.name, "constant", "", false, false, Vec::new()),
        });
        Ok((code.shapes.index_axes, self.0.require_source(name).err().map(|error| error.to_string()), params.collect()))
    }

    fn is_repeatable(&self, name: &str) -> PyResult<bool> {
        Ok(Gradients::is_repeatable(self.0.kernel(name).or_raise()?.code()))
    }

    fn backward(
        &self,
        py: Python<'_>,
        name: &str,
        parameters: Vec<usize>,
        overlapping: Vec<usize>,
        spread: Vec<usize>,
    ) -> PyResult<Self> {
        detached(py, || self.0.backward(name, &Gradients { parameters, overlapping, spread })).map(Self)
    }

    fn stores_bits(&self, py: Python<'_>, name: &str, parameters: Vec<usize>) -> PyResult<bool> {
        detached(py, || match self.0.backward(name, &Gradients { parameters, ..Gradients::default() }) {
            Err(wave_sdk::Error::Compile(error)) => Ok(Gradients::may_store_bits(&error)),
            other => other.map(|_| false),
        })
    }

    fn with_backward(&self, py: Python<'_>) -> PyResult<Self> {
        detached(py, || self.0.with_backward()).map(Self)
    }

    fn disassemble(&self, py: Python<'_>) -> PyResult<String> {
        detached(py, || Ok(self.0.disassemble()))
    }

    fn translate(&self, py: Python<'_>, target: &str, architecture: Option<&str>) -> PyResult<Py<PyAny>> {
        match detached(py, || self.0.translate(target, architecture))? {
            Translation::Text(text) => text.into_py_any(py),
            Translation::Bytes(bytes) => PyBytes::new(py, &bytes).into_py_any(py),
        }
    }
}

#[pyfunction]
pub fn clear_cache() -> PyResult<()> {
    Cache::from_environment().or_raise().map(|cache| cache.clear())
}

/// What `cache_write` kept on disk under a key, if it is still there.
#[pyfunction]
pub fn cache_read(key: &str) -> PyResult<Option<Vec<u8>>> {
    Cache::from_environment().or_raise().map(|cache| cache.get(&cache_key(&("python", key))))
}

#[pyfunction]
pub fn cache_write(key: &str, contents: &[u8]) -> PyResult<()> {
    Cache::from_environment().or_raise().map(|cache| cache.put(&cache_key(&("python", key)), contents))
}

#[pyfunction]
pub fn intrinsic_names() -> Vec<&'static str> {
    wave_sdk::compiler::intrinsic_names()
}
