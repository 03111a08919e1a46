//! The declarations that `cuda.h` and `hip_runtime_api.h` have in common, but for their names.

use std::ffi::{c_int, c_uint, c_void};

use libloading::Library;

use crate::driver::Queue;
use crate::drivers::Handle;
use crate::drivers::loss::Loss;
use crate::registry::Unavailable;
use crate::{Error, Result};

/// `CUresult` and `hipError_t`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
#[must_use]
pub struct Status(pub c_int);

impl Status {
    pub const SUCCESS: Self = Self(0);
    pub const OUT_OF_MEMORY: Self = Self(2);
    pub const NO_DEVICE: Self = Self(100);
    pub const NOT_READY: Self = Self(600);

    /// Whether work was dropped: after a memory error, a timeout, an assertion or a fault of the hardware's.
    fn is_fatal(self) -> bool {
        matches!(self.0, 214 | 700 | 702 | 710 | 714..=719)
    }
}

pub const STREAM_DEFAULT: c_uint = 0;
pub const STREAM_NON_BLOCKING: c_uint = 1;
pub const STREAM_PER_THREAD: Handle = Handle(2);
pub const STREAM_CAPTURE_STATUS_NONE: c_int = 0;
pub const STREAM_CAPTURE_MODE_RELAXED: c_int = 2;
pub const POINTER_ATTRIBUTE_DEVICE_ORDINAL: c_int = 9;
pub const EVENT_DEFAULT: c_uint = 0;
pub const EVENT_DISABLE_TIMING: c_uint = 2;

/// The null stream waits for every blocking one, as [`Queue::DEFAULT`] must.
pub fn stream(queue: Queue) -> Handle {
    Handle(queue.0 as usize)
}

/// Whose names a library exports.
#[derive(Clone, Copy)]
pub enum Spelling {
    Cuda,
    Hip,
}

/// A function, with the name that errors give it.
pub struct Function<F> {
    pub name: &'static str,
    pub call: F,
}

macro_rules! common_functions {
    ($($field:ident = $cuda:ident | $hip:ident($($parameter:ty),*) -> Status;)+) => {
        pub struct Common {
            $(pub $field: Function<unsafe extern "system" fn($($parameter),*) -> Status>,)+
            /// One for all the vendor's devices, which share the runtime that has failed.
            loss: Loss,
        }

        impl Common {
            /// Finds every function, or else names the first that is missing.
            ///
            /// # Safety
            /// The library is that vendor's, and stays loaded for as long as the result is used.
            pub unsafe fn bind(library: &Library, spelling: Spelling) -> Result<Self, &'static str> {
                Ok(Self {
                    $($field: {
                        let name = match spelling {
                            Spelling::Cuda => stringify!($cuda),
                            Spelling::Hip => stringify!($hip),
                        };
                        // SAFETY: the type is the one that both headers declare.
                        Function { name, call: *unsafe { library.get(name) }.map_err(|_| name)? }
                    },)+
                    loss: Loss::default(),
                })
            }
        }
    };
}

common_functions! {
    synchronize = cuCtxSynchronize | hipDeviceSynchronize() -> Status;
    allocate = cuMemAlloc_v2 | hipMalloc(*mut u64, usize) -> Status;
    free = cuMemFree_v2 | hipFree(u64) -> Status;
    allocate_async = cuMemAllocAsync | hipMallocAsync(*mut u64, usize, Handle) -> Status;
    free_async = cuMemFreeAsync | hipFreeAsync(u64, Handle) -> Status;
    memory_info = cuMemGetInfo_v2 | hipMemGetInfo(*mut usize, *mut usize) -> Status;
    pointer_attribute = cuPointerGetAttribute | hipPointerGetAttribute(*mut c_void, c_int, u64) -> Status;
    upload = cuMemcpyHtoD_v2 | hipMemcpyHtoD(u64, *const c_void, usize) -> Status;
    download = cuMemcpyDtoH_v2 | hipMemcpyDtoH(*mut c_void, u64, usize) -> Status;
    download_async = cuMemcpyDtoHAsync_v2 | hipMemcpyDtoHAsync(*mut c_void, u64, usize, Handle) -> Status;
    copy = cuMemcpyDtoDAsync_v2 | hipMemcpyDtoDAsync(u64, u64, usize, Handle) -> Status;
    fill_8 = cuMemsetD8Async | hipMemsetD8Async(u64, u8, usize, Handle) -> Status;
    fill_16 = cuMemsetD16Async | hipMemsetD16Async(u64, u16, usize, Handle) -> Status;
    fill_32 = cuMemsetD32Async | hipMemsetD32Async(u64, c_uint, usize, Handle) -> Status;
    stream_create = cuStreamCreate | hipStreamCreateWithFlags(*mut Handle, c_uint) -> Status;
    stream_synchronize = cuStreamSynchronize | hipStreamSynchronize(Handle) -> Status;
    stream_query = cuStreamQuery | hipStreamQuery(Handle) -> Status;
    stream_is_capturing = cuStreamIsCapturing | hipStreamIsCapturing(Handle, *mut c_int) -> Status;
    exchange_capture_mode = cuThreadExchangeStreamCaptureMode | hipThreadExchangeStreamCaptureMode(*mut c_int) -> Status;
    stream_wait_event = cuStreamWaitEvent | hipStreamWaitEvent(Handle, Handle, c_uint) -> Status;
    event_create = cuEventCreate | hipEventCreateWithFlags(*mut Handle, c_uint) -> Status;
    event_destroy = cuEventDestroy_v2 | hipEventDestroy(Handle) -> Status;
    event_record = cuEventRecord | hipEventRecord(Handle, Handle) -> Status;
    event_query = cuEventQuery | hipEventQuery(Handle) -> Status;
    event_synchronize = cuEventSynchronize | hipEventSynchronize(Handle) -> Status;
    event_elapsed = cuEventElapsedTime | hipEventElapsedTime(*mut f32, Handle, Handle) -> Status;
}

