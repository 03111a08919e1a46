"""What the operators and functions of Rust, C++ and TypeScript expand to, where Python has no twin."""

import wave_gpu as wg


def filled(array, contents):
    array[()] = contents
    return array


def filled_with_compounds(array, contents):
    """Here a tuple holds rows or elements, and never the parts of one."""
    if not isinstance(contents, tuple):
        return filled(array, contents)
    for position, row in enumerate(contents):
        if isinstance(row, tuple):
            filled_with_compounds(array[position], row)
        else:
            array[position] = row
    return array


def width_of(x):
    return 8 * x.dtype.itemsize


def unsigned(x):
    size = x.dtype.itemsize
    return (wg.u8 if size == 1 else wg.u16 if size == 2 else wg.u32 if size == 4 else wg.u64)(x)


def round_away(x):
    """Rounds half away from zero."""
    whole = wg.trunc(x)
    return whole + wg.copysign(1.0, x) if abs(x - whole) >= 0.5 else whole


def trailing_zeros(x):
    return wg.popcount(~x & (x - 1))


def wrapping_shl(x, count):
    return x << x.dtype(count & (width_of(x) - 1))


def wrapping_shr(x, count):
    return x >> x.dtype(count & (width_of(x) - 1))


def rotate_left(x, count):
    return wrapping_shl(unsigned(x), count) | wrapping_shr(unsigned(x), -count)


def rotate_right(x, count):
    return rotate_left(x, -count)


def rem_euclid(x, y):
    rest = wg.fmod(x, y)
    return rest + abs(y) if rest < 0 else rest


def div_euclid(x, y):
    return x // y + x.dtype((y < 0) & (x % y != 0))


def abs_diff(x, y):
    return x - y if x > y else y - x


def saturating_add(x, y):
    total = x + y
    if x.dtype(-1) > 0:
        return x.dtype(-1) if total < x else total
    least = x.dtype(1 << (width_of(x) - 1))
    return (least if x < 0 else ~least) if (total < x) != (y < 0) else total


def saturating_sub(x, y):
    difference = x - y
    if x.dtype(-1) > 0:
        return x.dtype(0) if x < y else difference
    least = x.dtype(1 << (width_of(x) - 1))
    return (least if x < 0 else ~least) if (difference > x) != (y < 0) else difference


def signum(x):
    return x if x != x else wg.copysign(1.0, x)


def fract(x):
    return x - wg.trunc(x)


def recip(x):
    return 1.0 / x


def is_empty(array):
    return len(array) == 0


def subslice(array, start, stop, is_inclusive):
    start = 0 if start is None else start
    stop = len(array) if stop is None else past(stop) if is_inclusive else stop
    assert 0 <= start <= stop <= len(array), f"the range {start}..{stop} is outside a slice of length {len(array)}"
    return array[start:stop]


def past(last):
    """The end of the range that stops just after this."""
    if last.dtype.itemsize < 4:
        return wg.i32(last) + 1
    if wg._is_known(last) and last + 1 > last:
        return last + 1
    if last.dtype.itemsize == 4:
        return wg.i64(last) + 1
    assert last + 1 > last, "a range cannot include the greatest 64-bit integer"
    return last + 1


def powi(x, exponent):
    """By repeated squaring, as Rust's runtime does it."""
    result, remaining = x.dtype(1), wg.u32(abs(exponent))
    while remaining != 0:
        if remaining & 1:
            result *= x
        x *= x
        remaining >>= 1
    return 1.0 / result if exponent < 0 else result


def clear(pointer, count, dtype):
    for position in range(count):
        wg._store((dtype(0),), wg._moved(pointer, position), dtype.itemsize, ((0, dtype),), False, 1)


def exponent_of(x):
    return wg.frexp(x)[1]


def trap():
    assert wg.local_id() < 0, "the kernel called `__trap`"


# CUDA's warps are the 32-lane segments of a wave. A shuffle whose source is out of range keeps the lane's own value.


def warp_lane():
    wg._needs_wave_32()
    return wg.lane_id()


def warp_votes(condition):
    return wg.u32(wg.wave_ballot(condition) >> (warp_lane() & -32))


def warp_absences():
    """A word for the thread's warp, with a bit for each lane that a mask has named in vain."""
    return wg.shared(32, wg.u32), (wg.wave_id() * wg.wave_width() + wg.lane_id()) >> 5


def warp_start():
    if wg._checks():
        words, warp = warp_absences()
        if wg.lane_id() & 31 == 0:
            words[warp] = 0
        wg.wave_barrier()


