"""What must be done to a graph as Dynamo captured it, before it is differentiated and decomposed."""

from typing import Any

import torch
from torch import Tensor
from torch._dynamo.guards import GuardBuilder, install_guard
from torch._dynamo.source import TensorProperty, TensorPropertySource
from torch.nn.functional import one_hot

from ._attention import redirect_attention
from ._compiler.lowering import addresses_storage, name_of

ONLY_FLOATS = frozenset(
    """binary_cross_entropy celu cross_entropy glu hardshrink hardsigmoid hardswish huber_loss lerp log_sigmoid
    log_softmax logaddexp mish multi_margin_loss multilabel_margin_loss nll_loss prelu smooth_l1_loss softmax softmin
    softplus std var""".split()
)
"""Eager refuses integers for these, and tracing would truncate the result."""


def prepare(graph: Any) -> None:
    modules = [each for each in graph.modules() if isinstance(each, torch.fx.GraphModule)]
    for module in modules:
        redirect_attention(module)
        for node in module.graph.find_nodes(op="call_function", target=one_hot):
            node.target = checked_one_hot
            module.recompile()
    nodes = [node for module in modules for node in module.graph.nodes]
    for node in nodes:
        _refuse_truncation(node)
    if any(map(addresses_storage, nodes)):
        _guard_offsets(graph)


def _refuse_truncation(node: Any) -> None:
    result, name = node.meta.get("example_value"), name_of(node.target)
    if not node.op.startswith("call") or isinstance(node.target, torch._ops.OpOverloadPacket):
        return
    if not isinstance(result, Tensor) or result.is_floating_point() or result.is_complex():
        return
    modes = [each for each in (*node.args, *node.kwargs.values()) if isinstance(each, str)]
    blends = name == "interpolate" and result.dtype != torch.uint8 and any("nearest" not in each for each in modes)
    if blends or name in ONLY_FLOATS:
        raise RuntimeError(f"{name} is not implemented for {result.dtype}: it needs floats")


def _guard_offsets(graph: Any) -> None:
    """Tracing takes each input's offset in its storage for a constant, which Dynamo would not check."""
    for node in graph.graph.find_nodes(op="placeholder"):
        example, argument = node.meta.get("example_value"), node.meta.get("grapharg")
        if isinstance(example, Tensor) and argument is not None and isinstance(example.storage_offset(), int):
            offset = TensorPropertySource(argument.source, TensorProperty.STORAGE_OFFSET)
            install_guard(offset.make_guard(GuardBuilder.EQUALS_MATCH))


def checked_one_hot(tensor: Tensor, num_classes: int = -1) -> Tensor:
    """Traced, PyTorch's own checks its classes with a fallback or, in some versions, neither them nor their type."""
    if tensor.dtype != torch.int64:
        raise RuntimeError(f"one_hot needs a LongTensor of classes, not {tensor.dtype}")
    if num_classes <= 0:
        return one_hot(tensor, num_classes)
    classes = torch.arange(num_classes, device=tensor.device)
    return (classes.index_select(0, tensor.reshape(-1)).view(*tensor.shape, 1) == classes).long()
