//! Typed SSA with structured control flow.
//!
//! The compiler builds a [`Function`] from source, and every translator lifts one from a `.wbin`, so both share the
//! same passes. A pass never edits a function: it copies it through a [`Builder`], which simplifies as it goes.

pub mod abi;
mod builder;
mod function;
mod intrinsic;
mod lift;
pub mod lower;
mod operation;
pub mod passes;
mod print;
mod stack;
mod verify;

pub use builder::Builder;
pub use function::{Block, BlockData, Exit, Function, Inst, Value, Values};
pub use intrinsic::{Intrinsic, Panels};
pub use lift::lift;
pub use operation::{ArrayId, Input, Operation};
pub use stack::with_deep_stack;
pub use verify::verify;

/// Why a valid kernel cannot be translated for a target.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("kernel {kernel:?} cannot be translated: {cause}")]
pub struct TranslateError {
    /// The kernel's name.
    pub kernel: String,
    /// What stands in the way.
    pub cause: String,
}

impl TranslateError {
    /// An error about a kernel.
    pub fn new(kernel: &wave_isa::Kernel, cause: impl Into<String>) -> Self {
        Self { kernel: kernel.name.clone(), cause: cause.into() }
    }
}
