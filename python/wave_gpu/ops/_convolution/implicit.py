"""Convolutions as implicit GEMM: for each tap, a product of shifted pixels with that tap's weights.

Channels should be contiguous. Weights have the axes `(filters, *taps, channels)`. In a grouped convolution, the
channels of the image and of the features, and the filters of the weights, have an axis of groups before them.

A tile's pixels are a run along one axis, the *box axis*, if the samples or the columns are enough to fill it. TMA can
load such a box. With no box axis they are any run of all the pixels, gathered row by row, at about half the speed.
"""

import functools
import math

from ..._dtypes import DType
from ..._formulas import X, Y
from ..._native import Index, Value
from .._arrays import Array, Shape, element_type
from .._building import Launch, plan_cache
from . import mending, padded
from .program import Program, Slide, Windows, ceiling, new_result, product, quotient

_ROWS = 64
"""Those of one `wgmma`."""
_LEAST_FILL = 0.85
_THIN = 16
"""A box of no more elements across takes longer to start than to multiply."""
_TMA_RANK = 5
_MOST_ACCUMULATORS = 3


def convolve(
    source: Array, weights: Array, bias: Array, shape: Shape, order: Shape, windows: Windows, is_back: bool
) -> list[Array]:
    """The features of an image, or with `is_back` the reverse. `shape` and `order` are as for `new_result`."""
    result, out = new_result(source, shape, order)
    for launch in _plan(windows, is_back, source.dtype, bias is not None, source.shape, out.shape, out is result):
        launch(source, weights, out, *([] if bias is None else [bias]))
    return [result]


def weight_gradient(image: Array, features: Array, shape: Shape, order: Shape, windows: Windows) -> list[Array]:
    result, out = new_result(image, shape, order)
    _plan_gradient(windows, image.dtype, features.shape)(image, features, out)
    return [result]


def _fills(size: int, extent: int) -> bool:
    return size >= _LEAST_FILL * math.ceil(size / extent) * extent


@plan_cache
def _plan(
    windows: Windows, is_back: bool, array_type: object, has_bias: bool, source: Shape, out: Shape, is_last: bool
) -> list[Launch]:
    dtype, last, stride = element_type(array_type), len(windows.slides), windows.slides[-1].stride
    suits_boxes = dtype.itemsize == 2 and len(out) <= _TMA_RANK and max(source[-1], out[-1]) > _THIN
    if suits_boxes and (is_back or stride == 1) and _fills(math.ceil(out[last] / stride), _ROWS):
        main = _kernel(windows, is_back, dtype, has_bias, last)
    elif suits_boxes and is_last and _fills(out[0], _ROWS):
        main = _kernel(windows, is_back, dtype, has_bias, 0)
    elif suits_boxes and padded.suits(windows, is_back, source, out):
        main = padded.plan(windows, is_back, dtype, has_bias, source, out)
    else:
        main = _kernel(windows, is_back, dtype, has_bias, None)
    if is_back and mending.has_missing_terms(windows, out[1 : 1 + last], source[1 : 1 + last]):
        return [main, mending.kernel(windows, dtype, has_bias)]
    return [main]


