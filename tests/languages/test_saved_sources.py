"""Source as editors save it works as clean source does: as text, through the commands, and under a decorator."""

import re
from pathlib import Path

import numpy as np
import pytest

import wave_gpu as wg
from wave_gpu import _native

# Each doubles `values` into `out`. NOTE stands for a comment's words.
SOURCES = {
    "py": """\
# NOTE
import wave_gpu as wg

@wg.kernel
def twice(values: wg.i32[:], out: wg.i32[:]):
    \"\"\"NOTE\"\"\"
    item = wg.thread_id()  # NOTE
    if item < len(out):
        out[item] = values[item] \\
            * 2
""",
    "rs": """\
// NOTE
#[kernel]
fn twice(values: &[i32], out: &mut [i32]) {
    /* NOTE */ let item = thread_id(); // NOTE
    out[item] = values[item] * 2;
}
""",
    "cpp": """\
// NOTE
#define FACTOR \\
    2
__global__ void twice(const int* values, int* out) {
    /* NOTE */ int item = blockIdx.x * blockDim.x + threadIdx.x; // NOTE
    out[item] = values[item] * FACTOR;
}
""",
    "ts": """\
// NOTE
/** @kernel threads=64
 * NOTE
 */
export function twice(values: readonly i32[], out: i32[]): void {
    /* NOTE */ const item = threadId() // NOTE
    out[item] = values[item] * 2
}
""",
    "wave": """\
; NOTE
.kernel twice
.param values, i32[:]
.param out, i32[:]
    global_id r0, 0 ; NOTE
    load r1, values, r0
    iadd r1, r1, r1
    store out, r0, r1
.end
""",
    "tiles.wave": """\
; NOTE
.kernel twice
.param values, i32[:]
.param out, i32[:]
.tiles
.axis N, 4, 4
    %item: i32[N] = tile_load values[N(0)] ; NOTE
    %sum: i32[N] = iadd %item, %item
    tile_store out[N(0)], %sum
.end
""",
}
TILE_LANGUAGE = """\
# NOTE
import wave_gpu.lang as wl

@wl.wave
def twice(values: wl.Memory[wl.sym.item, wl.i32], out: wl.Memory[wl.sym.item, wl.i32]):
    item = wl.read(values)  # NOTE
    wl.write(wl.elementwise(lambda values: values * 2, item), out)
"""
LANGUAGES = {"py": "python", "rs": "rust", "cpp": "cpp", "ts": "typescript", "wave": "asm", "tiles.wave": "asm"}
NAMES = {"twice": "удвоить", "values": "größe", "out": "結果", "item": "índice"}
CHANGES = {
    "clean": lambda text: text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "mixed endings": lambda text: text.replace("\n", "\r\n", 6),
    "byte-order mark": lambda text: "\ufeff" + text,
    "tabs": lambda text: text.replace("    ", "\t").replace(", ", ",\t"),
    "trailing blanks": lambda text: re.sub(r"(?<!\\)\n", " \t\n", text) + "\n\n  ",
    "no final newline": str.rstrip,
    "comments": lambda text: text.replace("NOTE", "naïve “π” ≈ 3, 中文 🌊\u00a0\x0c\x85it's"),
    "names": lambda text: re.sub(r"\w+", lambda word: NAMES.get(word[0], word[0]), text),
}
VALUES, DOUBLED = [1, 2, 3, 4], [2, 4, 6, 8]


def all_at_once(text):
    for name in ("comments", "names", "tabs", "no final newline", "crlf", "byte-order mark"):
        text = CHANGES[name](text)
    return text


CHANGES["all at once"] = all_at_once
each_change = pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)


def doubled_by(kernel):
    out = np.zeros(4, np.int32)
    kernel(np.int32(VALUES), out)
    return out.tolist()


def saved(folder, suffix, data):
    path = Path(folder, "my kernels", f"première version.{suffix}")
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(data)
    return path


@each_change
@pytest.mark.parametrize("suffix", SOURCES)
def test_as_text(device, suffix, change):
    [(name, kernel)] = wg.compile(change(SOURCES[suffix]), LANGUAGES[suffix]).items()
    assert name == change("twice").strip("\ufeff \t\n")
    assert doubled_by(kernel) == DOUBLED


@pytest.mark.parametrize(
    ("change", "encoding"),
    [*((name, "utf-8") for name in CHANGES), ("all at once", "utf-16-le"), ("all at once", "utf-16-be")],
)
@pytest.mark.parametrize("suffix", SOURCES)
def test_through_the_commands(emulator, suffix, change, encoding, tmp_path, capfd):
    def run(tool, *arguments):
        assert _native.run_tool(tool, list(map(str, arguments))) == 0, capfd.readouterr().err

    text = CHANGES[change](SOURCES[suffix])
    source = saved(tmp_path, suffix, text.encode(encoding))
    binary, listing, again = (source.with_name(f"résultat {name}") for name in ("1.wbin", "2.wave", "2.wbin"))
    run("wave-asm" if LANGUAGES[suffix] == "asm" else "wave-compiler", source, "-o", binary)
    run("wave-dis", binary, "-o", listing)
    run("wave-asm", listing)
    assert again.read_bytes() == binary.read_bytes()

    values, out = (name if name in text else NAMES[name] for name in ("values", "out"))
    run("wave-emu", binary, "--param", f"{values}=1,2,3,4", "--param", f"{out}=zeros:4", "--dump", out)
    assert capfd.readouterr().out.split() == list(map(str, DOUBLED))
    for tool in ("wave-ptx", "wave-hip", "wave-metal", "wave-sycl", "wave-spirv"):
        run(tool, binary, "-o", source.with_name(f"résultat de {tool}"))


