"""`sort`, `argsort`, `topk` and `searchsorted`, against NumPy."""

import numpy as np
import pytest

import wave_gpu as wg
from wave_gpu import ops
from wave_gpu.ops import _sorting

TYPES = "bool i8 u8 i16 u16 i32 u32 i64 u64 f16 bf16 f32 f64".split()
METHODS = {
    "waves": ((37, 50), 3),
    "one lane": ((300, 8), 8),
    "bitonic": ((9, 300), 300),
    "whole tile": ((1, 2048), 70),
    "chunks": ((2, 5001), 5),
    "merge": ((1, 10300), 10300),
    "merge of few": ((2, 8200), 300),
    "radix": ((2, 8300), 8300),
    "radix of some": ((1, 8300), 2000),
}


def sample(dtype, shape):
    """Random bits, so NaNs of both signs and subnormals too, among many copies of the values at the edges."""
    generator, size = np.random.default_rng(0), getattr(wg, dtype).itemsize
    if dtype == "bool":
        return wg.array(generator.random(shape) < 0.5)
    bits = generator.integers(0, 256**size, shape, f"u{size}")
    sign = 256**size // 2
    infinity = {"f16": 0x7C00, "bf16": 0x7F80, "f32": 0x7F8 << 20, "f64": 0x7FF << 52}.get(dtype, 2)
    edges = np.array(
        [each + high for each in (0, 1, infinity, infinity + 1, sign - 1) for high in (0, sign)], bits.dtype
    )
    return wg.array(np.where(generator.random(shape) < 0.2, generator.choice(edges, shape), bits)).view(dtype)


def bits_of(array):
    return np.asarray(array.view(f"u{8 * array.itemsize}"))


def order_of(x, axis, descending):
    if not descending:
        return np.argsort(x, axis, kind="stable")
    return x.shape[axis] - 1 - np.flip(np.argsort(np.flip(x, axis), axis, kind="stable"), axis)


def check_method(monkeypatch, method, dtype, descending):
    """Lowers the sizes at which the methods for large arrays begin."""
    shape, k = METHODS[method]
    monkeypatch.setattr(_sorting.merge, "_SEARCHES", 0 if descending else 2**21)
    if method == "chunks":
        monkeypatch.setattr(_sorting, "_FILLING", 0)
    if method.startswith("radix"):
        monkeypatch.setattr(_sorting, "_RADIX_PASS", 0)
    x = sample(dtype, shape)
    values, indices = ops.topk(x, k, largest=descending)
    expected = order_of(np.asarray(x), -1, descending)[:, :k]
    np.testing.assert_array_equal(np.asarray(indices), expected, strict=True)
    np.testing.assert_array_equal(bits_of(values), np.take_along_axis(bits_of(x), expected, -1))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("dtype", "descending"), [("f32", False), ("f32", True), ("i64", True)])
def test_each_method(device, monkeypatch, dtype, method, descending):
    check_method(monkeypatch, method, dtype, descending)


@pytest.mark.parametrize("dtype", TYPES)
def test_every_type(device, monkeypatch, dtype):
    check_method(monkeypatch, "waves", dtype, False)
    check_method(monkeypatch, "one lane", dtype, True)
    if dtype in ("bool", "bf16"):
        check_method(monkeypatch, "radix of some", dtype, True)
    x = sample(dtype, (200,))
    sequence = wg.array(bits_of(x)[order_of(np.asarray(x), 0, False)][::2].copy()).view(dtype)
    for side in ("left", "right"):
        found = ops.searchsorted(sequence, x, side=side)
        np.testing.assert_array_equal(np.asarray(found), np.searchsorted(np.asarray(sequence), np.asarray(x), side))


@pytest.mark.parametrize("width", [8, 16, 32, 64])
def test_no_race_at_any_wave_width(monkeypatch, width):
    with wg.device("emulator", wave_width=width, check=True):
        for method in ("waves", "bitonic", "merge of few", "chunks", "radix of some"):
            check_method(monkeypatch, method, "f32", True)


