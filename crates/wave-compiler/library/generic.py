"""Intrinsics that are written as their users would write them, and so follow the rules of the calling language."""

import math

import wave_gpu as wg


def unless_nan(result, x, y):
    """The cast keeps a literal operand from widening the result where the paths join."""
    if not wg._is_float(result):
        return result
    return wg._like(result, x if x != x else y) if (x != x) | (y != y) else result


def minimum(x, y):
    return unless_nan(wg.fmin(x, y), x, y)


def maximum(x, y):
    return unless_nan(wg.fmax(x, y), x, y)


def clip(x, low, high):
    return unless_nan(unless_nan(wg.fmin(wg.fmax(x, low), high), x, low), high, high)


def sign(x):
    direction = wg._like(x, (x > 0) - (x < 0))
    return x if wg._is_float(x) and x != x else direction


def square(x):
    return x * x


def where(condition, x, y):
    return x if condition else y


def degrees(x):
    return x * (180.0 / math.pi)


def radians(x):
    return x * (math.pi / 180.0)


def modf(x):
    whole = wg.trunc(float(x))
    return wg.copysign(0.0 if math.isinf(x) else x - whole, x), whole


def nearest_quotient(x, y):
    """x / y rounded to a whole number, and to the even one on a tie."""
    floor, rest = x // y, x % y
    to_floor, to_ceiling = abs(rest), abs(y - rest)
    return floor + ((to_ceiling < to_floor) | ((to_ceiling == to_floor) & ((floor & 1) != 0)))


def root_below(n):
    """Below 2**44, the square root in f32 is within 1 of it."""
    assert n >= 0, "math domain error"
    if n >= 1 << 44:
        return math.isqrt(n)
    root = int(wg.i32(wg.sqrt(wg.f32(n))))
    return root - (root * root > n) + (root * (root + 2) < n)


def root_above(n):
    root = root_below(n)
    return root + (root * root < n)


def log2_below(n):
    assert n > 0, "math domain error"
    return 63 - wg.clz(wg.u64(n))


def log2_above(n):
    assert n > 0, "math domain error"
    return 64 - wg.clz(wg.u64(n - 1))


def log10_below(n):
    assert n > 0, "math domain error"
    digits = 0
    while n >= 10:
        n, digits = n // 10, digits + 1
    return digits


def log10_above(n):
    return 0 if n == 1 else log10_below(n - 1) + 1


def divide_with_remainder(x, y):
    return x // y, x % y


def cdiv(x, y):
    return x // y + (x % y != 0)


def isclose(a, b, rel_tol, abs_tol):
    a, b = float(a), float(b)
    return a == b or (
        math.isfinite(a) and math.isfinite(b) and abs(a - b) <= max(rel_tol * max(abs(a), abs(b)), abs_tol)
    )


def distance(p, q):
    length = 0.0
    for a, b in zip(p, q, strict=True):
        length = wg.hypot(length, float(a) - float(b))
    return length


def magnitude(x):
    return wg.u64(0) - wg.u64(x) if x < 0 else wg.u64(x)


def bit_count(x):
    return wg.popcount(magnitude(x))


def bit_length(x):
    return 64 - wg.clz(magnitude(x))


def fill(view, value):
    for i in range(len(view)):
        view[i] = value


def store_items(view, items):
    assert len(view) == len(items), f"cannot store {len(items)} values in {len(view)} places"
    for i, item in enumerate(items):
        view[i] = item


def total(items, start):
    for item in items:
        start = start + item
    return start


def product(items, start):
    for item in items:
        start = start * item
    return start


def extreme(items, is_max):
    assert len(items) > 0, "an empty array has no least or greatest element"
    best = items[0]
    for item in items:
        best = max(best, item) if is_max else min(best, item)
    return best


def any_of(items):
    found = False
    for item in items:
        found = found or bool(item)
    return found


def all_of(items):
    holds = True
    for item in items:
        holds = holds and bool(item)
    return holds


