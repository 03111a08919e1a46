"""The steps of a tape, and the values that they overwrote."""

import threading
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, Final, TypeAlias

from .._arithmetic.walks import layout_of
from .memory import Span, Spans, copy_of
from .sharing import SharedMemory
from .steps import HostRead, Loan, Step, Use

if TYPE_CHECKING:
    from .._array import WaveArray

Saved: TypeAlias = list[tuple["WaveArray", "WaveArray"]]
"""Arrays, each with a copy from before a write, in the order of the writes."""

_OTHER_LIBRARY: Final = (
    "before this line, another library changed an array that depends on a source: write it with a kernel, or give "
    "that library wave_gpu.stop_gradient(array)"
)
_OTHER_THREAD: Final = "another thread computes this from a source, and a tape records only its own: do it in that one"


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
                saved.append((array, copy_of(stand_in(array))))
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

    def __init__(self, checkpoints: bool, graph: object) -> None:
        self.graph = graph
        """The one that was being captured when the tape began, if any."""
        self.thread: int | None = threading.get_ident()
        """The one that it records, until the tape is closed."""
        self.segments = [Segment()]
        """The last one is open. Once the tape is closed, it has what later writes overwrite."""
        self.steps: list[Step] = []
        """Theirs, and in their places those that can only be refused: other threads' and other libraries'."""
        self.shared = SharedMemory()
        self.damage: str | None = None
        """Why it can give no gradient any more."""
        self.lock = threading.RLock()
        self._checkpoints, self._keeper = checkpoints, Keeper()
        self._used = Spans()

    def add(self, step: Step) -> None:
        with self.lock:
            is_recorded = self.thread == threading.get_ident()
            if self.shared:
                self.find_changes(use.span for use in step.uses)
            for array, span, reads, writes in step.uses:
                if is_recorded and (reads or writes):
                    self._used.add(span)
                if (isinstance(step, Loan) or array._is_shared) and self._used.meets(span):
                    self.shared.watch(array)
            if not is_recorded:
                return self._add_other(step)
            segment = self.segments[-1]
            if not isinstance(step, HostRead):
                self._keeper.note_reads(step)
            self.steps.append(step)
            segment.steps.append(step)
            segment.saved += self._keeper.save(step, _itself, segment.held)
            if not (self._checkpoints and step.is_repeatable and len(segment.steps) < len(self.segments)):
                self._end_segment()

    def _add_other(self, step: Step) -> None:
        """A step of another thread, or one after the tape's block."""
        saved = self._keeper.save(_WritesOf(step, self._keeper.needed), _itself, set())
        if self.thread is None:
            self.segments[-1].saved += saved
        elif any(use.writes for use in step.uses):
            self._add_unseen(Step(step.uses, step.foreign), _OTHER_THREAD, saved).variables = step.variables

    def find_changes(self, spans: Iterable[Span] | None = None) -> None:
        """Makes a step of each write by another library."""
        for view, earlier in self.shared.changes(spans):
            if self.thread is None:
                self.segments[-1].saved.append((view, earlier))
            else:
                self._add_unseen(Step([Use.of(view, False, True)]), _OTHER_LIBRARY, [(view, earlier)])

    def _add_unseen(self, step: Step, refusal: str, saved: Saved) -> Step:
        """No run of steps may be repeated across it, if it writes what they use."""
        step.record()
        step.end()
        step.refusal = refusal
        self.steps.append(step)
        if any(use.writes and self._used.meets(use.span) for use in step.uses):
            self._end_segment()
            self.segments[-1].saved += saved
            self._end_segment()
        return step

    def close(self) -> None:
        with self.lock:
            self.find_changes()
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
