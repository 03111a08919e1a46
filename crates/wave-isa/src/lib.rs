//! The WAVE instruction set and its container.
//!
//! [`Op`] is the one table of instructions. A [`Module`] is plain data that tools build and write out. A [`Binary`] is
//! a module read back from bytes and validated: every backend starts from one.

mod binary;
pub mod codec;
mod error;
pub mod float8;
mod format;
mod instruction;
pub mod launch;
pub mod limits;
mod module;
mod op;
mod roles;
pub mod routines;
pub mod scalar;
pub mod source;
mod summary;
pub mod tile;
mod types;
mod validate;

pub use binary::{Binary, ValidKernel};
pub use error::{FormatError, Part};
pub use format::Format;
pub use instruction::{Guard, Instruction};
pub use module::{
    Array, Capabilities, Convention, FixedExtent, Kernel, LineTable, Location, Message, Module, Param, ParamKind,
    Piece, Shapes, Storage, Version,
};
pub use op::{
    Action, AtomicOp, Category, Function, Kind, Lane, Op, OpInfo, Operand, Order, ReduceOp, Shuffle, Slot, Space,
    TileOp, Ty, Visitor,
};
pub use roles::Role;
pub use summary::{Access, Summary};
pub use types::{DType, Scope, Special, Type};
