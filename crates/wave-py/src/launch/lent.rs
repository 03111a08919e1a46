//! Reads PyTorch's and CuPy's arrays without running any Python, once `wave_gpu._interop` has met their library.
//!
//! Whatever is unusual about an array is left to that module, which has the messages for it.

use std::sync::OnceLock;

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyTuple, PyType};
use wave_sdk::isa::limits::RANK;
use wave_sdk::{ArrayRef, Backend, DType, Device, Layout, Stream};

use crate::dlpack;
use crate::errors::OrRaise;
use crate::exchange::Exchange;
use crate::numbers::dtype_named;

struct Torch {
    types: Vec<Py<PyType>>,
    exchange: Exchange,
}

struct CuPy {
    array_type: Py<PyType>,
    current_stream: Py<PyAny>,
    dtypes: Vec<(Py<PyAny>, DType)>,
}

static TORCH: OnceLock<Torch> = OnceLock::new();
static CUPY: OnceLock<CuPy> = OnceLock::new();

/// Notes the exact types of plain tensors, and their DLPack exchange table.
#[pyfunction]
pub fn meet_torch(types: Vec<Py<PyType>>, capsule: &Bound<'_, PyAny>) {
    if let Some(exchange) = Exchange::of(capsule) {
        TORCH.get_or_init(|| Torch { types, exchange });
    }
}

/// Notes CuPy's array type, its `get_current_stream`, and NumPy's dtypes with our names for them.
#[pyfunction]
pub fn meet_cupy(array_type: Py<PyType>, current_stream: Py<PyAny>, dtypes: Vec<(Py<PyAny>, String)>) -> PyResult<()> {
    let dtypes = dtypes.into_iter().map(|(dtype, name)| Ok((dtype, dtype_named(&name)?))).collect::<PyResult<_>>()?;
    CUPY.get_or_init(|| CuPy { array_type, current_stream, dtypes });
    Ok(())
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Library {
    Torch,
    CuPy,
}

/// Another library's array, held for the length of a call.
pub struct Lent<'py> {
    owner: Bound<'py, PyAny>,
    pub library: Library,
    /// `None` for the host.
    pub device: Option<&'static Device>,
    address: u64,
    pub layout: Layout,
}

impl<'py> Lent<'py> {
    #[inline]
    pub fn of(value: &Bound<'py, PyAny>) -> Option<Self> {
        let is_exactly = |known: &Py<PyType>| known.as_ptr() == value.get_type_ptr().cast();
        let (library, (gpu, address, layout)) = match (TORCH.get(), CUPY.get()) {
            (Some(torch), _) if torch.types.iter().any(is_exactly) => (Library::Torch, torch.read(value)?),
            (_, Some(cupy)) if is_exactly(&cupy.array_type) => (Library::CuPy, cupy.read(value)?),
            _ => return None,
        };
        let device = match gpu {
            Some((backend, index)) => Some(open(backend, index)?),
            None => None,
        };
        // A graph must own a share in the memory, which only the slower way gives it.
        let is_enough = address != 0 && !device.is_some_and(Device::is_capturing);
        is_enough.then(|| Self { owner: value.clone(), library, device, address, layout })
    }

    #[inline]
    pub fn to_ref(&self) -> ArrayRef<'_> {
        // SAFETY: the owner keeps the memory during the call, and its library's stream is ordered after the launch.
        unsafe { ArrayRef::from_raw(self.device, self.address, self.layout, true) }
    }

    #[inline]
    pub fn tensor(&self) -> Option<&Bound<'py, PyAny>> {
        (self.library == Library::Torch).then_some(&self.owner)
    }

    /// The stream on which its library is queueing work for this device.
    pub fn current_stream(&self, device: &Device) -> PyResult<Stream> {
        let (py, index) = (self.owner.py(), device.info().index);
        let handle = match (self.library, TORCH.get(), CUPY.get()) {
            (Library::Torch, Some(torch), _) => torch.exchange.current_stream(py, device)?,
            (.., Some(cupy)) => cupy.current_stream.bind(py).call1((index,))?.getattr(intern!(py, "ptr"))?.extract()?,
            _ => unreachable!("an array was read from a library that has not been met"),
        };
        // SAFETY: a library keeps its current stream, and the result lasts only for this call.
        unsafe { Stream::from_raw(device, handle) }.or_raise()
    }
}

/// Opening a device for each argument would show in the cost of a launch.
#[inline]
fn open(backend: Backend, index: usize) -> Option<&'static Device> {
    static OPENED: [[OnceLock<Option<Device>>; 64]; 2] = [const { [const { OnceLock::new() }; _] }; _];
    let opened = OPENED[usize::from(backend == Backend::Hip)].get(index)?;
    opened.get_or_init(|| wave_sdk::device::open(backend, index).ok()).as_ref()
}

/// The backend and index of a CUDA or ROCm device or `None` for the host, an address and a layout.
type Place = (Option<(Backend, usize)>, u64, Layout);

impl Torch {
    fn read(&self, tensor: &Bound<'_, PyAny>) -> Option<Place> {
        // DLPack has no word for a view that negates its elements.
        if tensor.call_method0(intern!(tensor.py(), "is_neg")).ok()?.is_truthy().ok()? {
            return None;
        }
        // SAFETY: the tensor's type is one that the table belongs to.
        let ((kind, index), address, layout) = unsafe { self.exchange.view(tensor) }?;
        let backend = match kind {
            dlpack::CPU => return Some((None, address, layout)),
            dlpack::CUDA => Backend::Ptx,
            dlpack::ROCM => Backend::Hip,
            _ => return None,
        };
        Some((Some((backend, index.try_into().ok()?)), address, layout))
    }
}

impl CuPy {
    fn read(&self, array: &Bound<'_, PyAny>) -> Option<Place> {
        let py = array.py();
        let dtype = array.getattr(intern!(py, "dtype")).ok()?;
        let &(_, dtype) = self.dtypes.iter().find(|(known, _)| known.is(&dtype))?;
        let tuple = |name| array.getattr(name).ok()?.cast_into::<PyTuple>().ok();
        let (extents, steps) = (tuple(intern!(py, "shape"))?, tuple(intern!(py, "strides"))?);
        // Python converts to signed integers several times as fast as to unsigned ones.
        let number = |tuple: &Bound<'_, PyTuple>, axis| tuple.get_borrowed_item(axis).ok()?.extract::<isize>().ok();
        let (mut shape, mut strides, rank) = ([0; RANK], [0; RANK], extents.len());
        for (axis, extent) in shape.get_mut(..rank)?.iter_mut().enumerate() {
            (*extent, strides[axis]) = (number(&extents, axis)? as usize, number(&steps, axis)?);
        }
        let layout = Layout::with_byte_strides(dtype, &shape[..rank], &strides[..rank]).ok()?;
        let data = array.getattr(intern!(py, "data")).ok()?;
        let number = |name| data.getattr(name).ok()?.extract::<isize>().ok();
        let index = number(intern!(py, "device_id"))?.try_into().ok()?;
        Some((Some((Backend::Ptx, index)), number(intern!(py, "ptr"))? as u64, layout))
    }
}
