"""Products of 8-bit elements. The sums are exact, so every matrix unit must give NumPy's."""

import itertools

import numpy as np
import pytest
from tile_support import K, M, N

import wave_gpu as wg
import wave_gpu.lang as wl

GRID = [wl.WorkgroupConstraint(M, wl.AUTO), wl.WorkgroupConstraint(N, wl.AUTO)]
ORDERS = list(itertools.product("CF", repeat=2))


def integers(dtype, shape, order="C", seed=0):
    limits = np.iinfo(dtype.dtype)
    values = np.random.default_rng([seed, *shape]).integers(limits.min, limits.max, shape, dtype.dtype, endpoint=True)
    return np.asarray(values, order=order)


def product_of(dtype, total=wl.i32, constraints=GRID, right=None):
    @wl.wave(constraints)
    def product(a: wl.Memory[M, K, dtype], b: wl.Memory[N, K, right or dtype], c: wl.Memory[M, N, total]):
        @wl.iterate(K, init_args=[wl.Register[M, N, total](0)])
        def sums(partial):
            return wl.mma(wl.read(a), wl.read(b), partial)

        wl.write(sums, c)

    return product


def on_device(x, dtype=None):
    """With the same strides."""
    return wg.array(x, dtype) if x.flags.c_contiguous else wg.array(x.T, dtype).T


def check_integers(dtype, m, n, k, orders, constraints=GRID):
    a, b, c = integers(dtype, (m, k), orders[0]), integers(dtype, (n, k), orders[1], 1), wg.empty((m, n), "i32")
    product_of(dtype, constraints=constraints)(on_device(a), on_device(b), c)
    np.testing.assert_array_equal(c.numpy(), a.astype(np.float64) @ b.astype(np.float64).T)


@pytest.mark.parametrize("orders", ORDERS, ids="".join)
def test_any_operand_may_be_transposed(device, orders):
    check_integers(wl.i8, 80, 48, 272, orders)


@pytest.mark.parametrize(("dtype", "m", "n", "k"), [(wl.u8, 64, 32, 96), (wl.i8, 37, 21, 75), (wl.i8, 20, 72, 132)])
def test_ragged_and_unsigned_products_are_exact(device, dtype, m, n, k):
    check_integers(dtype, m, n, k, "CC")


@wl.wave([*GRID, wl.TilingConstraint(K, 128)])
def in_two_bytes(
    high: wl.Memory[M, K, wl.i8], low: wl.Memory[M, K, wl.i8], b: wl.Memory[N, K, wl.i8], c: wl.Memory[M, N, wl.f32]
):
    @wl.iterate(K, init_args=[wl.Register[M, N, wl.f32](0)])
    def sums(partial):
        right = wl.read(b)
        upper = wl.mma(wl.read(high), right, wl.Register[M, N, wl.i32](0))
        return partial + wl.cast(wl.mma(wl.read(low), right, upper * 4), wl.f32)

    wl.write(sums, c)


