"""`ops.matmul`, `ops.linear` and `ops.attention`."""

import numpy as np
import pytest
from ops_references import ACTIVATIONS, FLOATS, attention, check, exact, randoms

import wave_gpu as wg
from wave_gpu import ops
from wave_gpu.ops import _padding


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(("m", "n", "k"), [(17, 17, 17), (15, 23, 63), (136, 264, 200), (8, 16, 33856)])
def test_matmul(device, dtype, m, n, k):
    a, b = randoms(dtype, (m, k), (k, n))
    check(ops.matmul(a, b), exact(a) @ exact(b), dtype)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((9,), (9,)),
        ((9,), (2, 9, 5)),
        ((2, 3, 9), (9,)),
        ((2, 3, 4, 9), (1, 9, 5)),
        ((3, 4, 9), (3, 9, 5)),
        ((2, 1, 4, 9), (3, 9, 5)),
        ((4, 9), (2, 9, 5)),
        ((2, 4, 4100), (2, 4100, 5)),
        ((4, 0), (0, 5)),
        ((0, 4, 9), (9, 5)),
    ],
)
def test_matmul_broadcasts(device, left, right):
    a, b = randoms("f32", left, right)
    check(ops.matmul(a, b), exact(a) @ exact(b), "f32")


@pytest.mark.parametrize("dtype", ["f16", "f32"])
def test_matmul_takes_any_strides(device, dtype):
    a, b, c = randoms(dtype, (72, 72), (72, 72), (3, 5, 144))
    for left, right in [(a.T, b), (a, b.T), (a.T, b.T), (a[::-2, 1:], b[1:, ::3]), (c[:, :4, ::2], b)]:
        check(ops.matmul(left, right), exact(left) @ exact(right), dtype)


@pytest.mark.parametrize(("left", "right"), [((37, 150), (150, 21)), ((2, 9, 40), (40,)), ((3, 9000), (9000, 5))])
def test_matmul_sums_bytes_exactly(device, left, right):
    a, b = (np.random.default_rng(shape).integers(-128, 128, shape, np.int8) for shape in (left, right))
    np.testing.assert_array_equal(ops.matmul(a, b), a.astype(np.int32) @ b, strict=True)


def test_misaligned_operands_are_padded(device, monkeypatch):
    copies, copy = [], _padding.copy
    monkeypatch.setattr(_padding, "copy", lambda source, out: copies.append(copy(source, out)))
    monkeypatch.setattr("wave_gpu.ops._padding.LEAST_WORK", 1)
    a, b, c, d = randoms("f16", (195, 19), (19, 197), (2, 19, 195), (19, 394))
    pairs = [(a, b), (b.T, a.T), (c.transpose(0, 2, 1), d[:, ::2])]
    for left, right in pairs:
        check(ops.matmul(left, right), exact(left) @ exact(right), "f16")
    assert len(copies) == 2 * len(pairs)


@pytest.mark.parametrize("dtype", ["f16", "f32"])
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_linear(device, dtype, activation):
    x, weight, bias = randoms(dtype, (2, 9, 8), (24, 8), (24,))
    expected = ACTIVATIONS[activation](exact(x) @ exact(weight).T + exact(bias))
    check(ops.linear(x, weight, bias, activation), expected, dtype)


def test_gelu_is_within_one_step_of_every_half(device):
    x = np.arange(1 << 16).astype(np.uint16).view(np.float16)
    x = x[np.isfinite(x)][::7, None]
    found, expected = ops.linear(x, np.ones((1, 1), np.float16), activation="gelu"), ACTIVATIONS["gelu"](exact(x))
    with np.errstate(over="ignore"):
        assert (abs(found - expected) <= abs(np.spacing(expected.astype(np.float16)))).all()


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("causal", [False, True])
def test_attention(device, dtype, causal):
    q, k, v = randoms(dtype, (2, 150, 32), (2, 170, 32), (2, 170, 32))
    check(ops.attention(q, k, v, causal=causal), attention(q, k, v, causal=causal), dtype)


