"""Sends PyTorch's attention to the fused kernels of `wave_gpu.ops` while a graph is traced, whoever calls it."""

import contextlib
import functools
import inspect
import operator
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch.fx import Node
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._python_dispatch import is_traceable_wrapper_subclass
from torch.utils._pytree import tree_leaves

from ._mode import COMPOSITE, level, traced_as
from ._operators import call

_THEIRS = torch.ops.aten.scaled_dot_product_attention.default
_MOST_AXES = 7
_HEADS_INSIDE = 0, 2, 1, 3
_PADDING_MASK = 1
"""The `mask_type` of a mask that has a row for each sequence of the batch."""


@contextlib.contextmanager
def fused_attention() -> Iterator[None]:
    # Any attention that is left takes its plain form, since PyTorch's fused one is another operator on each device.
    with traced_as(_THEIRS, any_attention), sdpa_kernel(SDPBackend.MATH):
        yield


def redirect_attention(module: torch.fx.GraphModule) -> None:
    """Changes the calls that would not reach `scaled_dot_product_attention`, or whose layout matters."""

    def calls(target: Any) -> list[Node]:
        nodes = module.graph.find_nodes(op="call_function", target=target)
        return [
            node
            for node in nodes
            if "example_value" in node.meta and _is_plain(tree_leaves(node.meta["example_value"])[0])
        ]

    for node in calls(functional.scaled_dot_product_attention):
        node.target, node.kwargs = _laid_out_attention, {**node.kwargs, "order": _order_of_axes(node)}
    for node in filter(_ignores_weights, calls(functional.multi_head_attention_forward)):
        arguments = inspect.signature(node.target).bind(*node.args, **node.kwargs).arguments
        if arguments.get("need_weights", True):
            # With weights, the mask is used and `is_causal` is not.
            node.args, node.kwargs = (), {**arguments, "need_weights": False, "is_causal": False}
    for node in filter(_ignores_weights, calls(torch._native_multi_head_attention)):
        node.target = self_attention
    for node in calls(torch._transformer_encoder_layer_fwd):
        node.target = encoder_layer
    module.recompile()


def _order_of_axes(node: Node) -> tuple[int, ...]:
    """An order in memory, outermost first, under which every view that was traced of the result is still one."""
    example = node.meta["example_value"]
    if example.dim() == 4 and all(map(_swaps_heads, node.users)):
        return _HEADS_INSIDE
    return tuple(example.dim_order())


def _swaps_heads(node: Node) -> bool:
    name, axes = getattr(node.target, "__name__", node.target), node.args[1:]
    if name == "permute":
        return axes in (_HEADS_INSIDE, (_HEADS_INSIDE,), (list(_HEADS_INSIDE),))
    return name == "transpose" and axes in ((1, 2), (2, 1), (-3, -2), (-2, -3))


def _ignores_weights(node: Node) -> bool:
    def is_of_result(user: Node) -> bool:
        return user.target is operator.getitem and (user.args[1] == 0 or not user.users)

    return all(map(is_of_result, node.users))


def _laid_out_attention(
    query: Tensor, key: Tensor, value: Tensor, *arguments: Any, order: tuple[int, ...], **keywords: Any
) -> Tensor:
    if len(order) == 4 and order.index(2) < order.index(1) and _can_fuse(query, key, value):
        result = _fused(query.dim() == key.dim() == value.dim(), query, key, value, *arguments, **keywords)
    else:
        result = functional.scaled_dot_product_attention(query, key, value, *arguments, **keywords)
    return result.permute(order).contiguous().permute([order.index(axis) for axis in range(len(order))])


def any_attention(*arguments: Any, **keywords: Any) -> Tensor:
    """`scaled_dot_product_attention`, fused if it can be."""
    if _can_fuse(*arguments[:3]):
        return _fused(False, *arguments, **keywords)
    plain: Tensor = _THEIRS._op_dk(COMPOSITE, *arguments, **keywords)
    return plain


def _can_fuse(query: Tensor, key: Tensor, value: Tensor) -> bool:
    if not all(_is_plain(each) and each.dim() <= _MOST_AXES and each.numel() > 0 for each in (query, key, value)):
        return False
    return bool(key.shape[-3:-2] == value.shape[-3:-2])


def _is_plain(x: Tensor) -> bool:
    return x.is_floating_point() and not (x.is_nested or is_traceable_wrapper_subclass(x))


def _fused(
    joins_heads: bool,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    seed = _seed(query.device) if dropout_p else None
    settings = is_causal, None if scale is None else float(scale), enable_gqa, float(dropout_p), level.get()
    return call("attention", None, (query, key, value, attn_mask, seed, *settings, joins_heads))


def _seed(device: torch.device) -> Tensor:
    """48 bits, drawn in the graph, so that they are saved or drawn again just as any dropout's mask is."""
    high, low = ((torch.rand((), dtype=torch.float32, device=device) * 2**24).long() for _ in range(2))
    return high * 2**24 + low


def self_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    width: int,
    heads: int,
    in_weight: Tensor,
    in_bias: Tensor,
    out_weight: Tensor,
    out_bias: Tensor,
    mask: Tensor | None = None,
    need_weights: bool = True,
    average_attn_weights: bool = True,
    mask_type: int | None = None,
) -> tuple[Tensor, None]:
    """The operator that `nn.MultiheadAttention` calls for inference, without its weights."""
    if query is key is value:
        projected = functional.linear(query, in_weight, in_bias).chunk(3, -1)
    else:
        projected = tuple(map(functional.linear, (query, key, value), in_weight.chunk(3), in_bias.chunk(3)))
    if mask is not None:
        # That operator hides a key wherever its mask is not zero.
        mask = (mask[:, None, None] if mask_type == _PADDING_MASK else mask) == 0
    q, k, v = (each.unflatten(-1, (heads, width // heads)).transpose(1, 2) for each in projected)
    mixed = _laid_out_attention(q, k, v, mask, order=_HEADS_INSIDE)
    return functional.linear(mixed.transpose(1, 2).flatten(2), out_weight, out_bias), None


def encoder_layer(x: Tensor, width: int, heads: int, *rest: Any) -> Tensor:
    """The operator that `nn.TransformerEncoderLayer` calls for inference."""
    projections, (uses_gelu, is_norm_first, eps), norms, dense = rest[:4], rest[4:7], rest[7:11], rest[11:15]
    masking = dict(zip(("mask", "mask_type"), rest[15:], strict=False))

    def attend(x: Tensor) -> Tensor:
        return self_attention(x, x, x, width, heads, *projections, **masking)[0]

    def feed(x: Tensor) -> Tensor:
        hidden = functional.linear(x, *dense[:2])
        return functional.linear(functional.gelu(hidden) if uses_gelu else hidden.relu(), *dense[2:])

    for branch, (weight, bias) in (attend, norms[:2]), (feed, norms[2:]):
        norm = functools.partial(functional.layer_norm, normalized_shape=(width,), weight=weight, bias=bias, eps=eps)
        change = branch(norm(x) if is_norm_first else x)
        x = x.to(change.dtype) + change
        x = x if is_norm_first else norm(x)
    return x
