"""A reproducible row has the same bits alone, in any batch, with any strides, and with padding after it."""

import functools

import cut_model
import numpy as np
import pytest
from ops_references import exact, randoms

import wave_gpu.lang as wl
from wave_gpu import ops

M, N, K = wl.sym.M, wl.sym.N, wl.sym.K


def bits(array):
    return exact(array).tobytes()


def summing(x, reproducible, dim=-1):
    @wl.wave(reproducible=reproducible)
    def sums(x: wl.Memory[M, K, wl.f32], out: wl.Memory[M, wl.f32]):
        wl.write(wl.iterate(K, [wl.Register[M, wl.f32](0)])(lambda total: wl.sum(wl.read(x), total, dim=K)), out)

    sums(x if dim else x.T, out := np.empty(x.shape[1 + dim], np.float32))
    return out


@pytest.mark.parametrize("length", [5, 300, 5000])
@pytest.mark.parametrize(
    ("operation", "padding"),
    [(ops.sum, 0), (ops.cumsum, 0), (ops.softmax, -np.inf), (summing, 0)],
    ids=lambda it: getattr(it, "__name__", ""),
)
def test_rows(device, operation, padding, length):
    operation, x = functools.partial(operation, reproducible=True), np.float32(exact(randoms("f32", (70, length))[0]))
    alone = operation(x[9:10], dim=-1)[0]
    assert bits(operation(x, dim=-1)[9]) == bits(alone)
    assert bits(operation(x.T.copy(), dim=0).T[9]) == bits(alone)
    padded = operation(np.pad(x[8:11], [(0, 0), (0, 17_000)], constant_values=padding), dim=-1)[1]
    assert bits(padded[:length] if padded.ndim else padded) == bits(alone)


def test_a_sum_is_pairwise_and_takes_the_last_axis_first(device):
    x = np.float32(exact(randoms("f32", (3, 200, 9000))[0]))
    for each in x, np.asfortranarray(x):
        assert bits(ops.sum(each, (1, 2), reproducible=True)) == bits(cut_model.pairwise(cut_model.pairwise(x)))


@pytest.mark.parametrize("norm", [ops.layer_norm, ops.rms_norm])
def test_norms(device, norm):
    for length in 100, 3000:
        (x,) = randoms("f32", (300, length))
        assert bits(norm(x, reproducible=True)[7]) == bits(norm(x[7], reproducible=True))


@pytest.mark.parametrize(("dtype", "mode"), [("f32", True), ("bf16", "fast")])
def test_products(device, dtype, mode):
    a, b = randoms(dtype, (200, 3000), (3000, 40))
    whole = ops.matmul(a, b, reproducible=mode)
    assert bits(ops.matmul(a[5:8], b[:, :9], reproducible=mode)) == bits(whole[5:8, :9])
    assert bits(ops.dot(a[199], b, reproducible=mode)) == bits(whole[199])


@pytest.mark.parametrize(("dtype", "mode"), [("f32", True), ("f16", True), ("bf16", "fast")])
def test_attention_prefilled_in_chunks_and_decoded(device, dtype, mode):
    q, k, v = randoms(dtype, (3, 4, 150, 32), *[(3, 2, 150, 32)] * 2)
    attend, seen = functools.partial(ops.attention, enable_gqa=True, reproducible=mode), np.tri(150, dtype=bool)
    whole = attend(q, k, v, causal=True)[1]
    assert bits(attend(q[1, :, 60:90], k[1], v[1], seen[60:90])) == bits(whole[:, 60:90])
    for end in 1, 64, 65, 150:
        assert bits(attend(q[1, :, end - 1 : end], k[1, :, :end], v[1, :, :end])) == bits(whole[:, end - 1 : end])
    # Padding before the keys moves them. Only whole blocks of it leave a cut's blocks as they were.
    shift = 64 if mode == "fast" else 13
    hidden = seen[shift:] & (np.arange(150) >= shift)
    q, k, v = q[0, :, shift:], k[0], v[0]
    assert bits(attend(q, k, v, hidden)) == bits(attend(q, k[:, shift:], v[:, shift:], causal=True))
