//! The text of tile kernels, as `spec/tiles.md` gives it.

mod parse;
mod print;

pub(crate) use parse::read;
pub(crate) use print::print;

/// The directives that only a tile kernel has, after its `.tiles`.
pub(crate) const DIRECTIVES: [&str; 6] = [".axis", ".function", ".reproducible", ".split", ".waves", ".stages"];
