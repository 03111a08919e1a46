//! The DLPack structures, and the capsules that carry them between libraries.

use std::ffi::{CStr, c_void};
use std::ptr::NonNull;
use std::sync::Arc;

use pyo3::exceptions::{PyBufferError, PyTypeError};
use pyo3::ffi;
use pyo3::prelude::*;
use smallvec::SmallVec;
use wave_sdk::isa::{DType, limits};
use wave_sdk::{Backend, Layout};

use crate::host::{Owner, too_many_axes};

pub const CPU: i32 = 1;
pub const CUDA: i32 = 2;
pub const CUDA_HOST: i32 = 3;
pub const ROCM: i32 = 10;
pub const ROCM_HOST: i32 = 11;
pub const CUDA_MANAGED: i32 = 13;

/// The type of a backend's memory, if other libraries can address it.
#[inline]
pub fn kind_of(backend: Backend) -> Option<i32> {
    match backend {
        Backend::Emulator => Some(CPU),
        Backend::Ptx => Some(CUDA),
        Backend::Hip => Some(ROCM),
        _ => None,
    }
}

const READ_ONLY: u64 = 1;
const IS_COPIED: u64 = 2;

/// A tensor in any library's memory.
pub struct Description {
    /// DLPack's device type, and the device's number.
    pub device: (i32, i32),
    pub address: u64,
    pub dtype: DType,
    pub shape: Vec<i64>,
    /// In elements; absent if the last axis varies fastest and there are no gaps.
    pub strides: Option<Vec<i64>>,
    pub read_only: bool,
    /// Whether the producer made this memory as a copy, so that writes would not reach the original.
    pub copied: bool,
}

#[repr(C)]
pub struct Tensor {
    data: *mut c_void,
    device_type: i32,
    device_id: i32,
    rank: i32,
    code: u8,
    bits: u8,
    lanes: u16,
    shape: *mut i64,
    strides: *mut i64,
    byte_offset: u64,
}

#[repr(C)]
struct Legacy {
    tensor: Tensor,
    context: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut Self)>,
}

#[repr(C)]
struct Versioned {
    major: u32,
    minor: u32,
    context: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut Self)>,
    flags: u64,
    tensor: Tensor,
}

type Deleter<M> = unsafe extern "C" fn(*mut M);

/// One of the two envelopes of a tensor.
trait Managed: Sized + 'static {
    const NAME: &CStr;
    const USED: &CStr;
    fn new(tensor: Tensor, flags: u64, context: *mut c_void, deleter: Deleter<Self>) -> Self;
    fn release(&self) -> (*mut c_void, Option<Deleter<Self>>);
    fn contents(&self) -> PyResult<(&Tensor, u64)>;
}

impl Managed for Legacy {
    const NAME: &CStr = c"dltensor";
    const USED: &CStr = c"used_dltensor";

    fn new(tensor: Tensor, _: u64, context: *mut c_void, deleter: Deleter<Self>) -> Self {
        Self { tensor, context, deleter: Some(deleter) }
    }

    fn release(&self) -> (*mut c_void, Option<Deleter<Self>>) {
        (self.context, self.deleter)
    }

    fn contents(&self) -> PyResult<(&Tensor, u64)> {
        Ok((&self.tensor, 0))
    }
}

impl Managed for Versioned {
    const NAME: &CStr = c"dltensor_versioned";
    const USED: &CStr = c"used_dltensor_versioned";

    fn new(tensor: Tensor, flags: u64, context: *mut c_void, deleter: Deleter<Self>) -> Self {
        Self { major: 1, minor: 0, context, deleter: Some(deleter), flags, tensor }
    }

    fn release(&self) -> (*mut c_void, Option<Deleter<Self>>) {
        (self.context, self.deleter)
    }

    fn contents(&self) -> PyResult<(&Tensor, u64)> {
        match self.major {
            1 => Ok((&self.tensor, self.flags)),
            major => Err(PyBufferError::new_err(format!("DLPack version {major} is not supported"))),
        }
    }
}

fn code_of(dtype: DType) -> u8 {
    match dtype {
        DType::Bool => 6,
        DType::BF16 => 4,
        DType::F8E4M3 => 10,
        DType::F8E5M2 => 12,
        _ if dtype.is_float() => 2,
        _ => u8::from(!dtype.is_signed()),
    }
}

/// Keeps a producer's memory alive, and hands it back when dropped.
struct Loan<M: Managed>(NonNull<M>);

// SAFETY: DLPack lets any thread call the deleter, and nothing else is done through the pointer once it is shared.
unsafe impl<M: Managed> Send for Loan<M> {}
// SAFETY: as above.
unsafe impl<M: Managed> Sync for Loan<M> {}

impl<M: Managed> Drop for Loan<M> {
    fn drop(&mut self) {
        // SAFETY: the envelope is ours and stays valid until its deleter has run, which happens only here.
        unsafe {
            if let (_, Some(deleter)) = self.0.as_ref().release() {
                deleter(self.0.as_ptr());
            }
        }
    }
}

/// Takes the tensor out of a capsule that `__dlpack__` returned.
pub fn consume(capsule: &Bound<'_, PyAny>) -> PyResult<(Description, Owner)> {
    let taken = take::<Versioned>(capsule).or_else(|| take::<Legacy>(capsule));
    taken.unwrap_or_else(|| Err(PyTypeError::new_err("expected a DLPack capsule that has not been used")))
}

