//! The drivers, and the only code here that dereferences a raw address.

#![allow(unsafe_code)]

mod cfamily;
pub(crate) mod cuda;
pub(crate) mod emulator;
pub(crate) mod hip;
pub(crate) mod host_memory;
pub(crate) mod metal;
pub(crate) mod sycl;
