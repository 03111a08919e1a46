"""The tile kernels of examples/, beside autotuned Triton kernels. WAVE's have fast maths, as Triton's do."""

import functools
import importlib
import itertools
from collections.abc import Sequence

import torch
import workloads  # noqa: F401  It puts the examples on the path.
from measuring import SETTINGS, Row
from torch.nn import functional

import wave_gpu.lang as wl

from .operations import check, random, row


def compared(
    example: str, name: str, title: str, arguments: Sequence[object], expected: dict[int, torch.Tensor], **amount: int
) -> Row:
    """`expected` has each result, by its position among the arguments."""
    own = getattr(importlib.import_module(example), name)
    kernels = {"WAVE": wl.wave(own.constraints, use_fast_math=True)(own.function)}
    if not SETTINGS.skips_slow_peers:
        kernels["Triton"] = getattr(importlib.import_module("triton_example_peers"), name)
    launches = {who: functools.partial(kernel, *arguments) for who, kernel in kernels.items()}
    for (who, launch), (at, wanted) in itertools.product(launches.items(), expected.items()):
        launch()
        check({who: arguments[at].clone}, wanted, 2e-3 if arguments[at].dtype == torch.float16 else 2e-4)
        arguments[at].fill_(torch.nan)
    return row(title, launches, **amount)


def ragged(count: int, longest: int) -> tuple[list[int], torch.Tensor]:
    """Lengths that are no multiples of a tile, and where each run starts."""
    lengths = torch.randint(1, longest + 1, (count,), generator=torch.Generator().manual_seed(0)).tolist()
    return lengths, torch.tensor([0, *itertools.accumulate(lengths)], dtype=torch.int32, device="cuda")


def attention(sequences: int = 32, longest: int = 4096, heads: int = 16, depth: int = 128) -> Row:
    lengths, starts = ragged(sequences, longest)
    q, k, v, out = (random(sum(lengths), heads, depth, dtype=torch.float16) for _ in range(4))
    each = zip(*(packed.float().transpose(0, 1).split(lengths, 1) for packed in (q, k, v)), strict=True)
    expected = torch.cat([functional.scaled_dot_product_attention(*own, is_causal=True) for own in each], 1)
    return compared(
        "varlen_attention",
        "varlen_attention",
        f"variable-length attention, {sequences} of up to {longest}",
        (q, k, v, starts, out, max(lengths)),
        {4: expected.transpose(0, 1)},
        operations=2 * heads * depth * sum(length**2 for length in lengths),
    )


def grouped(experts: int = 16, most: int = 2048, n: int = 4096, k: int = 4096) -> Row:
    lengths, starts = ragged(experts, most)
    x, y, weights = (
        random(*each, dtype=torch.float16) for each in [(sum(lengths), k), (sum(lengths), n), (experts, n, k)]
    )
    expected = torch.cat([rows.float() @ own.float().T for rows, own in zip(x.split(lengths), weights, strict=True)])
    title, arguments = f"grouped GEMM, {experts} x {n} x {k}", (x, weights, starts, y)
    return compared("grouped_gemm", "grouped_gemm", title, arguments, {3: expected}, operations=2 * len(x) * n * k)


def scan(batch: int = 8, channels: int = 2048, states: int = 16, time: int = 2048) -> Row:
    x, dt, a = random(batch, channels, time), random(batch, channels, time).abs() / 10, -random(channels, states).abs()
    b, c, y, expected = random(batch, states, time), random(batch, states, time), x.clone(), x.clone()
    state = x.new_zeros(batch, channels, states)
    for t in range(time):
        state = (dt[..., t, None] * a).exp() * state + (dt[..., t] * x[..., t])[..., None] * b[:, None, :, t]
        expected[..., t] = (state * c[:, None, :, t]).sum(-1)
    title, arguments = f"selective scan, {batch} x {channels} x {time}", (x, dt, a, b, c, y)
    return compared("state_space_scan", "selective_scan", title, arguments, {5: expected}, moved_bytes=3 * x.nbytes)


def cross_entropy(rows: int = 4096, classes: int = 128256) -> Row:
    logits, labels = random(rows, classes, dtype=torch.float16), torch.randint(classes, (rows,), device="cuda")
    wide = logits.float().requires_grad_()
    losses = functional.cross_entropy(wide, labels, reduction="none")
    expected = {2: losses.detach(), 3: torch.autograd.grad(losses.sum(), wide)[0]}
    title, arguments = f"fused cross entropy, {rows} x {classes}", (logits, labels, random(rows), logits.clone())
    return compared("cross_entropy", "cross_entropy", title, arguments, expected, moved_bytes=2 * logits.nbytes)


ROWS = {"varlen-attention": attention, "grouped-gemm": grouped, "selective-scan": scan, "cross-entropy": cross_entropy}
