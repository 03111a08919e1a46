"""Keeps a reproducible function from running operators in eager PyTorch.

A backend is given graphs, and never hears of what Dynamo runs between them or in a frame that it skips. So a dispatch
mode watches the whole call, and refuses each operator that computes.
"""

import contextlib
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from ._custom import is_wave_operator
from ._device.memory import DEVICE_TYPE
from ._mode import level
from ._report import FallbackError

_ONLY_MOVE = frozenset(
    """_local_scalar_dense _to_copy _unsafe_view cat clone copy_ empty empty_like empty_strided fill_ full full_like
    is_pinned is_same_size lift_fresh_copy new_empty new_empty_strided new_full new_ones new_zeros nonzero ones
    ones_like record_stream scalar_tensor zero_ zeros zeros_like""".split()
)
"""With views, what PyTorch's own wrappers, optimisers and `DistributedDataParallel` need around a graph.
`nonzero` always breaks one, and is exact."""


class _Watch(TorchDispatchMode):  # type: ignore[misc]
    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        # Under `DistributedDataParallel`, Dynamo leaves the mode on while it traces.
        is_ours = level.get() and any(map(_is_resident, tree_leaves((args, kwargs))))
        if not (is_ours or _is_allowed(func, args)) and torch._guards.CompileContext.try_get() is None:
            raise FallbackError(
                f'{func.overloadpacket} would run in PyTorch, which "reproducible": True forbids. It is in no graph: '
                "fullgraph=True shows why Dynamo left it out. On the wave device, wave_gpu.torch.reproducible() runs it"
            )
        return func(*args, **(kwargs or {}))


def _is_resident(value: Any) -> bool:
    place = value.device if isinstance(value, torch.Tensor) else value
    return isinstance(place, torch.device) and place.type == DEVICE_TYPE


def _is_allowed(operator: Any, args: Sequence[Any]) -> bool:
    name = str(operator.overloadpacket)
    space, _, short = name.partition(".")
    if space == "wave":
        parameters = (each.name for each in operator._schema.arguments)
        return bool(dict(zip(parameters, args, strict=False)).get("reproducible", True))
    if space != "aten":
        return space in ("profiler", "prim", "c10d") or is_wave_operator(name)
    # Autograd adds up the gradients of several graphs, and one addition rounds alike everywhere.
    is_gathering = short in ("add", "add_") and torch._C._current_graph_task_id() >= 0
    return operator.is_view or torch.Tag.inplace_view in operator.tags or short in _ONLY_MOVE or is_gathering


def _context(settings: Mapping[str, Any]) -> contextlib.AbstractContextManager[Any]:
    return _Watch() if settings.get("options", {}).get("reproducible") else contextlib.nullcontext()


def watch_calls_of(backend: Callable[..., Any]) -> None:
    """Dynamo enters a backend's `backend_ctx_ctor` around each call, but `torch.compile` hides it behind a wrapper.

    The entry point imports WAVE while the first wrapper is being built, so it is too late to extend its `__init__`.
    """
    wrapper_type: Any = torch._TorchCompileWrapper
    assign = wrapper_type.__setattr__

    def assign_with_context(wrapper: Any, name: str, value: Any) -> None:
        assign(wrapper, name, value)
        if name == "kwargs" and getattr(wrapper, "compiler_fn", None) is backend:
            assign(wrapper, "backend_ctx_ctor", functools.partial(_context, value))

    wrapper_type.__setattr__ = assign_with_context
