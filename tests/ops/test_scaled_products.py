"""`ops.scaled_matmul`. Elements are small and scales are quarters, so that every order of summation is exact."""

import numpy as np
import pytest

import wave_gpu as wg
from wave_gpu import ops

E4M3, E5M2 = "f8e4m3fn", "f8e5m2"


def operands(m, n, k, types):
    """The right one is stored as a weight is."""
    a, b = (np.random.default_rng(shape).integers(-4, 5, shape) for shape in [(m, k), (n, k)])
    return wg.array(a, types[0]), wg.array(b, types[1]).T, a, b.T


def scales(shape, blocks):
    """Those for a matrix, and the same for each of its elements."""
    counts = [-(-length // block) for length, block in zip(shape, blocks, strict=True)]
    own = np.random.default_rng(blocks).integers(1, 9, counts).astype(np.float32) / 4
    return own, own.repeat(blocks[0], 0).repeat(blocks[1], 1)[: shape[0], : shape[1]]


@pytest.mark.parametrize(
    ("types", "left", "right"),
    [
        ((E4M3, E4M3), (1, 512), (512, 1)),
        ((E5M2, E4M3), (512, 512), (512, 512)),
        (("i8", "i8"), (1, 512), (512, 512)),
        ((E4M3, E4M3), (1, 128), (128, 128)),
        ((E4M3, E5M2), (16, 32), (64, 1)),
        (("i8", "i8"), (1, 256), (512, 64)),
        ((E5M2, E5M2), (2, 1), (4, 2)),
    ],
)
def test_scales_for_blocks(device, types, left, right):
    a, b, x, y = operands(70, 136, 304, types)
    (scale_a, each_a), (scale_b, each_b) = scales(x.shape, left), scales(y.shape, right)
    found = ops.scaled_matmul(a, b, wg.array(scale_a), wg.array(scale_b))
    np.testing.assert_array_equal(found.numpy(), ((x * each_a) @ (y * each_b)).astype(np.float32), strict=True)


def test_numbers_vectors_a_bias_and_another_type(device):
    a, b, x, y = operands(19, 21, 45, (E4M3, E4M3))
    columns, bias = np.arange(21, dtype=np.float32), np.arange(21, dtype=np.float16)
    found = ops.scaled_matmul(a, b, 0.5, columns, bias=bias, out_dtype="f16")
    np.testing.assert_array_equal(found.numpy(), (x @ y * 0.5 * columns + bias).astype(np.float16), strict=True)
    out = wg.empty((19, 21), "bf16")
    assert ops.scaled_matmul(a, b, columns[:19], np.array(2, np.float32), out=out, reproducible=True) is out
    np.testing.assert_allclose(out.numpy(), x @ y * 2 * columns[:19, None], rtol=2**-8)
    np.testing.assert_array_equal(ops.matmul(a, b).numpy(), (x @ y).astype(np.float32), strict=True)


def test_a_sum_of_bytes_that_i32_cannot_hold(device):
    a = np.full((2, 2**17 + 128), -128, np.int8)
    assert (ops.scaled_matmul(a, a.T) == 2.0**14 * a.shape[1]).all()


@pytest.mark.parametrize(
    ("types", "shape", "scale", "error", "message"),
    [
        (("i8", E4M3), (8, 4), (), TypeError, "8-bit floats, or both i8, not i8 and f8e4m3fn"),
        (("f16", "f16"), (8, 4), (), TypeError, "not f16 and f16"),
        ((E4M3, E4M3), (7, 4), (), ValueError, r"must be \(M, K\) and \(K, N\)"),
        ((E4M3, E4M3), (8, 4), (7,), ValueError, r"scale_a of shape \(7, 1\) does not suit"),
        ((E4M3, E4M3), (8, 4), (6, 3), ValueError, "a power of two"),
        ((E4M3, E4M3), (8, 4), (1, 1, 1), ValueError, "up to two axes"),
    ],
)
def test_refusals(types, shape, scale, error, message):
    with pytest.raises(error, match=message):
        ops.scaled_matmul(wg.zeros((6, 8), types[0]), wg.zeros(shape, types[1]), wg.ones(scale))
