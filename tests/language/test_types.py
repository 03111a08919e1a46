"""The type that literals, arguments, mixed operands and variables take."""

import math

import numpy as np
import pytest
from rowwise import apply, column, type_of, zeros

import wave_gpu as wg


@pytest.mark.parametrize(
    ("left", "right", "expected"),
    [
        ("u8", "u8", "i32"),
        ("i8", "u8", "i32"),
        ("u8", "i16", "i32"),
        ("u8", "u32", "u32"),
        ("i8", "u32", "i64"),
        ("i32", "u32", "i64"),
        ("u32", "i64", "i64"),
        ("u64", "u8", "u64"),
        ("i64", "f16", "f16"),
        ("f16", "bf16", "f32"),
        ("bf16", "bf16", "bf16"),
        ("f32", "f64", "f64"),
        ("bool", "bool", "i64"),
        ("bool", "u8", "i32"),
    ],
)
def test_mixed_operands(emulator, left, right, expected):
    assert type_of(lambda a, b: a + b, left, right) == type_of(lambda a, b: b * a, left, right) == expected


@pytest.mark.parametrize(
    ("function", "dtype", "expected"),
    [
        (lambda a: 1, "u8", "i64"),
        (lambda a: 1.0, "u8", "f32"),
        (lambda a: 2**31, "u8", "i64"),
        (lambda a: a + 255, "u8", "i32"),
        (lambda a: a & 255, "u8", "u8"),
        (lambda a: a & 256, "u8", "i32"),
        (lambda a: a + wg.thread_id(), "u32", "u32"),
        (lambda a: a * -1, "u32", "i64"),
        (lambda a: a & 0xFFFFFFFF, "u32", "u32"),
        (lambda a: a & 0xFFFFFFFF, "i32", "i64"),
        (lambda a: a * 0.5, "i64", "f64"),
        (lambda a: a * 0.5, "i32", "f32"),
        (lambda a: a * 0.5, "f16", "f16"),
        (lambda a: a * 1e6, "f16", "f32"),
        (lambda a: a + 1e-9, "f16", "f32"),
        (lambda a: a * 1e300, "f32", "f64"),
        (lambda a: a + math.inf, "f16", "f16"),
        (lambda a: a / a, "i64", "f64"),
        (lambda a: a if a else 0, "u8", "i32"),
        (lambda a: a if a else 0, "u32", "u32"),
        (lambda a: a if a else 0, "f16", "f32"),
        (lambda a: a if a else a + a, "f16", "f16"),
        (lambda a: int(a), "f32", "i64"),
        (lambda a: int(a), "f64", "i64"),
        (lambda a: float(a), "f16", "f32"),
        (lambda a: math.exp(a), "bf16", "bf16"),
    ],
)
def test_literals_and_conversions(emulator, function, dtype, expected):
    assert type_of(function, dtype) == expected


def test_a_literal_keeps_its_digits_until_it_meets_a_type(device):
    def scale(x):
        tenth = 1 / 10
        if x > 5:
            extra = x
        elif x > 2:
            extra = 0.3
        else:
            extra = 0.7
        return x * tenth, extra, x * math.sqrt(2)

    values = [9.0, 3.0, 1.0]
    assert apply(scale, column(values, "f64"), out="f64", width=3).tolist() == [list(scale(v)) for v in values]


def test_a_float_argument_is_converted_to_each_type_it_meets(device):
    @wg.kernel
    def meet(out, double, single, half, dt):
        out[0] = double[0] * dt
        out[1] = single[0] * dt
        out[2] = half[0] * dt
        out[3] = double[0] * (1 - dt / 3)
        out[4] = double[0] * math.sqrt(dt)
        out[5] = int(dt * 30)
        out[6] = dt

    out, dt = np.zeros(7), 0.1
    meet(out, column([9], "f64"), column([9], "f32"), column([9], "f16"), dt, size=1)
    narrow = [float(kind(9) * kind(dt)) for kind in (np.float32, np.float16)]
    assert out.tolist() == [9 * dt, *narrow, 9 * (1 - dt / 3), 9 * math.sqrt(dt), int(dt * 30), dt]


