"""Random ways of indexing give the interpreter's results and faults as native code. `WAVE_INDEXINGS` sets how many."""

import os
import random

import numpy as np
import pytest

import wave_gpu as wg

DTYPES = {"u8": "u1", "i16": "i2", "i32": "i4", "i64": "i8", "f32": "f4", "f64": "f8"}
# Each makes a view of a given shape.
LAYOUTS = [
    lambda make, rows, columns: make(rows, columns),
    lambda make, rows, columns: make(rows, columns),
    lambda make, rows, columns: make(columns, rows).T,
    lambda make, rows, columns: make(rows, columns)[::-1],
    lambda make, rows, columns: make(rows, 3 * columns)[:, 1::3],
    lambda make, rows, columns: make(rows + 2, 2 * columns + 2)[1:-1, 2::2],
]
STARTS = [
    "i, j = wg.index()",
    "i, j = wg.thread_id(0), wg.thread_id(1)",
    "i, j = wg.thread_id() // w, wg.thread_id() % w",
]


def position(rng, own, extent):
    near = f"{own} + {rng.choice([-2, -1, 1, 3, 'shift'])}"
    safe = [own, own, f"min(max({near}, 0), {extent} - 1)", f"({near}) % {extent}", f"{extent} - 1 - {own}"]
    safe += [f"{own} // 2", f"order[i + j] % {extent}", f"(i + j) % {extent}", "0"]
    return rng.choice([near, f"2 * {own}", "order[i + j]"] if rng.random() < 0.06 else safe)


def element(rng):
    return f"{position(rng, 'i', 'h')}, {position(rng, 'j', 'w')}"


def condition(rng, depth=2):
    if depth and rng.random() < 0.5:
        a, b = condition(rng, depth - 1), condition(rng, depth - 1)
        return rng.choice([f"({a} and {b})", f"({a} or {b})", f"(not {a})"])
    sides = [
        rng.choice(["i", "j", "i - 1", "j + shift", "i + j", "x[i, j]"]),
        rng.choice(["0", "33", "h - 2", "w // 2"]),
    ]
    return f" {rng.choice(['<', '<=', '>', '>=', '==', '!='])} ".join(rng.sample(sides, 2)).join("()")


def statement(rng, depth=2):
    if depth and rng.random() < 0.5:
        head = rng.choice([f"if {condition(rng)}:"] * 3 + ["for _ in range(shift):", "for _ in range(j % 3):"])
        return [head, *("    " + line for _ in range(2) for line in statement(rng, depth - 1))]
    choices = [f"total += x[{element(rng)}]"] * 3 + [f"out[i, j] = x[{element(rng)}] + total"]
    return [rng.choice([*choices, f"wg.atomic_add(counts, ({element(rng)}), i + 1)"])]


def outcome(engine, kernel, seed, dtype, shape, size):
    rng, numbers = random.Random(seed), np.random.default_rng(seed)
    h, w = shape

    def array(dtype):
        return rng.choice(LAYOUTS)(lambda *shape: numbers.integers(0, 40, shape).astype(dtype), h, w)

    x, out, counts = array(dtype), array(dtype), array("i4")
    with wg.device("emulator", engine=engine):
        try:
            kernel(x, out, counts, numbers.integers(0, 1000, h + w), rng.randrange(4), size=size)
            fault = None
        except wg.KernelError as error:
            fault = str(error)
    return fault, (out if out.base is None else out.base).tobytes(), counts.tobytes()


@pytest.mark.parametrize("seed", range(int(os.environ.get("WAVE_INDEXINGS", 20))))
def test_both_engines_agree(native, seed):
    rng = random.Random(seed)
    start, name = rng.choice(STARTS), rng.choice(list(DTYPES))
    body = ["h, w = x.shape", start, f"total = wg.{name}(0) + 0"]
    body += [line for _ in range(3) for line in statement(rng)] + [f"if {condition(rng)}: out[i, j] += total"]
    head = f"def k(x: wg.{name}[:, :], out: wg.{name}[:, :], counts: wg.i32[:, :], order: wg.i64[:], shift: wg.i32):"
    source = "\n    ".join([f"import wave_gpu as wg\n@wg.kernel\n{head}", *body])
    kernel = wg.compile(source)["k"]
    for launch in range(3):
        shape = tuple(rng.sample([rng.choice([1, 3, 9, 37]), rng.choice([5, 64, 70, 260])], 2))
        arguments = kernel, 3 * seed + launch, DTYPES[name], shape, shape[0] * shape[1] if "%" in start else shape
        assert outcome("native", *arguments) == outcome("interpreter", *arguments), source
