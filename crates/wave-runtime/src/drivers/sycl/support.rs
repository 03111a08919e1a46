//! The functions of `support.cpp`.

use std::ffi::{CStr, c_char, c_void};

use crate::drivers::Handle;
use crate::drivers::library::function_table;
use crate::{Error, Result};

pub const SOURCE: &str = include_str!("support.cpp");

#[derive(zerocopy::FromZeros)]
#[repr(C)]
pub struct Facts {
    pub device: Handle,
    pub memory_bytes: u64,
    pub largest_array: u64,
    pub shared_bytes: u64,
    pub compute_units: u32,
    pub workgroup_threads: u32,
    pub sub_group_sizes: u32,
    pub is_gpu: bool,
    pub has_f64: bool,
    pub has_atomics_64: bool,
    pub keeps_subnormals: bool,
    pub name: [u8; 256],
}

/// Null, or a message that lasts until the thread's next call.
#[repr(transparent)]
#[must_use]
pub struct Outcome(*const c_char);

impl Outcome {
    pub fn check(self) -> Result<()> {
        if self.0.is_null() {
            return Ok(());
        }
        // SAFETY: only the library makes an outcome, and each is checked before the next call.
        Err(Error::Device(format!("SYCL failed: {}", unsafe { CStr::from_ptr(self.0) }.to_string_lossy())))
    }
}

function_table!(Support {
    waveListDevices(bool, *mut Facts, usize, *mut usize) -> Outcome;
    waveAllocate(Handle, usize, *mut u64) -> Outcome;
    waveFree(Handle, u64) -> Outcome;
    waveCopy(Handle, u64, u64, usize, bool) -> Outcome;
    waveFill(Handle, u64, u32, usize, usize) -> Outcome;
    waveLaunch(Handle, Handle, *const c_void, *const [u32; 3], *const [u32; 3]) -> Outcome;
    waveWait(Handle) -> Outcome;
});
