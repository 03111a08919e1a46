//! The static types of `wave_gpu`'s functions, which Rust and C++ need before the type checker runs.

use wave_isa::DType;

use crate::syntax::{Expr, Span};

/// What an intrinsic takes and gives.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Signature {
    /// Perhaps an axis, to an index.
    Position,
    /// Numbers of one type, to that type.
    Numbers,
    /// Floats of one type, to that type.
    Floats,
    /// A number and an integer, to the number's type.
    Indexed,
    /// Whatever the type checker accepts, to this type.
    Gives(DType),
    /// An array, an index and values, to the type of its elements.
    Atomic,
    /// It has no result.
    Effect,
    /// It takes a type or gives several results, and each language has a spelling of its own.
    Special,
}

const POSITIONS: [&str; 5] = ["thread_id", "local_id", "workgroup_id", "workgroup_size", "grid_size"];

/// The position and the axis that a name such as `local_id_y` stands for.
fn axis_of(name: &str) -> Option<(&str, usize)> {
    let (position, axis) = name.rsplit_once('_')?;
    POSITIONS.contains(&position).then_some((position, ["x", "y", "z"].iter().position(|name| *name == axis)?))
}

/// The names that these languages take from Python.
pub(crate) fn names() -> impl Iterator<Item = &'static str> + Clone {
    static NAMES: std::sync::LazyLock<Vec<&str>> = std::sync::LazyLock::new(crate::check::intrinsic_names);
    NAMES.iter().copied().chain(["min", "max"])
}

pub(crate) fn of(name: &str) -> Option<Signature> {
    use Signature::*;
    Some(match name {
        _ if POSITIONS.contains(&name) || axis_of(name).is_some() => Position,
        _ if names().all(|known| known != name) => return None,
        "lane_id" | "wave_id" | "wave_width" | "num_waves" => Position,
        "abs" | "min" | "max" | "minimum" | "maximum" | "clip" | "sign" | "cdiv" | "mul_hi" => Numbers,
        _ if name == "wave_prefix_sum" || name.contains("_reduce_") => Numbers,
        _ if name.starts_with("wave_shuffle") || name == "wave_broadcast" || name == "ldexp" => Indexed,
        "isnan" | "isinf" | "isfinite" | "signbit" | "wave_any" | "wave_all" => Gives(DType::Bool),
        "wave_ballot" => Gives(DType::U64),
        "popcount" | "clz" | "random.bits" => Gives(DType::U32),
        "random.uniform" | "random.normal" => Gives(DType::F32),
        _ if name.starts_with("atomic_") => Atomic,
        "barrier" | "wave_barrier" | "fence" => Effect,
        "shared" | "private" | "bitcast" | "frexp" | "modf" => Special,
        _ => Floats,
    })
}

/// Calls a name that [`of`] knows.
pub(crate) fn call(span: Span, name: &str, mut arguments: Vec<Expr>) -> Expr {
    match axis_of(name) {
        Some((position, axis)) => {
            arguments.push(span.int(axis as i128));
            span.intrinsic(position, arguments)
        }
        None if matches!(name, "min" | "max") => span.builtin(&format!("builtins.{name}"), arguments),
        None => span.intrinsic(name, arguments),
    }
}
