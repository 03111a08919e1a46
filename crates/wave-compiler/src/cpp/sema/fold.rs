//! Arithmetic on constants.

use std::cmp::Ordering;

use wave_isa::DType;
use wave_isa::scalar::{decode_float, decode_integer, encode_float};

use super::FunctionId;
use crate::syntax::{BinaryOp, CompareOp};
use crate::to_ssa::range_of;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(in crate::cpp) enum Scalar {
    Integer(i128),
    /// The bits of an `f64`, whatever its type.
    Float(u64),
    Null,
    Function(FunctionId),
    /// So many bytes into one of the objects of an evaluation.
    Pointer(usize, i128),
}

impl Scalar {
    /// A NaN is canonical, so that any host writes the same binary.
    pub fn float(value: f64, dtype: DType) -> Self {
        let rounded = decode_float(encode_float(value, dtype), dtype);
        Self::Float(if value.is_nan() { wave_isa::scalar::NAN } else { rounded }.to_bits())
    }

    pub fn zero(dtype: Option<DType>) -> Self {
        dtype.map_or(Self::Null, |dtype| if dtype.is_float() { Self::Float(0) } else { Self::Integer(0) })
    }

    pub fn is_true(self) -> bool {
        match self {
            Self::Float(bits) => f64::from_bits(bits) != 0.0,
            other => !matches!(other, Self::Integer(0) | Self::Null),
        }
    }

    /// Its bits in memory.
    pub fn bits(self, dtype: DType) -> u64 {
        match self {
            Self::Integer(value) => value as u64,
            Self::Float(bits) => encode_float(f64::from_bits(bits), dtype),
            _ => 0,
        }
    }

    /// The same number in another type, unless C++ leaves that undefined.
    pub fn converted(self, to: DType) -> Option<Self> {
        Some(match self {
            _ if to == DType::Bool => Self::Integer(self.is_true().into()),
            Self::Integer(value) if to == DType::F32 => Self::float((value as f32).into(), to),
            Self::Integer(value) if to == DType::F64 || to.is_float() && value.abs() < 1 << 53 => {
                Self::float(value as f64, to)
            }
            Self::Integer(value) if !to.is_float() => Self::Integer(wrapped(value, to)),
            Self::Float(bits) if to.is_float() => Self::float(f64::from_bits(bits), to),
            Self::Float(bits) if f64::from_bits(bits).is_finite() => {
                Self::Integer(Some(f64::from_bits(bits) as i128).filter(|whole| range_of(to).contains(whole))?)
            }
            _ => return None,
        })
    }

    pub fn compared(self, op: CompareOp, other: Self) -> Option<bool> {
        Some(match (self, other) {
            (Self::Integer(a), Self::Integer(b)) => holds(op, Some(a.cmp(&b))),
            (Self::Float(a), Self::Float(b)) => holds(op, f64::from_bits(a).partial_cmp(&f64::from_bits(b))),
            (Self::Pointer(one, a), Self::Pointer(other, b)) if one == other => holds(op, Some(a.cmp(&b))),
            _ if matches!(op, CompareOp::Equal | CompareOp::NotEqual) => (self == other) == (op == CompareOp::Equal),
            _ => return None,
        })
    }

    /// An `f64` has enough digits that rounding its result again is rounding once.
    pub fn combined(self, op: BinaryOp, other: Self, dtype: DType) -> Option<Self> {
        let (a, b) = match (self, other) {
            (Self::Integer(a), Self::Integer(b)) => return integers(op, a, b, dtype).map(Self::Integer),
            (Self::Float(a), Self::Float(b)) => (f64::from_bits(a), f64::from_bits(b)),
            _ => return None,
        };
        let exact = match op {
            BinaryOp::Add => a + b,
            BinaryOp::Subtract => a - b,
            BinaryOp::Multiply => a * b,
            BinaryOp::Quotient => a / b,
            _ => return None,
        };
        Some(Self::float(exact, dtype))
    }
}

pub(in crate::cpp) fn wrapped(value: i128, dtype: DType) -> i128 {
    decode_integer(value as u64 & (u64::MAX >> (64 - 8 * dtype.size())), dtype)
}

pub(in crate::cpp) fn integers(op: BinaryOp, a: i128, b: i128, dtype: DType) -> Option<i128> {
    let count = || u32::try_from(b).ok().filter(|&count| (count as usize) < 8 * dtype.size());
    let exact = match op {
        BinaryOp::Add => a + b,
        BinaryOp::Subtract => a - b,
        BinaryOp::Multiply => a.wrapping_mul(b),
        BinaryOp::Quotient => a.checked_div(b)?,
        BinaryOp::Remainder => a.checked_rem(b)?,
        BinaryOp::ShiftLeft => a << count()?,
        BinaryOp::ShiftRight => a >> count()?,
        BinaryOp::And => a & b,
        BinaryOp::Or => a | b,
        BinaryOp::Xor => a ^ b,
        _ => return None,
    };
    Some(wrapped(exact, dtype))
}

pub(in crate::cpp) fn holds(op: CompareOp, order: Option<Ordering>) -> bool {
    match op {
        CompareOp::Less => order.is_some_and(Ordering::is_lt),
        CompareOp::LessEqual => order.is_some_and(Ordering::is_le),
        CompareOp::Greater => order.is_some_and(Ordering::is_gt),
        CompareOp::GreaterEqual => order.is_some_and(Ordering::is_ge),
        _ => order.is_some_and(Ordering::is_eq) == (op == CompareOp::Equal),
    }
}
