"""Kernels are compiled from the source that Python is running, wherever it came from."""

from __future__ import annotations

import functools
import importlib.util
import os
import pickle
import textwrap
from math import sqrt as root
from types import SimpleNamespace

import numpy as np
import pytest

import wave_gpu as other_name
import wave_gpu as wg
from wave_gpu import f16 as half, thread_id as position
from wave_gpu.random import uniform

PROGRAM = """import wave_gpu as wg
def answer():
    return 42

@wg.kernel
def k(out):
    out[0] = answer()

out = wg.zeros(1)
k(out)
print("result", out[0])
"""

K = 5


def result(kernel, *arguments):
    out = np.zeros(1)
    kernel(out, *arguments)
    return out[0]


@wg.kernel
def call(out, function: wg.const):
    out[0] = function()


def imported(path, text):
    path.write_text(textwrap.dedent(text))
    specification = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(module)
    return module


def test_python_dash_c(device, python):
    assert python(None, "-c", PROGRAM).stdout == "result 42.0\n"


def test_a_script_on_standard_input(emulator, python, tmp_path):
    (tmp_path / "input").write_text(PROGRAM)
    with open(tmp_path / "input") as file:
        assert python(None, "-", stdin=file).stdout == "result 42.0\n"


def test_the_repl(device, python):
    pytest.importorskip("readline")
    terminal, child = pytest.importorskip("pty").openpty()
    os.write(terminal, f"{PROGRAM}exit()\n".encode())
    script = f"import os, sys; os.dup2({child}, 0); os.dup2({child}, 1); os.execl(sys.executable, sys.executable, '-q')"
    python(script, pass_fds=[child], env={"TERM": "dumb", "HOME": "."})
    os.close(child)
    assert b"result 42.0" in b"".join(iter(functools.partial(read_or_end, terminal), b""))
    os.close(terminal)


def read_or_end(descriptor):
    try:
        return os.read(descriptor, 4096)
    except OSError:
        return b""


def test_notebook_cells_that_are_run_again(device, python):
    pytest.importorskip("IPython")
    cells = [PROGRAM, "def answer():\n    return 43\nk(out)\nprint('result', out[0])"]
    cells.append("%%time\n" + PROGRAM.replace("42", "44"))
    script = f"""
        from IPython.core.interactiveshell import InteractiveShell
        for cell in {cells!r}:
            InteractiveShell.instance().run_cell(cell, store_history=True).raise_error()
    """
    lines = python(script, env={"IPYTHONDIR": "."}).stdout.splitlines()
    assert lines[:3] == ["result 42.0", "result 43.0", "result 44.0"]


def test_exec_of_text_that_is_still_in_a_variable(device, capsys):
    for answer in ("42", "43"):
        text = PROGRAM.replace("42", answer)
        exec(text, {})
    assert capsys.readouterr().out == "result 42.0\nresult 43.0\n"


def test_lost_source_points_to_compile(emulator):
    with pytest.raises(wg.CompileError, match=r"source of `k`[\s\S]*wave_gpu\.compile"):
        exec(PROGRAM.replace("answer()\n", "7\n"), {})


def test_an_edit_after_a_kernel_is_defined_does_not_reach_it(emulator, tmp_path):
    text = PROGRAM.partition("out = ")[0]
    module = imported(tmp_path / "edited.py", text)
    (tmp_path / "edited.py").write_text(text.replace("42", "43").replace("out[0] =", "out[0] -="))
    assert result(module.k) == 42


def test_an_edited_helper_is_refused_and_a_moved_one_is_found(emulator, tmp_path):
    text = "def edited():\n    return 1\n\ndef moved():\n    return 2\n"
    helpers = imported(tmp_path / "helpers.py", text)
    (tmp_path / "helpers.py").write_text("# A new line.\n" + text.replace("1", "1.0"))
    assert result(call, helpers.moved) == 2
    with pytest.raises(wg.CompileError, match=r"helpers\.py has changed since `edited`"):
        result(call, helpers.edited)


