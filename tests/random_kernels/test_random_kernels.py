"""Seeded random kernels, the faults that longer runs found, and the oracle's own rules."""

from pathlib import Path

import numpy as np
import oracle
import positional
import pytest
import yardstick
from arithmetic import Fault, cast
from compare import Mismatch, check_against_emulator, check_against_python, define, require_same_bits
from generator import indent, used_parameters
from number_types import BF16, F16, F32, F64, I8, I32, U8, Refused
from ordinary import GUARD
from search import search
from shrink import shrink

FAULTS = sorted((Path(__file__).parent / "faults").glob("*.txt"))


@pytest.mark.parametrize(
    ("family", "count"), [("plain", 40), ("cooperating", 12), ("python", 40), ("engines", 12), ("compound", 12)]
)
def test_random_kernels_agree(device, family, count):
    tally, faults = search(family, 0, count)
    assert not faults, faults[0]
    assert tally["unspecified"] < count / 4


@pytest.mark.parametrize("seed", range(12))
def test_random_coarsened_kernels_agree(cuda, seed):
    positional.check(seed, threads=2**19 + 13)


@pytest.mark.parametrize("path", FAULTS, ids=lambda path: path.stem)
def test_past_faults_stay_mended(device, path):
    source = path.read_text()
    cooperates = "wg.wave_" in source or "wg.barrier" in source
    check = check_against_emulator if cooperates else check_against_python
    (yardstick.check_against_numpy if GUARD in source else check)(source)


def run_model(body, dtype, x):
    out = oracle.Array(F64, [None])
    faults = oracle.run(f"def kernel(x, n, out):\n {body}\n out[0] = y", [cast(dtype, x), 100_000, out], threads=1)
    return faults or out[0].value


@pytest.mark.parametrize(
    ("body", "dtype", "x", "expected"),
    [
        ("y = x * 0.1", F32, 9, float(np.float32(0.90000004))),
        ("y = x * x - 1.0", F32, 1 + 2**-12, 2**-11 + 2**-24),
        ("y = x * x\n y = y - 1.0", F32, 1 + 2**-12, 2**-11),
        ("y = x * x - x * x", F32, 1 + 2**-12, 2**-24),
        ("y = x + 100", I8, 100, 200),
        ("y = x // 2 + wg.u8(0)", I8, -7, -4),
        ("y = n * n", I8, 0, 10**10),
        ("y = n * n + x", I32, 0, 10**10 % 2**32),
        ("y = x / 10", I32, 1, 0.1),
        ("y = x / 10 if x else 0.5", I32, 1, float(np.float32(0.1))),
        ("y = int(x / 1)", I32, 2**24 + 1, 2**24 + 1),
        ("y = x == wg.f32(x)", I32, 2**24 + 1, 0),
        ("y = wg.bf16(x)", I32, 259, 260),
        ("y = x\n if x > 0:\n  y = wg.u32(x)", I32, -1, -1),
        ("y = 0\n for i in range(3):\n  y += x", U8, 200, 600),
        ("y = x\n for i in range(0):\n  y = wg.bf16(x)\n y = y + 0.5", F16, 2048, 2048.5),
        ("y = 0\n for i in range(x - 100, 0, 28):\n  x = i\n  y += 1", I8, 44, 2),
        ("y = x + 1", BF16, 256, 256),
        ("y = x * n", F16, 0.5, 49984),
    ],
)
def test_the_oracle_follows_the_language(body, dtype, x, expected):
    assert run_model(body, dtype, x) == expected


@pytest.mark.parametrize("body", ["y = n // x", "y = int(wg.f32(x) / x)", "y = n * n if x == 0 else x"])
def test_the_oracle_faults_where_the_language_does(body):
    assert isinstance(run_model(body, I32, 0)[0], Fault)


def test_the_oracle_refuses_a_u64_with_a_signed_integer():
    with pytest.raises(Refused):
        run_model("y = wg.u64(x) + x", I32, 0)


def ordinary_kernel(line):
    lines = ["t = wg.thread_id()", GUARD, "    return", line]
    return "\n".join(["SEED = 1", f"def kernel({', '.join(used_parameters(lines))}):", *indent(lines), ""])


@pytest.mark.parametrize(
    ("line", "wrong"),
    [
        ("integers[t, 0] = count * 10**9", "integers[t, 0] = wg.i32(count * 10**9)"),
        ("floats[t, 0] = t * alpha", "floats[t, 0] = wg.f32(t * alpha)"),
        ("near[t, 0] = math.sin(alpha)", "near[t, 0] = math.sin(wg.f32(alpha))"),
        ("integers[t, 0] = count // t", "integers[t, 0] = count // (t or 1)"),
        ("integers[t, 0] = count // (t or 1)", "integers[t, 0] = count // t"),
    ],
)
def test_python_catches_a_kernel_that_means_something_else(emulator, monkeypatch, line, wrong):
    assert yardstick.check_against_numpy(ordinary_kernel(line))["threads compared"] > 0
    monkeypatch.setattr(yardstick, "define", lambda _: define(ordinary_kernel(wrong)))
    with pytest.raises(Mismatch):
        yardstick.check_against_numpy(ordinary_kernel(line))


def test_comparison_sees_the_sign_of_zero_but_not_of_nan():
    require_same_bits({"a": np.array([np.nan])}, {"a": np.array([-np.nan])}, "run")
    with pytest.raises(Mismatch, match=r"run: a\[1\]"):
        require_same_bits({"a": np.array([1.0, 0.0])}, {"a": np.array([1.0, -0.0])}, "run")


def test_shrinking_keeps_only_the_fault():
    source = "def kernel(v_i32, v_u8):\n n = v_u8[t]\n if n:\n  v_i32[t] = (n + 2) // 7 + 1\n"
    assert shrink(source, lambda candidate: "// 7" in candidate) == "def kernel(v_i32):\n    v_i32[t] = n // 7\n"
