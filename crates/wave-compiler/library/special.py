"""The less common functions of `math` and NumPy. They share a namespace with `core.py`."""

import math
from typing import NamedTuple

import wave_gpu as wg

GREATEST_I64 = (1 << 63) - 1

# From here on, these terms of Stirling's series give every digit of an f64.
STIRLING_FROM = 12.0
STIRLING_TERMS = (1 / 156, -691 / 360360, 1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12)


class FloatLimits(NamedTuple):
    bits: int
    min: float
    max: float
    eps: float
    tiny: float
    smallest_normal: float


class IntegerLimits(NamedTuple):
    bits: int
    min: int
    max: int


def float_limits(dtype):
    bits = 8 * dtype.itemsize
    fraction = 52 if bits == 64 else 23 if bits == 32 else 10 if dtype == wg.f16 else 7
    bias = (1 << (bits - fraction - 2)) - 1
    eps, tiny = 2.0**-fraction, dtype(2.0 ** (1 - bias))
    greatest = (2.0 - eps) * 2.0**bias
    return FloatLimits(bits, dtype(-greatest), dtype(greatest), dtype(eps), tiny, tiny)


def integer_limits(bits, least, greatest):
    return IntegerLimits(bits, least, greatest)


def logical_and(x, y):
    return bool(x) & bool(y)


def logical_or(x, y):
    return bool(x) | bool(y)


def logical_xor(x, y):
    return bool(x) ^ bool(y)


def permutations(n, k):
    assert (n >= 0) & (k >= 0), "a count cannot be negative"
    if k > n:
        return wg.i64(0)
    result = wg.i64(1)
    for i in range(wg.i64(k)):
        factor = wg.i64(n) - i
        assert (factor > 0) & (result <= GREATEST_I64 // factor), "the result does not fit in 64 bits"
        result *= factor
    return result


def factorial(n):
    return permutations(n, n)


def combinations(n, k):
    assert (n >= 0) & (k >= 0), "a count cannot be negative"
    if k > n:
        return wg.i64(0)
    result = wg.i64(1)
    for i in range(min(wg.i64(k), wg.i64(n) - wg.i64(k))):
        # Dividing first keeps every step as small as the result.
        common = gcd(result, i + 1)
        result, factor = result // common, (wg.i64(n) - i) // ((i + 1) // common)
        assert (factor > 0) & (result <= GREATEST_I64 // factor), "the result does not fit in 64 bits"
        result *= factor
    return result


def raise_to_stirling(x):
    """Some z at which the series is accurate, and gamma(z) / gamma(x)."""
    z, ratio = x, wg.f64(1.0)
    steps = 0
    while z < STIRLING_FROM:
        ratio *= z
        steps += 1
        z = x + steps
    return z, ratio


def stirling_series(z):
    step, series = 1.0 / (z * z), wg.f64(0.0)
    for term in STIRLING_TERMS:
        series = series * step + term
    return series / z


def sine_of_half_turns(x):
    """sin(pi * x), accurate beside every whole number."""
    whole = wg.rint(x)
    sine = wg.sin(math.pi * (x - whole))
    return sine if wg.floor(0.5 * whole) == 0.5 * whole else -sine


def gamma(argument):
    x = wg.f64(argument)
    is_whole = x == wg.floor(x)
    if (x != x) | (is_whole & (x < 0.0)):
        return wg.f64(math.nan)
    if abs(x) < 1e-20:
        return 1.0 / x
    if x > 200.0:
        return wg.f64(math.inf)
    if is_whole & (x <= 23.0):
        exact = wg.f64(1.0)
        for factor in range(2, wg.i32(x)):
            exact *= factor
        return exact
    size = min(abs(x), 200.0)
    z, ratio = raise_to_stirling(size)
    # The power is kept as two factors, since it overflows before the result does.
    root = z ** (0.5 * z - 0.25)
    rest = math.sqrt(math.tau) * wg.exp(stirling_series(z)) * wg.exp(-z) * root / ratio
    return rest * root if x > 0.0 else math.pi / (sine_of_half_turns(x) * size) / rest / root


def log_gamma(argument):
    x = wg.f64(argument)
    if isinf(x) | ((x == wg.floor(x)) & (x <= 0.0)):
        return wg.f64(math.inf)
    if (x == 1.0) | (x == 2.0):
        return wg.f64(0.0)
    if abs(x) < STIRLING_FROM:
        return -wg.log(abs(x)) if abs(x) < 1e-20 else wg.log(abs(gamma(x)))
    z = abs(x)
    result = (z - 0.5) * (wg.log(z) - 1.0) + (0.5 * math.log(math.tau) - 0.5) + stirling_series(z)
    return result if x > 0.0 else wg.log(math.pi / abs(sine_of_half_turns(x) * z)) - result
