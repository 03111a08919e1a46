"""Reproducible mode for what no graph's options reach: eager operators on the `wave` device, and tracing."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor

from ..ops._building import Reproducible, level_of

level: ContextVar[int] = ContextVar("reproducible", default=0)
LINEAR = torch.ops.aten.linear.default
COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd


@contextlib.contextmanager
def reproducible(mode: Reproducible = True) -> Iterator[None]:
    """Makes this thread's eager operators on the `wave` device reproducible. It must contain the backward pass too."""
    token = level.set(level_of(mode))
    try:
        yield
    finally:
        level.reset(token)


def any_linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """PyTorch's own rounds the product before it adds the bias, but only for some strides, which follow the batch."""
    is_flattened = level.get() and x.dim() != 2 and weight.dim() == 2 and x.dim() > 0 and x.numel() > 0
    found: Tensor = LINEAR._op_dk(COMPOSITE, x.reshape(-1, x.shape[-1]) if is_flattened else x, weight, bias)
    return found.view(*x.shape[:-1], weight.shape[0]) if is_flattened else found


@contextlib.contextmanager
def traced_as(operator: Any, definition: Any) -> Iterator[None]:
    """Tracing goes through Python's dispatcher, so this reaches calls that Dynamo does not look into."""
    before = dict(operator.py_kernels)
    operator.py_kernels[COMPOSITE] = definition
    operator._dispatch_cache.clear()
    try:
        yield
    finally:
        operator.py_kernels = before
        operator._dispatch_cache.clear()
