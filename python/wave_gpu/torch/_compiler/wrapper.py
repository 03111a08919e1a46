"""Writes the Python function that allocates a graph's buffers, launches its kernels and frees what is finished with."""

import functools
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch._C._dynamo import guards
from torch.utils._pytree import tree_leaves

from ... import _interop
from ..._array import WaveArray, array, empty
from ..._devices import Device
from ..._native import Array, HostArray, Index
from ..._streams import Event
from .._device import memory
from .._report import FallbackError
from .builder import TORCH_TYPES
from .lowering import Lowered
from .plan import Launch
from .schedule import Step, Value, inputs_of
from .sizes import Given, Guards, Real, Size, structure
from .tensors import Call, Opaque, Storage, View, leaves, span
from .traced import Origin


def _restrided(tensor: torch.Tensor, shape: Sequence[int], strides: Sequence[int]) -> torch.Tensor:
    """A tensor with the strides that the graph was traced with, if its own put any element elsewhere."""
    if all(size == 1 or own == stride for size, own, stride in zip(shape, tensor.stride(), strides, strict=True)):
        return tensor.as_strided(shape, strides)
    distinct = [size if stride else min(size, 1) for size, stride in zip(shape, strides, strict=True)]
    copy = tensor.new_empty(span(shape, strides))
    copy.as_strided(distinct, strides).copy_(tensor[tuple(map(slice, distinct))])
    return copy.as_strided(shape, strides)


def _as_traced(
    operator: str, result: Any, storage: Storage, shape: Sequence[int], strides: Sequence[int], device: torch.device
) -> torch.Tensor:
    """An operator's result, for steps that were compiled for the one that its fake kernel gave."""
    expected = shape, TORCH_TYPES[storage.dtype], "cpu" if storage.is_on_host else device.type
    found = (tuple(result.shape), result.dtype, result.device.type) if isinstance(result, torch.Tensor) else result
    if found != expected:
        raise FallbackError(f"{operator} gave {found}, but was traced as giving {expected}: its fake kernel is wrong")
    tensor: torch.Tensor = result.resolve_neg()
    if tensor.stride() == strides or tensor.numel() <= 1:
        return tensor
    if span(shape, strides) < tensor.numel() or 0 in strides:
        if any(size > 1 and a != b for size, a, b in zip(shape, tensor.stride(), strides, strict=True)):
            raise FallbackError(
                f"{operator} gave the strides {tensor.stride()}, but was traced as giving {strides}, "
                "whose elements overlap: its fake kernel is wrong"
            )
    return _restrided(tensor, shape, strides)


def mark(runner: Device) -> Event | None:
    """A place in PyTorch's current stream that can be waited for, unless it is being captured."""
    if torch.cuda.is_current_stream_capturing() or runner._handle.is_capturing():
        return None
    return Event(runner).record(torch.cuda.current_stream(runner.index))


def _download(source: WaveArray) -> torch.Tensor:
    tensor = torch.empty(source.shape, dtype=TORCH_TYPES[source.dtype.name], device="cpu")
    host, _ = _interop.borrow(tensor, None)
    assert isinstance(host, HostArray)
    source._read_into(host)
    return tensor


def _device_view(flat: WaveArray, shape: Sequence[int], strides: Sequence[int], offset: int) -> WaveArray:
    return Array.__new__(WaveArray, flat._restride(shape, strides, offset))


def _reading(origin: Origin) -> str:
    return f"in{origin.position}" + (f".{origin.method}({', '.join(map(str, origin.axes))})" if origin.method else "")


@dataclass(frozen=True)
class Assumptions:
    """What a function that serves many sizes tests first."""

    origins: dict[Index, Origin | Real]
    guards: Guards
    doubts_shapes: bool


def write(
    lowered: Lowered,
    steps: Sequence[Step],
    launches: dict[Step, Launch],
    device: torch.device,
    runner: Device,
    assumptions: Assumptions,
) -> tuple[str, Callable[[list[Any]], list[Any] | None]]:
    """The function, which empties the list of arguments that it is given, and its text.

    It gives `None` instead, if the arguments do not meet its assumptions.

    The tensors are on `device`, and the kernels run on `runner`.
    """
    needs = [inputs_of(step) for step in steps]
    # A result that is only handed on is right, whatever was traced.
    whole = {each for call in lowered.calls for each in tree_leaves(call.result) if isinstance(each, View)}
    parts = [each for each in tree_leaves(lowered.outputs) if isinstance(each, View) and each not in whole]
    writer = _Writer(device, runner, {value for values in (*needs, leaves(parts)) for value in values})
    names = [f"in{count}" for count in range(len(lowered.inputs))]
    writer.numbers |= {symbol: str(symbol) for symbol in assumptions.origins}
    last_use = {value: count for count, values in enumerate(needs) for value in values}
    last_use |= dict.fromkeys(leaves(lowered.outputs), len(steps))
    for name, value in zip(names, lowered.inputs, strict=True):
        if any(leaf in last_use for leaf in leaves(value)):
            writer.receive(name, value)
    for held, value in lowered.constants:
        writer.receive(writer.assign(writer.constant(held)), value)
    for count, step in enumerate(steps):
        if isinstance(step, Call):
            writer.call(step)
        else:
            writer.launch(launches[step], step.stored)
        writer.free([value for value in needs[count] if last_use[value] == count])
    writer.await_checks()
    writer.lines.append(f"return {writer.nested(lowered.outputs, writer.on_host)}")
    # Writing the body may add guards, so they come last, and name their own numbers.
    body = writer.lines
    writer.lines, writer.prefix = [f"[{', '.join(names)}] = arguments"], "g"
    writer.test(assumptions, dict(zip(names, lowered.inputs, strict=True)))
    text = "\n    ".join(["def run(arguments):", *writer.lines, "arguments.clear()", *body]) + "\n"
    exec(compile(text, "<wave graph>", "exec"), writer.scope)
    return text, writer.scope["run"]


