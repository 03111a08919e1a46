"""Draws the Mandelbrot set to a PNG."""

import sys

import numpy as np
from png import write_png

import wave_gpu as wg

LEFT, TOP, WIDTH, HEIGHT = -2.25, -1.25, 3.25, 2.5


@wg.kernel(threads=(16, 16))
def escape_times(times: wg.i32[:, :], pixel_width: float, pixel_height: float, limit: int) -> None:
    column, row = wg.thread_id(0), wg.thread_id(1)
    cx, cy = LEFT + column * pixel_width, TOP + row * pixel_height
    x = y = 0.0
    steps = 0
    while steps < limit and x * x + y * y <= 4:
        x, y = x * x - y * y + cx, 2 * x * y + cy
        steps += 1
    times[row, column] = steps


def mandelbrot(rows: int, columns: int, limit: int = 256) -> np.ndarray:
    times = np.empty((rows, columns), np.int32)
    escape_times(times, WIDTH / columns, HEIGHT / rows, limit, size=(columns, rows))
    return times


def main(path: str = "mandelbrot.png") -> None:
    times = mandelbrot(800, 1040)
    glow = np.where(times == times.max(), 0, np.sqrt(times / times.max()))
    write_png(path, (255 * np.clip(glow[..., None] * [3, 2, 4] - [0.5, 0.2, 0], 0, 1)).astype(np.uint8))
    print(f"Wrote {path}, drawn on {wg.device().name}")


if __name__ == "__main__":
    main(*sys.argv[1:])