def test_awkward_layouts(emulator, tmp_path):
    text = (
        "from collections import namedtuple\nimport wave_gpu as wg\nfrom enum import IntEnum as é\n"
        "class Holder:\n\t@staticmethod\n\t@wg.kernel\n\tdef k(out,\nscale=2):\n"
        '\t\t"""A docstring\ndef k(out): at the margin"""\n# A comment at the margin.\n'
        "\t\tout[0] = (scale *\n21)\n\t\t# The end.\n"
        "def one_line(out): out[0] = 7"
    )
    (tmp_path / "awkward.py").write_text(text)
    module = imported(tmp_path / "awkward.py", text)
    assert (result(module.Holder().k), result(wg.kernel(module.one_line))) == (42, 7)


def test_each_of_several_lambdas_on_a_line(emulator):
    functions = [lambda: 1, lambda: 1.5, lambda k=K: np.float32(k) * 2, (lambda x: lambda: x)(7)]
    assert [result(call, function) for function in functions] == [1, 1.5, 10, 7]


def test_names_under_any_alias(device):
    space = SimpleNamespace(gpu=other_name, maths=np)

    @other_name.kernel
    def aliased(out):
        same = uniform(1, 2) == space.gpu.random.uniform(1, 2)
        out[position()] = root(16) + half(0.1) + space.maths.abs(-2) + np.int8(same) + other_name.thread_id()

    assert result(aliased) == 4 + np.float16(0.1) + 2 + 1


def test_annotations_kept_as_text_may_name_enclosing_variables(emulator):
    def make(element):
        @wg.kernel
        def typed(out: wg.f64[:], value: element, count: wg.const = 1):
            out[0] = value * wg.private(count, wg.f32).shape[0]

        return typed

    assert [result(make(element), 0.1) for element in (wg.f16, wg.f64)] == [float(np.float16(0.1)), 0.1]


def test_decorated_functions(device):
    def forwarding(function):
        @functools.wraps(function)
        def wrapper(*args, **kwargs):
            return function(*args, **kwargs)

        return wrapper

    def doubling(function):
        @functools.wraps(function)
        def wrapper(x):
            return 2 * function(x)

        return wrapper

    @functools.cache
    @doubling
    @forwarding
    def successor(x):
        return x + 1

    @wg.kernel
    @forwarding
    def decorated(out):
        """Its own words."""
        out[0] = successor(3)

    assert result(decorated) == 8
    assert (decorated.__name__, decorated.__doc__) == ("decorated", "Its own words.")


def test_a_wrapper_that_does_more_is_not_dropped(emulator):
    def inner(out):
        out[0] = 1

    @functools.wraps(inner)
    def twice(*args):
        inner(*args)
        inner(*args)

    with pytest.raises(wg.CompileError, match=r"\*args"):
        result(wg.kernel(twice))


class Filter:
    def __init__(self, gain):
        self.gain = gain

    @property
    def twice(self):
        return self.gain * 2.0

    def amplify(self, x):
        return x * self.gain

    @wg.kernel
    def run(self, out, x):
        out[0] = self.amplify(x) + self.twice

    def make(self):
        @wg.kernel
        def inner(out):
            out[0] = self.gain

        return inner


def test_methods_read_their_own_instance(device):
    first, second = Filter(2), Filter(3)
    inner = first.make()
    assert [result(first.run, 10), result(second.run, 10), result(inner)] == [24, 36, 2]
    first.gain = 4
    twin = pickle.loads(pickle.dumps(first))
    twin.gain = 5
    assert [result(first.run, 10), result(twin.run, 10), result(inner)] == [48, 60, 4]


def test_a_changed_global_or_helper_is_noticed(device, monkeypatch, tmp_path):
    library = imported(tmp_path / "first.py", "def f(x, step=1):\n    return x + step\n")

    @wg.kernel
    def apply(out):
        out[0] = library.f(K)

    assert result(apply) == 6
    monkeypatch.setitem(globals(), "K", 10)
    assert result(apply) == 11
    library.f.__defaults__ = (3,)
    assert result(apply) == 13
    library.f = imported(tmp_path / "second.py", "def f(x):\n    return x + 2\n").f
    assert result(apply) == 12
    library.f.__code__ = (lambda x: x + 4).__code__
    assert result(apply) == 14


