"""A bitonic sort in shared memory. A workgroup takes a tile: several short rows, or a part of a long one.

A thread holds eight entries whose positions differ in three neighbouring bits, for three stages between barriers.
"""

from typing import Any

from ..._dtypes import u32
from ..._intrinsics import barrier, local_id, shared, workgroup_id
from ..._maths import cdiv
from .._arrays import Array
from .keys import NOWHERE, THREADS, Const, Entry, block_kernel, either, entry_at, precedes, word_of

TILE = 8 * THREADS
_ITEMS = tuple(range(8))
_STAGES = tuple(tuple((item, item | 1 << bit) for item in _ITEMS if not item & 1 << bit) for bit in range(3))
_SORTING_EIGHT = (*_STAGES[0], *_STAGES[1], (1, 2), (5, 6), *_STAGES[2], (2, 4), (3, 5), (1, 2), (3, 4), (5, 6))
"""Batcher's odd-even network."""


def sort_rows(x: Array, values: Array, indices: Array, descending: bool) -> None:
    """The first elements of rows that fit in a tile."""
    bits = _bits_for(x.shape[1])
    _sort_tiles(x, values, indices, descending, bits, values.shape[1], 1, True, grid=cdiv(len(x) << bits, TILE))


def sort_chunks(x: Array, values: Array, indices: Array, descending: bool, chunks: Array, chunk: int) -> None:
    """The same among some chunks of each row, which together fit in a tile. Their length is a power of two."""
    bits, chunk_bits = _bits_for(chunks.shape[1] * chunk), chunk.bit_length() - 1
    grid = cdiv(len(x) << bits, TILE)
    _sort_tiles(x, values, indices, descending, bits, values.shape[1], 1, True, chunks, chunk_bits, grid=grid)


def sort_runs(x: Array, keys: Array, places: Array, descending: bool, run: int) -> None:
    """The first `run` entries of each tile of long rows, side by side."""
    tiles = cdiv(x.shape[1], TILE)
    _sort_tiles(x, keys, places, descending, _bits_for(TILE), run, tiles, False, grid=len(x) * tiles)


def _bits_for(length: int) -> int:
    return max(length - 1, 7).bit_length()


@block_kernel
def _sort_tiles(
    x: Any,
    out: Any,
    indices: Any,
    descending: Any,
    length_bits: Any,
    kept: Any,
    tiles: Any,
    gives_values: Const,
    chunks: Any = None,
    chunk_bits: Any = 0,
) -> None:
    keys, places = shared(TILE, word_of(x.dtype)), shared(TILE, u32)
    thread, bits = u32(local_id()), u32(length_bits)
    group, tile = divmod(workgroup_id(), tiles)
    first_row, within = group * int(u32(TILE) >> bits), (u32(1) << bits) - 1
    for item in _ITEMS:
        position = item * THREADS + thread
        row, place = min(first_row + int(position >> bits), len(x) - 1), u32(tile) * TILE + (position & within)
        is_wanted = True
        if chunks is not None:
            shift = u32(chunk_bits)
            chunk, last = place >> shift, u32(chunks.shape[1] - 1)
            is_wanted = chunk <= last
            place = (u32(chunks[row, min(chunk, last)]) << shift) + (place - (chunk << shift))
        keys[_slot(position)], places[_slot(position)] = entry_at(x[row], place, is_wanted, descending)
    barrier()
    _sort_shared(keys, places, bits)
    for item in _ITEMS:
        position = item * THREADS + thread
        row, rank, place = first_row + int(position >> bits), position & within, places[_slot(position)]
        if (row < len(x)) & (rank < u32(kept)) & (place != NOWHERE):
            column = u32(tile) * u32(kept) + rank
            out[row, column], indices[row, column] = x[row, place] if gives_values else keys[_slot(position)], place


def _slot(position: Any) -> Any:
    """A swizzle that keeps a wave's lanes in different banks, whichever three bits a thread spans."""
    return position ^ position >> 3 & 31


def _sort_shared(keys: Any, places: Any, bits: Any) -> None:
    """Sorts each `2 ** bits` entries."""
    thread, within = u32(local_id()), (u32(1) << bits) - 1
    held = _ordered(_load(keys, places, thread << 3, u32(0)), _SORTING_EIGHT, thread << 3 & within & 8 != 0)
    _store(keys, places, thread << 3, u32(0), held)
    level = u32(4)
    while level <= bits:
        top = level
        while top > 0:
            low = max(top, u32(3)) - 3
            first = thread >> low << low + 3 | thread & (u32(1) << low) - 1
            is_falling = (first & within) >> level & 1 != 0
            held = _load(keys, places, first, low)
            if top > 2:
                held = _ordered(held, _STAGES[2], is_falling)
            if top > 1:
                held = _ordered(held, _STAGES[1], is_falling)
            _store(keys, places, first, low, _ordered(held, _STAGES[0], is_falling))
            top = low
        level += 1


def _load(keys: Any, places: Any, first: Any, low: Any) -> Any:
    held: Any = ()
    for item in _ITEMS:
        slot = _slot(first) ^ _slot(u32(item) << low)
        held += (Entry(keys[slot], places[slot]),)
    return held


def _store(keys: Any, places: Any, first: Any, low: Any, held: Any) -> None:
    for item in _ITEMS:
        slot = _slot(first) ^ _slot(u32(item) << low)
        keys[slot], places[slot] = held[item]
    barrier()


def _ordered(held: Any, pairs: Any, is_falling: Any) -> Any:
    for a, b in pairs:
        swaps = precedes(held[b], held[a]) != is_falling
        lower, upper = either(swaps, held[b], held[a]), either(swaps, held[a], held[b])
        held = held[:a] + (lower,) + held[a + 1 : b] + (upper,) + held[b + 1 :]  # noqa: RUF005
    return held
