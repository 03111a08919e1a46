"""What the kernels share: the geometry of a convolution, and short forms of the builder's calls."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..._dtypes import DType
from ..._formulas import X, Y, Z, fn
from ..._module import Module
from ..._native import Axis, Formula, Index, TileBuilder, Value, View
from .._arrays import Array, Shape, element_type, empty, permute
from .._building import Launch, working_type


class Slide(NamedTuple):
    """How a filter moves along one axis."""

    taps: int
    stride: int
    padding: int
    dilation: int

    def seen(self, place: Index, tap: Index) -> Index:
        """The pixel under a tap, at a place in the features."""
        return place * self.stride + tap * self.dilation - self.padding

    def reached(self, pixel: Index, tap: Index) -> Index:
        """The place in the features at which a tap is over this pixel. It is negative if the stride skips that."""
        distance = pixel + self.padding - tap * self.dilation
        if self.stride == 1:
            return distance
        return Index.apply("select", distance % self.stride > 0, -1, quotient(distance, self.stride))


@dataclass(frozen=True)
class Windows:
    slides: tuple[Slide, ...]
    is_grouped: bool

    @property
    def taps(self) -> list[int]:
        return [slide.taps for slide in self.slides]


def quotient(index: Index, divisor: Index | int) -> Index:
    return Index.apply("//", index, divisor)


def ceiling(index: Index, divisor: Index | int) -> Index:
    return Index.apply("cdiv", index, divisor)


def product(sizes: Sequence[Index | int]) -> Index:
    return math.prod(sizes, start=Index(1))  # type: ignore[return-value]


def is_within(positions: Sequence[Index], sizes: Sequence[Index]) -> Index:
    first, *others = ((position >= 0) & (position < size) for position, size in zip(positions, sizes, strict=True))
    for each in others:
        first &= each
    return first


def new_result(like: Array, shape: Shape, order: Shape) -> tuple[Array, Array]:
    """A row-major array, and the view of it in the kernels' order of axes, which moves only the channels."""
    result = empty(like, shape, element_type(like.dtype))
    return result, result if order[-1] == len(order) - 1 else permute(result, order)


class Program:
    """A tile program that sums products of one type."""

    def __init__(self, name: str, dtype: DType) -> None:
        self.tiles, self.dtype, self.working = TileBuilder(name), dtype, working_type(dtype)

    def array(self, name: str, rank: int, dtype: DType | None = None) -> list[Index]:
        """Adds a parameter, and gives its shape."""
        self.tiles.array(name, dtype or self.dtype, rank)
        return [self.tiles.length(name, axis) for axis in range(rank)]

    def natural(self, index: Index | int) -> Index:
        """An index that is never negative, which makes dividing it cheaper."""
        if (number := Index(index).number) is not None:
            return Index(number)
        self.tiles.natural(value := self.tiles.integer(index))
        return value.index

    def digits(self, number: Index | int, sizes: Sequence[Index | int]) -> list[Index]:
        """A row-major position's indices. Past the last position, the first index is too large."""
        number, found = Index(number), []
        for size in sizes[:0:-1]:
            # A divisor that cannot be zero needs no check, and may leave a loop.
            number, size = self.natural(number), self.natural(Index.apply("max", size, 1))
            above = self.natural(quotient(number, size))
            found.append(self.natural(number - above * size))
            number = above
        return [number, *found[::-1]] if sizes else []

    def shared_out(self, axis: Axis, size: Index) -> Index:
        """Gives each workgroup one tile along an axis, and is the position of each element."""
        return self.tiles.share_out(axis, self.natural(size)) + self.tiles.coordinate(axis)

    def view(self, array: str, positions: Sequence[Index]) -> View:
        """Consecutive positions become spans, which vectors and TMA need."""
        runs = [self.tiles.consecutive(each) for each in positions]
        pairs = zip(runs, positions, strict=True)
        return self.tiles.view(array, [self.tiles.span(*run) if run else each for run, each in pairs])

    def load(self, array: str, positions: Sequence[Index]) -> Value:
        return self.tiles.load(self.view(array, positions))

    def load_widened(self, array: str, positions: Sequence[Index]) -> Value:
        return self.map(X, self.load(array, positions))

    def store(self, array: str, positions: Sequence[Index], sums: Value) -> None:
        self.tiles.store(self.view(array, positions), self.map(X, sums, dtype=self.dtype))

    def map(self, formula: Formula, *operands: Value, dtype: DType | str | None = None) -> Value:
        dtype = dtype or self.working
        return self.tiles.call(self.tiles.prepare(formula.cast(dtype), operands, dtype, checks=False))

    def zeros(self, *axes: Axis) -> Value:
        return self.tiles.constant(0, self.working, axes)

    def added(self, total: Value, a: Value, b: Value, where: Index | None = None) -> Value:
        """`total + a * b`. Zero times infinity is NaN, so a term that does not exist needs `where`."""
        more = self.map(fn.fma(X, Y, Z), a, b, total)
        return more if where is None else self.tiles.select(where, more, total)

    def loop(
        self, count: Index | int, initial: Sequence[Value], step: Callable[[Index, list[Value]], list[Value]]
    ) -> list[Value]:
        counter, carried = self.tiles.begin_loop([0, count, 1], initial)
        return self.tiles.end_loop(step(counter.index, carried))

    def begin_if_any_is_nan(self, values: Value) -> None:
        count = self.map(X.differs(X), values, dtype="i32")
        for axis in values.axes:
            count = self.tiles.reduce("add", axis, count)
        self.tiles.begin_if(count.index > 0)

    def finish(self, waves: int = 0) -> Launch:
        return next(iter(Module(self.tiles.finish(False, waves=waves)).values()))
