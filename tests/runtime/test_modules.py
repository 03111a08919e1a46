"""Compiling, saving, loading and pickling."""

import json
import pickle
import subprocess
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

import wave_gpu as wg

CORPUS = Path(__file__).parents[1] / "corpus"

SOURCE = """
import wave_gpu as wg

@wg.kernel
def fill(out: wg.f32[:], value: wg.f32):
    out[wg.thread_id()] = value

@wg.kernel(threads=32)
def double(a: wg.f32[:]):
    a[wg.thread_id()] *= 2
"""


class Line(NamedTuple):
    slope: float
    intercept: float


@wg.kernel
def evaluate(out, power: wg.const, line, dtype: wg.const = wg.f32):
    i = wg.thread_id()
    out[i] = dtype(line.slope * i**power + line.intercept)


def test_a_saved_module_takes_other_lengths(device, tmp_path):
    module = evaluate.compile(wg.zeros(1), 2, Line(0.0, 0.0))
    module.save(tmp_path / "k.wbin")
    data = module.to_bytes()
    assert (tmp_path / "k.wbin").read_bytes() == data
    for source in (tmp_path / "k.wbin", str(tmp_path / "k.wbin"), data, bytearray(data), memoryview(data)):
        out = wg.zeros(300)
        wg.load(source)["evaluate"](out, 2, Line(2.0, 1.0), size=299)
        assert out.to_list() == [2 * i**2 + 1 for i in range(299)] + [0]


def test_a_module_never_takes_another_table_or_function_in_silence(device):
    def double(x):
        return 2 * x

    @wg.kernel
    def look_up(out, table: wg.const, function: wg.const):
        out[wg.thread_id()] = function(table[wg.thread_id()])

    out, table = np.zeros(3, np.int32), np.arange(3, dtype=np.int32)
    saved = wg.load(look_up.compile(out, table, double).to_bytes())["look_up"]
    saved(out, table=table.copy())
    assert out.tolist() == [0, 2, 4]
    with pytest.raises(ValueError, match="'table'"):
        saved(out, table=table + 1)
    with pytest.raises(ValueError, match=r"'function'.*leave it out"):
        saved(out, table, lambda x: x)


def test_constants_may_be_repeated_or_left_out(device):
    kernel = evaluate.compile(np.zeros(1), 2, Line(0.0, 0.0))["evaluate"]
    assert kernel.parameters == ("out", "power", "line", "dtype")
    for launch in (
        lambda out: kernel(out, 2, Line(1, 1), wg.f32),
        lambda out: kernel(out, (1, 1)),
        lambda out: kernel(out, line=(1, 1), power=2),
        lambda out: kernel[1, 3](line=(1, 1), out=out),
    ):
        launch(out := np.zeros(3))
        assert out.tolist() == [1, 2, 5]
    for arguments, error, name in [
        ((out, 3, (1, 1)), ValueError, "power"),
        ((out, 2, (1, 1), wg.f16), ValueError, "dtype"),
        ((out, 2, 1.0), TypeError, "line"),
        ((out,), TypeError, "line"),
        ((wg.zeros(3), (1, 1)), TypeError, "out"),
        (([0.0], (1, 1)), TypeError, "out"),
    ]:
        with pytest.raises(error, match=f"'{name}"):
            kernel(*arguments)


def test_source_with_several_kernels(device):
    module, a = wg.compile(SOURCE), wg.zeros(40)
    module["fill"](a, 1.5)
    module["double"](a)
    assert (list(module), a.to_list()) == (["fill", "double"], [3] * 40)
    assert "triple" not in module
    with pytest.raises(KeyError, match=r"triple.*fill"):
        module["triple"]


def test_the_disassembly_assembles_to_the_same_bytes():
    module = wg.compile(SOURCE, bounds_check=False)
    assert wg.compile(module.disassemble(), lang="asm") == module != wg.compile(SOURCE)