@plan_cache
def _plan_gradient(windows: Windows, array_type: object, features: Shape) -> Launch:
    dtype, last, slide = element_type(array_type), len(windows.slides), windows.slides[-1]
    suits_boxes, width = dtype.itemsize == 2 and len(features) <= _TMA_RANK, features[last]
    if suits_boxes and _fills(features[0], _ROWS // 2):
        return _gradient_kernel(windows, dtype, 0)
    if suits_boxes and slide.stride == 1 and width % (_ROWS // 2) == 0:
        return _gradient_kernel(windows, dtype, last, math.gcd(width, _ROWS))
    if not (suits_boxes and slide.stride == 1 and slide.taps <= _MOST_ACCUMULATORS and width > _THIN):
        return _gradient_kernel(windows, dtype, None)
    # Past the features' last column, their zeros must not meet a pixel: it may be infinite.
    kernel = _gradient_kernel(windows, dtype, last, _ROWS, slide.taps)
    ends = [max(width + tap * slide.dilation - slide.padding, 0) for tap in range(slide.taps)]
    parts = [(*[slice(None)] * last, slice(end)) for end in ends]
    return lambda image, *others: kernel(*[image[part] for part in parts], *others)


class _Phase:
    """One axis of a dense convolution. Going back with a stride takes one for each remainder of a pixel's position."""

    def __init__(self, program: Program, slide: Slide, is_back: bool, remainder: Index) -> None:
        self.slide, self.is_back, self.step = slide, is_back, slide.stride if is_back else 1
        self.remainder = remainder if self.step > 1 else Index(0)
        shifted = program.natural(self.remainder + slide.padding)
        self.first_tap, self.shift = shifted % self.step, quotient(shifted, self.step)
        self.taps = Index(slide.taps // self.step)
        if slide.taps % self.step:
            self.taps = quotient(program.natural(Index(slide.taps + self.step - 1) - self.first_tap), self.step)

    def tap(self, count: Index) -> Index:
        return self.first_tap + count * self.step

    def source(self, position: Index, count: Index) -> Index:
        return position + self.shift - count * self.slide.dilation if self.is_back else self.slide.seen(position, count)

    def target(self, position: Index) -> Index:
        return position * self.step + self.remainder


@functools.cache
def _kernel(windows: Windows, is_back: bool, dtype: DType, has_bias: bool, box_axis: int | None) -> Launch:
    program = Program("convolution_back" if is_back else "convolution", dtype)
    tiles, rank = program.tiles, len(windows.slides) + 2 + windows.is_grouped
    depth = program.array("source", rank)[-1]
    program.array("weights", rank)
    samples, *area, width = program.array("out", rank)
    if has_bias:
        program.array("bias", 1 + windows.is_grouped)
    groups = [area.pop()] if windows.is_grouped else []
    steps = [slide.stride if is_back else 1 for slide in windows.slides]
    sizes = [samples, *map(ceiling, area, steps)]
    run = product(sizes) if box_axis is None else sizes[box_axis]
    rows, columns, inner = tiles.axis("M", run), tiles.axis("N", width), tiles.axis("K", depth)
    row = program.shared_out(rows, run)
    if box_axis is None:
        sample, *at = program.digits(row, sizes)
    else:
        # Workgroups that run together are neighbours along the last axis.
        backwards = [row if axis == box_axis else tiles.group(sizes[axis]) for axis in reversed(range(len(sizes)))]
        sample, *at = reversed(backwards)
    column, group = program.shared_out(columns, width), [tiles.group(each) for each in groups]

    def dense(remainders: list[Index]) -> list[Value]:
        phases = [_Phase(program, slide, is_back, each) for slide, each in zip(windows.slides, remainders, strict=True)]
        # One loop over the channels and the taps keeps the pipeline full.
        counts = [ceiling(depth, tiles.extent(inner)), *(phase.taps for phase in phases)]

        def step(counter: Index, totals: list[Value]) -> list[Value]:
            block, *along = program.digits(counter, counts)
            k, taps = block * tiles.extent(inner) + tiles.coordinate(inner), list(map(_Phase.tap, phases, along))
            weights = program.load("weights", [*group, k, *taps, column] if is_back else [*group, column, *taps, k])
            pixels = program.load("source", [sample, *map(_Phase.source, phases, at, along), *group, k])
            return [tiles.mma(pixels, weights, totals[0])]

        (total,) = program.loop(product(counts), [program.zeros(rows, columns)], step)
        if has_bias:
            total = program.map(X + Y, total, program.load_widened("bias", [*group, column]))
        program.store("out", [sample, *map(_Phase.target, phases, at), *group, column], total)
        return []

    if box_axis is not None and any(taps % step for taps, step in zip(windows.taps, steps, strict=True)):
        # The phases differ in length, and a kernel is persistent only if its workgroups do not.
        program.loop(math.prod(steps), [], lambda phase, _: dense(program.digits(phase, steps)))
    else:
        dense([tiles.group(step) if step > 1 else Index(0) for step in steps])
    return program.finish()


@functools.cache
def _gradient_kernel(
    windows: Windows, dtype: DType, box_axis: int | None, most_depth: int | None = None, images: int = 1
) -> Launch:
    """A workgroup takes a tap for each image that it is given. The planner splits its loop over all the pixels."""
    program = Program("convolution_weights", dtype)
    tiles, rank = program.tiles, len(windows.slides) + 2 + windows.is_grouped
    channels, *_ = [program.array(f"image{count}", rank)[-1] for count in range(images)]
    *sizes, filters = program.array("features", rank)
    program.array("out", rank)
    groups = [sizes.pop()] if windows.is_grouped else []
    run = program.natural(product(sizes) if box_axis is None else sizes[box_axis])
    rows, columns, inner = tiles.axis("M", filters), tiles.axis("N", channels), tiles.axis("K", run, most_depth)
    row, column = program.shared_out(rows, filters), program.shared_out(columns, channels)
    first = tiles.group(math.prod(windows.taps) // images) * images
    own_taps = [program.digits(first + count, windows.taps) for count in range(images)]
    group = [tiles.group(each) for each in groups]
    others = [] if box_axis is None else sizes[:box_axis] + sizes[box_axis + 1 :]
    counts = [ceiling(run, tiles.extent(inner)), *others]

    def step(counter: Index, totals: list[Value]) -> list[Value]:
        block, *rest = program.digits(counter, counts)
        k = block * tiles.extent(inner) + tiles.coordinate(inner)
        sample, *at = program.digits(k, sizes) if box_axis is None else [*rest[:box_axis], k, *rest[box_axis:]]
        features = program.load("features", [sample, *at, *group, row])
        places = [[sample, *map(Slide.seen, windows.slides, at, taps), *group, column] for taps in own_taps]
        pixels = [program.load(f"image{count}", place) for count, place in enumerate(places)]
        return [tiles.mma(features, each, total) for each, total in zip(pixels, totals, strict=True)]

    totals = program.loop(product(counts), [program.zeros(rows, columns)] * images, step)
    for taps, total in zip(own_taps, totals, strict=True):
        program.store("out", [*group, row, *taps, column], total)
    return program.finish()
