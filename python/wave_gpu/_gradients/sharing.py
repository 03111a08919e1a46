"""Memory that another library can write unseen. A tape keeps a copy of it, and compares before each use."""

import bisect
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from .memory import Span, bytes_of, copy_of

if TYPE_CHECKING:
    from .._array import WaveArray


class SharedMemory:
    """Stretches of bytes that do not overlap, in order, each with what it held when last seen."""

    def __init__(self) -> None:
        self._spans: list[Span] = []
        self._views: list[WaveArray] = []
        self.copies: list[WaveArray] = []

    def __bool__(self) -> bool:
        return bool(self._spans)

    def _meeting(self, span: Span) -> range:
        first = bisect.bisect_right(self._spans, span[0], key=lambda each: each[1])
        return range(first, bisect.bisect_left(self._spans, span[1], key=lambda each: each[0]))

    def watch(self, array: "WaveArray") -> None:
        start, stop = span = array._span
        edges = [start, *(edge for at in self._meeting(span) for edge in self._spans[at]), stop]
        for gap in zip(edges[::2], edges[1::2], strict=True):
            if gap[0] < gap[1]:
                at, view = bisect.bisect(self._spans, gap), bytes_of(array, gap)
                self._spans.insert(at, gap)
                self._views.insert(at, view)
                self.copies.insert(at, copy_of(view))

    def changes(self, spans: Iterable[Span] | None = None) -> Iterator[tuple["WaveArray", "WaveArray"]]:
        """What has changed there, or anywhere, each with what it held."""
        for at in self._among(self._spans if spans is None else spans):
            view, earlier = self._views[at], self.copies[at]
            if (view != earlier).any():
                self.copies[at] = copy_of(view)
                yield view, earlier

    def accept(self, spans: Iterable[Span]) -> None:
        """Takes note of a write that the tape has seen."""
        for at in self._among(spans):
            self.copies[at] = copy_of(self._views[at])

    def _among(self, spans: Iterable[Span]) -> set[int]:
        return {at for span in spans for at in self._meeting(span)}