def test_the_translation_is_accepted_by_ptxas(ptxas, tmp_path):
    (tmp_path / "k.ptx").write_text(wg.compile(SOURCE).translate("ptx"))
    subprocess.run([ptxas, "-arch=sm_75", "k.ptx", "-o", "k.cubin"], cwd=tmp_path, check=True)


def test_a_binary_of_the_original_toolchain(device):
    (axpy,) = wg.load(CORPUS / "cc_python_axpy.wbin").values()
    x, y, out = np.arange(300, dtype=np.float32), wg.ones(300), wg.zeros(300)
    axpy(x, y, out, 300)
    np.testing.assert_array_equal(out, 2 * x + 1)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: wg.load(b""), wg.FormatError, "."),
        (lambda: wg.load(wg.compile(SOURCE).to_bytes()[:-1]), wg.FormatError, "."),
        (lambda: wg.load(__file__), wg.FormatError, "."),
        (lambda: wg.load("absent.wbin"), FileNotFoundError, "absent.wbin"),
        (lambda: wg.load(7), TypeError, "int"),
        (lambda: wg.compile(SOURCE).save("absent/k.wbin"), FileNotFoundError, "absent"),
        (lambda: wg.compile(SOURCE).translate("glsl"), ValueError, "glsl"),
        (lambda: wg.compile(SOURCE, lang="cobol"), ValueError, "cobol"),
        (lambda: wg.compile(evaluate), TypeError, "text"),
        (lambda: wg.compile("def k(a):\n    a[0] = 1\n", filename="k.py"), wg.CompileError, "k.py:1"),
    ],
)
def test_refusals(call, error, words):
    with pytest.raises(error, match=words):
        call()


def test_an_importable_kernel_pickles_by_name():
    assert pickle.loads(pickle.dumps(evaluate)) is evaluate


def test_other_things_pickle_into_a_process_that_lacks_their_source(device, python, tmp_path):
    table = np.array([10, 20, 30])

    def look_up(i):
        return table[i]

    @wg.kernel(threads=3)
    def local(out, offset=1):
        out[wg.thread_id()] = look_up(wg.thread_id()) + offset

    module = wg.compile(SOURCE)
    (tmp_path / "sent").write_bytes(pickle.dumps((local, module, module["double"], wg.zeros(3))))
    done = python("""
        import json, pickle
        local, module, double, a = pickle.load(open("sent", "rb"))
        local[1](a)
        module["fill"](a[:1], 4)
        double(a)
        print(json.dumps(a.to_list()))
    """)
    assert json.loads(done.stdout) == [8, 42, 62]


def test_in_source_a_bare_type_on_an_indexed_parameter_names_its_elements(device):
    module = wg.compile(
        "def scale(a: f32, b: i32, out: f64, n: u32):\n"
        "    i = thread_id()\n"
        "    if i < n:\n"
        "        out[i, 0] = a[1:][i] * b[i][1]\n"
    )
    out = np.zeros((2, 1))
    module["scale"](np.float32([0, 2, 3]), np.int32([[0, 5], [0, 7]]), out, 2)
    assert out.tolist() == [[10], [21]]


def test_numbas_spelling_of_a_contiguous_axis():
    assert wg.f32[:, ::1] == wg.f32[:, :]


@pytest.mark.parametrize(
    ("compiled", "other"), [(1, "1"), ("None", None), (None, "None"), (np.int32(2), 2.7), (np.uint8(255), 300.0)]
)
def test_a_value_that_only_looks_like_the_one_compiled_in_is_refused(compiled, other):
    @wg.kernel
    def mark(out, unused: wg.const):
        out[0] = 1

    out = np.zeros(1, np.int32)
    saved = mark.compile(out, compiled)["mark"]
    with pytest.raises(ValueError, match="was compiled in"):
        saved(out, other)
    saved(out, compiled)
    assert out[0] == 1
