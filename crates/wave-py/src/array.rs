//! Arrays on a device.

use std::sync::Arc;

use pyo3::IntoPyObjectExt;
use pyo3::exceptions::{PyBufferError, PyIndexError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyEllipsis, PySlice, PyTuple};
use wave_sdk::{Backend, Index, Layout};

use crate::device::{Device, Stream};
use crate::dlpack::{self, Description};
use crate::errors::OrRaise;
use crate::host::HostArray;
use crate::interpreter::detached;
use crate::launch::autograd::{TensorLoan, lender, note_writes};
use crate::launch::watch::{self, span_of};
use crate::numbers::{dtype_named, require_number, to_python, type_name};

/// The base of `WaveArray`, which wraps what these methods return.
#[pyclass(frozen, subclass, module = "wave_gpu._native")]
pub struct Array(pub wave_sdk::Array);

impl Array {
    fn note_write(&self, py: Python<'_>) -> PyResult<()> {
        note_writes(py, lender(py, self.0.owner()).as_slice())
    }

    /// Tells the tapes of a new array, unless it is only a view of this one.
    fn derived(&self, py: Python<'_>, made: wave_sdk::Array) -> PyResult<Self> {
        if watch::is_on() && span_of(&made.to_ref()) != span_of(&self.0.to_ref()) {
            let alike =
                made.reshape(&Vec::from_iter(self.0.shape().iter().map(|&extent| extent as isize))).or_raise()?;
            watch::around(py, "assigning", || Ok((Self(alike), Self(self.0.clone()))), || Ok(()))?;
        }
        Ok(Self(made))
    }

    fn note_read(&self, py: Python<'_>) -> PyResult<()> {
        watch::around(py, "reading", || Ok((Self(self.0.clone()),)), || Ok(()))
    }

    fn note_loan(&self, py: Python<'_>) -> PyResult<()> {
        watch::around(py, "lending", || Ok((Self(self.0.clone()),)), || Ok(()))
    }

    fn assigning(&self, source: &Bound<'_, PyAny>, write: impl FnOnce() -> PyResult<()>) -> PyResult<()> {
        self.note_write(source.py())?;
        watch::around(source.py(), "assigning", || Ok((Self(self.0.clone()), source.clone())), write)
    }
}

#[pymethods]
impl Array {
    #[new]
    fn new(same: &Self) -> Self {
        Self(same.0.clone())
    }

    #[staticmethod]
    fn _empty(py: Python<'_>, device: &Device, shape: Vec<usize>, dtype: &str) -> PyResult<Self> {
        let dtype = dtype_named(dtype)?;
        detached(py, || wave_sdk::Array::empty(&device.0, &shape, dtype)).map(Self)
    }

    #[staticmethod]
    fn _zeros(py: Python<'_>, device: &Device, shape: Vec<usize>, dtype: &str) -> PyResult<Self> {
        let dtype = dtype_named(dtype)?;
        detached(py, || wave_sdk::Array::zeros(&device.0, &shape, dtype)).map(Self)
    }

    #[getter]
    fn _shape(&self) -> Vec<usize> {
        self.0.shape().to_vec()
    }

    #[getter]
    fn _strides(&self) -> Vec<isize> {
        self.0.layout().byte_strides().to_vec()
    }

