"""Seeded random kernels, the faults that longer runs found, and the oracle's own rules."""

from pathlib import Path

import numpy as np
import oracle
import positional
import pytest
from arithmetic import BF16, F16, F32, F64, I8, I32, U8
from compare import Mismatch, check_against_emulator, check_against_python, require_same
from search import search
from shrink import shrink

FAULTS = sorted((Path(__file__).parent / "faults").glob("*.txt"))


@pytest.mark.parametrize(("family", "count"), [("plain", 40), ("cooperating", 12), ("python", 40)])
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
    (check_against_emulator if cooperates else check_against_python)(source)


@pytest.mark.parametrize(
    ("body", "x", "expected"),
    [
        ("y = x * 0.1", F32(9), float(np.float32(0.90000004))),
        ("y = x * x - 1.0", F32(1 + 2**-12), 2**-11 + 2**-24),
        ("y = x * x\n y = y - 1.0", F32(1 + 2**-12), 2**-11),
        ("y = x * x - x * x", F32(1 + 2**-12), 2**-24),
        ("y = x + 100", I8(100), -56),
        ("y = x + 1000", I8(100), 1100),
        ("y = x // 2 + wg.u8(0)", I8(-7), 252),
        ("y = wg.bf16(x)", I32(259), 260),
        ("y = x\n if x > 0:\n  y = wg.u32(x)", I32(-1), 2**32 - 1),
        ("y = 0\n for i in range(3):\n  y += x", U8(200), 600),
        ("y = x\n for i in range(0):\n  y = wg.bf16(x)\n y = y + 0.5", F16(2048), 2048.5),
        ("y = 0\n for i in range(x + 100, 0, 28):\n  x = i\n  y += 1", I8(100), 2),
        ("y = x + 1", BF16(256), 256),
    ],
)
def test_the_oracle_follows_the_language(body, x, expected):
    out = oracle.Array(F64, [None])
    oracle.run(f"def kernel(x, out):\n {body}\n out[0] = y", [x, out], threads=1)
    assert out[0].value == expected


def test_comparison_sees_the_sign_of_zero_but_not_of_nan():
    require_same({"a": np.array([np.nan])}, {"a": np.array([-np.nan])}, "run")
    with pytest.raises(Mismatch, match=r"run: a\[1\]"):
        require_same({"a": np.array([1.0, 0.0])}, {"a": np.array([1.0, -0.0])}, "run")


def test_shrinking_keeps_only_the_fault():
    source = "def kernel(v_i32, v_u8):\n n = v_u8[t]\n if n:\n  v_i32[t] = (n + 2) // 7 + 1\n"
    assert shrink(source, lambda candidate: "// 7" in candidate) == "def kernel(v_i32):\n    v_i32[t] = n // 7\n"
