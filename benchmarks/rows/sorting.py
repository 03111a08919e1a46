"""Sorting, selection and binary searches, beside PyTorch's."""

import functools

import torch
from measuring import Row

from wave_gpu import ops

from .operations import random, row


def title(name: str, x: torch.Tensor) -> str:
    return f"{name} {'bf16' if x.dtype == torch.bfloat16 else 'f32'}, {' x '.join(map(str, x.shape))}"


def sort(*shape: int, dtype: torch.dtype = torch.float32) -> Row:
    x = random(*shape, dtype=dtype)
    works = {"WAVE": lambda: ops.sort(x), "PyTorch": lambda: x.sort(stable=True)}
    assert all(map(torch.equal, works["WAVE"](), works["PyTorch"]()))
    return row(title("sort", x), works)


def topk(k: int, *shape: int, dtype: torch.dtype = torch.float32) -> Row:
    x = random(*shape, dtype=dtype)
    for found, expected in zip(ops.topk(x, k), x.sort(stable=True, descending=True), strict=True):
        assert torch.equal(found, expected[..., :k])
    return row(title(f"top {k}", x), {"WAVE": lambda: ops.topk(x, k), "PyTorch": lambda: x.topk(k)})


def searchsorted() -> Row:
    sequence, x = random(2**16).sort().values, random(2**24)
    works = {"WAVE": lambda: ops.searchsorted(sequence, x), "PyTorch": lambda: torch.searchsorted(sequence, x)}
    assert torch.equal(works["WAVE"](), works["PyTorch"]())
    return row("searchsorted, 2^24 in 2^16", works)


ROWS = {
    "top-2-of-8": functools.partial(topk, 2, 16384, 8),
    "top-8-of-256": functools.partial(topk, 8, 16384, 256),
    "top-50": functools.partial(topk, 50, 1, 128256),
    "top-50-batch": functools.partial(topk, 50, 64, 151936, dtype=torch.bfloat16),
    "sort-rows": functools.partial(sort, 4096, 1000),
    "sort-vocabulary": functools.partial(sort, 1, 128256),
    "sort-vocabulary-batch": functools.partial(sort, 32, 128256),
    "sort": functools.partial(sort, 2**24),
    "sort-large": functools.partial(sort, 2**26),
    "searchsorted": searchsorted,
}