def imported(path):
    scope = {"__name__": "saved", "__file__": str(path)}
    exec(compile(path.read_bytes(), path, "exec"), scope)
    return scope


@each_change
@pytest.mark.parametrize("source", [SOURCES["py"], TILE_LANGUAGE], ids=["threads", "tiles"])
def test_under_a_decorator(device, source, change, tmp_path):
    scope = imported(saved(tmp_path, "py", change(source).encode()))
    assert doubled_by(scope.get("twice") or scope[NAMES["twice"]]) == DOUBLED


def test_a_declared_encoding_under_a_decorator(emulator, tmp_path):
    source = "# coding: cp1252\n" + SOURCES["py"].replace("NOTE", "café").replace("values", "größe")
    assert doubled_by(imported(saved(tmp_path, "py", source.encode("cp1252")))["twice"]) == DOUBLED


@pytest.mark.parametrize("name", ["µ", "e\u0301", "ﬁrst"], ids=["micro", "combining", "ligature"])
def test_names_that_python_normalises(emulator, name, tmp_path):
    source = SOURCES["py"].replace("twice", name).replace("values", f"{name}_in")
    [kernel] = [each for each in imported(saved(tmp_path, "py", source.encode())).values() if type(each) is wg.Kernel]
    assert doubled_by(kernel) == DOUBLED


@each_change
@pytest.mark.parametrize("suffix", SOURCES)
def test_a_mistake_keeps_its_line(suffix, change):
    before, _, after = SOURCES[suffix].rpartition("out")
    with pytest.raises(wg.CompileError, match="missing") as raised:
        wg.compile(change(f"{before}missing{after}"), LANGUAGES[suffix])
    assert raised.value.line == before.count("\n") + 1


def build(path):
    """The exit status of the command for a source file, which writes `out.wbin` beside it."""
    tool = "wave-asm" if path.suffix == ".wave" else "wave-compiler"
    return _native.run_tool(tool, [str(path), "-o", str(path.with_name("out.wbin"))])


def test_a_comment_in_latin_1(tmp_path):
    (tmp_path / "k.cu").write_bytes("// Größe\n__global__ void k(float* a) { a[0] = 1; }".encode("latin-1"))
    assert build(tmp_path / "k.cu") == 0


@pytest.mark.parametrize(
    "note", ["Größe é".encode("cp1252"), "変数".encode("shift_jis"), "ё".encode("cp1251"), b"\xf0\x9f"], ids=repr
)
@pytest.mark.parametrize("suffix", SOURCES)
def test_any_bytes_are_harmless_in_a_comment(emulator, suffix, note, tmp_path):
    source = SOURCES[suffix].replace('"""NOTE"""', "").replace("// NOTE\n#[", "/// NOTE\n#[")
    path = saved(tmp_path, suffix, source.encode().replace(b"NOTE", note))
    assert build(path) == 0
    assert doubled_by(wg.load(path.with_name("out.wbin"))["twice"]) == DOUBLED


MESSAGES = {
    "py": '\ndef k(a: f32[:]): print("TEXT")',
    "rs": '\nfn k(a: &[f32]) { println!("TEXT"); }',
    "cpp": '\n__global__ void k(float* a) { printf("TEXT"); }',
    "ts": "\nfunction k(a: f32[]) { console.log(`TEXT`); }",
    "wave": '\n.kernel "TEXT"\n.end',
}


@pytest.mark.parametrize("word", ["TEXT", "k"], ids=["text", "name"])
@pytest.mark.parametrize("suffix", MESSAGES)
def test_an_undecodable_byte_is_an_error_anywhere_else(suffix, word, tmp_path, capfd):
    before, _, after = re.split(rf"\b({word})(?=[(\"`]|ernel )", MESSAGES[suffix], maxsplit=1)
    assert build(saved(tmp_path, suffix, f"{before}Größe{after}".encode("latin-1"))) == 1
    assert re.search(rf"\.{suffix}:2:\d+: this is not UTF-8", capfd.readouterr().err)


@pytest.mark.parametrize("suffix", MESSAGES)
def test_a_files_own_replacement_character_is_text(suffix, tmp_path):
    path = saved(tmp_path, suffix, MESSAGES[suffix].replace("TEXT", "a\ufffdb").encode())
    assert build(path) == 0
    assert "a\ufffdb".encode() in path.with_name("out.wbin").read_bytes()
