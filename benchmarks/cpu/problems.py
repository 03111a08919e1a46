"""The inputs of each row, and its result by NumPy. Every program takes those inputs, and then its output."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

STEPS = 256
GRID = 256
BLOCK = 256


class Problem(NamedTuple):
    inputs: list[Array]
    expected: Array
    chaotic: float = 0.0
    """The share of elements that may differ, where a peer's fused arithmetic sends an orbit elsewhere."""


class Call(NamedTuple):
    run: Callable[[], object]
    result: Callable[[], Array]


Setup: TypeAlias = Callable[..., Call]


def floats(*shape: int, seed: int = 0) -> Array:
    return np.random.default_rng(seed).random(shape, np.float32)


def elementwise() -> Problem:
    x, y = floats(2, 1 << 22)
    return Problem([x, y], 2.5 * x + y)


def stencil() -> Problem:
    u = floats(2048, 2048)
    out = np.zeros_like(u)
    out[1:-1, 1:-1] = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * u[1:-1, 1:-1]
    return Problem([u], out)


def mandelbrot() -> Problem:
    reals, imaginaries = (np.linspace(low, low + 3, 768, dtype=np.float32) for low in (-2, -1.5))
    x, y = np.zeros((2, 768, 768), np.float32)
    steps, is_inside = np.zeros(x.shape, np.int32), np.ones(x.shape, bool)
    with np.errstate(all="ignore"):
        for _ in range(STEPS):
            is_inside &= x * x + y * y <= 4
            x, y = x * x - y * y + reals, 2 * x * y + imaginaries[:, None]
            steps += is_inside
    return Problem([reals, imaginaries], steps, chaotic=0.01)


def gather() -> Problem:
    count = 1 << 16
    points = floats(count, 3)
    near = (np.arange(count)[:, None] + np.random.default_rng(1).integers(1, 512, (count, 32))) % count
    squares = ((points[near] - points[:, None]) ** 2).sum(-1)
    return Problem([points, near.astype(np.int32)], (1 / np.sqrt(squares + np.float32(0.01))).sum(1))


def scatter() -> Problem:
    points = 1 + floats(1 << 18, 2) * (GRID - 3)
    cells, grid = (points - np.float32(0.5)).astype(np.int32), np.zeros((GRID, GRID))
    for i, j in np.ndindex(3, 3):
        distances = abs(cells + np.array([i, j]) - points)
        weights = np.where(distances < 0.5, 0.75 - distances**2, 0.5 * (1.5 - distances) ** 2)
        np.add.at(grid, (cells[:, 0] + i, cells[:, 1] + j), weights.prod(1))
    return Problem([points], grid.astype(np.float32))


def maths() -> Problem:
    x = floats(1 << 20) * 8 + np.float32(0.1)
    return Problem([x], np.exp(-x) * np.sin(x) + np.log(x))


def reduction() -> Problem:
    x = floats(1 << 22)
    return Problem([x], x.reshape(-1, BLOCK).sum(1))


def gemm() -> Problem:
    a, b = floats(2, 1024, 1024)
    return Problem([a, b], (a.astype(np.float64) @ b).astype(np.float32))


def bodies() -> Problem:
    points = floats(2048, 3).astype(np.float64)
    return Problem([points], (1 / np.sqrt(((points - points[:, None]) ** 2).sum(-1) + 0.01)).sum(1))


def sparse() -> Problem:
    rng, rows = np.random.default_rng(0), 1 << 16
    starts = np.cumsum([0, *rng.integers(1, 32, rows)]).astype(np.int32)
    columns, values, x = rng.integers(0, rows, starts[-1], np.int32), floats(starts[-1]), floats(rows, seed=1)
    return Problem([starts, columns, values, x], np.add.reduceat(values * x[columns], starts[:-1]))


def histogram() -> Problem:
    pixels = np.random.default_rng(0).integers(0, 256, 1 << 22, np.uint8)
    return Problem([pixels], np.bincount(pixels).astype(np.int32))


PROBLEMS = {
    each.__name__: each
    for each in (elementwise, stencil, mandelbrot, gather, scatter, maths, reduction, gemm, bodies, sparse, histogram)
}
