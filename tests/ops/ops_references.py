"""Random operands, and what operations should make of them, in NumPy's doubles."""

import numpy as np
import scipy.special

import wave_gpu as wg

FLOATS = ["f16", "bf16", "f32", "f64"]
TOLERANCE = {"f16": 2e-3, "bf16": 1.6e-2, "f32": 2e-5, "f64": 1e-12}
ACTIVATIONS = {
    None: lambda x: x,
    "relu": lambda x: np.maximum(x, 0),
    "gelu": lambda x: x * scipy.special.ndtr(x),
    "gelu_tanh": lambda x: x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3))),
    "silu": lambda x: x * scipy.special.expit(x),
    "sigmoid": scipy.special.expit,
    "tanh": np.tanh,
}


def randoms(dtype, *shapes):
    generator = np.random.default_rng(0)
    return [wg.array(generator.standard_normal(shape), dtype) for shape in shapes]


def exact(array):
    return np.asarray(array).astype(np.float64)


def check(found, expected, dtype):
    """The error is measured against the largest element, since a sum may cancel."""
    assert getattr(wg, dtype) == found.dtype and found.shape == np.shape(expected)
    largest = np.abs(np.nan_to_num(expected)).max(initial=0)
    np.testing.assert_allclose(exact(found), expected, rtol=0, atol=TOLERANCE[dtype] * largest)


def attention(q, k, v, mask=None, causal=False, scale=None):
    scores = exact(q) @ exact(k).swapaxes(-1, -2) * (q.shape[-1] ** -0.5 if scale is None else scale)
    if mask is not None:
        scores = np.where(mask, scores, -np.inf) if mask.dtype == bool else scores + mask
    if causal:
        scores = np.where(np.tri(*scores.shape[-2:], dtype=bool), scores, -np.inf)
    with np.errstate(invalid="ignore"):
        return np.nan_to_num(scipy.special.softmax(scores, axis=-1)) @ exact(v)
