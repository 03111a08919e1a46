"""`WaveArray`, against NumPy."""

import contextlib
import copy
import pickle

import numpy as np
import pytest

import wave_gpu as wg
import wave_gpu.lang as wl

NAMES = ["bool", "i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64", "f16", "bf16", "f32", "f64"]
INDICES = [
    np.s_[1],
    np.s_[-1, 2],
    np.s_[1, 2, 3],
    np.s_[1, 2, 3, ...],
    np.s_[:, 1:3],
    np.s_[::-1, ::2, -2::-1],
    np.s_[..., 0],
    np.s_[None, 1, :, None],
    np.s_[5:],
    np.s_[np.int64(1), : 10**30],
    np.s_[()],
]


def numbers():
    return np.arange(60, dtype=np.float32).reshape(3, 4, 5)


def test_a_list_gives_f32_and_an_array_keeps_its_type(device):
    assert wg.array([1, 2]).dtype is wg.f32
    assert wg.array(range(3)).to_list() == wg.array(x for x in range(3)).to_list() == [0, 1, 2]
    assert wg.array([]).shape == (0,)
    assert wg.array(np.arange(3)).dtype is wg.i64
    assert wg.array(np.arange(3, dtype=">i2")).to_list() == [0, 1, 2]
    assert wg.array(wg.zeros(1, "u8")).dtype is wg.u8
    assert wg.array([2**64 - 1, 1], "u64").to_list() == [2**64 - 1, 1]
    assert wg.array([0.1], "f64").to_list() == [0.1]
    assert wg.WaveArray([1.5], "i32").to_list() == [1]


@pytest.mark.parametrize("name", NAMES)
def test_constructors_and_attributes(device, name):
    a = wg.array([[1, 0, 1], [0, 1, 1]], name)
    assert (a.shape, a.ndim, a.size, len(a), a.device) == ((2, 3), 2, 6, 2, device)
    assert (a.strides, a.nbytes) == ((3 * a.itemsize, a.itemsize), 6 * a.itemsize)
    assert a.dtype == name == str(a.dtype)
    assert a.to_list() == a.T.copy().T.to_list() == [[1, 0, 1], [0, 1, 1]]
    assert a.numpy().dtype == np.dtype(a.dtype)
    assert wg.zeros(3, name).to_list() == [0] * 3
    assert wg.ones((1, 2), getattr(wg, name)).to_list() == [[1, 1]]
    assert wg.empty([2, 0], name).numpy().shape == (2, 0)
    restored = pickle.loads(pickle.dumps(a.T))
    assert (restored.dtype, restored.to_list()) == (a.dtype, a.T.to_list())


def test_spellings_of_a_type(emulator):
    for spelling in ("i16", "int16", np.int16, np.dtype("int16"), wg.i16):
        assert wg.zeros(1, spelling).dtype is wg.i16
        assert wg.i16 == spelling
    assert wg.zeros(1, "i8").itemsize == 1
    assert wg.bf16 != np.float32
    assert wg.f64 not in (None, "nonsense", 8)
    assert pickle.loads(pickle.dumps(wg.f16)) is wg.f16


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: wg.zeros(-1), ValueError, "negative"),
        (lambda: wg.zeros(1.5), TypeError, "shape"),
        (lambda: wg.zeros(2**70), ValueError, "too large"),
        (lambda: wg.zeros((2**40, 2**40)), ValueError, "large"),
        (lambda: wg.zeros((1,) * 9), ValueError, "axes"),
        (lambda: wg.zeros(1, "f128"), TypeError, "element type"),
        (lambda: wg.zeros(1, np.clongdouble), TypeError, "element type"),
        (lambda: wg.zeros(1, device="gpu"), TypeError, "device"),
        (lambda: wg.array(["1"]), TypeError, "numbers"),
        (lambda: wg.array([None]), TypeError, "numbers"),
        (lambda: wg.array(np.zeros(1, np.clongdouble)), TypeError, "complex"),
        (lambda: wg.array([300], "u8"), ValueError, "fit u8"),
        (lambda: wg.zeros(1, "u8").fill(300), ValueError, "fit u8"),
        (lambda: wg.zeros(1).fill("1"), TypeError, "number"),
        (lambda: wg.zeros(3)[3], IndexError, "3"),
        (lambda: wg.zeros(3)[-4], IndexError, "-4"),
        (lambda: wg.zeros(3)[0, 0], IndexError, "too many"),
        (lambda: wg.zeros(3)[0.5], IndexError, "float"),
        (lambda: wg.zeros(3)[True], IndexError, "bool"),
        (lambda: wg.zeros(3)[::0], ValueError, "step"),
        (lambda: wg.zeros(6).reshape(4, -1), ValueError, "shape"),
        (lambda: wg.zeros((2, 3)).transpose(0, 2), ValueError, "order"),
        (lambda: wg.zeros(3).__setitem__(slice(None), [1, 2]), ValueError, "broadcast"),
        (lambda: bool(wg.zeros(2)), ValueError, "2 elements"),
        (lambda: len(wg.zeros(())), TypeError, "length"),
    ],
)
def test_refusals(device, call, error, words):
    with pytest.raises(error, match=words):
        call()


