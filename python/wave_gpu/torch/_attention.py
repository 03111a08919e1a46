"""Puts the attention of `wave_gpu.ops`, whose scores never reach memory, in place of PyTorch's."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from ._operators import call


def substitute(graph: Any) -> None:
    """Rewrites a graph that has not yet been differentiated."""
    for module in graph.modules():
        if isinstance(module, torch.fx.GraphModule):
            for node in module.graph.find_nodes(op="call_function", target=scaled_dot_product_attention):
                node.target = wave_attention
                module.recompile()


def wave_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """`scaled_dot_product_attention`. What the fused kernels do not cover is left to its plain form."""
    inputs = [query, key, value]
    is_plain = dropout_p == 0 and (attn_mask is None or not attn_mask.requires_grad)
    if not (is_plain and all(each.dim() == 4 and each.numel() > 0 for each in inputs)):
        is_plain = False
    elif enable_gqa:
        inputs[1:] = [each.repeat_interleave(query.shape[1] // each.shape[1], 1) for each in inputs[1:]]
    if is_plain and inputs[0].shape[:2] == inputs[1].shape[:2] == inputs[2].shape[:2]:
        if not isinstance(scale, torch.SymFloat):
            return call("attention", None, (*inputs, attn_mask, is_causal, scale, False, True))
    settings: dict[str, Any] = {"scale": scale, "enable_gqa": enable_gqa}
    return scaled_dot_product_attention(query, key, value, attn_mask, dropout_p, is_causal, **settings)
