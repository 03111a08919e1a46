"""What tracing found out about each value of a graph, with our sizes in place of PyTorch's."""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import torch
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import SYMPY_INTERP, is_nested_int
from torch.utils._pytree import tree_leaves
from torch.utils._sympy.printers import PythonPrinter

from ..._native import Index
from .sizes import LARGEST, Given, Guards, Real, hint, index_of, size_of

SYMBOLIC = torch.SymInt, torch.SymFloat, torch.SymBool
Method: TypeAlias = tuple[str, tuple[int, ...]]
Theirs: TypeAlias = Any
"""An expression of SymPy's, in which PyTorch keeps its sizes."""


def _extreme(op: str, a: Any, b: Any) -> Any:
    gap = index_of(a - b)
    if gap.is_natural() or (gap * -1).is_natural():
        return a if gap.is_natural() == (op == "max") else b
    return size_of(Index.apply(op, index_of(a), index_of(b)))


_FUNCTIONS: dict[str, Callable[[Any, Any], Any]] = {
    "Add": operator.add,
    "Mul": operator.mul,
    "Max": functools.partial(_extreme, "max"),
    "Min": functools.partial(_extreme, "min"),
    **dict.fromkeys(["Pow", "PowByNatural"], operator.pow),
    **dict.fromkeys(["FloorDiv", "CleanDiv"], operator.floordiv),
    **dict.fromkeys(["Mod", "PythonMod"], operator.mod),
}


@dataclass(frozen=True, eq=False)
class Traced:
    """A tensor with no data."""

    dtype: torch.dtype
    device: torch.device
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int
    is_plain: bool
    """Whether it is strided, and not lazily negated."""
    storage: Any
    """PyTorch's own, whose size has not been translated."""

    def stride(self) -> tuple[int, ...]:
        return self.strides

    def numel(self) -> int:
        return math.prod(self.shape)


class Origin(NamedTuple):
    """Where a call has a symbol's value: in an argument, or in what a method of one gives."""

    position: int
    method: str = ""
    axes: tuple[int, ...] = ()

    def read(self, arguments: Sequence[Any]) -> int:
        argument = arguments[self.position]
        return int(getattr(argument, self.method)(*self.axes) if self.method else argument)


def numbers_of(value: Any) -> dict[Method, Any]:
    """The numbers that describe a traced value, by the method that gives each."""
    if not isinstance(value, torch.Tensor):
        return {} if is_nested_int(value) else {("", ()): value}
    numbers: dict[Method, Any] = {("size", (axis,)): size for axis, size in enumerate(value.shape)}
    if value.layout != torch.strided:
        return numbers
    strides: dict[Method, Any] = {("stride", (axis,)): stride for axis, stride in enumerate(value.stride())}
    return {**numbers, **strides, ("storage_offset", ()): value.storage_offset()}


def origins_of(nodes: Sequence[Node]) -> dict[Theirs, Origin] | None:
    """Each symbol of a graph, if its inputs give them all."""
    origins: dict[Theirs, Origin] = {}
    for position, node in enumerate(each for each in nodes if each.op == "placeholder"):
        for method, number in numbers_of(node.meta.get("val")).items():
            if isinstance(number, torch.SymInt | torch.SymFloat) and number.node.expr.is_Symbol:
                origins.setdefault(number.node.expr, Origin(position, *method))
    numbers = (
        each for node in nodes for leaf in tree_leaves(node.meta.get("val")) for each in numbers_of(leaf).values()
    )
    symbols = {symbol for each in numbers if isinstance(each, SYMBOLIC) for symbol in each.node.expr.free_symbols}
    return origins if symbols <= origins.keys() else None


class Translation:
    """Turns the values that tracing left into ours."""

    def __init__(self, guards: Guards, origins: dict[Theirs, Origin], arguments: Sequence[Any]) -> None:
        self.guards, self.arguments = guards, arguments
        self.origins: dict[Index, Origin | Real] = {}
        """A size that no polynomial gives, such as that of a scaled image, is a symbol that the host computes."""
        self._known: dict[Theirs, Any] = {
            theirs: self._symbol(origin, origin.read(arguments))
            if theirs.is_integer
            else Given(origin.position, arguments[origin.position])
            for theirs, origin in origins.items()
        }

    def _symbol(self, origin: Origin | Real, value: int) -> int:
        ours = Index.size(f"s{len(self.origins)}", (2, LARGEST))
        self.origins[ours] = origin
        return self.guards.symbol(ours, value)

    def of(self, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [self.of(each) for each in value]
        if isinstance(value, torch.SymInt):
            # The ragged size of a nested tensor is no number, and is only handed on.
            return value if is_nested_int(value) else self._integer(value.node.expr)
        if isinstance(value, torch.SymBool):
            return bool(self._computed(value.node.expr, bool))
        if isinstance(value, torch.SymFloat):
            return self._computed(value.node.expr, float)
        if not isinstance(value, torch.Tensor):
            return value
        is_strided = value.layout == torch.strided
        shape, strides = (tuple(self.of(each)) for each in (value.shape, value.stride() if is_strided else ()))
        offset, storage = (self.of(value.storage_offset()), value.untyped_storage()) if is_strided else (0, None)
        return Traced(value.dtype, value.device, shape, strides, offset, is_strided and not value.is_neg(), storage)

    def _integer(self, expr: Theirs) -> Any:
        if expr not in self._known:
            function = _FUNCTIONS.get(type(expr).__name__)
            is_polynomial = function is not operator.pow or (expr.args[1].is_Integer and expr.args[1].is_positive)
            if function and is_polynomial and all(each.is_integer for each in expr.args):
                self._known[expr] = functools.reduce(function, map(self._integer, expr.args))
            else:
                self._known[expr] = int(expr) if expr.is_Integer else self._as_size(self._computed(expr, int))
        return self._known[expr]

    def _as_size(self, number: Any) -> Any:
        if not isinstance(number, Real):
            return number
        return self._symbol(number, number.hint) if abs(number.hint) <= LARGEST else self.guards.ask(number)

    def _computed(self, expr: Theirs, kind: type) -> Any:
        symbols = tuple(sorted(expr.free_symbols, key=str))
        number = Real(_evaluator(expr, symbols, kind), *map(self._known.get, symbols))
        return number if symbols else number.hint

    def matches(self, traced: Sequence[Any]) -> bool:
        """Whether the arguments have the shapes and types that were traced."""
        pairs = zip(map(self.of, traced), self.arguments, strict=True)
        return all(
            isinstance(given, torch.Tensor) and (hint(form.shape), form.dtype) == (given.shape, given.dtype)
            for form, given in pairs
            if isinstance(form, Traced)
        )


class _Printer(PythonPrinter):  # type: ignore[misc]
    def _print_Pow(self, expr: Theirs) -> str:
        """PyTorch's own takes only a constant exponent."""
        return f"pow({', '.join(map(self.doprint, expr.args))})"


@functools.lru_cache(maxsize=1024)
def _evaluator(expr: Theirs, symbols: tuple[Theirs, ...], kind: type) -> Callable[..., Any]:
    """An expression in Python's arithmetic, as PyTorch's own guards read it."""
    text = f"lambda {', '.join(map(str, symbols))}: {kind.__name__}({_Printer().doprint(expr)})"
    function: Callable[..., Any] = eval(text, dict(SYMPY_INTERP))
    return function
