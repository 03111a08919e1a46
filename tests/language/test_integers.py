"""Integer arithmetic is Python's, wrapped to the type."""

import itertools
import math

import numpy as np
import pytest
from rowwise import INTEGERS, NUMPY, apply, both_ways, column, edges, fold, wrap

import wave_gpu as wg

MIN, MAX = -(2**31), 2**31 - 1


def pairs(left, right):
    rows = list(itertools.product(edges(left), edges(right)))
    return rows, column([a for a, _ in rows], left), column([b for _, b in rows], right)


def operators(a, b):
    return a + b, a - b, a * b, a // b, a % b, a & b, a | b, a ^ b, a << b, a >> b, -a, ~a, abs(a), min(a, b), max(a, b)


def python_operators(a, b):
    count = b if 0 <= b < 64 else 64
    quotient, rest = divmod(a, b) if b else (0, 0)
    bitwise = a & b, a | b, a ^ b, a << count, a >> count
    return a + b, a - b, a * b, quotient, rest, *bitwise, -a, ~a, abs(a), min(a, b), max(a, b)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_operators_at_the_edges(device, dtype):
    rows, a, b = pairs(dtype, dtype)
    # A wider output shows that each result was wrapped before it was stored.
    wide = "u64" if dtype == "u64" else "i64"
    widened = dtype if a.itemsize >= 4 else "i32"
    types = [widened] * 5 + [dtype] * 3 + [widened] * 3 + [dtype, widened, dtype, dtype]
    expected = [list(map(wrap, python_operators(*row), types)) for row in rows]
    assert apply(operators, a, b, out=wide, width=15, bounds_check=False).tolist() == expected


