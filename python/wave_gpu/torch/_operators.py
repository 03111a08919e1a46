"""`wave_gpu.ops` as the operators `torch.ops.wave`, with their gradients."""

import math
from collections.abc import Callable, Sequence
from typing import Any, cast

import torch
from torch import Tensor

from .._dtypes import as_dtype, i32, i64
from ..ops import (
    _attention as _flash,
    _dots,
    _extremes,
    _nonzero as _compaction,
    _norms,
    _products,
    _results,
    _scaled,
    _softmax as _softmaxes,
    _sorting,
    _sums,
)
from ..ops._arrays import torch_type
from ..ops._sorting import search
from ._custom import Autocast, set_autocast


def call(name: str, out: Tensor | None, arguments: tuple[Any, ...]) -> Tensor:
    """Runs the operator behind a function of `wave_gpu.ops`."""
    if name in ("sum", "cumsum", "mean"):
        integers = torch.float64 if name == "mean" else torch.int64
        arguments = (*arguments[:-2], _summed_type(arguments[0], arguments[-2], out, integers), arguments[-1])
    if name == "scaled_matmul":
        a, b, *scales, bias, dtype, reproducible = arguments
        scales = [each if isinstance(each, Tensor) else a.new_full((), each, dtype=torch.float32) for each in scales]
        dtype = dtype if dtype is not None else torch.float32 if out is None else out.dtype
        dtype = dtype if isinstance(dtype, torch.dtype) else torch_type(as_dtype(dtype).name)
        arguments = a, b, *scales, bias, dtype, reproducible
    found = getattr(torch.ops.wave, name)(*arguments)
    result: Tensor = found[0] if name in ("linear", "attention") else found
    return _delivered(result, out)


def _delivered(result: Tensor, out: Tensor | None) -> Tensor:
    if out is None:
        return result
    if out.shape != result.shape or out.dtype != result.dtype:
        raise ValueError(f"out must be {result.dtype} of shape {tuple(result.shape)}")
    return out.copy_(result)


def _summed_type(x: Tensor, dtype: Any, out: Tensor | None, integers: torch.dtype) -> torch.dtype:
    if dtype is None:
        if out is not None or not x.is_floating_point():
            return integers if out is None else out.dtype
        if x.dtype.itemsize == 1:
            return torch.float32
        return torch.promote_types(x.dtype, torch.float32) if torch.is_autocast_enabled(x.device.type) else x.dtype
    return dtype if isinstance(dtype, torch.dtype) else torch_type(as_dtype(dtype).name)


def _operator(fake: Callable[..., Any], autocast: Autocast = None) -> Callable[[Callable[..., Any]], Any]:
    """Defines the operator of a function's name. `fake` allocates its results."""

    def define(function: Callable[..., Any]) -> Any:
        name = f"wave::{function.__name__.removeprefix('_')}"
        definition = torch.library.custom_op(name, function, mutates_args=())
        definition.register_fake(fake)
        set_autocast(name, autocast)
        return definition

    return define


def _gradient_of(definition: Any, keep: Callable[..., Sequence[Any]]) -> Callable[[Callable[..., Any]], Any]:
    """Registers `gradient(needed, grad, *kept)`, which gives the gradients of an operator's first arguments.

    `keep(*results, *arguments)` picks what it needs. Only the first result is differentiable.
    """

    def save(ctx: Any, inputs: Sequence[Any], output: Any) -> None:
        results = [output] if isinstance(output, Tensor) else list(output)
        ctx.mark_non_differentiable(*results[1:])
        ctx.set_materialize_grads(False)
        kept = keep(*results, *inputs)
        ctx.save_for_backward(*(each if isinstance(each, Tensor) else None for each in kept))
        ctx.others = [None if isinstance(each, Tensor) else each for each in kept]

    def register(gradient: Callable[..., Any]) -> Any:
        def backward(ctx: Any, grad: Tensor | None, *_: Any) -> tuple[Any, ...]:
            pairs = zip(ctx.saved_tensors, ctx.others, strict=True)
            kept = [other if tensor is None else tensor for tensor, other in pairs]
            found = () if grad is None else gradient(ctx.needs_input_grad, grad, *kept)
            return (*found, *[None] * (len(ctx.needs_input_grad) - len(found)))

        definition.register_autograd(backward, setup_context=save)
        return gradient

    return register


