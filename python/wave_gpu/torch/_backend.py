"""The backend of `torch.compile`."""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from importlib.metadata import entry_points
from typing import Any

import torch

from ._eager import watch_calls_of

NAME = "wave"


def backend(
    graph: Any, inputs: Sequence[Any], *, options: Mapping[str, Any] | None = None, mode: str | None = None
) -> Callable[..., Any]:
    """What `torch.compile(model, backend="wave")` calls with each graph that it captures."""
    # These take seconds to import, which a program that compiles nothing is spared.
    from torch._dynamo.backends.common import aot_autograd
    from torch._functorch.partitioners import min_cut_rematerialization_partition

    from ._attention import fused_attention
    from ._captured import prepare
    from ._decompositions import decompositions
    from ._graph import Graph, Options

    given, known = dict(options or {}), [each.name for each in dataclasses.fields(Options)]
    if mode is not None:
        raise ValueError(f"the wave backend has no mode {mode!r}; its options are {', '.join(known)}")
    for name, value in given.items():
        if name not in known:
            raise ValueError(f"{name!r} is not an option of the wave backend; they are {', '.join(known)}")
        if not isinstance(value, bool):
            raise TypeError(f"the option {name!r} must be True or False, not {value!r}")
    if given.get("reproducible"):
        for name in ("fallback", "fast_math"):
            if given.setdefault(name, False):
                raise ValueError(f"the options 'reproducible' and {name!r} cannot both be true")

    def compiler(kind: str, module: Any, _: Sequence[Any]) -> Graph:
        return Graph(module, kind, Options(**given))

    trace = aot_autograd(
        fw_compiler=functools.partial(compiler, "forward"),
        bw_compiler=functools.partial(compiler, "backward"),
        inference_compiler=functools.partial(compiler, "inference"),
        decompositions=decompositions(),
        partition_fn=min_cut_rematerialization_partition,
    )
    prepare(graph)
    with fused_attention():
        compiled: Callable[..., Any] = trace(graph, inputs)
    return compiled


def register() -> None:
    watch_calls_of(backend)
    # A source tree has no entry point to be found by.
    if not entry_points(group="torch_dynamo_backends", name=NAME):
        torch._dynamo.register_backend(backend, name=NAME)
