"""`ops.attention` with dropout, and with few queries."""

import itertools

import numpy as np
import pytest
from ops_references import attention, check, exact, randoms

import wave_gpu as wg
from wave_gpu import ops


def kept_weights(batch, queries, keys, dropout, seed, **options):
    """With the identity for values, the result is the weights."""
    q, k = wg.zeros((*batch, queries, 1)), wg.zeros((keys, 1))
    return exact(ops.attention(q, k, wg.array(np.eye(keys), "f32"), dropout=dropout, seed=seed, **options)) != 0


def test_dropout_scales_the_weights_that_it_keeps(device):
    q, k, v = randoms("bf16", (2, 150, 16), (2, 100, 16), (2, 100, 16))
    mask = np.random.default_rng(1).random((2, 1, 100)) < 0.8
    weights = attention(q, k, np.eye(100), mask) * kept_weights((2,), 150, 100, 0.3, 7) / 0.7
    check(ops.attention(q, k, v, mask, dropout=0.3, seed=7), weights @ exact(v), "bf16")
    assert not exact(ops.attention(q, k, v, mask, dropout=1, seed=7)).any()


@pytest.mark.parametrize("dropout", [0.1, 0.5])
def test_draws_are_even_and_independent(device, dropout):
    kept = np.stack([kept_weights((2, 2), 128, 128, dropout, seed) for seed in (0, 1)])
    draws = (kept - (1 - dropout)) / np.sqrt(dropout * (1 - dropout))

    def is_noise(values):
        return abs(values.mean()) * np.sqrt(values.size) < 4.5

    assert is_noise(draws) and is_noise(np.triu(draws * draws.swapaxes(-1, -2), 1))
    for axis in range(draws.ndim):
        along = np.moveaxis(draws, axis, 0)
        assert all(is_noise(along[:-step] * along[step:]) for step in (1, 2, 8, 64) if step < len(along))
    corners = itertools.product([slice(0, None, 2), slice(1, None, 2)], repeat=2)
    assert is_noise(np.prod([draws[..., rows, columns] for rows, columns in corners], axis=0))
    # Every pair of queries, and of keys, agrees only as much as chance has it.
    for lines in draws, draws.swapaxes(-1, -2):
        agreement = (lines @ lines.swapaxes(-1, -2))[..., *np.triu_indices(128, 1)]
        assert np.mean(agreement**2) / 128 == pytest.approx(1, abs=0.06)


def test_the_seed_may_be_in_memory(device):
    expected = kept_weights((2,), 20, 30, 0.5, 2**63 + 5)
    assert (kept_weights((2,), 20, 30, 0.5, wg.array(5 - 2**63, "i64"), reproducible=True) == expected).all()


@pytest.mark.parametrize("dtype", ["bf16", "f32"])
@pytest.mark.parametrize(
    ("batch", "queries", "keys"), [(1, 1, 1), (4, 1, 1100), (2, 3, 129), (34, 2, 70), (2, 17, 4100)]
)
def test_few_queries_on_shared_keys(device, dtype, batch, queries, keys):
    q, k, v = randoms(dtype, (batch, 6, queries, 16), (batch, 2, keys, 16), (batch, 2, keys, 24))
    mask = np.random.default_rng(1).random((batch, 6, queries, keys)) < 0.7
    mask[0, 0], mask[0, 1, :, :-1] = False, False
    expected = attention(q, exact(k).repeat(3, 1), exact(v).repeat(3, 1), mask)
    check(ops.attention(q, k, v, mask, enable_gqa=True), expected, dtype)


def test_reproducible_bits_do_not_depend_on_the_device(device):
    q, k, v = map(np.asarray, randoms("f16", (8, 4, 2, 16), (8, 2, 700, 16), (8, 2, 700, 16)))

    def results():
        return [ops.attention(q, k, v, enable_gqa=True, dropout=p, seed=3, reproducible=True) for p in (0, 0.2)]

    found = results()
    with wg.device("emulator", wave_width=8):
        np.testing.assert_array_equal(found, results())
