//! Scalar arithmetic that instructions share.

use half::{bf16, f16};

use crate::float8::{E4M3, E5M2};
use crate::{AtomicOp, DType, Op, ReduceOp};

/// The NaN that constants hold. Rust does not promise the bits of its own.
pub const NAN: f64 = f64::from_bits(0x7FF8 << 48);

macro_rules! min_max {
    ($min:ident, $max:ident, $float:ty) => {
        /// The lesser value, skipping a NaN, with −0 below +0.
        #[inline(always)]
        pub fn $min(b: $float, c: $float) -> $float {
            let unequal = if b < c || c.is_nan() { b } else { c };
            if b == c { <$float>::from_bits(b.to_bits() | c.to_bits()) } else { unequal }
        }

        /// The greater value, skipping a NaN, with −0 below +0.
        #[inline(always)]
        pub fn $max(b: $float, c: $float) -> $float {
            let unequal = if b > c || c.is_nan() { b } else { c };
            if b == c { <$float>::from_bits(b.to_bits() & c.to_bits()) } else { unequal }
        }
    };
}
min_max!(min_f32, max_f32, f32);
min_max!(min_f64, max_f64, f64);

/// The `f16` in the low half.
#[inline(always)]
pub fn widen_f16(bits: u32) -> f32 {
    f16::from_bits(bits as u16).to_f32_const()
}

/// The bits of the nearest `f16`.
#[inline(always)]
pub fn round_f16(value: f32) -> u32 {
    f16::from_f32_const(value).to_bits().into()
}

/// The `bf16` in the low half.
#[inline(always)]
pub(crate) fn widen_bf16(bits: u32) -> f32 {
    f32::from_bits(bits << 16)
}

/// The bits of the nearest `bf16`.
#[inline(always)]
pub(crate) fn round_bf16(value: f32) -> u32 {
    bf16::from_f32_const(value).to_bits().into()
}

#[inline(always)]
pub(crate) fn truncate_bf16(value: f32) -> u32 {
    value.to_bits() >> 16
}

#[inline(always)]
pub(crate) fn low_bits(width: u32) -> u32 {
    1u32.wrapping_shl(width).wrapping_sub(1)
}

#[inline(always)]
pub(crate) fn halves<const N: usize>(words: [u32; N], half: impl Fn([u32; N]) -> u32) -> u32 {
    half(words) | half(words.map(|word| word >> 16)) << 16
}

/// Narrows by rounding to odd, so that a second, coarser rounding gives what a single one would.
fn round_to_odd(value: f64) -> f32 {
    let nearest = value as f32;
    if value.is_nan() || f64::from(nearest) == value {
        return nearest;
    }
    let toward_zero = nearest.to_bits() - u32::from(f64::from(nearest).abs() > value.abs());
    f32::from_bits(toward_zero | 1)
}

/// The register bits of `value`, rounded once to a float type. Any other type is taken as `f64`.
pub fn encode_float(value: f64, dtype: DType) -> u64 {
    match dtype {
        DType::F16 => round_f16(round_to_odd(value)).into(),
        DType::BF16 => round_bf16(round_to_odd(value)).into(),
        DType::F8E4M3 => E4M3.round(round_to_odd(value)).into(),
        DType::F8E5M2 => E5M2.round(round_to_odd(value)).into(),
        DType::F32 => (value as f32).to_bits().into(),
        _ => value.to_bits(),
    }
}

/// The value of a float type's register bits. Any other type is taken as `f64`.
pub fn decode_float(bits: u64, dtype: DType) -> f64 {
    match dtype {
        DType::F16 => widen_f16(bits as u32).into(),
        DType::BF16 => widen_bf16(bits as u32).into(),
        DType::F8E4M3 => E4M3.widen(bits as u32).into(),
        DType::F8E5M2 => E5M2.widen(bits as u32).into(),
        DType::F32 => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits),
    }
}