@pytest.mark.parametrize("index", INDICES, ids=str)
def test_indexing_and_assignment(device, index):
    expected, a = numbers(), wg.array(numbers())
    assert np.shape(a[index]) == np.shape(expected[index])
    np.testing.assert_array_equal(a[index], expected[index])
    new = -np.asarray(expected[index])
    for value in (7, new, wg.array(new, "i32")):
        a[index], expected[index] = value, np.asarray(value)
        np.testing.assert_array_equal(a, expected)


def test_an_element_is_a_python_number(device):
    assert [type(wg.ones(1, name)[0]) for name in ("bool", "u8", "bf16")] == [bool, int, float]
    assert list(wg.array([1, 2])) == [1, 2]
    assert [row.to_list() for row in wg.array([[1], [2]])] == [[1], [2]]
    assert wg.array([1, 2]).data.tolist() == [1, 2]


def test_assignment_broadcasts_and_may_overlap(device):
    a = wg.zeros((2, 4))
    a[:] = [1, 2, 3, 4]
    a[0, 1:] = a[0, :-1]
    a[1] = a[1, ::-1]
    assert a.to_list() == [[1, 1, 2, 3], [4, 3, 2, 1]]


def test_views_share_and_copies_do_not(device):
    a = wg.zeros((2, 3))
    copies = [a.copy(), copy.copy(a), copy.deepcopy(a), a.astype("f32"), wg.array(a), a.numpy(), np.asarray(a)]
    views = [a[:], a.T, a.reshape(-1), a.reshape((3, 2)), a.transpose(-1, 0), wg.asarray(a)]
    a.fill(1)
    assert not any(np.any(np.asarray(each)) for each in copies)
    assert all(np.all(np.asarray(each)) for each in views)
    assert a.view("u32")[0, 0] == 0x3F800000


def test_reshape_keeps_row_major_order(device):
    np.testing.assert_array_equal(wg.array(numbers()).T.reshape(6, 10), numbers().T.reshape(6, 10))


def test_conversions_are_those_of_a_kernel(device):
    values = [3e9, -3e9, float("nan"), -1.9]
    assert wg.array(values).astype("i32").to_list() == [2**31 - 1, -(2**31), 0, -1]
    assert [wg.i32(value) for value in values] == [2**31 - 1, -(2**31), 0, -1]
    assert wg.array(np.array([257, -1]), "u8").to_list() == [wg.u8(257), wg.u8(-1)] == [1, 255]
    assert wg.array([1e6], "f16").to_list() == [wg.f16(1e6)] == [float("inf")]


def test_bf16_rounds_once_and_reaches_numpy_as_float32(device):
    # The last is just above a tie, which a trip through f32 would turn into one.
    values, rounded = [259, 257, 3.14, 257 + 2**-30], [260, 256, 3.140625, 258]
    a = wg.array(values, "bf16")
    assert a.to_list() == [wg.bf16(value) for value in values] == rounded
    assert (a.numpy().dtype, a[2:3].reshape(()).numpy().shape) == (np.float32, ())


