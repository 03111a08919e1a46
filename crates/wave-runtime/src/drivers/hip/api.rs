//! The part of ROCm that WAVE calls, as `hip_runtime_api.h`, `hiprtc.h` and `amd_comgr.h` declare it in versions 6 and 7.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::ops::Deref;

use libloading::Library;

use super::places::places;
pub(super) use crate::drivers::Handle;
use crate::drivers::cuda_like::{Calls, Common, Spelling, Status};
use crate::drivers::library::{function_table, loader_message};
use crate::registry::Unavailable;
use crate::{Error, Result};

/// `hipDeviceProp_tR0600`, whose layout is fixed by its name.
#[repr(C)]
#[derive(zerocopy::FromZeros)]
pub struct Properties {
    pub name: [u8; 256],
    _identity: [u8; 32],
    pub memory_bytes: usize,
    pub shared_bytes: usize,
    _registers_to_pitch: [u8; 16],
    pub workgroup_threads: u32,
    pub workgroup: [u32; 3],
    pub grid: [u32; 3],
    _clock_to_overlap: [u8; 40],
    pub compute_units: u32,
    _timeout_to_reserved: [u8; 768],
    pub architecture: [u8; 256],
    _rest: [u8; 56],
}

const _: () = assert!(size_of::<Properties>() == 1472 && std::mem::offset_of!(Properties, architecture) == 1160);

function_table!(Own {
    hipRuntimeGetVersion(*mut c_int) -> Status;
    hipGetErrorName(Status) -> *const c_char;
    hipGetLastError() -> Status;
    hipGetDeviceCount(*mut c_int) -> Status;
    hipGetDevicePropertiesR0600(*mut Properties, c_int) -> Status;
    hipGetDevice(*mut c_int) -> Status;
    hipSetDevice(c_int) -> Status;
    hipModuleLoadData(*mut Handle, *const c_void) -> Status;
    hipModuleUnload(Handle) -> Status;
    hipModuleGetFunction(*mut Handle, Handle, *const c_char) -> Status;
    hipModuleLaunchKernel(
        Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Handle, *mut *mut c_void, *mut *mut c_void
    ) -> Status;
});

// In these two, 0 is success.
function_table!(Rtc {
    hiprtcGetErrorString(c_int) -> *const c_char;
    hiprtcCreateProgram(*mut Handle, *const c_char, *const c_char, c_int, *const *const c_char, *const *const c_char) -> c_int;
    hiprtcCompileProgram(Handle, c_int, *const *const c_char) -> c_int;
    hiprtcGetProgramLogSize(Handle, *mut usize) -> c_int;
    hiprtcGetProgramLog(Handle, *mut u8) -> c_int;
    hiprtcGetCodeSize(Handle, *mut usize) -> c_int;
    hiprtcGetCode(Handle, *mut u8) -> c_int;
    hiprtcDestroyProgram(*mut Handle) -> c_int;
});
function_table!(Comgr {
    amd_comgr_get_isa_count(*mut usize) -> c_int;
    amd_comgr_get_isa_name(usize, *mut *const c_char) -> c_int;
});

/// Loads a library from the first of its [`places`] that has it.
pub fn load<T>(name: &str, versions: &[i32], bind: fn(Library) -> Result<T, &'static str>) -> Result<T, Unavailable> {
    let mut complaints = Vec::new();
    for path in places(name, versions) {
        // SAFETY: this is the vendor's library, whose initialisers ask nothing of their caller.
        match unsafe { Library::new(&path) } {
            Ok(library) => {
                let lacks =
                    |function| format!("{} lacks {function}: it is damaged, or older than ROCm 6", path.display());
                return bind(library).map_err(lacks).map_err(Unavailable::Refused);
            }
            Err(error) => complaints.push((!path.exists(), loader_message(&error))),
        }
    }
    // A file that is there and does not load says more than one that is not.
    let (_, complaint) = complaints.into_iter().min_by_key(|&(is_absent, _)| is_absent).unwrap_or_default();
    Err(Unavailable::Absent(format!("ROCm's lib{name} cannot be loaded: {complaint}")))
}

/// A string that a library keeps, or else a number.
///
/// # Safety
/// `text` is null or a C string.
pub unsafe fn describe(text: *const c_char, code: c_int) -> String {
    if text.is_null() {
        format!("error {code}")
    } else {
        // SAFETY: as the caller promises.
        unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned()
    }
}

/// `libamdhip64`.
pub struct Runtime {
    own: Own,
    common: Common,
}

impl Runtime {
    pub fn bind(library: Library) -> Result<Self, &'static str> {
        // SAFETY: this is HIP, and `Own::bind` keeps it loaded for good.
        let common = unsafe { Common::bind(&library, Spelling::Hip) };
        Ok(Self { own: Own::bind(library)?, common: common? })
    }
}

impl Deref for Runtime {
    type Target = Own;

    fn deref(&self) -> &Own {
        &self.own
    }
}

impl Calls for Runtime {
    fn common(&self) -> &Common {
        &self.common
    }

    fn error(&self, function: &str, status: Status) -> Error {
        self.forget_error();
        // SAFETY: the function gives a static string for any status.
        let name = unsafe { describe((self.hipGetErrorName)(status), status.0) };
        Error::Device(format!("{function} failed with {name}"))
    }

    /// HIP keeps a thread's last error, which PyTorch would take for one of its own.
    fn forget_error(&self) {
        // SAFETY: the function takes no pointer.
        let _ = unsafe { (self.hipGetLastError)() };
    }
}
