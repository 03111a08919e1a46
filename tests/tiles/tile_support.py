"""What the tests of tile kernels share."""

import numpy as np

import wave_gpu as wg
import wave_gpu.lang as wl

B, M, N, K = wl.sym.B, wl.sym.M, wl.sym.N, wl.sym.K
Row = wl.Memory[N, wl.f32]
Column = wl.Memory[M, wl.f32]
Matrix = wl.Memory[M, N, wl.f32]


def normal(*shape, dtype=np.float32, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(dtype)


def blank(*shape, dtype=np.float32):
    """An output in which an element that was never written shows."""
    return np.full(shape, np.nan if np.dtype(dtype).kind == "f" else 99, dtype)


def run(kernel, *arguments, shape, dtype=np.float32):
    """Calls a kernel whose last argument is its output, and sees that nothing around that is written."""
    around = blank(*(length + 2 for length in shape), dtype=dtype)
    inner = (*(slice(1, -1) for _ in shape), ...)
    kernel(*arguments, around[inner])
    result = around[inner].copy()
    around[inner] = blank(dtype=dtype)
    np.testing.assert_array_equal(around, blank(*around.shape, dtype=dtype))
    return result


def close(actual, expected, tolerance=1e-5):
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance, equal_nan=False)


def softmax_of(x):
    e = np.exp(x.astype(np.float64) - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


def is_gpu(device):
    return device.backend == "ptx"


def gemm_of(dtype, constraints=(), **options):
    """`c = a @ b.T`."""

    @wl.wave(constraints, **options)
    def gemm(a: wl.Memory[M, K, dtype], b: wl.Memory[N, K, dtype], c: Matrix):
        @wl.iterate(K, init_args=[wl.Register[M, N, wl.f32](0.0)])
        def product(total):
            return wl.mma(wl.read(a), wl.read(b), total)

        wl.write(product, c)

    return gemm


def operands(m, n, k, dtype):
    """Two matrices on the device, and their exact product."""
    a, b = wg.array(normal(m, k), dtype), wg.array(normal(n, k, seed=1), dtype)
    return a, b, a.numpy().astype(np.float64) @ b.numpy().astype(np.float64).T


def instructions(compiled, mnemonic):
    return [line.strip() for line in compiled.asm.splitlines() if f" {mnemonic}" in line]
