"""Sorting and selection. Each method gives the first elements of a stable sort, so the choice changes no result."""

import functools
import math
import operator
from typing import Any

from ..._dtypes import i64
from ..._intrinsics import thread_id
from ..._kernel import kernel
from ..._maths import cdiv
from .._arrays import Array, Shape, device_of, element_type, empty, overlaps, scratch
from .._building import LONGEST, axis_of, plan_cache
from .._results import by_rows, deliver, target
from . import bitonic, merge, radix, waves
from .bitonic import TILE

_MOST_TURNS = 16
"""To take more elements than this one at a time is slower than to sort."""
_FILLING = 2**19
"""So many elements fill a large GPU with tiles. With fewer, it is launches that take the time."""
_RADIX_PASS = 2**19
"""The elements that make each pass of a radix sort worth its launches."""
_LONGEST_MERGED = 4 * TILE
"""One merge finishes such a row, which is quicker than a radix sort however many there are."""


def selected_shape(operation: str, shape: Shape, k: Any, dim: Any) -> tuple[int, Shape]:
    """The axis, and the shape of the results. With no `k`, they have every element."""
    axis = axis_of(operation, dim, len(shape))
    length = shape[axis] if shape else 1
    if length > LONGEST:
        raise ValueError(f"{operation}: an axis may have 2^31 - 1 elements, not {length}")
    if k is None:
        return axis, tuple(shape)
    if not 0 <= k <= length:
        raise ValueError(f"{operation}: k is {k}, but the axis has {length} elements")
    return axis, (*shape[:axis], k, *shape[axis + 1 :]) if shape else ()


_planned_shape = plan_cache(selected_shape)


def count_of(k: Any) -> int:
    if isinstance(k, bool) or not (isinstance(k, int) or hasattr(k, "__index__")):
        raise TypeError(f"topk: k must be an integer, not {type(k).__name__}")
    # A traced size passes for an `int`, and stays symbolic.
    return k if isinstance(k, int) else operator.index(k)


def first(x: Array, k: int | None, dim: int, descending: bool, out: Any = (None, None)) -> tuple[Array, Array]:
    """The first `k` elements along an axis, or else all, and their indices."""
    axis, shape = _planned_shape("sort" if k is None else "topk", x.shape, k, dim)
    values, indices = target(out[0], (x,), shape, element_type(x.dtype)), target(out[1], (x,), shape, i64)
    if out[0] is not None and out[1] is not None and 0 not in shape and overlaps(values, (indices,)):
        values = scratch(x, shape, element_type(x.dtype))
    if 0 not in shape:
        by_rows(functools.partial(_first_of_rows, descending=descending), axis, [x], [values, indices])
    return deliver(values, out[0]), deliver(indices, out[1])


def _first_of_rows(x: Array, values: Array, indices: Array, descending: bool) -> None:
    (rows, length), k, dtype = x.shape, values.shape[1], element_type(x.dtype)
    in_wave = waves.HELD * device_of(x).wave_width
    if length <= in_wave and k <= _MOST_TURNS:
        waves.select(x, values, indices, descending, length)
        return
    chunk = 1 << min(math.isqrt(length // k), TILE // k, in_wave).bit_length() >> 1
    if chunk >= waves.HELD and rows * length > _FILLING:
        # The first k elements lie in the k chunks whose own first elements come first.
        heads, places = (scratch(x, (rows, cdiv(length, chunk)), each) for each in (dtype, i64))
        best, chunks = (scratch(x, (rows, k), each) for each in (dtype, i64))
        waves.select(x, heads, places, descending, chunk)
        _first_of_rows(heads, best, chunks, descending)
        bitonic.sort_chunks(x, values, indices, descending, chunks, chunk)
    elif length <= TILE:
        bitonic.sort_rows(x, values, indices, descending)
    elif k <= TILE // 2 or length <= _LONGEST_MERGED or rows * length <= _RADIX_PASS * dtype.itemsize:
        merge.sort_rows(x, values, indices, descending)
    else:
        radix.sort_rows(x, values, indices, descending)


def put_back(grad: Array, indices: Array, axis: int, shape: Shape) -> Array:
    """The gradient of `first`: zeros of that shape, but for each element at its index."""

    def of_rows(grad: Array, indices: Array, out: Array) -> None:
        if grad.shape != out.shape:
            _clear(out, size=math.prod(out.shape))
        _put(grad, indices, out, size=math.prod(grad.shape))

    out = empty(grad, shape, element_type(grad.dtype))
    if 0 not in shape:
        by_rows(of_rows, axis, [grad, indices], [out])
    return out


@kernel
def _clear(out: Any) -> None:
    row, column = divmod(thread_id(), out.shape[1])
    out[row, column] = 0


@kernel
def _put(grad: Any, indices: Any, out: Any) -> None:
    row, column = divmod(thread_id(), grad.shape[1])
    out[row, indices[row, column]] = grad[row, column]
