"""The way back through a tape. It works on copies of whatever it must change, so the user's arrays stay as they are."""

import itertools
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, NamedTuple

from .. import _array
from .._devices import Device
from .._errors import GradientError
from .history import History, Keeper, Saved, Segment
from .launches import Variable
from .memory import FLOATS, SHARES, Mirror, Shadows, Spans, overlap
from .steps import HostRead, Reversal, Step, accumulate

if TYPE_CHECKING:
    from .._array import WaveArray

_READ = (
    "the host reads an array that depends on a source, and the tape cannot see what it does with the values: "
    "compute on the device, or read wave_gpu.stop_gradient(array) if no gradient should flow"
)
_OVERWRITTEN = (
    "a source is made or overwritten here, before anything reads it. Gradients are for the values that sources held "
    "when the tape began, so make it before the `with` block"
)
_OUTSIDE = "no step of the tape has computed the output: compute it inside the `with` block"
_UNUSED = "no step of the tape has used the source: pass the array that the block read or a view of it, and not a copy"
_FOREIGN = "values that depend on a source pass through another library's array: use wave_gpu.array"
_BITS = (
    "floats that depend on a source are used as integers, or have passed through a kernel that has no gradient: "
    "use wave_gpu.stop_gradient if none should flow"
)


class _Dependence(NamedTuple):
    """How a step stands to the sources."""

    varied: list[bool]
    """Whether each of its arrays may depend on them, before the step."""
    has_input: bool
    refusal: str | None


def _follow_sources(steps: list[Step], sources: Sequence["WaveArray"], variables: list[Variable]) -> list[_Dependence]:
    varied, found = Spans(source._span for source in sources), []
    for step in steps:
        before = [varied.meets(use.span) for use in step.uses]
        inputs = [use for use, is_varied in zip(step.uses, before, strict=True) if is_varied and use.reads]
        is_lent = any(each.reads and varied.meets(each.memory._span) for each in step.foreign)
        has_input = bool(inputs) or is_lent or any(each in variables for each in step.variables)
        has_bits = any(is_varied and not use.is_float for use, is_varied in zip(step.uses, before, strict=True))
        refusal = step.refusal or (_FOREIGN if is_lent else _BITS if has_bits else None)
        if not step.has_ended:
            refusal = "this failed, so what it wrote is unknown"
        for use in step.uses:
            if has_input and use.writes and (use.is_float or refusal or step.stores_bits(before, variables)):
                varied.add(use.span)
        found.append(_Dependence(before, has_input, refusal))
    return found


def _choose(
    steps: list[Step], dependences: list[_Dependence], outputs: Sequence["WaveArray"]
) -> dict[Step, list[bool]]:
    """The steps between a source and an output, each with which of its arrays carry a gradient."""
    useful, chosen, is_followed = Spans(output._span for output in outputs), {}, False
    for step, (varied, has_input, refusal) in zip(reversed(steps), reversed(dependences), strict=True):
        feeds = [use.writes and useful.meets(use.span) for use in step.uses]
        if has_input and is_followed and isinstance(step, HostRead):
            raise GradientError(f"{step.place}: {_READ}")
        if has_input and is_followed and any(each.writes and each.memory._dtype in FLOATS for each in step.foreign):
            raise GradientError(f"{step.place}: {_FOREIGN}")
        is_followed |= any(feeds)
        if not any(does and (has_input or was) for does, was in zip(feeds, varied, strict=True)):
            continue
        if refusal:
            raise GradientError(f"{step.place}: {refusal}")
        read, written = ([use.span for use in step.uses if getattr(use, how)] for how in ("reads", "writes"))
        chosen[step] = active = [
            use.is_float
            and (use.reads or use.writes)
            and (does or any(overlap(use.span, span) for span in read))
            and (was or any(overlap(use.span, span) for span in written))
            for use, does, was in zip(step.uses, feeds, varied, strict=True)
        ]
        for use, is_active, was in zip(step.uses, active, varied, strict=True):
            if is_active and was and use.reads:
                useful.add(use.span)
    return chosen


