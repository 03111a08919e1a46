"""Chains of integer min, max, negation and comparison, which vendors' compilers fuse, and have fused wrongly."""

import itertools

import numpy as np
import pytest

import wave_gpu as wg

VALUES = [-(2**31), -7, -2, -1, 0, 1, 2, 3, 7, 2**31 - 1]
OPERANDS = ["a", "-a", "0 - a", "a * -1", "~a", "abs(a)", "a + 1", "c - a", "(c - a) - c"]
PAIRS = list(itertools.product(["min", "max"], repeat=2))
CHAINS = [
    f"{outer}({inner}({first}, b), {last})" for first in OPERANDS for inner, outer in PAIRS for last in ("c", "0", "a")
]
COMPARISONS = [
    f"{outer}({inner}(a, {second}), 0) {relation} {side}"
    for inner, outer in PAIRS
    for second in ("b", "2")
    for relation in ("==", "!=", "<=")
    for side in ("a", second)
]


@pytest.mark.parametrize("expressions", [CHAINS, COMPARISONS], ids=["chains", "comparisons"])
def test_matches_numpy(device, expressions):
    a, b, c = np.array(list(itertools.product(VALUES, repeat=3)), np.int32).T
    # Each expression loads operands of its own, so that it shares no instruction with another.
    lines = [
        f"    a, b, c = x[{n}, 0, i], x[{n}, 1, i], x[{n}, 2, i]\n    out[{n}, i] = {expression}\n"
        for n, expression in enumerate(expressions)
    ]
    header = (
        "import wave_gpu as wg\n@wg.kernel\ndef k(x: wg.i32[:, :, :], out: wg.i32[:, :]):\n    i = wg.thread_id()\n"
    )
    out = np.empty((len(expressions), len(a)), np.int32)
    operands = np.broadcast_to([a, b, c], (len(expressions), 3, len(a)))
    wg.compile(header + "".join(lines))["k"](operands, out, size=len(a))
    names = {"a": a, "b": b, "c": c, "min": np.minimum, "max": np.maximum}
    assert [text for text, row in zip(expressions, out, strict=True) if (row != eval(text, names)).any()] == []