@pytest.mark.parametrize("dtype", INTEGERS)
def test_constant_divisors_counts_and_powers(device, dtype):
    def constants(a):
        return a // 1, a // 8, a % 8, a // 7, a % 7, a << 3, a >> 3, a << 70, a >> 70, a**0, a**2, a**13

    expected = [[wrap(v, dtype) for v in (*constants(a), -(-a // 5))] for a in edges(dtype)]
    actual = apply(lambda a: constants(a) + (wg.cdiv(a, 5),), column(edges(dtype), dtype), out=dtype, width=13)  # noqa: RUF005
    assert actual.tolist() == expected


def comparisons(a, b):
    return a < b, a <= b, a > b, a >= b, a == b, a != b


@pytest.mark.parametrize(
    ("left", "right"),
    [("i32", "u32"), ("u32", "i8"), ("i64", "u64"), ("u64", "i32"), ("u8", "i8"), ("u32", "u64"), ("i64", "u32")],
)
def test_comparisons_are_exact(device, left, right):
    rows, a, b = pairs(left, right)
    assert apply(comparisons, a, b, out="bool", width=6).tolist() == [list(comparisons(*row)) for row in rows]


@pytest.mark.parametrize("dtype", ["u8", "i32", "u32", "i64", "u64"])
def test_comparisons_with_any_literal_are_exact(device, dtype):
    def against_literals(a):
        return a > -1, a == -1, a < 256, a >= 2**31, a < 2**63, a == 2**64 - 1, a < 2**70, a >= 0

    actual = apply(against_literals, column(edges(dtype), dtype), out="bool", width=8)
    assert actual.tolist() == [list(against_literals(a)) for a in edges(dtype)]


def test_division_floors(device):
    rows = [(-7, 2), (7, -2), (-7, -2), (7, 2), (6, -3)]
    assert both_ways(lambda a, b: a // b, rows, "i32") == [-4, -4, 3, 3, -2]
    assert both_ways(lambda a, b: a % b, rows, "i32") == [1, -1, -1, 1, 0]
    assert both_ways(lambda a, b: divmod(a, b)[1], rows, "i32") == [1, -1, -1, 1, 0]


def test_ceiling_division(device):
    assert both_ways(wg.cdiv, [(-36, 5), (36, 5), (35, 5), (36, -5), (MAX, 2)], "i32") == [-7, 8, 7, -7, 2**30]


def test_signed_overflow_wraps(device):
    assert both_ways(lambda a, b: wg.i32(a) + b, [(MAX, 1)], "i32", "i64") == [MIN]
    assert both_ways(lambda a, b: wg.i32(a) // b, [(MIN, -1)], "i32", "i64") == [MIN]
    assert both_ways(lambda a: abs(wg.i32(a)), [(MIN,)], "i32", "i64") == [MIN]
    assert both_ways(lambda a, b: a % b, [(MIN, -1)], "i32") == [0]


def test_literals_are_exact_until_they_meet_a_type(device):
    assert fold(lambda a: (a**100 >> 98) + (1 << 70) // (1 << 68), (2,), out="i32").tolist() == [8]


def test_powers(device):
    rows = [(3, 0), (3, 4), (-2, 5), (0, 0), (7, 11), (-1, MAX)]
    assert both_ways(lambda a, b: a**b, rows, "i32") == [1, 81, -32, 1, 7**11, -1]
    assert both_ways(lambda a: a**-2, [(2,), (-4,)], "i32", "f32") == [0.25, 0.0625]
    with pytest.raises(wg.KernelError, match="negative power"):
        apply(lambda a, b: a**b, column([2], "i32"), column([-1], "i32"), out="i32")


def test_modular_powers(device):
    rows = [(3, 1000, 7), (-5, 77, 1009), (2**62 + 1, 2**40 + 3, 2**63 - 25), (4, 0, 1), (-(2**63), 3, 11)]
    assert both_ways(pow, rows, "i64") == [pow(*row) for row in rows]


def test_number_theory(device):
    rows = [(12, 18), (-12, 18), (0, 5), (0, 0), (17, 2**20)]
    assert both_ways(math.gcd, rows, "i32") == [math.gcd(*row) for row in rows]
    assert both_ways(math.lcm, rows, "i32") == [math.lcm(*row) for row in rows]
    values = [0, 1, 2, 15, 16, 17, 2**62 - 1, 2**62, 2**63 - 1]
    assert both_ways(math.isqrt, [(v,) for v in values], "i64") == [math.isqrt(v) for v in values]


def test_rounding_integers_to_tens(device):
    values = [14, 15, 25, -15, -16, 1250]
    assert both_ways(lambda a: round(a, -1), [(v,) for v in values], "i32") == [round(v, -1) for v in values]


@pytest.mark.parametrize("dtype", INTEGERS)
def test_bit_counts_are_within_the_type(device, dtype):
    bits = np.iinfo(NUMPY[dtype]).bits
    expected = [[(v % 2**bits).bit_count(), bits - (v % 2**bits).bit_length()] for v in edges(dtype)]
    actual = apply(lambda a: (wg.popcount(a), wg.clz(a)), column(edges(dtype), dtype), out="i32", width=2)
    assert actual.tolist() == expected


@pytest.mark.parametrize("dtype", ["i32", "u32", "i64", "u64"])
def test_high_products(device, dtype):
    rows, a, b = pairs(dtype, dtype)
    assert apply(wg.mul_hi, a, b, out=dtype).tolist() == [a * b >> int(dtype[1:]) for a, b in rows]


@pytest.mark.parametrize("dtype", INTEGERS)
def test_casts_between_integers_wrap(device, dtype):
    def casts(a):
        return wg.i8(a), wg.u8(a), wg.i16(a), wg.u16(a), wg.i32(a), wg.u32(a), wg.i64(a), bool(a)

    expected = [[*(wrap(v, to) for to in INTEGERS[:7]), v != 0] for v in edges(dtype)]
    assert apply(casts, column(edges(dtype), dtype), out="i64", width=8).tolist() == expected


def test_bools_count_as_integers(device):
    def mixed(a, b):
        return a + b, a - b, a * 3, -a, a & b, a | b, a ^ b, a < b, min(a, b), max(a, b), int(a) << 4

    rows = list(itertools.product([False, True], repeat=2))
    actual = apply(mixed, *(column(values, "bool") for values in zip(*rows, strict=True)), out="i32", width=11)
    assert actual.tolist() == [list(mixed(*row)) for row in rows]


@pytest.mark.parametrize("dtype", ["i8", "u8", "i16", "u16", "u32"])
def test_int_frees_a_narrow_or_unsigned_integer_from_wrapping(device, dtype):
    def widened(a, b):
        return int(a) + int(b), int(a) - int(b), (int(a) << 8) | int(b), round(a) * 77

    rows = list(itertools.product(edges(dtype), repeat=2))
    actual = apply(widened, *(column(values, dtype) for values in zip(*rows, strict=True)), out="i64", width=4)
    assert actual.tolist() == [list(widened(*row)) for row in rows]


def test_number_theory_of_literals_is_exact(device):
    @wg.kernel
    def exact(out):
        out[0], out[1] = math.lcm(100_000, 99_999), math.gcd(2**40, -(2**40))
        out[2], out[3] = len(wg.private(math.gcd(4, 6), wg.i32)), math.lcm(0, 0)

    exact(out := np.ones(4, np.int64), size=1)
    assert out.tolist() == [math.lcm(100_000, 99_999), 2**40, 2, 0]


@pytest.mark.parametrize("dtype", INTEGERS)
def test_the_lowest_set_bit_and_the_reversed_bits(device, dtype):
    info = np.iinfo(NUMPY[dtype])
    values = np.array([0, 1, 6, 96, info.min, info.max, info.max // 3], NUMPY[dtype])
    digits = [format(value % 2**info.bits, f"0{info.bits}b")[::-1] for value in values.tolist()]
    assert apply(lambda x: wg.ffs(x), values, out="i32").tolist() == [text.find("1") + 1 for text in digits]
    reversed_bits = np.uint64([int(text, 2) for text in digits]).astype(values.dtype)
    assert apply(lambda x: wg.brev(x), values, out="i64").tolist() == reversed_bits.astype(np.int64).tolist()
