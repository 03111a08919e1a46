"""Attention, one block of keys at a time, so that the scores never reach memory.

Queries run along `Q` and keys along `T`. Queries and keys have `D` features, and values have `E`.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from .. import lang as wl
from .._dtypes import DType, bool as boolean, f64
from .._formulas import X, fn
from .._native import Formula
from ._arrays import Array, Shape, element_type, empty, permute, scratch, viewed
from ._building import (
    Dims,
    Launch,
    aligned,
    broadcast_batch,
    build,
    common_float_type,
    filled,
    grid,
    is_approximate,
    memory,
    numbered,
    plan_cache,
    working_type,
)
from ._results import deliver, target
from ._softmax import finite
from ._sums import sum_to_shape

Q, T, D, E, F = (wl.Symbol(name) for name in "QTDEF")
_Facts: TypeAlias = tuple[Shape, Any]
_HELD_HEAD_BYTES = 512
"""The features of a larger head are looped over."""
_VAST = 2.0**28
"""From this exponent of 2 on, the next score below the greatest has less than 2^-16 of its weight."""
_GREATEST_F32 = (2 - 2.0**-23) * 2.0**127


class _Variant(NamedTuple):
    batch: Dims
    dims: tuple[Dims, Dims, Dims, Dims | None]
    """Of the queries, keys, values and mask."""
    dtype: DType
    mask_type: DType | None
    causal: bool
    is_deep: bool
    is_scaled_late: bool
    """Whether scores are left unscaled, and the scale joins the exponential's own factor."""
    reproducible: bool

    @property
    def working(self) -> DType:
        return working_type(self.dtype)

    def inputs(self) -> list[Any]:
        return [*(memory(dims, self.dtype) for dims in self.dims[:3]), memory(self.dims[3], self.mask_type)]

    def array(self, dims: str, dtype: DType | None = None) -> Any:
        return memory((*self.batch, *dims), dtype or self.dtype)

    def zeros(self, dims: str) -> wl.Tile:
        return filled((*self.batch, *dims), self.working)

    def build(self, body: Callable[..., None], arrays: list[Any], tiled: str) -> Launch:
        approximate = is_approximate(self.dtype, self.reproducible)
        options = {"use_fast_math": approximate, "reproducible": self.reproducible}
        return build(body, [*self.inputs(), *arrays, self.working], grid(tiled, self.batch), **options)


class _Plan(NamedTuple):
    variant: _Variant
    shape: Shape
    views: tuple[Any, ...]
    scale: float
    launch: Launch


def forward(
    q: Array,
    k: Array,
    v: Array,
    mask: Array,
    causal: bool,
    scale: float | None,
    reproducible: bool,
    out: Array = None,
    keep: bool = False,
) -> tuple[Array, ...]:
    """The result and, with `keep`, each query's greatest score and the logarithm of its sum of weights.

    `backward` needs the two apart: added, a large score would swallow the logarithm.
    """
    plan = _plan_for(q, k, v, mask, causal, scale, reproducible, keep)
    written = target(out, (q, k, v, mask), plan.shape, plan.variant.dtype)
    kept = [empty(q, plan.shape[:-1], plan.variant.working) if keep else None for _ in range(2)]
    plan.launch(*map(viewed, (q, k, v, mask), plan.views), written, *kept, plan.scale)
    return deliver(written, out), *kept


def forward_for_training(
    q: Array, k: Array, v: Array, mask: Array, causal: bool, scale: float | None, reproducible: bool, joins_heads: bool
) -> tuple[Array, ...]:
    """What `forward` gives with `keep`. If it `joins_heads`, each query's heads are neighbours in the result."""
    out = None
    if joins_heads:
        batch, heads, length, _ = q.shape
        out = permute(empty(q, (batch, length, heads, v.shape[3]), element_type(q.dtype)), (0, 2, 1, 3))
    return forward(q, k, v, mask, causal, scale, reproducible, out, keep=True)


