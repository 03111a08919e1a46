"""Puts the attention of `wave_gpu.ops`, whose scores never reach memory, in place of PyTorch's."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from ..ops import _arrays, _attention

_HEADS_INSIDE = 0, 2, 1, 3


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
    if torch.is_autocast_enabled(query.device.type):
        dtype = torch.get_autocast_dtype(query.device.type)
        inputs = [each if each.dtype == torch.float64 else each.to(dtype) for each in inputs]
    is_plain = dropout_p == 0 and (attn_mask is None or not attn_mask.requires_grad)
    if not (is_plain and all(each.dim() == 4 and each.numel() > 0 for each in inputs)):
        is_plain = False
    elif enable_gqa:
        inputs[1:] = [each.repeat_interleave(query.shape[1] // each.shape[1], 1) for each in inputs[1:]]
    if is_plain and inputs[0].shape[:2] == inputs[1].shape[:2] == inputs[2].shape[:2]:
        if not isinstance(scale, torch.SymFloat):
            return _forward(*inputs, attn_mask, is_causal, scale)[0]
    settings: dict[str, Any] = {"scale": scale, "enable_gqa": enable_gqa}
    return scaled_dot_product_attention(query, key, value, attn_mask, dropout_p, is_causal, **settings)


def attend(q: Any, k: Any, v: Any, mask: Any, causal: bool, scale: float | None, reproducible: bool) -> Any:
    """The forward kernels, on any library's arrays. Joining the result's heads then needs no copy."""
    batch, heads, length, _ = q.shape
    out = _arrays.empty(q, (batch, length, heads, v.shape[3]), _arrays.element_type(q.dtype))
    return _attention.forward(q, k, v, mask, causal, scale, reproducible, _arrays.permute(out, _HEADS_INSIDE), True)


attend_back = _attention.backward


@torch.library.custom_op("wave::fused_attention", mutates_args=())  # type: ignore[untyped-decorator]
def _forward(
    q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, causal: bool, scale: float | None
) -> tuple[Tensor, Tensor]:
    out, logsumexp = attend(q, k, v, mask, causal, scale, False)
    return out, logsumexp


@torch.library.custom_op("wave::fused_attention_backward", mutates_args=())  # type: ignore[untyped-decorator]
def _backward(
    grad: Tensor,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Tensor | None,
    out: Tensor,
    logsumexp: Tensor,
    causal: bool,
    scale: float | None,
) -> tuple[Tensor, Tensor, Tensor]:
    of_q, of_k, of_v = attend_back(grad, q, k, v, mask, out, logsumexp, causal, scale, False)
    return of_q, of_k, of_v


def _fake_forward(q: Tensor, k: Tensor, v: Tensor, *_: Any) -> tuple[Tensor, Tensor]:
    batch, heads, length, _features = q.shape
    out = q.new_empty((batch, length, heads, v.shape[3])).permute(_HEADS_INSIDE)
    return out, q.new_empty((batch, heads, length), dtype=torch.promote_types(q.dtype, torch.float32))


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.save_for_backward(*inputs[:4], *output)
    ctx.mark_non_differentiable(output[1])
    ctx.settings = inputs[4:]


def _differentiate(ctx: Any, grad: Tensor, _: Any) -> tuple[Tensor | None, ...]:
    return *_backward(grad, *ctx.saved_tensors, *ctx.settings), None, None, None


_forward.register_fake(_fake_forward)
_backward.register_fake(lambda _, *rest: tuple(each.new_empty(each.shape) for each in rest[:3]))
_forward.register_autograd(_differentiate, setup_context=_save)
