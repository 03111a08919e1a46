"""Operations that may fail on an element, such as a division.

A tile is computed whole, with its padding and with both sides of a `select`. So a check travels with the value, gathers
the conditions under which each element is used, and is made where the value has an effect.
"""

from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

from ._location import Location
from ._program import Program
from ._symbols import Expr
from ._values import Axis, Value, axes_of


class Check(NamedTuple):
    """A function whose assertions must hold on some operands."""

    function: str
    operands: tuple[Value, ...]
    location: Location
    gathered: frozenset[Expr] = frozenset()
    """The dimensions along which its results have since been combined."""

    def axes(self, is_used: Expr) -> list[Axis]:
        return [*(axis for operand in self.operands for axis in operand.axes), *axes_of(is_used)]


Doubts: TypeAlias = dict[Check, Expr]
"""The checks that a value awaits, each with the elements for which it counts."""


def merged(program: Program, parts: Iterable[Doubts]) -> Doubts:
    """The doubts of a value that is made of several."""
    found: Doubts = {}
    for doubts in parts:
        for check, is_used in doubts.items():
            if found.setdefault(check, is_used) != is_used:
                found[check] = _computed(program, found[check] | is_used)
    return found


def used_where(program: Program, doubts: Doubts, condition: Expr) -> Doubts:
    """The doubts of a value that is used only where a condition holds."""

    def narrowed(check: Check, is_used: Expr) -> Expr:
        own = check.axes(is_used)
        # A sum that is used anywhere uses all its terms.
        if check.gathered and any(axis.dim in check.gathered or axis not in own for axis in axes_of(condition)):
            return is_used
        return _computed(program, is_used & condition)

    return {check: narrowed(check, is_used) for check, is_used in doubts.items()}


def _computed(program: Program, condition: Expr) -> Expr:
    return condition if not condition.args else program.condition(condition).expr
