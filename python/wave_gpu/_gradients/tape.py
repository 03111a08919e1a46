"""The tape."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from .._array import WaveArray, array, ones_like, zeros_like
from .._compound.array import CompoundArray
from .._errors import GradientError
from . import watching
from .backward import Backward
from .history import History
from .launches import Variable
from .memory import FLOATS


class Tape:
    """Records this thread's launches and array operations inside a `with` block, and gives their gradients.

    It copies an array only when something overwrites values that a recorded step has read. With `checkpoint=True` it
    keeps about the square root of that many copies, and runs each step once more on the way back.
    """

    def __init__(self, *, checkpoint: bool = False) -> None:
        self._checkpoint = bool(checkpoint)
        self._history: History | None = None

    def __enter__(self) -> Self:
        if self._history is not None:
            raise GradientError("a tape records once: make a new one")
        self._history = History(self._checkpoint, watching.current_graph())
        watching.watch(self._history)
        return self

    def __exit__(self, *_: object) -> None:
        if self._history is not None:
            with watching.unwatched():
                self._history.close()

    @property
    def saved_bytes(self) -> int:
        """The size of the copies that it holds."""
        if self._history is None:
            return 0
        saved = [copy for segment in self._history.segments for _, copy in segment.saved]
        return sum(copy.nbytes for copy in saved + self._history.shared.copies)

    def gradient(self, output: Any, sources: Any, *, seed: Any = None) -> Any:
        """The gradient of `output` as the tape ended, for the values that `sources` held as it began.

        - `sources`: a list of arrays and `Variable`s, which gives a list of arrays and floats; or one, which gives one.
        - `seed`: the gradient of the output, which needs one unless it is a single number. A list of outputs takes a
          list of seeds.
        """
        history = self._history
        if history is None or watching.is_recording():
            raise GradientError("a gradient is taken after the tape's `with` block, and outside that of any other")
        if history.graph is not watching.current_graph():
            raise GradientError("a tape and its gradient must both be inside one capture, or both outside any")
        if history.damage:
            raise GradientError(f"the tape has no gradient, since {history.damage}")
        is_several = isinstance(sources, list | tuple)
        listed = list(sources) if is_several else [sources]
        variables = [each for each in listed if isinstance(each, Variable)]
        arrays = [part for each in listed if not isinstance(each, Variable) for part in _floats_of(each, "a source")]
        if any(extent > 1 and not stride for it in arrays for extent, stride in zip(it.shape, it.strides, strict=True)):
            raise GradientError("a source repeats its elements, so they have no gradients of their own: copy it first")
        for each in variables:
            if not any(each in step.variables for step in history.steps):
                raise GradientError(f"{each} was passed to no kernel on this tape")
        with history.lock, watching.unwatched():
            outputs, seeds = _seeded(output, seed)
            history.find_changes()
            backward = Backward(history, outputs, arrays, variables)
            backward.run(outputs, seeds)
            found = [backward.total_of(it) if isinstance(it, Variable) else _like(it, backward.shadow) for it in listed]
        return found if is_several else found[0]


def _floats_of(value: Any, role: str) -> list[WaveArray]:
    if not isinstance(value, WaveArray | CompoundArray):
        advice = "a float's gradient needs a wave_gpu.Variable" if isinstance(value, float) else "use wave_gpu.array"
        raise TypeError(f"{role} must be an array on a device, not {type(value).__name__}: {advice}")
    if not (found := [part for part in _parts_of(value) if part._dtype in FLOATS]):
        raise TypeError(f"{role} must hold floats, not {value.dtype}")
    return found


def _parts_of(value: WaveArray | CompoundArray) -> list[WaveArray]:
    return [value] if isinstance(value, WaveArray) else [part for each in value._arrays() for part in _parts_of(each)]


def _like(source: WaveArray | CompoundArray, shadow: Callable[[WaveArray], WaveArray]) -> Any:
    """The gradient of a source, in its type. That of an integer field is zero."""
    if isinstance(source, CompoundArray):
        return source._each(lambda numbers, _: _like(numbers, shadow))
    return shadow(source).astype(source.dtype) if source._dtype in FLOATS else zeros_like(source)


def _seeded(output: Any, seed: Any) -> tuple[Sequence[WaveArray], Sequence[WaveArray]]:
    """The outputs' arrays of floats, and a gradient for each."""
    if isinstance(output, list | tuple):
        if seed is not None and not (isinstance(seed, list | tuple) and len(seed) == len(output)):
            raise ValueError(f"{len(output)} outputs take a list of as many seeds")
        pairs = [_seeded(each, given) for each, given in zip(output, seed or [None] * len(output), strict=True)]
        return [each for pair in pairs for each in pair[0]], [each for pair in pairs for each in pair[1]]
    parts = _floats_of(output, "an output")
    if seed is None:
        if sum(part.size for part in parts) != 1:
            raise ValueError(
                f"an output of shape {output.shape} is not one number: sum it, or give its gradient as seed="
            )
        return parts, [ones_like(parts[0])]
    if isinstance(output, WaveArray) and not isinstance(seed, WaveArray) and np.shape(seed) == ():
        seed = np.full(output.shape, seed)
    given = array(seed, output.dtype, device=output.device)
    if given.shape != output.shape:
        raise ValueError(f"the seed must have the output's shape {output.shape}, not {given.shape}")
    return parts, _floats_of(given, "a seed")
