"""Expressions for one element of a tensor. Equal expressions are one object, so nothing is computed twice."""

import enum
import functools
import itertools
import math
import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

Number: TypeAlias = bool | int | float
FLOATS = ("f16", "bf16", "f32", "f64")
REDUCTIONS = ("reduce", "dot")
CHECKS = ("check", "require")
"""The operations that may fail, which only a thread-level kernel reports."""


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
    | `constant` | | its text |
    | `variable` | | its `Axis` and size |
    | `index` | atoms | their coefficients, and a constant |
    | `digit` | x | d and m, for `x // d % m`; m may be `None` |
    | `clamp`, `check` | x | n: x is forced, or asserted, to be from 0 to n - 1 |
    | `require` | x, a condition | the error's message, if the condition is false |
    | `call` | operands | kernel source, with a place for each |
    | `rough` | operands | the same, where a device's approximations are good enough |
    | `load` | an address | a storage |
    | `reduce` | x, and perhaps whether the result is needed | `add`, `min`, `max` or `multiply` |
    | `dot` | a, b | the type that they have in memory |
    | `scan` | x | |
    | `scatter` | an address, x | whether it accumulates |
    """

    __slots__ = ("__weakref__", "args", "axes", "detail", "dtype", "high", "level", "low", "op", "serial")

    op: str
    dtype: str
    args: tuple["Expr", ...]
    detail: Any
    axes: int
    level: int
    """How many reductions must finish, one after another, before it is known."""
    low: int
    high: int
    serial: int

    def __add__(self, other: "Expr | Number") -> "Expr":
        return self._with("{0} + {1}", other)

    def __sub__(self, other: "Expr | Number") -> "Expr":
        return self._with("{0} - {1}", other)

    def __mul__(self, other: "Expr | Number") -> "Expr":
        return self._with("{0} * {1}", other)

    def __truediv__(self, other: "Expr | Number") -> "Expr":
        return self._with("{0} / {1}", other)

    def __and__(self, other: "Expr") -> "Expr":
        return other if self is TRUE else self if other is TRUE else self._with("{0} & {1}", other)

    def __or__(self, other: "Expr") -> "Expr":
        return self._with("{0} | {1}", other)

    def __lt__(self, other: "Expr | Number") -> "Expr":
        return self._with("{0} < {1}", other, "bool")

    def __ge__(self, other: "Expr | Number") -> "Expr":
        return self._with("{0} >= {1}", other, "bool")

    def equals(self, other: "Expr | Number") -> "Expr":
        return self._with("{0} == {1}", other, "bool")

    def _with(self, template: str, other: "Expr | Number", dtype: str | None = None) -> "Expr":
        return call(template, dtype or self.dtype, self, cast(other, self.dtype))

    def with_args(self, args: tuple["Expr", ...]) -> "Expr":
        """The same operation on other operands."""
        if args == self.args:
            return self
        if self.op == "index":
            return _index(zip(args, self.detail[0], strict=True), self.detail[1])
        return make(self.op, self.dtype, args, self.detail, self.low, self.high)


class Index(Expr):
    """A sum of multiples of atoms, each with known bounds. Dividing and joining again gives the same object back."""

    __slots__ = ()

    @property
    def terms(self) -> list[tuple[Expr, int]]:
        """Each atom and its coefficient, the greatest first."""
        return list(zip(self.args, self.detail[0], strict=True))

    @property
    def offset(self) -> int:
        return int(self.detail[1])

    def __add__(self, other: "Index | int") -> "Index":  # type: ignore[override]
        if isinstance(other, int):
            return _index(self.terms, self.offset + other) if other else self
        return _index(self.terms + other.terms, self.offset + other.offset)

    def __sub__(self, other: "Index | int") -> "Index":  # type: ignore[override]
        return self + other * -1

    def __mul__(self, factor: int) -> "Index":  # type: ignore[override]
        return _index([(atom, each * factor) for atom, each in self.terms], self.offset * factor)

    def __floordiv__(self, divisor: int) -> "Index":
        whole, rest = self._split(divisor)
        if rest.low // divisor == rest.high // divisor:
            return whole + rest.low // divisor
        if parts := rest._factor(divisor):
            return whole + parts[1] // (divisor // parts[0])
        x, below, modulus = rest._as_digit()
        if modulus is None or modulus % divisor == 0:
            return whole + _digit(x, below * divisor, modulus and modulus // divisor)
        return whole + _digit(rest, divisor, None)

    def __mod__(self, divisor: int) -> "Index":
        _, rest = self._split(divisor)
        if rest.low // divisor == rest.high // divisor:
            return rest - rest.low // divisor * divisor
        if parts := rest._factor(divisor):
            return parts[1] % (divisor // parts[0]) * parts[0] + parts[2]
        x, below, modulus = rest._as_digit()
        return _digit(x, below, divisor) if modulus is None or modulus % divisor == 0 else _digit(rest, 1, divisor)

    def _split(self, divisor: int) -> tuple["Index", "Index"]:
        """Q and r, where it is q * divisor + r."""
        whole = [(atom, each // divisor) for atom, each in self.terms if each % divisor == 0]
        rest = [(atom, each) for atom, each in self.terms if each % divisor]
        return _index(whole, self.offset // divisor), _index(rest, self.offset % divisor)

    def _factor(self, divisor: int) -> tuple[int, "Index", "Index"] | None:
        """A factor of the divisor by which it divides with no digit, the quotient and the remainder."""
        for factor in sorted({math.gcd(each, divisor) for each in self.detail[0]} - {1}, reverse=True):
            whole, rest = self._split(factor)
            if rest.low >= 0 and rest.high < factor:
                return factor, whole, rest
        return None

    def _as_digit(self) -> tuple[Expr, int, int | None]:
        if self.detail == ((1,), 0) and self.args[0].op == "digit":
            below, modulus = self.args[0].detail
            return self.args[0].args[0], below, modulus
        return self, 1, None

    def within(self, size: int) -> tuple["Index", Expr]:
        """The nearest position from 0 to `size` - 1, and whether that is this one."""
        inside = (self >= 0 if self.low < 0 else TRUE) & (self < size if self.high >= size else TRUE)
        if inside is TRUE:
            return self, TRUE
        low, high = (min(max(each, 0), size - 1) for each in (self.low, self.high))
        return _atom("clamp", self, size, low, high), inside


_known: weakref.WeakValueDictionary[tuple[Any, ...], Expr] = weakref.WeakValueDictionary()
_serials = itertools.count()


def make(op: str, dtype: str, args: tuple[Expr, ...] = (), detail: Any = None, low: int = 0, high: int = 0) -> Expr:
    """The one expression that has these parts."""
    key = op, dtype, args, detail
    if (known := _known.get(key)) is not None:
        return known
    new = Index() if op == "index" else Expr()
    new.op, new.dtype, new.args, new.detail, new.low, new.high = op, dtype, args, detail, low, high
    new.axes = int(detail[0]) if op == "variable" else 0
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


def _index(terms: Iterable[tuple[Expr, int]], offset: int) -> Index:
    sums: dict[Expr, int] = {}
    for atom, coefficient in terms:
        sums[atom] = sums.get(atom, 0) + coefficient
    digits = [atom for atom in sums if atom.op == "digit" and sums[atom]]
    for lower, upper in itertools.permutations(digits, 2):
        (below, modulus), x = lower.detail, lower.args[0]
        if (
            upper.args[0] is x
            and modulus
            and (upper.detail[0], sums[upper]) == (below * modulus, sums[lower] * modulus)
        ):
            assert isinstance(x, Index)
            joined: Index = x // below if upper.detail[1] is None else x // below % (modulus * upper.detail[1])
            others = [(atom, each) for atom, each in sums.items() if atom is not lower and atom is not upper]
            return _index(others, offset) + joined * sums[lower]
    kept = sorted((term for term in sums.items() if term[1]), key=lambda term: (-term[1], term[0].axes, term[0].serial))
    low = offset + sum(each * (atom.low if each > 0 else atom.high) for atom, each in kept)
    high = offset + sum(each * (atom.high if each > 0 else atom.low) for atom, each in kept)
    result = make("index", "i32", tuple(atom for atom, _ in kept), (tuple(each for _, each in kept), offset), low, high)
    assert isinstance(result, Index)
    return result


def _atom(op: str, operand: Expr, detail: Any, low: int, high: int) -> Index:
    if low == high and op != "check":
        return position(low)
    return _index([(make(op, "i32", (operand,), detail, low, high), 1)], 0)


def _digit(x: Expr, divisor: int, modulus: int | None) -> Index:
    low, high = x.low // divisor, x.high // divisor
    if modulus is None or (low >= 0 and high < modulus):
        return _atom("digit", x, (divisor, None), low, high)
    return _atom("digit", x, (divisor, modulus), 0, modulus - 1)


def position(number: int) -> Index:
    return _index((), number)


def variable(axis: Axis, size: int) -> Index:
    """Each position from 0 to `size` - 1."""
    return _index([(make("variable", "i32", (), (axis, size), 0, size - 1), 1)], 0) if size > 1 else position(0)


def checked(value: Expr, size: int, wraps: bool = False) -> Index:
    """A position that comes from data. One outside the size is an error, unless it is negative and `wraps`."""
    value = cast(value, "i64")
    return _atom("check", where(value < 0, value + size, value) if wraps else value, size, 0, size - 1)


def required(value: Expr, condition: Expr, message: str) -> Expr:
    """A value that is an error unless the condition holds."""
    return make("require", value.dtype, (value, condition), message)


def is_nan(value: Expr) -> Expr:
    return call("{0} != {0}", "bool", value)


def flatten(indices: Sequence[Index], strides: Sequence[int], offset: int = 0) -> Index:
    """The address of an element."""
    terms = [
        (atom, each * stride) for index, stride in zip(indices, strides, strict=True) for atom, each in index.terms
    ]
    return _index(terms, offset + sum(index.offset * stride for index, stride in zip(indices, strides, strict=True)))


def unflatten(address: Index, shape: Sequence[int], strides: Sequence[int] | None = None) -> list[Index]:
    """The indices of the element at an address, in a tensor with no gaps."""
    strides = contiguous(shape) if strides is None else strides
    return [address // stride % size if size > 1 else ZERO for size, stride in zip(shape, strides, strict=True)]


def contiguous(shape: Sequence[int]) -> tuple[int, ...]:
    """Row-major strides."""
    return tuple(math.prod(max(size, 1) for size in shape[axis + 1 :]) for axis in range(len(shape)))


def constant(value: Number, dtype: str) -> Expr:
    if dtype == "bool":
        return make("constant", dtype, (), str(bool(value)))
    if dtype in FLOATS:
        return make("constant", dtype, (), repr(float(value)))
    low, high = limits(dtype)
    return make("constant", dtype, (), str((int(value) - int(low)) % int(high - low + 1) + int(low)))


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


def call(template: str, dtype: str, *operands: Expr) -> Expr:
    return make("call", dtype, operands, template)


def cast(value: Expr | Number, dtype: str) -> Expr:
    if not isinstance(value, Expr):
        return constant(value, dtype)
    return value if value.dtype == dtype else call("{0}", dtype, value)


def widened(dtype: str) -> str:
    """The type in which elements of a type are computed."""
    return "f32" if dtype in ("f16", "bf16") else dtype


def rounded(value: Expr | Number, dtype: str) -> Expr:
    """What storing a value in memory of a type, and loading it again, gives."""
    if isinstance(value, Expr) and value.dtype == widened(dtype) and value.op == "call" and value.args:
        if value.detail == "{0}" and value.args[0].dtype == dtype:
            return value
    return cast(cast(value, dtype), widened(dtype))


def where(condition: Expr, chosen: Expr, other: Expr | Number) -> Expr:
    if condition is TRUE:
        return chosen
    return call("{1} if {0} else {2}", chosen.dtype, condition, chosen, cast(other, chosen.dtype))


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