def backward(
    grad: Array,
    q: Array,
    k: Array,
    v: Array,
    mask: Array,
    out: Array,
    peaks: Array,
    log_masses: Array,
    causal: bool,
    scale: float | None,
    reproducible: bool,
    of_mask: bool = False,
) -> tuple[Array, ...]:
    """The gradients of `q`, `k` and `v`, and with `of_mask` that of an additive mask."""
    variant, shape, views, scale, _ = _plan_for(q, k, v, mask, causal, scale, reproducible, True)
    inputs, batch = list(map(viewed, (q, k, v, mask), views)), shape[:-2]
    grad_q, grad_k, grad_v = (empty(q, (*batch, *each.shape[-2:]), variant.dtype) for each in (q, k, v))
    grad_mask = empty(q, (*shape[:-1], k.shape[-2]), element_type(mask.dtype)) if of_mask else None
    offsets = scratch(q, shape[:-1], variant.working)
    _offset_kernel(variant.batch, variant.dtype, reproducible)(grad, out, offsets)
    inputs += [grad, peaks, log_masses, offsets]
    _query_kernel(variant, of_mask)(*inputs, grad_q, grad_mask, scale)
    for gradients in [(grad_k, None), (None, grad_v)] if variant.is_deep else [(grad_k, grad_v)]:
        _key_kernel(variant, *(each is not None for each in gradients))(*inputs, *gradients, scale)
    pairs = zip((grad_q, grad_k, grad_v, grad_mask), (q, k, v, mask), strict=True)
    return tuple(sum_to_shape(whole, like.shape, reproducible) for whole, like in pairs if whole is not None)


def _plan_for(q: Array, k: Array, v: Array, mask: Array, *settings: Any) -> _Plan:
    of_mask = None if mask is None else (mask.shape, mask.dtype)
    return _plan((q.shape, k.shape, v.shape), (q.dtype, k.dtype, v.dtype), of_mask, *settings)


@plan_cache
def _plan(
    shapes: tuple[Shape, ...],
    types: tuple[Any, ...],
    mask: _Facts | None,
    causal: bool,
    scale: float | None,
    reproducible: bool,
    keep: bool,
) -> _Plan:
    dtype = common_float_type("attention", **dict(zip("qkv", types, strict=True)))
    q, k, v = map(tuple, shapes)
    if min(map(len, shapes)) < 2 or q[-1] != k[-1] or k[-2] != v[-2]:
        raise ValueError(f"attention: q, k and v must be (..., L, D), (..., S, D) and (..., S, E), not {q}, {k}, {v}")
    batch = broadcast_batch("attention", q=q[:-2], k=k[:-2], v=v[:-2])
    names, views, dims = numbered("B", len(batch)), [], []
    for shape, own in ((q, "QD"), (k, "TD"), (v, "TE")):
        extents, leading = aligned(shape[:-2], batch, names)
        views.append((*extents, *shape[-2:]))
        dims.append((*leading, *own))
    mask_view, mask_dims, mask_type = None, None, None
    if mask is not None:
        scores, given = (*batch, q[-2], k[-2]), tuple(mask[0])
        if len(given) > len(scores) or any(a not in (1, b) for a, b in zip(given[::-1], scores[::-1], strict=False)):
            raise ValueError(f"attention: a mask of shape {given} does not broadcast to the scores' {scores}")
        mask_view, mask_dims = aligned(given, scores, (*names, "Q", "T"))
        if (mask_type := element_type(mask[1])) is not boolean and mask_type.dtype.kind != "f":
            raise TypeError(f"attention: mask must hold bools or floats, not {mask_type}")
    scale = 1 / math.sqrt(max(q[-1], 1)) if scale is None else float(scale)
    is_deep = max(q[-1], v[-1]) * dtype.itemsize > _HELD_HEAD_BYTES
    is_scaled_late = is_approximate(dtype, reproducible) and mask_type in (None, boolean) and scale > 0
    variant = _Variant(
        names, (dims[0], dims[1], dims[2], mask_dims), dtype, mask_type, causal, is_deep, is_scaled_late, reproducible
    )
    return _Plan(variant, (*batch, q[-2], v[-1]), (*views, mask_view), scale, _forward_kernel(variant, keep))


