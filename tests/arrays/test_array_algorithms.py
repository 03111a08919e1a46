"""Reductions, products, searches and ranges, against NumPy."""

import numpy as np
import pytest
from array_samples import ROUNDS, TYPES, close, edges, same, strided, values

import wave_gpu as wg
from wave_gpu import ops

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

CHOICES = ["max", "min", "argmax", "argmin"]
REDUCTIONS = [*CHOICES, "any", "all", "sum", "mean"]


def equal(found, expected, label=""):
    """Of two zeros, either may be an extreme."""
    np.testing.assert_array_equal(found.numpy(), np.asarray(expected), label, strict=True)


@pytest.mark.parametrize("seed", range(2 * ROUNDS))
def test_random_reductions(device, seed):
    rng = np.random.default_rng(seed)
    for name in REDUCTIONS * 2:
        dtype, shape = TYPES[rng.integers(len(TYPES))], rng.choice([1, 2, 5, 33], rng.integers(1, 4))
        is_rounded = name == "mean" or (name == "sum" and dtype.kind == "f")
        host = np.trunc(values(rng, dtype, shape, 0) / 4).astype(dtype) if is_rounded else values(rng, dtype, shape)
        axes = tuple(int(each) for each in np.flatnonzero(rng.random(len(shape)) < 0.5))
        axis = [None, int(rng.integers(-len(shape), len(shape))), axes][rng.integers(2 if "arg" in name else 3)]
        options = {"axis": axis, "keepdims": bool(rng.integers(2))}
        found, expected = (getattr(each, name)(**options) for each in (strided(rng, host), host))
        (close if is_rounded else equal)(found, expected, f"{name} of {dtype} {shape} {options}")


@pytest.mark.parametrize("dtype", TYPES if ROUNDS > 1 else list(map(np.dtype, "bLfd")), ids=str)
def test_extremes_of_each_pair_of_edge_values(device, dtype):
    host = np.stack(np.meshgrid(edges(dtype), edges(dtype)), -1).reshape(-1, 2)[:, [0, 1, 0, 1]]
    for name in CHOICES:
        equal(getattr(ops, name)(wg.array(host), 1), getattr(np, name)(host, 1), name)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32])
def test_ties_and_nans_far_apart_in_a_long_row(device, dtype):
    host = np.random.default_rng(0).integers(-900, -100, 300_001).astype(dtype)
    host[[70_000, 290_000]], host[[150_000, 300_000]] = -5, -1000
    for _ in range(2 if host.dtype.kind == "f" else 1):
        for name in CHOICES:
            equal(getattr(ops, name)(wg.array(host)), getattr(np, name)(host), name)
        host = np.where(np.arange(len(host)) % 99_999 == 99_998, np.nan, host).astype(dtype)


def test_long_reductions_are_shared_among_workgroups(python):
    script = """
        import wave_gpu as wg
        x = wg.ones(1 << 19)
        x.max(), x.argmin(), x.all(), x @ x, x.astype("f64").min(), x.astype("u32").sum()
    """
    schedules = python(script, env={"WAVE_LOG_TILES": "1"}).stderr.splitlines()
    assert len(schedules) == 6 and all(each.endswith(" parts") for each in schedules), schedules


def test_arrays_with_no_elements_or_no_axes(device):
    for name in REDUCTIONS:
        for shape, axis in [((), None), ((0, 3), 1), ((0, 3), 0), ((0,), None)]:
            host = np.ones(shape, np.float32)
            if name in CHOICES and shape and axis != 1:
                with pytest.raises(ValueError, match="no elements"):
                    getattr(wg.array(host), name)(axis)
            else:
                equal(getattr(wg.array(host), name)(axis), getattr(host, name)(axis), name)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.int32])
def test_variance(device, dtype):
    host = np.random.default_rng(0).normal(100, 30, (40, 300)).astype(dtype)
    wide, result = host.astype(np.float64), host.mean().dtype
    close(wg.array(host).var(), wide.var().astype(result))
    close(wg.array(host).std(1, ddof=1, keepdims=True), wide.std(1, ddof=1, keepdims=True).astype(result))


def test_halves_are_added_in_f32(device):
    for dtype in ("f16", "bf16"):
        a = wg.full(5000, 32, dtype)
        assert [(each.dtype, each.item()) for each in (a.mean(), a.max(), a @ (a / 2**10))] == [
            (dtype, 32),
            (dtype, 32),
            (dtype, wg.array([5000], dtype)[0]),
        ]


def test_operations_take_numpy_arrays_and_out(device):
    host = np.int32([[1, 5, 0], [7, 2, 7]])
    for name in [*CHOICES, "mean"]:
        expected = getattr(np, name)(host, 1)
        np.testing.assert_array_equal(getattr(ops, name)(host, 1), expected, strict=True)
        out = np.zeros(4, expected.dtype)[::2]
        assert getattr(ops, name)(host, 1, out=out) is out and (out == expected).all()
    np.testing.assert_array_equal(ops.nonzero(host), np.argwhere(host), strict=True)
    np.testing.assert_array_equal(ops.dot(host, host.T / 2), host @ host.T / 2, strict=True)


