"""Recovers the colours of a scene from a picture of it, by differentiating the path tracer."""

import sys

import numpy as np
from path_tracer import SCENE, trace

import wave_gpu as wg

SAMPLES = 4


def picture_of(spheres: wg.WaveArray, shape: tuple[int, int]) -> wg.WaveArray:
    image = wg.empty(shape, wg.vec3)
    trace(spheres, image, SAMPLES)
    return image.parts


def recover(rounds: int, shape: tuple[int, int]) -> tuple[np.ndarray, list[float], list[np.ndarray]]:
    """The colours, the loss in each round, and the first picture, the last and the one that was given."""
    spheres = wg.array(SCENE)
    wanted, colours = picture_of(spheres, shape), spheres.colour.parts
    colours.fill(0.5)
    first, losses, squares = picture_of(spheres, shape).numpy(), [], wg.zeros_like(colours)
    for _ in range(rounds):
        with wg.Tape() as tape:
            loss = ((picture_of(spheres, shape) - wanted) ** 2).mean()
        gradient = tape.gradient(loss, colours)
        # AdaGrad, since a small sphere has a small gradient.
        squares += gradient**2
        colours[...] = (colours - 0.25 * gradient / (squares**0.5 + 1e-12)).clip(0, 1)
        losses.append(loss.item())
    return colours.numpy(), losses, [first, picture_of(spheres, shape).numpy(), wanted.numpy()]


def main(path: str = "scene_colours.png") -> None:
    from matplotlib.figure import Figure

    _, losses, pictures = recover(25, (54, 96))
    figure = Figure(figsize=(10, 2.2), layout="constrained")
    curve, *panels = figure.subplots(1, 4)
    curve.semilogy(losses)
    curve.set(xlabel="Round", ylabel="Mean squared error")
    for panel, picture, title in zip(panels, pictures, ("First guess", "Recovered", "Given"), strict=True):
        panel.imshow(np.sqrt(picture.clip(0, 1)))
        panel.set(title=title, xticks=[], yticks=[])
    figure.savefig(path)
    print(f"Wrote {path}: the loss fell from {losses[0]:.3g} to {losses[-1]:.3g} on {wg.device().name}")


if __name__ == "__main__":
    main(*sys.argv[1:])
