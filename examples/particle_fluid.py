"""A dam breaks, by smoothed-particle hydrodynamics (SPH). Particles are sorted into cells to find their neighbours."""

import sys

import numpy as np
from png import scatter, write_png

import wave_gpu as wg
from wave_gpu import ops

CELLS, DT, GRAVITY = 24, 1e-3, 9.8
REACH, REST_DENSITY, STIFFNESS, VISCOSITY = 1 / CELLS, 3.5, 2.0, 20.0


def cell_of(position):
    return wg.i32(position * CELLS)


def key_of(cell):
    """A layer of empty cells surrounds the box."""
    return ((cell.x + 1) * (CELLS + 2) + cell.y + 1) * (CELLS + 2) + cell.z + 1


def over_neighbours(x, starts, i, total, term):
    """Adds `term(j, way, nearness)` for each particle in reach. Three cells along z are one run of particles."""
    position = x[i]
    for run in range(9):
        key = key_of(cell_of(position) + wg.vec3(run // 3 - 1, run % 3 - 1, 0))
        for j in range(starts[key - 1], starts[key + 2]):
            way = x[j] - position
            if wg.length_sq(way) < REACH**2:
                total += term(j, way, 1 - wg.length(way) / REACH)
    return total


@wg.kernel
def find_keys(x: wg.vec3[:], keys: wg.i32[:]) -> None:
    keys[wg.index()] = key_of(cell_of(x[wg.index()]))


@wg.kernel
def find_pressures(x: wg.vec3[:], starts: wg.i32[:], pressures: wg.f32[:]) -> None:
    i = wg.index()
    density = over_neighbours(x, starts, i, 0.0, lambda j, way, nearness: nearness**2)
    pressures[i] = STIFFNESS * max(density - REST_DENSITY, 0)


@wg.kernel
def advance(
    x: wg.vec3[:], v: wg.vec3[:], starts: wg.i32[:], pressures: wg.f32[:], new_x: wg.vec3[:], new_v: wg.vec3[:]
) -> None:
    def force(j, way, nearness):
        return nearness * (VISCOSITY * (v[j] - v[i]) - (pressures[i] + pressures[j]) / REACH * wg.normalize(way))

    i = wg.index()
    free = x[i] + DT * (v[i] + DT * over_neighbours(x, starts, i, wg.vec3(0, -GRAVITY, 0), force))
    new_x[i] = wg.clamp(free, 0.001, 0.999)
    new_v[i] = (new_x[i] - x[i]) / DT


def step(x: wg.CompoundArray, v: wg.CompoundArray) -> tuple[wg.CompoundArray, wg.CompoundArray]:
    """The particles a moment later, in the order of their cells."""
    keys, pressures = wg.empty(len(x), wg.i32), wg.empty(len(x), wg.f32)
    find_keys(x, keys)
    keys, order = ops.sort(keys)
    starts = ops.searchsorted(keys, wg.arange((CELLS + 2) ** 3 + 1, dtype=wg.i32), out_int32=True)
    sorted_x, sorted_v, x, v = x[order], v[order], wg.empty_like(x), wg.empty_like(v)
    find_pressures(sorted_x, starts, pressures, size=len(x))
    advance(sorted_x, sorted_v, starts, pressures, x, v, size=len(x))
    return x, v


def main(path: str = "particle_fluid.png", count: int = 16000, steps: int = 150) -> None:
    column = np.random.default_rng(0).uniform(0.001, [0.3, 0.6, 0.999], (count, 3))
    x, v, frames = wg.array(column, wg.vec3), wg.zeros(count, wg.vec3), []
    for _ in range(4):
        for _ in range(steps):
            x, v = step(x, v)
        frames.append(scatter(x.numpy(), [30, 90, 200] + 45 * np.linalg.norm(v.numpy(), axis=1)[:, None]))
    write_png(path, np.hstack(frames))
    print(f"Wrote {path}, simulated on {wg.device().name}")


if __name__ == "__main__":
    main(*sys.argv[1:])
