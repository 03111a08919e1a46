"""Random arrays, on the host and on the device with the same strides."""

import os

import numpy as np

import wave_gpu as wg

TYPES = [np.dtype(code) for code in "? b B h H i I l L e f d".split()]
ROUNDS = int(os.environ.get("WAVE_ARRAY_ROUNDS", "1"))
"""Multiplies the number of random cases."""


def edges(dtype):
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind == "f":
        limits = np.finfo(dtype)
        return np.array([0, -0.0, 1, -1, 0.1, -2.5, 3, 7, 1e3, limits.max, limits.min, np.inf, -np.inf, np.nan], dtype)
    limits = np.iinfo(dtype)
    near = [0, 1, 2, 3, 7, 8, 31, 32, 64, -1, -2, -7, limits.max, limits.max - 1, limits.min, limits.min + 1]
    return np.array([each for each in near if each >= limits.min], dtype)


def values(rng, dtype, shape, edge_share=0.2):
    plain = rng.integers(0, 2, shape) if dtype.kind == "b" else rng.uniform(-9 * (dtype.kind != "u"), 9, shape)
    return np.where(rng.random(shape) < edge_share, rng.choice(edges(dtype), shape), np.asarray(plain).astype(dtype))


def strided(rng, host):
    """The same elements on the device, in a view whose axes may be permuted, reversed or spread out."""
    if rng.random() < 0.4:
        return wg.array(host)
    order, steps = rng.permutation(host.ndim), rng.choice([1, 1, -1, 2], host.ndim)
    whole = wg.zeros([host.shape[axis] * abs(step) for axis, step in zip(order, steps, strict=True)], host.dtype)
    view = whole[(*(slice(None, None, step) for step in steps), ...)].transpose(np.argsort(order))
    view[...] = host
    return view


def same(found, expected, label=""):
    """The same type, shape and values, down to the sign of a zero."""
    assert isinstance(found, wg.WaveArray), label
    found, expected = found.numpy(), np.asarray(expected)
    np.testing.assert_array_equal(found, expected, label, strict=True)
    is_zero = expected == 0
    np.testing.assert_array_equal(np.signbit(found[is_zero]), np.signbit(expected[is_zero]), label)


def close(found, expected, label="", ulps=8):
    expected = np.asarray(expected)
    if expected.dtype.kind != "f":
        return same(found, expected, label)
    limits = np.finfo(expected.dtype)
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype), label
    np.testing.assert_allclose(found.numpy(), expected, ulps * limits.eps, limits.tiny, err_msg=label)
