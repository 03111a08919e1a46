//! `wave_buffer_t`.

use std::ffi::c_int;
use std::ptr::null;

use wave_sdk::{Array, ArrayRef, DType, Error, Layout, Result};

use crate::boundary::{Elements, create, destructor, enumerator, guard, required, status};
use crate::device::{self, DeviceHandle};

/// In the order of `wave_dtype_t`.
const DTYPES: [DType; 15] = {
    use DType::*;
    [F32, U32, I32, F16, F64, Bool, I8, U8, I16, U16, I64, U64, BF16, F8E4M3, F8E5M2]
};

pub fn dtype_of(value: c_int) -> Result<DType> {
    enumerator(&DTYPES, value, "wave_dtype_t")
}

/// The caller's memory as a row-major array.
///
/// # Safety
/// The type and shape must be those that the caller gave with `data`, and `writable` what the header says of it.
pub unsafe fn host<'a>(data: &'a Elements<u8>, dtype: DType, shape: &[usize], writable: bool) -> Result<ArrayRef<'a>> {
    let layout = Layout::contiguous(dtype, shape)?;
    let address = data.checked(layout.packed_bytes(), "data")?.expose_provenance() as u64;
    // SAFETY: the header asks for that many bytes, which last through the call.
    Ok(unsafe { ArrayRef::from_raw(None, address, layout, writable) })
}

/// The first `count` elements of a buffer, along one axis.
fn prefix(buffer: Option<&Array>, dtype: DType, count: usize) -> Result<Array> {
    let buffer = required(buffer, "buffer")?;
    if dtype != buffer.dtype() {
        return Err(Error::Type(format!("the buffer holds {}, not {dtype}", buffer.dtype())));
    }
    if count > buffer.len() {
        return Err(Error::Value(format!("the buffer has {} elements, not {count}", buffer.len())));
    }
    buffer.reshape(&[buffer.len() as isize])?.index(&[(0..count as isize).into()])
}

destructor!(wave_free_buffer, Array);

#[unsafe(no_mangle)]
extern "C" fn wave_create_buffer(
    device: Option<&DeviceHandle>,
    dtype: c_int,
    shape: Elements<usize>,
    rank: usize,
    data: Elements<u8>,
) -> Option<Box<Array>> {
    // SAFETY: `rank` goes with `shape`, and both with `data`.
    let source = || unsafe { host(&data, dtype_of(dtype)?, shape.get(rank, "shape")?, false) };
    create(|| Array::from_host(device::of(device)?, &source()?))
}

#[unsafe(no_mangle)]
extern "C" fn wave_create_zeros(
    device: Option<&DeviceHandle>,
    dtype: c_int,
    shape: Elements<usize>,
    rank: usize,
) -> Option<Box<Array>> {
    // SAFETY: `rank` goes with `shape`.
    create(|| Array::zeros(device::of(device)?, unsafe { shape.get(rank, "shape") }?, dtype_of(dtype)?))
}

#[unsafe(no_mangle)]
extern "C" fn wave_create_buffer_f32(data: Elements<f32>, count: usize) -> Option<Box<Array>> {
    // SAFETY: `count` goes with `data`.
    create(|| Array::from_slice(&wave_sdk::device::detect()?, unsafe { data.get(count, "data") }?))
}

#[unsafe(no_mangle)]
extern "C" fn wave_create_zeros_f32(count: usize) -> Option<Box<Array>> {
    create(|| Array::zeros(&wave_sdk::device::detect()?, &[count], DType::F32))
}

#[unsafe(no_mangle)]
extern "C" fn wave_read_buffer(buffer: Option<&Array>, dtype: c_int, data: Elements<u8>, count: usize) -> c_int {
    status(|| {
        let part = prefix(buffer, dtype_of(dtype)?, count)?;
        // SAFETY: the part has the caller's type and count.
        part.read_into(&unsafe { host(&data, part.dtype(), &[count], true) }?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn wave_read_buffer_f32(buffer: Option<&Array>, data: Elements<u8>, count: usize) -> c_int {
    const WAVE_DTYPE_F32: c_int = 0;
    wave_read_buffer(buffer, WAVE_DTYPE_F32, data, count)
}

#[unsafe(no_mangle)]
extern "C" fn wave_write_buffer(buffer: Option<&Array>, dtype: c_int, data: Elements<u8>, count: usize) -> c_int {
    status(|| {
        let part = prefix(buffer, dtype_of(dtype)?, count)?;
        // SAFETY: the part has the caller's type and count.
        part.assign_host(&unsafe { host(&data, part.dtype(), &[count], false) }?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn wave_copy_buffer(target: Option<&Array>, source: Option<&Array>) -> c_int {
    status(|| required(target, "target")?.assign(required(source, "source")?))
}

#[unsafe(no_mangle)]
extern "C" fn wave_buffer_count(buffer: Option<&Array>) -> usize {
    guard(|| Ok(required(buffer, "buffer")?.len())).unwrap_or(0)
}

#[unsafe(no_mangle)]
extern "C" fn wave_buffer_rank(buffer: Option<&Array>) -> usize {
    guard(|| Ok(required(buffer, "buffer")?.rank())).unwrap_or(0)
}

#[unsafe(no_mangle)]
extern "C" fn wave_buffer_shape(buffer: Option<&Array>) -> *const usize {
    guard(|| Ok(required(buffer, "buffer")?.shape().as_ptr())).unwrap_or(null())
}

#[unsafe(no_mangle)]
extern "C" fn wave_buffer_dtype(buffer: Option<&Array>) -> c_int {
    let dtype = guard(|| Ok(required(buffer, "buffer")?.dtype()));
    DTYPES.iter().position(|&known| Some(known) == dtype).map_or(-1, |position| position as c_int)
}
