"""Replays graphs as CUDA graphs. PyTorch's own machinery records them and manages their memory, as for Inductor."""

from collections.abc import Callable
from typing import Any

import torch
from torch._inductor.cudagraph_trees import cudagraphify_impl
from torch._inductor.utils import get_first_incompatible_cudagraph_node
from torch.utils._pytree import tree_leaves

from ._graph import Graph


def replayed(graph: Graph, inputs: list[Any]) -> Callable[[list[Any]], Any]:
    """A function that does what the graph does. It is the graph itself, if that cannot be captured."""
    nodes = graph.module.graph.nodes
    tensors = [each for each in tree_leaves([node.meta.get("val") for node in nodes]) if isinstance(each, torch.Tensor)]
    is_on_one_gpu = graph.device.type == "cuda" and all(each.device == graph.device for each in tensors)
    if not is_on_one_gpu or graph.is_sized_by_data or get_first_incompatible_cudagraph_node(graph.module):
        return graph
    if graph.kind == "backward":
        placeholders = graph.module.graph.find_nodes(op="placeholder")
        unmoving = [position for position, node in enumerate(placeholders) if not node.name.startswith("tangents")]
    else:
        unmoving = torch._guards.TracingContext.get().fw_metadata.static_input_indices
    kinds = {"is_backward": graph.kind == "backward", "is_inference": graph.kind == "inference"}
    (results,) = graph.module.graph.output_node().args
    # For the error that a use of an overwritten result raises.
    traces = [getattr(each, "stack_trace", None) for each in results]
    replay = cudagraphify_impl(graph, inputs, unmoving, device_index=graph.device.index, stack_traces=traces, **kinds)

    def run(arguments: list[Any]) -> Any:
        results = replay(arguments)
        graph.await_checks()
        return results

    vars(run)["_boxed_call"] = True
    return run
