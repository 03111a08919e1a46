"""Sums, means and cumulative sums. The order of additions never depends on timing."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from .. import lang as wl
from .._dtypes import DType, DTypeLike, as_dtype, f32, f64, i32, i64
from .._maths import cdiv
from ._arrays import Array, Shape, accept, are_contiguous, element_type, permute, scratch, viewed
from ._building import (
    LONGEST,
    Dims,
    Launch,
    axis_of,
    build,
    filled,
    float_type,
    grid,
    memory,
    plan_cache,
    symbols,
    working_type,
)
from ._long_scan import cumsum_rows
from ._results import compact, deliver, target
from ._rows import N, Rows, arrange

_LONG_ROW = 4096
"""A longer row's cumulative sum is shared among workgroups."""
_PAIRWISE_ROW = 4096
_PAIRWISE_COLUMN = 128


class Operand(NamedTuple):
    array: Array
    dims: Dims


class _Round(NamedTuple):
    view: Shape
    dims: Dims
    rest: Shape


def result_type(x: Array, dtype: "DTypeLike | None", out: Array) -> DType:
    """As in PyTorch, integers give `i64` unless `dtype` or `out` says otherwise. 8-bit floats give `f32`."""
    if dtype is not None:
        return as_dtype(dtype)
    if out is not None:
        return element_type(accept("out", out).dtype)
    own = element_type(x.dtype)
    return f32 if own.is_float8 else own if own.dtype.kind == "f" else i64


def summing_type(dtype: DType) -> DType:
    return working_type(dtype) if dtype.dtype.kind == "f" else i64 if dtype.itemsize == 8 else i32


def _rounded(x: Array, dtype: DType) -> Array:
    """The elements are converted before they are added. A kernel does that itself if it adds in that type.

    Integers wrap alike before and after they are added.
    """
    own = element_type(x.dtype)
    wraps = own.dtype.kind != "f" and dtype.dtype.kind in "iu"
    return x if dtype is own or wraps or dtype is summing_type(dtype) else compact(x, dtype)


def summed_axes(dim: int | Sequence[int] | None, rank: int, name: str = "sum") -> tuple[int, ...]:
    """Ascending. As in PyTorch, none means all."""
    if dim is None:
        return tuple(range(rank))
    given = dim if isinstance(dim, tuple | list) else (dim,)
    axes = sorted(axis_of(name, each, rank) for each in given)
    if len(set(axes)) < len(axes):
        raise ValueError(f"{name}: dim names an axis twice: {dim}")
    return tuple(axes) if axes and rank else tuple(range(rank))


def summed_shape(shape: Shape, axes: Sequence[int], keepdim: bool) -> Shape:
    return tuple(1 if axis in axes else extent for axis, extent in enumerate(shape) if keepdim or axis not in axes)


def total(x: Array, axes: Sequence[int], keepdim: bool, dtype: DType, out: Array, reproducible: bool) -> Array:
    source = _rounded(x, dtype)
    shape, working, rounds = plan_rounds(x.shape, tuple(axes), keepdim, dtype, are_contiguous(source), reproducible)
    written = target(out, (x,), shape, dtype, contiguous=True)
    for each in rounds:
        rest = viewed(written, each.rest) if each is rounds[-1] else scratch(x, each.rest, working)
        add_up(unchanged, [Operand(viewed(source, each.view), each.dims)], rest, working, reproducible)
        source = rest
    return deliver(written, out)


@plan_cache
def plan_rounds(
    shape: Shape, axes: tuple[int, ...], keepdim: bool, dtype: DType, contiguous: bool, reproducible: bool = False
) -> tuple[Shape, DType, list[_Round]]:
    """The result's shape, the type to add in, and rounds that each take the last axes that lie together in memory.

    A reproducible sum takes one axis at a time, so that neither strides nor padding change its order.
    """
    result, working, left = summed_shape(shape, axes, keepdim), summing_type(dtype), list(axes) or [0]
    rounds = []
    while left:
        first = left.pop()
        end = first + 1
        while (
            contiguous
            and not reproducible
            and left
            and left[-1] == first - 1
            and math.prod(shape[first - 1 : end]) <= LONGEST
        ):
            first = left.pop()
        view, rows = arrange(shape, first, end, contiguous, working)
        at = rows.dims.index("N")
        rounds.append(_Round(view, rows.dims, view[:at] + view[at + 1 :]))
        shape, contiguous = (*shape[:first], *shape[end:]), True
    return result, working, rounds


