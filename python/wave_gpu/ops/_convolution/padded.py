"""Implicit GEMM on a copy of the source that has zeros after each line, for a convolution with no stride and no groups.

There a tap is one shift of a matrix that has a row for each pixel. So TMA can load any run of pixels, whatever the
image's shape. The sums at the places of the zeros are dropped.
"""

import functools
import math

from ..._dtypes import DType, i32
from ..._formulas import X, Y
from ..._native import Index, Value
from .._arrays import Array, Shape, scratch
from .._building import LONGEST, Launch
from .program import Program, Slide, Windows, ceiling, product

_MOST_GROWTH = 2
"""Of the rows to multiply. Beyond it, gathering them is faster."""


def _pitches(windows: Windows, is_back: bool, source: Shape, out: Shape) -> Shape:
    """The copy's area. A tap that is before the start of a line reads the zeros of the line before."""

    def pitch(slide: Slide, given: int, wanted: int) -> int:
        before, after = slide.padding, (slide.taps - 1) * slide.dilation - slide.padding
        before, after = (after, before) if is_back else (before, after)
        return max(given + max(before, 0), wanted + max(after, 0))

    return tuple(map(pitch, windows.slides, source[1:], out[1:]))


def suits(windows: Windows, is_back: bool, source: Shape, out: Shape) -> bool:
    if windows.is_grouped or any(slide.stride > 1 for slide in windows.slides):
        return False
    area = math.prod(_pitches(windows, is_back, source, out))
    return area <= _MOST_GROWTH * math.prod(out[1:-1]) and source[0] * area * source[-1] <= LONGEST


def plan(windows: Windows, is_back: bool, dtype: DType, has_bias: bool, source: Shape, out: Shape) -> Launch:
    area = _pitches(windows, is_back, source, out)
    shape = source[0] * math.prod(area), source[-1]
    pad, convolve = _padding_kernel(len(area), dtype), _kernel(windows, is_back, dtype, has_bias)

    def launch(source: Array, *others: Array) -> None:
        pixels = scratch(source, shape, dtype)
        pad(*area, source, pixels)
        convolve(*area, pixels, *others)

    return launch


def _area(program: Program, axes: int) -> list[Index]:
    return [program.natural(program.tiles.scalar(f"pitch{axis}", i32).index) for axis in range(axes)]


@functools.cache
def _padding_kernel(axes: int, dtype: DType) -> Launch:
    program = Program("convolution_padding", dtype)
    tiles, area, samples = program.tiles, _area(program, axes), program.array("source", axes + 2)[0]
    count, channels = program.array("pixels", 2)
    column = program.shared_out(tiles.axis("N", channels, 128), channels)
    row = program.shared_out(tiles.axis("M", count), count)
    pixels = program.load("source", [*program.digits(row, [samples, *area]), column])
    tiles.store(program.view("pixels", [row, column]), pixels)
    return program.finish()


@functools.cache
def _kernel(windows: Windows, is_back: bool, dtype: DType, has_bias: bool) -> Launch:
    program = Program("convolution_back" if is_back else "convolution", dtype)
    tiles, area = program.tiles, _area(program, len(windows.slides))
    count, depth = program.array("pixels", 2)
    program.array("weights", len(area) + 2)
    samples, *_, width = program.array("out", len(area) + 2)
    rows, columns, inner = tiles.axis("M", count), tiles.axis("N", width), tiles.axis("K", depth)
    row, column = program.shared_out(rows, count), program.shared_out(columns, width)
    counts = [ceiling(depth, tiles.extent(inner)), *map(Index, windows.taps)]

    def step(counter: Index, totals: list[Value]) -> list[Value]:
        block, *taps = program.digits(counter, counts)
        k, shift = block * tiles.extent(inner) + tiles.coordinate(inner), Index(0)
        for slide, pitch, tap in zip(windows.slides, area, taps, strict=True):
            shift = shift * pitch + (slide.reached if is_back else slide.seen)(Index(0), tap)
        weights = program.load("weights", [k, *taps, column] if is_back else [column, *taps, k])
        return [tiles.mma(program.load("pixels", [row + shift, k]), weights, totals[0])]

    (total,) = program.loop(product(counts), [program.zeros(rows, columns)], step)
    if has_bias:
        program.array("bias", 1)
        total = program.map(X + Y, total, program.load_widened("bias", [column]))
    program.store("out", [*program.digits(row, [samples, *area]), column], total)
    return program.finish()
