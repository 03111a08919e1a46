"""A kernel sees the value that running its file would give a constant, or is refused."""

import contextlib
import math
import sys
import types

import numpy as np
import pytest

import wave_gpu as wg

KERNEL = "\n@wg.kernel\ndef k(out: wg.i32[:]):\n    out[0] = T[-1]\n"
LIST, ARRAY = "T = [1, 2]\n", "T = np.array([1, 2])\n"
ROWS = "M = np.array([[1, 2], [3, 4]])\nT = M[0]\n"
ZERO = "def zero(values):\n    values[-1] = 0\n"
ANY_TABLE = [
    "T[1] += 1",
    "U = T\nU[1] = 0",
    "U = V = T\nV[1] = 0",
    "U, n = T, 3\nU[1] = 0",
    "U = T if len(T) else None\nU[1] = 0",
    "(U := T)[1] = 0",
    "pair = (T, 1)\npair[0][1] = 0",
    "first, *rest = 0, T\nrest[0][1] = 0",
    "tables = {'a': T}\ntables['a'][1] = 0",
    "tables = []\ntables.append(T)\ntables[0][1] = 0",
    "tables = []\ntables += [T]\ntables[0][1] = 0",
    "for each in [T]:\n    each[1] = 0",
    "for i, each in enumerate([T]):\n    each[1] = 0",
    "[each.__setitem__(1, 0) for each in (T,)]",
    "U = [0, 0]\nfor _ in range(2):\n    U[1] = 0\n    U = T",
    "for i in range(2):\n    T[i] = 0",
    "U = T\nU *= 2\nU[-1] += 1",
    ZERO + "zero(T)",
    ZERO + "zero(values=T)",
    ZERO + "zero(*[T])",
    ZERO + "list(map(zero, [T]))",
    ZERO + "min([T], key=zero)",
    ZERO + "def outer(x):\n    zero(x)\nouter(T)",
    "def setup():\n    T[1] = 0\nsetup()",
    "def setup(values=T):\n    values[1] = 0\nsetup()",
    "def table():\n    return T\ntable()[1] = 0",
    "def table():\n    return T\nget = table\nget()[1] = 0",
    "def tables():\n    yield T\nnext(tables())[1] = 0",
    "def outer():\n    def inner():\n        T[1] = 0\n    inner()\nouter()",
    "def keep():\n    global U\n    U = T\nkeep()\nU[1] = 0",
    "(lambda: T)()[1] = 0",
    "class Holder:\n    table = T\nHolder.table[1] = 0",
    "class Setter:\n    def __init__(self):\n        T[1] = 0\nSetter()",
    "from collections import namedtuple\nPair = namedtuple('Pair', 'a b')\nPair(T, 1).a[1] = 0",
    "put = T.__setitem__\nput(1, 0)",
    "import operator\noperator.setitem(T, 1, 0)",
    "import random\nrandom.Random(1).shuffle(T)",
    ZERO + "len = zero\nlen(T)",
    "globals()['T'][1] = 0",
    "exec('T[1] = 0')",
]
CHANGES = [
    *(start + change for start in (LIST, ARRAY) for change in ANY_TABLE),
    *(LIST + each for each in ("T.append(3)", "del T[1]", "S = T.pop()", "list.reverse(T)", "T += [3]")),
    LIST + "U = T\nU += [3]",
    LIST + "import heapq\nheapq.heappush(T, 5)",
    "def setup():\n    T.append(3)\n" + LIST + "setup()",
    "S = [1]\nT = S * 2\nT.append(3)",
    "S = [1]\nS.append(2)\nT = (len(S),)",
    "S = [1]\nT = (S.append(2), len(S))",
    "S = [[1, 2]]\nT = S[0]\nS[:][0].append(3)",
    "S = [[1, 2]]\nT = S[0]\nS.copy()[0].append(3)",
    "def make():\n    return np.array((1, 2))\nT = make()\nT.fill(0)",
    *(
        ARRAY + each
        for each in (
            "T.fill(0)",
            "T[::-1][0] = 0",
            "V = T[1:]\nV += 1",
            "T.reshape(1, 2)[0, 1] = 0",
            "T.flat[1] = 0",
            "V = T.T\nV += 1",
            "V = T[None]\nV += 1",
            "part = slice(1, 2)\nV = T[part]\nV += 1",
            "np.asarray(T)[1] = 0",
            "V = np.array(T, copy=False)\nV += 1",
            "V = T.astype(np.int64, copy=False)\nV += 1",
            "np.multiply(T, 2, out=T)",
            "np.negative(T, T)",
            "np.add(T, T, T)",
            "T.cumsum(out=T)",
            "np.copyto(T, 0)",
            "np.add.at(T, 1, 1)",
            "memoryview(T)[1] = 0",
            "@wg.kernel\ndef bump(a: wg.i64[:]):\n    a[1] += 1\nbump[1, 1](T)",
            "@wg.kernel\ndef bump(a: wg.i64[:]):\n    wg.atomic_add(a, 1, 1)\nbump(T)",
        )
    ),
    ROWS + "M[0, 1] = 0",
    ROWS + "for row in M:\n    row *= 2",
    ROWS + "V = M[:, 1]\nV *= 2",
    ROWS + "list(M)[0].fill(0)",
    *(
        f"N = 2\n{change}\nT = (N,)"
        for change in (
            "def setup():\n    global N\n    N = 3\nsetup()",
            "class Setup:\n    global N\n    N = 3",
            "if len('a'):\n    N = 3",
            "for N in range(4):\n    pass",
            "S = (N := 3)",
            "[0 for _ in 'a' if (N := 3)]",
            "S = [N] = [3]",
            "match 3:\n    case N:\n        pass",
            "if True:\n    from signal import SIGKILL as N",
            "from settings import *",
            "import sys\nsetattr(sys.modules[__name__], 'N', 3)",
            "vars()['N'] = 3",
        )
    ),
    "N = 3\ndef get():\n    return N\nT = (get(),)\nN = 2",
    "e = 1\nfrom math import *\nT = (int(e),)",
    "def get(x=2):\n    return x\nget.__defaults__ = (3,)\nT = (get(),)",
    "def get():\n    return 2\ndef setup():\n    global get\n    get = lambda: 3\nsetup()\nT = (get(),)",
]
HARMLESS = [
    "S, T = [1], [2]\nS, T = T, S",
    "S = (1,)\nS = T = S + (S[-1] + 1,)",
    "S, (U, T) = V = 1, (2, [3])",
    "T = [1]\nT.append(2)\nT = [3]",
    "S = [1]\nT = (len(S),)\nprint(T)\nS.append(2)",
    "N, T = 3, [1]\nimport os\nos.strerror(N)",
    "T = (1, 2)\nimport random\nrandom.choice(T)\nU = T\nU += (3,)",
    "T = [1, 2]\nU = T[:]\nU.append(3)",
    "S = [(1, 2)]\nT = S[0]\nimport random\nrandom.choice(S[0])",
    "N = 2\ndef show():\n    global N\n    print(N)\nT = (N,)",
    "N = 1\nN = 2\ndef get(x):\n    return N + x\nT = (get(1),)\nx = 5",
    ARRAY + "T.flags.writeable = False\nS = np.sort(T)\nprint(T.tolist())",
    ARRAY + "U = T * 2\nU += T\nV = T.copy()\nV[0] = T.sum() + T.shape[0]\nnp.multiply(T, 2, out=U)",
    ARRAY + "@wg.kernel\ndef copy(a: wg.i64[:], b: wg.i64[:]):\n    b[0] = a[0]\ncopy(T, wg.array(T), size=1)",
    ROWS + "total = M[0, 1]\ntotal += M[1][1]",
    *(
        start + use
        for start in (LIST, ARRAY)
        for use in (
            "print(T, len(T), sum(T), max(T), f'{T}', 1 in T)\nassert np.allclose(T, sorted(T))",
            "total = 0\nfor i, x in enumerate(T):\n    x += 1\n    total += x * T[i]",
            "U = list(T)\nU.append(3)\nV = np.array(T)\nV[0] = 0",
            "def dot(a, out):\n    for i in range(len(a)):\n        out[i] = a[i] * T[i]\ndot(T, [0, 0])",
            "def fill(T):\n    T[0] = 0\nfill([0])",
            "if __name__ == '__main__':\n    import numpy as np\n    expected = np.convolve(np.ones(4), T)",
        )
    ),
]