    #[getter]
    fn _dtype(&self) -> &'static str {
        self.0.dtype().name()
    }

    #[getter]
    fn _device(&self) -> Device {
        Device(self.0.device().clone())
    }

    #[getter]
    fn _address(&self) -> u64 {
        self.0.address()
    }

    #[getter]
    fn _writable(&self) -> bool {
        self.0.is_writable()
    }

    #[getter]
    fn _contiguous(&self) -> bool {
        self.0.is_contiguous()
    }

    #[getter]
    fn _span(&self) -> (u128, u128) {
        span_of(&self.0.to_ref())
    }

    /// Whether another library can write its memory unseen.
    #[getter]
    fn _is_shared(&self) -> bool {
        self.0.buffer().is_shared()
    }

    /// Notes that its address is given to a library that will not say when it is done.
    fn _lend_for_good(&self, py: Python<'_>) -> PyResult<()> {
        self.note_loan(py).map(|()| self.0.buffer().count_loans(1))
    }

    fn _over(&self, offset: i64, dtype: &str, shape: Vec<usize>, strides: Vec<isize>) -> PyResult<Self> {
        let layout = Layout::with_byte_strides(dtype_named(dtype)?, &shape, &strides);
        layout.and_then(|layout| self.0.at_offset(offset, layout)).or_raise().map(Self)
    }

    fn _index(&self, indices: &Bound<'_, PyTuple>) -> PyResult<Self> {
        let indices = indices.iter().map(|entry| index(&entry)).collect::<PyResult<Vec<_>>>()?;
        self.0.index(&indices).or_raise().map(Self)
    }

    fn _permute(&self, order: Vec<usize>) -> PyResult<Self> {
        self.0.permute(&order).or_raise().map(Self)
    }

    fn _restride(&self, shape: Vec<usize>, strides: Vec<usize>, offset: usize) -> PyResult<Self> {
        self.0.restride(&shape, &strides, offset).or_raise().map(Self)
    }

    fn _bitcast(&self, dtype: &str) -> PyResult<Self> {
        self.0.bitcast(dtype_named(dtype)?).or_raise().map(Self)
    }

    fn _reshape(&self, py: Python<'_>, shape: Vec<isize>) -> PyResult<Self> {
        detached(py, || self.0.reshape(&shape)).and_then(|made| self.derived(py, made))
    }

    fn _to_device(&self, py: Python<'_>, device: &Device) -> PyResult<Self> {
        detached(py, || self.0.to_device(&device.0)).and_then(|made| self.derived(py, made))
    }

    fn _item(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        self.note_read(py)?;
        to_python(py, detached(py, || self.0.item())?)
    }

    fn _fill(&self, value: &Bound<'_, PyAny>) -> PyResult<()> {
        let scalar = require_number(value)?;
        self.assigning(value, || detached(value.py(), || self.0.fill(scalar)))
    }

    fn _assign(&self, source: &Bound<'_, PyAny>) -> PyResult<()> {
        if let Ok(host) = source.cast::<HostArray>().map(Bound::get) {
            return self.assigning(source, || detached(source.py(), || self.0.assign_host(&host.to_ref())));
        }
        let array = source.cast::<Self>()?.get();
        self.assigning(source, || detached(source.py(), || self.0.assign(&array.0)))
    }

    fn _assign_lent(&self, source: &Bound<'_, Self>, lender: Option<&Stream>) -> PyResult<()> {
        let array = &source.get().0;
        let (own, lenders) = (array.device().default_stream(), [lender.map(|stream| stream.0.clone())]);
        self.assigning(source, || detached(source.py(), || own.among_lenders(&lenders, || self.0.assign(array))))
    }

    fn _read_into(&self, py: Python<'_>, host: &HostArray) -> PyResult<()> {
        self.note_read(py)?;
        detached(py, || self.0.read_into(&host.to_ref()))
    }

    fn _export(&self, py: Python<'_>, stream: Option<&Stream>) -> PyResult<()> {
        detached(py, || self.0.export(stream.map(|stream| &stream.0)))
    }

    fn __dlpack_device__(&self) -> PyResult<(i32, i32)> {
        let (backend, index) = (self.0.device().backend(), self.0.device().info().index);
        let refusal = || PyBufferError::new_err(format!("the {backend} backend cannot share memory through DLPack"));
        let kind = dlpack::kind_of(backend).ok_or_else(refusal)?;
        Ok((kind, if kind == dlpack::CPU { 0 } else { index as i32 }))
    }

    fn _capsule(&self, py: Python<'_>, versioned: bool, copied: bool) -> PyResult<Py<PyAny>> {
        self.note_loan(py)?;
        let description = Description {
            device: self.__dlpack_device__()?,
            address: self.0.address(),
            dtype: self.0.dtype(),
            shape: self.0.shape().iter().map(|&extent| extent as i64).collect(),
            strides: Some(self.0.strides().iter().map(|&stride| stride as i64).collect()),
            read_only: !self.0.is_writable(),
            copied,
        };
        self.0.buffer().count_loans(1);
        dlpack::produce(py, description, Arc::new(Loan(self.0.clone())), versioned)
    }
}

/// An array that another library holds through DLPack.
struct Loan(wave_sdk::Array);

impl Drop for Loan {
    fn drop(&mut self) {
        self.0.buffer().count_loans(-1);
    }
}

