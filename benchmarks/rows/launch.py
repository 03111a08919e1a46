"""What a launch costs the host, and how long a kernel's first call takes."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cupy
import numpy as np
from measuring import Launch, Row, cuda_peers
from workloads import vector_add

import wave_gpu as wg

N = 256
add = vector_add.vector_add


def costs(title: str, launches: dict[str, Launch], count: int = 2000) -> Row:
    """Median microseconds for one launch, over batches that take turns."""

    def cost(launch: Launch) -> float:
        start = time.perf_counter()
        for _ in range(count):
            launch()
        cupy.cuda.Device().synchronize()
        return (time.perf_counter() - start) / count * 1e6

    rounds = [[cost(launch) for launch in launches.values()] for _ in range(21)]
    times = dict(zip(launches, map(statistics.median, zip(*rounds, strict=True)), strict=True))
    return Row(title, times.pop("WAVE"), times, "us")


def cupy_launch() -> Launch:
    peer, theirs = cuda_peers().get_function("vector_add"), (*(cupy.ones(N, np.float32) for _ in range(3)), np.int32(N))
    return lambda: peer((1,), (N,), theirs)


def with_own_arrays() -> Row:
    a, b, out = wg.ones(N), wg.ones(N), wg.zeros(N)
    add(a, b, out, N)
    assert out.to_list() == [2.0] * N
    return costs("one launch", {"WAVE": lambda: add(a, b, out, N), "CuPy": cupy_launch()})


def with_cupy_arrays() -> Row:
    a, b, out = (cupy.ones(N, np.float32) for _ in range(3))
    add(a, b, out, N)
    assert out.tolist() == [2.0] * N
    return costs("one launch, CuPy arrays", {"WAVE": lambda: add(a, b, out, N), "CuPy": cupy_launch()})


def with_tensors() -> Row:
    import torch

    a, b, out = (torch.ones(N, device="cuda") for _ in range(3))
    add(a, b, out, N)
    assert out.tolist() == [2.0] * N
    peers = {"CuPy": cupy_launch(), "torch.add": lambda: torch.add(a, b, out=out)}
    return costs("one launch, PyTorch tensors", {"WAVE": lambda: add(a, b, out, N), **peers})


def first_call() -> Row:
    """Median milliseconds in a new process, with every cache empty and the context ready."""

    def once(library: str) -> float:
        with tempfile.TemporaryDirectory() as folder:
            cold = {"WAVE_CACHE_DIR": folder, "CUPY_CACHE_DIR": folder, "CUDA_CACHE_DISABLE": "1"}
            command = [sys.executable, Path(__file__).parents[1] / "first_call.py", library]
            return float(subprocess.run(command, env=os.environ | cold, check=True, stdout=subprocess.PIPE).stdout)

    own, peer = (statistics.median(once(library) for _ in range(5)) for library in ("wave", "cupy"))
    return Row("first call", own, {"CuPy": peer})


ROWS = {
    "one-launch": with_own_arrays,
    "one-launch-cupy": with_cupy_arrays,
    "one-launch-torch": with_tensors,
    "first-call": first_call,
}
