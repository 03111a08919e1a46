//! Correctly rounded arithmetic on the bits of floats, for every operand.
//!
//! Some drivers copy a routine to each of its calls, so these are written to be short rather than quick.

use super::format::Format;
use super::term::Term;

/// The magnitudes of two floats: the larger, then the smaller.
fn by_size<'a>(a: Term<'a>, b: Term<'a>) -> [Term<'a>; 2] {
    let [a, b] = [a, b].map(|side| Format::of(side).magnitude(side));
    [a.max(b), a.min(b)]
}

pub(super) fn add<'a>(x: Term<'a>, y: Term<'a>) -> Term<'a> {
    let (format, [larger, smaller]) = (Format::of(x), by_size(x, y));
    let (a, b, is_difference) = (format.unpack(larger), format.unpack(smaller), (x ^ y).signed_below(0));
    // The unit is the third bit from the top, which leaves room for a carry and for rounding.
    let room = format.spare() - 3;
    let aligned = (b.significand << room).shift_sticky((a.exponent - b.exponent).min(format.width - 1));
    let sum = (a.significand << room) + is_difference.select(-aligned, aligned);
    let shift = (sum.leading_zeros() - 1).min(a.exponent);
    let rounded = format.nearest(sum << shift, room + 1, a.exponent - shift);
    let magnitude = larger.below(format.infinity()).select(rounded, larger);
    let sign = format.magnitude(x).equals(larger).select(x, y) & format.sign();
    let cancelled = larger.below(format.infinity()).select(x & y & format.sign(), format.nan());
    sum.equals(0).select(cancelled, magnitude | sign)
}

/// The magnitude of a product that has a zero, infinite or NaN factor.
fn special_product<'a>(larger: Term<'a>, smaller: Term<'a>) -> Term<'a> {
    let format = Format::of(larger);
    larger.below(format.infinity()).select(smaller, smaller.equals(0).select(larger.like(format.nan()), larger))
}

/// The exact product of two magnitudes, with its unit `gap` bits below the top one; and its exponent.
fn product<'a>(larger: Term<'a>, smaller: Term<'a>, gap: u64) -> (Double<'a>, Term<'a>) {
    let format = Format::of(larger);
    // If even the larger is subnormal, all that matters is that the product is tiny.
    let (a, b) = (format.unpack(larger), format.normalise(smaller));
    let (left, right) = (a.significand << (format.spare() - 1), b.significand << (format.spare() - gap));
    let exact = Double { high: left.high_product(right), low: left * right, width: format.width };
    (exact, a.exponent + b.exponent - format.bias)
}

pub(super) fn multiply<'a>(x: Term<'a>, y: Term<'a>) -> Term<'a> {
    let (format, [larger, smaller]) = (Format::of(x), by_size(x, y));
    let (Double { high, low, .. }, exponent) = product(larger, smaller, 1);
    let carry = (high >> (format.width - 1)).low();
    let rounded = format.round(high | low.min(1), carry + (format.spare() - 2), exponent + carry);
    let is_ordinary = larger.below(format.infinity()) & smaller.differs(0);
    is_ordinary.select(rounded, special_product(larger, smaller)) | ((x ^ y) & format.sign())
}

pub(super) fn fma<'a>(x: Term<'a>, y: Term<'a>, z: Term<'a>) -> Term<'a> {
    let (format, [larger, smaller]) = (Format::of(x), by_size(x, y));
    let (sign, third) = ((x ^ y) & format.sign(), format.magnitude(z));
    let is_difference = (sign ^ z).signed_below(0);
    // Both terms have their unit at the fourth bit from the top, which leaves room for a carry and a sign.
    let ((product, exponent), c) = (product(larger, smaller, 3), format.unpack(third));
    let addend = Double { high: c.significand << (format.spare() - 4), low: z.like(0), ..product };
    let (common, addend_leads) = (exponent.signed_max(c.exponent), exponent.signed_below(c.exponent));
    let trailing = product.select(addend_leads, addend).shift_sticky((exponent - c.exponent).abs());
    let sum = addend.select(addend_leads, product).plus(trailing.negated_if(is_difference));
    let is_negative = sum.high.signed_below(0);
    let (leading, zeros) = sum.negated_if(is_negative).normalise();
    let rounded = format.round(leading, format.spare() - 1, common + 3 - zeros);
    let signed = rounded | (is_negative ^ addend_leads).select(z & format.sign(), sign);
    let ordinary = third.below(format.infinity()).select(leading.differs(0).select(signed, 0), z);

    let with_zero = third.equals(0).select(sign & z, z);
    let is_nan = third.above(is_difference.select(z.like(format.infinity() - 1), format.infinity()));
    let unbounded = is_nan.select(z.like(format.nan()), special_product(larger, smaller) | sign);
    larger.below(format.infinity()).select(smaller.equals(0).select(with_zero, ordinary), unbounded)
}

pub(super) fn divide<'a>(x: Term<'a>, y: Term<'a>) -> Term<'a> {
    let format = Format::of(x);
    let ([a, b], infinity) = ([x, y].map(|side| format.magnitude(side)), format.infinity());
    let ordinary = || {
        let (a, b) = (format.normalise(a), format.normalise(b));
        let is_less = a.significand.below(b.significand).flag(a.exponent);
        let [remainder, quotient] = Term::repeat([a.significand << is_less, x.like(0)], |[remainder, quotient]| {
            let fits = remainder.at_least(b.significand);
            let quotient = (quotient << 1) | fits.flag(quotient);
            let remainder = fits.select(remainder - b.significand, remainder) << 1;
            ([remainder, quotient], quotient.at_least(4 << format.fraction))
        });
        format.round(quotient | remainder.min(1), 2, a.exponent - b.exponent + format.bias - is_less)
    };
    let special = || {
        let is_nan = a.above(infinity) | b.above(infinity) | a.equals(b);
        is_nan.select(x.like(format.nan()), a.above(b).select(x.like(infinity), 0))
    };
    (format.is_ordinary(a) & format.is_ordinary(b)).branch(ordinary, special) | ((x ^ y) & format.sign())
}

pub(super) fn square_root(x: Term) -> Term {
    let format = Format::of(x);
    let ordinary = || {
        let parts = format.normalise(x);
        let twice = parts.exponent + format.bias;
        let first = [parts.significand << ((twice & 1) + 2), x.like(0), x.like(4 << format.fraction)];
        let [remainder, root, _] = Term::repeat(first, |[remainder, root, bit]| {
            let step = root + root + bit;
            let fits = remainder.at_least(step);
            let remainder = fits.select(remainder - step, remainder) << 1;
            ([remainder, fits.select(root + bit, root), bit >> 1], bit.equals(1) | remainder.equals(0))
        });
        format.nearest(root | remainder.min(1), 2, (twice >> 1) - 1)
    };
    let special = || ((x << 1).equals(0) | x.equals(format.infinity())).select(x, format.nan());
    format.is_ordinary(x).branch(ordinary, special)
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
        Self { high: -self.high - self.low.min(1), low: -self.low, ..self }.select(condition, self)
    }

    fn shift_sticky(self, count: Term<'a>) -> Self {
        let count = count.min(2 * self.width - 1);
        let moved = Self { high: self.high.like(0), low: self.high | self.low.min(1), ..self };
        let (Self { high, low, .. }, count) =
            (moved.select(count.at_least(self.width), self), count & (self.width - 1));
        let carried = (high << 1) << (count ^ (self.width - 1));
        Self { high: high >> count, low: low.shift_sticky(count) | carried, ..self }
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