def _like(x: Tensor, *_: Any) -> Tensor:
    return x.new_empty(x.shape)


def _arguments(_: Tensor, *arguments: Any) -> Sequence[Any]:
    return arguments


def _reduced_to(grad: Tensor, shape: Sequence[int], dtype: torch.dtype, reproducible: int) -> Tensor:
    """The gradient of something of this shape that was broadcast."""
    axes = _sums.broadcast_axes(tuple(grad.shape), tuple(shape))
    return (_sum(grad, axes, True, dtype, bool(reproducible)) if axes else grad.to(dtype)).reshape(shape)


def _as_matrix(x: Tensor) -> Tensor:
    return x.flatten(0, -2) if x.dim() > 1 else x.unsqueeze(0)


def _matmul_result(a: Tensor, b: Tensor, _: bool) -> Tensor:
    return a.new_empty(torch.matmul(a, b).shape, dtype=torch_type(_products.product_type(as_dtype(a.dtype)).name))


@_operator(_matmul_result, "lower")
def _matmul(a: Tensor, b: Tensor, reproducible: int) -> Tensor:
    return cast(Tensor, _products.matmul(a, b, None, reproducible))


@_gradient_of(_matmul, _arguments)
def _matmul_gradient(needed: Sequence[bool], grad: Tensor, a: Tensor, b: Tensor, reproducible: int) -> list[Any]:
    right, grad = (b, grad) if b.dim() > 1 else (b.unsqueeze(-1), grad.unsqueeze(-1))
    left, grad = (a, grad) if a.dim() > 1 else (a.unsqueeze(0), grad.unsqueeze(-2))
    found: list[Tensor | None] = [None, None]
    if needed[0]:
        found[0] = _reduced_to(_matmul(grad, right.mT, reproducible), left.shape, a.dtype, reproducible).view(a.shape)
    if needed[1]:
        if right.dim() == 2:
            left, grad = _as_matrix(left), _as_matrix(grad)
        found[1] = _reduced_to(_matmul(left.mT, grad, reproducible), right.shape, b.dtype, reproducible).view(b.shape)
    return found


@_operator(lambda a, b, *others: a.new_empty((a.shape[0], b.shape[1]), dtype=others[-2]))
def _scaled_matmul(
    a: Tensor, b: Tensor, scale_a: Tensor, scale_b: Tensor, bias: Tensor | None, dtype: torch.dtype, reproducible: int
) -> Tensor:
    return cast(Tensor, _scaled.scaled_matmul(a, b, scale_a, scale_b, bias, as_dtype(dtype), None, reproducible))


def _dot_result(a: Tensor, b: Tensor, _: bool) -> Tensor:
    shape = torch.matmul(a.float(), b.float()).shape
    return a.new_empty(shape, dtype=torch_type(_dots.product_type(a.dtype, b.dtype).name))


@_operator(_dot_result, "lower")
def _dot(a: Tensor, b: Tensor, reproducible: int) -> Tensor:
    return cast(Tensor, _dots.product("dot", a, b, None, reproducible))


@_gradient_of(_dot, _arguments)
def _dot_gradient(needed: Sequence[bool], grad: Tensor, a: Tensor, b: Tensor, reproducible: int) -> Any:
    return _matmul_gradient(needed, grad, a.to(grad.dtype), b.to(grad.dtype), reproducible)


def _linear_results(x: Tensor, weight: Tensor, _: Any, activation: str | None, __: bool) -> tuple[Tensor, Tensor]:
    shape = torch.nn.functional.linear(x, weight).shape
    return x.new_empty(shape), x.new_empty(shape if activation else 0)


@_operator(_linear_results, "lower")
def _linear(
    x: Tensor, weight: Tensor, bias: Tensor | None, activation: str | None, reproducible: int
) -> tuple[Tensor, Tensor]:
    result, kept = _products.linear(x, weight, bias, activation, None, reproducible, keep=activation is not None)
    return result, x.new_empty(0) if kept is None else kept