def _require_reached(
    steps: list[Step], outputs: Sequence["WaveArray"], sources: Sequence["WaveArray"], has_variables: bool
) -> None:
    """Where the tape has met none of the outputs or none of the sources, zero is never what was meant."""
    for arrays, others, complaint in (
        (outputs, sources, _OUTSIDE),
        (() if has_variables else sources, outputs, _UNUSED),
    ):
        spans = [array._span for array in arrays if array.size]
        met = itertools.chain((it._span for it in others), (use.span for step in steps for use in step.uses))
        if spans and not any(map(Spans(spans).meets, met)):
            raise GradientError(complaint)


class Backward:
    """One run from the gradients of some outputs to those of the sources."""

    def __init__(
        self,
        history: History,
        outputs: Sequence["WaveArray"],
        sources: Sequence["WaveArray"],
        variables: list[Variable],
    ) -> None:
        self._segments, self._steps, self._sources = history.segments, history.steps, sources
        _require_reached(self._steps, outputs, sources, bool(variables))
        self._chosen = _choose(self._steps, _follow_sources(self._steps, sources, variables), outputs)
        active = [
            use.array for step, flags in self._chosen.items() for use, on in zip(step.uses, flags, strict=True) if on
        ]
        self.shadow = Shadows([*outputs, *sources, *active])
        saved = [array for segment in self._segments for array, _ in segment.saved]
        self._mirror = Mirror([*saved, *(use.array for step in self._steps for use in step.uses)])
        self._totals: dict[Variable, dict[tuple[str, Device, bool], WaveArray]] = {each: {} for each in variables}

    def run(self, outputs: Sequence["WaveArray"], seeds: Sequence["WaveArray"]) -> None:
        for output, seed in zip(outputs, seeds, strict=True):
            accumulate(self.shadow(output), seed)
        for segment in reversed(self._segments):
            self._undo(segment.saved)
            if any(step in self._chosen for step in segment.steps):
                self._reverse(segment)

        for source in self._sources:
            self._require_earlier(source)

    def _require_earlier(self, source: "WaveArray") -> None:
        """The gradient of an array that the tape made is zero, which is never what was meant."""
        for step in self._steps:
            if uses := [use for use in step.uses if (use.reads or use.writes) and overlap(use.span, source._span)]:
                if not any(use.reads for use in uses) and not self.shadow(source).numpy().any():
                    raise GradientError(f"{step.place}: {_OVERWRITTEN}")
                return

    def total_of(self, variable: Variable) -> float:
        return sum((float(total.numpy().sum(dtype=float)) for total in self._totals[variable].values()), 0.0)

    def _total(self, variable: Variable, dtype: str, home: Device, is_spread: bool) -> "WaveArray":
        totals = self._totals[variable]
        if (key := (dtype, home, is_spread)) not in totals:
            totals[key] = _array.zeros(SHARES if is_spread else (), dtype, device=home)
        return totals[key]

    def _undo(self, saved: Saved) -> None:
        for array, copy in reversed(saved):
            self._mirror.restore(array, copy)

    def _reverse(self, segment: Segment) -> None:
        """Starts from the state before the segment, and leaves that."""
        if len(segment.steps) == 1:
            return self._reverse_step(segment.steps[0], segment.saved)
        keeper, undoing = Keeper(), []
        for step in segment.steps:
            keeper.note_reads(step)
            undoing.append(keeper.save(step, self._mirror, set()))
            if step is not segment.steps[-1] and step.has_ended:
                step.run(self._stand_ins(step, [at for at, use in enumerate(step.uses) if use.writes]))
        for step in reversed(segment.steps):
            self._undo(saved := undoing.pop())
            if step in self._chosen:
                self._reverse_step(step, saved)
        self._undo(segment.saved)

    def _stand_ins(self, step: Step, written: Collection[int]) -> list["WaveArray"]:
        # To be written, an array may move, with all that overlap it.
        moved = {at: self._mirror(step.uses[at].array, True) for at in written}
        return [moved[at] if at in moved else self._mirror(use.array) for at, use in enumerate(step.uses)]

    def _reverse_step(self, step: Step, saved: Saved) -> None:
        spoilt: Saved = []

        def earlier(written: Collection[int]) -> list["WaveArray"]:
            self._undo(spoilt)
            spoilt[:] = saved if written else ()
            return self._stand_ins(step, written)

        step.reverse(Reversal(self._chosen[step], self.shadow, earlier, self._total, self._totals))
        self._undo(spoilt)
