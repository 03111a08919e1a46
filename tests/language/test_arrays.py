"""Indices, views, and shared and private arrays."""

import itertools

import numpy as np
import pytest
from rowwise import INTEGERS, column, zeros

import wave_gpu as wg


def run_both(function, *arrays, **options):
    """Runs a kernel on one thread and as plain Python, and compares every array afterwards."""
    expected = [array.copy() for array in arrays]
    function(*expected)
    wg.kernel(**options)(function)(*arrays, size=1)
    for actual, wanted in zip(arrays, expected, strict=True):
        np.testing.assert_array_equal(actual, wanted)


def indices(out, a):
    out[0] = a[1, 2, 3] + a[1][0][2] + a[0, 1][-1] + a[-1, -2, -4]
    out[1] = a.shape[0] * 100 + a.shape[-1] * 10 + len(a[0]) + a.size * a.ndim
    out[-1] = a.T[3, 2, 1]


def views(out, a):
    plane = a[1]
    for i, row in enumerate(plane):
        for x in row[1:]:
            out[i] += x
    a[0, :, 1][2] = -5
    a[:, 1:, ::-2][1, 0, 1] += 1000
    p, q, r = plane[:, 0]
    out[3] = p * q - r + sum(a[0, 0]) + max(a[0, :, 2]) + len(a[5:])


def row_stores(out, a):
    a[0] = 7
    a[1, 0] = 1, 2, out[0], 4
    a[1, 1:, :2] = (5, 6), (8, 9)
    out[::2] = 3


def chosen_arrays(out, a):
    source, target = a[0, 0], out
    for step in range(3):
        for i in range(4):
            target[i] = source[3 - i] + step
        source, target = target, source
    row = a[1, 0] if out[0] > 2 else a[1, :, 1]
    row[1] = len(row)


@pytest.mark.parametrize("index_type", ["i32", "i64"])
@pytest.mark.parametrize("function", [indices, views, row_stores, chosen_arrays])
def test_means_what_numpy_means(device, function, index_type):
    strided = np.arange(48).reshape(4, 3, 4).transpose(2, 1, 0)[::-2]
    run_both(function, np.zeros(4, np.int64), strided, index_type=index_type)


def test_slices_follow_pythons_rules(device):
    @wg.kernel
    def digest(out, a, bounds):
        i = wg.thread_id()
        start, stop, step = bounds[i]
        for k, part in enumerate((a[start:stop:step], a[start::step], a[:stop:step], a[start:stop])):
            for x in part:
                out[i, k] = out[i, k] * 10 + x

    ends = [-(2**31), -7, -5, -2, 0, 1, 4, 5, 2**31 - 1]
    bounds = list(itertools.product(ends, ends, [-7, -2, -1, 1, 3, 2**31 - 1, -(2**31)]))
    out, text = np.zeros((len(bounds), 4), np.int32), "12345"
    digest(out, np.arange(1, 6), column(bounds, "i32"), size=len(bounds))
    assert out.tolist() == [
        [int(p or 0) for p in (text[a:b:c], text[a::c], text[:b:c], text[a:b])] for a, b, c in bounds
    ]


@wg.kernel
def gather(out, a, at):
    out[0] = a[at[0]]


@pytest.mark.parametrize("dtype", INTEGERS)
def test_any_integer_is_an_index(device, dtype):
    out = zeros(1)
    gather(out, column(range(200), "f64"), column([100], dtype), size=1)
    assert out[0] == 100


@pytest.mark.parametrize(
    ("index", "dtype"), [(-1, "i32"), (5, "u8"), (2**32 - 1, "u32"), (2**32 + 1, "i64"), (2**64 - 1, "u64"), (-1, "i8")]
)
def test_an_index_outside_the_extent_is_reported_as_it_was(device, index, dtype):
    with pytest.raises(IndexError, match=f" {index} "):
        gather(zeros(1), zeros(5), column([index], dtype), size=1)


def test_each_axis_of_each_view_is_checked(device):
    @wg.kernel
    def read(out, a, case: wg.const):
        scratch = wg.private((2, 3), wg.f32)
        out[0] = a[0, 3] if case == 0 else a[0, :2][2] if case == 1 else a[-5, 0] if case == 2 else scratch[0, 3]

    for case, words in enumerate([" 3 ", " 2 ", " -5 ", "scratch"]):
        with pytest.raises(IndexError, match=words):
            read(zeros(1), zeros((4, 3)), case, size=1)


def test_unpacking_a_row_of_another_length_is_an_error(device):
    @wg.kernel
    def unpack(a):
        x, y = a[0]
        a[0] = y, x

    with pytest.raises(wg.KernelError, match="cannot unpack 3 values into 2"):
        unpack(zeros((1, 3)), size=1)


def test_a_0d_array(device):
    def bump(a):
        a[()] += 1

    run_both(bump, np.array(4.0))


