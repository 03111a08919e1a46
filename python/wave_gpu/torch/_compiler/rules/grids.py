"""`grid_sample`. Along each axis, a point of the grid takes one, two or four taps; a sample has every combination."""

import functools
import itertools
import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ...._formulas import X, Y, Z, fn
from ..builder import Builder
from ..expr import FLOATS, Expr, Index, call, cast, constant, nearest, position, rounded, where, widened
from ..tensors import Unsupported, View
from .table import rule

_LINEAR, _NEAREST, _CUBIC = range(3)
_ZEROS, _BORDER, _REFLECTION = range(3)
_TAPS = {_LINEAR: 2, _NEAREST: 1, _CUBIC: 4}

_A = -0.75
"""The free parameter of Keys' cubic kernel, as PyTorch sets it."""
_NEAR = ((_A + 2) * X - (_A + 3)) * X * X + 1, (3 * (_A + 2) * X - 2 * (_A + 3)) * X
_FAR = ((_A * X - 5 * _A) * X + 8 * _A) * X - 4 * _A, (3 * _A * X - 10 * _A) * X + 8 * _A
"""That kernel and its derivative, at a distance of up to 1, and of 1 to 2."""


@dataclass(frozen=True)
class _Tap:
    place: Expr
    """A whole number, which may lie outside the image."""
    weight: Expr
    slope: Expr
    """The derivative of the weight by the grid's coordinate."""


@dataclass(frozen=True)
class _Sampler:
    x: View
    grid: View
    interpolation: int
    padding: int
    aligns_corners: bool

    def __post_init__(self) -> None:
        x, grid = self.x, self.grid
        fits = x.rank == grid.rank and x.shape[0] == grid.shape[0] and grid.shape[-1] == x.rank - 2
        is_known = self.interpolation in range(3 if x.rank == 4 else 2) and self.padding in range(3)
        if not (fits and is_known) or x.dtype != grid.dtype or x.dtype not in FLOATS or 0 in x.shape[2:]:
            raise Unsupported("its image, its grid or its modes do not fit")

    @property
    def sizes(self) -> Sequence[int]:
        return self.x.shape[2:]

    def taps(self, image: Index, point: Sequence[Index]) -> list[list[_Tap]]:
        """For each axis. A grid lists its coordinates from the last axis to the first."""
        coordinates = [self.grid.at([image, *point, position(count)]) for count in reversed(range(len(self.sizes)))]
        pairs = zip(coordinates, self.sizes, strict=True)
        return [self._along(rounded(each, self.grid.dtype), cast(size, each.dtype)) for each, size in pairs]

    def _along(self, coordinate: Expr, size: Expr) -> list[_Tap]:
        dtype = coordinate.dtype
        scale = (size - 1 if self.aligns_corners else size) * 0.5
        place = (coordinate + 1) * scale if self.aligns_corners else (coordinate + 1) * scale - 0.5
        if self.interpolation != _CUBIC:
            place, slope = self._padded(place, size)
            scale = scale * slope
        if self.interpolation == _NEAREST:
            return [_Tap(call(fn.rint(X), dtype, place), constant(1, dtype), constant(0, dtype))]
        below = call(fn.floor(X), dtype, place)
        past, short = place - below, below + 1 - place
        if self.interpolation == _LINEAR:
            return [_Tap(below, short, scale * -1), _Tap(below + 1, past, scale)]
        parts = (_FAR, past + 1, 1), (_NEAR, past, 1), (_NEAR, short, -1), (_FAR, short + 1, -1)
        return [
            _Tap(self._padded(below + step, size)[0], call(weight, dtype, far), call(slope, dtype, far) * scale * sign)
            for step, ((weight, slope), far, sign) in enumerate(parts, -1)
        ]

    def _padded(self, place: Expr, size: Expr) -> tuple[Expr, Expr]:
        """The place that stands for one outside the image, and its derivative."""
        dtype, slope = place.dtype, constant(1, place.dtype)
        if self.padding == _ZEROS:
            return place, slope
        if self.padding == _REFLECTION:
            edge, span = (0.0, size - 1) if self.aligns_corners else (-0.5, size)
            phase = call(abs(X) - fn.floor(abs(X) / Y) * Y, dtype, place - edge, span * 2)
            is_forward = phase < span
            slope = where(is_forward.equals(place >= edge), slope, -1)
            place = where(is_forward, phase, span * 2 - phase) + edge
        return (
            call(fn.fmin(fn.fmax(X, 0), Y), dtype, place, size - 1),
            call(((X > 0) & (X < Y)).select(Z, 0), dtype, place, size - 1, slope),
        )

    def located(self, taps: Sequence[_Tap]) -> tuple[list[Index], Expr]:
        """The pixel nearest to a tap of each axis, and whether it is that one."""
        pairs = list(zip((each.place for each in taps), self.sizes, strict=True))
        is_inside = functools.reduce(operator.and_, ((place >= 0) & (place < size) for place, size in pairs))
        return [nearest(place, size) for place, size in pairs], is_inside

    def weighted(self, plane: Sequence[Index], taps: Sequence[_Tap], weight: Expr) -> Expr:
        pixel, is_inside = self.located(taps)
        return where(is_inside, self.x.at([*plane, *pixel]) * weight, 0)


