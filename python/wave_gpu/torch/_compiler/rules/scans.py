"""Cumulative products, extremes and logarithmic sums, and the cumulative sums that no tile holds."""

import functools
from collections.abc import Callable
from typing import Any

from ....ops import _scans, _sums
from ....ops._arrays import Array, element_type
from ..builder import Builder
from ..expr import FLOATS, Expr, Index, cast, is_nan, rounded, where, widened
from ..tensors import Unsupported, View
from .launched import converted, launched
from .table import rule


def _scan(x: Array, axis: int, combine: Callable[[Any, Any], Any]) -> list[Array]:
    return [_scans.scan(x, axis, combine)]


def _one_pass_sum(x: Array, axis: int) -> list[Array]:
    return [_sums.cumsum(x, axis, element_type(x.dtype), None, False)]


def _scanned(build: Builder, x: View, axis: int, combine: Callable[[Any, Any], Any]) -> View:
    return launched(build, _scan, [x, axis % max(x.rank, 1), combine], x.shape, x.dtype)[0]


def _terms(build: Builder, x: View, dtype: str) -> View:
    """The elements as `dtype`, held in the type that accumulates that."""
    working = widened(dtype) if dtype in FLOATS or dtype[1:] in ("32", "64") else "i32"
    if x.dtype == dtype == working:
        return x
    return build.tensor(x.shape, working, lambda at: rounded(x.at(at), dtype))


def running_sum(build: Builder, x: View, axis: int, dtype: str) -> View:
    """Along any length, in the type that accumulates `dtype`."""
    terms = _terms(build, x, dtype)
    if build.reproducible and dtype in FLOATS:
        return _scanned(build, terms, axis, _scans.add)
    return launched(build, _one_pass_sum, [terms, axis], x.shape, terms.dtype)[0]


@rule("cumprod.default")
def _running_product(build: Builder, x: View, axis: int, _: Any) -> View:
    return _scanned(build, _terms(build, x, build.dtype), axis, _scans.multiply)


@rule("logcumsumexp.default", "_logcumsumexp.default")
def _running_log_sum(build: Builder, x: View, axis: int) -> View:
    if x.dtype not in FLOATS:
        raise Unsupported("it needs floats")
    return _scanned(build, converted(build, x, widened(x.dtype)), axis, _scans.log_add_exp)


def _running_extreme(combine: Callable[[Any, Any], Any], build: Builder, x: View, axis: int) -> tuple[View, View]:
    terms = _terms(build, x, x.dtype)
    extremes = _scanned(build, terms, axis, combine)
    if x.rank == 0:
        return extremes, build.tensor((), "i64", lambda _: cast(0, "i64"))

    def record(at: list[Index]) -> Expr:
        return where(terms.at(at).equals(extremes.at(at)) | is_nan(terms.at(at)), at[axis], 0)

    return extremes, _scanned(build, build.tensor(x.shape, "i32", record), axis, _scans.greater)


rule("cummax.default")(functools.partial(_running_extreme, _scans.greater))
rule("cummin.default")(functools.partial(_running_extreme, _scans.lesser))
