"""Prints a kernel whose threads do not cooperate, in the kernel language. Its arrays are whole storages."""

from collections.abc import Iterable

from .expr import CHECKS, Axis, Expr, identity, walk
from .schedule import Kernel
from .source import COMBINED, Pass, Source, Store, kernel_name, literal, may_approximate, passes, scalar, stores_of
from .tensors import Storage, View


def print_threads(kernel: Kernel, fast_math: bool) -> Source:
    printer, stores = _Printer(kernel), stores_of(kernel)
    for each in passes(stores):
        printer.run(each)
    name = kernel_name(kernel)
    parameters = ", ".join(f"{array}: wg.{storage.dtype}[:]" for storage, array in printer.arrays.items())
    text = "\n".join([f"def {name}({parameters}):", *printer.lines, ""])
    arguments = [View(storage, (storage.size,), (1,)) for storage in printer.arrays]
    parts = walk(each.value for each in stores)
    may_fail = any(each.op in CHECKS for each in parts)
    return Source(name, text, "python", arguments, kernel.domain.results, fast_math or may_approximate(parts), may_fail)


class _Printer:
    def __init__(self, kernel: Kernel) -> None:
        self.domain = kernel.domain
        self.arrays: dict[Storage, str] = {}
        self.names: dict[Expr, str] = {}
        self.lines: list[str] = []
        self.indent = "    "
        self.write("t = wg.i32(wg.thread_id())")

    def write(self, line: str) -> None:
        self.lines.append(self.indent + line)

    def array(self, storage: Storage) -> str:
        return self.arrays.setdefault(storage, f"a{len(self.arrays)}")

    def assign(self, expr: Expr, text: str) -> None:
        self.names[expr] = text if text.isidentifier() else f"v{len(self.lines)}"
        if not text.isidentifier():
            self.write(f"{self.names[expr]} = {text}")

    def compute(self, roots: Iterable[Expr]) -> None:
        for expr in walk(roots, self.names.__contains__):
            if expr.op == "constant":
                self.names[expr] = literal(expr)
            elif expr.op == "variable":
                self.assign(expr, self.position(expr.detail[0]))
            elif expr.op == "load":
                element = f"{self.array(expr.detail)}[{self.names[expr.args[0]]}]"
                self.assign(expr, element if expr.dtype == expr.detail.dtype else f"wg.{expr.dtype}({element})")
            elif expr.op == "check":
                index = self.names[expr.args[0]]
                self.write(
                    f'assert 0 <= {index} < {expr.detail}, f"index {{{index}}} is out of range for size {expr.detail}"'
                )
                self.assign(expr, f"wg.i32({index})")
            elif expr.op == "require":
                value, condition = map(self.names.__getitem__, expr.args)
                self.write(f"assert {condition}, {expr.detail!r}")
                self.assign(expr, value)
            else:
                self.assign(expr, scalar(expr, self.names.__getitem__))

    def position(self, axis: Axis) -> str:
        if axis == Axis.DEPTH:
            return "wg.i32(r)"
        if self.domain.batch == 1:
            return "t"
        return f"wg.i32(wg.u32(t) {'//' if axis == Axis.BATCH else '%'} {self.domain.rows})"

    def run(self, each: Pass) -> None:
        if each.reductions or each.inside:
            self.compute(each.hoisted)
            totals = {reduction: f"total{len(self.lines)}_{count}" for count, reduction in enumerate(each.reductions)}
            for reduction, total in totals.items():
                self.write(f"{total} = {literal(identity(reduction.detail, reduction.dtype))}")
            if not each.inside and all(len(reduction.args) > 1 for reduction in totals):
                self.write(f"if {' or '.join(self.names[reduction.args[1]] for reduction in totals)}:")
                self.indent += "    "
            self.write(f"for r in range({self.domain.depth}):")
            outside, self.indent = dict(self.names), self.indent + "    "
            for reduction, total in totals.items():
                self.compute(reduction.args)
                self.write(f"{total} = {COMBINED[reduction.detail].format(total, self.names[reduction.args[0]])}")
            self.store(each.inside)
            self.names, self.indent = outside | totals, "    "
        self.store(each.after)

    def store(self, stores: list[Store]) -> None:
        pairs = [each.value.args if each.value.op == "scatter" else (each.address, each.value) for each in stores]
        self.compute(part for pair in pairs for part in pair)
        for each, pair in zip(stores, pairs, strict=True):
            array, address, value = self.array(each.storage), self.names[pair[0]], self.names[pair[1]]
            if each.value.op != "scatter" or not each.value.detail:
                self.write(f"{array}[{address}] = {value}")
            elif self.domain.depth > 1:
                self.write(f"{array}[{address}] += {value}")
            else:
                self.write(f"wg.atomic_add({array}, {address}, {value})")
