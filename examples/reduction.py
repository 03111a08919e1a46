"""Sums an array: first within each thread, then across each wave by shuffles, then across each workgroup."""

import numpy as np

import wave_gpu as wg

THREADS = 256
NARROWEST_WAVE = 8
MOST_WORKGROUPS = 1024


def wave_total(value: wg.f32) -> wg.f32:
    """The sum over a wave, in its first lane. The wave's width is the device's, not a constant."""
    distance = wg.wave_width() // 2
    while distance > 0:
        value += wg.wave_shuffle_down(value, distance)
        distance //= 2
    return value


@wg.kernel(threads=THREADS)
def block_sums(values: wg.f32[:], sums: wg.f32[:]) -> None:
    total = 0.0
    i = wg.thread_id()
    while i < len(values):
        total += values[i]
        i += wg.grid_size() * THREADS

    by_wave = wg.shared(THREADS // NARROWEST_WAVE, wg.f32)
    total = wave_total(total)
    if wg.lane_id() == 0:
        by_wave[wg.wave_id()] = total
    wg.barrier()
    if wg.local_id() == 0:
        for wave in range(1, wg.num_waves()):
            total += by_wave[wave]
        sums[wg.workgroup_id()] = total


def array_sum(values: np.ndarray) -> float:
    sums, total = wg.empty(min(max(wg.cdiv(len(values), THREADS), 1), MOST_WORKGROUPS)), wg.empty(1)
    block_sums(values, sums, grid=len(sums))
    block_sums(sums, total, grid=1)
    return total.to_list()[0]


def main() -> None:
    values = np.random.default_rng(0).random(1_000_000, np.float32)
    print(f"{array_sum(values):.1f} on {wg.device().name}; NumPy gives {values.sum():.1f}")


if __name__ == "__main__":
    main()
