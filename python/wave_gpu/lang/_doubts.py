"""Operations that may fail on an element, such as a division.

A tile is computed whole, with its padding and with both sides of a `select`. So a check travels with the value, gathers
the conditions under which each element is used, and is made where the value has an effect.
"""

from collections.abc import ItemsView, Iterable, Mapping, Sequence
from typing import Final, NamedTuple

from .._native import Axis, Call, Index
from ._location import Location
from ._program import Program
from ._symbols import Expr


class Check(NamedTuple):
    """A function whose assertions must hold on its operands."""

    call: Call
    location: Location
    gathered: frozenset[Expr] = frozenset()
    """The dimensions along which its results have since been combined."""

    def axes(self, program: Program, is_used: Index) -> list[Axis]:
        return [*program.axes_of(self.call), *program.axes_of(is_used)]


class Doubts:
    """The checks that a value awaits, each with the elements for which it counts. Values share those of their parts."""

    def __init__(self, own: Mapping[Check, Index] | None = None, parts: Sequence["Doubts"] = ()) -> None:
        self._own, self._parts = own or {}, parts

    def __bool__(self) -> bool:
        return bool(self._own or self._parts)

    def items(self) -> ItemsView[Check, Index]:
        found: dict[Check, Index] = {}
        seen, pending = set(), [self]
        while pending:
            if (doubts := pending.pop()) not in seen:
                seen.add(doubts)
                pending += reversed(doubts._parts)
                for check, is_used in doubts._own.items():
                    if found.setdefault(check, is_used) != is_used:
                        found[check] |= is_used
        return found.items()


NO_DOUBTS: Final = Doubts()


def merged(parts: Iterable[Doubts]) -> Doubts:
    """The doubts of a value that is made of several."""
    distinct = list(dict.fromkeys(filter(None, parts)))
    return distinct[0] if len(distinct) == 1 else Doubts(parts=distinct)


def used_where(program: Program, doubts: Doubts, condition: Index) -> Doubts:
    """The doubts of a value that is used only where a condition holds."""

    def narrowed(check: Check, is_used: Index) -> Index:
        own, axes = check.axes(program, is_used), program.axes_of(condition)
        # A sum that is used anywhere uses all its terms.
        if check.gathered and any(axis.dim in check.gathered or axis not in own for axis in axes):
            return is_used
        return is_used & condition

    return Doubts({check: narrowed(check, is_used) for check, is_used in doubts.items()})
