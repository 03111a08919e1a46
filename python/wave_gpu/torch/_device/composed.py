"""Operators that are a few others on this device. Most have a size that depends on data, which no graph can give."""

from typing import Any

import torch
from torch import Tensor

from .._decompositions import decompositions
from .traces import traced

aten = torch.ops.aten


def equal(a: Tensor, b: Tensor) -> bool:
    return bool(a.shape == b.shape and (a == b).all())


def _places(x: Tensor) -> list[Tensor]:
    """Along each axis, where the elements that are not zero are. Only their number comes to the host."""
    ranks = x.bool().reshape(-1).cumsum(0)
    count = int(ranks[-1]) if x.numel() else 0
    rest, places = torch.searchsorted(ranks, torch.arange(count, device=x.device), right=True), []
    for size in reversed(x.shape[1:]):
        places.append(rest % max(size, 1))
        rest = rest // max(size, 1)
    return [rest, *reversed(places)]


def nonzero(x: Tensor) -> Tensor:
    return torch.stack(_places(x), 1)[:, : x.dim()]


def masked_select(x: Tensor, mask: Tensor) -> Tensor:
    if mask.dtype != torch.bool:
        raise RuntimeError("masked_select: expected BoolTensor for mask")
    x, mask = torch.broadcast_tensors(x, mask)
    return x.reshape(-1).index_select(0, *_places(mask.reshape(-1)))


def _positions(x: Tensor, indices: list[Tensor | None]) -> list[Tensor | None]:
    """The indices on the tensor's device, with each mask as the places that it picks."""
    found: list[Tensor | None] = []
    for each in indices:
        if each is None or each.dtype not in (torch.bool, torch.uint8):
            found.append(each if each is None else each.to(x.device))
        elif each.shape != x.shape[len(found) :][: each.dim()]:
            raise IndexError(f"a mask of shape {list(each.shape)} does not match {list(x.shape)} at axis {len(found)}")
        else:
            found += _places(each.to(x.device))
    return found


def index(x: Tensor, indices: list[Tensor | None]) -> Tensor:
    _require_on_device(x)
    return traced(aten.index.Tensor)(x, _positions(x, indices))


def index_put(
    x: Tensor, indices: list[Tensor | None], values: Any, accumulate: bool = False, _: bool = False
) -> Tensor:
    _require_on_device(x)
    mask, *others = indices
    if mask is not None and mask.dtype == torch.bool and mask.shape == x.shape[: mask.dim()]:
        if not others and not accumulate and values.dim() == 0 and values.dtype == x.dtype:
            return torch.where(mask.to(x.device).view(*mask.shape, *[1] * (x.dim() - mask.dim())), values, x)
    return traced(aten.index_put.default)(x, _positions(x, indices), values.to(x.device), accumulate)


def _require_on_device(x: Tensor) -> None:
    if x.is_cpu:
        raise RuntimeError("indices should be either on cpu or on the same device as the indexed tensor (cpu)")


def upsampling_gradient(forward: Any, gradient: Tensor, size: list[int], input_size: list[int], *rest: Any) -> Tensor:
    """For tracing. A compiled graph has no such operator, since autograd sees the parts of the forward one there."""
    x = gradient.new_zeros(input_size).requires_grad_()
    return torch.autograd.grad(decompositions()[forward](x, size, *rest), x, gradient)[0]


def _biased(gates: Tensor, bias: Tensor | None) -> Tensor:
    return gates if bias is None else gates + bias


def lstm_cell(
    from_input: Tensor, from_state: Tensor, cell: Tensor, input_bias: Any = None, state_bias: Any = None
) -> tuple[Tensor, Tensor, Tensor]:
    gates = _biased(from_input, input_bias) + _biased(from_state, state_bias)
    admit, keep, news, show = gates.chunk(4, 1)
    cell = keep.sigmoid() * cell + admit.sigmoid() * news.tanh()
    return show.sigmoid() * cell.tanh(), cell, gates


def gru_cell(
    from_input: Tensor, from_state: Tensor, state: Tensor, input_bias: Any = None, state_bias: Any = None
) -> tuple[Tensor, Tensor]:
    given, held = _biased(from_input, input_bias).chunk(3, 1), _biased(from_state, state_bias).chunk(3, 1)
    news = (given[2] + (given[0] + held[0]).sigmoid() * held[2]).tanh()
    return news + (given[1] + held[1]).sigmoid() * (state - news), news
