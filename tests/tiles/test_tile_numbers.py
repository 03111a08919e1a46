"""Tiles give what Python gives on NumPy arrays."""

import math
import operator
import random
from fractions import Fraction

import numpy as np
import pytest
from tile_support import K, M, N, Row, instructions, normal, run

import wave_gpu as wg
import wave_gpu.lang as wl

F = wl.sym.F


def test_a_periodic_shift(device):
    @wl.wave
    def roll(a: wl.Memory[M, wl.f32], y: wl.Memory[M, wl.f32]):
        wl.write(wl.read(a, at={M: (wl.self_index(M, wl.i32) - 1) % M}), y)

    a, y = np.float32([1, 2, 3, 4]), np.zeros(4, np.float32)
    roll(a, y)
    assert y.tolist() == [4, 1, 2, 3]


def test_a_product_of_sizes(device):
    @wl.wave
    def per_pair(x: wl.Memory[N, wl.f32], y: wl.Memory[N, wl.f32]):
        wl.write(wl.read(x) / (N * N), y)

    y = np.zeros(50_000, np.float32)
    per_pair(np.ones(50_000, np.float32), y)
    assert y[0] == pytest.approx(4e-10, rel=1e-6, abs=0)


OPERATORS = [operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod, operator.and_, operator.xor]
CHOICES = {"min": wl.minimum, "max": wl.maximum, "cdiv": wl.cdiv, "less": lambda a, b: wl.select(a < b, a, b + 1)}
IN_PYTHON = {"min": min, "max": max, "cdiv": lambda a, b: -(-a // b), "less": lambda a, b: a if a < b else b + 1}


def expression(seed, leaves, choices):
    """Raises an `ArithmeticError` on Python's integers where a kernel need not agree."""
    generator = random.Random(seed)

    def grow(depth):
        if depth == 0:
            return generator.choice(leaves)
        function = generator.choice([*OPERATORS, *choices.values()])
        other = generator.choice([grow(depth - 1), grow(depth - 1), generator.choice([-7, 3, 64, 2**31 - 1, -(2**33)])])
        found = function(grow(depth - 1), other)
        if isinstance(found, int) and abs(found) >= 2**62:
            raise OverflowError
        return found

    return grow(generator.choice([1, 2, 3]))


@pytest.mark.parametrize(("a", "b"), [(2**31 - 1, -(2**31)), (-70_001, 46_341), (2**40 + 3, -5)])
def test_plain_integers_are_pythons(device, a, b):
    expected = {}
    for seed in range(80):
        try:
            expected[seed] = [expression(seed, [a, b, 5, n, n], IN_PYTHON) for n in range(5)]
        except ArithmeticError:
            continue

    @wl.wave
    def kernel(a: int, b: int, out: wl.Memory[F, N, wl.i64]):
        for row, seed in enumerate(expected):
            wl.write(expression(seed, [a, b, N, wl.self_index(N), wl.self_index(N)], CHOICES), out, at={F: row})

    assert len(expected) > 30
    assert run(kernel, a, b, shape=(len(expected), 5), dtype=np.int64).tolist() == list(expected.values())


def test_symbols_that_are_set_and_integers_that_are_carried(device):
    @wl.wave([wl.TilingConstraint(M, 1)])
    def kernel(small: wl.Memory[wl.i32], large: wl.Memory[wl.i64], x: wl.Memory[M, wl.f32], out: wl.Memory[4, wl.i64]):
        wl.set_symbol(N, wl.read(small))
        wl.set_symbol(K, wl.read(large))
        total = wl.iterate(M, [0])(lambda before: before + N * N)
        for at, value in enumerate([N * N, K // 1000, total, wl.read(small) * N]):
            wl.write(value, out, at=[at])

    found = run(kernel, np.array(10**5, np.int32), np.array(10**15), normal(3), shape=(4,), dtype=np.int64)
    assert found.tolist() == [10**10, 10**12, 3 * 10**10, 10**10 % 2**32]


def test_a_wide_index_is_never_another_place(device):
    i, value = wl.IndexMapping.iterator(0), wl.IndexMapping.dynamic_val(0)
    hashed = wl.IndexMapping(1, {K: value % K}, {N: i}, {N: i})

    @wl.wave
    def kernel(x: wl.Memory[K, wl.f32], keys: wl.Memory[N, wl.i64], step: int, out: wl.Memory[F, N, wl.f32]):
        n = wl.self_index(N)
        rows = [
            wl.read(x, mapping=hashed, mapping_dynamic_vals=wl.read(keys)),
            wl.read(x, at=[wl.apply_expr(wl.read(keys), lambda key: key // 2**32)]),
            wl.read(x, at=[n * step * step]),
            wl.read(x, at=[n + step * step]),
            wl.read(x, at=[n + step * step - (2**32 + 1)]),
        ]
        for at, row in enumerate(rows):
            wl.write(row, out, at={F: at})

    x, keys = np.arange(1, 8, dtype=np.float32), np.array([2**32 + 1, 5 * 2**32, 3])
    found = run(kernel, x, keys, 2**16, shape=(5, 3))
    np.testing.assert_array_equal(found, [x[keys % 7], x[keys >> 32], [1, 0, 0], [0, 0, 0], [0, 1, 2]])


def test_wide_bounds_of_a_loop(device):
    @wl.wave
    def kernel(x: Row, start: int, end: int, out: wl.Memory[wl.f32]):
        wl.write(wl.iterate(N, [0.0], start=start, end=end)(lambda before: wl.sum(wl.read(x), before)), out)

    x = np.ones(9, np.float32)
    bounds = [(2, 5), (2, 2**32 + 3), (2**32 + 1, 2**33), (-(2**32) + 4, 7), (0, -(2**32) + 5)]
    assert [run(kernel, x, *each, shape=()) for each in bounds] == [3, 7, 0, 7, 0]


def test_an_offset_keeps_the_plain_load():
    @wl.wave
    def kernel(x: wl.Memory[K, wl.f32], row: int, y: Row):
        wl.write(wl.read(x, at=[row * N + wl.self_index(N)]), y)

    assert "x[N(" in instructions(kernel.compile(), "tile_load")[0]


def test_a_fraction_in_an_index_is_rounded_once(device):
    @wl.wave
    def kernel(x: wl.Memory[K, wl.f32], out: wl.Memory[F, wl.f32]):
        values = [wl.read(x, at=[K / 2 * 2 - 1]), wl.read(x, at=[K / 4 + K / 4]), (K / 2) % 2, (K / 2) // 1]
        for at, value in enumerate(values):
            wl.write(value, out, at=[at])

    assert run(kernel, np.arange(7, dtype=np.float32), shape=(4,)).tolist() == [6, 3, 1.5, 3]


def rows(functions, x, dtype, y=None):
    """A row for each function of two arrays and the `float` argument 0.1."""
    y = x if y is None else y

    @wl.wave
    def kernel(x: wl.Memory[N, x.dtype], y: wl.Memory[N, y.dtype], dt: float, out: wl.Memory[F, N, dtype]):
        for row, function in enumerate(functions):
            wl.write(function(wl.read(x), wl.read(y), dt), out, at={F: row})

    return run(kernel, x, y, 0.1, shape=(len(functions), len(x)), dtype=dtype)


def agree(cases, x, dtype, y=None, rtol=0):
    found = rows([function for function, _ in cases], x, dtype, y)
    for at, (_, expected) in enumerate(cases):
        np.testing.assert_allclose(found[at], np.broadcast_to(expected, len(x)), rtol=rtol, err_msg=f"case {at}")


def test_a_kernel_on_doubles_computes_in_doubles(device):
    x, n = normal(7, dtype=np.float64), np.arange(7)
    k = np.int32([3, 10**9 + 7, -5, 1, 2, 8, 9])

    def clock(dt):
        return wl.iterate(3, [0.0])(lambda t: t + dt * wl.sum(wl.self_index(3) >= 0))

    cases = [
        (lambda x, k, dt: x / N, x / 7),
        (lambda x, k, dt: x * (1 / N) + dt / 3, x / 7 + 0.1 / 3),
        (lambda x, k, dt: x * wl.sqrt(2.0) / wl.sqrt(N), x * math.sqrt(2) / math.sqrt(7)),
        (lambda x, k, dt: wl.cos(math.pi * wl.self_index(N) / N), np.cos(math.pi * n / 7)),
        (lambda x, k, dt: wl.Register[N, wl.f64](1 / N), 1 / 7),
        (lambda x, k, dt: wl.select(x > 0, 0.1, 1 / N), np.where(x > 0, 0.1, 1 / 7)),
        (lambda x, k, dt: wl.select(x > 0, N, dt), np.where(x > 0, 7, 0.1)),
        (lambda x, k, dt: k / 3 + k * dt, k / 3 + k * 0.1),
        (lambda x, k, dt: wl.sum(wl.broadcast(0.1, [N])), 0.7),
        (lambda x, k, dt: wl.sum(x > 0) / N, (x > 0).mean()),
        (lambda x, k, dt: wl.sigmoid(dt) * N**-0.5, 7**-0.5 / (1 + math.exp(-0.1))),
        (lambda x, k, dt: wl.elementwise(lambda a, b: 0.3 if a > 0 else b / 3, x, dt), np.where(x > 0, 0.3, 0.1 / 3)),
        (lambda x, k, dt: wl.conditional(N > 9, else_return=0.1)(lambda: 0.2), 0.1),
        (lambda x, k, dt: clock(dt), 0.3),
    ]
    agree(cases, x, np.float64, k, rtol=1e-14)


def test_a_plain_float_takes_the_type_that_it_meets(device):
    cases = [
        (lambda x, _, dt: wl.f64(x) * dt - 0.1, 0),
        (lambda x, _, dt: (wl.f64(x) * wl.sqrt(2.0) - 1.4142135) * 1e8, (math.sqrt(2) - 1.4142135) * 1e8),
        (lambda x, _, dt: (wl.f64(1 / N) - 0.3333333) * 1e8, (1 / 3 - 0.3333333) * 1e8),
    ]
    agree(cases, np.ones(3, np.float32), np.float32, rtol=1e-6)


def test_a_kernel_on_singles_needs_no_doubles():
    @wl.wave
    def kernel(x: Row, n: int, dt: float):
        wl.write(wl.read(x) * wl.sqrt(N) / (N * n) + dt * wl.self_index(N) + wl.sum(wl.read(x) > dt) / N, x)

    assert "f64" not in kernel.compile(subs={N: 64}).module.translate("ptx", "sm_90")


def test_a_long_chain_of_plain_floats(emulator):
    def series(dt):
        total = dt
        for _ in range(400):
            total = total * total + dt
        return total

    @wl.wave
    def kernel(dt: float, out: wl.Memory[1, wl.f32]):
        wl.write(series(dt), out, at=[0])

    np.testing.assert_allclose(run(kernel, 0.1, shape=(1,)), [series(0.1)], rtol=1e-6)


def test_narrow_and_mixed_integers(device):
    a, b = np.uint8([200, 100, 50]), np.int8([-100, 7, 127])
    wide_a, wide_b = a.astype(np.int64), b.astype(np.int64)
    cases = [
        (lambda a, b, _: (77 * a + 150 * a) >> 8, 227 * wide_a >> 8),
        (lambda a, b, _: a * b - a, wide_a * wide_b - wide_a),
        (lambda a, b, _: wl.u32(a) * wl.i32(b), wide_a * wide_b),
        (lambda a, b, _: wl.maximum(wl.u32(a), wl.i32(b)), np.maximum(wide_a, wide_b)),
        (lambda a, b, _: wl.select(b < 0, b, wl.u32(a)), np.where(b < 0, wide_b, wide_a)),
        (lambda a, b, _: wl.maximum(wl.i32(b), N * 2**40), [3 * 2**40] * 3),
        (lambda a, b, _: b % a, wide_b % wide_a),
        (lambda a, b, _: (1 << (N + 37)) + (N**20 >> wl.self_index(N)), 2**40 + (3**20 >> np.arange(3))),
    ]
    np.testing.assert_array_equal(rows([each for each, _ in cases], a, np.int64, b), [each for _, each in cases])


def test_large_integers_keep_their_digits(device):
    seconds, millis = np.int32([1_700_000_001, 1_700_000_000]), np.int64([1_700_000_123_456, 999])
    cases = [
        (lambda s, m, _: s > 1.7e9, [1, 0]),
        (lambda s, m, _: wl.i64(m / 1000), millis // 1000),
        (lambda s, m, _: wl.floor(s / 7), seconds // 7),
        (lambda s, m, _: wl.ceil(s / 7), -(-seconds // 7)),
        (lambda s, m, _: wl.trunc(-s / 7), -(seconds // 7)),
        (lambda s, m, _: wl.roundeven(s / 7), np.rint(seconds / 7)),
        (lambda s, m, _: wl.floor(s / 2.0**30), [1, 1]),
    ]
    np.testing.assert_array_equal(
        rows([each for each, _ in cases], seconds, np.int64, millis), [each for _, each in cases]
    )


def test_a_half_with_a_plain_number(device):
    x = np.full(70_000, 100, np.float16)
    cases = [(lambda x, _, dt: x / N, 100 / 70_000), (lambda x, _, dt: x * (dt / N) * 1000, 1e4 / 70_000)]
    agree(cases, x, np.float32, rtol=1e-3)


def one_number(body, x, dtype, constraints=()):
    """What a function of a row gives, once stored."""

    @wl.wave(constraints)
    def kernel(a: wl.Memory[N, x.dtype.type], out: wl.Memory[dtype]):
        wl.write(body(a), out)

    return run(kernel, x, shape=(), dtype=dtype).item()


@pytest.mark.parametrize(
    ("x", "start", "step"),
    [
        (np.uint32([1, 3, 2]), -1, lambda best, v, pick: pick(v > best, v, best)),
        (np.int32([5, 2, 3]), 10**18, lambda best, v, pick: pick(v < best, v, best)),
        (np.int64([10**10] * 3), 0, lambda total, v, pick: total + np.int32(1) + v),
        (np.int64([1700000000123000]), 0.0, lambda total, v, pick: total + v / 1000),
    ],
)
def test_a_plain_start_takes_a_type_that_holds_it(device, x, start, step):
    def body(a):
        return wl.iterate(N, init_args=[start])(lambda before: step(before, wl.max(wl.read(a)), wl.select))

    expected = start
    for v in x:
        expected = step(expected, v, lambda holds, a, b: a if holds else b)
    assert one_number(body, x, np.int64, [wl.TilingConstraint(N, 1)]) == expected


@pytest.mark.parametrize(("dtype", "otherwise"), [(np.uint8, -1), (np.uint32, -1), (np.float16, -1e9)])
def test_a_plain_else_return_keeps_its_value(device, dtype, otherwise):
    def body(a):
        return wl.conditional(N > 100, else_return=otherwise)(lambda: wl.max(wl.read(a)))

    assert one_number(body, np.ones(3, dtype), np.int64) == otherwise


@pytest.mark.parametrize(
    ("body", "x", "expected"),
    [
        (lambda a: wl.sum(wl.read(a)) / N, np.int32([100000001, 100000003, 100000005]), 100000003),
        (lambda a: wl.cast(wl.max(wl.read(a)) / 3, wl.i32), np.int32([2**31 - 1]), (2**31 - 1) // 3),
        (lambda a: wl.sum(wl.read(a)) - wl.max(wl.read(a)), np.int32([2**30] * 4), 3 * 2**30),
        (lambda a: wl.max(wl.cumsum(wl.read(a)) - wl.read(a)), np.int32([2**30] * 4), 3 * 2**30),
        (lambda a: wl.max(wl.select(wl.read(a) > 0, wl.read(a), N * 50001)), np.float16([1, 0]), 100002),
        (lambda a: wl.cdiv(wl.max(wl.read(a)), 3), np.int32([-(2**31)]), -(2**31 // 3)),
        (lambda a: wl.read(a, at={N: -1}), np.int32([1, 2, 3]), 3),
    ],
)
def test_an_integer_result_is_exact(device, body, x, expected):
    assert one_number(body, x, np.int64) == expected


@pytest.mark.parametrize("body", [lambda x: wl.select(x > 1, x, N * 10**9), lambda x: -x % (N * 10**9)])
def test_a_plain_integer_is_not_cut_to_a_typed_one(device, body):
    with pytest.raises(wg.KernelError, match="does not fit in i32"):
        one_number(lambda a: wl.max(body(wl.read(a))), np.ones(4, np.int32), np.int64)


def test_a_maximum_that_is_added_keeps_its_nan(device):
    @wl.wave
    def add_greatest(a: Row, total: wl.Memory[wl.f32]):
        wl.atomic_add(wl.max(wl.read(a)), total)

    total = np.zeros((), np.float32)
    add_greatest(np.float32([1, np.nan, 3]), total)
    assert np.isnan(total)


def reused(x):
    for level in range(40):
        x = (x * x + x + level) % 1009
    return x


def long_sum(x):
    return sum((x + term) // 3 for term in range(1000))


@pytest.mark.parametrize("function", [reused, long_sum])
@pytest.mark.parametrize("place", ["value", "position", "size", "subs"])
def test_a_large_expression_compiles_in_the_size_of_its_graph(device, function, place):
    """As a tree, `reused` has 3^40 leaves."""
    length = function(N) + 1 if place == "size" else K

    @wl.wave(subs={F: function(N)} if place == "subs" else {})
    def kernel(x: wl.Memory[N, wl.i32], sized: wl.Memory[length, wl.i32], y: wl.Memory[N, wl.i32]):
        value = F if place == "subs" else function(wl.self_index(N) if place == "position" else N)
        wl.write(wl.cast(value, wl.i32) + wl.read(x), y)

    x, y = np.zeros(5, np.int32), np.zeros(5, np.int32)
    kernel(x, np.zeros(function(5) + 1, np.int32), y)
    assert y.tolist() == [function(each if place == "position" else 5) for each in range(5)]


@pytest.mark.parametrize(
    "function",
    [
        lambda x, i, most: (most(x, 0) + most(x, 0)) // 3,
        lambda x, i, most: (i + 2147483647) // 3,
        lambda x, i, most: (x % 2000000000 + x % 2000000000) % 7,
        lambda x, i, most: ((most(x, 0) + i) >> 1) // 5,
    ],
)
def test_an_i32_sum_that_has_wrapped_is_divided_as_signed(device, function):
    @wl.wave
    def kernel(x: wl.Memory[N, wl.i32], y: wl.Memory[N, wl.i32]):
        wl.write(function(wl.read(x), wl.self_index(N, wl.i32), wl.maximum), y)

    x, y = np.int32([5, 2**31 - 1, 1999999999, 2**31 - 2, -7]), np.zeros(5, np.int32)
    kernel(x, y)
    assert y.tolist() == function(x, np.arange(5, dtype=np.int32), np.maximum).tolist()


def floor_of(function, size):
    @wl.wave
    def kernel(y: wl.Memory[N, wl.i64]):
        wl.write(wl.cast(wl.floor(function(N)), wl.i64), y)

    y = np.zeros(size, np.int64)
    kernel(y)
    return y[0]


@pytest.mark.parametrize(
    "function",
    [
        lambda n: sum(n / 1024 for _ in range(6)),
        lambda n: sum((n + i) / n for i in range(4)),
        lambda n: sum(n / (4 << i % 3) for i in range(40)),
        lambda n: n / (n + 1) - (n + 2) / (n + 3),
    ],
)
def test_a_sum_of_fractions_is_exact(device, function):
    assert floor_of(function, 100_000) == math.floor(function(Fraction(100_000)))


def test_a_common_denominator_past_64_bits_is_an_error(device):
    def function(n):
        return sum(n / (n + i) for i in range(5))

    assert floor_of(function, 100) == math.floor(function(Fraction(100)))
    with pytest.raises(wg.KernelError, match="64 bits"):
        floor_of(function, 100_000)


def test_elementwise_takes_intrinsics_and_types(device):
    @wl.wave
    def kernel(x: wl.Memory[N, wl.f32], y: wl.Memory[N, wl.f32]):
        root = wl.elementwise(wg.sqrt, wl.elementwise(wg.maximum, wl.read(x), 4))
        wl.write(wl.cast(wl.elementwise(wg.i32, wl.elementwise(math.hypot, root, 4.0)), wl.f32), y)

    y = np.zeros(2, np.float32)
    kernel(np.float32([-1, 10]), y)
    assert y.tolist() == [int(math.hypot(2, 4)), int(math.hypot(10**0.5, 4))]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("lambda x: x + wg.thread_id()", "cannot ask for a thread's position"),
        ("def f(x):\n    wg.barrier()\n    return x", "cannot work with other threads"),
        ("def f(x):\n    y = x\n    return z", "`z` is not defined, on line 3 of the function's text"),
    ],
)
def test_mistakes_in_the_text_of_a_function(text, message):
    def kernel(x: wl.Memory[N, wl.f32]):
        wl.write(wl.elementwise(text, wl.read(x)), x)

    with pytest.raises(wg.CompileError, match=message) as caught:
        wl.wave(kernel).compile()
    assert caught.value.line == kernel.__code__.co_firstlineno + 1
