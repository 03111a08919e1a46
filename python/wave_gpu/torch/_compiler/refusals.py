"""Finds the types and numbers that eager refuses and tracing lets through, mostly by trying them on tiny tensors."""

from typing import Any

import torch

from .builder import TORCH_TYPES
from .expr import FLOATS
from .sizes import Real, Size, hint
from .tensors import Unsupported, View

_FILLING = ("value", "fill_value")
_NEED_NUMBERS = frozenset("addmm argmax argmin baddbmm bmm convolution index_reduce mm".split())
_NEED_FLOATS = frozenset(
    "bernoulli.default max_pool2d_with_indices_backward max_pool3d_with_indices_backward normal".split()
)
"""Eager has no kernel for a first tensor of truth values, or for these of integers either."""


def require_acceptance(operator: Any, args: Any, kwargs: dict[str, Any], result: Any) -> None:
    """Leaves an operator to PyTorch, whose error the caller then gets, if PyTorch refuses it on the CPU."""
    names = {operator.__name__, operator.overloadpacket.__name__}
    dtype = next((each.dtype for each in args if isinstance(each, View)), None)
    if (dtype == "bool" and names & _NEED_NUMBERS) or (dtype not in (None, *FLOATS) and names & _NEED_FLOATS):
        raise Unsupported(f"eager refuses {dtype}")
    if getattr(result, "dtype", None) == torch.float16:
        _guard_overflow(args, torch.finfo(torch.float16).max)
    try:
        if operator is torch.ops.aten.scalar_tensor.default:
            operator(*map(hint, args), dtype=result.dtype, device="cpu")
        elif operator.namespace == "aten" and torch.Tag.pointwise in operator.tags:
            operator(*map(_sample, args), **{name: _sample(each) for name, each in kwargs.items()})
        else:
            for parameter, each in zip(operator._schema.arguments, args, strict=False):
                if parameter.name in _FILLING and isinstance(each, int | float | Size | Real):
                    torch.empty(2, dtype=result.dtype, device="cpu").fill_(hint(each))
    except RuntimeError as error:
        raise Unsupported(f"eager refuses it: {error}") from None


def _guard_overflow(args: Any, most: float) -> None:
    """A trial with this call's sizes vouches only for those on the same side of what the type holds."""
    for each in args:
        if isinstance(each, Size | Real):
            bool(-most <= each <= most)


def _sample(operand: Any) -> Any:
    if isinstance(operand, View):
        shape = [2 if axis == operand.rank - 1 else 1 for axis in range(operand.rank)]
        return torch.ones(shape, dtype=TORCH_TYPES[operand.dtype], device="cpu")
    operand = hint(operand)
    # A divisor that is zero in some type is the kernel's to report, since eager lets it pass on a GPU.
    return operand | 1 if type(operand) is int and operand % 256 == 0 else operand
