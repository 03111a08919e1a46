"""Stream compaction. Waves count the elements of chunks that are not zero, and after a scan write where they are."""

import math
from typing import Any

from .._dtypes import i32, i64
from .._intrinsics import lane_id, num_waves, wave_id, wave_prefix_sum, wave_reduce_add, wave_width, workgroup_id
from .._kernel import kernel
from .._maths import cdiv
from ._arrays import Array, empty, scratch, viewed
from ._results import compact
from ._sums import cumsum

_CHUNK = 512
"""The elements that one wave takes at a time. Every wave width divides it."""
_CHUNKS = 8
"""In a workgroup."""
# Every index comes from the arrays' own shapes, or from a count of the same elements.
_chunk_kernel = kernel(threads=256, bounds_check=False)


def nonzero(x: Array) -> Array:
    """A row for each element that is not zero, in row-major order, and a column for each axis."""
    shape, size = tuple(x.shape), math.prod(x.shape)
    if not size:
        return empty(x, (0, len(shape)), i64)
    flat, chunks = viewed(compact(x), (size,)), cdiv(size, _CHUNK)
    counts, grid = scratch(x, (chunks,), i32), cdiv(chunks, _CHUNKS)
    _count(flat, counts, grid=grid)
    ends = cumsum(counts, 0, i64, None, False)
    out = empty(x, (int(ends[-1]), len(shape)), i64)
    if 0 not in out.shape:
        _place(flat, ends, out, shape[1:], grid=grid)
    return out


def _is_set(x: Any, position: Any) -> Any:
    """The load has no condition, so that a thread's loads overlap."""
    return i32((position < len(x)) & (x[min(position, len(x) - 1)] != 0))


@_chunk_kernel
def _count(x: Any, counts: Any) -> None:
    first = workgroup_id() * _CHUNKS
    for chunk in range(first + wave_id(), min(first + _CHUNKS, len(counts)), num_waves()):
        own = i32(0)
        for offset in range(0, _CHUNK, wave_width()):
            own += _is_set(x, chunk * _CHUNK + offset + lane_id())
        total = wave_reduce_add(own)
        if lane_id() == 0:
            counts[chunk] = total


@_chunk_kernel
def _place(x: Any, ends: Any, out: Any, inner: Any) -> None:
    first = workgroup_id() * _CHUNKS
    for chunk in range(first + wave_id(), min(first + _CHUNKS, len(ends)), num_waves()):
        row = ends[chunk - 1] if chunk > 0 else i64(0)
        for offset in range(0, _CHUNK, wave_width()):
            position = chunk * _CHUNK + offset + lane_id()
            is_set = _is_set(x, position)
            own = row + wave_prefix_sum(is_set)
            row += wave_reduce_add(is_set)
            # Another stream that changes the elements between the two passes must not cause a stray write.
            if is_set and own < len(out):
                axis = len(inner)
                for extent in reversed(inner):
                    position, out[own, axis] = divmod(position, extent)
                    axis -= 1
                out[own, 0] = position
