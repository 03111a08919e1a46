"""Finds the throw that lands a cloth on a target, by following the gradient of the whole flight."""

import sys

import numpy as np

import wave_gpu as wg

SIDE, SPACING = 8, 0.04
STIFFNESS, DRAG, FLOOR, FRICTION, GRAVITY = 2000.0, 0.6, 4000.0, 200.0, 9.8
DT, STEPS = 0.004, 250
TARGET = (2.0, 0.0, 0.6)
SPRINGS = ((0, 1), (1, 0), (0, -1), (-1, 0), (1, 1), (1, -1), (-1, 1), (-1, -1))


@wg.kernel
def accelerate(x: wg.vec3[:, :], v: wg.vec3[:, :]) -> None:
    row, column = wg.index()
    here, speed = x[row, column], v[row, column]
    force = wg.vec3(0, -GRAVITY, 0) - DRAG * speed
    for down, right in SPRINGS:
        if 0 <= row + down < SIDE and 0 <= column + right < SIDE:
            way = x[row + down, column + right] - here
            force += STIFFNESS * (1 - SPACING * wg.hypot(down, right) / wg.length(way)) * way
    depth = max(-here.y, 0)
    force += wg.vec3(0, FLOOR * depth, 0) - FRICTION * depth / (depth + 0.05) * speed
    v[row, column] = speed + DT * force


@wg.kernel
def move(x: wg.vec3[:, :], v: wg.vec3[:, :]) -> None:
    row, column = wg.index()
    x[row, column] += DT * v[row, column]


def miss(throw: wg.WaveArray, path: list[np.ndarray] | None = None) -> wg.WaveArray:
    """The squared distance from the middle of the cloth to the target, at the end."""
    rows, columns = SPACING * np.indices((SIDE, SIDE))
    x, v = wg.array(np.stack([0.8 * rows, 0.5 + 0.6 * rows, columns], -1), wg.vec3), wg.zeros((SIDE, SIDE), wg.vec3)
    v.parts[...] = throw
    for _ in range(STEPS):
        accelerate(x, v)
        move(x, v)
        if path is not None:
            path.append(x.numpy())
    return ((x.parts.mean((0, 1)) - wg.array(TARGET)) ** 2).sum()


def aim(rounds: int) -> tuple[wg.WaveArray, list[float]]:
    throw, losses = wg.array([0.0, 2.0, 0.0]), []
    for _ in range(rounds):
        with wg.Tape(checkpoint=True) as tape:
            loss = miss(throw)
        throw -= 0.8 * tape.gradient(loss, throw)
        losses.append(loss.item())
    return throw, losses


def main(path: str = "cloth_throw.png") -> None:
    from matplotlib.figure import Figure

    throw, losses = aim(12)
    miss(throw, flight := [])
    figure = Figure(figsize=(9, 2.8), layout="constrained")
    curve, side = figure.subplots(1, 2, width_ratios=[1, 2])
    curve.semilogy(losses)
    curve.set(xlabel="Round", ylabel="Squared distance (m²)")
    for cloth in flight[::20]:
        side.plot(cloth[..., 0], cloth[..., 1], color="tab:blue", linewidth=0.6)
    side.plot(*TARGET[:2], "x", color="tab:red")
    side.set(aspect="equal", title="The last throw, from the side")
    figure.savefig(path)
    print(f"Wrote {path}: the loss fell from {losses[0]:.3g} to {losses[-1]:.3g} on {wg.device().name}")


if __name__ == "__main__":
    main(*sys.argv[1:])
