"""A radix sort, a byte at a time from the lowest. Each pass counts the digits of each tile, scans those, and scatters.

The elements themselves are moved, and not their keys, so that NaNs and zeros keep their bits with no final gather.
"""

from typing import Any

from ..._dtypes import i32, u16, u32, u64
from ..._intrinsics import (
    atomic_add,
    barrier,
    lane_id,
    local_id,
    popcount,
    shared,
    wave_ballot,
    wave_barrier,
    wave_id,
    wave_prefix_sum,
    workgroup_id,
)
from ..._maths import cdiv
from .._arrays import Array, device_of, element_type, scratch
from .._long_scan import cumsum_rows
from .keys import THREADS, Const, bits_of, block_kernel, element_of, key_of, word_of

_DIGITS = THREADS
"""Each thread keeps the books of one."""


def sort_rows(x: Array, values: Array, indices: Array, descending: bool) -> None:
    """The first elements of rows of any length."""
    (rows, length), dtype, width = x.shape, element_type(x.dtype), device_of(x).wave_width
    # A tile and every wave's counters fit in 32 KiB.
    items = tuple(range((64 if width > 8 else 32) // word_of(dtype).itemsize))
    tiles = cdiv(length, THREADS * len(items))
    counts, ends = (scratch(x, (rows, _DIGITS * tiles), i32) for _ in range(2))
    spares = [(scratch(x, x.shape, dtype), scratch(x, x.shape, u32)) for _ in range(min(dtype.itemsize - 1, 2))]
    source, places = x, None
    for byte in range(dtype.itemsize):
        out = (values, indices) if byte == dtype.itemsize - 1 else spares[byte % 2]
        _count(source, counts, 8 * byte, descending, items, grid=rows * tiles)
        cumsum_rows(counts, ends, i32)
        _scatter(source, *out, ends, 8 * byte, descending, items, width, places, grid=rows * tiles)
        source, places = out


def _digit(bits: Any, dtype: Any, shift: Any, descending: Any) -> Any:
    return u32(key_of(bits, dtype, descending) >> u32(shift)) & _DIGITS - 1


@block_kernel
def _count(x: Any, counts: Any, shift: Any, descending: Any, items: Const) -> None:
    tiles, thread, last = counts.shape[1] // _DIGITS, u32(local_id()), u32(x.shape[1] - 1)
    row, tile = divmod(workgroup_id(), tiles)
    first = u32(tile) * (THREADS * len(items)) + thread
    held: Any = ()
    for item in items:
        held += (bits_of(x[row, min(first + item * THREADS, last)]),)
    found = shared(_DIGITS, i32)
    found[thread] = 0
    barrier()
    for item in items:
        if first + item * THREADS <= last:
            atomic_add(found, _digit(held[item], x.dtype, shift, descending), 1, "workgroup")
    barrier()
    counts[row, local_id() * tiles + tile] = found[thread]


@block_kernel
def _scatter(
    x: Any,
    out: Any,
    indices: Any,
    ends: Any,
    shift: Any,
    descending: Any,
    items: Const,
    width: Const,
    places: Any = None,
) -> None:
    tiles, thread, size = ends.shape[1] // _DIGITS, u32(local_id()), THREADS * len(items)
    row, tile = divmod(workgroup_id(), tiles)
    start, last = u32(tile) * size, u32(x.shape[1] - 1)
    count = min(last + 1 - start, u32(size))
    # Each wave has a stretch of the tile, and reads it in order.
    first = start + u32(wave_id()) * (width * len(items)) + u32(lane_id())
    held: Any = ()
    digits: Any = ()
    for item in items:
        held += (bits_of(x[row, min(first + item * width, last)]),)
    end = u32(ends[row, local_id() * tiles + tile])
    for item in items:
        digit = _digit(held[item], x.dtype, shift, descending)
        digits += (digit if first + item * width <= last else u32(_DIGITS - 1),)
    ranks, own_end = _ranks(digits, width)

    # The tile is put in order in shared memory, so that neighbouring threads write neighbours.
    staged, offsets = shared(size, word_of(x.dtype)), shared(_DIGITS, u32)
    offsets[thread] = end - min(own_end, count)
    for item in items:
        staged[ranks[item]] = held[item]
    origins: Any = ()
    for item in items:
        origins += (first + item * width if places is None else places[row, min(first + item * width, last)],)
    barrier()
    targets: Any = ()
    for item in items:
        position = item * THREADS + thread
        bits = staged[position]
        target = offsets[_digit(bits, x.dtype, shift, descending)] + position if position < count else last + 1
        if target < u32(out.shape[1]):
            out[row, target] = element_of(bits, x.dtype)
        targets += (target,)
    barrier()
    for item in items:
        staged[ranks[item]] = origins[item]
    barrier()
    for item in items:
        if targets[item] < u32(out.shape[1]):
            indices[row, targets[item]] = staged[item * THREADS + thread]


def _ranks(digits: Any, width: Any) -> tuple[Any, Any]:
    """Where a stable sort of the tile puts this thread's digits, and where the digit that is its own number ends."""
    waves, thread, mask = THREADS // width, local_id(), u64 if width > 32 else u32
    counters = shared((waves, _DIGITS), u16)
    for wave in range(waves):
        counters[wave, thread] = 0
    barrier()
    own, below = counters[wave_id()], (mask(1) << u32(lane_id())) - 1
    in_wave: Any = ()
    for digit in digits:
        peers = mask(wave_ballot(True))
        for bit in range(8):
            # Tested with masks, all the bits become predicates at once, and ptxas can run out of those and fail.
            sign = i32(digit << u32(31 - bit)) >> 31
            peers &= mask(wave_ballot(sign < 0)) ^ ~mask(sign)
        before = u32(own[digit])
        wave_barrier()
        if peers & below == 0:
            own[digit] = before + u32(popcount(peers))
        wave_barrier()
        in_wave += (before + u32(popcount(peers & below)),)
    barrier()
    total = u32(0)
    for wave in range(waves):
        total += u32(counters[wave, thread])
    running, of_waves = wave_prefix_sum(total), shared(waves, u32)
    if lane_id() == width - 1:
        of_waves[wave_id()] = running + total
    barrier()
    for wave in range(waves):
        running += of_waves[wave] if wave < wave_id() else u32(0)
    for wave in range(waves):
        counters[wave, thread], running = running, running + u32(counters[wave, thread])
    barrier()
    ranks: Any = ()
    for digit, rank in zip(digits, in_wave):  # noqa: B905
        ranks += (u32(own[digit]) + rank,)
    return ranks, running
