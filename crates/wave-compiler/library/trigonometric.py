"""Circular functions, from x = n pi / 2 + r with |r| <= pi / 4, and their inverses."""

import wave_gpu as wg

TWO_OVER_PI = 0.6366197723675814
# Below this, three floats hold enough of pi / 2.
HUGE_ANGLE = (2.0**16, 2.0**31)


def two_over_pi_words(first, p: wg.const):
    """Four words of 2 / pi. In f32 they are selected, since the routines behind `fsin` and `fcos` have no memory."""
    words = TWO_OVER_PI_WORDS[p]
    if p == SINGLE:
        a, b, c, d = wg.u32(words[0]), wg.u32(words[1]), wg.u32(words[2]), wg.u32(words[3])
        for word in words[4:]:
            more = first > 0
            a, b, c, d = b if more else a, c if more else b, d if more else c, wg.u32(word) if more else d
            first -= 1
    else:
        a, b = wg.u64(words[first]), wg.u64(words[first + 1])
        c, d = wg.u64(words[first + 2]), wg.u64(words[first + 3])
    return a, b, c, d


def funnel_left(high, low, count, p: wg.const):
    return (high << count) | (low >> 1 >> (WIDTH[p] - 1 - count))


def reduce_huge_angle(x, p: wg.const):
    """Payne and Hanek's reduction: only three words of 2 / pi affect x * 2 / pi modulo 4."""
    bits = wg.bitcast(abs(x), BITS[p])
    unit = 1 << FRACTION_BITS[p]
    mantissa = (bits & (unit - 1)) | unit
    start = wg.i32(bits >> FRACTION_BITS[p]) + (WIDTH[p] - 2 - BIAS[p] - FRACTION_BITS[p])
    a, b, c, d = two_over_pi_words(start // WIDTH[p], p)
    count = BITS[p](start % WIDTH[p])
    a, b, c = funnel_left(a, b, count, p), funnel_left(b, c, count, p), funnel_left(c, d, count, p)

    # The product has two bits before the point.
    carried = wg.mul_hi(mantissa, c)
    low = mantissa * b + carried
    high = mantissa * a + wg.mul_hi(mantissa, b) + BITS[p](low < carried)
    n = wg.i32((high + (1 << (WIDTH[p] - 3))) >> (WIDTH[p] - 2))
    fraction = SIGNED[p](funnel_left(high, low, 2, p))

    word_scale = 2.0 ** -WIDTH[p]
    leading = FLOAT[p](fraction)
    trailing = wg.fma(FLOAT[p](low << 2), word_scale, FLOAT[p](fraction - SIGNED[p](leading)))
    r = wg.fma(leading, HALF_PI[p][0], wg.fma(trailing, HALF_PI[p][0], leading * HALF_PI[p][1])) * word_scale
    r = not_a_number(p) if wg.isinf(x) else r
    return -n if x < 0.0 else n, -r if x < 0.0 else r


def reduce_angle(x, p: wg.const):
    """n, of which the low two bits are right, and r."""
    whole, n = nearest_whole(x, TWO_OVER_PI, p)
    r = x
    for part in HALF_PI[p]:
        r = wg.fma(whole, -part, r)
    if abs(x) >= HUGE_ANGLE[p]:
        n, r = reduce_huge_angle(x, p)
    return n, r


def sine_in_quadrant(n, r, p: wg.const):
    square = r * r
    of_sine = horner(square, SIN_POLYNOMIAL[p])
    of_cosine = horner(square, COS_POLYNOMIAL[p])
    result = wg.fma(of_cosine, square, 1.0) if (n & 1) != 0 else wg.fma(of_sine, square * r, r)
    return -result if (n & 2) != 0 else result


def sine(x, p: wg.const):
    n, r = reduce_angle(x, p)
    result = sine_in_quadrant(n, r, p)
    return x if x == 0.0 else result


def cosine(x, p: wg.const):
    n, r = reduce_angle(x, p)
    return sine_in_quadrant(n + 1, r, p)


def tangent(x, p: wg.const):
    n, r = reduce_angle(x, p)
    result = odd_series(r, TAN_POLYNOMIAL[p])
    if (n & 1) != 0:
        result = -(1.0 / result)
    return x if x == 0.0 else result


def quarter_turns_plus(turns, t, square, coefficients, p: wg.const):
    """turns * pi / 2 + t + t * square * P(square)."""
    tail = wg.fma(horner(square, coefficients) * square, t, turns * HALF_PI[p][1])
    return wg.fma(turns, HALF_PI[p][0], t) + tail


def inverse_sine(x, p: wg.const):
    size = abs(x)
    turns, t, square = FLOAT[p](0.0), size, x * x
    if size > 0.5:
        # asin(x) = pi / 2 - 2 asin(sqrt((1 - x) / 2))
        square = wg.fma(size, -0.5, 0.5)
        turns, t = FLOAT[p](1.0), -2.0 * wg.sqrt(square)
    # The head may be above 1 when the result is below it, so its rounding error is kept.
    head, low = ordered_sum(turns * HALF_PI[p][0], t)
    tail = wg.fma(horner(square, ASIN_POLYNOMIAL[p]) * square, t, wg.fma(turns, HALF_PI[p][1], low))
    return wg.copysign(head + tail, x)


def inverse_cosine(x, p: wg.const):
    turns, t, square = FLOAT[p](1.0), -x, x * x
    if abs(x) > 0.5:
        square = wg.fma(abs(x), -0.5, 0.5)
        turns, t = FLOAT[p](0.0 if x > 0.0 else 2.0), wg.copysign(2.0 * wg.sqrt(square), x)
    return quarter_turns_plus(turns, t, square, ASIN_POLYNOMIAL[p], p)


def inverse_tangent(x, p: wg.const):
    turns, t = FLOAT[p](0.0), abs(x)
    if t > 1.0:
        turns, t = FLOAT[p](1.0), -(1.0 / t)
    return wg.copysign(quarter_turns_plus(turns, t, t * t, ATAN_POLYNOMIAL[p], p), x)


def angle_of_point(y, x, p: wg.const):
    rise, run = abs(y), abs(x)
    steep = rise > run
    t = (run if steep else rise) / (rise if steep else run)
    if rise == run:
        t = FLOAT[p](0.0 if run == 0.0 else 1.0)
    leftward = wg.bitcast(x, SIGNED[p]) < 0
    turns = FLOAT[p](1.0 if steep else 2.0 if leftward else 0.0)
    t = -t if steep != leftward else t
    return wg.copysign(quarter_turns_plus(turns, t, t * t, ATAN_POLYNOMIAL[p], p), y)
