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


def product_of(dtype, total=wl.i32, constraints=GRID):
    @wl.wave(constraints)
    def product(a: wl.Memory[M, K, dtype], b: wl.Memory[N, K, dtype], c: wl.Memory[M, N, total]):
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
