"""Gathers and scatters, whose positions come from data."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ...._dtypes import BY_NAME
from ...._formulas import X, Y, Z, fn
from ..builder import Builder, Positions
from ..expr import FLOATS, ZERO, Expr, Index, call, cast, constant, identity, limits, where, widened
from ..tensors import Unsupported, View, broadcast_shape
from .elementwise import element
from .movement import replaced
from .table import rule

_KINDS = {"sum": "add", "add": "add", "mean": "add", "prod": "multiply", "multiply": "multiply"}
_KINDS |= {"amin": "min", "amax": "max"}
_SHORT_PRODUCT = 64
"""So many factors that may meet are left to one thread."""


def _positions(build: Builder, index: View, x: View, axis: int, wraps: bool = False) -> Positions:
    def nowhere(_: Sequence[Index]) -> Index:
        raise Unsupported("it indexes a tensor with no elements")

    return nowhere if x.size == 0 else build.positions(index, x.shape[axis], wraps)


def _with_an_axis(x: View) -> View:
    """These operators take a tensor with no axes for one with a single element."""
    return x if x.rank else replace(x, shape=(1,), strides=(1,))


def _after(indices: Sequence[Index], value: Expr) -> Expr:
    """A value that keeps its indices' checks, even where the address has no use for them, as along an axis of 1."""
    return call(X, value.dtype, value, *(check for index in indices for check in index.args))


def _picked(build: Builder, x: View, source: Callable[[list[Index]], list[Index]]) -> View:
    return build.result(lambda at: _after(indices := source(at or [ZERO]), x.at(indices)))


@rule("embedding")
def _embedding(build: Builder, table: View, rows: View, *_: Any) -> View:
    row = _positions(build, rows, table, 0)
    return _picked(build, table, lambda at: [row(at[: rows.rank]), *at[rows.rank :]])


@rule("gather")
def _gather(build: Builder, x: View, axis: int, index: View, _: bool) -> View:
    x = _with_an_axis(x)
    place = _positions(build, index, x, axis)
    return _picked(build, x, lambda at: replaced(at, axis, place(at)))


@rule("index_select")
def _index_select(build: Builder, x: View, axis: int, index: View) -> View:
    if x.rank == 0 and index.size != 1:
        raise Unsupported("it picks several elements of a tensor with no axes")
    x = _with_an_axis(x)
    place = _positions(build, index, x, axis)
    return _picked(build, x, lambda at: replaced(at, axis, place([at[axis]])))


def _advanced(
    build: Builder, x: View, indices: list[View | None]
) -> tuple[list[int], range, Callable[[list[Index]], list[Index]]]:
    """The shape of `x[indices]`, which of its axes the indices span, and where in `x` each of its elements is."""
    given = {axis: each for axis, each in enumerate(indices) if each is not None}
    if any(each.dtype in ("bool", "u8") for each in given.values()):
        raise Unsupported("it indexes with a mask")
    common = broadcast_shape([each.shape for each in given.values()])
    first = min(given) if max(given) - min(given) < len(given) else 0
    others = [size for axis, size in enumerate(x.shape) if axis not in given]
    last = first + len(common)
    places = {axis: _positions(build, each, x, axis, wraps=True) for axis, each in given.items()}

    def source(at: list[Index]) -> list[Index]:
        rest = iter(at[:first] + at[last:])
        return [places[axis](at[first:last]) if axis in given else next(rest) for axis in range(x.rank)]

    return others[:first] + common + others[first:], range(first, last), source


@rule("index.Tensor", "_unsafe_index")
def _index(build: Builder, x: View, indices: list[View | None]) -> View:
    return _picked(build, x, _advanced(build, x, indices)[2])


@rule("index_put", "_unsafe_index_put")
def _index_put(build: Builder, x: View, indices: list[View | None], values: View, accumulates: bool) -> View:
    mask, *others = indices
    if mask is not None and mask.dtype == "bool" and not others and values.size == 1 and not accumulates:
        value = element(values, [ZERO] * values.rank, x.dtype)
        return build.result(lambda at: where(mask.at(at[: mask.rank]), value, x.at(at)))
    shape, colliding, target = _advanced(build, x, indices)
    values = values.without(range(values.rank - len(shape)))
    return build.scattered(x, shape, colliding, lambda at: (to := target(at), _after(to, values.at(at))), accumulates)


@dataclass(frozen=True)
class _Updates:
    """One for each element of `shape`. It goes to its own place in `x`, except along `axis`, where `index` says."""

    build: Builder
    x: View
    axis: int
    shape: Sequence[int]
    index: Positions

    def into(self, base: View, value: Callable[[list[Index]], Expr], kind: str | None) -> View:
        """A copy of `base`, which has the shape of `x`, that has taken in the values by this kind of reduction."""
        whole, axis = _with_an_axis(base), self.axis

        def update(at: list[Index]) -> tuple[list[Index], Expr]:
            target = replaced(at, axis, self.index(at))
            return target, _after(target, value(at))

        result = self.build.scattered(whole, self.shape, [axis % whole.rank], update, bool(kind), kind or "add")
        return result if base.rank else result.without([0])

    def counts(self, is_counted: Callable[[list[Index]], Expr] = lambda _: constant(1, "i32")) -> View:
        return self.into(self.build.tensor(self.x.shape, "i32", lambda _: ZERO, self.x.strides), is_counted, "add")


def _by_element(build: Builder, x: View, axis: int, index: View) -> _Updates:
    if index.size and _with_an_axis(index).rank != _with_an_axis(x).rank:
        raise Unsupported("its index has another rank")
    return _Updates(build, x, axis, index.shape or (1,), _positions(build, index, _with_an_axis(x), axis))


