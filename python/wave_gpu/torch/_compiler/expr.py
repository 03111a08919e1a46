"""Expressions for one element of a tensor. Equal expressions are one object, so nothing is computed twice."""

import enum
import functools
import itertools
import math
import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from ... import _native
from ..._formulas import X, Y, Z, fn
from ..._native import Formula
from .sizes import LARGEST, Real, Size, index_of, may_reach, size_of

Number: TypeAlias = bool | int | float
FLOAT8 = ("f8e4m3fn", "f8e5m2")
FLOATS = (*FLOAT8, "f16", "bf16", "f32", "f64")
REDUCTIONS = ("reduce", "dot")
FAILING = ("check", "require")
CHECKS = (*FAILING, "bounded")
"""The operations that may fail or make an index of data, which only a thread-level kernel has."""


class Axis(enum.IntFlag):
    """What a kernel runs over. Reductions and matrix products run along `DEPTH`."""

    BATCH = 1
    ROW = 2
    COLUMN = 4
    DEPTH = 8


class Expr:
    """An operation on `args`. What `detail` holds depends on `op`:

    | `op` | `args` | `detail` |
    |---|---|---|
    | `constant` | | a literal |
    | `argument` | | a number that the host computes for each call |
    | `index` | the checks that it names | an index of the builder's, over axes and checks |
    | `check` | x | n: x is asserted to be from 0 to n - 1 |
    | `bounded` | x | n: x is known to be from 0 to n - 1 |
    | `require` | x, a condition | the error's message, if the condition is false |
    | `call` | operands | a formula |
    | `rough` | operands | the same, where a device's approximations are good enough |
    | `load` | an address | a storage |
    | `reduce` | x, and perhaps how many terms matter | `add`, `min`, `max` or `multiply` |
    | `dot` | a, b | the type that they have in memory |
    | `scan` | x | |
    | `scatter` | an address, x | the kind of reduction that takes x in, or `None` to store it |
    """

    __slots__ = ("__weakref__", "args", "axes", "detail", "dtype", "level", "op", "serial")

    op: str
    dtype: str
    args: tuple["Expr", ...]
    detail: Any
    axes: int
    level: int
    """How many reductions must finish, one after another, before it is known."""
    serial: int

    def __add__(self, other: "Expr | Number") -> "Expr":
        return self._with(X + Y, other)

    def __sub__(self, other: "Expr | Number") -> "Expr":
        return self._with(X - Y, other)

    def __mul__(self, other: "Expr | Number") -> "Expr":
        return self._with(X * Y, other)

    def __truediv__(self, other: "Expr | Number") -> "Expr":
        return self._with(X / Y, other)

    def __and__(self, other: "Expr") -> "Expr":
        return other if self is TRUE else self if other is TRUE else self._with(X & Y, other)

    def __or__(self, other: "Expr") -> "Expr":
        return self._with(X | Y, other)

    def __lt__(self, other: "Expr | Number") -> "Expr":
        return self._with(X < Y, other, "bool")

    def __ge__(self, other: "Expr | Number") -> "Expr":
        return self._with(X >= Y, other, "bool")

    def equals(self, other: "Expr | Number") -> "Expr":
        return self._with(X.equals(Y), other, "bool")

    def _with(self, formula: Formula, other: "Expr | Number", dtype: str | None = None) -> "Expr":
        return call(formula, dtype or self.dtype, self, cast(other, self.dtype))

    def with_args(self, args: tuple["Expr", ...]) -> "Expr":
        """The same operation on other operands."""
        if args == self.args:
            return self
        if self.op == "index":
            renamed = dict(zip(map(symbol_of, self.args), map(symbol_of, args), strict=True))
            return _index(self.detail.substitute(renamed), args)
        return make(self.op, self.dtype, args, self.detail)


