"""Adds two vectors on the best device present."""

import wave_gpu


@wave_gpu.kernel(threads=256)
def vector_add(a, b, out, n):
    tid = wave_gpu.thread_id()
    if tid < n:
        out[tid] = a[tid] + b[tid]


def main() -> None:
    n = 1024
    a, b, out = wave_gpu.array([1.0] * n), wave_gpu.array([2.0] * n), wave_gpu.array([0.0] * n)
    vector_add(a, b, out, n)
    print(f"{out.to_list()[:4]} on {wave_gpu.device().name}")


if __name__ == "__main__":
    main()
