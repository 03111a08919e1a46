# mypy: ignore-errors
"""The rows as Warp's kernels on the CPU, where it has one thread and no barrier."""

import problems
import warp as wp
from problems import Call

wp.config.quiet = True
wp.config.enable_backward = False
STEPS, BLOCK = wp.constant(problems.STEPS), wp.constant(problems.BLOCK)
Floats, Ints, Floats2, Ints2 = (kind(dtype=dtype) for kind in (wp.array, wp.array2d) for dtype in (float, int))
ROWS = {}


def row(function):
    kernel, sized_by = wp.kernel(function), 0 if function.__name__ in ("scatter", "histogram") else -1

    def setup(*arrays):
        own = [wp.array(each, device="cpu") for each in arrays]
        size = own[-1].shape if sized_by else len(own[0])
        return Call(lambda: wp.launch(kernel, size, own, device="cpu"), own[-1].numpy)

    ROWS[function.__name__] = setup


@row
def elementwise(x: Floats, y: Floats, out: Floats):
    i = wp.tid()
    out[i] = 2.5 * x[i] + y[i]


@row
def stencil(u: Floats2, out: Floats2):
    i, j = wp.tid()
    if i > 0 and i < u.shape[0] - 1 and j > 0 and j < u.shape[1] - 1:
        out[i, j] = u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1] - 4.0 * u[i, j]


@row
def mandelbrot(reals: Floats, imaginaries: Floats, out: Ints2):
    i, j = wp.tid()
    real, imaginary = reals[j], imaginaries[i]
    x, y, steps = wp.float32(0), wp.float32(0), wp.int32(0)
    while steps < STEPS and x * x + y * y <= 4.0:
        following = x * x - y * y + real
        y = 2.0 * x * y + imaginary
        x = following
        steps += 1
    out[i, j] = steps


@row
def gather(points: Floats2, near: Ints2, out: Floats):
    i = wp.tid()
    x, y, z = points[i, 0], points[i, 1], points[i, 2]
    total = wp.float32(0)
    for k in range(near.shape[1]):
        j = near[i, k]
        dx, dy, dz = points[j, 0] - x, points[j, 1] - y, points[j, 2] - z
        total += 1.0 / wp.sqrt(dx * dx + dy * dy + dz * dz + 0.01)
    out[i] = total


@wp.func
def weights(x: float):
    return wp.vec3(0.5 * (1.5 - x) * (1.5 - x), 0.75 - (x - 1.0) * (x - 1.0), 0.5 * (x - 0.5) * (x - 0.5))


@row
def scatter(points: Floats2, grid: Floats2):
    p = wp.tid()
    top, left = int(points[p, 0] - 0.5), int(points[p, 1] - 0.5)
    down, across = weights(points[p, 0] - float(top)), weights(points[p, 1] - float(left))
    for i in range(3):
        for j in range(3):
            wp.atomic_add(grid, top + i, left + j, down[i] * across[j])


@row
def maths(x: Floats, out: Floats):
    i = wp.tid()
    out[i] = wp.exp(-x[i]) * wp.sin(x[i]) + wp.log(x[i])


@row
def reduction(x: Floats, out: Floats):
    block = wp.tid()
    total = wp.float32(0)
    for t in range(BLOCK):
        total += x[block * BLOCK + t]
    out[block] = total


@row
def bodies(points: wp.array2d(dtype=wp.float64), out: wp.array(dtype=wp.float64)):
    i = wp.tid()
    x, y, z = points[i, 0], points[i, 1], points[i, 2]
    total = wp.float64(0)
    for j in range(points.shape[0]):
        dx, dy, dz = points[j, 0] - x, points[j, 1] - y, points[j, 2] - z
        total += wp.float64(1) / wp.sqrt(dx * dx + dy * dy + dz * dz + wp.float64(0.01))
    out[i] = total


@row
def sparse(starts: Ints, columns: Ints, values: Floats, x: Floats, out: Floats):
    i = wp.tid()
    total = wp.float32(0)
    for k in range(starts[i], starts[i + 1]):
        total += values[k] * x[columns[k]]
    out[i] = total


@row
def histogram(pixels: wp.array(dtype=wp.uint8), counts: Ints):
    wp.atomic_add(counts, int(pixels[wp.tid()]), 1)
