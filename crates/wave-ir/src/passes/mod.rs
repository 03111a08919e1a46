//! Passes that the compiler and every translator share, and the means to write more.

mod flatten;
mod liveness;
mod loops;
mod optimise;
mod rewrite;
mod uniformity;
mod unroll;

pub use flatten::flatten_exits;
pub use optimise::{optimise, remove_dead_code};
pub use rewrite::{Jump, Pass, Rewriter};
pub use uniformity::Uniformity;
pub use unroll::unroll_partly;
