"""Times the simulation examples with their gradients, over their time alone. It runs on the current device.

The loss is half the sum of the squares of the last state. Its gradient is first held to central differences.
"""

import argparse
import importlib.util
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import wave_gpu as wg

EXAMPLES = Path(__file__).parents[1] / "examples"
sys.path.append(str(EXAMPLES))


class Simulation(NamedTuple):
    """`run` takes the array whose gradient is wanted, and gives the last state. `step` is that of the differences."""

    title: str
    source: np.ndarray
    run: Callable[[wg.WaveArray], wg.WaveArray]
    step: float = 1e-2


def example(name: str, **constants: float) -> Any:
    """A new copy of an example's module, with other constants."""
    spec: Any = importlib.util.spec_from_file_location(name, EXAMPLES / f"{name}.py")
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    vars(module).update(constants)
    return module


def noise(*shape: int) -> np.ndarray:
    return np.random.default_rng(shape).uniform(-1, 1, shape).astype(np.float32)


def cloth(is_large: bool) -> Simulation:
    side, steps = (2048, 50) if is_large else (8, 50)
    sheet = example("cloth_throw", SIDE=side)
    rows, columns = sheet.SPACING * np.indices((side, side))
    start = wg.array(np.stack([0.8 * rows, 0.5 + 0.6 * rows, columns], -1), wg.vec3)

    def run(speeds: wg.WaveArray) -> wg.WaveArray:
        x, v = start.copy(), speeds.copy()
        for _ in range(steps):
            sheet.accelerate(x, v, size=(side, side))
            sheet.move(x, v, size=(side, side))
        return v

    return Simulation(f"cloth, {side} x {side}, {steps} steps", 0.2 * noise(side, side, 3), run)


def material_points(is_large: bool) -> Simulation:
    side, cells, steps = (128, 128, 10) if is_large else (20, 32, 10)
    jelly, count = example("material_points", CELLS=cells, DT=0.0128 / cells), side**3
    places = np.indices((side,) * 3).reshape(3, -1).T + (1 + noise(count, 3)) / 2
    start, rest = wg.array(0.25 + places / (2 * cells), "f32"), wg.array(np.tile(np.eye(3), (count, 1, 1)), "f32")

    def run(speeds: wg.WaveArray) -> wg.WaveArray:
        x, v, affine, strain = start.copy(), speeds.copy(), wg.zeros((count, 3, 3)), rest.copy()
        grid = wg.zeros((cells,) * 3, wg.vec4)
        for _ in range(steps):
            grid.fill(0)
            jelly.to_grid(x, v, affine, strain, grid, size=count)
            jelly.on_grid(grid)
            jelly.to_particles(x, v, affine, grid, size=count)
        return v

    return Simulation(f"material points, {count:,}, {steps} steps", noise(count, 3), run)


def fluid(is_large: bool) -> Simulation:
    count, cells, steps = (1 << 21, 96, 10) if is_large else (16000, 24, 10)
    sph = example("particle_fluid", CELLS=cells, REACH=1 / cells, DT=0.024 / cells)
    start = wg.array(0.1 + (1 + noise(count, 3)) / 2 * (count / 6.5) ** (1 / 3) / cells, wg.vec3)

    def run(speeds: wg.WaveArray) -> wg.WaveArray:
        x, v = start, wg.empty(count, wg.vec3)
        v.parts[...] = speeds
        for _ in range(steps):
            x, v = sph.step(x, v)
        return v.parts

    return Simulation(f"fluid, {count:,}, {steps} steps", noise(count, 3)[::-1].copy(), run)


def path_tracer(is_large: bool) -> Simulation:
    height, width, samples = (1080, 1920, 16) if is_large else (54, 96, 4)
    tracer = example("path_tracer")
    spheres = wg.array(tracer.SCENE)

    def run(colours: wg.WaveArray) -> wg.WaveArray:
        spheres.colour.parts[...] = colours
        tracer.trace(spheres, image := wg.empty((height, width), wg.vec3), samples)
        return image.parts

    return Simulation(f"path tracer, {width} x {height} x {samples}", spheres.colour.numpy(), run)


