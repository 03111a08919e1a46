"""Cross entropy and its gradient in one kernel, for a vocabulary of any size. No probabilities are stored."""

from typing import TypeVar

import numpy as np

import wave_gpu as wg
import wave_gpu.lang as wl

ROWS, CLASSES = wl.sym.ROWS, wl.sym.CLASSES
T = TypeVar("T")
IGNORED = -100


@wl.wave([wl.WorkgroupConstraint(ROWS, 1)])
def cross_entropy(
    logits: wl.Memory[ROWS, CLASSES, T],
    labels: wl.Memory[ROWS, wl.i64],
    losses: wl.Memory[ROWS, wl.f32],
    gradients: wl.Memory[ROWS, CLASSES, T],
) -> None:
    """A row whose label is `IGNORED` has no loss and no gradient. Any other label that is no class is an error."""
    label, per_row = wl.read(labels), wl.Register[ROWS, wl.f32]

    # Starting from a finite peak keeps a tile of masked logits, which are all -inf, from giving a NaN.
    @wl.iterate(CLASSES, [per_row(np.finfo(np.float32).min), per_row(0.0)])
    def sweep(peak: wl.Tile, mass: wl.Tile) -> tuple[wl.Tile, wl.Tile]:
        part = wl.f32(wl.read(logits))
        top = wl.nanmax(part, peak, dim=CLASSES)
        return top, wl.sum(wl.exp(part - top), mass * wl.exp(peak - top), dim=CLASSES)

    (peak, mass), counts = sweep, label != IGNORED
    chosen = wl.f32(wl.read(logits, at={CLASSES: wl.select(counts, label, 0)}))
    wl.write(wl.select(counts, peak - chosen + wl.log(mass), 0.0), losses)
    share = 1 / mass

    @wl.iterate(CLASSES)
    def _() -> None:
        slopes = wl.exp(wl.f32(wl.read(logits)) - peak) * share - wl.f32(wl.self_index(CLASSES) == label)
        wl.write(wl.select(counts, slopes, 0.0), gradients)


def reference(logits: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    logarithms = logits - np.logaddexp.reduce(logits.astype(np.float64), axis=1, keepdims=True)
    is_label = np.arange(logits.shape[1]) == labels[:, None]
    return -logarithms.sum(1, where=is_label), (np.exp(logarithms) - is_label) * (labels != IGNORED)[:, None]


def main() -> None:
    logits = np.random.default_rng(0).standard_normal((4, 50257), np.float32) * 3
    labels = np.array([17, IGNORED, 50256, 0])
    found = np.empty(4, np.float32), np.empty_like(logits)
    cross_entropy(logits, labels, *found)
    difference = max(np.abs(a - b).max() for a, b in zip(found, reference(logits, labels), strict=True))
    print(f"Greatest difference from NumPy on {wg.device().name}: {difference:.1e}")


if __name__ == "__main__":
    main()
