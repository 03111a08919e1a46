"""The steps of a tape, and the values that they overwrote."""

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

from .._arithmetic.walks import layout_of
from .memory import Spans
from .steps import HostRead, Step

if TYPE_CHECKING:
    from .._array import WaveArray

Saved: TypeAlias = list[tuple["WaveArray", "WaveArray"]]
"""Arrays, each with a copy from before a write, in the order of the writes."""


class Keeper:
    """Decides what to save: an array that is about to be written, if a step has read the values that it holds."""

    def __init__(self) -> None:
        self.needed = Spans()

    def note_reads(self, step: Step) -> None:
        for use in step.uses:
            if use.reads:
                self.needed.add(use.span)

    def save(self, step: Step, stand_in: Callable[["WaveArray"], "WaveArray"], held: set[Any]) -> Saved:
        """`held` names the arrays that need no second copy, and gains those that are copied."""
        saved, overlapping = [], step.overlapping()
        for at, (array, span, _, writes) in enumerate(step.uses):
            is_lost = writes and (self.needed.meets(span) or at in overlapping)
            if is_lost and (key := (array._address, span, layout_of(array))) not in held:
                held.add(key)
                saved.append((array, stand_in(array).copy()))
                if array._contiguous:
                    self.needed.remove(span)
        return saved


class Segment:
    """Steps that have one checkpoint: what it takes to undo them all."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.saved: Saved = []
        self.held: set[Any] = set()


class History:
    """With `checkpoints`, each segment is a step longer than the last, so `n` steps make about `sqrt(2 * n)`."""

    def __init__(self, checkpoints: bool) -> None:
        self.thread: int | None = threading.get_ident()
        """The one that it records, until the tape is closed."""
        self.segments = [Segment()]
        """The last one is open. Once the tape is closed, it has what later writes overwrite."""
        self.damage: str | None = None
        """Why it can give no gradient any more."""
        self.lock = threading.RLock()
        self._checkpoints, self._keeper = checkpoints, Keeper()

    def add(self, step: Step) -> None:
        with self.lock:
            if any(each.writes and self._keeper.needed.meets(each.memory._span) for each in step.foreign):
                self.damage = "an array that it read was written through another library's view: use wave_gpu.array"
            segment, is_recorded = self.segments[-1], self.thread == threading.get_ident()
            if not is_recorded:
                saved = self._keeper.save(_WritesOf(step, self._keeper.needed), _itself, set())
                segment.saved += saved
                if saved and self.thread is not None:
                    self.damage = "another thread wrote an array that it had read: a tape records one thread"
                return
            if not isinstance(step, HostRead):
                self._keeper.note_reads(step)
            segment.steps.append(step)
            segment.saved += self._keeper.save(step, _itself, segment.held)
            # Their own library can change these unseen.
            lent = [(use.array, use.array.copy()) for use in step.uses if use.reads and use.array._borrowed]
            segment.saved += lent
            if lent or not (self._checkpoints and step.is_repeatable and len(segment.steps) < len(self.segments)):
                self._end_segment()

    def close(self) -> None:
        with self.lock:
            self.thread = None
            self._end_segment()

    def _end_segment(self) -> None:
        self.segments[-1].held.clear()
        self.segments.append(Segment())


class _WritesOf(Step):
    """The part of an unrecorded step that touches what a tape needs."""

    def __init__(self, step: Step, needed: Spans) -> None:
        super().__init__([use for use in step.uses if use.writes and needed.meets(use.span)])


def _itself(array: "WaveArray") -> "WaveArray":
    return array
