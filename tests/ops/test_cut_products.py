"""`reproducible="fast"`, held to the model of its definition bit for bit, and to the manual's bound on its error."""

import cut_model
import numpy as np
import ops_references
import pytest
from ops_references import check, exact, randoms

import wave_gpu as wg
from wave_gpu import ops

HALVES = ["f16", "bf16"]


def rounding(dtype):
    return lambda x: exact(wg.array(np.float32(x), dtype))


def same(found, expected):
    found = exact(found)
    np.testing.assert_array_equal(found, expected)
    assert (np.signbit(found) == np.signbit(expected))[~np.isnan(found)].all()


def multiplied(a, b, dtype):
    """The product, which must be the model's, and the operands as the type holds them."""
    a, b = (wg.array(np.float32(each), dtype) for each in (a, b))
    found = ops.matmul(a, b, reproducible="fast")
    same(found, rounding(dtype)(cut_model.matmul(exact(a), exact(b))))
    return exact(found), exact(a), exact(b)


def normal(rows, depth, columns):
    generator = np.random.default_rng(depth)
    return generator.standard_normal((rows, depth)), generator.standard_normal((depth, columns))


def assert_within_bound(found, a, b, dtype):
    blocks = [slice(start, start + 128) for start in range(0, len(b), 128)]
    peaks = sum(len(b[at]) * np.abs(a[:, at]).max(1)[:, None] * np.abs(b[at]).max(0) for at in blocks)
    half_ulp = np.maximum(np.abs(found) * (2.0**-11 if dtype == "f16" else 2.0**-8), 2.0**-25 * (dtype == "f16"))
    assert (np.abs(found - a @ b) <= (1.25e-4 + 6.2e-8 * len(blocks)) * peaks + half_ulp).all()


@pytest.mark.parametrize("dtype", HALVES)
@pytest.mark.parametrize("sizes", [(1, 1, 1), (5, 50, 70), (33, 300, 17), (2, 20_000, 3)], ids=str)
def test_products_follow_the_definition(device, dtype, sizes):
    assert_within_bound(*multiplied(*normal(*sizes), dtype), dtype)


def test_stacks_vectors_and_layers_are_the_same_products(device):
    x, weight, bias = randoms("bf16", (2, 3, 200), (5, 200), (5,))
    sums, rounded = np.stack([cut_model.matmul(each, exact(weight).T) for each in exact(x)]), rounding("bf16")
    same(
        ops.linear(x, weight, bias, "relu", reproducible="fast"), rounded(np.maximum(sums + np.float32(exact(bias)), 0))
    )
    same(ops.matmul(weight, x.transpose((0, 2, 1)), reproducible="fast"), rounded(sums).swapaxes(1, 2))
    same(ops.dot(weight, x[1, 2], reproducible="fast"), rounded(sums[1, 2]))
    same(ops.matmul(x[..., :0], weight.T[:0], reproducible="fast"), np.zeros((2, 3, 5)))


@pytest.mark.parametrize("dtype", HALVES)
def test_an_outlier_costs_only_its_own_block_any_precision(device, dtype):
    a, b = normal(33, 300, 17)
    plain, _, _ = multiplied(a, b, dtype)
    a[0, 5], b[200, 3] = 2000, -3000
    a[1, :128], b[:128, 1] = 255 / 256, -2047 / 2048
    found, a, b = multiplied(a, b, dtype)
    assert_within_bound(found, a, b, dtype)
    same(found[2:, 4:], plain[2:, 4:])


@pytest.mark.parametrize("dtype", HALVES)
def test_rows_of_zeros_give_zeros(device, dtype):
    a, b = normal(33, 300, 17)
    a[3], a[4], b[:, 2], a[5, :128] = 0.0, -0.0, 0.0, 0.0
    found, a, b = multiplied(a, b, dtype)
    same(found[3:5], np.zeros((2, 17)))
    same(found[:, 2], np.zeros(33))
    assert_within_bound(found, a, b, dtype)


