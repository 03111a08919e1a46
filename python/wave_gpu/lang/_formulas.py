"""Functions of single elements. The thread-level compiler builds each, so its rules for types and maths hold here."""

import ast
import functools
import math
import textwrap
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from .._dtypes import BY_NAME, DType
from .._errors import CompileError
from .._kernel import kernel
from .._module import Module, Settings, compile as compile_source
from .._native import Array, Device
from ._location import mistake


class Formula(NamedTuple):
    """An expression of the kernel language in which `{0}`, `{1}` and so on are the operands, or a live function."""

    code: str | Callable[..., Any]
    helpers: str = ""
    """Source that defines what the expression calls."""

    @classmethod
    def calling(cls, name: str, count: int, helpers: str) -> "Formula":
        """The formula that gives its operands to one of the helpers."""
        return cls(f"{name}({', '.join(f'{{{position}}}' for position in range(count))})", helpers)

    def result_type(self, operands: Sequence[DType]) -> DType:
        """The type that the compiler gives it. A failure is reported on the user's line."""
        try:
            return (_result_type if isinstance(self.code, str) else _result_type.__wrapped__)(self, tuple(operands))
        except CompileError as error:
            if error.file not in (_FILE, __file__):
                error.args = (str(error).partition(f"\ncalled from {__file__}")[0],)
                raise
            raise mistake(str(error).partition("\n")[0].partition(": ")[2]) from None

    def assembly(self, operands: Sequence[DType], result: DType, fast_math: bool) -> str:
        """The text of a `.function`, less its first line."""
        build = _assembly if isinstance(self.code, str) else _assembly.__wrapped__
        return build(self, tuple(operands), result, fast_math)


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


def _compile(formula: Formula, operands: tuple[DType, ...], result: DType | None, settings: Settings) -> Module:
    """A kernel that stores the formula's value, or with no `result` prints it."""
    if isinstance(formula.code, str):
        parameters = "".join(f", x{position}: wg.{dtype}" for position, dtype in enumerate(operands))
        value = formula.code.format(*(f"x{position}" for position in range(len(operands))))
        statement = f"out[()] = {value}" if result else f"print({value})"
        header = f"@wg.kernel\ndef _formula(out: wg.{result or 'f32'}[()]{parameters}):"
        return compile_source(f"{formula.helpers}\n{header}\n    {statement}\n", filename=_FILE, **settings)
    function = formula.code

    def store(out: Any, x: Any) -> None:
        out[()] = function(*x)

    def show(out: Any, x: Any) -> None:
        print(function(*x))

    # NumPy has no bf16, and the emulator's memory needs no driver.
    out = Array._empty(Device.open("emulator", 0), (), result.name if result else "f32")
    return kernel(store if result else show, **settings).compile(out, tuple(dtype(0) for dtype in operands))


@functools.lru_cache(maxsize=4096)
def _result_type(formula: Formula, operands: tuple[DType, ...]) -> DType:
    # A message records the type of each value that it prints.
    lines = _compile(formula, operands, None, {"bounds_check": False, "opt_level": 0}).disassemble().splitlines()
    messages = [line.split(", ")[1:] for line in lines if line.startswith(".message")]
    if any(line.split()[:1] == ["assert"] for line in lines) or len(messages) > 1:
        raise mistake("a function of elements cannot print, assert or fail, as a power of integers may")
    match messages:
        case [[name, '"\\n"']] if name in BY_NAME:
            return BY_NAME[name]
        case [[text]]:
            return _type_of_constant(text[1:-3])
    raise mistake("a function of elements must return one number")


def _type_of_constant(printed: str) -> DType:
    """A value that the compiler knows is printed as text."""
    if printed in ("True", "False"):
        return BY_NAME["bool"]
    try:
        float(printed)
    except ValueError:
        raise mistake("a function of elements must return one number") from None
    return BY_NAME["i32" if printed.lstrip("-").isdigit() else "f32"]


@functools.lru_cache(maxsize=4096)
def _assembly(formula: Formula, operands: tuple[DType, ...], result: DType, fast_math: bool) -> str:
    text = _compile(formula, operands, result, {"bounds_check": False, "fast_math": fast_math}).disassemble()
    left_out = (".version", ".kernel", ".workgroup_size", ".file", ".line", ".no_lines")
    return "\n".join([".no_lines", *(line for line in text.splitlines() if line and not line.startswith(left_out))])
