"""Matrix products, attention, norms, reductions and sorting, as WAVE kernels that run on every device.

Arguments mean what they do in PyTorch, and may have any strides. The result is the same kind of array as the first
argument, or goes to `out`. On tensors, each operation is differentiable and can be compiled. `reproducible=True` gives
the same bits on every device and in any batch, without matrix units. `"fast"` does so with 16-bit products on integer
matrix units.
"""

import numbers
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

from .._dtypes import DTypeLike, as_dtype, f32, i32, i64
from .._gradients.operations import taped
from . import _attention, _dots, _extremes, _nonzero, _norms, _products, _results, _scaled, _softmax, _sorting, _sums
from ._activations import require_activation
from ._arrays import Array, accept
from ._building import Reproducible, level_of
from ._sorting import search as _search

__all__ = [
    "argmax",
    "argmin",
    "argsort",
    "attention",
    "cumsum",
    "dot",
    "layer_norm",
    "linear",
    "matmul",
    "max",
    "mean",
    "min",
    "nonzero",
    "rms_norm",
    "scaled_matmul",
    "searchsorted",
    "softmax",
    "sort",
    "sum",
    "topk",
    "transpose",
]


class Sorted(NamedTuple):
    """Elements in order, and where each was along the axis, as `i64`."""

    values: Array
    indices: Array


def _is_recorded(out: Array, *arrays: Array) -> bool:
    """Whether PyTorch needs to see the call, for autograd, autocast or tracing. That costs more than a launch."""
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(arrays[0], torch.Tensor):
        return False
    if torch._C._get_tracing_state():
        raise NotImplementedError("torch.jit.trace cannot record wave_gpu.ops: use torch.compile")
    if torch.autograd.forward_ad._current_level >= 0:
        _refuse_tangents(torch, arrays)
    if torch.is_grad_enabled():
        for array in (*arrays, out):
            if array is not None and getattr(array, "requires_grad", False):
                if out is not None:
                    raise ValueError("out= cannot be differentiated, but an argument requires grad")
                return True
    if torch.compiler.is_compiling() or type(arrays[0]) not in (torch.Tensor, torch.nn.Parameter):
        return True
    # `vmap` and `make_fx` would see a result allocated, and never computed.
    if torch._C._are_functorch_transforms_active() or torch._C._len_torch_dispatch_stack():
        return True
    if isinstance(out, torch.Tensor):
        # Autograd then notices if it had saved what is about to be overwritten.
        torch.autograd.graph.increment_version(out)
    return out is None and bool(torch._C._is_any_autocast_enabled())


def _refuse_tangents(torch: Any, arrays: Sequence[Array]) -> None:
    for array in arrays:
        if isinstance(array, torch.Tensor) and torch.autograd.forward_ad.unpack_dual(array).tangent is not None:
            raise NotImplementedError("wave_gpu.ops cannot be differentiated in forward mode")


def _record(name: str, out: Array, *arguments: Any) -> Array:
    from ..torch import _operators

    return _operators.call(name, out, arguments)


def _optional(name: str, value: Any) -> Array:
    return None if value is None else accept(name, value)


@taped
def matmul(a: Array, b: Array, *, out: Array = None, reproducible: Reproducible = False) -> Array:
    """`a @ b`. Leading axes are broadcast, and a vector is a row on the left and a column on the right.

    The arrays have one type: a float, or `i8`, which gives exact sums as `i32`. An 8-bit float gives `f32`.
    """
    level = level_of(reproducible)
    if _is_recorded(out, a, b):
        return _record("matmul", out, a, b, level)
    return _products.matmul(accept("a", a), accept("b", b), out, level)


@taped
def scaled_matmul(
    a: Array,
    b: Array,
    scale_a: Any = 1.0,
    scale_b: Any = 1.0,
    *,
    bias: Array = None,
    out_dtype: "DTypeLike | None" = None,
    out: Array = None,
    reproducible: Reproducible = False,
) -> Array:
    """`(a * scale_a) @ (b * scale_b) + bias`, for matrices of 8-bit floats or of `i8`. By default it gives `f32`.

    A scale is a number, a vector for the rows of `a` or the columns of `b`, or a matrix with one scale for each block
    of its operand. A block's sides are powers of two, or whole axes.
    """
    level = level_of(reproducible)
    scales = [float(each) if isinstance(each, numbers.Real) else each for each in (scale_a, scale_b)]
    if _is_recorded(out, a, b, bias, *scales):
        return _record("scaled_matmul", out, a, b, *scales, bias, out_dtype, level)
    names = "scale_a", "scale_b"
    scale_a, scale_b = (
        each if type(each) is float else accept(name, each) for name, each in zip(names, scales, strict=True)
    )
    dtype = as_dtype(out_dtype if out_dtype is not None else f32 if out is None else accept("out", out).dtype)
    return _scaled.scaled_matmul(
        accept("a", a), accept("b", b), scale_a, scale_b, _optional("bias", bias), dtype, out, level
    )


