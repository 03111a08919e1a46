"""Traces paths of light among matt and mirrored spheres, under a sky."""

import math
import sys
from dataclasses import dataclass

import numpy as np
from png import write_png

import wave_gpu as wg

BOUNCES = 5


@dataclass
class Sphere:
    centre: wg.vec3
    radius: wg.f32
    colour: wg.vec3
    roughness: wg.f32

    def distance(self, origin, direction):
        """How far a ray goes before it meets the sphere."""
        way = self.centre - origin
        along = wg.dot(way, direction)
        gap = self.radius**2 - wg.length_sq(way - along * direction)
        near = along - math.sqrt(max(gap, 0))
        return near if gap > 0 and near > 1e-3 else math.inf


def light_along(origin, direction, spheres, rng):
    tint = wg.vec3(1.0)
    for _ in range(BOUNCES):
        nearest, hit = math.inf, -1
        for k in range(len(spheres)):
            if (distance := spheres[k].distance(origin, direction)) < nearest:
                nearest, hit = distance, k
        if hit < 0:
            return tint * wg.lerp(wg.vec3(1.0), wg.vec3(0.4, 0.6, 1), 0.5 + 0.5 * direction.y)
        origin += nearest * direction
        normal = wg.normalize(origin - spheres[hit].centre)
        height, angle = rng.uniform(-1, 1), rng.uniform(0, math.tau)
        anywhere = wg.vec3(math.sqrt(1 - height**2) * wg.vec2(math.cos(angle), math.sin(angle)), height)
        mirrored = direction - 2 * wg.dot(direction, normal) * normal
        direction = wg.normalize(wg.lerp(mirrored, wg.normalize(normal + anywhere), spheres[hit].roughness))
        tint *= spheres[hit].colour
    return wg.vec3()


@wg.kernel
def trace(spheres, image: wg.vec3[:, :], samples: int) -> None:
    row, column = wg.index()
    height, width = image.shape
    rng, total = wg.random.Generator(0, row * width + column), wg.vec3()
    for _ in range(samples):
        way = wg.vec3(column + rng.uniform() - width / 2, height / 2 - row - rng.uniform(), -1.2 * height)
        total += light_along(wg.vec3(), wg.normalize(way), spheres, rng)
    image[row, column] = total / samples


def render(spheres: list[Sphere], height: int, width: int, samples: int) -> np.ndarray:
    image = wg.empty((height, width), wg.vec3)
    trace(wg.array(spheres), image, samples)
    return image.numpy()


SCENE = [
    Sphere((0, -100.5, -3), 100, (0.6, 0.6, 0.55), 1),
    Sphere((-1.1, 0, -3), 0.5, (0.8, 0.25, 0.2), 1),
    Sphere((0, 0, -3.2), 0.5, (0.9, 0.9, 0.9), 0),
    Sphere((1.1, 0, -3), 0.5, (0.9, 0.7, 0.3), 0.3),
    Sphere((0.4, -0.33, -2.2), 0.17, (0.2, 0.4, 0.8), 1),
]


def main(path: str = "path_tracer.png", samples: int = 256) -> None:
    write_png(path, (255 * np.sqrt(render(SCENE, 270, 480, samples))).astype(np.uint8))
    print(f"Wrote {path}, drawn on {wg.device().name}")


if __name__ == "__main__":
    main(*sys.argv[1:])
