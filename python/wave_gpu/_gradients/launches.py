"""A launch as data, and the launch of its backward kernel."""

import functools
import math
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, Final, Literal, NamedTuple

from .. import _array
from .._devices import Device
from .._module import CompiledKernel, Module
from .._native import Array
from .._parts import take_apart
from .memory import SHARES

_SPREAD_FROM: Final = 16 * SHARES
"""Fewer threads than this do not contend enough to pay for the sum."""
_MOST_SPREAD: Final = 2**16
_WHOLE: Final = (Array, int, float)


class Variable:
    """A float whose gradient a tape can give. Pass it to kernels as it is, alone or in a tuple or a struct.

    It has no arithmetic, since the tape would not see that.
    """

    __slots__ = ("value",)

    def __init__(self, value: float) -> None:
        self.value = float(value)

    def __repr__(self) -> str:
        return f"Variable({self.value})"


class Parameter(NamedTuple):
    """A parameter of a binary, which lists the members of a tuple one by one."""

    name: str
    kind: Literal["array", "number", "constant"]
    dtype: str
    reads: bool
    writes: bool
    fixed_axes: list[int]


class Description:
    """What is known of a kernel, with the backward kernels that it has needed."""

    def __init__(self, module: Module, name: str) -> None:
        self.index_axes, self.refusal, parameters = module._handle.describe(name)
        self.parameters = [Parameter(*each) for each in parameters]
        self._backward: dict[tuple[tuple[int, ...], ...], Backward] = {}
        self._stores_bits: dict[tuple[int, ...], bool] = {}
        self._handle, self._name = module._handle, name

    @functools.cached_property
    def is_repeatable(self) -> bool:
        return self._handle.is_repeatable(self._name)

    def stores_bits(self, active: Sequence[int]) -> bool:
        """Whether an array of integers may receive the bits of floats that depend on these parameters."""
        if (key := tuple(active)) not in self._stores_bits:
            self._stores_bits[key] = self._handle.stores_bits(self._name, active)
        return self._stores_bits[key]

    def backward(self, active: Sequence[int], overlapping: Sequence[int], spread: Sequence[int]) -> "Backward":
        key = tuple(active), tuple(overlapping), tuple(spread)
        if key not in self._backward:
            (kernel,) = Module(self._handle.backward(self._name, *key)).values()
            parameters, count = Description(kernel.module, kernel.name).parameters, len(self.parameters)
            dtypes = [each.dtype for each in parameters[count : count + len(active)]]
            written = {position for position in range(count) if parameters[position].writes}
            has_log = len(parameters) > count + len(active)
            # An index takes its default shape from the arrays, which those that are added must not change.
            self._backward[key] = Backward(
                kernel, dtypes, written, has_log, has_log or bool(spread and self.index_axes)
            )
        return self._backward[key]


class Call:
    """A launch that is about to happen. `arguments` has one for each parameter, unless they do not match."""

    def __init__(self, module: Module, name: str, given: Sequence[Any], settings: dict[str, Any], stream: Any) -> None:
        self.module, self.name, self.settings, self.stream = module, name, settings, stream
        if name not in module._descriptions:
            module._descriptions[name] = Description(module, name)
        self.description: Description = module._descriptions[name]
        self.arguments: list[Any] = []
        parameters = self.description.parameters
        for value in given:
            is_constant = len(self.arguments) < len(parameters) and parameters[len(self.arguments)].kind == "constant"
            self.arguments += [None] if is_constant else [value] if isinstance(value, _WHOLE) else _members(value)

    def run(self, arguments: Sequence[Any]) -> None:
        self.module[self.name]._launch_flat(arguments, self.settings)

    def sized(self, arguments: Sequence[Any]) -> dict[str, Any]:
        """Its settings, with the size that it would take from its arrays."""
        if "size" in self.settings or "grid" in self.settings:
            return self.settings
        shapes = [
            tuple(extent for axis, extent in enumerate(argument.shape) if axis not in parameter.fixed_axes)
            for parameter, argument in zip(self.description.parameters, arguments, strict=True)
            if parameter.kind == "array"
        ]
        rank = self.description.index_axes
        size = next(shape for shape in shapes if len(shape) == rank) if rank else (max(map(math.prod, shapes)),)
        return {**self.settings, "size": size}

    def most_spread(self, arguments: Sequence[Any]) -> int:
        """The most elements that an array may span, if its gradient is to be spread."""
        settings = self.sized(arguments)
        threads = math.prod(
            settings["size"] if "size" in settings else [*settings["grid"], *settings.get("workgroup", [SHARES])]
        )
        return min(threads // SHARES, _MOST_SPREAD) if threads >= _SPREAD_FROM else 0


def _members(value: Any) -> Iterator[Any]:
    if isinstance(value, tuple):
        for member in value:
            yield from _members(member)
    elif not isinstance(value, _WHOLE) and (parts := take_apart(value)):
        yield from _members(parts[1])
    else:
        yield value


class Backward(NamedTuple):
    """A backward kernel, and the type of each of its gradients."""

    kernel: CompiledKernel
    dtypes: list[str]
    written: Collection[int]
    """The original's arguments that it may change."""
    has_log: bool
    needs_size: bool

    def run(self, call: Call, earlier: Callable[[], Sequence[Any]], gradients: Sequence[Any], home: Device) -> None:
        """`earlier` gives the arguments as they were before the launch, each time that it is called."""
        arguments = earlier()
        settings = call.sized(arguments) if self.needs_size else call.settings
        if not self.has_log:
            return self.kernel._launch_flat([*arguments, *gradients], settings)
        shape = _array.zeros(2, "u32", device=home)
        self.kernel._launch_flat([*arguments, *gradients, _array.empty((0, 0), "u32", device=home), shape], settings)
        rows, columns = shape.to_list()
        shape.fill(0)
        log = _array.empty((max(rows, 1), columns), "u32", device=home)
        self.kernel._launch_flat([*earlier(), *gradients, log, shape], settings)
