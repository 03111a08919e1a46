"""Integers and IEEE floats as bit patterns."""

import math
from dataclasses import dataclass
from fractions import Fraction

DTYPES = ["bool", "i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64", "f16", "bf16", "f32", "f64"]
FLOAT8 = ["f8e4m3fn", "f8e5m2"]


def bits_of(dtype: str) -> int:
    return 8 if dtype in ("bool", *FLOAT8) else int(dtype.lstrip("biuf"))


def signed(value: int, bits: int) -> int:
    value %= 1 << bits
    return value - (1 << bits) if value >> (bits - 1) else value


@dataclass(frozen=True)
class Format:
    """A binary floating-point format. Every value of one is exactly a Python float."""

    exponent_bits: int
    fraction_bits: int
    has_infinity: bool = True

    @property
    def sign(self) -> int:
        return 1 << (self.exponent_bits + self.fraction_bits)

    @property
    def infinity(self) -> int:
        """Or else the one NaN, which takes its place."""
        return self.sign - (1 << self.fraction_bits if self.has_infinity else 1)

    @property
    def least_exponent(self) -> int:
        return 2 - (1 << (self.exponent_bits - 1))

    def decode(self, bits: int) -> float:
        magnitude = bits % self.sign
        exponent, fraction = divmod(magnitude, 1 << self.fraction_bits)
        if magnitude >= self.infinity:
            value = math.nan if fraction else math.inf
        else:
            significand = fraction + (1 << self.fraction_bits if exponent else 0)
            value = math.ldexp(significand, max(exponent - 1, 0) + self.least_exponent - self.fraction_bits)
        return -value if bits & self.sign else value

    def encode(self, value: float | Fraction) -> int:
        """Rounds to nearest, ties to even."""
        if isinstance(value, float) and math.isnan(value):
            return self.infinity | 1 << (self.fraction_bits - 1)
        sign = self.sign if value < 0 or (value == 0 and math.copysign(1, value) < 0) else 0
        if value in (0, math.inf, -math.inf):
            return sign | (self.infinity if value else 0)
        exact = abs(Fraction(value))
        exponent = exact.numerator.bit_length() - exact.denominator.bit_length()
        exponent = max(exponent - (exact < Fraction(2) ** exponent), self.least_exponent)
        significand = round(exact / Fraction(2) ** (exponent - self.fraction_bits))
        return sign | min(((exponent - self.least_exponent) << self.fraction_bits) + significand, self.infinity)

    def round(self, value: float | Fraction) -> float:
        return self.decode(self.encode(value))

    def edges(self) -> list[int]:
        """Zeros, ones, both ends of the subnormals and of the normals, infinities, a NaN, and values that round."""
        one, normal = self.encode(1.0), 1 << self.fraction_bits
        half_step = self.encode(2.0 ** -(self.fraction_bits + 1))
        unsigned = [0, one, one + 1, half_step, self.encode(3.0), 1, normal, self.infinity - 1, self.infinity]
        negative = [0, one, normal - 1, self.infinity]
        return [*unsigned, *(self.sign | bits for bits in negative), self.encode(math.nan)]


FORMATS = {"f16": Format(5, 10), "bf16": Format(8, 7), "f32": Format(8, 23), "f64": Format(11, 52)}
FORMATS |= {"f8e4m3fn": Format(4, 3, has_infinity=False), "f8e5m2": Format(5, 2)}


def near_subnormal(bits: int, dtype: str) -> bool:
    """Whether a device that flushes subnormals may lose this value, or round differently on the way to it."""
    form = FORMATS.get(dtype)
    return form is not None and form.exponent_bits >= 8 and 0 < bits % form.sign <= 1 << form.fraction_bits


def value_of(bits: int, dtype: str) -> int | float:
    if dtype in FORMATS:
        return FORMATS[dtype].decode(bits)
    return signed(bits, bits_of(dtype)) if dtype[0] == "i" else bits % (1 << bits_of(dtype))


def pattern(value: float | Fraction, dtype: str) -> int:
    """The bits of a value in memory; an integer wraps."""
    return FORMATS[dtype].encode(value) if dtype in FORMATS else int(value) % (1 << bits_of(dtype))


def in_register(bits: int, dtype: str) -> int:
    """What a load of these bits gives."""
    bits %= 1 << bits_of(dtype)
    if dtype == "bool":
        return int(bits != 0)
    return signed(bits, bits_of(dtype)) % 2**32 if dtype in ("i8", "i16") else bits


def integer_edges(bits: int) -> list[int]:
    top = 1 << (bits - 1)
    values = [0, 1, 2, 7, bits - 1, bits, bits + 1, -1, -7, top - 1, top, 1 << bits // 2, 0x9ABCDEF013572468]
    return [value % (1 << bits) for value in values]


def lesser(b: float, c: float) -> float:
    """Skips a NaN, and takes -0 before +0."""
    numbers = [value for value in (b, c) if not math.isnan(value)]
    return min(numbers, key=lambda value: (value, math.copysign(1, value)), default=math.nan)


def greater(b: float, c: float) -> float:
    return -lesser(-b, -c)


def fused(b: float, c: float, d: float) -> float | Fraction:
    """b * c + d, not yet rounded."""
    if not (math.isfinite(b) and math.isfinite(c)):
        return b * c + d
    if not math.isfinite(d):
        return d
    # An exact zero takes its sign from the ordinary sum.
    return Fraction(b) * Fraction(c) + Fraction(d) or b * c + d
