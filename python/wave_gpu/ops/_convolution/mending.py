"""Going back, implicit GEMM takes a zero where a tap reaches no feature. A weight that is not finite makes that NaN.

Such a NaN is in every sample, so a kernel looks only at the first. Where it finds one, and the weights are to blame, it
takes the sums again without those terms.
"""

import functools
import math
from collections.abc import Callable

from ..._dtypes import DType
from ..._formulas import X, Y
from ..._native import Index, Value
from .._arrays import Shape
from .._building import Launch
from .program import Program, Slide, Windows, is_within, product


def has_missing_terms(windows: Windows, image: Shape, features: Shape) -> bool:
    """Whether a pixel of this area has a tap that reaches past an edge of that one."""
    return any(
        (slide.taps - 1) * slide.dilation - slide.padding >= slide.stride
        or (pixels - 1 + slide.padding) // slide.stride >= places
        for slide, pixels, places in zip(windows.slides, image, features, strict=True)
    )


@functools.cache
def kernel(windows: Windows, dtype: DType, has_bias: bool) -> Launch:
    """Takes the arguments of the kernel that it follows."""
    program = Program("convolution_mending", dtype)
    tiles, axes = program.tiles, len(windows.slides)
    rank = axes + 2 + windows.is_grouped
    source = program.array("source", rank)
    program.array("weights", rank)
    samples, *area, channels = program.array("out", rank)
    if has_bias:
        program.array("bias", 1 + windows.is_grouped)
    group = [tiles.group(area.pop())] if windows.is_grouped else []
    rows, columns = tiles.axis("M", product(area), 8, True), tiles.axis("N", channels, 32, True)
    pixel = program.digits(program.shared_out(rows, product(area)), area)
    column = program.shared_out(columns, channels)

    def summed(term: Callable[[Value, Value, list[Index], Index], Value]) -> Value:
        def step(counter: Index, totals: list[Value]) -> list[Value]:
            which, *taps = program.digits(counter, [source[-1], *windows.taps])
            place = list(map(Slide.reached, windows.slides, pixel, taps))
            weight = program.load_widened("weights", [*group, which, *taps, column])
            return [term(totals[0], weight, [*place, *group, which], is_within(place, source[1 : 1 + axes]))]

        return program.loop(source[-1] * math.prod(windows.taps), [program.zeros(rows, columns)], step)[0]

    def mend(sample: Index, _: list[Value]) -> list[Value]:
        def term(total: Value, weight: Value, place: list[Index], is_reached: Index) -> Value:
            return program.added(total, weight, program.load_widened("source", [sample, *place]), is_reached)

        total = summed(term)
        if has_bias:
            total = program.map(X + Y, total, program.load_widened("bias", [*group, column]))
        program.store("out", [sample, *pixel, *group, column], total)
        return []

    program.begin_if_any_is_nan(program.load_widened("out", [Index(0), *pixel, *group, column]))
    missing = summed(lambda total, weight, _, is_reached: program.added(total, weight, program.zeros(), ~is_reached))
    program.begin_if_any_is_nan(missing)
    program.loop(samples, [], mend)
    tiles.end_if([], [])
    tiles.end_if([], [])
    return program.finish()
