"""Writes the assembly text of a tile program, for the tile language and for `torch.compile`."""

import re
import struct
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Final

import numpy as np

from .._dtypes import DType, bf16, bool as boolean, i32, i64
from .._errors import CompileError
from ._formulas import Element, Formula
from ._location import Location
from ._symbols import COMPARISONS, Expr, build
from ._values import Axis, Value, is_natural

_MOST_AXES: Final = 16
_MOST_BODIES: Final = 16
_INTEGER: Final = {"+": "iadd", "-": "isub", "*": "imul", "min": "imin", "max": "imax"}
_VALUE: Final = re.compile(r"%\d+")
_PURE: Final = re.compile(r" *%[^=]*= (?!tile_(group|atomic|for|if))")
BITWISE: Final = {"&": "and", "|": "or", "^": "xor"}
COMPARISON: Final = dict(zip(COMPARISONS, ["eq", "ne", "lt", "le", "gt", "ge"], strict=True))


@dataclass
class Block:
    """A body that is being written."""

    lines: list[tuple[Location, str]] = field(default_factory=list)
    known: dict[Hashable, Value] = field(default_factory=dict)


def _listed(items: Iterable[Value | str]) -> str:
    return ", ".join(map(str, items))


def _quoted(text: str) -> str:
    return '"' + "".join(c if c.isprintable() and c not in '"\\' else f"\\u{{{ord(c):X}}}" for c in text) + '"'


def _name_of(text: str) -> str:
    return text if text.isascii() and text.isidentifier() else _quoted(text)


def header(name: str, parameters: Mapping[str, tuple[DType, int | None]], is_wide: bool = False) -> str:
    """What comes before a program's text. Each parameter has a type and, if it is an array, a rank."""
    lines = [f".kernel {_name_of(name)}", *[".index_type i64"] * is_wide]
    for parameter, (dtype, rank) in parameters.items():
        axes = "" if rank is None else f"[{', '.join(':' * rank)}]"
        lines.append(f".param {_name_of(parameter)}, {dtype}{axes}")
    return "\n".join([*lines, *[".no_params"] * (not parameters), ""])