class _Writer:
    def __init__(self, device: torch.device, runner: Device, read: set[Value]) -> None:
        self.is_cuda, self.read = device.type == "cuda", read
        self.is_resident = device.type == memory.DEVICE_TYPE
        """Whether each tensor holds an array, so that nothing is copied between the two."""
        self.uses_arrays = self.is_resident or (not self.is_cuda and runner.backend != "emulator")
        """Whether the buffers are arrays, as they are for a GPU when the tensors are on the host."""
        self.is_checking = False
        """Whether a kernel that may fail has been launched, and not waited for."""
        self.lines: list[str] = []
        self.prefix = "t"
        self.numbers: dict[Hashable, str] = {}
        self.scope: dict[str, Any] = {
            "device": device,
            "new_tensor": torch.empty_strided,
            "tensor_view": guards._reinterpret_tensor,
            "restrided": _restrided,
            "as_traced": _as_traced,
            "mark": functools.partial(mark, runner),
            "new_array": empty,
            "array_view": _device_view,
            "to_array": memory.array_of if self.is_resident else array,
            "to_tensor": memory.tensor_of if self.is_resident else _download,
        }
        self.tensors: dict[Value, dict[View | None, str]] = {}
        """The variables that hold views of a storage as tensors. The first starts at its address 0."""
        self.arrays: dict[Value, dict[View | None, str]] = {}
        """The same for the kernels' copy, where they cannot use PyTorch's."""

    def constant(self, value: Any) -> str:
        name = f"c{len(self.scope)}"
        self.scope[name] = value
        return name

    def assign(self, text: str) -> str:
        name = f"{self.prefix}{len(self.lines)}"
        self.lines.append(f"{name} = {text}")
        return name

    def test(self, assumptions: Assumptions, inputs: dict[str, Any]) -> None:
        self.numbers = {symbol: str(symbol) for symbol in assumptions.origins}
        for symbol, origin in assumptions.origins.items():
            self.lines.append(f"{symbol} = {self.number(origin) if isinstance(origin, Real) else _reading(origin)}")
            allowed = assumptions.guards.ranges[symbol]
            self.lines.append(f"if not {allowed.start} <= {symbol} < {allowed.stop}: return None")
        for question, answer in assumptions.guards.tests.values():
            self.lines.append(f"if {self.number(question)} != {self.number(answer)}: return None")
        for name, view in inputs.items() if assumptions.doubts_shapes else ():
            if isinstance(view, View):
                shape, dtype = self.number(view.shape), self.constant(TORCH_TYPES[view.dtype])
                self.lines.append(f"if {name}.shape != {shape} or {name}.dtype != {dtype}: return None")

    def number(self, value: Any) -> str:
        """A number or a tuple of them. One that varies is computed once."""
        if isinstance(value, tuple):
            return f"({''.join(f'{self.number(each)}, ' for each in value)})"
        if not isinstance(value, Size | Index | Real):
            return repr(value) if value is None or isinstance(value, int) else self.constant(value)
        if (key := structure(value)) not in self.numbers:
            self.numbers[key] = self.computed(value.index if isinstance(value, Size) else value)
        return self.numbers[key]

    def computed(self, value: Index | Real) -> str:
        if isinstance(value, Given):
            return f"in{value.position}"
        if isinstance(value, Real):
            return self.assign(f"{self.constant(value.function)}(*{self.number(value.args)})")
        if value.number is not None:
            return repr(value.number)
        a, b = map(self.number, value.args)
        return self.assign(f"{value.op}({a}, {b})" if value.op.isalpha() else f"{a} {value.op} {b}")

    def layout(self, view: View) -> str:
        return f"{self.number(view.shape)}, {self.number(view.strides)}"

    def receive(self, name: str, value: Any, operator: str = "") -> None:
        """Takes what the caller gives, or an operator that is known only by its fake kernel."""
        if isinstance(value, View):
            if operator and value.storage in self.read:
                subject = f"{self.constant(operator)}, {name}, {self.constant(value.storage)}"
                self.lines.append(f"{name} = as_traced({subject}, {self.layout(value)}, device)")
            elif not operator and value.size > 1:
                fix = f"{name} = restrided({name}, {self.layout(value)})"
                self.lines.append(f"if {name}.stride() != {self.number(value.strides)}: {fix}")
            self.tensors[value.storage] = {value: name}
        elif isinstance(value, Opaque):
            self.tensors[value] = {None: name}
        elif isinstance(value, list):
            # Unpacking fails if there are more results than were traced.
            items = [f"{name}_{count}" for count in range(len(value))]
            self.lines.append(f"[{', '.join(items)}] = {name}")
            for item, each in zip(items, value, strict=True):
                self.receive(item, each, operator)
            self.lines.append(f"del {name}")

    def new_tensor(self, view: View) -> str:
        dtype = self.constant(TORCH_TYPES[view.dtype])
        return self.assign(f"new_tensor({self.layout(view)}, dtype={dtype}, device=device)")

    def on_host(self, view: View) -> str:
        """A view as a tensor."""
        storage = view.storage
        whole = View(storage, (storage.size,), (1,))
        if storage not in self.tensors and storage in self.arrays:
            source = f"to_tensor({self.on_device(whole)})" if self.uses_arrays else self.on_device(whole)
            self.tensors[storage] = {whole: self.assign(f"{source}.cpu()" if storage.is_on_host else source)}
        elif storage not in self.tensors:
            is_whole = structure(span(view.shape, view.strides)) == structure(storage.size)
            first = view if is_whole and view.offset == 0 else whole
            self.tensors[storage] = {first: self.new_tensor(first)}
        return self.view(self.tensors[storage], "tensor_view", view)

    def on_device(self, view: View) -> str:
        """A view as something that a kernel takes with no copy."""
        storage = view.storage
        if not self.is_apart(storage):
            return self.on_host(view)
        whole = View(storage, (storage.size,), (1,))
        if storage not in self.arrays and storage in self.tensors:
            source = self.on_host(whole) + (".to(device, non_blocking=True)" if storage.is_on_host else "")
            self.arrays[storage] = {whole: self.assign(f"to_array({source})" if self.uses_arrays else source)}
        elif storage not in self.arrays:
            name = (
                self.assign(f"new_array({self.number(storage.size)}, '{storage.dtype}')")
                if self.uses_arrays
                else self.new_tensor(whole)
            )
            self.arrays[storage] = {whole: name}
        return self.view(self.arrays[storage], "array_view" if self.uses_arrays else "tensor_view", view)

    def is_apart(self, storage: Storage) -> bool:
        """Whether kernels and PyTorch each need their own copy."""
        return self.uses_arrays or storage.is_on_host

    def view(self, known: dict[View | None, str], function: str, view: View) -> str:
        if view not in known:
            base = next(iter(known.values()))
            known[view] = self.assign(f"{function}({base}, {self.layout(view)}, {self.number(view.offset)})")
        return known[view]

    def nested(self, value: Any, tensor: Callable[[View], str]) -> str:
        if isinstance(value, View):
            return tensor(value)
        if isinstance(value, Opaque):
            return self.tensors[value][None]
        if isinstance(value, list | tuple):
            items = "".join(f"{self.nested(each, tensor)}, " for each in value)
            return f"[{items}]" if isinstance(value, list) else f"({items})"
        if isinstance(value, dict):
            return "{" + ", ".join(f"{key!r}: {self.nested(each, tensor)}" for key, each in value.items()) + "}"
        return self.number(value)

    def call(self, call: Call) -> None:
        if call.fallback:
            self.await_checks()
        tensor = self.on_device if call.on_device else self.on_host
        arguments = [self.nested(each, tensor) for each in call.args]
        arguments += [f"{key}={self.nested(each, tensor)}" for key, each in call.kwargs.items()]
        name = self.assign(f"{self.constant(call.function)}({', '.join(arguments)})  # {call.operator}")
        if call.on_device and self.uses_arrays:
            self.arrays.update(
                (each.storage, {each: self.assign(f"{name}[{n}]")}) for n, each in enumerate(call.result)
            )
            self.lines.append(f"del {name}")
        else:
            self.receive(name, call.result, "" if call.on_device else call.operator)

    def launch(self, launch: Launch, stored: list[Storage]) -> None:
        for storage in stored:
            if storage.base is not None:
                places = self.arrays if self.is_apart(storage) else self.tensors
                name = self.on_device(View(storage.base, (storage.size,), (1,)))
                places[storage] = {View(storage, (storage.size,), (1,)): self.assign(name)}
        arguments = [self.nested(each, self.on_device) for each in launch.arguments]
        if launch.threads is not None:
            arguments.append(f"size={self.number(launch.threads)}")
        self.lines.append(f"{self.constant(launch.kernel)}({', '.join(arguments)})  # {launch.kernel.name}")
        if launch.may_fail and self.is_cuda:
            self.lines.append("checked = mark()")
            self.is_checking = True

    def await_checks(self) -> None:
        """PyTorch's own waits would not raise a kernel's failure. The kernels launched since keep the device busy."""
        if self.is_checking:
            self.lines.append("if checked: checked.synchronize()")
            self.is_checking = False

    def free(self, values: list[Value]) -> None:
        held = (places.pop(value, {}) for value in values for places in (self.tensors, self.arrays))
        if names := [name for views in held for name in views.values()]:
            self.lines.append(f"del {', '.join(names)}")
