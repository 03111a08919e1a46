//! The native half of the npm package. `sdk-ts/src/native.ts` declares these functions.
//!
//! JavaScript holds opaque handles. Whatever waits or takes long runs on one thread, in the order of the calls.

#![allow(unsafe_code)]

mod arguments;
mod array;
mod device;
mod failure;
mod module;
mod number;
mod queue;