class Index(Expr):
    """A position with known bounds, in the builder's normal form: dividing and joining again gives the same object."""

    __slots__ = ()
    detail: _native.Index

    @property
    def low(self) -> int:
        return self.limits[0]

    @property
    def high(self) -> int:
        return self.limits[1]

    @property
    def limits(self) -> list[int]:
        return [size_of(each) for each in self.detail.limits()]

    @property
    def terms(self) -> tuple[list[tuple[_native.Index, int]], int]:
        """Each term with its stride, the greatest first, and the offset."""
        terms, offset = self.detail.terms()
        return [(term, size_of(stride)) for term, stride in terms], size_of(offset)

    def fits(self) -> bool:
        """Whether 32 bits give its value. A sum may wrap on the way, unless something then divides or compares it."""
        if self.detail.fits:
            return True
        parts = self.detail.parts()
        read = [self.detail, *(each for part in parts if part.op not in ("+", "-", "*") for each in part.args)]
        limits = (map(size_of, each.limits()) for each in read if not each.fits)
        return all(low >= -LARGEST and high <= LARGEST for low, high in limits)

    def __add__(self, other: "Index | int") -> "Index":  # type: ignore[override]
        return flatten([self, other], [1, 1]) if isinstance(other, Index) else flatten([self], [1], other)

    def __sub__(self, other: "Index | int") -> "Index":  # type: ignore[override]
        return self + other * -1

    def __mul__(self, factor: int) -> "Index":  # type: ignore[override]
        return flatten([self], [factor])

    def __floordiv__(self, divisor: int) -> "Index":
        return _index(self.detail.quotient(_positive(divisor)), self.args)

    def __mod__(self, divisor: int) -> "Index":
        return _index(self.detail.remainder(_positive(divisor)), self.args)

    def within(self, size: int) -> tuple["Index", Expr]:
        """The nearest position from 0 to `size` - 1, and whether that is this one."""
        nearest, inside = self.detail, TRUE
        if may_reach(-1, self.low):
            nearest, inside = _native.Index.apply("max", nearest, 0), self >= 0
        if may_reach(self.high, size):
            nearest, inside = _native.Index.apply("min", nearest, index_of(size - 1)), inside & (self < size)
        low, high = nearest.limits()
        return _index(low if low == high and inside is not TRUE else nearest, self.args), inside


_known: weakref.WeakValueDictionary[tuple[Any, ...], Expr] = weakref.WeakValueDictionary()
_serials = itertools.count()


def make(op: str, dtype: str, args: tuple[Expr, ...] = (), detail: Any = None) -> Expr:
    """The one expression that has these parts."""
    key = op, dtype, args, detail
    if (known := _known.get(key)) is not None:
        return known
    new = Index() if op == "index" else Expr()
    new.op, new.dtype, new.args, new.detail = op, dtype, args, detail
    new.axes = detail.tags if op == "index" else 0
    new.level, new.serial = 0, next(_serials)
    for each in args:
        new.axes |= each.axes
        new.level = max(new.level, each.level)
    if op in REDUCTIONS:
        new.axes &= ~int(Axis.DEPTH)
        new.level += 1
    elif op == "scan":
        new.axes |= int(Axis.DEPTH)
    _known[key] = new
    return new


def _index(index: _native.Index, checks: Sequence[Expr] = ()) -> Index:
    """`checks` has at least those that the index names."""
    if checks:
        named = set(index.symbols())
        checks = sorted({each for each in checks if symbol_of(each) in named}, key=lambda each: each.serial)
    result = make("index", "i32", tuple(checks), index)
    assert isinstance(result, Index)
    return result


def _positive(divisor: int) -> _native.Index:
    if divisor <= 0:
        raise ValueError(f"an index cannot be divided by {divisor}")
    return index_of(divisor)


def symbol_of(check: Expr) -> _native.Index:
    """What stands for a check's result in an index."""
    return _native.Index.symbol("check", "index", check.serial, below=index_of(check.detail), tags=check.axes)


def argument(symbol: _native.Index) -> Expr:
    """The value of a size that an index names."""
    return make("argument", "i32", (), Size(symbol))


def position(number: int) -> Index:
    return _index(index_of(number))


def variable(axis: Axis, size: int) -> Index:
    """Each position from 0 to `size` - 1."""
    return (
        _index(_native.Index.symbol("variable", str(axis.name), below=index_of(size), tags=axis)) if size > 1 else ZERO
    )


def checked(value: Expr, size: int, wraps: bool = False) -> Index:
    """A position that comes from data. One outside the size is an error, unless it is negative and `wraps`."""
    value = cast(value, "i64")
    check = make("check", "i32", (where(value < 0, value + size, value) if wraps else value,), size)
    return _index(symbol_of(check), [check])


def nearest(value: Expr, size: int) -> Index:
    """The position from 0 to `size` - 1 that is nearest to a whole number from data. NaN gives 0."""
    whole = call(fn.fmin(fn.fmax(X, 0), Y), "i32", cast(value, "i32"), constant(size - 1, "i32"))
    bounded = make("bounded", "i32", (whole,), size)
    return _index(symbol_of(bounded), [bounded])


def required(value: Expr, condition: Expr, message: str) -> Expr:
    """A value that is an error unless the condition holds."""
    return make("require", value.dtype, (value, condition), message)


