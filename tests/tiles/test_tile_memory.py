"""Mappings, gathers, scatters, masks and atomics."""

import numpy as np
import pytest
from tile_support import Column, K, M, Matrix, N, Row, close, instructions, normal, run

import wave_gpu.lang as wl

i, j = wl.IndexMapping.iterator(0), wl.IndexMapping.iterator(1)
Indices = wl.Memory[M, wl.i32]


def test_a_mapping_that_permutes_and_offsets_is_a_plain_load(device):
    @wl.wave
    def kernel(x: wl.Memory[wl.sym.A, wl.sym.B, wl.f32], y: Matrix):
        wl.write(wl.read(x, mapping=wl.IndexMapping(2, {wl.sym.A: j - 2, wl.sym.B: 3 + i}, {M: i, N: j})), y)

    x = normal(20, 30)
    np.testing.assert_array_equal(run(kernel, x, shape=(33, 25)), np.pad(x, ((2, 3), (0, 6)))[:, 3:].T)
    assert "x[N(" in instructions(kernel.compile(), "tile_load")[0]


def test_a_write_through_an_offset_stops_at_the_dimensions_end(device):
    @wl.wave
    def kernel(x: Row, y: Column):
        wl.write(wl.read(x), y, mapping=wl.IndexMapping(1, {N: i}, {M: i + 2}))
        wl.write(wl.read(x), y, mapping=wl.IndexMapping(1, {N: i}, {M: 2 * i + 8}))

    y = np.zeros(20, np.float32)
    kernel(np.array([1, 2, 3], np.float32), y)
    assert y.tolist() == [0, 0, 1, 2, 3, 0, 0, 0, 1, 0, 2, 0, 3, *[0] * 7]


