"""Kernels that have one thread for each position of a shape, and reach arrays of any strides from there.

Extents and strides are arguments. A kernel is compiled only for its types, its number of axes once neighbours are
merged, and which arrays are contiguous or broadcast along the last one.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, Final, NamedTuple, TypeAlias

from .._dtypes import BY_NAME
from .._formulas import fn
from .._module import CompiledKernel, Module, options_of
from .._native import Array, Formula, KernelBuilder

Shape: TypeAlias = tuple[int, ...]
Layout: TypeAlias = tuple[str, Shape, Shape]
"""An array's element type, shape, and strides in bytes."""

plan_cache = functools.lru_cache(maxsize=1024)
"""For what a call works out from its layouts, so that the next such call only launches."""

_NARROW: Final = 2**31 - 2**20
"""Addresses and positions below this are computed in 32 bits."""


class Track(NamedTuple):
    """An array, and the elements that one step along each axis of the walk moves through it."""

    layout: Layout | None
    """With `None` there is no array, and the address only counts."""
    steps: Shape


class Place(NamedTuple):
    """Where a thread is on a track."""

    array: Formula
    address: Formula

    @property
    def element(self) -> Formula:
        return self.array.item(self.address)


class Thread(NamedTuple):
    """What a kernel's body is given. Parameters that it adds to the builder follow those of the walk."""

    builder: KernelBuilder
    places: list[Place]
    index_type: str


class _Facts(NamedTuple):
    """What is compiled in of a track."""

    dtype: str | None
    last_step: int | None
    has_start: bool


def layout_of(array: Array) -> Layout:
    return array._dtype, tuple(array._shape), tuple(array._strides)


