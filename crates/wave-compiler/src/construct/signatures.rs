//! The intrinsics as Rust, C++ and TypeScript name them. Those front ends need their types before the checker runs.

use crate::intrinsics::{self, Intrinsic, Kind};
use crate::syntax::{Expr, Span};

/// The names that these languages take from Python.
pub(crate) fn names() -> impl Iterator<Item = &'static str> + Clone {
    intrinsics::in_every_language().map(|intrinsic| intrinsic.name)
}

fn named(name: &str) -> Option<&'static Intrinsic> {
    intrinsics::in_every_language().find(|intrinsic| intrinsic.name == name)
}

/// The function and the axis that a name such as `local_id_y` stands for.
fn with_axis(name: &str) -> Option<(&'static Intrinsic, usize)> {
    let (stem, axis) = name.rsplit_once('_')?;
    let axis = ["x", "y", "z"].iter().position(|name| *name == axis)?;
    Some((named(stem).filter(|intrinsic| intrinsic.takes(Kind::Axis))?, axis))
}

pub(crate) fn of(name: &str) -> Option<&'static Intrinsic> {
    with_axis(name).map(|found| found.0).or_else(|| named(name))
}

/// The axis that a name such as `local_id_y` gives as the last argument.
pub(crate) fn axis(name: &str) -> Option<usize> {
    with_axis(name).map(|found| found.1)
}

pub(crate) fn path(intrinsic: &Intrinsic) -> String {
    format!("{}.{}", intrinsic.modules[0].name(), intrinsic.name)
}

/// Calls what [`of`] found for a name.
pub(crate) fn call(span: Span, name: &str, intrinsic: &Intrinsic, mut arguments: Vec<Expr>) -> Expr {
    arguments.extend(axis(name).map(|axis| span.int(axis as i128)));
    span.builtin(&path(intrinsic), arguments)
}