/// A vendor's library.
pub trait Calls {
    fn common(&self) -> &Common;

    /// Describes a failure.
    fn error(&self, function: &str, status: Status) -> Error;

    /// Called after a status that is an answer, and not a failure.
    fn forget_error(&self) {}

    #[inline]
    fn check(&self, function: &str, status: Status) -> Result<()> {
        match status {
            Status::SUCCESS => self.common().loss.check(),
            _ if status.is_fatal() => Err(self.common().loss.note(self.error(function, status))),
            _ => Err(self.error(function, status)),
        }
    }

    /// The outcome of a call that starts the driver.
    fn started(&self, function: &str, status: Status) -> Result<(), Unavailable> {
        let kind = if status == Status::NO_DEVICE { Unavailable::Absent } else { Unavailable::Refused };
        self.check(function, status).map_err(|error| kind(error.to_string()))
    }

    /// Whether a call succeeded, where the status `refusal` is not an error.
    fn check_unless(&self, refusal: Status, function: &str, status: Status) -> Result<bool> {
        if status == refusal {
            self.forget_error();
            return Ok(false);
        }
        self.check(function, status).map(|()| true)
    }

    fn create_stream(&self, flags: c_uint) -> Result<Handle> {
        let mut stream = Handle::default();
        // SAFETY: the pointer is to a local.
        unsafe { call!(self, common.stream_create(&mut stream, flags)) }.map(|()| stream)
    }

    /// Makes a call that another library's graph capture would refuse, and be spoilt by, although it queues nothing on
    /// the captured stream. A kernel's first launch makes such calls.
    fn beside_capture<T>(&self, act: impl FnOnce() -> Result<T>) -> Result<T> {
        let mut mode = STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: the pointer is to a local.
        let mut exchange = || unsafe { call!(self, common.exchange_capture_mode(&mut mode)) };
        exchange()?;
        let result = act();
        exchange().and(result)
    }

    /// The device that owns an address, if one does.
    fn ordinal_of(&self, address: u64) -> Option<usize> {
        let mut ordinal: c_int = -1;
        let answer = (&raw mut ordinal).cast();
        // SAFETY: this attribute is an int, and the address is only looked up.
        let status =
            unsafe { (self.common().pointer_attribute.call)(answer, POINTER_ATTRIBUTE_DEVICE_ORDINAL, address) };
        if status != Status::SUCCESS {
            self.forget_error();
            return None;
        }
        ordinal.try_into().ok()
    }
}

/// Calls one of a vendor's own functions or one of the [`Common`] ones, and turns its status into a `Result`.
macro_rules! call {
    ($api:expr, $name:ident($($argument:expr),*)) => {
        $api.check(stringify!($name), ($api.$name)($($argument),*))
    };
    ($api:expr, common.$name:ident($($argument:expr),*)) => {
        $api.check($api.common().$name.name, ($api.common().$name.call)($($argument),*))
    };
    ($api:expr, common.$name:ident($($argument:expr),*), unless $refusal:expr) => {
        $api.check_unless($refusal, $api.common().$name.name, ($api.common().$name.call)($($argument),*))
    };
}
pub(in crate::drivers) use call;
