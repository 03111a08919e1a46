"""Autotuned Triton kernels that do the work of the tile language's examples. Every tensor is contiguous."""

import itertools

import torch
import triton
import triton.language as tl


def _configs(warps: tuple[int, ...], stages: tuple[int, ...], **sizes: tuple[int, ...]) -> list[triton.Config]:
    return [
        triton.Config(dict(zip(sizes, chosen, strict=True)), num_warps=count, num_stages=depth)
        for count, depth, *chosen in itertools.product(warps, stages, *sizes.values())
    ]


@triton.autotune(_configs((4, 8), (2, 3), rows=(64, 128), columns=(64, 128)), key=["heads", "depth"])
@triton.jit
def _attention(q, k, v, starts, out, scale, heads, depth: tl.constexpr, rows: tl.constexpr, columns: tl.constexpr):
    first = tl.load(starts + tl.program_id(2))
    length, top_row = tl.load(starts + tl.program_id(2) + 1) - first, tl.program_id(0) * rows
    if top_row >= length:
        return
    i, pitch = top_row + tl.arange(0, rows), heads * depth
    base = first.to(tl.int64) * pitch + tl.program_id(1) * depth + tl.arange(0, depth)[None, :]
    queries = tl.load(q + base + i[:, None] * pitch, mask=i[:, None] < length, other=0.0)
    peak, mass = tl.full((rows,), -float("inf"), tl.float32), tl.zeros((rows,), tl.float32)
    mix = tl.zeros((rows, depth), tl.float32)
    for start in range(0, tl.minimum(length, top_row + rows), columns):
        j = start + tl.arange(0, columns)
        keys = tl.load(k + base + j[:, None] * pitch, mask=j[:, None] < length, other=0.0)
        scores = tl.where(j[None, :] <= i[:, None], tl.dot(queries, tl.trans(keys)) * scale, -float("inf"))
        top = tl.maximum(peak, tl.max(scores, 1))
        weights, decay = tl.exp2(scores - top[:, None]), tl.exp2(peak - top)
        values = tl.load(v + base + j[:, None] * pitch, mask=j[:, None] < length, other=0.0)
        mix = tl.dot(weights.to(values.dtype), values, mix * decay[:, None])
        peak, mass = top, mass * decay + tl.sum(weights, 1)
    tl.store(out + base + i[:, None] * pitch, mix / mass[:, None], mask=i[:, None] < length)


def varlen_attention(
    q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, starts: torch.Tensor, out: torch.Tensor, longest: int
) -> None:
    _, heads, depth = q.shape
    scale = 1.4426950408889634 / depth**0.5
    _attention[lambda chosen: (triton.cdiv(longest, chosen["rows"]), heads, len(starts) - 1)](
        q, k, v, starts, out, scale, heads, depth
    )


@triton.autotune(_configs((4, 8), (3, 4), rows=(64, 128), columns=(128, 256)), key=["n", "k"])
@triton.jit
def _grouped(x, weights, starts, y, experts, n, k, rows: tl.constexpr, columns: tl.constexpr):
    # The tiles of all the experts are numbered in a row, and each program finds whose it has.
    expert, top_row, end, earlier = 0, 0, 0, 0
    for each in range(experts):
        first, last = tl.load(starts + each), tl.load(starts + each + 1)
        if earlier <= tl.program_id(1):
            expert, top_row, end = each, first + (tl.program_id(1) - earlier) * rows, last
        earlier += tl.cdiv(last - first, rows)
    if top_row >= end:
        return
    i, j, along = top_row + tl.arange(0, rows), tl.program_id(0) * columns + tl.arange(0, columns), tl.arange(0, 64)
    left = x + tl.minimum(i, end - 1)[:, None] * k + along[None, :]
    right = weights + (expert * n + j % n)[None, :] * k + along[:, None]
    total = tl.zeros((rows, columns), tl.float32)
    for step in range(0, k, 64):
        total = tl.dot(tl.load(left + step), tl.load(right + step), total)
    tl.store(y + i[:, None] * n + j[None, :], total, mask=(i < end)[:, None] & (j < n)[None, :])


