"""Multiplies matrices of any size, a tile at a time through shared memory."""

import numpy as np

import wave_gpu as wg

TILE = 16


@wg.kernel(threads=(TILE, TILE))
def tiled_product(a: wg.f32[:, :], b: wg.f32[:, :], c: wg.f32[:, :]) -> None:
    a_tile, b_tile = wg.shared((TILE, TILE), wg.f32), wg.shared((TILE, TILE), wg.f32)
    x, y = wg.local_id(0), wg.local_id(1)
    column, row = wg.thread_id(0), wg.thread_id(1)
    rows, depth = a.shape
    columns = b.shape[1]

    total = 0.0
    for step in range(wg.cdiv(depth, TILE)):
        start = step * TILE
        a_tile[y, x] = a[row, start + x] if row < rows and start + x < depth else 0.0
        b_tile[y, x] = b[start + y, column] if start + y < depth and column < columns else 0.0
        wg.barrier()
        for k in range(TILE):
            total += a_tile[y, k] * b_tile[k, x]
        wg.barrier()
    if row < rows and column < columns:
        c[row, column] = total


def matmul(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    c = np.empty((a.shape[0], b.shape[1]), np.float32)
    tiled_product(a, b, c, size=(c.shape[1], c.shape[0]))
    return c


def main() -> None:
    rng = np.random.default_rng(0)
    a, b = rng.random((300, 200), np.float32), rng.random((200, 100), np.float32)
    print(f"Greatest difference from NumPy on {wg.device().name}: {np.abs(matmul(a, b) - a @ b).max():.1e}")


if __name__ == "__main__":
    main()
