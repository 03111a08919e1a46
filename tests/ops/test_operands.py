"""What all of `wave_gpu.ops` share: kinds of array, `out=`, errors, captures and reproducibility."""

import array

import numpy as np
import pytest
from ops_references import check, exact, randoms

import wave_gpu as wg
from wave_gpu import ops

OPERATIONS = {
    "matmul": lambda x, **options: ops.matmul(x, x, **options),
    "linear": lambda x, **options: ops.linear(x, x[0], x[0, 0], "gelu", **options),
    "attention": lambda x, **options: ops.attention(x, x, x, causal=True, **options),
    "softmax": ops.softmax,
    "layer_norm": ops.layer_norm,
    "rms_norm": ops.rms_norm,
    "sum": lambda x, **options: ops.sum(x, 0, **options),
    "cumsum": ops.cumsum,
    "transpose": lambda x, reproducible=False, **options: ops.transpose(x, **options),
}
each_operation = pytest.mark.parametrize("operation", OPERATIONS.values(), ids=OPERATIONS)


@each_operation
def test_out_may_be_strided_or_overlap_the_input(device, operation):
    (x,) = randoms("f32", (2, 70, 70))
    expected = exact(operation(x))
    strided = np.zeros(expected.shape[::-1], np.float32).T
    for out in (strided, x if expected.ndim == 3 else x[1]):
        assert operation(x, out=out) is out
        check(out, expected, "f32")


@each_operation
def test_the_result_is_of_the_inputs_kind(device, operation):
    (x,) = randoms("f32", (2, 70, 70))
    ours, numpys = operation(x), operation(x.numpy())
    assert type(ours) is wg.WaveArray and type(numpys) is np.ndarray
    check(numpys, exact(ours), "f32")


@each_operation
def test_cupy_arrays(cuda, operation):
    cupy = pytest.importorskip("cupy")
    (x,) = randoms("f32", (2, 70, 70))
    found = operation(cupy.asarray(x))
    assert type(found) is cupy.ndarray
    check(found.get(), exact(operation(x)), "f32")


def test_any_other_array_gives_a_wave_array(device):
    assert ops.cumsum(array.array("f", [1, 2, 3])).to_list() == [1, 3, 6]


@each_operation
def test_reproducible_bits_are_the_emulators_at_any_wave_width(device, operation):
    x = randoms("f16", (2, 70, 70))[0].numpy()
    found = operation(x, reproducible=True)
    with wg.device(wave_width=8):
        assert operation(x, reproducible=True).tobytes() == found.tobytes()


def test_a_capture_reads_its_inputs_afresh(device):
    x = wg.zeros(40000)
    with wg.capture() as graph:
        last = ops.sum(ops.cumsum(x, dtype="i64"))
    for value in (1, 2):
        x.fill(value)
        graph.replay()
        assert last.item() == value * 40000 * 40001 // 2


def test_pytorch_is_not_imported(python):
    python("import sys, wave_gpu as wg; wg.ops.softmax(wg.ones(4)); assert 'torch' not in sys.modules")


def ones(*shape, dtype=np.float32):
    return np.ones(shape, dtype)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: ops.matmul(ones(2, 3), ones(2, 3)), ValueError, r"\(2, 3\) cannot multiply b of shape \(2, 3\)"),
        (lambda: ops.matmul(ones(2, 3, 3), ones(4, 3, 3)), ValueError, "do not broadcast"),
        (lambda: ops.matmul(ones(), ones(3)), ValueError, "need an axis"),
        (lambda: ops.matmul(ones(3), ones(3, dtype=np.float16)), TypeError, "a is f32 and b is f16"),
        (lambda: ops.matmul([1.0], ones(1)), TypeError, "a must be an array, not list"),
        (lambda: ops.linear(ones(2, 3), ones(3, 4)), ValueError, r"\(\.\.\., K\) and \(N, K\)"),
        (lambda: ops.linear(ones(2, 3), ones(4, 3), ones(3)), ValueError, r"bias must have the shape \(4,\)"),
        (lambda: ops.linear(ones(2, 3), ones(4, 3), activation="elu"), ValueError, "one of relu, gelu"),
        (lambda: ops.attention(ones(2, 3), ones(4, 3), ones(5, 3)), ValueError, "q, k and v must be"),
        (lambda: ops.attention(*[ones(2, 3)] * 3, ones(2, 3)), ValueError, "mask of shape"),
        (lambda: ops.attention(*[ones(2, 3)] * 3, ones(2, dtype=int)), TypeError, "mask must hold bools or"),
        (lambda: ops.attention(*[ones(2, 3)] * 3, dropout=0.1), ValueError, "needs a seed"),
        (lambda: ops.attention(*[ones(2, 3)] * 3, dropout=1.1, seed=0), ValueError, "must be from 0 to 1"),
        (lambda: ops.attention(ones(3, 1, 1), *[ones(2, 1, 1)] * 2, enable_gqa=True), ValueError, "must divide"),
        (lambda: ops.softmax(ones(3, dtype=np.int32)), TypeError, "x must hold f16, bf16, f32 or f64, not i32"),
        (lambda: ops.attention(ones(4, 1, 1), *[ones(2, 1, 1)] * 3, enable_gqa=True), ValueError, "mask has 2 heads"),
        (lambda: ops.attention(ones(4, 1, 1), ones(2, 1, 1), ones(4, 1, 1), enable_gqa=True), ValueError, "v has 4"),
        (lambda: ops.sum(np.ma.array(ones(2), mask=[0, 1])), TypeError, "x is a masked array"),
        (lambda: [ops.softmax(ones(3), dim) for dim in (0, 0.0)], TypeError, "dim must be an integer"),
        (lambda: ops.softmax(ones(3), 1), ValueError, "dim is 1, but the array has 1 axes"),
        (lambda: ops.softmax(ones(3), out=ones(4)), ValueError, r"out must have the shape \(3,\)"),
        (lambda: ops.softmax(ones(3), out=ones(3, dtype=float)), TypeError, "out must hold f32"),
        (lambda: ops.softmax(ones(3), out=np.broadcast_to(ones(1), 3)), ValueError, "broadcast view"),
        (lambda: ops.layer_norm(ones(2, 3), 2), ValueError, "not the end of x's shape"),
        (lambda: ops.layer_norm(ones(2, 3), ones(3)), TypeError, "normalized_shape must be"),
        (lambda: ops.rms_norm(ones(2, 3), 3, ones(2)), ValueError, "weight must have the shape"),
        (lambda: ops.sum(ones(2, 3), (1, -1)), ValueError, "an axis twice"),
        (lambda: ops.cumsum(ones(2), 0.0), TypeError, "dim must be an integer"),
    ],
)
def test_mistakes_are_named(emulator, call, error, message):
    with pytest.raises(error, match=message):
        call()
