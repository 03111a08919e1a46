"""Matrix products and convolutions. A convolution is a product whose operand is gathered as it is loaded."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..builder import Builder
from ..expr import FLOATS, TRUE, ZERO, Axis, Expr, Index, contiguous, flatten, unflatten, variable, where, widened
from ..tensors import Unsupported, View
from .elementwise import element
from .movement import clamped
from .table import rule


def _operand(build: Builder, view: View) -> View:
    """A matrix in memory. A copy that only reorders another's elements is looked through, if strides can say how."""
    storage = view.storage
    if storage.is_buffer or storage.define is None or view.size == 0:
        return view
    indices = [variable(axis, size) for axis, size in zip(Axis, view.shape, strict=False)]
    value = storage.define(flatten(indices, view.strides, view.offset))
    if value.op == "load" and value.detail.dtype == view.dtype and isinstance(address := value.args[0], Index):
        terms, offset = address.detail.terms()
        if all(term.op == "variable" and step > 0 for term, step in terms):
            strides = tuple(dict(terms).get(index.detail, 0) for index in indices)
            return _operand(build, View(value.detail, view.shape, strides, offset))
    return build.in_memory(view)


def _sums(build: Builder, a: View, b: View) -> View:
    a, b = _operand(build, a), _operand(build, b)
    (rows, depth), columns = a.shape[-2:], b.shape[-1]
    matrix = b.permuted([-1, -2]) if rows == 1 else a
    total = build.product(
        a.dtype,
        (a.shape[0] if a.rank == 3 else 1, rows, columns, depth),
        lambda batch, row, k: a.at([batch, row, k]),
        lambda batch, column, k: b.at([batch, k, column]),
        inner=rows * columns if matrix.strides[-2] < matrix.strides[-1] else 1,
    )
    return total if a.rank == 3 else total.without([0])


@rule("mm.default", "bmm.default")
def _multiply(build: Builder, a: View, b: View) -> View:
    return _finished(build, _sums(build, a, b).at)


def _finished(build: Builder, value: Any, like: Any = None) -> View:
    """A product's result is stored in its own type, and not as the wider sums."""
    return build.in_memory(build.result(value, like))


@rule("addmm.default", "baddbmm.default")
def _multiply_add(build: Builder, bias: View, a: View, b: View, beta: Any, alpha: Any) -> View:
    product, dtype = _sums(build, a, b), build.dtype

    def value(at: list[Index]) -> Expr:
        scaled = product.at(at) if alpha == 1 else product.at(at) * alpha
        return scaled if beta == 0 else scaled + (element(bias, at, dtype) * beta if beta != 1 else bias.at(at))

    return _finished(build, value)


