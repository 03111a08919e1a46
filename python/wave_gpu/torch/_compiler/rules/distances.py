"""`cdist`, whose differences never reach memory."""

import math
from typing import Any

from ...._formulas import X, Y, Z, fn
from ...._native import Formula
from ..builder import Builder
from ..expr import Expr, Index, call
from ..tensors import Unsupported, View
from .table import rule

_SHORT = 64
"""A thread takes a whole vector of up to so many elements."""


def _power(x: Formula, exponent: float) -> Formula:
    return {0.5: fn.sqrt(x), 1: x, 2: x * x}.get(exponent, fn.pow(x, exponent))


@rule("_cdist_forward")
def _distances(build: Builder, a: View, b: View, p: float, _: Any) -> View:
    dtype, length = a.dtype, a.shape[-1]
    if dtype != b.dtype or dtype not in ("f32", "f64"):
        raise Unsupported(f"it measures between {a.dtype} and {b.dtype}")
    is_root = 0 < p < math.inf
    size = _power(abs(X), p) if is_root else abs(X) if p else fn.minimum(fn.ceil(abs(X)), 1)

    def term(at: list[Index], k: list[Index]) -> Expr:
        return call(size, dtype, a.at([*at[:-1], *k]) - b.at([*at[:-2], at[-1], *k]))

    kind = "max" if p == math.inf and length else "add"
    total = build.gathered(kind, dtype, build.shape, [length], term, None if length <= _SHORT else 1)
    return build.mapped(lambda each: call(_power(X, 1 / p), dtype, each), dtype, total) if is_root else total


@rule("_cdist_backward")
def _distances_back(build: Builder, gradient: View, a: View, b: View, p: float, distances: View) -> View:
    sign = (X > 0).cast_like(X) - (X < 0).cast_like(X)
    if p in (0, 1):
        slope = sign * p
    elif p == math.inf:
        slope = abs(X).equals(Y).select(sign, 0)
    else:
        slope = (X.equals(0) | Y.equals(0)).select(0, sign * _power(abs(X) / Y, p - 1))

    def term(at: list[Index], other: list[Index]) -> Expr:
        pair, difference = [*at[:-1], *other], a.at(at) - b.at([*at[:-2], *other, at[-1]])
        return call(slope * Z, a.dtype, difference, distances.at(pair), gradient.at(pair))

    return build.gathered("add", a.dtype, build.shape, [b.shape[-2] if gradient.size else 0], term)