@taped
def dot(a: Array, b: Array, *, out: Array = None, reproducible: Reproducible = False) -> Array:
    """The inner product of vectors, or the product of matrices, of any types. The result's type is NumPy's."""
    level = level_of(reproducible)
    if _is_recorded(out, a, b):
        _dots.require_dot(a.shape, b.shape)
        return _record("dot", out, a, b, level)
    a, b = accept("a", a), accept("b", b)
    _dots.require_dot(a.shape, b.shape)
    return _dots.product("dot", a, b, out, level)


@taped
def linear(
    x: Array,
    weight: Array,
    bias: Array = None,
    activation: str | None = None,
    *,
    out: Array = None,
    reproducible: Reproducible = False,
) -> Array:
    """`activation(x @ weight.T + bias)` in one kernel, rounded once.

    The activations are `"relu"`, `"gelu"`, `"gelu_tanh"`, `"silu"`, `"sigmoid"` and `"tanh"`.
    """
    level = level_of(reproducible)
    require_activation(activation)
    if _is_recorded(out, x, weight, bias):
        return _record("linear", out, x, weight, bias, activation, level)
    x, weight, bias = accept("x", x), accept("weight", weight), _optional("bias", bias)
    return _products.linear(x, weight, bias, activation, out, level)[0]


@taped
def attention(
    q: Array,
    k: Array,
    v: Array,
    mask: Array = None,
    *,
    causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
    dropout: float = 0.0,
    seed: "int | Array" = None,
    out: Array = None,
    reproducible: Reproducible = False,
) -> Array:
    """`softmax(scale * q @ k.T + mask) @ v`, for shapes `(..., L, D)`, `(..., S, D)` and `(..., S, E)`.

    - `mask`: floats to add to the scores, or bools that are true where a query sees a key. It is broadcast.
    - `causal`: query `i` sees only the keys up to `i`.
    - `scale`: `1 / sqrt(D)` unless given.
    - `enable_gqa`: each head of `k` and `v`, on the third axis from the end, serves several neighbouring ones of `q`.
    - `dropout`: the chance that a weight is zeroed. The others are divided by `1 - dropout`.
    - `seed`: decides which, and should be new at each call. It is an integer, or an `i64` array with no axes.
    """
    level = level_of(reproducible)
    if not dropout:
        seed = None
    elif seed is None:
        raise ValueError("attention: dropout needs a seed")
    elif isinstance(seed, numbers.Integral):
        seed = (int(seed) + 2**63) % 2**64 - 2**63
    if _is_recorded(out, q, k, v, mask):
        if isinstance(seed, int):
            seed = q.new_full((), seed, dtype=sys.modules["torch"].int64)
        return _record("attention", out, q, k, v, mask, seed, causal, scale, enable_gqa, dropout, level)
    q, k, v, mask = accept("q", q), accept("k", k), accept("v", v), _optional("mask", mask)
    settings = _attention.Settings(causal, scale, enable_gqa, dropout, level)
    return _attention.forward(q, k, v, mask, seed, settings, out)


@taped
def softmax(x: Array, dim: int = -1, *, out: Array = None, reproducible: Reproducible = False) -> Array:
    """`exp(x)`, scaled to sum to 1 along an axis."""
    is_exact = bool(level_of(reproducible))
    if _is_recorded(out, x):
        return _record("softmax", out, x, dim, is_exact)
    return _softmax.forward(accept("x", x), dim, out, is_exact)


@taped
def layer_norm(
    x: Array,
    normalized_shape: int | Sequence[int] | None = None,
    weight: Array = None,
    bias: Array = None,
    eps: float = 1e-5,
    *,
    out: Array = None,
    reproducible: Reproducible = False,
) -> Array:
    """`(x - mean) / sqrt(variance + eps) * weight + bias`, over the trailing axes of that shape, or else the last."""
    is_exact = bool(level_of(reproducible))
    return _norm(x, normalized_shape, weight, bias, eps, True, out, is_exact)


