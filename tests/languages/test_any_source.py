"""Source of any size or shape gives a kernel or an error."""

import random
import re
from pathlib import Path

import pytest
from kernel_text import evaluate

import wave_gpu as wg

ROOT = Path(__file__).parents[2]
SUFFIXES = {"rust": "rs", "cpp": "cpp", "typescript": "ts"}
FRAMES = {"rust": "fn k() { %s }", "cpp": "__global__ void k(int* a) { %s }", "typescript": "function k() { %s }"}


CHAINS = {
    "rust": ["(", "-", "1 + ", "if true {} else ", "x as A<B, ", "|a, b| ", "return ", "a = "],
    "cpp": ["(", "{", "- ", "1 + ", "if (1); else ", "*a = ", "1 ? 1 : ", "(int)", "sizeof "],
    "typescript": ["(", "- ", "1 + ", "if (1) 1, 1; else ", "a:\n", "f<A, ", "a => ", "`${", "if (1)\n", "a < (b = "],
}


@pytest.mark.parametrize(("lang", "link"), [(lang, link) for lang in CHAINS for link in CHAINS[lang]])
def test_deep_source_is_refused(lang, link):
    closers = ")" * 20_000 * (link == "(")
    with pytest.raises(wg.CompileError, match="more than"):
        wg.compile(FRAMES[lang] % (link * 20_000 + "1" + closers), lang)


@pytest.mark.parametrize(
    ("lang", "body"),
    [
        ("rust", "let x = " + "-" * 1990 + "1;"),
        ("rust", "{" * 199 + "}" * 199),
        ("rust", "let x = 1;" * 3000),
        ("rust", "let n = " + "[[1, 2]; " * 40 + "1" + "].len()" * 40 + ";"),
        ("cpp", "*a = " + "(" * 390 + "1" + ")" * 390 + ";"),
        ("cpp", "*a = 1" + " + a[0]" * 900 + ";"),
        ("typescript", "let x = " + "!" * 1990 + "1"),
        ("typescript", "let x = 1\n" + "x = 2\n" * 3000),
    ],
    ids=lambda value: value[:12],
)
def test_source_within_the_limits_compiles(lang, body):
    assert "k" in wg.compile(FRAMES[lang] % body, lang).disassemble()


@pytest.mark.parametrize("lang", [*FRAMES, "python"])
def test_chains_inside_one_another_are_counted_together(lang):
    frame = FRAMES.get(lang, "def k():\n    %s")
    with pytest.raises(wg.CompileError, match="more than 2000"):
        wg.compile(frame % ("(" * 150 + "1" + ("+1" * 800 + ")") * 150 + ";"), lang)


@pytest.mark.parametrize(("lang", "declaration"), [("rust", "let"), ("cpp", "int"), ("typescript", "let")])
def test_variables_are_limited_in_every_language(lang, declaration):
    with pytest.raises(wg.CompileError, match="more than 20000 variables"):
        wg.compile(FRAMES[lang] % "".join(f"{declaration} v{i} = 1;" for i in range(20_001)), lang)


def test_a_long_list_makes_a_shallow_tree(emulator):
    assert evaluate("typescript", f"return Math.min({'9, ' * 5000} seven, {'8, ' * 5000});", 0) == 7
    items = "1, " * 5000
    assert evaluate("rust", f"match ({items} seven) {{ ({items} 6) => 1, ({items} 7) => 2, _ => 3 }}", 0) == 2


def test_macros_cannot_grow_without_bound():
    with pytest.raises(wg.CompileError, match="macros expand to more than"):
        wg.compile("".join(f"#define A{i} A{i + 1} A{i + 1}\n" for i in range(60)) + "A0", "cpp")


@pytest.mark.parametrize("lang", SUFFIXES)
def test_damaged_source_gives_a_kernel_or_an_error(lang):
    rng, refused = random.Random(0), 0
    for path in sorted((ROOT / "examples/kernels").glob(f"*.{SUFFIXES[lang]}")):
        tokens = re.findall(r"\w+|\s+|.", path.read_text())
        for _ in range(60):
            damaged = tokens.copy()
            damaged[rng.randrange(len(tokens))] = rng.choice([*tokens, "", "é", '"', "\\", "-1", "1e999"])
            try:
                wg.compile("".join(damaged), lang, filename="damaged")
            except wg.CompileError as error:
                assert "damaged" in str(error)
                refused += 1
    assert 60 < refused < 240


@pytest.mark.parametrize("lang", SUFFIXES)
def test_the_command(lang, python, tmp_path):
    source = (ROOT / "examples/kernels" / f"vector_add.{SUFFIXES[lang]}").read_text()
    (tmp_path / "k.txt").write_text(source)
    python("from wave_gpu._tools import wave_compiler; wave_compiler()", "k.txt", "--lang", lang, "-o", "k.wbin")
    assert (tmp_path / "k.wbin").read_bytes() == wg.compile(source, lang, filename="k.txt").to_bytes()


@pytest.mark.parametrize(
    ("lang", "source"),
    [
        (
            "rust",
            "fn k(out: &mut [i32]) { let mut kept = private::<[i32; 1]>(); for i in 0..2 { "
            "let fresh = private::<[i32; 1]>(); fresh[0] = i; if i == 0 { kept = fresh; } } out[0] = kept[0]; }",
        ),
        (
            "typescript",
            "function k(out: i32[]) { let kept = new Int32Array(1); for (let i = 0; i < 2; i++) { "
            "const fresh = new Int32Array([i]); if (i == 0) kept = fresh; } out[0] = kept[0]; }",
        ),
    ],
)
def test_an_array_made_in_a_loop_cannot_be_kept_for_the_next_turn(lang, source):
    with pytest.raises(wg.CompileError, match="loop"):
        wg.compile(source, lang)
