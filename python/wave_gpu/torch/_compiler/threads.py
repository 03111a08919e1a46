"""Builds a kernel whose threads do not cooperate. Its arrays are whole storages."""

import functools
from collections.abc import Iterable

from ..._formulas import fn
from ..._module import Module, options_of
from ..._native import Formula, KernelBuilder
from .expr import FAILING, Axis, Expr, Index, argument, constant, identity, symbol_of, walk
from .plan import COMBINED, Launch, Pass, Store, kernel_name, may_approximate, only_kernel, passes, scalar, stores_of
from .schedule import Kernel
from .sizes import Size, Varying
from .tensors import Domain, Storage, View


def build_threads(kernel: Kernel, fast_math: bool) -> Launch:
    builder, stores = KernelBuilder(kernel_name(kernel)), stores_of(kernel)
    threads = _Threads(builder, kernel.domain)
    for each in passes(stores):
        threads.run(each)
    parts = walk(each.value for each in stores)
    # Every address is in range by construction, or has been checked.
    module = Module(builder.finish(options_of(bounds_check=False, fast_math=fast_math or may_approximate(parts))))
    return Launch(
        only_kernel(module), threads.arguments, kernel.domain.results, any(each.op in FAILING for each in parts)
    )


class _Threads:
    def __init__(self, builder: KernelBuilder, domain: Domain) -> None:
        self.builder, self.domain = builder, domain
        self.arrays: dict[Storage, Formula] = {}
        self.scalars: dict[Expr, Formula] = {}
        self.arguments: list[View | Varying] = []
        self.values: dict[Expr, Formula] = {}
        thread = builder.variable(fn.thread_id().cast("i32"))
        self.positions = {int(Axis.ROW): thread}
        if domain.batch > 1:
            rows = self.size(domain.rows).cast("u32")
            self.positions[Axis.BATCH] = (thread.cast("u32") // rows).cast("i32")
            self.positions[Axis.ROW] = (thread.cast("u32") % rows).cast("i32")

    def size(self, size: int) -> Formula:
        return self.define(constant(size, "i32")) if isinstance(size, Size) else Formula(size)

    def array(self, storage: Storage) -> Formula:
        if storage not in self.arrays:
            self.arrays[storage] = self.builder.array(f"a{len(self.arrays)}", storage.dtype)
            self.arguments.append(View(storage, (storage.size,), (1,)))
        return self.arrays[storage]

    def compute(self, roots: Iterable[Expr]) -> None:
        for expr in walk(roots, self.values.__contains__):
            value = self.define(expr)
            self.values[expr] = value if expr.op == "constant" else self.builder.variable(value)

    def define(self, expr: Expr) -> Formula:
        operands = [self.values[each] for each in expr.args]
        if isinstance(expr, Index):
            known = dict(zip(map(symbol_of, expr.args), operands, strict=True))
            for each in (each for each in expr.detail.symbols() if each not in known):
                known[each] = self.positions[each.tags] if each.tags else self.define(argument(each))
            return Formula.of_index(expr.detail, known)
        if expr.op == "argument":
            if expr not in self.scalars:
                self.scalars[expr] = self.builder.scalar(f"n{len(self.scalars)}", expr.dtype)
                self.arguments.append(expr.detail)
            return self.scalars[expr]
        if expr.op == "load":
            return self.array(expr.detail).item(*operands).cast(expr.dtype)
        if expr.op == "check":
            (index,), size = operands, self.size(expr.detail)
            is_inside = (index >= 0) & (index < size)
            return index.require(is_inside, "index {} is out of range for size {}", index, size).cast("i32")
        if expr.op == "bounded":
            return operands[0]
        if expr.op == "require":
            return operands[0].require(operands[1], expr.detail)
        return scalar(expr, self.values.__getitem__)

    def run(self, each: Pass) -> None:
        if each.reductions or each.inside:
            self.loop(each)
        self.store(each.after)

    def loop(self, each: Pass) -> None:
        builder = self.builder
        self.compute(each.hoisted)
        totals = {
            total: builder.variable(self.define(identity(total.detail, total.dtype))) for total in each.reductions
        }
        is_optional = not each.inside and all(len(total.args) > 1 for total in totals)
        if is_optional:
            count = functools.reduce(fn.fmax, (self.values[total.args[1]] for total in totals))
            builder.begin_if(count > 0)
        outside = dict(self.values)
        self.positions[Axis.DEPTH] = builder.begin_loop(count if is_optional else self.size(self.domain.depth)).cast(
            "i32"
        )
        for reduction, total in totals.items():
            self.compute(reduction.args)
            builder.assign(total, COMBINED[reduction.detail](total, self.values[reduction.args[0]]))
        self.store(each.inside)
        for _ in range(1 + is_optional):
            builder.end()
        self.values = outside | totals

    def store(self, stores: list[Store]) -> None:
        pairs = [each.value.args if each.value.op == "scatter" else (each.address, each.value) for each in stores]
        self.compute(part for pair in pairs for part in pair)
        for each, pair in zip(stores, pairs, strict=True):
            array, address, value = self.array(each.storage), self.values[pair[0]], self.values[pair[1]]
            if each.value.op != "scatter" or not (kind := each.value.detail):
                self.builder.assign(array.item(address), value)
            elif self.domain.depth > 1 or kind == "multiply":
                self.builder.assign(array.item(address), COMBINED[kind](array.item(address), value))
            else:
                self.builder.evaluate(getattr(fn, f"atomic_{kind}")(array, address, value))
