"""Symbols, and the integer expressions made from them."""

import functools
import operator
import sys
from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import Any, Final, NoReturn, TypeAlias

import numpy as np

from .._dtypes import DType
from .._errors import CompileError
from .._maths import cdiv
from ._location import is_users_comparison, mistake

DIVISIONS: Final[dict[str, Callable[[int, int], int]]] = {
    "/": operator.floordiv,
    "//": operator.floordiv,
    "%": operator.mod,
    "cdiv": cdiv,
}
COMPARISONS: Final[dict[str, Callable[[Any, Any], Any]]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
FOLDS: Final[dict[str, Callable[..., Any]]] = {
    **DIVISIONS,
    **COMPARISONS,
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "not": operator.not_,
    "min": min,
    "max": max,
    "select": lambda condition, a, b: a if condition else b,
}


_KEEP_FRACTIONS: Final = ("+", "-", "*", "%", "min", "max")


def _on_tiles(op: str, a: Any, b: Any) -> Any:
    from ._tiles import operate  # Tiles are built on expressions, and `0.5 * N` leads back to them.

    return operate(op, a, b)


def _operator(op: str, reflected: bool = False) -> Callable[["Expr", Any], Any]:
    def method(self: "Expr", other: Any) -> Any:
        a, b = (other, self) if reflected else (self, other)
        if is_index(other) and op in FOLDS:
            return build(op, a, b)
        if is_index(other) or isinstance(other, float | np.floating):
            return _on_tiles(op, a, b)
        return NotImplemented

    return method


def _compare(op: str, expr: "Expr", other: Any) -> Any:
    if isinstance(other, Expr) and (expr._key == other._key or not _asks_for_values()):
        return build(op, expr, other)
    return comparison(op, expr, other)


def _asks_for_values() -> bool:
    """Whether the caller of `==` is a kernel that is being traced."""
    if not is_users_comparison(sys._getframe(3)):
        return False
    from ._graph import is_tracing  # As in `_on_tiles`.

    return is_tracing()


def comparison(op: str, expr: "Expr", other: Any) -> Any:
    """A comparison of values, on which Python cannot branch."""
    found = _operator(op)(expr, other)
    return _TestOfValue(op, found.args, is_condition=True) if isinstance(found, Expr) and found.op == op else found


class Expr:
    """An integer or a condition over symbols. `//` and `%` floor, and `/` is exact.

    `a == b` is a condition too, on which a kernel cannot branch. For `in`, for a dictionary's key and outside kernels,
    its truth says whether two expressions are written alike.
    """

    __slots__ = ("_hash", "_key", "args", "is_condition", "op", "payload")
    __array_ufunc__ = None

    def __init__(self, op: str, args: tuple["Expr", ...] = (), payload: Any = None, is_condition: bool = False) -> None:
        self.op, self.args, self.payload, self.is_condition = op, args, payload, is_condition
        self._key: Hashable = (op, payload, is_condition, *(arg._key for arg in args))
        self._hash: int = hash((op, payload, *(arg._hash for arg in args)))

    __add__, __radd__ = _operator("+"), _operator("+", True)
    __sub__, __rsub__ = _operator("-"), _operator("-", True)
    __mul__, __rmul__ = _operator("*"), _operator("*", True)
    __truediv__, __rtruediv__ = _operator("/"), _operator("/", True)
    __floordiv__, __rfloordiv__ = _operator("//"), _operator("//", True)
    __mod__, __rmod__ = _operator("%"), _operator("%", True)
    __and__, __rand__ = _operator("&"), _operator("&", True)
    __or__, __ror__ = _operator("|"), _operator("|", True)
    __xor__, __rxor__ = _operator("^"), _operator("^", True)
    __lshift__, __rlshift__ = _operator("<<"), _operator("<<", True)
    __rshift__, __rrshift__ = _operator(">>"), _operator(">>", True)
    __rpow__ = _operator("**", True)
    __lt__, __le__, __gt__, __ge__ = _operator("<"), _operator("<="), _operator(">"), _operator(">=")

    def __eq__(self, other: object) -> Any:
        return _compare("==", self, other)

    def __ne__(self, other: object) -> Any:
        return _compare("!=", self, other)

    def __pow__(self, exponent: Any) -> Any:
        if isinstance(exponent, int) and exponent in range(9):
            return functools.reduce(operator.mul, [self] * exponent, ONE)
        return _on_tiles("**", self, exponent)

    def __float__(self) -> NoReturn:
        raise undecided(f"`{self}`", "use the functions of `wl`, such as `wl.sqrt`")

    def _cast_to(self, dtype: DType) -> Any:
        from ._elementwise import cast  # As in `_on_tiles`.

        return cast(self, dtype)

    def __index__(self) -> int:
        if self.number is None:
            raise undecided(f"`{self}`", "loop along a dimension with `wl.iterate`")
        return self.number

    def __neg__(self) -> "Expr":
        return build("-", 0, self)

    def __abs__(self) -> "Expr":
        return build("max", self, -self)

    def __invert__(self) -> "Expr":
        return build("not", self) if self.is_condition else build("-", -1, self)

    def __hash__(self) -> int:
        return self._hash

    def __bool__(self) -> bool:
        if self.op == "number":
            return bool(self.payload)
        if self.op in ("==", "!="):
            return (self.args[0]._key == self.args[1]._key) == (self.op == "==")
        raise undecided(f"`{self}`")

    def __repr__(self) -> str:
        if not self.args:
            return str(self.payload)
        if self.op.isalpha():
            return f"{self.op}({', '.join(map(repr, self.args))})"
        return f" {self.op} ".join(f"({arg})" if arg.args and not arg.op.isalpha() else repr(arg) for arg in self.args)

    def __reduce__(self) -> tuple[Any, ...]:
        return Expr, (self.op, self.args, self.payload, self.is_condition)

    @property
    def number(self) -> int | None:
        """Its value, if it is a constant."""
        return self.payload if self.op == "number" else None

    @property
    def is_fraction(self) -> bool:
        """Whether it depends on the exact result of a `/`."""
        return self.op == "/" or (self.op in _KEEP_FRACTIONS and any(arg.is_fraction for arg in self.args))

    def leaves(self) -> Iterator["Expr"]:
        """Everything in it but operators and numbers."""
        if not self.args and self.op != "number":
            yield self
        for arg in self.args:
            yield from arg.leaves()

    def rewrite(self, leaf: Callable[["Expr"], "Expr"]) -> "Expr":
        """The expression with each leaf replaced."""
        if self.args:
            return build(self.op, *(arg.rewrite(leaf) for arg in self.args))
        return self if self.op == "number" else leaf(self)

    def subs(self, values: Mapping["Expr", "ExprLike"]) -> "Expr":
        """The expression with some symbols replaced."""
        return self.rewrite(lambda leaf: as_expr(values.get(leaf, leaf)))


ExprLike: TypeAlias = Expr | int


class _TestOfValue(Expr):
    """`N == 4` asks what a symbol is worth, and not how it is written, so Python cannot branch on it."""

    __slots__ = ()

    def __bool__(self) -> NoReturn:
        if all(arg.op == "symbol" for arg in self.args):
            a, b = self.args
            raise undecided(f"`{self}`", f"use `wl.select` or `wl.conditional`; `{a} in [{b}]` compares their names")
        raise undecided(f"`{self}`")


def undecided(
    subject: str, hint: str = "use `wl.select` or `wl.conditional`, and `&`, `|` and `~` for `and`, `or` and `not`"
) -> CompileError:
    """The error for when Python needs a value that only a launch decides. The default hint is for a branch."""
    return mistake(f"{subject} has no value while the kernel is traced", hint)


class Symbol(Expr):
    """A name for a dimension, its size, or another integer. Two of one name are the same."""

    __slots__ = ()

    def __init__(self, name: str) -> None:
        super().__init__("symbol", payload=name)

    def __reduce__(self) -> tuple[Any, ...]:
        return Symbol, (self.payload,)


class _Symbols:
    """`sym.M` is the symbol `M`."""

    def __getattr__(self, name: str) -> Symbol:
        if name.startswith("__"):
            raise AttributeError(name)
        return Symbol(name)


sym: Final = _Symbols()
WORKGROUPS: Final = tuple(Expr("workgroup", payload=f"WORKGROUP_{axis}") for axis in range(8))


def GET_ITER_ARG(position: int) -> Expr:
    """In a loop's `condition`, the carried value at this position."""
    return Expr("carried", payload=operator.index(position))


def is_index(value: object) -> bool:
    """Whether it is an expression or an integer."""
    return isinstance(value, Expr) or (hasattr(value, "__index__") and not getattr(value, "shape", ()))


def as_expr(value: Any) -> Expr:
    """An expression or an integer, as an expression."""
    if isinstance(value, Expr):
        return value
    if not is_index(value):
        raise mistake(f"expected a symbol or an integer, not {type(value).__name__}")
    is_condition = isinstance(value, bool)
    return Expr("number", payload=value if is_condition else operator.index(value), is_condition=is_condition)


def build(op: str, *operands: Any) -> Expr:
    """Applies an operator, and folds what is constant, apart from a fraction or a division by zero."""
    args = tuple(map(as_expr, operands))
    numbers = [arg.number for arg in args]
    if op in DIVISIONS and numbers[1] == 0:
        return Expr(op, args)
    if None not in numbers:
        return Expr(op, args) if op == "/" and FOLDS["%"](*numbers) else as_expr(FOLDS[op](*numbers))
    is_logic = op in ("&", "|", "^") and all(arg.is_condition for arg in args)
    if is_logic and op != "^":
        for known, other in (args, args[::-1]):
            if known.number is not None:
                return other if known.number == (op == "&") else known
    elif not any(arg.is_condition for arg in args) and (simpler := _identity(op, args, numbers)) is not None:
        return simpler
    return Expr(op, args, is_condition=is_logic or op == "not" or op in COMPARISONS)


def as_quotient(expr: Expr) -> tuple[Expr, Expr]:
    """A numerator and a denominator that hold no `/`."""
    op, parts = expr.op, [as_quotient(arg) for arg in expr.args]
    if op != "/" and all(denominator.number == 1 for _, denominator in parts):
        is_same = all(numerator is arg for (numerator, _), arg in zip(parts, expr.args, strict=True))
        return expr if is_same else build(op, *(numerator for numerator, _ in parts)), ONE
    (a, b), (c, d) = parts[-2:]
    if op in ("*", "/"):
        return (a * c, b * d) if op == "*" else (a * d, b * c)
    if op in ("+", "-", "%", "//", "cdiv"):
        return build(op, a * d, c * b), ONE if op in ("//", "cdiv") else b * d
    if op in COMPARISONS:
        sign = build("select", b * d < 0, -1, 1)
        return build(op, a * d * sign, c * b * sign), ONE
    if op in ("min", "max", "select"):
        is_first = parts[0][0] if op == "select" else floored(build("<" if op == "min" else ">", *expr.args))
        return build("select", is_first, a, c), build("select", is_first, b, d)
    raise mistake(f"`{op}` needs integers, and `{expr}` has a fraction", "divide with `//`")


def floored(expr: Expr) -> Expr:
    """An expression's exact value, rounded down once. It holds no `/`."""
    numerator, denominator = as_quotient(expr)
    return numerator if denominator.number == 1 else build("//", numerator, denominator)


def _identity(op: str, args: tuple[Expr, ...], numbers: list[int | None]) -> Expr | None:
    match op, *numbers:
        case ("+" | "-", _, 0) | ("*" | "/", _, 1):
            return args[0]
        case ("//" | "cdiv" | "%", _, 1) if not args[0].is_fraction:
            return as_expr(0) if op == "%" else args[0]
        case ("+", 0, _) | ("*", 1, _):
            return args[1]
        case ("*", _, 0) | ("*", 0, _):
            return as_expr(0)
        case ("min" | "max", _, _) if args[0] == args[1]:
            return args[0]
    return None


ONE: Final = as_expr(1)


def terms(expr: Expr) -> dict[Expr, int]:
    """An expression as a sum of multiples. The constant is a multiple of `ONE`."""
    found: dict[Expr, int] = {}

    def add(part: Expr, factor: int) -> None:
        if part.number is not None:
            found[ONE] = found.get(ONE, 0) + factor * part.number
        elif part.op in ("+", "-"):
            add(part.args[0], factor)
            add(part.args[1], factor if part.op == "+" else -factor)
        elif part.op == "*" and (scale := part.args[1].number) is not None:
            add(part.args[0], factor * scale)
        elif part.op == "*" and (scale := part.args[0].number) is not None:
            add(part.args[1], factor * scale)
        else:
            found[part] = found.get(part, 0) + factor

    add(expr, 1)
    return {term: factor for term, factor in found.items() if factor}


def total(parts: Mapping[Expr, int]) -> Expr:
    """The inverse of `terms`."""
    result = as_expr(0)
    for term, factor in parts.items():
        result = result + term * factor if factor > 0 else result - term * -factor
    return result


def names(dims: Any) -> str:
    """Dimensions, for a message."""
    return f"[{', '.join(map(str, dims))}]"
