//! Arrays in the host's memory, borrowed from their owners.

use std::ffi::CStr;
use std::fmt::Display;
use std::sync::Arc;

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyType;
use wave_sdk::isa::limits;
use wave_sdk::{ArrayRef, DType, Layout};

use crate::array::Array;
use crate::device::Device;
use crate::errors::OrRaise;
use crate::interpreter::from_package;
use crate::numbers::dtype_named;

/// What keeps another library's memory alive.
pub type Owner = Arc<dyn std::any::Any + Send + Sync>;

pub fn too_many_axes(rank: i32) -> PyErr {
    PyValueError::new_err(format!("an array may have {} axes, not {rank}", limits::RANK))
}

/// Elements in host memory, which stay where they are while this lives.
#[pyclass(frozen, module = "wave_gpu._native")]
pub struct HostArray {
    address: u64,
    layout: Layout,
    writable: bool,
    owner: Owner,
}

/// An exported buffer. It may point into itself, so it never moves once filled.
struct Export(ffi::Py_buffer);

// SAFETY: nothing changes it once it is filled, and it is released only while attached to the interpreter.
unsafe impl Send for Export {}
// SAFETY: as above.
unsafe impl Sync for Export {}

impl Drop for Export {
    fn drop(&mut self) {
        // SAFETY: the buffer was filled or is still zeroed, and releasing either once is allowed.
        Python::try_attach(|_| unsafe { ffi::PyBuffer_Release(&mut self.0) });
    }
}

impl HostArray {
    /// # Safety
    /// The layout's span must be readable, and writable if `writable`, while `owner` lives.
    pub unsafe fn from_raw(address: u64, layout: Layout, writable: bool, owner: Owner) -> Self {
        Self { address, layout, writable, owner }
    }

    pub fn has_buffer(value: &Bound<'_, PyAny>) -> bool {
        // SAFETY: any object may be asked.
        unsafe { ffi::PyObject_CheckBuffer(value.as_ptr()) != 0 }
    }

    /// Borrows through the buffer protocol. `reading` gives the bits another type of the same size.
    pub fn of_buffer(value: &Bound<'_, PyAny>, reading: Option<DType>) -> PyResult<Self> {
        refuse_masked(value)?;
        let mut export = Arc::new(Export(ffi::Py_buffer::new()));
        let view = &mut Arc::get_mut(&mut export).expect("a new Arc is unique").0;
        // SAFETY: `view` is a buffer to fill.
        if unsafe { ffi::PyObject_GetBuffer(value.as_ptr(), view, ffi::PyBUF_RECORDS_RO) } != 0 {
            return Err(PyErr::fetch(value.py()));
        }
        let rank = usize::try_from(view.ndim).ok().filter(|&rank| rank <= limits::RANK);
        let rank = rank.ok_or_else(|| too_many_axes(view.ndim))?;
        // SAFETY: what a filled buffer has of these is a C string, and arrays with one entry for each axis.
        let (format, shape, strides) = unsafe {
            let axes = |values: *mut isize| (!values.is_null()).then(|| std::slice::from_raw_parts(values, rank));
            (
                if view.format.is_null() { c"B" } else { CStr::from_ptr(view.format) },
                axes(view.shape),
                axes(view.strides),
            )
        };
        let stored = element_type(format.to_bytes(), view.itemsize as usize).ok_or_else(|| {
            let dtype = value.getattr("dtype").map_or_else(|_| format!("{format:?}"), |dtype| dtype.to_string());
            unsupported_elements(dtype)
        })?;
        let dtype = reading.filter(|dtype| dtype.size() == stored.size()).unwrap_or(stored);
        let mut extents = [0; limits::RANK];
        extents.iter_mut().zip(shape.unwrap_or_default()).for_each(|(extent, &given)| *extent = given as usize);
        let layout = match strides {
            Some(strides) => Layout::with_byte_strides(dtype, &extents[..rank], strides),
            None => Layout::contiguous(dtype, &extents[..rank]),
        };
        Ok(Self { address: view.buf as u64, layout: layout.or_raise()?, writable: view.readonly == 0, owner: export })
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    pub fn owner(&self) -> &(dyn std::any::Any + Send + Sync) {
        &*self.owner
    }

    pub fn dtype(&self) -> DType {
        self.layout.dtype()
    }

    pub fn to_ref(&self) -> ArrayRef<'_> {
        // SAFETY: the owner keeps the memory, and work on host memory finishes within the call.
        unsafe { ArrayRef::from_raw(None, self.address, self.layout, self.writable) }
    }
}

/// A masked array's buffer holds its hidden elements too.
fn refuse_masked(value: &Bound<'_, PyAny>) -> PyResult<()> {
    static NUMPY_ARRAY: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    let (py, plain) = (value.py(), NUMPY_ARRAY.import(value.py(), "numpy", "ndarray")?);
    if !value.is_exact_instance(plain) && value.get_type().is_subclass(plain)? {
        from_package!(py, "_interop", "refuse_masked")?.call1((value,))?;
    }
    Ok(())
}

pub fn unsupported_elements(dtype: impl Display) -> PyErr {
    PyTypeError::new_err(format!("elements of type {dtype} are not supported"))
}

/// Reads a format of the `struct` module.
fn element_type(format: &[u8], size: usize) -> Option<DType> {
    let ([code] | [b'@' | b'=' | b'<' | b'^', code]) = *format else { return None };
    let candidates: &[DType] = match code {
        b'?' => &[DType::Bool],
        b'b' | b'h' | b'i' | b'l' | b'q' | b'n' => &[DType::I8, DType::I16, DType::I32, DType::I64],
        b'B' | b'H' | b'I' | b'L' | b'Q' | b'N' => &[DType::U8, DType::U16, DType::U32, DType::U64],
        b'e' | b'f' | b'd' => &[DType::F16, DType::F32, DType::F64],
        _ => &[],
    };
    candidates.iter().copied().find(|dtype| dtype.size() == size)
}

#[pymethods]
impl HostArray {
    #[new]
    #[pyo3(signature = (buffer, dtype=None))]
    fn new(buffer: &Bound<'_, PyAny>, dtype: Option<&str>) -> PyResult<Self> {
        Self::of_buffer(buffer, dtype.map(dtype_named).transpose()?)
    }

    #[getter]
    fn _shape(&self) -> Vec<usize> {
        self.layout.shape().to_vec()
    }

    #[getter]
    fn _dtype(&self) -> &'static str {
        self.dtype().name()
    }

    #[getter]
    fn _span(&self) -> (u128, u128) {
        crate::launch::watch::span_of(&self.to_ref())
    }

    /// The same memory as an array of a device, if the device can address it.
    fn share(&self, device: &Device) -> Option<Array> {
        let Self { address, layout, writable, ref owner } = *self;
        // SAFETY: the emulator's memory is the host's, and the array takes a share in the owner.
        let share = || unsafe { wave_sdk::Array::from_raw(&device.0, address, layout, writable, owner.clone()) };
        device.0.is_emulator().then(share)?.ok().map(Array)
    }
}
