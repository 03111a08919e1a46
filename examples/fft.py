"""The fast Fourier transform, in Stockham's form, which needs no reordering."""

import cmath
import math

import numpy as np

import wave_gpu as wg


@wg.kernel
def butterflies(source, target, span: int) -> None:
    """Joins pairs of transforms of length `span`, in each row."""
    row, i = wg.index()
    k = i % span
    even, odd = source[row, i], source[row, i + source.shape[1] // 2] * cmath.exp(-1j * math.pi * k / span)
    target[row, 2 * i - k], target[row, 2 * i - k + span] = even + odd, even - odd


def fft(rows: np.ndarray) -> np.ndarray:
    """The transform of each complex row, in the same precision."""
    count, length = rows.shape
    if length.bit_count() != 1:
        raise ValueError(f"the length must be a power of two, not {length}")
    source, target = wg.array(rows), wg.empty_like(rows)
    for level in range(length.bit_length() - 1):
        butterflies(source, target, 2**level, size=(count, length // 2))
        source, target = target, source
    return source.numpy()


def main() -> None:
    times = np.arange(4096) / 4096
    chord = np.sin(math.tau * 440 * times) + np.sin(math.tau * 660 * times) + 0j
    print("The two loudest tones, in Hz:", sorted(np.argsort(abs(fft(chord[None])[0, :2048]))[-2:].tolist()))


if __name__ == "__main__":
    main()
