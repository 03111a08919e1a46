"""Convolutions as implicit GEMM: for each tap, a product of shifted pixels with that tap's weights.

Channels should be contiguous. Weights have the axes `(filters, *taps, channels)`. In a grouped convolution, the
channels of the image and of the features, and the filters of the weights, have an axis of groups before them.
"""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

from ..._dtypes import DType
from ..._formulas import X, Y
from ..._native import Axis, Index, Value
from .._arrays import Array, Shape, element_type
from .._building import Launch, plan_cache
from . import mending, padded
from .program import Program, Slide, Windows, ceiling, new_result, product, quotient

_ROWS = 64
"""Those of one `wgmma`."""
_LEAST_FILL = 0.85


class Tiling(NamedTuple):
    """Which pixels make a tile."""

    axis: int | None = None
    """A run along one axis is a box, which TMA can load. With `None`, any run of all the pixels is gathered by rows."""
    members: int = 1
    """The accumulators of a workgroup, which share one operand."""
    shares_taps: bool = False
    waves: int = 0
    most: tuple[int | None, int | None, int | None] = (None, None, None)
    is_padded: bool = False
    is_clipped: bool = False


def convolve(
    source: Array, weights: Array, bias: Array, shape: Shape, order: Shape, windows: Windows, is_back: bool
) -> list[Array]:
    """The features of an image, or with `is_back` the reverse. `shape` and `order` are as for `new_result`."""
    result, out = new_result(source, shape, order)
    is_last = order[-1] == len(order) - 1
    for launch in _plan(windows, is_back, source.dtype, bias is not None, source.shape, out.shape, is_last):
        launch(source, weights, out, *([] if bias is None else [bias]))
    return [result]


def weight_gradient(image: Array, features: Array, shape: Shape, order: Shape, windows: Windows) -> list[Array]:
    result, out = new_result(image, shape, order)
    _plan_gradient(windows, image.dtype, features.shape, image.shape[-1])(image, features, out)
    return [result]


def _fills(size: int, extent: int) -> bool:
    return size >= _LEAST_FILL * math.ceil(size / extent) * extent


def _tiling(windows: Windows, is_back: bool, dtype: DType, shape: Shape, is_last: bool) -> Tiling:
    rank, stride = len(windows.slides), windows.slides[-1].stride
    if dtype.itemsize == 2 and (is_back or stride == 1) and _fills(math.ceil(shape[rank] / stride), _ROWS):
        return Tiling(rank)
    if dtype.itemsize == 2 and is_last and _fills(shape[0], _ROWS):
        return Tiling(0)
    if dtype.itemsize == 2 and not windows.is_grouped and all(slide.stride == 1 for slide in windows.slides):
        return Tiling(is_padded=True)
    return Tiling()


