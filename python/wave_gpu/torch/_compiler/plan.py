"""What thread-level and tile kernels share: their arguments, their scalar operations and the order of their loops."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ..._formulas import X, Y, fn
from ..._module import CompiledKernel, Module
from ..._native import Formula
from .expr import REDUCTIONS, Axis, Expr, Index, cast, walk
from .schedule import Kernel
from .sizes import Varying
from .tensors import Storage, View

COMBINED = {"add": X + Y, "multiply": X * Y, "min": fn.fmin(X, Y), "max": fn.fmax(X, Y)}
"""How each kind of reduction takes in another term."""


@dataclass(frozen=True)
class Launch:
    """A kernel, and what to give it."""

    kernel: CompiledKernel
    arguments: list[View | Varying]
    threads: int | None = None
    may_fail: bool = False


@functools.lru_cache(maxsize=4096)
def only_kernel(module: Module) -> CompiledKernel:
    """The same object for equal modules, so that the layers of a model share what a device has loaded."""
    return next(iter(module.values()))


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
    varying: list[Expr]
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
        yield Pass(hoisted, varying, reductions, inside, after)


def may_approximate(parts: list[Expr]) -> bool:
    """Whether `fast_math` would change only those of these operations that allow it."""
    is_felt = any(each.op == "call" and each.detail.feels_fast_math for each in parts)
    return any(each.op == "rough" for each in parts) and not is_felt


def scalar(expr: Expr, value_of: Callable[[Expr], Formula]) -> Formula:
    """A constant, or an operation on the values of its operands."""
    operands = [scalar(each, value_of) if each.op == "constant" else value_of(each) for each in expr.args]
    formula: Formula = expr.detail(*operands)
    return formula if expr.op == "constant" and expr.dtype == "bool" else formula.cast(expr.dtype)
