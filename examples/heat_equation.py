"""Spreads heat over an insulated plate by explicit finite differences, and plots it. Needs matplotlib."""

import numpy as np

import wave_gpu as wg


@wg.kernel(threads=(32, 8))
def heat_step(old: wg.f32[:, :], new: wg.f32[:, :], rate: wg.f32) -> None:
    x, y = wg.thread_id(0), wg.thread_id(1)
    height, width = old.shape
    # A cell on the edge is its own neighbour, so no heat leaves the plate.
    across = old[y, max(x - 1, 0)] + old[y, min(x + 1, width - 1)]
    along = old[max(y - 1, 0), x] + old[min(y + 1, height - 1), x]
    new[y, x] = old[y, x] + rate * (across + along - 4 * old[y, x])


def diffuse(temperature: np.ndarray, steps: int, rate: float = 0.2) -> np.ndarray:
    """`rate` is diffusivity * time step / cell size^2. The scheme is stable up to 0.25."""
    height, width = temperature.shape
    old, new = wg.array(temperature, wg.f32), wg.empty((height, width), wg.f32)
    for _ in range(steps):
        heat_step(old, new, rate, size=(width, height))
        old, new = new, old
    return old.numpy()


def main(path: str = "heat_equation.png") -> None:
    from matplotlib.figure import Figure

    y, x = np.mgrid[:128, :128]
    plate = np.where((abs(np.hypot(x - 52, y - 56) - 28) < 6) | ((x > 96) & (y > 96)), 100.0, 20.0)
    figure = Figure(figsize=(11, 3.4), layout="constrained")
    panels = figure.subplots(1, 3)
    for panel, steps in zip(panels, (0, 100, 600), strict=True):
        image = panel.imshow(diffuse(plate, steps), cmap="inferno", vmin=20, vmax=100)
        panel.set(title=f"After {steps} steps", xticks=[], yticks=[])
    figure.colorbar(image, ax=panels, label="Temperature (°C)")
    figure.savefig(path)
    print(f"Wrote {path}, computed on {wg.device().name}")


if __name__ == "__main__":
    main()
