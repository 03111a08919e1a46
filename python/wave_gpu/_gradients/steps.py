"""What a tape records. Each step says which memory it uses, and can be run again or reversed on stand-ins for that."""

import functools
import sys
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING, Any, Final, NamedTuple

import numpy as np

from .. import _array
from .._arithmetic.walks import Thread, Walk, broadcast, layout_of
from .._devices import Device, current_handle
from .._errors import CompileError
from .._formulas import fn
from .._interop import borrow, is_array
from .._native import Array, HostArray
from .launches import Call, Variable
from .memory import FLOATS, Shadows, Span, overlap

if TYPE_CHECKING:
    from .._array import WaveArray

_LIBRARIES: Final = tuple(str(folder / "_")[:-1] for folder in (Path(__file__).parent.parent, Path(np.__file__).parent))
"""A step is reported on the first line outside these."""
_device_of: Final = functools.lru_cache(16)(Device)


class Use(NamedTuple):
    """An array that a step reads or writes."""

    array: "WaveArray"
    span: Span
    reads: bool
    writes: bool

    @staticmethod
    def of(array: Array, reads: bool, writes: bool) -> "Use":
        return Use(array if isinstance(array, _array.WaveArray) else _array._wrap(array), array._span, reads, writes)

    @property
    def is_float(self) -> bool:
        return self.array._dtype in FLOATS


class Foreign(NamedTuple):
    """Another library's array. The tape cannot see what that library does with it."""

    memory: Array | HostArray
    reads: bool
    writes: bool


class Reversal(NamedTuple):
    """What reversing a step works on."""

    active: list[bool]
    """Whether each of its uses has a gradient."""
    shadow: Shadows
    """The gradients after the step, to be turned into those before it."""
    earlier: Callable[[Collection[int]], list["WaveArray"]]
    """For each use, its array as it was before the step. It is told which of them will be written."""
    total: Callable[[Variable, str, Device, bool], "WaveArray"]
    """Where the gradient of a variable is summed, whole or spread."""
    variables: Collection[Variable]
    """Those whose gradients are wanted."""

    def gradients(self, uses: list[Use]) -> list["WaveArray | None"]:
        return [self.shadow(use.array) if on else None for use, on in zip(uses, self.active, strict=True)]


class Step:
    """A step that nothing can be said of but the memory that it uses."""

    refusal: str | None = None
    """Why it has no gradient, and the way out."""
    is_repeatable = False
    """Whether running it again gives the same result, but for the order of a sum."""
    has_ended = False
    variables: Sequence[Variable] = ()
    _overlapping: Collection[int] | None = None

    def __init__(self, uses: list[Use], foreign: Sequence[Foreign] = ()) -> None:
        self.uses, self.foreign = uses, foreign
        self.place = ""

    def record(self) -> None:
        """Comes before the step, if a tape is recording it."""
        frame: FrameType | None = sys._getframe()
        while frame and frame.f_code.co_filename.startswith(_LIBRARIES):
            frame = frame.f_back
        self.place = f"{frame.f_code.co_filename}:{frame.f_lineno}" if frame else "<unknown>"

    def end(self) -> None:
        self.has_ended = True

    def overlapping(self) -> Collection[int]:
        """The uses that share memory with another, where either is written."""
        if self._overlapping is None:
            found = set()
            for at, (_, (start, stop), _, writes) in enumerate(self.uses):
                for other, use in enumerate(self.uses) if writes and start < stop else ():
                    if other != at and start < use.span[1] and use.span[0] < stop:
                        found |= {at, other}
            self._overlapping = tuple(found)
        return self._overlapping

    def stores_bits(self, varied: Sequence[bool], variables: Sequence[Variable]) -> bool:
        """Whether the integers that it writes may be the bits of floats that depend on these uses and variables."""
        return self.refusal is not None

    def run(self, arrays: list["WaveArray"]) -> None:
        raise NotImplementedError

    def reverse(self, reversal: Reversal) -> None:
        raise NotImplementedError


class HostRead(Step):
    """The host takes an array's values, and may do anything with them."""

    is_repeatable = True

    def run(self, arrays: list["WaveArray"]) -> None:
        pass


class Loan(HostRead):
    """Another library is given an array's memory, and can write it from now on."""


class Assignment(Step):
    """A fill or a copy, which may broadcast and convert."""

    def __init__(self, target: Array, source: Any) -> None:
        uses = [Use.of(target, False, True), *([Use.of(source, True, False)] if isinstance(source, Array) else [])]
        super().__init__(uses, [Foreign(source, True, False)] if isinstance(source, HostArray) else ())
        self._number, self.is_repeatable = source, not self.foreign

    def run(self, arrays: list["WaveArray"]) -> None:
        if len(arrays) == 1:
            arrays[0]._fill(self._number)
        else:
            arrays[0]._assign(arrays[1])

    def reverse(self, reversal: Reversal) -> None:
        of_target, of_source = [*reversal.gradients(self.uses), None][:2]
        if of_target is not None:
            moved = None if of_source is None else of_target.copy()
            of_target.fill(0)
            if of_source is not None and moved is not None:
                accumulate(of_source, moved.to_device(of_source.device))


