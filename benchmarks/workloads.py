"""The thread-level workloads: the kernels of examples/, inputs that fill a large GPU, and NumPy's answers."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import wave_gpu as wg

sys.path.insert(0, str(Path(__file__).parents[1] / "examples"))

import blur
import histogram
import mandelbrot
import matmul
import nbody
import reduction
import vector_add

ELEMENTS = 2**27


@dataclass
class Workload:
    title: str
    kernel: wg.Kernel
    inputs: list[np.ndarray]
    output: np.ndarray
    """What the last array argument holds before the launch."""
    check: Callable[[np.ndarray], None]
    size: tuple[int, ...]
    workgroup: tuple[int, ...]
    scalars: tuple[float, ...] = ()
    extents: tuple[int, ...] = ()
    """What CUDA C must be told about the arrays. These go before the scalars."""


@wg.kernel
def scale(a: wg.f32[:], out: wg.f32[:]) -> None:
    i = wg.thread_id()
    out[i] = 2 * a[i]


def random(*shape: int) -> np.ndarray:
    return np.random.default_rng().random(shape, np.float32)


def poisoned(*shape: int) -> np.ndarray:
    return np.full(shape, np.nan, np.float32)


def equal_to(expected: np.ndarray) -> Callable[[np.ndarray], None]:
    def check(out: np.ndarray) -> None:
        assert np.array_equal(out, expected)

    return check


def close_at(rows: np.ndarray | slice, expected: np.ndarray, tolerance: float) -> Callable[[np.ndarray], None]:
    def check(out: np.ndarray) -> None:
        assert not np.isnan(out).any()
        assert np.abs(out[rows] - expected).max() <= tolerance * np.abs(expected).max()

    return check


def adding() -> Workload:
    a, b, n = random(ELEMENTS), random(ELEMENTS), ELEMENTS
    return Workload("vector add, 2^27", vector_add.vector_add, [a, b], poisoned(n), equal_to(a + b), (n,), (256,), (n,))


def scaling() -> Workload:
    a, n = random(ELEMENTS), ELEMENTS
    return Workload("2 * a[i], 2^27", scale, [a], poisoned(n), equal_to(2 * a), (n,), (256,), extents=(n,))


def summing() -> Workload:
    a, groups = random(ELEMENTS), reduction.MOST_WORKGROUPS
    check = close_at(slice(None), a.reshape(-1, groups, 256).sum(axis=(0, 2), dtype=np.float64), 1e-5)
    size = (groups * 256,)
    return Workload("reduction, 2^27", reduction.block_sums, [a], poisoned(groups), check, size, (256,), (), a.shape)


def counting() -> Workload:
    data = np.random.default_rng().integers(0, 256, 2 * ELEMENTS, np.uint8)
    check = equal_to(sum(np.bincount(part, minlength=256) for part in data.reshape(256, -1)))
    size, counts = (histogram.MOST_WORKGROUPS * 256,), np.zeros(256, np.uint32)
    return Workload("histogram, 2^28 bytes", histogram.count_bytes, [data], counts, check, size, (256,), (), data.shape)


def multiplying(n: int = 4096) -> Workload:
    a, b, rows = random(n, n), random(n, n), slice(None, None, 63)
    check = close_at(rows, a[rows].astype(np.float64) @ b, 1e-5)
    kernel = matmul.tiled_product
    return Workload(f"tiled matmul, {n}^3", kernel, [a, b], poisoned(n, n), check, (n, n), (16, 16), (), (n, n, n))


def blurring(n: int = 8192) -> Workload:
    image, rows = random(n, n), slice(None, None, 8191 // 63)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(image, 2, mode="edge"), (5, 5))[rows]
    check = close_at(rows, np.einsum("yxij,i,j->yx", windows, blur.WEIGHTS, blur.WEIGHTS), 1e-6)
    return Workload(f"5x5 blur, {n}^2", blur.gaussian, [image], poisoned(n, n), check, (n, n), (32, 8), (), (n, n))


def attracting(n: int = 2**17) -> Workload:
    bodies, rows = random(n, 4), slice(None, None, 4099)
    apart = bodies[None, :, :3].astype(np.float64) - bodies[rows, None, :3]
    pulls = bodies[:, 3:] * apart / (nbody.SOFTENING + (apart**2).sum(axis=2, keepdims=True)) ** 1.5
    check = close_at(rows, pulls.sum(axis=1), 1e-4)
    return Workload("n-body, 2^17", nbody.attract, [bodies], poisoned(n, 3), check, (n,), (256,), (), (n,))


def escaping(n: int = 8192, limit: int = 256) -> Workload:
    rows, step = slice(None, None, 257), (mandelbrot.WIDTH / n, mandelbrot.HEIGHT / n)
    c = mandelbrot.LEFT + step[0] * np.arange(n) + 1j * (mandelbrot.TOP + step[1] * np.arange(n)[rows, None])
    z, expected = np.zeros_like(c), np.zeros(c.shape, np.int32)
    for _ in range(limit):
        inside = np.abs(z) <= 2
        z[inside] = z[inside] ** 2 + c[inside]
        expected += inside

    def check(out: np.ndarray) -> None:
        # Near the set's edge, rounding changes the count.
        assert out.min() > 0
        assert np.mean(out[rows] == expected) > 0.99

    kernel, times = mandelbrot.escape_times, np.zeros((n, n), np.int32)
    return Workload(f"Mandelbrot, {n}^2", kernel, [], times, check, (n, n), (16, 16), (*step, limit), (n, n))


WORKLOADS = {
    "vector-add": adding,
    "scale": scaling,
    "reduction": summing,
    "histogram": counting,
    "tiled-matmul": multiplying,
    "blur": blurring,
    "n-body": attracting,
    "mandelbrot": escaping,
}
