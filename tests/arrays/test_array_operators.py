"""The operators of `WaveArray` and NumPy's ufuncs, against NumPy."""

import operator

import numpy as np
import pytest
from array_samples import ROUNDS, TYPES, close, edges, same, strided, values

import wave_gpu as wg
from wave_gpu._arithmetic import ufuncs, walks

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

UPDATING = "add sub mul truediv floordiv mod and or xor lshift rshift".split()
BINARY = [*UPDATING, "eq", "ne", "lt", "le", "gt", "ge"]
UNARY = ["neg", "pos", "abs", "invert"]
NUMBERS = [True, 0, 3, -2, 200, 2**40, 2**63, -(2**70), 0.1, -1.5, 1e300, np.float32(2.5), np.int16(-3), np.uint64(5)]


def named(name):
    return getattr(operator, f"__{name}__")


def agree(function, hosts, arrays, check=same):
    """Gives both results, or `None` once both have refused."""
    label = f"{function.__name__} of {[getattr(each, 'dtype', each) for each in hosts]}"
    try:
        expected = function(*hosts)
    except (TypeError, OverflowError, ValueError) as error:
        with pytest.raises(next(kind for kind in (TypeError, OverflowError, ValueError) if isinstance(error, kind))):
            function(*arrays)
        return None
    check(found := function(*arrays), expected, label)
    return expected, found


@pytest.mark.parametrize("dtype", TYPES if ROUNDS > 1 else list(map(np.dtype, "?bHiLef")), ids=str)
def test_each_operator_on_each_pair_of_edge_values(device, dtype):
    hosts = [each.ravel() for each in np.meshgrid(edges(dtype), edges(dtype))]
    arrays = list(map(wg.array, hosts))
    for name in BINARY:
        agree(named(name), hosts, arrays)
    for name in UNARY:
        agree(named(name), hosts[:1], arrays[:1])
    exponents = hosts[1] if dtype.kind != "i" else np.maximum(hosts[1], 0)
    agree(operator.pow, [hosts[0], exponents], [arrays[0], wg.array(exponents)], close)


@pytest.mark.parametrize("seed", range(8 * ROUNDS))
def test_random_expressions(device, seed):
    """Each step takes earlier results, new arrays that broadcast with them, or numbers."""
    rng = np.random.default_rng(seed)
    whole, known = rng.integers(1, 6, rng.integers(1, 5)), []

    def operand():
        if known and rng.random() < 0.5:
            return known[rng.integers(len(known))]
        shape = np.where(rng.random(len(whole)) < 0.3, 1, whole)[rng.integers(len(whole)) :]
        host = values(rng, TYPES[rng.integers(len(TYPES))], shape)
        return host, strided(rng, host)

    for _ in range(30):
        kind, pairs = rng.choice(["unary", "binary", "number", "update"], p=[0.1, 0.4, 0.3, 0.2]), [operand()]
        if kind == "update":
            pairs[0] = pairs[0][0].copy(), strided(rng, pairs[0][0])
        if kind != "unary":
            pairs.append((NUMBERS[rng.integers(len(NUMBERS))],) * 2 if kind == "number" else operand())
        if kind == "number" and rng.random() < 0.5:
            pairs.reverse()
        name = f"i{rng.choice(UPDATING)}" if kind == "update" else rng.choice(UNARY if kind == "unary" else BINARY)
        # NumPy will not compare bools with an integer past `i64`, where we give the answer.
        if name not in UPDATING and kind == "number" and any(np.result_type(each) == np.bool_ for each, _ in pairs):
            continue
        if results := agree(named(name), *zip(*pairs, strict=True)):
            known.append(results)


@pytest.mark.parametrize("ufunc", ufuncs.FORMULAS, ids=lambda each: each.__name__)
def test_each_ufunc_that_runs_on_the_device(device, ufunc):
    for dtype in TYPES if ROUNDS > 1 else [np.dtype("f")]:
        hosts = [each.ravel() for each in np.meshgrid(*[edges(dtype)] * ufunc.nin)]
        if ufunc in (np.power, np.reciprocal) and dtype.kind != "f":
            hosts[-1] = np.maximum(hosts[-1], dtype.type(1))
        agree(ufunc, hosts, list(map(wg.array, hosts)), close)


