"""Matrix products."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

from .. import lang as wl
from .._dtypes import DType, f32, i8, i32
from ._activations import as_formula, with_limits
from ._arrays import Array, Shape, are_contiguous, element_type, empty, permute, viewed
from ._building import (
    Dims,
    Launch,
    aligned,
    broadcast_batch,
    build,
    common_float_type,
    filled,
    float_type,
    grid,
    is_approximate,
    memory,
    numbered,
    plan_cache,
    working_type,
)
from ._cuts import Cut, annotations_of, cut, holds_blocks, is_cut, sums_of, width_of
from ._padding import with_aligned_rows, worth_of
from ._results import deliver, target


class _Plan(NamedTuple):
    """The result, and the shapes under which the kernel sees the arrays."""

    shape: Shape
    dtype: DType
    a: Shape
    b: Shape
    out: Shape
    launch: Launch


class _Tail(NamedTuple):
    """What is done to a product before it is stored."""

    bias: DType | None = None
    activation: str | None = None
    keeps_input: bool = False


def product_type(dtype: DType) -> DType:
    """A product of 8-bit elements keeps its sums."""
    return i32 if dtype is i8 else f32 if dtype.is_float8 else dtype


def matmul(a: Array, b: Array, out: Array, reproducible: int) -> Array:
    can_fold = len(a.shape) > 2 and are_contiguous(a)
    plan = _plan_matmul(a.shape, b.shape, a.dtype, b.dtype, can_fold, reproducible)
    written = target(out, (a, b), plan.shape, plan.dtype, can_fold)
    plan.launch(viewed(a, plan.a), viewed(b, plan.b), viewed(written, plan.out))
    return deliver(written, out)


def linear(
    x: Array, weight: Array, bias: Array, activation: str | None, out: Array, reproducible: int, keep: bool = False
) -> tuple[Array, Array]:
    """The result and, with `keep`, what the activation was given."""
    can_fold = len(x.shape) > 2 and are_contiguous(x)
    of_bias = None if bias is None else (bias.shape, bias.dtype)
    plan = _plan_linear(x.shape, weight.shape, x.dtype, weight.dtype, of_bias, activation, keep, can_fold, reproducible)
    written = target(out, (x, weight, bias), plan.shape, plan.dtype, can_fold)
    kept = empty(x, plan.shape, plan.dtype) if keep else None
    plan.launch(viewed(x, plan.a), weight, viewed(written, plan.out), bias, viewed(kept, plan.out))
    return deliver(written, out), kept


def activation_backward(grad: Array, kept: Array, activation: str, reproducible: int) -> Array:
    """The gradient of an activation's input, which `linear` kept."""
    dtype = element_type(kept.dtype)
    out = empty(kept, kept.shape, dtype)
    _slope_kernel(len(kept.shape), dtype, activation, reproducible)(grad, kept, out)
    return out


@plan_cache
def _plan_matmul(a: Shape, b: Shape, a_type: Any, b_type: Any, can_fold: bool, reproducible: int) -> _Plan:
    dtype = element_type(a_type)
    are_bytes = dtype is element_type(b_type) and (dtype is i8 or dtype.is_float8)
    dtype = dtype if are_bytes else common_float_type("matmul", a=a_type, b=b_type)
    if not a or not b:
        raise ValueError(f"matmul: the arrays need an axis, but their shapes are {tuple(a)} and {tuple(b)}")
    right = b if len(b) > 1 else (*b, 1)
    if a[-1] != right[-2]:
        raise ValueError(f"matmul: a of shape {tuple(a)} cannot multiply b of shape {tuple(b)}")
    plan = _plan(a, right, ("K", "N"), dtype, _Tail(), can_fold, reproducible)
    return plan if len(b) > 1 else plan._replace(shape=plan.shape[:-1])


@plan_cache
def _plan_linear(
    x: Shape,
    weight: Shape,
    x_type: Any,
    weight_type: Any,
    bias: tuple[Shape, Any] | None,
    activation: str | None,
    keep: bool,
    can_fold: bool,
    reproducible: int,
) -> _Plan:
    dtype = common_float_type("linear", x=x_type, weight=weight_type)
    if not x or len(weight) != 2 or weight[1] != x[-1]:
        raise ValueError(f"linear: x is {tuple(x)} and weight {tuple(weight)}, but they must be (..., K) and (N, K)")
    if bias and bias[0] != weight[:1]:
        raise ValueError(f"linear: bias must have the shape {tuple(weight[:1])}, not {tuple(bias[0])}")
    tail = _Tail(float_type("linear", "bias", bias[1]) if bias else None, activation, keep)
    return _plan(x, weight, ("N", "K"), dtype, tail, can_fold, reproducible)


