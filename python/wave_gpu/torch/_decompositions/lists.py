"""The `foreach` operators. Each is the plain one on every tensor of its lists."""

import functools
from collections.abc import Callable
from typing import Any

import torch

aten = torch.ops.aten

_PLAIN = """abs acos add asin atan ceil clamp_max clamp_min clone cos cosh div erf erfc exp expm1 floor frac lerp lgamma
    log log1p log2 log10 max mul neg pow reciprocal round rsqrt sigmoid sign sin sinh sqrt sub tan tanh trunc"""


def _norm(x: Any, order: float = 2, dtype: Any = None) -> Any:
    return torch.linalg.vector_norm(x, order, dtype=dtype)


def _sum_of_powers(x: Any, order: float = 2, dtype: Any = None) -> Any:
    dtype = dtype or x.dtype
    return x.to(torch.promote_types(dtype, torch.float32)).abs().pow(order).sum().to(dtype)


_OTHERS: dict[str, Callable[..., Any]] = {
    "addcdiv": lambda x, a, b, value=1: torch.addcdiv(x, a, b) if _is_whole(a, b) else x + a / b * value,
    "addcmul": lambda x, a, b, value=1: x + a * b * value,
    "copy": aten.copy.default,
    "maximum": torch.clamp_min,
    "minimum": torch.clamp_max,
    "norm": _norm,
    "powsum": _sum_of_powers,
    "zero": torch.zeros_like,
}


def _is_whole(*tensors: Any) -> bool:
    """Whether `addcdiv` refuses them."""
    return not any(each.is_floating_point() or each.is_complex() for each in tensors)


def _for_each(function: Callable[..., Any], *args: Any, **kwargs: Any) -> list[Any]:
    count = max(len(each) for each in args if isinstance(each, list | tuple))
    columns = [each if isinstance(each, list | tuple) else [each] * count for each in args]
    return [function(*row, **kwargs) for row in zip(*columns, strict=True)]


def table() -> dict[Any, Callable[..., Any]]:
    found: dict[Any, Callable[..., Any]] = {}
    for name, function in ({name: getattr(torch, name) for name in _PLAIN.split()} | _OTHERS).items():
        packet = getattr(aten, f"_foreach_{name}", None)
        for overload in packet.overloads() if packet else ():
            # PyTorch cannot trace the form of `addcmul` and `addcdiv` that has the list's factors in one tensor.
            if "out" not in overload and (overload, name[:4]) != ("Tensor", "addc"):
                found[getattr(packet, overload)] = functools.partial(_for_each, function)
    return found
