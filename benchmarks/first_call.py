"""Prints the milliseconds from the source of a small kernel to its first result, for `wave` or for `cupy`."""

import sys
import time

import numpy as np

N = 1024
CUDA_SOURCE = """extern "C" __global__ void add(const float* a, const float* b, float* out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = a[i] + b[i];
}"""


def with_wave() -> tuple[float, np.ndarray]:
    import wave_gpu as wg

    a, out = wg.array(np.ones(N, np.float32)), wg.array(np.zeros(N, np.float32))
    wg.synchronize()
    start = time.perf_counter()

    @wg.kernel
    def add(a: wg.f32[:], b: wg.f32[:], out: wg.f32[:], n: int) -> None:
        i = wg.thread_id()
        if i < n:
            out[i] = a[i] + b[i]

    add(a, a, out, N)
    wg.synchronize()
    return time.perf_counter() - start, out.numpy()


def with_cupy() -> tuple[float, np.ndarray]:
    import cupy

    a, out = cupy.asarray(np.ones(N, np.float32)), cupy.asarray(np.zeros(N, np.float32))
    cupy.cuda.Device().synchronize()
    start = time.perf_counter()
    cupy.RawKernel(CUDA_SOURCE, "add")((N // 256,), (256,), (a, a, out, np.int32(N)))
    cupy.cuda.Device().synchronize()
    return time.perf_counter() - start, out.get()


if __name__ == "__main__":
    seconds, result = {"wave": with_wave, "cupy": with_cupy}[sys.argv[1]]()
    assert (result == 2).all()
    print(seconds * 1e3)
