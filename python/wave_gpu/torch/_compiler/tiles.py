"""Prints a reduction or a matrix product as a tile program, in assembly.

An address that is a multiple of a tile's axis becomes a span of a strided view, which a backend can load in vectors or
copy in bulk. Any other is a gather.
"""

import functools
import re
from collections.abc import Iterable

from ... import _module
from .expr import Axis, Expr, Index, cast, identity, make, walk
from .schedule import Kernel
from .source import Pass, Source, Store, kernel_name, may_approximate, number, passes, scalar, stores_of
from .tensors import Storage, View

_NAMES = {Axis.ROW: "M", Axis.COLUMN: "N", Axis.DEPTH: "K"}
_TILED = int(Axis.ROW | Axis.COLUMN | Axis.DEPTH)
_MOST_VIEWS = 40
_MOST_RANK = 8


def print_tiles(kernel: Kernel, reproducible: bool, fast_math: bool) -> Source:
    stores = stores_of(kernel)
    printer = _Printer(kernel, stores)
    for each in passes(stores):
        printer.run(each)
    name, domain = kernel_name(kernel), kernel.domain
    lines = [".version 2", f".kernel {name}"]
    lines += [f".param {array}, {view.dtype}[{', '.join(':' * view.rank)}]" for view, array in printer.arrays.items()]
    lines += [".tiles", *([".reproducible"] if reproducible else [])]
    for axis, letter in printer.axes.items():
        lines.append(f".axis {letter}, %size{letter}, {'whole' if axis == Axis.DEPTH and domain.is_whole else 'auto'}")
    for (text, is_rough), function in printer.functions.items():
        lines.append(f".function {function}\n{_assembled(text, fast_math or is_rough)}")
    return Source(name, "\n".join([*lines, *printer.lines, ".end", ""]), "asm", list(printer.arrays))


@functools.lru_cache(maxsize=4096)
def _assembled(function: str, fast_math: bool) -> str:
    """A scalar function's assembly, from the line after its name."""
    text = _module.compile(function, bounds_check=False, fast_math=fast_math).disassemble()
    return re.split(r"^\.kernel .*\n", text, flags=re.MULTILINE)[1].rstrip()


def _is_scalar_code(expr: Expr) -> bool:
    """Whether a function computes it. Plain index arithmetic stays in sight of the backend's analyses."""
    return expr.op in ("call", "rough", "clamp") or (expr.op == "digit" and expr.args[0].low < 0)


def _operand(dot: Expr, expr: Expr) -> Expr:
    """An operand of a matrix product, in the type that it has in memory."""
    return expr if expr.op == "load" and expr.detail.dtype == dot.detail else cast(expr, dot.detail)


