"""Vulkan's cooperative matrices and the autotuner, on lavapipe under the validation layer.

Lavapipe has matrices of `f16` and `i8`, and compiles them slowly, so each test is a few kernels.
"""

import re

import lavapipe
import pytest
import stand_ins
from test_vulkan import toolchain  # noqa: F401

PRELUDE = f"""
    import sys
    sys.path += [{str(stand_ins.ROOT / "tests/ops")!r}, {str(stand_ins.ROOT / "tests/tiles")!r}]

    import numpy as np
    from ops_references import attention, check, exact, randoms

    import wave_gpu as wg
    from wave_gpu import ops
"""
MATRICES = {"WAVE_VULKAN_CPU_MATRICES": "1"}


@pytest.fixture
def log_of(toolchain, python):  # noqa: F811
    """Runs a script, and gives the lines that the planner logged."""

    def run(script, **env):
        done = python(PRELUDE + script, env=lavapipe.ENVIRONMENT | {"WAVE_LOG_TILES": "1"} | env, check=False)
        assert done.returncode == 0 and "Validation" not in done.stdout + done.stderr, done.stdout + done.stderr
        return done.stderr.splitlines()

    return run


def schedules(log):
    return [line for line in log if " threads=" in line and not line.startswith("timed")]


def test_products(log_of):
    script = """
    a, b, c = randoms("f16", (72, 104), (104, 40), (72, 40))
    check(ops.matmul(a, b), exact(a) @ exact(b), "f16")
    check(ops.matmul(a.T, c), exact(a).T @ exact(c), "f16")
    x, weight, bias = randoms("f16", (33, 45), (21, 45), (21,))
    check(ops.linear(x, weight, bias), exact(x) @ exact(weight).T + exact(bias), "f16")
    """
    found = schedules(log_of(script, **MATRICES))
    assert len(found) == 3 and all(line.endswith("cooperative matrix units") for line in found)


def test_bytes(log_of):
    script = """
    from test_eight_bit_products import FLOATS, check_floats, check_integers

    check_integers(wg.i8, 48, 32, 80, "CF")
    check_floats(FLOATS[1], 48, 32, 80, "CC")
    """
    found = schedules(log := log_of(script, **MATRICES))
    assert len(found) == 2 and all(line.endswith("cooperative matrix units") for line in found), log


def test_attention(log_of):
    script = """
    q, k, v = randoms("f16", (2, 70, 16), (2, 90, 16), (2, 90, 16))
    check(ops.attention(q, k, v, causal=True), attention(q, k, v, causal=True), "f16")
    q, k, v = randoms("f16", (2, 3, 32), (2, 50, 32), (2, 50, 32))
    check(ops.attention(q, k, v), attention(q, k, v), "f16")
    """
    found = [line for line in schedules(log_of(script, **MATRICES)) if " D=" in line]
    assert len(found) == 2 and all(line.endswith("cooperative matrix units") for line in found)


@pytest.mark.parametrize("env", [{}, MATRICES | {"WAVE_VULKAN_DISABLE": "matrices"}], ids=["unasked", "disabled"])
def test_they_may_be_left_unused(env, log_of):
    (line,) = log_of('\n    ops.matmul(*randoms("f16", (16, 16), (16, 16)))', **env)
    assert line.endswith("no matrix units")


def test_the_autotuner_runs_the_fastest_and_remembers_it(log_of, tmp_path):
    script = """
    for rows in (200, 250):
        a, b = randoms("f32", (rows, 64), (64, 200))
        around = wg.zeros((rows, 202))
        ops.matmul(a, b, out=around[:, 1:-1])
        check(around, np.pad(exact(a) @ exact(b), [(0, 0), (1, 1)]), "f32")
    """
    env = {"WAVE_AUTOTUNE": "1", "WAVE_CACHE_DIR": str(tmp_path / "cache")}
    log = log_of(script, **env)
    timed = [re.fullmatch(r"timed (.*): (\S+) ms", line) for line in log]
    times = {each[1]: float(each[2]) for each in timed if each}
    first, second = schedules(log)
    # The planner's own choice stands against one that is less than 3% faster. A second size of the class is not timed.
    assert len(times) == len(log) - 2 > 2 and times[first] <= 1.04 * min(times.values())
    assert second.partition("tiles")[0] == first.partition("tiles")[0]
    assert log_of(script, **env) == [first, second]


def test_the_autotuner_leaves_alone_what_it_would_change(log_of):
    script = """
    import wave_gpu.lang as wl
    from tile_support import K, M, Matrix, N

    @wl.wave()
    def add_product(a: wl.Memory[M, K, wl.f32], b: wl.Memory[N, K, wl.f32], c: Matrix):
        wl.write(wl.mma(wl.read(a), wl.read(b), wl.read(c)), c)

    a, b = randoms("f32", (200, 16), (200, 16))
    c = wg.ones((200, 200))
    add_product(a, b, c)
    check(c, exact(a) @ exact(b).T + 1, "f32")
    ops.matmul(a, b.T, reproducible=True)
    """
    log = log_of(script, WAVE_AUTOTUNE="1")
    assert len(log) == 2 and schedules(log) == log
