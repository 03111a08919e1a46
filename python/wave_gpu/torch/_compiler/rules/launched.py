"""Lets a rule use an operation of `wave_gpu.ops` as one of its steps."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from ..builder import Builder
from ..expr import ZERO, contiguous
from ..tensors import Call, Storage, View


def launched(
    build: Builder, function: Callable[..., Sequence[Any]], arguments: Sequence[Any], shape: Sequence[int], *dtypes: str
) -> list[View]:
    """The function gives a row-major array of that shape for each type."""
    if 0 in shape:
        return [build.tensor(shape, dtype, lambda _: ZERO) for dtype in dtypes]
    operands = [build.in_memory(each) if isinstance(each, View) else each for each in arguments]
    results = [View(Storage(dtype, math.prod(shape)), tuple(shape), contiguous(shape)) for dtype in dtypes]
    build.calls.append(Call(function, operands, {}, results, build.operator, on_device=True))
    return results


def converted(build: Builder, x: View, dtype: str) -> View:
    """The tensor in another type, if that is not its own."""
    return x if x.dtype == dtype else build.tensor(x.shape, dtype, x.at)


def flattened(build: Builder, x: View) -> View:
    """The elements in row-major order."""
    if x.strides != contiguous(x.shape):
        x = build.tensor(x.shape, x.dtype, x.at)
    return View(x.storage, (x.size,), (1,), x.offset)
