"""Runs an operator in PyTorch, on copies of its tensors, and notes that in the report."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

from .. import _report
from .._compiler.lowering import is_draw, name_of
from .._mode import level
from .memory import DEVICE_TYPE, is_on_device


def written_by(operator: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any]:
    """The arguments that the operator's schema says it changes."""
    parameters = enumerate(operator._schema.arguments)
    return [args[at] if at < len(args) else kwargs.get(each.name) for at, each in parameters if each.is_write]


class _Trip:
    def __init__(self) -> None:
        self.copies: dict[int, Tensor] = {}
        self.originals: dict[int, Tensor] = {}
        """By their copies, those that have been written back."""

    def down(self, value: Any) -> Any:
        if isinstance(value, torch.device) and value.type == DEVICE_TYPE:
            return torch.device("cpu")
        if is_on_device(value) and id(value) not in self.copies:
            self.copies[id(value)] = value.cpu()
        return self.copies.get(id(value), value)

    def write_back(self, written: Any) -> None:
        for tensor in filter(is_on_device, tree_leaves(written)):
            copy = self.copies[id(tensor)]
            self.originals[id(copy)] = tensor.resize_(copy.shape).copy_(copy)

    def up(self, result: Tensor) -> Tensor:
        if result.layout != torch.strided:
            raise NotImplementedError("the wave device has no sparse tensors")
        return self.originals[id(result)] if id(result) in self.originals else result.to(DEVICE_TYPE)


def _holds_floats(value: Any) -> bool:
    return isinstance(value, Tensor) and bool(value.is_floating_point() or value.is_complex())


def through_host(operator: Any, reason: str, /, *args: Any, **kwargs: Any) -> Any:
    trip = _Trip()
    try:
        results = operator(*tree_map(trip.down, args), **tree_map(trip.down, kwargs))
    except RuntimeError as error:
        if "DefaultCPUAllocator" in str(error):
            raise torch.OutOfMemoryError(f"{name_of(operator)} runs on the host ({reason}): {error}") from None
        raise
    if level.get() and (is_draw(operator) or any(map(_holds_floats, tree_leaves((args, kwargs, results))))):
        raise _report.FallbackError(
            f"{name_of(operator)} would run in PyTorch ({reason}), which wave_gpu.torch.reproducible() forbids"
        )
    _report.note_host_operator(name_of(operator), reason)
    # The schemas of batch norm do not say that it changes these.
    named = zip(operator._schema.arguments, args, strict=False)
    statistics = [each for parameter, each in named if parameter.name in ("running_mean", "running_var")]
    trip.write_back([written_by(operator, args, kwargs), statistics])
    return tree_map_only(Tensor, trip.up, results)


def collective(operator: Any) -> Callable[..., Any]:
    """One of `torch.distributed`'s, which has finished when it returns."""
    from torch._C._distributed_c10d import Work, _create_work_from_future

    def run(*args: Any) -> Any:
        trip = _Trip()
        results = operator(*tree_map(trip.down, args))
        *tensors, work = results if isinstance(results, tuple) else (results,)
        if (pending := Work.unbox(work)) is not None:
            pending.wait()
        if operator is not torch.ops.c10d.barrier.default:
            _report.note_host_operator(name_of(operator), "processes exchange tensors through the host")
            # These schemas do not say what they write.
            named = zip(operator._schema.arguments, args, strict=False)
            trip.write_back([each for parameter, each in named if not parameter.name.startswith("input")])
        tensors = tree_map_only(Tensor, trip.up, tensors)
        done = torch.futures.Future()
        done.set_result(tree_leaves(tensors))
        work = _create_work_from_future(done).boxed()
        return (*tensors, work) if tensors else work

    return run
