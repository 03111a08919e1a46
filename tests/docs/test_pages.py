"""Each page is followed as a reader would, in an empty folder. docs/contributing.md gives the rules."""

import ast
import itertools
import re
import shlex

import numpy as np
import pytest
from pages import BLOCKS, FENCED, PAGES, ROOT, blocks_of, text_of

import wave_gpu as wg

pytestmark = pytest.mark.pytorch

SDK_SCRIPT = text_of(".ci/sdks")
SDK_PAGES = [f"docs/{name}" for name in re.findall(r"^ *outside \w+ (\S+\.md)", SDK_SCRIPT, re.MULTILINE)]
KERNELS = [block for block in BLOCKS if block.page == "docs/kernel-languages.md" and block.language != "sh"]
FOLLOWED = [page for page in PAGES if any(block.language in ("python", "console") for block in blocks_of(page))]


def program_of(blocks):
    """The Python blocks that name no file, each on the lines that it has in its page."""
    program = ""
    for block in blocks:
        if block.language == "python" and not block.file:
            program += "\n" * (block.line - 1 - program.count("\n")) + block.code
    return program


def commands_of(block):
    """Each command of a console block, and the output shown for it."""
    return re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block.code, re.MULTILINE)


def shows(output, shown):
    """Lines may be broken elsewhere, and `...` stands for anything."""
    parts = [re.escape(" ".join(part.split())) for part in shown.split("...")]
    return re.fullmatch(".*".join(parts), " ".join(output.split()))


def is_run(block):
    others = "".join(other.code for other in blocks_of(block.page) if other != block)
    if block.file and block.page in SDK_PAGES:
        stem = re.search(r"(\w+)\.\w+$", block.file)[1]
        return stem == "CMakeLists" or block.file in others or re.search(rf"\b{stem}\b", SDK_SCRIPT)
    if block.file:
        return block.file in others
    if block.language == "text":
        return re.search("[─│]", block.code)
    if block.language == "console":
        return block.code.startswith("$ ")
    # test_clone_commands.py answers for `sh`.
    return block.language in ("python", "sh") or block in KERNELS


def test_every_block_is_run():
    assert [block for block in BLOCKS if not is_run(block)] == []
    assert [page for page in PAGES if re.search(r"```|~~~|\n\n {4,}\S", FENCED.sub("", text_of(page)))] == []


@pytest.mark.parametrize("page", FOLLOWED)
def test_every_function_is_used(page):
    """A kernel that is never launched is never compiled."""
    tree = ast.parse(program_of(blocks_of(page)))
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    assert {node.name for node in tree.body if isinstance(node, ast.FunctionDef)} - used == set()


@pytest.mark.parametrize("page", FOLLOWED)
def test_following_a_page(device, page, python, tmp_path):
    blocks = blocks_of(page)
    program = program_of(blocks)
    if "import torch" in program:
        pytest.importorskip("torch")
    for block in blocks:
        if block.file:
            block.save(tmp_path)

    printed = iter(python(program).stdout.splitlines())
    for comment in re.findall(r"^ *print\(.*\)  # (.*)", program, re.MULTILINE):
        assert any(shows(line, comment) for line in printed), f"nothing prints {comment}"

    for command, shown in (each for block in blocks if block.language == "console" for each in commands_of(block)):
        words = shlex.split(command, comments=True)
        settings = dict(word.split("=", 1) for word in itertools.takewhile(lambda word: "=" in word, words))
        name, *arguments = words[len(settings) :]
        # A page that turns the checker on means the emulator.
        env = settings | ({"WAVE_BACKEND": "emulator"} if "WAVE_CHECK" in settings else {})
        done = python(None, *([] if name == "python" else ["-m", "wave_gpu", name]), *arguments, env=env, check=False)
        assert shows(done.stdout + done.stderr, shown), f"{command} gives:\n{done.stdout}{done.stderr}"
        assert (done.returncode != 0) == ("error" in shown.lower()), command


@pytest.mark.parametrize("block", [block for block in KERNELS if "Particle" in block.code], ids=repr)
def test_particles_in_another_language(device, block):
    doubling = (2, 0, 0, 0, 2, 0, 0, 0, 2)
    last, action = (("phase", "i4"), doubling) if block.language == "rust" else (("mass", "f4"), (6, 6, 6))
    particles = np.ones(2, [("position", "f4", 3), ("velocity", "f4", 3), last])
    wg.compile(block.code, block.language)["update"](particles, action, 0.5, size=2)
    velocity = 2 if block.language == "rust" else 4
    assert (particles["velocity"] == velocity).all() and (particles["position"] == 1 + velocity / 2).all()


@pytest.mark.parametrize("block", [block for block in KERNELS if "Particle" not in block.code], ids=repr)
def test_a_kernel_in_another_language(device, block):
    values, out = np.arange(256, dtype=np.float32) ** 2, np.zeros(256, np.float32)
    wg.compile(block.code, block.language)["smooth"](values, out)
    np.testing.assert_array_equal(out, np.convolve(np.pad(values, 1, "edge"), [0.25, 0.5, 0.25], "valid"))


def anchors_of(path):
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", text_of(path)), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]*`", "", FENCED.sub("", text_of(page)))
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose):
        file, _, anchor = link.partition("#")
        target = (ROOT / page).parent / file if file else ROOT / page
        assert target.exists() and (not anchor or anchor in anchors_of(target)), link
