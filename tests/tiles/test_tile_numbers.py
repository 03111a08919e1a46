"""Tiles give what Python gives on NumPy arrays."""

import operator
import random

import numpy as np
import pytest
from tile_support import K, M, N, Row, instructions, normal, run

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
