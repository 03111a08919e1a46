"""Launches inside `torch.compile`. Each becomes one operator, which mutates the tensors that the kernel writes."""

import operator
import re
from collections.abc import Callable, Iterator
from typing import Any, Final, NamedTuple

import torch
from torch import Tensor
from torch.fx.experimental.symbolic_shapes import has_static_value

from .. import _capture, _native
from .._kernel import Kernel
from .._module import Module
from ..lang import TileKernel

_SETTINGS: Final = ("size", "grid", "workgroup")

_Form = tuple[Any, ...]
"""An argument without what may vary between calls: a kind, and then its details."""


class _Plan(NamedTuple):
    kernel: str
    arguments: tuple[tuple[str, _Form], ...]
    written: frozenset[str]


_plans: Final[dict[str, _Plan]] = {}


def _taken_apart(value: Any, tensors: list[Tensor], integers: list[int], floats: list[float]) -> _Form:
    if isinstance(value, Tensor):
        tensors.append(value)
        return "tensor", value.dtype, tuple([size if has_static_value(size) else 1 for size in value.shape])
    if value is None or isinstance(value, bool | str):
        return "constant", value
    if isinstance(value, int):
        integers.append(value)
        return ("integer",)
    if isinstance(value, float):
        floats.append(value)
        return ("float",)
    return "tuple", *[_taken_apart(each, tensors, integers, floats) for each in value]


def _suits_a_graph(value: Any) -> bool:
    if type(value) in (tuple, torch.Size):
        return all(_suits_a_graph(each) for each in value)
    return value is None or isinstance(value, Tensor) or type(value) in (bool, int, float, str)


def _graph_break(reason: str) -> Callable[..., None]:
    """A launch that Dynamo leaves out of its graphs, or with `fullgraph=True` refuses for this reason."""

    def launch_eagerly(key: str, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> None:
        _capture.kernels[key](*arguments, **keywords)

    disabled: Callable[..., None] = torch.compiler.disable(launch_eagerly, reason=reason)
    return disabled


_with_other_arguments: Final = _graph_break("in a graph, a kernel takes tensors, numbers and tuples, each once")
_with_gradients: Final = _graph_break(
    "in a graph, a kernel has no gradient: pass tensor.detach(), or give it one with wave_gpu.torch.custom_op"
)


def _rebuilt(form: _Form, sources: dict[str, Iterator[Any]] | None) -> Any:
    """With no sources, it is an example, which has the argument's type."""
    kind, *details = form
    if kind in ("constant", "tuple"):
        return details[0] if kind == "constant" else tuple(_rebuilt(each, sources) for each in details)
    if sources is not None:
        return next(sources[kind])
    return (
        torch.empty((), dtype=details[0], device="cpu").expand(details[1])
        if details
        else 1
        if kind == "integer"
        else 1.0
    )


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _parameters(key: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Their names, and those of the ones that are compiled in."""
    kernel = _capture.kernels[key]
    if not isinstance(kernel, Kernel):
        return tuple(kernel._annotations if isinstance(kernel, TileKernel) else kernel._parameters), ()
    parameters = kernel._definition.parameters
    return tuple(each.name for each in parameters), tuple(each.name for each in parameters if each.is_const)


def _module_of(kernel: Any, examples: dict[str, Any]) -> Module:
    if isinstance(kernel, Kernel):
        arguments, keywords = _in_order(kernel, {name: examples[name] for name in examples if name not in _SETTINGS})
        return kernel.compile(*arguments, **keywords)
    module: Module = (kernel._for((), examples) if isinstance(kernel, TileKernel) else kernel).module
    return module


def _in_order(kernel: Any, values: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
    """Passes by position what can be, which is the quicker way and for some parameters the only one."""
    arguments, keywords = [], dict(values)
    if isinstance(kernel, Kernel):
        for parameter in kernel._definition.parameters:
            if not parameter.positional or parameter.name not in keywords:
                break
            arguments.append(keywords.pop(parameter.name))
    return arguments, keywords


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _planned(key: str, arguments: tuple[tuple[str, _Form], ...]) -> tuple[str, tuple[str, ...]]:
    """The name of a plan, and the parameters that the kernel writes."""
    module = _module_of(_capture.kernels[key], {name: _rebuilt(form, None) for name, form in arguments})
    # The binary has a parameter for each member of a tuple.
    written = frozenset(re.split(r"\W", name)[0] for name in module._handle.written()[0])
    name = f"{next(iter(module))} {len(_plans)}"
    _plans[name] = _Plan(key, arguments, written)
    return name, tuple(written)


def _traced(key: str, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> None:
    """Dynamo runs this, on its own stand-ins for tensors and sizes."""
    names, constants = _parameters(key)
    if len(arguments) > len(names) or any(name in keywords for name in names[: len(arguments)]):
        return _with_other_arguments(key, arguments, keywords)
    if not _suits_a_graph((*arguments, *keywords.values())):
        return _with_other_arguments(key, arguments, keywords)
    integers: list[int] = []
    floats: list[float] = []
    tensors: dict[str, list[Tensor]] = {}
    forms: list[tuple[str, _Form]] = []
    for name, value in [*zip(names, arguments, strict=False), *keywords.items()]:
        tensors[name] = []
        if name in constants:
            forms.append((name, ("constant", operator.index(value) if type(value) is int else value)))
        else:
            forms.append((name, _taken_apart(value, tensors[name], integers, floats)))
    plan, outputs = _planned(key, tuple(forms))
    read = [each for name in tensors if name not in outputs for each in tensors[name]]
    written = [each for name in tensors if name in outputs for each in tensors[name]]
    if torch.is_grad_enabled() and any(each.is_floating_point() for each in written):
        if any(each.requires_grad for each in read + written):
            return _with_gradients(key, arguments, keywords)
    torch.ops.wave.launch(plan, read, written, integers, floats)


@torch.library.custom_op("wave::launch", mutates_args=("written",))  # type: ignore[untyped-decorator]
def _launch(plan: str, read: list[Tensor], written: list[Tensor], integers: list[int], floats: list[float]) -> None:
    key, forms, outputs = _plans[plan]
    numbers: dict[str, Iterator[Any]] = {"integer": iter(integers), "float": iter(floats)}
    sources = [{**numbers, "tensor": iter(tensors)} for tensors in (read, written)]
    kernel = _capture.kernels[key]
    arguments, keywords = _in_order(kernel, {name: _rebuilt(form, sources[name in outputs]) for name, form in forms})
    kernel(*arguments, **keywords)


_call, _call_with = _native.Launcher.__call__, _native.Launcher._launch_with


def _call_kernel(self: Kernel, /, *arguments: Any, **keywords: Any) -> None:
    if torch.compiler.is_dynamo_compiling():
        return _traced(self._key, arguments, keywords)
    return _call(self, *arguments, **keywords)


def _call_with_brackets(self: Kernel, brackets: tuple[Any, ...], /, *arguments: Any, **keywords: Any) -> None:
    if torch.compiler.is_dynamo_compiling():
        settings = dict(zip(("grid", "workgroup", "stream"), brackets, strict=False))
        return _traced(self._key, arguments, {**settings, **keywords})
    return _call_with(self, brackets, *arguments, **keywords)


def register() -> None:
    """Dynamo cannot read a native method, so a `Kernel` gets Python ones in front of its own."""
    _capture.is_compiling, _capture.launch = torch.compiler.is_dynamo_compiling, _traced
    Kernel.__call__, Kernel._launch_with = _call_kernel, _call_with_brackets  # type: ignore[method-assign, assignment]
