//! Host memory by address.
//!
//! Every range given to these functions lies inside a live allocation from [`allocate`], a
//! [`Buffer`](crate::Buffer) of the emulator or of Metal, or a host [`ArrayRef`](crate::ArrayRef). Those types check
//! their ranges or have their makers vouch for them, and nothing outside this crate can call in here.

use std::alloc::{Layout, alloc_zeroed, dealloc};
use std::ops::Range;
use std::ptr::with_exposed_provenance_mut;

use zerocopy::FromZeros;

use crate::{Error, Result};

/// A cache line, and the widest vector.
const ALIGNMENT: usize = 64;

/// Asking the allocator for the alignment would make it clear every page at once, so the padding is ours.
fn padded(bytes: u64) -> Option<Layout> {
    Layout::array::<u8>(usize::try_from(bytes).ok()?.checked_add(ALIGNMENT)?).ok()
}

fn pointer(address: u64) -> *mut u8 {
    with_exposed_provenance_mut(address as usize)
}

/// Zeroed memory, or `None` if there is not enough.
pub(crate) fn allocate(bytes: u64) -> Option<u64> {
    // SAFETY: the padding makes the size non-zero.
    let start = unsafe { alloc_zeroed(padded(bytes)?) }.expose_provenance();
    if start == 0 {
        return None;
    }
    let padding = ALIGNMENT - start % ALIGNMENT;
    let address = (start + padding) as u64;
    write(address - 1, &[padding as u8]);
    Some(address)
}

pub(crate) fn free(address: u64, bytes: u64) {
    let mut padding = [0];
    read(address - 1, &mut padding);
    if let Some(layout) = padded(bytes) {
        // SAFETY: `allocate` got this start with this layout, and noted the padding before the address.
        unsafe { dealloc(pointer(address - u64::from(padding[0])), layout) };
    }
}

/// Zeroed elements for a transfer, or an error if they are too many for the host.
pub fn scratch<T: FromZeros>(len: usize) -> Result<Vec<T>> {
    let requested = (len as u64).saturating_mul(size_of::<T>() as u64);
    T::new_vec_zeroed(len).map_err(|_| Error::OutOfMemory { device: "the host".into(), requested, in_use: 0 })
}

pub(crate) fn copy(to: u64, from: u64, bytes: usize) {
    // SAFETY: both ranges are valid, as the module requires.
    unsafe { std::ptr::copy(pointer(from), pointer(to), bytes) };
}

pub(crate) fn read(from: u64, to: &mut [u8]) {
    // SAFETY: the range is valid, as the module requires.
    unsafe { std::ptr::copy(pointer(from), to.as_mut_ptr(), to.len()) };
}

pub(crate) fn write(to: u64, from: &[u8]) {
    // SAFETY: the range is valid and writable, as the module requires.
    unsafe { std::ptr::copy(from.as_ptr(), pointer(to), from.len()) };
}

pub(crate) fn with_bytes<T>(range: Range<u64>, read: impl FnOnce(&[u8]) -> T) -> T {
    if range.is_empty() {
        return read(&[]);
    }
    // SAFETY: the range is valid, as the module requires, and the slice does not outlive the call.
    read(unsafe { std::slice::from_raw_parts(pointer(range.start), (range.end - range.start) as usize) })
}

pub(crate) fn with_bytes_mut<T>(range: Range<u64>, write: impl FnOnce(&mut [u8]) -> T) -> T {
    if range.is_empty() {
        return write(&mut []);
    }
    // SAFETY: the range is valid and writable, as the module requires, and the slice does not outlive the call.
    write(unsafe { std::slice::from_raw_parts_mut(pointer(range.start), (range.end - range.start) as usize) })
}
