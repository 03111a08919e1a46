"""The operators, and a seeded choice of their samples."""

import copy
import random
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_flatten, tree_leaves, tree_map_only, tree_unflatten

from .verdicts import Settings

OPERATORS = {each.full_name: each for each in op_db}


def _unseeded(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    return function(*args, **kwargs)


# The database seeds the generator around a random operator, which Dynamo cannot trace.
for _name, _module in list(sys.modules.items()):
    if _name.startswith("torch.testing._internal") and "wrapper_set_seed" in vars(_module):
        vars(_module)["wrapper_set_seed"] = _unseeded


@dataclass(frozen=True)
class Sample:
    label: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    def detached(self) -> "Sample":
        return Sample(self.label, *tree_map_only(torch.Tensor, torch.Tensor.detach, (self.args, self.kwargs)))

    def copied(self, as_double: bool = False, on_wave: bool = False) -> tuple[Any, Any]:
        """Arguments that share no memory with these, and have their strides and offsets."""
        leaves, structure = tree_flatten((self.args, self.kwargs))
        tensors = {id(each): each for each in leaves if isinstance(each, torch.Tensor)}
        copies = copy.deepcopy({key: each.detach() for key, each in tensors.items()})
        for key, each in copies.items():
            each = each.double() if as_double and each.is_floating_point() else each
            copies[key] = (_moved(each) if on_wave else each).requires_grad_(tensors[key].requires_grad)
        args, kwargs = tree_unflatten([copies.get(id(each), each) for each in leaves], structure)
        return args, kwargs | ({"device": "wave"} if on_wave and "device" in kwargs else {})


def _moved(tensor: torch.Tensor) -> torch.Tensor:
    if tensor.is_conj() or tensor.is_neg():
        return tensor.to("wave")
    storage = tensor.untyped_storage().to(device=torch.device("wave", 0))
    return tensor.new_empty(0, device="wave").set_(storage, tensor.storage_offset(), tensor.shape, tensor.stride())


def samples(name: str, settings: Settings) -> list[Sample]:
    """All of them, in a seeded order. An operator that lacks the chosen type gets the first that it has of a few."""
    operator, device = OPERATORS[name], settings.reference
    choices = getattr(torch, settings.dtype), torch.float32, torch.int64, torch.bfloat16, torch.complex64
    dtype = next((each for each in choices if each in operator.supported_dtypes(device)), None)
    if dtype is None:
        return []
    has_gradient = operator.supports_autograd and dtype in operator.supported_backward_dtypes(device)
    torch.manual_seed(settings.seed)
    return _shuffled("sample", operator.sample_inputs(device, dtype, requires_grad=has_gradient), name, settings)


def refused_samples(name: str, settings: Settings) -> list[Sample]:
    """Those that eager should refuse, less any with `out=`: tracing replaces that, so its overlaps do no harm."""
    operator = OPERATORS[name]
    torch.manual_seed(settings.seed)
    given = (
        [each.sample_input for each in operator.error_inputs(settings.reference)] if operator.error_inputs_func else []
    )
    return [each for each in _shuffled("refusal", given, name, settings) if "out" not in each.kwargs]


def _shuffled(kind: str, given: Iterable[Any], name: str, settings: Settings) -> list[Sample]:
    found = []
    for number, each in enumerate(given):
        args = each.input, *each.args
        described = [list(x.shape) if isinstance(x, torch.Tensor) else x for x in tree_leaves((args, each.kwargs))]
        found.append(Sample(f"{kind} {number} {described!s:.120}", args, each.kwargs))
    random.Random(f"{settings.seed} {name}").shuffle(found)
    return found
