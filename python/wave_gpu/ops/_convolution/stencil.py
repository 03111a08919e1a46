"""Depthwise and narrow grouped convolutions, which are too thin for matrix units.

A thread takes a strip of neighbouring rows, in one column, so each row that it loads serves several taps. Neighbouring
threads take whichever of the channels and the columns are contiguous. The area needs at least two axes.

Each operand comes with its axis of rows moved to the end. A strip's loads then share all but the last step of their
addresses and bounds tests.
"""

import functools
import math
from collections import defaultdict
from typing import NamedTuple

from ..._dtypes import DType
from ..._formulas import X, Y
from ..._native import Axis, Index, Value
from .._arrays import Array, Shape, element_type, empty
from .._building import Launch, plan_cache, working_type
from .program import Program, Slide, Windows, ceiling, is_within, new_result, product, quotient

MOST_ROWS = 32
"""Of a filter or a stride, since a strip's rows are unrolled."""
_WAVES = 4
_THREADS = 128
_SMALL_FILTER = 9
"""The most taps that are all unrolled."""
_STRIP, _LONG_STRIP = 8, 14
"""Rows. A tall filter is bound by arithmetic, so reuse is worth more registers there."""
_WORKGROUPS = 2048
"""Enough to keep a large GPU busy to the end."""
_PART_PIXELS = 256
"""With fewer, a part would spend its time combining its threads' sums."""


class Shaping(NamedTuple):
    """What a thread and a workgroup take."""

    strip: int
    channels: int
    """Of a workgroup."""
    vector: int
    """The channels of a thread."""
    is_depthwise: bool


def convolve(
    source: Array, weights: Array, bias: Array, shape: Shape, order: Shape, windows: Windows, is_back: bool
) -> list[Array]:
    """As for implicit GEMM. The axes of `weights` were `(*taps, source channels in a group, channels)`."""
    result, out = new_result(source, shape, order)
    types = source.dtype, weights.dtype
    is_depthwise = weights.shape[-3] == 1 and source.shape[-2] == out.shape[-1]
    launch = _plan(windows, is_back, types, bias is not None, out.shape, out is result, is_depthwise)
    launch(source, weights, out, *([] if bias is None else [bias]))
    return [result]


def weight_gradient(image: Array, features: Array, shape: Shape, windows: Windows, is_last: bool) -> list[Array]:
    """Partial sums in a wide type, with the axes `(parts, filters, channels in a group, *taps)`."""
    out = empty(image, shape, working_type(element_type(image.dtype)))
    is_depthwise = shape[2] == 1 and image.shape[-2] == features.shape[-2]
    _plan_gradient(windows, image.dtype, features.shape, is_last, is_depthwise)(image, features, out)
    return [out]


