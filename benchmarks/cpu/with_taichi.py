# mypy: ignore-errors
"""The rows as Taichi's kernels, on one thread of the CPU, with its default fast maths."""

import taichi as ti
from problems import BLOCK, STEPS, Call

ti.init(ti.cpu, cpu_max_num_threads=1, offline_cache=False)
Array = ti.types.ndarray()
ROWS = {}


def row(function):
    kernel = ti.kernel(function)
    ROWS[function.__name__] = lambda *arrays: Call(lambda: kernel(*arrays), lambda: arrays[-1])


@row
def elementwise(x: Array, y: Array, out: Array):
    for i in out:
        out[i] = 2.5 * x[i] + y[i]


@row
def stencil(u: Array, out: Array):
    for i, j in ti.ndrange((1, u.shape[0] - 1), (1, u.shape[1] - 1)):
        out[i, j] = u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1] - 4 * u[i, j]


@row
def mandelbrot(reals: Array, imaginaries: Array, out: Array):
    for i, j in out:
        real, imaginary = reals[j], imaginaries[i]
        x, y, steps = 0.0, 0.0, 0
        while steps < STEPS and x * x + y * y <= 4:
            x, y = x * x - y * y + real, 2 * x * y + imaginary
            steps += 1
        out[i, j] = steps


@row
def gather(points: Array, near: Array, out: Array):
    for i in out:
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        total = 0.0
        for k in range(near.shape[1]):
            j = near[i, k]
            dx, dy, dz = points[j, 0] - x, points[j, 1] - y, points[j, 2] - z
            total += 1 / ti.sqrt(dx * dx + dy * dy + dz * dz + 0.01)
        out[i] = total


@ti.func
def weights(x):
    return ti.Vector([0.5 * (1.5 - x) ** 2, 0.75 - (x - 1) ** 2, 0.5 * (x - 0.5) ** 2])


@row
def scatter(points: Array, grid: Array):
    for p in range(points.shape[0]):
        top, left = int(points[p, 0] - 0.5), int(points[p, 1] - 0.5)
        down, across = weights(points[p, 0] - top), weights(points[p, 1] - left)
        for i, j in ti.static(ti.ndrange(3, 3)):
            grid[top + i, left + j] += down[i] * across[j]


@row
def maths(x: Array, out: Array):
    for i in out:
        out[i] = ti.exp(-x[i]) * ti.sin(x[i]) + ti.log(x[i])


@row
def reduction(x: Array, out: Array):
    for block in out:
        total = 0.0
        for t in range(BLOCK):
            total += x[block * BLOCK + t]
        out[block] = total


@row
def bodies(points: Array, out: Array):
    for i in out:
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        total = ti.f64(0.0)
        for j in range(points.shape[0]):
            dx, dy, dz = points[j, 0] - x, points[j, 1] - y, points[j, 2] - z
            total += 1 / ti.sqrt(dx * dx + dy * dy + dz * dz + 0.01)
        out[i] = total


@row
def sparse(starts: Array, columns: Array, values: Array, x: Array, out: Array):
    for i in out:
        total = 0.0
        for k in range(starts[i], starts[i + 1]):
            total += values[k] * x[columns[k]]
        out[i] = total


@row
def histogram(pixels: Array, counts: Array):
    for i in pixels:
        counts[int(pixels[i])] += 1
