"""Arrays as stretches of memory, so that a tape follows every view of them."""

import bisect
from collections.abc import Iterable
from typing import TYPE_CHECKING, Final, TypeAlias

from .. import _array
from .._native import Array

if TYPE_CHECKING:
    from .._array import WaveArray

Span: TypeAlias = tuple[int, int]
"""An array's lowest address, and the one past its highest. The bits above 64 tell the devices apart."""

FLOATS: Final = ("f16", "bf16", "f32", "f64")
_ADDRESS: Final = 2**64 - 1
_ALIGNMENT: Final = 16


def overlap(a: Span, b: Span) -> bool:
    return max(a[0], b[0]) < min(a[1], b[1])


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

    def offset(self, array: Array) -> int:
        return array._address - (self.start & _ADDRESS)


class _Regions:
    def __init__(self, arrays: Iterable["WaveArray"]) -> None:
        self._regions: list[_Region] = []
        for (start, stop, _), array in sorted({(*each._span, each._dtype): each for each in arrays}.items()):
            if self._regions and start < self._regions[-1].stop:
                self._regions[-1].members.append(array)
                self._regions[-1].stop = max(self._regions[-1].stop, stop)
            elif start < stop:
                self._regions.append(_Region(array))
        self._starts = [region.start for region in self._regions]

    def _find(self, array: Array) -> _Region:
        return self._regions[bisect.bisect_right(self._starts, array._span[0]) - 1]


class Mirror(_Regions):
    """Copies of the arrays that the way back must change, which overlap as the originals do."""

    def __init__(self, arrays: Iterable["WaveArray"], changed: Spans) -> None:
        super().__init__(arrays)
        self._changed = changed

    def __call__(self, array: "WaveArray") -> "WaveArray":
        if not array.size or not self._changed.meets(((region := self._find(array)).start, region.stop)):
            return array
        padding = region.start % _ALIGNMENT
        if region.storage is None:
            region.storage, done = (
                Array._empty(array._device, [padding + region.stop - region.start], "u8"),
                region.start,
            )
            for member in region.members:
                if (length := member._span[1] - done) > 0:
                    source = member._over((done & _ADDRESS) - member._address, "u8", [length], [1])
                    region.storage._over(padding + done - region.start, "u8", [length], [1])._assign(source)
                    done += length
        return _array._wrap(
            region.storage._over(padding + region.offset(array), array._dtype, array._shape, array._strides)
        )


class Shadows(_Regions):
    """The gradients of some arrays, which have their strides and overlap as they do. That of a half is an `f32`."""

    def __init__(self, arrays: Iterable["WaveArray"]) -> None:
        super().__init__(arrays)
        for region in self._regions:
            if len(types := sorted({member._dtype for member in region.members})) > 1:
                raise TypeError(f"memory that is used as {' and as '.join(types)} has no gradient: copy it with astype")

    def __call__(self, array: "WaveArray") -> "WaveArray":
        dtype, scale = ("f32", 2) if array.itemsize == 2 else (array._dtype, 1)
        if not array.size:
            return _array._wrap(Array._zeros(array._device, array._shape, dtype))
        region = self._find(array)
        if region.storage is None:
            region.storage = Array._zeros(array._device, [(region.stop - region.start) // array.itemsize], dtype)
        strides = [stride * scale for stride in array._strides]
        return _array._wrap(region.storage._over(region.offset(array) * scale, dtype, array._shape, strides))
