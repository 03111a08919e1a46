"""The rows as plain loops under `numba.njit`, which checks no bounds. Typed constants keep `f32` work in `f32`."""

import math
from collections.abc import Callable

import numba
import numpy as np
from problems import BLOCK, STEPS, Array, Call, Setup

ROWS: dict[str, Setup] = {"gemm": lambda a, b, out: Call(lambda: np.matmul(a, b, out=out), lambda: out)}
f32 = np.float32


def row(function: Callable[..., None]) -> None:
    compiled = numba.njit(function, error_model="numpy")
    ROWS[function.__name__] = lambda *arrays: Call(lambda: compiled(*arrays), lambda: arrays[-1])


@row
def elementwise(x: Array, y: Array, out: Array) -> None:
    for i in range(x.size):
        out[i] = f32(2.5) * x[i] + y[i]


@row
def stencil(u: Array, out: Array) -> None:
    for i in range(1, u.shape[0] - 1):
        for j in range(1, u.shape[1] - 1):
            out[i, j] = u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1] - f32(4) * u[i, j]


@row
def mandelbrot(reals: Array, imaginaries: Array, out: Array) -> None:
    for i, imaginary in enumerate(imaginaries):
        for j, real in enumerate(reals):
            x = y = f32(0)
            steps = 0
            while steps < STEPS and x * x + y * y <= f32(4):
                x, y = x * x - y * y + real, f32(2) * x * y + imaginary
                steps += 1
            out[i, j] = steps


@row
def gather(points: Array, near: Array, out: Array) -> None:
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        total = f32(0)
        for k in range(near.shape[1]):
            j = near[i, k]
            dx, dy, dz = points[j, 0] - x, points[j, 1] - y, points[j, 2] - z
            total += f32(1) / math.sqrt(dx * dx + dy * dy + dz * dz + f32(0.01))
        out[i] = total


@row
def scatter(points: Array, grid: Array) -> None:
    half, one, further, middle = f32(0.5), f32(1), f32(1.5), f32(0.75)
    for p in range(len(points)):
        top, left = int(points[p, 0] - half), int(points[p, 1] - half)
        x, y = points[p, 0] - f32(top), points[p, 1] - f32(left)
        down = (half * (further - x) * (further - x), middle - (x - one) * (x - one), half * (x - half) * (x - half))
        across = (half * (further - y) * (further - y), middle - (y - one) * (y - one), half * (y - half) * (y - half))
        for i in range(3):
            for j in range(3):
                grid[top + i, left + j] += down[i] * across[j]


@row
def maths(x: Array, out: Array) -> None:
    for i in range(x.size):
        out[i] = math.exp(-x[i]) * math.sin(x[i]) + math.log(x[i])


@row
def reduction(x: Array, out: Array) -> None:
    for block in range(out.size):
        total = f32(0)
        for t in range(BLOCK):
            total += x[block * BLOCK + t]
        out[block] = total


@row
def bodies(points: Array, out: Array) -> None:
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        total = 0.0
        for j in range(len(points)):
            dx, dy, dz = points[j, 0] - x, points[j, 1] - y, points[j, 2] - z
            total += 1 / math.sqrt(dx * dx + dy * dy + dz * dz + 0.01)
        out[i] = total


@row
def sparse(starts: Array, columns: Array, values: Array, x: Array, out: Array) -> None:
    for i in range(out.size):
        total = f32(0)
        for k in range(starts[i], starts[i + 1]):
            total += values[k] * x[columns[k]]
        out[i] = total


@row
def histogram(pixels: Array, counts: Array) -> None:
    for pixel in pixels:
        counts[pixel] += 1
