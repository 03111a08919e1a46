"""Histograms. They add integers, so the order of their atomics changes nothing."""

from typing import Any

from .._dtypes import i32
from .._intrinsics import atomic_add, barrier, local_id, shared, thread_id, workgroup_id
from .._kernel import kernel
from .._maths import cdiv
from ._arrays import Array, empty

_THREADS = 256
_TILE = 4096
"""The elements that a workgroup counts, and the most bins that it keeps in shared memory."""


def count(chosen: Array, bins: int) -> Array:
    """How often each number below `bins` is in a vector. A negative one is skipped."""
    counts = empty(chosen, (bins,), i32)
    _clear(counts)
    _count(chosen, counts, grid=cdiv(len(chosen), _TILE))
    return counts


@kernel
def _clear(counts: Any) -> None:
    counts[thread_id()] = 0


@kernel(threads=_THREADS, bounds_check=False)
def _count(chosen: Any, counts: Any) -> None:
    own, near = shared(_TILE, i32), min(len(counts), _TILE)
    for each in range(local_id(), near, _THREADS):
        own[each] = 0
    barrier()
    start = workgroup_id() * _TILE
    for position in range(start + local_id(), min(start + _TILE, len(chosen)), _THREADS):
        found = chosen[position]
        if found >= _TILE:
            atomic_add(counts, found, 1)
        elif found >= 0:
            atomic_add(own, found, 1, "workgroup")
    barrier()
    for each in range(local_id(), near, _THREADS):
        if own[each] > 0:
            atomic_add(counts, each, own[each])
