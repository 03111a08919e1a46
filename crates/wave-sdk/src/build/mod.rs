//! Builds kernels from typed parts, with no source text. The tile language, `ops` and the PyTorch backend stand on it.
//!
//! | Part | Is |
//! |---|---|
//! | [`Index`] | A size, a position or a condition, over symbols and a program's values |
//! | [`Formula`] | An expression of single elements, typed by the rules of Python kernels |
//! | [`TileBuilder`] | A tile kernel under construction |
//! | [`KernelBuilder`] | A thread-level kernel under construction |

mod formula;
mod function;
mod graph;
mod index;
mod threads;
mod tiles;

pub use formula::Formula;
pub use function::Function;
pub use graph::Graph;
pub use index::{Index, Operator, Size, Sum, Symbol};
pub use threads::KernelBuilder;
pub use tiles::{Array, Axis, Call, Integer, Part, Position, Schedule, Span, TileBuilder, Value, View};
pub use wave_compiler::element::{Element, Typing};
pub use wave_compiler::syntax::{BinaryOp, CompareOp, UnaryOp};
pub use wave_isa::tile::{Extent, Fold};

/// What a builder gives, or why it cannot.
pub type Built<T> = Result<T, crate::CompileError>;
