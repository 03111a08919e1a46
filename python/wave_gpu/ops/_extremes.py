"""Maxima, minima, and where they are. A NaN beats every number, and the first of equals wins."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import lang as wl
from .._arithmetic.ufuncs import working_type
from .._dtypes import DType, bool as boolean, i64, u32, u64
from ._arrays import Array, Shape, are_contiguous, element_type, scratch, viewed
from ._building import Dims, Launch, axis_of, build, filled, memory
from ._results import compact, deliver, target
from ._rows import N, Rows
from ._sorting.keys import bits_of, is_nan, key_of
from ._sums import plan_rounds, summed_axes, summed_shape


def extreme(x: Array, axes: Sequence[int], keepdim: bool, greatest: bool, out: Array = None) -> Array:
    require_elements("max" if greatest else "min", x.shape, axes)
    return _fold(x, axes, keepdim, greatest, element_type(x.dtype), out)


def truth(x: Array, dim: int | Sequence[int] | None, keepdim: bool, name: str, out: Array) -> Array:
    """`any` is the greatest of the elements as bools, and `all` the least."""
    return _fold(x, summed_axes(dim, len(x.shape), name), keepdim, name == "any", boolean, out)


def require_elements(name: str, shape: Shape, axes: Sequence[int]) -> None:
    if any(shape[axis] == 0 for axis in axes):
        raise ValueError(f"{name}: there are no elements to choose from, in an array of shape {tuple(shape)}")


def _fold(x: Array, axes: Sequence[int], keepdim: bool, greatest: bool, dtype: DType, out: Array) -> Array:
    shape, _, rounds = plan_rounds(x.shape, tuple(axes), keepdim, dtype, are_contiguous(x))
    source, written = x, target(out, (x,), shape, dtype, contiguous=True)
    for each in rounds:
        rest = viewed(written, each.rest) if each is rounds[-1] else scratch(x, each.rest, dtype)
        _extreme_kernel(each.dims, element_type(source.dtype), dtype, greatest)(viewed(source, each.view), rest)
        source = rest
    return deliver(written, out)


def _best(rows: Rows, term: Callable[[], wl.Tile], greatest: bool, worst: float) -> wl.Tile:
    reduce = wl.max if greatest else wl.min

    # Each position of the tile keeps its own best, so that threads need only meet at the end.
    @wl.iterate(N, init_args=[filled(rows.dims, rows.working, worst)])
    def partial(before: wl.Tile) -> wl.Tile:
        # Split-K recognises a reduction of no dimensions, and not `wl.maximum` of floats.
        return reduce(term(), before, dim=[])

    return reduce(partial, dim=N)


def _limits(dtype: DType) -> tuple[float, float]:
    if dtype.dtype.kind in "iu":
        return np.iinfo(dtype.dtype).min, np.iinfo(dtype.dtype).max
    return (0, 1) if dtype is boolean else (-math.inf, math.inf)


@functools.cache
def _extreme_kernel(dims: Dims, x_type: DType, dtype: DType, greatest: bool) -> Launch:
    rows, worst = Rows(dims, False, working_type(dtype)), _limits(dtype)[not greatest]

    def extreme(x: Any, out: Any) -> None:
        wl.write(_best(rows, lambda: wl.cast(wl.cast(wl.read(x), dtype), rows.working), greatest, worst), out)

    return build(extreme, [memory(dims, x_type), memory(rows.others, dtype)], rows.constraints())


def searched_axes(name: str, dim: int | None, rank: int) -> tuple[int, ...]:
    return tuple(range(rank)) if dim is None else (axis_of(name, dim, rank),)[:rank]


def position(x: Array, axes: Sequence[int], keepdim: bool, greatest: bool, out: Array = None) -> Array:
    """The axes are one, or all. A position among all is in row-major order."""
    require_elements("argmax" if greatest else "argmin", x.shape, axes)
    dtype = element_type(x.dtype)
    written = target(out, (x,), summed_shape(x.shape, axes, keepdim), i64, contiguous=True)
    if len(axes) != 1:
        x, axes = viewed(compact(x), (math.prod(x.shape),)), (0,)
    _, _, (only,) = plan_rounds(x.shape, tuple(axes), False, dtype, are_contiguous(x))
    source, best = viewed(x, only.view), None
    if dtype.itemsize == 8:
        best = scratch(x, only.rest, dtype)
        _extreme_kernel(only.dims, dtype, dtype, greatest)(source, best)
    _position_kernel(only.dims, dtype, greatest)(source, best, viewed(written, only.rest))
    return deliver(written, out)


@functools.cache
def _position_kernel(dims: Dims, dtype: DType, greatest: bool) -> Launch:
    """Finds the greatest of words that hold an element's merit above its inverted position.

    An element of 64 bits leaves no room for that, so its merit is whether it equals the best, which is found first.
    """
    rows = Rows(dims, False, u64)

    def merit(element: Any) -> Any:
        bits = bits_of(element)
        return ~u32(0) if is_nan(bits, dtype) else key_of(bits, dtype, not greatest)

    def position(x: Any, best: Any, out: Any) -> None:
        def word() -> wl.Tile:
            tile = wl.read(x)
            high = wl.elementwise(merit, tile) if best is None else (tile == wl.read(best)) | (tile != tile)
            return wl.cast(high, u64) << 32 | wl.cast(~wl.self_index(N, u32), u64)

        wl.write(~wl.cast(_best(rows, word, True, 0), u32), out)

    of_best = memory(rows.others, dtype) if dtype.itemsize == 8 else None
    return build(position, [memory(dims, dtype), of_best, memory(rows.others, i64)], rows.constraints())
