//! DLPack's table of C functions, through which a library describes a tensor without making a capsule for it.

use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;

use pyo3::ffi;
use pyo3::prelude::*;
use wave_sdk::{Device, Layout};

use crate::dlpack::{self, Tensor};

type View = unsafe extern "C" fn(*mut ffi::PyObject, *mut Tensor) -> c_int;
type CurrentStream = unsafe extern "C" fn(c_int, i32, *mut *mut c_void) -> c_int;

/// `DLPackExchangeAPI`, of major version 1.
#[repr(C)]
struct Table {
    major: u32,
    minor: u32,
    older: *const c_void,
    owning_functions: [*const c_void; 3],
    view: Option<View>,
    current_stream: Option<CurrentStream>,
}

pub struct Exchange {
    view: View,
    current_stream: CurrentStream,
}

impl Exchange {
    /// The functions in a type's `__dlpack_c_exchange_api__`, if it is a version that we know.
    pub fn of(capsule: &Bound<'_, PyAny>) -> Option<Self> {
        let name = c"dlpack_exchange_api".as_ptr();
        // SAFETY: a capsule of this name holds a table that lasts as long as the process, and starts with its version.
        let table = unsafe {
            let table = (ffi::PyCapsule_IsValid(capsule.as_ptr(), name) != 0)
                .then(|| ffi::PyCapsule_GetPointer(capsule.as_ptr(), name))?;
            (*table.cast::<u32>() == 1).then(|| &*table.cast::<Table>())?
        };
        Some(Self { view: table.view?, current_stream: table.current_stream? })
    }

    /// A tensor's device, address and layout, unless its library or we cannot express them.
    ///
    /// # Safety
    /// The object must be of the type that the table came from.
    #[inline]
    pub unsafe fn view(&self, object: &Bound<'_, PyAny>) -> Option<((i32, i32), u64, Layout)> {
        let mut tensor = MaybeUninit::uninit();
        // SAFETY: the function fills the struct or raises, and what that points to lasts until Python runs again.
        unsafe {
            if (self.view)(object.as_ptr(), tensor.as_mut_ptr()) != 0 {
                drop(PyErr::take(object.py()));
                return None;
            }
            tensor.assume_init_ref().place()
        }
    }

    /// The handle of the stream that the library is using on a GPU whose memory it can address.
    pub fn current_stream(&self, py: Python<'_>, device: &Device) -> PyResult<u64> {
        let kind = dlpack::kind_of(device.backend()).unwrap_or(dlpack::CUDA);
        let mut stream = std::ptr::null_mut();
        // SAFETY: the pointer is to a local, and this thread is attached to the interpreter.
        match unsafe { (self.current_stream)(kind, device.info().index as i32, &mut stream) } {
            0 => Ok(stream as u64),
            _ => Err(PyErr::fetch(py)),
        }
    }
}
