"""Few, long reductions, which fusion must leave in a form that the planner can split."""

import pytest
import torch
from eager import agrees

pytestmark = pytest.mark.usefixtures("fresh_compiler")

LONG = 300_007


def stored_and_summed(x):
    y = x.tanh()
    return y, y.mean(0)


CASES = {
    "moments": (torch.var_mean, (LONG,)),
    "softmax": (lambda x: x.log_softmax(1), (2, LONG)),
    "extremes": (lambda x: (x.amin(), x.argmax(), (x > 4).any(), (x > 0).sum()), (LONG,)),
    "centred columns": (lambda x: x - x.mean(0), (LONG // 4, 5)),
    "stored and summed": (stored_and_summed, (LONG // 4, 5)),
    "weight gradient": (lambda x: x.t() @ x / len(x), (LONG // 16, 6)),
}


@pytest.mark.parametrize("case", CASES)
def test_every_long_loop_is_split(device, monkeypatch, capfd, case):
    function, shape = CASES[case]
    x = torch.randn(shape)
    monkeypatch.setenv("WAVE_LOG_TILES", "1")
    report = agrees(lambda x: function(x), x)
    schedules = [line for line in capfd.readouterr().err.splitlines() if "tiles=" in line]
    assert schedules
    assert all(line.endswith(" parts") for line in schedules)
    if case == "stored and summed":
        assert len(report.kernels) == 1


@pytest.mark.parametrize("case", CASES)
def test_long_reproducible_reductions(device, case):
    function, shape = CASES[case]
    agrees(lambda x: function(x), torch.randn(shape), options={"reproducible": True})