def steps_of(layout: Layout) -> Shape:
    """Its strides in elements, with 0 for an axis that can be broadcast."""
    dtype, shape, strides = layout
    size = BY_NAME[dtype].itemsize
    return tuple(0 if extent == 1 else stride // size for extent, stride in zip(shape, strides, strict=True))


def broadcast(layout: Layout, rank: int, trailing: int = 0) -> Track:
    """The track of an array whose last axis has `trailing` of the walk's axes after it."""
    return Track(layout, ((0,) * rank + steps_of(layout) + (0,) * trailing)[len(layout[1]) + trailing :])


def row_major(dtype: str, shape: Shape) -> Layout:
    size = BY_NAME[dtype].itemsize
    return dtype, shape, tuple(size * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def counter(shape: Shape, rank: int, trailing: int = 0) -> Track:
    """A track whose address is the row-major position in a shape, placed as by `broadcast`."""
    return Track(None, broadcast(row_major("u8", shape), rank, trailing).steps)


class Walk:
    """A launch of `body(thread, *details)` over a shape. `reach` bounds any other integers that index its arrays."""

    def __init__(
        self,
        body: Callable[..., None],
        details: tuple[Any, ...],
        shape: Shape,
        tracks: Sequence[Track],
        *,
        name: str | None = None,
        reach: int = 0,
        checks: bool = False,
    ) -> None:
        self._kernel: CompiledKernel | None = None
        if 0 in shape:
            return
        extents, steps = _merged(shape, tracks)
        spans = [_Span.of(track.layout) if track.layout else _Span(0, 0, None) for track in tracks]
        facts, self._geometry = [], list(extents[1:-1])
        for track, own, span in zip(tracks, steps, spans, strict=True):
            last_step = own[-1] if own[-1] in (0, 1) else None
            facts.append(_Facts(track.layout[0] if track.layout else None, last_step, span.start > 0))
            self._geometry += [*own[:-1], *[own[-1]] * (last_step is None), *[span.start] * (span.start > 0)]
        self._views = [span.view(track.layout) for track, span in zip(tracks, spans, strict=True) if track.layout]
        self._size = (extents[-1], math.prod(extents[:-1])) if len(extents) > 1 else extents[0]
        is_narrow = max(reach, math.prod(shape), *(span.length for span in spans)) < _NARROW
        index_type, name = "i32" if is_narrow else "i64", name or body.__name__.lstrip("_")
        self._kernel = _compile(name, body, details, len(extents), tuple(facts), index_type, checks)

    def __call__(self, arrays: Sequence[Array], *others: Any) -> None:
        """Takes the tracks' arrays, and the arguments of the body's own parameters."""
        if self._kernel is not None:
            flat = [array if view is None else view(array) for array, view in zip(arrays, self._views, strict=True)]
            self._kernel(*flat, *self._geometry, *others, size=self._size)


class _Span(NamedTuple):
    """The memory from an array's lowest address to its highest, in elements."""

    length: int
    start: int
    """Where the first element is."""
    flips: tuple[slice, ...] | None

    @staticmethod
    def of(layout: Layout) -> "_Span":
        reaches = [step * (extent - 1) for step, extent in zip(steps_of(layout), layout[1], strict=True)]
        start = -sum(each for each in reaches if each < 0)
        flips = tuple(slice(None, None, -1 if each < 0 else 1) for each in reaches) if start else None
        return _Span(1 + sum(map(abs, reaches)), start, flips)

    def view(self, layout: Layout) -> Callable[[Array], Array] | None:
        """What gives that memory as a vector, unless the array is one already."""
        shape, flips = (self.length,), self.flips
        if flips:
            return lambda array: array._index(flips)._restride(shape, (1,), 0)
        if layout == row_major(layout[0], shape):
            return None
        return lambda array: array._restride(shape, (1,), 0)


def _merged(shape: Shape, tracks: Sequence[Track]) -> tuple[Shape, list[Shape]]:
    """The extents, and each track's steps, with axes joined where every track steps evenly across them."""
    axes = [(extent, [track.steps[axis] for track in tracks]) for axis, extent in enumerate(shape) if extent != 1]
    if all(steps[0] for _, steps in axes):
        # Neighbouring threads then reach neighbouring elements of the first array.
        axes.sort(key=lambda axis: -abs(axis[1][0]))
    merged: list[tuple[int, list[int]]] = []
    for extent, steps in axes:
        if merged and merged[-1][1] == [step * extent for step in steps]:
            extent *= merged.pop()[0]
        merged.append((extent, steps))
    extents, columns = zip(*(merged or [(1, [1] * len(tracks))]), strict=True)
    return extents, list(zip(*columns, strict=True))


@functools.cache
def _compile(
    name: str,
    body: Callable[..., None],
    details: tuple[Any, ...],
    rank: int,
    tracks: tuple[_Facts, ...],
    index_type: str,
    checks: bool,
) -> CompiledKernel:
    builder, unsigned = KernelBuilder(name), index_type.replace("i", "u")
    arrays = [builder.array(f"array{at}", each.dtype) if each.dtype else Formula(0) for at, each in enumerate(tracks)]
    positions = [fn.thread_id(1).cast(unsigned)] if rank > 1 else []
    for extent in [builder.scalar(f"extent{axis}", unsigned) for axis in range(1, rank - 1)][::-1]:
        positions[:1] = positions[0] // extent, positions[0] % extent
    positions = [builder.variable(each.cast(index_type)) for each in (*positions, fn.thread_id())]
    places = []
    for at, (array, track) in enumerate(zip(arrays, tracks, strict=True)):
        steps = [builder.scalar(f"step{at}_{axis}", index_type) for axis in range(rank - (track.last_step is not None))]
        address = builder.scalar(f"start{at}", index_type) if track.has_start else Formula(0).cast(index_type)
        for position, step in zip(positions, [*steps, Formula(track.last_step or 0)], strict=False):
            address += position * step
        places.append(Place(array, builder.variable(address)))
    body(Thread(builder, places, index_type), *details)
    return Module(builder.finish(options_of(bounds_check=checks, index_type=index_type)))[name]


def is_same_view(a: Array, b: Array) -> bool:
    return a._address == b._address and layout_of(a) == layout_of(b) and a._device == b._device


def overlaps(a: Array, b: Array) -> bool:
    """Whether writing one might change the other."""
    (a_low, a_high), (b_low, b_high) = _reach(layout_of(a)), _reach(layout_of(b))
    return b_low - a_high < a._address - b._address < b_high - a_low


@plan_cache
def _reach(layout: Layout) -> tuple[int, int]:
    """The bytes that it covers, counted from its first element."""
    span, size = _Span.of(layout), BY_NAME[layout[0]].itemsize
    return -span.start * size, (span.length - span.start) * size


def require_distinct_elements(layout: Layout) -> None:
    """Threads would race for an element that a target repeats."""
    if 0 not in layout[1] and any(extent > 1 and not stride for extent, stride in zip(*layout[1:], strict=True)):
        raise ValueError("the target is a broadcast view, so its elements share memory")