@dataclass(frozen=True)
class _Convolution:
    """Between an image, a filter bank and features. A transposed convolution goes from features to the image."""

    image: tuple[int, ...]
    weights: tuple[int, ...]
    features: tuple[int, ...]
    strides: Sequence[int]
    padding: Sequence[int]
    dilation: Sequence[int]
    groups: int

    @classmethod
    def of(cls, shapes: Sequence[Sequence[int]], settings: Sequence[Sequence[int]], groups: int) -> "_Convolution":
        image, weights, features = map(tuple, shapes)
        if 0 in (*image, *weights, *features):
            raise Unsupported("it convolves an empty tensor")
        strides, padding, dilation = (list(each) * (len(image) - 2) if len(each) == 1 else each for each in settings)
        return cls(image, weights, features, strides, padding, dilation, groups)

    @property
    def per_group(self) -> tuple[int, int]:
        """The channels of the features, and of the image."""
        return self.weights[0] // self.groups, self.weights[1]

    def pixel(self, image: View, sample: Index, group: Index, place: Sequence[Index], tap: Index) -> Expr:
        """What a tap of the filters at a place in the features sees of the image."""
        channel, *offsets = unflatten(tap, self.weights[1:])
        steps = zip(place, offsets, self.strides, self.dilation, self.padding, strict=True)
        at = [index * stride + offset * spacing - padding for index, offset, stride, spacing, padding in steps]
        at, is_inside = clamped(at, self.image[2:])
        return where(is_inside, image.at([sample, group * self.weights[1] + channel, *at]), 0)

    def to_features(self, build: Builder, image: View, weights: View) -> View:
        filters, (samples, _, *area) = self.per_group[0], self.features
        return self._reshaped(
            self.features,
            build.product(
                image.dtype,
                (samples * self.groups, filters, math.prod(area), math.prod(self.weights[1:])),
                lambda both, row, k: weights.at([both % self.groups * filters + row, *unflatten(k, self.weights[1:])]),
                lambda both, at, k: self.pixel(image, both // self.groups, both % self.groups, unflatten(at, area), k),
                inner=filters * math.prod(area),
            ),
        )

    def to_image(self, build: Builder, features: View, weights: View) -> View:
        (filters, channels), (samples, _, *area) = self.per_group, self.image
        taps = (filters, *self.weights[2:])

        def weight(both: Index, channel: Index, k: Index) -> Expr:
            which, *offsets = unflatten(k, taps)
            return weights.at([both % self.groups * filters + which, channel, *offsets])

        def reached(both: Index, pixel: Index, k: Index) -> tuple[Expr, Expr]:
            """Whether a tap reaches a feature from this pixel, and that feature."""
            which, *offsets = unflatten(k, taps)
            place, is_hit = [], TRUE
            steps = zip(unflatten(pixel, area), offsets, self.strides, self.dilation, self.padding, strict=True)
            for index, offset, stride, spacing, padding in steps:
                distance = index + padding - offset * spacing
                place.append(distance // stride)
                is_hit &= (distance % stride).equals(0) if stride > 1 else TRUE
            place, is_inside = clamped(place, self.features[2:])
            return is_hit & is_inside, features.at([both // self.groups, both % self.groups * filters + which, *place])

        def term(at: list[Index], k: Index) -> Expr:
            is_reached, feature = reached(at[0], at[2], k)
            return where(is_reached, weight(at[0], at[1], k) * feature, 0)

        sizes = samples * self.groups, channels, math.prod(area), math.prod(taps)
        sums = build.product(features.dtype, sizes, weight, lambda *at: where(*reached(*at), 0), channels * sizes[2])
        # The product takes a zero where a tap reaches nothing, and a weight that is not finite makes a NaN of that.
        if (
            features.dtype in FLOATS
            and reached(ZERO, *map(variable, (Axis.COLUMN, Axis.DEPTH), sizes[2:]))[0] is not TRUE
        ):
            sums = build.mended(build.tensor(sums.shape, features.dtype, sums.at), sizes[3], term)
        return self._reshaped(self.image, sums)

    def to_weights(self, build: Builder, image: View, features: View) -> View:
        filters, places = self.per_group[0], (self.features[0], *self.features[2:])

        def feature(group: Index, which: Index, k: Index) -> Expr:
            sample, *place = unflatten(k, places)
            return features.at([sample, group * filters + which, *place])

        def pixel(group: Index, tap: Index, k: Index) -> Expr:
            sample, *place = unflatten(k, places)
            return self.pixel(image, sample, group, place, tap)

        sizes = self.groups, filters, math.prod(self.weights[1:]), math.prod(places)
        return self._reshaped(self.weights, build.product(image.dtype, sizes, feature, pixel))

    @staticmethod
    def _reshaped(shape: tuple[int, ...], product: View) -> View:
        return View(product.storage, shape, contiguous(shape))


@rule("convolution")
def _convolve(build: Builder, x: View, weights: View, bias: View | None, *settings: Any) -> View:
    *geometry, is_transposed, _, groups = settings
    image, features = (build.shape, x.shape) if is_transposed else (x.shape, build.shape)
    convolution = _Convolution.of((image, weights.shape, features), geometry, groups)
    method = convolution.to_image if is_transposed else convolution.to_features
    total = method(build, build.in_memory(x), build.in_memory(weights))
    return _finished(build, total.at if bias is None else lambda at: total.at(at) + bias.at([at[1]]))


@rule("convolution_backward")
def _convolve_back(build: Builder, gradient: View, x: View, weights: View, _: Any, *settings: Any) -> list[View | None]:
    *geometry, is_transposed, _, groups, _ = settings
    image, features = map(build.in_memory, (gradient, x) if is_transposed else (x, gradient))
    convolution = _Convolution.of((image.shape, weights.shape, features.shape), geometry, groups)
    method = convolution.to_features if is_transposed else convolution.to_image
    of_x, of_weights, of_bias = build.expected
    results: list[View | None] = [None, None, None]
    if of_x is not None:
        results[0] = _finished(build, method(build, gradient, build.in_memory(weights)).at, of_x)
    if of_weights is not None:
        results[1] = _finished(build, convolution.to_weights(build, image, features).at, of_weights)
    if of_bias is not None:
        axes = [0, *range(2, x.rank)]
        results[2] = build.reduced("add", gradient, axes, widened(x.dtype)).without(axes)
    return results