/// The value of an integer or `bool` type's register bits.
pub fn decode_integer(bits: u64, dtype: DType) -> i128 {
    match (dtype.is_signed(), dtype.extend(bits)) {
        (true, bits) if dtype == DType::I64 => (bits as i64).into(),
        (true, bits) => (bits as i32).into(),
        (false, bits) => bits.into(),
    }
}

impl ReduceOp {
    /// The pure instruction that combines two values of this type. The 16-bit floats are combined as `f32`.
    pub fn instruction(self, dtype: DType) -> Op {
        let ops = match dtype {
            DType::F16 | DType::BF16 | DType::F32 => [Op::Fadd, Op::Fmin, Op::Fmax],
            DType::F64 => [Op::Dadd, Op::Dmin, Op::Dmax],
            DType::I64 => [Op::Ladd, Op::Lmin, Op::Lmax],
            DType::U64 => [Op::Ladd, Op::Ulmin, Op::Ulmax],
            _ if dtype.is_signed() => [Op::Iadd, Op::Imin, Op::Imax],
            _ => [Op::Iadd, Op::Umin, Op::Umax],
        };
        ops[self as usize]
    }
}

impl AtomicOp {
    /// Whether arrays of this type take this atomic.
    pub fn supports(self, dtype: DType) -> bool {
        dtype.size() > 1 && !(dtype.is_float() && matches!(self, Self::And | Self::Or | Self::Xor))
    }

    /// The pure instruction that gives the new value from the old one and the operand, unless the atomic only
    /// replaces. The 16-bit floats are combined as `f32`, and rounded to nearest.
    pub fn instruction(self, dtype: DType) -> Option<Op> {
        let by_width = |narrow, wide| if dtype.size() == 8 { wide } else { narrow };
        Some(match self {
            Self::Add => ReduceOp::Add.instruction(dtype),
            Self::Min => ReduceOp::Min.instruction(dtype),
            Self::Max => ReduceOp::Max.instruction(dtype),
            Self::Sub if dtype.is_float() => by_width(Op::Fsub, Op::Dsub),
            Self::Sub => by_width(Op::Isub, Op::Lsub),
            Self::And => by_width(Op::And, Op::Land),
            Self::Or => by_width(Op::Or, Op::Lor),
            Self::Xor => by_width(Op::Xor, Op::Lxor),
            Self::Exchange | Self::Cas => return None,
        })
    }

    /// What the element holds afterwards, as register bits. `new` matters to [`AtomicOp::Cas`] alone.
    pub fn apply(self, dtype: DType, old: u64, operand: u64, new: u64) -> u64 {
        let (old, operand) = (dtype.extend(old), dtype.extend(operand));
        let Some(op) = self.instruction(dtype) else {
            return match self {
                Self::Cas if old == operand => dtype.extend(new),
                Self::Cas => old,
                _ => operand,
            };
        };
        let combine = |arguments: [u64; 2]| op.evaluate(&arguments).expect("atomics combine by pure instructions");
        if matches!(dtype, DType::F16 | DType::BF16) {
            let widened = [old, operand].map(|bits| encode_float(decode_float(bits, dtype), DType::F32));
            encode_float(decode_float(combine(widened), DType::F32), dtype)
        } else {
            dtype.extend(combine([old, operand]))
        }
    }
}

/// The register bits of a scalar argument of the `declared` type, which a kernel reads as that type, as another float,
/// or as the `u64` that has its bits.
#[inline]
pub fn read_parameter(bits: u64, declared: DType, read: DType) -> u64 {
    if read == declared || read == DType::U64 {
        read.extend(bits)
    } else {
        encode_float(decode_float(bits, declared), read)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_double_is_rounded_to_half_only_once() {
        // Just above the tie between 1 and the next value; through f32 it would land on the tie.
        assert_eq!(encode_float(1.0 + 2f64.powi(-11) + 2f64.powi(-40), DType::F16), 0x3C01);
        assert_eq!(encode_float(1.0 + 2f64.powi(-8) + 2f64.powi(-40), DType::BF16), 0x3F81);
        assert_eq!(encode_float(1e300, DType::BF16), 0x7F80);
        assert_eq!(encode_float(-1e-300, DType::F16), 0x8000);
    }
}
