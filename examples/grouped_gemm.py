"""The matrix products of a mixture of experts, in one launch. Each expert has its own weights and run of rows."""

import itertools
from typing import TypeVar

import numpy as np

import wave_gpu as wg
import wave_gpu.lang as wl

EXPERTS, ROWS, N, K = wl.sym.EXPERTS, wl.sym.ROWS, wl.sym.N, wl.sym.K
T = TypeVar("T")


# A workgroup takes those of one expert's rows that lie in one block, so a busy expert gets many workgroups.
@wl.wave([wl.WorkgroupConstraint(N), wl.WorkgroupConstraint(ROWS, 128), wl.WorkgroupConstraint(EXPERTS, 1)])
def grouped_gemm(
    x: wl.Memory[ROWS, K, T],
    weights: wl.Memory[EXPERTS, N, K, T],
    starts: wl.Memory[EXPERTS + 1, wl.i32],
    y: wl.Memory[ROWS, N, T],
) -> None:
    """Expert `e` has the rows from `starts[e]` up to `starts[e + 1]`."""
    first, end = (wl.read(starts, at=[wl.self_index(EXPERTS) + step]) for step in (0, 1))

    @wl.iterate(ROWS, start=first, end=end)
    def _() -> None:
        @wl.iterate(K, [wl.Register[ROWS, N, wl.f32](0.0)])
        def product(total: wl.Tile) -> wl.Tile:
            return wl.mma(wl.read(x), wl.read(weights), total)

        wl.write(product, y)


def reference(x: np.ndarray, weights: np.ndarray, starts: np.ndarray) -> np.ndarray:
    runs = zip(itertools.pairwise(starts), weights, strict=True)
    return np.concatenate([x[first:end].astype(np.float64) @ own.T for (first, end), own in runs])


def main() -> None:
    rng = np.random.default_rng(0)
    starts = np.cumsum([0, 170, 0, 3, 90], dtype=np.int32)
    x, weights = (rng.uniform(-1, 1, shape).astype(np.float16) for shape in [(starts[-1], 64), (4, 48, 64)])
    y = np.empty((starts[-1], 48), np.float16)
    grouped_gemm(x, weights, starts, y)
    difference = np.abs(y - reference(x, weights, starts)).max()
    print(f"Greatest difference from NumPy on {wg.device().name}: {difference:.1e}")


if __name__ == "__main__":
    main()
