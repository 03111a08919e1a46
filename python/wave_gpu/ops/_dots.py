"""Products of any element types, with NumPy's promotion. One with a vector or with integers is a sum of products."""

import operator
from typing import Any, NamedTuple

import numpy as np

from .._arithmetic.ufuncs import resolve
from .._dtypes import DType
from .._gradients.operations import taped
from . import _products
from ._arrays import Array, Shape, element_type, viewed
from ._building import Launch, aligned, broadcast_batch, numbered, plan_cache
from ._results import compact, deliver, target
from ._sums import sum_kernel, summing_type


class _Plan(NamedTuple):
    shape: Shape
    dtype: DType
    a: Shape
    b: Shape
    launch: Launch | None
    """`None` for matrices of floats, which are multiplied in tiles."""


def require_dot(a: Shape, b: Shape) -> None:
    """Past this, NumPy's `dot` is not the matrix product."""
    if len(a) > 1 and len(b) > 2:
        raise ValueError(f"dot: b has {len(b)} axes; for stacks of matrices, use matmul")


@taped
def product(name: str, a: Array, b: Array, out: Array, reproducible: int) -> Array:
    plan = plan_product(name, a.shape, b.shape, a.dtype, b.dtype, reproducible)
    written = target(out, (a, b), plan.shape, plan.dtype)
    if plan.launch is None:
        a, b = (each if element_type(each.dtype) is plan.dtype else compact(each, plan.dtype) for each in (a, b))
        _products.matmul(a, b, written, reproducible)
    else:
        plan.launch(written, viewed(a, plan.a), viewed(b, plan.b))
    return deliver(written, out)


def product_type(a_type: Any, b_type: Any) -> DType:
    return resolve(np.multiply, [element_type(a_type).name, element_type(b_type).name])[-1]


@plan_cache
def plan_product(name: str, a: Shape, b: Shape, a_type: Any, b_type: Any, reproducible: int) -> _Plan:
    if not a or not b:
        raise ValueError(f"{name}: the arrays need an axis, but their shapes are {tuple(a)} and {tuple(b)}")
    if a[-1] != b[-2:][0]:
        raise ValueError(f"{name}: a of shape {tuple(a)} cannot multiply b of shape {tuple(b)}")
    dtype, batch = product_type(a_type, b_type), broadcast_batch(name, a=a[:-2], b=b[:-2])
    rows, columns, names = ("M",)[: len(a) - 1], ("P",)[: len(b) - 1], numbered("B", len(batch))
    shape = (*batch, *a[-2:-1], *b[-2:][1:])
    # A reproducible vector gives what it would as a row of a matrix.
    if ((rows or columns) if reproducible else (rows and columns)) and dtype.dtype.kind == "f":
        return _Plan(shape, dtype, a, b, None)
    (a_batch, a_dims), (b_batch, b_dims) = aligned(a[:-2], batch, names), aligned(b[:-2], batch, names)
    operands = ((*a_dims, *rows, "N"), element_type(a_type)), ((*b_dims, "N", *columns), element_type(b_type))
    dims = (*names, *rows, "N", *columns)
    launch = sum_kernel(operator.mul, dims, operands, dtype, summing_type(dtype), bool(reproducible))
    return _Plan(shape, dtype, (*a_batch, *a[-2:]), (*b_batch, *b[-2:]), launch)
