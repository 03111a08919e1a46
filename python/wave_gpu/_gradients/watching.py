"""Hears of every launch, write and read for as long as a tape exists, and tells the tapes.

The extension calls `launching`, `assigning`, `reading` or `lending`, and then what that returns if the work succeeds.
"""

import functools
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from .. import _native
from .launches import Call
from .steps import Assignment, HostRead, Launch, Loan, Step, Use

if TYPE_CHECKING:
    from .history import History

_histories: list["weakref.ref[History]"] = []
_captures = threading.local()


def watch(history: "History") -> None:
    def forget(reference: "weakref.ref[History]") -> None:
        _histories.remove(reference)
        _native.count_tapes(-1)

    _histories.append(weakref.ref(history, forget))
    _native.count_tapes(1)


def _living() -> list["History"]:
    return [history for reference in tuple(_histories) if (history := reference()) is not None]


def is_recording() -> bool:
    """Whether a tape is open in this thread."""
    return bool(_histories) and any(history.thread == threading.get_ident() for history in _living())


@contextmanager
def unwatched(is_hidden: bool = True) -> Iterator[bool]:
    """Hides this thread's work from the tapes. Gives whether it was hidden already."""
    was_hidden = _native.set_unwatched(is_hidden)
    try:
        yield was_hidden
    finally:
        _native.set_unwatched(was_hidden)


@contextmanager
def capturing(graph: object) -> Iterator[None]:
    """Notes the graph that this thread's work goes to."""
    outer, _captures.graph = current_graph(), graph
    try:
        yield
    finally:
        _captures.graph = outer


def current_graph() -> object:
    return getattr(_captures, "graph", None)


def announce(step: Step) -> Callable[[], None]:
    # What is captured does not run until its graph is replayed, so only a tape of that capture hears of it.
    graph = (current_graph() or object()) if step.uses and step.uses[0].array._device.is_capturing() else None
    thread, histories, is_recorded = threading.get_ident(), [], False
    for history in _living():
        if history.graph is graph:
            histories.append(history)
            is_recorded |= history.thread == thread
        elif history.graph is not None and history.thread == thread:
            history.damage = "it began in a capture, and not all of its steps were captured"
    if is_recorded:
        step.record()
    for history in histories:
        history.add(step)
    return functools.partial(_end, step, histories)


def _end(step: Step, histories: list["History"]) -> None:
    step.end()
    for history in histories:
        if history.shared:
            with history.lock, unwatched():
                history.shared.accept(use.span for use in step.uses if use.writes)


def launching(call: Call) -> Callable[[], None]:
    return announce(Launch(call))


def assigning(target: _native.Array, source: Any) -> Callable[[], None]:
    return announce(Assignment(target, source))


def reading(array: _native.Array) -> Callable[[], None]:
    return announce(HostRead([Use.of(array, True, False)]))


def lending(array: _native.Array) -> Callable[[], None]:
    return announce(Loan([Use.of(array, True, False)]))


def replaying_graph() -> None:
    for history in _living():
        history.damage = "a graph was replayed, and the tape cannot see what it wrote: launch its kernels instead"
