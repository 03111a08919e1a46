//! Arithmetic on literals, with Python's meaning.

use super::Flow;
use super::value::Value;
use crate::syntax::BinaryOp::{self, *};

/// Gives nothing where Python would raise and kernels have a rule of their own, which the instruction then follows.
pub(super) fn integers(op: BinaryOp, a: i128, b: i128) -> Flow<Option<Value>> {
    let floored = |quotient: i128| quotient - i128::from(a % b != 0 && (a < 0) != (b < 0));
    let count = u32::try_from(b).unwrap_or(u32::MAX);
    let exact = match op {
        FloorDivide | Modulo | Quotient | Remainder if b == 0 => return Ok(None),
        ShiftLeft | ShiftRight if b < 0 => return Ok(None),
        Divide => return Ok(floats(op, a as f64, b as f64)),
        Power if b < 0 => return Ok(floats(op, a as f64, b as f64)),
        Add => a.checked_add(b),
        Subtract => a.checked_sub(b),
        Multiply => a.checked_mul(b),
        FloorDivide => a.checked_div(b).map(floored),
        Modulo => a.checked_rem(b).map(|rest| if rest != 0 && (rest < 0) != (b < 0) { rest + b } else { rest }),
        Quotient => a.checked_div(b),
        Remainder => a.checked_rem(b),
        Power => a.checked_pow(if count == u32::MAX { u32::MAX - 1 + (b & 1) as u32 } else { count }),
        ShiftLeft if a == 0 => Some(0),
        ShiftLeft => a.checked_shl(count).filter(|shifted| shifted >> count == a),
        ShiftRight => Some(a >> count.min(127)),
        And => Some(a & b),
        Or => Some(a | b),
        Xor => Some(a ^ b),
        MatrixMultiply => return Ok(None),
    };
    match exact {
        Some(value) => Ok(Some(Value::Int(value))),
        None => {
            bail!("this constant does not fit in 128 bits"; "give an operand a type, such as `wave_gpu.u64(x)`, to wrap")
        }
    }
}

/// Gives nothing for an operator that floats lack.
pub(super) fn floats(op: BinaryOp, a: f64, b: f64) -> Option<Value> {
    Some(float(match op {
        Add => a + b,
        Subtract => a - b,
        Multiply => a * b,
        Divide | Quotient => a / b,
        FloorDivide => divide_with_floor(a, b).0,
        Modulo => divide_with_floor(a, b).1,
        Remainder => libm::fmod(a, b),
        Power => libm::pow(a, b),
        ShiftLeft | ShiftRight | And | Or | Xor | MatrixMultiply => return None,
    }))
}

/// A computed float. Hosts differ in the NaN that they make, and the same source must give the same bytes on all.
pub(super) fn float(value: f64) -> Value {
    Value::Float(if value.is_nan() { wave_isa::scalar::NAN } else { value })
}

/// The same steps as `float_divmod` in the core library.
fn divide_with_floor(a: f64, b: f64) -> (f64, f64) {
    let mut rest = libm::fmod(a, b);
    let mut quotient = (a - rest) / b;
    if rest == 0.0 {
        rest = rest.copysign(b);
    } else if (rest < 0.0) != (b < 0.0) {
        (quotient, rest) = (quotient - 1.0, rest + b);
    }
    let whole = quotient.floor() + f64::from(quotient - quotient.floor() > 0.5);
    (if b == 0.0 { a / b } else { whole.copysign(a / b) }, rest)
}
