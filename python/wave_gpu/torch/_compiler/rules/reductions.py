"""Sums, extremes, moments and softmax."""

import functools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ...._formulas import X, Y, fn
from ..builder import Builder
from ..expr import (
    FLOATS,
    Expr,
    Index,
    call,
    cast,
    contiguous,
    flatten,
    is_nan,
    is_probability,
    required,
    rounded,
    unflatten,
    where,
    widened,
)
from ..tensors import WHOLE_ROW, Unsupported, View
from .scans import running_sum
from .table import rule

REDUCE_NONE, REDUCE_MEAN = 0, 1
"""PyTorch's numbers for what a loss does with its elements."""
_EXACT_HALVES = 1 << 13
"""So many halves of one size add up exactly in an `f32`."""


def _axes(x: View, given: int | Sequence[int] | None) -> list[int]:
    listed = [given] if isinstance(given, int) else given or range(x.rank)
    return sorted({axis % x.rank for axis in listed}) if x.rank else []


def _shaped(build: Builder, total: View, axes: Sequence[int]) -> View:
    """Drops the reduced axes, unless the operator keeps them."""
    return total if total.rank == len(build.shape) else total.without(axes)


def _accumulator(dtype: str) -> str:
    return widened(dtype) if dtype in FLOATS or dtype[1:] in ("32", "64") else "i32"


def _total(build: Builder, kind: str, x: View, axes: Sequence[int]) -> View:
    dtype = build.dtype
    if x.dtype != dtype and dtype not in FLOATS:
        x = build.mapped(lambda each: each, dtype, x)
    return build.reduced(kind, x, axes, _accumulator(dtype))


def _mean(build: Builder, x: View, axes: Sequence[int], dtype: str) -> View:
    count = math.prod(x.shape[axis] for axis in axes)
    return build.mapped(lambda total: total / count, dtype, build.reduced("add", x, axes, dtype))


@rule("sum.default", "prod.default")
def _of_all(build: Builder, x: View, _: Any) -> View:
    return _along(build, x, None)


@rule("sum.dim_IntList", "prod.dim_int", "prims.sum", "prims.prod")
def _along(build: Builder, x: View, given: Any, *_: Any) -> View:
    axes = [] if given == [] and build.operator.startswith("prims") else _axes(x, given)
    return _shaped(build, _total(build, "add" if build.operator.endswith("sum") else "multiply", x, axes), axes)


@rule("mean.dim")
def _average(build: Builder, x: View, given: Any = None, *_: Any) -> View:
    axes = _axes(x, given)
    return _shaped(build, _mean(build, x, axes, widened(build.dtype)), axes)


rule("mean.default")(lambda build, x, _: _average(build, x))


@rule("var_mean.correction")
def _moments(build: Builder, x: View, given: Any, correction: float | None, *_: Any) -> tuple[View, View]:
    axes, dtype = _axes(x, given), widened(build.dtype)
    mean = _mean(build, x, axes, dtype)
    distances = build.mapped(lambda each, centre: cast(each, dtype) - centre, dtype, x, mean)
    count, correction = math.prod(x.shape[axis] for axis in axes), 1 if correction is None else correction
    squares = build.reduced("add", build.mapped(lambda each: each * each, dtype, distances), axes, dtype)
    # Unless the sum is exact, the mean's error would pass for the spread of a row that is far from zero.
    if build.reproducible or not (_holds_halves(x) and count <= _EXACT_HALVES):
        error = _mean(build, distances, axes, dtype)
        mean = build.mapped(lambda rough, by: where(is_nan(by), rough, rough + by), dtype, mean, error)
        less = X.equals(math.inf).select(X, fn.maximum(X - Y, 0))
        squares = build.mapped(lambda total, by: call(less, dtype, total, by * by * count), dtype, squares, error)
    variance = build.mapped(lambda total: total / max(count - correction, 0), dtype, squares)
    return _shaped(build, variance, axes), _shaped(build, mean, axes)


def _holds_halves(x: View) -> bool:
    """Whether its elements are halves, or were only widened from them."""
    is_converted = x.storage.operator in ("aten._to_copy", "prims.convert_element_type")
    return any(widened(each.dtype) != each.dtype for each in (x.storage, *x.storage.operands[:is_converted]))


rule("var.correction", "prims.var")(lambda *arguments: _moments(*arguments)[0])


def _extreme(build: Builder, kind: str, x: View, axes: Sequence[int]) -> View:
    """The least or the greatest, which is NaN if any is. WAVE's own reductions skip NaN."""
    if any(x.shape[axis] == 0 for axis in axes):
        raise Unsupported("it takes an extreme of no elements")
    dtype = _accumulator(x.dtype)
    extreme = build.reduced(kind, x, axes, dtype)
    if dtype not in FLOATS:
        return extreme
    has_nan = build.reduced("max", build.mapped(is_nan, "bool", x), axes, "i32")
    return build.mapped(lambda value, flag: where(flag.equals(0), value, math.nan), dtype, extreme, has_nan)


