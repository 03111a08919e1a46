"""Where an operation writes, and the copies that get it there."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

from .. import lang as wl
from .._dtypes import DType
from ._arrays import (
    Array,
    Shape,
    accept,
    are_contiguous,
    element_type,
    empty,
    overlaps,
    permute,
    repeats_elements,
    scratch,
    viewed,
)
from ._building import Launch, axis_of, build, memory, numbered


def target(out: Array, inputs: Sequence[Array], shape: Shape, dtype: DType, contiguous: bool = False) -> Array:
    """What to write to: a new array like the first input, or `out`, or a stand-in where `out` will not do."""
    if out is None:
        return empty(inputs[0], shape, dtype)
    out = accept("out", out)
    if element_type(out.dtype) is not dtype:
        raise TypeError(f"out must hold {dtype}, not {element_type(out.dtype)}")
    if out.shape != shape:
        raise ValueError(f"out must have the shape {tuple(shape)}, not {tuple(out.shape)}")
    if repeats_elements(out):
        raise ValueError("out is a broadcast view, so its elements share memory")
    if overlaps(out, inputs) or (contiguous and not are_contiguous(out)):
        return scratch(out, shape, dtype)
    return out


def deliver(written: Array, out: Array) -> Array:
    """An operation's result, once it has written to what `target` gave."""
    if out is None:
        return written
    if written is not out:
        copy(written, accept("out", out))
    return out


def copy(source: Array, out: Array) -> None:
    """Copies between any strides and types."""
    _copy_kernel(len(out.shape), element_type(source.dtype), element_type(out.dtype))(source, out)


def transpose(x: Array, dim0: int, dim1: int, out: Array) -> Array:
    rank = len(x.shape)
    first, second = axis_of("transpose", dim0, rank), axis_of("transpose", dim1, rank)
    swapped = permute(x, [second if axis == first else first if axis == second else axis for axis in range(rank)])
    written = target(out, (x,), swapped.shape, element_type(x.dtype))
    copy(swapped, written)
    return deliver(written, out)


def compact(array: Array, dtype: DType | None = None) -> Array:
    """The array if it is row-major and of that type, and otherwise such a copy."""
    if array is None or (are_contiguous(array) and dtype in (None, element_type(array.dtype))):
        return array
    copied = scratch(array, array.shape, dtype or element_type(array.dtype))
    copy(array, copied)
    return copied


def by_rows(work: Callable[..., None], axis: int, inputs: list[Array], outputs: list[Array]) -> None:
    """Calls `work` with each array as a matrix whose rows run along the axis, through a copy where it must."""
    rank = len(inputs[0].shape)
    if axis < rank - 1:
        order = [*range(axis), *range(axis + 1, rank), axis]
        inputs, outputs = ([permute(each, order) for each in arrays] for arrays in (inputs, outputs))
    elif rank == 2:
        work(*inputs, *outputs)
        return
    written = [
        each if are_contiguous(each) else scratch(each, each.shape, element_type(each.dtype)) for each in outputs
    ]
    rows = math.prod(inputs[0].shape[:-1])
    work(*[viewed(each, (rows, each.shape[-1] if rank else 1)) for each in (*map(compact, inputs), *written)])
    for source, out in zip(written, outputs, strict=True):
        if source is not out:
            copy(source, out)


@functools.cache
def _copy_kernel(rank: int, source_type: DType, out_type: DType) -> Launch:
    def copy(source: Any, out: Any) -> None:
        wl.write(wl.read(source), out)

    dims = numbered("D", rank)
    return build(copy, [memory(dims, source_type), memory(dims, out_type)])
