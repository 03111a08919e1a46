"""The maths library against mpmath and C99's special cases."""

import itertools
import math

import mpmath as mp
import numpy as np
import pytest
import scipy.special
from accuracy import BINARY, DTYPES, EXACT, allowed_error, inputs, ulp_error, worst_error
from running import apply, assert_same_bits, elementwise, specified

import wave_gpu as wg

every_function = pytest.mark.parametrize("name", EXACT)
both_precisions = pytest.mark.parametrize("dtype", DTYPES.values(), ids=DTYPES)


def special_values(dtype):
    info = np.finfo(dtype)
    sizes = [0, info.smallest_subnormal, info.smallest_normal, 0.5, 1, 2, 2.5, 3, 2 / info.eps - 1, info.max, math.inf]
    return np.array([*sizes, *(-float(size) for size in sizes), math.nan], dtype)


def special_arguments(name, dtype):
    rows = itertools.product(special_values(dtype), repeat=2 if name in BINARY else 1)
    return [np.array(column) for column in zip(*rows, strict=True)]


def test_the_error_is_measured_in_the_exact_values_spacing():
    assert ulp_error(1 + 2.0**-23, mp.mpf(1), np.float32) == 1
    assert ulp_error(1.0, 1 - mp.mpf(2) ** -23, np.float32) == 2
    assert ulp_error(0.0, mp.mpf(2) ** -1072, np.float64) == 4
    assert ulp_error(math.inf, mp.mpf(2) ** 200, np.float32) == 0
    assert ulp_error(math.inf, mp.mpf(2) ** 127, np.float32) == 2**23
    assert ulp_error(math.nan, mp.mpf(1), np.float32) == ulp_error(1.0, mp.nan, np.float32) == math.inf


@every_function
@both_precisions
def test_error_is_within_bounds(device, name, dtype):
    arguments = specified(name, *inputs(name, dtype, 1000))
    error, where = worst_error(name, arguments, apply(name, *arguments))
    assert error <= allowed_error(name), f"at {where}"


@every_function
@both_precisions
def test_special_values_follow_c99(device, name, dtype):
    arguments = specified(name, *special_arguments(name, dtype))
    actual = apply(name, *arguments)
    numpy_name = "power" if name == "pow" else f"arc{name[1:]}" if name.startswith("a") else name
    reference = getattr(np, numpy_name, None) or getattr(scipy.special, name)
    with np.errstate(all="ignore"):
        expected = reference(*(column.astype(np.float64) for column in arguments)).astype(dtype)
    exact = ~np.isfinite(expected) | (expected == 0) | (abs(expected) == 1)
    assert_same_bits(actual[exact], expected[exact], *(column[exact] for column in arguments))
    np.testing.assert_array_max_ulp(actual[~exact], expected[~exact], allowed_error(name))


@both_precisions
def test_results_that_fit_exactly_are_exact(device, dtype):
    info = np.finfo(dtype)
    exponents = np.arange(info.minexp - (0 if device.flushes_subnormals else info.nmant), info.maxexp)
    powers = np.ldexp(dtype(1), exponents)
    assert_same_bits(apply("exp2", exponents.astype(dtype)), powers)
    assert_same_bits(apply("log2", powers), exponents.astype(dtype))
    assert apply("log10", np.array([10**n for n in range(11)], dtype)).tolist() == list(range(11))
    whole = np.arange(-250, 251).astype(dtype)
    assert_same_bits(apply("cbrt", whole * whole * whole), whole)
    assert_same_bits(apply("hypot", 3 * whole, 4 * whole), 5 * abs(whole))
    assert_same_bits(apply("pow", whole, np.full_like(whole, 3)), whole * whole * whole)
    assert_same_bits(apply("pow", whole * whole, np.full_like(whole, 0.5)), abs(whole))


@both_precisions
def test_frexp_and_ldexp_match_numpy(device, dtype):
    @wg.kernel
    def split(x, mantissas, exponents):
        i = wg.thread_id()
        mantissas[i], exponents[i] = math.frexp(x[i])

    (x,) = specified("cbrt", np.concatenate([special_values(dtype), *inputs("cbrt", dtype, 3000)]))
    mantissas, exponents = np.empty_like(x), np.empty(len(x), np.int32)
    split(x, mantissas, exponents)
    assert_same_bits(mantissas, np.frexp(x)[0], x)
    assert exponents.tolist() == [math.frexp(value)[1] for value in x.tolist()]

    reach = 3 * np.finfo(dtype).maxexp
    n = np.random.default_rng(0).integers(-reach, reach, len(x))
    n[::50], n[1::50] = 2**31 - 1, -(2**31)
    x, n = specified("ldexp", x, n)
    with np.errstate(over="ignore"):
        expected = np.ldexp(x, n.astype(np.int32))
    assert_same_bits(apply("ldexp", x, n.astype(np.int32)), expected, x, n)
    n[n == 2**31 - 1], n[n == -(2**31)] = 2**40, -(2**40)
    assert_same_bits(apply("ldexp", x, n), expected, x, n)


@every_function
@both_precisions
def test_bits_match_the_unoptimised_emulator(device, name, dtype):
    count = 2000 if device.backend == "emulator" else 1_000_000
    columns = zip(inputs(name, dtype, count), special_arguments(name, dtype), strict=True)
    arguments = specified(name, *(np.concatenate(column) for column in columns))
    actual = apply(name, *arguments)
    with wg.device(backend="emulator"):
        assert_same_bits(actual, apply(name, *arguments, opt_level=0), *arguments)


@both_precisions
def test_a_remainder_ends_even_if_subnormals_are_flushed(device, dtype):
    x, y = (
        np.concatenate(column)
        for column in zip(inputs("fmod", dtype, 1000), special_arguments("fmod", dtype), strict=True)
    )
    assert not (abs(apply("fmod", x, y)) > abs(x)).any()


@pytest.mark.parametrize("name", ["exp", "exp2", "log", "log2", "log10", "sin", "cos", "tan", "tanh"])
def test_fast_forms_are_close(device, name):
    x = np.linspace(0.05, 1.4, 1000, dtype=np.float32)
    assert "fast_" in elementwise(name, 1, fast_math=True).compile(x, x.copy()).disassemble()
    np.testing.assert_allclose(apply(name, x, fast_math=True), getattr(np, name)(x), rtol=1e-3, atol=1e-6)


def test_fast_pow_keeps_the_sign_and_the_special_cases(device):
    x = np.array([-2, -2, -2, 0, 0, 1, 3], np.float32)
    y = np.array([2, 3, 0.5, 0, -1, np.nan, 1.5], np.float32)
    np.testing.assert_allclose(apply("pow", x, y, fast_math=True), [4, -8, np.nan, 1, np.inf, 1, 3**1.5], rtol=1e-5)


@every_function
def test_single_precision_needs_no_doubles(name):
    arguments = inputs(name, np.float32, 4)
    assert "f64" not in elementwise(name, len(arguments)).compile(*arguments, arguments[0].copy()).translate("ptx")
