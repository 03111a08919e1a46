"""Solves the Poisson equation on a grid by conjugate gradients, with no matrix. The arrays stay on the device."""

import numpy as np

import wave_gpu as wg


@wg.kernel
def minus_laplacian(u: wg.f64[:, :], out: wg.f64[:, :]) -> None:
    x, y = wg.thread_id(0), wg.thread_id(1)
    height, width = u.shape
    # The solution is zero beyond the edges.
    across = (u[y, x - 1] if x > 0 else 0) + (u[y, x + 1] if x + 1 < width else 0)
    along = (u[y - 1, x] if y > 0 else 0) + (u[y + 1, x] if y + 1 < height else 0)
    out[y, x] = 4 * u[y, x] - across - along


def poisson(source: np.ndarray, tolerance: float = 1e-9) -> np.ndarray:
    """The `u` whose five-point Laplacian is `-source`. `tolerance` bounds the residual, relative to the source."""
    r = wg.array(source, wg.f64).ravel()
    u, p, product = wg.zeros_like(r), r.copy(), wg.empty_like(r)
    error = r @ r
    goal = tolerance**2 * float(error)
    # Only this test waits for the device.
    while float(error) > goal:
        minus_laplacian(p.reshape(source.shape), product.reshape(source.shape), size=source.shape[::-1])
        step = error / (p @ product)
        u += step * p
        r -= step * product
        previous, error = error, r @ r
        p = r + error / previous * p
    return u.numpy().reshape(source.shape)


def main() -> None:
    exact = np.pad(np.random.default_rng(0).random((64, 96)), 1)
    source = 4 * exact[1:-1, 1:-1] - exact[1:-1, :-2] - exact[1:-1, 2:] - exact[:-2, 1:-1] - exact[2:, 1:-1]
    print(f"Solved for {source.size:,} unknowns on {wg.device().name}")
    print("Same as the exact solution:", np.allclose(poisson(source), exact[1:-1, 1:-1], atol=1e-6))


if __name__ == "__main__":
    main()
