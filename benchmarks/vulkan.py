"""Checks, then times, the same binaries through Vulkan and through PTX. Needs an NVIDIA GPU and the Vulkan loader.

Each ratio is PTX's time over Vulkan's, so above 1 Vulkan is faster.
"""

import statistics
import time
from itertools import pairwise

from workloads import WORKLOADS, Workload, vector_add

import wave_gpu as wg

BACKENDS = ["ptx", "vulkan"]


def kernel_time(backend: str, kernel: wg.Kernel, work: Workload, rounds: int = 21) -> float:
    """Median milliseconds by device events."""
    with wg.device(backend):
        arrays = [wg.array(array) for array in [*work.inputs, work.output]]
        kernel(*arrays, *work.scalars, size=work.size)
        work.check(arrays[-1].numpy())
        warm_up, events = 5, [wg.Event() for _ in range(rounds + 1)]
        for event in [events[0]] * warm_up + events:
            kernel(*arrays, *work.scalars, size=work.size)
            event.record()
        return statistics.median(start.elapsed_time(end) for start, end in pairwise(events))


def launch_cost(backend: str, count: int = 2000) -> float:
    """Median microseconds per launch of a tiny vector add."""
    with wg.device(backend):
        a, b, out, costs = wg.ones(256), wg.ones(256), wg.zeros(256), []
        for _ in range(21):
            start = time.perf_counter()
            for _ in range(count):
                vector_add.vector_add(a, b, out, 256)
            wg.synchronize()
            costs.append((time.perf_counter() - start) / count * 1e6)
        assert out.to_list() == [2.0] * 256
        return statistics.median(costs)


def row(times: list[float], unit: str) -> str:
    ptx, vulkan = times
    return f"{ptx:8.3f} {unit}{vulkan:8.3f} {unit}{ptx / vulkan:6.2f}x"


def main() -> None:
    print(f"{wg.device('vulkan').name}\n\n{'':24}{'unchecked':>29}{'checked':>29}")
    print(f"{'':24}" + f"{'PTX':>11}{'Vulkan':>11}{'':7}" * 2)
    for make in WORKLOADS.values():
        work = make()
        kernels = [wg.kernel(threads=work.workgroup, bounds_check=False)(work.kernel.__wrapped__), work.kernel]
        times = [[kernel_time(backend, kernel, work) for backend in BACKENDS] for kernel in kernels]
        print(f"{work.title:24}" + "".join(row(pair, "ms") for pair in times), flush=True)
    print(f"{'one launch':53}" + row([launch_cost(backend) for backend in BACKENDS], "us"))


if __name__ == "__main__":
    main()
