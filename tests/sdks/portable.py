"""Python's part in the exchange of binaries, like the `portable` examples: `portable.py [save] WBIN`."""

import sys

import numpy as np

import wave_gpu as wg


@wg.kernel(threads=(16, 16))
def tiled_product(a: wg.f32[:], b: wg.f32[:], c: wg.f32[:], rows: wg.u32, depth: wg.u32, columns: wg.u32) -> None:
    column, row = wg.thread_id(0), wg.thread_id(1)
    if row < rows and column < columns:
        for k in range(depth):
            c[row * columns + column] += a[row * depth + k] * b[k * columns + column]


def main() -> None:
    a, b, c = np.arange(1, 7, dtype=np.float32), np.arange(7, 13, dtype=np.float32), np.zeros(4, np.float32)
    if sys.argv[1] == "save":
        tiled_product.compile(a, b, c, 2, 3, 2).save(sys.argv[2])
    else:
        wg.load(sys.argv[1])["tiled_product"](a, b, c, 2, 3, 2, size=(2, 2))
        print(*(f"{value:g}" for value in c))


if __name__ == "__main__":
    main()
