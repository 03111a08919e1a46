"""The command that compares two builds' kernels."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from tools.kernel_diff.builds import ROOT, Kernel, record
from tools.kernel_diff.compare import Verdict, difference, judge, pairs

import wave_gpu as wg

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the mock driver needs Linux")

SCALE = """
@kernel
def {name}(a: f32[:], out: f32[:]):
    i = thread_id()
    out[i] = a[i] * {factor}
"""


def kernel(name="scale", factor=3.0, launches=("1 x grid 1",), **settings):
    module = wg.compile(SCALE.format(name=name, factor=factor), **settings)
    return Kernel(name, module.translate("ptx", "sm_90"), launches)


def edited(old, *replacements):
    text = old.ptx
    for before, after in replacements:
        assert before in text
        text = text.replace(before, after)
    return Kernel(old.name, text, old.launches)


def test_names_and_register_numbers_do_not_count():
    renumbered = edited(kernel("other"), ("%r1", "%r91"), ("$leave", "$leave7"))
    assert judge(kernel(), renumbered, None) == (Verdict.SAME, [])


def test_the_places_that_failures_report_do_not_count():
    source = wg.compile(SCALE.format(name="scale", factor=3.0)).disassemble()
    first = next(line for line in source.splitlines() if line.startswith(" ") and not line.strip().startswith("."))
    moved = wg.compile(source.replace(first, f"    nop\n{first}", 1), "asm").translate("ptx", "sm_90")
    assert moved != kernel().ptx
    assert judge(kernel(), Kernel("scale", moved, kernel().launches), None) == (Verdict.SAME, [])


def test_a_constant_or_a_launch_counts():
    assert judge(kernel(), kernel(factor=5.0), None)[0] is Verdict.DIFFERS
    assert [line[0] for line in difference(kernel(), kernel(factor=5.0)) if line[0] in "+-"] == ["-", "+"]
    longer = kernel(launches=("1 x grid 2",))
    assert judge(kernel(), longer, None) == (Verdict.DIFFERS, ["launches: 1 x grid 1 -> 1 x grid 2"])


def test_machine_code_tells_a_harmless_change_from_a_real_one(ptxas):
    unused = edited(kernel(), ("mov.pred %true, 1;", "mov.b16 %half, 0; mov.pred %true, 1;"))
    assert judge(kernel(), unused, ptxas)[0] is Verdict.SAME_MACHINE_CODE
    assert judge(kernel(), kernel(factor=5.0), ptxas)[0] is Verdict.DIFFERS


def test_a_kernel_on_one_side_leaves_the_others_paired():
    a, b, c = (Kernel(name, "", ()) for name in "abc")
    assert list(pairs([a, c], [a, b, c])) == [(a, a), (None, b), (c, c)]
    assert [judge(*pair, None)[0] for pair in ((None, b), (b, None))] == [Verdict.ONLY_AFTER, Verdict.ONLY_BEFORE]


def test_the_command_finds_the_kernels_that_a_change_touched(tmp_path):
    package = Path(wg.__file__).parent
    shutil.copytree(package, tmp_path / "changed/wave_gpu", ignore=shutil.ignore_patterns("__pycache__"))
    with open(tmp_path / "changed/wave_gpu/__init__.py", "a") as file:
        file.write("\nimport functools\nkernel = functools.partial(kernel, bounds_check=False)\n")
    command = [sys.executable, "-m", "tools.kernel_diff", package.parent, tmp_path / "changed", "--cache", tmp_path]
    chosen = "--all", "-k", "example vector_add", "-k", "ops softmax 1000"
    done = subprocess.run([*command, *chosen], cwd=ROOT, capture_output=True, text=True)
    lines = [" ".join(line.split()) for line in done.stdout.splitlines()]
    assert "differs example vector_add: vector_add" in lines, done.stdout + done.stderr
    assert ("2 workloads: 1 same, 1 differs" in lines, done.returncode) == (True, 1)


@pytest.mark.pytorch
def test_every_workload_launches_something(tmp_path):
    recording = record(Path(wg.__file__).parents[1], [], tmp_path)
    assert len(recording) > 50
    assert {name: found for name, found in recording.items() if isinstance(found, str) or not found} == {}
