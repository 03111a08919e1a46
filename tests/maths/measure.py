"""Prints the accuracy table of docs/maths.md, measured on the current device. Fails if a bound is broken."""

import argparse
import math
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from accuracy import BINARY, DTYPES, EXACT, allowed_error, inputs, worst_error
from running import apply

import wave_gpu as wg

THREADS = 2**20


def worst_of_every_f32(name, stride):
    """Tries each `stride`th f32 against the f64 routine, and measures the worst of them against mpmath."""
    function = getattr(math, name)

    @wg.kernel
    def search(errors, places):
        i = wg.thread_id()
        for bits in range(wg.i64(i) * stride, 2**32, THREADS * stride):
            x = wg.bitcast(wg.u32(bits), wg.f32)
            result, exact = wg.f64(function(x)), function(wg.f64(x))
            if not (result == wg.f32(exact) or (math.isnan(result) and math.isnan(exact))):
                exponent = max(math.frexp(exact)[1] if exact != 0 else -125, -125)
                error = math.ldexp(abs(min(max(result, -(2.0**128)), 2.0**128) - exact), 24 - exponent)
                error = math.inf if math.isnan(result) or math.isnan(error) else error
                if error > errors[i]:
                    errors[i], places[i] = error, x

    errors, places = np.zeros(THREADS), np.ones(THREADS, np.float32)
    search(errors, places)
    x = places[np.argsort(errors)[-16:]]
    return worst_error(name, [x], apply(name, x))


def measure(name, settings):
    worst = []
    for dtype in DTYPES.values():
        arguments = inputs(name, dtype, settings.count)
        worst.append(worst_error(name, arguments, apply(name, *arguments)))
    if settings.sweep and name not in BINARY:
        worst[0] = max(worst[0], worst_of_every_f32(name, settings.sweep))
    return worst


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(EXACT), help="the functions; all by default")
    parser.add_argument("--count", type=int, default=100_000, help="inputs for each function and precision")
    parser.add_argument("--sweep", type=int, metavar="N", help="also try every Nth f32; 1 wants a GPU")
    parser.add_argument("--processes", type=int, default=1)
    settings = parser.parse_args()
    failures = []
    print("| Function | Bound | f32 | f64 |\n|---|---|---|---|")
    with ProcessPoolExecutor(settings.processes, multiprocessing.get_context("spawn")) as pool:
        rows = pool.map(measure, settings.names, [settings] * len(settings.names))
        for name, worst in zip(settings.names, rows, strict=True):
            print(f"| `{name}` | {allowed_error(name)} | {worst[0][0]:.2f} | {worst[1][0]:.2f} |", flush=True)
            failures += [f"{name}{where}: {error} ULP" for error, where in worst if error > allowed_error(name)]
    sys.exit("\n".join(failures) or 0)


if __name__ == "__main__":
    main()
