"""Sorts 32-bit keys, four bits at a time: count each block's digits, scan the counts, and scatter."""

import numpy as np

import wave_gpu as wg

BLOCK = 256
DIGIT_BITS = 4
DIGITS = 1 << DIGIT_BITS
MOST_WAVES = BLOCK // 8  # no device has waves narrower than 8


@wg.kernel(threads=BLOCK)
def count_digits(keys: wg.u32[:], counts: wg.i32[:], shift: wg.u32) -> None:
    """Counts are laid out by digit and then by block, which is the order of the sorted keys."""
    tally = wg.shared(DIGITS, wg.i32)
    i, local = wg.thread_id(), wg.local_id()
    if local < DIGITS:
        tally[local] = 0
    wg.barrier()
    if i < len(keys):
        wg.atomic_add(tally, (keys[i] >> shift) % DIGITS, 1)
    wg.barrier()
    if local < DIGITS:
        counts[local * wg.grid_size() + wg.workgroup_id()] = tally[local]


@wg.kernel(threads=BLOCK)
def exclusive_scan(values: wg.i32[:]) -> None:
    """One workgroup replaces each value with the sum of those before it. Each thread takes one stretch."""
    totals = wg.shared(BLOCK, wg.i32)
    local = wg.local_id()
    length = wg.cdiv(len(values), BLOCK)
    start, stop = local * length, min((local + 1) * length, len(values))
    total = 0
    for i in range(start, stop):
        total += values[i]
    totals[local] = total
    wg.barrier()
    before = 0
    for other in range(local):
        before += totals[other]
    for i in range(start, stop):
        values[i], before = before, before + values[i]


@wg.kernel(threads=BLOCK)
def scatter(keys: wg.u32[:], starts: wg.i32[:], out: wg.u32[:], shift: wg.u32) -> None:
    """Moves each key past the earlier keys with the same digit, so the sort is stable."""
    wave_counts = wg.shared((MOST_WAVES, DIGITS), wg.i32)
    i, lane, wave = wg.thread_id(), wg.lane_id(), wg.wave_id()
    for slot in range(lane, DIGITS, wg.wave_width()):
        wave_counts[wave, slot] = 0
    wg.wave_barrier()
    if i >= len(keys):
        return
    digit = wg.i32((keys[i] >> shift) % DIGITS)

    # One ballot for each bit finds the lanes that hold the same digit.
    peers = wg.wave_ballot(True)
    for bit in range(DIGIT_BITS):
        is_set = (digit >> bit) & 1 == 1
        votes = wg.wave_ballot(is_set)
        peers &= votes if is_set else ~votes
    rank = wg.i32(wg.popcount(peers & ((wg.u64(1) << lane) - 1)))
    if rank == 0:
        wave_counts[wave, digit] = wg.popcount(peers)
    wg.barrier()

    for earlier in range(wave):
        rank += wave_counts[earlier, digit]
    out[starts[digit * wg.grid_size() + wg.workgroup_id()] + rank] = keys[i]


def radix_sort(keys: np.ndarray) -> np.ndarray:
    """A sorted copy of an array of uint32."""
    blocks = wg.cdiv(len(keys), BLOCK)
    source, target = wg.array(keys), wg.empty(len(keys), wg.u32)
    counts = wg.empty(DIGITS * blocks, wg.i32)
    for shift in range(0, 32, DIGIT_BITS):
        count_digits(source, counts, shift, grid=blocks)
        exclusive_scan(counts, grid=1)
        scatter(source, counts, target, shift, grid=blocks)
        source, target = target, source
    return source.numpy()


def main() -> None:
    keys = np.random.default_rng(0).integers(0, 2**32, 100_000, np.uint32)
    result = radix_sort(keys)
    print(f"Sorted {len(keys):,} keys on {wg.device().name}: {result}")
    print("Same as NumPy:", np.array_equal(result, np.sort(keys)))


if __name__ == "__main__":
    main()
