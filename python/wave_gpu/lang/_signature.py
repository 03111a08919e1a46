"""A kernel's parameters: where each symbol's value comes from, and what a launch's shapes must satisfy."""

from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Final, TypeAlias

from .._dtypes import DType, u64
from ._symbols import DIVISIONS, Expr, Symbol, as_quotient, build, floored, has_symbols, leaf_of
from ._types import AddressSpace, MemoryType, Plain, SymbolBind

Annotation: TypeAlias = MemoryType | SymbolBind | Plain | DType
Message: TypeAlias = Sequence[str | Expr]
"""Text, and expressions whose values stand in it."""

_MOST_SHOWN: Final = 8
"""Of the symbols in a message."""


class Signature:
    """In its expressions, a `length` leaf stands for an axis of an argument, and a `parameter` leaf for a number."""

    def __init__(self, name: str, parameters: Mapping[str, Annotation], values: Mapping[Expr, Any]) -> None:
        self.name, self.values = name, values
        self.parameters = {each: self._without_space(annotation) for each, annotation in parameters.items()}
        self._requirements: dict[Expr, Message] = {}
        self._whole: set[Expr] = set()
        self.sources: dict[Expr, Expr] = {}
        """For each symbol that a call decides, its value."""
        for each, annotation in self.parameters.items():
            if isinstance(annotation, SymbolBind) and Symbol(each) not in values:
                self.sources[Symbol(each)] = leaf_of("parameter", each)
        # A symbol that is a length by itself is never worked out from another.
        for length, actual in self._lengths():
            if length.op == "symbol" and length not in values:
                self.sources.setdefault(length, actual)
        while any(self._solve(self._with_values(length), actual) for length, actual in self._lengths()):
            pass

    def _without_space(self, annotation: Annotation) -> Annotation:
        if isinstance(annotation, MemoryType) and annotation.dims:
            if isinstance(self.values.get(annotation.dims[-1]), AddressSpace):
                dims = annotation.dims[:-1]
                return replace(annotation, dims=dims, lengths=annotation.lengths[: len(dims)])
        return annotation

    def _lengths(self) -> Iterator[tuple[Expr, Expr]]:
        """What each axis of each array should be, and the leaf for what it is."""
        for name, annotation in self.parameters.items():
            for axis, length in enumerate(annotation.lengths if isinstance(annotation, MemoryType) else ()):
                if length is not None:
                    yield length, leaf_of("length", name, axis)

    def _solve(self, length: Expr, actual: Expr) -> bool:
        """Finds the one unknown of a length such as `2 * N + 1` or `K / 2`."""
        while length.op != "symbol" or length in self.values:
            unknown = list(map(has_symbols, length.args))
            if length.op not in ("+", "-", "*", "/") or sum(unknown) != 1 or (length.op == "/" and unknown[1]):
                return False
            sought, known = length.args if unknown[0] else length.args[::-1]
            undone = {"+": actual - known, "*": actual // known, "/": actual * known}
            length, actual = sought, undone.get(length.op, actual + known if unknown[0] else known - actual)
        self.sources[length] = floored(actual)
        return True

    def reached(self, expr: Expr, hidden: Container[Expr] = ()) -> list[Expr]:
        """An expression's leaves, and those of the values that `subs` gives them, each before whatever needs it."""
        found: dict[Expr, None] = {}
        pending = list(expr.leaves())
        while pending:
            given = None if pending[-1] in hidden or pending[-1] in found else self.values.get(pending[-1])
            waiting = [each for each in given.leaves() if each not in found] if isinstance(given, Expr) else []
            if waiting:
                pending += waiting
            else:
                found[pending.pop()] = None
        return list(found)

    def resolve(self, expr: Expr) -> Expr:
        """An expression over the arguments, rounded down. Symbols that have no value stay."""
        return self._with_values(floored(expr))

    def _with_values(self, expr: Expr) -> Expr:
        done: dict[Expr, Expr] = {}
        for leaf in self.reached(expr):
            given = self.values.get(leaf)
            done[leaf] = floored(given).subs(done) if isinstance(given, Expr) else self.sources.get(leaf, leaf)
        return expr.subs(done)

    def is_known(self, expr: Expr) -> bool:
        """Whether the arguments decide an expression."""
        return all(leaf.op in ("length", "parameter") for leaf in self._with_values(expr).leaves())

    def require(self, condition: Expr, complaint: str) -> None:
        """Has every launch check a condition on sizes."""
        if condition.number == 1:
            return
        sizes = [piece for leaf in condition.leaves() for piece in (f"{leaf} is ", leaf, ", ")]
        self._requirements.setdefault(condition, [*sizes[: 3 * _MOST_SHOWN], f"{'but ' * bool(sizes)}{complaint}"])

    def require_whole(self, size: Expr) -> None:
        """Has every launch check that a size is a whole number."""
        for part in (size, *map(self.values.get, self.reached(size))):
            if isinstance(part, Expr) and part not in self._whole:
                self._whole.add(part)
                numerator, denominator = as_quotient(part)
                for divisor in (*_divisors([numerator, denominator]), denominator):
                    self.require(build("!=", divisor, 0), f"`{part}` divides by zero")
                is_whole = build("==", numerator % denominator, 0)
                self.require(is_whole, f"`{part}` must be whole: to round it down, use `//`")

    def all_requirements(self) -> Iterator[tuple[Expr, Message]]:
        """Each condition that a launch must meet, and what to say if it does not."""
        for name, annotation in self.parameters.items():
            symbol, given = Symbol(name), leaf_of("parameter", name)
            if isinstance(annotation, SymbolBind) and symbol in self.values:
                yield (
                    build("==", given, symbol),
                    [f"argument '{name}' is ", given, f", but {name} is ", symbol, " in subs"],
                )
            if isinstance(annotation, SymbolBind) and annotation.dtype is u64:
                yield given >= 0, [f"argument '{name}' is a symbol, which must be below 2**63"]
        for length, actual in self._lengths():
            self.require_whole(length)
            if self.resolve(length) != actual:
                (name, axis), wanted = actual.label, floored(length)
                should = (
                    [f"{length} is ", wanted, self._origin(length)]
                    if length.number is None
                    else [f"it must be {length}"]
                )
                yield (
                    build("==", actual, wanted),
                    [f"argument '{name}' has length ", actual, f" along axis {axis}, but ", *should],
                )
        yield from self._requirements.items()

    def _origin(self, length: Expr) -> str:
        resolved = self.resolve(length)
        if resolved.op == "length":
            return f" from axis {resolved.label[1]} of '{resolved.label[0]}'"
        if resolved.op == "parameter":
            return f" from the argument '{resolved}'"
        return " in subs" if resolved.number is not None else ""


def _divisors(pending: list[Expr]) -> Iterator[Expr]:
    """Those that are used whichever way a `select` goes."""
    seen = set()
    while pending:
        if (expr := pending.pop())._index not in seen and expr.op != "select":
            seen.add(expr._index)
            yield from expr.args[1:] if expr.op in DIVISIONS else ()
            pending += expr.args
