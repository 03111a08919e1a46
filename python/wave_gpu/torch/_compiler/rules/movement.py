"""Operators that move elements: joins, pads, gathers and scatters. Views need no rule."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import torch

from ...._formulas import X
from ..builder import Builder
from ..expr import TRUE, ZERO, Expr, Index, call, checked, where
from ..tensors import Unsupported, View
from .elementwise import element
from .table import rule

_MOST_JOINED = 200


def replaced(at: Sequence[Index], axis: int, index: Index) -> list[Index]:
    """The indices with another along one axis. A tensor with no axes has none to replace."""
    return [index if count == axis % len(at) else each for count, each in enumerate(at)]


def clamped(at: Sequence[Index], shape: Sequence[int]) -> tuple[list[Index], Expr]:
    """The nearest indices within a shape, and whether they are these."""
    indices, is_inside = [], TRUE
    for index, size in zip(at, shape, strict=True):
        nearest, is_same = index.within(size)
        indices.append(nearest)
        is_inside &= is_same
    return indices, is_inside


def _checked(value: Expr, x: View, axis: int, wraps: bool = False) -> Index:
    if x.size == 0 or x.rank == 0:
        raise Unsupported("it indexes a tensor with no elements or no axes")
    return checked(value, x.shape[axis], wraps)


def _after(indices: Sequence[Index], value: Expr) -> Expr:
    """A value that keeps its indices' checks, even where the address has no use for them, as along an axis of 1."""
    return call(X, value.dtype, value, *(check for index in indices for check in index.args))


def _picked(build: Builder, x: View, source: Callable[[list[Index]], list[Index]]) -> View:
    return build.result(lambda at: _after(indices := source(at), x.at(indices)))


@rule("cat")
def _concatenate(build: Builder, tensors: list[View], axis: int) -> View:
    pieces, dtype = [each for each in tensors if each.size], build.dtype
    if len({each for piece in pieces for each in (piece.storage, *piece.storage.reads())}) > _MOST_JOINED:
        raise Unsupported(f"it joins more than {_MOST_JOINED} tensors")
    starts = [0, *itertools.accumulate(each.shape[axis] for each in pieces)]

    def among(at: list[Index], first: int, last: int) -> Expr:
        if first == last:
            index, _ = (at[axis] - starts[first]).within(pieces[first].shape[axis])
            return element(pieces[first], replaced(at, axis, index), dtype)
        middle = (first + last + 1) // 2
        if at[axis].high < starts[middle]:
            return among(at, first, middle - 1)
        if at[axis].low >= starts[middle]:
            return among(at, middle, last)
        return where(at[axis] < starts[middle], among(at, first, middle - 1), among(at, middle, last))

    return build.result(lambda at: among(at, 0, len(pieces) - 1))


