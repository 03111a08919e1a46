"""Layer norm, RMS norm, which is the same without centring, and their gradients."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

from .. import lang as wl
from .._dtypes import DType, f16
from ._arrays import Array, Shape, are_contiguous, element_type, empty, scratch, viewed
from ._building import Launch, build, float_type, is_approximate, memory, plan_cache, working_type
from ._results import compact, deliver, target
from ._rows import N, Rows, arrange
from ._sums import Operand, add_up

_Facts: TypeAlias = tuple[Shape, Any] | None
_EPSILON = {"f32": 2.0**-23, "f64": 2.0**-52}
_SHRINK = {"f32": 2.0**-80, "f64": 2.0**-600}
"""Times this, the squares of any row have a finite sum."""
_SHARE = 2.0**-32
"""Times this, any row has a finite sum."""


class _Variant(NamedTuple):
    rows: Rows
    dtype: DType
    weight: DType | None
    bias: DType | None
    is_centred: bool
    reproducible: bool


def normalized(shape: int | Sequence[int] | None, x: Array) -> Shape:
    """The trailing extents that `normalized_shape` stands for."""
    if shape is None:
        return tuple(x.shape[-1:])
    if isinstance(shape, tuple | list):
        return tuple(shape)
    if not hasattr(type(shape), "__index__") or getattr(shape, "ndim", None):
        raise TypeError(f"normalized_shape must be an integer or a tuple, not {type(shape).__name__}")
    return (operator.index(shape),)  # type: ignore[arg-type]


def forward(
    x: Array, shape: Shape, weight: Array, bias: Array, eps: float | None, centre: bool, out: Array, reproducible: bool
) -> Array:
    contiguous = len(shape) > 1 or are_contiguous(x)
    view, variant, launch = _plan(
        x.shape, x.dtype, shape, _facts(weight), _facts(bias), contiguous, centre, reproducible
    )
    written = target(out, (x, weight, bias), x.shape, variant.dtype, contiguous and view != x.shape)
    if len(shape) > 1:
        x, weight, bias = compact(x), viewed(compact(weight), view[-1:]), viewed(compact(bias), view[-1:])
    launch(viewed(x, view), weight, bias, viewed(written, view), _epsilon(eps, variant))
    return deliver(written, out)


def backward(
    grad: Array, x: Array, shape: Shape, weight: Array, eps: float | None, centre: bool, reproducible: bool
) -> tuple[Array, Array]:
    """The gradients of `x`, and of `weight` if there is one. That of a bias is a plain sum."""
    _, variant, _ = _plan(x.shape, x.dtype, shape, _facts(weight), None, True, centre, reproducible)
    view, rows = arrange(x.shape, len(x.shape) - len(shape), len(x.shape), True, variant.rows.working, 2, reproducible)
    grad_x, grad_weight, means, scales = empty(x, x.shape, variant.dtype), None, None, None
    if weight is not None:
        grad_weight = empty(x, shape, element_type(weight.dtype))
        means, scales = (scratch(x, view[:1], rows.working) for _ in range(2))
    grad, x, weight = viewed(compact(grad), view), viewed(compact(x), view), viewed(compact(weight), view[1:])
    launch = _backward_kernel(variant._replace(rows=rows))
    launch(grad, x, weight, viewed(grad_x, view), means, scales, _epsilon(eps, variant))
    if weight is not None:
        operands = [
            *(Operand(each, ("N", "A0")) for each in (grad, x)),
            *(Operand(each, ("N",)) for each in (means, scales)),
        ]
        add_up(_weight_term, operands, viewed(grad_weight, view[1:]), rows.working, reproducible)
    return grad_x, grad_weight


def _weight_term(grad: wl.Tile, x: wl.Tile, mean: wl.Tile, scale: wl.Tile) -> wl.Tile:
    return grad * ((x - mean) * scale)


def _facts(array: Array) -> _Facts:
    return None if array is None else (array.shape, array.dtype)


def _epsilon(eps: float | None, variant: _Variant) -> float:
    return _EPSILON[variant.rows.working.name] if eps is None else eps


@plan_cache
def _plan(
    x: Shape, given: Any, shape: Shape, weight: _Facts, bias: _Facts, contiguous: bool, centre: bool, reproducible: bool
) -> tuple[Shape, _Variant, Launch]:
    operation = "layer_norm" if centre else "rms_norm"
    dtype, first = float_type(operation, "x", given), len(x) - len(shape)
    if not shape or first < 0 or x[first:] != shape:
        raise ValueError(f"{operation}: normalized_shape is {shape}, which is not the end of x's shape {tuple(x)}")
    types = []
    for name, facts in (("weight", weight), ("bias", bias)):
        if facts and facts[0] != shape:
            raise ValueError(f"{operation}: {name} must have the shape {shape}, not {tuple(facts[0])}")
        types.append(float_type(operation, name, facts[1]) if facts else None)
    view, rows = arrange(x, first, len(x), contiguous, working_type(dtype), 1, reproducible)
    variant = _Variant(rows, dtype, types[0], types[1], centre, reproducible)
    return view, variant, _kernel(variant)


def _standardised(variant: _Variant, x: Any, eps: wl.Tile) -> tuple[Callable[[], wl.Tile], Any, wl.Tile]:
    """The normalised row, its mean, and the reciprocal of its deviation."""
    rows, length = variant.rows, wl.cast(N, variant.rows.working)
    centred, mean = _centred(rows, x, length) if variant.is_centred else (rows.reader(x), 0.0)
    shrink = _SHRINK[rows.working.name]
    squares = [lambda: (each := centred()) * each, lambda: (each := centred() * shrink) * each]
    if variant.dtype is f16:
        scale = wl.rsqrt(rows.sums(squares[0])[0] / length + eps)
    else:
        plain, shrunk = rows.sums(*squares)
        overflows = wl.isinf(plain)
        scale = wl.rsqrt(wl.select(overflows, shrunk, plain) / length + wl.select(overflows, 0.0, eps))
        scale = wl.select(overflows, scale * shrink, scale)
    return rows.shared(lambda: centred() * scale), mean, scale


def _centred(rows: Rows, x: Any, length: wl.Tile) -> tuple[Callable[[], wl.Tile], wl.Tile]:
    """A row less its mean, and the mean. Measured from its first element, a row far from zero keeps its digits."""
    row, first = rows.reader(x), wl.cast(wl.read(x, at={N: 0}), rows.working)
    rest = rows.sums(lambda: wl.fma(row(), _SHARE, first * -_SHARE))[0] / (length * _SHARE)
    mean = first + rest
    lost = first - mean + rest
    return rows.shared(lambda: row() - mean - lost), mean


def _build(variant: _Variant, body: Callable[..., None], arrays: list[Any]) -> Launch:
    rows, approximate = variant.rows, is_approximate(variant.dtype, variant.reproducible)
    options = {"use_fast_math": approximate, "reproducible": variant.reproducible}
    return build(body, [*arrays, rows.working], rows.constraints(), **options)


@functools.cache
def _kernel(variant: _Variant) -> Launch:
    rows = variant.rows

    def norm(x: Any, weight: Any, bias: Any, out: Any, eps: wl.Tile) -> None:
        standard, _, _ = _standardised(variant, x, eps)

        def result() -> wl.Tile:
            scaled = standard() if weight is None else standard() * rows.reader(weight)()
            return scaled if bias is None else scaled + rows.reader(bias)()

        rows.write(result, out)

    array = memory(rows.dims, variant.dtype)
    return _build(variant, norm, [array, memory(("N",), variant.weight), memory(("N",), variant.bias), array])


@functools.cache
def _backward_kernel(variant: _Variant) -> Launch:
    rows = variant.rows

    def norm_backward(grad: Any, x: Any, weight: Any, out: Any, means: Any, scales: Any, eps: wl.Tile) -> None:
        standard, mean, scale = _standardised(variant, x, eps)
        given = rows.reader(grad)
        slopes = given if weight is None else rows.shared(lambda: given() * rows.reader(weight)())
        terms = [lambda: slopes() * standard(), slopes][: 1 + variant.is_centred]
        stretch, *shift = (total / wl.cast(N, rows.working) for total in rows.sums(*terms))
        rows.write(lambda: ((slopes() - shift[0] if shift else slopes()) - standard() * stretch) * scale, out)
        if weight is not None:
            wl.write(mean, means)
            wl.write(scale, scales)

    array, per_row = memory(rows.dims, variant.dtype), memory(rows.others, variant.weight and rows.working)
    return _build(variant, norm_backward, [array, array, memory(("N",), variant.weight), array, per_row, per_row])