def test_python_numbers_take_the_type_of_the_array(device):
    host = np.uint8([0, 100, 255])
    a = wg.array(host)
    for function in (lambda x: x + 200, lambda x: 1 - x, lambda x: x / 1000, lambda x: x < 256, lambda x: -1 >= x):
        same(function(a), function(host))
    same(wg.array([0.1]) == 0.1, [True])
    same(wg.array([0.1]) == np.float64(0.1), [False])
    same(wg.array([2**63 - 1], "i64") < wg.array([2**63], "u64"), [True])
    with pytest.raises(OverflowError, match="256 does not fit u8"):
        a + 256


def test_powers(device):
    host = edges(np.dtype("f"))
    for exponent in (2, 0.5, -1):
        same(wg.array(host) ** exponent, host**exponent)
    same(2 ** wg.arange(3), [1, 2, 4])
    with pytest.raises(ValueError, match="negative integer power"):
        wg.arange(3) ** -1
    with pytest.raises(wg.KernelError, match="negative integer power"):
        (2 ** -wg.arange(3)).numpy()


def test_bf16_is_promoted_as_a_half(device):
    a = wg.array([1, 257, 3.14], "bf16")
    assert ((a * 3).dtype, (a * 3).to_list()) == (wg.bf16, [3, 768, 9.4375])
    others = [wg.ones(3, name) for name in ("i8", "i16", "f16", "f64")]
    assert [(a + each).dtype for each in others] == [wg.bf16, wg.f32, wg.f32, wg.f64]


@pytest.mark.parametrize(
    ("target", "operand"),
    [
        (np.s_[...], np.s_[...]),
        (np.s_[1:], np.s_[:-1]),
        (np.s_[:, :-1], np.s_[:, 1:]),
        (np.s_[...], np.s_[::-1, ::-1]),
        (np.s_[...], np.s_[3]),
        (np.s_[:, ::2], np.s_[:, 1::2]),
        (np.s_[...], np.s_[2, 2, ...]),
    ],
    ids=str,
)
def test_an_update_reads_its_operand_before_it_writes(device, target, operand):
    host = np.arange(40 * 40, dtype=np.int32).reshape(40, 40)
    a = wg.array(host)
    for each in (host, a):
        each[target] += each[operand]
        each -= each.T
    same(a, host)


def test_an_update_keeps_the_array_and_its_type(device):
    a = before = wg.ones((2, 2), "f16")
    a *= np.float64([[1 / 3], [2]])
    a @= wg.array([[1, 0], [0, 2]])
    assert a is before
    same(a, np.float16([[1 / 3, 2 / 3], [2, 4]]))


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: wg.ones(2) + wg.ones(3), ValueError, r"\(2,\) and \(3,\) do not broadcast"),
        (lambda: operator.iadd(wg.ones(2), wg.ones((2, 2))), ValueError, r"shape \(2, 2\) cannot be stored"),
        (lambda: operator.iadd(wg.ones(2, "i32"), 0.5), TypeError, "cast"),
        (lambda: operator.iadd(wg.ones(2), 1j), TypeError, "complex"),
        (lambda: operator.imatmul(wg.ones((2, 2)), wg.ones(2)), ValueError, "cannot be stored"),
        (lambda: wg.ones(2) + "1", TypeError, "str"),
        (lambda: wg.ones(2) @ 2, ValueError, "need an axis"),
        (lambda: wg.ones(2) & 1, TypeError, "bitwise_and"),
        (lambda: -wg.ones(2, "bool"), TypeError, "boolean"),
        (lambda: wg.ones(2) * np.ma.masked_array([1, 2], [0, 1]), TypeError, "masked"),
        (lambda: bool(wg.ones(2) == 1), ValueError, "2 elements"),
    ],
)
def test_refusals(device, call, error, words):
    with pytest.raises(error, match=words):
        call()


def test_shared_memory_that_must_not_be_written(emulator):
    host = np.ones(3, np.float32)
    with pytest.raises(ValueError, match="share memory"):
        operator.iadd(wg.asarray(np.lib.stride_tricks.as_strided(host, (2, 3), (0, 4))), 1)
    host.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        operator.iadd(wg.asarray(host), 1)


@pytest.mark.parametrize("shape", [(), (0,), (3, 0, 2), (1, 1), (2,) * 8, (70_000, 3)], ids=str)
def test_extreme_shapes(device, shape):
    host = values(np.random.default_rng(0), np.dtype("f"), shape)
    same(wg.array(host).T * 2, host.T * np.float32(2))