def grouped_gemm(x: torch.Tensor, weights: torch.Tensor, starts: torch.Tensor, y: torch.Tensor) -> None:
    experts, n, k = weights.shape
    assert k % 64 == 0 and max(x.numel(), weights.numel(), y.numel()) < 2**31
    _grouped[lambda chosen: (triton.cdiv(n, chosen["columns"]), triton.cdiv(len(x), chosen["rows"]) + experts)](
        x, weights, starts, y, experts, n, k
    )


@triton.jit
def _compose(decay, gain, later_decay, later_gain):
    return decay * later_decay, gain * later_decay + later_gain


@triton.autotune(_configs((1, 2, 4, 8), (1,), width=(64, 128, 256, 512)), key=["time", "states"])
@triton.jit
def _scan(x, dt, a, b, c, y, channels, time, states: tl.constexpr, width: tl.constexpr):
    which, along = tl.arange(0, states)[:, None], tl.arange(0, width)[None, :]
    rates, state = tl.load(a + tl.program_id(0) * states + which), tl.zeros((states, 1), tl.float32)
    own = (tl.program_id(1) * channels + tl.program_id(0)).to(tl.int64) * time
    shared = (tl.program_id(1) * states + which) * time
    for start in range(0, time, width):
        t = start + along
        interval = tl.load(dt + own + t, mask=t < time, other=0.0)
        gain = interval * tl.load(x + own + t, mask=t < time, other=0.0)
        gain *= tl.load(b + shared + t, mask=t < time, other=0.0)
        decay, gain = tl.associative_scan((tl.exp(interval * rates), gain), 1, _compose)
        found = decay * state + gain
        outputs = found * tl.load(c + shared + t, mask=t < time, other=0.0)
        tl.store(y + own + t, tl.sum(outputs, 0, keep_dims=True), mask=t < time)
        state = tl.sum(tl.where(along == width - 1, found, 0.0), 1, keep_dims=True)


def selective_scan(
    x: torch.Tensor, dt: torch.Tensor, a: torch.Tensor, b: torch.Tensor, c: torch.Tensor, y: torch.Tensor
) -> None:
    batch, channels, time = x.shape
    _scan[channels, batch](x, dt, a, b, c, y, channels, time, a.shape[1])


@triton.autotune(_configs((4, 8, 16, 32), (1,), width=(4096, 8192, 16384, 32768)), key=["n"])
@triton.jit
def _cross_entropy(logits, labels, losses, gradients, n, width: tl.constexpr):
    first, label = tl.program_id(0).to(tl.int64) * n, tl.load(labels + tl.program_id(0))
    peak, mass, counts = -float("inf"), 0.0, label != -100
    for start in range(0, n, width):
        along = start + tl.arange(0, width)
        part = tl.load(logits + first + along, mask=along < n, other=-float("inf")).to(tl.float32)
        top = tl.maximum(peak, tl.max(part))
        peak, mass = top, mass * tl.exp(peak - top) + tl.sum(tl.exp(part - top))
    chosen = tl.load(logits + first + label, mask=counts, other=0.0).to(tl.float32)
    tl.store(losses + tl.program_id(0), tl.where(counts, peak - chosen + tl.log(mass), 0.0))
    for start in range(0, n, width):
        along = start + tl.arange(0, width)
        part = tl.load(logits + first + along, mask=along < n).to(tl.float32)
        slopes = tl.exp(part - peak) / mass - (along == label)
        tl.store(gradients + first + along, tl.where(counts, slopes, 0.0), mask=along < n)


def cross_entropy(logits: torch.Tensor, labels: torch.Tensor, losses: torch.Tensor, gradients: torch.Tensor) -> None:
    _cross_entropy[len(logits),](logits, labels, losses, gradients, logits.shape[1])
