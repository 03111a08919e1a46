"""Functions of single elements. The thread-level compiler builds each, so its rules for types and maths hold here."""

import ast
import functools
import math
import textwrap
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from .._dtypes import BY_NAME, DType, f16, f32, i32, i64
from .._errors import CompileError
from .._kernel import kernel
from .._module import Module, Settings, compile as compile_source
from .._native import Array, Device, FormulaFacts
from ._location import mistake


class Element(NamedTuple):
    """The type of an operand or a result."""

    dtype: DType
    is_plain: bool = False


class Typing(NamedTuple):
    """What the compiler makes of a formula."""

    result: Element
    doubles: list[int]
    """The positions of the operands that it takes as `f64`, plain floats among them."""


class Function(NamedTuple):
    """A formula, compiled."""

    text: str
    """That of a `.function`, less its first line."""
    can_fail: bool


class Formula(NamedTuple):
    """An expression of the kernel language in which `{0}`, `{1}` and so on are the operands, or a live function."""

    code: str | Callable[..., Any]
    helpers: str = ""
    """Source that defines what the expression calls."""
    default_float: DType = f32

    @classmethod
    def calling(cls, name: str, count: int, helpers: str) -> "Formula":
        """The formula that gives its operands to one of the helpers."""
        return cls(f"{name}({', '.join(f'{{{position}}}' for position in range(count))})", helpers)

    def typing(self, operands: Sequence[Element]) -> Typing:
        """The types that the compiler gives it. A failure is reported on the user's line."""
        try:
            return (_typing if isinstance(self.code, str) else _typing.__wrapped__)(self, tuple(operands))
        except CompileError as error:
            if error.file not in (_FILE, __file__):
                error.args = (str(error).partition(f"\ncalled from {__file__}")[0],)
                raise
            raise mistake(str(error).partition("\n")[0].partition(": ")[2]) from None

    def function(self, operands: Sequence[Element], result: DType, fast_math: bool, checks: bool) -> Function:
        """Compiles it. No operand is a plain float, since a function reads each in one type."""
        build = _function if isinstance(self.code, str) else _function.__wrapped__
        return build(self, tuple(operands), result, fast_math, checks)


_FILE = "<formula>"


def literal(number: bool | int | float) -> str:
    """A number in the kernel language."""
    if isinstance(number, float) and not math.isfinite(number):
        return "wg.nan" if math.isnan(number) else "wg.inf" if number > 0 else "(-wg.inf)"
    return f"({number!r})"


def formula_of_source(source: str, count: int) -> Formula:
    """The formula that calls a `lambda`, or the last `def` of some text."""
    source = textwrap.dedent(source).strip()
    try:
        last = ast.parse(source).body[-1:]
    except SyntaxError as error:
        raise mistake(f"the function's text is not Python: {error.msg}") from None
    match last:
        case [ast.FunctionDef(name=name)]:
            return Formula.calling(name, count, source)
        case [ast.Expr(value=ast.Lambda(args=parameters, body=result))]:
            helper = f"def _element({ast.unparse(parameters)}):\n    return {ast.unparse(result)}"
            return Formula.calling("_element", count, helper)
    raise mistake("the function's text must be a `lambda`, or end with a `def`")


def _compile(
    formula: Formula,
    operands: tuple[Element, ...],
    result: DType | None,
    settings: Settings,
    factor: DType | None = None,
) -> Module:
    """A kernel that stores the formula's value. With no `result` it prints it, perhaps times a number of some type."""
    settings = {**settings, "default_float": formula.default_float}
    if isinstance(formula.code, str):
        parameters = "".join(f", x{at}: {_annotation(operand)}" for at, operand in enumerate(operands))
        value = formula.code.format(*(_reading(f"x{at}", operand) for at, operand in enumerate(operands)))
        statement = f"out[()] = {value}" if result else f"print(({value}){' * out[()]' * bool(factor)})"
        header = f"@wg.kernel\ndef _formula(out: wg.{result or factor or f32}[()]{parameters}):"
        return compile_source(f"{formula.helpers}\n{header}\n    {statement}\n", filename=_FILE, **settings)
    function = formula.code

    def store(out: Any, x: Any) -> None:
        out[()] = function(*x)

    def show(out: Any, x: Any) -> None:
        print(function(*x))

    def scale(out: Any, x: Any) -> None:
        print(function(*x) * out[()])

    # NumPy has no bf16, and the emulator's memory needs no driver.
    out = Array._empty(Device.open("emulator", 0), (), (result or factor or f32).name)
    examples = tuple(map(_example, operands))
    return kernel(store if result else scale if factor else show, **settings).compile(out, examples)


def _annotation(operand: Element) -> str:
    if operand.is_plain and operand.dtype.dtype.kind == "f":
        return "float"
    return "int" if operand == Element(i32, is_plain=True) else f"wg.{operand.dtype}"


def _reading(name: str, operand: Element) -> str:
    """An `int` parameter has 32 bits, so a wider plain integer is put together from its halves."""
    is_wide = operand == Element(i64, is_plain=True)
    return f"((int(wg.i32({name} >> 32)) << 32) + int(wg.u32({name})))" if is_wide else name


def _example(operand: Element) -> object:
    if not operand.is_plain:
        return operand.dtype(0)
    return 0.0 if operand.dtype.dtype.kind == "f" else 0 if operand.dtype is i32 else 1 << 32


@functools.lru_cache(maxsize=4096)
def _typing(formula: Formula, operands: tuple[Element, ...]) -> Typing:
    def printed(factor: DType | None) -> tuple[DType, FormulaFacts]:
        # A message records the type of each value that it prints.
        facts = FormulaFacts(_compile(formula, operands, None, {"bounds_check": False, "opt_level": 0}, factor)._handle)
        match facts.prints:
            case [[(True, name), (False, "\n")]]:
                return BY_NAME[name], facts
            case [[(False, text)]]:
                return _type_of_constant(text.strip(), formula.default_float), facts
            case [_]:
                raise mistake("a function of elements must return one number")
        raise mistake("a function of elements cannot print" if facts.prints else "this function always fails")

    dtype, facts = printed(None)
    has_float = any(each.dtype.dtype.kind == "f" and not each.is_plain for each in operands)
    # Only a plain number takes a narrower type that it meets.
    narrower = i32 if dtype is i64 else f16 if dtype is formula.default_float and not has_float else None
    is_plain = narrower is not None and printed(narrower)[0] is narrower
    return Typing(Element(dtype, is_plain), [position - 1 for position in facts.doubles])


def _type_of_constant(printed: str, default_float: DType) -> DType:
    """A value that the compiler knows is printed as text."""
    if printed in ("True", "False"):
        return BY_NAME["bool"]
    try:
        float(printed)
    except ValueError:
        raise mistake("a function of elements must return one number") from None
    return i64 if printed.lstrip("-").isdigit() else default_float


@functools.lru_cache(maxsize=4096)
def _function(
    formula: Formula, operands: tuple[Element, ...], result: DType, fast_math: bool, checks: bool
) -> Function:
    module = _compile(formula, operands, result, {"bounds_check": checks, "fast_math": fast_math})
    left_out = (".version", ".kernel", ".workgroup_size", ".file", ".line", ".no_lines")
    lines = [line for line in module.disassemble().splitlines() if line and not line.startswith(left_out)]
    return Function("\n".join([".no_lines", *lines]), FormulaFacts(module._handle).can_fault)
