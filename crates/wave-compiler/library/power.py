"""Powers and roots."""

import wave_gpu as wg

# Operands above the first or below the second are scaled, by the third or the fourth, before they are squared.
HYPOT_SCALING = ((2.0**60, 2.0**-50, 2.0**-70, 2.0**90), (2.0**500, 2.0**-450, 2.0**-600, 2.0**700))


def long_log(x, p: wg.const):
    """log(x) as a pair, with the 7 or 10 extra bits that exp(y log(x)) uses up.

    With s = 2 (m - 1) / (m + 1), log(m) = s + s^3 / 12 + s^5 P(s^2). The first two terms are kept as pairs.
    """
    m, n = split_positive(x, SQRT_HALF, p)
    f = m - 1.0
    divisor, divisor_low = ordered_sum(2.0, f)
    s, s_low = divide_pairs(f + f, -0.0, divisor, divisor_low)
    square, square_low = exact_product(s, s)
    cube, cube_low = exact_product(square, s)
    term, low = exact_product(cube, TWELFTH[p][0])
    low = wg.fma(wg.fma(square_low, s, cube_low), TWELFTH[p][0], low)
    low += wg.fma(0.25 * square, s_low, s_low)
    low = wg.fma(cube, wg.fma(square, horner(square, LONG_LOG_POLYNOMIAL[p]), TWELFTH[p][1]), low)
    fraction, fraction_low = ordered_sum(s, term)
    exponent = FLOAT[p](n)
    whole, whole_low = exact_product(exponent, LN_2[p][0])
    total, total_low = ordered_sum(whole, fraction)
    return ordered_sum(total, low + (fraction_low + total_low + wg.fma(exponent, LN_2[p][1], whole_low)))


def with_power_edges(result, x, y, p: wg.const):
    """x^y, given |x|^y for ordinary operands."""
    if not (is_positive_finite(x) & (abs(y) < INF)):
        size = abs(x)
        if wg.isnan(x) | wg.isnan(y):
            result = 1.0 if (x == 1.0) | (y == 0.0) else x + y
        elif (size == 1.0) | (y == 0.0):
            result = FLOAT[p](1.0)
        elif not is_positive_finite(size):
            result = FLOAT[p](INF if (size > 1.0) == (y > 0.0) else 0.0)
        if wg.trunc(y) != y:
            result = not_a_number(p) if is_positive_finite(-x) else result
        elif wg.trunc(0.5 * y) != 0.5 * y:
            result = wg.copysign(result, x)
    return result


def real_power(x, y, p: wg.const):
    logarithm, logarithm_low = long_log(abs(x), p)
    product, product_low = exact_product(logarithm, y)
    mantissa, _, n = exp_of_pair(product, wg.fma(logarithm_low, y, product_low), p)
    return with_power_edges(scale_exponential(mantissa, n, product, EXP_LIMITS[p], p), x, y, p)


def hypotenuse(x, y, p: wg.const):
    large, small, shrink, grow = HYPOT_SCALING[p]
    a, b = abs(x), abs(y)
    longer = a if a > b else b
    shorter = b if a > b else a
    factor = FLOAT[p](shrink) if longer > large else FLOAT[p](grow) if longer < small else 1.0
    inverse = FLOAT[p](1.0 / shrink) if longer > large else FLOAT[p](1.0 / grow) if longer < small else 1.0
    longer *= factor
    shorter *= factor
    result = wg.sqrt(wg.fma(longer, longer, shorter * shorter)) * inverse
    return INF if max(a, b) == INF else result


def cube_root(x, p: wg.const):
    m, n = split_positive(abs(x), 0.5, p)
    # The offset makes the division unsigned.
    thirds = wg.i32(wg.u32(n + 1200) // 3) - 400
    spare = n - 3 * thirds
    reduced = add_to_exponent(m, spare, p)
    inverse = horner(m, INVERSE_CBRT_POLYNOMIAL[p])
    inverse *= FLOAT[p](1.0 if spare == 0 else 0.7937005 if spare == 1 else 0.6299605)
    if p == DOUBLE:
        inverse = wg.fma(wg.fma(-reduced * inverse, inverse * inverse, 1.0), inverse * (1.0 / 3.0), inverse)
    # One Newton step on the root itself, from an exact residual.
    slope = inverse * inverse
    root = reduced * slope
    square, square_low = exact_product(root, root)
    residual = wg.fma(-square_low, root, wg.fma(-square, root, reduced))
    root = wg.fma(residual, slope * (1.0 / 3.0), root)
    result = wg.copysign(add_to_exponent(root, thirds, p), x)
    return result if is_positive_finite(abs(x)) else x
