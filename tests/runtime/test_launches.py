"""The launch forms, and what a call accepts."""

import enum
import gc
import weakref
from typing import NamedTuple

import numpy as np
import pytest

import wave_gpu as wg

DTYPES = [wg.bool, wg.i8, wg.u8, wg.i16, wg.u16, wg.i32, wg.u32, wg.i64, wg.u64, wg.f16, wg.f32, wg.f64]


class Point(NamedTuple):
    x: float
    y: float


@wg.kernel
def mark(out):
    out[wg.thread_id()] += 1


@wg.kernel
def store(out, value):
    out[0] = value


@wg.kernel
def copy_2d(source, target):
    row, column = wg.thread_id(1), wg.thread_id(0)
    target[row, column] = source[row, column]


@wg.kernel
def add(a, b, out):
    i = wg.thread_id()
    out[i] = a[i] + b[i]


def test_first_example(device, python):
    done = python("""
        import wave_gpu

        @wave_gpu.kernel(threads=256)
        def vector_add(a, b, out, n):
            tid = wave_gpu.thread_id()
            if tid < n:
                out[tid] = a[tid] + b[tid]

        n = 1024
        a, b, out = wave_gpu.array([1.0] * n), wave_gpu.array([2.0] * n), wave_gpu.array([0.0] * n)
        vector_add(a, b, out, n)
        print(out.to_list()[:4])  # [3.0, 3.0, 3.0, 3.0], and so are the other 1020
        print(out.to_list() == [3.0] * 1024, wave_gpu.detect_backend())
    """)
    assert done.stdout == f"[3.0, 3.0, 3.0, 3.0]\nTrue {device.backend}\n"


@pytest.mark.parametrize(
    ("launch", "threads"),
    [
        (lambda out: mark(out), 1000),
        (lambda out: mark(out, size=33), 33),
        (lambda out: mark(out, size=(np.int64(257),)), 257),
        (lambda out: mark(out, size=None, grid=2, stream=None), 512),
        (lambda out: mark(out, grid=(3, 1, 1), workgroup=(7, 1, 1)), 21),
        (lambda out: mark(out, size=10, workgroup=4), 10),
        (lambda out: mark[3, 7](out), 21),
        (lambda out: mark[(2,), [5, 1]](out=out), 10),
        (lambda out: mark[3](out), 768),
        (lambda out: mark[2, 8, wg.Stream()](out), 16),
        (lambda out: mark(out, size=0), 0),
        (lambda out: mark[(4, 0), 8](out), 0),
    ],
)
def test_each_form_runs_exactly_its_threads(device, launch, threads):
    out = wg.zeros(1000, "i32")
    launch(out)
    assert out.to_list() == [1] * threads + [0] * (1000 - threads)


def test_three_axes(device):
    @wg.kernel(threads=(4, 2, 2))
    def number(out):
        x, y, z = wg.thread_id(0), wg.thread_id(1), wg.thread_id(2)
        out[z, y, x] = (z * 5 + y) * 7 + x

    out = np.zeros((3, 5, 7), np.int32)
    number(out, size=(7, 5, 3))
    assert out.ravel().tolist() == list(range(105))
    with pytest.raises(ValueError, match="size or grid"):
        number(out)


def test_a_cooperating_kernel_runs_whole_workgroups(device):
    @wg.kernel(threads=64)
    def count(total, n):
        wg.barrier()
        wg.atomic_add(total, 0 if wg.thread_id() < n else 1, 1)

    total = wg.zeros(2, "i32")
    count(total, 65, size=65)
    assert total.to_list() == [65, 63]


def test_empty_launches_before_and_after_a_normal_one(device):
    @wg.kernel
    def increment(a):
        a[wg.thread_id()] += 1

    full = wg.zeros(3)
    for a in (wg.zeros(0), np.zeros(0, np.float32), full, wg.zeros(0), np.zeros(0, np.float32), full[2:2]):
        increment(a)
    assert full.to_list() == [1, 1, 1]


@pytest.mark.parametrize(
    ("settings", "error", "words"),
    [
        ({"size": -1}, ValueError, "size"),
        ({"size": 2**64}, ValueError, "size"),
        ({"size": 1.5}, TypeError, "size"),
        ({"size": True}, TypeError, "size"),
        ({"grid": "2"}, TypeError, "grid"),
        ({"grid": ()}, ValueError, "grid"),
        ({"grid": (1, 1, 1, 1)}, ValueError, "grid"),
        ({"grid": (1, 2**40)}, ValueError, "grid"),
        ({"grid": 1, "size": 1}, ValueError, "not both"),
        ({"workgroup": 0}, ValueError, "workgroup"),
        ({"workgroup": 2048}, ValueError, "workgroup"),
        ({"stream": "main"}, TypeError, "stream"),
        ({"sise": 4}, TypeError, "sise"),
    ],
)
def test_a_bad_launch_is_refused(device, settings, error, words):
    with pytest.raises(error, match=words):
        mark(wg.zeros(4), **settings)


