"""The first few elements of short rows. Some lanes of a wave hold a row in registers, and take its least in turn."""

from typing import Any

from ..._dtypes import u32
from ..._intrinsics import thread_id, wave_shuffle_xor
from ..._maths import cdiv
from .._arrays import Array
from .keys import THREADS, Entry, block_kernel, either, entry_at, padding, precedes

HELD = 8
"""Elements in each lane."""
_ITEMS = tuple(range(HELD))


def select(x: Array, values: Array, indices: Array, descending: bool, span: int) -> None:
    """Cuts the rows into parts of `span` elements, and gives the first of each. One part gives all that are wanted.

    A wave must be able to hold a part, and with several `span` is a power of two, from `HELD` up.
    """
    rows, length = x.shape
    parts, lane_bits = cdiv(length, span), (cdiv(span, HELD) - 1).bit_length()
    _select(x, values, indices, descending, parts, lane_bits, grid=cdiv(rows * parts << lane_bits, THREADS))


@block_kernel
def _select(x: Any, values: Any, indices: Any, descending: Any, parts: Any, lane_bits: Any) -> None:
    shift = u32(lane_bits)
    lanes = u32(1) << shift
    member = u32(thread_id()) & lanes - 1
    row, part = divmod(thread_id() >> lane_bits, parts)
    is_writer, source = (member == 0) & (row < len(x)), x[min(row, len(x) - 1)]
    held: Any = ()
    for item in _ITEMS:
        held += (entry_at(source, (u32(part) * HELD + item << shift) + member, True, descending),)
    for rank in range(values.shape[1] if parts == 1 else 1):
        least = held[0]
        for entry in held[1:]:
            least = either(precedes(entry, least), entry, least)
        step = lanes >> 1
        while step > 0:
            other = Entry(wave_shuffle_xor(least.key, step), wave_shuffle_xor(least.place, step))
            least = either(precedes(other, least), other, least)
            step >>= 1
        if is_writer:
            values[row, part + rank], indices[row, part + rank] = source[least.place], least.place
        left: Any = ()
        for entry in held:
            left += (either(entry.place == least.place, padding(entry.key.dtype), entry),)
        held = left
