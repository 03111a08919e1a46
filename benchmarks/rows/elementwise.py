"""Kernels written for one element, beside Triton's and PyTorch's, which are vectorised by hand or by design."""

import functools
from collections.abc import Callable

import torch
import triton
import triton.language as tl
from measuring import Row, kernel_times

import wave_gpu as wg

ARRAY_BYTES = 2**29
TRITON_THREADS = 128


@wg.kernel
def add(a, b, out):
    i = wg.thread_id()
    out[i] = a[i] + b[i]


@triton.jit
def triton_add(a, b, out, n, block: tl.constexpr):
    i = tl.program_id(0) * block + tl.arange(0, block)
    tl.store(out + i, tl.load(a + i, i < n) + tl.load(b + i, i < n), i < n)


def random(count: int, dtype: torch.dtype) -> torch.Tensor:
    if dtype.is_floating_point:
        return torch.rand(count, dtype=dtype, device="cuda")
    return torch.randint(0, 256, (count,), dtype=dtype, device="cuda")


def adding(title: str, dtype: torch.dtype, starts: tuple[int, int, int] = (0, 0, 0)) -> Row:
    """`starts` are the elements at which the two inputs and the output are sliced."""
    n = ARRAY_BYTES // dtype.itemsize - max(starts)
    a, b, out = (random(start + n, dtype)[start:] for start in starts)
    expected = (a.double() + b.double()).to(dtype) if dtype.is_floating_point else (a.short() + b.short()).to(dtype)
    # Two vectors for each thread, which for f32 is the block of Triton's own tutorial.
    block = 2 * TRITON_THREADS * 16 // dtype.itemsize
    launches: dict[str, Callable[[], object]] = {
        "WAVE": lambda: add(a, b, out),
        "Triton": lambda: triton_add[(wg.cdiv(n, block),)](a, b, out, n, block),
        "PyTorch": lambda: torch.add(a, b, out=out),
    }
    for name, launch in launches.items():
        out.copy_(expected + 1)
        launch()
        wg.synchronize()
        assert torch.equal(out, expected), name
    times = kernel_times(launches)
    return Row(title, times.pop("WAVE"), times, moved_bytes=3 * out.nbytes)


ROWS = {
    "add-f32": functools.partial(adding, "a[i] + b[i], f32", torch.float32),
    "add-f16": functools.partial(adding, "a[i] + b[i], f16", torch.float16),
    "add-u8": functools.partial(adding, "a[i] + b[i], u8", torch.uint8),
    "add-misaligned": functools.partial(adding, "a[i] + b[i], f32, misaligned", torch.float32, (1, 2, 3)),
    "add-misaligned-f16": functools.partial(adding, "a[i] + b[i], f16, misaligned", torch.float16, (1, 2, 3)),
}
