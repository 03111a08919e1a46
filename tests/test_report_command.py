"""`wave-report`."""

import re

import pytest

import wave_gpu as wg
from wave_gpu import _survey

QUICK = ["--quick", "--case", "f16"]


def test_it_needs_only_numpy_and_gives_both_tables(device, python):
    script = f"""
        import sys

        from wave_gpu._tools import run

        status = run("wave-report", {QUICK})
        assert not {{"torch", "cupy"}} & set(sys.modules)
        sys.exit(status)
    """
    printed = python(script).stdout
    assert printed.startswith(f"## WAVE {wg.__version__} on {device.name}\n")
    assert re.search(r"```text\n.*\ntotal +[1-9]\d* +0 +\d+\n```", printed, re.DOTALL)
    timed = re.findall(r"^\| (.+?) \| [\d, x]+ \| [\d.]+ [mu]s \|.*\| agrees \|$", printed, re.MULTILINE)
    assert timed == list(_survey.BENCHMARKS)


def test_a_wrong_or_failed_benchmark_is_shown_and_not_timed(emulator, monkeypatch, capsys):
    chosen = {title: _survey.BENCHMARKS[title] for title in ("Sum, `f32`", "Copy on the device")}
    monkeypatch.setattr(_survey, "BENCHMARKS", {"Huge": lambda _: wg.empty(1 << 50), **chosen})
    monkeypatch.setattr(wg.ops, "sum", lambda x, out: out.fill(1))
    assert _survey.main(QUICK) == 1
    huge, total, copy = capsys.readouterr().out.splitlines()[-3:]
    assert "**failed**: out of memory" in huge and total.endswith("|  |  | **wrong** |") and copy.endswith("agrees |")


@pytest.mark.parametrize("flags", [["--backend", "abacus"], ["--backend", "vulkan", "--index", "99"]])
def test_an_absent_device_is_an_error(emulator, capsys, flags):
    assert _survey.main(flags) == 1
    assert capsys.readouterr().err.startswith("wave-report: ")
