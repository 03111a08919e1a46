//! Conversions of the 8-bit floats, in instructions that every target has.

use wave_isa::float8::Float8;
use wave_isa::{Op, Type};

use crate::{Builder, Value};

/// By way of the `f16` that has the same sign, exponent and fraction, and so differs by a power of two.
pub(super) fn widen(builder: &mut Builder, format: Float8, byte: Value) -> Value {
    let shift = u64::from(10 - format.fraction_bits);
    if shift == 8 {
        let half = builder.with_constant(Op::Shl, byte, shift);
        return builder.pure(Op::CvtF32F16, &[half]);
    }
    let (magnitude, sign) = (builder.with_constant(Op::And, byte, 0x7F), builder.with_constant(Op::And, byte, 0x80));
    let is_nan = builder.with_constant(Op::IcmpEq, magnitude, format.nan.into());
    let (nan, finite) = (builder.word(0x7E00), builder.with_constant(Op::Shl, magnitude, shift));
    let parts = [builder.select(is_nan, nan, finite), builder.with_constant(Op::Shl, sign, 8)];
    let half = builder.pure(Op::Or, &parts);
    let factors = [builder.pure(Op::CvtF32F16, &[half]), builder.float((1 << (14 + format.least_exponent)) as f32)];
    builder.pure(Op::Fmul, &factors)
}

pub(super) fn round(builder: &mut Builder, format: Float8, value: Value) -> Value {
    let (dropped, least_normal) = (u64::from(23 - format.fraction_bits), ((127 + format.least_exponent) as u64) << 23);
    let bits = builder.bitcast(value, Type::I32);
    let size = builder.with_constant(Op::And, bits, 0x7FFF_FFFF);

    // Just under half a step is added, and one more if that would leave an odd number, as the bias is changed.
    let kept = builder.with_constant(Op::Shr, size, dropped);
    let odd = builder.with_constant(Op::And, kept, 1);
    let nudged = builder.pure(Op::Iadd, &[size, odd]);
    let nudged = builder.offset_by(nudged, (1 << (dropped - 1)) - 1 + (1 << 23) - least_normal as i64);
    let normal = builder.with_constant(Op::Shr, nudged, dropped);
    let normal = builder.with_constant(Op::Umin, normal, format.overflow.into());

    // Beside a float whose last bit is worth one step, a subnormal is rounded to its count of steps.
    let anchor = least_normal + (dropped << 23);
    let terms = [builder.bitcast(size, Type::F32), builder.constant(Type::F32, anchor)];
    let sum = builder.pure(Op::Fadd, &terms);
    let sum = builder.bitcast(sum, Type::I32);
    let subnormal = builder.offset_by(sum, -(anchor as i64));

    let is_subnormal = builder.with_constant(Op::UcmpLt, size, least_normal);
    let mut magnitude = builder.select(is_subnormal, subnormal, normal);
    if format.nan != format.overflow {
        let (is_nan, nan) = (builder.with_constant(Op::UcmpGt, size, 0x7F80_0000), builder.word(format.nan));
        magnitude = builder.select(is_nan, nan, magnitude);
    }
    let high = builder.with_constant(Op::Shr, bits, 24);
    let sign = builder.with_constant(Op::And, high, 0x80);
    builder.pure(Op::Or, &[magnitude, sign])
}
