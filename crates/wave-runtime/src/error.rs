//! Everything that can go wrong.

use std::fmt;
use std::path::PathBuf;

use wave_diagnostic::CompileError;
use wave_isa::launch::{Cause, Fault, Thread};
use wave_isa::{FormatError, Space, ValidKernel};

use crate::message;

/// The result of a call into WAVE.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Source does not compile.
    #[error(transparent)]
    Compile(#[from] CompileError),
    /// Bytes are not a valid `.wbin`.
    #[error(transparent)]
    Format(#[from] FormatError),
    /// A device is absent, lacks something that a kernel needs, or its driver failed.
    #[error("{0}")]
    Device(String),
    /// An allocation does not fit, even after cached memory was released.
    #[error("out of memory on {device}: cannot allocate {} with {} in use by WAVE", Bytes(*requested), Bytes(*in_use))]
    OutOfMemory {
        /// The device's description.
        device: String,
        /// The bytes asked for.
        requested: u64,
        /// The bytes that live arrays hold.
        in_use: u64,
    },
    /// A thread of a kernel failed. The device stays usable.
    #[error(transparent)]
    Kernel(Box<KernelError>),
    /// An argument has the wrong type, or there are too many or too few.
    #[error("{0}")]
    Type(String),
    /// An argument has the right type and a wrong value.
    #[error("{0}")]
    Value(String),
    /// The host indexed an array outside its shape.
    #[error("{0}")]
    Index(String),
    /// A file cannot be read or written.
    #[error("{}: {source}", path.display())]
    Io {
        /// The file.
        path: PathBuf,
        /// What the system said.
        source: std::io::Error,
    },
    /// The check given to [`set_interrupt_check`](crate::set_interrupt_check) stopped the emulator.
    #[error("the kernel was interrupted")]
    Interrupted,
}

/// Returns an [`Error`] of a variant that holds a message, unless the condition holds.
#[doc(hidden)]
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $variant:ident, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::$variant(format!($($message)+)));
        }
    };
}

/// A number of bytes, for people.
pub(crate) struct Bytes(pub u64);

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match [(40, "TiB"), (30, "GiB"), (20, "MiB")].into_iter().find(|(shift, _)| self.0 >> shift != 0) {
            Some((shift, unit)) => write!(f, "{:.1} {unit}", self.0 as f64 / (1u64 << shift) as f64),
            None => write!(f, "{} bytes", self.0),
        }
    }
}

/// A line of a source file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceLine {
    /// The file's name, without folders.
    pub file: String,
    /// The line, from 1.
    pub line: u32,
}

impl SourceLine {
    pub(crate) fn of(kernel: &ValidKernel, instruction: usize) -> Option<Self> {
        kernel.line_of(instruction).map(|(file, line)| Self { file: file.to_owned(), line })
    }
}

/// The failure of one thread of a kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KernelError {
    /// The kernel's name.
    pub kernel: String,
    /// The position of the instruction in the kernel.
    pub instruction: usize,
    /// Where that instruction came from, if the binary says.
    pub source: Option<SourceLine>,
    /// Who failed.
    pub thread: Thread,
    /// Why.
    pub failure: Failure,
}

/// Why a thread failed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Failure {
    /// An index is outside an array.
    Index {
        /// The array's name.
        array: String,
        /// The axis that was indexed.
        axis: u8,
        /// The index.
        index: i128,
        /// The extent of that axis.
        extent: u64,
    },
    /// An access with no bounds check would have left its array. Only the emulator notices.
    Offset {
        /// The array's name.
        array: String,
        /// The offset, in elements.
        offset: i64,
    },
    /// An assertion failed, with this message.
    Assertion(String),
    /// An access by address reached outside its memory.
    Address {
        /// Which memory.
        space: Space,
        /// The byte offset.
        address: u64,
    },
    /// A race that was proved before the launch, or a finding of the emulator's checker.
    Diagnosis {
        /// What it found, naming every line and thread involved.
        description: String,
    },
}

/// What a binding tells its user of a panic that it caught.
pub fn panic_message(panic: &(dyn std::any::Any + Send)) -> String {
    let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
    format!("internal error, which is a bug in WAVE: {}", text.unwrap_or("a panic"))
}

impl KernelError {
    /// The error for a fault of this kernel.
    pub fn from_fault(kernel: &ValidKernel, fault: Fault) -> Self {
        let failure = match fault.cause {
            Cause::Index { array, axis, index, extent } => {
                let array = kernel.with_functions().flat_map(|each| &each.arrays).nth(array);
                let array = array.map_or_else(String::new, |array| array.name.clone());
                Failure::Index { array, axis, index, extent }
            }
            Cause::Assertion(filled) => Failure::Assertion(message::render(kernel, &filled)),
            Cause::Address { space, address } => Failure::Address { space, address },
        };
        Self::new(kernel, fault.instruction, fault.thread, failure)
    }

    pub(crate) fn new(kernel: &ValidKernel, instruction: usize, thread: Thread, failure: Failure) -> Self {
        Self { kernel: kernel.name.clone(), instruction, source: SourceLine::of(kernel, instruction), thread, failure }
    }
}

impl From<KernelError> for Error {
    fn from(error: KernelError) -> Self {
        Self::Kernel(Box::new(error))
    }
}

impl std::error::Error for KernelError {}

impl fmt::Display for KernelError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.failure {
            Failure::Index { array, axis, index, extent } => {
                write!(f, "index {index} is out of bounds for axis {axis} of '{array}', whose extent is {extent}")?;
            }
            Failure::Offset { array, offset } => write!(f, "offset {offset} is outside '{array}'")?,
            Failure::Assertion(text) if text.is_empty() => f.write_str("assertion failed")?,
            Failure::Assertion(text) => write!(f, "assertion failed: {text}")?,
            Failure::Address { space, address } => {
                let memory = if *space == Space::Local { "local" } else { "device" };
                write!(f, "the access at {address:#x} is outside {memory} memory, or is a misaligned atomic")?;
            }
            Failure::Diagnosis { description } => return f.write_str(description),
        }
        write!(f, " (kernel '{}', ", self.kernel)?;
        match &self.source {
            Some(SourceLine { file, line }) => write!(f, "{file}:{line}")?,
            None => write!(f, "instruction {}", self.instruction)?,
        }
        write!(f, ", {})", thread_name(&self.thread))
    }
}

pub(crate) fn thread_name(thread: &Thread) -> String {
    match thread.global {
        [x, 0, 0] => format!("thread {x}"),
        [x, y, z] => format!("thread ({x}, {y}, {z})"),
    }
}
