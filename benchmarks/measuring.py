"""What every row of the GPU benchmark uses: its result, and a fair way to time launches."""

import functools
import statistics
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import cupy

Launch = Callable[[], object]


@dataclass
class Row:
    """Times of one piece of work, whose results have been checked."""

    title: str
    own: float
    peers: dict[str, float]
    unit: str = "ms"
    unchecked: float | None = None
    """WAVE's time without bounds checks."""
    moved_bytes: int | None = None
    operations: int | None = None
    """Floating-point operations. This or `moved_bytes` gives a rate, for times in milliseconds."""


@dataclass
class Settings:
    is_timing: bool = True
    """False under a sanitiser, where each launch is only checked."""
    skips_slow_peers: bool = False
    """Whether to leave out the peers that take seconds to compile."""


SETTINGS = Settings()


def kernel_times(launches: dict[str, Launch], rounds: int = 41) -> dict[str, float]:
    """Median milliseconds by device events. The launches take turns, so that clocks and heat treat them alike."""
    if not SETTINGS.is_timing:
        return dict.fromkeys(launches, float("nan"))
    turns = list(launches.values())
    for launch in turns * 5:
        launch()
    events = [cupy.cuda.Event() for _ in range(rounds * len(turns) + 1)]
    events[0].record()
    for launch, event in zip(turns * rounds, events[1:], strict=True):
        launch()
        event.record()
    events[-1].synchronize()
    times = list(map(cupy.cuda.get_elapsed_time, events, events[1:]))
    return {name: statistics.median(times[first :: len(turns)]) for first, name in enumerate(launches)}


@functools.cache
def cuda_peers(file: str = "peers.cu") -> cupy.RawModule:
    """The kernels of a file of CUDA C, built by nvcc."""
    with tempfile.TemporaryDirectory() as folder:
        cubin, architecture = f"{folder}/peers.cubin", f"-arch=sm_{cupy.cuda.Device().compute_capability}"
        source = Path(__file__).with_name(file)
        subprocess.run(["nvcc", "-O3", architecture, "-cubin", source, "-o", cubin], check=True)
        module = cupy.RawModule(path=cubin)
        module.compile()
        return module
