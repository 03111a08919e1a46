"""Work along one axis, written once for rows that a workgroup holds and rows that it must loop over."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

from .. import lang as wl
from .._dtypes import DType
from ._arrays import Shape
from ._building import LONGEST, Dims, filled, grid, numbered, plan_cache

N = wl.sym.N
"""The axis that the work goes along."""
HELD_BYTES = 1 << 16
"""What the registers of a workgroup hold comfortably."""
_COLUMNS = 32
"""Rows that run across memory are taken this many at a time, so that each access is to neighbours."""
_BLOCK = 2048
"""A reproducible row is held only if it is one such tile, and so adds as it would in a loop."""


class Rows(NamedTuple):
    """How a kernel sees an array."""

    dims: Dims
    is_held: bool
    working: DType
    block: int | None = None
    """The tile size of its loops, if that is not left to the planner."""

    @property
    def others(self) -> Dims:
        return tuple(dim for dim in self.dims if dim != "N")

    def constraints(self) -> list[Any]:
        return grid(self.others[::-1]) + ([wl.TilingConstraint(N, self.block)] if self.block else [])

    def shared(self, compute: Callable[[], wl.Tile]) -> Callable[[], wl.Tile]:
        """A held row is computed once, and a longer one in each pass."""
        return functools.cache(compute) if self.is_held else compute

    def reader(self, memory: Any) -> Callable[[], wl.Tile]:
        return self.shared(lambda: wl.cast(wl.read(memory), self.working))

    def sums(self, *terms: Callable[[], wl.Tile]) -> list[wl.Tile]:
        """The sum of each term along the row, in one pass."""
        if self.is_held:
            return [wl.sum(term(), dim=N) for term in terms]

        # Each position of the tile keeps its own sum, so that threads need only meet at the end.
        @wl.iterate(N, init_args=[filled(self.dims, self.working) for _ in terms])
        def partials(*before: wl.Tile) -> list[wl.Tile]:
            return [partial + term() for partial, term in zip(before, terms, strict=True)]

        return [wl.sum(partial, dim=N) for partial in (partials if len(terms) > 1 else [partials])]

    def write(self, value: Callable[[], wl.Tile], memory: Any) -> None:
        if self.is_held:
            wl.write(value(), memory)
        else:
            wl.iterate(N)(lambda: wl.write(value(), memory))


@plan_cache
def arrange(
    shape: Shape, first: int, end: int, contiguous: bool, working: DType, tiles: int = 1, reproducible: bool = False
) -> tuple[Shape, Rows]:
    """The view whose rows are the axes from `first` to `end`, of which a kernel holds so many `tiles` at once.

    Several axes make one row only in a contiguous array.
    """
    before, length, after = tuple(shape[:first]), math.prod(shape[first:end]), tuple(shape[end:])
    if contiguous and max(math.prod(before), math.prod(after)) <= LONGEST:
        before, after = (math.prod(before),), () if math.prod(after) == 1 else (math.prod(after),)
    is_held = length * tiles * working.itemsize * (_COLUMNS if after else 1) <= HELD_BYTES
    dims = (*numbered("B", len(before)), "N", *numbered("A", len(after)))
    rows = Rows(dims, length <= _BLOCK, working, _BLOCK) if reproducible else Rows(dims, is_held, working)
    return (*before, length, *after), rows
