"""The operators that are rewritten as simpler ones while PyTorch traces a graph."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch._decomp import decomposition_table, get_decompositions

from ._compiler.rules.reductions import REDUCE_MEAN, REDUCE_NONE

# PyTorch's own definitions of these end in operators that have rules.
_BY_PYTORCH = """
    _batch_norm_no_update _batch_norm_with_update _batch_norm_with_update_functional _fused_rms_norm
    _fused_rms_norm_backward _log_softmax_backward_data _native_batch_norm_legit _native_batch_norm_legit_functional
    _native_batch_norm_legit_no_training _prelu_kernel _prelu_kernel_backward _softmax_backward_data
    _unsafe_masked_index _unsafe_masked_index_put_accumulate _upsample_nearest_exact1d _upsample_nearest_exact2d
    _weight_norm_interface addcdiv addcmul addmv addr alias_copy aminmax arange batch_norm_backward
    binary_cross_entropy_backward binary_cross_entropy_with_logits celu col2im count_nonzero cudnn_batch_norm
    cudnn_batch_norm_backward diag_embed diagonal_backward diagonal_copy dot elu elu_backward embedding_dense_backward
    expand_copy eye glu glu_backward hardshrink hardsigmoid hardsigmoid_backward hardswish hardswish_backward
    hardtanh_backward heaviside huber_loss huber_loss_backward im2col isneginf isposinf leaky_relu leaky_relu_backward
    lerp linalg_vector_norm linspace log_sigmoid_backward log_sigmoid_forward logaddexp logit logit_backward logsumexp
    mish mish_backward mse_loss mse_loss_backward mv nan_to_num nansum native_batch_norm native_batch_norm_backward
    native_dropout_backward native_group_norm native_group_norm_backward native_layer_norm native_layer_norm_backward
    nll_loss2d_forward nll_loss_forward norm permute_copy pixel_shuffle pixel_unshuffle reflection_pad1d
    reflection_pad1d_backward reflection_pad2d reflection_pad2d_backward replication_pad1d replication_pad2d roll
    select_backward sgn sigmoid_backward silu_backward slice_backward smooth_l1_loss smooth_l1_loss_backward softplus
    softplus_backward softshrink split_with_sizes_copy squeeze_copy stack std std_mean t_copy take tanh_backward
    threshold trace transpose_copy unfold_backward unsafe_split unsafe_split_with_sizes unsqueeze_copy
    upsample_bilinear2d upsample_linear1d upsample_nearest1d upsample_nearest2d upsample_nearest3d view_copy xlogy
"""
_FOR_EACH = "abs add clamp_max clamp_min div exp lerp mul neg pow reciprocal rsqrt sign sqrt sub"


def _nll_loss_backward(
    gradient: Any, x: Any, target: Any, weight: Any, reduction: int, ignored: int, total_weight: Any
) -> Any:
    """A comparison with each class, which fuses with what follows, in place of PyTorch's scatter."""
    axis = min(x.dim() - 1, 1)
    shape = [-1 if each == axis else 1 for each in range(x.dim())]
    classes, target = torch.arange(x.shape[axis], device=x.device).view(shape), target.unsqueeze(axis)
    if reduction == REDUCE_MEAN:
        gradient = gradient / total_weight
    elif reduction == REDUCE_NONE:
        gradient = gradient.unsqueeze(axis)
    if weight is not None:
        gradient = gradient * weight.view(shape)
    return torch.where((classes == target) & (target != ignored), -gradient, 0)


def _replication_pad_backward(gradient: Any, x: Any, widths: list[int]) -> Any:
    for count, before in enumerate(widths[::2]):
        axis = x.dim() - 1 - count
        sources = (torch.arange(gradient.shape[axis], device=x.device) - before).clamp(0, x.shape[axis] - 1)
        gradient = gradient.new_zeros(*gradient.shape[:axis], *x.shape[axis:]).index_add(axis, sources, gradient)
    return gradient


def _index_fill(x: Any, axis: int, index: Any, value: Any) -> Any:
    """PyTorch's own form ends in `index_copy`, which refuses the negative indices that this takes."""
    size = x.shape[axis] if x.dim() else 1
    theirs = decomposition_table[torch.ops.aten.index_fill.int_Scalar]
    return theirs(x, axis, torch.where(index < 0, index + size, index), value)


def _for_each(function: Callable[..., Any], *args: Any, **kwargs: Any) -> list[Any]:
    """An optimiser's operator on lists of tensors is the plain one on each."""
    count = max(len(each) for each in args if isinstance(each, list | tuple))
    columns = [each if isinstance(each, list | tuple) else [each] * count for each in args]
    return [function(*row, **kwargs) for row in zip(*columns, strict=True)]


def _list_operators() -> dict[Any, Callable[..., Any]]:
    functions = {name: getattr(torch, name) for name in _FOR_EACH.split()}
    functions |= {"maximum": torch.clamp_min, "minimum": torch.clamp_max}
    functions["addcmul"] = lambda x, a, b, value=1: x + a * b * value
    functions["addcdiv"] = lambda x, a, b, value=1: x + a / b * value
    table: dict[Any, Callable[..., Any]] = {}
    for name, function in functions.items():
        packet = getattr(torch.ops.aten, f"_foreach_{name}")
        # One form of `addcmul` and `addcdiv` holds the factors for the whole list in one tensor.
        overloads = [
            each for each in packet.overloads() if "out" not in each and (each, name[:4]) != ("Tensor", "addc")
        ]
        table |= {getattr(packet, each): functools.partial(_for_each, function) for each in overloads}
    return table


@functools.cache
def decompositions() -> dict[Any, Callable[..., Any]]:
    aten = torch.ops.aten
    table = get_decompositions([getattr(aten, name) for name in _BY_PYTORCH.split() if hasattr(aten, name)])
    own: dict[Any, Callable[..., Any]] = dict.fromkeys(
        [aten.nll_loss_backward.default, aten.nll_loss2d_backward.default], _nll_loss_backward
    )
    own |= dict.fromkeys([aten.index_fill.int_Scalar, aten.index_fill.int_Tensor], _index_fill)
    pads = [aten.replication_pad1d_backward.default, aten.replication_pad2d_backward.default]
    return {**table, **own, **dict.fromkeys(pads, _replication_pad_backward), **_list_operators()}
