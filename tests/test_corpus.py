"""The original toolchain's sources and binaries, on every device. tests/corpus/README.md describes the cases."""

import json
import re
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

import wave_gpu as wg

FOLDER = Path(__file__).parent / "corpus"
CASES = {path.stem: json.loads(path.read_text()) for path in sorted(FOLDER.glob("*.json"))}
MISASSEMBLED = [name for name, case in CASES.items() if case["defect_in"] == "assembler"]
# No encoding can say what this source says.
REFUSED = "bug_register_halves"


@contextmanager
def wave_width(device, width, module):
    if device.backend == "emulator":
        # Some cases race or shuffle from absent lanes on purpose.
        device = wg.device("emulator", wave_width=width, check=False)
    elif device.wave_width != width and re.search("wave_|_waves|lane_id", module.disassemble()):
        pytest.skip(f"this case needs waves of {width} lanes")
    with device:
        yield


def first_memory(case):
    memory = np.zeros(case["device_memory_bytes"] // 4, np.uint32)
    for part in case["memory"]:
        memory[part["offset"] // 4 :][: len(part["words"])] = part["words"]
    return memory


def assert_expected(case, memory):
    for part in case["expected"]:
        expected = np.array(part["words"], np.uint32)
        actual = memory[part["offset"] // 4 :][: len(expected)]
        if part["f32_ulp"] is None:
            np.testing.assert_array_equal(actual, expected, err_msg=part["label"])
            continue
        nan = np.isnan(expected.view(np.float32))
        np.testing.assert_array_equal(np.isnan(actual.view(np.float32)), nan, err_msg=part["label"])
        steps = np.abs(actual.astype(np.int64) - expected)[~nan]
        assert steps.max(initial=0) <= part["f32_ulp"], part["label"]


def run(module, case, device):
    # The one array lies at offset 0, which r0 receives; the numbers go to the registers after it.
    first, *others = case["registers"]
    assert first == 0
    memory = first_memory(case)
    (name,) = module
    with wave_width(device, case["wave_width"], module):
        module[name](memory, *others, grid=tuple(case["grid"]))
    if case["name"] == "f32_basic" and device.flushes_subnormals:
        case = case | {"expected": [part | {"words": part["words"][:15]} for part in case["expected"]]}
    assert_expected(case, memory)


def test_the_corpus_is_whole():
    assert (len(CASES), len(MISASSEMBLED)) == (54, 5)


@pytest.mark.parametrize("name", [name for name in CASES if name not in MISASSEMBLED])
def test_a_binary_gives_the_expected_memory(name, device):
    run(wg.load(FOLDER / CASES[name]["binary"]), CASES[name], device)


@pytest.mark.parametrize("name", [name for name in MISASSEMBLED if name != REFUSED])
def test_source_that_the_original_misassembled_means_what_it_says(name, device):
    run(wg.compile((FOLDER / CASES[name]["source"]).read_text(), lang="asm"), CASES[name], device)


def test_register_halves_are_refused():
    with pytest.raises(wg.CompileError, match="half of a register"):
        wg.compile((FOLDER / CASES[REFUSED]["source"]).read_text(), lang="asm")


@pytest.mark.parametrize("name", ["app_histogram", "cc_python_axpy"])
def test_a_binary_runs_from_the_command_line(name, device, python, tmp_path):
    case = CASES[name]
    first_memory(case).tofile(tmp_path / "memory.bin")
    flags = ["--backend", device.backend, "--grid", ",".join(map(str, case["grid"])), "--arg", "0:memory.bin"]
    flags += [f"--set-reg={number}:{value}" for number, value in enumerate(case["registers"])]
    flags += ["--dump-u32", f"0:{case['device_memory_bytes'] // 4}"]
    done = python(None, "-m", "wave_gpu", "wave-emu", str(FOLDER / case["binary"]), *flags)
    assert_expected(case, np.array(done.stdout.split(), np.uint32))