def _with_position(kind: str, build: Builder, x: View, given: Any = None, *_: Any) -> tuple[View, View]:
    axes = _axes(x, given)
    extreme = _extreme(build, kind, x, axes)
    strides = contiguous([x.shape[axis] for axis in axes])

    def candidate(at: list[Index]) -> Expr:
        # Halves that eager would have stored as equal are a tie.
        value, best = (rounded(each.at(at), x.dtype) for each in (x, extreme))
        return where(value.equals(best) | is_nan(value), flatten([at[axis] for axis in axes], strides), 2**31 - 1)

    first = build.reduced("min", build.tensor(x.shape, "i32", candidate, x.strides), axes, "i32")
    return _shaped(build, extreme, axes), _shaped(build, first, axes)


def _only_value(kind: str, build: Builder, x: View, given: Any = None, *_: Any) -> View:
    axes = _axes(x, given)
    return _shaped(build, _extreme(build, kind, x, axes), axes)


def _only_position(kind: str, *arguments: Any) -> View:
    return _with_position(kind, *arguments)[1]


for _kind in ("min", "max"):
    rule(f"a{_kind}", f"{_kind}.default")(functools.partial(_only_value, _kind))
    rule(f"{_kind}.dim")(functools.partial(_with_position, _kind))
    rule(f"arg{_kind}")(functools.partial(_only_position, _kind))


@rule("any", "all")
def _truth(build: Builder, x: View, given: Any = None, *_: Any) -> View:
    axes, wanted = [] if given == [] else _axes(x, given), build.operator == "aten.any"
    decisive = build.mapped(lambda each: cast(each, "bool").equals(wanted), "bool", x)
    found = build.reduced("max", decisive, axes, "i32")
    return _shaped(build, build.mapped(lambda each: (each >= 1).equals(wanted), "bool", found), axes)


@rule("_softmax", "_log_softmax", "_safe_softmax")
def _softmax(build: Builder, x: View, axis: int, _: Any) -> View:
    axes, dtype, operator = _axes(x, axis), widened(build.dtype), build.operator
    greatest = build.reduced("max", x, axes, dtype)
    shifted = build.mapped(lambda each, top: cast(each, dtype) - top, dtype, x, greatest)
    powers = build.mapped(lambda each: call(fn.exp(X), dtype, each), dtype, shifted)
    total = build.reduced("add", powers, axes, dtype)
    if operator == "aten._log_softmax":
        return build.result(lambda at: shifted.at(at) - call(fn.log(X), dtype, total.at(at)))

    def share(at: list[Index]) -> Expr:
        value = powers.at(at) * call(1 / X, dtype, total.at(at))
        # The safe form gives zeros for a row that is all masked.
        is_safe = operator == "aten._safe_softmax"
        return call(Y.equals(-math.inf).select(0, X), dtype, value, greatest.at(at)) if is_safe else value

    return build.result(share)


@rule("binary_cross_entropy")
def _binary_cross_entropy(build: Builder, x: View, target: View, weight: View | None, reduction: int) -> View:
    dtype = widened(x.dtype)

    def loss(at: list[Index]) -> Expr:
        p, wanted = rounded(x.at(at), x.dtype), rounded(target.at(at), x.dtype)
        is_valid = is_probability(p) & is_probability(wanted)
        p = required(p, is_valid, "binary_cross_entropy: an input or a target is not from 0 to 1")
        value = call((Y - 1) * fn.fmax(fn.log1p(-X), -100) - Y * fn.fmax(fn.log(X), -100), dtype, p, wanted)
        return value if weight is None else value * weight.at(at)

    losses, axes = build.tensor(x.shape, dtype, loss, x.strides), _axes(x, None)
    if reduction == REDUCE_NONE:
        return losses
    total = _mean(build, losses, axes, dtype) if reduction == REDUCE_MEAN else build.reduced("add", losses, axes, dtype)
    return total.without(axes)


@rule("cumsum.default")
def _running_sum(build: Builder, x: View, axis: int, _: Any) -> View:
    dtype = build.dtype
    if x.size == 0 or x.rank == 0 or x.shape[axis] == 1:
        return build.result(x.at)
    if (build.reproducible and dtype in FLOATS) or x.shape[axis] > WHOLE_ROW:
        return running_sum(build, x, axis, dtype)
    order = [*(each for each in range(x.rank) if each != axis % x.rank), axis % x.rank]
    rows = x.permuted(order)

    def term(row: Index, step: Index) -> Expr:
        return cast(rows.at([*unflatten(row, rows.shape[:-1]), step]), widened(dtype))

    storage = build.scanned(_accumulator(dtype), x.size // x.shape[axis], x.shape[axis], term)
    sums = replace(rows, storage=storage, strides=contiguous(rows.shape), offset=0)
    return sums.permuted([order.index(each) for each in range(x.rank)])