def _gradient_tiling(windows: Windows, dtype: DType, features: Shape, channels: int) -> Tiling:
    rank = len(windows.slides)
    if dtype.itemsize == 2 and _fills(features[0], _ROWS // 2):
        return Tiling(0)
    # Past the end of a line, zeros would multiply real pixels.
    if dtype.itemsize == 2 and windows.slides[-1].stride == 1 and features[rank] % (_ROWS // 2) == 0:
        return Tiling(rank, most=(None, None, math.gcd(features[rank], _ROWS)))
    if dtype.itemsize == 2 and windows.slides[-1].stride == 1 and windows.taps[-1] <= 3 and features[rank] > 8:
        return Tiling(rank, windows.taps[-1], most=(None, None, _ROWS), is_clipped=True)
    return Tiling()


@plan_cache
def _plan(
    windows: Windows, is_back: bool, dtype: object, has_bias: bool, source: Shape, out: Shape, is_last: bool
) -> list[Launch]:
    element, area = element_type(dtype), slice(1, 1 + len(windows.slides))
    if (tiling := _tiling(windows, is_back, element, out, is_last)).is_padded:
        launches = [padded.plan(windows, is_back, element, has_bias, source, out)]
    else:
        launches = [_kernel(windows, is_back, element, has_bias, tiling)]
    if is_back and mending.has_missing_terms(windows, out[area], source[area]):
        launches.append(mending.kernel(windows, element, has_bias))
    return launches


@plan_cache
def _plan_gradient(windows: Windows, dtype: object, features: Shape, channels: int) -> Launch:
    element, rank, slide = element_type(dtype), len(windows.slides), windows.slides[-1]
    tiling = _gradient_tiling(windows, element, features, channels)
    kernel = _gradient_kernel(windows, element, tiling)
    if not tiling.is_clipped:
        return kernel
    ends = [max(features[rank] + tap * slide.dilation - slide.padding, 0) for tap in range(slide.taps)]
    parts = [(*[slice(None)] * rank, slice(end)) for end in ends]
    return lambda image, *others: kernel(*[image[part] for part in parts], *others)


class _Phase:
    """One axis of a dense convolution. Going back with a stride takes one for each remainder of a pixel's position."""

    def __init__(self, program: Program, slide: Slide, is_back: bool, remainder: Index) -> None:
        self.slide, self.is_back, self.remainder = slide, is_back, remainder
        self.step = slide.stride if is_back else 1
        shifted = program.natural(remainder + slide.padding)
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


def _beside(tiling: Tiling, rank: int) -> int:
    """The axis along which members are neighbours."""
    return rank - (tiling.axis == rank)


def _pixels(program: Program, sizes: list[Index], tiling: Tiling) -> tuple[Axis, list[list[Index]]]:
    """Shares out the samples and the area. Gives the axis of rows, and each member's position."""
    beside = _beside(tiling, len(sizes) - 1)
    sizes = [ceiling(size, tiling.members) if axis == beside else size for axis, size in enumerate(sizes)]
    run = product(sizes) if tiling.axis is None else sizes[tiling.axis]
    row = program.shared_out(rows := program.tiles.axis("M", run, tiling.most[0]), run)
    if tiling.axis is None:
        at = program.digits(row, sizes)
    else:
        at = [row if axis == tiling.axis else program.tiles.group(sizes[axis]) for axis in range(len(sizes))[::-1]][
            ::-1
        ]
    return rows, [_replaced(at, beside, at[beside] * tiling.members + member) for member in range(tiling.members)]


def _replaced(indices: Sequence[Index], axis: int, index: Index) -> list[Index]:
    return [*indices[:axis], index, *indices[axis + 1 :]]


@functools.cache
def _kernel(windows: Windows, is_back: bool, dtype: DType, has_bias: bool, tiling: Tiling) -> Launch:
    program = Program("convolution_back" if is_back else "convolution", dtype)
    tiles, rank = program.tiles, len(windows.slides) + 2 + windows.is_grouped
    depth = program.array("source", rank)[-1]
    program.array("weights", rank)
    samples, *area, width = program.array("out", rank)
    groups = [area.pop()] if windows.is_grouped else []
    steps = [slide.stride if is_back else 1 for slide in windows.slides]
    rows, members = _pixels(program, [samples, *map(ceiling, area, steps)], tiling)
    columns, inner = tiles.axis("N", width, tiling.most[1]), tiles.axis("K", depth, tiling.most[2])
    column, group = program.shared_out(columns, width), [tiles.group(each) for each in groups]
    remainders = program.digits(tiles.group(math.prod(steps)) if max(steps) > 1 else 0, steps)
    pairs = zip(windows.slides, remainders, steps, strict=True)
    phases = [_Phase(program, slide, is_back, each if step > 1 else Index(0)) for slide, each, step in pairs]
    # One loop over the channels and the taps keeps the pipeline full.
    counts, beside = (
        [ceiling(depth, tiles.extent(inner)), *(phase.taps for phase in phases)],
        _beside(tiling, len(area)),
    )
    is_shared = tiling.shares_taps and beside > 0 and steps[beside - 1] == 1
    counts = _replaced(counts, beside, Index(1)) if is_shared else counts

    def step(counter: Index, totals: list[Value]) -> list[Value]:
        block, *first = program.digits(counter, counts)
        k, totals = block * tiles.extent(inner) + tiles.coordinate(inner), list(totals)
        loaded: dict[Index | int, Value] = {}
        for count in map(Index, range(windows.taps[beside - 1] if is_shared else 1)):
            along = _replaced(first, beside - 1, count) if is_shared else first
            taps = list(map(_Phase.tap, phases, along))
            weights = program.load("weights", [*group, k, *taps, column] if is_back else [*group, column, *taps, k])
            for member, (sample, *at) in enumerate(members):
                offset = phases[beside - 1].source(Index(member), count).collected() if is_shared else member
                if offset not in loaded:
                    loaded[offset] = program.load("source", [sample, *map(_Phase.source, phases, at, along), *group, k])
                totals[member] = tiles.mma(loaded[offset], weights, totals[member])
        return totals

    totals = program.loop(product(counts), [program.zeros(rows, columns)] * len(members), step)
    if has_bias:
        program.array("bias", 1 + windows.is_grouped)
        bias = program.load_widened("bias", [*group, column])
        totals = [program.map(X + Y, total, bias) for total in totals]
    for (sample, *at), total in zip(members, totals, strict=True):
        program.store("out", [sample, *map(_Phase.target, phases, at), *group, column], total)
    return program.finish(tiling.waves)


@functools.cache
def _gradient_kernel(windows: Windows, dtype: DType, tiling: Tiling) -> Launch:
    """Each workgroup sums over all the pixels, and the planner splits that loop."""
    program = Program("convolution_weights", dtype)
    tiles, rank = program.tiles, len(windows.slides) + 2 + windows.is_grouped
    images = [f"image{member if tiling.is_clipped else 0}" for member in range(tiling.members)]
    channels, *_ = [program.array(name, rank)[-1] for name in dict.fromkeys(images)]
    *sizes, filters = program.array("features", rank)
    program.array("out", rank)
    groups = [sizes.pop()] if windows.is_grouped else []
    run = program.natural(product(sizes) if tiling.axis is None else sizes[tiling.axis])
    rows, columns = tiles.axis("M", filters, tiling.most[0]), tiles.axis("N", channels, tiling.most[1])
    inner = tiles.axis("K", run, tiling.most[2])
    row, column = program.shared_out(rows, filters), program.shared_out(columns, channels)
    first = tiles.group(math.prod(windows.taps) // tiling.members) * tiling.members
    members = [program.digits(first + member, windows.taps) for member in range(tiling.members)]
    group = [tiles.group(each) for each in groups]
    others = [] if tiling.axis is None else sizes[: tiling.axis] + sizes[tiling.axis + 1 :]
    counts = [ceiling(run, tiles.extent(inner)), *others]

    def step(counter: Index, totals: list[Value]) -> list[Value]:
        block, *rest = program.digits(counter, counts)
        k = block * tiles.extent(inner) + tiles.coordinate(inner)
        sample, *at = (
            program.digits(k, sizes) if tiling.axis is None else [*rest[: tiling.axis], k, *rest[tiling.axis :]]
        )
        features = program.load("features", [sample, *at, *group, row])
        places = [[sample, *map(Slide.seen, windows.slides, at, taps), *group, column] for taps in members]
        pixels = list(map(program.load, images, places))
        return [tiles.mma(features, each, total) for each, total in zip(pixels, totals, strict=True)]

    totals = program.loop(product(counts), [program.zeros(rows, columns)] * len(members), step)
    for taps, total in zip(members, totals, strict=True):
        program.store("out", [*group, row, *taps, column], total)
    return program.finish(tiling.waves)
