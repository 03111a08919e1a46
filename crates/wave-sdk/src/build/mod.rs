//! Builds kernels from typed parts, with no source text. The tile language, `ops` and the PyTorch backend stand on it.
//!
//! | Part | Is |
//! |---|---|
//! | [`Index`] | A size, a position or a condition, over symbols and a program's values |
//! | [`Formula`] | An expression of single elements, typed by the rules of Python kernels |
//! | [`TileBuilder`] | A tile kernel under construction |
//! | [`KernelBuilder`] | A thread-level kernel under construction |
//!
//! ```
//! use wave_sdk::build::{Extent, Formula, Schedule, TileBuilder};
//! use wave_sdk::{Array, DType, Launch, device};
//!
//! let mut b = TileBuilder::new("twice");
//! let x = b.array("x", DType::F32, 1);
//! let length = b.length(x, 0);
//! let n = b.axis("N", Some(length.clone()), Extent::Auto)?;
//! let start = b.share_out(n, &length)?;
//! let span = b.span(n, &start, None)?;
//! let view = b.view(x, &[span.into()], None)?;
//! let old = b.load(&view);
//! let new = b.map(&(Formula::operand(0) * 2).into(), &[old], DType::F32)?;
//! b.store(&view, new);
//! let module = b.finish(Schedule::default())?;
//!
//! let device = device::detect()?;
//! let x = Array::ones(&device, &[1000], DType::F32)?;
//! module.only_kernel()?.launch(&device, &[(&x).into()], &Launch::default())?;
//! assert_eq!(x.to_vec::<f32>()?, [2.0; 1000]);
//! # Ok::<(), wave_sdk::Error>(())
//! ```

mod formula;
mod function;
mod graph;
mod index;
mod threads;
mod tiles;

pub use formula::Formula;
pub use function::Function;
pub use graph::Graph;
pub use index::{Index, Operator, Sum, Symbol};
pub use threads::KernelBuilder;
pub use tiles::{Array, Axis, Call, Integer, Part, Position, Schedule, Span, TileBuilder, Value, View};
pub use wave_compiler::element::{Element, Typing};
pub use wave_compiler::syntax::{BinaryOp, CompareOp, UnaryOp};
pub use wave_isa::tile::{Extent, Fold};

/// What a builder gives, or why it cannot.
pub type Built<T> = Result<T, crate::CompileError>;