@_operator(_like)
def _activation_backward(grad: Tensor, kept: Tensor, activation: str, reproducible: int) -> Tensor:
    return cast(Tensor, _products.activation_backward(grad, kept, activation, reproducible))


@_gradient_of(_linear, _arguments)
def _linear_gradient(needed: Sequence[bool], grad: Tensor, *saved: Any) -> list[Any]:
    kept, x, weight, bias, activation, reproducible = saved
    if activation is not None:
        grad = _activation_backward(grad, kept, activation, reproducible)
    return [
        _matmul(grad, weight, reproducible) if needed[0] else None,
        _matmul(_as_matrix(grad).mT, _as_matrix(x), reproducible) if needed[1] else None,
        _reduced_to(grad, bias.shape, bias.dtype, reproducible) if needed[2] else None,
    ]


def _heads_like(like: Tensor, shape: Sequence[int], joins_heads: bool) -> Tensor:
    return (
        like.new_empty(shape[0], shape[2], shape[1], shape[3]).transpose(1, 2) if joins_heads else like.new_empty(shape)
    )


def _attention_results(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Any,
    seed: Any,
    causal: Any,
    scale: Any,
    enable_gqa: bool,
    dropout: Any,
    reproducible: Any,
    joins_heads: bool = False,
) -> tuple[Tensor, ...]:
    leading = [(*each.shape[:-3], 1) if enable_gqa else each.shape[:-2] for each in (k, v)]
    rows = (*torch.broadcast_shapes(q.shape[:-2], *leading), q.shape[-2])
    kept = (q.new_empty(rows, dtype=torch.promote_types(q.dtype, torch.float32)) for _ in range(2))
    return _heads_like(q, (*rows, v.shape[-1]), joins_heads), *kept


@_operator(_attention_results, "lower")
def _attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Tensor | None,
    seed: Tensor | None,
    causal: bool,
    scale: float | None,
    enable_gqa: bool,
    dropout: float,
    reproducible: int,
    joins_heads: bool = False,
) -> tuple[Tensor, Tensor, Tensor]:
    settings = causal, scale, enable_gqa, dropout, reproducible
    out, peaks, log_masses = _flash.forward_for_training(q, k, v, mask, seed, *settings, joins_heads)
    return out, peaks, log_masses


def _attention_gradients(*arguments: Any) -> list[Tensor]:
    of_mask, q, k, v, mask, *_, joins_heads = arguments[4:]
    return [_heads_like(each, each.shape, joins_heads) for each in (q, k, v)] + ([_like(mask)] if of_mask else [])


@_operator(_attention_gradients)
def _attention_backward(
    grad: Tensor,
    out: Tensor,
    peaks: Tensor,
    log_masses: Tensor,
    of_mask: bool,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Tensor | None,
    seed: Tensor | None,
    causal: bool,
    scale: float | None,
    enable_gqa: bool,
    dropout: float,
    reproducible: int,
    joins_heads: bool,
) -> list[Tensor]:
    settings = causal, scale, enable_gqa, dropout, reproducible
    return list(_flash.backward(grad, out, peaks, log_masses, of_mask, q, k, v, mask, seed, *settings, joins_heads))


@_gradient_of(_attention, lambda *everything: everything)
def _attention_gradient(needed: Sequence[bool], grad: Tensor, *saved: Any) -> Any:
    results, (*arguments, joins_heads) = saved[:3], saved[3:]
    # Gradients that are laid out as the projections were need no copy to reach them.
    joins_heads = joins_heads and any(each.stride(1) < each.stride(2) for each in arguments[:3])
    return _attention_backward(grad, *results, needed[3], *arguments, bool(joins_heads))


@_operator(_like, torch.float32)
def _softmax(x: Tensor, dim: int, reproducible: bool) -> Tensor:
    return cast(Tensor, _softmaxes.forward(x, dim, None, reproducible))