@pytest.mark.parametrize(
    ("settings", "error"),
    [
        ({"threads": 0}, ValueError),
        ({"threads": (64, 64)}, ValueError),
        ({"threads": "many"}, TypeError),
        ({"opt_level": 4}, ValueError),
        ({"max_registers": 0}, ValueError),
        ({"max_registers": 7}, ValueError),
        ({"max_registers": 1.5}, TypeError),
        ({"index_type": "f32"}, ValueError),
        ({"thread": 64}, TypeError),
    ],
)
def test_a_bad_setting_is_refused_at_the_decorator(settings, error):
    with pytest.raises(error, match=next(iter(settings))):
        wg.kernel(**settings)


def test_only_a_function_can_be_a_kernel():
    with pytest.raises(TypeError, match="function, not int"):
        wg.kernel(256)


def test_keywords_and_defaults(device):
    @wg.kernel
    def affine(out, /, x, scale=2, *, shift=0.5):
        out[0] = x * scale + shift

    out = wg.zeros(1)
    for call, expected in [
        (lambda: affine(out, 3), 6.5),
        (lambda: affine(out, 3, 4), 12.5),
        (lambda: affine(out, shift=1, x=3), 7),
        (lambda: affine(out, scale=0.5, x=3.0), 2),
    ]:
        call()
        assert out[0] == expected
    for call, words in [
        (lambda: affine(out), "missing the argument 'x'"),
        (lambda: affine(out, 1, 2, 3), "3 positional arguments"),
        (lambda: affine(out, 1, x=2), "two values for the argument 'x'"),
        (lambda: affine(out=out, x=2), "no parameter 'out'"),
    ]:
        with pytest.raises(TypeError, match=words):
            call()


def test_a_parameter_may_share_a_name_with_a_launch_setting(device):
    @wg.kernel
    def fill(grid, size):
        grid[wg.thread_id()] = size

    out = wg.zeros(4)
    fill(grid=out, size=7)
    fill(out, 8, size=3)
    fill[1, 2](grid=out, size=9)
    assert out.to_list() == [9, 9, 8, 7]


def test_a_default_of_none_makes_an_array_optional(device):
    @wg.kernel
    def shifted(out, bias=None):
        out[0] = 1
        if bias is not None:
            out[0] += bias[0]

    out = wg.zeros(2)
    shifted(out[:1])
    shifted(out[1:], wg.array([5]))
    assert out.to_list() == [1, 6]


@pytest.mark.parametrize(
    ("value", "doubled"),
    [
        (2**31 - 1, 2**32 - 2),
        (-(2**31), -(2**32)),
        (2**31, 2**32),
        (-(2**31) - 1, -(2**32) - 2),
        (np.int32(2**31 - 1), -2),
        (np.int64(2**62), -(2**63)),
        (np.uint64(2**63 + 1), 2),
        (np.uint8(200), 400),
        (np.int16(20000), 40000),
        (np.uint32(2**31 + 1), 2),
        (np.int64(2**31 - 1), 2**32 - 2),
        (enum.IntEnum("Colour", "red green").green, 4),
    ],
)
def test_only_a_typed_integer_of_32_or_64_bits_wraps(device, value, doubled):
    @wg.kernel
    def double(out, n):
        out[0] = n + n

    out = wg.zeros(1, "f64")
    double(out, value)
    assert out[0] == doubled


def test_a_python_float_takes_the_type_that_it_meets(device):
    @wg.kernel
    def scale(single, double, factor):
        single[0] = wg.f32(9) * factor
        double[0] = wg.f64(9) * factor

    single, double = wg.zeros(1, "f64"), wg.zeros(1, "f64")
    narrow = np.float32(0.1)
    for factor, expected in [
        (0.1, [np.float32(9) * narrow, 9 * 0.1]),
        (np.float64(0.1), [9 * 0.1, 9 * 0.1]),
        (narrow, [np.float32(9) * narrow, 9 * float(narrow)]),
    ]:
        scale(single, double, factor)
        assert [single[0], double[0]] == [float(each) for each in expected]


@pytest.mark.parametrize("value", [True, np.True_, np.float16(0.1), wg.bf16(3.14), wg.u64(-1), float("inf")], ids=repr)
def test_a_scalar_arrives_unchanged(device, value):
    out = wg.zeros(1, "f64")
    store(out, value)
    assert out[0] == float(value)


