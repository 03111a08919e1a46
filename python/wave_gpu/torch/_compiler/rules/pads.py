"""Pads that reflect or replicate a tensor's edges. Their gradients gather, so they need no atomics."""

import functools
from collections.abc import Callable, Sequence

from ..builder import Builder
from ..expr import TRUE, Expr, Index, where, widened
from ..tensors import Unsupported, View
from .movement import replaced
from .table import rule


def _reflected(index: Index, size: int) -> Index:
    return (index.within(size)[0] * 2 - index).within(size)[0]


def _replicated(index: Index, size: int) -> Index:
    return index.within(size)[0]


def _pad(source: Callable[[Index, int], Index], build: Builder, x: View, widths: list[int]) -> View:
    if x.dtype in ("bool", "u16", "u32", "u64"):
        raise Unsupported(f"it pads {x.dtype}")

    def padded(at: list[Index]) -> Expr:
        for count, before in enumerate(widths[::2], 1):
            at = replaced(at, -count, source(at[-count] - before, x.shape[-count]))
        return x.at(at)

    return build.result(padded)


def _or_zero(gradient: View, at: list[Index], axis: int, index: Index, is_wanted: Expr = TRUE) -> Expr:
    nearest, is_inside = index.within(gradient.shape[axis])
    return where(is_inside & is_wanted, gradient.at(replaced(at, axis, nearest)), 0)


def _resized(shape: Sequence[int], axis: int, size: int) -> list[int]:
    return [size if count == axis % len(shape) else each for count, each in enumerate(shape)]


def _unreflected(build: Builder, gradient: View, axis: int, before: int, size: int) -> View:
    def folded(at: list[Index]) -> Expr:
        index = at[axis]
        left = _or_zero(gradient, at, axis, index * -1 + before, index >= 1)
        right = _or_zero(gradient, at, axis, index * -1 + (before + 2 * (size - 1)), index < size - 1)
        return left + _or_zero(gradient, at, axis, index + before) + right

    return build.tensor(_resized(gradient.shape, axis, size), widened(gradient.dtype), folded, gradient.strides)


def _unreplicated(build: Builder, gradient: View, axis: int, before: int, size: int) -> View:
    dtype, length = widened(gradient.dtype), gradient.shape[axis]

    def margin(start: int, end: int) -> View:
        start, end = max(start, 0), min(end, length)
        shape, count = _resized(gradient.shape, axis, 1), max(end - start, 0)
        return build.gathered("add", dtype, shape, [count], lambda at, k: gradient.at(replaced(at, axis, k[0] + start)))

    left, right = margin(0, before), margin(before + size, length)

    def folded(at: list[Index]) -> Expr:
        own = _or_zero(gradient, at, axis, at[axis] + before)
        return where(at[axis] < 1, left.at(at), 0) + own + where(at[axis] >= size - 1, right.at(at), 0)

    return build.tensor(_resized(gradient.shape, axis, size), dtype, folded, gradient.strides)


def _pad_back(fold: Callable[..., View], build: Builder, gradient: View, x: View, widths: list[int]) -> View:
    for count, before in enumerate(widths[::2], 1):
        gradient = fold(build, gradient, -count, before, x.shape[-count])
    return gradient


for _name, _source, _fold in ("reflection", _reflected, _unreflected), ("replication", _replicated, _unreplicated):
    rule(*(f"{_name}_pad{rank}d" for rank in (1, 2, 3)))(functools.partial(_pad, _source))
    rule(*(f"{_name}_pad{rank}d_backward" for rank in (1, 2, 3)))(functools.partial(_pad_back, _fold))
