"""What the two printers share: arrays, the source of scalar operations, and the order of a kernel's loops."""

import math
import re
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from .expr import FLOATS, REDUCTIONS, Axis, Expr, Index, cast, walk
from .schedule import Kernel
from .tensors import Storage, View

COMBINED = {"add": "{0} + {1}", "multiply": "{0} * {1}", "min": "wg.fmin({0}, {1})", "max": "wg.fmax({0}, {1})"}
"""How each kind of reduction takes in another term."""
_APPROXIMATED = re.compile(r"/|%|wg\.(?!maximum|minimum)")


@dataclass(frozen=True)
class Source:
    """A kernel's text, and how to launch it."""

    name: str
    text: str
    language: str
    arguments: list[View]
    threads: int | None = None
    fast_math: bool = False
    may_fail: bool = False


@dataclass(frozen=True)
class Store:
    storage: Storage
    address: Index
    value: Expr


@dataclass(frozen=True)
class Pass:
    """One loop along the depth, and the stores that follow it."""

    hoisted: list[Expr]
    """What the loop needs that does not change within it."""
    reductions: list[Expr]
    inside: list[Store]
    after: list[Store]


def kernel_name(kernel: Kernel) -> str:
    operators = dict.fromkeys(each.rpartition(".")[2].strip("_") for each in kernel.operators)
    return "_".join([kernel.domain.style, *list(operators)[:4]])


def stores_of(kernel: Kernel) -> list[Store]:
    stores = [Store(storage, *kernel.members[storage]) for storage in kernel.stored]
    if kernel.domain.style == "scatter":
        return stores
    return [Store(each.storage, each.address, cast(each.value, each.storage.dtype)) for each in stores]


def passes(stores: list[Store]) -> Iterator[Pass]:
    """Each reduction runs in the first loop by which its operand is known."""
    parts = walk(each.value for each in stores)
    in_loop = [each for each in stores if (each.address.axes | each.value.axes) & Axis.DEPTH]
    for level in range(max(each.value.level for each in stores) + 1):
        reductions = [each for each in parts if each.op in REDUCTIONS and each.level == level + 1]
        inside = [each for each in in_loop if each.value.level == level]
        roots = [operand for each in reductions for operand in each.args] + [each.value for each in inside]
        varying = walk(roots, lambda each: not each.axes & Axis.DEPTH)
        used = [*roots, *(operand for each in varying for operand in each.args)]
        hoisted = [each for each in dict.fromkeys(used) if not each.axes & Axis.DEPTH]
        after = [each for each in stores if each not in in_loop and each.value.level == level]
        yield Pass(hoisted, reductions, inside, after)


def may_approximate(parts: list[Expr]) -> bool:
    """Whether `fast_math` would change only those of these operations that allow it."""
    exact = (each.detail for each in parts if each.op == "call")
    return any(each.op == "rough" for each in parts) and not any(map(_APPROXIMATED.search, exact))


def literal(constant: Expr) -> str:
    """A constant in the kernel language."""
    text: str = constant.detail
    if constant.dtype == "bool":
        return text
    if constant.dtype in FLOATS:
        text = str(number(constant)).replace("inf", "math.inf").replace("nan", "math.nan")
    return f"wg.{constant.dtype}({text})"


def number(constant: Expr) -> float | int:
    """A constant's value. One too large for an `f32` is infinite."""
    if constant.dtype not in FLOATS:
        return int({"True": 1, "False": 0}.get(constant.detail, constant.detail))
    value = float(constant.detail)
    try:
        struct.pack("<f" if constant.dtype == "f32" else "d", value)
    except OverflowError:
        return math.copysign(math.inf, value)
    return value


def scalar(expr: Expr, name: Callable[[Expr], str]) -> str:
    """An operation that needs no memory and no position, in the kernel language."""
    operands = [literal(each) if each.op == "constant" else name(each) for each in expr.args]
    if expr.op == "constant":
        return literal(expr)
    if isinstance(expr, Index):
        terms = [text if each == 1 else f"{text} * {each}" for text, each in zip(operands, expr.detail[0], strict=True)]
        return " + ".join(terms + ([str(expr.offset)] if expr.offset else [])) if terms else f"wg.i32({expr.offset})"
    if expr.op == "clamp":
        return f"min(max({operands[0]}, 0), {expr.detail - 1})"
    if expr.op == "digit":
        divisor, modulus = expr.detail
        # Unsigned division needs no correction toward minus infinity.
        text = f"wg.u32({operands[0]})" if expr.args[0].low >= 0 else operands[0]
        return f"wg.i32({text}{f' // {divisor}' if divisor > 1 else ''}{f' % {modulus}' if modulus else ''})"
    text = str(expr.detail).format(*operands)
    return f"bool({text})" if expr.dtype == "bool" else f"wg.{expr.dtype}({text})"
