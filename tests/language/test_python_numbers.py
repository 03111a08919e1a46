"""A kernel gives what its function gives as plain Python on NumPy arrays, or it raises."""

import copy
import math
import operator

import numpy as np
import pytest
from rowwise import apply, assert_same, column, edges

import wave_gpu as wg

COMPARISONS = [operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne]


def once(function, *arguments, **settings):
    wg.kernel(**settings)(function)(*arguments, size=1)
    wg.synchronize()


def same_as_python(function, *arguments, rtol=0):
    """The first argument takes the results."""
    expected = copy.deepcopy(arguments)
    function(*expected)
    for level in (0, 2):
        actual = copy.deepcopy(arguments)
        once(function, *actual, opt_level=level)
        if rtol:
            np.testing.assert_allclose(actual[0], expected[0], rtol=rtol)
        else:
            assert_same(actual[0], expected[0])


def uses_f64(function, *arguments, **settings):
    return "f64" in wg.kernel(**settings)(function).compile(*arguments).translate("ptx", "sm_90").partition("{")[2]


def test_a_kernel_on_f64_data_computes_in_f64(device):
    def work(out, dt, n):
        out[0] = out[0] + n * dt
        out[1] = math.cos(math.pi * 3 / n)
        clock = 0.0
        for _ in range(n):
            clock += dt
        out[2] = clock
        out[3] = out[3] * (1 / n)

    same_as_python(work, np.ones(4), 1e-3, 100_000, rtol=1e-14)


def test_the_default_float_reaches_every_plain_float(device):
    def twiddle(k, n):
        return 0.0 if n == 0 else 2 * math.pi * k / n

    def work(out, singles, dt, n):
        out[0] = 0.1 if n > 2 else 0.2
        out[1] = math.sin(twiddle(3, n))
        out[2] = dt + 1e-12 > dt
        out[3] = round(dt * n, 9) + math.degrees(n) + math.frexp(dt)[0] + math.ldexp(dt, n) + math.log(n, 3)
        out[4] = max(dt, n / 1000) + sum((dt, 1 / n, 0.1)) + math.hypot(n, dt) + math.pow(n, 0.3)
        out[5] = float(singles[0]) * dt
        out[6] = (0.1, 0.2, 0.3)[n % 3] * n
        out[7] = math.isinf(dt * 1e300) + 2**-n

    same_as_python(work, np.zeros(8), np.float32([0.3]), 0.1, 7, rtol=1e-14)


def test_scratch_arrays_hold_the_default_float(device):
    def work(out, n):
        first, second, whole = wg.shared(1), wg.private(1, float), wg.private(1, int)
        first[0], second[0], whole[0] = 1 / n, 2 / n, n << 40
        out[0], out[1], out[2] = first[0], second[0], whole[0]

    out = np.zeros(3)
    once(work, out, 3)
    assert out.tolist() == [1 / 3, 2 / 3, 3 << 40]


def test_the_default_float_is_a_setting(device):
    def work(out, dt):
        clock = 0.0
        for _ in range(100_000):
            clock += dt
        out[0] = clock

    out = np.zeros(1, np.float32)
    once(work, out, 0.1, default_float="f64")
    assert out[0] == 10_000
    once(work, out, 0.1)
    assert out[0] == np.cumsum(np.full(100_000, 0.1, np.float32))[-1]
    source = "@kernel(default_float=f64)\ndef k(out: f32[:], n: int):\n    out[0] = (n + 0.5) - n"
    wg.compile(source)["k"](out, 2**30, size=1)
    assert out[0] == 0.5
    with pytest.raises(ValueError, match="default_float"):
        wg.kernel(default_float="f16")