@rule("constant_pad_nd")
def _pad(build: Builder, x: View, widths: list[int], value: Any) -> View:
    before = [0] * (x.rank - len(widths) // 2) + list(widths[::2])[::-1]

    def padded(at: list[Index]) -> Expr:
        if x.size == 0:
            return element(value, at, x.dtype)
        indices, is_inside = clamped([index - width for index, width in zip(at, before, strict=True)], x.shape)
        return where(is_inside, x.at(indices), element(value, at, x.dtype))

    return build.result(padded)


@rule("slice_scatter")
def _slice_scatter(build: Builder, x: View, source: View, axis: int, start: Any, end: Any, step: int) -> View:
    first, dtype = slice(start, end, step).indices(x.shape[axis])[0], x.dtype

    def chosen(at: list[Index]) -> Expr:
        if source.size == 0:
            return x.at(at)
        index, is_inside = ((at[axis] - first) // step).within(source.shape[axis])
        is_inside &= ((at[axis] - first) % step).equals(0) if step > 1 else TRUE
        return where(is_inside, element(source, replaced(at, axis, index), dtype), x.at(at))

    return build.result(chosen)


@rule("select_scatter")
def _select_scatter(build: Builder, x: View, source: View, axis: int, index: int) -> View:
    axis %= x.rank

    def chosen(at: list[Index]) -> Expr:
        new = element(source, at[:axis] + at[axis + 1 :], x.dtype)
        return where(at[axis].equals(index % x.shape[axis]), new, x.at(at))

    return build.result(chosen)


@rule("diagonal_scatter")
def _diagonal_scatter(build: Builder, x: View, source: View, offset: int, first: int, second: int) -> View:
    first, second = first % x.rank, second % x.rank

    def chosen(at: list[Index]) -> Expr:
        if source.size == 0:
            return x.at(at)
        along, _ = at[first if offset >= 0 else second].within(source.shape[-1])
        others = [index for axis, index in enumerate(at) if axis not in (first, second)]
        return where((at[second] - at[first]).equals(offset), element(source, [*others, along], x.dtype), x.at(at))

    return build.result(chosen)


@rule("flip", "prims.rev")
def _flip(build: Builder, x: View, axes: list[int]) -> View:
    flipped = {axis % max(x.rank, 1) for axis in axes}
    return build.result(
        lambda at: x.at([each * -1 + (x.shape[axis] - 1) if axis in flipped else each for axis, each in enumerate(at)])
    )


@rule("repeat")
def _repeat(build: Builder, x: View, _: list[int]) -> View:
    return build.result(
        lambda at: x.at([each % size for each, size in zip(at[len(at) - x.rank :], x.shape, strict=True)])
    )


@rule("tril")
def _lower_triangle(build: Builder, x: View, diagonal: int) -> View:
    return build.result(lambda at: where(at[-1] - at[-2] < max(min(diagonal + 1, 2**31 - 1), -(2**31)), x.at(at), 0))


@rule("triu")
def _upper_triangle(build: Builder, x: View, diagonal: int) -> View:
    return build.result(lambda at: where(at[-1] - at[-2] >= max(min(diagonal, 2**31 - 1), -(2**31)), x.at(at), 0))


@rule("embedding")
def _embedding(build: Builder, table: View, rows: View, *_: Any) -> View:
    return _picked(build, table, lambda at: [_checked(rows.at(at[: rows.rank]), table, 0), *at[rows.rank :]])


@rule("gather")
def _gather(build: Builder, x: View, axis: int, index: View, _: bool) -> View:
    return _picked(build, x, lambda at: replaced(at, axis, _checked(index.at(at), x, axis)))


@rule("index_select")
def _index_select(build: Builder, x: View, axis: int, index: View) -> View:
    return _picked(build, x, lambda at: replaced(at, axis, _checked(index.at([at[axis]] if at else [ZERO]), x, axis)))


def _advanced(x: View, indices: list[View | None]) -> tuple[list[int], range, Callable[[list[Index]], list[Index]]]:
    """The shape of `x[indices]`, which of its axes the indices span, and where in `x` each of its elements is."""
    given = {axis: each for axis, each in enumerate(indices) if each is not None}
    if any(each.dtype in ("bool", "u8") for each in given.values()):
        raise Unsupported("it indexes with a mask")
    common = list(torch.broadcast_shapes(*(each.shape for each in given.values())))
    first = min(given) if max(given) - min(given) < len(given) else 0
    others = [size for axis, size in enumerate(x.shape) if axis not in given]
    last = first + len(common)

    def source(at: list[Index]) -> list[Index]:
        rest = iter(at[:first] + at[last:])
        return [
            _checked(given[axis].at(at[first:last]), x, axis, wraps=True) if axis in given else next(rest)
            for axis in range(x.rank)
        ]

    return others[:first] + common + others[first:], range(first, last), source


@rule("index.Tensor", "_unsafe_index")
def _index(build: Builder, x: View, indices: list[View | None]) -> View:
    return _picked(build, x, _advanced(x, indices)[2])


@rule("index_put", "_unsafe_index_put")
def _index_put(build: Builder, x: View, indices: list[View | None], values: View, accumulates: bool) -> View:
    mask, *others = indices
    if mask is not None and mask.dtype == "bool" and not others and values.size == 1 and not accumulates:
        value = element(values, [ZERO] * values.rank, x.dtype)
        return build.result(lambda at: where(mask.at(at[: mask.rank]), value, x.at(at)))
    shape, colliding, target = _advanced(x, indices)
    values = values.without(range(values.rank - len(shape)))
    return build.scattered(x, shape, colliding, lambda at: (target(at), values.at(at)), accumulates)


def _scatter(build: Builder, x: View, axis: int, index: View, source: Any, accumulates: bool) -> View:
    if index.rank != x.rank:
        raise Unsupported("its index has another rank")

    def update(at: list[Index]) -> tuple[list[Index], Expr]:
        return replaced(at, axis, _checked(index.at(at), x, axis)), element(source, at, x.dtype)

    return build.scattered(x, index.shape, [axis % x.rank] if x.rank else [], update, accumulates)


rule("scatter.src", "scatter.value")(functools.partial(_scatter, accumulates=False))
rule("scatter_add")(functools.partial(_scatter, accumulates=True))


@rule("index_add")
def _index_add(build: Builder, x: View, axis: int, index: View, source: View, alpha: Any = None) -> View:
    """With no `alpha` it copies. Unlike `index_put`, neither takes a negative index."""
    if source.rank != x.rank:
        raise Unsupported("its source has another rank")

    def update(at: list[Index]) -> tuple[list[Index], Expr]:
        value = source.at(at) if alpha in (None, 1) else source.at(at) * alpha
        return replaced(at, axis, _checked(index.at([at[axis]] if at else [ZERO]), x, axis)), value

    return build.scattered(x, source.shape, [axis % x.rank] if x.rank else [], update, alpha is not None)


rule("index_copy")(_index_add)
