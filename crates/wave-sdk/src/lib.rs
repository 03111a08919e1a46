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
//! scale.launch(&device, &[(&a).into(), 2.0.into()], &Launch::default())?;
//! assert_eq!(a.to_vec::<f32>()?, [2.0, 4.0, 6.0]);
//! # Ok::<(), wave_sdk::Error>(())
//! ```
//!
//! Launches are asynchronous and in order. Reading an array waits, and returns the error of any kernel that failed.
//! Every type here can be shared between threads.

mod array;
mod compile;
mod module;

pub use array::{Array, Index};
pub use compile::Language;
pub use half::{bf16, f16};
pub use module::{Module, Translation};
pub use wave_compiler::{CompileError, Options};
pub use wave_isa::{Capabilities, DType, FormatError};
pub use wave_runtime::cache::Cache;
pub use wave_runtime::{
    Arg, ArrayRef, Backend, Buffer, Capture, Device, DeviceInfo, Dims, Element, EmulatorOptions, Error, Event, Failure,
    Graph, Kernel, KernelError, Launch, Layout, Limits, MemoryUsage, Parameter, Result, Scalar, SourceLine, Stream,
    Vendor, needs_wide_indices, set_interrupt_check, set_output,
};
pub use {wave_compiler as compiler, wave_isa as isa};

/// Finds devices.
pub mod device {
    pub use wave_runtime::Device;
    pub use wave_runtime::registry::{
        all, cuda_device_of, detect, emulator, open, survey, synchronize_all, with_backend,
    };
}

/// Compiles one kernel.
pub mod kernel {
    pub use crate::{Kernel, Language};
    use crate::{Module, Result};

    /// The only kernel of some annotated source. [`Module::compile`] takes source with several.
    pub fn compile(source: &str, language: Language) -> Result<Kernel> {
        Module::compile(source, language)?.only_kernel().cloned()
    }
}
