//! The drivers, and the only code here that dereferences a raw address.

#![allow(unsafe_code)]

pub(crate) mod cuda;
pub(crate) mod emulator;
pub(crate) mod host_memory;
