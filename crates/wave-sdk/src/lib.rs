//! Compiles WAVE kernels and runs them, on a GPU or on the emulator.
//!
//! ```
//! use wave_sdk::{Array, Language, Launch, device, kernel};
//!
//! let source = "
//! import wave_gpu as wg
//!
//! @wg.kernel
//! def scale(a: wg.f32[:], factor: wg.f32):
//!     a[wg.thread_id()] *= factor
//! ";
//! let device = device::detect()?;
//! let scale = kernel::compile(source, Language::Python)?;
//! let a = Array::from_slice(&device, &[1.0f32, 2.0, 3.0])?;
//! scale.launch_with(&device, &[(&a).into(), 2.0.into()], &Launch::default())?;
//! assert_eq!(a.to_vec::<f32>()?, [2.0, 4.0, 6.0]);
//! # Ok::<(), wave_sdk::Error>(())
//! ```
//!
//! Launches are asynchronous and in order. Reading an array waits, and returns the error of any kernel that failed.
//! Every type here can be shared between threads.

pub mod array;
mod buffer;
mod compile;
pub mod kernel;
mod module;

pub use array::{Array, DeviceBuffer, Index};
pub use buffer::{Buffer, Input, Output};
pub use compile::Language;
pub use half::{bf16, f16};
pub use kernel::CompiledKernel;
pub use module::{Module, Translation};
pub use wave_compiler::{CompileError, Options};
pub use wave_isa::{Capabilities, DType, FormatError};
pub use wave_runtime::cache::Cache;
pub use wave_runtime::{
    Arg, ArrayRef, Backend, Buffer as RawBuffer, Capture, Device, DeviceInfo, Dims, Element, EmulatorOptions, Error,
    Event, Failure, Graph, Kernel, KernelError, Launch, Layout, Limits, MemoryUsage, Parameter, Result, Scalar,
    SourceLine, Stream, Vendor, needs_wide_indices, set_interrupt_check, set_output,
};
pub use {wave_compiler as compiler, wave_isa as isa};

/// Another name for [`DType`].
pub type ElementType = DType;
/// Another name for [`Vendor`].
pub type GpuVendor = Vendor;
/// Another name for [`Error`].
pub type RuntimeError = Error;

/// Finds devices.
pub mod device {
    pub use crate::{Device, GpuVendor};
    pub use wave_runtime::registry::{
        all, cuda_device_of, detect, emulator, open, survey, synchronize_all, with_backend,
    };
}
