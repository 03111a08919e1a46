"""Thread-level kernels as their authors first write them, with default settings, beside CUDA C."""

import functools
from collections.abc import Sequence
from typing import Any

import cupy
import numpy as np
from measuring import Row, cuda_peers, kernel_times

import wave_gpu as wg


@wg.kernel
def relax(u: wg.f32[:, :, :], out: wg.f32[:, :, :]) -> None:
    x, y, z = wg.thread_id(0), wg.thread_id(1), wg.thread_id(2)
    depth, height, width = u.shape
    if 0 < x < width - 1 and 0 < y < height - 1 and 0 < z < depth - 1:
        around = u[z, y, x - 1] + u[z, y, x + 1] + u[z, y - 1, x] + u[z, y + 1, x] + u[z - 1, y, x] + u[z + 1, y, x]
        out[z, y, x] = around * 0.125


@wg.kernel
def relax_by_index(u: wg.f32[:, :, :], out: wg.f32[:, :, :]) -> None:
    i, j, k = wg.index()
    depth, height, width = u.shape
    if 0 < i < depth - 1 and 0 < j < height - 1 and 0 < k < width - 1:
        around = u[i, j, k - 1] + u[i, j, k + 1] + u[i, j - 1, k] + u[i, j + 1, k] + u[i - 1, j, k] + u[i + 1, j, k]
        out[i, j, k] = around * 0.125


@wg.kernel
def smooth(values: wg.f32[:], starts: wg.i32[:], neighbours: wg.i32[:], out: wg.f32[:]) -> None:
    i = wg.thread_id()
    total, own = 0.0, values[i]
    for k in range(starts[i], starts[i + 1]):
        gap = values[neighbours[k]] - own
        total += gap * gap
    out[i] = total


@wg.kernel
def decay(values: wg.f32[:], out: wg.f32[:], steps: int) -> None:
    i = wg.thread_id()
    x = values[i]
    for _ in range(steps):
        x = x * 0.999 + 0.5
    out[i] = x


def beside_cuda(
    title: str,
    kernel: Any,
    arrays: list[Any],
    size: tuple[int, ...],
    block: tuple[int, ...],
    scalars: Sequence[int] = (),
) -> Row:
    """The last array is the result, which must be that of CUDA C. A kernel that uses `wg.index()` needs no size."""
    numbers = map(np.int32, (*size[::-1], *scalars))
    name = kernel.__name__.removesuffix("_by_index")
    peer, own_size = cuda_peers().get_function(name), size if name == kernel.__name__ else None
    launches = {
        "CUDA C": functools.partial(peer, tuple(map(wg.cdiv, size, block)), block, (*arrays, *numbers)),
        "WAVE": functools.partial(kernel, *map(wg.from_dlpack, arrays), *scalars, size=own_size),
    }
    results = []
    for launch in launches.values():
        arrays[-1][...] = 0
        launch()
        wg.synchronize()
        results.append(arrays[-1].copy())
    cupy.testing.assert_allclose(*results, rtol=1e-5)
    times = kernel_times(launches)
    return Row(title, times.pop("WAVE"), times)


def stencil(*shape: int, kernel: Any = relax) -> Row:
    u = cupy.random.default_rng(0).random(shape, np.float32)
    title = f"3-D stencil{'' if kernel is relax else ' by index()'}, {' x '.join(map(str, shape))}"
    return beside_cuda(title, kernel, [u, u.copy()], shape[::-1], (32, 8, 1))


def neighbours() -> Row:
    count, random = 1 << 21, np.random.default_rng(0)
    lengths = random.integers(16, 48, count)
    near = np.repeat(np.arange(count), lengths) + random.integers(-500, 500, lengths.sum())
    indices = [np.concatenate([[0], lengths.cumsum()]), near.clip(0, count - 1)]
    values = cupy.asarray(random.random(count, np.float32))
    arrays = [values, *(cupy.asarray(each, np.int32) for each in indices), values.copy()]
    return beside_cuda("a particle's neighbours, 2^21", smooth, arrays, (count,), (256,))


def recurrence() -> Row:
    values = cupy.random.default_rng(0).random(1 << 22, np.float32)
    return beside_cuda("a chain of 2,000 fma, 2^22", decay, [values, values.copy()], values.shape, (256,), [2000])


ROWS = {
    "stencil-512": functools.partial(stencil, 256, 512, 512),
    "stencil-32": functools.partial(stencil, 1024, 2048, 32),
    "stencil-index": functools.partial(stencil, 256, 512, 512, kernel=relax_by_index),
    "neighbours": neighbours,
    "recurrence": recurrence,
}
