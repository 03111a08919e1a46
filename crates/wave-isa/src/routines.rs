//! The standard routines that `fsin`, `fcos`, `fexp2` and `flog2` stand for.

use crate::{Op, ValidKernel};

/// The routine behind an instruction: a kernel that reads scalar parameter 0, uses only pure instructions and
/// structured control flow, and ends by storing its result to array 0.
pub fn kernel(_op: Op) -> Option<&'static ValidKernel> {
    None
}

pub(crate) fn run(op: Op, x: f32) -> f32 {
    match op {
        Op::Fsin => libm::sinf(x),
        Op::Fcos => libm::cosf(x),
        Op::Fexp2 => libm::exp2f(x),
        _ => libm::log2f(x),
    }
}
