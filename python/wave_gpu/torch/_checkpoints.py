"""Mends the graphs in which activation checkpointing draws random numbers again."""

from typing import Any

import torch
from torch._guards import detect_fake_mode
from torch.utils._pytree import tree_leaves
from torch.utils.checkpoint import CheckpointPolicy

from ._compiler.lowering import is_draw, name_of, seeded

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


def seed_draws(joint: Any) -> None:
    """Makes each draw of a forward and backward graph a function of one saved seed, so that a kernel can repeat it."""
    graph = joint.graph
    if not (draws := [node for node in graph.nodes if is_draw(node.target)]):
        return
    like = tree_leaves(draws[0].meta["val"])[0]
    with graph.inserting_before(draws[0]):
        options = {"dtype": torch.int64, "device": like.device}
        seed = graph.call_function(torch.ops.aten.randint.low, (-(2**63), 2**63 - 1, []), options)
    with like.fake_mode:
        seed.meta = {"val": torch.empty((), **options), "recompute": CheckpointPolicy.MUST_SAVE}
    seed.meta |= {name: each for name, each in draws[0].meta.items() if name == "partitioner_tag"}
    for stream, node in enumerate(draws):
        node.target, node.args = seeded, (seed, stream, node.target, *node.args)
    joint.recompile()