def _by_slice(build: Builder, x: View, axis: int, index: View, source: View) -> _Updates:
    """Unlike `index_put`, these take no negative index."""
    shape = list(_with_an_axis(x).shape)
    shape[axis] = index.size
    is_index = index.rank <= 1 and index.dtype in ("i32", "i64")
    if not is_index or source.dtype != x.dtype or list(_with_an_axis(source).shape) != shape:
        raise Unsupported("its index or its source does not fit")
    place = _positions(build, index, _with_an_axis(x), axis)
    return _Updates(build, x, axis, shape, lambda at: place([at[axis]]))


def _scatter(kind: str | None, build: Builder, x: View, axis: int, index: View, source: Any) -> View:
    return _by_element(build, x, axis, index).into(x, lambda at: element(source, at, x.dtype), kind)


rule("scatter.src", "scatter.value")(functools.partial(_scatter, None))
rule("scatter_add")(functools.partial(_scatter, "add"))


@rule("index_add")
def _index_add(build: Builder, x: View, axis: int, index: View, source: View, alpha: Any) -> View:
    updates = _by_slice(build, x, axis, index, source)
    return updates.into(x, lambda at: source.at(at) if alpha == 1 else source.at(at) * alpha, "add")


@rule("index_copy")
def _index_copy(build: Builder, x: View, axis: int, index: View, source: View) -> View:
    if index.dtype != "i64":
        raise Unsupported("its index is not a LongTensor")
    return _by_slice(build, x, axis, index, source).into(x, source.at, None)


@rule("scatter_reduce.two", "scatter.reduce", "scatter.value_reduce")
def _scatter_reduce(
    build: Builder, x: View, axis: int, index: View, source: Any, how: str, includes_self: bool = True
) -> View:
    return _reduced(_by_element(build, x, axis, index), lambda at: element(source, at, x.dtype), how, includes_self)


@rule("index_reduce")
def _index_reduce(build: Builder, x: View, axis: int, index: View, source: View, how: str, includes_self: bool) -> View:
    if how not in ("prod", "mean", "amin", "amax") or not -max(x.rank, 1) <= axis < max(x.rank, 1):
        raise Unsupported("it has no such reduction or axis")
    return _reduced(_by_slice(build, x, axis, index, source), source.at, how, includes_self)


def _reduced(updates: _Updates, value: Callable[[list[Index]], Expr], how: str, includes_self: bool) -> View:
    build, x = updates.build, updates.x
    if how not in _KINDS or x.dtype in ("u16", "u32", "u64") or (how, x.dtype) == ("mean", "bool"):
        raise Unsupported(f"it has no {how} of {x.dtype}")
    if 0 in updates.shape:
        return build.result(x.at)
    kind, dtype = _KINDS[how], widened(x.dtype)
    if dtype in FLOATS and kind in ("min", "max"):
        return _float_extremes(updates, value, kind, includes_self)
    start = x if includes_self else build.mapped(lambda _: identity(kind, dtype), dtype, x)
    is_long = kind == "multiply" and updates.shape[updates.axis] > _SHORT_PRODUCT
    if is_long and dtype == "f32" and not build.reproducible and {"f64", "atomics_64"} <= set(build.capabilities):
        total = _product_by_logarithms(updates, start, value)
    else:
        total = updates.into(start, value, kind)
    if includes_self and how != "mean":
        return total

    def finished(total: Expr, count: Expr, own: Expr) -> Expr:
        total = cast(total, dtype)
        if how == "mean":
            quotient = X / Y if dtype in FLOATS else X // fn.fmax(Y, 1)
            total = call(quotient, dtype, total, cast(count + int(includes_self), dtype))
        return where(count.equals(0), own, total)

    return build.mapped(finished, x.dtype, total, updates.counts(), x)


def _float_extremes(updates: _Updates, value: Callable[[list[Index]], Expr], kind: str, includes_self: bool) -> View:
    """Floats meet as integers of the same order, whose atomics are native and let NaN win."""
    build, x, dtype = updates.build, updates.x, widened(updates.x.dtype)
    word = "i" + dtype[1:]
    low, high = limits(word)
    # Flipping the other bits of a negative number both makes its key and gives the number back.
    flipped = (X < 0).select(X ^ Y, X)
    to_key = X.differs(X).select(Z, flipped(fn.bitcast(X, BY_NAME[word]), Y))
    from_key = fn.bitcast(flipped, BY_NAME[dtype])
    others, of_nan, unset = constant(high, word), constant(high if kind == "max" else low, word), identity(kind, word)

    def key(number: Expr) -> Expr:
        return call(to_key, word, number, others, of_nan)

    start = build.mapped(lambda own: key(own) if includes_self else unset, word, x)
    keys = updates.into(start, lambda at: key(value(at)), kind)

    def number(best: Expr, own: Expr) -> Expr:
        found = call(from_key, dtype, best, others)
        return found if includes_self else where(best.equals(unset), own, found)

    return build.mapped(number, x.dtype, keys, x)


def _product_by_logarithms(updates: _Updates, start: View, value: Callable[[list[Index]], Expr]) -> View:
    """No atomic multiplies, but a sum of logarithms in `f64` has more digits than a product in `f32`."""
    size, is_negative = fn.log2(abs(X.cast("f64"))), fn.signbit(X)
    sizes = updates.build.mapped(lambda own: call(size, "f64", own), "f64", start)
    sizes = updates.into(sizes, lambda at: call(size, "f64", value(at)), "add")
    negatives = updates.counts(lambda at: call(is_negative, "i32", value(at)))
    product = fn.copysign(fn.exp2(X).cast("f32"), (Y & 1).equals(0).select(Z, -Z))
    return updates.build.mapped(lambda *parts: call(product, "f32", *parts), "f32", sizes, negatives, start)
