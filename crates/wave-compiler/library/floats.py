"""The two float formats, and exact arithmetic on them.

Each routine is written once. Its last parameter, `p`, is SINGLE or DOUBLE, and picks a row of every constant.
A "pair" is a value and the small remainder that did not fit in it. Every fused product is written as `wg.fma`.
"""

import wave_gpu as wg

SINGLE = 0
DOUBLE = 1

FLOAT = (wg.f32, wg.f64)
BITS = (wg.u32, wg.u64)
SIGNED = (wg.i32, wg.i64)
WIDTH = (32, 64)
FRACTION_BITS = (23, 52)
BIAS = (127, 1023)
LEAST_NORMAL = (2.0**-126, 2.0**-1022)
INF = 1e999
NAN_BITS = (0x7FC00000, 0x7FF8000000000000)

# Below this, x + c x^3 rounds to x; above its inverse, x^2 + 1 rounds to x^2.
SMALL = (2.0**-13, 2.0**-28)

# A sum with this has no fraction left, and holds the other operand, rounded, in its low bits.
ROUNDER = (1.5 * 2.0**23, 1.5 * 2.0**52)


def not_a_number(p: wg.const):
    return wg.bitcast(BITS[p](NAN_BITS[p]), FLOAT[p])


def horner(x, coefficients):
    total = coefficients[0]
    for coefficient in coefficients[1:]:
        total = wg.fma(total, x, coefficient)
    return total


def odd_series(x, coefficients):
    """x + x^3 P(x^2)."""
    square = x * x
    return wg.fma(horner(square, coefficients) * square, x, x)


def nearest_whole(x, factor, p: wg.const):
    """The whole number nearest to x * factor, as a float and as an i32. Cheaper on a GPU than two conversions."""
    shifted = wg.fma(x, factor, ROUNDER[p])
    whole = wg.bitcast(shifted, BITS[p]) - wg.bitcast(FLOAT[p](ROUNDER[p]), BITS[p])
    return shifted - ROUNDER[p], wg.i32(whole)


def ordered_sum(larger, smaller):
    """The exact sum as a pair. The first operand is zero or has the greater exponent."""
    total = larger + smaller
    return total, (larger - total) + smaller


def exact_sum(a, b):
    total = a + b
    b_share = total - a
    return total, (a - (total - b_share)) + (b - b_share)


def exact_product(a, b):
    product = a * b
    return product, wg.fma(a, b, -product)


def divide_pairs(a, a_low, b, b_low):
    inverse = 1.0 / b
    quotient = a * inverse
    remainder = wg.fma(-quotient, b_low, wg.fma(-quotient, b, a) + a_low)
    return quotient, remainder * inverse


def power_of_two(n, p: wg.const):
    """2^n, which must be normal."""
    return wg.bitcast(BITS[p](n + BIAS[p]) << FRACTION_BITS[p], FLOAT[p])


def add_to_exponent(x, n, p: wg.const):
    """x * 2^n, where x and the result are normal."""
    return wg.bitcast(wg.bitcast(x, BITS[p]) + (BITS[p](n) << FRACTION_BITS[p]), FLOAT[p])


def scale(x, n, p: wg.const):
    """x * 2^n for x near 1, rounded once. n may reach almost twice the range of exponents."""
    half = n >> 1
    return x * power_of_two(half, p) * power_of_two(n - half, p)


def split_normal(x, least, p: wg.const):
    """A positive normal x as m * 2^n, with m in [least, 2 * least)."""
    distance = wg.bitcast(x, SIGNED[p]) - wg.bitcast(FLOAT[p](least), SIGNED[p])
    n = wg.i32(distance >> FRACTION_BITS[p])
    return add_to_exponent(x, -n, p), n


def split_positive(x, least, p: wg.const):
    """`split_normal` for subnormals too."""
    subnormal = x < LEAST_NORMAL[p]
    m, n = split_normal(x * 2.0**60 if subnormal else x, least, p)
    return m, n - 60 if subnormal else n


def is_positive_finite(x):
    return (x > 0.0) & (x < INF)


def split_float(x, p: wg.const):
    m, n = split_positive(abs(x), 0.5, p)
    ordinary = is_positive_finite(abs(x))
    return wg.copysign(m, x) if ordinary else x, n if ordinary else 0


def join_float(x, n, p: wg.const):
    m, exponent = split_float(x, p)
    # n is bounded first, in its own type, so that the sum cannot wrap.
    exponent += wg.i32(max(min(n, 4096), -4096))
    limit = 2 * BIAS[p] - 4
    return scale(m, max(min(exponent, limit), -limit), p)


def truncated_remainder(x, y, p: wg.const):
    """Long division, a mantissa's worth of quotient at a time. Every step is exact."""
    rest = abs(x)
    divisor = abs(y)
    if not ((rest < INF) & (divisor > 0.0)):
        rest = not_a_number(p)
    while rest >= divisor:
        step = divisor
        if rest >= divisor * 2.0 ** FRACTION_BITS[p]:
            m, _ = split_positive(divisor, 0.5, p)
            _, n = split_positive(rest, 0.5, p)
            step = scale(m, n - FRACTION_BITS[p], p)
        less = wg.fma(-wg.trunc(rest / step), step, rest)
        if less < 0.0:
            less += step
        # Only a device that flushes a subnormal can fail to make progress, and it must not loop for ever.
        rest = less if less < rest else not_a_number(p)
    return wg.copysign(rest, x)
