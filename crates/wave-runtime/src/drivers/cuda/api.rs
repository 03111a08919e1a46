//! The part of the CUDA driver API that WAVE calls, as `cuda.h` declares it. Each name is the one that CUDA 11.4
//! exports for the legacy default stream; later drivers keep them all.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::ops::Deref;

use libloading::Library;

pub(super) use crate::drivers::Handle;
use crate::drivers::cuda_like::{Calls, Common, Spelling, Status};
use crate::drivers::library::{function_table, loader_message};
use crate::drivers::trial;
use crate::registry::Unavailable;
use crate::{Error, Result};

pub const NOT_INITIALIZED: Status = Status(3);
/// What the toolkit's library for linking says, in place of a driver.
pub const STUB_LIBRARY: Status = Status(34);
/// Illegal address, illegal instruction, misaligned address and launch failure.
const KERNEL_FAULTS: [Status; 4] = [Status(700), Status(715), Status(716), Status(719)];

pub mod attribute {
    use std::ffi::c_int;

    pub const MAX_THREADS_PER_BLOCK: c_int = 1;
    pub const MAX_BLOCK_DIM: [c_int; 3] = [2, 3, 4];
    pub const MAX_GRID_DIM: [c_int; 3] = [5, 6, 7];
    pub const WARP_SIZE: c_int = 10;
    pub const MULTIPROCESSOR_COUNT: c_int = 16;
    pub const COMPUTE_CAPABILITY_MAJOR: c_int = 75;
    pub const COMPUTE_CAPABILITY_MINOR: c_int = 76;
    pub const MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: c_int = 97;
}

pub const FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES: c_int = 8;
pub const JIT_ERROR_LOG_BUFFER: c_int = 5;
pub const JIT_ERROR_LOG_BUFFER_SIZE_BYTES: c_int = 6;
pub const MODULE_LAZY_LOADING: c_int = 2;
pub const LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION: c_int = 6;

/// `CUlaunchAttribute`, with the union as the words whose first is an `int` attribute's value.
#[repr(C, align(8))]
pub struct LaunchAttribute {
    pub id: c_int,
    pub padding: c_int,
    pub value: [c_int; 16],
}

/// `CUlaunchConfig`.
#[repr(C)]
pub struct LaunchConfig<'a> {
    pub grid: [c_uint; 3],
    pub block: [c_uint; 3],
    pub shared_bytes: c_uint,
    pub stream: Handle,
    pub attributes: &'a LaunchAttribute,
    pub attribute_count: c_uint,
}

