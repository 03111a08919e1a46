"""The peers of `wave_gpu.ops` that are written in Triton."""

import torch
import triton
import triton.language as tl


@triton.jit
def _matmul(a, b, out, m, n, k: tl.constexpr, rows: tl.constexpr, columns: tl.constexpr, depth: tl.constexpr):
    # Programs walk down bands of eight tiles, so that neighbours share their operands in the cache.
    band_size = 8 * tl.cdiv(n, columns)
    band, within = tl.program_id(0) // band_size, tl.program_id(0) % band_size
    height = min(8, tl.cdiv(m, rows) - band * 8)
    i = (band * 8 + within % height) * rows + tl.arange(0, rows)
    j = within // height * columns + tl.arange(0, columns)
    along = tl.arange(0, depth)
    left = a + (i % m)[:, None] * k + along[None, :]
    right = b + along[:, None] * n + (j % n)[None, :]
    total = tl.zeros((rows, columns), tl.float32)
    for _ in range(k // depth):
        total = tl.dot(tl.load(left), tl.load(right), total)
        left += depth
        right += depth * n
    tl.store(out + i[:, None] * n + j[None, :], total, mask=(i < m)[:, None] & (j < n)[None, :])


def matmul(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    """For row-major halves, whose shared extent is a multiple of 64."""
    (m, k), n = a.shape, b.shape[1]
    assert k % 64 == 0
    out = a.new_empty(m, n)
    rows, columns, warps, stages = (16, 32, 2, 6) if m <= 16 else (64, 128, 4, 4) if m <= 1024 else (128, 256, 8, 3)
    grid = (triton.cdiv(m, rows) * triton.cdiv(n, columns),)
    _matmul[grid](a, b, out, m, n, k, rows, columns, 64, num_warps=warps, num_stages=stages)
    return out


@triton.jit
def _softmax(x, out, n, width: tl.constexpr):
    along = tl.arange(0, width)
    at = tl.program_id(0).to(tl.int64) * n + along
    row = tl.load(x + at, mask=along < n, other=-float("inf")).to(tl.float32)
    weights = tl.exp(row - tl.max(row))
    tl.store(out + at, weights / tl.sum(weights), mask=along < n)


@triton.jit
def _long_softmax(x, out, n, width: tl.constexpr):
    first = tl.program_id(0).to(tl.int64) * n
    peak, mass = -float("inf"), 0.0
    for start in range(0, n, width):
        along = start + tl.arange(0, width)
        part = tl.load(x + first + along, mask=along < n, other=-float("inf")).to(tl.float32)
        top = tl.maximum(peak, tl.max(part))
        mass = mass * tl.exp(peak - top) + tl.sum(tl.exp(part - top))
        peak = top
    for start in range(0, n, width):
        along = start + tl.arange(0, width)
        part = tl.load(x + first + along, mask=along < n).to(tl.float32)
        tl.store(out + first + along, tl.exp(part - peak) / mass, mask=along < n)


def softmax(x: torch.Tensor) -> torch.Tensor:
    """Along the rows of a row-major matrix."""
    (rows, n), out = x.shape, torch.empty_like(x)
    if n <= 16384:
        _softmax[rows,](x, out, n, triton.next_power_of_2(n), num_warps=4 if n <= 2048 else 8)
    else:
        _long_softmax[rows,](x, out, n, 8192, num_warps=16)
    return out
