"""Softmax and its gradient."""

import functools
import math
from typing import Any

from .. import lang as wl
from .._dtypes import DType
from ._arrays import Array, Shape, are_contiguous, empty, viewed
from ._building import Launch, axis_of, build, filled, float_type, is_approximate, memory, plan_cache, working_type
from ._results import deliver, target
from ._rows import HELD_BYTES, N, Rows, arrange


def forward(x: Array, dim: int, out: Array, reproducible: bool) -> Array:
    shape = x.shape
    dtype, view, launch = _plan(shape, x.dtype, dim, are_contiguous(x), False, reproducible)
    is_viewed = view != shape
    written = target(out, (x,), shape, dtype, is_viewed)
    launch(viewed(x, view), viewed(written, view)) if is_viewed else launch(x, written)
    return deliver(written, out)


def backward(grad: Array, result: Array, dim: int, reproducible: bool) -> Array:
    dtype, view, launch = _plan(result.shape, result.dtype, dim, are_contiguous(grad, result), True, reproducible)
    out = empty(result, result.shape, dtype)
    launch(viewed(grad, view), viewed(result, view), viewed(out, view))
    return out


def finite(peak: wl.Tile) -> wl.Tile:
    """What to subtract from scores: the greatest so far, unless all are minus infinity."""
    return wl.select(peak == -math.inf, 0.0, peak)


@plan_cache
def _plan(
    shape: Shape, given: Any, dim: int, contiguous: bool, is_backward: bool, reproducible: bool
) -> tuple[DType, Shape, Launch]:
    dtype, axis = float_type("softmax", "x", given), axis_of("softmax", dim, len(shape))
    view, rows = arrange(shape, axis, axis + 1, contiguous, working_type(dtype), 1 + is_backward, reproducible)
    return dtype, view, (_backward_kernel if is_backward else _kernel)(rows, dtype, reproducible)


@functools.cache
def _kernel(rows: Rows, dtype: DType, reproducible: bool) -> Launch:
    def softmax(x: Any, out: Any) -> None:
        row = rows.reader(x)
        if rows.is_held:
            weights = wl.exp(row() - wl.nanmax(row(), dim=N))
            wl.write(weights * wl.reciprocal(wl.sum(weights, dim=N)), out)
            return

        @wl.iterate(N, init_args=[filled(rows.others, rows.working, start) for start in (-math.inf, 0)])
        def sweep(peak: wl.Tile, mass: wl.Tile) -> tuple[wl.Tile, wl.Tile]:
            part = row()
            top = wl.nanmax(part, peak, dim=N)
            shift = finite(top)
            return top, wl.sum(wl.exp(part - shift), mass * wl.exp(peak - shift), dim=N)

        peak, share = sweep[0], wl.reciprocal(sweep[1])
        rows.write(lambda: wl.exp(row() - peak) * share, out)

    constraints = rows.constraints()
    options: dict[str, Any] = {"use_fast_math": is_approximate(dtype, reproducible), "reproducible": reproducible}
    if not (rows.is_held or reproducible) and rows.dims[-1] == "N":
        # Large workgroups keep few rows in flight, so the second pass finds more of them in the cache.
        constraints.append(wl.TilingConstraint(N, HELD_BYTES // rows.working.itemsize))
        options["waves"] = 32
    return build(softmax, [memory(rows.dims, dtype)] * 2, constraints, **options)


@functools.cache
def _backward_kernel(rows: Rows, dtype: DType, reproducible: bool) -> Launch:
    def softmax_backward(grad: Any, result: Any, out: Any) -> None:
        slopes, weights = rows.reader(grad), rows.reader(result)
        (mean,) = rows.sums(lambda: slopes() * weights())
        rows.write(lambda: weights() * (slopes() - mean), out)

    return build(softmax_backward, [memory(rows.dims, dtype)] * 3, rows.constraints(), reproducible=reproducible)
