//! The 8-bit floats of the Open Compute Project.

/// A sign, and then a magnitude of seven bits.
#[derive(Clone, Copy, Debug)]
pub struct Float8 {
    /// The bits below the exponent.
    pub fraction_bits: u32,
    /// The exponent of the least normal number.
    pub least_exponent: i32,
    /// The magnitude that follows the greatest finite one.
    pub overflow: u32,
    /// The magnitude that a NaN is rounded to.
    pub nan: u32,
}

/// `f8e4m3fn`, which has no infinity, and overflows to its one NaN.
pub const E4M3: Float8 = Float8 { fraction_bits: 3, least_exponent: -6, overflow: 0x7F, nan: 0x7F };
/// `f8e5m2`, the high byte of an `f16`.
pub const E5M2: Float8 = Float8 { fraction_bits: 2, least_exponent: -14, overflow: 0x7C, nan: 0x7E };

impl Float8 {
    /// The distance between neighbours, this many binades above the least normal one.
    #[inline(always)]
    fn step(self, binade: u32) -> f32 {
        f32::from_bits((binade + (127 + self.least_exponent) as u32 - self.fraction_bits) << 23)
    }

    /// The value of the low byte.
    #[inline(always)]
    pub fn widen(self, bits: u32) -> f32 {
        let magnitude = bits & 0x7F;
        let binade = (magnitude >> self.fraction_bits).saturating_sub(1);
        let size = match magnitude {
            _ if magnitude < self.overflow => (magnitude - (binade << self.fraction_bits)) as f32 * self.step(binade),
            _ if magnitude == self.overflow && magnitude != self.nan => f32::INFINITY,
            _ => f32::from_bits(0x7FC0_0000),
        };
        f32::from_bits(size.to_bits() | (bits & 0x80) << 24)
    }

    /// The bits of the nearest value, or of the even one at a tie.
    #[inline(always)]
    pub fn round(self, value: f32) -> u32 {
        let binade = (value.abs().to_bits() >> 23).saturating_sub((127 + self.least_exponent) as u32);
        let steps = (value.abs() / self.step(binade)).round_ties_even() as u32;
        let magnitude = steps.saturating_add(binade << self.fraction_bits).min(self.overflow);
        (if value.is_nan() { self.nan } else { magnitude }) | value.to_bits() >> 31 << 7
    }
}
