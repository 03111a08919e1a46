//! Taking a float's bits apart, and rounding to them.

use wave_isa::Type;

use super::term::{Operand, Term};

/// A binary float, whose values are integer terms of its width.
#[derive(Clone, Copy)]
pub(super) struct Format {
    pub width: u64,
    /// The stored bits of the significand.
    pub fraction: u64,
    pub bias: u64,
}

/// A finite magnitude.
#[derive(Clone, Copy)]
pub(super) struct Parts<'a> {
    /// Its unit is the bit just above the fraction.
    pub significand: Term<'a>,
    /// Biased. An `I32`.
    pub exponent: Term<'a>,
}

impl Format {
    pub const SINGLE: Self = Self { width: 32, fraction: 23, bias: 127 };
    pub const DOUBLE: Self = Self { width: 64, fraction: 52, bias: 1023 };

    pub fn of(bits: Term) -> Self {
        if bits.ty().is_wide() { Self::DOUBLE } else { Self::SINGLE }
    }

    /// The bits that are not fraction.
    pub fn spare(self) -> u64 {
        self.width - self.fraction
    }

    pub fn sign(self) -> u64 {
        1 << (self.width - 1)
    }

    pub fn infinity(self) -> u64 {
        (2 * self.bias + 1) << self.fraction
    }

    pub fn nan(self) -> u64 {
        self.infinity() | 1 << (self.fraction - 1)
    }

    pub fn magnitude(self, bits: Term) -> Term {
        bits & (self.sign() - 1)
    }

    /// Whether a magnitude is finite and not zero.
    pub fn is_ordinary(self, magnitude: Term) -> Term {
        (magnitude - 1).below(self.infinity() - 1)
    }

    /// A magnitude's exponent, as it is stored.
    pub fn field(self, magnitude: Term) -> Term {
        if self.width == 64 { magnitude.high() >> (self.fraction - 32) } else { magnitude >> self.fraction }
    }

    /// An `I32`, in the place of the exponent.
    pub fn place(self, field: Term) -> Term {
        field.widen(if self.width == 64 { Type::I64 } else { Type::I32 }) << self.fraction
    }

    /// A subnormal has the exponent 1, and no leading 1.
    pub fn unpack(self, magnitude: Term) -> Parts {
        let exponent = self.field(magnitude).signed_max(1);
        Parts { significand: magnitude - self.place(exponent - 1), exponent }
    }

    /// A subnormal has its leading 1 too, and an exponent below 1.
    pub fn normalise(self, magnitude: Term) -> Parts {
        let Parts { significand, exponent } = self.unpack(magnitude);
        let shift = significand.leading_zeros() - (self.spare() - 1);
        Parts { significand: significand << shift, exponent: exponent - shift }
    }

    /// The nearest magnitude, from a significand with `extra` bits more than a float's, of which the last is set if
    /// anything was lost. Its leading 1, and any carry out of that, add to `field`.
    pub fn nearest<'a>(self, significand: Term<'a>, extra: u64, field: Term<'a>) -> Term<'a> {
        let rounded = (significand + ((1 << (extra - 1)) - 1) + ((significand >> extra) & 1)) >> extra;
        (self.place(field) + rounded).min(self.infinity())
    }

    /// The same for any exponent, however far out of range. `extra` is at least 2.
    pub fn round<'a>(self, significand: Term<'a>, extra: impl Operand, exponent: Term<'a>) -> Term<'a> {
        let field = (exponent - 1).signed_max(0);
        let dropped = field - exponent - 1 + extra;
        self.nearest(significand.shift_sticky(dropped.min(self.width - 1)), 2, field.min(2 * self.bias))
    }
}
