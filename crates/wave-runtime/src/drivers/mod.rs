//! The drivers, and the only code here that dereferences a raw address.

#![allow(unsafe_code)]

mod batching;
mod cfamily;
mod common;
pub(crate) mod cuda;
mod cuda_like;
pub(crate) mod emulator;
mod fork;
pub(crate) mod hip;
pub(crate) mod host_memory;
mod library;
mod loss;
pub(crate) mod metal;
pub(crate) mod sycl;
mod trial;
pub(crate) mod vulkan;

/// An opaque pointer of a vendor's library.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, zerocopy::FromZeros)]
#[repr(transparent)]
pub struct Handle(pub usize);
