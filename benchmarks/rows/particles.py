"""The kernels of three examples, with their checks on and at larger sizes, beside the same algorithms in CUDA C."""

import importlib
import sys
from pathlib import Path
from typing import Any

import cupy
import numpy as np
from measuring import Launch, Row, cuda_peers, kernel_times

import wave_gpu as wg

sys.path.append(str(Path(__file__).parents[2] / "examples"))


def example(name: str, **constants: float) -> Any:
    """An example's module, with the constants that `particles.cu` has."""
    module = importlib.import_module(name)
    vars(module).update(constants)
    return module


def on_device(*arrays: np.ndarray) -> list[Any]:
    return [cupy.array(each, np.float32 if each.dtype.kind == "f" else np.int32) for each in arrays]


def peer(name: str, count: int, *arrays: Any) -> Launch:
    """A launch of a kernel of CUDA C, with a thread for each of so many elements."""
    kernel, grid, arguments = (
        cuda_peers("particles.cu").get_function(name),
        wg.cdiv(count, 256),
        (*arrays, np.int32(count)),
    )
    return lambda: kernel((grid,), (256,), arguments)


def run_once(launches: dict[str, Launch]) -> None:
    for launch in launches.values():
        launch()
    wg.synchronize()


def timed(title: str, launches: dict[str, Launch], rounds: int = 41) -> Row:
    times = kernel_times(launches, rounds)
    return Row(title, times.pop("WAVE"), times)


def material_points(side: int = 128) -> Row:
    """One step of a block of jelly, with eight particles to a cell."""
    jelly, random, count = example("material_points", CELLS=128, DT=1e-4), np.random.default_rng(0), side**3
    positions = 0.25 + (np.indices((side,) * 3).reshape(3, -1).T + random.random((count, 3))) / 256
    state = [
        np.ascontiguousarray(positions),
        random.uniform(-1, 1, (count, 3)),
        random.uniform(-1, 1, (count, 3, 3)),
        np.eye(3) + random.uniform(-0.02, 0.02, (count, 3, 3)),
        np.zeros((jelly.CELLS,) * 3 + (4,)),
    ]
    ours, theirs = on_device(*state), on_device(*state)
    x, v, affine, strain, grid = map(wg.from_dlpack, ours)
    stages = [
        peer("to_grid", count, *theirs),
        peer("on_grid", jelly.CELLS**3, theirs[4]),
        peer("to_particles", count, *theirs[:3], theirs[4]),
    ]

    def with_wave() -> None:
        ours[4].fill(0)
        jelly.to_grid(x, v, affine, strain, grid, size=count)
        jelly.on_grid(grid)
        jelly.to_particles(x, v, affine, grid, size=count)

    def with_cuda() -> None:
        theirs[4].fill(0)
        for stage in stages:
            stage()

    run_once(launches := {"CUDA C": with_cuda, "WAVE": with_wave})
    # A gradient is a difference of velocities over the width of a cell.
    for found, expected, tolerance in zip(ours, theirs, [1e-6, 1e-4, 5e-2, 1e-6], strict=False):
        cupy.testing.assert_allclose(found, expected, rtol=0, atol=tolerance)
    return timed(f"material points, {side}^3 on a grid of 128^3", launches)


def fluid(count: int = 1 << 21) -> Row:
    """The pressures and the forces of one step, with the particles already in the order of their cells."""
    sph, random = example("particle_fluid", CELLS=96, REACH=1 / 96, DT=2.5e-4), np.random.default_rng(0)
    side = min(0.99, (count / 6.5) ** (1 / 3) / sph.CELLS)
    positions = random.uniform(0.002, side, (count, 3)).astype(np.float32)
    cells = (positions * np.float32(sph.CELLS)).astype(np.int32) + 1
    keys = np.ravel_multi_index(tuple(cells.T), (sph.CELLS + 2,) * 3)
    starts = np.searchsorted(np.sort(keys), np.arange((sph.CELLS + 2) ** 3 + 1))
    given = on_device(positions[np.argsort(keys, kind="stable")], random.uniform(-1, 1, (count, 3)), starts)
    ours, theirs = (on_device(np.zeros(count), np.zeros((count, 3)), np.zeros((count, 3))) for _ in range(2))
    x, v, first, pressures, new_x, new_v = map(wg.from_dlpack, given + ours)
    stages = [peer("find_pressures", count, given[0], given[2], theirs[0]), peer("advance", count, *given, *theirs)]

    def with_wave() -> None:
        sph.find_pressures(x, first, pressures, size=count)
        sph.advance(x, v, first, pressures, new_x, new_v, size=count)

    run_once(launches := {"CUDA C": lambda: [stage() for stage in stages], "WAVE": with_wave})
    # A velocity is a difference of positions over the time step.
    for found, expected, tolerance in zip(ours, theirs, [1e-4, 1e-6, 2e-3], strict=True):
        cupy.testing.assert_allclose(found, expected, rtol=0, atol=tolerance)
    return timed(f"particle fluid, {count:,} particles", launches)


def path_tracer(height: int = 1080, width: int = 1920, samples: int = 16) -> Row:
    tracer = example("path_tracer")
    spheres = wg.array(tracer.SCENE)
    fields = on_device(
        *(np.ascontiguousarray(spheres.numpy()[name]) for name in ("centre", "radius", "colour", "roughness"))
    )
    ours, theirs = on_device(*[np.zeros((height, width, 3))] * 2)
    image, kernel = wg.from_dlpack(ours), cuda_peers("particles.cu").get_function("trace")
    arguments = (*fields, theirs, *map(np.int32, (len(tracer.SCENE), height, width, samples)))
    launches: dict[str, Launch] = {
        "CUDA C": lambda: kernel((wg.cdiv(width, 16), wg.cdiv(height, 16)), (16, 16), arguments),
        "WAVE": lambda: tracer.trace(spheres, image, samples, size=(height, width)),
    }
    run_once(launches)
    # Both draw the same numbers, but a path that grazes a sphere may go either way, and then draws others.
    assert float((abs(ours - theirs) < 1e-3).mean()) > 0.97
    assert abs(float((ours - theirs).mean())) < 1e-3 < float(theirs.mean())
    return timed(f"path tracer, {width} x {height} x {samples} paths", launches, rounds=11)


ROWS = {"material-points": material_points, "fluid": fluid, "path-tracer": path_tracer}
