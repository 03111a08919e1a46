"""What operators and intrinsics expand to, where that is more than an instruction or two.

Each routine is inlined with the types of its arguments, and whatever depends on literals alone is folded. Here every
number has a width, and they mix as in C, whichever language calls.
"""

import math

import wave_gpu as wg

# The most waves that a workgroup can have: 1024 threads, 8 to a wave.
MOST_WAVES = 128


def round_to_odd(x):
    """x as an f32 whose last bit records any that were lost, so that rounding it to a half is like rounding once."""
    nearest = wg.f32(x)
    back = x.dtype(nearest)
    went_outward = back > x if x > 0 else back < x
    odd = (wg.bitcast(nearest, wg.u32) - wg.u32(went_outward)) | 1
    return nearest if (back == x) | (x != x) else wg.bitcast(odd, wg.f32)


def unsigned_like(x):
    return (wg.u8, wg.u16, wg.u32, wg.u64)[31 - wg.clz(x.dtype.itemsize)]


def copysign(x, y):
    bits = unsigned_like(x)
    sign_bit = 1 << (8 * bits.itemsize - 1)
    return wg.bitcast(wg.bitcast(abs(x), bits) | (wg.bitcast(y, bits) & sign_bit), x.dtype)


def signbit(x):
    return wg.copysign(1.0, x) < 0.0


def stop_gradient(x):
    return x


def rsqrt(x):
    return 1.0 / wg.sqrt(x)


def isnan(x):
    return x != x


def isinf(x):
    return abs(x) == math.inf


def isfinite(x):
    return abs(x) < math.inf


def lesser(first, second):
    return second if second < first else first


def greater(first, second):
    return second if second > first else first


def order_with_double(n, bits):
    """-1.0, 0.0, 1.0 or NaN as an integer is below, at or above the f64 with these bits. It uses no f64."""
    exponent, fraction = wg.i32(bits >> 52) & 0x7FF, wg.i64(bits & ((1 << 52) - 1))
    is_negative = wg.i64(bits) < 0
    digits = fraction | (wg.i64(exponent != 0) << 52)
    digits = -digits if is_negative else digits
    down, up = min(max(1075 - exponent, 0), 63), min(max(exponent - 1075, 0), 11)
    floor = (digits >> down) << up
    has_fraction = (digits >> down) << down != digits
    # From 2**63 on, only an unsigned integer can reach it, and from 2**64 on none can.
    is_beyond = (exponent > 1086) | (is_negative & (exponent == 1086) & (fraction != 0))
    is_unsigned = (exponent == 1086) & (not is_negative)
    is_below = n < wg.u64(floor) if is_unsigned else (n < floor) | ((n == floor) & has_fraction)
    is_above = n > wg.u64(floor) if is_unsigned else n > floor
    order = (1.0 if is_negative else -1.0) if is_beyond else wg.f32(is_above) - wg.f32(is_below)
    return math.nan if (exponent == 0x7FF) & (fraction != 0) else order


def order_of_doubles(a, b):
    """The same for two f64."""
    size_a, size_b = wg.i64(a << 1 >> 1), wg.i64(b << 1 >> 1)
    rank_a, rank_b = -size_a if wg.i64(a) < 0 else size_a, -size_b if wg.i64(b) < 0 else size_b
    return math.nan if max(size_a, size_b) > 0x7FF << 52 else wg.f32(rank_a > rank_b) - wg.f32(rank_a < rank_b)


def double_rounding_error(bits):
    """What rounding to f32 takes from the f64 with these bits, or 0 if no normal f32 scales that."""
    high, low = wg.u32(bits >> 32), wg.u32(bits)
    exponent, lost = wg.i32(high >> 20) & 0x7FF, wg.i32(low & 0x1FFF_FFFF)
    rounds_up = lost + wg.i32(low >> 29 & 1) > 1 << 28
    unit = wg.bitcast(high & 0x8000_0000 | wg.u32(exponent - (1075 - 127)) << 23, wg.f32)
    is_scaled = (exponent > 1075 - 127) & (exponent <= 1023 + 127)
    return wg.f32(lost - (1 << 29) if rounds_up else lost) * unit if is_scaled else 0.0


def integer_rounding_error(n):
    """What rounding to f32 takes from an integer of 32 bits. Both of its parts are exact as floats."""
    low = n & 0xFF
    return (wg.f32(n - low) - wg.f32(n)) + wg.f32(low)