def is_nan(value: Expr) -> Expr:
    return call(X.differs(X), "bool", value)


def is_probability(value: Expr) -> Expr:
    return call((X >= 0) & (X <= 1), "bool", value)


def flatten(indices: Sequence[Index], strides: Sequence[int], offset: int = 0) -> Index:
    """The address of an element."""
    multiples = [(index.detail, index_of(stride)) for index, stride in zip(indices, strides, strict=True)]
    return _index(
        _native.Index.combination(multiples, index_of(offset)), [check for index in indices for check in index.args]
    )


def unflatten(address: Index, shape: Sequence[int], strides: Sequence[int] | None = None) -> list[Index]:
    """The indices of the element at an address, in a tensor with no gaps."""
    strides = contiguous(shape) if strides is None else strides
    return [address // stride % size if size > 1 else ZERO for size, stride in zip(shape, strides, strict=True)]


def contiguous(shape: Sequence[int]) -> tuple[int, ...]:
    """Row-major strides."""
    return tuple(math.prod(max(size, 1) for size in shape[axis + 1 :]) for axis in range(len(shape)))


def constant(value: Number | Size | Real, dtype: str) -> Expr:
    if isinstance(value, Size | Real) and dtype in FLOATS:
        return cast(make("argument", widened(dtype), (), value), dtype)
    if isinstance(value, Size) and dtype != "bool" and limits(dtype)[0] <= value <= limits(dtype)[1]:
        return cast(make("argument", "i32" if dtype == "i32" else "i64", (), value), dtype)
    if isinstance(value, Size | Real):
        value = int(value) if isinstance(value, Size) else float(value)
    if dtype in FLOATS:
        with np.errstate(over="ignore"):
            value = float(value)
            is_too_large = dtype == "f32" and np.isinf(np.float32(value))
        value = math.nan if math.isnan(value) else math.copysign(math.inf, value) if is_too_large else value
    elif dtype != "bool":
        low, high = map(int, limits(dtype))
        value = (int(value) - low) % (high - low + 1) + low
    return make("constant", dtype, (), Formula(bool(value) if dtype == "bool" else value))


@functools.cache
def limits(dtype: str) -> tuple[Number, Number]:
    """The least and the greatest value of a type."""
    if dtype in FLOATS:
        return -math.inf, math.inf
    if dtype == "bool":
        return False, True
    count = 1 << int(dtype[1:])
    return (0, count - 1) if dtype[0] == "u" else (-count // 2, count // 2 - 1)


def identity(kind: str, dtype: str) -> Expr:
    """What a reduction of no elements gives."""
    low, high = limits(dtype)
    return constant({"add": 0, "multiply": 1, "min": high, "max": low}[kind], dtype)


def call(formula: Formula, dtype: str, *operands: Expr) -> Expr:
    return make("call", dtype, operands, formula)


def cast(value: Expr | Number, dtype: str) -> Expr:
    if not isinstance(value, Expr):
        return constant(value, dtype)
    return value if value.dtype == dtype else call(X, dtype, value)


def widened(dtype: str) -> str:
    """The type in which elements of a type are computed."""
    return "f32" if dtype in FLOATS and dtype != "f64" else dtype


def rounded(value: Expr | Number, dtype: str) -> Expr:
    """What storing a value in memory of a type, and loading it again, gives."""
    if isinstance(value, Expr) and value.dtype == widened(dtype) and value.op == "call" and value.args:
        if value.detail == X and value.args[0].dtype == dtype:
            return value
    return cast(cast(value, dtype), widened(dtype))


def where(condition: Expr, chosen: Expr, other: Expr | Number) -> Expr:
    if condition is TRUE:
        return chosen
    return call(X.select(Y, Z), chosen.dtype, condition, chosen, cast(other, chosen.dtype))


def walk(roots: Iterable[Expr], stop: Callable[[Expr], bool] = lambda _: False) -> list[Expr]:
    """Every part of the roots, each after its operands. Those at which it stops are left out, with their own parts."""
    order: list[Expr] = []
    seen: set[Expr] = set()
    stack = [(root, False) for root in reversed(list(roots))]
    while stack:
        expr, is_ready = stack.pop()
        if is_ready:
            order.append(expr)
        elif expr not in seen and not stop(expr):
            seen.add(expr)
            stack.append((expr, True))
            stack.extend((each, False) for each in reversed(expr.args))
    return order


TRUE = constant(True, "bool")
ZERO = position(0)
