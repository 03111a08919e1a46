"""Blurs an image with a 5 by 5 Gaussian, one thread to a pixel. Pixels past an edge repeat the edge."""

import sys

import numpy as np
from png import write_png

import wave_gpu as wg

WEIGHTS = (1 / 16, 4 / 16, 6 / 16, 4 / 16, 1 / 16)
RADIUS = len(WEIGHTS) // 2


@wg.kernel(threads=(32, 8))
def gaussian(image: wg.f32[:, :], out: wg.f32[:, :]) -> None:
    x, y = wg.thread_id(0), wg.thread_id(1)
    height, width = image.shape
    total = 0.0
    for i in range(len(WEIGHTS)):
        row = image[min(max(y + i - RADIUS, 0), height - 1)]
        across = 0.0
        for j in range(len(WEIGHTS)):
            across += WEIGHTS[j] * row[min(max(x + j - RADIUS, 0), width - 1)]
        total += WEIGHTS[i] * across
    out[y, x] = total


def blur(image: np.ndarray) -> np.ndarray:
    out = np.empty_like(image)
    gaussian(image, out, size=(image.shape[1], image.shape[0]))
    return out


def main(path: str = "blur.png") -> None:
    y, x = np.mgrid[-128:128, -128:128]
    rings = ((x * x + y * y) // 600 % 2).astype(np.float32)
    write_png(path, (np.hstack([rings, blur(rings)]) * 255).round().astype(np.uint8))
    print(f"Wrote {path}, blurred on {wg.device().name}")


if __name__ == "__main__":
    main(*sys.argv[1:])
