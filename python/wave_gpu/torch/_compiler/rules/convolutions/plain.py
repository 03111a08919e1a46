"""Convolutions that are plain matrix products, and so take epilogues. Each function gives the sums, or `None`."""

import math
from dataclasses import replace

from ...builder import Builder, Term
from ...expr import Expr, Index, contiguous, unflatten, where
from ...sizes import hint
from ...tensors import View
from ..movement import clamped
from .general import Convolution
from .kernels import by_pixels, is_channels_last, merged

_FEW_CHANNELS = 16
"""With fewer, a tap cannot fill the depth of a matrix instruction."""
_MOST_GROWTH = 4
"""How many times the image or the features a copy of the patches may be."""
_MOST_PATCHES = 2**30
_ROW_ALIGNMENT = 8


def _is_pointwise(convolution: Convolution) -> bool:
    is_single = all(each == 1 for each in (convolution.groups, *convolution.weights[2:], *convolution.strides))
    return (
        is_single
        and all(each == 0 for each in convolution.padding)
        and convolution.image[2:] == convolution.features[2:]
    )


def _suits_patches(convolution: Convolution) -> bool:
    size = math.prod(convolution.features) // convolution.features[1] * math.prod(convolution.weights[1:])
    is_small = any(size <= _MOST_GROWTH * math.prod(each) for each in (convolution.image, convolution.features))
    return convolution.groups == 1 and convolution.image[1] < _FEW_CHANNELS and is_small and size <= _MOST_PATCHES


def _pixel_rows(build: Builder, view: View) -> View:
    rows = merged(by_pixels(build, view, must_be_dense=True), 0, view.rank - 1)
    assert rows is not None
    return rows


class _Patches:
    """A row for each place in the features, of what its taps see. Rows are aligned, and in the image's order."""

    def __init__(self, build: Builder, convolution: Convolution, image: View) -> None:
        self.build, self.convolution, self.image = build, convolution, build.in_memory(image)
        spatial = list(range(2, image.rank))
        self.axes = [*spatial, 1] if is_channels_last(image.shape, image.strides) else [1, *spatial]
        self.sizes = [convolution.weights[axis] for axis in self.axes]

    def _matrix(self, rows: tuple[int, ...], view: View, element: Term) -> View:
        depth = math.prod(self.sizes)

        def at(indices: list[Index]) -> Expr:
            tap = dict(zip(self.axes, unflatten(indices[-1], self.sizes), strict=True))
            return element(indices[:-1], [tap[axis] for axis in sorted(tap)])

        pitch = (depth + _ROW_ALIGNMENT - 1) // _ROW_ALIGNMENT * _ROW_ALIGNMENT
        storage = self.build.in_memory(self.build.tensor((*rows, pitch), view.dtype, at)).storage
        return View(storage, (math.prod(rows), depth), (pitch, 1))

    def of_image(self) -> View:
        convolution, image = self.convolution, self.image

        def pixel(place: list[Index], tap: list[Index]) -> Expr:
            steps = zip(place[1:], tap[1:], convolution.strides, convolution.dilation, convolution.padding, strict=True)
            at = [index * stride + offset * spacing - padding for index, offset, stride, spacing, padding in steps]
            at, is_inside = clamped(at, image.shape[2:])
            return where(is_inside, image.at([place[0], tap[0], *at]), 0)

        return self._matrix((image.shape[0], *convolution.features[2:]), image, pixel)

    def of_weights(self, weights: View) -> View:
        return self._matrix(weights.shape[:1], weights, lambda which, tap: weights.at([*which, *tap]))

    def as_weights(self, sums: View) -> View:
        strides = dict(zip(self.axes, contiguous(self.sizes), strict=True))
        return View(
            sums.storage, self.convolution.weights, (math.prod(self.sizes), *map(strides.__getitem__, sorted(strides)))
        )


def _product(build: Builder, rows: View, columns: View) -> View:
    """Of two matrices that have their depth last. The second may have a batch before it."""
    batch, depth = columns.shape[0] if columns.rank == 3 else 1, rows.shape[-1]
    return build.product(
        rows.dtype,
        (batch, rows.shape[0], columns.shape[-2], depth),
        lambda _, row, k: rows.at([row, k]),
        lambda sample, column, k: columns.at([sample, column, k]),
        inner=1 if rows.strides[1] == 1 else rows.shape[0] * columns.shape[-2],
    )


def convolved(
    build: Builder, convolution: Convolution, x: View, weights: View, is_back: bool, is_last: bool
) -> View | None:
    shape = convolution.image if is_back else convolution.features
    area = math.prod(shape[2:])
    if _is_pointwise(convolution):
        filters = replace(build.in_memory(weights), shape=weights.shape[:2], strides=weights.strides[:2])
        filters = filters.permuted([1, 0]) if is_back else filters
        # Only the faster form needs a guard: the other serves any area.
        is_aligned = not is_last and hint(area) % _ROW_ALIGNMENT == 0 and area % _ROW_ALIGNMENT == 0
        if is_aligned and (planes := merged(build.in_memory(x), 2, x.rank)):
            return View(_product(build, filters, planes.permuted([0, 2, 1])).storage, shape, contiguous(shape))
        pixels = _pixel_rows(build, x)
    elif not is_back and _suits_patches(convolution):
        patches = _Patches(build, convolution, x)
        pixels, filters = patches.of_image(), patches.of_weights(weights)
    else:
        return None
    if is_last:
        stored = (shape[0], *shape[2:], shape[1])
        sums = View(_product(build, pixels, filters).storage, stored, contiguous(stored))
        return sums.permuted([0, x.rank - 1, *range(1, x.rank - 1)])
    samples = replace(
        pixels, shape=(shape[0], area, pixels.shape[1]), strides=(area * pixels.strides[0], *pixels.strides)
    )
    return View(_product(build, filters, samples).storage, shape, contiguous(shape))


def weight_gradient(build: Builder, convolution: Convolution, image: View, features: View) -> View | None:
    is_pointwise, patches = _is_pointwise(convolution), _Patches(build, convolution, image)
    if not (is_pointwise or _suits_patches(convolution)):
        return None
    gradient = _pixel_rows(build, features)
    pixels = _pixel_rows(build, image) if is_pointwise else patches.of_image()
    return patches.as_weights(_product(build, gradient.permuted([1, 0]), pixels.permuted([1, 0])))