def warp_meet(mask):
    """CUDA waits for a mask's lanes, in any branch. One that is absent here is harmless if it goes on to end, and
    otherwise it will miss lanes in its turn. Whichever side comes second sees the other's mark."""
    absent = mask & ~warp_votes(True)
    if wg._checks() and not wg._is_backward() and absent != 0:
        words, warp = warp_absences()
        missed = wg.atomic_or(words, warp, absent, "workgroup")
        assert (missed >> wg.u32(warp_lane() & 31)) & 1 == 0, (
            "the lanes of this mask are in different branches, where they cannot meet: call it before they part"
        )


def warp_barrier(mask):
    warp_meet(mask)
    wg.wave_barrier()


def warp_shuffle(mask, value, source, width):
    warp_meet(mask)
    return wg.wave_shuffle(value, (warp_lane() & -width) | (source & (width - 1)))


def warp_shuffle_up(mask, value, delta, width):
    warp_meet(mask)
    lane, delta = warp_lane(), delta & 31
    return wg.wave_shuffle(value, lane - delta if (lane & (width - 1)) >= delta else lane)


def warp_shuffle_down(mask, value, delta, width):
    warp_meet(mask)
    lane, delta = warp_lane(), delta & 31
    return wg.wave_shuffle(value, lane + delta if (lane & (width - 1)) + delta < width else lane)


def warp_shuffle_xor(mask, value, flips, width):
    warp_meet(mask)
    lane = warp_lane()
    source = lane ^ (flips & 31)
    return wg.wave_shuffle(value, source if source <= lane | (width - 1) else lane)


def warp_ballot(mask, condition):
    warp_meet(mask)
    return warp_votes(condition) & mask


def warp_match(mask, value):
    warp_meet(mask)
    return wg.u32(wg.wave_match_any(value) >> (warp_lane() & -32)) & mask


def warp_active():
    return warp_votes(True)


# JavaScript's operators. An integer of 64 bits follows the rules of a bigint, and every other number those of a number.


def truthy(x):
    return abs(x) > 0 if wg._is_float(x) else x != 0


def typed(x, dtype):
    """What an element of a typed array makes of a number: a float wraps into an integer of up to 32 bits."""
    if dtype == wg.bool:
        return truthy(x)
    if wg._is_float(x) and not wg._is_float(dtype(0)) and dtype.itemsize < 8:
        x = float(x)
        return dtype(wg.i64(x - wg.trunc(x * 2.0**-32) * 2.0**32))
    return dtype(x)


def stored(x, array):
    return typed(x, wg._element_type(array))


def script_fill(array, x):
    return filled(array, wg._assigned(x, array))


def is_big(x):
    return not wg._is_plain(x) and not wg._is_float(x) and x.dtype.itemsize == 8


def whole_index(x):
    assert x == wg.trunc(x), f"the index {x} is not a whole number"
    return wg.i64(x)


def bit_operands(x, y):
    return (x, y) if is_big(x) or is_big(y) else (typed(x, wg.i32), typed(y, wg.i32))


def script_and(x, y):
    x, y = bit_operands(x, y)
    return wg._promoted(x & y)


def script_or(x, y):
    x, y = bit_operands(x, y)
    return wg._promoted(x | y)


def script_xor(x, y):
    x, y = bit_operands(x, y)
    return wg._promoted(x ^ y)


def script_shl(x, count):
    return x << x.dtype(count) if is_big(x) else wg._promoted(wrapping_shl(typed(x, wg.i32), typed(count, wg.i32)))


def script_shr(x, count):
    return x >> x.dtype(count) if is_big(x) else wg._promoted(wrapping_shr(typed(x, wg.i32), typed(count, wg.i32)))


def script_unsigned_shr(x, count):
    if is_big(x):
        return wg.u64(x) >> wg.u64(count)
    return wg._promoted(wrapping_shr(typed(x, wg.u32), typed(count, wg.i32)))


def script_imul(x, y):
    return wg._promoted(typed(x, wg.i32) * typed(y, wg.i32))


def script_clz32(x):
    return wg.clz(typed(x, wg.u32))


def script_round(x):
    """Rounds half up."""
    if not wg._is_float(x):
        return x
    whole = wg.floor(x)
    return wg.copysign(whole + 1.0 if x - whole >= 0.5 else whole, x)


def script_remainder(x, y):
    return wg.fmod(wg._promoted(x), wg._promoted(y))


def floor_quotient(x, y):
    return wg.floor(x / y) if wg._is_float(x) or wg._is_float(y) else wg._promoted(x) // wg._promoted(y)


def ceil_quotient(x, y):
    return wg.ceil(x / y) if wg._is_float(x) or wg._is_float(y) else wg.cdiv(wg._promoted(x), wg._promoted(y))


def truncated_quotient(x, y):
    return wg.trunc(x / y) if wg._is_float(x) or wg._is_float(y) else wg._quotient(wg._promoted(x), wg._promoted(y))


def word_quotient(x, y):
    """`(x / y) | 0`, which makes 0 of an infinity or a NaN."""
    return 0 if y == 0 else script_or(truncated_quotient(x, y), 0)
