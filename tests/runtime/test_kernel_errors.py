"""What a user sees when a kernel is wrong."""

import inspect
import pickle

import numpy as np
import pytest

import wave_gpu as wg


def next_line():
    return inspect.currentframe().f_back.f_lineno + 1


@wg.kernel
def poke(table, at):
    table[at] = 1


POKE_LINE = next_line() - 4


@pytest.mark.parametrize("make", [np.zeros, wg.zeros], ids=["numpy", "wave"])
@pytest.mark.parametrize("at", [4, -1, 2**31 - 1, 2**40])
def test_a_bad_index_is_named_and_touches_nothing(device, make, at):
    around = make(12)
    with pytest.raises(IndexError) as caught:
        poke(around[4:8], at, size=1)
        wg.synchronize()
    error = caught.value
    assert isinstance(error, wg.KernelError)
    assert (error.kernel, error.file, error.line) == ("poke", "test_kernel_errors.py", POKE_LINE)
    assert (error.array, error.axis, error.index, error.extent, error.thread) == ("table", 0, at, 4, (0, 0, 0))
    for part in ("poke", f"test_kernel_errors.py:{POKE_LINE}", "'table'", f"index {at}"):
        assert part in str(error)
    poke(around[4:8], 3, size=1)
    assert around.tolist() == [0] * 7 + [1] + [0] * 4


@pytest.mark.parametrize(
    "wait",
    [
        lambda a: a.numpy(),
        lambda a: a[0],
        lambda a: wg.device().synchronize(),
        lambda a: wg.Event().record().synchronize(),
    ],
)
def test_any_wait_raises_the_error_once(device, wait):
    a = wg.zeros(2)
    with pytest.raises(wg.KernelIndexError):
        poke(a, 2)
        wait(a)
    assert a.to_list() == [0, 0]


def test_a_failed_assertion(device):
    @wg.kernel
    def require_positive(a):
        i = wg.thread_id()
        assert a[i] > 0, f"element {i} is not positive"

    with pytest.raises(AssertionError, match="element 2 is not positive") as caught:
        require_positive(np.array([1, 1, 0, 1]))
    assert isinstance(caught.value, wg.KernelError)
    assert caught.value.thread == (2, 0, 0)


def test_unsupported_syntax_is_pointed_at(device):
    @wg.kernel(
        threads=32,
    )
    def wrong(out):
        out[0] = {1, 2}.pop()

    line = next_line() - 3
    with pytest.raises(wg.CompileError) as caught:
        wrong(wg.zeros(1))
    assert (caught.value.file, caught.value.line, caught.value.column) == (__file__, line, 18)
    excerpt = [line.partition("|")[2] for line in str(caught.value).splitlines()[2:4]]
    assert excerpt == ["         out[0] = {1, 2}.pop()", "                  ^^^^^^"]


def test_a_value_that_kernels_cannot_use_is_described(emulator):
    options, elsewhere = {"a", 1}, wg.zeros(1)
    for body, words in [
        (lambda out: wg.atomic_add(out, 0, options), "`set`"),
        (lambda out: wg.atomic_add(out, 0, elsewhere[0]), "pass it as an argument"),
        (lambda out: wg.atomic_add(out, 0, wg.thread_idx()), "thread_id"),
        (lambda out: wg.atomic_add(out, 0, pickle.absent), "does not have"),
    ]:
        with pytest.raises(wg.CompileError, match=words):
            wg.kernel(body)(wg.zeros(1))


def test_every_error_pickles_with_its_details(emulator):
    for fail, kind in [
        (lambda: poke(np.zeros(1), 1), wg.KernelIndexError),
        (lambda: wg.compile("def k(a: f32[:]):\n    del a\n"), wg.CompileError),
        (lambda: wg.load(b"nonsense"), wg.FormatError),
        (lambda: wg.device("nonsense"), wg.DeviceError),
        (lambda: wg.empty(2**55), wg.OutOfMemoryError),
        (wg.thread_id, wg.WaveError),
    ]:
        with pytest.raises(wg.WaveError) as caught:
            fail()
        twin = pickle.loads(pickle.dumps(caught.value))
        assert (type(twin), str(twin), vars(twin)) == (kind, str(caught.value), vars(caught.value))


def test_print_goes_to_the_current_stdout(device, capsys):
    @wg.kernel
    def say(a):
        print("value", a[0])

    say(wg.array([1.5]))
    wg.synchronize()
    assert capsys.readouterr().out == "value 1.5\n"


def test_a_failure_to_print_is_raised(device, monkeypatch):
    class Broken:
        def write(self, text):
            raise BrokenPipeError

    with pytest.raises(BrokenPipeError), monkeypatch.context() as patch:
        patch.setattr("sys.stdout", Broken())
        wg.kernel(lambda a: print(a[0]))(np.zeros(1))
