//! Correctly rounded division, square root and `fma` in integer arithmetic, for every operand.
//!
//! These seldom run but are repeated at each use, so they are written to be short rather than quick.

use wave_isa::Type;

use super::term::Term;

#[derive(Clone, Copy)]
struct Format {
    ty: Type,
    width: u64,
    /// The stored bits of the significand.
    fraction: u64,
    bias: u64,
}

/// A float, taken apart.
#[derive(Clone, Copy)]
struct Parts<'a> {
    /// The sign bit, in place.
    sign: Term<'a>,
    magnitude: Term<'a>,
    /// With its leading 1 just above the fraction, even for a subnormal.
    significand: Term<'a>,
    /// Biased; below 1 for a subnormal. An `I32`.
    exponent: Term<'a>,
}

impl Format {
    fn of(value: Term) -> Self {
        match value.ty() {
            Type::F32 => Self { ty: Type::F32, width: 32, fraction: 23, bias: 127 },
            ty => Self { ty, width: 64, fraction: 52, bias: 1023 },
        }
    }

    fn sign(self) -> u64 {
        1 << (self.width - 1)
    }

    fn infinity(self) -> u64 {
        (2 * self.bias + 1) << self.fraction
    }

    fn nan(self) -> u64 {
        self.infinity() | 1 << (self.fraction - 1)
    }

    /// Whether a magnitude is finite and not zero.
    fn is_ordinary(self, magnitude: Term) -> Term {
        (magnitude - 1).below(self.infinity() - 1)
    }

    fn split(self, value: Term) -> Parts {
        let (bits, one) = (value.bits(), 1 << self.fraction);
        let magnitude = bits & (self.sign() - 1);
        let shift = (magnitude.leading_zeros() - (self.width - 1 - self.fraction)).signed_max(0);
        let exponent = (magnitude >> self.fraction).low().signed_max(1) - shift;
        Parts { sign: bits & self.sign(), magnitude, significand: ((magnitude << shift) & (one - 1)) | one, exponent }
    }

    /// The bits of the nearest magnitude. `significand` has two bits more than a float's, and the last of them is set
    /// if anything was lost.
    fn round<'a>(self, significand: Term<'a>, exponent: Term<'a>) -> Term<'a> {
        let kept = shift_sticky(significand, (-exponent + 1).signed_max(0).min(self.width - 1));
        let rounded = (kept + 1 + ((kept >> 2) & 1)) >> 2;
        // The leading 1, and any carry out of it, add to the exponent.
        let field = (exponent - 1).signed_max(0).min(2 * self.bias).widen(significand.ty());
        ((field << self.fraction) + rounded).min(self.infinity())
    }
}

/// Shifts right by less than the width, and sets the last bit if any was lost.
fn shift_sticky<'a>(value: Term<'a>, count: Term<'a>) -> Term<'a> {
    let kept = value >> count;
    kept | (kept << count).differs(value).flag(value)
}

pub(super) fn divide<'a>(a: Term<'a>, b: Term<'a>) -> Term<'a> {
    let format = Format::of(a);
    let (a, b, infinity) = (format.split(a), format.split(b), format.infinity());
    let ordinary = || {
        let is_less = a.significand.below(b.significand).flag(a.exponent);
        let first = [a.significand << is_less, a.significand.like(0)];
        let [remainder, quotient] = Term::repeat(first, |[remainder, quotient]| {
            let fits = remainder.at_least(b.significand);
            let quotient = (quotient << 1) | fits.flag(quotient);
            let remainder = fits.select(remainder - b.significand, remainder) << 1;
            ([remainder, quotient], quotient.at_least(4 << format.fraction))
        });
        format.round(quotient | remainder.min(1), a.exponent - b.exponent + format.bias - is_less)
    };
    let special = || {
        let is_nan = a.magnitude.above(infinity) | b.magnitude.above(infinity) | a.magnitude.equals(b.magnitude);
        is_nan.select(a.sign.like(format.nan()), a.magnitude.above(b.magnitude).select(a.sign.like(infinity), 0))
    };
    let magnitude = (format.is_ordinary(a.magnitude) & format.is_ordinary(b.magnitude)).branch(ordinary, special);
    (magnitude | (a.sign ^ b.sign)).cast(format.ty)
}