def test_integer_sums_may_join_a_float_total(device):
    high, low, b = (integers(wl.i8, (rows, 384), seed=seed) // 2 for seed, rows in enumerate([72, 72, 40]))
    c = np.empty((72, 40), np.float32)
    in_two_bytes(high, low, b, c)
    np.testing.assert_array_equal(c, (4 * high.astype(np.int64) + low) @ b.T)


def test_a_product_may_feed_another(device):
    p = wl.sym.P

    @wl.wave([wl.WorkgroupConstraint(M, wl.AUTO)])
    def chain(
        a: wl.Memory[M, K, wl.i8], b: wl.Memory[N, K, wl.i8], v: wl.Memory[p, N, wl.i8], c: wl.Memory[M, p, wl.i32]
    ):
        @wl.iterate(N, init_args=[wl.Register[M, p, wl.i32](0)])
        def sums(partial):
            first = wl.mma(wl.read(a), wl.read(b), wl.Register[M, N, wl.i32](0))
            return wl.mma(wl.cast(first, wl.i8), wl.read(v), partial)

        wl.write(sums, c)

    a, b, v = (integers(wl.i8, shape) for shape in [(70, 64), (144, 64), (32, 144)])
    chain(a, b, v, c := np.empty((70, 32), np.int32))
    np.testing.assert_array_equal(c, (a @ b.T).astype(np.int32) @ v.T)


FLOATS = [(wl.f8e4m3fn, wl.f8e4m3fn), (wl.f8e5m2, wl.f8e4m3fn), (wl.f8e4m3fn, wl.f8e5m2), (wl.f8e5m2, wl.f8e5m2)]


def small(shape, order="C", seed=0):
    return integers(wl.i8, shape, order, seed) >> 5


def check_floats(types, m, n, k, orders, constraints=GRID):
    a, b, c = small((m, k), orders[0]), small((n, k), orders[1], 1), wg.empty((m, n))
    product_of(types[0], wl.f32, constraints, types[1])(on_device(a, types[0]), on_device(b, types[1]), c)
    np.testing.assert_array_equal(c.numpy(), a.astype(np.float64) @ b.astype(np.float64).T)


@pytest.mark.parametrize(("types", "orders"), list(zip(FLOATS, ORDERS, strict=True)), ids=str)
def test_floats_of_either_kind_multiply(device, types, orders):
    check_floats(types, 80, 48, 272, orders)


@pytest.mark.parametrize("dtype", [wl.f8e4m3fn, wl.f8e5m2])
def test_every_float_keeps_its_value(device, dtype):
    bits, c = np.zeros((256, 32), np.uint8), wg.empty((256, 16))
    bits[:, 5] = np.arange(256)
    a = wg.array(bits).view(dtype)
    product_of(dtype, wl.f32)(a, wg.ones((16, 32), dtype), c)
    np.testing.assert_array_equal(c.numpy()[:, 3], a.numpy()[:, 5])


def test_a_long_sum_of_floats_keeps_its_small_terms(device):
    a, c = np.ones((64, 1024), np.float32), wg.empty((64, 64))
    a[:, :128] = 0
    a[:, 0] = 448
    product_of(wl.f8e4m3fn, wl.f32)(*[wg.array(a, wl.f8e4m3fn)] * 2, c)
    assert (c.numpy() == 448**2 + 896).all()


@pytest.mark.parametrize("dtype", [wl.f8e4m3fn, wl.i8])
def test_scales_for_blocks_of_32(device, dtype):
    @wl.wave(GRID)
    def microscaled(
        a: wl.Memory[M, K, dtype],
        a_scale: wl.Memory[M, K / 32, wl.i8],
        b: wl.Memory[N, K, dtype],
        b_scale: wl.Memory[N, K / 32, wl.u8],
        c: wl.Memory[M, N, wl.f32],
    ):
        @wl.iterate(K, init_args=[wl.Register[M, N, wl.f32](0)])
        def sums(partial):
            left, right = (wl.bitcast(wl.read(each), wl.f8e8m0fnu) for each in (a_scale, b_scale))
            return wl.scaled_mma(wl.read(a), left, wl.read(b), right, partial)

        wl.write(sums, c)

    (a, b), c = (small((rows, 160)) for rows in (40, 24)), wg.empty((40, 24))
    a_scale, b_scale = (small((rows, 5), seed=2).astype(int) // 2 for rows in (40, 24))
    biased = (a_scale + 127).astype(np.int8), (b_scale + 127).astype(np.uint8)
    microscaled(wg.array(a, dtype), biased[0], wg.array(b, dtype), biased[1], c)
    np.testing.assert_array_equal(c.numpy(), (a * 2.0 ** a_scale.repeat(32, 1)) @ (b * 2.0 ** b_scale.repeat(32, 1)).T)


def test_other_scales_lose_no_bits(device):
    @wl.wave(GRID)
    def grouped(
        a: wl.Memory[M, K, wl.i8],
        scale: wl.Memory[M, wl.cdiv(K, 24), wl.f32],
        b: wl.Memory[N, K, wl.i8],
        c: wl.Memory[M, N, wl.f32],
    ):
        wl.write(wl.scaled_mma(wl.read(a), wl.read(scale), wl.read(b), 2, wl.Register[M, N, wl.f32](1)), c)

    a, b, scale = small((9, 50)), small((7, 50)), 1001 + small((9, 3)).astype(np.float32)
    grouped(a, scale, b, c := np.empty((9, 7), np.float32))
    np.testing.assert_array_equal(c, (a * scale.repeat(24, 1)[:, :50]) @ (2 * b.T) + 1)


def test_the_scales_of_the_mx_formats(device):
    @wl.wave
    def values(bits: wl.Memory[N, wl.u8], out: wl.Memory[N, wl.f32]):
        wl.write(wl.bitcast(wl.read(bits), wl.f8e8m0fnu), out)

    values(np.arange(256, dtype=np.uint8), out := np.empty(256, np.float32))
    np.testing.assert_array_equal(out, [*2.0 ** np.arange(-127, 128), np.nan])