def test_tuples_and_named_tuples(device):
    @wg.kernel
    def combine(arrays, p, nested):
        source, out = arrays
        out[0] = source[0] + p.x * p.y + nested[0] + nested[1][1]

    out = wg.zeros(1)
    combine((np.array([100], np.float32), out), Point(2.0, 3), (1, (0, 0.5)))
    assert out[0] == 107.5


@pytest.mark.parametrize(("annotation", "error"), [(None, ValueError), (wg.const, wg.CompileError)])
def test_a_tuple_that_doubles_at_each_level_is_refused(emulator, annotation, error):
    @wg.kernel
    def first(out, tree: annotation):
        out[0] = len(tree)

    tree = 1
    for _ in range(31):
        tree = tree, tree
    with pytest.raises(error, match=r"at most 256 values|too long"):
        first(wg.zeros(1), tree)


def test_each_constant_gets_its_own_code(device):
    @wg.kernel
    def apply(out, value: wg.const, function: wg.const = abs, dtype: wg.const = wg.f64):
        out[0] = dtype(function(value))

    def first(values):
        return values[0]

    def by_name(name):
        return 1 if name == "one" else 2

    out = wg.zeros(1, "f64")
    for _ in range(2):
        for arguments, expected in [
            ((-3,), 3),
            ((-4,), 4),
            ((-4.5,), 4.5),
            ((-4.5, abs, wg.i32), 4),
            ((-4, lambda x: x * x), 16),
            (((5, 6), first), 5),
            (([7, 6], first), 7),
            (("one", by_name), 1),
            (("two", by_name), 2),
        ]:
            apply(out, *arguments)
            assert out[0] == expected


def test_annotations_convert_numbers_and_check_arrays(device):
    @wg.kernel
    def typed(out: wg.f64[:], source: wg.i32, count: wg.u8, factor: wg.f32):
        out[0] = source[0] + (count + count) + factor

    out, source = wg.zeros(1, "f64"), wg.ones(1, "i32")
    typed(out, source, 200, 2)
    assert out[0] == 1 + 400 + 2
    for arguments, error, name in [
        ((wg.zeros(1), source, 1, 1), TypeError, "out"),
        ((wg.zeros((1, 1), "f64"), source, 1, 1), TypeError, "out"),
        ((1.0, source, 1, 1), TypeError, "out"),
        ((out, wg.ones(1), 1, 1), TypeError, "source"),
        ((out, source, 256, 1), ValueError, "count"),
        ((out, source, -1, 1), ValueError, "count"),
        ((out, source, 1.5, 1), TypeError, "count"),
        ((out, source, 1, (1, 2)), TypeError, "factor"),
    ]:
        with pytest.raises(error, match=f"'{name}'"):
            typed(*arguments)


