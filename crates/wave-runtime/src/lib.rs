//! Devices, memory, streams and launches.
//!
//! A backend implements [`driver::Driver`] and adds one row to the [`registry`]. The rest is written once, over that
//! trait: the memory pool, argument checks, staging of host arrays, error reports, events and graphs. Programs use
//! these types through `wave-sdk`.

mod array_ref;
pub mod cache;
mod command;
mod device;
pub mod driver;
mod drivers;
mod element;
mod environment;
mod error;
mod event;
mod faults;
pub mod files;
mod float8;
mod globals;
mod graph;
mod hooks;
mod info;
mod kernel;
mod launch;
mod layout;
mod memory;
pub mod message;
mod pool;
pub mod registry;
mod reports;
mod stream;
mod workspace;

pub use array_ref::ArrayRef;
pub use device::Device;
#[doc(hidden)]
pub use drivers::host_memory::scratch;
pub use element::{Element, Scalar};
#[doc(hidden)]
pub use error::panic_message;
pub use error::{Error, Failure, KernelError, Result, SourceLine};
pub use event::Event;
pub use float8::{f8e4m3fn, f8e5m2};
pub use globals::Global;
pub use graph::{Capture, Graph};
#[doc(hidden)]
pub use hooks::set_package_folders;
pub use hooks::{set_interrupt_check, set_output};
pub use info::{Backend, DeviceInfo, Engine, Limits, Vendor};
pub use kernel::Kernel;
pub use launch::{Arg, Dims, Effort, Launch, Parameter, needs_wide_indices, set_effort};
pub use layout::Layout;
pub use memory::Buffer;
pub use pool::MemoryUsage;
pub use registry::EmulatorOptions;
pub use stream::Stream;

/// Locks a mutex. No holder leaves its data half changed, so a panic in one thread need not fail the others.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
