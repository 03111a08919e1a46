"""A kernel's parameters: where each symbol's value comes from, and what a launch's shapes must satisfy."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Final, TypeAlias

from .._dtypes import DType, u64
from ._symbols import DIVISIONS, Expr, Symbol, as_quotient, build, floored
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
        self.sources: dict[Expr, Expr] = {}
        """For each symbol that a call decides, its value."""
        for each, annotation in self.parameters.items():
            if isinstance(annotation, SymbolBind) and Symbol(each) not in values:
                self.sources[Symbol(each)] = Expr("parameter", payload=each)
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
                    yield length, Expr("length", payload=(name, axis))

    def _solve(self, length: Expr, actual: Expr) -> bool:
        """Finds the one unknown of a length such as `2 * N + 1` or `K / 2`."""
        if length.op == "symbol" and length not in self.values:
            self.sources[length] = floored(actual)
            return True
        unknown = [any(leaf.op == "symbol" for leaf in arg.leaves()) for arg in length.args]
        if length.op not in ("+", "-", "*", "/") or sum(unknown) != 1 or (length.op == "/" and unknown[1]):
            return False
        sought, known = length.args if unknown[0] else length.args[::-1]
        undone = {"+": actual - known, "*": actual // known, "/": actual * known}
        return self._solve(sought, undone.get(length.op, actual + known if unknown[0] else known - actual))

    def resolve(self, expr: Expr) -> Expr:
        """An expression over the arguments, rounded down. Symbols that have no value stay."""
        return self._with_values(floored(expr))

    def _with_values(self, expr: Expr) -> Expr:
        def value(leaf: Expr) -> Expr:
            given = self.values.get(leaf)
            return self.resolve(given) if isinstance(given, Expr) else self.sources.get(leaf, leaf)

        return expr.rewrite(value)

    def is_known(self, expr: Expr) -> bool:
        """Whether the arguments decide an expression."""
        return all(leaf.op in ("length", "parameter") for leaf in self._with_values(expr).leaves())

    def require(self, condition: Expr, complaint: str) -> None:
        """Has every launch check a condition on sizes."""
        sizes = [piece for leaf in dict.fromkeys(condition.leaves()) for piece in (f"{leaf} is ", leaf, ", ")]
        self._requirements.setdefault(condition, [*sizes[: 3 * _MOST_SHOWN], f"{'but ' * bool(sizes)}{complaint}"])

    def require_whole(self, size: Expr) -> None:
        """Has every launch check that a size is a whole number."""
        numerator, denominator = as_quotient(size)
        for divisor in (*_divisors(numerator), *_divisors(denominator), denominator):
            self.require(build("!=", divisor, 0), f"`{size}` divides by zero")
        self.require(build("==", numerator % denominator, 0), f"`{size}` must be whole: to round it down, use `//`")
        for given in map(self.values.get, size.leaves()):
            if isinstance(given, Expr):
                self.require_whole(given)

    def all_requirements(self) -> Iterator[tuple[Expr, Message]]:
        """Each condition that a launch must meet, and what to say if it does not."""
        for name, annotation in self.parameters.items():
            symbol, given = Symbol(name), Expr("parameter", payload=name)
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
                (name, axis), wanted = actual.payload, floored(length)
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
            return f" from axis {resolved.payload[1]} of '{resolved.payload[0]}'"
        if resolved.op == "parameter":
            return f" from the argument '{resolved.payload}'"
        return " in subs" if resolved.number is not None else ""


def _divisors(expr: Expr) -> Iterator[Expr]:
    if expr.op in DIVISIONS:
        yield expr.args[1]
    for arg in () if expr.op == "select" else expr.args:
        yield from _divisors(arg)