type LaunchEx = unsafe extern "system" fn(&LaunchConfig<'_>, Handle, *mut *mut c_void, *mut *mut c_void) -> Status;

/// `CUtensorMap`.
#[derive(Clone, Copy)]
#[repr(C, align(128))]
pub struct Descriptor(pub [u64; 16]);

/// Takes the map, its element type, rank and address; the lengths, strides, box and steps; and its interleaving,
/// swizzle, L2 promotion and fill.
type EncodeTiled = unsafe extern "system" fn(
    *mut Descriptor,
    c_int,
    u32,
    u64,
    *const u64,
    *const u64,
    *const u32,
    *const u32,
    c_int,
    c_int,
    c_int,
    c_int,
) -> Status;

function_table!(Own {
    cuInit(c_uint) -> Status;
    cuDriverGetVersion(*mut c_int) -> Status;
    cuGetErrorName(Status, *mut *const c_char) -> Status;
    cuGetErrorString(Status, *mut *const c_char) -> Status;
    cuDeviceGetCount(*mut c_int) -> Status;
    cuDeviceGet(*mut c_int, c_int) -> Status;
    cuDeviceGetName(*mut c_char, c_int, c_int) -> Status;
    cuDeviceGetAttribute(*mut c_int, c_int, c_int) -> Status;
    cuDeviceTotalMem_v2(*mut usize, c_int) -> Status;
    cuDevicePrimaryCtxRetain(*mut Handle, c_int) -> Status;
    cuCtxGetCurrent(*mut Handle) -> Status;
    cuCtxSetCurrent(Handle) -> Status;
    cuCtxPushCurrent_v2(Handle) -> Status;
    cuCtxPopCurrent_v2(*mut Handle) -> Status;
    cuModuleLoadDataEx(*mut Handle, *const c_void, c_uint, *mut c_int, *mut *mut c_void) -> Status;
    cuModuleUnload(Handle) -> Status;
    cuModuleGetFunction(*mut Handle, Handle, *const c_char) -> Status;
    cuFuncSetAttribute(Handle, c_int, c_int) -> Status;
    cuLaunchKernel(
        Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Handle, *mut *mut c_void, *mut *mut c_void
    ) -> Status;
    cuStreamDestroy_v2(Handle) -> Status;
    cuStreamBeginCapture_v2(Handle, c_int) -> Status;
    cuStreamEndCapture(Handle, *mut Handle) -> Status;
    cuGraphInstantiateWithFlags(*mut Handle, Handle, u64) -> Status;
    cuGraphLaunch(Handle, Handle) -> Status;
    cuGraphDestroy(Handle) -> Status;
    cuGraphExecDestroy(Handle) -> Status;
});

function_table!(Libraries {
    cuModuleGetLoadingMode(*mut c_int) -> Status;
    cuLibraryLoadData(
        *mut Handle, *const c_void, *mut c_int, *mut *mut c_void, c_uint, *mut c_int, *mut *mut c_void, c_uint
    ) -> Status;
    cuLibraryGetModule(*mut Handle, Handle) -> Status;
    cuLibraryUnload(Handle) -> Status;
});

#[allow(non_snake_case)]
pub struct Api {
    own: Own,
    common: Common,
    /// From CUDA 11.8.
    pub cuLaunchKernelEx: Option<LaunchEx>,
    /// From CUDA 12.
    pub cuTensorMapEncodeTiled: Option<EncodeTiled>,
    /// From CUDA 12.
    pub libraries: Option<Libraries>,
}

impl Deref for Api {
    type Target = Own;

    fn deref(&self) -> &Own {
        &self.own
    }
}

impl Api {
    /// Only loading the library is tried in a child first: starting the driver twice would slow every program.
    pub fn load() -> Result<Self, Unavailable> {
        let file = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };
        trial::guarded("NVIDIA's driver", &[file.into()], || Self::open(file))
    }

    fn open(file: &str) -> Result<Self, Unavailable> {
        let open = || {
            // SAFETY: this is the vendor's driver, whose initialisers ask nothing of their caller.
            unsafe { Library::new(file) }.map_err(|error| {
                Unavailable::Absent(format!("NVIDIA's driver cannot be loaded: {}", loader_message(&error)))
            })
        };
        let (library, libraries) = (open()?, Libraries::bind(open()?).ok());
        // SAFETY: each type is the header's, and `Own::bind` keeps the library loaded for good.
        let (common, launch, encode) = unsafe {
            let launch = library.get("cuLaunchKernelEx").ok().map(|symbol| *symbol);
            let encode = library.get("cuTensorMapEncodeTiled").ok().map(|symbol| *symbol);
            (Common::bind(&library, Spelling::Cuda), launch, encode)
        };
        let missing = |name| {
            Unavailable::Refused(format!("the CUDA driver lacks {name}: it is damaged, or older than CUDA 11.4"))
        };
        let (own, common) = (Own::bind(library).map_err(missing)?, common.map_err(missing)?);
        Ok(Self { own, common, cuLaunchKernelEx: launch, cuTensorMapEncodeTiled: encode, libraries })
    }
}

impl Calls for Api {
    fn common(&self) -> &Common {
        &self.common
    }

    #[cold]
    fn error(&self, function: &str, status: Status) -> Error {
        let [name, meaning] = [self.cuGetErrorName, self.cuGetErrorString].map(|describe| {
            let mut text = std::ptr::null();
            // SAFETY: the function sets the pointer to null or to a static C string.
            unsafe {
                let is_known = describe(status, &mut text) == Status::SUCCESS && !text.is_null();
                if is_known {
                    CStr::from_ptr(text).to_string_lossy().into_owned()
                } else {
                    format!("error {}", status.0)
                }
            }
        });
        let advice =
            if KERNEL_FAULTS.contains(&status) { ". Look for a kernel that runs without bounds checks" } else { "" };
        Error::Device(format!("{function} failed with {name}: {meaning}{advice}"))
    }
}
