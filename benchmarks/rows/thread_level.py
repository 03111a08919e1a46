"""The kernels of examples/, beside the same algorithms in CUDA C."""

import functools
from collections.abc import Callable

import cupy
import numpy as np
from measuring import Row, cuda_peers, kernel_times
from workloads import WORKLOADS, Workload

import wave_gpu as wg


def measure(make: Callable[[], Workload]) -> Row:
    """CUDA C, and WAVE with and without bounds checks, all on the same memory."""
    work = make()
    arrays = [cupy.asarray(array) for array in [*work.inputs, work.output]]
    numbers = [(np.int32 if isinstance(x, int) else np.float32)(x) for x in work.extents + work.scalars]
    grid, peer = tuple(map(wg.cdiv, work.size, work.workgroup)), cuda_peers().get_function(work.kernel.__name__)
    unchecked = wg.kernel(threads=work.workgroup, bounds_check=False)(work.kernel.__wrapped__)
    arguments, before = [*map(wg.from_dlpack, arrays), *work.scalars], arrays[-1].copy()
    launches = {
        "CUDA C": functools.partial(peer, grid, work.workgroup, (*arrays, *numbers)),
        "unchecked": functools.partial(unchecked, *arguments, size=work.size),
        "checked": functools.partial(work.kernel, *arguments, size=work.size),
    }
    for launch in launches.values():
        arrays[-1][...] = before
        launch()
        wg.synchronize()
        work.check(arrays[-1].get())
    times = kernel_times(launches)
    return Row(work.title, times.pop("checked"), unchecked=times.pop("unchecked"), peers=times)


ROWS = {name: functools.partial(measure, make) for name, make in WORKLOADS.items()}
