"""Checks, then times, WAVE's kernels beside the same algorithms in CUDA C. Needs an NVIDIA GPU, nvcc and CuPy.

Each ratio is the peer's time over ours, so above 1 WAVE is faster.
"""

import functools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import cupy
import numpy as np
from workloads import WORKLOADS, Workload, vector_add

import wave_gpu as wg

HERE = Path(__file__).parent
Launch = Callable[[], object]


def compile_peers() -> cupy.RawModule:
    with tempfile.TemporaryDirectory() as folder:
        cubin, architecture = f"{folder}/peers.cubin", f"-arch=sm_{cupy.cuda.Device().compute_capability}"
        subprocess.run(["nvcc", "-O3", architecture, "-cubin", HERE / "peers.cu", "-o", cubin], check=True)
        module = cupy.RawModule(path=cubin)
        module.compile()
        return module


def kernel_times(launches: list[Launch], rounds: int = 41) -> list[float]:
    """Median milliseconds by device events. The launches take turns, so that clocks and heat treat them alike."""
    for launch in launches * 5:
        launch()
    events = [cupy.cuda.Event() for _ in range(rounds * len(launches) + 1)]
    events[0].record()
    for launch, event in zip(launches * rounds, events[1:], strict=True):
        launch()
        event.record()
    events[-1].synchronize()
    times = list(map(cupy.cuda.get_elapsed_time, events, events[1:]))
    return [statistics.median(times[first :: len(launches)]) for first in range(len(launches))]


def measure(work: Workload, peers: cupy.RawModule) -> list[float]:
    """The times of CUDA C, of WAVE without bounds checks, and of WAVE with them, all on the same memory."""
    arrays = [cupy.asarray(array) for array in [*work.inputs, work.output]]
    numbers = [(np.int32 if isinstance(x, int) else np.float32)(x) for x in work.extents + work.scalars]
    grid = tuple(map(wg.cdiv, work.size, work.workgroup))
    peer = functools.partial(peers.get_function(work.kernel.__name__), grid, work.workgroup, (*arrays, *numbers))
    unchecked = wg.kernel(threads=work.workgroup, bounds_check=False)(work.kernel.__wrapped__)
    arguments = [*map(wg.from_dlpack, arrays), *work.scalars]
    launches = [peer, *(functools.partial(kernel, *arguments, size=work.size) for kernel in (unchecked, work.kernel))]
    for launch in launches:
        arrays[-1].set(work.output)
        launch()
        wg.synchronize()
        work.check(arrays[-1].get())
    return kernel_times(launches)


def launch_costs(peers: cupy.RawModule, count: int = 2000) -> list[float]:
    """Median microseconds per launch of a tiny vector add, for CuPy and then WAVE."""
    theirs = (*(cupy.ones(256, np.float32) for _ in range(3)), np.int32(256))
    a, b, out = map(wg.from_dlpack, theirs[:3])
    peer, ours = peers.get_function("vector_add"), vector_add.vector_add

    def cost(launch: Launch) -> float:
        start = time.perf_counter()
        for _ in range(count):
            launch()
        wg.synchronize()
        return (time.perf_counter() - start) / count * 1e6

    rounds = [(cost(lambda: peer((1,), (256,), theirs)), cost(lambda: ours(a, b, out, 256))) for _ in range(21)]
    assert out.to_list() == [2.0] * 256
    return [statistics.median(costs) for costs in zip(*rounds, strict=True)]


def first_call(library: str) -> float:
    """Median milliseconds in a new process, with every cache empty and the context ready."""

    def once() -> float:
        with tempfile.TemporaryDirectory() as folder:
            cold = {"WAVE_CACHE_DIR": folder, "CUPY_CACHE_DIR": folder, "CUDA_CACHE_DISABLE": "1"}
            command = [sys.executable, HERE / "first_call.py", library]
            return float(subprocess.run(command, env=os.environ | cold, check=True, stdout=subprocess.PIPE).stdout)

    return statistics.median(once() for _ in range(3))


def main() -> None:
    device, peers = wg.device(backend="ptx"), compile_peers()
    print(f"{device.name}, CuPy {cupy.__version__}\n")
    print(f"{'':24}{'CUDA C':>10}{'unchecked':>18}{'checked':>18}")
    for make in WORKLOADS:
        work = make()
        peer, *ours = measure(work, peers)
        print(f"{work.title:24}{peer:7.3f} ms" + "".join(f"{own:8.3f} ms {peer / own:5.2f}x" for own in ours))
    print(f"\n{'':24}{'CuPy':>10}{'WAVE':>18}")
    peer, own = launch_costs(peers)
    print(f"{'one launch':24}{peer:7.2f} us{own:8.2f} us {peer / own:5.2f}x")
    peer, own = first_call("cupy"), first_call("wave")
    print(f"{'first call':24}{peer:7.1f} ms{own:8.1f} ms {peer / own:5.2f}x")


if __name__ == "__main__":
    main()
