"""Checks, then times, kernels on one CPU thread beside Numba, Warp, Taichi and ISPC.

    python benchmarks/cpu [ROW ...] [--repeats N] [--checker]

Use a release build (`pip install .`). Numba is needed, and the other peers run if they are installed. Each figure is
the median of runs that alternate with the peers'.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", TI_SKIP_VERSION_CHECK="ON")

import argparse
import importlib
import importlib.util
import shutil
import statistics
import time
from collections.abc import Callable

import numpy as np
import with_wave
from problems import PROBLEMS, Call, Problem, Setup

import wave_gpu as wg


def installed_peers() -> dict[str, dict[str, Setup]]:
    names = ["Numba", *(name for name in ("Warp", "Taichi") if importlib.util.find_spec(name.lower()))]
    names += ["ISPC"] if shutil.which("ispc") else []
    return {name: importlib.import_module(f"with_{name.lower()}").ROWS for name in names}


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def warm_seconds(work: Callable[[], object]) -> float:
    """Otherwise each would find the caches as its predecessor had left them."""
    work()
    return seconds(work)


def verified(setup: Setup, problem: Problem) -> tuple[Callable[[], object], float]:
    """The work, and the time of its first call."""
    call = setup(*problem.inputs, np.zeros_like(problem.expected))
    first = seconds(call.run)
    is_wrong = ~np.isclose(call.result(), problem.expected, rtol=1e-4, atol=1e-4 * abs(problem.expected).max())
    if is_wrong.mean() > problem.chaotic:
        raise SystemExit(f"{setup.__module__} got {is_wrong.sum()} elements wrong")
    return call.run, first


def on_emulator(setup: Setup, *, threads: int = 1, check: bool = False) -> Setup:
    def configured(*arrays: object) -> Call:
        call = setup(*arrays)

        def run() -> None:
            with wg.device("emulator", threads=threads, check=check):
                call.run()

        return Call(run, call.result)

    return configured


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join(PROBLEMS))
    parser.add_argument("--repeats", type=int, default=9)
    parser.add_argument("--checker", action="store_true", help="also give the checker's slowdown")
    options = parser.parse_args()
    if unknown := set(options.rows) - set(PROBLEMS):
        parser.error(f"there is no row {', '.join(unknown)}")
    peers, device = installed_peers(), wg.device("emulator")
    print(
        f"{device.architecture}, {device.engine}. Speeds are multiples of the peer's; GEMM's Numba column is NumPy.\n"
    )
    columns = ["Row", "ms", *peers, "Two threads", "First call's extra ms", *["Checker's slowdown"] * options.checker]
    print(f"| {' | '.join(columns)} |\n|{'---|' * len(columns)}")
    ratios = []
    for name in options.rows or PROBLEMS:
        problem, ours = PROBLEMS[name](), with_wave.ROWS[name]
        setups = {"WAVE": on_emulator(ours)} | {peer: rows[name] for peer, rows in peers.items() if name in rows}
        works = {who: verified(setup, problem) for who, setup in setups.items()}
        rounds = [[warm_seconds(work) for work, _ in works.values()] for _ in range(options.repeats)]
        times = dict(zip(works, map(statistics.median, zip(*rounds, strict=True)), strict=True))
        own, pair = times["WAVE"], (works["WAVE"][0], verified(on_emulator(ours, threads=2), problem)[0])
        gain = statistics.median(warm_seconds(pair[0]) / warm_seconds(pair[1]) for _ in range(options.repeats))
        ratios.append(times["Numba"] / own)
        cells = [name, f"{own * 1e3:.2f}", *(f"{times[peer] / own:.2f}" if peer in times else "" for peer in peers)]
        cells += [f"{gain:.2f}", f"{(works['WAVE'][1] - own) * 1e3:.0f}"]
        if options.checker:
            cells.append(f"{verified(on_emulator(ours, check=True), problem)[1] / own:.0f}")
        print(f"| {' | '.join(cells)} |", flush=True)
    mean = statistics.geometric_mean(ratios)
    print(f"\nBeside Numba: {min(ratios):.2f} to {max(ratios):.2f}, geometric mean {mean:.2f}")


main()
