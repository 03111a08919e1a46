//! Conversions and roundings in integers. An `f64` is given as its bits.

use wave_isa::Op::{self, *};
use wave_isa::Type;

use super::format::Format;
use super::term::Term;

const SINGLE: Format = Format::SINGLE;
const DOUBLE: Format = Format::DOUBLE;

/// `floor`, `ceil`, `round` or `trunc` of an `f64`.
pub(super) fn whole_number(op: Op, x: Term) -> Term {
    let (sign, magnitude) = (x & DOUBLE.sign(), DOUBLE.magnitude(x));
    let exponent = DOUBLE.field(magnitude);
    let places = (exponent.like(1023 + 52) - exponent.min(1023 + 52)).min(52);
    let (zero, fraction) = (sign.like(0), (sign.like(1) << places) - 1);
    let carry = match op {
        Dfloor => sign.equals(0).select(zero, fraction),
        Dceil => sign.equals(0).select(fraction, zero),
        Dround => (fraction >> 1) + ((magnitude >> places) & fraction & 1),
        _ => zero,
    };
    let one = 1f64.to_bits();
    let becomes_one = if op == Dround { magnitude.above(0.5f64.to_bits()) } else { magnitude.min(carry).differs(0) };
    magnitude.below(one).select(becomes_one.select(zero.like(one), 0), (magnitude + carry) & !fraction) | sign
}

/// From the bits of an `f32`.
pub(super) fn widen_f32(x: Term) -> Term {
    let magnitude = SINGLE.magnitude(x);
    let parts = SINGLE.normalise(magnitude);
    let finite = magnitude.equals(0).select(x.like(0), parts.exponent + (DOUBLE.bias - SINGLE.bias - 1));
    let field = magnitude.below(SINGLE.infinity()).select(finite, 2 * DOUBLE.bias);
    let significand = parts.significand.widen(Type::I64) << (DOUBLE.fraction - SINGLE.fraction);
    (DOUBLE.place(field) + significand) | ((x & SINGLE.sign()).widen(Type::I64) << 32)
}

/// To the bits of an `f32`.
pub(super) fn round_f32(x: Term) -> Term {
    let magnitude = DOUBLE.magnitude(x);
    let parts = DOUBLE.unpack(magnitude);
    let significand = parts.significand.shift_sticky(DOUBLE.fraction - SINGLE.fraction - 2).low();
    let rounded = SINGLE.round(significand, 2, parts.exponent - (DOUBLE.bias - SINGLE.bias));
    magnitude.at_most(DOUBLE.infinity()).select(rounded, SINGLE.nan()) | (x.high() & SINGLE.sign())
}

pub(super) fn from_integer(n: Term, is_signed: bool) -> Term {
    let (is_negative, last) = (n.signed_below(0), 32 * u64::from(n.ty().words()) - 1);
    let size = if is_signed { is_negative.select(-n, n) } else { n };
    let zeros = size.leading_zeros() & last;
    let field = zeros.like(DOUBLE.bias + last - 1) - zeros;
    let magnitude = match n.ty() {
        Type::I64 => DOUBLE.nearest((size << zeros).shift_sticky(1), DOUBLE.spare() - 2, field),
        _ => DOUBLE.place(field) + (size.widen(Type::I64) << (zeros + (DOUBLE.fraction - last))),
    };
    let magnitude = n.differs(0).select(magnitude, 0);
    if is_signed { is_negative.select(magnitude | DOUBLE.sign(), magnitude) } else { magnitude }
}

/// It truncates and saturates, and a NaN gives 0.
pub(super) fn to_integer(x: Term, ty: Type, is_signed: bool) -> Term {
    let (magnitude, is_negative) = (DOUBLE.magnitude(x), x.signed_below(0));
    let field = DOUBLE.field(magnitude);
    let places = field.like(DOUBLE.bias + 63) - field;
    let leading = (magnitude << (DOUBLE.spare() - 1)) | DOUBLE.sign();
    let whole = places.signed_below(0).select(x.like(u64::MAX), leading >> (places & 63));
    let whole = (field.at_least(DOUBLE.bias) & magnitude.at_most(DOUBLE.infinity())).select(whole, 0);
    let (greatest, least) = if is_signed { (ty.mask() >> 1, ty.sign_bit()) } else { (ty.mask(), 0) };
    let result = is_negative.select(-whole.min(least), whole.min(greatest));
    if ty.is_wide() { result } else { result.low() }
}

/// The difference between the exponent biases of `f32` and `f16`, in place.
const REBIAS: u64 = (127 - 15) << 23;

pub(super) fn widen_f16(bits: Term) -> Term {
    let magnitude = bits & 0x7FFF;
    let normal = (magnitude << 13) + magnitude.at_least(0x7C00).select(bits.like(2 * REBIAS), REBIAS);
    let subnormal = (magnitude.unary(&[CvtF32U32]) * 2f64.powi(-24)).bits();
    (magnitude.below(0x400).select(subnormal, normal) | ((bits & 0x8000) << 16)).cast(Type::F32)
}

pub(super) fn round_f16(x: Term) -> Term {
    let magnitude = x.bits() & 0x7FFF_FFFF;
    let normal = ((magnitude - REBIAS + 0xFFF + ((magnitude >> 13) & 1)) >> 13).min(0x7C00);
    // Beside a half, the last bit of an `f32` is worth the least `f16`, so the addition does the rounding.
    let subnormal = (magnitude.cast(Type::F32) + 0.5).bits() - u64::from(0.5f32.to_bits());
    let number = magnitude.below(REBIAS + (1 << 23)).select(subnormal, normal);
    magnitude.above(0x7F80_0000).select(number.like(0x7E00), number) | ((x.bits() >> 16) & 0x8000)
}