def test_host_arrays_lists_and_other_devices_are_operands(device):
    host, a = np.float32([1, 2]), wg.array([4, 6])
    with wg.device("emulator", 1):
        elsewhere = wg.array(host)
    for found in (a - host, -(host - a), a - elsewhere, a - host.astype(">f4")):
        same(found, np.float32([3, 4]))
        assert found.device == device
    same([1, 2] * a, [4.0, 12.0])
    assert [each.to_list() for each in (*divmod(a, 4), *divmod(9, a))] == [[1, 1], [0, 2], [2, 1], [1, 3]]


def test_numpy_computes_what_the_device_does_not(device):
    host = np.float32([1, 2, 3])
    a, total = wg.array(host), np.zeros(3)
    before = total
    total += a
    assert total is before and total.tolist() == [1, 2, 3]
    np.testing.assert_array_equal(np.add.outer(a, a), np.add.outer(host, host), strict=True)
    np.testing.assert_array_equal(np.add(a, 1, dtype=np.float64), [2.0, 3.0, 4.0], strict=True)
    np.testing.assert_array_equal(a * np.array([1j]), host * 1j)
    assert np.add(a, 10, out=a, where=a > 1) is a and a.to_list() == [1, 12, 13]
    np.add.at(a, [0, 0], 1)
    assert np.multiply(a, 2, out=a) is a and a.to_list() == [6, 24, 26]
    assert np.modf(a / 4, out=(a, None))[0] is a and a.to_list() == [0.5, 0, 0.5]


def test_numpys_functions_give_numpys_types(device):
    host = np.float32([[1, 0, 3], [4, 5, 0]])
    a = wg.array(host)
    for function in (np.sum, np.amax, np.argmin, np.std, np.any, np.cumsum, np.sort, np.argwhere, np.linalg.norm):
        assert type(function(a)) is type(function(host))
        np.testing.assert_array_equal(function(a), function(host), strict=True)
    assert np.max(a, initial=7) == 7 and np.sum(a, where=a > 3) == 9
    assert np.concatenate([a, host]).shape == (4, 3) and np.shape(a) == (2, 3)
    with pytest.raises(TypeError):
        np.copyto(a, 0)


def test_a_comparison_serves_where_a_numpy_array_did(device):
    a, b = wg.array([1, 2, 3]), wg.array([1, 0, 3])
    equal = a == b
    assert (a == a).all() and not equal.all() and equal.any() and equal.sum() == 2
    assert np.all(a == [1, 2, 3]) and np.count_nonzero(equal) == np.sum(equal) == 2
    assert np.arange(3)[equal].tolist() == np.where(equal)[0].tolist() == equal.nonzero()[0].tolist() == [0, 2]
    assert f"{equal.all()} {equal.sum()} {equal.mean():.2f} {round(equal.mean(), 1)}" == "False 2 0.67 0.7"
    assert list(range(equal.sum())) == [0, 1]
    assert list(~equal | (a != b)) == [False, True, False]
    assert a == pytest.approx([1, 2, 3]) and not operator.eq(a, None).any()
    assert 2 in a and 5 not in a


def test_new_sizes_and_numbers_compile_nothing(device):
    def compute(rows, columns):
        a = wg.ones((rows, columns))
        a += a[:, :1] * columns
        return a[wg.arange(rows - 1)].to_list() == [[1 + columns] * columns] * (rows - 1)

    assert compute(3, 4)
    compiled = walks._compile.cache_info().misses
    assert compute(50, 7) and compute(9, 1025)
    assert walks._compile.cache_info().misses == compiled


def test_operations_can_be_captured(device):
    a, order = wg.array([1, 2, 3]), wg.array([2, 0, 1], "i32")
    with wg.capture() as graph:
        a[order] = a * a.max() - a @ a
        a[a < -10] = 0
    graph.replay()
    assert a.to_list() == [-8, -5, 0]


def test_addresses_of_64_bits(device, monkeypatch):
    monkeypatch.setattr(walks, "_NARROW", 0)
    host = np.arange(11 * 13 * 2, dtype=np.int16).reshape(11, 13, 2)
    a = wg.array(host)
    for each in (host, a):
        each[[3, -1, 3]] = each[[1, 2, 5], ::-1] - each[0, :, :1]
    same(a, host)
