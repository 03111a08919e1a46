"""Runs an in-place or `out=` operator as its twin that changes nothing, and then stores the results."""

import functools
from typing import Any

import torch
from torch import Tensor

from . import memory
from .copies import copy, require_distinct_elements, resize
from .host import written_by

_FROM_OUT = "dtype", "layout", "device", "pin_memory"
_BROADCASTS_ITSELF = torch.ops.aten.addbmm_.default


@functools.cache
def functional_twin(operator: Any) -> Any:
    """It gives what the operator gives, and then the new value of each argument that the operator changes."""
    name = operator.overloadpacket.__name__
    name = name.replace("__i", "__") if name.startswith("__i") else name.removesuffix("_")
    if any(each.is_write and not isinstance(each.type, torch.TensorType) for each in operator._schema.arguments):
        return None
    is_out = any(each.is_out for each in operator._schema.arguments)

    def types(overload: Any) -> list[str]:
        kept = [each for each in overload._schema.arguments if not each.is_out]
        return [str(each.type) for each in kept if not (is_out and each.kwarg_only and each.name in _FROM_OUT)]

    for packet in (getattr(torch.ops.aten, each, None) for each in (f"{name}_functional", name)):
        for overload in (getattr(packet, each) for each in (packet.overloads() if packet else ())):
            takes_as_much = _names(operator) & set(_FROM_OUT) <= _names(overload)
            if not overload._schema.is_mutable and takes_as_much and types(overload) == types(operator):
                return overload
    return None


def _names(operator: Any) -> set[str]:
    return {each.name for each in operator._schema.arguments}


def mutate(operator: Any, run_twin: Any, /, *args: Any, **kwargs: Any) -> Any:
    schema, twin, targets = operator._schema, functional_twin(operator), written_by(operator, args, kwargs)
    outs = [kwargs.pop(each.name) for each in schema.arguments if each.is_out]
    if outs and "device" in _names(twin):
        kwargs["device"] = outs[0].device
    if outs and "dtype" in _names(twin) and (position := _position(twin, "dtype")) >= len(args):
        is_natural = isinstance(args[0], Tensor) and args[0].dtype == outs[0].dtype and args[0].is_floating_point()
        if kwargs.get("dtype") is None and twin._schema.arguments[position].kwarg_only and not is_natural:
            kwargs["dtype"] = outs[0].dtype
    if not outs:
        # A default may be the operator's alone.
        rest = [each for each in schema.arguments[len(args) :] if not each.kwarg_only]
        args = *args, *(each.default_value for each in rest)
    found = run_twin(*args, **kwargs)
    results = list(found) if isinstance(found, tuple) else [found]
    own, values = results[: -len(targets)], results[-len(targets) :]
    if len(outs) not in (0, len(targets)):
        values = values[len(outs) :] + values[: len(outs)]
    for target, value in zip(targets, values, strict=True):
        _store(target, value, operator is _BROADCASTS_ITSELF or any(target is each for each in outs))
    given = own or outs or targets[: len(schema.returns)]
    return given[0] if len(given) == 1 else tuple(given) or None


def _position(operator: Any, name: str) -> int:
    return [each.name for each in operator._schema.arguments].index(name)


def _store(target: Tensor, value: Tensor, may_resize: bool) -> None:
    if not torch.can_cast(value.dtype, target.dtype):
        raise RuntimeError(f"result type {value.dtype} can't be cast to the desired output type {target.dtype}")
    if may_resize:
        resize(target, value.shape)
    if target.shape != value.shape:
        raise RuntimeError(f"output with shape {list(target.shape)} doesn't match the shape {list(value.shape)}")
    require_distinct_elements(target)
    if not (memory.is_on_device(target) and memory.is_on_device(value) and memory.take_over(target, value)):
        copy(target, value)
