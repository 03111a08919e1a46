"""Kernels whose results rely on where their tiles begin and end. No schedule may change those."""

import numpy as np
import pytest
from tile_support import B, Column, K, M, Matrix, N, Row, blank, close, normal, run

import wave_gpu.lang as wl

SIZES = [24, 128, 4096]


def blocks_of(x, size):
    return [x[..., start : start + size] for start in range(0, x.shape[-1], size)]


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("is_given", [True, False])
def test_a_loop_writes_a_scale_for_each_block(device, size, is_given):
    @wl.wave([wl.TilingConstraint(N, size)] * is_given)
    def quantise(x: Matrix, scaled: Matrix, scales: wl.Memory[M, wl.cdiv(N, size), wl.f32]):
        @wl.iterate(N)
        def _():
            top = wl.max(wl.abs(wl.read(x)), dim=N)
            wl.write(wl.read(x) / top, scaled)
            wl.write(top, scales, at=[wl.self_index(M), wl.tile_start(N) // size])

    x, scaled = normal(5, 2 * size + 7), blank(5, 2 * size + 7)
    tops = np.stack([abs(block).max(1) for block in blocks_of(x, size)], 1)
    np.testing.assert_array_equal(run(quantise, x, scaled, shape=(5, 3)), tops)
    close(scaled, x / tops.repeat(size, 1)[:, : x.shape[1]])


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("reproducible", [False, True])
def test_a_tile_s_own_reduction_is_of_the_size_that_was_given(device, size, reproducible):
    @wl.wave([wl.TilingConstraint(N, size)], reproducible=reproducible)
    def kernel(x: Matrix, out: Column):
        @wl.iterate(N, init_args=[wl.Register[M, wl.f32](0.0)])
        def total(so_far):
            return wl.sum(wl.read(x) / wl.max(wl.read(x), dim=N), so_far, dim=N)

        wl.write(total, out)

    x = abs(normal(5, 2 * size + 7))
    close(run(kernel, x, shape=(5,)), sum(block.sum(1) / block.max(1) for block in blocks_of(x, size)))


def test_a_scan_that_starts_again_in_each_tile(device):
    @wl.wave([wl.TilingConstraint(N, 6)])
    def kernel(x: Row, out: Row):
        wl.iterate(N)(lambda: wl.write(wl.cumsum(wl.read(x)), out))

    x = normal(20)
    close(run(kernel, x, shape=(20,)), np.concatenate([block.cumsum() for block in blocks_of(x, 6)]))


@pytest.mark.parametrize("size", SIZES)
def test_each_workgroup_writes_its_part_of_a_sum(device, size):
    @wl.wave([wl.WorkgroupConstraint(N, size), wl.WorkgroupConstraint(M, wl.AUTO)])
    def parts(x: Matrix, out: wl.Memory[M, B, wl.f32]):
        wl.write(wl.sum(wl.read(x), dim=N), out, at={B: wl.tile_start(N) // size})

    x = normal(3, 2 * size + 7)
    close(run(parts, x, shape=(3, 3)), np.stack([block.sum(1) for block in blocks_of(x, size)], 1), 1e-3)


@pytest.mark.parametrize("size", [8, 24])
@pytest.mark.parametrize("is_given", [True, False])
@pytest.mark.parametrize("is_loop", [True, False])
def test_no_tile_straddles_the_blocks_that_it_reads_scales_for(device, size, is_given, is_loop):
    @wl.wave([(wl.TilingConstraint if is_loop else wl.WorkgroupConstraint)(N, size)] * is_given)
    def kernel(x: Row, scales: wl.Memory[K, wl.f32], out: Row):
        def scale():
            wl.write(wl.read(x) * wl.read(scales, at=[wl.tile_start(N) // size]), out)

        wl.iterate(N)(scale) if is_loop else scale()

    x, scales = normal(9 * size), normal(9)
    close(run(kernel, x, scales, shape=x.shape), x * scales.repeat(size))


def test_a_size_that_no_result_relies_on_stays_a_preference():
    @wl.wave([wl.TilingConstraint(N, 64)])
    def kernel(x: Matrix, scales: wl.Memory[K, wl.f32], out: Matrix):
        @wl.iterate(N, init_args=[wl.Register[M, wl.f32](0.0)] * 2)
        def _(top, total):
            row = wl.read(x) * wl.read(scales, at=[wl.tile_start(N) // 128])
            top = wl.maximum(top, wl.max(row, dim=N))
            wl.write(wl.cumsum(row, total), out)
            return top, total + wl.sum(wl.exp(row - top), dim=N)

    assert "prefer 64" in kernel.compile().asm


def rotated(x):
    return wl.read(x) - wl.read(x, at={N: (wl.self_index(N) + N // 2) % N})


@wl.wave
def rotate_in_place(x: Matrix):
    wl.write(rotated(x), x)


@wl.wave
def rotate(x: Matrix, out: Matrix):
    wl.write(rotated(x), out)


@pytest.mark.parametrize("call", [rotate_in_place, lambda x: rotate(x, x)])
def test_no_automatic_split_makes_a_race_within_one_array(device, call):
    x = normal(5, 4096)
    call(x)
    np.testing.assert_array_equal(x, normal(5, 4096) - np.roll(normal(5, 4096), 2048, 1))


def test_a_move_between_two_arrays_is_still_split(device):
    x = normal(1, 70000)
    np.testing.assert_array_equal(run(rotate, x, shape=x.shape), x - np.roll(x, 35000, 1))
    with pytest.raises(ValueError, match="a workgroup holds all of N"):
        rotate(x, x)
