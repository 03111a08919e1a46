//! Compiles WAVE kernels and runs them, on a GPU or on the emulator.
//!
//! ```
//! use wave_sdk::{Buffer, Launch, device};
//!
//! #[wave_sdk::kernel]
//! fn scale(a: &mut [f32], factor: f32) {
//!     a[thread_id()] *= factor;
//! }
//!
//! let device = device::detect()?;
//! let mut a = Buffer::from_slice(&device, &[1.0, 2.0, 3.0])?;
//! scale(&device, Launch::size(3), &mut a, 2.0)?;
//! assert_eq!(a.to_vec()?, [2.0, 4.0, 6.0]);
//! # Ok::<(), wave_sdk::Error>(())
//! ```
//!
//! [`macro@kernel`] and [`include_kernels!`] compile while your crate builds. [`Module`] compiles or loads at run time, and
//! [`Array`] is a [`Buffer`] whose type is known only then.
//!
//! Launches are asynchronous and in order. Reading an array waits, and returns the error of any kernel that failed.
//! Every type here can be shared between threads.

pub mod array;
mod backward;
mod buffer;
pub mod build;
mod compile;
mod compound;
pub mod kernel;
mod module;
pub mod vectors;

pub use array::{Array, DeviceBuffer, Index};
pub use buffer::{Buffer, Input, Output};
pub use compile::{Language, cache_key};
pub use compound::{Compound, CompoundBuffer};
pub use half::{bf16, f16};
pub use kernel::CompiledKernel;
pub use module::{Embedded, Module, Translation};
pub use wave_compiler::{CompileError, Gradients, Options};
pub use wave_isa::{Capabilities, DType, FormatError};
pub use wave_runtime::cache::{Cache, Key as CacheKey};
pub use wave_runtime::{
    Arg, ArrayRef, Backend, Buffer as RawBuffer, Capture, Device, DeviceInfo, Dims, Element, EmulatorOptions, Engine,
    Error, Event, Failure, Global, Graph, Kernel, KernelError, Launch, Layout, Limits, MemoryUsage, Parameter, Result,
    Scalar, SourceLine, Stream, Vendor, f8e4m3fn, f8e5m2, needs_wide_indices, set_interrupt_check, set_output,
};
#[doc(hidden)]
pub use wave_runtime::{Effort, panic_message, scratch, set_effort, set_package_folders};
pub use {wave_compiler as compiler, wave_isa as isa};

/// Compiles a function as a kernel while the crate builds, and puts a typed launch function in its place.
///
/// That function takes a [`Device`] and a [`Launch`], and then the kernel's arguments, with an [`Input`] for each
/// `&[T]` and an [`Output`] for each `&mut [T]`. A module of the same name holds the `.wbin` as an [`Embedded`] called
/// `MODULE`. The settings are `threads`, `fast_math`, `bounds_check`, `max_registers`, `opt_level` and `index_type`.
///
/// A kernel sees only what is inside the attribute's item. On a module, the attribute compiles each function that is
/// marked `#[kernel]`, and they share the module's constants, types and helpers. Its `pub` structs and enums stay, and an
/// array of those or of [`vectors`] is a [`CompoundBuffer`].
///
/// ```
/// use wave_sdk::{Launch, device};
///
/// #[wave_sdk::kernel]
/// mod powers {
///     fn square(x: u32) -> u32 {
///         x * x
///     }
///
///     #[kernel(threads = 64)]
///     pub fn fourth(values: &mut [u32]) {
///         values[thread_id()] = square(square(values[thread_id()]));
///     }
/// }
///
/// let mut values = [1, 2, 3];
/// powers::fourth(&device::detect()?, Launch::default(), &mut values)?;
/// assert_eq!(values, [1, 16, 81]);
/// assert_eq!(powers::MODULE.load()?.kernels().len(), 1);
/// # Ok::<(), wave_sdk::Error>(())
/// ```
#[cfg(feature = "macros")]
pub use wave_macros::kernel;

/// Compiles a file of Rust, Python, C++ or TypeScript while the crate builds, as in
/// `mod blur { wave_sdk::include_kernels!("kernels/blur.cu"); }`.
///
/// The path starts at the crate's `Cargo.toml`. The macro defines what [`macro@kernel`] does in a module: a public
/// launch function for each kernel, and `MODULE`.
#[cfg(feature = "macros")]
pub use wave_macros::include_kernels;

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
        all, choose, cuda_device_of, detect, emulator, open, survey, synchronize_all, with_backend,
    };
}