def test_a_kernel_on_32_bit_data_has_no_f64(emulator):
    def work(out, ints, words, dt, n):
        i, clock = wg.thread_id(), 0.0
        for k in range(n):
            clock += dt * k / n + math.cos(k * i / len(out))
        out[0] = clock + int(i * dt) + math.ceil(n / 3) + (n * n) ** 0.5 + round(out[1] * 3) + float(n * n)
        out[1] = (ints[0] > dt) + (ints[0] > 1.7e9) + (i * n < out[2]) + (ints[0] + words[0]) * 0.5
        out[2] = ((i * 0x9E3779B97F4A7C15) >> 40) / 2**24 + int(words[0]) / 7 + math.factorial(n) * 0.5

    arguments = np.zeros(3, np.float32), np.int32([1]), np.uint32([1]), 0.1, 5
    assert not uses_f64(work, *arguments)
    assert not uses_f64(work, *arguments, index_type="i64")
    assert uses_f64(work, *arguments, default_float="f64")


def test_a_plain_float_is_computed_once_where_it_is_written(emulator):
    def work(out, n):
        root = math.sqrt(wg.thread_id() / n)
        for k in range(n):
            if out[k] > 0:
                out[k] *= root
            else:
                out[k] -= root

    text = wg.kernel(opt_level=0)(work).compile(np.zeros(1, np.float32), 1).disassemble()
    assert text.count("fsqrt") == 1
    assert text.index("fsqrt") < text.index("loop")