def test_repr(emulator):
    assert repr(wg.array([1, 2], "i32")) == "WaveArray([1, 2], dtype=i32, device=emulator:0)"
    assert repr(wg.zeros((50, 50))) == "WaveArray(shape=(50, 50), dtype=f32, device=emulator:0)"


def test_moving_between_devices(device):
    with wg.device("emulator", 1) as other:
        there = wg.array(numbers()).T
    here = there.to_device(device)
    assert (here.device, wg.zeros(1, device=other).device) == (device, other)
    np.testing.assert_array_equal(here, numbers().T)


def test_running_out_of_memory_leaves_the_device_usable(device):
    with pytest.raises(wg.DeviceError, match="out of memory") as caught:
        wg.empty(2**55, "u8")
    assert isinstance(caught.value, MemoryError)
    assert wg.ones(2).to_list() == [1, 1]


def test_memory_is_freed_with_the_last_view(device):
    before = device.memory_usage().in_use
    view = wg.zeros(1 << 20, "u8")[5:]
    assert device.memory_usage().in_use >= before + (1 << 20)
    del view
    assert device.memory_usage().in_use <= before


def test_equality_compares_elements(device):
    a = wg.array([1, 0, 2])
    assert (a == 0).tolist() == [False, True, False]
    assert (a != wg.array([1, 1, 2])).tolist() == [False, True, False]
    assert {a: "found"}[a] == "found"


def test_an_array_like_another(device):
    for model in (np.ones((2, 3), np.int16).T, wg.ones((3, 2), "i16")):
        made = wg.zeros_like(model)
        assert (made.to_list(), made.dtype, made.device) == ([[0, 0]] * 3, wg.i16, device)
        assert wg.empty_like(model, "f16").dtype is wg.f16


def test_any_strides_may_be_laid_over_an_array_but_not_past_it(device):
    a = wg.array(np.arange(12, dtype="f4"))
    assert wg._array._wrap(a._restride([2, 3], [1, 4], 2)).to_list() == [[2, 6, 10], [3, 7, 11]]
    for offset in (3, 2**63):
        with pytest.raises(ValueError, match="reaches outside"):
            a._restride([2, 3], [1, 4], offset)


@pytest.mark.parametrize("data", [[np.int64(300)], [np.float32(1e10)], [np.array([3.0, -5.0])], [np.float64("nan")]])
def test_numpys_numbers_in_a_list_do_not_wrap(emulator, data):
    with pytest.raises(ValueError, match=r"does not fit u8|NaN"):
        wg.array(data, "u8")


def test_a_list_keeps_every_digit_of_its_integers(emulator):
    data = [2**64 - 1, 2**63 + 1, 1]
    assert wg.array(data, "u64").to_list() == data
    assert wg.array([2**62 + 1, 1.5, np.float32(-2.5)], "i64").to_list() == [2**62 + 1, 1, -2]


def test_a_list_is_not_rounded_in_silence(device):
    with contextlib.suppress(ValueError):
        assert wg.array([123456789]).to_list() == [123456789]
    assert wg.array([np.array([1e300])]).to_list() == [[1e300]]
    assert wg.array([1, 2]).dtype == wg.f32


@pytest.mark.parametrize("number", [2**24 + 1, -123456789, np.int64(2**53 + 1), 2**64 - 1, 1e39, np.float64(-1e300)])
@pytest.mark.parametrize(
    "store",
    [
        lambda x: wg.array([x]),
        lambda x: wg.array([[0.5, np.nan], (np.inf, x)]),
        lambda x: wg.array(x for _ in range(2)),
        lambda x: wg.asarray([np.float32([1, 2]), [1, x]]),
        lambda x: wg.full(2, x),
        lambda x: wg.zeros(2).fill(x),
        lambda x: wg.zeros(2).__setitem__(0, x),
        lambda x: wg.zeros(2).__setitem__(..., [1, x]),
    ],
)
def test_a_number_that_f32_would_change_is_refused(emulator, store, number):
    with pytest.raises(ValueError, match="f32 would change"):
        store(number)


