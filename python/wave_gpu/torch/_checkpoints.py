"""Mends the graphs in which activation checkpointing draws random numbers again."""

from typing import Any

import torch
from torch._guards import detect_fake_mode

from ._compiler.lowering import name_of

_OPERATOR_AT = {"run_with_rng_state": 1, "graphsafe_run_with_rng_state": 0}


def describe_repeated_draws(module: Any) -> None:
    """PyTorch wraps each draw after it has traced the graph, and does not say what the wrapper gives."""
    for node in module.graph.nodes:
        if "val" in node.meta or (at := _OPERATOR_AT.get(name_of(node.target))) is None:
            continue
        keywords = {name: each for name, each in node.kwargs.items() if name != "rng_state"}
        (draw, *args), kwargs = torch.fx.map_arg((node.args[at:], keywords), lambda each: each.meta["val"])
        with detect_fake_mode([each.meta.get("val") for each in module.graph.nodes]):
            node.meta["val"] = draw(*args, **kwargs)