@pytest.mark.parametrize(
    ("left", "right", "types"),
    [
        ((100_003,), (100_003,), "ff"),
        ((0,), (0,), "ff"),
        ((70,), (70,), "ii"),
        ((70,), (70,), "Lb"),
        ((40, 3), (3,), "??"),
        ((33, 70), (70,), "fd"),
        ((70,), (2, 70, 9), "ee"),
        ((9, 70), (70, 33), "fh"),
        ((2, 1, 19, 70), (3, 70, 33), "BB"),
        ((5, 7), (7, 6), "ll"),
    ],
    ids=str,
)
def test_products_of_any_types(device, left, right, types):
    """Integers overflow, and floats are small whole numbers, which add exactly in any order."""
    rng = np.random.default_rng(0)
    share = 0 if np.result_type(*types).kind == "f" else 0.2
    a, b = (values(rng, np.dtype(code), shape, share) for code, shape in zip(types, (left, right), strict=True))
    a, b = (np.trunc(each / 2) if each.dtype.kind == "f" else each for each in (a, b))
    equal(strided(rng, a) @ strided(rng, b), a @ b)
    if len(right) < 3:
        equal(ops.dot(wg.array(a), wg.array(b)), np.dot(a, b))


@pytest.mark.parametrize("shape", [(0,), (1,), (20_001,), (3, 0), (7, 5, 130)], ids=str)
def test_nonzero(device, shape):
    rng = np.random.default_rng(0)
    for share in (0, 0.3, 1):
        host = np.where(rng.random(shape) < share, rng.choice([1, np.nan, -np.inf], shape), -0.0).astype(np.float32)
        same(ops.nonzero(strided(rng, host)), np.argwhere(host))
        for found, expected in zip(wg.array(host).nonzero(), host.nonzero(), strict=True):
            same(found, expected)


@pytest.mark.parametrize("wave_width", [8, 64])
def test_the_checker_finds_nothing(wave_width):
    host = np.random.default_rng(0).integers(0, 3, 5000)
    with wg.device(wave_width=wave_width, check=True):
        same(ops.nonzero(wg.array(host)), np.argwhere(host))
        same(wg.array(host).argmax(), host.argmax())


def test_sorting_and_other_methods(device):
    host = values(np.random.default_rng(0), np.dtype("f"), (4, 50), 0.5)
    a = wg.array(host)
    for axis in (0, -1, None):
        same(a.argsort(axis), host.argsort(axis, kind="stable"))
    equal(a.clip(-1, 2.5), host.clip(-1, 2.5))
    same(wg.array([1, 200], "u8").clip(-5, 100), np.uint8([1, 100]))
    same((a > 0).view("u8").cumsum(), (host > 0).view(np.uint8).cumsum())
    same(wg.array([1, 2]).dot([3, 4]).dot(2), 22.0)
    same(a.T.flatten(), host.T.flatten())
    a.sort(0)
    same(a, np.sort(host, 0, kind="stable"))


@pytest.mark.parametrize(
    ("arguments", "dtype"),
    [
        ((5,), None),
        ((0,), None),
        ((5, 2), None),
        ((10, -7, -3), None),
        ((2**62 + 1, 2**62 + 9, 3), None),
        ((0.5, 100, 0.1), None),
        ((1, 1.3, 0.1), np.float64),
        ((0.5, 100, 0.1), np.float32),
        ((0, 9, 0.3), np.float16),
        ((-3, 3, 0.5), np.int32),
        ((250, 0, -7), np.uint8),
        ((255, 256), np.uint8),
        ((2**64 - 3, 2**64 - 1), np.uint64),
    ],
    ids=str,
)
def test_arange(device, arguments, dtype):
    expected = np.arange(*arguments, dtype=dtype)
    same(
        wg.arange(*arguments, dtype=dtype), np.float32(expected) if not dtype and expected.dtype == float else expected
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int16])
def test_linspace(device, dtype):
    for arguments in [(0, 1), (-7.3, 0.1, 1001), (5, -5, 7, False), (2, 3, 1), (2, 3, 0), (4, 4, 3)]:
        same(wg.linspace(*arguments, dtype=dtype), np.linspace(*arguments, dtype=dtype))


def test_default_types(device):
    assert wg.linspace(0, 1).dtype is wg.f32
    same(wg.ones_like(np.zeros((2, 3), np.int8).T), np.ones((3, 2), np.int8))


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: wg.arange(0, 1, 0), ValueError, "step"),
        (lambda: wg.arange(np.inf), ValueError, "count"),
        (lambda: wg.arange("5"), TypeError, "stop must be a real number"),
        (lambda: wg.arange(2**70), ValueError, "too large"),
        (lambda: wg.linspace(0, 1, -1), ValueError, "negative"),
        (lambda: wg.ones(3).max(1), ValueError, "max: dim is 1"),
        (lambda: ops.argmax(wg.ones((2, 3)), (0, 1)), TypeError, "integer"),
        (lambda: ops.mean(wg.ones(3), dtype="i32"), TypeError, "not i32"),
        (lambda: ops.dot(wg.ones(3), wg.ones(4)), ValueError, "cannot multiply"),
        (lambda: ops.dot(wg.ones((2, 2)), wg.ones((2, 2, 2))), ValueError, "use matmul"),
        (lambda: wg.ones(()).nonzero(), ValueError, "no axes"),
    ],
)
def test_refusals(device, call, error, words):
    with pytest.raises(error, match=words):
        call()