def test_a_float_argument_first_met_in_a_branch_or_loop_serves_everywhere(device):
    @wg.kernel
    def use(out, dt):
        i = wg.thread_id()
        rate = math.floor(dt) + dt / 4
        if i > 0:
            for _ in range(i):
                out[i] += dt / 4
        out[i] += dt / 4 + rate

    out = zeros(3)
    use(out, 2.0)
    assert out.tolist() == [3.0, 3.5, 4.0]


@pytest.mark.parametrize(("dtype", "value"), [("u8", 200), ("f16", 1000.5), ("f64", 0.1), ("i64", 2**40), ("bool", 1)])
def test_a_literal_total_gathers_any_type(device, dtype, value):
    @wg.kernel
    def gather(out, a):
        total = 0
        for x in a:
            total += x
        out[0] = total

    out, expected = np.zeros(1), 0
    gather(out, column([value] * 100, dtype), size=1)
    for _ in range(100):
        expected += value
    assert out[0] == expected


def test_a_literal_that_fits_an_unsigned_loop_stays_in_it(device):
    @wg.kernel
    def fnv(out, data):
        state = 2166136261
        for byte in data:
            state = (state ^ wg.u32(byte)) * 16777619
        out[0] = state

    out = np.zeros(1, np.uint64)
    fnv(out, np.frombuffer(b"foobar", np.uint8), size=1)
    assert out[0] == 0xBF9CF968


def test_assignment_rebinds(device):
    def rebind(a):
        x = wg.u8(a)
        x = x ^ 14
        wrapped = x
        x = x / 4
        x = x, wrapped
        return x

    assert apply(rebind, column([11], "i32"), out="f32", width=2).tolist() == [[1.25, 5.0]]


def test_a_type_found_late_in_a_loop_reaches_every_variable(device):
    def relay(x):
        a = b = c = 0.1
        for _ in range(3):
            for _ in range(2):
                a = a + b
            b = c
            c = x
        return a

    assert apply(relay, column([0.7], "f64"), out="f64").tolist() == [relay(0.7)]


def test_a_store_casts(device):
    @wg.kernel
    def store(small, flag, half, x):
        small[0], small[1], small[2] = 300, x[0], -1
        flag[0], flag[1] = x[0], 0
        half[0] = x[0]

    small, flag, half = np.zeros(3, np.uint8), np.ones(2, bool), np.zeros(1, np.float16)
    store(small, flag, half, column([1000.3], "f32"), size=1)
    assert (small.tolist(), flag.tolist(), half[0]) == ([44, 255, 255], [True, False], np.float16(1000.3))


def test_annotations_with_a_width_convert(device):
    def narrow(x: wg.u8, y: int) -> wg.i8:
        z: wg.f32 = y
        return x + int(z / 2)

    assert apply(lambda a: narrow(a, 7), column([456], "i32"), out="i32").tolist() == [203 - 256]


@pytest.mark.parametrize("index_type", ["i32", "i64"])
def test_ids_and_loop_variables_act_as_the_index_type_beside_a_typed_integer(device, index_type):
    @wg.kernel(index_type=index_type)
    def sizes(out):
        for i in range(1):
            for at, position in enumerate((i, wg.thread_id(), len(out), wg.local_id())):
                out[at] = (position + out[at]).dtype.itemsize

    out = np.zeros(4, np.int32)
    sizes(out, size=1)
    assert out.tolist() == [int(index_type[1:]) // 8] * 4


def test_an_offset_from_a_workgroup_id_does_not_wrap_with_wide_indices(device):
    @wg.kernel(threads=1, index_type="i64")
    def offsets(out):
        out[wg.workgroup_id()] = wg.workgroup_id() * 2**30 + wg.local_id()

    out = np.zeros(5, np.int64)
    offsets(out)
    assert out.tolist() == [i * 2**30 for i in range(5)]
