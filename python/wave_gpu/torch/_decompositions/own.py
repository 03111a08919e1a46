"""Definitions that PyTorch lacks, or has in a form that is slower or refuses other inputs than eager.

One that gives `NotImplemented` leaves the operator to PyTorch, which then raises its own error if there is one.
"""

import math
import string
from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch._decomp import decomposition_table

from .._compiler.rules.reductions import REDUCE_MEAN, REDUCE_NONE

Definition = TypeVar("Definition", bound=Callable[..., Any])

aten = torch.ops.aten
TABLE: dict[Any, Callable[..., Any]] = {}

_BILINEAR, _ZEROS = 0, 0


def defines(*operators: Any) -> Callable[[Definition], Definition]:
    def enter(function: Definition) -> Definition:
        TABLE.update(dict.fromkeys(operators, function))
        return function

    return enter


@defines(aten.nll_loss_backward.default, aten.nll_loss2d_backward.default)
def _nll_loss_backward(
    gradient: Any, x: Any, target: Any, weight: Any, reduction: int, ignored: int, total_weight: Any
) -> Any:
    """A comparison with each class, which fuses with what follows, in place of PyTorch's scatter."""
    axis = min(x.dim() - 1, 1)
    shape = [-1 if each == axis else 1 for each in range(x.dim())]
    classes, target = torch.arange(x.shape[axis], device=x.device).view(shape), target.unsqueeze(axis)
    if reduction == REDUCE_MEAN:
        gradient = gradient / total_weight
    elif reduction == REDUCE_NONE:
        gradient = gradient.unsqueeze(axis)
    if weight is not None:
        gradient = gradient * weight.view(shape)
    return torch.where((classes == target) & (target != ignored), -gradient, 0)


@defines(aten.index_fill.int_Scalar, aten.index_fill.int_Tensor)
def _index_fill(x: Any, axis: int, index: Any, value: Any) -> Any:
    """PyTorch's own form ends in `index_copy`, which refuses the negative indices that this takes."""
    size = x.shape[axis] if x.dim() else 1
    theirs = decomposition_table[aten.index_fill.int_Scalar]
    return theirs(x, axis, torch.where(index < 0, index + size, index), value)


@defines(aten.take.default)
def _take(x: Any, index: Any) -> Any:
    """PyTorch's own form reads an index with no axes on the host."""
    return x.reshape(-1)[index.reshape(-1)].view(index.shape) if index.dtype == torch.int64 else NotImplemented


@defines(aten.put.default)
def _put(x: Any, index: Any, source: Any, accumulate: bool = False) -> Any:
    if index.dtype != torch.int64 or source.dtype != x.dtype or index.numel() != source.numel():
        return NotImplemented
    return x.reshape(-1).index_put([index.reshape(-1)], source.reshape(-1), accumulate).view(x.shape)


def _ranks(mask: Any) -> Any:
    """For each element, the number of the latest one that is set, or else 0."""
    return (mask.cumsum(0, dtype=torch.int32) - 1).clamp_min(0)


@defines(aten.masked_scatter.default)
def _masked_scatter(x: Any, mask: Any, source: Any) -> Any:
    if mask.dtype != torch.bool or source.dtype != x.dtype or source.numel() == 0:
        return NotImplemented
    x, mask = torch.broadcast_tensors(x, mask)
    picked = source.reshape(-1).index_select(0, _ranks(mask.reshape(-1)))
    return torch.where(mask, picked.view(x.shape), x).contiguous()


@defines(aten.masked_scatter_backward.default)
def _masked_scatter_backward(gradient: Any, mask: Any, shape: list[int]) -> Any:
    gradient, mask = (each.reshape(-1) for each in torch.broadcast_tensors(gradient, mask))
    count = math.prod(shape)
    # Each element that is not set has a place of its own past the end, so no two stores meet.
    places = torch.where(mask, _ranks(mask), torch.arange(count, count + mask.numel(), device=mask.device))
    return gradient.new_zeros(count + mask.numel()).index_copy(0, places, gradient)[:count].clone().view(shape)


@defines(aten.max_unpool2d.default, aten.max_unpool3d.default)
def _max_unpool(x: Any, places: Any, shape: list[int], *_: Any) -> Any:
    """PyTorch's own form lets a place that is out of range land in another image."""
    if x.shape != places.shape:
        raise RuntimeError(f"max_unpool needs indices of the input's shape {list(x.shape)}, not {list(places.shape)}")
    if not x.is_floating_point():
        return NotImplemented
    rank = len(shape)
    planes = x.new_zeros(*x.shape[:-rank], math.prod(shape))
    return planes.scatter(-1, places.flatten(-rank), x.flatten(-rank)).view(*x.shape[:-rank], *shape)


@defines(aten.addbmm.default)
def _add_summed_products(bias: Any, a: Any, b: Any, beta: Any = 1, alpha: Any = 1) -> Any:
    return torch.addmm(bias, a.transpose(0, 1).flatten(1), b.flatten(0, 1), beta=beta, alpha=alpha)


@defines(aten._trilinear.default)
def _trilinear(a: Any, b: Any, c: Any, *settings: Any) -> Any:
    """`bilinear` and its gradients, as two matrix products. Each operand lacks some axes, and some are summed."""
    *lacked, summed = settings[:4]
    letters = string.ascii_lowercase[: a.dim() + len(lacked[0])]

    def without(axes: list[int]) -> str:
        return "".join(each for axis, each in enumerate(letters) if axis not in [x % len(letters) for x in axes])

    first, second, third, result = map(without, (*lacked, summed))
    between = "".join(each for each in letters if each in first + second and each in third + result)
    product = torch.einsum(f"{first},{second}->{between}", a, b)
    return torch.einsum(f"{between},{third}->{result}", product, c).contiguous()


@defines(aten.rrelu_with_noise_functional.default)
def _random_leaky_relu(
    x: Any, noise: Any, lower: float = 1 / 8, upper: float = 1 / 3, training: bool = False, generator: Any = None
) -> Any:
    if generator is not None or not x.is_floating_point() or lower > upper:
        return NotImplemented
    if not training:
        return aten.leaky_relu(x, (lower + upper) / 2), noise.clone()
    slopes = torch.where(x <= 0, aten.uniform(x, lower, upper), 1)
    return x * slopes, slopes


@defines(aten.cudnn_grid_sampler.default)
def _sample_as_cudnn(x: Any, grid: Any) -> Any:
    return aten.grid_sampler_2d(x, grid, _BILINEAR, _ZEROS, True)


@defines(aten.cudnn_grid_sampler_backward.default)
def _sample_as_cudnn_backward(x: Any, grid: Any, gradient: Any) -> Any:
    return aten.grid_sampler_2d_backward(gradient, x, grid, _BILINEAR, _ZEROS, True, [True, True])
