"""Runs an operator that changes none of its arguments as a graph of that one operator.

It is traced with symbols for its sizes and for most of its numbers, so later calls only test the trace's guards.
"""

import functools
import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import torch
from torch import Tensor
from torch._dynamo.source import LocalSource
from torch._subclasses import fake_tensor
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.experimental.symbolic_shapes import SYMPY_INTERP, DimDynamic, ShapeEnv
from torch.utils._pytree import tree_flatten, tree_unflatten

from .._captured import ONLY_FLOATS
from .._compiler.builder import TYPE_NAMES
from .._compiler.sizes import LARGEST
from .._compiler.tensors import Call, is_dense
from .._decompositions import decompositions
from .._graph import Graph, Options
from .._mode import level
from .._report import Fallback, KernelReport
from .host import through_host

Plan: TypeAlias = Callable[[list[Any]], Any] | str
"""A function of the operands, or why the host runs the operator."""

_MOST_GENERAL = 64
_MOST_KEPT = 256
_SIMPLE = frozenset(each / 2 for each in range(-8, 9))
"""Rules have shortcuts for such numbers, as for a square, so they stay constants."""
_GEOMETRY = frozenset("stride padding dilation output_padding groups kernel_size group".split())
_SIZED_BY_DATA = fake_tensor.DataDependentOutputException, fake_tensor.DynamicOutputShapeException
_tracing = threading.Lock()


class _EagerGraph(Graph):
    def _in_place_of(self, call: Call) -> Callable[..., Any]:
        """Calling the operator on the device would lead back here."""
        if isinstance(call.function, torch._ops.OpOverload) and not call.function.is_view:
            return functools.partial(through_host, call.function, call.fallback or "")
        return call.function

    def _publish(self, kernels: list[KernelReport], fallbacks: list[Fallback], text: str) -> None:
        if kernels:
            super()._publish(kernels, [], text)


@dataclass
class _Form:
    """A call, taken apart."""

    key: list[Hashable]
    """Types, ranks and constants."""
    operands: list[Any] = field(default_factory=list)
    """The tensors, and the numbers that are not constants."""
    numbers: list[Any] = field(default_factory=list)
    """The sizes and strides of those tensors, and those numbers."""

    def add(self, value: Any, may_vary: bool) -> None:
        if isinstance(value, Tensor):
            self.key.append((value.dtype, value.dim(), value.is_cpu))
            self.operands.append(value)
            self.numbers += (*value.shape, *value.stride())
        elif isinstance(value, list | tuple):
            self.key.append((len(value),))
            for each in value:
                self.add(each, may_vary)
        elif may_vary and _is_variable(value):
            self.key.append(type(value).__name__)
            self.operands.append(value)
            self.numbers.append(value)
        else:
            self.key.append(repr(value))


def _takes_symbols(kind: Any) -> bool:
    return kind.kind() in ("TensorType", "NumberType", "SymIntType") or any(map(_takes_symbols, kind.containedTypes()))


def _is_variable(value: Any) -> bool:
    if type(value) is int:
        return 0 < value <= LARGEST and value not in _SIMPLE
    return type(value) is float and abs(value) < 1e38 and value not in _SIMPLE


def _with_operands(value: Any, may_vary: bool, operands: Iterator[Any]) -> Any:
    if isinstance(value, list | tuple):
        return [_with_operands(each, may_vary, operands) for each in value]
    return next(operands) if isinstance(value, Tensor) or (may_vary and _is_variable(value)) else value


@dataclass
class _Plans:
    """For the calls that have one key."""

    general: list[tuple[Callable[..., bool], Plan]] = field(default_factory=list)
    exact: dict[Hashable, Plan] = field(default_factory=dict)
    takes_symbols: bool = True


def _kept(cache: dict[Hashable, Any], key: Hashable, value: Any) -> Any:
    if len(cache) >= _MOST_KEPT:
        cache.pop(next(iter(cache)), None)
    return cache.setdefault(key, value)


