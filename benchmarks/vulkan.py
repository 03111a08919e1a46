"""Checks, then times, the same binaries through Vulkan and through PTX. Needs an NVIDIA GPU and the Vulkan loader.

Each ratio is PTX's time over Vulkan's, so above 1 Vulkan is faster.
"""

import functools
import statistics
import time
from collections.abc import Callable
from itertools import pairwise

import numpy as np
from workloads import WORKLOADS, Workload, vector_add

import wave_gpu as wg
from wave_gpu import ops

BACKENDS = ["ptx", "vulkan"]


def median_time(launch: Callable[[], object], rounds: int = 21) -> float:
    """Milliseconds, by device events."""
    warm_up, events = 5, [wg.Event() for _ in range(rounds + 1)]
    for event in [events[0]] * warm_up + events:
        launch()
        event.record()
    return statistics.median(start.elapsed_time(end) for start, end in pairwise(events))


def kernel_time(backend: str, kernel: wg.Kernel, work: Workload) -> float:
    with wg.device(backend):
        arrays = [wg.array(array) for array in [*work.inputs, work.output]]
        kernel(*arrays, *work.scalars, size=work.size)
        work.check(arrays[-1].numpy())
        return median_time(lambda: kernel(*arrays, *work.scalars, size=work.size))


def operation_times(operation: Callable[..., wg.WaveArray], *shapes: tuple[int, ...]) -> list[float]:
    """On each backend, in `f16`. Their results must agree."""
    generator, results, times = np.random.default_rng(0), [], []
    inputs = [generator.standard_normal(shape, np.float32) for shape in shapes]
    for backend in BACKENDS:
        with wg.device(backend):
            launch = functools.partial(operation, *(wg.array(each, "f16") for each in inputs))
            results.append(launch().numpy())
            times.append(median_time(launch))
    np.testing.assert_allclose(results[1], results[0], rtol=0, atol=2e-3 * np.abs(results[0]).max())
    return times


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
    print(f"{'f16 GEMM, 4096 cubed':53}" + row(operation_times(ops.matmul, *[(4096, 4096)] * 2), "ms"))
    print(f"{'f16 attention, heads of 128':53}" + row(operation_times(ops.attention, *[(2, 16, 4096, 128)] * 3), "ms"))
    print(f"{'one launch':53}" + row([launch_cost(backend) for backend in BACKENDS], "us"))


if __name__ == "__main__":
    main()