pub(super) fn square_root(x: Term) -> Term {
    let (format, bits) = (Format::of(x), x.bits());
    let ordinary = || {
        let x = format.split(x);
        let twice = x.exponent + format.bias;
        let first = [x.significand << ((twice & 1) + 2), bits.like(0), bits.like(4 << format.fraction)];
        let [remainder, root, _] = Term::repeat(first, |[remainder, root, bit]| {
            let step = root + root + bit;
            let fits = remainder.at_least(step);
            let remainder = fits.select(remainder - step, remainder) << 1;
            ([remainder, fits.select(root + bit, root), bit >> 1], bit.equals(1) | remainder.equals(0))
        });
        format.round(root | remainder.min(1), twice >> 1)
    };
    let special = || ((bits << 1).equals(0) | bits.equals(format.infinity())).select(bits, format.nan());
    format.is_ordinary(bits).branch(ordinary, special).cast(format.ty)
}

/// An integer of twice a float's width.
#[derive(Clone, Copy)]
struct Double<'a> {
    high: Term<'a>,
    low: Term<'a>,
    width: u64,
}

impl<'a> Double<'a> {
    fn select(self, condition: Term<'a>, otherwise: Self) -> Self {
        Self {
            high: condition.select(self.high, otherwise.high),
            low: condition.select(self.low, otherwise.low),
            ..self
        }
    }

    fn plus(self, other: Self) -> Self {
        let low = self.low + other.low;
        Self { high: self.high + other.high + low.below(self.low).flag(low), low, ..self }
    }

    fn negated_if(self, condition: Term<'a>) -> Self {
        Self { high: !self.high + self.low.equals(0).flag(self.low), low: -self.low, ..self }.select(condition, self)
    }

    fn shift_sticky(self, count: Term<'a>) -> Self {
        let count = count.min(2 * self.width - 1);
        let moved = Self { high: self.high.like(0), low: self.high | self.low.min(1), ..self };
        let (Self { high, low, .. }, count) =
            (moved.select(count.at_least(self.width), self), count & (self.width - 1));
        let carried = (high << 1) << (count ^ (self.width - 1));
        Self { high: high >> count, low: shift_sticky(low, count) | carried, ..self }
    }

    /// The leading word of a value that is not zero, with its last bit sticky; and the zeros before it.
    fn normalise(self) -> (Term<'a>, Term<'a>) {
        let is_small = self.high.equals(0);
        let Self { high, low, .. } = Self { high: self.low, low: self.low.like(0), ..self }.select(is_small, self);
        let zeros = high.leading_zeros() & (self.width - 1);
        let leading = (high << zeros) | ((low >> 1) >> (zeros ^ (self.width - 1))) | (low << zeros).min(1);
        (leading, is_small.select(zeros + self.width, zeros))
    }
}

pub(super) fn fma<'a>(x: Term<'a>, y: Term<'a>, z: Term<'a>) -> Term<'a> {
    let format = Format::of(x);
    let (a, b, c) = (format.split(x), format.split(y), format.split(z));
    let (width, spare) = (format.width, format.width - format.fraction);
    let ordinary = || {
        // Both terms have their unit at the fourth bit from the top, which leaves room for a carry and a sign.
        let (left, right) = (a.significand << (spare - 1), b.significand << (spare - 3));
        let product = Double { high: left.high_product(right), low: left * right, width };
        let (exponent, is_present) = (a.exponent + b.exponent - format.bias, c.magnitude.differs(0));
        let addend = Double { high: is_present.select(c.significand << (spare - 4), 0), low: left.like(0), width };
        let common = is_present.select(exponent.signed_max(c.exponent), exponent);
        let sign = a.sign ^ b.sign;
        let addend = addend.shift_sticky(common - c.exponent).negated_if(sign.differs(c.sign));
        let sum = product.shift_sticky(common - exponent).plus(addend);
        let is_negative = sum.high.signed_below(0);
        let (leading, zeros) = sum.negated_if(is_negative).normalise();
        let rounded = format.round(shift_sticky(leading, zeros.like(spare - 3)), common + 3 - zeros);
        let bits = leading.differs(0).select(rounded | is_negative.select(c.sign, sign), 0);
        c.magnitude.below(format.infinity()).select(bits.cast(format.ty), z)
    };
    // A product that is zero, infinite or NaN has nothing to round.
    (format.is_ordinary(a.magnitude) & format.is_ordinary(b.magnitude)).branch(ordinary, || x * y + z)
}