def test_convolution_as_a_product(device):
    C, W, F = wl.sym.C, wl.sym.W, wl.sym.F
    patches = wl.IndexMapping(2, {C: j // 3, W + 2: i + j % 3}, {W: i, K: j})
    weights = wl.IndexMapping(2, {F: i, C: j // 3, 3: j % 3}, {F: i, K: j})

    @wl.wave(subs={K: C * 3})
    def convolve(x: wl.Memory[C, W + 2, wl.f32], w: wl.Memory[F, C, 3, wl.f32], y: wl.Memory[F, W, wl.f32]):
        @wl.iterate(K, [wl.Register[F, W, wl.f32](0)])
        def total(before):
            return wl.mma(wl.read(x, mapping=patches), wl.read(w, mapping=weights), before)

        wl.write(total, y)

    x, w = normal(7, 42), normal(5, 7, 3)
    expected = np.einsum("cwk,fck->fw", np.lib.stride_tricks.sliding_window_view(x, 3, 1), w)
    close(run(convolve, x, w, shape=(5, 40)), expected)


@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.uint8])
def test_gather(device, dtype):
    rows = wl.IndexMapping(2, {K: wl.IndexMapping.dynamic_val(0), N: j}, {M: i, N: j}, dynamic_val_mappings={M: i})

    @wl.wave
    def kernel(table: wl.Memory[K, N, wl.f32], ids: wl.Memory[M, dtype], y: Matrix):
        wl.write(wl.read(table, mapping=rows, mapping_dynamic_vals=(wl.read(ids),)), y)

    table, ids = normal(10, 13), np.array([3, 9, 0, 3, 10, -1, 2**32 + 1 if dtype is np.int64 else 77]).astype(dtype)
    np.testing.assert_array_equal(run(kernel, table, ids, shape=(7, 13)), [*table[ids[:4]], *np.zeros((3, 13))])


def test_scatter_skips_padding(device):
    scatter = wl.IndexMapping(1, {M: i}, {N: wl.IndexMapping.dynamic_val(0)}, {M: i})

    @wl.wave
    def kernel(x: Column, places: Indices, y: Row):
        wl.write(wl.read(x), y, mapping=scatter, mapping_dynamic_vals=(wl.read(places),))

    y = np.full(6, 9, np.float32)
    kernel(np.array([1, 2, 3, 4, 5], np.float32), np.array([5, 2, 6, -1, 1], np.int32), y)
    assert y.tolist() == [9, 5, 2, 9, 9, 1]


def test_at_and_mask(device):
    @wl.wave
    def kernel(x: wl.Memory[N, N, wl.f32], y: Row):
        n = wl.self_index(N)
        wl.write(wl.read(x, at=[n, n], mask=n % 2 == 0) + 1, y, at={N: N - 1 - n}, mask=n != 2)

    y = np.zeros(5, np.float32)
    kernel(np.arange(25, dtype=np.float32).reshape(5, 5), y)
    assert y.tolist() == [25, 1, 0, 1, 1]


def test_histogram(device):
    @wl.wave
    def kernel(x: Indices, counts: wl.Memory[N, wl.i32], total: wl.Memory[1, wl.i32]):
        wl.atomic_add(1, counts, at=[wl.read(x)])
        wl.atomic_add(wl.Register[M, wl.i32](2), total, mapping=wl.IndexMapping(1, {M: i}, {1: 0}))

    x, counts, total = np.arange(1001, dtype=np.int32) ** 2 % 11, np.zeros(11, np.int32), np.zeros(1, np.int32)
    kernel(x, counts, total)
    np.testing.assert_array_equal(counts, np.bincount(x, minlength=11))
    assert total.tolist() == [2002]


@pytest.mark.parametrize(
    ("atomic", "reference"), [(wl.atomic_add, np.add), (wl.atomic_min, np.minimum), (wl.atomic_max, np.maximum)]
)
def test_an_atomic_gives_the_old_contents(device, atomic, reference):
    @wl.wave
    def kernel(x: Row, target: Row, old: Row):
        wl.write(atomic(wl.read(x), target), old)

    x, target = normal(45), normal(45, seed=1)
    np.testing.assert_array_equal(run(kernel, x, target, shape=(45,)), normal(45, seed=1))
    np.testing.assert_array_equal(target, reference(x, normal(45, seed=1)))


@pytest.mark.parametrize("tile", [4, 64])
def test_an_effect_that_lacks_a_split_dimension_happens_once(device, tile):
    @wl.wave([wl.WorkgroupConstraint(N, tile)])
    def once(x: Row, calls: Column):
        wl.write(wl.read(x) + 1, x)
        wl.atomic_add(1, calls)

    @wl.wave([wl.WorkgroupConstraint(N, tile)])
    def in_place(x: Row, calls: Column):
        wl.write(wl.read(x) + 1, x)
        wl.write(wl.read(calls) + 1, calls)

    x, calls = np.zeros(30, np.float32), np.zeros(3, np.float32)
    once(x, calls)
    in_place(x, calls)
    assert x.tolist() == [2] * 30 and calls.tolist() == [2] * 3
    once(x[:0], calls)
    assert calls.tolist() == [3] * 3


def test_a_workgroups_accesses_are_in_order(device):
    @wl.wave
    def reverse(x: Matrix, scratch: Matrix, y: Matrix):
        wl.write(wl.cumsum(wl.read(x), dim=N), scratch)
        wl.workgroup_barrier()
        wl.fence()
        wl.write(wl.read(scratch, at={N: N - 1 - wl.self_index(N)}), y)

    x = np.ones((3, 300), np.float32)
    np.testing.assert_array_equal(run(reverse, x, x.copy(), shape=x.shape), x.cumsum(1)[:, ::-1])


def test_layouts_and_lengths_that_are_expressions(device):
    @wl.wave
    def kernel(x: wl.Memory[N, wl.f32, wl.MemoryLayout([None])], y: wl.Memory[2 * N + 1, wl.f32]):
        wl.write(wl.read(x) + wl.sum(wl.read(x)), y, at=[2 * wl.self_index(N) + 1])

    y = np.zeros(7, np.float32)
    kernel(np.arange(1, 10, dtype=np.float32), y)
    assert y.tolist() == [0, 7, 0, 8, 0, 9, 0]
