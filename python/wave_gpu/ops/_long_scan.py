"""Cumulative sums of long rows, each shared among workgroups.

Where a workgroup may wait for an earlier one, the data is read once. Each block publishes its total, and the last block
of each group the group's. A block starts from the totals of the earlier groups and of the earlier blocks in its own.
Unlike the usual look-back, which stops at whichever prefix happens to be ready, this adds in the same order every time.
"""

from typing import Any

from .._dtypes import DType, const, u32, u64
from .._intrinsics import (
    atomic_add,
    atomic_exchange,
    barrier,
    bitcast,
    lane_id,
    local_id,
    num_waves,
    shared,
    thread_id,
    wave_id,
    wave_prefix_sum,
    wave_width,
    workgroup_id,
    workgroup_reduce_add,
)
from .._kernel import kernel
from .._maths import cdiv
from ._arrays import Array, device_of, scratch

THREADS = 256
GROUP = THREADS // 2
"""Blocks in a group. Half of the threads read blocks' totals, and half read groups'."""
_READY = 1 << 32
_NARROWEST_WAVE = 4
_WAITING = frozenset({"forward_progress", "atomics_64"})
_Const: Any = const
"""To a type checker, a compile-time value can be anything."""
# Every index comes from the arrays' own shapes.
_block_kernel = kernel(threads=THREADS, bounds_check=False)


def items_of(total: DType) -> int:
    """Elements for each thread: as many as 32 KiB holds, and odd, so that lanes use different banks."""
    return 128 // total.itemsize - 1


def cumsum_rows(x: Array, out: Array, total: DType) -> None:
    """Scans the rows of a matrix, adding in the type `total`."""
    rows, length = x.shape
    items = items_of(total)
    blocks = cdiv(length, THREADS * items)
    if blocks == 1:
        _scan_from(x, out, total, items, grid=rows)
    elif device_of(x).capabilities >= _WAITING:
        words = 1 + rows * (blocks + blocks // GROUP) * (total.itemsize // 4)
        board = scratch(x, (words,), u64)
        _clear(board)
        _scan_once(x, out, board, total, items, grid=rows * blocks)
    else:
        totals, ends = (scratch(x, (rows, blocks), total) for _ in range(2))
        _block_totals(x, totals, items, grid=rows * blocks)
        cumsum_rows(totals, ends, total)
        _scan_from(x, out, total, items, ends, grid=rows * blocks)


@kernel
def _clear(board: Any) -> None:
    board[thread_id()] = 0


@_block_kernel
def _scan_once(x: Any, out: Any, board: Any, total: _Const, items: _Const) -> None:
    blocks = cdiv(x.shape[1], THREADS * items)
    # Taking blocks in order of arrival means that each waits only for workgroups that have started.
    ticket = shared(1, u32)
    if local_id() == 0:
        ticket[0] = atomic_add(board, 0, 1)
    barrier()
    row, block = ticket[0] // u32(blocks), ticket[0] % u32(blocks)
    staged = shared(THREADS * items, total)
    before, own = _stage(x[row], block, staged, items)
    start = _look_back(board[1:], row * (blocks + blocks // GROUP), blocks, block, own)
    _finish(out[row], block, staged, items, start + before)


@_block_kernel
def _block_totals(x: Any, totals: Any, items: _Const) -> None:
    row, block = divmod(workgroup_id(), totals.shape[1])
    _, own = _stage(x[row], block, shared(THREADS * items, totals.dtype), items)
    if local_id() == 0:
        totals[row, block] = own


@_block_kernel
def _scan_from(x: Any, out: Any, total: _Const, items: _Const, ends: Any = None) -> None:
    row, block = divmod(workgroup_id(), cdiv(x.shape[1], THREADS * items))
    staged = shared(THREADS * items, total)
    before, _ = _stage(x[row], block, staged, items)
    if ends is not None and block > 0:
        before += ends[row, block - 1]
    _finish(out[row], block, staged, items, before)


def _from_block(row: Any, block: Any, size: Any) -> Any:
    """The rest of a row. Its start is worked out in the type of the kernel's indices."""
    return row[row.size.dtype(block) * size :]


def _stage(row: Any, block: Any, staged: Any, items: Any) -> tuple[Any, Any]:
    """Copies a block to shared memory. Gives the sum of the elements before this thread's, and the sum of all."""
    thread, part = local_id(), _from_block(row, block, len(staged))
    if len(part) >= len(staged):
        for item in range(items):
            staged[item * THREADS + thread] = part[item * THREADS + thread]
    else:
        for item in range(items):
            position = item * THREADS + thread
            staged[position] = part[position] if position < len(part) else row.dtype(0)
    barrier()
    own = staged.dtype(0)
    for item in range(items):
        own += staged[thread * items + item]
    before, of_waves = wave_prefix_sum(own), shared(THREADS // _NARROWEST_WAVE, staged.dtype)
    if lane_id() == wave_width() - 1:
        of_waves[wave_id()] = before + own
    barrier()
    whole = staged.dtype(0)
    for wave in range(num_waves()):
        if wave == wave_id():
            before += whole
        whole += of_waves[wave]
    return before, whole


def _finish(row: Any, block: Any, staged: Any, items: Any, running: Any) -> None:
    thread, part = local_id(), _from_block(row, block, len(staged))
    for item in range(items):
        running += staged[thread * items + item]
        staged[thread * items + item] = running
    barrier()
    if len(part) >= len(staged):
        for item in range(items):
            part[item * THREADS + thread] = staged[item * THREADS + thread]
    else:
        for position in range(thread, len(part), THREADS):
            part[position] = staged[position]


def _look_back(board: Any, base: Any, blocks: Any, block: Any, own: Any) -> Any:
    """The sum of a row's earlier blocks. Its slots start at `base`: one for each block, then one for each group."""
    thread, group, place = local_id(), block // GROUP, block % GROUP
    if thread == 0:
        _publish(board, base + block, own)
    part = own.dtype(0)
    if thread < place:
        part = _await(board, base + group * GROUP + thread, own.dtype)
    if place == GROUP - 1:
        of_group = workgroup_reduce_add(part) + own
        if thread == 0:
            _publish(board, base + blocks + group, of_group)
    if thread >= GROUP:
        for earlier in range(thread - GROUP, group, THREADS - GROUP):
            part += _await(board, base + blocks + earlier, own.dtype)
    return workgroup_reduce_add(part)


def _publish(board: Any, slot: Any, value: Any) -> None:
    """A word holds 32 bits of the value beside its own flag, so that no fence is needed."""
    words = value.dtype.itemsize // 4
    bits = u64(bitcast(value, u32 if words == 1 else u64))
    for word in range(words):
        atomic_exchange(board, slot * words + word, _READY | u32(bits >> 32 * word))


def _await(board: Any, slot: Any, dtype: Any) -> Any:
    words, bits = dtype.itemsize // 4, u64(0)
    for word in range(words):
        seen = u64(0)
        while seen == 0:
            seen = atomic_add(board, slot * words + word, 0)
        bits |= u64(u32(seen)) << 32 * word
    return bitcast(u32(bits) if words == 1 else bits, dtype)
