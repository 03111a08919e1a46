"""Draws from categorical distributions."""

import math
from typing import Any

from ...._formulas import X, Y, fn, intrinsic
from ..builder import Builder
from ..expr import FLOATS, ZERO, Expr, Index, call, required, rounded, where, widened
from ..tensors import Unsupported, View
from .scans import running_sum
from .sorting import first, searched
from .table import rule

_MOST_CATEGORIES = 2**24
"""PyTorch's limit."""
_LEVELS = 2.0**38
"""So many categories of this weight add up in an `i64`."""
_REFUSAL = "multinomial: a weight is negative or not finite, or all of a row's are 0"


@rule("multinomial.default")
def _multinomial(build: Builder, x: View, samples: int, replaces: bool, generator: Any) -> View:
    if generator is not None:
        raise Unsupported("it has a generator of its own")
    if x.dtype not in FLOATS or x.rank not in (1, 2) or not 0 < x.shape[-1] <= _MOST_CATEGORIES:
        raise Unsupported("it needs a vector or a matrix of floats, with up to 2^24 categories")
    if samples < 1 or (samples > x.shape[-1] and not replaces):
        raise Unsupported("it cannot draw that many samples")
    weights = build.mapped(lambda each: rounded(each, x.dtype), widened(x.dtype), x)
    return _by_inversion(build, weights) if replaces and samples > 1 else _by_race(build, weights, samples)


def _by_race(build: Builder, weights: View, samples: int) -> View:
    """Each category arrives after an exponential time, whose rate is its weight. The first to arrive are drawn."""
    # The shortest times decide, so they get all 32 bits. With 24, a large vocabulary would often have one of 0.
    uniform = fn.fmin((Y.cast("f32") + 0.5) * 2.0**-32, 1 - 2.0**-24)
    earliness = fn.log(X) - fn.log(-fn.log1p(-uniform))
    bits = build.random("bits", "u32", weights.shape)
    scores = build.tensor(weights.shape, "f32", lambda at: call(earliness, "f32", weights.at(at), bits.at(at)))
    best, drawn = first(build, scores, samples, -1, True)

    def draw(at: list[Index]) -> Expr:
        # A bad weight scores NaN or infinity, and so comes first.
        return required(drawn.at(at), call(abs(X) < math.inf, "bool", best.at([*at[:-1], ZERO])), _REFUSAL)

    return build.result(draw)


def _by_inversion(build: Builder, weights: View) -> View:
    """The distribution function is in integers, so that it never falls, and never rises at a weight of 0."""
    judged = build.mapped(lambda each: where(each >= 0, each, math.inf), weights.dtype, weights)
    peaks = build.reduced("max", judged, [weights.rank - 1], weights.dtype)
    is_valid = (X > 0) & (X < math.inf)
    peaks = build.mapped(lambda each: required(each, call(is_valid, "bool", each), _REFUSAL), peaks.dtype, peaks)
    levels = build.mapped(lambda *pair: call(fn.rint(X / Y * _LEVELS), "i64", *pair), "i64", weights, peaks)
    ends = running_sum(build, levels, weights.rank - 1, "i64")
    high, low = (build.random("bits", "u32", build.shape) for _ in range(2))

    def point(at: list[Index]) -> Expr:
        fraction = call(X.cast("u64") << 32 | Y.cast("u64"), "u64", high.at(at), low.at(at))
        total = ends.at([*at[:-1], ZERO + (weights.shape[-1] - 1)])
        return call(intrinsic("mul_hi", 2)(X, Y.cast("u64")), "i64", fraction, total)

    return searched(build, ends, build.tensor(build.shape, "i64", point), True)