def by_python(source, tmp_path, monkeypatch):
    (path := tmp_path / "file.py").write_text(source)
    module = types.ModuleType("file")
    vars(module).update(np=np, wg=wg, math=math)
    monkeypatch.setitem(sys.modules, "file", module)
    monkeypatch.setitem(sys.modules, "settings", types.SimpleNamespace(N=3))
    exec(compile(source, path, "exec"), vars(module))
    return module.T[-1]


def by_kernel(source, language="python"):
    out = np.zeros(1, np.int32)
    wg.compile(source, language)["k"](out)
    return out[0]


@pytest.mark.parametrize("statements", HARMLESS)
def test_a_files_constants_are_those_that_python_would_give(emulator, statements, tmp_path, monkeypatch):
    assert by_kernel(statements + KERNEL) == by_python(statements, tmp_path, monkeypatch)


@pytest.mark.parametrize("statements", CHANGES)
def test_a_constant_that_a_file_changes_is_never_used_as_it_was(emulator, statements, tmp_path, monkeypatch):
    assert by_python(statements, tmp_path, monkeypatch) is not None
    with pytest.raises(wg.CompileError, match=r"a value that (only running the file would give|the file may change)"):
        by_kernel(statements + KERNEL)


def test_a_default_is_read_when_its_function_is_called(emulator):
    with pytest.raises(wg.CompileError, match="only running the file"):
        by_kernel("T = [1]\n@kernel\ndef k(out: i32[:], table: const = T):\n    out[0] = table[0]\nT[0] = 2")