@taped
def rms_norm(
    x: Array,
    normalized_shape: int | Sequence[int] | None = None,
    weight: Array = None,
    eps: float | None = None,
    *,
    out: Array = None,
    reproducible: Reproducible = False,
) -> Array:
    """`x / sqrt(mean(x * x) + eps) * weight`. Unless given, `eps` is the epsilon of `f32`, or for `f64` its own."""
    is_exact = bool(level_of(reproducible))
    return _norm(x, normalized_shape, weight, None, eps, False, out, is_exact)


def _norm(
    x: Array, shape: Any, weight: Array, bias: Array, eps: float | None, centre: bool, out: Array, reproducible: bool
) -> Array:
    if _is_recorded(out, x, weight, bias):
        return _record("norm", out, x, _norms.normalized(shape, x), weight, bias, eps, centre, reproducible)
    x, weight, bias = accept("x", x), _optional("weight", weight), _optional("bias", bias)
    return _norms.forward(x, _norms.normalized(shape, x), weight, bias, eps, centre, out, reproducible)


@taped
def sum(
    x: Array,
    dim: int | Sequence[int] | None = None,
    keepdim: bool = False,
    *,
    dtype: "DTypeLike | None" = None,
    out: Array = None,
    reproducible: Reproducible = False,
) -> Array:
    """The sum over some axes, or else all. Integers give `i64` unless `dtype` or `out` says otherwise."""
    is_exact = bool(level_of(reproducible))
    if _is_recorded(out, x):
        return _record("sum", out, x, _sums.summed_axes(dim, x.dim()), keepdim, dtype, is_exact)
    x = accept("x", x)
    axes = _sums.summed_axes(dim, len(x.shape))
    return _sums.total(x, axes, keepdim, _sums.result_type(x, dtype, out), out, is_exact)


@taped
def mean(
    x: Array,
    dim: int | Sequence[int] | None = None,
    keepdim: bool = False,
    *,
    dtype: "DTypeLike | None" = None,
    out: Array = None,
    reproducible: Reproducible = False,
) -> Array:
    """The mean over some axes, or else all. Integers give `f64` unless `dtype` or `out` says otherwise."""
    is_exact = bool(level_of(reproducible))
    if _is_recorded(out, x):
        return _record("mean", out, x, _sums.summed_axes(dim, x.dim(), "mean"), keepdim, dtype, is_exact)
    x = accept("x", x)
    axes = _sums.summed_axes(dim, len(x.shape), "mean")
    return _sums.mean(x, axes, keepdim, _sums.mean_type(x, dtype, out), out, is_exact)


@taped
def max(x: Array, dim: int | Sequence[int] | None = None, keepdim: bool = False, *, out: Array = None) -> Array:
    """The greatest element over some axes, or else all, or NaN if there is one. It is PyTorch's `amax`."""
    return _extreme("max", x, dim, keepdim, out)


@taped
def min(x: Array, dim: int | Sequence[int] | None = None, keepdim: bool = False, *, out: Array = None) -> Array:
    """The least element over some axes, or else all, or NaN if there is one. It is PyTorch's `amin`."""
    return _extreme("min", x, dim, keepdim, out)


def _extreme(name: str, x: Array, dim: int | Sequence[int] | None, keepdim: bool, out: Array) -> Array:
    if _is_recorded(out, x):
        return _record("extreme", out, x, _sums.summed_axes(dim, x.dim(), name), keepdim, name == "max")
    x = accept("x", x)
    return _extremes.extreme(x, _sums.summed_axes(dim, len(x.shape), name), keepdim, name == "max", out)


@taped
def argmax(x: Array, dim: int | None = None, keepdim: bool = False, *, out: Array = None) -> Array:
    """The position of the first greatest element or the first NaN, along an axis or else in row-major order."""
    return _position("argmax", _detached(x), dim, keepdim, out)


@taped
def argmin(x: Array, dim: int | None = None, keepdim: bool = False, *, out: Array = None) -> Array:
    """The position of the first least element or the first NaN, along an axis or else in row-major order."""
    return _position("argmin", _detached(x), dim, keepdim, out)