@pytest.mark.parametrize(("dtype", "least", "factor"), [("f16", 2.0**-24, 2.0**12), ("bf16", 2.0**-133, 2.0**125)])
def test_subnormals_keep_their_digits(device, dtype, least, factor):
    tiny = wg.array(np.float32([2.0**-130]))
    if dtype == "bf16" and not (tiny * 2.0).numpy()[0]:
        pytest.skip("this device flushes subnormals")
    a, b = normal(33, 300, 17)
    found, a, b = multiplied(np.rint(a * 20) * least, b * factor, dtype)
    assert np.abs(found - a @ b).max() < np.abs(a @ b).max() / 200


@pytest.mark.parametrize("dtype", HALVES)
@pytest.mark.parametrize("special", [np.inf, -np.inf, np.nan])
def test_infinities_and_nans_spread_as_in_floats(device, dtype, special):
    a, b = normal(33, 300, 17)
    a[2, 140], b[7, 9], b[140, 0] = special, special, 0
    found, a, b = multiplied(a, b, dtype)
    with np.errstate(invalid="ignore"):
        expected = (a[:, :, None] * b).sum(1)
    same(np.where(np.isfinite(found), 0, found), np.where(np.isfinite(expected), 0, expected))


def test_the_largest_numbers_overflow_only_if_their_product_does(device):
    largest = 2.0**127 * 255 / 128
    found, _, _ = multiplied([[largest], [-largest]], [[2.0**-116, 1, 2]], "bf16")
    same(found, np.array([[1], [-1]]) * [255 * 16, largest, np.inf])


@pytest.mark.parametrize(
    ("dtype", "queries", "keys", "features", "causal"),
    [("bf16", 70, 70, (64, 64), True), ("f16", 3, 150, (20, 40), False), ("bf16", 9, 65, (136, 130), False)],
)
def test_attention_follows_the_definition(device, dtype, queries, keys, features, causal):
    q, k, v = randoms(dtype, (4, queries, features[0]), (2, keys, features[0]), (2, keys, features[1]))
    seen = np.random.default_rng(1).random((queries, keys)) < 0.7
    seen[0] = False
    found = ops.attention(q, k, v, None if causal else seen, causal=causal, enable_gqa=True, reproducible="fast")
    seen = np.tri(queries, keys, dtype=bool) if causal else seen
    q, k, v = exact(q), exact(k).repeat(2, 0), exact(v).repeat(2, 0)
    same(found, [cut_model.Attention(*head, rounding(dtype), seen=seen).out for head in zip(q, k, v, strict=True)])
    check(found, ops_references.attention(q, k, v, seen), dtype)


def test_attention_spreads_a_nan_only_to_the_queries_that_see_it(device):
    q, k, v = (exact(each) for each in randoms("bf16", *[(70, 64)] * 3))
    k[60, 1], v[50, 2], v[40], v[30, 3] = np.nan, np.inf, 0, 1e30
    q, k, v = (wg.array(np.float32(each), "bf16") for each in (q, k, v))
    found = exact(ops.attention(q, k, v, causal=True, reproducible="fast"))
    same(found, cut_model.Attention(*map(exact, (q, k, v)), rounding("bf16"), seen=np.tri(70, dtype=bool)).out)
    assert np.isfinite(found[:50]).all() and np.isnan(found[50:]).all()


def test_wider_floats_are_not_cut(device):
    a, b = randoms("f32", (5, 200), (200, 7))
    same(ops.matmul(a, b, reproducible="fast"), exact(ops.matmul(a, b, reproducible=True)))


@pytest.mark.parametrize("value", ["Fast", "true", "", 1, 2, None])
def test_any_other_mode_is_refused(value):
    x = np.ones((2, 2), np.float16)
    for operation, count in (ops.matmul, 2), (ops.attention, 3), (ops.sum, 1), (ops.rms_norm, 1):
        with pytest.raises((TypeError, ValueError), match='must be True or False, or "fast"'):
            operation(*[x] * count, reproducible=value)
