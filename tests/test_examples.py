"""The numerical examples, against NumPy and SciPy."""

import functools
import importlib.util
import math
from pathlib import Path

import numpy as np
import pytest
import scipy.ndimage
import scipy.sparse
import scipy.sparse.linalg
import scipy.stats

import wave_gpu as wg

SHAPES = [(1, 1), (1, 33), (33, 1), (1000, 777)]


@functools.cache
def example(name):
    spec = importlib.util.spec_from_file_location(name, Path(__file__).parents[1] / "examples" / f"{name}.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def check_radix_sort(shape):
    keys = np.random.default_rng(0).integers(0, 2**32, math.prod(shape), np.uint32)
    keys[1::3] &= 0xF000000F  # many repeats
    np.testing.assert_array_equal(example("radix_sort").radix_sort(keys), np.sort(keys))


def check_sparse_matvec(shape):
    rng = np.random.default_rng(0)
    fullness = np.linspace(1, -0.2, shape[0])[:, None]  # from full rows to empty ones
    matrix = scipy.sparse.csr_matrix(rng.random(shape, np.float32) * (rng.random(shape) < fullness))
    x = rng.random(shape[1], np.float32)
    y = example("sparse_matvec").sparse_matvec(matrix.indptr, matrix.indices, matrix.data, x)
    np.testing.assert_allclose(y, matrix.astype(np.float64) @ x, rtol=1e-5)


def check_heat_equation(shape):
    plate = np.random.default_rng(0).uniform(20, 100, shape)
    expected = plate
    for _ in range(5):
        expected = expected + 0.2 * scipy.ndimage.laplace(expected, mode="nearest")
    np.testing.assert_allclose(example("heat_equation").diffuse(plate, 5), expected, rtol=1e-5)


@wg.kernel
def normals(out, seed):
    out[wg.thread_id()] = wg.random.normal(seed, wg.thread_id())


def check_option_pricing(shape):
    pricing, paths, steps = example("option_pricing"), math.prod(shape), 4
    shocks = np.empty(paths * steps, np.float32)
    normals(shocks, 5)
    returns = (0.03 - 0.2**2 / 2) / steps + 0.2 / math.sqrt(steps) * shocks.reshape(paths, steps).astype(np.float64)
    prices = 100 * np.exp(returns.cumsum(axis=1))
    expected = np.maximum(np.stack([prices[:, -1], prices.mean(axis=1)]) - 70, 0) * math.exp(-0.03)
    payoffs = pricing.discounted_payoffs(pricing.Option(strike=70.0), paths, steps, seed=5)
    np.testing.assert_allclose(payoffs, expected, atol=2e-4)


CHECKS = [check_radix_sort, check_sparse_matvec, check_heat_equation, check_option_pricing]


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("check", CHECKS)
def test_results(device, check, shape):
    check(shape)


@pytest.mark.parametrize("wave_width", [8, 32, 64])
@pytest.mark.parametrize("check", CHECKS)
def test_the_checker_finds_nothing(check, wave_width):
    with wg.device(backend="emulator", check=True, wave_width=wave_width):
        check((19, 33))


def test_the_simulated_price_is_the_exact_one(device):
    pricing = example("option_pricing")
    final_price = scipy.stats.lognorm(0.2, scale=100 * math.exp(0.03 - 0.2**2 / 2))
    exact = final_price.expect(lambda price: price - 105, lb=105) * math.exp(-0.03)
    assert pricing.black_scholes(pricing.Option()) == pytest.approx(exact)
    european = pricing.discounted_payoffs(pricing.Option(), 100_000, steps=3)[0]
    assert abs(european.mean() - exact) < 4 * scipy.stats.sem(european)


@pytest.mark.parametrize("shape", [(1, 1), (1, 33), (40, 27)], ids=str)
def test_conjugate_gradients_solve_the_poisson_equation(device, shape):
    solver, source = example("conjugate_gradient"), np.random.default_rng(0).standard_normal(shape)
    matrix = -scipy.sparse.linalg.LaplacianNd(shape, boundary_conditions="dirichlet", dtype=float).toarray()
    expected = np.linalg.solve(matrix, source.ravel()).reshape(shape)
    np.testing.assert_allclose(solver.poisson(source), expected, atol=1e-6)
    assert not solver.poisson(0 * source).any()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("radix_sort", "Same as NumPy: True"),
        ("sparse_matvec", "e-0"),
        ("option_pricing", "European call: 7.1"),
        ("varlen_attention", "e-0"),
        ("grouped_gemm", "e-0"),
        ("state_space_scan", "e-0"),
        ("cross_entropy", "e-0"),
        ("conjugate_gradient", "Same as the exact solution: True"),
    ],
)
def test_main_prints_its_result(device, capsys, name, text):
    example(name).main()
    assert text in capsys.readouterr().out


def test_the_heat_equation_is_plotted(device, tmp_path):
    image = pytest.importorskip("matplotlib.image")
    example("heat_equation").main(str(tmp_path / "plate.png"))
    assert len(np.unique(image.imread(tmp_path / "plate.png").reshape(-1, 4), axis=0)) > 200


@pytest.mark.parametrize("lengths", [[1], [0, 70, 3, 0, 141]], ids=str)
def test_ragged_examples(device, lengths):
    rng, starts = np.random.default_rng(0), np.cumsum([0, *lengths], dtype=np.int32)
    attention, (q, k, v) = example("varlen_attention"), rng.standard_normal((3, starts[-1], 2, 32)).astype(np.float16)
    # No sequence may see another's NaN.
    k[70:73] = v[70:73] = np.nan
    out = np.full_like(v, 9)
    attention.varlen_attention(q, k, v, starts, out, max(lengths))
    np.testing.assert_allclose(out, attention.reference(q, k, v, starts), atol=3e-3)
    gemm, x, weights = example("grouped_gemm"), k[:, 0], rng.standard_normal((len(lengths), 21, 32)).astype(np.float16)
    y = np.full((len(x), 21), 9, np.float16)
    gemm.grouped_gemm(x, weights, starts, y)
    np.testing.assert_allclose(y, gemm.reference(x, weights, starts), rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("time", [1, 700])
def test_the_selective_scan_is_the_recurrence(device, time):
    rng, scan = np.random.default_rng(0), example("state_space_scan")
    (x, dt), (b, c) = rng.random((2, 2, 3, time), np.float32), rng.standard_normal((2, 2, 12, time), np.float32)
    a, y = -rng.random((3, 12), np.float32), np.empty_like(x)
    scan.selective_scan(x, dt, a, b, c, y)
    np.testing.assert_allclose(y, scan.reference(x, dt, a, b, c), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-5), (np.float16, 1e-3)])
def test_cross_entropy_and_its_gradient(device, dtype, tolerance):
    entropy, logits = example("cross_entropy"), np.random.default_rng(0).normal(50, 3, (3, 9001)).astype(dtype)
    logits[2, :8500], labels = -np.inf, np.array([0, -100, 9000])
    losses, gradients = np.empty(3, np.float32), np.empty_like(logits)
    entropy.cross_entropy(logits, labels, losses, gradients)
    for found, expected in zip((losses, gradients), entropy.reference(logits, labels), strict=True):
        np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance / 100)
    with pytest.raises(IndexError, match="9001"):
        entropy.cross_entropy(logits, np.array([0, 0, 9001]), losses, gradients)
