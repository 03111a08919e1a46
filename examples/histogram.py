"""Counts bytes with atomics: each workgroup fills a histogram in shared memory, then adds it to the global one."""

import numpy as np

import wave_gpu as wg

BINS = 256
MOST_WORKGROUPS = 1024


@wg.kernel(threads=BINS)
def count_bytes(data: wg.u8[:], counts: wg.u32[:]) -> None:
    own = wg.shared(BINS, wg.u32)
    own[wg.local_id()] = 0
    wg.barrier()
    i = wg.thread_id()
    while i < len(data):
        wg.atomic_add(own, data[i], 1)
        i += wg.grid_size() * BINS
    wg.barrier()
    wg.atomic_add(counts, wg.local_id(), own[wg.local_id()])


def histogram(data: np.ndarray) -> np.ndarray:
    counts = np.zeros(BINS, np.uint32)
    count_bytes(data, counts, grid=min(wg.cdiv(len(data), BINS), MOST_WORKGROUPS))
    return counts


def main() -> None:
    data = np.random.default_rng(0).normal(128, 30, 1_000_000).clip(0, 255).astype(np.uint8)
    for start, count in zip(range(0, BINS, 16), histogram(data).reshape(16, 16).sum(axis=1), strict=True):
        print(f"{start:3} {'#' * int(count // 4000)}")


if __name__ == "__main__":
    main()
