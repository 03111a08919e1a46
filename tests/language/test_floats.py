"""Float arithmetic, rounding, conversions and fusion."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from rowwise import FLOATS, INTEGERS, NUMPY, apply, assert_same, both_ways, column, fold

import wave_gpu as wg

NAN, INF = math.nan, math.inf
SPECIAL = [0.0, -0.0, 1.0, -1.0, 0.1, -2.5, 3.0, 7.5, 1e-7, 60000.0, INF, -INF, NAN]

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def grid(dtype):
    rows = list(itertools.product(SPECIAL, repeat=2))
    return column([a for a, _ in rows], dtype), column([b for _, b in rows], dtype)


def nearest(exact, digits):
    """A fraction rounded to this many significant bits, ties to even."""
    exact = Fraction(exact)
    exponent = abs(exact.numerator).bit_length() - exact.denominator.bit_length()
    exponent += abs(exact) >= Fraction(2) ** exponent
    unit = Fraction(2) ** (exponent - digits)
    return float(round(exact / unit) * unit)


@pytest.mark.parametrize("dtype", FLOATS)
def test_operators_match_numpy(device, dtype):
    def operators(a, b):
        plain = a + b, a - b, a * b, a / b, a // b, a % b, -a, abs(a), a < b, a >= b, a == b, a != b
        return plain + (np.fmod(a, b), np.copysign(a, 1), np.nextafter(a, b) + 0, np.sqrt(a), np.sign(a) + 0)  # noqa: RUF005

    a, b = grid(dtype)
    if device.flushes_subnormals:
        # The float after 0 is subnormal.
        a, b = a[a != 0], b[a != 0]
    assert_same(apply(operators, a, b, out="f64", width=17), np.stack(operators(a, b), axis=1))


@pytest.mark.parametrize("dtype", FLOATS)
def test_rounding_and_classifying_match_numpy(device, dtype):
    def functions(a):
        return np.floor(a), np.ceil(a), np.trunc(a), np.rint(a), np.isnan(a), np.isinf(a), np.isfinite(a), np.modf(a)[0]

    a = column([*SPECIAL, 0.5, 1.5, 2.5, -0.5, -0.3], dtype)
    assert_same(apply(functions, a, out="f64", width=8), np.stack(functions(a), axis=1))


def test_floor_division_and_remainders_are_pythons(device):
    rows = [(7.5, 2.0), (-7.5, 2.0), (7.5, -2.0), (1.0, 0.1), (-1e-20, 3.0), (6.0, -3.0), (1e300, 7.0), (5.0, 2.0)]
    for function in [lambda a, b: a // b, lambda a, b: a % b, math.remainder, math.fmod]:
        assert both_ways(function, rows, "f64") == [function(*row) for row in rows]


def test_round_and_floor_give_integers(device):
    rows = [(v,) for v in [0.5, 1.5, 2.5, -0.5, -1.5, 2.7, -2.7, 1e15 + 0.5]]
    for function in [round, int, math.floor, math.ceil, math.trunc]:
        assert both_ways(lambda a: function(a) * 2 + 1, rows, "f64", "i64") == [function(*r) * 2 + 1 for r in rows]  # noqa: B023


def test_round_to_digits_is_pythons(device):
    values = [2.675, 0.125, 0.375, 1.005, -1.115, 12345.678, 1e300, 250.0, 0.285]
    for function in [lambda a: round(a, 2), lambda a: round(a, 0), lambda a: round(a, -2)]:
        assert both_ways(function, [(v,) for v in values], "f64") == [function(v) for v in values]


def test_a_literal_keeps_f32(device):
    assert both_ways(lambda x: wg.f32(x) * 0.1, [(9.0,)], "f32", "f64") == [float(np.float32(0.90000004))]


def test_fmin_and_fmax_skip_a_nan_and_minimum_and_maximum_keep_it(device):
    rows = [(NAN, 1.0), (1.0, NAN), (1.0, 2.0)]
    assert both_ways(wg.fmax, rows, "f32") == [1.0, 1.0, 2.0]
    assert both_ways(np.fmin, rows, "f32") == [1.0, 1.0, 1.0]
    assert_same(np.array(both_ways(wg.maximum, rows, "f32")), [NAN, NAN, 2.0])
    assert_same(np.array(both_ways(np.minimum, rows, "f32")), [NAN, NAN, 1.0])


def test_bf16_rounds_to_nearest(device):
    assert both_ways(wg.bf16, [(259.0,), (257.0,), (3.14,)], "f32") == [260.0, 256.0, 3.140625]
    assert both_ways(wg.bf16, [(259,), (257,)], "i32") == [260, 256]
    assert both_ways(lambda a, b: wg.bf16(a) + wg.bf16(b), [(256.0, 3.0), (256.0, 1.0)], "f32") == [260.0, 256.0]


def test_halves_are_rounded_once(device):
    # Each is just past a tie, and would land on it by way of f32.
    doubles = [sign * (1 + 2.0**-digits + 2.0**-40) for sign in (1, -1) for digits in (8, 11)]
    assert both_ways(wg.f16, [(v,) for v in doubles], "f64") == [nearest(v, 11) for v in doubles]
    assert both_ways(wg.bf16, [(v,) for v in doubles], "f64") == [nearest(v, 8) for v in doubles]
    for dtype, top in [("i32", 30), ("u32", 31), ("i64", 62), ("u64", 63)]:
        values = [2**top + 2 ** (top - 8) + 1, 2**top + 3 * 2 ** (top - 8) - 1, 2 ** (top + 1) - 1]
        values += [-v for v in values] if dtype[0] == "i" else []
        assert both_ways(wg.bf16, [(v,) for v in values], dtype, "f64") == [nearest(v, 8) for v in values]


@pytest.mark.parametrize("source", ["f32", "f64"])
@pytest.mark.parametrize("dtype", INTEGERS)
def test_casts_to_integers_saturate(device, source, dtype):
    info, cast = np.iinfo(NUMPY[dtype]), getattr(wg, dtype)
    values = [3e9, -3e9, -1.0, 1.75, -1.75, 200.5, 2.0**63, 2.0**70, INF, -INF]
    expected = [int(min(max(v, info.min), info.max)) for v in values]
    assert both_ways(cast, [(v,) for v in [*values, NAN]], source, dtype) == [*expected, 0]


def test_what_python_raises_on_is_infinite_or_nan(device):
    assert both_ways(lambda a, b: a / b, [(1.0, 0.0), (-1.0, 0.0)], "f32") == [INF, -INF]
    assert both_ways(lambda a, b: a / b, [(1, 0)], "i32", "f32") == [INF]
    assert both_ways(math.log, [(0.0,)], "f32") == [-INF]
    assert math.isnan(both_ways(math.sqrt, [(-1.0,)], "f32")[0])
    assert math.isnan(both_ways(lambda a, b: a**b, [(-8.0, 0.25)], "f32")[0])


@pytest.mark.parametrize("opt_level", [0, 3])
def test_a_product_written_in_a_sum_is_fused(device, opt_level):
    def forms(a, b, c):
        product = a * b
        total = c
        total -= a * b
        return a * b + c, c + a * b, a * b - c, total, a * b - b * c, product + c, -(a * b) + c

    def single(value):
        return nearest(value, 24)

    a, b, c = np.random.default_rng(0).uniform(-2, 2, (3, 200)).astype(np.float32)
    exact = [[Fraction(float(v)) for v in row] for row in zip(a, b, c, strict=True)]
    expected = []
    for x, y, z in exact:
        xy, yz = Fraction(single(x * y)), Fraction(single(y * z))
        expected.append([single(v) for v in (x * y + z, z + x * y, x * y - z, z - x * y, x * y - yz, xy + z, z - xy)])
    assert apply(forms, a, b, c, out="f64", width=7, opt_level=opt_level).tolist() == expected


def test_a_product_narrower_than_its_sum_is_rounded_first(device):
    a, c = column([1 + 2.0**-20], "f32"), column([0.0], "f64")
    assert apply(lambda a, c: a * a + c, a, c, out="f64").tolist() == [float(a[0] * a[0])]


def test_small_powers(device):
    def powers(a):
        return a**0, a**1, a**2, a**3, a**4.0, a**-1, a**0.5

    assert_same(apply(powers, column([4.0], "f32"), out="f32", width=7)[0], powers(4.0))
    assert_same(apply(lambda a: a**0.5, column([-0.0, -INF], "f32"), out="f32"), [0.0, INF])


def test_maths_functions_take_any_number_under_each_name(device):
    def twins(a):
        return math.exp(a), np.arctan(a), wg.log(a), math.log(a, 2), math.hypot(a, 4, 12), math.pow(a, a), wg.rsqrt(a)

    expected = [math.exp(3), math.atan(3), math.log(3), math.log2(3), 13, 27, 3**-0.5]
    for dtype, tolerance in [("u8", 1e-6), ("i64", 1e-6), ("f16", 2e-3), ("f64", 1e-15)]:
        np.testing.assert_allclose(apply(twins, column([3], dtype), out="f64", width=7)[0], expected, rtol=tolerance)
    np.testing.assert_allclose(
        fold(lambda a: math.exp(a) * math.pi, (3,), out="f64"), math.exp(3) * math.pi, rtol=1e-15
    )


def test_other_functions_of_math(device):
    def others(a):
        fraction, exponent = math.frexp(a)
        close = math.isclose(a, 6.001, rel_tol=1e-3), math.isclose(a, 6.001)
        return fraction, exponent, math.ldexp(a, -2), math.degrees(a), math.dist((a, 0), (2, 3)), close[0], close[1]

    np.testing.assert_allclose(apply(others, column([6], "f64"), out="f64", width=7)[0], others(6.0), rtol=1e-15)


def test_bitcasts(device):
    assert both_ways(lambda a: wg.bitcast(a, wg.u32), [(1.0,), (-0.0,)], "f32", "u32") == [0x3F800000, 2**31]
    assert both_ways(lambda a: wg.bitcast(a, "f64"), [(0x4008 << 48,)], "u64", "f64") == [3.0]
    assert apply(lambda a: wg.bitcast(a, wg.i16), column([-2.0], "f16"), out="i32").tolist() == [-0x4000]


def test_fast_math_is_close(device):
    def functions(a):
        return math.exp(a), math.log(a), math.sin(a), 1 / a, math.sqrt(a), wg.rsqrt(a), math.erf(a)

    expected = [[math.exp(v), math.log(v), math.sin(v), 1 / v, v**0.5, v**-0.5, math.erf(v)] for v in (0.5, 2.0)]
    actual = apply(functions, column([0.5, 2.0], "f32"), out="f32", width=7, fast_math=True)
    np.testing.assert_allclose(actual, expected, rtol=1e-5)
