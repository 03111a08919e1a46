"""Complex numbers. Each function has the name of its real twin, and the operands of an operator may be real."""

import math

import wave_gpu as wg


def add(a, b):
    if wg._is_complex(a) and wg._is_complex(b):
        return complex(a.real + b.real, a.imag + b.imag)
    return complex(a.real + b.real, a.imag if wg._is_complex(a) else b.imag)


def subtract(a, b):
    if wg._is_complex(a) and wg._is_complex(b):
        return complex(a.real - b.real, a.imag - b.imag)
    return complex(a.real - b.real, a.imag if wg._is_complex(a) else 0 - b.imag)


def multiply(a, b):
    if not wg._is_complex(a):
        return complex(a * b.real, a * b.imag)
    if not wg._is_complex(b):
        return complex(a.real * b, a.imag * b)
    return complex(a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real)


def divide(a, b):
    """Smith's method, in which nothing is squared."""
    if not wg._is_complex(b):
        return complex(a.real / float(b), a.imag / float(b))
    a = complex(a)
    if b == 0:
        return complex(a.real / wg.fabs(b.real), a.imag / wg.fabs(b.real))
    if wg.fabs(b.real) < wg.fabs(b.imag):
        a, b = complex(a.imag, -a.real), complex(b.imag, -b.real)
    ratio = b.imag / b.real
    scale = b.real + b.imag * ratio
    return complex((a.real + a.imag * ratio) / scale, (a.imag - a.real * ratio) / scale)


