"""Python that kernels written for other compilers use. Each function also runs as plain Python."""

import cmath
import enum
import math
import operator
from dataclasses import dataclass

import numpy as np
import pytest
from rowwise import agrees_with_python

import wave_gpu as wg


class Edge(enum.Enum):
    OPEN = 3
    CLOSED = 5


@dataclass
class Tally:
    count: int


def applied(function, *operands, scale=1):
    return scale * function(*operands) + len(operands)


def bumped(tally):
    tally.count += 1
    return tally.count


def with_star_args(a):
    return (
        applied(max, a[0], a[1], a[2], scale=2) + applied(lambda *none: 7) + applied(lambda x, *rest: x - rest[1], *a)
    )


def with_operators(a):
    tests = applied(operator.lt, a[0], a[1]) + operator.not_(a[2]) + operator.neg(a[0])
    return tests + sum([op(a[1], a[0]) for op in (operator.sub, operator.floordiv, operator.mod, operator.xor)])


def with_enums(a, edge=Edge.CLOSED):
    return (edge.value if edge == Edge.CLOSED else 0) + (a[0] if edge != Edge.OPEN else 0)


def with_bits(a):
    return int(a[1]).bit_count() + 10 * int(a[1]).bit_length() + 1000 * int(a[2]).bit_length() + a[0][()]


def with_an_object_changed_by_a_later_argument(a):
    tally = Tally(a[0])
    return (lambda first, second: first.count * 100 + second)(tally, bumped(tally))


@pytest.mark.parametrize(
    "function", [with_star_args, with_operators, with_enums, with_bits, with_an_object_changed_by_a_later_argument]
)
def test_a_kernel_gives_what_python_gives(device, function):
    @wg.kernel
    def kernel(a, out):
        out[0] = function((a[0], a[1], a[2]))

    a, out = np.int32([6, -45, 0]), np.zeros(1, np.int64)
    kernel(a, out, size=1)
    assert out[0] == function(tuple(a))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    "name", ["var", "std", "argmin", "argmax", "count_nonzero", "nansum", "nanprod", "nanmean", "nanmin", "nanmax"]
)
def test_numpys_reductions_of_rows(device, name):
    reduce = getattr(np, name)

    @wg.kernel
    def kernel(rows, out):
        out[wg.thread_id()] = reduce(rows[wg.thread_id()])

    floats = np.array([[2, -1, 0, -1], [math.nan, 3, 5, math.nan], [1, math.nan, 7, 7], [math.nan] * 4])
    for rows in (floats, np.int32([[3, 0, 9, 9]])):
        out = np.zeros(len(rows))
        kernel(rows, out, size=len(rows))
        np.testing.assert_allclose(out, reduce(rows, axis=1), rtol=1e-14)


def test_the_mean_of_constant_nans_is_a_nan(device):
    @wg.kernel
    def kernel(out):
        out[0] = np.nanmean(np.array([math.nan, math.nan]))

    kernel(out := np.zeros(1))
    assert math.isnan(out[0])


def test_raise_fails_the_thread_that_reaches_it(device):
    @wg.kernel
    def kernel(a):
        if a[0] < 0:
            raise ValueError(f"{a[0]} is negative")
        a[0] += 1

    kernel(a := np.int32([1]))
    assert a[0] == 2
    with pytest.raises(wg.KernelError, match="ValueError: -3 is negative"):
        kernel(np.int32([-3]))
        wg.synchronize()


def test_one_record_is_a_view_of_its_array(device):
    def function(record, records):
        record["shape"][1, :] = record["mass"] * 2
        record["mass"] += 1
        records[0] = record

    found = np.zeros(3, np.dtype([("mass", "f8"), ("shape", "f4", (2, 3))], align=True))
    found["mass"] = 1, 2, 3
    expected = found.copy()
    function(expected[2], expected)
    wg.kernel(function)(found[2], found, size=1)
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize(
    ("function", "z"),
    [
        (cmath.atanh, complex(0, -math.inf)),
        (cmath.atanh, complex(math.inf, 2)),
        (cmath.atan, complex(-0.0, math.inf)),
        (cmath.exp, complex(-math.inf, math.inf)),
        (cmath.tanh, complex(-math.inf, math.inf)),
        (lambda z: cmath.log(z, 2 - 1j), 3 + 4j),
    ],
)
def test_cmath_where_its_result_is_finite(device, function, z):
    @wg.kernel
    def kernel(a):
        a[0] = function(a[0])

    kernel(a := np.array([z]))
    assert cmath.isclose(a[0], function(z), rel_tol=1e-14)


def test_members_of_an_enum_join(device):
    class Phase(enum.Enum):
        SOLID, LIQUID, GAS = 0.5, 2, 7

    class Other(enum.Enum):
        SOLID = 0.5

    def heated(n):
        phase = Phase.SOLID
        for _ in range(n):
            phase = Phase.LIQUID if phase is Phase.SOLID else Phase.GAS
        return phase.value + 10 * (phase == Phase.GAS) + 100 * (phase is not Other.SOLID) + (Phase.GAS.name == "GAS")

    agrees_with_python(heated, [0, 1, 2, 5])