fn take<M: Managed>(capsule: &Bound<'_, PyAny>) -> Option<PyResult<(Description, Owner)>> {
    // SAFETY: a capsule of this name holds this envelope, and renaming it makes us the owner.
    let (loan, envelope) = unsafe {
        if ffi::PyCapsule_IsValid(capsule.as_ptr(), M::NAME.as_ptr()) == 0 {
            return None;
        }
        let pointer = NonNull::new(ffi::PyCapsule_GetPointer(capsule.as_ptr(), M::NAME.as_ptr()).cast::<M>())?;
        ffi::PyCapsule_SetName(capsule.as_ptr(), M::USED.as_ptr());
        (Loan(pointer), pointer.as_ref())
    };
    let description = envelope.contents().and_then(|(tensor, flags)| describe(tensor, flags));
    Some(description.map(|description| (description, Arc::new(loan) as Owner)))
}

impl Tensor {
    fn dtype(&self) -> Option<DType> {
        DType::ALL.iter().copied().find(|&ty| (code_of(ty), ty.bits(), 1) == (self.code, self.bits.into(), self.lanes))
    }

    /// Its device, address and layout, found without allocating, if it has strides and suits a kernel.
    #[inline]
    pub fn place(&self) -> Option<((i32, i32), u64, Layout)> {
        let rank = usize::try_from(self.rank).ok().filter(|&rank| rank == 0 || !self.strides.is_null())?;
        // SAFETY: the shape and the strides have one entry for each axis.
        let axes = (0..rank).map(|axis| unsafe { (*self.shape.add(axis) as usize, *self.strides.add(axis) as isize) });
        let (shape, strides): (SmallVec<[_; limits::RANK]>, SmallVec<[_; limits::RANK]>) = axes.unzip();
        let layout = Layout::strided(self.dtype()?, &shape, &strides).ok()?;
        let address = (!self.data.is_null()).then(|| (self.data as u64).wrapping_add(self.byte_offset))?;
        Some(((self.device_type, self.device_id), address, layout))
    }
}

fn describe(tensor: &Tensor, flags: u64) -> PyResult<Description> {
    let Tensor { code, bits, .. } = *tensor;
    let dtype = tensor.dtype().ok_or_else(|| {
        PyTypeError::new_err(format!("its element type (DLPack code {code}, {bits} bits) is not supported"))
    })?;
    let rank = usize::try_from(tensor.rank).ok().filter(|&rank| rank <= limits::RANK);
    let rank = rank.ok_or_else(|| too_many_axes(tensor.rank))?;
    let read = |values: *mut i64| {
        // SAFETY: where they are given, the shape and the strides have one entry for each axis.
        (!values.is_null()).then(|| unsafe { std::slice::from_raw_parts(values, rank) }.to_vec())
    };
    Ok(Description {
        device: (tensor.device_type, tensor.device_id),
        address: (tensor.data as u64).wrapping_add(tensor.byte_offset),
        dtype,
        shape: read(tensor.shape).unwrap_or_default(),
        strides: read(tensor.strides),
        read_only: flags & READ_ONLY != 0,
        copied: flags & IS_COPIED != 0,
    })
}

/// A capsule that lends the described memory, and drops `owner` when the consumer has finished with it.
pub fn produce(py: Python<'_>, description: Description, owner: Owner, versioned: bool) -> PyResult<Py<PyAny>> {
    if description.read_only && !versioned {
        return Err(PyBufferError::new_err("a read-only array needs a consumer of DLPack 1.0 or later"));
    }
    if versioned { lend::<Versioned>(py, description, owner) } else { lend::<Legacy>(py, description, owner) }
}

fn lend<M: Managed>(py: Python<'_>, description: Description, owner: Owner) -> PyResult<Py<PyAny>> {
    let mut context = Box::new((description, owner));
    let description = &mut context.0;
    let tensor = Tensor {
        data: description.address as *mut c_void,
        device_type: description.device.0,
        device_id: description.device.1,
        rank: description.shape.len() as i32,
        code: code_of(description.dtype),
        bits: description.dtype.bits() as u8,
        lanes: 1,
        shape: description.shape.as_mut_ptr(),
        strides: description.strides.as_mut().map_or(std::ptr::null_mut(), Vec::as_mut_ptr),
        byte_offset: 0,
    };
    let flags = u64::from(description.read_only) * READ_ONLY + u64::from(description.copied) * IS_COPIED;
    let envelope = Box::into_raw(Box::new(M::new(tensor, flags, Box::into_raw(context).cast(), delete::<M>)));
    // SAFETY: the name is static. If no capsule comes of it, nobody else has seen the envelope.
    unsafe {
        let capsule = ffi::PyCapsule_New(envelope.cast(), M::NAME.as_ptr(), Some(delete_if_unused::<M>));
        Bound::from_owned_ptr_or_err(py, capsule).map(Bound::unbind).inspect_err(|_| delete(envelope))
    }
}

unsafe extern "C" fn delete<M: Managed>(envelope: *mut M) {
    // SAFETY: both boxes were leaked by `lend`, and DLPack calls the deleter once.
    unsafe { drop(Box::from_raw(Box::from_raw(envelope).release().0.cast::<(Description, Owner)>())) }
}

unsafe extern "C" fn delete_if_unused<M: Managed>(capsule: *mut ffi::PyObject) {
    // SAFETY: a consumer renames the capsule, so one that still has its first name still owns its envelope.
    unsafe {
        if ffi::PyCapsule_IsValid(capsule, M::NAME.as_ptr()) != 0 {
            delete(ffi::PyCapsule_GetPointer(capsule, M::NAME.as_ptr()).cast::<M>());
        }
    }
}