def test_any_length_compiles_nothing_more(device, monkeypatch):
    generator = np.random.default_rng(0)

    def check(length):
        x = generator.integers(0, 50, (2, length)).astype(np.float32)
        np.testing.assert_array_equal(ops.argsort(x), order_of(x, -1, False))
        np.testing.assert_array_equal(ops.topk(x, min(length, 4)).indices, order_of(x, -1, True)[:, :4])

    for length in (3, 100, 2100):
        check(length)
    monkeypatch.setattr(wg.Module, "__init__", lambda *_: pytest.fail("a kernel was compiled"))
    for length in (1, 2, 9, 16, 17, 33, 65, 256, 257, 513, 2047, 2049, 4096, 4099):
        check(length)


@pytest.mark.parametrize("dim", [0, 1, -1])
def test_any_axis_and_strides(device, dim):
    whole = np.random.default_rng(0).integers(0, 9, (3, 40, 5)).astype(np.float32)
    for x in (whole, whole.transpose(2, 0, 1)[:, :, ::-2], whole[:, ::3, 1], np.broadcast_to(whole[0, 0], (4, 5))):
        values, indices = ops.sort(x, dim)
        np.testing.assert_array_equal(values, np.sort(x, dim), strict=True)
        np.testing.assert_array_equal(indices, order_of(x, dim, False), strict=True)
        np.testing.assert_array_equal(ops.topk(x, 2, dim).indices, order_of(x, dim, True).take([0, 1], dim))


def test_tiny_and_empty_arrays(device):
    for shape in [(), (0,), (3, 0), (0, 3), (1, 1)]:
        x = np.full(shape, 2, np.float32)
        np.testing.assert_array_equal(ops.sort(x).values, x, strict=True)
        np.testing.assert_array_equal(ops.argsort(x), np.zeros(shape, np.int64), strict=True)
        np.testing.assert_array_equal(ops.searchsorted(np.float32([1, 2]), x), np.ones(shape, np.int64), strict=True)
    assert ops.topk(np.ones((2, 3), np.float32), 0).values.shape == (2, 0)
    assert ops.searchsorted(np.float32([]), np.float32([5])).tolist() == [0]


def test_sorting_in_place(device):
    x = np.random.default_rng(0).random((2, 3000), np.float32)
    expected, indices = order_of(x, -1, False), np.empty((3000, 2), np.int64).T
    ordered = np.sort(x)
    assert ops.sort(x, out=(x, indices)).values is x
    np.testing.assert_array_equal(x, ordered)
    np.testing.assert_array_equal(indices, expected)


def test_a_sequence_for_each_row(device):
    generator = np.random.default_rng(0)
    sequences, values = (generator.integers(0, 20, (3, 2, length)).astype(np.float32) for length in (11, 7))
    sequences.sort()
    expected = (sequences[..., None, :] <= values[..., None]).sum(-1, dtype=np.int32)
    np.testing.assert_array_equal(
        ops.searchsorted(sequences, values, right=True, out_int32=True), expected, strict=True
    )


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: ops.topk(x, 4), ValueError, "k is 4, but the axis has 3"),
        (lambda x: ops.topk(x, -1), ValueError, "k is -1"),
        (lambda x: ops.topk(x, 1.0), TypeError, "k must be an integer"),
        (lambda x: ops.sort(x, 2), ValueError, "sort: dim is 2"),
        (lambda x: ops.sort(x, out=x), TypeError, "a pair"),
        (lambda x: ops.argsort(x, out=x), TypeError, "out must hold i64"),
        (lambda x: ops.sort(np.broadcast_to(x[0, 0], 2**31)), ValueError, "2\\^31 - 1"),
        (lambda x: ops.searchsorted(x, x[0]), ValueError, "leading axes"),
        (lambda x: ops.searchsorted(x, x.astype(int)), TypeError, "one type"),
        (lambda x: ops.searchsorted(x, x, side="left", right=True), ValueError, "side must"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call(np.ones((2, 3), np.float32))
