"""Reductions, scans and products cover their whole dimension, and no padding."""

import numpy as np
import pytest
from tile_support import B, Column, K, M, Matrix, N, Row, close, gemm_of, instructions, normal, run

import wave_gpu.lang as wl

REDUCTIONS = [(wl.sum, np.sum), (wl.max, np.max), (wl.min, np.min)]


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.float64, np.int32, np.uint8, np.int64])
@pytest.mark.parametrize("axis", [0, 1])
def test_reductions_ignore_padding(device, axis, dtype):
    gone, kept = (M, N) if axis == 0 else (N, M)
    wide = np.float64 if dtype is np.float64 else np.float32

    @wl.wave([wl.WorkgroupConstraint(M, 8, 0), wl.WorkgroupConstraint(N, 16, 1)])
    def kernel(x: wl.Memory[M, N, dtype], out: wl.Memory[3, kept, wide]):
        # The padding of this is 100, and that of the next 0: both are outside the data.
        flipped = 100 - wl.read(x)
        for row, found in enumerate(
            [wl.sum(flipped, dim=gone), wl.max(flipped, dim=gone), wl.min(wl.read(x), dim=gone)]
        ):
            wl.write(found, out, at={3: row})

    x = np.random.default_rng(0).integers(50, 100, (21, 37)).astype(dtype)
    expected = [(100 - x).sum(axis), (100 - x).max(axis), x.min(axis)]
    np.testing.assert_array_equal(run(kernel, x, shape=(3, x.shape[1 - axis]), dtype=wide), expected)


@pytest.mark.parametrize(("reduce", "reference"), REDUCTIONS)
def test_init_and_several_dimensions(device, reduce, reference):
    @wl.wave
    def kernel(x: wl.Memory[B, M, N, wl.f32], init: Column, out: Column):
        wl.write(reduce(wl.read(x), wl.read(init), dim=[B, N]), out)

    x, init = normal(3, 9, 5), 3 * normal(9)
    close(run(kernel, x, init, shape=(9,)), reference([reference(x, (0, 2)), init], 0))


def test_a_sum_of_everything(device):
    @wl.wave
    def kernel(x: Matrix, out: wl.Memory[wl.f32]):
        wl.write(wl.sum(wl.read(x) > 0) + wl.sum(wl.Register[M, N, wl.f32](0.5)), out)

    x = normal(11, 13)
    assert run(kernel, x, shape=()) == (x > 0).sum() + 71.5


def test_halves_are_summed_in_f32(device):
    @wl.wave
    def kernel(x: wl.Memory[N, wl.f16], out: wl.Memory[wl.f32]):
        wl.write(wl.sum(wl.read(x), wl.scalar(0, wl.f32)), out)

    assert run(kernel, np.full(2051, 33, np.float16), shape=()) == 2051 * 33


def test_an_empty_dimension(device):
    @wl.wave
    def kernel(x: Matrix, out: Column):
        wl.write(wl.sum(wl.read(x) + 1, 5.0, dim=N), out)

    assert run(kernel, normal(2, 0), shape=(2,)).tolist() == [5, 5]
    assert run(kernel, normal(0, 2), shape=(0,)).tolist() == []


@pytest.mark.parametrize("axis", [0, 1])
def test_cumsum(device, axis):
    @wl.wave([wl.WorkgroupConstraint(M, 4, 0), wl.WorkgroupConstraint(N, 4, 1)])
    def kernel(x: wl.Memory[M, N, wl.i32], out: wl.Memory[M, N, wl.i32]):
        wl.write(wl.cumsum(wl.read(x), 10, dim=[M, N][axis]), out)

    x = np.arange(19 * 45, dtype=np.int32).reshape(19, 45)
    np.testing.assert_array_equal(run(kernel, x, shape=x.shape, dtype=np.int32), 10 + x.cumsum(axis))


