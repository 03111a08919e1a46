"""Convolutions and their gradients. Each of the three directions takes the first form that suits it.

| Form | Suits |
|---|---|
| A stencil | Depthwise and narrow groups |
| A plain product | Filters of one tap; images with so few channels that their patches are worth copying |
| Implicit GEMM | The rest, except going back with both a stride and a dilation |
| The general form | Whatever is left, integers, and reproducible mode, whose sums may not depend on strides |
"""

from typing import Any

from ...builder import Builder
from ...expr import FLOATS, widened
from ...tensors import View
from ..products import finished
from ..table import rule
from . import kernels, plain
from .general import Convolution


def _is_general(build: Builder, *operands: View | None) -> bool:
    first, *others = {each.dtype for each in operands if each is not None}
    return bool(build.reproducible) or first not in FLOATS or bool(others)


def _convolved(
    build: Builder, convolution: Convolution, x: View, weights: View, bias: View | None, is_back: bool, like: Any
) -> View:
    is_last, sums = kernels.is_channels_last(like.shape, like.stride()), None
    if not _is_general(build, x, weights, bias):
        if kernels.suits_stencil(convolution):
            return kernels.by_stencil(build, convolution, x, weights, bias, is_back, is_last)
        sums = plain.convolved(build, convolution, x, weights, is_back, is_last)
        if sums is None and kernels.suits_implicit(convolution, is_back):
            return kernels.by_implicit(build, convolution, x, weights, bias, is_back, is_last)
    method = convolution.to_image if is_back else convolution.to_features
    total = sums or method(build, build.in_memory(x), build.in_memory(weights))
    return finished(build, total.at if bias is None else lambda at: total.at(at) + bias.at([at[1]]), like)


def _weight_gradient(build: Builder, convolution: Convolution, image: View, features: View, like: Any) -> View:
    is_last, sums = kernels.is_channels_last(like.shape, like.stride()), None
    if not _is_general(build, image, features):
        if kernels.suits_stencil(convolution):
            return finished(build, kernels.gradient_by_stencil(build, convolution, image, features).at, like)
        sums = plain.weight_gradient(build, convolution, image, features)
        if sums is None and kernels.suits_implicit(convolution, False):
            return kernels.gradient_by_implicit(build, convolution, image, features, is_last)
    total = sums or convolution.to_weights(build, build.in_memory(image), build.in_memory(features))
    return finished(build, total.at, like)


@rule("convolution")
def _convolve(build: Builder, x: View, weights: View, bias: View | None, *settings: Any) -> View:
    *geometry, is_transposed, _, groups = settings
    image, features = (build.shape, x.shape) if is_transposed else (x.shape, build.shape)
    convolution = Convolution.of((image, weights.shape, features), geometry, groups)
    return _convolved(build, convolution, x, weights, bias, is_transposed, build.expected)


@rule("convolution_backward")
def _convolve_back(build: Builder, gradient: View, x: View, weights: View, _: Any, *settings: Any) -> list[View | None]:
    *geometry, is_transposed, _, groups, _ = settings
    image, features = (gradient, x) if is_transposed else (x, gradient)
    convolution = Convolution.of((image.shape, weights.shape, features.shape), geometry, groups)
    of_x, of_weights, of_bias = build.expected
    results: list[View | None] = [None, None, None]
    build.in_memory(gradient)
    if of_x is not None:
        results[0] = _convolved(build, convolution, gradient, weights, None, not is_transposed, of_x)
    if of_weights is not None:
        results[1] = _weight_gradient(build, convolution, image, features, of_weights)
    if of_bias is not None:
        axes = [0, *range(2, x.rank)]
        results[2] = build.reduced("add", gradient, axes, widened(x.dtype)).without(axes)
    return results