def accumulate(total: "WaveArray", terms: "WaveArray") -> None:
    """Adds to an array, summing over the axes along which it is broadcast or repeats its elements."""
    rank = max(total.ndim, terms.ndim)
    shape = (1,) * (rank - terms.ndim) + terms.shape
    own = (1,) * (rank - total.ndim) + total.shape
    if axes := [axis for axis in range(rank) if own[axis] == 1 and shape[axis] > 1]:
        terms = terms.reshape(shape).sum(axes, keepdims=True)
    Walk(_add, (), own, [broadcast(layout_of(each), rank) for each in (terms, total)])((terms, total))


def _add(thread: Thread) -> None:
    term, total = thread.places
    thread.builder.evaluate(fn.atomic_add(total.array, total.address, term.element))


class Launch(Step):
    """A launch. Other libraries' arrays are constants to it, of which it keeps copies."""

    def __init__(self, call: Call) -> None:
        self._call, self._device = call, current_handle()
        self._positions: list[int] = []
        """Of each use among the arguments."""
        self._lent: list[tuple[int, bool, bool]] = []
        parameters, uses, foreign = call.description.parameters, [], []
        is_known = len(parameters) == len(call.arguments)
        for position, argument in enumerate(call.arguments):
            reads, writes = parameters[position][3:5] if is_known else (True, True)
            if isinstance(argument, Array):
                self._positions.append(position)
                uses.append(Use.of(argument, reads, writes))
            elif (not is_known or parameters[position].kind == "array") and is_array(argument):
                self._lent.append((position, reads, writes))
                foreign.append(Foreign(borrow(argument, None)[0], reads, writes))
        shared = [Use.of(each, True, True) for each in call.module.globals.values()] if call.description.refusal else []
        super().__init__(uses + shared, foreign)
        self.refusal = call.description.refusal
        self.variables = [each for each in call.arguments if isinstance(each, Variable)]
        self.is_repeatable = is_known and not shared and call.description.is_repeatable

    def record(self) -> None:
        super().record()
        spans = [each.memory._span for each in self.foreign]
        for at, each in enumerate(self.foreign):
            others = [*spans[:at], *spans[at + 1 :], *(use.span for use in self.uses)]
            if each.writes and any(overlap(spans[at], other) for other in others):
                self.refusal = "another library's array overlaps another argument: use wave_gpu.array"
        self._home = _device_of(self.uses[0].array._device if self.uses else self._device)
        self._arguments = [each.value if isinstance(each, Variable) else each for each in self._call.arguments]
        for position, reads, writes in self._lent:
            self._positions.append(position)
            self.uses.append(Use.of(_array.array(self._arguments[position], device=self._home), reads, writes))

    def _with(self, arrays: list["WaveArray"]) -> list[Any]:
        arguments = self._arguments.copy()
        for position, array in zip(self._positions, arrays, strict=True):
            arguments[position] = array
        return arguments

    def stores_bits(self, varied: Sequence[bool], variables: Sequence[Variable]) -> bool:
        if self.refusal is not None:
            return True
        pairs = zip(self._positions, self.uses, varied, strict=True)
        active = [position for position, use, is_varied in pairs if use.is_float and (is_varied or use.writes)]
        active += [at for at, each in enumerate(self._call.arguments) if any(each is other for other in variables)]
        return self._call.description.stores_bits(sorted(active))

    def _on_its_device(self) -> AbstractContextManager[object]:
        """The emulator's settings, such as the width of its waves, are those of the current device."""
        return nullcontext() if current_handle() is self._device else Device(self._device)

    def run(self, arrays: list["WaveArray"]) -> None:
        with self._on_its_device():
            self._call.run(self._with(arrays))

    def reverse(self, reversal: Reversal) -> None:
        uses = {self._positions[at]: use for at, use in enumerate(self.uses) if reversal.active[at]}
        arguments = enumerate(self._call.arguments) if self.variables else ()
        variables = {at: each for at, each in arguments if isinstance(each, Variable) and each in reversal.variables}
        active, overlapping = sorted([*uses, *variables]), sorted(self._positions[at] for at in self.overlapping())
        most = self._call.most_spread(self._with([use.array for use in self.uses]))
        spread = [
            at for at in active if most and at not in overlapping and (at in variables or _is_small(uses[at], most))
        ]
        try:
            backward = self._call.description.backward(active, overlapping, spread)
        except CompileError as error:
            error.add_note(f"It was launched at {self.place}.")
            raise
        # Asking for a whole gradient takes in its parts, so those are asked for last.
        gradients = {at: reversal.shadow(use.array) for at, use in uses.items() if at not in spread}
        for at, dtype in zip(active, backward.dtypes, strict=True):
            if at in variables:
                gradients[at] = reversal.total(variables[at], dtype, self._home, at in spread)
            elif at in spread:
                gradients[at] = reversal.shadow.spread(uses[at].array)
        written = [at for at, position in enumerate(self._positions) if position in backward.written]
        with self._on_its_device():
            backward.run(
                self._call, lambda: self._with(reversal.earlier(written)), [gradients[at] for at in active], self._home
            )


def _is_small(use: Use, most: int) -> bool:
    """Whether an array is only read, and has so many elements at most, from its lowest address up."""
    array, (start, stop) = use.array, use.span
    return not use.writes and 0 < stop - start <= most * array.itemsize and min(array._strides, default=0) >= 0
