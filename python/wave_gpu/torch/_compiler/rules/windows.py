"""Pooling. A gradient gathers from the windows that cover each element, so it needs no atomics."""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ..builder import Builder
from ..expr import FLOATS, TRUE, Expr, Index, cast, contiguous, flatten, identity, is_nan, rounded, where, widened
from ..sizes import may_reach
from ..tensors import Unsupported, View
from .movement import clamped
from .table import rule


@dataclass(frozen=True)
class _Sliding:
    """Windows of one width along an axis of `size` elements."""

    size: int
    width: int
    stride: int
    padding: int
    spacing: int = 1

    @property
    def overlap(self) -> int:
        """The most windows that reach over one element."""
        return (self.width - 1) * self.spacing // self.stride + 1

    def start(self, window: Index) -> Index:
        return window * self.stride - self.padding

    def end(self, window: Index) -> Index:
        return self.start(window) + (self.width - 1) * self.spacing + 1

    def last(self, index: Index) -> Index:
        """The last window that starts at or before an element."""
        return (index + self.padding) // self.stride


@dataclass(frozen=True)
class _Adaptive:
    """`count` windows that share out an axis of `size` elements."""

    size: int
    count: int
    padding = 0
    spacing = 1

    @property
    def width(self) -> int:
        return self.size // self.count + 2 * (self.size % self.count > 0)

    @property
    def overlap(self) -> int:
        return (self.count + self.size - 1) // self.size + (self.size % self.count > 0)

    def start(self, window: Index) -> Index:
        return window * self.size // self.count

    def end(self, window: Index) -> Index:
        return (window * self.size + self.size + self.count - 1) // self.count

    def last(self, index: Index) -> Index:
        return (index * self.count + self.count - 1) // self.size


Windows = Sequence[_Sliding | _Adaptive]


def _sliding(build: Builder, x: View, width: list[int], stride: list[int], *others: list[int]) -> Windows:
    rank = 3 if "3d" in build.operator else 2
    settings = [list(each) * rank if len(each) == 1 else each for each in (width, stride or width, *others)]
    return [_Sliding(*each) for each in zip(x.shape[-rank:], *settings, strict=True)]


def _is_before(index: Index, end: Index) -> Expr:
    return index < end if may_reach((index - end).high, 0) else TRUE


def _pooled(build: Builder, kind: str, dtype: str, x: View, windows: Windows, term: Callable[..., Expr]) -> View:
    """Reduces `term(result's indices, element's indices)` over each window."""
    rank = len(windows)
    if 0 in x.shape[1:] or (x.size == 0 and x.rank == rank + 1) or x.dtype not in FLOATS:
        raise Unsupported("it pools integers or empty images")

    def inside(at: list[Index], offsets: list[Index]) -> Expr:
        place, is_covered = [], TRUE
        for each, window, offset in zip(windows, at[-rank:], offsets, strict=True):
            place.append(each.start(window) + offset * each.spacing)
            is_covered &= _is_before(place[-1], each.end(window))
        place, is_inside = clamped(place, x.shape[-rank:])
        return where(is_covered & is_inside, term(at, at[:-rank] + place), identity(kind, dtype))

    return build.windowed(kind, dtype, [each.width for each in windows], inside)


def _spread(build: Builder, gradient: View, windows: Windows, term: Callable[..., Expr]) -> View:
    """Sums `term(result's indices, element's indices)` over the windows that reach over each element."""
    rank = len(windows)
    if 0 in gradient.shape[1:]:
        raise Unsupported("it pools empty images")

    def covering(at: list[Index], steps: list[Index]) -> Expr:
        candidates = [each.last(index) - step for each, index, step in zip(windows, at[-rank:], steps, strict=True)]
        place, is_covered = clamped(candidates, gradient.shape[-rank:])
        for each, index, window in zip(windows, at[-rank:], candidates, strict=True):
            is_covered &= _is_before(index, each.end(window))
        return where(is_covered, term(at[:-rank] + place, at), 0)

    return build.windowed("add", widened(gradient.dtype), [each.overlap for each in windows], covering)


def _place_in_plane(x: View, at: list[Index], rank: int) -> Index:
    return flatten(at[-rank:], contiguous(x.shape[-rank:]))


@rule("max_pool2d_with_indices", "max_pool3d_with_indices")
def _max_pool(build: Builder, x: View, *settings: Any) -> tuple[View, View]:
    return _greatest(build, x, _sliding(build, x, *settings[:4]))


@rule("adaptive_max_pool2d", "adaptive_max_pool3d")
def _adaptive_max_pool(build: Builder, x: View, counts: list[int]) -> tuple[View, View]:
    return _greatest(build, x, _adaptive(x, build.shape, len(counts)))


