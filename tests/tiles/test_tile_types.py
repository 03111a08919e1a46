"""Kernels for several element types, bitcasts between widths, and random numbers."""

from typing import TypeVar

import numpy as np
import pytest
from tile_support import K, M, N, blank, close, normal, run

import wave_gpu as wg
import wave_gpu.lang as wl

T, Float = TypeVar("T"), TypeVar("Float", wl.f16, wl.f32)


@wl.wave([wl.WorkgroupConstraint(N, wl.sym.BLOCK)], subs={"BLOCK": 8})
def scaled(factor: T, x: wl.Memory[N, T], y: wl.Memory[N, T]):
    wl.write(wl.cast(wl.read(x) * factor, T) + wl.Register[N, x.dtype](1), y)


@pytest.mark.parametrize("dtype", [wl.i8, wl.i64, wl.f16, wl.bf16, wl.f32])
def test_each_call_decides_the_type(device, dtype):
    x, y = wg.array(np.arange(20), dtype), wg.zeros(20, dtype)
    scaled(3, x, y=y)
    np.testing.assert_array_equal(y.numpy(), 3 * np.arange(20) + 1)
    assert f"x, {dtype}[:]" in scaled.compile(subs={T: dtype, "BLOCK": 8}).asm


def test_a_tuned_kernel_serves_each_type(device):
    tuned = wg.autotune(BLOCK=[8])(scaled)
    for dtype in np.int32, np.float32:
        np.testing.assert_array_equal(run(tuned, 2, np.ones(3, dtype), shape=(3,), dtype=dtype), [3, 3, 3])


def test_types_that_do_not_suit_are_refused():
    @wl.wave
    def clear(x: wl.Memory[N, Float]):
        wl.write(0, x)

    with pytest.raises(TypeError, match="Float is one of f16, f32, not i32"):
        clear(np.zeros(1, np.int32))
    with pytest.raises(TypeError, match="argument 'y' must be a 1-d array of f32"):
        scaled(1, normal(2), normal(2, dtype=np.float16))
    with pytest.raises(TypeError, match="takes its types from 'x', so each must be an array"):
        scaled(1, 2, 3)


@pytest.mark.parametrize(("wide", "narrow"), [("i4", "i1"), ("f4", "f2"), ("u8", "u1"), ("f8", "i4"), ("i2", "u1")])
def test_a_bitcast_is_a_view_as_in_numpy(device, wide, narrow):
    wide, narrow = np.dtype(wide), np.dtype(narrow)
    ratio = wide.itemsize // narrow.itemsize

    @wl.wave
    def split(x: wl.Memory[M, N, wide], y: wl.Memory[M, ratio * N, narrow]):
        wl.write(wl.bitcast(wl.read(x), narrow), y)

    @wl.wave
    def join(y: wl.Memory[M, ratio * N, narrow], x: wl.Memory[M, N, wide]):
        wl.write(wl.bitcast(wl.read(y), wide), x)

    # No byte makes a NaN, whose bits a device may change.
    x = (np.random.default_rng(0).integers(0, 256, (3, 11 * wide.itemsize), np.uint8) & 0xBF).view(wide)
    assert run(split, x, shape=(3, 11 * ratio), dtype=narrow).tobytes() == x.tobytes()
    assert run(join, x.view(narrow), shape=x.shape, dtype=wide).tobytes() == x.tobytes()


def test_packed_weights_follow_a_loop(device):
    @wl.wave([wl.TilingConstraint(K, 16)])
    def kernel(x: wl.Memory[M, K, wl.f32], packed: wl.Memory[N, K / 4, wl.i32], y: wl.Memory[M, N, wl.f32]):
        @wl.iterate(K, [wl.Register[M, N, wl.f32](0.0)])
        def product(total):
            return wl.mma(wl.read(x), wl.f32(wl.bitcast(wl.read(packed), wl.i8)), total)

        wl.write(product, y)

    x, weights = normal(3, 40), np.random.default_rng(0).integers(-128, 128, (5, 40), np.int8)
    close(run(kernel, x, weights.view(np.int32), shape=(3, 5)), x @ weights.T, 1e-3)


def test_random_tiles_are_what_threads_draw(device):
    @wl.wave
    def tiles(seed: int, even: wl.Memory[M, N, wl.f32], bell: wl.Memory[M, N, wl.f32], bits: wl.Memory[M, N, wl.u32]):
        for draw, out in (wl.rand, even), (wl.randn, bell), (wl.randint, bits):
            wl.write(draw(seed, wl.self_index(M) * N + wl.self_index(N)), out)

    @wg.kernel
    def threads(seed, even, bell, bits):
        i = wg.thread_id()
        even[i], bell[i], bits[i] = wg.random.uniform(seed, i), wg.random.normal(seed, i), wg.random.bits(seed, i)

    found, expected = ([blank(40, 50, dtype=dtype) for dtype in (np.float32, np.float32, np.uint32)] for _ in "ab")
    tiles(5, *found)
    threads(5, *(each.ravel() for each in expected))
    np.testing.assert_array_equal(found, expected)
    close([found[0].mean(), found[1].mean(), found[1].std()], [0.5, 0, 1], 0.05)
