"""`wave-report`: what a device is, how it conforms and how fast it runs, as Markdown."""

import argparse
import platform
import subprocess
import sys
import time
from collections.abc import Callable

import numpy as np

import wave_gpu as wg

from .benchmarks import BENCHMARKS, STEPS, Work

_LONGEST_CALL = 0.02
"""In seconds. Work that takes longer is not made larger, which spares slow devices and their watchdogs."""
_ROUNDS = 5
_ROUND = 0.02


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser("wave-report", description=__doc__)
    parser.add_argument("--version", action="version", version=f"wave-report {wg.__version__}")
    parser.add_argument("--backend", help="by default the one that programs would use")
    parser.add_argument("--index", type=int, help="which of the backend's devices")
    parser.add_argument("--case", metavar="TEXT", help="only the conformance cases whose names contain this")
    parser.add_argument("--quick", action="store_true", help="only the smallest size of each benchmark")
    options = parser.parse_args(arguments)
    try:
        device = wg.device(options.backend, options.index)
    except (wg.DeviceError, ValueError) as error:
        print(f"wave-report: {error}", file=sys.stderr)
        return 1
    _describe(device)
    conforms = _conformance(device, options.case)
    print("\n### Benchmarks\n\n| Benchmark | Size | Time | Rate | Against NumPy |\n|---|---|--:|--:|---|", flush=True)
    are_right = [_benchmark(title, make, 1 if options.quick else STEPS) for title, make in BENCHMARKS.items()]
    return int(not (conforms and all(are_right)))


def _row(*cells: object) -> None:
    print("|", " | ".join(" ".join(str(each).split()).replace("|", "\\|") for each in cells), "|", flush=True)


def _describe(device: wg.Device) -> None:
    print(f"## WAVE {wg.__version__} on {device.name}\n\n| | |\n|---|---|")
    _row("Device", f"`{device.backend}:{device.index}`, {device.vendor}, {device.architecture}")
    _row("Wave width", device.wave_width)
    _row("Compute units", device.compute_units)
    _row("Memory", "the host's" if device.memory_bytes is None else f"{device.memory_bytes / 2**30:.1f} GiB")
    _row("Shared memory", f"{device.max_shared_bytes // 1024} KiB")
    _row("Capabilities", ", ".join(sorted(device.capabilities)))
    _row("Flushes subnormals", "yes" if device.flushes_subnormals else "no")
    _row("System", f"{platform.platform()}, Python {platform.python_version()}, NumPy {np.__version__}")


def _conformance(device: wg.Device, case: str | None) -> bool:
    """In another process, so that the report goes on if a driver crashes."""
    print("\n### Conformance\n", flush=True)
    flags = ["--backend", device.backend, "--index", str(device.index), *(["--case", case] if case else [])]
    command = [sys.executable, "-m", "wave_gpu", "wave-conformance", *flags]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace")
    print(f"```text\n{done.stdout.strip()}\n```")
    if done.returncode:
        print(f"\n**The suite failed**, with the exit status {done.returncode}.")
    return not done.returncode


def _seconds(call: Callable[[], object], count: int) -> float:
    wg.synchronize()
    start = time.perf_counter()
    for _ in range(count):
        call()
    wg.synchronize()
    return (time.perf_counter() - start) / count


def _benchmark(title: str, make: Callable[[int], Work], steps: int) -> bool:
    """Prints a row, and says whether the result was right."""
    size = ""
    try:
        for step in range(steps):
            work = make(step)
            size = work.size
            work.call()
            if not work.is_right():
                _row(title, size, "", "", "**wrong**")
                return False
            if (once := _seconds(work.call, 1)) > _LONGEST_CALL:
                break
        seconds = float(np.median([_seconds(work.call, int(_ROUND / once) + 1) for _ in range(_ROUNDS)]))
    except wg.WaveError as error:
        _row(title, size, "", "", f"**failed**: {error}")
        return False
    shown = f"{seconds * 1e3:.3f} ms" if seconds >= 1e-4 else f"{seconds * 1e6:.1f} us"
    _row(title, size, shown, f"{work.amount / seconds / 1e9:,.1f} {work.unit}" if work.amount else "", "agrees")
    return True