def _plan(a: Shape, b: Shape, b_matrix: Dims, dtype: DType, tail: _Tail, can_fold: bool, reproducible: int) -> _Plan:
    batch, columns = broadcast_batch("matmul", a=a[:-2], b=b[:-2]), b[b_matrix.index("N") - 2]
    shape = (*batch, *a[-2:-1], columns)
    # A stack of matrices that all meet the same one is a single tall matrix.
    if len(a) == 1 or (can_fold and math.prod(b[:-2]) == 1):
        a, batch = (math.prod(a[:-1]), a[-1]), tuple(b[:-2])
    names = numbered("B", len(batch))
    (a_batch, a_dims), (b_batch, b_dims) = aligned(a[:-2], batch, names), aligned(b[:-2], batch, names)
    a, b, out = (*a_batch, *a[-2:]), (*b_batch, *b[-2:]), (*batch, a[-2], columns)
    if is_cut(dtype, reproducible):
        kernel = functools.partial(_cut_kernel, a_dims, b_dims, names, width_of(a[-1]), dtype, tail)
        return _Plan(shape, dtype, a, b, out, functools.partial(_launch_cut, kernel, b_matrix[0] == "K"))
    launch = _kernel((*a_dims, "M", "K"), b_dims + b_matrix, names, dtype, tail, bool(reproducible))
    work, b_summed = math.prod(out) * a[-1], b_matrix.index("K") - 2
    if dtype.itemsize <= 2 and (dtype is i8 or not reproducible) and work:
        reuses = worth_of(a, -1, work // math.prod(a)), worth_of(b, b_summed, work // math.prod(b))
        launch = functools.partial(_launch_aligned, launch, reuses, b_summed) if any(reuses) else launch
    return _Plan(shape, product_type(dtype), a, b, out, launch)


def _launch_aligned(launch: Launch, reuses: tuple[int, int], b_summed: int, a: Array, b: Array, *others: Array) -> None:
    launch(with_aligned_rows(a, reuses[0]), with_aligned_rows(b, reuses[1], b_summed), *others)


def _launch_cut(kernel: Callable[[bool], Launch], has_columns_last: bool, a: Array, b: Array, *others: Array) -> None:
    rank, launch = len(b.shape), kernel(holds_blocks(a))
    launch(*cut(a), *cut(permute(b, [*range(rank - 2), rank - 1, rank - 2]) if has_columns_last else b), *others)


def of_cuts(dtype: DType, *parts: Array) -> Array:
    """The products of the rows of two cut stacks of matrices, of which one may be a single matrix."""
    a, b = Cut(*parts[:3]), Cut(*parts[3:])
    batch = tuple(a.scale.shape[:-2] or b.scale.shape[:-2])
    out, names = empty(a.high, (*batch, a.scale.shape[-1], b.scale.shape[-1]), dtype), numbered("B", len(batch))
    a_dims, b_dims = (names[: len(each.scale.shape) - 2] for each in (a, b))
    _cut_kernel(a_dims, b_dims, names, a.high.shape[-1], dtype, _Tail(), holds_blocks(out))(*parts, out)
    return out


def _finish(total: wl.Tile, tail: _Tail, approximate: bool, out: Any, bias: Any, kept: Any) -> None:
    result = total if bias is None else total + wl.cast(wl.read(bias), total.dtype)
    if kept is not None:
        wl.write(result, kept)
    if tail.activation is not None:
        result = wl.elementwise(as_formula(with_limits(tail.activation, approximate).value), result)
    wl.write(result, out)


def _results(dims: Dims, dtype: DType, tail: _Tail) -> list[Any]:
    return [memory(dims, dtype), memory(("N",), tail.bias), memory(dims, dtype) if tail.keeps_input else None]


@functools.cache
def _cut_kernel(
    a_batch: Dims, b_batch: Dims, batch: Dims, width: int, dtype: DType, tail: _Tail, is_held: bool
) -> Launch:
    dims = (*batch, "M", "N")

    def cut_product(a: Cut, b: Cut, out: Any, bias: Any, kept: Any) -> None:
        _finish(sums_of(a, b, dims, is_held), tail, False, out, bias, kept)

    annotations = [annotations_of(a_batch, "M"), annotations_of(b_batch, "N"), *_results(dims, dtype, tail)]
    return build(cut_product, annotations, [*grid("NM", batch), wl.TilingConstraint(wl.sym.C, 1)], subs={"W": width})


@functools.cache
def _kernel(a_dims: Dims, b_dims: Dims, batch: Dims, dtype: DType, tail: _Tail, reproducible: bool) -> Launch:
    dims, approximate = (*batch, "M", "N"), is_approximate(dtype, reproducible)
    # Integer sums are the same in any order, and so on any matrix unit.
    working, reproducible = (i32, False) if dtype is i8 else (working_type(dtype), reproducible)

    def product(a: Any, b: Any, out: Any, bias: Any, kept: Any) -> None:
        @wl.iterate(wl.sym.K, init_args=[filled(dims, working)])
        def total(partial: wl.Tile) -> wl.Tile:
            return wl.mma(wl.read(a), wl.read(b), partial)

        _finish(total, tail, approximate, out, bias, kept)

    annotations = [memory(a_dims, dtype), memory(b_dims, dtype), *_results(dims, product_type(dtype), tail)]
    return build(product, annotations, grid("NM", batch), use_fast_math=approximate, reproducible=reproducible)


@functools.cache
def _slope_kernel(rank: int, dtype: DType, activation: str, reproducible: int) -> Launch:
    approximate = is_approximate(dtype, reproducible)
    slope = as_formula(with_limits(activation, approximate).slope)

    def activation_backward(grad: Any, kept: Any, out: Any) -> None:
        slopes = wl.elementwise(slope, wl.cast(wl.read(kept), working_type(dtype)))
        # As in PyTorch, ReLU stops even an infinite gradient.
        wl.write(wl.select(slopes == 0, 0.0, wl.read(grad)) if activation == "relu" else wl.read(grad) * slopes, out)

    return build(activation_backward, [memory(numbered("D", rank), dtype)] * 3, use_fast_math=approximate)