def test_shared_buffers_can_swap(device):
    @wg.kernel(threads=64)
    def scan(a):
        i = wg.local_id()
        source, target = wg.shared(64, a.dtype), wg.shared(64, a.dtype)
        source[i] = a[i]
        distance = 1
        while distance < 64:
            wg.barrier()
            target[i] = source[i] + source[i - distance] if i >= distance else source[i]
            source, target = target, source
            distance *= 2
        a[i] = source[i]

    a = np.arange(64)
    scan(a)
    assert a.tolist() == np.cumsum(np.arange(64)).tolist()


def test_each_call_makes_its_own_private_array(device):
    def filled(value):
        array = wg.private((2, 2), wg.i16)
        array[:] = value
        return array

    @wg.kernel
    def two(out):
        for i in range(2):
            a, b = filled(i + 1), filled(10)
            out[i] = a[1, 1] + b[1, 1]

    out = zeros(2)
    two(out, size=1)
    assert out.tolist() == [11, 12]


def reshaped(out, a):
    rows = a.reshape(-1, out.shape[1])
    for i in range(len(rows)):
        out[i, 0] = rows[i, -1] + a.ravel()[i] + np.reshape(a[1], (2, 3, 2))[i % 2, 2, 1]
    out[0, 1] = a[:, :, ::2].reshape(12)[7] + a[:1, 2:, :].reshape(2, 2)[1, 0] + a[1, 1, ::-1].reshape(2, 2)[1, 0]
    out[1, 1] = a[:, :0].reshape(0, 5).size + a[:, :, 1:2].ravel()[4]
    a.reshape((4, 6))[2, 1] = -1
    np.asarray(a[0])[0, 0] = -2


def test_reshape_gives_a_view(device):
    run_both(reshaped, zeros((8, 3)), np.arange(24.0).reshape(2, 3, 4))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda a: a.T.reshape(6)[0], "not evenly spaced"),
        (lambda a: a.reshape(4)[0], "6 elements cannot be given this shape"),
        (lambda a: a.reshape(4, -1)[0, 0], "6 elements cannot be given this shape"),
        (lambda a: a.reshape(-1, -1)[0, 0], "6 elements cannot be given this shape"),
        (lambda a: a.reshape(-2, -3)[0, 0], "6 elements cannot be given this shape"),
        (lambda a: a.reshape(3, 2)[0, 2], "index 2 is out of bounds"),
    ],
)
def test_a_reshape_that_cannot_be(emulator, function, message):
    @wg.kernel
    def read(out, a):
        out[0] = function(a)

    with pytest.raises(wg.KernelError, match=message):
        read(zeros(1), zeros((2, 3)), size=1)


def small_integer_arrays(out, x):
    counts, typed, ids, mask = np.array([0, 0, 0]), np.zeros((2, 2), np.int32), np.array([len(x), 1]), x[0] > 0
    counts[0], counts[1:] = x[0, 0], x[0, 1:]
    typed[int(x[0, 0]) - 2, 1], typed[1] = x[0, 1], (1.5, x[0, 2])
    typed[1, 0] += 0.75
    ids[1], mask[1] = x[0, 0], 7
    out[0], out[1], out[2, :2], out[3] = counts, typed.ravel()[1:], ids, mask


def test_a_small_array_of_integers_casts_what_it_is_given(device):
    run_both(small_integer_arrays, zeros((4, 3)), np.array([[2.5, -3.75, 9.5]]))


def small_float_arrays(out, x, whole):
    halves, square = np.zeros(3), np.eye(2)
    halves[:], square[:, :] = whole, 1
    halves[0], square[1] = x[0, 0, 0], (3, 4)
    square[0, 1] = x[0, 0, 1]
    x[0].transpose()[0, 1] = -1
    out[0], out[1] = halves, square.ravel()[1:]


def test_a_small_array_of_floats_stays_so_and_a_transposed_row_is_a_view(device):
    run_both(small_float_arrays, zeros((2, 3)), np.full((1, 2, 2), 0.5), np.int32([1, 2, 3]))


WAVES = (np.arange(12).reshape(2, 3, 2) * (1 + 2j)).astype(np.complex64)
PLANETS = np.array([(3, 1.5, (1, 2)), (4, -2.5, (3, 4))], [("moons", "u1"), ("mass", "f8"), ("at", "f4", 2)])
TURN = np.array([[0.0, -1.0], [1.0, 0.0]])


def tables(out, at):
    for i in range(2):
        z, planet = WAVES[at[i], 2, i], PLANETS[at[i]]
        out[i, :4] = z.real - z.imag, planet["moons"] * planet["mass"], PLANETS["at"][i][1], len(PLANETS[:0])
        out[i, 4] = TURN.dot(planet["at"])[0] + TURN.copy().max()


def test_global_arrays_of_complex_numbers_and_records_and_their_methods(device):
    run_both(tables, zeros((2, 5)), np.int32([1, 0]))


def either_row(out, a, b):
    for i in range(len(out)):
        out[i] = a[i] if a[i, 0] > 2 else b[i]


def test_storing_one_of_two_rows(device):
    run_both(either_row, zeros((2, 3)), np.arange(6.0).reshape(2, 3), np.ones((2, 3)))
