"""Multiplies a sparse matrix in compressed sparse row (CSR) form by a vector."""

import numpy as np

import wave_gpu as wg

# Neighbouring lanes share a row, so that they read neighbouring entries. Every wave width is a multiple of 8.
LANES_PER_ROW = 8


@wg.kernel
def csr_product(row_starts: wg.i32[:], columns: wg.i32[:], values: wg.f32[:], x: wg.f32[:], y: wg.f32[:]) -> None:
    row, lane = divmod(wg.thread_id(), LANES_PER_ROW)
    if row >= len(y):
        return
    total = 0.0
    for entry in range(row_starts[row] + lane, row_starts[row + 1], LANES_PER_ROW):
        total += values[entry] * x[columns[entry]]
    for distance in (4, 2, 1):
        total += wg.wave_shuffle_xor(total, distance)
    if lane == 0:
        y[row] = total


def sparse_matvec(row_starts: np.ndarray, columns: np.ndarray, values: np.ndarray, x: np.ndarray) -> np.ndarray:
    """The first three arguments are SciPy's `indptr`, `indices` and `data`."""
    y = np.empty(len(row_starts) - 1, np.float32)
    csr_product(row_starts, columns, values, x, y, size=len(y) * LANES_PER_ROW)
    return y


def main() -> None:
    rng = np.random.default_rng(0)
    dense = rng.random((2000, 2000), np.float32) * (rng.random((2000, 2000)) < 0.01)
    rows, columns = np.nonzero(dense)
    row_starts = np.searchsorted(rows, np.arange(len(dense) + 1))
    x = rng.random(2000, np.float32)
    y = sparse_matvec(row_starts.astype(np.int32), columns.astype(np.int32), dense[rows, columns], x)
    print(f"Multiplied {len(rows):,} entries on {wg.device().name}")
    print(f"Greatest difference from the dense product: {np.abs(y - dense @ x).max():.1e}")


if __name__ == "__main__":
    main()
