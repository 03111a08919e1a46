"""A kernel's parameters: where each symbol's value comes from, and whether a call's shapes agree."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

from .._dtypes import DType
from ._symbols import Expr, Symbol, as_expr, names
from ._types import AddressSpace, MemoryType, SymbolBind

Annotation: TypeAlias = MemoryType | SymbolBind | DType

_LONGEST = (1 << 31) - 1


class Requirement(NamedTuple):
    """A condition on sizes that every call must meet."""

    condition: Expr
    complaint: str


class Signature:
    """In its expressions, a `length` leaf stands for an axis of an argument, and a `parameter` leaf for a number."""

    def __init__(self, name: str, parameters: Mapping[str, Annotation], values: Mapping[Expr, Any]) -> None:
        self.name, self.values = name, values
        self.parameters = {each: self._without_space(annotation) for each, annotation in parameters.items()}
        self.requirements: list[Requirement] = []
        self.sources: dict[Expr, Expr] = {}
        """For each symbol that a call decides, its value."""
        for each, annotation in self.parameters.items():
            if isinstance(annotation, SymbolBind) and Symbol(each) not in values:
                self.sources[Symbol(each)] = Expr("parameter", payload=each)
        # A symbol that is a length by itself is never worked out from another.
        for length, actual in self._lengths():
            if length.op == "symbol" and length not in values:
                self.sources.setdefault(length, actual)
        while any(self._solve(self.resolve(length), actual) for length, actual in self._lengths()):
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
            self.sources[length] = actual
            return True
        unknown = [any(leaf.op == "symbol" for leaf in arg.leaves()) for arg in length.args]
        if length.op not in ("+", "-", "*", "/") or sum(unknown) != 1 or (length.op == "/" and unknown[1]):
            return False
        sought, known = length.args if unknown[0] else length.args[::-1]
        undone = {"+": actual - known, "*": actual // known, "/": actual * known}
        return self._solve(sought, undone.get(length.op, actual + known if unknown[0] else known - actual))

    def resolve(self, expr: Expr) -> Expr:
        """An expression over the arguments. Symbols that have no value stay."""

        def value(leaf: Expr) -> Expr:
            given = self.values.get(leaf)
            return self.resolve(given) if isinstance(given, Expr) else self.sources.get(leaf, leaf)

        return expr.rewrite(value)

    def shaped(self) -> list[int]:
        """The positions of the arrays."""
        return [at for at, annotation in enumerate(self.parameters.values()) if isinstance(annotation, MemoryType)]

    def bound(self) -> list[int]:
        """The positions of the numbers that are symbols."""
        return [at for at, annotation in enumerate(self.parameters.values()) if isinstance(annotation, SymbolBind)]

    def check(self, shapes: Mapping[str, Sequence[int]], numbers: Mapping[str, int]) -> None:
        """Raises an error that names the parameter and the symbol, unless these arguments suit the kernel."""

        def evaluate(expr: Expr) -> int | None:
            def given(leaf: Expr) -> Expr:
                if leaf.op == "length":
                    return as_expr(shapes[leaf.payload[0]][leaf.payload[1]])
                return as_expr(numbers[leaf.payload]) if leaf.op == "parameter" else leaf

            return self.resolve(expr).rewrite(given).number

        def refuse(name: str, complaint: str) -> ValueError:
            return ValueError(f"kernel '{self.name}': argument '{name}' {complaint}")

        for name, annotation in self.parameters.items():
            if isinstance(annotation, MemoryType) and len(shapes[name]) != len(annotation.lengths):
                raise refuse(name, f"has shape {tuple(shapes[name])}, but its dimensions are {names(annotation.dims)}")
            if isinstance(annotation, MemoryType) and max(shapes[name], default=0) > _LONGEST:
                raise refuse(name, f"has shape {tuple(shapes[name])}, and a dimension can be at most {_LONGEST}")
        for name, number in numbers.items():
            if (wanted := evaluate(Symbol(name))) != number:
                raise refuse(name, f"is {number}, but {name} is {wanted} in subs")
            if abs(number) > _LONGEST:
                raise refuse(name, f"is {number}, and a symbol can be at most {_LONGEST}")
        for length, actual in self._lengths():
            name, axis = actual.payload
            if (wanted := evaluate(length)) not in (None, shapes[name][axis]):
                should = (
                    f"{length} is {wanted}{self._origin(length)}" if length.number is None else f"it must be {length}"
                )
                raise refuse(name, f"has length {shapes[name][axis]} along axis {axis}, but {should}")
        for condition, complaint in self.requirements:
            if evaluate(condition) == 0:
                sizes = ", ".join(f"{leaf} is {evaluate(leaf)}" for leaf in dict.fromkeys(condition.leaves()))
                raise ValueError(f"kernel '{self.name}': {sizes}, but {complaint}")

    def _origin(self, length: Expr) -> str:
        resolved = self.resolve(length)
        if resolved.op == "length":
            return f" from axis {resolved.payload[1]} of '{resolved.payload[0]}'"
        if resolved.op == "parameter":
            return f" from the argument '{resolved.payload}'"
        return " in subs" if resolved.number is not None else ""