def _reader(variant: _Variant, array: Any) -> Callable[[], wl.Tile]:
    """Reads a tile here and now, unless its features are looped over."""
    if variant.is_deep:
        return lambda: wl.read(array)
    tile = wl.read(array)
    return lambda: tile


def _pairwise(variant: _Variant, a: Callable[[], wl.Tile], b: Callable[[], wl.Tile], along: wl.Expr) -> wl.Tile:
    """The dot product of each query's features with each key's."""
    if not variant.is_deep:
        return wl.mma(a(), b(), variant.zeros("QT"))
    products: wl.Tile = wl.iterate(along, init_args=[variant.zeros("QT")])(lambda total: wl.mma(a(), b(), total))
    return products


def _scores(variant: _Variant, products: wl.Tile, scale: wl.Tile, mask: Any, is_diagonal: bool) -> wl.Tile:
    """Every kernel must round these alike, so the product with the scale is never left to fuse with what follows."""
    scores = products if variant.is_scaled_late else wl.fma(products, scale, _added(variant, mask))
    if variant.mask_type is boolean:
        scores = wl.select(wl.read(mask), scores, -math.inf)
    return wl.select(wl.self_index(T) <= wl.self_index(Q), scores, -math.inf) if is_diagonal else scores


def _added(variant: _Variant, mask: Any) -> wl.Tile | float:
    """What a mask adds to the scores. A finite number stays finite."""
    if variant.mask_type in (None, boolean):
        return 0.0
    added = wl.read(mask)
    if variant.mask_type is f64 and variant.working is not f64:
        added = wl.select(wl.isinf(added), added, wl.clip(added, -_GREATEST_F32, _GREATEST_F32))
    return wl.cast(added, variant.working)


def _weighing(variant: _Variant, scale: wl.Tile) -> Callable[[wl.Tile, wl.Tile, wl.Tile], tuple[wl.Tile, wl.Tile]]:
    """Takes scores, and the greatest before and with them. Gives their weights, and the decay of the earlier weights.

    With a late scale an exponent is one `fma`, which keeps the error of rounding `top * gain`. That is common to a
    query's weights, and below `_VAST` too small to overflow them. Past it, a gain that is a power of two has no error.
    """
    if not variant.is_scaled_late:
        return lambda scores, peak, top: (wl.exp(scores - finite(top)), wl.exp(peak - finite(top)))
    gain = scale * math.log2(math.e)
    steeper, limit = wl.elementwise(fn.ldexp(Formula(1).cast_like(X), fn.frexp(X).item(1)), gain), _VAST / gain

    def weigh(scores: wl.Tile, peak: wl.Tile, top: wl.Tile) -> tuple[wl.Tile, wl.Tile]:
        before, now = (wl.select(wl.abs(each) < limit, gain, steeper) for each in (peak, top))
        shift = finite(top * now)
        # The earlier shift is rounded as it was then, and not fused with the subtraction.
        return wl.exp2(scores * now - shift), wl.exp2(wl.fma(peak, before, 0.0) - shift)

    return weigh


def _along_keys(variant: _Variant, step: Callable[..., Any], carried: Any, skips: bool = True) -> Any:
    """Runs `step(is_diagonal, *carried)` on each block of keys that this block of queries sees."""
    if not (variant.causal and skips):
        return wl.iterate(T, carried)(functools.partial(step, variant.causal))
    first = wl.i32(wl.tile_start(Q))
    diagonal = first // wl.tile_size(T) * wl.tile_size(T)
    carried = wl.iterate(T, carried, until=diagonal)(functools.partial(step, False))
    return wl.iterate(T, carried, start=diagonal, until=first + wl.tile_size(Q))(functools.partial(step, True))