def kept_range(product, a, b):
    """Whether a product or a quotient is a normal f32, or else has an operand that is not."""
    return is_normal(product) | (not (is_normal(a) & is_normal(b)))


def is_normal(x):
    return (abs(x) >= 2.0**-126) & (abs(x) < math.inf)


def float_divmod(a, b):
    """Python's rule, with what IEEE division gives where the divisor is zero."""
    rest = wg.fmod(a, b)
    quotient = (a - rest) / b
    if rest == 0.0:
        rest = wg.copysign(rest, b)
    elif (rest < 0.0) != (b < 0.0):
        quotient -= 1.0
        rest += b
    whole = wg.floor(quotient)
    if quotient - whole > 0.5:
        whole += 1.0
    return a / b if b == 0.0 else wg.copysign(whole, a / b), rest


def float_floor_divide(a, b):
    return float_divmod(a, b)[0]


def float_modulo(a, b):
    return float_divmod(a, b)[1]


def small_power(x, exponent):
    """The powers that need no logarithm."""
    if exponent == 0.5:
        return math.inf if x == -math.inf else wg.sqrt(x + 0.0)
    if exponent == -1.0:
        return 1.0 / x
    if exponent <= 1.0:
        return x if exponent == 1.0 else x.dtype(1)
    square = x * x
    return square if exponent == 2.0 else square * (x if exponent == 3.0 else square)


def power_step(x, y, must_fit):
    if must_fit:
        assert wg.mul_hi(x, y) == (x * y) >> 63, "this power does not fit in 64 bits: make the base a float"
    return x * y


def integer_power(x, exponent, must_fit):
    assert exponent >= 0, "an integer to a negative power is not an integer: make the base a float"
    result = x.dtype(1)
    while exponent != 0:
        if exponent & 1:
            result = power_step(result, x, must_fit)
        exponent >>= 1
        if exponent != 0:
            x = power_step(x, x, must_fit)
    return result


def modular_product(a, b, modulus):
    """a * b % modulus on u64, by doubling where the product would not fit."""
    if modulus <= 1 << 32:
        return a * b % modulus
    result = wg.u64(0)
    while b != 0:
        if b & 1:
            result = result + a if result < modulus - a else result - (modulus - a)
        a = a + a if a < modulus - a else a - (modulus - a)
        b >>= 1
    return result


def modular_power(base, exponent, modulus):
    assert (exponent >= 0) & (modulus > 0), "`pow` needs a positive modulus and an exponent that is not negative"
    wide = wg.u64(modulus)
    factor = wide - 1 - (~wg.u64(base)) % wide if base < 0 else wg.u64(base) % wide
    result = 1 % wide
    while exponent != 0:
        if exponent & 1:
            result = modular_product(result, factor, wide)
        factor = modular_product(factor, factor, wide)
        exponent >>= 1
    return (base + modulus).dtype(result)


def gcd(x, y):
    if wg._is_literal(x) and wg._is_literal(y):
        return abs(x) if y == 0 else gcd(y, x % y)
    dtype = (x + y).dtype
    bits = unsigned_like(x + y)
    a, b = bits(0) - bits(x) if x < 0 else bits(x), bits(0) - bits(y) if y < 0 else bits(y)
    while b != 0:
        a, b = b, a % b
    return dtype(a)


