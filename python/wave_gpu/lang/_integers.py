"""Integer arithmetic that is exact to 64 bits, and is done in 32 wherever its range allows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Final

import numpy as np

from .._dtypes import DType, bool as boolean, i32, i64, u32, u64
from ._program import BITWISE, COMPARISON, Program
from ._symbols import DIVISIONS, FOLDS, Expr, as_expr, build, terms, total
from ._values import Axis, Value

LEAST: Final = -(1 << 31)
MOST: Final = (1 << 31) - 1
_WIDEST: Final = -(1 << 63), (1 << 63) - 1
_MODULAR: Final = {"+": "ladd", "-": "lsub", "*": "lmul", **{op: f"l{name}" for op, name in BITWISE.items()}}
"""The operators whose low bits follow from their operands' low bits."""


@dataclass(frozen=True)
class Integer:
    """An expression of values, and bounds on it. Computed in 32 bits, the expression gives the number's low bits."""

    expr: Expr
    low: int
    high: int
    dtype: DType | None = None
    """`i32`, which wraps, or `i64`; or `None` if it is plain or a condition."""
    has_wrapped: bool = False
    """Whether computing the expression in 64 bits might give another number."""

    @classmethod
    def constant(cls, number: int, dtype: DType | None = None) -> "Integer":
        wrapped = number if isinstance(number, bool) else int((dtype or i64)(number))
        return cls(as_expr(wrapped), wrapped, wrapped, dtype)

    @property
    def fits(self) -> bool:
        """Whether `i32` holds it."""
        return self.low >= LEAST and self.high <= MOST

    @property
    def is_unsigned(self) -> bool:
        """Whether `u32` holds it."""
        return self.low >= 0 and self.high < 1 << 32


class Arithmetic:
    """Writes operations on integers into a program."""

    def __init__(self, program: Program) -> None:
        self._program = program

    def of(self, value: Value, is_plain: bool) -> Integer:
        """A value of any integer type. A `u64` is read as signed."""
        if value.dtype is boolean:
            return Integer(value.expr, 0, 1)
        limits = np.iinfo((i64 if value.dtype is u64 else value.dtype).dtype)
        if value.dtype is not i32 and value.dtype is not i64:
            mnemonic = "mov64" if value.dtype is u64 else "cvt_i64_u32" if value.dtype is u32 else "mov"
            value = self._program.pure(mnemonic, [value], i32 if mnemonic == "mov" else i64)
        return Integer(value.expr, limits.min, limits.max, None if is_plain else value.dtype)

    def value(self, number: Integer) -> Value:
        """Computes it, in its own type. A plain one has 32 bits if those hold it."""
        return self._program.value(number.expr) if number.fits and number.dtype is not i64 else self.wide(number)

    def computed(self, number: Integer) -> Integer:
        """The same number, as a single value."""
        value = self._program.value(number.expr) if number.fits else self.wide(number)
        return replace(number, expr=value.expr, has_wrapped=False)

    def cast(self, number: Integer, dtype: DType | None) -> Integer:
        """It as an `i32`, an `i64` or a plain integer."""
        if number.expr.number is not None:
            return Integer.constant(number.expr.number, dtype)
        if dtype is i32:
            return replace(number, dtype=i32) if number.fits else Integer(number.expr, LEAST, MOST, i32, True)
        return replace(self.computed(number) if number.has_wrapped else number, dtype=dtype)

    def wide(self, number: Integer) -> Value:
        """Computes it as an `i64`."""
        if number.fits and number.expr.number is None:
            return self._program.pure("cvt_i64_i32", [self._program.integer(number.expr)], i64)
        return self._exact(number.expr)

    def _exact(self, expr: Expr) -> Value:
        program = self._program
        if expr.number is not None:
            return program.constant(int(i64(expr.number)), i64)
        if expr.op == "value" and expr.payload.dtype is i64:
            found: Value = expr.payload
            return found
        if expr.op == "select":
            return program.select(program.condition(expr.args[0]), *map(self._exact, expr.args[1:]))
        if expr.op in _MODULAR and not expr.is_condition:
            return program.pure(_MODULAR[expr.op], list(map(self._exact, expr.args)), i64)
        return program.pure("cvt_i64_i32", [program.integer(expr)], i64)

    def apply(self, op: str, *operands: Integer | int) -> Integer:
        """An operator. The result has the widest type among its operands, and is plain if they all are."""
        args = [each if isinstance(each, Integer) else Integer.constant(each) for each in operands]
        if op == "select" and not args[0].expr.is_condition:
            args[0] = self.apply("!=", args[0], 0)
        types = [arg.dtype for arg in args]
        dtype = next((each for each in (i64, i32) if any(each is other for other in types)), None)
        if dtype is i64:
            args = [self.cast(arg, i64) for arg in args]
        expr = build(op, *(arg.expr for arg in args))
        if expr.number is not None:
            return Integer.constant(expr.number, None if expr.is_condition else dtype)
        low, high = (0, 1) if expr.is_condition else _bounds(op, args)
        if low < _WIDEST[0] or high > _WIDEST[1]:
            low, high = _WIDEST
        found = Integer(expr, low, high, has_wrapped=any(arg.has_wrapped for arg in args))
        if op not in (*_MODULAR, "select", "not"):
            if not all(arg.fits for arg in args) or not (found.fits or dtype is i32):
                found = self._in_64_bits(op, args[0], args[1], found)
            elif op in ("//", "%") and (divisor := args[1].expr.number):
                found = replace(found, expr=_divided(op, args[0].expr, divisor))
        return Integer(found.expr, 0, 1) if expr.is_condition else self.cast(found, dtype)

    def _in_64_bits(self, op: str, a: Integer, b: Integer, result: Integer) -> Integer:
        program = self._program
        if op in COMPARISON:
            value = program.pure(f"lcmp_{COMPARISON[op]}", [self.wide(a), self.wide(b)], boolean)
        elif op not in DIVISIONS:
            value = program.pure(f"l{op}", [self.wide(a), self.wide(b)], i64)
        elif op == "cdiv":
            value = self.wide(
                self.apply("-", 0, self.apply("//", self.apply("-", 0, self.cast(a, None)), self.cast(b, None)))
            )
        else:
            value = self._floored("mod" if op == "%" else "div", a, b)
        if result.fits:
            value = program.value(value.expr)
            value.is_natural |= result.low >= 0
        return replace(result, expr=value.expr, has_wrapped=False)

    def _floored(self, name: str, a: Integer, b: Integer) -> Value:
        program, divisor = self._program, b.expr.number
        if a.is_unsigned and b.is_unsigned:
            found = program.pure(f"u{name}", [program.integer(a.expr), program.integer(b.expr)], u32)
            return program.pure("cvt_i64_u32", [found], i64)
        x, y = self.wide(a), self.wide(b)
        if divisor and divisor > 0 and divisor & (divisor - 1) == 0:
            if name == "mod":
                return program.pure("land", [x, program.constant(divisor - 1, i64)], i64)
            return program.pure("lsar", [x, program.constant(divisor.bit_length() - 1, i32)], i64)
        if a.low >= 0 and b.low >= 0:
            return program.pure(f"ul{name}", [x, y], i64)
        truncated, remainder = (program.pure(each, [x, y], i64) for each in (f"l{name}", "lmod"))
        zero, step = program.constant(0, i64), y if name == "mod" else program.constant(-1, i64)
        differ = program.pure("lcmp_lt", [program.pure("lxor", [remainder, y], i64), zero], boolean)
        went_up = program.condition(program.pure("lcmp_ne", [remainder, zero], boolean).expr & differ.expr)
        return program.select(went_up, program.pure("ladd", [truncated, step], i64), truncated)

    def narrowed(self, number: Integer, otherwise: Expr | int) -> Expr:
        """It as an `i32`, or `otherwise` where it does not fit one."""
        if number.fits:
            return number.expr
        holds = self.apply("==", number, self.cast(self.cast(number, i32), None))
        return build("select", holds.expr, number.expr, otherwise)

    def saturated(self, number: Integer) -> Expr:
        """The nearest `i32`."""
        return (
            number.expr
            if number.fits
            else self.narrowed(number, self.apply("select", self.apply("<", number, 0), LEAST, MOST).expr)
        )

    def index(self, number: Integer) -> Expr:
        """An `i32` that is the same index, or like it is outside every array."""
        return number.expr if number.low >= LEAST and number.high < 1 << 32 else self.narrowed(number, LEAST)