@pytest.mark.parametrize(("name", "number"), [("f16", 2049), ("f16", 7e4), ("bf16", 257), ("f64", 2**53 + 1)])
def test_an_assignment_keeps_the_integers_of_each_float_type(emulator, name, number):
    with pytest.raises(ValueError, match=f"{name} would change"):
        wg.zeros(2, name)[:] = [0.5, number]


def test_what_f32_holds_or_was_asked_to_round_is_taken(device):
    values = [2**24, 2**40, -(2**63), 0.1, 1e20, 3.4028235e38, float("inf"), 1e-60]
    assert wg.array(values).to_list() == np.float32(values).tolist()
    assert wg.array([123456789], "f32").to_list() == wg.full(1, 123456789, "f32").to_list() == [123456792]
    assert wg.zeros_like([123456789]).to_list() == [0]


@pytest.mark.parametrize("name", NAMES)
def test_a_list_of_arrays_keeps_their_type(device, name):
    row = wg.ones(2, name)
    for made in (wg.array([row, row]), wg.asarray([(row,), (row,)]), wg.zeros_like([row])):
        assert made.dtype == name
    assert wg.array([row.numpy()]).dtype == row.numpy().dtype


def test_arrays_of_several_types_take_one_that_holds_them(emulator):
    assert wg.array([np.int32([123456789]), np.float32([0.5])]).to_list() == [[123456789], [0.5]]
    assert wg.array([np.int32([123456789]), [0.5]]).to_list() == [[123456789], [0.5]]
    with pytest.raises(ValueError, match="f64 would change"):
        wg.array([np.int64([2**53 + 1]), np.float32([0.5])])


def test_a_masked_array_is_refused():
    with pytest.raises(TypeError):
        wg.array(np.ma.masked_array([1.0, 2e10], mask=[0, 1]))


@wg.kernel
def first_of(out, values):
    out[0] = values[0][0]


@wg.kernel
def first_of_table(out, table: wg.const):
    out[0] = table[0]


@wl.wave
def clear(x: wl.Memory[wl.sym.N, wl.f32]):
    wl.write(0, x)


class Variable:
    """Reads as a masked array, as a variable of a netCDF file does."""

    def __init__(self, values):
        self.values = values

    def __array__(self, dtype=None, copy=None):
        return self.values


@pytest.mark.parametrize(
    "use",
    [
        wg.asarray,
        wg.from_dlpack,
        wg.ops.softmax,
        clear,
        lambda m: wg.array(m.astype(">f4")),
        lambda m: wg.array([[m], [m]]),
        lambda m: wg.array(list(m)),
        lambda m: wg.array(Variable(m)),
        lambda m: wg.zeros(2).__setitem__(..., m),
        lambda m: wg.zeros(2).__setitem__(0, m[1]),
        lambda m: first_of(m, (wg.zeros(1),)),
        lambda m: first_of(wg.zeros(1), (m,)),
        lambda m: first_of_table(wg.zeros(1), m),
        lambda m: wg.compile("def k(a: f32[:]): a[0] = 1")["k"](m),
        lambda m: wg.autotune(workgroup=[32, 64])(first_of)(m, (wg.zeros(1),)),
    ],
)
def test_a_masked_array_is_refused_everywhere(device, use):
    with pytest.raises(TypeError, match="masked array"):
        use(np.ma.masked_array(np.float32([1, 2e10]), mask=[0, 1]))


@pytest.mark.parametrize("name", ["i1", "u2", "i4", "f2", "f4", "f8", "<i8", "=u8", "b1"])
def test_numpys_counts_of_bytes_are_refused(emulator, name):
    for use in (lambda: wg.zeros(1, name), lambda: wg.array([1], name), lambda: wg.ones(1).astype(name)):
        with pytest.raises(TypeError, match="count bits"):
            use()
    assert wg.zeros(1, np.dtype(name)).itemsize == np.dtype(name).itemsize
