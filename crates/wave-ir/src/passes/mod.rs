//! Passes that the compiler and every translator share, and the means to write more.

mod flatten;
mod gathered_checks;
mod guarded_loads;
mod liveness;
mod loops;
mod narrow;
mod optimise;
pub mod overflow;
mod overlap;
mod promote;
mod prune;
mod rewrite;
mod uniformity;
mod unroll;

pub use flatten::flatten_exits;
pub use gathered_checks::gather_checks;
pub use guarded_loads::isolate_guarded_loads;
pub use narrow::narrow;
pub(crate) use narrow::{Plan as NarrowingPlan, has_narrow_form};
pub use optimise::{optimise, remove_dead_code, straighten};
pub use overlap::overlap_loads;
pub use promote::{promote, promote_all};
pub use prune::prune_arrays;
pub use rewrite::{Jump, Pass, Rewriter};
pub use uniformity::Uniformity;
pub use unroll::{hoist_checks, unroll_partly};
