"""The error function and its complement."""

import wave_gpu as wg

# From here on erf rounds to 1, and erfc to 0.
ERF_LIMIT = (4.0, 6.0)
ERFC_LIMIT = (11.0, 28.0)


def error_function(x, p: wg.const):
    if abs(x) >= 1.0:
        y, n = exp_parts(horner(min(abs(x), ERF_LIMIT[p]) - 1.0, LOG_ERFC_POLYNOMIAL[p]), p)
        result = wg.copysign(1.0 - add_to_exponent(y, n, p), x)
    else:
        result = wg.fma(horner(x * x, ERF_POLYNOMIAL[p]), x, x)
    return result


def gaussian_tail(x, p: wg.const):
    """erfc(x) for x >= 1/2, as exp(-x^2) / (x + 1/2) times a factor that hardly varies. All three are pairs."""
    square, square_low = exact_product(x, x)
    bell, bell_low, n = exp_of_pair(-square, -square_low, p)
    factor, factor_low = ordered_sum(0.625, horner((x - 3.0) / (x + 3.0), SCALED_ERFC_POLYNOMIAL[p]))
    product, product_low = exact_product(bell, factor)
    product_low = wg.fma(bell, factor_low, wg.fma(bell_low, factor, product_low))
    divisor, divisor_low = ordered_sum(x, 0.5)
    quotient, quotient_low = divide_pairs(product, product_low, divisor, divisor_low)
    return scale(quotient + quotient_low, n, p)


def complementary_error_function(x, p: wg.const):
    if abs(x) >= 0.5:
        tail = gaussian_tail(min(abs(x), ERFC_LIMIT[p]), p)
        result = tail if x > 0.0 else 2.0 - tail
    else:
        rest, rest_low = ordered_sum(1.0, -x)
        result = rest + wg.fma(horner(x * x, ERF_POLYNOMIAL[p]), -x, rest_low)
    return result