fn index(entry: &Bound<'_, PyAny>) -> PyResult<Index> {
    if entry.is_none() {
        Ok(Index::NewAxis)
    } else if entry.is_instance_of::<PyEllipsis>() {
        Ok(Index::Ellipsis)
    } else if entry.is_instance_of::<PySlice>() {
        let part = |name: &str| match entry.getattr(name)? {
            part if part.is_none() => Ok(None),
            part => position(&part).map(Some),
        };
        Ok(Index::Slice { start: part("start")?, stop: part("stop")?, step: part("step")?.unwrap_or(1) })
    } else {
        position(entry).map(Index::At)
    }
}

/// Clamps a huge integer, as Python's own slices do.
fn position(value: &Bound<'_, PyAny>) -> PyResult<isize> {
    // SAFETY: any object may be asked, and with no exception type given an overflow clamps.
    let clamped = unsafe { pyo3::ffi::PyNumber_AsSsize_t(value.as_ptr(), std::ptr::null_mut()) };
    if PyErr::take(value.py()).is_some() || value.is_instance_of::<PyBool>() {
        let found = type_name(value);
        return Err(PyIndexError::new_err(format!("an index must be an integer, a slice, ... or None, not {found}")));
    }
    Ok(clamped.max(-isize::MAX))
}

/// The `Array` or `HostArray` that a DLPack capsule lends. `lender` is the PyTorch tensor that it came from, if any.
#[pyfunction]
#[pyo3(signature = (capsule, lender=None))]
pub fn from_capsule(capsule: &Bound<'_, PyAny>, lender: Option<Py<PyAny>>) -> PyResult<Py<PyAny>> {
    let (py, (tensor, mut owner)) = (capsule.py(), dlpack::consume(capsule)?);
    if let Some(tensor) = lender {
        owner = Arc::new(TensorLoan { tensor, _memory: owner });
    }
    let shape: Vec<_> = tensor.shape.iter().map(|&extent| extent as usize).collect();
    let layout = match &tensor.strides {
        Some(strides) => Layout::strided(tensor.dtype, &shape, &Vec::from_iter(strides.iter().map(|&by| by as isize))),
        None => Layout::contiguous(tensor.dtype, &shape),
    };
    // A write to the producer's copy would never reach the caller's array.
    let (layout, writable) = (layout.or_raise()?, !tensor.read_only && !tensor.copied);
    match tensor.device {
        (dlpack::CPU | dlpack::CUDA_HOST | dlpack::ROCM_HOST, _) => {
            // SAFETY: the producer vouches for the memory until the loan is dropped.
            unsafe { HostArray::from_raw(tensor.address, layout, writable, owner) }.into_py_any(py)
        }
        (kind @ (dlpack::CUDA | dlpack::CUDA_MANAGED | dlpack::ROCM), index) => {
            let backend = if kind == dlpack::ROCM { Backend::Hip } else { Backend::Ptx };
            let device = wave_sdk::device::open(backend, index as usize).or_raise()?;
            // SAFETY: as above.
            Array(unsafe { wave_sdk::Array::from_raw(&device, tensor.address, layout, writable, owner) }.or_raise()?)
                .into_py_any(py)
        }
        (kind, _) => Err(PyBufferError::new_err(format!("no backend can address memory of DLPack device type {kind}"))),
    }
}

/// The array that a `__cuda_array_interface__` of `owner` describes. An empty one is taken to be on `fallback`.
#[pyfunction]
pub fn from_cuda_address(
    owner: Py<PyAny>,
    data: (u64, bool),
    dtype: &str,
    shape: Vec<usize>,
    strides: Option<Vec<isize>>,
    fallback: &Device,
) -> PyResult<Array> {
    let dtype = dtype_named(dtype)?;
    let (address, read_only) = data;
    let layout =
        strides.map_or_else(|| Layout::contiguous(dtype, &shape), |by| Layout::with_byte_strides(dtype, &shape, &by));
    let layout = layout.or_raise()?;
    let device = match fallback.0.backend() {
        _ if !layout.is_empty() => wave_sdk::device::cuda_device_of(address),
        Backend::Ptx | Backend::Hip => Ok(fallback.0.clone()),
        _ => wave_sdk::device::with_backend(Backend::Ptx),
    };
    // SAFETY: the interface promises the memory for as long as the object that offers it lives.
    unsafe { wave_sdk::Array::from_raw(&device.or_raise()?, address, layout, !read_only, Arc::new(owner)) }
        .or_raise()
        .map(Array)
}
