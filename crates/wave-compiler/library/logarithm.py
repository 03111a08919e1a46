"""Logarithms and inverse hyperbolic functions. All start from x = (1 + f) 2^n, with 1 + f within sqrt(2) of 1."""

import wave_gpu as wg

SQRT_HALF = 0.7071067811865476


def log_parts(x, p: wg.const):
    """n, f, and log(1 + f) - f."""
    m, n = split_positive(x, SQRT_HALF, p)
    f = m - 1.0
    return FLOAT[p](n), f, f * f * horner(f, LOG_POLYNOMIAL[p])


def with_log_edges(result, x, p: wg.const):
    if not is_positive_finite(x):
        result = -INF if x == 0.0 else not_a_number(p) if x < 0.0 else x
    return result


def natural_log(x, p: wg.const):
    n, f, tail = log_parts(x, p)
    return with_log_edges(wg.fma(n, LN_2[p][0], f + wg.fma(n, LN_2[p][1], tail)), x, p)


def binary_log(x, p: wg.const):
    n, f, tail = log_parts(x, p)
    high, low = LOG2_E[p]
    return with_log_edges(n + wg.fma(f, high, wg.fma(tail, high, f * low)), x, p)


def decimal_log(x, p: wg.const):
    n, f, tail = log_parts(x, p)
    high, low = LOG10_E[p]
    small_terms = wg.fma(tail, high, wg.fma(f, low, n * LOG10_2[p][1]))
    return with_log_edges(wg.fma(n, LOG10_2[p][0], wg.fma(f, high, small_terms)), x, p)


def log_of_pair(x, x_low, doublings, p: wg.const):
    """log((x + x_low) 2^doublings), for a normal x."""
    m, n = split_normal(x, SQRT_HALF, p)
    f = m - 1.0
    # x_low / x, with 1 - f + f^2 for 1 / m.
    correction = x_low * power_of_two(-min(n, 100), p) * wg.fma(f, f - 1.0, 1.0)
    exponent = FLOAT[p](n + doublings)
    tail = wg.fma(f * f, horner(f, LOG_POLYNOMIAL[p]), wg.fma(exponent, LN_2[p][1], correction))
    return with_log_edges(wg.fma(exponent, LN_2[p][0], f + tail), x, p)


def log_of_one_plus(x, p: wg.const):
    total, low = ordered_sum(max(x, 1.0), x if not x > 1.0 else 1.0)
    result = log_of_pair(total, low, 0, p)
    return x if x == 0.0 else result


def log_with_root(x, one, p: wg.const):
    """log(x + sqrt(x^2 + one)), where `one` is 1 or -1."""
    total, low, doublings = x, FLOAT[p](0.0), 1
    if x < 1.0 / SMALL[p]:
        square, square_low = exact_product(x, x)
        radicand, radicand_low = exact_sum(square, one)
        root = wg.sqrt(wg.fma(x, x, one))
        excess = wg.fma(-root, root, radicand) + (radicand_low + square_low)
        total, low = exact_sum(x, root)
        low += excess / max(root + root, SMALL[p])
        doublings = 0
    return log_of_pair(total, low, doublings, p)


def inverse_sinh(x, p: wg.const):
    result = wg.copysign(log_with_root(abs(x), 1.0, p), x)
    return result if abs(x) > SMALL[p] else x


def inverse_cosh(x, p: wg.const):
    result = log_with_root(x, -1.0, p)
    return result if x >= 1.0 else not_a_number(p)


def inverse_tanh(x, p: wg.const):
    size = abs(x)
    above, above_low = ordered_sum(1.0, size)
    below, below_low = ordered_sum(1.0, -size)
    ratio, ratio_low = divide_pairs(above, above_low, below, below_low)
    result = wg.copysign(0.5 * log_of_pair(ratio, ratio_low, 0, p), x)
    return result if size > SMALL[p] else x