def _sum(terms: Iterable[Expr]) -> Expr:
    return functools.reduce(operator.add, terms)


def _product(factors: Iterable[Expr]) -> Expr:
    return functools.reduce(operator.mul, factors)


def _chosen(index: Index, choices: Sequence[Expr]) -> Expr:
    value = choices[0]
    for count, each in enumerate(choices[1:], 1):
        value = where(index.equals(count), each, value)
    return value


@rule("grid_sampler_2d", "grid_sampler_3d")
def _sample(build: Builder, x: View, grid: View, interpolation: int, padding: int, aligns: bool) -> View:
    sampler = _Sampler(x, grid, interpolation, padding, aligns)

    def sample(at: list[Index]) -> Expr:
        corners = itertools.product(*sampler.taps(at[0], at[2:]))
        return _sum(sampler.weighted(at[:2], taps, _product(each.weight for each in taps)) for taps in corners)

    return build.result(sample)


@rule("grid_sampler_2d_backward", "grid_sampler_3d_backward")
def _sample_back(
    build: Builder, gradient: View, x: View, grid: View, interpolation: int, padding: int, aligns: bool, _: list[bool]
) -> list[View | None]:
    sampler, dtype, rank = _Sampler(x, grid, interpolation, padding, aligns), widened(x.dtype), x.rank - 2

    def to_image(at: list[Index]) -> tuple[list[Index], Expr]:
        plane, corner, point = at[:2], at[2:-rank], at[-rank:]
        taps = [
            _Tap(_chosen(k, [tap.place for tap in each]), _chosen(k, [tap.weight for tap in each]), each[0].slope)
            for k, each in zip(corner, sampler.taps(at[0], point), strict=True)
        ]
        pixel, is_inside = sampler.located(taps)
        share = gradient.at(plane + point) * _product(each.weight for each in taps)
        return plane + pixel, where(is_inside, share, 0)

    def to_grid(at: list[Index], channel: list[Index]) -> Expr:
        plane, point = [at[0], *channel], at[1:-1]

        def slope(taps: Sequence[_Tap]) -> Expr:
            by_each = [_product(x.slope if i == a else x.weight for i, x in enumerate(taps)) for a in range(rank)]
            return _chosen(at[-1], by_each[::-1])

        corners = itertools.product(*sampler.taps(at[0], point))
        return gradient.at(plane + point) * _sum(sampler.weighted(plane, taps, slope(taps)) for taps in corners)

    of_image = None
    if build.expected[0] is not None:
        shape = [*x.shape[:2], *[_TAPS[interpolation]] * rank, *gradient.shape[2:]]
        zeros = build.tensor(x.shape, dtype, lambda _: constant(0, dtype))
        of_image = build.scattered(zeros, shape, range(2, len(shape)), to_image, True)
    channels = 0 if interpolation == _NEAREST else x.shape[1]
    return [of_image, build.gathered("add", dtype, grid.shape, [channels], to_grid)]