@pytest.mark.parametrize("decorator", ["", "@kernel\n"])
def test_what_only_kernels_run_is_left_to_the_type_checker(emulator, decorator):
    helpers = "M = np.array([[1, 2], [3, 4]])\ndef apply(f, row):\n    return f(row)\n"
    assert by_kernel(f"{helpers}{decorator}def k(out: i32[:]):\n    out[0] = apply(sum, M.T[1])") == 6
    with pytest.raises(wg.CompileError):
        by_kernel(f"{helpers}{decorator}def k(out: i32[:]):\n    M[0, 0] = 5")


def test_a_long_chain_of_aliases_is_followed_or_refused(emulator):
    chain = "".join(f"def f{n + 1}(x):\n    f{n}(x)\n" for n in range(100))
    with pytest.raises(wg.CompileError, match="only running the file"):
        by_kernel(f"{LIST}def f0(x):\n    x[1] = 0\n{chain}f100(T){KERNEL}")


@pytest.mark.parametrize("name", ["i8", "u8", "f16"])
def test_numpys_count_of_bytes_is_not_read_as_bits(emulator, name):
    with pytest.raises(wg.CompileError, match="counts bytes"):
        by_kernel(f"T = np.array([1, 300], '{name}'){KERNEL}")


@pytest.mark.parametrize(
    "header",
    [
        "from wave import kernel, i32, thread_id\n@kernel",
        "from wave import *\n@kernel(threads=64)",
        "import wave\n@wave.kernel",
    ],
)
def test_the_originals_import_marks_a_kernel(emulator, header):
    source = f"def unused(a):\n    pass\n{header}\ndef k(out: i32[:]):\n    out[thread_id()] = 7"
    assert (list(wg.compile(source)), by_kernel(source)) == (["k"], 7)


SCRIPT = "const T{} = [1, 2];\n{}\n/** @kernel */ function k(out: i32[]) {{ out[0] = T[1]; }}"


@pytest.mark.parametrize("declared", ["", ": i32[]"])
@pytest.mark.parametrize(
    ("code", "changes"),
    [
        ("export function setup() { T[1] = 0; }", True),
        ("export function setup() { T[1]++; }", True),
        ("export function setup() { T.fill(0); }", True),
        ("const U = T; export function setup() { const v = U; v[1] = 0; }", True),
        ("function zero(a: i32[]): i32 { a[1] = 0; return 0; } const done = zero(T);", True),
        ("function table() { return T; } export function setup() { table()[1] = 0; }", True),
        ("const ALL = [T]; export function setup() { for (const each of ALL) each[1] = 0; }", True),
        ("export function scale(a: i32[]) { for (let i = 0; i < T.length; i++) a[i] *= T[i]; }", False),
        ("function last(a: i32[]): i32 { return a[1]; } export const LAST = last(T);", False),
    ],
)
def test_typescripts_arrays(emulator, declared, code, changes):
    with pytest.raises(wg.CompileError, match="may change") if changes else contextlib.nullcontext():
        assert by_kernel(SCRIPT.format(declared, code), "typescript") == 2


@pytest.mark.parametrize("code", ["T[1] = 0;", "T.fill(0);", "let u = &mut T;"])
def test_rusts_constants_cannot_be_changed(code):
    with pytest.raises(wg.CompileError, match="cannot be changed"):
        wg.compile(f"const T: [i32; 2] = [1, 2]; fn setup() {{ {code} }} #[kernel] fn k(a: &[i32]) {{}}", "rust")
