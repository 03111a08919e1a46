"""Central differences of the forward pass, which share no code with the backward one."""

import numpy as np

import wave_gpu as wg


def numbers_of(array):
    return getattr(array, "parts", array)


def assert_gradients(run, *values, types=None, tolerance=1e-6, **options):
    """`run` takes arrays of these values, and returns an array. Each is moved in a random direction."""
    random = np.random.default_rng(0)
    values, types = [np.asarray(each, np.float64) for each in values], types or [None] * len(values)

    def arrays(given):
        return [wg.array(each, dtype) for each, dtype in zip(given, types, strict=True)]

    sources = arrays(values)
    with wg.Tape(**options) as tape:
        output = numbers_of(run(*sources))
    weights = random.uniform(0.5, 1.5, output.shape)
    for at, gradient in enumerate(tape.gradient(output, sources, seed=weights)):
        step = random.uniform(-1, 1, values[at].shape) * 1e-6
        sides = ([each + sign * step if k == at else each for k, each in enumerate(values)] for sign in (1, -1))
        above, below = ((numbers_of(run(*arrays(side))).numpy() * weights).sum() for side in sides)
        np.testing.assert_allclose((gradient.numpy() * step).sum(), (above - below) / 2, tolerance, 1e-13)


def launching(kernel, shape, dtype="f64", **settings):
    """Runs a kernel whose last parameter is its output."""

    def run(*arrays):
        kernel(*arrays, out := wg.zeros(shape, dtype), **settings)
        return out

    return run


def sample(*shape, low=-1.0, high=1.0):
    return np.random.default_rng(sum(shape)).uniform(low, high, shape)