def lerp(a, b, t):
    return a * (1 - t) + b * t


def smoothstep(low, high, x):
    t = clip((float(x) - low) / (float(high) - low), 0, 1)
    return t * t * (3 - 2 * t)


# What a generator expression does with each item, and when it stops.


def unchanged(x):
    return x


def negated(x):
    return not x


def never(state):
    return False


def appended(items, item):
    return (*items, item)


def plus(total, item):
    return total + item


def times(total, item):
    return total * item


def truth_of_item(state, item):
    return bool(item)


def least_so_far(state, item):
    return True, min(state[1], item) if state[0] else item


def greatest_so_far(state, item):
    return True, max(state[1], item) if state[0] else item


def found(state):
    assert state[0], "an empty sequence has no least or greatest item"
    return state[1]


# The methods of a random generator.


def next_bits(generator):
    return wg._draw(generator, "bits", None)


def next_fraction(generator, dtype):
    return wg._draw(generator, "uniform", dtype)


def next_uniform(generator, low, high, dtype):
    fraction = next_fraction(generator, dtype)
    if low is None and high is None:
        return fraction
    low, high = 0 if low is None else low, 1 if high is None else high
    return low + (high - low) * fraction


def next_normal(generator, loc, scale, dtype):
    drawn = wg._draw(generator, "normal", dtype)
    drawn = drawn if scale is None else drawn * scale
    return drawn if loc is None else drawn + loc


def next_integer(generator, low, high):
    """With 64 random bits, no value of a range below 2**32 is likelier than another by one part in 2**32."""
    low, high = (0, int(low)) if high is None else (int(low), int(high))
    assert low < high, "a range of random integers must not be empty"
    return low + wg._plain(wg.i64(wg.mul_hi(wg._draw(generator, "words", None), wg.u64(high - low))))


def logaddexp(x, y):
    gap = 0.0 if x == y else abs(float(x) - float(y))
    return wg.maximum(x, y) + wg.log1p(wg.exp(-gap))


def first_set(x):
    return wg.popcount(~x & (x - 1)) + 1 if x != 0 else 0


def barrier_count(condition):
    wg.barrier()
    return wg.workgroup_reduce_add(wg.i32(bool(condition)))


def match_any(value):
    """In each turn, the lanes with the least value that is left find each other, and leave."""
    while True:
        is_least = value == wg.wave_reduce_min(value)
        matching = wg.wave_ballot(is_least)
        if is_least:
            return matching


def atomic_inc(array, index, limit):
    old = wg.atomic_or(array, index, 0)
    while (seen := wg.atomic_cas(array, index, old, 0 if old >= limit else old + 1)) != old:
        old = seen
    return old


def atomic_dec(array, index, limit):
    old = wg.atomic_or(array, index, 0)
    while (seen := wg.atomic_cas(array, index, old, limit if old == 0 or old > limit else old - 1)) != old:
        old = seen
    return old


def elements_in(shape):
    size = 1
    for extent in shape:
        size *= int(extent)
    return size


def whole_shape(shape, size):
    """A shape with its -1 worked out, for so many elements. They may not fit it."""
    known = max(abs(elements_in(shape)), 1)
    return tuple([size // known if extent == -1 else int(extent) for extent in shape])


def reshaped_axes(extents, strides, shape):
    """The extent and the stride of each new axis."""
    step, size = 1, 1
    for extent, stride in zip(extents[::-1], strides[::-1], strict=True):
        step = stride if size == 1 else step
        assert extent == 1 or stride == step * size or 0 in extents, (
            "`reshape` would have to copy this array, whose elements are not evenly spaced"
        )
        size *= extent
    axes, whole = [], whole_shape(shape, size)
    is_shape = sum([int(extent) == -1 for extent in shape]) <= 1 and min(0, 0, *whole) == 0
    assert is_shape and elements_in(whole) == size, f"{size} elements cannot be given this shape"
    for extent in whole[::-1]:
        axes, step = [(extent, step), *axes], step * extent
    return axes