def mean_type(x: Array, dtype: "DTypeLike | None", out: Array) -> DType:
    """As in NumPy, integers give `f64` unless `dtype` or `out` says otherwise."""
    found = result_type(x, dtype, out)
    return f64 if dtype is None and out is None and found is i64 else float_type("mean", "the result", found)


def mean(x: Array, axes: Sequence[int], keepdim: bool, dtype: DType, out: Array, reproducible: bool) -> Array:
    shape, working = summed_shape(x.shape, axes, keepdim), working_type(dtype)
    written = target(out, (x,), shape, dtype, contiguous=True)
    sums, flat = total(x, axes, keepdim, working, scratch(x, shape, working), reproducible), (math.prod(shape),)
    count = float(math.prod(x.shape[axis] for axis in axes))
    _quotient_kernel(working, dtype)(viewed(sums, flat), count, viewed(written, flat))
    return deliver(written, out)


@functools.cache
def _quotient_kernel(working: DType, dtype: DType) -> Launch:
    def mean(sums: Any, count: Any, out: Any) -> None:
        wl.write(wl.read(sums) / count, out)

    return build(mean, [memory(("N",), working), working, memory(("N",), dtype)])


def broadcast_axes(whole: Shape, shape: Shape) -> list[int]:
    """The axes that were stretched to make `whole` from `shape`."""
    added = len(whole) - len(shape)
    return [axis for axis, extent in enumerate(whole) if extent != (1 if axis < added else shape[axis - added])]


def sum_to_shape(x: Array, shape: Shape, reproducible: bool) -> Array:
    """Undoes a broadcast from `shape`, as its gradient does."""
    axes = broadcast_axes(x.shape, shape)
    return viewed(total(x, axes, True, element_type(x.dtype), None, reproducible) if axes else x, shape)


def unchanged(tile: wl.Tile) -> wl.Tile:
    return tile


def add_up(
    term: Callable[..., wl.Tile], operands: Sequence[Operand], out: Array, working: DType, reproducible: bool
) -> None:
    """Sums a function of the operands along `N`. The first has every axis, and `out` all of those but `N`."""
    facts = tuple([(each.dims, each.array.dtype) for each in operands])
    _plan_sum(term, facts, out.dtype, working, reproducible)(out, *[each.array for each in operands])


@plan_cache
def _plan_sum(
    term: Callable[..., wl.Tile],
    operands: tuple[tuple[Dims, Any], ...],
    out_type: Any,
    working: DType,
    reproducible: bool,
) -> Launch:
    typed = tuple((own, element_type(dtype)) for own, dtype in operands)
    return sum_kernel(term, typed[0][0], typed, element_type(out_type), working, reproducible)


@functools.cache
def sum_kernel(
    term: Callable[..., wl.Tile],
    dims: Dims,
    operands: tuple[tuple[Dims, DType], ...],
    out_type: DType,
    working: DType,
    reproducible: bool,
) -> Launch:
    if reproducible and working.dtype.kind == "f":
        return functools.partial(_add_pairwise, term, dims, operands, out_type, working)
    rows = Rows(dims, False, working)

    def add_up(out: Any, a: Any, b: Any, c: Any, d: Any) -> None:
        readers = [rows.reader(each) for each in (a, b, c, d) if each is not None]
        wl.write(rows.sums(lambda: term(*(read() for read in readers)))[0], out)

    annotations = [memory(rows.others, out_type), *(memory(*each) for each in operands), *[None] * (4 - len(operands))]
    return build(add_up, annotations, rows.constraints())


