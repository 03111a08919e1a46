"""Writes the Python function that allocates a graph's buffers, launches its kernels and frees what is finished with."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._C._dynamo import guards

from ... import _interop, _module
from ..._array import WaveArray, array, empty
from ..._native import Array, HostArray
from .builder import TORCH_TYPES
from .lowering import Lowered
from .schedule import Step, Value, inputs_of
from .source import Source
from .tensors import Call, Opaque, Storage, View, leaves, span


@functools.lru_cache(maxsize=4096)
def compiled(text: str, language: str, fast_math: bool) -> _module.CompiledKernel:
    """The one kernel in a text. The layers of a model share theirs."""
    # Every address is in range by construction, or has been checked.
    return next(iter(_module.compile(text, language, bounds_check=False, fast_math=fast_math).values()))


def _restrided(tensor: torch.Tensor, shape: Sequence[int], strides: Sequence[int]) -> torch.Tensor:
    """A tensor with the strides that the graph was traced with, if its own put any element elsewhere."""
    if all(size == 1 or own == stride for size, own, stride in zip(shape, tensor.stride(), strides, strict=True)):
        return tensor.as_strided(shape, strides)
    distinct = [size if stride else min(size, 1) for size, stride in zip(shape, strides, strict=True)]
    copy = tensor.new_empty(span(shape, strides))
    copy.as_strided(distinct, strides).copy_(tensor[tuple(map(slice, distinct))])
    return copy.as_strided(shape, strides)


def _download(source: WaveArray) -> torch.Tensor:
    tensor = torch.empty(source.shape, dtype=TORCH_TYPES[source.dtype.name], device="cpu")
    host, _ = _interop.borrow(tensor, None)
    assert isinstance(host, HostArray)
    source._read_into(host)
    return tensor


def _device_view(flat: WaveArray, shape: Sequence[int], strides: Sequence[int], offset: int) -> WaveArray:
    return Array.__new__(WaveArray, flat._restride(shape, strides, offset))


def write(
    lowered: Lowered,
    steps: Sequence[Step],
    launches: dict[Step, tuple[Source, Any]],
    device: torch.device,
    stages: bool,
) -> tuple[str, Callable[[list[Any]], list[Any]]]:
    """The function, which empties the list of arguments that it is given, and its text.

    If it `stages`, the tensors are on the host and the kernels run on a GPU, where the buffers are.
    """
    writer = _Writer(device, stages)
    names = [f"in{count}" for count in range(len(lowered.inputs))]
    writer.lines += [f"[{', '.join(names)}] = arguments", "arguments.clear()"]
    needs = [inputs_of(step) for step in steps]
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
            writer.launch(*launches[step], step.stored)
        writer.free([value for value in needs[count] if last_use[value] == count])
    writer.lines.append(f"return {writer.nested(lowered.outputs, writer.on_host)}")
    text = "\n    ".join(["def run(arguments):", *writer.lines]) + "\n"
    exec(compile(text, "<wave graph>", "exec"), writer.scope)
    return text, writer.scope["run"]


class _Writer:
    def __init__(self, device: torch.device, stages: bool) -> None:
        self.stages = stages
        self.lines: list[str] = []
        self.scope: dict[str, Any] = {
            "device": device,
            "new_tensor": torch.empty_strided,
            "tensor_view": guards._reinterpret_tensor,
            "restrided": _restrided,
            "new_array": empty,
            "array_view": _device_view,
            "upload": array,
            "download": _download,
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
        name = f"t{len(self.lines)}"
        self.lines.append(f"{name} = {text}")
        return name

    def receive(self, name: str, value: Any) -> None:
        """Takes what the caller or PyTorch gives."""
        if isinstance(value, View):
            if value.size > 1:
                fix = f"{name} = restrided({name}, {value.shape}, {value.strides})"
                self.lines.append(f"if {name}.stride() != {value.strides}: {fix}")
            self.tensors[value.storage] = {value: name}
        elif isinstance(value, Opaque):
            self.tensors[value] = {None: name}
        elif isinstance(value, list):
            for count, each in enumerate(value):
                if leaves(each):
                    self.receive(self.assign(f"{name}[{count}]"), each)
            self.lines.append(f"del {name}")

    def new_tensor(self, view: View) -> str:
        dtype = self.constant(TORCH_TYPES[view.dtype])
        return self.assign(f"new_tensor({view.shape}, {view.strides}, dtype={dtype}, device=device)")

    def on_host(self, view: View) -> str:
        """A view as a tensor."""
        storage = view.storage
        whole = View(storage, (storage.size,), (1,))
        if storage not in self.tensors and storage in self.arrays:
            source = self.on_device(whole)
            self.tensors[storage] = {whole: self.assign(f"download({source})" if self.stages else f"{source}.cpu()")}
        elif storage not in self.tensors:
            first = view if view.offset == 0 and span(view.shape, view.strides) == storage.size else whole
            self.tensors[storage] = {first: self.new_tensor(first)}
        return self.view(self.tensors[storage], "tensor_view", view)

    def on_device(self, view: View) -> str:
        """A view as something that a kernel takes with no copy."""
        storage = view.storage
        if not self.is_apart(storage):
            return self.on_host(view)
        whole = View(storage, (storage.size,), (1,))
        if storage not in self.arrays and storage in self.tensors:
            source = self.on_host(whole)
            copy = f"upload({source})" if self.stages else f"{source}.to(device, non_blocking=True)"
            self.arrays[storage] = {whole: self.assign(copy)}
        elif storage not in self.arrays:
            name = (
                self.assign(f"new_array({storage.size}, '{storage.dtype}')") if self.stages else self.new_tensor(whole)
            )
            self.arrays[storage] = {whole: name}
        return self.view(self.arrays[storage], "array_view" if self.stages else "tensor_view", view)

    def is_apart(self, storage: Storage) -> bool:
        """Whether kernels and PyTorch each need their own copy."""
        return self.stages or storage.is_on_host

    def view(self, known: dict[View | None, str], function: str, view: View) -> str:
        if view not in known:
            base = next(iter(known.values()))
            known[view] = self.assign(f"{function}({base}, {view.shape}, {view.strides}, {view.offset})")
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
        return repr(value) if value is None or isinstance(value, int) else self.constant(value)

    def call(self, call: Call) -> None:
        tensor = self.on_device if call.on_device else self.on_host
        arguments = [self.nested(each, tensor) for each in call.args]
        arguments += [f"{key}={self.nested(each, tensor)}" for key, each in call.kwargs.items()]
        name = self.assign(f"{self.constant(call.function)}({', '.join(arguments)})  # {call.operator}")
        if call.on_device and self.stages:
            self.arrays.update(
                (each.storage, {each: self.assign(f"{name}[{n}]")}) for n, each in enumerate(call.result)
            )
            self.lines.append(f"del {name}")
        else:
            self.receive(name, call.result)

    def launch(self, source: Source, kernel: Any, stored: list[Storage]) -> None:
        for storage in stored:
            if storage.base is not None:
                places = self.arrays if self.is_apart(storage) else self.tensors
                name = self.on_device(View(storage.base, (storage.size,), (1,)))
                places[storage] = {View(storage, (storage.size,), (1,)): self.assign(name)}
        arguments = [self.on_device(each) for each in source.arguments]
        if source.threads is not None:
            arguments.append(f"size={source.threads}")
        self.lines.append(f"{self.constant(kernel)}({', '.join(arguments)})  # {source.name}")

    def free(self, values: list[Value]) -> None:
        held = (places.pop(value, {}) for value in values for places in (self.tensors, self.arrays))
        if names := [name for views in held for name in views.values()]:
            self.lines.append(f"del {', '.join(names)}")