def _greatest(build: Builder, x: View, windows: Windows) -> tuple[View, View]:
    """As in PyTorch, the place is that of the last NaN, or else of the first of the greatest."""
    dtype = widened(x.dtype)

    def place_if(is_wanted: Expr, at: list[Index], otherwise: int) -> Expr:
        return where(is_wanted, _place_in_plane(x, at, len(windows)), otherwise)

    def candidate(result: list[Index], at: list[Index]) -> Expr:
        return place_if(rounded(x.at(at), x.dtype).equals(rounded(top.at(result), x.dtype)), at, 2**31 - 1)

    top = _pooled(build, "max", dtype, x, windows, lambda _, at: x.at(at))
    last_nan = _pooled(build, "max", "i32", x, windows, lambda _, at: place_if(is_nan(x.at(at)), at, -1))
    first_top = _pooled(build, "min", "i32", x, windows, candidate)
    return (
        build.mapped(lambda value, nan: where(nan < 0, value, math.nan), dtype, top, last_nan),
        build.mapped(lambda place, nan: where(nan < 0, place, nan), "i32", first_top, last_nan),
    )


@rule("max_pool2d_with_indices_backward", "max_pool3d_with_indices_backward")
def _max_pool_back(build: Builder, gradient: View, x: View, *settings: Any) -> View:
    return _to_chosen(build, gradient, x, settings[-1], _sliding(build, x, *settings[:4]))


@rule("adaptive_max_pool2d_backward", "adaptive_max_pool3d_backward")
def _adaptive_max_pool_back(build: Builder, gradient: View, x: View, chosen: View) -> View:
    return _to_chosen(build, gradient, x, chosen, _adaptive(x, gradient.shape, 3 if "3d" in build.operator else 2))


def _to_chosen(build: Builder, gradient: View, x: View, chosen: View, windows: Windows) -> View:
    def term(result: list[Index], at: list[Index]) -> Expr:
        return where(chosen.at(result).equals(_place_in_plane(x, at, len(windows))), gradient.at(result), 0)

    return _spread(build, gradient, windows, term)


def _adaptive(x: View, shape: Sequence[int], rank: int) -> Windows:
    return [_Adaptive(size, count) for size, count in zip(x.shape[-rank:], shape[-rank:], strict=True)]


def _share(value: Expr, windows: Windows, at: list[Index], counts_padding: bool, divisor: int | None) -> Expr:
    """A value divided by the size of its window."""
    if divisor == 0:
        raise Unsupported("its divisor is zero")
    if divisor:
        return value / divisor
    lengths = []
    for each, window in zip(windows, at[-len(windows) :], strict=True):
        margin = each.padding if counts_padding else 0
        start, end = (
            (edge + margin).within(each.size + 2 * margin + 1)[0] for edge in (each.start(window), each.end(window))
        )
        lengths.append(cast(end - start, value.dtype))
    return value / functools.reduce(operator.mul, lengths)


def _mean(build: Builder, x: View, windows: Windows, counts_padding: bool, divisor: int | None) -> View:
    total = _pooled(build, "add", widened(x.dtype), x, windows, lambda _, at: x.at(at))
    return build.result(lambda at: _share(total.at(at), windows, at, counts_padding, divisor))


def _mean_back(build: Builder, gradient: View, windows: Windows, counts_padding: bool, divisor: int | None) -> View:
    return _spread(
        build, gradient, windows, lambda at, _: _share(gradient.at(at), windows, at, counts_padding, divisor)
    )


@rule("avg_pool2d", "avg_pool3d")
def _average_pool(build: Builder, x: View, *settings: Any) -> View:
    return _mean(build, x, _sliding(build, x, *settings[:3]), *settings[4:])


@rule("avg_pool2d_backward", "avg_pool3d_backward")
def _average_pool_back(build: Builder, gradient: View, x: View, *settings: Any) -> View:
    return _mean_back(build, gradient, _sliding(build, x, *settings[:3]), *settings[4:])


@rule("_adaptive_avg_pool2d", "_adaptive_avg_pool3d")
def _adaptive_average_pool(build: Builder, x: View, counts: list[int]) -> View:
    return _mean(build, x, _adaptive(x, build.shape, len(counts)), False, None)


@rule("_adaptive_avg_pool2d_backward", "_adaptive_avg_pool3d_backward")
def _adaptive_average_pool_back(build: Builder, gradient: View, x: View) -> View:
    return _mean_back(build, gradient, _adaptive(x, gradient.shape, 3 if "3d" in build.operator else 2), False, None)
