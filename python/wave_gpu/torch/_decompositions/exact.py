"""Definitions for the reproducible modes, where PyTorch's would fall back, or would depend on its device."""

import functools
from collections.abc import Callable
from typing import Any

import torch

aten = torch.ops.aten

_NORMS = """native_layer_norm native_batch_norm _native_batch_norm_legit _native_batch_norm_legit_functional
    _batch_norm_with_update_functional""".split()


def table(usual: dict[Any, Callable[..., Any]]) -> dict[Any, Callable[..., Any]]:
    norms = {op: functools.partial(_widely, each) for op, each in usual.items() if str(op).split(".")[1] in _NORMS}
    grouped = aten.native_group_norm.default
    norms[grouped] = functools.partial(_widely, functools.partial(_group_norm, usual[grouped]))
    return usual | norms | {aten._grouped_mm.default: _grouped_product}


def _widely(norm: Callable[..., Any], x: Any, *args: Any, **kwargs: Any) -> Any:
    """On the CPU alone, PyTorch rounds the statistics that it keeps for the backward pass to the input's type."""
    found, *statistics = norm(x.float() if x.dtype in (torch.float16, torch.bfloat16) else x, *args, **kwargs)
    return found.to(x.dtype), *statistics


def _group_norm(norm: Callable[..., Any], x: Any, weight: Any, bias: Any, *settings: Any) -> Any:
    """On the CPU alone, PyTorch folds the weight into the scale."""
    (found, *statistics), along = norm(x, None, None, *settings), (-1, *[1] * (x.dim() - 2))
    found = found if weight is None else found * weight.view(along)
    return found if bias is None else found + bias.view(along), *statistics


def rms_norm(x: Any, shape: list[int], weight: Any = None, eps: float | None = None) -> Any:
    """On CUDA alone, PyTorch has a fused operator, whose gradient is another formula."""
    trailing = list(x.shape[x.dim() - len(shape) :])
    if not shape or trailing != list(shape) or (weight is not None and list(weight.shape) != trailing):
        raise RuntimeError(f"rms_norm: {list(shape)} must be the shape of the weight, and end that of the input")
    wide = x.to(torch.promote_types(x.dtype, torch.float32))
    squares = (wide * wide).mean(list(range(-len(shape), 0)), keepdim=True)
    scaled = wide * torch.rsqrt(squares + (torch.finfo(wide.dtype).eps if eps is None else eps))
    return (scaled if weight is None else scaled * weight).to(x.dtype)


def _grouped_product(a: Any, b: Any, offs: Any = None, bias: Any = None, out_dtype: Any = None) -> Any:
    """`offs` has the end of each group, along the axis that a matrix has in place of a stack.

    Each group multiplies the whole of such a matrix, so the work grows with the number of groups.
    """
    if bias is not None or out_dtype not in (None, a.dtype):
        return NotImplemented
    if offs is None:
        return torch.bmm(a, b)
    positions = torch.arange(b.shape[1] if a.dim() == 3 else a.shape[3 - b.dim()], device=a.device)
    groups = (positions[:, None] >= offs).sum(1)
    if a.dim() == b.dim():
        members = [groups == group for group in range(len(offs))]
        return torch.stack([torch.mm(a.where(each, 0), b.where(each[:, None], 0)) for each in members])
    found = a.new_zeros(a.shape[-2], b.shape[-1])
    for group in range(len(offs)):
        if a.dim() == 2:
            found = torch.mm(a, b[group]).where(groups[:, None] == group, found)
        else:
            found = torch.mm(a[group], b).where(groups == group, found)
    return found