@pytest.mark.parametrize(
    ("value", "error"),
    [
        ([1.0], TypeError),
        ("text", TypeError),
        (None, TypeError),
        (np.zeros(1, np.clongdouble), TypeError),
        (np.zeros(1, ">f4"), TypeError),
        (np.zeros(1, object), TypeError),
        (np.zeros(1, "M8[s]"), TypeError),
        (np.zeros((1,) * 9), ValueError),
        ((1, "text"), TypeError),
        (2**64, ValueError),
        (-(2**63) - 1, ValueError),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_wrong_argument_names_its_parameter(device, value, error):
    with pytest.raises(error, match="kernel 'store': argument 'value'"):
        store(wg.zeros(1), value)


def test_an_argument_of_the_wrong_kind_is_named_without_annotations(device):
    @wg.kernel
    def guarded(a, out, n):
        i = wg.thread_id()
        if i < n:
            out[i] = 2 * a[i]

    row, table = wg.zeros(4), wg.zeros((2, 2))
    for call, words in [
        (lambda: guarded(1.0, row, 4), "'a' is a number, but is used as an array"),
        (lambda: guarded(row, 4, 4), "'out' is a number, but is used as an array"),
        (lambda: guarded(row, row, row), "'n' is a 1-d array, but is used as a number"),
        (lambda: guarded(table, row, 4), "'a' is a 2-d array, but is used as a 1-d array"),
        (lambda: copy_2d(row, table, size=1), "'source' is a 1-d array, but is used as a 2-d array"),
    ]:
        with pytest.raises(TypeError, match=words) as caught:
            call()
        assert isinstance(caught.value, wg.CompileError)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_numpy_arrays_of_every_type(device, dtype):
    source = np.arange(6).reshape(2, 3).astype(dtype)
    target = np.zeros_like(source)
    copy_2d(source, target, size=(3, 2))
    np.testing.assert_array_equal(target, source)


@pytest.mark.parametrize("make", [np.array, wg.array], ids=["numpy", "wave"])
@pytest.mark.parametrize(
    "view",
    [lambda a: a.T, lambda a: a[::2, 1::3], lambda a: a[::-1, ::-2], lambda a: a[2:3], lambda a: a[:, None, 4]],
    ids=["transposed", "sliced", "reversed", "row", "column"],
)
def test_strided_inputs_and_outputs(device, make, view):
    numbers = np.arange(42, dtype=np.float32).reshape(6, 7)
    expected = np.zeros_like(numbers)
    view(expected)[...] = view(numbers)
    whole, packed = make(np.zeros_like(numbers)), make(np.zeros(view(numbers).shape, np.float32))
    copy_2d(view(make(numbers)), packed, size=packed.shape[::-1])
    copy_2d(packed, view(whole), size=packed.shape[::-1])
    np.testing.assert_array_equal(packed, view(numbers))
    np.testing.assert_array_equal(whole, expected)


def test_a_broadcast_array_can_be_read_and_not_written(device):
    rows, out = np.broadcast_to(np.arange(3.0), (2, 3)), np.zeros((2, 3))
    copy_2d(rows, out, size=(3, 2))
    assert out.tolist() == [[0, 1, 2]] * 2
    with pytest.raises(ValueError, match="'target' is read-only"):
        copy_2d(out, rows, size=(3, 2))


def test_writes_through_a_zero_stride_reach_the_one_element(device):
    @wg.kernel
    def count(out):
        wg.atomic_add(out, wg.thread_id(), 1)

    total = np.zeros(1, np.int32)
    count(np.lib.stride_tricks.as_strided(total, (100,), (0,)))
    assert total[0] == 100


def test_arguments_that_overlap_see_one_another(device):
    @wg.kernel
    def chain(first, second):
        first[1] = 5
        second[1] = second[0] + 1

    a = np.zeros(3, np.float32)
    chain(a[:2], a[1:], size=1)
    assert a.tolist() == [0, 5, 6]


def test_a_field_of_a_packed_record_array(device):
    records = np.zeros(5, [("tag", "u1"), ("value", "f4")])
    records["tag"] = 9
    mark(records["value"])
    assert records.tolist() == [(9, 1.0)] * 5


def test_an_array_with_no_axes(device):
    @wg.kernel
    def double(a):
        a[()] *= 2

    for a in (np.array(4.0), wg.array(4.0)):
        double(a)
        assert float(a) == 8


def test_anything_with_a_buffer(device):
    import array

    out = array.array("i", [0, 0, 0])
    add(b"\x01\x02\x03", memoryview(bytearray([10, 0, 20, 0, 30]))[::2], out)
    assert out.tolist() == [11, 22, 33]
    out.append(4)  # Only possible once the launch has released it.


def test_the_launch_goes_to_the_device_of_its_arrays(device):
    with wg.device("emulator", 1) as other:
        a, b, out = wg.ones(4), wg.ones(4), wg.zeros(4)
    add(a, b, out)
    assert (out.device, out.to_list()) == (other, [2.0] * 4)
    with pytest.raises(ValueError, match="argument 'b' is on the device"):
        add(a, wg.ones(4), out)


def test_indices_widen_when_an_array_needs_it(device):
    @wg.kernel
    def extent(a, out):
        out[0] = len(a)
        out[1] = a[len(a) - 1]

    huge, out = np.broadcast_to(np.uint8(7), 2**31 + 8), wg.zeros(2, "i64")
    extent(huge, out, size=1)
    assert out.to_list() == [2**31 + 8, 7]
    narrow = extent.compile(np.zeros(1, np.uint8), out)["extent"]
    for refusing in (narrow, wg.kernel(extent, index_type="i32")):
        with pytest.raises(ValueError, match="'a' is too large for i32"):
            refusing(huge, out, size=1)


def test_a_kernel_and_its_arguments_can_be_collected(device):
    def make():
        table = np.arange(3)

        @wg.kernel
        def cyclic(out):
            out[0] = table[2] + holder.offset

        holder = cyclic
        holder.offset = 1
        return cyclic

    kernel, out = make(), np.zeros(1)
    kernel(out)
    assert out[0] == 3
    references = [weakref.ref(kernel), weakref.ref(out)]
    del kernel, out
    gc.collect()
    assert [reference() for reference in references] == [None, None]


def test_a_numpy_scalar_that_is_no_number_is_refused(emulator):
    @wg.kernel
    def first(out, values):
        out[0] = values[0]

    with pytest.raises(TypeError, match=r"'values'.*timedelta64"):
        first(np.zeros(1), np.timedelta64(300, "s"))


def test_a_last_axis_of_one_element_has_stride_one(device):
    source = ".kernel k\n.param a, i32[:]\narray_stride r1, a, 0\nmov_imm r0, 0\nstore a, r0, r1\n.end"
    wg.compile(source, "asm")["k"](lone := wg.zeros(9, "i32")[::5][:1])
    assert lone.to_list() == [1]
