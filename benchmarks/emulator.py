"""Checks, then times, the emulator beside `numba.njit`.

    python benchmarks/emulator.py [--repeats N] [--cpu-time]

Use a release build (`pip install .`). Each figure is the median of runs that alternate with its peer's.
"""

import argparse
import os
import platform
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass

import numba
import numpy as np
from numpy.typing import NDArray

import wave_gpu as wg

ELEMENTS = 1 << 24
SIDE = 1024
STEPS = 256

Floats = NDArray[np.float32]
Counts = NDArray[np.int32]
Clock = Callable[[], float]


@wg.kernel
def saxpy(a: wg.f32, x: wg.f32[:], y: wg.f32[:], out: wg.f32[:]) -> None:
    i = wg.thread_id()
    out[i] = a * x[i] + y[i]


@numba.njit
def saxpy_numba(a: np.float32, x: Floats, y: Floats, out: Floats) -> None:
    for i in range(x.size):
        out[i] = a * x[i] + y[i]


def escape_time(real: np.float32, imaginary: np.float32) -> int:
    """Both compilers are given this one function. No product feeds a sum directly, so neither fuses them."""
    x = y = np.float32(0)
    steps = 0
    while steps < STEPS:
        xx, yy, xy = x * x, y * y, x * y
        if xx + yy > np.float32(4):
            break
        x, y = xx - yy + real, xy + xy + imaginary
        steps += 1
    return steps


escape_time_numba = numba.njit(escape_time)


@wg.kernel(threads=(16, 16))
def mandelbrot(reals: wg.f32[:], imaginaries: wg.f32[:], out: wg.i32[:, :]) -> None:
    column, row = wg.thread_id(0), wg.thread_id(1)
    out[row, column] = escape_time(reals[column], imaginaries[row])


@numba.njit
def mandelbrot_numba(reals: Floats, imaginaries: Floats, out: Counts) -> None:
    for row in range(imaginaries.size):
        for column in range(reals.size):
            out[row, column] = escape_time_numba(reals[column], imaginaries[row])


@dataclass
class Work:
    name: str
    elements: int
    target: float
    ours: Callable[[], object]
    peer: Callable[[], object]
    verify: Callable[[], None]


def saxpy_work() -> Work:
    x, y = np.random.default_rng(0).random((2, ELEMENTS), np.float32)
    ours, theirs = np.empty_like(x), np.empty_like(x)
    a = np.float32(2.5)

    def verify() -> None:
        expected = 2.5 * x.astype(np.float64) + y
        for result in (ours, theirs):
            np.testing.assert_allclose(result, expected, rtol=2e-7)
            result.fill(np.nan)

    return Work("saxpy", ELEMENTS, 0.3, lambda: saxpy(a, x, y, ours), lambda: saxpy_numba(a, x, y, theirs), verify)


def mandelbrot_work() -> Work:
    reals = np.linspace(-2, 1, SIDE, dtype=np.float32)
    imaginaries = np.linspace(-1.5, 1.5, SIDE, dtype=np.float32)
    ours, theirs = np.empty((2, SIDE, SIDE), np.int32)

    def verify() -> None:
        np.testing.assert_array_equal(ours, theirs)
        np.testing.assert_array_equal(
            ours[::64, ::64], [[escape_time(x, y) for x in reals[::64]] for y in imaginaries[::64]]
        )
        ours.fill(-1)

    return Work(
        "Mandelbrot",
        SIDE * SIDE,
        0.6,
        lambda: mandelbrot(reals, imaginaries, ours, size=(SIDE, SIDE)),
        lambda: mandelbrot_numba(reals, imaginaries, theirs),
        verify,
    )


def emulated(work: Work, *, check: bool = False, threads: int = 1) -> Callable[[], None]:
    """The work as a call on the emulator, once its result has been verified."""

    def run() -> None:
        with wg.device("emulator", check=check, threads=threads):
            work.ours()
            wg.synchronize()

    run()
    work.peer()
    work.verify()
    return run


def seconds(call: Callable[[], object], clock: Clock) -> float:
    start = clock()
    call()
    return clock() - start


def medians(calls: list[Callable[[], object]], repeats: int, clock: Clock) -> list[float]:
    rounds = [[seconds(call, clock) for call in calls] for _ in range(repeats)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--repeats", type=int, default=9)
    parser.add_argument("--cpu-time", action="store_true", help="time one thread by CPU time, on a busy machine")
    options = parser.parse_args()
    clock = time.process_time if options.cpu_time else time.perf_counter
    print(f"{platform.machine()}, {os.cpu_count()} cores, Numba {numba.__version__}; one thread, million elements/s\n")
    print("| Work | Emulator | numba.njit | Ratio | Target | Checker's slowdown (at most 50) |")
    print("|---|---|---|---|---|---|")
    for work in (saxpy_work(), mandelbrot_work()):
        plain, checked = emulated(work), emulated(work, check=True)
        ours, peer = medians([plain, work.peer], options.repeats, clock)
        (with_checker,) = medians([checked], min(options.repeats, 3), clock)
        rates = " | ".join(f"{work.elements / time_taken / 1e6:,.1f}" for time_taken in (ours, peer))
        print(f"| {work.name} | {rates} | {peer / ours:.2f} | {work.target} | {with_checker / ours:.1f} |")
    work = mandelbrot_work()
    one, two = medians([emulated(work, threads=threads) for threads in (1, 2)], options.repeats, time.perf_counter)
    print(f"\nMandelbrot on two threads against one: {one / two:.2f} (target 1.7)")


if __name__ == "__main__":
    main()
