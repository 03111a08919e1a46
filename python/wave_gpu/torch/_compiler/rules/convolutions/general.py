"""Any convolution, as a product whose operand is gathered element by element. Its sums have one order everywhere."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from ...builder import Builder
from ...expr import FLOATS, TRUE, ZERO, Axis, Expr, Index, contiguous, unflatten, variable, where
from ...tensors import Unsupported, View
from ..cuts import cut_product, is_cut
from ..movement import clamped

_Operand: TypeAlias = Callable[[Index, Index, Index], Expr]
_RUN = 4096
_NARROW_GROUP = 8


@dataclass(frozen=True)
class Convolution:
    """Between an image, a filter bank and features. A transposed convolution goes from features to the image."""

    image: tuple[int, ...]
    weights: tuple[int, ...]
    features: tuple[int, ...]
    strides: Sequence[int]
    padding: Sequence[int]
    dilation: Sequence[int]
    groups: int

    @classmethod
    def of(cls, shapes: Sequence[Sequence[int]], settings: Sequence[Sequence[int]], groups: int) -> "Convolution":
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
            self._product(
                build,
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
        sums = self._product(
            build, features.dtype, sizes, weight, lambda *at: where(*reached(*at), 0), channels * sizes[2]
        )
        # The product takes a zero where a tap reaches nothing, and a weight that is not finite makes a NaN of that.
        if (
            features.dtype in FLOATS
            and not self._is_cut(build, features.dtype)
            and reached(ZERO, *map(variable, (Axis.COLUMN, Axis.DEPTH), sizes[2:]))[0] is not TRUE
        ):
            sums = build.mended(build.tensor(sums.shape, features.dtype, sums.at), sizes[3], term)
        return self._reshaped(self.image, sums)

    def to_weights(self, build: Builder, image: View, features: View) -> View:
        filters, places = self.per_group[0], (self.features[0], *self.features[2:])

        count = math.prod(places)
        # A reproducible product is never split, so this long one is taken in runs of a fixed length.
        run = _RUN if build.reproducible and count > _RUN else count
        runs = (count + run - 1) // run if run != count else 1

        def feature(both: Index, which: Index, k: Index) -> Expr:
            position, is_inside = (both // self.groups * run + k).within(count)
            sample, *place = unflatten(position, places)
            return where(is_inside, features.at([sample, both % self.groups * filters + which, *place]), 0)

        def pixel(both: Index, tap: Index, k: Index) -> Expr:
            position, is_inside = (both // self.groups * run + k).within(count)
            sample, *place = unflatten(position, places)
            return where(is_inside, self.pixel(image, sample, both % self.groups, place, tap), 0)

        sizes = runs * self.groups, filters, math.prod(self.weights[1:]), run
        sums = self._product(build, image.dtype, sizes, feature, pixel)
        if runs > 1:
            sums = build.reduced("add", self._reshaped((runs, math.prod(self.weights)), sums), [0], sums.dtype)
        return self._reshaped(self.weights, sums)

    def _is_cut(self, build: Builder, dtype: str) -> bool:
        """Narrow groups would leave the matrix units all but empty."""
        return is_cut(build, dtype) and (self.groups == 1 or self.weights[1] > _NARROW_GROUP)

    def _product(
        self, build: Builder, dtype: str, sizes: Sequence[int], left: _Operand, right: _Operand, inner: int = 1
    ) -> View:
        if not self._is_cut(build, dtype):
            return build.product(dtype, sizes, left, right, inner)
        batch, rows, columns, depth = sizes
        # The filters of one group are the same for every sample.
        if left(*map(variable, (Axis.BATCH, Axis.ROW, Axis.DEPTH), (batch, rows, depth))).axes & Axis.BATCH:
            a = build.tensor((batch, rows, depth), dtype, lambda at: left(*at))
        else:
            a = build.tensor((rows, depth), dtype, lambda at: left(ZERO, *at))
        return cut_product(build, a, build.tensor((batch, columns, depth), dtype, lambda at: right(*at)), "f32")

    @staticmethod
    def _reshaped(shape: tuple[int, ...], product: View) -> View:
        return View(product.storage, shape, contiguous(shape))
