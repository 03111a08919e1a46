"""When an operand of a product repays a copy whose rows are aligned. The torch backend follows the same rule."""

import math
from collections.abc import Iterable, Sequence

from ._arrays import Array, address_of, device_of, element_type, permute, scratch, strides_of
from ._results import copy

VECTOR_BYTES = 16
"""Rows that are not aligned to this are loaded a few elements at a time, and never by TMA."""
LINE_BYTES = 128
"""TMA is fastest on rows that are aligned to this, and slowest on those aligned only to a vector."""
LEAST_WORK = 1 << 29
"""With fewer multiplications, a product cannot repay another launch."""
_REUSE_FOR_VECTORS = 192
_REUSE_FOR_LINES = 2048
_REUSE_FOR_TURNING = 512
_LONG_DEPTH = 1024
_CACHED_ELEMENTS = 1 << 23


def worth_of(shape: Sequence[int], summed: int, reuse: int) -> int:
    """The `reuse` by which to judge a copy of an operand, or 0 if its product cannot repay one.

    Each step through unaligned rows waits for memory. So a long sum repays the copy of one matrix that the cache holds.
    """
    size, is_odd = math.prod(shape), any(extent % 8 for extent in shape[-2:] if extent > 1)
    if is_odd and shape[summed] >= _LONG_DEPTH and size == shape[-2] * shape[-1] <= _CACHED_ELEMENTS:
        return max(reuse, _REUSE_FOR_VECTORS)
    return reuse if size * reuse >= LEAST_WORK else 0


def repays_padding(offsets: Iterable[int], reuse: int, has_tma: bool) -> bool:
    """For an operand whose rows start at sums of these bytes, and whose elements each meet `reuse` others."""
    alignment = math.gcd(LINE_BYTES, *offsets)
    if alignment < VECTOR_BYTES:
        return reuse >= _REUSE_FOR_VECTORS
    return has_tma and alignment == VECTOR_BYTES and reuse >= _REUSE_FOR_LINES


def repays_turning(itemsize: int, reuse: int, has_tma: bool) -> bool:
    """Whether an operand's rows should run along the axis that is summed. Only then does `wgmma` take bytes."""
    return has_tma and itemsize == 1 and reuse >= _REUSE_FOR_TURNING


def padded_length(length: int, itemsize: int = 2) -> int:
    step = LINE_BYTES // itemsize
    return (length + step - 1) // step * step


def with_aligned_rows(matrices: Array, reuse: int, summed: int = -1) -> Array:
    """An operand of 8 or 16 bits, or a view of a padded copy if a product along the axis `summed` would gain."""
    strides, size = strides_of(matrices), matrices.itemsize
    if len(strides) == 2 and strides[summed] == size and (strides[~summed] | address_of(matrices)) % LINE_BYTES == 0:
        return matrices
    rank, dtype = len(strides), element_type(matrices.dtype)
    has_tma = device_of(matrices).architecture == "sm_90"
    along = rank - 2 if strides[-2] == size and strides[-1] != size else rank - 1
    along = rank + summed if repays_turning(size, reuse, has_tma) else along
    others = [stride for axis, stride in enumerate(strides) if axis != along and matrices.shape[axis] > 1]
    offsets = [address_of(matrices), *others] if strides[along] == size else [size]
    # A copy would write out all that a broadcast view repeats.
    if 0 in others or not repays_padding(offsets, reuse, has_tma):
        return matrices
    order = [*range(rank - 2), 2 * rank - 3 - along, along]
    rows = permute(matrices, order)
    *outer, length = rows.shape
    padded = scratch(matrices, (*outer, padded_length(length, size)), dtype)[..., :length]
    copy(rows, padded)
    return permute(padded, order)