@pytest.mark.parametrize(("dtype", "total"), [(np.float16, np.float32), (np.int8, np.int32), (np.float64, np.float64)])
@pytest.mark.parametrize("batch", [1, 2])
def test_batched_mma_of_computed_operands(device, batch, dtype, total):
    @wl.wave([wl.WorkgroupConstraint(B, batch), wl.WorkgroupConstraint(M, 16)])
    def kernel(a: wl.Memory[B, M, K, dtype], b: wl.Memory[K, N, dtype], c: wl.Memory[B, M, N, total]):
        wl.write(wl.mma(wl.read(a) + 1, wl.read(b) - 2, wl.Register[B, M, N, total](3)), c)

    random = np.random.default_rng(0)
    a, b = random.integers(-5, 6, (3, 18, 21)), random.integers(-5, 6, (21, 10))
    c = run(kernel, a.astype(dtype), b.astype(dtype), shape=(3, 18, 10), dtype=total)
    np.testing.assert_array_equal(c, (a + 1) @ (b - 2) + 3)


def test_padding_is_masked_only_where_it_is_not_zero():
    @wl.wave([wl.TilingConstraint(N, 32)])
    def kernel(x: Matrix, out: Column):
        @wl.iterate(N, [wl.Register[M, wl.f32](0)])
        def total(before):
            part = wl.read(x)
            return wl.sum(part * part, before, dim=N) + wl.sum(wl.exp(part), dim=N) + wl.max(part, dim=N)

        wl.write(total, out)

    assert len(instructions(kernel.compile(), "tile_pad")) == 2
    assert not instructions(kernel.compile(subs={N: 96}), "tile_pad")
    gemm = gemm_of(wl.f16).compile()
    assert not instructions(gemm, "tile_pad") and not instructions(gemm, "tile_map")
    assert [load.count("%") for load in instructions(gemm, "tile_load")] == [3, 3]


@pytest.mark.parametrize(("reduce", "reference"), REDUCTIONS)
def test_atomics_combine_a_split_reduction(device, reduce, reference):
    atomic = {wl.sum: wl.atomic_add, wl.max: wl.atomic_max, wl.min: wl.atomic_min}[reduce]

    @wl.wave
    def kernel(x: wl.Memory[N, wl.i32], out: wl.Memory[wl.i32]):
        atomic(reduce(wl.read(x) - 7, dim=N), out)

    x, out = np.random.default_rng(0).integers(-999, 999, 70001).astype(np.int32), np.array(5, np.int32)
    kernel(x, out)
    assert out == reference([5, reference(x - 7)])


def test_split_k(device):
    @wl.wave([wl.WorkgroupConstraint(K, 48), wl.TilingConstraint(K, 32), wl.WorkgroupConstraint(M, 16)])
    def kernel(a: wl.Memory[M, K, wl.f32], b: wl.Memory[N, K, wl.f32], bias: Row, c: Matrix):
        @wl.iterate(K, [wl.Register[M, N, wl.f32](0)])
        def product(total):
            return wl.mma(wl.read(a), wl.read(b), total)

        wl.atomic_add(product * 2, c)
        wl.atomic_add(wl.read(bias), c)

    a, b, bias, c = normal(20, 150), normal(9, 150), normal(9), np.zeros((20, 9), np.float32)
    kernel(a, b, bias, c)
    close(c, 2 * a @ b.T + bias, 1e-4)
    assert len(instructions(kernel.compile(), "tile_group")) == 2


@pytest.mark.parametrize(
    "finish",
    [lambda x: wl.sum(x, 1.0), lambda x: wl.sum(x) * wl.sum(x), lambda x: wl.max(x), lambda x: 100 / wl.sum(x)],
    ids=["init", "square", "max", "divisor"],
)
def test_parts_that_an_atomic_cannot_combine_are_not_split(device, finish):
    def kernel(x: Row, out: wl.Memory[wl.f32]):
        wl.atomic_add(finish(wl.read(x)), out)

    results = [np.zeros((), np.float32), np.zeros((), np.float32)]
    for tile, out in zip([16, 128], results, strict=True):
        wl.wave([wl.WorkgroupConstraint(N, tile)])(kernel)(np.arange(100, dtype=np.float32) % 5, out)
    assert results[0] == results[1] and results[0] in (201, 40000, 4, 0.5)


