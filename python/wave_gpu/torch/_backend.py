"""The backend of `torch.compile`."""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from importlib.metadata import entry_points
from typing import Any

import torch

from ..ops._building import level_of
from ._eager import watch_calls_of
from ._mode import LINEAR, any_linear, reproducible, traced_as

NAME = "wave"
_REPLAYS = {
    "default": False,
    "lite": False,
    "max-autotune-no-cudagraphs": False,
    "max-autotune": True,
    "reduce-overhead": True,
}
"""Whether each of PyTorch's modes uses CUDA graphs."""


def backend(
    graph: Any, inputs: Sequence[Any], *, options: Mapping[str, Any] | None = None, mode: str | None = None
) -> Callable[..., Any]:
    """What `torch.compile(model, backend="wave")` calls with each graph that it captures."""
    # These take seconds to import, which a program that compiles nothing is spared.
    from torch._dynamo.backends.common import aot_autograd
    from torch._functorch.partitioners import min_cut_rematerialization_partition

    from ._attention import fused_attention
    from ._captured import prepare
    from ._checkpoints import describe_repeated_draws, seed_draws
    from ._decompositions import decompositions, exact
    from ._graph import Graph, Options

    given, known = dict(options or {}), [each.name for each in dataclasses.fields(Options)]
    if (mode := mode or "default") not in _REPLAYS:
        raise ValueError(f"{mode!r} is not a mode; they are {', '.join(_REPLAYS)}")
    for name, value in given.items():
        if name not in known:
            raise ValueError(f"{name!r} is not an option of the wave backend; they are {', '.join(known)}")
        if name != "reproducible" and not isinstance(value, bool):
            raise TypeError(f"the option {name!r} must be True or False, not {value!r}")
    exactness = given.get("reproducible", False)
    given["reproducible"] = level_of(exactness)
    if exactness:
        for name in ("fallback", "fast_math"):
            if given.setdefault(name, False):
                raise ValueError(f"the options 'reproducible' and {name!r} cannot both be true")

    def compiler(kind: str, module: Any, examples: Sequence[Any]) -> Callable[[list[Any]], Any]:
        describe_repeated_draws(module)
        compiled = Graph(module, kind, Options(**given), is_tuned=mode.startswith("max-autotune"))
        if not _REPLAYS[mode]:
            return compiled
        from ._replay import replayed

        # Sizes are among the arguments, and each set of them has a recording of its own.
        return replayed(compiled, [0 if isinstance(each, torch.SymInt) else each for each in examples])

    def partition(joint: Any, *arguments: Any, **keywords: Any) -> Any:
        if exactness:
            seed_draws(joint)
        return min_cut_rematerialization_partition(joint, *arguments, **keywords)

    trace = aot_autograd(
        fw_compiler=functools.partial(compiler, "forward"),
        bw_compiler=functools.partial(compiler, "backward"),
        inference_compiler=functools.partial(compiler, "inference"),
        decompositions=exact.table(decompositions()) if exactness else decompositions(),
        partition_fn=partition,
    )
    prepare(graph)
    with fused_attention(), reproducible(exactness), ExitStack() as stack:
        if exactness:
            stack.enter_context(traced_as(LINEAR, any_linear))
            stack.enter_context(traced_as(torch.ops.aten.rms_norm.default, exact.rms_norm))
        compiled: Callable[..., Any] = trace(graph, inputs)
    return compiled


def register() -> None:
    watch_calls_of(backend)
    # A source tree has no entry point to be found by.
    if not entry_points(group="torch_dynamo_backends", name=NAME):
        torch._dynamo.register_backend(backend, name=NAME)
