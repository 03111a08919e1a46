"""Compares a kernel with the same function run by Python on NumPy arrays.

A thread whose answer is open, or that must raise, is switched off through `active`, so the others still count.
"""

import collections
import math
import re
import types

import numpy as np
from compare import FLUSHES_SUBNORMALS, Mismatch, backends, define, parameters, require_same_bits
from generator import COLUMNS
from number_types import Unspecified
from ordinary import GUARD, RESULT_COLUMNS
from watcher import MustRaise, Open, Watcher

import wave_gpu as wg

RESULTS = ["integers", "floats", "near"]
# The manual's widest bound, and one more for the C library.
ULPS = 5
READS_DATA = re.compile(r"\b[vm]_[if]64\[")


def random_arguments(rng, widths):
    """The number of threads, and arguments whose integers have about one of these numbers of bits."""

    def integer():
        top = 2 ** int(rng.choice(widths))
        size = top + int(rng.integers(-1, 2)) if rng.random() < 0.3 else int(rng.integers(top // 2, top))
        return -size if rng.random() < 0.25 else size

    def mixed(shape, *columns):
        return np.choose(rng.choice(len(columns), shape, p=[0.6, 0.25, 0.14, 0.01]), columns)

    def integers(*shape):
        wide = rng.integers(-(2**62), 2**62, shape) >> 62 - rng.choice(widths, shape)
        edges = rng.choice([2**31, -(2**31), 2**53 + 1, 2**63 - 1, -(2**63)], shape)
        return mixed(shape, rng.integers(-300, 1000, shape), wide, rng.integers(-2, 5, shape), edges)

    def floats(*shape):
        wide = rng.normal(0, 1, shape) * 2.0 ** rng.choice(widths, shape)
        edges = rng.choice([-0.0, np.inf, -np.inf, np.nan, 1e300, 2.0**63], shape)
        return mixed(shape, rng.normal(0, 4, shape), wide, rng.integers(-8, 9, shape) / 2, edges)

    threads = int(rng.integers(5, 20))
    length = threads + int(rng.integers(0, 2 ** min(max(widths), 10)))
    return threads, {
        "count": integer(),
        "limit": integer(),
        "alpha": float(rng.normal() * 2.0 ** (rng.choice(widths) / rng.choice([1, 2, -2]))),
        "v_i64": integers(length),
        "v_f64": floats(length),
        "m_i64": integers(threads, COLUMNS),
        "m_f64": floats(threads, COLUMNS),
    }


def launches(seed):
    """One compiled kernel must serve small numbers and those whose products pass 32 bits. The last need 64."""
    rng = np.random.default_rng(seed)
    return [random_arguments(rng, widths) for widths in ([1, 3, 7], [12, 16, 17, 24, 30], [3, 31, 32, 33, 40, 54])]


class Launch:
    def __init__(self, source, threads, inputs):
        self.names, self.threads, self.inputs = parameters(source), threads, inputs

    def arguments(self, active):
        """`active` holds f64, which makes that the default float."""
        results = {
            name: np.zeros((self.threads, RESULT_COLUMNS), "i8" if name == "integers" else "f8") for name in RESULTS
        }
        everything = self.inputs | results | {"active": np.isin(np.arange(self.threads), active).astype("f8")}
        return [everything[name] for name in self.names], results

    def run_in_python(self, code, active, **namespace):
        """The results, and the threads that the watcher stopped."""
        (arguments, results), stopped = self.arguments(active), {}
        exec(code, namespace)
        with np.errstate(all="ignore"):
            for thread in active:
                namespace.update(math=math, wg=types.SimpleNamespace(thread_id=lambda thread=thread: thread))
                try:
                    namespace["kernel"](*arguments)
                except (MustRaise, Open) as reason:
                    stopped[thread] = reason
        return results, stopped

    def run_compiled(self, kernel, active):
        arguments, results = self.arguments(active)
        kernel(*arguments, size=self.threads)
        wg.synchronize()
        return results

    def __str__(self):
        return ", ".join(f"{name}={self.inputs[name]}" for name in ("count", "limit", "alpha") if name in self.names)


def require_near(actual, expected, run):
    """Within a few ULP in `near`, and the same bits elsewhere."""
    with np.errstate(all="ignore"):
        is_near = np.abs(actual["near"] - expected["near"]) <= ULPS * np.spacing(np.abs(expected["near"]))
    require_same_bits(actual | {"near": np.where(is_near, expected["near"], actual["near"])}, expected, run)


def require_agreement(launch, kernel, expected, sound, failing, run):
    try:
        require_near(launch.run_compiled(kernel, sound), expected, run)
    except wg.KernelError as error:
        raise Mismatch(f"{run} raises: Python does not ({str(error).replace(': ', ', ')})") from error
    for thread, reason in failing.items():
        try:
            launch.run_compiled(kernel, [thread])
        except wg.KernelError:
            continue
        raise Mismatch(f"{run} does not raise: thread {thread} should, for {reason}")


def check_against_numpy(source):
    """Gives a tally of the threads."""
    if f"t = wg.thread_id()\n    {GUARD}\n        return\n" not in source:
        raise Unspecified("threads cannot be switched off")
    seed, tally, cases = int(re.match(r"SEED = (\d+)", source)[1]), collections.Counter(), []
    watcher = Watcher(source, not READS_DATA.search(source), FLUSHES_SUBNORMALS)
    code = compile(source, "<python>", "exec")
    for threads, inputs in launches(seed):
        launch = Launch(source, threads, inputs)
        _, stopped = launch.run_in_python(watcher.code, range(threads), **watcher.namespace())
        sound = [thread for thread in range(threads) if thread not in stopped]
        failing = {thread: reason for thread, reason in stopped.items() if isinstance(reason, MustRaise)}
        # One thread for each reason is launched by itself.
        failing = dict({str(reason): (thread, reason) for thread, reason in failing.items()}.values())
        tally.update({"threads compared": len(sound), "threads that must raise": len(failing)})
        tally.update(f"threads left out ({reason})" for reason in stopped.values() if isinstance(reason, Open))
        cases.append((launch, launch.run_in_python(code, sound)[0], sound, failing))
    if not (tally["threads compared"] or tally["threads that must raise"]):
        raise Unspecified("no thread has an answer")
    for backend in backends():
        with wg.device(backend=backend):
            for level in 0, 1 + seed % 3:
                kernel = wg.kernel(opt_level=level)(define(source))
                for number, (launch, *case) in enumerate(cases):
                    try:
                        require_agreement(launch, kernel, *case, f"{backend} at level {level}, launch {number}")
                    except Mismatch as error:
                        raise Mismatch(f"{error} ({launch})") from None
                    except wg.CompileError as error:
                        literal = re.match(r"(-?\d+) does not fit in 64 bits", error.problem)
                        if literal and not -(2**63) <= int(literal[1]) < 2**64:
                            raise Unspecified("a constant past 64 bits") from None
                        raise
    return tally
