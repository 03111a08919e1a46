"""Exponentials and hyperbolic functions. All start from x = n log(2) + r, with |r| <= log(2) / 2."""

import wave_gpu as wg

# exp(x) is normal while |x| is below the first, and is 0 or infinite from the second on.
EXP_LIMITS = ((86.0, 105.0), (707.0, 746.0))
EXP2_LIMITS = ((125.0, 152.0), (1021.0, 1077.0))
# Just past the point where sinh and cosh overflow.
HYPERBOLIC_LIMIT = (89.5, 710.5)


def scale_exponential(y, n, x, limits, p: wg.const):
    """y * 2^n, the exponential of x. Where x is out of range, y and n mean nothing."""
    if abs(x) < limits[0]:
        result = add_to_exponent(y, n, p)
    elif abs(x) < limits[1]:
        result = scale(y, n, p)
    else:
        result = 0.0 if x < 0.0 else x + INF
    return result


def exp_parts(x, p: wg.const):
    """exp(x) as y * 2^n."""
    whole, n = nearest_whole(x, LOG2_E[p][0], p)
    r = wg.fma(whole, -LN_2[p][1], wg.fma(whole, -LN_2[p][0], x))
    return wg.fma(wg.fma(horner(r, EXP_POLYNOMIAL[p]), r, 1.0), r, 1.0), n


def reduce_by_ln_2(x, p: wg.const):
    """n, and r as a pair."""
    whole, n = nearest_whole(x, LOG2_E[p][0], p)
    return n, wg.fma(whole, -LN_2[p][0], x), whole * -LN_2[p][1]


def exp_tail(r, r_low, p: wg.const):
    """exp(r + r_low) - 1 - r."""
    total = r + r_low
    return wg.fma(total * total, horner(total, EXP_POLYNOMIAL[p]), r_low)


def exp_of_pair(x, x_low, p: wg.const):
    """exp(x + x_low) as a pair times 2^n."""
    n, r, r_low = reduce_by_ln_2(x, p)
    y, y_low = ordered_sum(1.0, r)
    y, y_low = ordered_sum(y, y_low + exp_tail(r, r_low + x_low, p))
    return y, y_low, n


def natural_exp(x, p: wg.const):
    y, n = exp_parts(x, p)
    return scale_exponential(y, n, x, EXP_LIMITS[p], p)


def binary_exp(x, p: wg.const):
    whole, n = nearest_whole(x, 1.0, p)
    r = x - whole
    return scale_exponential(wg.fma(horner(r, EXP2_POLYNOMIAL[p]), r, 1.0), n, x, EXP2_LIMITS[p], p)


def exp_minus_one(x, p: wg.const):
    n, r, r_low = reduce_by_ln_2(max(x, -40.0), p)
    # Half the result is formed, since 2^n may overflow when the result does not.
    half = power_of_two(n - 1, p)
    result = 2.0 * wg.fma(half, exp_tail(r, r_low, p), wg.fma(half, r, half - 0.5))
    result = INF if x > HYPERBOLIC_LIMIT[p] - 0.5 else result
    return result if abs(x) > 2.0**-60 else x


def hyperbolic(x, sign, p: wg.const):
    """(exp(|x|) + sign * exp(-|x|)) / 2, from cosh(r) and sinh(r): no division, and no cancellation near 0."""
    n, r, r_low = reduce_by_ln_2(min(abs(x), HYPERBOLIC_LIMIT[p]), p)
    # A quarter of the result is formed, to put off overflow.
    rising = power_of_two(n - 3, p)
    falling = power_of_two(-3 - min(n, 64), p)
    cosh_factor, factor_low = ordered_sum(rising, sign * falling)
    sinh_factor = wg.fma(-sign, falling, rising)
    total = r + r_low
    square = total * total
    cosh_tail = square * horner(square, COSH_POLYNOMIAL[p])
    sinh_tail = wg.fma(square * total, horner(square, SINH_POLYNOMIAL[p]), r_low)
    tail = wg.fma(cosh_factor, cosh_tail, wg.fma(sinh_factor, sinh_tail, factor_low))
    return 4.0 * (wg.fma(sinh_factor, r, cosh_factor) + tail)


def hyperbolic_sine(x, p: wg.const):
    result = wg.copysign(hyperbolic(x, -1.0, p), x)
    return result if abs(x) > SMALL[p] else x


def hyperbolic_cosine(x, p: wg.const):
    result = hyperbolic(x, 1.0, p)
    return x if wg.isnan(x) else result


def hyperbolic_tangent(x, p: wg.const):
    size = abs(x)
    if size >= 0.625:
        y, n = exp_parts(2.0 * min(size, 20.0), p)
        result = wg.fma(-2.0, 1.0 / (add_to_exponent(y, n, p) + 1.0), 1.0)
    else:
        result = odd_series(size, TANH_POLYNOMIAL[p])
    return wg.copysign(result, x)
