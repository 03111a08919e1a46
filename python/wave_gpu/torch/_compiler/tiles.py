"""Makes a reduction or a matrix product a tile program.

An address that is a multiple of a tile's axis becomes a span of a strided view, which a backend can load in vectors or
copy in bulk. Any other is a gather.
"""

from collections.abc import Iterable

from ..._dtypes import BY_NAME
from ...lang import _symbols, _values
from ...lang._formulas import Formula
from ...lang._location import here
from ...lang._program import Program, header
from ...lang._values import Value
from .expr import Axis, Expr, Index, cast, identity, make, walk
from .schedule import Kernel
from .source import COMBINED, Pass, Source, Store, kernel_name, may_approximate, number, passes, scalar, stores_of
from .tensors import Storage, View

_NAMES = {Axis.ROW: "M", Axis.COLUMN: "N", Axis.DEPTH: "K"}
_TILED = int(Axis.ROW | Axis.COLUMN | Axis.DEPTH)
_MOST_VIEWS = 40
_MOST_RANK = 8


def print_tiles(kernel: Kernel, reproducible: bool, fast_math: bool) -> Source:
    stores, program = stores_of(kernel), Program(here(), fast_math)
    printer = _Printer(program, kernel, stores)
    for each in passes(stores):
        printer.run(each)
    name = kernel_name(kernel)
    parameters = {array: (BY_NAME[view.dtype], view.rank) for view, array in printer.arrays.items()}
    text = header(name, parameters) + program.text(reproducible, has_lines=False)
    return Source(name, text, "asm", list(printer.arrays))


def _is_scalar_code(expr: Expr) -> bool:
    """Whether a function computes it. Plain index arithmetic stays in sight of the backend's analyses."""
    return expr.op in ("call", "rough", "clamp") or (expr.op == "digit" and expr.args[0].low < 0)


def _operand(dot: Expr, expr: Expr) -> Expr:
    """An operand of a matrix product, in the type that it has in memory."""
    return expr if expr.op == "load" and expr.detail.dtype == dot.detail else cast(expr, dot.detail)