@_operator(_like)
def _softmax_backward(grad: Tensor, result: Tensor, dim: int, reproducible: bool) -> Tensor:
    return cast(Tensor, _softmaxes.backward(grad, result, dim, reproducible))


@_gradient_of(_softmax, lambda result, _, *settings: (result, *settings))
def _softmax_gradient(_: Sequence[bool], grad: Tensor, *saved: Any) -> list[Any]:
    return [_softmax_backward(grad, *saved)]


@_operator(_like, torch.float32)
def _norm(
    x: Tensor,
    shape: Sequence[int],
    weight: Tensor | None,
    bias: Tensor | None,
    eps: float | None,
    centre: bool,
    reproducible: bool,
) -> Tensor:
    return cast(Tensor, _norms.forward(x, tuple(shape), weight, bias, eps, centre, None, reproducible))


@_operator(lambda _, x, shape, weight, *settings: [_like(each) for each in (x, weight) if each is not None])
def _norm_backward(
    grad: Tensor,
    x: Tensor,
    shape: Sequence[int],
    weight: Tensor | None,
    eps: float | None,
    centre: bool,
    reproducible: bool,
) -> list[Tensor]:
    found = _norms.backward(grad, x, tuple(shape), weight, eps, centre, reproducible)
    return [each for each in found if each is not None]


@_gradient_of(_norm, _arguments)
def _norm_gradient(needed: Sequence[bool], grad: Tensor, *saved: Any) -> list[Any]:
    x, shape, weight, bias, eps, centre, reproducible = saved
    found = _norm_backward(grad, x, shape, weight, eps, centre, reproducible)
    of_bias = _reduced_to(grad, bias.shape, bias.dtype, reproducible) if needed[3] else None
    return [found[0], None, None if weight is None else found[1], of_bias]


def _reduced(x: Tensor, axes: Sequence[int], keepdim: bool, dtype: torch.dtype, *_: Any) -> Tensor:
    return x.new_empty(_sums.summed_shape(x.shape, axes, keepdim), dtype=dtype)


@_operator(_reduced)
def _sum(x: Tensor, axes: Sequence[int], keepdim: bool, dtype: torch.dtype, reproducible: bool) -> Tensor:
    return cast(Tensor, _sums.total(x, axes, keepdim, as_dtype(dtype), None, reproducible))


@_gradient_of(_sum, lambda _, x, axes, *settings: (x.shape, x.dtype, axes))
def _sum_gradient(_: Sequence[bool], grad: Tensor, shape: Any, dtype: torch.dtype, axes: Sequence[int]) -> list[Any]:
    return [grad.to(dtype).reshape(_sums.summed_shape(shape, axes, True)).expand(shape)]


@_operator(_reduced)
def _mean(x: Tensor, axes: Sequence[int], keepdim: bool, dtype: torch.dtype, reproducible: bool) -> Tensor:
    return cast(Tensor, _sums.mean(x, axes, keepdim, _sums.mean_type(x, dtype, None), None, reproducible))


@_gradient_of(_mean, lambda _, x, axes, *settings: (x.shape, x.dtype, axes))
def _mean_gradient(needed: Sequence[bool], grad: Tensor, shape: Any, dtype: torch.dtype, axes: Sequence[int]) -> Any:
    return _sum_gradient(needed, grad / math.prod(shape[axis] for axis in axes), shape, dtype, axes)


@_operator(lambda x, axes, keepdim, _: _reduced(x, axes, keepdim, x.dtype))
def _extreme(x: Tensor, axes: Sequence[int], keepdim: bool, greatest: bool) -> Tensor:
    return cast(Tensor, _extremes.extreme(x, axes, keepdim, greatest))


@_gradient_of(_extreme, lambda result, x, axes, *settings: (result, x, axes))
def _extreme_gradient(_: Sequence[bool], grad: Tensor, result: Tensor, x: Tensor, axes: Sequence[int]) -> list[Any]:
    """As in PyTorch, equal extremes share it."""
    kept = _sums.summed_shape(x.shape, axes, True)
    is_chosen = x == result.reshape(kept)
    return [grad.reshape(kept) / _sum(is_chosen, axes, True, torch.int64, True) * is_chosen]


