"""Drops a block of jelly into a box, by the material-point method (MLS-MPM), and draws it at four moments."""

import itertools
import sys

import numpy as np
from png import scatter, write_png

import wave_gpu as wg

CELLS, WALL, DT, GRAVITY = 32, 3, 4e-4, 9.8
SHEAR, BULK = 60.0, 60.0  # Lamé's parameters, over the density


def stencil(position, offset):
    """One of the 27 nodes around a position, its weight, and the way to it."""
    node = wg.i32(position * CELLS - 0.5) + wg.vec3(*offset)
    way = node - position * CELLS
    weights = [0.75 - way[k] ** 2 if offset[k] == 1 else 0.5 * (1.5 - abs(way[k])) ** 2 for k in range(3)]
    return node, weights[0] * weights[1] * weights[2], way / CELLS


@wg.custom_gradient
def rotation(f):
    """The nearest rotation to a matrix. It has a gradient even at rest, where the singular vectors have none."""
    left, stretches, right = wg.svd3(f)

    def backward(gradient):
        turn, ones = left.T @ gradient @ right, wg.vec3(1)
        return left @ ((turn - turn.T) / (wg.outer(stretches, ones) + wg.outer(ones, stretches))) @ right.T

    return left @ right.T, backward


@wg.kernel
def to_grid(x: wg.vec3[:], v: wg.vec3[:], affine: wg.mat33[:], strain: wg.mat33[:], grid: wg.vec4[:, :, :]) -> None:
    p = wg.index()
    f = strain[p] + DT * affine[p] @ strain[p]
    volume = wg.determinant(f)
    stress = 2 * SHEAR * (f - rotation(f)) @ f.T + BULK * volume * (volume - 1) * wg.identity(3)
    position, velocity, push = x[p], v[p], affine[p] - 4 * DT * CELLS**2 * stress
    strain[p] = f
    for offset in itertools.product(range(3), repeat=3):
        node, weight, way = stencil(position, offset)
        wg.atomic_add(grid, node, weight * wg.vec4(velocity + push @ way, 1))


@wg.kernel
def on_grid(grid: wg.vec4[:, :, :]) -> None:
    node = wg.vec3(*wg.index())
    mass = grid[node].w
    velocity = grid[node][:3] / max(mass, 1e-12) - wg.vec3(0, DT * GRAVITY, 0)
    for k in range(3):
        if (node[k] < WALL and velocity[k] < 0) or (node[k] >= CELLS - WALL and velocity[k] > 0):
            velocity[k] = 0
    grid[node] = wg.vec4(velocity, mass)


@wg.kernel
def to_particles(x: wg.vec3[:], v: wg.vec3[:], affine: wg.mat33[:], grid: wg.vec4[:, :, :]) -> None:
    p = wg.index()
    position, velocity, gradient = x[p], wg.vec3(), wg.mat33()
    for offset in itertools.product(range(3), repeat=3):
        node, weight, way = stencil(position, offset)
        share = weight * grid[node][:3]
        velocity += share
        gradient += 4 * CELLS**2 * wg.outer(share, way)
    x[p], v[p], affine[p] = position + DT * velocity, velocity, gradient


def simulate(positions: np.ndarray, velocities: np.ndarray, steps: int, frames: int = 1) -> list[np.ndarray]:
    """The positions after each run of so many steps."""
    x, v = wg.array(positions, wg.vec3), wg.array(velocities, wg.vec3)
    affine, strain = wg.zeros(len(x), wg.mat33), wg.array(np.tile(np.eye(3), (len(x), 1, 1)), wg.mat33)
    grid, kept = wg.zeros((CELLS,) * 3, wg.vec4), []
    for _ in range(frames):
        for _ in range(steps):
            grid.fill(0)
            to_grid(x, v, affine, strain, grid)
            on_grid(grid)
            to_particles(x, v, affine, grid)
        kept.append(x.numpy())
    return kept


def main(path: str = "material_points.png", count: int = 8000, steps: int = 250) -> None:
    block = np.random.default_rng(0).uniform(-0.13, 0.13, (count, 3))
    tilt = np.array([[0.88, 0.48, 0], [-0.48, 0.88, 0], [0, 0, 1]])
    frames = simulate(block @ tilt + [0.4, 0.55, 0.5], np.tile([0.5, -1, 0], (count, 1)), steps, frames=4)
    write_png(path, np.hstack([scatter(frame, 128 + 480 * block) for frame in frames]))
    print(f"Wrote {path}, simulated on {wg.device().name}")


if __name__ == "__main__":
    main(*sys.argv[1:])