def _bounds(op: str, args: Sequence[Integer]) -> tuple[int, int]:
    a, b = args[-2:]
    if op == "select":
        return min(a.low, b.low), max(a.high, b.high)
    if op == "%":
        return min(b.low + 1, 0), max(b.high - 1, 0)
    if op in DIVISIONS and b.low <= 0 <= b.high:
        largest = max(-a.low, a.high)
        return (min(a.low, 0), max(a.high, 0)) if b.low == 0 else (-largest, largest)
    if op == "&" and max(a.low, b.low) >= 0:
        return 0, min(each.high for each in args if each.low >= 0)
    if op in BITWISE:
        size = 1 << max(~a.low, a.high, ~b.low, b.high).bit_length()
        return 0 if min(a.low, b.low) >= 0 else -size, size - 1
    corners = [FOLDS[op](x, y) for x in (a.low, a.high) for y in (b.low, b.high)]
    return min(corners), max(corners)


def consecutive(index: Expr) -> tuple[Axis, Expr] | None:
    """The axis and the start, if an index is a scalar plus a coordinate."""
    parts = terms(index)
    varying = [term for term in parts if any(leaf.payload.axes for leaf in term.leaves())]
    if len(varying) != 1 or varying[0].op != "value" or not varying[0].payload.coordinate_of or parts[varying[0]] != 1:
        return None
    del parts[varying[0]]
    return varying[0].payload.coordinate_of, total(parts)


def _divided(op: str, index: Expr, divisor: int) -> Expr:
    """An aligned tile lies within one page, so its page is a scalar and its places in the page are consecutive."""
    if (found := consecutive(index)) and (most := found[0].most) and divisor > 0 and divisor % most == 0:
        axis, start = found
        parts = terms(start).items()
        if all(
            factor % most == 0 or (term.op == "value" and term.payload.aligned_to is axis) for term, factor in parts
        ):
            return build("+", start % divisor, total(terms(index - start))) if op == "%" else build(op, start, divisor)
    return build(op, index, divisor)
