//! The C interface to WAVE. `sdk-cpp/include/wave/wave.h` declares and documents every function.
//!
//! Pointers arrive as types that any value from C fits: `Option<&T>` for a handle, `Option<Box<T>>` for one that is
//! being freed, and the wrappers in `boundary` for strings and arrays. Enumerations arrive as integers.

#![allow(unsafe_code)]

mod boundary;
mod buffer;
mod device;
mod launch;
mod module;
mod stream;
