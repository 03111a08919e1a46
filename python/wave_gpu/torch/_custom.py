"""Kernels as PyTorch operators, with gradients."""

import functools
import inspect
import re
from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeAlias

import torch

from .._module import CompiledKernel
from ..lang import CompiledTileKernel
from ._device.interface import AUTOCAST, DEVICE_TYPE

Autocast: TypeAlias = torch.dtype | Literal["lower"] | None

_GRADIENT = "grad_"
_TENSORS = ("Tensor", "Optional[Tensor]")
_AUTOCAST_KEYS = {"cpu": "AutocastCPU", "cuda": "AutocastCUDA", DEVICE_TYPE: AUTOCAST}
_libraries: dict[str, Any] = {}
"""An operator's autocast rules last as long as the library that holds them."""
_defined: set[str] = set()


def is_wave_operator(name: str) -> bool:
    """Whether `library.operator` runs as WAVE kernels."""
    return name.startswith("wave.") or name in _defined


def custom_op(
    name: str,
    *,
    forward: Callable[..., object],
    backward: Callable[..., object] | None = None,
    autocast: Autocast = None,
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Makes kernels the operator `name`, which has the form `"library::operator"`.

    It decorates an annotated function that takes the operator's arguments, and returns its results, allocated and
    not yet computed. A kernel may be any function that launches some. Its parameters are given by name:

    - `forward` takes any of the arguments. Its other parameters without defaults are the results, in order.
    - `backward` takes any arguments and results, `grad_R` for the gradient of a result `R`, and `grad_A`, full of
      zeros, for each argument `A` whose gradient it computes. Without it, `forward` is differentiated.
    - `autocast`: the type that floats are cast to under `torch.autocast`, or `"lower"` for the one that it selects.
    """
    if not (autocast in (None, "lower") or isinstance(autocast, torch.dtype)):
        raise ValueError(f"autocast must be a torch.dtype, 'lower' or None, not {autocast!r}")
    if not isinstance(name, str) or name.count("::") != 1:
        raise ValueError(f"an operator's name has the form 'library::operator', unlike {name!r}")

    def define(allocate: Callable[..., Any]) -> Callable[..., Any]:
        operator = _Operator(name, allocate, forward)
        if kernel := backward or _derived_backward(operator):
            _Gradient(operator, kernel)
        set_autocast(name, autocast)
        _defined.update(name.replace("::", ".") + suffix for suffix in ("", "_backward"))
        definition: Callable[..., Any] = operator.definition
        return definition

    return define


class _Operator:
    """The forward kernel."""

    def __init__(self, name: str, allocate: Callable[..., Any], kernel: Callable[..., object]) -> None:
        self.name, self.allocate, self.kernel = name, allocate, kernel
        self.signature = inspect.signature(allocate)
        self.inputs = list(self.signature.parameters)
        schema = torch.library.infer_schema(allocate, mutates_args=())
        self.schema = torch._C.parse_schema(name + schema)
        parameters = _parameters(kernel)
        self.taken = [each for each in parameters if each in self.inputs]
        self.outputs = [each for each, required in parameters.items() if required and each not in self.inputs]
        if any(str(result.type) != "Tensor" for result in self.schema.returns):
            raise TypeError(f"{name} must be annotated to return a tensor or a tuple of them")
        if len(self.outputs) != len(self.schema.returns):
            raise TypeError(
                f"{name} returns {len(self.schema.returns)} tensors, but the parameters of its forward kernel that "
                f"are not among its arguments ({', '.join(self.inputs)}) are {self.outputs}"
            )
        self.definition = torch.library.custom_op(name, self.run, mutates_args=(), schema=schema)
        self.definition.register_fake(allocate)
        self.definition.__doc__ = allocate.__doc__

    def run(self, *arguments: Any, **keywords: Any) -> Any:
        bound = self.signature.bind(*arguments, **keywords)
        bound.apply_defaults()
        results = self.allocate(*arguments, **keywords)
        outputs = dict(zip(self.outputs, _as_tuple(results), strict=True))
        self.kernel(**{name: bound.arguments[name] for name in self.taken}, **outputs)
        return results


def _derived_backward(operator: _Operator) -> Callable[..., None] | None:
    """Runs the forward kernel again in sight of autograd. An operator that takes no tensor has no gradient."""
    tensors = [each.name for each in operator.schema.arguments if str(each.type) in _TENSORS]

    def backward(**given: Any) -> None:
        wanted = [name for name in tensors if given[name] is not None and _can_vary(given[name])]
        # Inside an operator autograd is off, and leaving inference mode is what turns it on.
        with torch.inference_mode(False), torch.enable_grad():
            arguments = {name: given[name] for name in operator.inputs}
            arguments |= {name: given[name].detach().requires_grad_() for name in wanted}
            results = zip(operator.outputs, _as_tuple(operator.run(**arguments)), strict=True)
            outputs = {name: result for name, result in results if result.requires_grad}
            seeds = [given[_GRADIENT + name] for name in outputs]
            if not outputs:
                raise RuntimeError(f"autograd cannot follow the forward kernel of {operator.name}: give it a backward")
            found = torch.autograd.grad(
                [*outputs.values()], [arguments[name] for name in wanted], seeds, allow_unused=True
            )
        for name, gradient in zip(wanted, found, strict=True):
            if gradient is not None:
                given[_GRADIENT + name].copy_(gradient)

    names = [*operator.inputs, *(_GRADIENT + name for name in (*operator.outputs, *tensors))]
    parameters = [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY) for name in dict.fromkeys(names)]
    backward.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return backward if tensors else None


def _can_vary(tensor: torch.Tensor) -> bool:
    return bool(tensor.is_floating_point() or tensor.is_complex())


class _Gradient:
    """The backward kernel, as an operator of its own, which `torch.compile` need not look into."""

    def __init__(self, operator: _Operator, kernel: Callable[..., object]) -> None:
        self.operator, self.kernel = operator, kernel
        types = {each.name: str(each.type) for each in operator.schema.arguments}
        tensors = [name for name, kind in types.items() if kind in _TENSORS]
        types |= {prefix + name: "Tensor" for name in operator.outputs for prefix in ("", _GRADIENT)}
        parameters = _parameters(kernel)
        self.differentiated = [name for name in tensors if _GRADIENT + name in parameters]
        known = [*types, *(_GRADIENT + name for name in tensors)]
        if unknown := [name for name, required in parameters.items() if required and name not in known]:
            raise TypeError(f"the backward kernel of {operator.name} takes '{unknown[0]}', not one of {known}")
        if not self.differentiated:
            wanted = " or ".join(_GRADIENT + name for name in tensors)
            raise TypeError(f"the backward kernel of {operator.name} computes no gradient: it should take {wanted}")
        self.taken = [name for name in parameters if name in types]
        # An argument that the kernel does not read still gives its gradient a shape.
        self.passed = list(dict.fromkeys(self.taken + self.differentiated))
        declared = {name: kind for kind, name in re.findall(r"([\w?\[\]]+) (\w+)[=,)]", str(operator.schema))}
        schema = "(" + ", ".join(f"{declared.get(name, 'Tensor')} {name}" for name in self.passed) + ") -> Tensor[]"
        self.definition = torch.library.custom_op(f"{operator.name}_backward", self.run, mutates_args=(), schema=schema)
        self.definition.register_fake(lambda *values: list(self.allocate(values).values()))
        operator.definition.register_autograd(self.backward, setup_context=self.save)

    def allocate(self, values: Sequence[Any]) -> dict[str, torch.Tensor]:
        given = dict(zip(self.passed, values, strict=True))
        return {name: torch.zeros_like(given[name]) for name in self.differentiated if given[name] is not None}

    def run(self, *values: Any) -> list[torch.Tensor]:
        given, gradients = dict(zip(self.passed, values, strict=True)), self.allocate(values)
        written = {_GRADIENT + name: gradients.get(name) for name in self.differentiated}
        self.kernel(**{name: given[name] for name in self.taken}, **written)
        return list(gradients.values())

    def save(self, ctx: Any, inputs: Sequence[Any], output: Any, keyword_only_inputs: Any = None) -> None:
        values = dict(zip(self.operator.inputs, inputs, strict=False), **(keyword_only_inputs or {}))
        values.update(zip(self.operator.outputs, _as_tuple(output), strict=True))
        kept = {name: values[name] for name in self.passed if name in values}
        ctx.tensors = [name for name, value in kept.items() if isinstance(value, torch.Tensor)]
        ctx.save_for_backward(*map(kept.pop, ctx.tensors))
        ctx.others, ctx.inputs = kept, self.operator.inputs[: len(inputs)]

    def backward(self, ctx: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        for name, needed in zip(ctx.inputs, ctx.needs_input_grad, strict=False):
            if needed is True and name not in self.differentiated:
                raise RuntimeError(
                    f"{self.operator.name} has no gradient for '{name}': detach it, or give the backward kernel "
                    f"the parameter {_GRADIENT}{name}"
                )
        values = dict(zip(ctx.tensors, ctx.saved_tensors, strict=True), **ctx.others)
        # Autograd's gradients may have any strides, and a kernel's launcher may want to flatten them.
        for name, gradient in zip(self.operator.outputs, gradients, strict=True):
            values[_GRADIENT + name] = gradient.contiguous()
        present = [name for name in self.differentiated if values[name] is not None]
        found = dict(zip(present, self.definition(*(values[name] for name in self.passed)), strict=True))
        return tuple(map(found.get, ctx.inputs))


def set_autocast(name: str, autocast: Autocast) -> None:
    """Makes an operator cast its floating tensors under `torch.autocast`. As there, doubles are left alone."""
    if stale := _libraries.pop(name, None):
        stale._destroy()
    if autocast is None:
        return
    space, short_name = name.split("::")
    operator = getattr(getattr(torch.ops, space), short_name)
    _libraries[name] = torch.library.Library(space, "FRAGMENT")
    for device, key in _AUTOCAST_KEYS.items():
        _libraries[name].impl(short_name, functools.partial(cast_and_run, operator, autocast, device), key)


def cast_and_run(operator: Any, autocast: Autocast, device: str, /, *arguments: Any, **keywords: Any) -> Any:
    dtype = autocast if isinstance(autocast, torch.dtype) else torch.get_autocast_dtype(device)
    with torch.autocast(device, enabled=False):
        return operator(*(_cast(argument, dtype) for argument in arguments), **keywords)


def _cast(value: Any, dtype: torch.dtype) -> Any:
    if isinstance(value, list):
        return [_cast(item, dtype) for item in value]
    is_eligible = isinstance(value, torch.Tensor) and value.is_floating_point() and value.dtype != torch.float64
    return value.to(dtype) if is_eligible else value


def _parameters(kernel: Any) -> dict[str, bool]:
    """Each parameter's name, and whether a caller must give it."""
    if isinstance(kernel, CompiledTileKernel):
        return dict.fromkeys(kernel._parameters, True)
    if isinstance(kernel, CompiledKernel):
        return dict.fromkeys(kernel.parameters, True)
    if not callable(kernel):
        raise TypeError(f"expected a kernel or a function that launches one, not {type(kernel).__name__}")
    tuned = getattr(kernel, "_tuned", ())
    parameters = inspect.signature(kernel).parameters
    return {name: each.default is each.empty for name, each in parameters.items() if name not in tuned}


def _as_tuple(results: Any) -> tuple[torch.Tensor, ...]:
    return (results,) if isinstance(results, torch.Tensor) else tuple(results)