class _Printer:
    def __init__(self, kernel: Kernel, stores: list[Store]) -> None:
        self.domain = kernel.domain
        self.axes = {axis: letter for axis, letter in _NAMES.items() if self.domain.size(axis) > 1}
        self.arrays: dict[View, str] = {}
        self.functions: dict[tuple[str, bool], str] = {}
        self.names: dict[Expr, str] = {}
        """A load's value has the type of its memory, not of the expression."""
        self.lines: list[str] = []
        self.starts = {Axis.DEPTH: "0"}
        self.owners = _owners([each.value for each in stores])
        for axis, letter in self.axes.items():
            self.lines.append(f"%size{letter}: i32 = tile_constant {self.domain.size(axis)}")
            self.lines.append(f"%extent{letter}: i32 = tile_extent {letter}")
        if self.domain.batch > 1:
            self.starts[Axis.BATCH] = self.emit("i32", 0, f"tile_group {self.domain.batch}")
        for axis in (Axis.ROW, Axis.COLUMN):
            if axis in self.axes:
                extent = f"%extent{self.axes[axis]}"
                count = self.emit("i32", 0, f"idiv {self.domain.size(axis) - 1}, {extent}")
                group = self.emit("i32", 0, f"tile_group {self.emit('i32', 0, f'iadd {count}, 1')}")
                self.starts[axis] = self.emit("i32", 0, f"imul {group}, {extent}")

    def typed(self, dtype: str, axes: int) -> str:
        letters = [letter for axis, letter in self.axes.items() if axes & axis]
        return f"{dtype}[{', '.join(letters)}]" if letters else dtype

    def emit(self, dtype: str, axes: int, instruction: str) -> str:
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name}: {self.typed(dtype, axes)} = {instruction}")
        return name

    def value(self, root: Expr) -> str:
        """The tile that holds an expression, in the expression's own type."""
        if root.op == "load" and root.detail.dtype != root.dtype:
            root = make("call", root.dtype, (root,), "{0}")
        self.compute([root])
        return self.names[root]

    def compute(self, roots: Iterable[Expr]) -> None:
        for root in roots:
            # An access computes the parts of its address that it needs.
            parts = walk([root], lambda each: each in self.names or (each.op == "load" and self.load(each)))
            for expr in parts:
                is_inlined = expr.op == "constant" or self.owners.get(expr, expr) is not expr
                if expr not in self.names and (expr is root or not is_inlined):
                    self.names[expr] = self.define(expr)

    def load(self, expr: Expr) -> bool:
        view, _ = self.view(expr.detail, expr.args[0])
        self.names[expr] = self.emit(expr.detail.dtype, expr.axes, f"tile_load {view}")
        return True

    def define(self, expr: Expr) -> str:
        if expr.op == "constant":
            return self.emit(expr.dtype, 0, f"tile_constant {number(expr)}")
        if expr.op == "variable":
            axis = expr.detail[0]
            if axis == Axis.BATCH:
                return self.starts[axis]
            within = self.emit("i32", axis, f"tile_coordinate {self.axes[axis]}")
            return self.emit("i32", axis, f"iadd {within}, {self.starts[axis]}")
        if isinstance(expr, Index):
            return self.sum(expr)
        if expr.op == "scan":
            return self.emit(expr.dtype, expr.axes, f"tile_scan K, {self.spread(expr.args[0], expr.axes)}")
        if _is_scalar_code(expr):
            return self.mapped(expr)
        (divisor, modulus), name = expr.detail, self.value(expr.args[0])
        name = self.emit("i32", expr.axes, f"udiv {name}, {divisor}") if divisor > 1 else name
        return self.emit("i32", expr.axes, f"umod {name}, {modulus}") if modulus else name

    def sum(self, index: Index) -> str:
        total, axes = "", 0
        for atom, coefficient in index.terms:
            term = self.value(atom)
            term = term if coefficient == 1 else self.emit("i32", atom.axes, f"imul {term}, {coefficient}")
            axes |= atom.axes
            total = self.emit("i32", axes, f"iadd {total}, {term}") if total else term
        if not total:
            return self.emit("i32", 0, f"tile_constant {index.offset}")
        return self.emit("i32", axes, f"iadd {total}, {index.offset}") if index.offset else total

    def mapped(self, root: Expr) -> str:
        def is_outside(expr: Expr) -> bool:
            return expr is not root and (expr in self.names or self.owners.get(expr, expr) is expr)

        body = walk([root], lambda each: each.op == "constant" or is_outside(each))
        names = {expr: f"v{count}" for count, expr in enumerate(body)}
        used = dict.fromkeys(each for expr in body for each in expr.args)
        operands = [each for each in used if each not in names and each.op != "constant"]
        parameters = [f"out: wg.{root.dtype}[()]"]
        for count, each in enumerate(operands):
            dtype = each.detail.dtype if each.op == "load" else each.dtype
            parameters.append(f"x{count}: wg.{dtype}")
            names[each] = f"x{count}" if dtype == each.dtype else f"wg.{each.dtype}(x{count})"
        lines = [f"{names[expr]} = {scalar(expr, names.__getitem__)}" for expr in body]
        text = "\n    ".join([f"def function({', '.join(parameters)}):", *lines, f"out[()] = {names[root]}\n"])
        function = self.functions.setdefault((text, may_approximate(body)), f"f{len(self.functions)}")
        self.compute(operands)
        return self.emit(
            root.dtype, root.axes, ", ".join([f"tile_map {function}", *map(self.names.__getitem__, operands)])
        )

    def view(self, storage: Storage, address: Expr) -> tuple[str, int]:
        """An access, and the axes along which it ends where the domain does."""
        assert isinstance(address, Index)
        spans = 0
        for atom in address.args:
            if atom.op == "variable" and not any(atom.axes & other.axes for other in address.args if other is not atom):
                spans |= atom.axes & _TILED
        is_strided = all(each > 0 and atom.low >= 0 for atom, each in address.terms) and address.offset >= 0
        fits = address.high < storage.size and len(address.args) <= _MOST_RANK
        is_crowded = len(self.arrays) >= _MOST_VIEWS and storage.size > 1
        if not (is_strided and fits and (spans or not address.axes & _TILED)) or is_crowded:
            return f"{self.array(View(storage, (storage.size,), (1,)))}[{self.value(address)}]", 0
        shape = tuple(atom.high + 1 for atom in address.args)
        indices = [
            f"{self.axes[atom.detail[0]]}({self.starts[atom.detail[0]]})" if atom.axes & spans else self.value(atom)
            for atom in address.args
        ]
        return f"{self.array(View(storage, shape, address.detail[0], address.offset))}[{', '.join(indices)}]", spans

    def array(self, view: View) -> str:
        return self.arrays.setdefault(view, f"a{len(self.arrays)}")

    def spread(self, expr: Expr, axes: int, name: str | None = None, dtype: str | None = None) -> str:
        name = name or self.value(expr)
        if (expr.axes ^ axes) & _TILED:
            return self.emit(dtype or expr.dtype, axes, f"tile_broadcast {name}")
        return name

    def padded(self, name: str, dtype: str, axes: int, fill: Expr) -> str:
        depth = self.domain.depth
        if self.domain.is_whole and depth & (depth - 1) == 0:
            return name
        filler = self.emit(dtype, 0, f"tile_constant {number(fill)}")
        return self.emit(dtype, axes, f"tile_pad K({self.starts[Axis.DEPTH]}, %sizeK), {name}, {filler}")

    def terms(self, reduction: Expr) -> str:
        axes = reduction.axes | Axis.DEPTH
        fill = identity(reduction.detail, reduction.dtype)
        return self.padded(self.spread(reduction.args[0], axes), reduction.dtype, axes, fill)

    def run(self, each: Pass) -> None:
        if self.domain.is_whole:
            for reduction in each.reductions:
                self.reduce(reduction, self.terms(reduction))
            self.store(each.inside)
        elif each.reductions or each.inside:
            self.loop(each)
        self.store(each.after)

    def reduce(self, reduction: Expr, terms: str) -> None:
        self.names[reduction] = self.emit(reduction.dtype, reduction.axes, f"tile_reduce_{reduction.detail} K, {terms}")

    def loop(self, each: Pass) -> None:
        self.compute(expr for expr in each.hoisted if expr.op != "constant" and expr.op != "variable")
        carried, first = [], []
        for total in each.reductions:
            axes = total.axes | (Axis.ROW | Axis.COLUMN if total.op == "dot" else Axis.DEPTH)
            start = identity("add" if total.op == "dot" else total.detail, total.dtype)
            first.append(self.emit(total.dtype, axes, f"tile_constant {number(start)}"))
            carried.append((f"%total{len(self.lines)}", self.typed(total.dtype, axes), axes))
        results = ", ".join(f"{name}.end: {kind}" for name, kind, _ in carried)
        parameters = ", ".join(["%k: i32", *(f"{name}: {kind}" for name, kind, _ in carried)])
        header = ", ".join(["tile_for 0, %sizeK, %extentK", *first])
        self.lines.append(f"{results}{' = ' if results else ''}{header} ({parameters}) {{")
        outside, self.starts[Axis.DEPTH] = dict(self.names), "%k"
        yields = [self.step(total, name, axes) for total, (name, _, axes) in zip(each.reductions, carried, strict=True)]
        self.store(each.inside)
        self.lines += [*([f"yield {', '.join(yields)}"] if yields else []), "}"]
        self.names = outside
        for total, (name, _, _) in zip(each.reductions, carried, strict=True):
            if total.op == "dot":
                self.names[total] = f"{name}.end"
            else:
                self.reduce(total, f"{name}.end")

    def step(self, total: Expr, carried: str, axes: int) -> str:
        """Adds this iteration's terms."""
        if total.op == "reduce":
            template = "{0} + {1}" if total.detail == "add" else f"{total.detail}({{0}}, {{1}})"
            along = total, self.domain.along(Axis.DEPTH)
            operands = [make("tile", total.dtype, along, name) for name in (carried, self.terms(total))]
            self.names.update((each, each.detail) for each in operands)
            return self.mapped(make("call", total.dtype, tuple(operands), template))
        tiles = []
        for expr, axis in zip(total.args, (Axis.ROW, Axis.COLUMN), strict=True):
            expr, wanted = _operand(total, expr), expr.axes | axis | Axis.DEPTH
            self.compute([expr])
            name = self.spread(expr, wanted, self.names[expr], total.detail)
            if expr.op != "load" or not self.view(expr.detail, expr.args[0])[1] & Axis.DEPTH:
                name = self.padded(name, total.detail, wanted, identity("add", total.detail))
            tiles.append(name)
        return self.emit(total.dtype, axes, f"tile_mma {tiles[0]}, {tiles[1]}, {carried}")

    def store(self, stores: list[Store]) -> None:
        for each in stores:
            self.compute([each.value])
            address = each.address
            shape = tuple(atom.high + 1 for atom in address.args)
            starts = [(atom.detail[0], self.starts[atom.detail[0]]) for atom in address.args]
            indices = ", ".join(
                start if axis == Axis.BATCH else f"{self.axes[axis]}({start})" for axis, start in starts
            )
            array = self.array(View(each.storage, shape, address.detail[0]))
            self.lines.append(f"tile_store {array}[{indices}], {self.names[each.value]}")


def _owners(roots: list[Expr]) -> dict[Expr, Expr]:
    """For each operation that only one function needs, and that has that function's axes, the function's result."""
    parts = walk(roots)
    users: dict[Expr, list[Expr]] = {part: [] for part in parts}
    for part in parts:
        for operand in part.args:
            users[operand].append(part)
    owners: dict[Expr, Expr] = {}
    for part in reversed(parts):
        if _is_scalar_code(part) and part not in roots and all(map(_is_scalar_code, users[part])):
            owner, *others = {owners.get(user, user) for user in users[part]}
            if not others and owner.axes == part.axes:
                owners[part] = owner
    return owners
