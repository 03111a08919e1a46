"""A merge sort of many ways, for few launches. Each entry finds its rank by binary searches of the other runs.

A run keeps only as many entries as are wanted in the end.
"""

from typing import Any

from ..._dtypes import u32
from ..._intrinsics import clz, local_id, workgroup_id
from ..._maths import cdiv
from .._arrays import Array, element_type, scratch
from .bitonic import TILE, sort_runs
from .keys import THREADS, Const, block_kernel, word_of

_SEARCHES = 2**21
"""About as many as take the time of one more launch."""
_FEWEST_WAYS, _MOST_WAYS = 4, 64
_TOGETHER = tuple(range(_FEWEST_WAYS - 1))
"""The searches whose loads overlap."""


def sort_rows(x: Array, values: Array, indices: Array, descending: bool) -> None:
    """The first elements of rows that are longer than a tile."""
    (rows, wanted), word = values.shape, word_of(element_type(x.dtype))
    run = min(wanted, TILE)
    length = _shortened(x.shape[1], TILE, run)
    entries = scratch(x, (rows, length), word), scratch(x, (rows, length), u32)
    sort_runs(x, *entries, descending, run)
    while True:
        ways = min(max(_SEARCHES // (rows * length), _FEWEST_WAYS), _MOST_WAYS)
        grid = rows * cdiv(length, THREADS)
        if ways * run >= length:
            _merge(x, *entries, values, indices, run, ways, wanted, True, grid=grid)
            return
        longer = min(ways * run, wanted)
        length = _shortened(length, ways * run, longer)
        merged = scratch(x, (rows, length), word), scratch(x, (rows, length), u32)
        _merge(x, *entries, *merged, run, ways, longer, False, grid=grid)
        entries, run = merged, longer


def _shortened(length: int, part: int, kept: int) -> int:
    """What is left of a row when each part keeps so many."""
    return length // part * kept + min(length % part, kept)


@block_kernel
def _merge(
    x: Any, keys: Any, places: Any, out: Any, indices: Any, run_length: Any, ways: Any, kept: Any, gives_values: Const
) -> None:
    row, block = divmod(workgroup_id(), cdiv(keys.shape[1], THREADS))
    position, length, run = u32(block) * THREADS + u32(local_id()), u32(keys.shape[1]), u32(run_length)
    if position >= length:
        return
    key, place, own = keys[row, position], places[row, position], position // run
    group = own // u32(ways)
    first = group * u32(ways)
    end = min(first + u32(ways), (length - 1) // run + 1)
    rank = position - own * run
    while (first + 1 < end) & (rank < u32(kept)):
        rank += _preceding(keys[row], key, own, first, end, run)
        first += len(_TOGETHER)
    if rank < u32(kept):
        column = group * u32(kept) + rank
        out[row, column], indices[row, column] = x[row, place] if gives_values else key, place


def _preceding(keys: Any, key: Any, own: Any, first: Any, end: Any, run: Any) -> Any:
    """How many entries of a few runs from `first`, skipping its own, come before a key. Earlier runs win ties."""
    searches: Any = ()
    total, length = u32(0), u32(len(keys))
    for way in _TOGETHER:
        is_later = first + way >= own
        other = first + way + u32(is_later)
        start = other * run if (other < end) & (not is_later or key > 0) else length
        searches += ((start, min(run, length - start) + start, key - key.dtype(is_later)),)
        total -= start
    step = u32(1) << u32(31 - clz(run))
    while step > 0:
        narrowed: Any = ()
        for found, stop, greatest in searches:
            passes = (keys[min(found + step, stop) - 1] <= greatest) & (step <= stop - found)
            narrowed += ((found + step if passes else found, stop, greatest),)
        searches = narrowed
        step >>= 1
    for found, _, _ in searches:
        total += found
    return total