def lcm(x, y):
    divisor = gcd(x, y)
    if wg._is_literal(divisor):
        return 0 if divisor == 0 else abs(x // divisor * y)
    return divisor if divisor == 0 else abs(divisor.dtype(x) // divisor * y)


def isqrt(n):
    """Digit by digit, which needs no float wide enough to hold n."""
    assert n >= 0, "`isqrt` needs an integer that is not negative"
    bits = unsigned_like(n)
    rest, root, bit = bits(n), bits(0), bits(1 << (8 * bits.itemsize - 2))
    while bit != 0:
        fits = rest >= root + bit
        rest -= root + bit if fits else bits(0)
        root = (root >> 1) + bit if fits else root >> 1
        bit >>= 2
    return n.dtype(root)


def remainder(x, y):
    """IEEE's: what is left after the nearest multiple of y, and the even one on a tie."""
    size = abs(y)
    rest = abs(x) if isinf(size + size) and isfinite(x) else abs(wg.fmod(x, size + size))
    if rest > size - rest:
        rest -= size
        if rest >= size - rest:
            rest -= size
    return -rest if signbit(x) else rest


def next_after(x, y):
    if (x == y) | (x != x) | (y != y):
        return x if x != x else y
    bits = unsigned_like(x)
    if x == 0.0:
        return wg.copysign(wg.bitcast(bits(1), x.dtype), y)
    own = wg.bitcast(x, bits)
    return wg.bitcast(own + 1 if (x < y) == (x > 0.0) else own - 1, x.dtype)


def round_integer(x, digits):
    if digits >= 0:
        return x
    unit = 10**-digits
    quotient, rest = x // unit, x % unit
    return (quotient + ((rest > unit // 2) | ((rest == unit // 2) & (quotient % 2 == 1)))) * unit


def round_float(x, digits, whole_from):
    """Scaling may land on a tie that the exact value is not on, and then what scaling lost decides."""
    x, scale = float(x), 10.0 ** abs(digits)
    scaled = x * scale if digits >= 0 else x / scale
    lost = wg.fma(x, scale, -scaled) if digits >= 0 else wg.fma(-scaled, scale, x)
    whole = wg.rint(scaled)
    if (abs(scaled - whole) == 0.5) & (lost != 0.0):
        whole = wg.ceil(scaled) if lost > 0.0 else wg.floor(scaled)
    if not abs(scaled) < whole_from:
        return x
    return whole / scale if digits >= 0 else whole * scale


def as_unsigned(x):
    """A number that is not negative, though it may have wrapped."""
    return x if wg._is_literal(x) else unsigned_like(x)(x) + wg.u32(0)


def steps_between(low, high, stride):
    if high <= low:
        return 0
    count = as_unsigned(high - low - 1) // as_unsigned(stride) + 1
    return count if wg._is_literal(count) else (high - low).dtype(count)


def count_steps(start, stop, step):
    return steps_between(start, stop, step) if step > 0 else steps_between(stop, start, -step)


def range_length(start, stop, step):
    count = count_steps(start, stop, step)
    assert count >= 0, "the length of this range does not fit in the type of its bounds"
    return count


def slice_bound(bound, extent, least):
    return max(bound + extent, least) if bound < 0 else min(bound, extent + least)


def slice_positions(start, stop, step, extent):
    """The first position, the length and the step."""
    if step is None:
        step = 1
    assert step != 0, "the step of a slice must not be zero"
    least = 0 if step > 0 else -1
    first = (0 if step > 0 else extent - 1) if start is None else slice_bound(start, extent, least)
    end = (extent if step > 0 else -1) if stop is None else slice_bound(stop, extent, least)
    return first, count_steps(first, end, step), step


def add(a, b):
    return a + b


def workgroup_add(value, some_return):
    return across_waves(wg.wave_reduce_add(value), add, value.dtype(-0.0), some_return)


def workgroup_min(value, some_return):
    least = wg.wave_reduce_min(value)
    return across_waves(least, min, least, some_return)


def workgroup_max(value, some_return):
    greatest = wg.wave_reduce_max(value)
    return across_waves(greatest, max, greatest, some_return)


def across_waves(partial, combine, result, some_return):
    """Combines each wave's partial result with `result`, in the order of the waves, so every thread gets the same bits.

    If threads may have returned, so may whole waves: a mask then says which entries were written.
    """
    partials = wg.shared(MOST_WAVES, partial.dtype)
    wave, waves = wg.wave_id(), wg.num_waves()
    if some_return:
        present = wg.shared(MOST_WAVES // 32, wg.u32)
        leads = wg.wave_reduce_min(wg.lane_id()) == wg.lane_id()
        if leads:
            for word in range((waves + 31) >> 5):
                wg.atomic_exchange(present, word, 0, "workgroup")
        wg.barrier()
        if leads:
            partials[wave] = partial
            wg.atomic_or(present, wave >> 5, 1 << (wave & 31), "workgroup")
    elif wg.lane_id() == 0:
        partials[wave] = partial
    wg.barrier()
    for other in range(waves):
        if not some_return or (present[other >> 5] >> (other & 31)) & 1:
            result = combine(result, partials[other])
    # The next reduction writes to the same entries.
    wg.barrier()
    return result