def test_parts_do_not_return_to_their_own_dimension(device):
    @wl.wave([wl.WorkgroupConstraint(N, 16), wl.TilingConstraint(N, 4)])
    def numbered(out: Row):
        @wl.iterate(N, [0])
        def _(before):
            wl.write(before + wl.self_index(N) - wl.tile_start(N), out)
            return before + wl.tile_size(N)

    @wl.wave([wl.WorkgroupConstraint(N, 16)])
    def spread(x: Row, out: Row):
        wl.atomic_add(wl.sum(wl.read(x)), out)

    out = run(numbered, shape=(40,))
    spread(np.ones(40, np.float32), out)
    assert out.tolist() == list(range(40, 80))


def test_each_workgroup_may_write_its_own_part(device):
    @wl.wave([wl.WorkgroupConstraint(N, 24, 0)])
    def kernel(x: Row, out: Column):
        wl.write(wl.sum(wl.read(x)), out, at=[wl.WORKGROUP_0])

    x = normal(100)
    close(run(kernel, x, shape=(5,)), np.add.reduceat(x, range(0, 100, 24)))


@pytest.mark.parametrize("length", [32, 37])
def test_an_extreme_of_nans_does_not_depend_on_padding(emulator, length):
    @wl.wave
    def kernel(x: wl.Memory[N, wl.f32], y: wl.Memory[2, wl.f32]):
        wl.write(wl.nanmax(wl.read(x)), y, at=[0])
        wl.write(wl.nanmin(wl.read(x)), y, at=[1])

    assert run(kernel, np.full(length, np.nan, np.float32), shape=(2,)).tolist() == [-np.inf, np.inf]


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_an_extreme_keeps_a_nan(device, dtype):
    @wl.wave
    def kernel(x: wl.Memory[M, N, dtype], out: wl.Memory[5, M, dtype]):
        for row, reduce in enumerate([wl.max, wl.min, wl.nanmax, wl.nanmin]):
            wl.write(reduce(wl.read(x), dim=N), out, at={5: row})
        wl.write(wl.max(wl.read(x), 1, dim=N), out, at={5: 4})

    x = normal(4, 70, dtype=dtype)
    x[0, 0] = x[2, 69] = np.nan
    expected = [x.max(1), x.min(1), np.nanmax(x, 1), np.nanmin(x, 1), x.max(1, initial=1)]
    np.testing.assert_array_equal(run(kernel, x, shape=(5, 4), dtype=dtype), expected)


@pytest.mark.parametrize("tile", [16, 128])
def test_an_atomic_extreme_skips_a_nan_however_it_is_split(device, tile):
    @wl.wave([wl.WorkgroupConstraint(N, tile)])
    def kernel(x: Row, out: wl.Memory[wl.f32]):
        wl.atomic_max(wl.max(wl.read(x)), out)

    x, out = np.arange(100, dtype=np.float32), np.zeros((), np.float32)
    x[98] = np.nan
    kernel(x, out)
    assert out == 99


@pytest.mark.parametrize("dtype", [np.uint16, np.int32, np.uint32])
def test_sums_of_integers_have_64_bits(device, dtype):
    @wl.wave
    def kernel(x: wl.Memory[N, dtype], sums: wl.Memory[N, wl.i64], total: wl.Memory[wl.i64]):
        wl.write(wl.cumsum(wl.read(x)), sums)
        wl.write(wl.sum(wl.read(x), 5), total)

    @wl.wave
    def looped(x: wl.Memory[N, dtype], total: wl.Memory[wl.i64]):
        wl.write(wl.iterate(N, [0])(lambda before: wl.sum(wl.read(x), before)), total)

    x, sums = np.full(70_000, np.iinfo(dtype).max, dtype), np.zeros(300, np.int64)
    assert run(kernel, x[:300], sums, shape=(), dtype=np.int64) == x[:300].sum() + 5
    np.testing.assert_array_equal(sums, x[:300].cumsum())
    assert run(looped, x, shape=(), dtype=np.int64) == x.sum()