class Program:
    """A tile program under construction. Pure scalars are computed once, in the outermost body that can."""

    def __init__(self, location: Location, fast_math: bool) -> None:
        self.location = location
        """The user's line that is being translated."""
        self._fast_math = fast_math
        self._blocks = [Block()]
        self._axes: dict[Axis, tuple[str, Value]] = {}
        self._functions: dict[str, str] = {}
        self._messages: list[str] = []
        self._count = 0

    def axis(self, axis: Axis) -> str:
        """An axis's name. Only those that are named are declared."""
        if axis not in self._axes:
            if len(self._axes) == _MOST_AXES:
                raise self.location.error(f"a kernel's tiles can have at most {_MOST_AXES} dimensions")
            is_second = any(other.dim == axis.dim for other in self._axes)
            size = self.constant((1 << 31) - 1, i32) if axis.size is None else self.integer(axis.size)
            self._axes[axis] = _name_of(f"{axis.dim}{'_again' * is_second}"), size
        return self._axes[axis][0]

    def _declared(self, value: Value) -> str:
        """A value with its type."""
        axes = f"[{_listed(map(self.axis, value.axes))}]" if value.axes else ""
        return f"{value}: {value.dtype}{axes}"

    def join(self, axes: Iterable[Axis]) -> tuple[Axis, ...]:
        """The axes of a result."""
        found: dict[Expr, Axis] = {}
        for axis in axes:
            if found.setdefault(axis.dim, axis) is not axis:
                raise self.mixed(axis.dim)
        return tuple(found.values())

    def mixed(self, dim: Expr) -> CompileError:
        """The error for values that cover different parts of a dimension."""
        return self.location.error(
            f"this mixes a tile of `iterate({dim})` with a value that has all of {dim}",
            f"read that value inside the loop, or reduce the loop's result over {dim} first",
        )

    def _new(self, dtype: DType, axes: Iterable[Axis] = (), depth: int | None = None) -> Value:
        self._count += 1
        return Value(f"%{self._count}", dtype, self.join(axes), len(self._blocks) - 1 if depth is None else depth)

    def _statement(self, text: str) -> None:
        """Adds a line to the present body."""
        self._blocks[-1].lines.append((self.location, text))

    def _emit(self, text: str, dtype: DType, axes: Iterable[Axis] = (), depth: int | None = None) -> Value:
        """Adds an instruction with one result."""
        value = self._new(dtype, axes, depth)
        declared = self._declared(value)
        self._blocks[value.depth].lines.append((self.location, f"{declared} = {text}"))
        return value

    def pure(self, head: str, operands: Sequence[Value], dtype: DType, axes: Iterable[Axis] | None = None) -> Value:
        """Adds an instruction that has no effect, unless its value is at hand. Its axes default to its operands'."""
        axes = self.join(axis for operand in operands for axis in operand.axes) if axes is None else tuple(axes)
        text = f"{head} {_listed(operands)}".strip()
        key = f"{text} {sorted(map(self.axis, axes))}", dtype
        if known := self._known(key):
            return known
        value = self._emit(text, dtype, axes, None if axes else max((each.depth for each in operands), default=0))
        self._blocks[value.depth].known[key] = value
        return value

    def _known(self, key: Hashable) -> Value | None:
        return next((block.known[key] for block in self._blocks if key in block.known), None)

    def _natural(self, head: str, axes: Iterable[Axis] = ()) -> Value:
        value = self.pure(head, (), i32, axes)
        value.is_natural = True
        return value

    def parameter(self, name: str, dtype: DType) -> Value:
        """A scalar argument."""
        return self.pure(f"tile_param {_name_of(name)}", (), dtype)

    def length(self, array: str, position: int) -> Value:
        """The length of one axis of an argument."""
        return self._natural(f"tile_dim {_name_of(array)}, {position}")

    def extent(self, axis: Axis) -> Value:
        """The size of a tile along an axis."""
        return self._natural(f"tile_extent {self.axis(axis)}")

    def coordinate(self, axis: Axis) -> Value:
        """Each element's position within its tile."""
        value = self._natural(f"tile_coordinate {self.axis(axis)}", [axis])
        value.coordinate_of = axis
        return value

    def group(self, count: Expr) -> Value:
        """Gives the grid another axis, and is the workgroup's position along it."""
        value = self._emit(f"tile_group {self.integer(count)}", i32)
        value.is_natural = True
        return value

    def constant(self, number: float, dtype: DType, axes: Iterable[Axis] = ()) -> Value:
        """A number that the type holds exactly."""
        text = str(int(number)) if dtype.dtype.kind != "f" else hex(_float_bits(number, dtype))
        value = self.pure(f"tile_constant {text}", (), dtype, axes)
        value.is_natural = number >= 0
        return value

    def broadcast(self, value: Value, axes: Iterable[Axis]) -> Value:
        """A value with these axes too."""
        axes = self.join([*value.axes, *axes])
        if len(axes) == len(value.axes):
            return value
        wider = self.pure("tile_broadcast", [value], value.dtype, axes)
        wider.zero_beyond = value.zero_beyond
        return wider

    def map(self, formula: Formula, operands: Sequence[Value], dtype: DType, fast_math: bool = False) -> Value:
        """A formula of each element, unchecked. It may have `fast_math` where the rest of the program has not."""
        name, _ = self.function(formula, [Element(each.dtype) for each in operands], dtype, fast_math, checks=False)
        return self.call(name, operands, dtype)

    def function(
        self, formula: Formula, operands: Sequence[Element], dtype: DType, fast_math: bool = False, checks: bool = True
    ) -> tuple[str, bool]:
        """A formula's name in the program, and whether it can fail."""
        text, can_fail = formula.function(operands, dtype, fast_math or self._fast_math, checks)
        return self._functions.setdefault(text, f"f{len(self._functions)}"), can_fail

    def call(self, function: str, operands: Sequence[Value], dtype: DType) -> Value:
        """A function of each element."""
        return self.pure(f"tile_map {function}{',' * bool(operands)}", operands, dtype)

    def assert_on(self, function: str, is_used: Expr, operands: Sequence[Value]) -> None:
        """Faults if a function fails on an element that is used."""
        self._check(f"tile_assert {function}", is_used, operands)

    def check_index(self, array: str, position: int, is_used: Expr, index: Value) -> None:
        """Faults if an index that is used is outside one axis of an argument."""
        self._check(f"tile_check {_name_of(array)}, {position}", is_used, [index])

    def _check(self, head: str, is_used: Expr, operands: Sequence[Value]) -> None:
        mask = self.broadcast(self.condition(is_used), [axis for operand in operands for axis in operand.axes])
        text = _listed([head, mask, *operands])
        if not self._known(text):
            self._blocks[-1].known[text] = mask
            self._statement(text)

    def require(self, condition: Value, message: Sequence[str | Value]) -> None:
        """Refuses a launch unless a condition on its arguments holds."""
        name = f"m{len(self._messages)}"
        pieces = [_quoted(each) if isinstance(each, str) else each.dtype.name for each in message]
        self._messages.append(f".message {_listed([name, *pieces])}")
        self._statement(
            f"tile_require {_listed([name, condition, *(each for each in message if isinstance(each, Value))])}"
        )

    def select(self, condition: Value, a: Value, b: Value) -> Value:
        return self.pure("select64" if a.dtype.itemsize == 8 else "select", [condition, a, b], a.dtype)

    def span(self, axis: Axis, start: Expr, end: Expr | None = None) -> str:
        """Consecutive positions, one for each element along an axis. Those from `end` on are padding."""
        bounds = [start] if end is None else [start, end]
        return f"{self.axis(axis)}({_listed(map(self.integer, bounds))})"

    def view(self, array: str, indices: Iterable[Value | str], mask: Expr | None = None) -> str:
        """The elements that an access touches. An index is a value or a span."""
        where = "" if mask is None or mask.number else f" where {self.condition(mask)}"
        return f"{_name_of(array)}[{_listed(indices)}]{where}"

    def load(self, view: str, dtype: DType, axes: Iterable[Axis]) -> Value:
        return self._emit(f"tile_load {view}", dtype, axes)

    def store(self, view: str, value: Value, atomic: str | None = None) -> None:
        """Writes a value, or combines it with what is there by an atomic operation."""
        self._statement(f"tile_{f'atomic_{atomic}' if atomic else 'store'} {view}, {value}")

    def atomic(self, op: str, view: str, value: Value, axes: Iterable[Axis]) -> Value:
        """An atomic operation whose old value is used."""
        return self._emit(f"tile_atomic_{op} {view}, {value}", value.dtype, axes)

    def fence(self) -> None:
        self._statement("tile_fence")

    def pad(self, span: str, value: Value, fill: float) -> Value:
        """A value with `fill` as the padding of a span."""
        return self.pure(f"tile_pad {span},", [value, self.constant(fill, value.dtype)], value.dtype)

    def reduce(self, op: str, axis: Axis, value: Value) -> Value:
        kept = [other for other in value.axes if other is not axis]
        return self._emit(f"tile_reduce_{op} {self.axis(axis)}, {value}", value.dtype, kept)

    def scan(self, axis: Axis, value: Value) -> Value:
        return self._emit(f"tile_scan {self.axis(axis)}, {value}", value.dtype, value.axes)

    def mma(self, a: Value, b: Value, c: Value) -> Value:
        """The product along the axis that `c` lacks, plus `c`."""
        return self._emit(f"tile_mma {a}, {b}, {c}", c.dtype, c.axes)

    def condition(self, expr: Expr) -> Value:
        """An expression of values, as a `bool`."""
        return self.value(expr if expr.is_condition else build("!=", expr, 0))

    def integer(self, expr: Expr) -> Value:
        """An expression of values, as an `i32`."""
        return self.value(build("select", expr, 1, 0) if expr.is_condition else expr)

    def value(self, expr: Expr) -> Value:
        """Computes an expression of values, in 32 bits."""
        if expr.op == "value":
            found: Value = expr.payload
            return self.pure("tile_narrow", [found], i32) if found.dtype is i64 else found
        if expr.number is not None:
            return self.constant(int(i32(expr.number)), boolean if expr.is_condition else i32)
        if known := self._known(expr):
            return known
        value = self._operation(expr.op, expr.args, expr.is_condition)
        self._blocks[value.depth].known[expr] = value
        value.is_natural |= is_natural(expr)
        return value

    def _operation(self, op: str, args: tuple[Expr, ...], is_condition: bool) -> Value:
        if op == "select":
            return self.select(self.condition(args[0]), self.integer(args[1]), self.integer(args[2]))
        if op in COMPARISON:
            return self._integers(f"icmp_{COMPARISON[op]}", args[0], args[1], boolean)
        if is_condition:
            return self.pure(f"p{BITWISE.get(op, op)}", [self.condition(arg) for arg in args], boolean)
        a, b = args
        if op in _INTEGER or op in BITWISE:
            return self._integers(_INTEGER.get(op) or BITWISE[op], a, b)
        are_natural = is_natural(a) and is_natural(b)
        if op == "cdiv":
            # Read as unsigned, the sum of two sizes cannot wrap.
            return self._integers("udiv", a + (b - 1), b) if are_natural else self.integer(a // b + (a % b != 0))
        if (divisor := b.number) is not None and divisor > 0 and divisor & (divisor - 1) == 0:
            return self._integers("and", a, b - 1) if op == "%" else self._integers("sar", a, divisor.bit_length() - 1)
        truncated = self._integers(("u" if are_natural else "i") + ("mod" if op == "%" else "div"), a, b)
        if are_natural:
            return truncated
        remainder = self._integers("imod", a, b).expr
        went_up = (remainder != 0) & ((remainder ^ b) < 0)
        return self.integer(build("select", went_up, truncated.expr + (b if op == "%" else -1), truncated.expr))

    def _integers(self, mnemonic: str, a: Expr, b: Expr | int, dtype: DType = i32) -> Value:
        second = self.constant(b, i32) if isinstance(b, int) else self.integer(b)
        return self.pure(mnemonic, [self.integer(a), second], dtype)

    @contextmanager
    def block(self) -> Iterator[Block]:
        """Writes a nested body, which `loop` or `branch` then puts in place."""
        if len(self._blocks) == _MOST_BODIES:
            raise self.location.error(f"loops and conditionals can nest at most {_MOST_BODIES - 1} deep")
        self._blocks.append(Block())
        yield self._blocks[-1]
        self._blocks.pop()

    def give(self, values: Sequence[Value]) -> None:
        """Ends the present body with its results."""
        if values:
            self._statement(f"yield {_listed(values)}")

    def leave(self, condition: Value, values: Sequence[Value]) -> None:
        """Ends the present loop with these results, if a condition holds."""
        self._statement(f"tile_break {_listed([condition, *values])}")

    def loop_parameters(self, initial: Sequence[Value]) -> list[Value]:
        """In a loop's body, its counter and then the values that it carries."""
        return [self._new(i32), *(self._new(each.dtype, each.axes) for each in initial)]

    def loop(
        self, head: Sequence[Value], initial: Sequence[Value], parameters: list[Value], body: Block
    ) -> list[Value]:
        """Adds a loop, whose `head` is its start, end and step."""
        operands, declared = _listed([*head, *initial]), _listed(map(self._declared, parameters))
        return self._close(f"tile_for {operands} ({declared})", initial, body)

    def branch(self, condition: Value, like: Sequence[Value], *arms: Block) -> list[Value]:
        """Adds a branch, whose results have the types of `like`."""
        return self._close(f"tile_if {condition}", like, *arms)

    def _close(self, head: str, like: Sequence[Value], *blocks: Block) -> list[Value]:
        results = [self._new(each.dtype, each.axes) for each in like]
        self._statement(f"{_listed(map(self._declared, results))}{' = ' * bool(results)}{head} {{")
        for block in blocks:
            self._blocks[-1].lines += [(location, f"    {line}") for location, line in block.lines]
            self._statement("}" if block is blocks[-1] else "} else {")
        return results

    def text(
        self, reproducible: bool, waves: int | None = None, stages: int | None = None, has_lines: bool = True
    ) -> str:
        """The kernel's text, after its `header`. With `has_lines`, it refers to the lines of the user's code."""
        code = _live(self._blocks[0].lines, {size.name for _, size in self._axes.values()})
        hints = [f".{hint} {number}" for hint, number in (("waves", waves), ("stages", stages)) if number]
        lines = [*self._messages, ".tiles", *hints, *[".reproducible", ".split"] * reproducible]
        lines += [f".axis {name}, {size}, {axis.extent}" for axis, (name, size) in self._axes.items()]
        lines += [f".file {_quoted(file)}" for file in dict.fromkeys(at.file_name for at, _ in code) if has_lines]
        lines += [f"\n.function {name}\n{text}" for text, name in self._functions.items()]
        place: tuple[int, str] | None = None
        for location, line in code:
            file = location.file_name
            if has_lines and (location.line, file) != place and not line.lstrip().startswith(("}", "yield")):
                is_same_file = place is not None and place[1] == file
                lines.append(f".line {location.line}" + ("" if is_same_file else f", {_quoted(file)}"))
                place = location.line, file
            lines.append(f"    {line}")
        return "\n".join([*lines, ".end\n"])


def _live(code: list[tuple[Location, str]], used: set[str]) -> list[tuple[Location, str]]:
    """Leaves out the index arithmetic that spans made needless."""
    kept = []
    for location, line in reversed(code):
        values = _VALUE.findall(line)
        if not _PURE.match(line) or values[0] in used:
            used.update(values)
            kept.append((location, line))
    return kept[::-1]


def _float_bits(number: float, dtype: DType) -> int:
    if dtype is bf16:
        return int.from_bytes(struct.pack("<f", number)[2:], "little")
    return int(np.array(number, dtype.dtype).view(f"u{dtype.itemsize}"))
