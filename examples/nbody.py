"""Gravity between every pair of bodies. A workgroup shares each tile of bodies that it reads."""

import math

import numpy as np

import wave_gpu as wg

TILE = 256
SOFTENING = 0.01


@wg.kernel(threads=TILE)
def attract(bodies: wg.f32[:, :], accelerations: wg.f32[:, :]) -> None:
    """A body is a row of x, y, z and mass."""
    tile = wg.shared((TILE, 4), wg.f32)
    count, i, own = len(bodies), wg.thread_id(), wg.local_id()
    # Threads past the last body still help to fill the tiles.
    body = bodies[min(i, count - 1)]
    x, y, z = body[0], body[1], body[2]

    ax = ay = az = 0.0
    for step in range(wg.cdiv(count, TILE)):
        source = step * TILE + own
        for field in range(4):
            tile[own, field] = bodies[source, field] if source < count else 0.0
        wg.barrier()
        for j in range(TILE):
            dx, dy, dz = tile[j, 0] - x, tile[j, 1] - y, tile[j, 2] - z
            squared = SOFTENING + dx * dx + dy * dy + dz * dz
            pull = tile[j, 3] / (squared * math.sqrt(squared))
            ax += pull * dx
            ay += pull * dy
            az += pull * dz
        wg.barrier()
    if i < count:
        accelerations[i, 0], accelerations[i, 1], accelerations[i, 2] = ax, ay, az


@wg.kernel
def advance(bodies: wg.f32[:, :], velocities: wg.f32[:, :], accelerations: wg.f32[:, :], dt: float) -> None:
    i = wg.thread_id()
    for axis in range(3):
        velocities[i, axis] += dt * accelerations[i, axis]
        bodies[i, axis] += dt * velocities[i, axis]


def simulate(bodies: np.ndarray, steps: int, dt: float) -> tuple[np.ndarray, np.ndarray]:
    """The bodies and their velocities after some steps from rest. They stay on the device meanwhile."""
    count, moving = len(bodies), wg.array(bodies)
    velocities, accelerations = wg.zeros((count, 3)), wg.empty((count, 3))
    for _ in range(steps):
        attract(moving, accelerations, size=count)
        advance(moving, velocities, accelerations, dt, size=count)
    return moving.numpy(), velocities.numpy()


def main() -> None:
    bodies = np.random.default_rng(0).normal(size=(1024, 4)).astype(np.float32)
    bodies[:, 3] = 1 / len(bodies)
    after, _ = simulate(bodies, steps=40, dt=0.05)
    before, now = (np.median(np.linalg.norm(state[:, :3], axis=1)) for state in (bodies, after))
    print(f"On {wg.device().name}, the cloud's median radius fell from {before:.2f} to {now:.2f}")


if __name__ == "__main__":
    main()
