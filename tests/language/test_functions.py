"""Helpers, tuples, named tuples and constants."""

import inspect
import math
from collections import namedtuple
from typing import NamedTuple

import numpy as np
import pytest
from rowwise import agrees_with_python, apply, column, zeros

import wave_gpu as wg

Pair = namedtuple("Pair", "low high", defaults=[9])
WEIGHTS = (0.1, 0.2, 0.7)
STEPS = [(-1, 0), (1, 2), (0, 2**40)]
TABLE = np.arange(12, dtype=np.int16).reshape(3, 4) * -7
CORNERS = (Pair(1, 2), Pair(3, 4.5))


class Vector(NamedTuple):
    x: float
    y: float

    def __add__(self, other):
        return Vector(self.x + other.x, self.y + other.y)

    def __mul__(self, scale):
        return Vector(self.x * scale, self.y * scale)

    __rmul__ = __mul__

    def __neg__(self):
        return self * -1

    def dot(self, other):
        return self.x * other.x + self.y * other.y

    @property
    def length(self):
        return math.sqrt(self.dot(self))


def affine(x, /, scale=2, *, shift=WEIGHTS[0] * 10):
    return x * scale + shift


def arguments(n):
    return affine(n) + affine(n, 3) + affine(n, shift=n, scale=5) + affine(*(n, n))


def twice(function, x):
    return function(function(x))


def higher_order(n):
    return twice(affine, n) + twice(abs, n) + optional(n) + optional(n, 4)


def optional(x, limit=None):
    return x if limit is None else min(x, limit)


def tuples(n):
    t = (n, 2 * n) + (1,) * 2
    total = t[-1] + len(t[1:]) + t[::-1][2] + (t == (n, 4, 1, 1)) + (t != t[:2])
    for i in range(len(t)):
        total += t[i] * i
    return total + (t if n > 1 else (0.5, 0, 0, 0))[0]


def named_tuples(n):
    p = Pair(n)
    for i in range(n):
        p = p._replace(low=p.low + i) if i % 2 else Pair(high=p.low, low=p[1])
    low, high = p
    return low * 100 + high + CORNERS[n % 2].high


def methods(n):
    v = Vector(3, 4)
    for _ in range(n):
        v += 2 * Vector(3, 4) + -Vector(3.0, 4.0) * 1
    return v.length + v.dot(Vector(1, n))


def tables(n):
    dx, dy = STEPS[n % 3]
    total = dx + dy + STEPS[n % 3][n % 2] + int(TABLE[n % 3, n % 4]) + int(TABLE[-1][1]) + TABLE.shape[1]
    for entry in TABLE[n % 3]:
        total += int(entry)
    return total


@pytest.mark.parametrize("function", [arguments, higher_order, tuples, named_tuples, methods, tables])
def test_means_what_python_means(device, function):
    agrees_with_python(function, list(range(7)))


def test_floats_from_a_constant_tuple_take_the_type_they_meet(device):
    positions = column([0, 1, 2], "i32")
    for dtype, kind in [("f64", np.float64), ("f32", np.float32), ("f16", np.float16)]:
        actual = apply(lambda i, x: x * -WEIGHTS[i], positions, column([9] * 3, dtype), out="f64")
        expected = [kind(9) * -kind(weight) for weight in WEIGHTS]
        assert actual.tolist() == [float(value) for value in expected]


@pytest.mark.parametrize("function", [lambda i: WEIGHTS[i], lambda i: TABLE[i, 0], lambda i: (i, i, 1)[i]])
def test_an_index_outside_a_tuple_or_table_is_an_error(device, function):
    with pytest.raises(IndexError):
        apply(function, column([3], "i32"), out="f32")


def test_a_helper_is_checked_for_each_call(device):
    def total(a):
        result = 0
        for x in a:
            result += x
        return result

    @wg.kernel
    def both(out, doubles, integers):
        for _ in range(2):
            out[0] = total(doubles)
            out[1] = total(integers) // 2

    out = zeros(2)
    both(out, np.array([0.1, 0.2]), np.array([2**53, 3]), size=1)
    assert out.tolist() == [0.1 + 0.2, 2**52 + 1]


def test_arguments_are_evaluated_once_and_in_order(device):
    def next_ticket(counter):
        counter[0] += 1
        return counter[0]

    @wg.kernel
    def order(out, counter):
        out[next_ticket(counter)] += next_ticket(counter) * 10 - next_ticket(counter)
        out[next_ticket(counter)] = next_ticket(counter)
        out[0] = 0 < next_ticket(counter) < 7

    out, expected = np.zeros(6, np.int32), [0] * 6
    order(out, np.zeros(1, np.int32), size=1)
    order.__wrapped__(expected, [0])
    assert out.tolist() == expected


def test_tuple_arguments(device):
    @wg.kernel
    def unpack(out, v, nested):
        array, (scale, shift) = nested
        out[0] = v.length + array[1] * scale + shift

    out = zeros(1)
    unpack(out, Vector(3.0, 4.0), (np.array([1.0, 2.0]), (10, 0.5)), size=1)
    assert out[0] == 25.5


def test_const_parameters(device):
    @wg.kernel
    def staged(out, size: wg.const, function: wg.const, mode: wg.const = "sum"):
        scratch = wg.private(wg.cdiv(size, 2), out.dtype)
        for i in range(len(scratch)):
            scratch[i] = function(i)
        out[0] = sum(scratch) if mode == "sum" else max(scratch)

    out = zeros(1)
    staged(out, 7, lambda i: i * i, size=1)
    assert out[0] == 14
    staged(out, 3, affine, "max", size=1)
    assert out[0] == 3


def test_a_named_tuple_whose_special_method_would_be_ignored_is_refused(device):
    class Cyclic(NamedTuple):
        a: int

        def __iter__(self):
            return iter([self.a] * 3)

    with pytest.raises(wg.CompileError, match="`Cyclic` defines `__iter__`"):
        apply(lambda n: Cyclic(n)[0], column([1], "i32"), out="i32")


def test_a_whole_file_defines_constants_tables_and_named_tuples(device):
    source = """
from typing import NamedTuple
import numpy as np
import wave_gpu as wg

LOW, HIGH = 2, 5
HIGH = HIGH * LOW
TABLE = np.array([[0.1, 0.2], [0.3, 0.4]], dtype=float)
halve = lambda x: x / 2

class Span(NamedTuple):
    low: int
    high: int = HIGH

    @property
    def width(self):
        return self.high - self.low

    def __add__(self, shift):
        return Span(self.low + shift, self.high + shift)

WHOLE = Span(LOW)

def k(out: wg.f64[:], n: int, scale: wg.const = 3):
    out[0] = TABLE[n, 1]
    out[1] = halve((WHOLE + n).high) * scale + WHOLE.width
"""
    out, expected, names = np.zeros(2), [0, 0], {}
    wg.compile(source)["k"](out, 1, size=1)
    exec(source, names)
    names["k"](expected, 1)
    assert out.tolist() == expected


def test_a_method_keeps_its_other_name_in_a_file(device):
    source = f"""from typing import NamedTuple\n{inspect.getsource(Vector)}
@wg.kernel
def k(out: wg.f32[:]):
    out[0], out[1] = 3 * Vector(1.0, 2.0)
"""
    wg.compile(source)["k"](out := np.zeros(2, "f4"), size=1)
    assert out.tolist() == list(3 * Vector(1.0, 2.0))
    with pytest.raises(wg.CompileError, match="a special method must be a `def` of its class"):
        wg.compile(source.replace("= __mul__", "= abs"))
