"""The conformance cases of spec/, on every device, through `wave-conformance`."""

import subprocess
from pathlib import Path

import pytest

import wave_gpu as wg

FOLDER = Path(__file__).parents[1] / "spec" / "conformance"


def conform(python, *flags, env=None):
    done = python(None, "-m", "wave_gpu", "wave-conformance", *flags, env=env, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    label, passed, failed, skipped = done.stdout.splitlines()[-1].split()
    assert (label, failed, skipped) == ("total", "0", "0"), done.stdout
    assert int(passed) > 1000
    return done.stdout


def test_the_device_conforms(device, python):
    assert f"on {device.backend}:" in conform(python, "--backend", device.backend)


@pytest.mark.parametrize("width", [8, 16, 64])
def test_the_emulator_conforms_at_other_widths_on_several_threads(width, emulator, python):
    assert f"waves of {width}" in conform(python, "--wave-width", str(width), env={"WAVE_EMU_THREADS": "3"})


@pytest.mark.parametrize("setting", [{"WAVE_EMU_ENGINE": "interpreter"}, {"WAVE_EMU_ISA": "avx2"}], ids=str)
@pytest.mark.parametrize("width", [8, 32, 64])
def test_the_emulators_other_engines_conform(setting, width, emulator, python):
    if "WAVE_EMU_ISA" in setting and emulator.architecture != "avx512":
        pytest.skip("AVX2 is the default here, or absent")
    conform(python, "--wave-width", str(width), env=setting)


@pytest.mark.parametrize("sm", [75, 80])
def test_ptx_for_older_gpus_conforms(sm, cuda, python):
    assert f"sm_{sm}" in conform(python, "--backend", "ptx", env={"WAVE_PTX_SM": str(sm)})


@pytest.mark.parametrize("sm", [75, 80])
def test_ptx_for_older_gpus_assembles(sm, ptxas, tmp_path):
    source = "".join(path.read_text() for path in sorted(FOLDER.glob("cases/*.wave")))
    (tmp_path / "cases.ptx").write_text(wg.compile(source, lang="asm").translate("ptx", f"sm_{sm}"))
    command = [ptxas, f"-arch=sm_{sm}", "-O0", "cases.ptx", "-o", "cases.cubin"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_the_cases_are_what_the_generator_writes(python, tmp_path):
    script = f"""
        import runpy, sys
        sys.dont_write_bytecode = True
        sys.path.insert(0, {str(FOLDER)!r})
        runpy.run_module("generator", run_name="__main__")
    """
    python(script, "written")
    written = {path.name: path.read_text() for path in (tmp_path / "written").iterdir()}
    kept = {path.name: path.read_text() for path in (FOLDER / "cases").iterdir()}
    stale = sorted(name for name in written.keys() | kept.keys() if written.get(name) != kept.get(name))
    assert not stale, "run `python -m generator` in spec/conformance"