def _along_queries(variant: _Variant, step: Callable[..., Any], carried: Any) -> Any:
    """Runs `step(is_diagonal, *carried)` on each block of queries that sees this block of keys."""
    if not variant.causal:
        return wl.iterate(Q, carried)(functools.partial(step, False))
    first, size = wl.i32(wl.tile_start(T)), wl.tile_size(Q)
    below = wl.cdiv(first + wl.tile_size(T), size) * size
    carried = wl.iterate(Q, carried, start=first // size * size, until=below)(functools.partial(step, True))
    return wl.iterate(Q, carried, start=below)(functools.partial(step, False))


@functools.cache
def _forward_kernel(variant: _Variant, keep: bool) -> Launch:
    def attention(q: Any, k: Any, v: Any, mask: Any, out: Any, peaks: Any, log_masses: Any, scale: wl.Tile) -> None:
        queries, weighing = _reader(variant, q), _weighing(variant, scale)

        def step(is_diagonal: bool, peak: wl.Tile, mass: wl.Tile, mix: wl.Tile) -> tuple[wl.Tile, ...]:
            scores = _scores(variant, _pairwise(variant, queries, _reader(variant, k), D), scale, mask, is_diagonal)
            top = wl.fmax(peak, wl.nanmax(scores, dim=T))
            weights, decay = weighing(scores, peak, top)
            mix = wl.mma(wl.cast(weights, variant.dtype), wl.read(v), mix * decay)
            return top, wl.sum(weights, mass * decay, dim=T), mix

        lowest = filled((*variant.batch, "Q"), variant.working, -math.inf)
        peak, mass, mix = _along_keys(variant, step, [lowest, variant.zeros("Q"), variant.zeros("QE")])
        # The greatest weight counts as it was rounded, so that a query that sees one key gives exactly its value.
        greatest, _ = weighing(peak, peak, peak)
        total = mass - greatest + wl.cast(greatest, variant.dtype)
        # As in PyTorch, a query that sees no key gives zeros.
        wl.write(mix * wl.select(mass == 0, 0.0, wl.reciprocal(total)), out)
        if keep:
            wl.write(finite(peak), peaks)
            wl.write(wl.select(mass == 0, 0.0, wl.log2(mass / greatest)), log_masses)

    arrays = [variant.array("QE"), *[variant.array("Q", variant.working) if keep else None] * 2]
    return variant.build(attention, arrays, "QE" if variant.is_deep else "Q")


@functools.cache
def _offset_kernel(batch: Dims, dtype: DType, reproducible: bool) -> Launch:
    """What softmax's gradient subtracts from that of each weight: their weighted mean, which is `grad · out`."""
    working = working_type(dtype)

    def attention_offsets(grad: Any, out: Any, offsets: Any) -> None:
        @wl.iterate(E, init_args=[filled((*batch, "Q"), working)])
        def total(partial: wl.Tile) -> wl.Tile:
            return wl.sum(wl.cast(wl.read(grad), working) * wl.read(out), partial, dim=E)

        wl.write(total, offsets)

    array = memory((*batch, "Q", "E"), dtype)
    annotations = [array, array, memory((*batch, "Q"), working)]
    return build(attention_offsets, annotations, grid("Q", batch), reproducible=reproducible)


def _shares(variant: _Variant, scores: wl.Tile, scale: wl.Tile, peak: wl.Tile, log_mass: wl.Tile) -> wl.Tile:
    """The softmax of the scores, computed again."""
    gain = scale * math.log2(math.e) if variant.is_scaled_late else math.log2(math.e)
    return wl.exp2((scores - peak) * gain - log_mass)


def _features(variant: _Variant, array: Any, held: Callable[[], wl.Tile], along: wl.Expr) -> wl.Tile:
    """The features whose gradient this workgroup gathers. Those of a deep head are a tile of them, along `F`."""
    return wl.read(array, at={along: wl.self_index(F)}) if variant.is_deep else held()


def _backward_arrays(variant: _Variant) -> list[Any]:
    return [variant.array("QE"), *[variant.array("Q", variant.working)] * 3]


@functools.cache
def _query_kernel(variant: _Variant, of_mask: bool) -> Launch:
    dims = "QF" if variant.is_deep else "QD"

    def attention_grad_q(
        q: Any,
        k: Any,
        v: Any,
        mask: Any,
        grad: Any,
        peaks: Any,
        log_masses: Any,
        offsets: Any,
        grad_q: Any,
        grad_mask: Any,
        scale: wl.Tile,
    ) -> None:
        queries, slopes = _reader(variant, q), _reader(variant, grad)
        peak, log_mass, offset = map(wl.read, (peaks, log_masses, offsets))

        def step(is_diagonal: bool, total: wl.Tile) -> wl.Tile:
            keys = _reader(variant, k)
            scores = _scores(variant, _pairwise(variant, queries, keys, D), scale, mask, is_diagonal)
            weights = _shares(variant, scores, scale, peak, log_mass)
            of_scores = weights * (_pairwise(variant, slopes, _reader(variant, v), E) - offset)
            if of_mask:
                wl.write(of_scores, grad_mask)
            return wl.mma(wl.cast(of_scores, variant.dtype), _features(variant, k, keys, D), total)

        wl.write(_along_keys(variant, step, [variant.zeros(dims)], skips=not of_mask) * scale, grad_q)

    outputs = [variant.array(dims), variant.array("QT", variant.mask_type) if of_mask else None]
    return variant.build(attention_grad_q, [*_backward_arrays(variant), *outputs], "QF" if variant.is_deep else "Q")


@functools.cache
def _key_kernel(variant: _Variant, of_keys: bool, of_values: bool) -> Launch:
    key_dims, value_dims = ("TF", "TF") if variant.is_deep else ("TD", "TE")

    def attention_grad_kv(
        q: Any,
        k: Any,
        v: Any,
        mask: Any,
        grad: Any,
        peaks: Any,
        log_masses: Any,
        offsets: Any,
        grad_k: Any,
        grad_v: Any,
        scale: wl.Tile,
    ) -> None:
        keys, values = _reader(variant, k), _reader(variant, v)

        def step(is_diagonal: bool, *before: wl.Tile) -> list[wl.Tile]:
            queries, slopes, totals = _reader(variant, q), _reader(variant, grad), list(before)
            scores = _scores(variant, _pairwise(variant, keys, queries, D), scale, mask, is_diagonal)
            weights = _shares(variant, scores, scale, wl.read(peaks), wl.read(log_masses))
            if of_values:
                totals[-1] = wl.mma(wl.cast(weights, variant.dtype), _features(variant, grad, slopes, E), totals[-1])
            if of_keys:
                of_scores = weights * (_pairwise(variant, values, slopes, E) - wl.read(offsets))
                totals[0] = wl.mma(wl.cast(of_scores, variant.dtype), _features(variant, q, queries, D), totals[0])
            return totals

        zeros = [variant.zeros(key_dims)] * of_keys + [variant.zeros(value_dims)] * of_values
        found = _along_queries(variant, step, zeros)
        totals = found if len(zeros) > 1 else [found]
        if of_keys:
            wl.write(totals[0] * scale, grad_k)
        if of_values:
            wl.write(totals[-1], grad_v)

    outputs = [variant.array(key_dims) if of_keys else None, variant.array(value_dims) if of_values else None]
    return variant.build(attention_grad_kv, [*_backward_arrays(variant), *outputs], "TF" if variant.is_deep else "T")
