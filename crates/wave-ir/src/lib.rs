//! Typed SSA with structured control flow.
//!
//! The compiler builds a [`Function`] from source, and every translator lifts one from a `.wbin`, so both share the
//! same passes. A pass never edits a function: it copies it through a [`Builder`], which simplifies as it goes.

pub mod abi;
mod builder;
mod function;
mod operation;
pub mod passes;
mod print;
mod stack;
mod verify;

pub use builder::Builder;
pub use function::{Block, BlockData, Exit, Function, Inst, Value, Values};
pub use operation::{ArrayId, Input, Operation};
pub use stack::with_deep_stack;
pub use verify::verify;
