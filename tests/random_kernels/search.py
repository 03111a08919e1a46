"""Checks many random kernels on the emulator and on the current device, and prints each fault, made small.

python tests/random_kernels/search.py --count 20000 --seed 1 --processes 16
"""

import argparse
import collections
import functools
import multiprocessing
import os
import signal
import sys
import time
from concurrent.futures import ProcessPoolExecutor, as_completed

import hypothesis
from compare import BACKENDS_VARIABLE, Mismatch, check_against_emulator, check_against_interpreter, check_against_python
from compound import check_compounds, compound_kernels
from cooperating import cooperating_kernels
from generator import kernels
from number_types import Unspecified
from ordinary import ordinary_kernels
from shrink import shrink
from yardstick import check_against_numpy

import wave_gpu as wg

BATCH = 25
# Hypothesis follows each example with several near copies; keeping one in a few gives more different kernels.
DRAWN_FOR_EACH_KEPT = 3
SECONDS_FOR_A_KERNEL = 20
SECONDS_FOR_SHRINKING = 10


def sources(strategy, seed):
    """An endless stream of different kernels."""
    seen = set()
    for attempt in range(sys.maxsize):
        drawn = []

        @hypothesis.seed(f"{seed}.{attempt}")
        @hypothesis.settings(
            max_examples=BATCH * DRAWN_FOR_EACH_KEPT + 20,
            phases=[hypothesis.Phase.generate],
            suppress_health_check=list(hypothesis.HealthCheck),
            deadline=None,
            database=None,
        )
        @hypothesis.given(source=strategy())
        def collect(keep, source):
            keep(source)

        collect(drawn.append)
        for source in drawn[::-DRAWN_FOR_EACH_KEPT]:
            if source not in seen:
                seen.add(source)
                yield source


FAMILIES = {
    "plain": (functools.partial(sources, kernels), check_against_python),
    "cooperating": (functools.partial(sources, cooperating_kernels), check_against_emulator),
    "engines": (functools.partial(sources, kernels), check_against_interpreter),
    "compound": (compound_kernels, check_compounds),
    "python": (ordinary_kernels, check_against_numpy),
}


def outcome(check, source, seconds=SECONDS_FOR_A_KERNEL):
    """The error, or else the check's tally. A kernel that does not end is a fault too."""

    def give_up(*_):
        raise TimeoutError(f"not finished after {seconds} s")

    # Windows has no alarm, and there a kernel may run for ever.
    if has_alarm := hasattr(signal, "SIGALRM"):
        previous = signal.signal(signal.SIGALRM, give_up)
        signal.alarm(seconds)
    try:
        return check(source)
    except Exception as error:
        return error
    finally:
        if has_alarm:
            signal.alarm(0)
            signal.signal(signal.SIGALRM, previous)


def signature(error):
    """What shrinking must keep: the run that went wrong, or the message of an error."""
    text = str(error).partition("\n")[0]
    return type(error), text.rpartition(": ")[0 if isinstance(error, Mismatch) else 2]


def describe_fault(check, source, error):
    deadline = time.monotonic() + SECONDS_FOR_SHRINKING
    small = shrink(
        source, lambda edited: time.monotonic() < deadline and signature(outcome(check, edited, 2)) == signature(error)
    )
    return f"{source}# {type(error).__name__}: {error}\n# Shrunk:\n{small}# {outcome(check, small)}\n"


def search(family, seed, count):
    """Checks `count` kernels whose result is specified. Gives a tally, and a report of each fault."""
    stream, check = FAMILIES[family]
    tally, faults = collections.Counter(), []
    for source in stream(seed):
        result = outcome(check, source)
        error = result if isinstance(result, Exception) else None
        if isinstance(error, Unspecified):
            tally["unspecified"] += 1
            continue
        tally.update(None if error else result, kernels=1, lines=source.count("\n"), faults=error is not None)
        if error is not None and not faults:
            faults.append(describe_fault(check, source, error))
        if tally["kernels"] == count:
            break
    return tally, faults


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--processes", type=int, default=os.cpu_count())
    parser.add_argument("--family", choices=FAMILIES, default="plain")
    parser.add_argument("--backends", default="", help="such as emulator,ptx; by default the emulator and the best GPU")
    options = parser.parse_args()
    os.environ[BACKENDS_VARIABLE] = options.backends
    started, total = time.monotonic(), collections.Counter()
    with ProcessPoolExecutor(options.processes, multiprocessing.get_context("spawn")) as pool:
        batches = [
            pool.submit(search, options.family, f"{options.seed}.{first}", min(BATCH, options.count - first))
            for first in range(0, options.count, BATCH)
        ]
        for batch in as_completed(batches):
            tally, faults = batch.result()
            total.update(tally)
            for fault in faults:
                print(fault, flush=True)
            if total["kernels"] % 500 == 0:
                print(f"{total['kernels']} checked, {total['faults']} faults", file=sys.stderr)
    print(
        f"{total['kernels']} kernels of {total['lines']} lines in all, on {options.backends or wg.device().name}:"
        f" {total['faults']} faults in {time.monotonic() - started:.0f} s."
        f" {total['unspecified']} more had no specified result."
    )
    for name in sorted(total.keys() - {"kernels", "lines", "faults", "unspecified"}):
        print(f"{total[name]:10} {name}")
    sys.exit(total["faults"] > 0)


if __name__ == "__main__":
    main()
