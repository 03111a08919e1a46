//! The part of the CUDA driver API that WAVE calls, as `cuda.h` declares it. Each name is the one that CUDA 11.4
//! exports for the legacy default stream; later drivers keep them all.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};

use libloading::Library;

pub(super) use crate::drivers::Handle;
use crate::drivers::library::loader_message;
use crate::drivers::trial;
use crate::registry::Unavailable;
use crate::{Error, Result};

/// `CUresult`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
#[must_use]
pub struct Status(pub c_int);

impl Status {
    pub const SUCCESS: Self = Self(0);
    pub const OUT_OF_MEMORY: Self = Self(2);
    pub const NOT_INITIALIZED: Self = Self(3);
    pub const NOT_READY: Self = Self(600);
    /// Illegal address, illegal instruction, misaligned address and launch failure, after which a context is dead.
    const FATAL: [Self; 4] = [Self(700), Self(715), Self(716), Self(719)];
}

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

pub const POINTER_ATTRIBUTE_DEVICE_ORDINAL: c_int = 9;
pub const FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES: c_int = 8;
pub const JIT_ERROR_LOG_BUFFER: c_int = 5;
pub const JIT_ERROR_LOG_BUFFER_SIZE_BYTES: c_int = 6;
pub const STREAM_DEFAULT: c_uint = 0;
pub const STREAM_NON_BLOCKING: c_uint = 1;
pub const STREAM_PER_THREAD: Handle = Handle(2);
pub const STREAM_CAPTURE_STATUS_NONE: c_int = 0;
pub const STREAM_CAPTURE_MODE_RELAXED: c_int = 2;
pub const EVENT_DEFAULT: c_uint = 0;
pub const EVENT_DISABLE_TIMING: c_uint = 2;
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

macro_rules! functions {
    ($($name:ident($($parameter:ty),*);)+) => {
        #[allow(non_snake_case)]
        pub struct Api {
            $(pub $name: unsafe extern "system" fn($($parameter),*) -> Status,)+
            /// From CUDA 11.8.
            pub cuLaunchKernelEx: Option<LaunchEx>,
            /// From CUDA 12.
            pub cuTensorMapEncodeTiled: Option<EncodeTiled>,
            _library: Library,
        }

        impl Api {
            fn bind(library: Library) -> Result<Self, String> {
                let missing = |name| format!("the CUDA driver lacks {name}: it is damaged, or older than CUDA 11.4");
                Ok(Self {
                    // SAFETY: the type is the header's, and `_library` keeps the code loaded.
                    $($name: *unsafe { library.get(stringify!($name)) }.map_err(|_| missing(stringify!($name)))?,)+
                    // SAFETY: as above.
                    cuLaunchKernelEx: unsafe { library.get("cuLaunchKernelEx") }.ok().map(|symbol| *symbol),
                    // SAFETY: as above.
                    cuTensorMapEncodeTiled: unsafe { library.get("cuTensorMapEncodeTiled") }.ok().map(|symbol| *symbol),
                    _library: library,
                })
            }
        }
    };
}

functions! {
    cuInit(c_uint);
    cuDriverGetVersion(*mut c_int);
    cuGetErrorName(Status, *mut *const c_char);
    cuGetErrorString(Status, *mut *const c_char);
    cuDeviceGetCount(*mut c_int);
    cuDeviceGet(*mut c_int, c_int);
    cuDeviceGetName(*mut c_char, c_int, c_int);
    cuDeviceGetAttribute(*mut c_int, c_int, c_int);
    cuDeviceTotalMem_v2(*mut usize, c_int);
    cuDevicePrimaryCtxRetain(*mut Handle, c_int);
    cuCtxGetCurrent(*mut Handle);
    cuCtxSetCurrent(Handle);
    cuCtxPushCurrent_v2(Handle);
    cuCtxPopCurrent_v2(*mut Handle);
    cuCtxSynchronize();
    cuThreadExchangeStreamCaptureMode(*mut c_int);
    cuPointerGetAttribute(*mut c_void, c_int, u64);
    cuMemAlloc_v2(*mut u64, usize);
    cuMemFree_v2(u64);
    cuMemAllocAsync(*mut u64, usize, Handle);
    cuMemFreeAsync(u64, Handle);
    cuMemGetInfo_v2(*mut usize, *mut usize);
    cuMemcpyHtoD_v2(u64, *const c_void, usize);
    cuMemcpyDtoH_v2(*mut c_void, u64, usize);
    cuMemcpyDtoHAsync_v2(*mut c_void, u64, usize, Handle);
    cuMemcpyDtoDAsync_v2(u64, u64, usize, Handle);
    cuMemsetD8Async(u64, u8, usize, Handle);
    cuMemsetD16Async(u64, u16, usize, Handle);
    cuMemsetD32Async(u64, c_uint, usize, Handle);
    cuModuleLoadDataEx(*mut Handle, *const c_void, c_uint, *mut c_int, *mut *mut c_void);
    cuModuleUnload(Handle);
    cuModuleGetFunction(*mut Handle, Handle, *const c_char);
    cuFuncSetAttribute(Handle, c_int, c_int);
    cuLaunchKernel(Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Handle, *mut *mut c_void, *mut *mut c_void);
    cuStreamCreate(*mut Handle, c_uint);
    cuStreamDestroy_v2(Handle);
    cuStreamSynchronize(Handle);
    cuStreamQuery(Handle);
    cuStreamWaitEvent(Handle, Handle, c_uint);
    cuStreamBeginCapture_v2(Handle, c_int);
    cuStreamIsCapturing(Handle, *mut c_int);
    cuStreamEndCapture(Handle, *mut Handle);
    cuEventCreate(*mut Handle, c_uint);
    cuEventDestroy_v2(Handle);
    cuEventRecord(Handle, Handle);
    cuEventQuery(Handle);
    cuEventSynchronize(Handle);
    cuEventElapsedTime(*mut f32, Handle, Handle);
    cuGraphInstantiateWithFlags(*mut Handle, Handle, u64);
    cuGraphLaunch(Handle, Handle);
    cuGraphDestroy(Handle);
    cuGraphExecDestroy(Handle);
}

impl Api {
    /// Only loading the library is tried in a child first: starting the driver twice would slow every program.
    pub fn load() -> Result<Self, String> {
        let file = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };
        trial::guarded("NVIDIA's driver", &[file.into()], || Self::open(file).map_err(Unavailable::Absent))
            .map_err(|(Unavailable::Absent(reason) | Unavailable::Misused(reason))| reason)
    }

    fn open(file: &str) -> Result<Self, String> {
        // SAFETY: this is the vendor's driver, whose initialisers ask nothing of their caller.
        let library = unsafe { Library::new(file) }
            .map_err(|error| format!("NVIDIA's driver cannot be loaded: {}", loader_message(&error)))?;
        Self::bind(library)
    }

    #[inline]
    pub fn check(&self, function: &str, status: Status) -> Result<()> {
        if status == Status::SUCCESS { Ok(()) } else { Err(self.error(function, status)) }
    }

    #[cold]
    pub fn error(&self, function: &str, status: Status) -> Error {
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
        let advice = if Status::FATAL.contains(&status) {
            ". CUDA cannot go on in this process; look for a kernel that runs without bounds checks"
        } else {
            ""
        };
        Error::Device(format!("{function} failed with {name}: {meaning}{advice}"))
    }
}

/// Calls a function of the API, and turns its status into a `Result`.
macro_rules! call {
    ($api:expr, $name:ident($($argument:expr),*)) => {
        $api.check(stringify!($name), ($api.$name)($($argument),*))
    };
}
pub(super) use call;
