//! The drivers, and the only code here that dereferences a raw address.

#![allow(unsafe_code)]

mod cfamily;
pub(crate) mod cuda;
pub(crate) mod emulator;
pub(crate) mod hip;
pub(crate) mod host_memory;
pub(crate) mod metal;
pub(crate) mod sycl;
mod trial;
pub(crate) mod vulkan;

/// An opaque pointer of a vendor's library.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, zerocopy::FromZeros)]
#[repr(transparent)]
pub struct Handle(pub usize);

/// Runs a handler in the child of each later fork. It may do no more than store to an atomic.
fn after_fork(_in_child: extern "C" fn()) {
    #[cfg(unix)]
    {
        type Handler = Option<extern "C" fn()>;
        unsafe extern "C" {
            fn pthread_atfork(prepare: Handler, parent: Handler, child: Handler) -> std::ffi::c_int;
        }
        // SAFETY: a store to an atomic is allowed between fork and exec.
        unsafe { pthread_atfork(None, None, Some(_in_child)) };
    }
}
