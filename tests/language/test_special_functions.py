"""The less common functions of `math` and NumPy."""

import itertools
import math

import numpy as np
import pytest
from rowwise import FLOATS, INTEGERS, NUMPY, apply, assert_same, both_ways, column, fold

import wave_gpu as wg


@pytest.mark.parametrize(("dtype", "largest", "error"), [("f32", 34, 1.2e-7), ("f64", 170, 1e-14)])
def test_gamma_and_its_logarithm(device, dtype, largest, error):
    random = np.random.default_rng(0)
    spans = [random.uniform(-12, 12, 2000), random.uniform(5 - largest, largest, 500), np.logspace(-30, 0, 50)]
    x = column(np.concatenate(spans), dtype)
    gammas, logarithms = ([function(v) for v in x.tolist()] for function in (math.gamma, math.lgamma))
    np.testing.assert_allclose(apply(math.gamma, x, out=dtype), gammas, rtol=error)
    np.testing.assert_allclose(apply(math.lgamma, x, out=dtype), logarithms, rtol=error, atol=1e-14)


def test_gamma_at_its_edges(device):
    inf, nan = math.inf, math.nan
    x = column([0.0, -0.0, -1, inf, -inf, nan, 172, 1, 2, 23], "f64")
    assert_same(apply(wg.gamma, x, out="f64"), [inf, -inf, nan, inf, nan, nan, inf, 1, 1, float(math.factorial(22))])
    assert_same(apply(wg.lgamma, x[[0, 2, 3, 4, 5, 7, 8]], out="f64"), [inf, inf, inf, inf, nan, 0, 0])
    assert fold(math.gamma, (0.5,), out="f64") == pytest.approx(math.sqrt(math.pi), rel=1e-15)


def test_counting(device):
    assert both_ways(math.factorial, [(0,), (1,), (20,)], "i32", "i64") == [1, 1, math.factorial(20)]
    rows = [(0, 0), (5, 2), (5, 7), (20, 20), (100_000, 3)]
    assert both_ways(math.perm, rows, "i32", "i64") == [math.perm(*row) for row in rows]
    rows += [(66, 33), (100_000, 99_998)]
    assert both_ways(math.comb, rows, "i32", "i64") == [math.comb(*row) for row in rows]
    for function, value, message in [
        (math.factorial, 21, "64 bits"),
        (math.factorial, -1, "negative"),
        (lambda n: math.comb(n, 33), 67, "64 bits"),
    ]:
        with pytest.raises(wg.KernelError, match=message):
            apply(function, column([value], "i32"), out="i64")


@pytest.mark.parametrize("dtype", FLOATS)
def test_the_limits_of_a_float_type(device, dtype):
    def limits(x):
        info = np.finfo(x.dtype)
        return info.bits, info.min, info.max, info.eps, info.tiny, info.smallest_normal

    x = column([0], dtype)
    assert apply(limits, x, out="f64", width=6).tolist() == [[float(value) for value in limits(x)]]


@pytest.mark.parametrize("dtype", INTEGERS)
def test_the_limits_of_an_integer_type(device, dtype):
    def limits(x):
        info = np.iinfo(x.dtype)
        return info.bits, info.min, info.max

    x = column([0], dtype)
    assert apply(limits, x, out=dtype, width=3).tolist() == [list(limits(x))]


def test_numpys_logic_and_logaddexp(device):
    def several(x, y):
        logic = np.logical_and(x, y), np.logical_or(x, y), np.logical_xor(x, y), np.logical_not(x)
        signed = np.negative(x), np.logaddexp(x, y)
        return logic + signed

    values = [0.0, 1.5, -800.0, 800.0, math.inf, -math.inf, math.nan]
    x, y = np.array(list(itertools.product(values, repeat=2)), NUMPY["f64"]).T
    with np.errstate(invalid="ignore"):
        expected = np.transpose(several(x, y))
    np.testing.assert_allclose(apply(several, x, y, out="f64", width=6), expected, rtol=1e-15)
