"""An effect that lacks a split dimension happens in every workgroup if it depends on that dimension."""

import itertools
import re

import numpy as np
import pytest
from tile_support import B, N, normal

import wave_gpu.lang as wl

T, FIRST, LENGTH = wl.sym.T, wl.sym.FIRST, wl.sym.LENGTH
Bounds, Packed = wl.Memory[B, wl.i32], wl.Memory[T, wl.f32]
ENDS = np.int32([0, 2, 2, 5, 9])
SCALES = np.float32([1, 2, 3, 4])


def test_ragged_sequences_are_all_written(device):
    @wl.wave([wl.WorkgroupConstraint(B, 1, 0)])
    def double(lo: wl.Memory[B, wl.i32], hi: wl.Memory[B, wl.i32], x: wl.Memory[T, wl.f32], y: wl.Memory[T, wl.f32]):
        @wl.iterate(T, start=wl.read(lo), end=wl.read(hi), init_args=[])
        def rows():
            wl.write(2 * wl.read(x), y)

    ends, y = np.int32([0, 2, 5, 9]), np.zeros(9, np.float32)
    double(ends[:-1], ends[1:], np.ones(9, np.float32), y)
    assert (y == 2).all()


def add(value, y, mask=None):
    wl.atomic_add(value, y, mask=mask)


def by_bounds(store, lo, hi, value, y):
    wl.iterate(T, start=lo, end=hi)(lambda: store(value(), y))


def by_until(store, lo, hi, value, y):
    wl.iterate(T, start=lo, until=hi)(lambda: store(value(), y, mask=wl.self_index(T) < hi))


def by_size(store, lo, hi, value, y):
    @wl.conditional(True)
    def _():
        wl.set_symbol(FIRST, lo)
        wl.set_symbol(T, hi)
        wl.iterate(T, start=FIRST)(lambda: store(value(), y))


def by_mask(store, lo, hi, value, y):
    store(value(), y, mask=(wl.self_index(T) >= lo) & (wl.self_index(T) < hi))


def by_symbols_in_a_mask(store, lo, hi, value, y):
    wl.set_symbol(FIRST, lo)
    wl.set_symbol(LENGTH, hi - lo)
    store(value(), y, mask=(wl.self_index(T) >= FIRST) & (wl.self_index(T) < FIRST + LENGTH))


def by_condition(store, lo, hi, value, y):
    wl.set_symbol(FIRST, lo)
    wl.set_symbol(LENGTH, hi - lo)
    within = wl.self_index(T) - FIRST
    wl.conditional((within >= 0) & (within < LENGTH))(lambda: store(value(), y))


def by_while(store, lo, hi, value, y):
    wl.set_symbol(LENGTH, hi)

    @wl.iterate(N, start=lo, condition=N < LENGTH)
    def _():
        store(value(), y, mask=wl.self_index(T) == N)
        wl.set_symbol(N, N + 1)


@pytest.mark.parametrize("constraints", [[], [wl.WorkgroupConstraint(B, 1, 0)]], ids=["automatic", "given"])
@pytest.mark.parametrize("store", [wl.write, add])
@pytest.mark.parametrize("way", [by_bounds, by_until, by_size, by_mask, by_symbols_in_a_mask, by_condition, by_while])
def test_each_way_to_say_a_sequence(device, way, store, constraints):
    @wl.wave(constraints)
    def kernel(lo: Bounds, hi: Bounds, scales: wl.Memory[B, wl.f32], x: Packed, y: Packed, z: Packed):
        way(store, wl.read(lo), wl.read(hi), lambda: wl.read(x), y)
        way(store, wl.read(lo), wl.read(hi), lambda: wl.read(x) * wl.read(scales), z)

    x, (y, z) = normal(9), np.zeros((2, 9), np.float32)
    kernel(ENDS[:-1], ENDS[1:], SCALES, x, y, z)
    np.testing.assert_array_equal([y, z], [x, x * SCALES.repeat(np.diff(ENDS))])


def test_a_symbol_in_an_index(device):
    @wl.wave
    def mark(places: Bounds, y: wl.Memory[T, N, wl.f32]):
        wl.set_symbol(FIRST, wl.read(places))
        wl.write(1, y, at={T: FIRST})

    y = np.zeros((6, 3), np.float32)
    mark(np.int32([4, 1, 2]), y)
    assert y.T.tolist() == [[0, 1, 1, 0, 1, 0]] * 3


def test_what_each_sequence_finds_is_added_and_the_rest_happens_once(device):
    @wl.wave
    def kernel(lo: Bounds, hi: Bounds, x: Packed, out: wl.Memory[3, wl.f32]):
        total = wl.iterate(T, [0.0], start=wl.read(lo), end=wl.read(hi))(lambda before: wl.sum(wl.read(x), before))
        wl.atomic_add(total * total, out, at=[0])
        wl.atomic_add(1, out, at=[2])

        @wl.conditional(total > 0)
        def _():
            wl.atomic_add(1, out, at=[1])

    x, out = np.arange(9, dtype=np.float32), np.zeros(3, np.float32)
    kernel(ENDS[:-1], ENDS[1:], x, out)
    assert out.tolist() == [sum(x[lo:hi].sum() ** 2 for lo, hi in itertools.pairwise(ENDS)), 3, 1]
    out[:] = 0
    kernel(ENDS[:0], ENDS[:0], x, out)
    assert out.tolist() == [0, 0, 1]


def test_sequences_cannot_write_their_own_values_to_one_place(device):
    @wl.wave
    def kernel(hi: Bounds, x: Packed, out: wl.Memory[wl.f32]):
        wl.write(wl.iterate(T, [0.0], end=wl.read(hi))(lambda before: wl.sum(wl.read(x), before)), out)

    x, out = np.ones(9, np.float32), np.zeros((), np.float32)
    kernel(np.int32([4]), x, out)
    assert out == 4
    with pytest.raises(ValueError, match="B is 2, but each position along B writes its own value to the same place"):
        kernel(np.int32([4, 5]), x, out)


@pytest.mark.parametrize("tile", [4, 64])
def test_asking_for_a_position_repeats_only_what_depends_on_it(device, tile):
    @wl.wave([wl.WorkgroupConstraint(T, tile)])
    def kernel(y: Packed, calls: wl.Memory[wl.i32], covered: wl.Memory[wl.i32]):
        wl.write(1, y)
        wl.atomic_add(1, calls)
        wl.atomic_add(wl.minimum(T - wl.tile_start(T), wl.tile_size(T)), covered)

    calls, covered = np.zeros((), np.int32), np.zeros((), np.int32)
    kernel(normal(30), calls, covered)
    assert (calls, covered) == (1, 30)


def test_the_rows_of_a_grouped_product_are_loaded_with_no_bound_of_their_own():
    """TMA takes only the array's."""

    @wl.wave
    def kernel(lo: Bounds, hi: Bounds, x: wl.Memory[T, N, wl.f16], w: wl.Memory[B, N, wl.f16], y: Packed):
        @wl.iterate(T, start=wl.read(lo), end=wl.read(hi))
        def _():
            wl.write(wl.mma(wl.read(x), wl.read(w), wl.Register[T, wl.f32](0.0)), y)

    x, w, y = normal(9, 8, dtype=np.float16), normal(4, 8, dtype=np.float16), np.zeros(9, np.float32)
    kernel(ENDS[:-1], ENDS[1:], x, w, y)
    np.testing.assert_allclose(y, (np.float32(x) * w.repeat(np.diff(ENDS), 0)).sum(1), atol=1e-5)
    assert re.search(r"tile_load x\[T\(%\w+\),", kernel.compile().asm)
