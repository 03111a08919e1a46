"""Arrays as stretches of memory, so that a tape follows every view of them."""

import bisect
from collections.abc import Iterable
from typing import TYPE_CHECKING, Final, TypeAlias, cast

from .. import _array
from .._native import Array

if TYPE_CHECKING:
    from .._array import WaveArray

Span: TypeAlias = tuple[int, int]
"""An array's lowest address, and the one past its highest. The bits above 64 tell the devices apart."""

FLOATS: Final = ("f8e4m3fn", "f8e5m2", "f16", "bf16", "f32", "f64")
SHARES: Final = 256
"""The parts of a gradient that is spread, as in the compiler."""
_ADDRESS: Final = 2**64 - 1
_ALIGNMENT: Final = 16


def overlap(a: Span, b: Span) -> bool:
    return max(a[0], b[0]) < min(a[1], b[1])


def copy_of(array: Array) -> "WaveArray":
    """`WaveArray.copy`, without its cost in Python."""
    copy = Array._empty(array._device, array._shape, array._dtype)
    copy._assign(array)
    return _array._wrap(copy)


def bytes_of(array: Array, span: Span) -> "WaveArray":
    """Part of the allocation that an array is in."""
    return _array._wrap(array._over((span[0] & _ADDRESS) - array._address, "u8", [span[1] - span[0]], [1]))


class Spans:
    """A set of addresses."""

    def __init__(self, spans: Iterable[Span] = ()) -> None:
        self._edges: list[int] = []
        """Where it starts and stops, in turn."""
        for span in spans:
            self.add(span)

    def add(self, span: Span) -> None:
        self._set(span, 0)

    def remove(self, span: Span) -> None:
        self._set(span, 1)

    def _set(self, span: Span, side: int) -> None:
        if span[0] < span[1]:
            first, last = bisect.bisect_left(self._edges, span[0]), bisect.bisect_right(self._edges, span[1])
            self._edges[first:last] = [edge for edge, at in zip(span, (first, last), strict=True) if at % 2 == side]

    def meets(self, span: Span) -> bool:
        at = bisect.bisect_right(self._edges, span[0])
        return span[0] < span[1] and (at % 2 == 1 or (at < len(self._edges) and self._edges[at] < span[1]))


class _Region:
    """Arrays that overlap, from the lowest."""

    def __init__(self, first: "WaveArray") -> None:
        self.start, self.stop = first._span
        self.members = [first]
        self.storage: Array | None = None
        """What stands in for them, from the lowest address on."""

    def offset(self, array: Array) -> int:
        return array._address - (self.start & _ADDRESS)


class _Regions:
    def __init__(self, arrays: Iterable["WaveArray"]) -> None:
        self._regions: list[_Region] = []
        distinct = {id(each): each for each in arrays}.values()
        for (start, stop, _), array in sorted({(*each._span, each._dtype): each for each in distinct}.items()):
            if self._regions and start < self._regions[-1].stop:
                self._regions[-1].members.append(array)
                self._regions[-1].stop = max(self._regions[-1].stop, stop)
            elif start < stop:
                self._regions.append(_Region(array))
        self._starts = [region.start for region in self._regions]

    def _find(self, address: int) -> _Region:
        return self._regions[bisect.bisect_right(self._starts, address) - 1]


class Mirror(_Regions):
    """The arrays as they were earlier, overlapping as the originals do. Memory is copied only to be written."""

    def __init__(self, arrays: Iterable["WaveArray"]) -> None:
        super().__init__(arrays)
        self._owned: set[_Region] = set()

    def __call__(self, array: "WaveArray", is_written: bool = False) -> "WaveArray":
        start, stop = array._span
        if start == stop:
            return array
        region = self._find(start)
        if is_written and region not in self._owned:
            self._own(region)
        if region.storage is None:
            return array
        return _array._wrap(region.storage._over(region.offset(array), array._dtype, array._shape, array._strides))

    def restore(self, array: "WaveArray", copy: "WaveArray") -> None:
        start, stop = array._span
        if start == stop:
            return
        region = self._find(start)
        if (start, stop) == (region.start, region.stop) and start % _ALIGNMENT == 0 and array._contiguous:
            region.storage = copy
            self._owned.discard(region)
        else:
            self(array, True)._assign(copy)

    def _own(self, region: _Region) -> None:
        padding, length, done = region.start % _ALIGNMENT, region.stop - region.start, region.start
        storage = Array._empty(region.members[0]._device, [padding + length], "u8")._over(padding, "u8", [length], [1])
        if region.storage is not None:
            storage._assign(region.storage._over(0, "u8", [length], [1]))
        for member in region.members if region.storage is None else ():
            if (stop := member._span[1]) > done:
                storage._over(done - region.start, "u8", [stop - done], [1])._assign(bytes_of(member, (done, stop)))
                done = stop
        region.storage = storage
        self._owned.add(region)


class Shadows(_Regions):
    """The gradients of some arrays, which have their strides and overlap as they do. That of a half is an `f32`."""

    def __init__(self, arrays: Iterable["WaveArray"]) -> None:
        super().__init__(arrays)
        for region in self._regions:
            if len(types := sorted({member._dtype for member in region.members})) > 1:
                raise TypeError(f"memory that is used as {' and as '.join(types)} has no gradient: copy it with astype")
        self._views: dict[int, tuple[WaveArray, _Region, WaveArray]] = {}
        """By the identity of an array, which is kept alive."""
        self._shares: dict[_Region, dict[Span, WaveArray]] = {}

    def __call__(self, array: "WaveArray") -> "WaveArray":
        if id(array) not in self._views:
            if not array.size:
                return _array._wrap(Array._zeros(array._device, array._shape, _gradient_type(array)))
            region, scale = self._find(array._span[0]), 2 if array.itemsize == 2 else 1
            if region.storage is None:
                count = (region.stop - region.start) // array.itemsize
                region.storage = Array._zeros(array._device, [count], _gradient_type(array))
            strides = [stride * scale for stride in array._strides]
            view = region.storage._over(region.offset(array) * scale, _gradient_type(array), array._shape, strides)
            self._views[id(array)] = array, region, _array._wrap(view)
        _, region, gradient = self._views[id(array)]
        for (start, stop), shares in self._shares.pop(region, {}).items():
            size = array.itemsize
            total = _array._wrap(cast(Array, region.storage))[
                (start - region.start) // size : (stop - region.start) // size
            ]
            total += shares.reshape(-1, SHARES).sum(1)
        return gradient

    def spread(self, array: "WaveArray") -> "WaveArray":
        """Parts for each element of an array's span, which join its gradient when that is next asked for."""
        span = array._span
        pending = self._shares.setdefault(self._find(span[0]), {})
        if span not in pending:
            count = (span[1] - span[0]) // array.itemsize * SHARES
            pending[span] = _array._wrap(Array._zeros(array._device, [count], _gradient_type(array)))
        return pending[span]


def _gradient_type(array: Array) -> str:
    return "f64" if array._dtype == "f64" else "f32"
