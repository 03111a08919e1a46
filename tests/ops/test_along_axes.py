"""Softmax, the norms, sums and `ops.transpose`."""

import numpy as np
import pytest
import scipy.special
from ops_references import FLOATS, check, exact, randoms

import wave_gpu as wg
from wave_gpu import ops
from wave_gpu.ops import _long_scan

ROWS = [(5, 1000), (2, 50257)]


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("shape", ROWS)
def test_softmax(device, dtype, shape):
    (x,) = randoms(dtype, shape)
    check(ops.softmax(x), scipy.special.softmax(exact(x), axis=-1), dtype)


@pytest.mark.parametrize("length", [7, 20000])
def test_softmax_of_extremes(device, length):
    x = np.zeros((4, length), np.float32)
    x[0, :-2], x[1], x[2, 3], x[3] = -np.inf, 1e30, np.nan, -np.inf
    with np.errstate(invalid="ignore"):
        np.testing.assert_allclose(ops.softmax(x), scipy.special.softmax(x, axis=-1), rtol=1e-5)


@pytest.mark.parametrize("dim", [0, 1, -1])
def test_any_axis_and_strides(device, dim):
    (whole,) = randoms("f32", (3, 600, 5))
    for x in (whole, whole.transpose(2, 0, 1)[:, :, ::-2]):
        check(ops.softmax(x, dim), scipy.special.softmax(exact(x), axis=dim), "f32")
        check(ops.sum(x, dim), exact(x).sum(dim), "f32")
        check(ops.cumsum(x, dim), exact(x).cumsum(dim), "f32")


@pytest.mark.parametrize("shape", [(), (0,), (3, 0), (0, 3), (1, 1)])
def test_tiny_and_empty_arrays(device, shape):
    x = np.full(shape, 2, np.float32)
    check(ops.softmax(x), np.ones(shape), "f32")
    check(ops.sum(x), x.sum(), "f32")
    check(ops.sum(x, -1), x.sum(-1 if shape else None), "f32")
    check(ops.cumsum(x), x, "f32")


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("shape", [(1, 5120), (2, 20001)])
def test_norms(device, dtype, shape):
    x, weight, bias = randoms(dtype, shape, shape[1:], shape[1:])
    wide, gain = exact(x), exact(weight)
    standard = (wide - wide.mean(-1, keepdims=True)) / np.sqrt(wide.var(-1, keepdims=True) + 1e-5)
    check(ops.layer_norm(x, shape[1], weight, bias), standard * gain + exact(bias), dtype)
    check(ops.rms_norm(x, None, weight, 0.1), wide / np.sqrt((wide**2).mean(-1, keepdims=True) + 0.1) * gain, dtype)


def test_layer_norm_of_several_axes_far_from_zero(device):
    x, weight = map(np.asarray, randoms("f32", (7, 5, 3), (7, 5)))
    x, weight = x.T + np.float32(1000), weight.T
    wide = exact(x)
    expected = (wide - wide.mean((1, 2), keepdims=True)) / wide.std((1, 2), keepdims=True) * weight
    np.testing.assert_allclose(ops.layer_norm(x, (5, 7), weight, eps=0), expected, atol=1e-3)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("length", [1000, 20001])
def test_norms_of_large_numbers(device, dtype, length):
    """The rows are constant, close together, and with squares and sums that overflow."""
    large, vast = {"f16": (1e3, 1e4), "bf16": (1e2, 1e36), "f32": (1e6, 1e36), "f64": (1e14, 1e306)}[dtype]
    noise = np.random.default_rng(0).standard_normal(length)
    x = wg.array(np.stack([0 * noise + large * 10.001, noise + large, noise * vast, abs(noise) * vast]), dtype)
    unit = np.array([[1], [1], [vast], [vast]])
    moved = (exact(x) - exact(x)[:, :1]) / unit
    expected = (moved - moved.mean(1, keepdims=True)) / np.sqrt(moved.var(1, keepdims=True) + 1e-5 / unit / unit)
    check(ops.layer_norm(x), expected, dtype)
    scaled = exact(x) / unit
    check(ops.rms_norm(x), scaled / np.sqrt((scaled**2).mean(1, keepdims=True)), dtype)


@pytest.mark.parametrize("dtype", FLOATS)
def test_long_sums(device, dtype):
    x, columns = randoms(dtype, (100_003,), (700, 130))
    check(ops.sum(x), exact(x).sum(), dtype)
    check(ops.sum(columns, 0), exact(columns).sum(0), dtype)
    check(ops.cumsum(x), exact(x).cumsum(), dtype)


@pytest.mark.parametrize("dim", [None, (0, 2), (1, 2), (-1, 0, 1)])
def test_sums_over_several_axes(device, dim):
    (whole,) = randoms("f32", (4, 5, 6, 3))
    for x in (whole, whole.T):
        check(ops.sum(x, dim, keepdim=True), exact(x).sum(dim, keepdims=True), "f32")


@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint32, np.int64])
def test_integers_add_in_64_bits(device, dtype):
    x = np.random.default_rng(0).integers(0, 1 << 40, (2, 9000)).astype(dtype)
    np.testing.assert_array_equal(ops.sum(x, 1), x.sum(1, np.int64), strict=True)
    np.testing.assert_array_equal(ops.cumsum(x, 1), x.cumsum(1, np.int64), strict=True)
    np.testing.assert_array_equal(ops.cumsum(x, 0), x.cumsum(0, np.int64), strict=True)


def test_elements_are_converted_before_they_are_added(device):
    x = np.array([0.75, 0.75, 1.75], np.float32)
    assert ops.sum(x, dtype="i16") == 1
    assert ops.cumsum(x, dtype="i32").tolist() == [0, 0, 1]
    assert ops.sum(np.full(3, 60000, np.float16), dtype="f32") == 180000


@pytest.mark.parametrize("may_wait", [True, False])
@pytest.mark.parametrize(("shape", "dim"), [((2_100_000,), 0), ((3, 32000), 1), ((9000, 2), 0)])
def test_long_cumulative_sums(device, monkeypatch, may_wait, shape, dim):
    if not may_wait:
        monkeypatch.setattr(_long_scan, "_WAITING", frozenset({"what no device has"}))
    x = np.random.default_rng(0).integers(-3, 4, shape).astype(np.float32)
    np.testing.assert_array_equal(ops.cumsum(x, dim), x.cumsum(dim))


@pytest.mark.parametrize("wave_width", [8, 64])
def test_the_single_pass_scan_has_no_race(wave_width):
    x = np.arange(20000, dtype=np.int64)
    with wg.device(wave_width=wave_width, check=True):
        np.testing.assert_array_equal(ops.cumsum(x), x.cumsum())


@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.float32, np.int64])
def test_transpose(device, dtype):
    x = np.random.default_rng(0).integers(0, 256, (2, 130, 75)).astype(dtype)
    for dims in [(-2, -1), (0, 2), (1, 1)]:
        found = ops.transpose(x, *dims)
        np.testing.assert_array_equal(found, x.swapaxes(*dims), strict=True)
        assert found.flags.c_contiguous and not np.shares_memory(found, x)


def test_sums_at_and_past_the_range_of_i32(cuda):
    x = wg.ones((3, 2**30), "u8")
    assert ops.sum(x).item() == 3 * 2**30
    assert ops.sum(x.reshape(-1)[: 2**31 - 1]).item() == 2**31 - 1
    assert ops.cumsum(x.reshape(-1), dtype="u8")[-3:].to_list() == [254, 255, 0]
    with pytest.raises(ValueError, match=r"fewer than 2\^31"):
        ops.sum(x.reshape(-1))