@_operator(lambda x, axes, keepdim, _: _reduced(x, axes, keepdim, torch.int64))
def _position(x: Tensor, axes: Sequence[int], keepdim: bool, greatest: bool) -> Tensor:
    return cast(Tensor, _extremes.position(x, axes, keepdim, greatest))


@_operator(lambda x: x.new_empty(torch.library.get_ctx().new_dynamic_size(), x.dim(), dtype=torch.int64))
def _nonzero(x: Tensor) -> Tensor:
    return cast(Tensor, _compaction.nonzero(x))


@_operator(lambda x, dim, reverse, dtype, _: x.new_empty(x.shape, dtype=dtype))
def _cumsum(x: Tensor, dim: int, reverse: bool, dtype: torch.dtype, reproducible: bool) -> Tensor:
    return cast(Tensor, _sums.cumsum(x, dim, as_dtype(dtype), None, reproducible, reverse))


@_gradient_of(_cumsum, lambda _, x, dim, reverse, __, reproducible: (dim, not reverse, x.dtype, reproducible))
def _cumsum_gradient(_: Sequence[bool], grad: Tensor, *settings: Any) -> list[Any]:
    return [_cumsum(grad, *settings)]


@_operator(lambda x, dim0, dim1: _like(x.transpose(dim0, dim1)))
def _transpose(x: Tensor, dim0: int, dim1: int) -> Tensor:
    return cast(Tensor, _results.transpose(x, dim0, dim1, None))


@_gradient_of(_transpose, lambda _, x, *dims: dims)
def _transpose_gradient(_: Sequence[bool], grad: Tensor, dim0: int, dim1: int) -> list[Any]:
    return [_transpose(grad, dim0, dim1)]


def call_first(x: Tensor, k: int | None, dim: int, descending: bool, out: Sequence[Any]) -> list[Tensor]:
    """Runs the operator behind `sort`, `argsort` and `topk`."""
    axis, _ = _sorting.selected_shape("sort" if k is None else "topk", x.shape, k, dim)
    values, indices = torch.ops.wave.first(x, k, axis, descending)
    return [_delivered(values, out[0]), _delivered(indices, out[1])]


def _first_results(x: Tensor, k: int | None, axis: int, _: bool) -> tuple[Tensor, Tensor]:
    shape = _sorting.selected_shape("topk", x.shape, k, axis)[1]
    return x.new_empty(shape), x.new_empty(shape, dtype=torch.int64)


@_operator(_first_results)
def _first(x: Tensor, k: int | None, axis: int, descending: bool) -> tuple[Tensor, Tensor]:
    return _sorting.first(x, k, axis, descending)


@_operator(lambda grad, indices, axis, shape: grad.new_empty(shape))
def _first_backward(grad: Tensor, indices: Tensor, axis: int, shape: Sequence[int]) -> Tensor:
    return cast(Tensor, _sorting.put_back(grad, indices, axis, tuple(shape)))


@_gradient_of(_first, lambda _, indices, x, k, axis, __: (indices, axis, x.shape))
def _first_gradient(_: Sequence[bool], grad: Tensor, *saved: Any) -> list[Any]:
    return [_first_backward(grad, *saved)]


@_gradient_of(_first_backward, lambda _, grad, indices, axis, __: (indices, axis))
def _first_backward_gradient(_: Sequence[bool], grad: Tensor, indices: Tensor, axis: int) -> list[Any]:
    return [grad.gather(axis, indices)]


def _searchsorted_result(sequence: Tensor, values: Tensor, _: bool, out_int32: bool) -> Tensor:
    search.require_searchable(sequence, values)
    return values.new_empty(values.shape, dtype=torch.int32 if out_int32 else torch.int64)


@_operator(_searchsorted_result)
def _searchsorted(sequence: Tensor, values: Tensor, right: bool, out_int32: bool) -> Tensor:
    return cast(Tensor, search.searchsorted(sequence, values, right, i32 if out_int32 else i64))
