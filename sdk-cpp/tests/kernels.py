"""The kernels that the C and C++ tests launch."""

import wave_gpu as wg


@wg.kernel
def axpy(factor: wg.f32, x: wg.f32[:], y: wg.f32[:], n: wg.u32):
    i = wg.thread_id()
    if i < n:
        y[i] += factor * x[i]


@wg.kernel
def shift(values: wg.i64[:], down: wg.i32, up: wg.u64):
    values[wg.thread_id()] += wg.i64(up) + down


@wg.kernel(threads=(4, 4))
def number(grid: wg.i32[:, :]):
    grid[wg.thread_id(1), wg.thread_id(0)] = 10 * wg.thread_id(1) + wg.thread_id(0)