def _position(name: str, x: Array, dim: int | None, keepdim: bool, out: Array) -> Array:
    if _is_recorded(out, x):
        return _record("position", out, x, _extremes.searched_axes(name, dim, x.dim()), keepdim, name == "argmax")
    x = accept("x", x)
    return _extremes.position(x, _extremes.searched_axes(name, dim, len(x.shape)), keepdim, name == "argmax", out)


@taped
def nonzero(x: Array, *, as_tuple: bool = False) -> Array:
    """The positions of the elements that are not zero, in row-major order. The host waits for their number.

    The result has a row for each element. With `as_tuple`, it is NumPy's instead: a vector for each axis.
    """
    x = _detached(x)
    found = _record("nonzero", None, x) if _is_recorded(None, x) else _nonzero.nonzero(accept("x", x))
    if as_tuple and not found.shape[1]:
        raise ValueError("nonzero: an array with no axes has no positions")
    return tuple(found[:, axis] for axis in range(found.shape[1])) if as_tuple else found


@taped
def cumsum(
    x: Array, dim: int = -1, *, dtype: "DTypeLike | None" = None, out: Array = None, reproducible: Reproducible = False
) -> Array:
    """The running sums along an axis. Integers give `i64` unless `dtype` or `out` says otherwise."""
    is_exact = bool(level_of(reproducible))
    if _is_recorded(out, x):
        return _record("cumsum", out, x, dim, False, dtype, is_exact)
    x = accept("x", x)
    return _sums.cumsum(x, dim, _sums.result_type(x, dtype, out), out, is_exact)


@taped
def transpose(x: Array, dim0: int = -2, dim1: int = -1, *, out: Array = None) -> Array:
    """A row-major copy with two axes swapped."""
    if _is_recorded(out, x):
        return _record("transpose", out, x, dim0, dim1)
    return _results.transpose(accept("x", x), dim0, dim1, out)


@taped
def sort(x: Array, dim: int = -1, descending: bool = False, *, stable: bool = True, out: Any = None) -> Sorted:
    """The elements along an axis in order, with NaN as the greatest, and their indices. It is always stable."""
    return _first(x, None, dim, descending, out)


@taped
def argsort(x: Array, dim: int = -1, descending: bool = False, *, stable: bool = True, out: Array = None) -> Array:
    """The indices that `sort` gives."""
    return _first(x, None, dim, descending, (None, out)).indices


@taped
def topk(x: Array, k: int, dim: int = -1, largest: bool = True, sorted: bool = True, *, out: Any = None) -> Sorted:
    """The first `k` of what `sort` gives, descending if `largest`. They are in order, whatever `sorted` says."""
    return _first(x, _sorting.count_of(k), dim, largest, out)


def _first(x: Array, k: int | None, dim: int, descending: bool, out: Any) -> Sorted:
    if out is None:
        out = None, None
    elif not isinstance(out, tuple | list) or len(out) != 2:
        raise TypeError("out must be a pair of arrays, for the values and the indices")
    if _is_recorded(out[0], x):
        from ..torch import _operators

        return Sorted(*_operators.call_first(x, k, dim, bool(descending), out))
    if out[1] is not None:
        # Autograd must hear that the indices are overwritten too.
        _is_recorded(out[1], out[1])
    return Sorted(*_sorting.first(accept("x", x), k, dim, bool(descending), out))


@taped
def searchsorted(
    sorted_sequence: Array,
    values: Array,
    *,
    right: bool = False,
    side: str | None = None,
    out_int32: bool = False,
    out: Array = None,
) -> Array:
    """How many elements of the sequence come before each value, counting its equals if `right` or `side="right"`.

    The sequence is in the order of `sort` along its last axis. It has one axis, or the leading axes of `values`.
    """
    if side not in (None, "left", "right") or (right and side == "left"):
        raise ValueError(f"searchsorted: side must be 'left' or 'right', and agree with right={right}, not {side!r}")
    right = bool(right) or side == "right"
    sorted_sequence, values = _detached(sorted_sequence), _detached(values)
    if _is_recorded(out, sorted_sequence, values):
        return _record("searchsorted", out, sorted_sequence, values, right, out_int32)
    sequence, values = accept("sorted_sequence", sorted_sequence), accept("values", values)
    return _search.searchsorted(sequence, values, right, i32 if out_int32 else i64, out)


def _detached(array: Array) -> Array:
    return array.detach() if getattr(array, "requires_grad", False) else array
