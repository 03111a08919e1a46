"""A case under construction, and its two files."""

import json
from collections.abc import Iterable, Sequence
from itertools import groupby
from pathlib import Path
from textwrap import dedent
from typing import Any

from .numbers import FORMATS, bits_of

WAVE_WIDTHS = (8, 16, 32, 64)
# What an output holds before the launch, so that a missing or a stray store shows.
UNTOUCHED = 0x5A


def spell(values: Iterable[int]) -> str:
    """Hex numbers, with `VALUE*COUNT` for a run."""
    runs = ((value, len(list(run))) for value, run in groupby(values))
    return " ".join(f"{value:x}*{count}" if count > 1 else f"{value:x}" for value, count in runs)


def noise(seed: int, count: int, bits: int = 32) -> list[int]:
    """Repeatable numbers that owe nothing to a library's version (SplitMix64)."""
    values = []
    for step in range(1, count + 1):
        value = (seed * 1_000_003 + step) * 0x9E3779B97F4A7C15 % 2**64
        value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        value = (value ^ value >> 27) * 0x94D049BB133111EB % 2**64
        values.append((value ^ value >> 31) >> (64 - bits))
    return values


class Run:
    """One launch, and what must hold after it."""

    def __init__(self, workgroup: Sequence[int], grid: Sequence[int], **fields: Any) -> None:
        self.arguments: dict[str, Any] = {}
        self.checks: list[dict[str, Any]] = []
        self.fields = {"grid": [*grid, 1, 1][:3], "workgroup": [*workgroup, 1, 1][:3], **fields}

    def give(self, **arguments: Iterable[int]) -> "Run":
        self.arguments |= {name: spell(values) for name, values in arguments.items()}
        return self

    def claim(self, instructions: str, note: str = "", **fields: Any) -> None:
        """Adds a check of these instructions, the first of which gives its category."""
        fields = {"instructions": instructions.split(), "note": note, **fields}
        self.checks.append({key: value for key, value in fields.items() if value})

    def expect(
        self, instructions: str, array: str, offset: int, values: Iterable[int], note: str = "", **fields: Any
    ) -> None:
        self.claim(instructions, note, array=array, offset=offset, **fields, values=spell(values))


class Case:
    """A kernel and its launches."""

    def __init__(self, name: str, description: str) -> None:
        self.name = name
        self.description = description
        self.directives: list[str] = []
        # The views and globals whose parameters come last.
        self.implied: list[str] = []
        self.code: list[str] = []
        self.runs: list[Run] = []
        self.output_lengths: dict[str, int] = {}

    def declare(self, text: str) -> None:
        self.directives += dedent(text).strip("\n").rstrip().splitlines()

    def emit(self, text: str) -> None:
        lines = dedent(text).strip("\n").rstrip().splitlines()
        self.code += [line if line.endswith(":") else f"    {line}" for line in lines]

    def run(self, workgroup: int | Sequence[int], grid: Sequence[int] = (1,), **fields: Any) -> Run:
        self.runs.append(Run([workgroup] if isinstance(workgroup, int) else workgroup, grid, **fields))
        return self.runs[-1]

    def keep(self, register: str, count: int, dtype: str = "u32") -> tuple[str, int]:
        """Stores a register at position r0 of a new stretch of an output array, and says where that starts.

        A predicate is stored as 0 or 1. Registers r1 to r3 are overwritten.
        """
        array = "out64" if bits_of(dtype) == 64 else "out32"
        offset = self.output_lengths.get(array, 0)
        self.output_lengths[array] = offset + count
        if register.startswith("p"):
            self.emit(f"mov_imm r1, 0\nmov_imm r2, 1\nselect r3, {register}, r2, r1")
            register = "r3"
        self.emit(f"mov_imm r1, {offset}\niadd r1, r1, r0\nstore {array}, r1, {register}")
        return array, offset

    def write(self, folder: Path) -> None:
        outputs = [f".param {array}, u{array[3:]}[:]" for array in self.output_lengths]
        outputs += [f".param {array}, array {array}" for array in self.implied]
        lines = [f"; {self.description}", f".kernel {self.name}", *self.directives, *outputs, *self.code, ".end", ""]
        (folder / f"{self.name}.wave").write_text("\n".join(lines), newline="\n")
        runs = []
        for run in self.runs:
            run.give(**{array: [UNTOUCHED] * length for array, length in self.output_lengths.items()})
            arguments = ",\n".join(f"  {json.dumps(name)}: {json.dumps(it)}" for name, it in run.arguments.items())
            checks = ",\n".join(f"  {json.dumps(check)}" for check in run.checks)
            fields = f"{json.dumps(run.fields)[1:-1]},\n " if run.fields else ""
            runs.append(f'{{{fields}"arguments": {{\n{arguments}\n }},\n "checks": [\n{checks}\n ]}}')
        (folder / f"{self.name}.json").write_text("[\n" + ",\n".join(runs) + "\n]\n", newline="\n")


def float_type(dtype: str) -> str | None:
    """The `float` field of a check on values of this type."""
    return dtype if dtype in FORMATS else None
