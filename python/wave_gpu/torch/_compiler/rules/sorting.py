"""Sorting, order statistics and binary searches."""

import functools
import math
from dataclasses import replace
from typing import Any

import torch

from ...._dtypes import i32, i64
from ...._formulas import X, Y
from ....ops import _sorting
from ....ops._arrays import Array
from ....ops._sorting.search import searchsorted
from ..builder import TORCH_TYPES, TYPE_NAMES, Builder
from ..expr import FLOATS, ZERO, Expr, Index, call, checked, is_nan, required, where
from ..sizes import hint
from ..tensors import Unsupported, View
from .elementwise import element
from .launched import converted, flattened, launched
from .movement import replaced
from .scans import running_sum
from .table import rule


@rule("wave.first")
def first(build: Builder, x: View, k: int | None, axis: int, descending: bool) -> list[View]:
    """The first `k` elements of a stable sort, or else all, and their indices."""
    shape = list(x.shape)
    if k is not None and shape:
        shape[axis] = k
    return launched(build, _sorting.first, [x, k if shape else None, axis, descending], shape, x.dtype, "i64")


rule("sort.default")(lambda build, x, axis, descending: first(build, x, None, axis, descending))
rule("sort.stable")(lambda build, x, _, axis, descending: first(build, x, None, axis, descending))


def _require_numbers(x: View) -> None:
    if x.dtype == "bool":
        raise Unsupported("it needs numbers")


@rule("topk.default")
def _topk(build: Builder, x: View, k: int, axis: int, largest: bool, _: bool) -> list[View]:
    _require_numbers(x)
    return first(build, x, k, axis, largest)


def _rows(x: View, axis: int) -> tuple[View, int]:
    """A tensor that has the axis, which is not empty."""
    _require_numbers(x)
    if x.rank and x.shape[axis] == 0:
        raise Unsupported("it chooses among no elements")
    return (x, axis % x.rank) if x.rank else (replace(x, shape=(1,), strides=(1,)), 0)


def _one_of_each_row(build: Builder, rows: View, axis: int, position: Any) -> View:
    """`position` is a number, or a tensor with one for each row. The result has the shape of the operator's."""

    def chosen(at: list[Index]) -> Expr:
        place = checked(position.at(at), rows.shape[axis]) if isinstance(position, View) else ZERO + position
        return rows.at(replaced(at, axis, place))

    kept = build.tensor([1 if count == axis else size for count, size in enumerate(rows.shape)], rows.dtype, chosen)
    return kept if kept.rank == len(build.shape) else kept.without([axis])


@rule("kthvalue.default")
def _kth(build: Builder, x: View, k: int, axis: int, _: bool) -> list[View]:
    x, axis = _rows(x, axis)
    if not 1 <= k <= x.shape[axis]:
        raise Unsupported("its k is out of range")
    return [_one_of_each_row(build, each, axis, k - 1) for each in first(build, x, k, axis, False)]


@rule("median.dim", "nanmedian.dim")
def _median(build: Builder, x: View, axis: int, *_: Any) -> list[View]:
    """The lower of two middle elements. Unless NaNs are skipped, the first of them is the median."""
    x, axis = _rows(x, axis)
    length, skips = x.shape[axis], build.operator == "aten.nanmedian"
    ordered = first(build, x, None, axis, False)

    def middle(nans: Expr) -> Expr:
        numbers = call(X - Y, "i32", ZERO + length, nans)
        if skips:
            return where(numbers >= 1, call(X >> 1, "i32", numbers - 1), 0)
        return where(nans >= 1, numbers, ZERO + (length - 1) // 2)

    position: Any = (length - 1) // 2
    if x.dtype in FLOATS:
        position = build.mapped(middle, "i32", build.reduced("add", build.mapped(is_nan, "bool", x), [axis], "i32"))
    return [_one_of_each_row(build, each, axis, position) for each in ordered]


@rule("median.default", "nanmedian.default")
def _median_of_all(build: Builder, x: View) -> View:
    if x.size == 0 and x.dtype in FLOATS:
        return build.result(lambda at: element(math.nan, at, x.dtype))
    return _median(build, flattened(build, x), 0)[0]


def _search(sequence: Array, values: Array, right: bool, is_narrow: bool, passes_nan: bool) -> list[Array]:
    return [searchsorted(sequence, values, right, i32 if is_narrow else i64, None, passes_nan)]


def searched(build: Builder, sequence: View, values: View, right: bool, passes_nan: bool = False) -> View:
    """How many of the sequence come before each value, in the type of the operator's result."""
    if sequence.size == 0:
        return build.tensor(values.shape, build.dtype, lambda _: ZERO)
    arguments = [sequence, values, right, build.dtype == "i32", passes_nan]
    return launched(build, _search, arguments, values.shape, build.dtype)[0]


rule("wave.searchsorted")(lambda build, sequence, values, right, _: searched(build, sequence, values, right))


@rule("searchsorted.Tensor", "searchsorted.Scalar")
def _searchsorted(
    build: Builder, sequence: View, values: Any, _: bool, right: bool, side: str | None = None, sorter: Any = None
) -> View:
    shape = build.shape
    if sequence.rank != 1 and (sequence.rank == 0 or sequence.shape[:-1] != shape[:-1]):
        raise Unsupported("its sequence and its values have different leading axes")
    if side not in (None, "left", "right") or (right and side == "left"):
        raise Unsupported("its side is wrong")
    dtype = TYPE_NAMES.get(torch.result_type(*map(_meta, (sequence, values))))
    if dtype is None or dtype == "bool":
        raise Unsupported("it needs real numbers")
    if not isinstance(values, View):
        values = build.tensor((), dtype, functools.partial(element, values, dtype=dtype))
    if sorter is not None:
        given, length = sequence, sequence.shape[-1]
        sequence = build.tensor(given.shape, dtype, lambda at: given.at([*at[:-1], checked(sorter.at(at), length)]))
    sequence, values = converted(build, sequence, dtype), converted(build, values, dtype)
    return searched(build, sequence, values, right or side == "right", passes_nan=True)


def _meta(operand: Any) -> Any:
    if not isinstance(operand, View):
        return hint(operand)
    return torch.empty((1,) * bool(operand.rank), dtype=TORCH_TYPES[operand.dtype], device="meta")


@rule("bucketize.Tensor", "bucketize.Scalar")
def _bucketize(build: Builder, values: Any, boundaries: View, is_narrow: bool, right: bool) -> View:
    if boundaries.rank != 1:
        raise Unsupported("its boundaries are not a vector")
    return _searchsorted(build, boundaries, values, is_narrow, right)


@rule("repeat_interleave.Tensor")
def _repeat_interleave(build: Builder, repeats: View, size: int | None) -> View:
    """Each position belongs to the first element whose copies end after it."""
    if size is None or repeats.rank != 1 or repeats.size == 0 or size == 0 or repeats.dtype not in ("i32", "i64"):
        raise Unsupported("it needs a vector of counts, and an output_size above 0")
    ends = running_sum(build, repeats, 0, "i64")

    def end(at: list[Index]) -> Expr:
        is_valid = (repeats.at(at) >= 0) & ends.at([ZERO + (repeats.size - 1)]).equals(ZERO + size)
        return required(
            ends.at(at), is_valid, "repeat_interleave: a count is negative, or their sum is not output_size"
        )

    positions = build.tensor((size,), "i64", lambda at: at[0])
    return searched(build, build.tensor(ends.shape, "i64", end), positions, True)
