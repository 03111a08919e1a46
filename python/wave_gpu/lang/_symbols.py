"""Symbols and their expressions, as a kernel's author sees them. The algebra is the builder's."""

import functools
import operator
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Final, NoReturn, TypeAlias

import numpy as np

from .._dtypes import DType
from .._errors import CompileError
from .._native import Index
from ._location import Location, here, is_users_comparison, mistake, placed

DIVISIONS: Final = ("/", "//", "%", "cdiv")
COMPARISONS: Final = ("==", "!=", "<", "<=", ">", ">=")
_NAMED: Final = 1
"""The tag of a `Symbol`."""


def _on_tiles(op: str, a: Any, b: Any) -> Any:
    from ._tiles import operate  # Tiles are built on expressions, and `0.5 * N` leads back to them.

    return operate(op, a, b)


def _operator(op: str, reflected: bool = False) -> Callable[["Expr", Any], Any]:
    def method(self: "Expr", other: Any) -> Any:
        a, b = (other, self) if reflected else (self, other)
        if is_index(other) and op not in ("<<", ">>", "**"):
            return build(op, a, b)
        if is_index(other) or isinstance(other, float | np.floating):
            return _on_tiles(op, a, b)
        return NotImplemented

    return method


def _compare(op: str, expr: "Expr", other: Any) -> Any:
    if isinstance(other, Expr) and (expr._index == other._index or not _asks_for_values()):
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
    return _TestOfValue(found._index) if isinstance(found, Expr) and found.op == op else found


class Expr:
    """An integer or a condition over symbols. `//` and `%` floor, and `/` is exact.

    `a == b` is a condition too, on which a kernel cannot branch. For `in`, for a dictionary's key and outside kernels,
    its truth says whether two expressions are written alike.
    """

    __slots__ = ("_index",)
    __array_ufunc__ = None

    def __init__(self, index: Index) -> None:
        self._index = index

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

    def _sympy_(self) -> Any:
        from ._sympy import to_sympy  # SymPy calls this, so it is installed.

        return to_sympy(self)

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
        return hash(self._index)

    def __bool__(self) -> bool:
        if self.op in ("==", "!="):
            a, b = self._index.args
            return (a == b) == (self.op == "==")
        if self.number is None:
            raise undecided(f"`{self}`")
        return bool(self.number)

    def __repr__(self) -> str:
        return repr(self._index)

    def __reduce__(self) -> tuple[Any, ...]:
        parts = {part: position for position, part in enumerate(self._index.parts())}
        return _restored, ([(each.op, each.number, each.label, [parts[arg] for arg in each.args]) for each in parts],)

    @property
    def op(self) -> str:
        """Its operator, or `number`, or the kind of leaf that it is."""
        return self._index.op

    @property
    def args(self) -> tuple["Expr", ...]:
        return tuple(map(expr_of, self._index.args))

    @property
    def label(self) -> tuple[str, int]:
        """A leaf's name and number."""
        return self._index.label

    @property
    def number(self) -> int | None:
        """Its value, if it is a constant."""
        return self._index.number

    @property
    def is_condition(self) -> bool:
        return self._index.is_condition

    @property
    def is_fraction(self) -> bool:
        """Whether it depends on the exact result of a `/`."""
        return self._index.is_fraction

    def leaves(self) -> Iterator["Expr"]:
        """Everything in it but operators and numbers, once each."""
        return map(expr_of, self._index.symbols())

    def rewrite(self, leaf: Callable[["Expr"], "Expr"]) -> "Expr":
        """The expression with each leaf replaced."""
        return expr_of(self._index.substitute({each._index: leaf(each)._index for each in self.leaves()}))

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
        super().__init__(Index.symbol("symbol", name, tags=_NAMED))


def expr_of(index: Index) -> Expr:
    return Symbol(index.label[0]) if index.op == "symbol" else Expr(index)


def leaf_of(kind: str, name: str, number: int = 0, is_condition: bool = False) -> Expr:
    """What stands for something other than a symbol, such as the `length` of an array's axis."""
    return Expr(Index.symbol(kind, name, number, is_condition=is_condition))


def has_symbols(expr: Expr) -> bool:
    return bool(expr._index.tags & _NAMED)


def _restored(steps: list[tuple[str, int | None, tuple[str, int], list[int]]]) -> Expr:
    parts: list[Expr] = []
    for op, number, label, args in steps:
        if args or number is not None:
            parts.append(build(op, *(parts[each] for each in args)) if args else as_expr(number))
        else:
            parts.append(Symbol(label[0]) if op == "symbol" else leaf_of(op, *label))
    return parts[-1]


class _Symbols:
    """`sym.M` is the symbol `M`."""

    def __getattr__(self, name: str) -> Symbol:
        if name.startswith("__"):
            raise AttributeError(name)
        return Symbol(name)


sym: Final = _Symbols()
WORKGROUPS: Final = tuple(leaf_of("workgroup", f"WORKGROUP_{axis}") for axis in range(8))
THREADS: Final = tuple(leaf_of("thread", f"THREAD_{axis}") for axis in range(3))


def refuse_threads(leaf: Expr, where: Location | None = None) -> None:
    """Wave Lang's programs may ask which thread holds an element. Here that is settled at each launch."""
    if leaf.op == "thread":
        raise (where or here()).error(
            f"{leaf} has no value, since a tile kernel does not know its threads",
            "use `wl.self_index(dim)`, each element's position; or write a `@wg.kernel`, which has `wg.thread_id()`",
        )


def GET_ITER_ARG(position: int) -> Expr:
    """In a loop's `condition`, the carried value at this position."""
    return leaf_of("carried", f"GET_ITER_ARG({position})", operator.index(position) % 2**64)


def is_index(value: object) -> bool:
    """Whether it is an expression or an integer."""
    if isinstance(value, Expr):
        return True
    return not getattr(value, "shape", ()) if hasattr(value, "__index__") else is_symbolic(value)


def is_symbolic(value: object) -> bool:
    """Whether it is one of SymPy's expressions."""
    return hasattr(type(value), "__sympy__")


def as_expr(value: Any) -> Expr:
    """An expression or an integer, as an expression."""
    if isinstance(value, Expr):
        return value
    if is_symbolic(value):
        from ._sympy import from_sympy  # As in `Expr._sympy_`.

        return from_sympy(value)
    if not is_index(value):
        raise mistake(f"expected a symbol or an integer, not {type(value).__name__}")
    try:
        return Expr(Index(value if isinstance(value, bool) else operator.index(value)))
    except CompileError as error:
        raise placed(error) from None


def build(op: str, *operands: Any) -> Expr:
    """Applies an operator, and folds what is constant, apart from a fraction or a division by zero."""
    return expr_of(Index.apply(op, *(as_expr(each)._index for each in operands)))


def as_quotient(expr: Expr) -> tuple[Expr, Expr]:
    """A numerator and a denominator that hold no `/`."""
    try:
        numerator, denominator = expr._index.as_quotient()
    except CompileError as error:
        raise placed(error) from None
    return expr_of(numerator), expr_of(denominator)


def floored(expr: Expr) -> Expr:
    """An expression's exact value, rounded down once. It holds no `/`."""
    numerator, denominator = as_quotient(expr)
    return numerator if denominator.number == 1 else build("//", numerator, denominator)


ONE: Final = Expr(Index(1))


def names(dims: Any) -> str:
    """Dimensions, for a message."""
    return f"[{', '.join(map(str, dims))}]"
