"""The rows as WAVE kernels, with bounds checks on."""

import math
from collections.abc import Callable
from typing import Any

from problems import BLOCK, STEPS, Array, Call, Setup

import wave_gpu as wg
from wave_gpu import ops


@wg.kernel
def elementwise(x: wg.f32[:], y: wg.f32[:], out: wg.f32[:]) -> None:
    i = wg.thread_id()
    out[i] = 2.5 * x[i] + y[i]


@wg.kernel
def stencil(u: wg.f32[:, :], out: wg.f32[:, :]) -> None:
    i, j = wg.index()
    if 0 < i < u.shape[0] - 1 and 0 < j < u.shape[1] - 1:
        out[i, j] = u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1] - 4 * u[i, j]


@wg.kernel
def mandelbrot(reals: wg.f32[:], imaginaries: wg.f32[:], out: wg.i32[:, :]) -> None:
    row, column = wg.index()
    real, imaginary = reals[column], imaginaries[row]
    x = y = 0.0
    steps = 0
    while steps < STEPS and x * x + y * y <= 4:
        x, y = x * x - y * y + real, 2 * x * y + imaginary
        steps += 1
    out[row, column] = steps


@wg.kernel
def gather(points: wg.f32[:, :], near: wg.i32[:, :], out: wg.f32[:]) -> None:
    i = wg.thread_id()
    x, y, z = points[i, 0], points[i, 1], points[i, 2]
    total = 0.0
    for k in range(near.shape[1]):
        j = near[i, k]
        dx, dy, dz = points[j, 0] - x, points[j, 1] - y, points[j, 2] - z
        total += 1 / math.sqrt(dx * dx + dy * dy + dz * dz + 0.01)
    out[i] = total


@wg.kernel
def scatter(points: wg.f32[:, :], grid: wg.f32[:, :]) -> None:
    p = wg.thread_id()
    row, column = wg.i32(points[p, 0] - 0.5), wg.i32(points[p, 1] - 0.5)
    x, y = points[p, 0] - row, points[p, 1] - column
    down = (0.5 * (1.5 - x) ** 2, 0.75 - (x - 1) ** 2, 0.5 * (x - 0.5) ** 2)
    across = (0.5 * (1.5 - y) ** 2, 0.75 - (y - 1) ** 2, 0.5 * (y - 0.5) ** 2)
    for i in range(3):
        for j in range(3):
            wg.atomic_add(grid, (row + i, column + j), down[i] * across[j])


@wg.kernel
def maths(x: wg.f32[:], out: wg.f32[:]) -> None:
    i = wg.thread_id()
    out[i] = math.exp(-x[i]) * math.sin(x[i]) + math.log(x[i])


@wg.kernel(threads=BLOCK)
def reduction(x: wg.f32[:], out: wg.f32[:]) -> None:
    sums, t = wg.shared(BLOCK, wg.f32), wg.local_id()
    sums[t] = x[wg.thread_id()]
    half = BLOCK // 2
    while half > 0:
        wg.barrier()
        if t < half:
            sums[t] += sums[t + half]
        half //= 2
    if t == 0:
        out[wg.workgroup_id()] = sums[0]


@wg.kernel
def bodies(points: wg.f64[:, :], out: wg.f64[:]) -> None:
    i = wg.thread_id()
    x, y, z = points[i, 0], points[i, 1], points[i, 2]
    total = 0.0
    for j in range(points.shape[0]):
        dx, dy, dz = points[j, 0] - x, points[j, 1] - y, points[j, 2] - z
        total += 1 / math.sqrt(dx * dx + dy * dy + dz * dz + 0.01)
    out[i] = total


@wg.kernel
def sparse(starts: wg.i32[:], columns: wg.i32[:], values: wg.f32[:], x: wg.f32[:], out: wg.f32[:]) -> None:
    row = wg.thread_id()
    total = 0.0
    for k in range(starts[row], starts[row + 1]):
        total += values[k] * x[columns[k]]
    out[row] = total


@wg.kernel
def histogram(pixels: wg.u8[:], counts: wg.i32[:]) -> None:
    wg.atomic_add(counts, pixels[wg.thread_id()], 1)


def launched(kernel: Callable[..., object], size: Callable[..., Any] = lambda *arrays: arrays[-1].shape) -> Setup:
    return lambda *arrays: Call(lambda: kernel(*arrays, size=size(*arrays)), lambda: arrays[-1])


def gemm(a: Array, b: Array, out: Array) -> Call:
    return Call(lambda: ops.matmul(a, b, out=out), lambda: out)


ROWS: dict[str, Setup] = {
    **{each.__name__: launched(each) for each in (elementwise, stencil, mandelbrot, gather, maths, bodies, sparse)},
    **{each.__name__: launched(each, lambda first, _: len(first)) for each in (scatter, reduction, histogram)},
    "gemm": gemm,
}
