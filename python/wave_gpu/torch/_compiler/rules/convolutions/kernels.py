"""Gives the kernels of `ops._convolution` their operands, in the layouts that they take."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from ....._dtypes import BY_NAME
from .....ops import _arrays, _results
from .....ops._convolution import implicit, stencil
from .....ops._convolution.program import Slide, Windows
from ...builder import Builder
from ...expr import Expr, Index, contiguous, widened
from ...tensors import Call, Storage, View
from .general import Convolution

_NARROW_GROUP = 8


def is_channels_last(shape: Sequence[int], strides: Sequence[int]) -> bool:
    area = (stride for size, stride in zip(shape[2:], strides[2:], strict=True) if size > 1)
    return all(strides[1] < stride for stride in area)


def suits_stencil(convolution: Convolution) -> bool:
    is_narrow = min(convolution.per_group) == 1 or max(convolution.per_group) <= _NARROW_GROUP
    first = _stencil_windows(convolution).slides[0]
    return convolution.groups > 1 and is_narrow and max(first.taps, first.stride) <= stencil.MOST_ROWS


def suits_implicit(convolution: Convolution, is_back: bool) -> bool:
    return not is_back or all(min(each.stride, each.dilation) == 1 for each in _windows(convolution).slides)


def merged(view: View, start: int, end: int) -> View | None:
    """The view with a run of its axes as one, if their strides allow it."""
    axes = [axis for axis in range(start, end) if view.shape[axis] > 1]
    pairs = itertools.pairwise(axes)
    if any(view.strides[outer] != view.strides[inner] * view.shape[inner] for outer, inner in pairs):
        return None
    shape = (*view.shape[:start], math.prod(view.shape[start:end]), *view.shape[end:])
    return replace(
        view, shape=shape, strides=(*view.strides[:start], view.strides[axes[-1]] if axes else 1, *view.strides[end:])
    )


def _moved_last(view: View) -> View:
    """With its second axis at the end."""
    return view.permuted([0, *range(2, view.rank), 1])


def _transposed(source: Any) -> list[Any]:
    out = _arrays.empty(source, source.shape, _arrays.element_type(source.dtype))
    _results.copy(source, out)
    return [out]


def by_pixels(build: Builder, view: View, must_be_dense: bool = False) -> View:
    """An image or features with its channels last and contiguous, which may take a copy."""
    view = _moved_last(build.in_memory(view))
    if (view.strides[-1] == 1 or view.shape[-1] == 1) and (not must_be_dense or merged(view, 0, view.rank - 1)):
        return view
    source = merged(view, 1, view.rank - 1) or view
    # Both gradients need the same copy.
    earlier = (call.result[0] for call in build.calls[-2:] if call.function is _transposed and call.args == [source])
    copy = next(earlier, None) or _called(build, _transposed, [source], source.shape)
    return View(copy.storage, view.shape, contiguous(view.shape))


def _called(
    build: Builder, function: Callable[..., Any], arguments: list[Any], shape: Sequence[int], dtype: str = ""
) -> View:
    """A function's row-major result, which has its first argument's type unless one is given."""
    result = View(Storage(dtype or arguments[0].dtype, math.prod(shape)), tuple(shape), contiguous(shape))
    arguments = [build.in_memory(each) if isinstance(each, View) else each for each in arguments]
    build.calls.append(Call(function, arguments, {}, [result], build.operator, on_device=True))
    return result


def _launched(
    build: Builder,
    function: Callable[..., Any],
    operands: list[View | None],
    seen: Sequence[int],
    order: Sequence[int],
    *settings: Any,
) -> Storage:
    """Runs a kernel that sees its result with the shape `seen`. `order` gives the place in memory of each axis."""
    shape = tuple(seen[order.index(place)] for place in range(len(order)))
    return _called(build, function, [*operands, shape, tuple(order), *settings], shape).storage


def _order(rank: int, channel_axes: int, is_last: bool, before: int = 1) -> list[int]:
    """For `_launched`, where the last axes are channels, and channels that are first follow `before` axes."""
    if is_last:
        return list(range(rank))
    return [*range(before), *range(before + channel_axes, rank), *range(before, before + channel_axes)]


def _as_tensor(storage: Storage, shape: tuple[int, ...], is_last: bool) -> View:
    if not is_last:
        return View(storage, shape, contiguous(shape))
    stored = (shape[0], *shape[2:], shape[1])
    return View(storage, stored, contiguous(stored)).permuted([0, len(shape) - 1, *range(1, len(shape) - 1)])


def _windows(convolution: Convolution) -> Windows:
    settings = convolution.weights[2:], convolution.strides, convolution.padding, convolution.dilation
    return Windows(tuple(Slide(*map(int, each)) for each in zip(*settings, strict=True)), convolution.groups > 1)


def _split_shape(shape: Sequence[int], axis: int, groups: int) -> tuple[int, ...]:
    return (*shape[:axis], groups, shape[axis] // groups, *shape[axis + 1 :]) if groups > 1 else tuple(shape)


def _split(view: View, axis: int, groups: int) -> View:
    """With an axis of groups before this one, if there are several."""
    axis %= view.rank
    added = (view.strides[axis] * (view.shape[axis] // groups),) if groups > 1 else ()
    strides = (*view.strides[:axis], *added, *view.strides[axis:])
    return replace(view, shape=_split_shape(view.shape, axis, groups), strides=strides)


def by_implicit(
    build: Builder, convolution: Convolution, x: View, weights: View, bias: View | None, is_back: bool, is_last: bool
) -> View:
    groups, shape = convolution.groups, convolution.image if is_back else convolution.features
    weights = _moved_last(weights)
    if weights.strides[-1] != 1:
        weights = build.tensor(weights.shape, weights.dtype, weights.at)
    operands = [_split(by_pixels(build, x), -1, groups), _split(weights, 0, groups), bias and _split(bias, 0, groups)]
    seen = _split_shape((shape[0], *shape[2:], shape[1]), x.rank - 1, groups)
    order = _order(len(seen), 1 + (groups > 1), is_last)
    storage = _launched(build, implicit.convolve, operands, seen, order, _windows(convolution), is_back)
    return _as_tensor(storage, shape, is_last)


def gradient_by_implicit(build: Builder, convolution: Convolution, image: View, features: View, is_last: bool) -> View:
    groups, shape = convolution.groups, convolution.weights
    gradient, pixels = (_split(by_pixels(build, each), -1, groups) for each in (features, image))
    seen = _split_shape((shape[0], *shape[2:], shape[1]), 0, groups)
    order = _order(len(seen), 1, is_last, 1 + (groups > 1))
    storage = _launched(build, implicit.weight_gradient, [pixels, gradient], seen, order, _windows(convolution))
    return _as_tensor(storage, shape, is_last)


def _stencil_windows(convolution: Convolution) -> Windows:
    """Samples along one axis are the rows of a single image."""
    slides = _windows(convolution).slides
    return Windows(slides if len(slides) > 1 else (Slide(1, 1, 0, 1), *slides), True)


def _stencil_operand(build: Builder, view: View, is_last: bool) -> View:
    view = by_pixels(build, view) if is_last else _moved_last(view)
    return _moved_last(view if view.rank > 3 else replace(view, shape=(1, *view.shape), strides=(1, *view.strides)))


def by_stencil(
    build: Builder, convolution: Convolution, x: View, weights: View, bias: View | None, is_back: bool, is_last: bool
) -> View:
    shape, (filters, channels) = convolution.image if is_back else convolution.features, convolution.per_group
    windows, source = _stencil_windows(convolution), _stencil_operand(build, x, is_last)

    def weight(at: list[Index]) -> Expr:
        *taps, which, channel = at[-weights.rank :]
        if is_back:
            return weights.at([channel // channels * filters + which, channel % channels, *taps])
        return weights.at([channel, which, *taps])

    is_depthwise, taps = filters == channels == 1, range(2, weights.rank)
    if is_depthwise and not (is_last and stencil.suits_vectors(windows, BY_NAME[x.dtype], is_back)):
        table = weights.permuted([*[1] * (x.rank == 3), *taps, 1, 0])
    else:
        table = build.tensor((*windows.taps, filters if is_back else channels, shape[1]), widened(x.dtype), weight)
    table = table.permuted([*range(1, table.rank), 0])
    seen = (1,) * (x.rank == 3) + (shape[0], *shape[2:], shape[1])
    order = _order(len(seen), 1, is_last, 1 + (x.rank == 3))
    storage = _launched(build, stencil.convolve, [source, table, bias], seen, order, windows, is_back)
    return _as_tensor(storage, shape, is_last)


def gradient_by_stencil(build: Builder, convolution: Convolution, image: View, features: View) -> View:
    """The sums, in a wide type."""
    windows, (filters, channels) = _stencil_windows(convolution), convolution.weights[:2]
    is_last, dtype = any(is_channels_last(each.shape, each.strides) for each in (image, features)), widened(image.dtype)
    gradient, pixels = (_stencil_operand(build, each, is_last) for each in (features, image))
    parts = stencil.parts(windows, features.size // filters, filters, channels, is_last)
    shape = (parts, filters, channels, *windows.taps)
    partial = _called(build, stencil.weight_gradient, [pixels, gradient, shape, windows, is_last], shape, dtype)
    return build.reduced("add", partial, [0], dtype).without([0, 3] if image.rank == 3 else [0])
