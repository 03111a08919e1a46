"""Operators that move elements to places that their settings decide. Views need no rule."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ..builder import Builder, Element
from ..expr import TRUE, Expr, Index, where
from ..sizes import may_reach
from ..tensors import Storage, Unsupported, View, is_dense
from .elementwise import element
from .table import rule

_MOST_JOINED = 200
"""The storages that one kernel joins."""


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


@rule("cat")
def _concatenate(build: Builder, tensors: list[View], axis: int) -> View:
    pieces, dtype, shape = [each for each in tensors if each.size], build.dtype, build.shape

    def stored(run: list[View]) -> View:
        length = sum(each.shape[axis] for each in run)
        part = [length if count == axis % len(shape) else size for count, size in enumerate(shape)]
        return build.in_memory(build.tensor(part, dtype, _joined(run, axis, dtype, False)))

    while len(runs := _runs(pieces)) > 1:
        pieces = list(map(stored, runs))
    return build.result(_joined(pieces, axis, dtype, build.expected.strides[axis] == 1))


def _runs(pieces: list[View]) -> list[list[View]]:
    """The pieces, in as few runs as a kernel can take."""
    runs: list[list[View]] = [[]]
    read: set[Storage] = set()
    for piece in pieces:
        own = {piece.storage} if piece.storage.is_buffer else {piece.storage, *piece.storage.reads()}
        if len(read | own) > _MOST_JOINED:
            runs.append([])
            read = set()
        runs[-1].append(piece)
        read |= own
    return runs


def _joined(pieces: list[View], axis: int, dtype: str, is_innermost: bool) -> Element:
    starts = [0, *itertools.accumulate(each.shape[axis] for each in pieces)]

    def among(at: list[Index], first: int, last: int) -> Expr:
        if first == last:
            # Every piece is loaded. Along a row, wrapping around keeps those loads in vectors, and in the cache.
            index, length = at[axis] - starts[first], pieces[first].shape[axis]
            index = index % length if is_innermost and isinstance(length, int) else index.within(length)[0]
            return element(pieces[first], replaced(at, axis, index), dtype)
        middle = (first + last + 1) // 2
        if not may_reach(at[axis].high, starts[middle]):
            return among(at, first, middle - 1)
        if not may_reach(starts[middle] - 1, at[axis].low):
            return among(at, middle, last)
        return where(at[axis] < starts[middle], among(at, first, middle - 1), among(at, middle, last))

    return lambda at: among(at, 0, len(pieces) - 1)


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
    start, dtype = start or 0, x.dtype
    first = max(start + x.shape[axis], 0) if start < 0 else min(start, x.shape[axis])

    def chosen(at: list[Index]) -> Expr:
        if source.size == 0:
            return x.at(at)
        index, is_inside = ((at[axis] - first) // step).within(source.shape[axis])
        is_inside &= ((at[axis] - first) % step).equals(0) if step > 1 else TRUE
        return where(is_inside, element(source, replaced(at, axis, index), dtype), x.at(at))

    return build.result(chosen)


@rule("as_strided_scatter")
def _relaid(build: Builder, x: View, source: View, shape: list[int], strides: list[int], offset: int | None) -> View:
    """Where the source replaces every element, as in the gradient of a change of memory format."""
    is_whole = x.storage.define is not None and x.size == x.storage.size == source.size and is_dense(x.shape, x.strides)
    if offset or not (is_whole and is_dense(shape, strides)) or source.dtype != x.dtype:
        raise Unsupported("it reads a tensor's storage")
    return replace(x, storage=build.tensor(shape, x.dtype, source.at, strides).storage)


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