def _add_pairwise(
    term: Callable[..., wl.Tile],
    dims: Dims,
    operands: tuple[tuple[Dims, DType], ...],
    out_type: DType,
    working: DType,
    out: Array,
    *arrays: Array,
) -> None:
    """A tree of the blocks' trees is the whole row's tree, so the length of a block changes no bit."""
    at, length = dims.index("N"), arrays[0].shape[operands[0][0].index("N")]
    block = _PAIRWISE_ROW if dims[-1] == "N" else _PAIRWISE_COLUMN
    if length <= block:
        _pairwise_kernel(term, dims, operands, out_type, working, None)(out, *arrays)
        return
    sums = scratch(arrays[0], (*out.shape[:at], cdiv(length, block), *out.shape[at:]), working)
    _pairwise_kernel(term, dims, operands, working, working, block)(sums, *arrays)
    _add_pairwise(unchanged, dims, ((dims, working),), out_type, working, out, sums)


@functools.cache
def _pairwise_kernel(
    term: Callable[..., wl.Tile],
    dims: Dims,
    operands: tuple[tuple[Dims, DType], ...],
    out_type: DType,
    working: DType,
    block: int | None,
) -> Launch:
    """Sums each block of a row, or with `None` the whole row."""
    rows, (number, inside) = Rows(dims, True, working), symbols("CW")

    def add_pairwise(out: Any, a: Any, b: Any, c: Any, d: Any) -> None:
        at: Any = None if block is None else {N: wl.i32(wl.tile_start(number)) * block + wl.self_index(inside)}
        terms = term(*(wl.cast(wl.read(each, at=at), working) for each in (a, b, c, d) if each is not None))
        if at is None:
            wl.write(wl.sum(terms, dim=N), out)
        else:
            wl.write(wl.sum(wl.select(at[N] < N, terms, 0.0), dim=inside), out, at={number: wl.tile_start(number)})

    kept = tuple("C" if dim == "N" else dim for dim in dims) if block else rows.others
    annotations = [memory(kept, out_type), *(memory(*each) for each in operands), *[None] * (4 - len(operands))]
    constraints = [*rows.constraints(), *grid((), "C" if block else "")]
    return build(add_pairwise, annotations, constraints, reproducible=True, subs={inside: block or 1})


def cumsum(x: Array, dim: int, dtype: DType, out: Array, reproducible: bool, reverse: bool = False) -> Array:
    """With `reverse` it runs from the end, which is its gradient."""
    axis, working, source = axis_of("cumsum", dim, len(x.shape)), summing_type(dtype), _rounded(x, dtype)
    contiguous, reproducible = are_contiguous(source), reproducible and working.dtype.kind == "f"
    view, rows = arrange(x.shape, axis, axis + 1, contiguous, working, 4, reproducible)
    written = target(out, (x,), x.shape, dtype, contiguous and view != x.shape)
    arrays, at = [viewed(source, view), viewed(written, view)], rows.dims.index("N")
    length, others = view[at], [extent for extent in view[:at] + view[at + 1 :] if extent != 1]
    is_coalesced = at == len(view) - 1 or math.prod(others) < 8
    if length > _LONG_ROW and len(others) < 2 and is_coalesced and not (reproducible or reverse):
        if len(view) != 2 or at != 1:
            order = [*range(at), *range(at + 1, len(view)), at]
            arrays = [permute(each, order).reshape((math.prod(others), length)) for each in arrays]
        cumsum_rows(arrays[0], arrays[1], working)
    else:
        _cumsum_kernel(rows, element_type(source.dtype), dtype, reverse, reproducible)(*arrays)
    return deliver(written, out)


@functools.cache
def _cumsum_kernel(rows: Rows, x_type: DType, out_type: DType, reverse: bool, reproducible: bool) -> Launch:
    def cumsum(x: Any, out: Any) -> None:
        def scan(before: wl.Tile | None = None) -> wl.Tile:
            at: Any = {N: N - 1 - wl.self_index(N)} if reverse else None
            part = wl.cast(wl.read(x, at=at), rows.working)
            wl.write(wl.cumsum(part, 0.0 if reproducible and before is None else before, dim=N), out, at=at)
            return wl.sum(part, before, dim=N)

        if rows.is_held:
            scan()
        else:
            wl.iterate(N, init_args=[filled(rows.others, rows.working)])(scan)

    annotations = [memory(rows.dims, x_type), memory(rows.dims, out_type)]
    return build(cumsum, annotations, rows.constraints(), reproducible=reproducible)