def test_timestamps_keep_their_digits(device):
    def work(out, seconds, millis, cutoff):
        out[0] = seconds[0] > 1.7e9
        out[1] = int(millis[0] / 1000)
        out[2] = seconds[0] > cutoff
        out[3] = math.floor(millis[0] * 0.001)
        out[4] = float(millis[0])
        out[5] = math.pow(millis[0] // 10**6, 2)

    same_as_python(work, np.zeros(6, np.int64), np.int32([1_700_000_001]), np.int64([1_700_000_123_456]), 1.7e9 + 0.5)


@pytest.mark.parametrize("real", ["f16", "f32", "f64"])
@pytest.mark.parametrize("whole", ["i16", "i32", "u32", "i64", "u64"])
def test_an_integer_is_compared_with_a_float_exactly(device, whole, real):
    integers = [*edges(whole), 2049, 2**24 + 1, -(2**24) - 1, 2**53 + 1]
    integers = [n for n in integers if min(edges(whole)) <= n <= max(edges(whole))]
    with np.errstate(over="ignore"):
        floats = column([*map(float, integers), 0.5, -1.5, math.inf, -math.inf, math.nan], real)
    a, b = (each.ravel() for each in np.meshgrid(column(integers, whole), floats))
    actual = apply(lambda n, x: (n < x, n <= x, x < n, x <= n, n == x, n != x), a, b, out="bool", width=6)
    assert actual.tolist() == [[test(int(n), float(x)) for test in COMPARISONS] for n, x in zip(a, b, strict=True)]


def test_an_integer_is_compared_with_a_float_argument_exactly(device):
    @wg.kernel
    def work(out, values, scale, x):
        i = wg.thread_id()
        n = int(values[i]) * scale
        out[i] = n < x, n <= x, n > x, n >= x, n == x, n != x

    values, out = np.int32([0, 1, -1, 2**24 + 1, -(2**24) - 1, 2**31 - 1, -(2**31)]), np.zeros((7, 6), bool)
    near = [sign * (2**24 + step) for sign in (1, -1) for step in (0.5, 1.0, 1.5)]
    for x in [*near, 0.0, -0.0, 1e-320, -1e-320, 2.0**63, -(2.0**63), -(2.0**64), 1e300, -math.inf, math.nan]:
        for scale in (1, 2**32):
            work(out, values, scale, x, size=len(values))
            assert out.tolist() == [[test(int(n) * scale, x) for test in COMPARISONS] for n in values], (x, scale)


@pytest.mark.parametrize("dtype", ["i32", "i64"])
def test_a_quotient_of_integers_is_rounded_exactly(device, dtype):
    def work(a, b):
        ratio = a / b
        return int(ratio), math.floor(ratio), math.ceil(ratio), round(ratio), int(np.ceil(ratio)), ratio

    rows = [(a, b) for a in (2**31 - 1, -(2**31) + 3, 16_777_219, 7, -7, 5, 0) for b in (1, 2, -2, 3, -1, 256, 1000)]
    actual = apply(work, *(column(each, dtype) for each in zip(*rows, strict=True)), out="i64", width=6)
    assert actual.tolist() == [[*work(a, b)[:5], int(a / b)] for a, b in rows]


def test_plain_quotients_in_a_32_bit_kernel(device):
    def work(out, n):
        out[0], out[1], out[2] = math.ceil(n / 2.0), int(float(n) / 3), n / 1
        out[3], out[4], out[5] = n // 2 < n / 2, n // 2 == n / 2, n == n / 1

    same_as_python(work, np.zeros(6, np.int32), 2**30 + 1)


def test_plain_integers_do_not_wrap_at_32_bits(device):
    def work(out, share, n):
        total = 0
        for j in range(n):
            total += j
        out[0], out[1], out[2] = n * n, total, 1 << (n % 99_960)
        share[0] = 1.0 / (n * n)

    out, share = np.zeros(3, np.int64), np.zeros(1, np.float32)
    once(work, out, share, 100_000)
    assert out.tolist() == [10**10, sum(range(100_000)), 1 << 40]
    assert share[0] == pytest.approx(1e-10, rel=1e-6, abs=0)


def test_every_source_of_a_plain_integer(device):
    def work(out, data, n):
        count = 0
        for position, value in enumerate(data):
            count += value > 0
            out[0] = position * 2**30 * 4
        for k in range(data[0], data[0] + 1):
            out[1] = k * k
        out[2] = len(out) * n * n + out.size * n * n + out.shape[0] * n * n
        out[3] = count * n * n
        out[4] = (70_000, 3)[n % 2] ** 2
        out[5] = int(data[0]) ** 2 + abs(-n * n) + min(n * n, 2**40) + divmod(n * n, 7)[0] + math.lcm(n, n + 1)
        out[6] = (n * n * 6364136223846793005 + 1) % 2**64 >> 33

    same_as_python(work, np.zeros(7, np.int64), np.int32([100_000, 5]), 100_000)


def test_an_index_that_passes_32_bits_does_not_wrap_into_range(device):
    def work(a, n):
        a[n * n] = 1

    with pytest.raises(IndexError, match=str(2**32)):
        once(work, np.zeros(1, np.int32), 2**16)


def test_ids_and_their_sums_are_plain(device):
    @wg.kernel(threads=8)
    def work(out):
        big = (wg.thread_id() + 1) * 2**30 * 4
        out[wg.thread_id()] = big, wg.workgroup_reduce_add(big), wg.wave_shuffle_xor(-big, 1), 1 << wg.lane_id() + 35

    out = np.zeros((8, 4), np.int64)
    work(out, size=8)
    assert out.tolist() == [[i + 1 << 32, 36 << 32, -((i ^ 1) + 1 << 32), 1 << i + 35] for i in range(8)]


def test_a_launch_of_larger_numbers_is_not_run_by_code_for_small_ones(device):
    @wg.kernel
    def work(out, n, step):
        i, total = wg.thread_id(), 0
        for k in range(0, 3 * step, step):
            total += (i + k) * n
        out[i] = total // 7

    out = np.zeros(5, np.int64)
    for n, step in [(3, 1), (2**14, 2**13), (2**15, 2**16), (-(2**31), 2), (2**31 - 1, 2**30), (5, -(2**30)), (3, 1)]:
        work(out, n, step)
        assert out.tolist() == [(3 * i + 3 * step) * n // 7 for i in range(5)]


def test_a_plain_integer_beside_a_typed_one(device):
    def work(out, words, ints, n):
        out[0] = words[0] * n
        out[1] = (n * n) % ints[0], (n * n) // ints[0], (3 - n) % words[0], min(n * n, ints[0]), max(n * n, ints[0])

    out = np.zeros((2, 5), np.int64)
    once(work, out, np.uint32([4_000_000_000]), np.int32([77]), 100_000)
    assert out[0, 0] == 4_000_000_000 * 100_000 % 2**32
    assert out[1].tolist() == [10**10 % 77, 10**10 // 77, -99_997 % 4_000_000_000, 77, 10**10]


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda a, n: n * n if n > 0 else a, "10000000000 does not fit in i32"),
        (lambda a, n: n * n // a, "does not fit in i32"),
        (lambda a, n: wg.clz(n * n), "does not fit in 32 bits"),
        (lambda a, n: 10 ** (n // 5000), "does not fit in 64 bits"),
        (lambda a, n: 1 << -n, "negative shift"),
        (lambda a, n: int(a * math.nan), "cannot convert nan"),
        (lambda a, n: round(a * 1e30), "cannot convert 1e\\+30"),
    ],
)
def test_a_value_that_has_no_place_is_an_error(device, function, message):
    def work(a, n):
        a[0] = function(a[0], n)

    with pytest.raises(wg.KernelError, match=message):
        once(work, np.int32([1]), 100_000)


def test_int_of_a_large_float(device):
    def work(out, x):
        out[0], out[1], out[2], out[3] = int(x[0]), math.floor(-x[0]), math.ceil(x[0]), round(x[0])

    same_as_python(work, np.zeros(4, np.int64), np.float32([5e9]))


def test_bytes_are_widened(device):
    def grey(pixel, out):
        out[0] = (77 * pixel[0] + 150 * pixel[1] + 29 * pixel[2]) >> 8

    out = np.zeros(1, np.uint8)
    once(grey, np.uint8([200, 100, 50]), out)
    assert out[0] == 124

    def others(a, b):
        return abs(a - b), -a, a << 8 | b, np.square(a), sum((a, a)), ~a, a**2

    actual = apply(others, column([200], "u8"), column([250], "u8"), out="i32", width=7)
    assert actual.tolist() == [[50, -200, 200 << 8 | 250, 40_000, 400, 55, 40_000]]


def test_signed_with_unsigned(device):
    def work(out, a, b):
        out[0], out[1], out[2], out[3] = a[0] * b[0], max(a[0], b[0]), b[0] // a[0], a[0] if b[0] > 0 else b[0]

    same_as_python(work, np.zeros(4, np.int64), np.uint32([3]), np.int32([-6]))
    big, negative = column([2**64 - 1], "u64"), column([-6], "i64")
    assert apply(min, big, negative, out="i64")[0] == -6
    assert apply(max, negative, big, out="u64")[0] == 2**64 - 1
    with pytest.raises(wg.CompileError, match="cast"):
        apply(lambda a, b: a + b, big, negative, out="i64")


def test_a_half_with_a_plain_number_is_rounded_once(device):
    def work(x, out, gain):
        out[0] = x[0] / len(x)
        out[1] = x[0] * gain
        out[2] = x[0] - (len(x) + 1) * 0.001
        out[3] = len(x) if x[0] > 0 else x[0]

    out = np.zeros(4, np.float32)
    once(work, np.full(70_000, 100, np.float16), out, 1e-9 * 3)
    assert out.tolist() == [np.float16(100 / 70_000), np.float16(3e-7), np.float16(29.999), 70_000]


@pytest.mark.parametrize(
    "divide",
    [
        lambda a, b: a // b,
        lambda a, b: a % b,
        lambda a, b: divmod(a, b)[1],
        lambda a, b: wg.cdiv(a, b),
        lambda a, b: np.fmod(a, b),
        lambda a, b: int(a / b),
        lambda a, b: 1.5 / int(b),
        lambda a, b: wg.u64(a) // wg.u8(b),
    ],
)
def test_an_integer_zero_divisor_is_an_error(device, divide):
    def work(a):
        a[0] = divide(a[0], a[1])

    with pytest.raises(wg.KernelError, match="division by zero"):
        once(work, np.int32([7, 0]))


@pytest.mark.parametrize(
    ("lang", "source"),
    [
        ("cpp", "__global__ void k(int* a) { a[0] %= a[1]; }"),
        ("rust", "fn k(a: &mut [i32]) { a[0] = a[0].div_euclid(a[1]); }"),
        ("typescript", "function k(a: i32[]) { a[0] = Math.floor(a[0] / a[1]); }"),
    ],
)
def test_a_zero_divisor_in_the_other_languages(device, lang, source):
    a = np.int32([7, 0])
    with pytest.raises(wg.KernelError, match="division by zero"):
        wg.compile(source, lang)["k"](a, size=1)
    wg.compile(source, lang, bounds_check=False)["k"](a, size=1)
    assert a[0] == 0


def test_min_and_max_treat_a_nan_as_python_does(device):
    def extremes(a, b):
        return min(a, b), max(a, b), max(a, 0.0), min(1, a, b)

    rows = [(a, b) for a in (math.nan, -0.0, 0.0, 2.0) for b in (math.nan, -0.0, 0.0, 2.0)]
    actual = apply(extremes, *(column(each, "f32") for each in zip(*rows, strict=True)), out="f32", width=4)
    assert_same(actual, [extremes(*row) for row in rows])


@pytest.mark.parametrize("seed", [0x1747B28C, 0x9747B28C])
def test_a_32_bit_hash_stays_one(device, seed):
    def work(out, data, seed, i):
        out[0] = ((data[0] ^ seed) * 5) >> 16
        h = data[0] + (i * 0x9E3779B9 & 0xFFFFFFFF)
        out[1] = (h * 0x85EBCA6B) >> 13
        h = seed
        for k in range(i):
            h = (h ^ data[0]) * 16777619 + k
        out[2] = h >> 7

    with np.errstate(over="ignore"):
        same_as_python(work, np.zeros(3, np.int64), np.uint32([2]), seed, 3)


def factorial(n):
    product = 1
    for k in range(1, n + 1):
        product *= k
    return product


def fibonacci(n):
    a, b = 0, 1
    for _ in range(n):
        a, b = b, a + b
    return a


def scrambled(n):
    return n * 0x9E3779B97F4A7C15 & 0xFFFF_FFFF_FFFF_FFFF


@pytest.mark.parametrize(
    ("function", "fits", "overflows"),
    [
        (lambda n: 1 / factorial(n), 20, 21),
        (lambda n: fibonacci(n) * 1.0, 91, 93),
        (lambda n: 1 / n**4, -55_108, 55_109),
        (lambda n: n * n * n % 1000, -(2**21), 2**21),
        (lambda n: n * n * n > 0, 2**21 - 1, 2**22),
        (lambda n: (3 << n) // 5, 61, 62),
        (lambda n: (1 << n) * 1.0, 62, 64),
        (lambda n: (n * n * n) >> 40 & 0xFFFFFFFF, 2**20, 2**30),
        (lambda n: (scrambled(1) >> n) - 200 < 0, 55, 56),
        (lambda n: scrambled(n) + 0x9E3779B97F4A7C15 > 5, 2, 1),
        (lambda n: -scrambled(n) / 4, 2, 1),
    ],
)
def test_an_integer_past_64_bits_is_an_error_where_it_would_show(device, function, fits, overflows):
    def work(out, n):
        out[0] = function(n)

    same_as_python(work, np.zeros(1), fits, rtol=1e-15)
    with pytest.raises(wg.KernelError, match="64 bits"):
        once(work, np.zeros(1), overflows)


def test_the_low_bits_of_a_larger_integer_are_right(device):
    def work(out, n):
        out[0] = factorial(n) & 0xFFFFFFFF
        out[1] = (n * 0x9E3779B97F4A7C15) >> 56 & 0xFF
        out[2] = fibonacci(4 * n) % 2**40
        out[3] = (scrambled(n) - 2**63) // 3

    same_as_python(work, np.zeros(4, np.int64), 30)


def test_close_arguments_keep_their_difference(device):
    def work(out, seconds, t0, t1, beta):
        out[0], out[1], out[2] = t1 - t0, t1 > t0, 1 - beta
        out[3], out[4] = seconds[0] - t0, seconds[0] - 1.7e9

    for t0 in (1.7e9, 1700000063.75, -1700000064.5):
        arguments = np.zeros(5, np.float32), np.int32([int(t0) + 30]), t0, t0 + 0.25, 0.99999
        same_as_python(work, *arguments, rtol=1e-6)
    assert not uses_f64(work, *arguments)


def test_rounded_roots_and_logarithms_of_integers(device):
    def work(out, n):
        out[0], out[1] = int(math.sqrt(n)), math.ceil(math.sqrt(n))
        out[2], out[3] = int(math.log2(n)), math.ceil(math.log2(n))
        out[4], out[5] = math.floor(math.log10(n)), math.ceil(math.log10(n))

    for n in (1, 2, 24990000, 46340**2 - 1, 46340**2, 46340**2 + 1, 2**29 - 1, 2**29 + 1, 9999999, 10**7, 2**45 - 1):
        same_as_python(work, np.zeros(6, np.int32), n)


def lowest(out, data, _):
    best = math.inf
    for each in data:
        best = min(best, each)
    out[0] = best


def in_millis(out, data, _):
    out[0] = int(data[0] * 1e3)


def energy(out, _, h):
    out[0] = h**2 / (8 * 1e-30) * 1e37


@pytest.mark.parametrize("work", [lowest, in_millis, energy])
def test_what_f32_cannot_give_is_an_error(device, work):
    arguments = np.zeros(1, np.int64), np.int32([123456789]), 6.626e-24
    if work is energy:
        arguments = np.zeros(1, np.float32), *arguments[1:]
    with pytest.raises(wg.KernelError, match="default_float"):
        once(work, *arguments)
    expected = copy.deepcopy(arguments)
    work(*expected)
    once(work, *arguments, default_float="f64")
    np.testing.assert_allclose(arguments[0], expected[0], rtol=1e-7)


def test_a_typed_quotient_by_zero_is_numpys(device):
    def work(out, whole, a, b):
        for i in range(len(a)):
            out[i] = np.floor(a[i] / b[i])
            whole[i] = a[i] / b[i]

    a, b, out, whole = np.int32([7, -7, 0, -7]), np.int32([0, 0, 0, 2]), np.zeros(4, np.float32), np.zeros(4, np.int8)
    once(work, out, whole, a, b)
    np.testing.assert_array_equal(out, [np.inf, -np.inf, np.nan, -4])
    assert whole.tolist() == [127, -128, 0, -3]


def test_the_int_of_a_float_must_fit_its_array(device):
    def work(out, x):
        out[0] = int(x[0])

    with pytest.raises(wg.KernelError, match="does not fit"):
        once(work, np.zeros(1, np.int32), np.float32([3e9]))


def test_a_random_draw_takes_no_digits_from_f64(device):
    def work(out, start):
        out[0] = start + 1e-12 * wg.random.normal(1, 2)

    out = np.zeros(1)
    once(work, out, 100.1)
    assert out[0] == pytest.approx(100.1, rel=1e-12)


@pytest.mark.parametrize("n", [-7, 2**30, 2**31 - 1])
def test_a_fault_names_the_whole_index(device, n):
    def work(a, n):
        a[n * 2 + wg.thread_id()] = 1

    with pytest.raises(IndexError) as error:
        once(work, np.zeros(5), n)
    assert (error.value.index, error.value.extent) == (2 * n, 5)
