"""PyTorch's own definitions, where they end in operators that have rules."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch._decomp import get_decompositions

_FOR_ANY_TYPE = """
    _batch_norm_no_update _batch_norm_with_update _batch_norm_with_update_functional _chunk_cat _euclidean_dist
    _fused_rms_norm _fused_rms_norm_backward _log_softmax_backward_data _native_batch_norm_legit
    _native_batch_norm_legit_functional _native_batch_norm_legit_no_training _prelu_kernel _prelu_kernel_backward
    _softmax_backward_data _unsafe_masked_index _unsafe_masked_index_put_accumulate _upsample_nearest_exact1d
    _upsample_nearest_exact2d _upsample_nearest_exact3d _weight_norm_interface addcmul addr alias_copy aminmax
    batch_norm_backward binary_cross_entropy_backward binary_cross_entropy_with_logits block_diag celu channel_shuffle
    col2im count_nonzero cudnn_batch_norm cudnn_batch_norm_backward diag_embed diagonal_backward diagonal_copy dist elu
    elu_backward embedding_dense_backward expand_copy eye glu glu_backward hardshrink hardsigmoid hardsigmoid_backward
    hardswish hardswish_backward hardtanh_backward heaviside huber_loss huber_loss_backward im2col isin isneginf
    isposinf leaky_relu leaky_relu_backward lerp linalg_vector_norm log_sigmoid_backward log_sigmoid_forward logaddexp
    logit logit_backward logsumexp mish mish_backward mse_loss mse_loss_backward nan_to_num nansum narrow_copy
    native_batch_norm native_batch_norm_backward native_dropout_backward native_group_norm native_group_norm_backward
    native_layer_norm native_layer_norm_backward nll_loss2d_forward nll_loss_forward norm permute_copy pixel_shuffle
    pixel_unshuffle roll rot90 rrelu_with_noise_backward select_backward sgn sigmoid_backward silu_backward
    slice_backward smooth_l1_loss smooth_l1_loss_backward soft_margin_loss_backward softplus softplus_backward
    softshrink split_with_sizes_copy squeeze_copy stack std std_mean t_copy tanh_backward transpose_copy tril_indices
    triu_indices unbind_copy unfold_backward unfold_copy unsafe_split unsafe_split_with_sizes unsqueeze_copy
    upsample_bilinear2d upsample_linear1d upsample_nearest1d upsample_nearest2d upsample_nearest3d view_copy xlogy
"""


def _has_numbers(types: list[Any]) -> bool:
    return torch.bool not in types


def _has_one_float(types: list[Any]) -> bool:
    return len(set(types)) == 1 and bool(types[0].is_floating_point)


def _divides_floats(types: list[Any]) -> bool:
    return any(each.is_floating_point or each.is_complex for each in types[1:])


_GUARDED = {
    _has_numbers: "addmv arange dot linspace mv threshold trace vdot",
    _has_one_float: """affine_grid_generator linalg_cross mvlgamma renorm soft_margin_loss upsample_bicubic2d
        upsample_trilinear3d""",
    _divides_floats: "addcdiv",
}
"""These would take types that eager refuses. With any that fail the test, the operator is left to PyTorch."""


def _definitions(names: str) -> dict[Any, Callable[..., Any]]:
    aten = torch.ops.aten
    return dict(get_decompositions([getattr(aten, name) for name in names.split() if hasattr(aten, name)]))


def _guarded(takes: Callable[[list[Any]], bool], definition: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    types = [each.dtype for each in args if isinstance(each, torch.Tensor)]
    types += [kwargs["dtype"]] if kwargs.get("dtype") else []
    return definition(*args, **kwargs) if takes(types) else NotImplemented


def table() -> dict[Any, Callable[..., Any]]:
    found = _definitions(_FOR_ANY_TYPE)
    for takes, names in _GUARDED.items():
        found |= {operator: functools.partial(_guarded, takes, each) for operator, each in _definitions(names).items()}
    return found