def nbody(is_large: bool) -> Simulation:
    count, steps = (1 << 17, 2) if is_large else (1024, 2)
    gravity, masses = example("nbody"), wg.full(count, 1 / count)

    def run(positions: wg.WaveArray) -> wg.WaveArray:
        bodies, velocities, accelerations = wg.empty((count, 4)), wg.zeros((count, 3)), wg.empty((count, 3))
        bodies[:, :3], bodies[:, 3] = positions, masses
        for _ in range(steps):
            gravity.attract(bodies, accelerations, size=count)
            gravity.advance(bodies, velocities, accelerations, 0.05, size=count)
        return velocities

    return Simulation(f"n-body, {count:,}, {steps} steps", noise(count, 3), run, 1e-3)


SIMULATIONS = {each.__name__: each for each in (cloth, material_points, fluid, path_tracer, nbody)}


def gradient(simulation: Simulation, source: wg.WaveArray) -> Any:
    with wg.Tape() as tape:
        last = simulation.run(source)
    return tape.gradient(last, source, seed=last)


def check(simulation: Simulation) -> np.ndarray:
    """Gives the gradient, once it is right along itself, with each element scaled at random."""
    found = gradient(simulation, wg.array(simulation.source)).numpy().astype(np.float64)
    move = found * (1 + noise(*found.shape)) * (simulation.step / np.sqrt(np.mean(found**2)))
    sides = (simulation.run(wg.array(simulation.source + sign * move, "f32")) for sign in (1, -1))
    above, below = (np.sum(side.numpy().astype(np.float64) ** 2) / 2 for side in sides)
    np.testing.assert_allclose(np.sum(found * move), (above - below) / 2, rtol=0.01, equal_nan=False)
    return found


def milliseconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    wg.synchronize()
    return 1e3 * (time.perf_counter() - start)


def captured(work: Callable[[], Any]) -> tuple[Callable[[], None], Any]:
    with wg.capture() as graph:
        result = work()
    return graph.replay, result


def measure(simulation: Simulation, rounds: int, as_graphs: bool) -> str:
    expected = check(simulation)
    source = wg.array(simulation.source)
    turns: list[Callable[[], Any]] = [lambda: simulation.run(source), lambda: gradient(simulation, source)]
    if as_graphs:
        try:
            (forward, _), (both_ways, found) = map(captured, turns)
        except wg.DeviceError as error:
            return f"{simulation.title:40}{error}"
        turns = [forward, both_ways]
        forward()
        both_ways()
        assert np.linalg.norm(found.numpy() - expected) < 1e-3 * np.linalg.norm(expected)
    alone, both = map(statistics.median, zip(*(list(map(milliseconds, turns)) for _ in range(rounds)), strict=True))
    return f"{simulation.title:40}{alone:12.3f}{both:20.3f}{both / alone:8.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(SIMULATIONS)}; all of them if none is given")
    parser.add_argument("--small", action="store_true", help="use the examples' own sizes, which leave a GPU idle")
    parser.add_argument("--graphs", action="store_true", help="capture each in a graph, and time its replays")
    parser.add_argument("--rounds", type=int, default=5, help="how many times each is the median of")
    options = parser.parse_args()
    if unknown := set(options.names) - SIMULATIONS.keys():
        parser.error(f"there is no simulation '{unknown.pop()}'")
    print(f"{wg.device().name[:40]:40}{'forward, ms':>12}{'with backward, ms':>20}{'ratio':>8}")
    for name in options.names or SIMULATIONS:
        print(measure(SIMULATIONS[name](not options.small), options.rounds, options.graphs), flush=True)


if __name__ == "__main__":
    main()