def parts(windows: Windows, pixels: int, filters: int, per_group: int, is_last: bool) -> int:
    """How many partial sums a weight's gradient should have, for features of so many pixels."""
    columns = 1 if math.prod(windows.taps) <= _SMALL_FILTER else math.prod(windows.taps[1:])
    workgroups = (filters // 32 + 1 if is_last else filters) * per_group * columns
    return min(_WORKGROUPS // workgroups, pixels // (_PART_PIXELS if is_last else 16 * _PART_PIXELS)) + 1


def _strip(rows: int, most: int) -> int:
    """The shortest that takes no more strips than the longest does."""
    return math.ceil(rows / math.ceil(rows / most))


def suits_vectors(windows: Windows, dtype: DType, is_back: bool) -> bool:
    """Whether a thread takes several channels of a depthwise convolution, if they are last."""
    # A small filter waits on its loads, and ptxas keeps few in flight if each is a vector of halves to unpack.
    mostly_stores = is_back and any(slide.stride > 1 for slide in windows.slides)
    return dtype.itemsize > 2 or math.prod(windows.taps) > _SMALL_FILTER or mostly_stores


def _shaping(
    windows: Windows, dtype: DType, is_back: bool, strip: int, channels: int, is_last: bool, is_depthwise: bool
) -> Shaping:
    if not is_last:
        return Shaping(strip, 1, 1, is_depthwise)
    has_vectors = is_depthwise and suits_vectors(windows, dtype, is_back)
    vector = math.gcd(channels, 4, 16 // dtype.itemsize) if has_vectors else 1
    return Shaping(strip, max(math.gcd(channels, 64), 32 if vector > 1 else 16), vector, is_depthwise)


@plan_cache
def _plan(
    windows: Windows,
    is_back: bool,
    types: tuple[object, object],
    has_bias: bool,
    out: Shape,
    is_last: bool,
    is_depthwise: bool,
) -> Launch:
    (dtype, weight_type), down = map(element_type, types), windows.slides[0]
    most = _LONG_STRIP if down.taps**2 > _SMALL_FILTER and dtype.itemsize == 2 else _STRIP
    places = _strip(math.ceil(out[1] / down.stride) if is_back else out[1], max(most // down.stride, 1))
    strip = places * down.stride if is_back else places
    shaping = _shaping(windows, dtype, is_back, strip, out[-1], is_last, is_depthwise)
    return _kernel(windows, is_back, dtype, weight_type, has_bias, shaping)


@plan_cache
def _plan_gradient(windows: Windows, array_type: object, features: Shape, is_last: bool, is_depthwise: bool) -> Launch:
    dtype, (*_, filters, rows) = element_type(array_type), features
    strip = _strip(rows, max(_STRIP // windows.slides[0].stride, 1))
    shaping = _shaping(windows, dtype, False, strip, filters, is_last, is_depthwise)
    return _gradient_kernel(windows, dtype, shaping, rows % strip != 0)


def _uses(slide: Slide, strip: int, is_back: bool) -> dict[int, list[tuple[int, int]]]:
    """By a row of the source, counted from the strip's own first: each row of the strip that it serves, and the tap."""
    uses = defaultdict(list)
    for row in range(strip):
        for tap in range(slide.taps):
            if not is_back:
                uses[row * slide.stride + tap * slide.dilation - slide.padding].append((row, tap))
            elif (distance := row + slide.padding - tap * slide.dilation) % slide.stride == 0:
                uses[distance // slide.stride].append((row, tap))
    return dict(sorted(uses.items()))


class _Strips(Program):
    """A program over the strips of an array, and its channels."""

    def cover(self, shape: list[Index], shaping: Shaping) -> tuple[Axis, Axis]:
        samples, rows, *columns, self.channels = shape
        self.shaping, self.sizes = shaping, [samples, ceiling(rows, shaping.strip), *columns]
        self.count = self.natural(product(self.sizes))
        # With one vector for each thread, a load is predicated, and needs no branch.
        strips = self.tiles.axis("P", self.count, _THREADS * shaping.vector // shaping.channels, True)
        channels = self.tiles.axis("C", self.channels, shaping.channels, True)
        self.channel = self.shared_out(channels, self.channels)
        return strips, channels

    def source_channel(self, total: Index, per_group: Index, which: Index) -> Index:
        """One of those in this channel's group."""
        if self.shaping.is_depthwise:
            return self.channel
        own = self.natural(quotient(self.channels, self.natural(quotient(total, per_group))))
        return quotient(self.natural(self.channel), own) * per_group + which


@functools.cache
def _kernel(
    windows: Windows, is_back: bool, dtype: DType, weight_type: DType, has_bias: bool, shaping: Shaping
) -> Launch:
    program = _Strips("stencil_back" if is_back else "stencil", dtype)
    (down, *across), rank = windows.slides, len(windows.slides) + 2
    _, *widths, total, height = program.array("source", rank)
    per_group = program.array("weights", rank, weight_type)[-3]
    strips, channels = program.cover(program.array("out", rank), shaping)
    sample, strip, *at = program.digits(program.shared_out(strips, program.count), program.sizes)
    top = strip * (shaping.strip // down.stride if is_back else shaping.strip * down.stride)
    counts = [1 if shaping.is_depthwise else per_group, *windows.taps[1:]]

    def step(counter: Index, totals: list[Value], is_exact: bool = False) -> list[Value]:
        which, *taps = program.digits(counter, counts)
        columns = list(map(Slide.reached if is_back else Slide.seen, across, at, taps))
        channel, totals = program.source_channel(total, per_group, which), list(totals)
        places = [[*taps, which, program.channel, Index(tap)] for tap in range(down.taps)]
        weights = [program.load_widened("weights", place) for place in places]
        for offset, uses in _uses(down, shaping.strip, is_back).items():
            pixels = program.load_widened("source", [sample, *columns, channel, top + offset])
            exists = is_within([*columns, top + offset], [*widths, height]) if is_exact else None
            for row, tap in uses:
                totals[row] = program.added(totals[row], pixels, weights[tap], exists)
        return totals

    totals = zeros = [program.zeros(strips, channels)] * shaping.strip
    if shaping.is_depthwise and math.prod(windows.taps) <= _SMALL_FILTER:
        for count in range(math.prod(windows.taps[1:])):
            totals = step(Index(count), totals)
    else:
        totals = program.loop(product(counts), totals, step)
    if is_back:
        # A tap that reaches no feature took a zero, which is wrong only beside a weight that is not finite.
        program.begin_if_any_is_nan(functools.reduce(functools.partial(program.map, X + Y), totals))
        exact = program.loop(product([per_group, *counts[1:]]), zeros, functools.partial(step, is_exact=True))
        totals = program.tiles.end_if(exact, totals)
    if has_bias:
        program.array("bias", 1)
        bias = program.load_widened("bias", [program.channel])
        totals = [program.map(X + Y, each, bias) for each in totals]
    for row, sums in enumerate(totals):
        program.store("out", [sample, strip * shaping.strip + row, *at, program.channel], sums)
    return program.finish(_WAVES)


@functools.cache
def _gradient_kernel(windows: Windows, dtype: DType, shaping: Shaping, is_ragged: bool) -> Launch:
    """A workgroup takes one column of a filter, or all of a small one, and one part of the strips."""
    program = _Strips("stencil_weights", dtype)
    tiles, (down, *across), rank = program.tiles, windows.slides, len(windows.slides) + 2
    total = program.array("image", rank)[-2]
    samples, *others, height = program.array("features", rank)
    part_count, _, per_group, *_ = program.array("out", rank + 1, program.working)
    strips, channels = program.cover([samples, height, *others], shaping)
    which, width = Index(0) if shaping.is_depthwise else tiles.group(per_group), math.prod(windows.taps[1:])
    numbers: list[Index | int] = [*range(width)] if down.taps * width <= _SMALL_FILTER else [tiles.group(width)]
    members = [program.digits(number, windows.taps[1:]) for number in numbers]
    channel = program.source_channel(total, per_group, which)
    part = tiles.group(part_count)

    def step(counter: Index, totals: list[Value]) -> list[Value]:
        sample, strip, *at = program.digits(counter * tiles.extent(strips) + tiles.coordinate(strips), program.sizes)
        top, totals = strip * shaping.strip, list(totals)
        rows = [
            program.load_widened("features", [sample, *at, program.channel, top + row]) for row in range(shaping.strip)
        ]
        for member, taps in enumerate(members):
            columns = list(map(Slide.seen, across, at, taps))
            for offset, uses in _uses(down, shaping.strip, False).items():
                pixels = program.load_widened("image", [sample, *columns, channel, top * down.stride + offset])
                for row, tap in uses:
                    own, exists = member * down.taps + tap, top + row < height if row and is_ragged else None
                    totals[own] = program.added(totals[own], pixels, rows[row], exists)
        return totals

    places = [[Index(tap), *taps] for taps in members for tap in range(down.taps)]
    initial = [program.zeros(strips, channels)] * len(places)
    counter, totals = tiles.begin_loop([part, ceiling(program.count, tiles.extent(strips)), part_count], initial)
    for place, sums in zip(places, tiles.end_loop(step(counter.index, totals)), strict=True):
        tiles.store(program.view("out", [part, program.channel, which, *place]), tiles.reduce("add", strips, sums))
    return program.finish(_WAVES)
