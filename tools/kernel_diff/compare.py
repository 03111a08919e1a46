"""Pairs a workload's kernels from two builds, and says how each pair differs."""

import difflib
import itertools
from collections.abc import Iterator
from enum import StrEnum

from . import ptx
from .builds import Kernel


class Verdict(StrEnum):
    SAME = "same"
    SAME_MACHINE_CODE = "same machine code"
    DIFFERS = "differs"
    ONLY_BEFORE = "only before"
    ONLY_AFTER = "only after"
    FAILED = "failed"


def pairs(before: list[Kernel], after: list[Kernel]) -> Iterator[tuple[Kernel | None, Kernel | None]]:
    """By name, and between those whose names match, by order."""
    matcher = difflib.SequenceMatcher(None, [each.name for each in before], [each.name for each in after], False)
    for _, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        yield from itertools.zip_longest(before[old_start:old_end], after[new_start:new_end])


def judge(before: Kernel | None, after: Kernel | None, ptxas: str | None) -> tuple[Verdict, list[str]]:
    """The verdict, and lines that explain it."""
    if before is None or after is None:
        return Verdict.ONLY_AFTER if before is None else Verdict.ONLY_BEFORE, []
    old, new = ptx.canonical(before.ptx), ptx.canonical(after.ptx)
    verdict, notes = Verdict.SAME, []
    if old != new:
        verdict = Verdict.DIFFERS
        notes.append(f"PTX: {ptx.instruction_count(old)} -> {ptx.instruction_count(new)} instructions")
        if ptxas:
            first, second = ptx.assemble(ptxas, before.ptx), ptx.assemble(ptxas, after.ptx)
            if first == second and _declarations(old) == _declarations(new):
                verdict = Verdict.SAME_MACHINE_CODE
            else:
                notes.append(f"machine code: {first.summary} -> {second.summary}")
    if before.launches != after.launches:
        verdict = Verdict.DIFFERS
        notes.append(f"launches: {'; '.join(before.launches)} -> {'; '.join(after.launches)}")
    return verdict, notes


def _declarations(lines: list[str]) -> list[str]:
    """Launch bounds and the sizes of memories, which the instructions do not show."""
    return sorted(ptx.unnumbered(line) for line in lines if line.startswith("."))


def difference(before: Kernel, after: Kernel) -> Iterator[str]:
    """As a unified diff. One new register renumbers all later ones, so numbers count only if nothing else differs."""
    old, new = ptx.canonical(before.ptx), ptx.canonical(after.ptx)
    plain = list(map(ptx.unnumbered, old)), list(map(ptx.unnumbered, new))
    matcher = difflib.SequenceMatcher(None, *(plain if plain[0] != plain[1] else (old, new)))
    for group in matcher.get_grouped_opcodes():
        yield f"@@ -{group[0][1] + 1} +{group[0][3] + 1} @@"
        for kind, old_start, old_end, new_start, new_end in group:
            if kind != "equal":
                yield from (f"-{line}" for line in old[old_start:old_end])
            yield from (f"{' ' if kind == 'equal' else '+'}{line}" for line in new[new_start:new_end])