@pytest.mark.parametrize("dtype", ["f16", "f32"])
@pytest.mark.parametrize(
    "shapes",
    [
        [(1, 5), (1357, 5), (1357, 3)],
        [(200, 24), (70, 24), (70, 40)],
        [(20, 300), (20, 300), (20, 270)],
        [(2, 3, 9, 8), (3, 11, 8), (2, 1, 11, 8)],
    ],
)
def test_attention_of_any_shape(device, dtype, shapes):
    q, k, v = randoms(dtype, *shapes)
    causal = q.shape[-2] > 1
    check(ops.attention(q, k, v, causal=causal), attention(q, k, v, causal=causal), dtype)


@pytest.mark.parametrize("dtype", ["f16", "f32"])
def test_attention_with_masks_and_scales(device, dtype):
    q, k, v, added = randoms(dtype, (2, 20, 16), (2, 150, 16), (2, 150, 16), (2, 1, 150))
    seen = np.random.default_rng(1).random((20, 150)) < 0.5
    seen[3], seen[4, :140] = False, False
    for mask, scale in [(seen, None), (added.numpy(), 0.1), (None, -0.3)]:
        check(ops.attention(q, k, v, mask, scale=scale), attention(q, k, v, mask, scale=scale), dtype)


@pytest.mark.parametrize("size", [1e4, 1.6e4, 3.7e4])
def test_attention_with_large_scores(device, size):
    q = np.full((1, 64), size, np.float16)
    assert ops.attention(q, q, np.ones((1, 1), np.float16)).item() == pytest.approx(1, abs=2e-3)


@pytest.mark.parametrize("dtype", ["f16", "bf16"])
def test_close_scores_of_every_size(device, dtype):
    """Each query sees scores that are a power of two, less a few units in its last place."""
    powers = np.arange(4, 31)
    q = np.zeros((2, len(powers), 16))
    q[..., 0], q[..., 1] = 2.0 ** (powers - 15), 2.0 ** np.maximum(powers - 23, -2)
    q[1, :, 0] *= -1
    k = np.zeros((300, 16))
    k[:, 0], k[:, 1] = 2.0**15, -np.random.default_rng(0).integers(1, 40, 300)
    k[280, 1] = 0
    q, k, (v,) = wg.array(q, dtype), wg.array(k, dtype), randoms(dtype, (300, 16))
    for scale in (0.01, 0.25, 1, 50):
        check(ops.attention(q, k, v, scale=scale), attention(q, k, v, scale=scale), dtype)


def test_a_mask_of_the_least_double_is_finite(device):
    q, k, v = randoms("f32", (2, 8), (5, 8), (5, 8))
    mask = np.array([[np.finfo(float).min], [-np.inf]])
    check(ops.attention(q, k, v, mask), attention(q, k, v, mask), "f32")


@pytest.mark.parametrize("dtype", ["f16", "f32"])
@pytest.mark.parametrize("activation", ["gelu", "gelu_tanh", "silu"])
def test_activations_at_the_infinities(device, dtype, activation):
    found = ops.linear(wg.array([[-np.inf], [np.inf], [np.nan]], dtype), wg.ones((1, 1), dtype), None, activation)
    np.testing.assert_array_equal(exact(found)[:, 0], [0, np.inf, np.nan])


def test_attention_with_no_keys_gives_zeros(device):
    assert ops.attention(wg.ones((3, 4)), wg.ones((0, 4)), wg.ones((0, 2))).to_list() == [[0, 0]] * 3


def test_heads_may_share_keys(device):
    q, k, v, mask = map(np.asarray, randoms("f32", (2, 9, 6, 8), (2, 2, 11, 8), (2, 2, 11, 8), (6, 9, 11)))
    q = q.swapaxes(1, 2)
    expected = attention(q, k.repeat(3, axis=1), v.repeat(3, axis=1), mask)
    check(ops.attention(q, k, v, mask, enable_gqa=True), expected, "f32")