def test_a_changed_cell_list_or_table_is_noticed(device):
    offset, weights, table = 1, [10, [100]], np.array([1000, 0])

    @wg.kernel
    def total(out, i):
        out[0] = offset + weights[0] + weights[1][0] + table[i]

    results = [result(total, 0)]
    offset = 2
    results.append(result(total, 0))
    weights[1][0] = 200
    results.append(result(total, 0))
    table[0] = 2000
    assert [*results, result(total, 0)] == [1111, 1112, 1212, 2212]


def test_a_name_that_comes_to_hide_a_builtin_is_noticed(emulator, monkeypatch):
    @wg.kernel
    def size(out):
        out[0] = abs(-3)

    assert result(size) == 3
    monkeypatch.setitem(globals(), "abs", lambda x: x * x)
    assert result(size) == 9


def test_nothing_is_compiled_again_while_nothing_changes(emulator):
    table, holder, out = np.arange(3), Filter(2), np.zeros(1)

    @wg.kernel
    def steady(out, n: wg.const):
        out[0] = table.T[1] + table.shape[0] + holder.amplify(holder.twice) + K + n[0]

    assert steady.compile(out, (1000, "a")) is steady.compile(out, (int("1000"), "a"))


def test_a_chain_of_helpers_past_the_limit_is_refused(emulator, tmp_path):
    text = "".join(f"def f{n}():\n    return f{n + 1}()\n" for n in range(400)) + "def f400():\n    return 7\n"
    chain = imported(tmp_path / "chain.py", text)
    assert result(call, chain.f390) == 7
    with pytest.raises(wg.CompileError, match="calls"):
        result(call, chain.f0)


def test_a_constant_read_through_a_property_that_makes_a_new_array(device):
    class Model:
        length = 2

        @property
        def weights(self):
            return wg.zeros(self.length)

    model, out = Model(), wg.zeros(1)

    @wg.kernel
    def measure(out):
        out[0] = model.weights.size

    for model.length in (2, 2, 3):
        measure(out)
        assert out[0] == model.length


def test_a_list_of_repeated_rows_counts_every_item(emulator):
    cube = [[[0] * 1000] * 1000] * 1000

    @wg.kernel
    def corner(out):
        out[0] = cube[0][0][0]

    with pytest.raises(wg.CompileError, match="too long or too deeply nested"):
        corner(np.zeros(1))


def test_a_change_is_noticed_however_deep_it_lies(emulator):
    class Settings:
        rows = ([[1, 2]],)
        single = property(lambda self: np.float32(self.number))

    def scaled(x, *, by=1):
        return x * by

    settings, table = Settings(), np.ones((512, 512), np.float32)
    settings.number, settings.inner, column = 0.0, Settings(), table[:, -1]

    @wg.kernel
    def read(out, given: wg.const):
        out[0], out[1], out[2] = table[511, 511], column[7], settings.inner.rows[0][0][1]
        out[3], out[4], out[5] = scaled(1), wg.copysign(1.0, settings.single), given[0][0]

    out, given, expected = np.zeros(6), [[1]], [1, 1, 2, 1, 1, 1]
    for at, value, change in [
        (0, 3, lambda: table.__setitem__((511, 511), 3)),
        (1, 4, lambda: table.__setitem__((7, 511), 4)),
        (2, 5, lambda: Settings.rows[0][0].__setitem__(1, 5)),
        (2, 6, lambda: setattr(settings.inner, "rows", ([[0, 6]],))),
        (3, 7, lambda: scaled.__kwdefaults__.update(by=7)),
        (4, -1, lambda: setattr(settings, "number", -0.0)),
        (5, 8, lambda: given[0].__setitem__(0, 8)),
    ]:
        read(out, given, size=1)
        change()
        expected[at] = value
        read(out, given, size=1)
        assert out.tolist() == expected
