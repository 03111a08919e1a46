"""Counting elements in bins of equal width."""

import math
from typing import Any

from ...._formulas import X, Y, Z, fn
from ....ops import _counts
from ....ops._arrays import Array
from ..builder import Builder
from ..expr import FLOATS, ZERO, Expr, Index, call, cast, is_nan, required, rounded, where, widened
from ..tensors import Unsupported, View
from .launched import flattened, launched
from .table import rule


def _count(chosen: Array, bins: int) -> list[Array]:
    return [_counts.count(chosen, bins)]


def _range_of(build: Builder, x: View) -> list[View]:
    """From the least element to the greatest, and a little further each way if those are equal."""
    low, high = (build.reduced(kind, x, [0], x.dtype) for kind in ("min", "max"))
    has_nan = build.reduced("max", build.mapped(is_nan, "bool", x), [0], "i32")

    def bound(own: View, outward: int) -> View:
        def element(at: list[Index]) -> Expr:
            further = own.at(at) + outward
            if x.dtype in FLOATS:
                next_float = call(fn.nextafter(X, outward * math.inf), x.dtype, further)
                further = where(further.equals(own.at(at)), next_float, further)
            value = where(low.at(at).equals(high.at(at)), further, own.at(at))
            is_finite = call(abs(X) < math.inf, "bool", value) & has_nan.at(at).equals(0)
            return required(value, is_finite, "histc: the range of the elements is not finite")

        return build.tensor((1,), x.dtype, element)

    return [bound(low, -1), bound(high, 1)]


@rule("histc.default")
def _histc(build: Builder, x: View, bins: int, low: Any, high: Any) -> View:
    if x.dtype == "bool" or bins < 1 or not -math.inf < low <= high < math.inf:
        raise Unsupported("it needs numbers, a bin and a finite range")
    if x.size == 0:
        return build.result(lambda _: ZERO)
    flat, dtype = flattened(build, x), widened(x.dtype) if x.dtype in FLOATS else "i64"
    terms = build.mapped(lambda each: rounded(each, x.dtype), dtype, flat)
    bounds = _range_of(build, terms) if low == high else None

    def step(value: Expr) -> Expr:
        """Eager rounds halves after each operation."""
        return rounded(value, x.dtype) if x.dtype in FLOATS else value

    def bin_of(at: list[Index]) -> Expr:
        least, most = (each.at(at) for each in bounds) if bounds else (step(cast(each, dtype)) for each in (low, high))
        value, count = terms.at(at), step(cast(ZERO + bins, dtype))
        if dtype in FLOATS:
            share = step(step(step(value - least) * count) / step(most - least))
        else:
            share = call(X * Y // Z, dtype, value - least, count, most - least)
        return where(
            (value >= least) & (most >= value), call(fn.fmin(X, Y), "i32", cast(share, "i32"), ZERO + (bins - 1)), -1
        )

    return launched(build, _count, [build.tensor(flat.shape, "i32", bin_of), bins], (bins,), "i32")[0]
