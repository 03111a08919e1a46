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
_UNROLLED_TAPS = 9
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
    """As for implicit GEMM. `weights` is wide, and was `(*taps, source channels in a group, channels)`."""
    result, out = new_result(source, shape, order)
    is_last = order[-1] == len(order) - 1
    is_depthwise = weights.shape[-3] == 1 and source.shape[-2] == out.shape[-1]
    launch = _plan(windows, is_back, source.dtype, bias is not None, out.shape, is_last, is_depthwise)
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
    columns = 1 if math.prod(windows.taps) <= _UNROLLED_TAPS else math.prod(windows.taps[1:])
    workgroups = (filters // 32 + 1 if is_last else filters) * per_group * columns
    return min(_WORKGROUPS // workgroups, pixels // (_PART_PIXELS if is_last else 16 * _PART_PIXELS)) + 1


def _shaping(stride: int, dtype: DType, rows: int, channels: int, is_last: bool, is_depthwise: bool) -> Shaping:
    strip = 1 if rows == 1 else 4 if stride > 1 or rows <= 4 else 8
    if not is_last:
        return Shaping(strip, 1, 1, is_depthwise)
    vector = math.gcd(channels, 4, 16 // dtype.itemsize) if is_depthwise else 1
    return Shaping(
        strip, 64 if channels % 64 == 0 and vector > 1 else 32 if channels > 16 else 16, vector, is_depthwise
    )


@plan_cache
def _plan(
    windows: Windows, is_back: bool, dtype: object, has_bias: bool, out: Shape, is_last: bool, is_depthwise: bool
) -> Launch:
    element, stride = element_type(dtype), windows.slides[0].stride
    shaping = _shaping(1 if is_back else stride, element, out[1], out[-1], is_last, is_depthwise)
    if is_back:
        shaping = shaping._replace(strip=max(shaping.strip // stride, 1) * stride)
    return _kernel(windows, is_back, element, has_bias, shaping)


@plan_cache
def _plan_gradient(windows: Windows, dtype: object, features: Shape, is_last: bool, is_depthwise: bool) -> Launch:
    element = element_type(dtype)
    return _gradient_kernel(
        windows, element, _shaping(windows.slides[0].stride, element, features[-1], features[-2], is_last, is_depthwise)
    )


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
def _kernel(windows: Windows, is_back: bool, dtype: DType, has_bias: bool, shaping: Shaping) -> Launch:
    program = _Strips("stencil_back" if is_back else "stencil", dtype)
    (down, *across), rank = windows.slides, len(windows.slides) + 2
    _, *widths, total, height = program.array("source", rank)
    per_group = program.array("weights", rank, program.working)[-3]
    strips, channels = program.cover(program.array("out", rank), shaping)
    sample, strip, *at = program.digits(program.shared_out(strips, program.count), program.sizes)
    top = strip * (shaping.strip // down.stride if is_back else shaping.strip * down.stride)
    counts = [1 if shaping.is_depthwise else per_group, *windows.taps[1:]]

    def step(counter: Index, totals: list[Value]) -> list[Value]:
        which, *taps = program.digits(counter, counts)
        columns = list(map(Slide.reached if is_back else Slide.seen, across, at, taps))
        channel, totals = program.source_channel(total, per_group, which), list(totals)
        weights = [program.load("weights", [*taps, which, program.channel, Index(tap)]) for tap in range(down.taps)]
        for offset, uses in _uses(down, shaping.strip, is_back).items():
            pixels = program.load_widened("source", [sample, *columns, channel, top + offset])
            exists = is_within([*columns, top + offset], [*widths, height]) if is_back else None
            for row, tap in uses:
                totals[row] = program.added(totals[row], pixels, weights[tap], exists)
        return totals

    totals = [program.zeros(strips, channels)] * shaping.strip
    if shaping.is_depthwise and math.prod(windows.taps) <= _UNROLLED_TAPS:
        for count in range(math.prod(windows.taps[1:])):
            totals = step(Index(count), totals)
    else:
        totals = program.loop(product(counts), totals, step)
    if has_bias:
        program.array("bias", 1)
        bias = program.load_widened("bias", [program.channel])
        totals = [program.map(X + Y, each, bias) for each in totals]
    for row, sums in enumerate(totals):
        program.store("out", [sample, strip * shaping.strip + row, *at, program.channel], sums)
    return program.finish(_WAVES)


@functools.cache
def _gradient_kernel(windows: Windows, dtype: DType, shaping: Shaping) -> Launch:
    """A workgroup takes one column of a filter, or all of a small one, and one part of the strips."""
    program = _Strips("stencil_weights", dtype)
    tiles, (down, *across), rank = program.tiles, windows.slides, len(windows.slides) + 2
    total = program.array("image", rank)[-2]
    samples, *others, height = program.array("features", rank)
    part_count, _, per_group, *_ = program.array("out", rank + 1, program.working)
    strips, channels = program.cover([samples, height, *others], shaping)
    which, width = Index(0) if shaping.is_depthwise else tiles.group(per_group), math.prod(windows.taps[1:])
    numbers: list[Index | int] = [*range(width)] if down.taps * width <= _UNROLLED_TAPS else [tiles.group(width)]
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
                    own, exists = member * down.taps + tap, top + row < height if row else None
                    totals[own] = program.added(totals[own], pixels, rows[row], exists)
        return totals

    places = [[Index(tap), *taps] for taps in members for tap in range(down.taps)]
    initial = [program.zeros(strips, channels)] * len(places)
    counter, totals = tiles.begin_loop([part, ceiling(program.count, tiles.extent(strips)), part_count], initial)
    for place, sums in zip(places, tiles.end_loop(step(counter.index, totals)), strict=True):
        tiles.store(program.view("out", [part, program.channel, which, *place]), tiles.reduce("add", strips, sums))
    return program.finish(_WAVES)