class _Operator:
    def __init__(self, operator: Any, definition: Callable[..., Any] | None = None) -> None:
        self.operator, self.definition = operator, definition or operator
        self.plans: dict[Hashable, _Plans] = {}
        parameters = operator._schema.arguments
        self.may_vary = {
            each.name: each.name not in _GEOMETRY and _takes_symbols(each.real_type) for each in parameters
        }

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        form = _Form([torch.get_default_dtype(), level.get(), *kwargs])
        for value, may_vary in zip(args, self.may_vary.values(), strict=False):
            form.add(value, may_vary)
        for name, value in kwargs.items():
            form.add(value, self.may_vary[name])
        plans = self.plans.get(key := tuple(form.key)) or _kept(self.plans, key, _Plans())
        for holds, general in plans.general:
            if holds(*form.numbers):
                plan = general
                break
        else:
            plan = plans.exact.get(tuple(form.numbers)) or self._plan(plans, form, args, kwargs)
        return through_host(self.operator, plan, *args, **kwargs) if isinstance(plan, str) else plan(form.operands)

    def _plan(self, plans: _Plans, form: _Form, args: Sequence[Any], kwargs: dict[str, Any]) -> Plan:
        def call(*operands: Any) -> Any:
            rest = iter(operands)
            positional = [_with_operands(*each, rest) for each in zip(args, self.may_vary.values(), strict=False)]
            named = {name: _with_operands(each, self.may_vary[name], rest) for name, each in kwargs.items()}
            return self.definition(*positional, **named)

        def attempt(is_symbolic: bool) -> tuple[Callable[..., bool], Plan]:
            # A new thread has none of the caller's modes, and is not in the middle of a dispatch.
            with _tracing, ThreadPoolExecutor(1, "wave-trace") as thread:
                return thread.submit(_trace, call, form.operands, is_symbolic, Options(level.get())).result()

        if objection := self._objection([*args, *kwargs.values()], form.operands):
            plans.general.append((lambda *_: True, objection))
            return objection
        tries_symbols = plans.takes_symbols and len(plans.general) < _MOST_GENERAL
        for is_symbolic in (True, False) if tries_symbols else (False,):
            try:
                holds, plan = attempt(is_symbolic)
            except _SIZED_BY_DATA:
                holds, plan, is_symbolic = lambda *_: True, "its result's size depends on data", True
            except Exception as error:
                # Mostly the call is wrong, and the host then raises PyTorch's own error.
                plan = f"PyTorch cannot trace it: {str(error).partition(chr(10))[0]}"
                continue
            if is_symbolic:
                plans.general.append((holds, plan))
                return plan
            plans.takes_symbols = False
        _kept(plans.exact, tuple(form.numbers), plan)
        return plan

    def _objection(self, arguments: list[Any], operands: list[Any]) -> str | None:
        types = [each.dtype for each in operands if isinstance(each, Tensor)]
        for dtype in types + [each for each in arguments if isinstance(each, torch.dtype)]:
            if dtype not in TYPE_NAMES:
                return f"the device has no {dtype}"
        if any(isinstance(each, torch.Generator) for each in arguments):
            return "it has a generator of its own"
        name = self.operator.overloadpacket.__name__.strip("_").removesuffix("_forward")
        return f"eager refuses {types[0]}" if name in ONLY_FLOATS and not types[0].is_floating_point else None


traced = functools.cache(_Operator)


class _Symbols:
    """Stand-ins for operands. Their `numbers` are in the order of a `_Form`'s."""

    def __init__(self, is_symbolic: bool) -> None:
        self.shapes = ShapeEnv(allow_scalar_outputs=False, allow_dynamic_output_shape_ops=False, duck_shape=False)
        self.mode = fake_tensor.FakeTensorMode(shape_env=self.shapes, allow_fallback_kernels=False)
        self.is_symbolic, self.count = is_symbolic, 0
        self.numbers: list[Any] = []

    def number(self, value: Any) -> Any:
        if not self.is_symbolic or value in (0, 1):
            return value
        self.count += 1
        source = LocalSource(f"n{self.count}")
        if isinstance(value, float):
            symbol = self.shapes.create_unspecified_symbol(value, source, DimDynamic.DYNAMIC)
            return self.shapes.create_symfloatnode(symbol, hint=value)
        return self.shapes.create_symintnode(self.shapes.create_symbol(value, source, DimDynamic.DYNAMIC), hint=value)

    def operand(self, value: Any) -> Any:
        if not isinstance(value, Tensor):
            self.numbers.append(self.number(value))
            return self.numbers[-1]
        shape, strides, known = [self.number(each) for each in value.shape], list(value.stride()), {1: 1}
        for axis in sorted(range(len(shape)), key=lambda axis: (strides[axis], value.shape[axis])):
            stride = strides[axis]
            strides[axis] = known[stride] if stride in known else self.number(stride)
            known.setdefault(stride * value.shape[axis], strides[axis] * shape[axis])
        self.numbers += (*shape, *strides)
        with self.mode:
            return torch.empty_strided(shape, strides, dtype=value.dtype, device=value.device)

    def guard(self) -> Callable[..., bool]:
        test = self.shapes.produce_guards_expression(self.numbers, ignore_static=False) or "True"
        names = [f"t{count}" for count in range(len(self.numbers))]
        scope = ", ".join(f"{name!r}: {name}" for name in names)
        holds: Callable[..., bool] = eval(f"lambda {', '.join(names)}: [L := {{{scope}}}] and {test}", {**SYMPY_INTERP})
        return holds


def _trace(
    call: Callable[..., Any], operands: list[Any], is_symbolic: bool, options: Options
) -> tuple[Callable[..., bool], Plan]:
    symbols, structures = _Symbols(is_symbolic), []
    given = [symbols.operand(each) for each in operands]
    # Tracing would make a symbol of any integer that it is given.
    passed = [at for at, each in enumerate(given) if not isinstance(each, int | float)]

    def flat(*inputs: Any) -> list[Any]:
        chosen = dict(zip(passed, inputs, strict=True))
        results, structure = tree_flatten(call(*(chosen.get(at, each) for at, each in enumerate(given))))
        structures.append(structure)
        return _fresh(results, inputs)

    with symbols.mode:
        module = make_fx(flat, decompositions(), "symbolic")(*(given[at] for at in passed))
    graph, (structure,) = _EagerGraph(module, "eager", options), structures
    is_single = structure.is_leaf()

    def run(operands: list[Any]) -> Any:
        results = graph([operands[at] for at in passed])
        return results[0] if is_single else tree_unflatten(results, structure)

    return symbols.guard() if is_symbolic else lambda *_: False, run


def _fresh(results: list[Any], inputs: Sequence[Any]) -> list[Any]:
    """A decomposition may give a view, where the caller expects memory of its own."""
    taken = [each.untyped_storage() for each in inputs if isinstance(each, Tensor)]
    for at, each in enumerate(results):
        if isinstance(each, Tensor):
            if any(each.untyped_storage() is other for other in taken) or not is_dense(each.shape, each.stride()):
                results[at] = each.clone()
            taken.append(results[at].untyped_storage())
    return results
