"""Attention, one block of keys at a time, so that the scores never reach memory."""

import math
from typing import Any, Final

from ..._dtypes import DType
from .._arrays import Array, Shape, element_type, empty, permute, scratch, viewed
from .._cuts import is_cut
from .._results import deliver, target
from .._sums import sum_to_shape
from . import cutting, dropout
from .decoding import STATISTICS, decoding_kernel, joining_kernel
from .gradients import gathers_together, key_kernel, offset_kernel, query_kernel
from .planning import Plan, Settings, gradient_parts, plan_for
from .streaming import KEY_BLOCK, forward_kernel

__all__ = ["Settings", "backward", "forward", "forward_for_training"]

_HEADS_INSIDE: Final = 0, 2, 1, 3


def forward(q: Array, k: Array, v: Array, mask: Array, seed: Any, settings: Settings, out: Array) -> Array:
    plan = plan_for(q, k, v, mask, seed, settings)
    written = target(out, (q, k, v, mask), plan.shape, plan.variant.dtype)
    _attend(plan, (q, k, v, mask, plan.scale), dropout.arguments(settings.dropout, seed), (written, None, None))
    return deliver(written, out)


def forward_for_training(q: Array, k: Array, v: Array, mask: Array, seed: Array, *rest: Any) -> tuple[Array, ...]:
    """The result, each query's greatest score, and the logarithm of its sum of weights.

    `backward` needs the last two apart: added, a large score would swallow the logarithm. `rest` is the `Settings`, and
    then whether each query's heads are to be neighbours in the result.
    """
    settings, joins_heads = Settings(*rest[:-1]), rest[-1]
    plan = plan_for(q, k, v, mask, seed, settings)
    kept = [empty(q, plan.shape[:-1], plan.variant.working) for _ in range(2)]
    results = _empty(q, plan.shape, plan.variant.dtype, joins_heads), *kept
    _attend(plan, (q, k, v, mask, plan.scale), dropout.arguments(settings.dropout, seed), results)
    return results


def _attend(plan: Plan, inputs: tuple[Any, ...], of_dropout: tuple[Any, ...], results: tuple[Array, ...]) -> None:
    variant, shape, keep = plan.variant, plan.shape, results[1] is not None
    if is_cut(variant.dtype, variant.reproducible):
        cutting.attend(variant, inputs, of_dropout, results)
    elif plan.parts > 1:
        parts = scratch(inputs[0], (math.prod(shape[:-1]), plan.parts, shape[-1] + STATISTICS), variant.working)
        decoding_kernel(variant, False, True)(*inputs, parts, None, None, None)
        joining_kernel(variant, keep)(parts, plan.scale, *results)
    elif plan.parts:
        decoding_kernel(variant, keep, False)(*inputs, None, *results)
    else:
        rounds_keys = variant.is_narrow and not variant.has_diagonal_loop and inputs[1].shape[-2] > KEY_BLOCK // 2
        forward_kernel(variant, keep, rounds_keys)(*inputs, *of_dropout, *results)


def backward(
    grad: Array,
    out: Array,
    peaks: Array,
    log_masses: Array,
    of_mask: bool,
    q: Array,
    k: Array,
    v: Array,
    mask: Array,
    seed: Array,
    *rest: Any,
) -> tuple[Array, ...]:
    """The gradients of `q`, `k` and `v`, and with `of_mask` that of an additive mask.

    From `q` on, the arguments are those of `forward_for_training`.
    """
    settings, joins_heads = Settings(*rest[:-1]), rest[-1]
    plan, reproducible = plan_for(q, k, v, mask, seed, settings), bool(settings.reproducible)
    variant, rows = plan.variant, plan.shape[:-1]
    offsets = scratch(q, rows, variant.working)
    offset_kernel(variant.batch, variant.dtype, reproducible)(grad, out, 1.0 - settings.dropout, offsets)
    inputs = q, k, v, mask, plan.scale, *dropout.arguments(settings.dropout, seed), grad, peaks, log_masses, offsets

    grad_q = _empty(q, (*rows, q.shape[-1]), variant.dtype, joins_heads)
    grad_mask = empty(q, (*rows, k.shape[-2]), element_type(mask.dtype)) if of_mask else None
    batch, parts = rows[:-1], gradient_parts(plan, k.shape[-2])
    if variant.is_grouped:
        batch = (*batch[:-1], batch[-1] // plan.group * parts)
    grad_k, grad_v = (_empty(q, (*batch, *each.shape[-2:]), variant.dtype, joins_heads) for each in (k, v))
    if is_cut(variant.dtype, variant.reproducible):
        cutting.differentiate(variant, inputs, (grad_q, grad_k, grad_v, grad_mask))
    else:
        query_kernel(variant, of_mask)(*inputs, grad_q, grad_mask)
        for wanted in [(grad_k, grad_v)] if gathers_together(variant) else [(grad_k, None), (None, grad_v)]:
            key_kernel(variant, *(each is not None for each in wanted))(*inputs, *wanted)

    triples = (grad_q, q, 1), (grad_k, k, parts), (grad_v, v, parts)
    found = [_summed(whole, tuple(like.shape), count, joins_heads, reproducible) for whole, like, count in triples]
    return (*found, sum_to_shape(grad_mask, mask.shape, reproducible)) if of_mask else tuple(found)


def _empty(like: Array, shape: Shape, dtype: DType, joins_heads: bool) -> Array:
    if not joins_heads:
        return empty(like, shape, dtype)
    return permute(empty(like, tuple(shape[axis] for axis in _HEADS_INSIDE), dtype), _HEADS_INSIDE)


def _summed(whole: Array, shape: Shape, parts: int, joins_heads: bool, reproducible: bool) -> Array:
    """The gradient of an operand of this shape, from one with every leading axis, and `parts` for each head."""
    if whole.shape == shape:
        return whole
    from_end = 2 if joins_heads else 3
    if joins_heads:
        whole, shape = permute(whole, _HEADS_INSIDE), tuple(shape[axis] for axis in _HEADS_INSIDE)
    *outer, heads = whole.shape[: 1 - from_end]
    apart = viewed(whole, (*outer, heads // parts, parts, *whole.shape[1 - from_end :]))
    total = viewed(sum_to_shape(apart, (*shape[: 1 - from_end], 1, *shape[1 - from_end :]), reproducible), shape)
    return permute(total, _HEADS_INSIDE) if joins_heads else total