def whole_power(z, n):
    if n < 2:
        return z
    half = whole_power(z, n // 2)
    return half * half * z if n % 2 else half * half


def pow(z, n):
    if wg._is_literal(n) and -100 <= n <= 100 and n == int(n) and n != 0:
        return whole_power(z, int(n)) if n > 0 else 1 / whole_power(z, -int(n))
    z = complex(z)
    if n == 0:
        return complex(1)
    if z == 0:
        return complex(0) if n.real > 0 else complex(math.nan, math.nan)
    if wg._is_complex(n) or wg._is_float(n):
        return exp(n * log(z))
    found, rest = complex(1), wg.abs(n)
    while rest > 0:
        found = found * z if rest % 2 else found
        z, rest = z * z, rest // 2
    return found if n > 0 else 1 / found


def square(z):
    return z * z


def stop_gradient(z):
    return complex(wg.stop_gradient(z.real), wg.stop_gradient(z.imag))


def conjugate(z):
    return complex(z.real, -z.imag)


def abs(z):
    return wg.hypot(z.real, z.imag)


def phase(z):
    return wg.atan2(z.imag, z.real)


def polar(z):
    return abs(z), phase(z)


def rect(r, phi):
    if not wg.isfinite(phi) and (r == 0 or wg.isinf(r)):
        return complex(wg.fabs(r), 0 if r == 0 else math.nan)
    return complex(r * wg.cos(phi), keeping_zero(r, 0 if wg.isnan(r) and phi == 0 else wg.sin(phi)))


def keeping_zero(size, factor):
    """Their product, which is a zero if the factor is, even where the size has overflowed or is a NaN."""
    return (-factor if size < 0 else factor) if factor == 0 and not wg.isfinite(size) else size * factor


def where(condition, x, y):
    return complex(x) if condition else complex(y)


def isnan(z):
    return wg.isnan(z.real) or wg.isnan(z.imag)


def isinf(z):
    return wg.isinf(z.real) or wg.isinf(z.imag)


def isfinite(z):
    return wg.isfinite(z.real) and wg.isfinite(z.imag)


def exp(z):
    size = wg.exp(z.real)
    if wg.isinf(z.real) and not wg.isfinite(z.imag):
        return complex(size, 0 if size == 0 else math.nan)
    return complex(size * wg.cos(z.imag), z.imag if z.imag == 0 else size * wg.sin(z.imag))


def log(z, base=None):
    return natural_log(complex(z)) if base is None else natural_log(complex(z)) / natural_log(complex(base))


def natural_log(z):
    size = abs(z)
    larger, smaller = max(wg.fabs(z.real), wg.fabs(z.imag)), min(wg.fabs(z.real), wg.fabs(z.imag))
    # Near the unit circle, the rounding of the size would be all of its logarithm.
    real = wg.log1p((larger - 1) * (larger + 1) + smaller * smaller) / 2 if 0.7 < size < 1.5 else wg.log(size)
    return complex(real, phase(z))


def log10(z):
    return log(z) / math.log(10)


def sqrt(z):
    if z == 0:
        return complex(0, z.imag)
    if wg.isinf(z.imag):
        return complex(math.inf, z.imag)
    root = wg.sqrt(wg.fabs(z.real) / 2 + abs(z / 2))
    other = wg.fabs(z.imag) / (2 * root)
    if z.real >= 0:
        return complex(root, wg.copysign(other, z.imag))
    return complex(other, wg.copysign(root, z.imag))


def times_i(z):
    return complex(-z.imag, z.real)


def over_i(z):
    return complex(z.imag, -z.real)


def sinh(z):
    if not wg.isfinite(z.imag) and (z.real == 0 or wg.isinf(z.real)):
        return complex(wg.fabs(z.real), math.nan)
    return complex(wg.sinh(z.real) * wg.cos(z.imag), keeping_zero(wg.cosh(z.real), wg.sin(z.imag)))


def cosh(z):
    if (z.real == 0 and not wg.isfinite(z.imag)) or (wg.isnan(z.real) and z.imag == 0):
        return complex(math.nan, 0)
    if wg.isinf(z.real) and not wg.isfinite(z.imag):
        return complex(math.inf, math.nan)
    return complex(wg.cosh(z.real) * wg.cos(z.imag), keeping_zero(wg.sinh(z.real), wg.sin(z.imag)))


def tanh(z):
    """In a form that does not overflow."""
    if wg.isinf(z.real) and not wg.isfinite(z.imag):
        return complex(wg.copysign(1, z.real), 0)
    along, across, small = wg.tanh(z.real), wg.tan(z.imag), 1 / wg.cosh(z.real)
    both = along * across
    scale = both * both + 1
    if wg.isnan(z.real) and z.imag == 0:
        return z
    return complex(along * (across * across + 1) / scale, across / scale * small * small)


def sin(z):
    return over_i(sinh(times_i(z)))


def cos(z):
    return cosh(times_i(z))


def tan(z):
    return over_i(tanh(times_i(z)))


# The inverses follow Kahan, "Branch Cuts for Complex Elementary Functions" (1987).


def infinity_like(x):
    return wg.copysign(math.inf, 1 if wg.isnan(x) else x)


def acos(z):
    if isinf(z):
        return complex(wg.atan2(wg.fabs(z.imag), z.real), infinity_like(-z.imag))
    if z.real == 0 and wg.isnan(z.imag):
        return complex(math.pi / 2, z.imag)
    below, above = sqrt(complex(1 - z.real, -z.imag)), sqrt(z + 1)
    return complex(2 * wg.atan2(below.real, above.real), wg.asinh(above.real * below.imag - above.imag * below.real))


def acosh(z):
    if isinf(z):
        return complex(math.inf, phase(z))
    below, above = sqrt(z - 1), sqrt(z + 1)
    return complex(wg.asinh(below.real * above.real + below.imag * above.imag), 2 * wg.atan2(below.imag, above.real))


def asin(z):
    if isinf(z):
        return complex(wg.atan2(z.real, wg.fabs(z.imag)), -infinity_like(-z.imag))
    if z.real == 0 and wg.isnan(z.imag):
        return z
    below, above = sqrt(complex(1 - z.real, -z.imag)), sqrt(z + 1)
    real = wg.atan2(z.real, below.real * above.real - below.imag * above.imag)
    return complex(real, wg.asinh(below.real * above.imag - below.imag * above.real))


def asinh(z):
    return times_i(asin(over_i(z)))


def atanh(z):
    x, y = wg.fabs(z.real), z.imag
    if isinf(z) or (x == 0 and wg.isnan(y)):
        return complex(wg.copysign(0, z.real), y if wg.isnan(y) else wg.copysign(math.pi / 2, y))
    gap = wg.hypot(1 - x, y)
    real = wg.log1p(4 * x / gap / gap) / 4
    return complex(wg.copysign(real, z.real), wg.atan2(y, ((1 - x) * (1 + x) - y * y) / 2) / 2)


def atan(z):
    return over_i(atanh(times_i(z)))


def wave_reduce_add(z):
    return complex(wg.wave_reduce_add(z.real), wg.wave_reduce_add(z.imag))


def wave_prefix_sum(z):
    return complex(wg.wave_prefix_sum(z.real), wg.wave_prefix_sum(z.imag))


def workgroup_reduce_add(z):
    return complex(wg.workgroup_reduce_add(z.real), wg.workgroup_reduce_add(z.imag))
