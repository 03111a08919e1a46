"""Products of 8-bit matrices, with their scales."""

import functools
from typing import Any, NamedTuple

from .. import lang as wl
from .._dtypes import DType, f32, i8, i32
from .._maths import cdiv
from ._arrays import Array, Shape, element_type, viewed
from ._building import Launch, build, filled, float_type, memory, plan_cache
from ._padding import LEAST_WORK, with_aligned_rows
from ._results import deliver, target

M, N, K = wl.sym.M, wl.sym.N, wl.sym.K

_LONGEST_STEP = 128
_LEAST_TILE = 64
_MOST_BYTES_SUMMED = 2**17 - 1
"""With more products of `i8`, a sum may not fit `i32`."""


class _Scale(NamedTuple):
    """An array of scales, and the elements that each covers along the operand's axes. `None` covers them all."""

    dtype: DType
    blocks: tuple[int | None, ...]


def blocks_of(name: str, scale: Shape, operand: Shape) -> tuple[int | None, ...]:
    """Along each axis, the power of two that cuts the operand into as many blocks as there are scales."""
    if len(scale) != 2:
        raise ValueError(f"scaled_matmul: {name} may have up to two axes, but its shape is {tuple(scale)}")
    blocks: list[int | None] = []
    for count, length in zip(scale, operand, strict=True):
        block = 1 << max(cdiv(length, max(count, 1)) - 1, 0).bit_length()
        if count != 1 and cdiv(length, block) != count:
            raise ValueError(
                f"scaled_matmul: {name} of shape {tuple(scale)} does not suit a matrix of shape {tuple(operand)}: "
                "along each axis it needs one scale, or one for each element, or one for each block of a power of two"
            )
        blocks.append(None if count == 1 else block)
    return tuple(blocks)


def scaled_matmul(
    a: Array, b: Array, scale_a: Any, scale_b: Any, bias: Array, dtype: DType, out: Array, reproducible: int
) -> Array:
    """A scale is a `float` or an array."""
    scales = _as_matrix(scale_a, (-1, 1)), _as_matrix(scale_b, (1, -1))
    described = (None if each is None or type(each) is float else (each.shape, each.dtype) for each in (*scales, bias))
    launch = _plan(a.shape, b.shape, a.dtype, b.dtype, *described, dtype, reproducible)
    (rows, depth), columns = a.shape, b.shape[1]
    written = target(out, (a, b, bias, *(each for each in scales if type(each) is not float)), (rows, columns), dtype)
    if rows * columns * depth >= LEAST_WORK and not reproducible:
        a, b = with_aligned_rows(a, columns), with_aligned_rows(b, rows, -2)
    launch(a, b, *scales, bias, written)
    return deliver(written, out)


def _as_matrix(scale: Any, shape: Shape) -> Any:
    """A vector runs along the axis that is not summed."""
    return scale if type(scale) is float or len(scale.shape) > 1 else viewed(scale, shape)


@plan_cache
def _plan(
    a: Shape,
    b: Shape,
    a_type: Any,
    b_type: Any,
    scale_a: Any,
    scale_b: Any,
    bias: Any,
    dtype: DType,
    reproducible: int,
) -> Launch:
    """A scale or the bias is a shape and a type, or else `None`."""
    types = element_type(a_type), element_type(b_type)
    if types != (i8, i8) and not all(each.is_float8 for each in types):
        raise TypeError(
            f"scaled_matmul: both matrices must hold 8-bit floats, or both i8, not {types[0]} and {types[1]}"
        )
    if len(a) != 2 or len(b) != 2 or a[1] != b[0]:
        raise ValueError(f"scaled_matmul: a is {tuple(a)} and b {tuple(b)}, but they must be (M, K) and (K, N)")
    if dtype.dtype.kind != "f":
        raise TypeError(f"scaled_matmul: out_dtype must be a float, not {dtype}")
    if bias and tuple(bias[0]) != (b[1],):
        raise ValueError(f"scaled_matmul: bias must have the shape {(b[1],)}, not {tuple(bias[0])}")
    scales = tuple(
        scale and _Scale(float_type("scaled_matmul", name, scale[1]), blocks_of(name, scale[0], operand))
        for name, scale, operand in (("scale_a", scale_a, a), ("scale_b", scale_b, b))
    )
    steps = [block for scale, axis in zip(scales, (1, 0), strict=True) if scale and (block := scale.blocks[axis])]
    if steps or (types[0] is i8 and a[1] > _MOST_BYTES_SUMMED):
        steps.append(_LONGEST_STEP)
    bias_type = bias and float_type("scaled_matmul", "bias", bias[1])
    return _kernel(types, scales, min(steps, default=None), bias_type, dtype, reproducible)


def _annotation(scale: _Scale | None, dims: str, operand: str) -> Any:
    """An axis with a scale for each element is the operand's own, so that its loads need no other bound."""
    if scale is None:
        return f32
    names = (dim if block == 1 else f"{dim}_{operand}" for dim, block in zip(dims, scale.blocks, strict=True))
    return memory(tuple(names), scale.dtype)


def _read_scale(given: Any, scale: _Scale | None, dims: tuple[wl.Expr, ...]) -> Any:
    if scale is None:
        return given
    at = [
        0 if block is None else (wl.tile_start(K) if dim in [K] else wl.self_index(dim)) // block
        for dim, block in zip(dims, scale.blocks, strict=True)
    ]
    return wl.cast(wl.read(given, at=at), f32)


@functools.cache
def _kernel(
    types: tuple[DType, DType],
    scales: tuple[_Scale | None, ...],
    step: int | None,
    bias_type: DType | None,
    dtype: DType,
    reproducible: int,
) -> Launch:
    """With a `step`, scales change along K, and each tile of that many elements lies within one block of each."""
    summed = i32 if types[0] is i8 and step is None else f32

    def scaled_product(a: Any, b: Any, scale_a: Any, scale_b: Any, bias: Any, out: Any) -> None:
        def factors() -> tuple[Any, Any]:
            return _read_scale(scale_a, scales[0], (M, K)), _read_scale(scale_b, scales[1], (K, N))

        @wl.iterate(K, init_args=[filled("MN", summed)])
        def total(partial: wl.Tile) -> wl.Tile:
            if step is None:
                return wl.mma(wl.read(a), wl.read(b), partial)
            left, right = factors()
            return wl.scaled_mma(wl.read(a), left, wl.read(b), right, partial)

        result = total
        if step is None:
            left, right = factors()
            result = wl.cast(total, f32) * left * right
        wl.write(result if bias is None else result + wl.cast(wl.read(bias), f32), out)

    constraints: list[Any] = [] if step is None else [wl.TilingConstraint(K, step)]
    for dim, scale, axis in (N, scales[1], 1), (M, scales[0], 0):
        # A tile that lies within one block reads one scale.
        block = (scale and scale.blocks[axis]) or 1
        constraints.append(wl.WorkgroupConstraint(dim, min(block, _LONGEST_STEP) if block >= _LEAST_TILE else wl.AUTO))
    of_scales = map(_annotation, scales, ("MK", "KN"), "ab")
    annotations = [memory(("M", "K"), types[0]), memory(("K", "N"), types[1]), *of_scales, memory(("N",), bias_type)]
    return build(
        scaled_product, [*annotations, memory(("M", "N"), dtype)], constraints, reproducible=bool(reproducible)
    )