class _Printer:
    def __init__(self, program: Program, kernel: Kernel, stores: list[Store]) -> None:
        self.program, self.domain = program, kernel.domain
        self.arrays: dict[View, str] = {}
        self.values: dict[Expr, Value] = {}
        """A load's value has the type of its memory, not of the expression."""
        self.owners = _owners([each.value for each in stores])
        self.axes: dict[Axis, _values.Axis] = {}
        self.starts = {Axis.DEPTH: _symbols.as_expr(0)}
        if self.domain.batch > 1:
            self.starts[Axis.BATCH] = program.group(self.size(Axis.BATCH)).expr
        for axis, letter in _NAMES.items():
            if self.domain.size(axis) > 1:
                extent = "whole" if axis == Axis.DEPTH and self.domain.is_whole else "auto"
                self.axes[axis] = _values.Axis(_symbols.Symbol(letter), self.size(axis), extent)
                step = program.extent(self.axes[axis]).expr
                if axis != Axis.DEPTH:
                    self.starts[axis] = program.group(_symbols.build("cdiv", self.size(axis), step)).expr * step

    def size(self, axis: Axis) -> _symbols.Expr:
        return _symbols.as_expr(self.domain.size(axis))

    def tiled(self, axes: int) -> list[_values.Axis]:
        return [tiled for axis, tiled in self.axes.items() if axes & axis]

    def constant(self, expr: Expr, axes: int = 0) -> Value:
        return self.program.constant(number(expr), BY_NAME[expr.dtype], self.tiled(axes))

    def value(self, root: Expr) -> Value:
        """The tile that holds an expression, in the expression's own type."""
        if root.op == "load" and root.detail.dtype != root.dtype:
            root = make("call", root.dtype, (root,), "{0}")
        self.compute([root])
        return self.values[root]

    def compute(self, roots: Iterable[Expr]) -> None:
        for root in roots:
            # An access computes the parts of its address that it needs.
            parts = walk([root], lambda each: each in self.values or (each.op == "load" and self.load(each)))
            for expr in parts:
                is_inlined = expr.op == "constant" or self.owners.get(expr, expr) is not expr
                if expr not in self.values and (expr is root or not is_inlined):
                    self.values[expr] = self.define(expr)

    def load(self, expr: Expr) -> bool:
        view, _ = self.view(expr.detail, expr.args[0])
        self.values[expr] = self.program.load(view, BY_NAME[expr.detail.dtype], self.tiled(expr.axes))
        return True

    def define(self, expr: Expr) -> Value:
        if expr.op == "constant":
            return self.constant(expr)
        if expr.op == "scan":
            return self.program.scan(self.axes[Axis.DEPTH], self.spread(self.value(expr.args[0]), expr.axes))
        if _is_scalar_code(expr):
            return self.mapped(expr)
        value = self.program.integer(self.index(expr))
        value.is_natural |= expr.low >= 0
        return value

    def index(self, expr: Expr) -> _symbols.Expr:
        """A position, a sum of multiples or a digit, as arithmetic on the values of its operands."""
        if isinstance(expr, Index):
            terms = (self.value(atom).expr * coefficient for atom, coefficient in expr.terms)
            return _symbols.build("+", sum(terms), expr.offset)
        if expr.op == "variable":
            axis = expr.detail[0]
            within = self.program.coordinate(self.axes[axis]).expr if axis in self.axes else 0
            return _symbols.build("+", within, self.starts[axis])
        divisor, modulus = expr.detail
        quotient = _symbols.build("//", self.value(expr.args[0]).expr, divisor)
        return _symbols.build("%", quotient, modulus) if modulus else quotient

    def mapped(self, root: Expr) -> Value:
        def is_outside(expr: Expr) -> bool:
            return expr is not root and (expr in self.values or self.owners.get(expr, expr) is expr)

        body = walk([root], lambda each: each.op == "constant" or is_outside(each))
        names = {expr: f"v{count}" for count, expr in enumerate(body)}
        used = dict.fromkeys(each for expr in body for each in expr.args)
        operands = [each for each in used if each not in names and each.op != "constant"]
        self.compute(operands)
        values, parameters = [self.values[each] for each in operands], [f"x{n}" for n in range(len(operands))]
        for each, value, parameter in zip(operands, values, parameters, strict=True):
            names[each] = parameter if value.dtype.name == each.dtype else f"wg.{each.dtype}({parameter})"
        lines = [f"{names[expr]} = {scalar(expr, names.__getitem__)}" for expr in body]
        text = "\n    ".join([f"def element({', '.join(parameters)}):", *lines, f"return {names[root]}"])
        formula = Formula.calling("element", len(operands), text)
        return self.program.map(formula, values, BY_NAME[root.dtype], may_approximate(body))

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
            return self.program.view(self.array(View(storage, (storage.size,), (1,))), [self.value(address)]), 0
        return self.strided(storage, address, spans), spans

    def strided(self, storage: Storage, address: Index, spans: int) -> str:
        """An access through a view that has an axis for each atom of the address."""
        indices = [self.span(atom.detail[0]) if atom.axes & spans else self.value(atom) for atom in address.args]
        shape = tuple(atom.high + 1 for atom in address.args)
        return self.program.view(self.array(View(storage, shape, address.detail[0], address.offset)), indices)

    def span(self, axis: Axis, end: _symbols.Expr | None = None) -> str:
        return self.program.span(self.axes[axis], self.starts[axis], end)

    def array(self, view: View) -> str:
        return self.arrays.setdefault(view, f"a{len(self.arrays)}")

    def spread(self, value: Value, axes: int) -> Value:
        return self.program.broadcast(value, self.tiled(axes))

    def padded(self, value: Value, kind: str) -> Value:
        """A value whose padding along the depth changes nothing in a reduction of this kind."""
        depth = self.domain.depth
        if self.domain.is_whole and depth & (depth - 1) == 0:
            return value
        fill = number(identity(kind, value.dtype.name))
        return self.program.pad(self.span(Axis.DEPTH, self.size(Axis.DEPTH)), value, fill)

    def terms(self, reduction: Expr) -> Value:
        return self.padded(self.spread(self.value(reduction.args[0]), Axis.DEPTH), reduction.detail)

    def run(self, each: Pass) -> None:
        if self.domain.is_whole:
            for reduction in each.reductions:
                self.finish(reduction, self.terms(reduction))
            self.store(each.inside)
        elif each.reductions or each.inside:
            self.loop(each)
        self.store(each.after)

    def finish(self, total: Expr, terms: Value) -> None:
        is_summed = total.op == "dot"
        self.values[total] = terms if is_summed else self.program.reduce(total.detail, self.axes[Axis.DEPTH], terms)

    def loop(self, each: Pass) -> None:
        program = self.program
        self.compute(expr for expr in each.hoisted if expr.op != "constant" and expr.op != "variable")
        initial = [
            self.constant(identity("add", total.dtype), Axis.ROW | Axis.COLUMN)
            if total.op == "dot"
            else self.constant(identity(total.detail, total.dtype), total.axes | Axis.DEPTH)
            for total in each.reductions
        ]
        head = [
            *map(program.integer, [_symbols.as_expr(0), self.size(Axis.DEPTH)]),
            program.extent(self.axes[Axis.DEPTH]),
        ]
        outside = dict(self.values)
        with program.block() as body:
            counter, *carried = program.loop_parameters(initial)
            counter.is_natural, self.starts[Axis.DEPTH] = True, counter.expr
            following = list(map(self.step, each.reductions, carried))
            self.store(each.inside)
            program.give(following)
        self.values = outside
        for total, result in zip(each.reductions, program.loop(head, initial, [counter, *carried], body), strict=True):
            self.finish(total, result)

    def step(self, total: Expr, carried: Value) -> Value:
        """Adds this iteration's terms."""
        if total.op == "reduce":
            return self.program.map(Formula(COMBINED[total.detail]), [carried, self.terms(total)], carried.dtype)
        tiles = []
        for expr, axis in zip(total.args, (Axis.ROW, Axis.COLUMN), strict=True):
            expr = _operand(total, expr)
            self.compute([expr])
            value = self.spread(self.values[expr], axis | Axis.DEPTH)
            is_padded = expr.op == "load" and self.view(expr.detail, expr.args[0])[1] & Axis.DEPTH
            tiles.append(value if is_padded else self.padded(value, "add"))
        return self.program.mma(tiles[0], tiles[1], carried)

    def store(self, stores: list[Store]) -> None:
        for each in stores:
            self.compute([each.value])
            self.program.store(self.strided(each.storage, each.address, _TILED), self.values[each.value])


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
