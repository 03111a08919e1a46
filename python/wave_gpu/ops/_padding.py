"""When an operand of a product repays a copy whose rows are aligned. The torch backend follows the same rule."""

import math
from collections.abc import Iterable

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


def repays_padding(offsets: Iterable[int], reuse: int, has_tma: bool) -> bool:
    """For a 16-bit operand, whose rows start at sums of these bytes, and whose elements each meet `reuse` others."""
    alignment = math.gcd(LINE_BYTES, *offsets)
    if alignment < VECTOR_BYTES:
        return reuse >= _REUSE_FOR_VECTORS
    return has_tma and alignment == VECTOR_BYTES and reuse >= _REUSE_FOR_LINES


def padded_length(length: int) -> int:
    """Of a row of 16-bit elements."""
    step = LINE_BYTES // 2
    return (length + step - 1) // step * step


def with_aligned_rows(matrices: Array, reuse: int) -> Array:
    """A 16-bit operand, or a view of a padded copy if the product would gain by that."""
    strides, rank = strides_of(matrices), len(matrices.shape)
    along = rank - 2 if strides[-2] == 2 and strides[-1] != 2 else rank - 1
    others = [stride for axis, stride in enumerate(strides) if axis != along and matrices.shape[axis] > 1]
    offsets = [address_of(matrices), *others] if strides[along] == 2 else [2]
    # A copy would write out all that a broadcast view repeats.
    if 0 in others or not repays_padding(offsets, reuse, device_of(matrices).architecture == "sm_90"):
        return matrices
    order = [*range(rank - 2), 2 * rank - 3 - along, along]
    rows = permute(matrices, order)
    *outer, length = rows.shape
    padded = scratch(matrices, (*outer, padded_length(length)), element_type(matrices.dtype))[..., :length]
    copy(rows, padded)
    return permute(padded, order)
