"""The check that every binary goes through can itself fail."""

from ptxas_check import PtxasCheck

import wave_gpu as wg


def test_one_bad_text_in_a_batch_is_traced_to_its_test(ptxas, tmp_path, monkeypatch):
    check = PtxasCheck(ptxas, tmp_path)
    modules = [wg.compile(f"def add(a: f32[:]):\n    a[0] += {n}\n") for n in range(3)]
    for number, module in enumerate(modules * 2):
        check.note(module, f"test {number}")
    translate = wg.Module.translate
    monkeypatch.setattr(wg.Module, "translate", lambda m, *args: translate(m, *args) + "spoilt" * (m == modules[1]))
    (failure,) = check.run()
    assert failure.startswith("test 1: ptxas exited")
    *good, bad = sorted(tmp_path.glob("*.ptx"), key=lambda path: "spoilt" in path.read_text())
    assert not check.complaint(good)
    assert check.complaint([*good, bad])
