"""Makes a reduction or a matrix product a tile program.

An address that is a multiple of a tile's axis becomes a span of a strided view, which a backend can load in vectors or
copy in bulk. Any other is a gather.
"""

from collections.abc import Iterable, Iterator

from ... import _native
from ..._formulas import X, Y
from ..._module import Module
from ..._native import Formula, Span, TileBuilder, Value
from .expr import FLOAT8, FLOATS, Axis, Expr, Index, argument, cast, identity, make, walk
from .plan import COMBINED, Launch, Pass, Store, kernel_name, may_approximate, only_kernel, passes, scalar, stores_of
from .schedule import Kernel
from .sizes import Varying, index_of, size_of
from .tensors import Domain, Storage, View

_NAMES = {Axis.ROW: "M", Axis.COLUMN: "N", Axis.DEPTH: "K"}
_TILED = int(Axis.ROW | Axis.COLUMN | Axis.DEPTH)
_MOST_VIEWS = 40
_MOST_RANK = 8


def build_tiles(kernel: Kernel, reproducible: bool, fast_math: bool) -> Launch:
    program, stores = TileBuilder(kernel_name(kernel)), stores_of(kernel)
    tiles = _Tiles(program, kernel.domain, stores, reproducible, fast_math)
    for each in passes(stores):
        tiles.run(each)
    # A reproducible reduction that has a loop is exact, and may be split in any way.
    module = Module(program.finish(reproducible, split=kernel.domain.style == "reduction"))
    return Launch(only_kernel(module), tiles.arguments)


def _is_scalar_code(expr: Expr) -> bool:
    """Whether a function computes it. Index arithmetic stays in sight of the backend's analyses."""
    return expr.op in ("call", "rough")


def _operand(dot: Expr, expr: Expr) -> Expr:
    """An operand of a matrix product, in the type that it has in memory."""
    own = (dot.detail, *(FLOAT8 if dot.detail in FLOAT8 else ()))
    return expr if expr.op == "load" and expr.detail.dtype in own else cast(expr, dot.detail)


class _Tiles:
    def __init__(
        self, program: TileBuilder, domain: Domain, stores: list[Store], reproducible: bool, fast_math: bool
    ) -> None:
        self.program, self.domain, self.reproducible, self.fast_math = program, domain, reproducible, fast_math
        self.arrays: dict[View, str] = {}
        self.scalars: dict[Expr, Value] = {}
        self.arguments: list[View | Varying] = []
        self.values: dict[Expr, Value] = {}
        """A load's value has the type of its memory, not of the expression."""
        self.owners = _owners([each.value for each in stores])
        self.axes: dict[int, _native.Axis] = {}
        self.starts = {int(Axis.DEPTH): _native.Index(0)}
        if domain.batch > 1:
            self.starts[Axis.BATCH] = program.group(self.size(Axis.BATCH))
        for axis, letter in _NAMES.items():
            if domain.size(axis) > 1:
                size = self.size(axis)
                self.axes[axis] = program.axis(letter, size, is_exact=axis == Axis.DEPTH and domain.is_whole)
                if axis != Axis.DEPTH:
                    self.starts[axis] = program.share_out(self.axes[axis], size)

    def size(self, axis: Axis) -> _native.Index:
        size = index_of(self.domain.size(axis))
        if size.number is not None:
            return size
        self.program.natural(value := self.index(size))
        return value.index

    def tiled(self, axes: int) -> list[_native.Axis]:
        return [tiled for axis, tiled in self.axes.items() if axes & axis]

    def constant(self, expr: Expr, axes: int = 0) -> Value:
        return self.program.constant(expr.detail.number, expr.dtype, self.tiled(axes))

    def value(self, root: Expr) -> Value:
        """The tile that holds an expression, in the expression's own type."""
        if root.op == "load" and root.detail.dtype != root.dtype:
            root = make("call", root.dtype, (root,), X)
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
        self.values[expr] = self.program.load(self.view(expr.detail, expr.args[0])[0])
        return True

    def define(self, expr: Expr) -> Value:
        if expr.op == "constant":
            return self.constant(expr)
        if expr.op == "argument":
            if expr not in self.scalars:
                self.scalars[expr] = self.program.scalar(f"n{len(self.scalars)}", expr.dtype)
                self.arguments.append(expr.detail)
            return self.scalars[expr]
        if expr.op == "scan":
            return self.program.scan(self.axes[Axis.DEPTH], self.spread(self.value(expr.args[0]), expr.axes))
        return self.index(expr.detail) if isinstance(expr, Index) else self.mapped(expr)

    def index(self, index: _native.Index) -> Value:
        program, positions = self.program, {each: self.position(each) for each in index.symbols()}
        # Values have no bounds to show this.
        for operand in (each for part in index.parts() if part.op in ("//", "%") for each in part.args):
            if operand.is_natural() and operand.number is None:
                program.natural(program.integer(operand.substitute(positions)))
        return program.integer(index.substitute(positions))

    def position(self, symbol: _native.Index) -> _native.Index:
        if not (axis := symbol.tags):
            return self.define(argument(symbol)).index
        return self.program.coordinate(self.axes[axis]) + self.starts[axis] if axis in self.axes else self.starts[axis]

    def mapped(self, root: Expr) -> Value:
        def is_outside(expr: Expr) -> bool:
            return expr is not root and (expr in self.values or self.owners.get(expr, expr) is expr)

        body = walk([root], lambda each: each.op == "constant" or is_outside(each))
        inside, used = set(body), dict.fromkeys(each for expr in body for each in expr.args)
        operands = [each for each in used if each not in inside and each.op != "constant"]
        self.compute(operands)
        formulas = {each: Formula.operand(position).cast(each.dtype) for position, each in enumerate(operands)}
        for expr in body:
            formulas[expr] = scalar(expr, formulas.__getitem__)
        return self.map(formulas[root], [self.values[each] for each in operands], root.dtype, may_approximate(body))

    def map(self, formula: Formula, operands: list[Value], dtype: str, is_rough: bool = False) -> Value:
        fast_math = self.fast_math or is_rough
        return self.program.call(self.program.prepare(formula, operands, dtype, checks=False, fast_math=fast_math))

    def view(self, storage: Storage, address: Expr) -> tuple[_native.View, int]:
        """An access, and the axes along which it ends where the domain does."""
        assert isinstance(address, Index)
        (terms, offset), spans = address.terms, 0
        for term, _ in terms:
            if term.op == "variable" and not any(term.tags & other.tags for other, _ in terms if other != term):
                spans |= term.tags & _TILED
        is_strided = all(stride > 0 and term.is_natural() for term, stride in terms) and offset >= 0
        fits = address.high < storage.size and len(terms) <= _MOST_RANK
        is_crowded = len(self.arrays) >= _MOST_VIEWS and storage.size > 1
        if not (is_strided and fits and (spans or not address.axes & _TILED)) or is_crowded:
            return self.program.view(self.array(View(storage, (storage.size,), (1,))), [self.value(address)]), 0
        return self.strided(storage, address, spans), spans

    def strided(self, storage: Storage, address: Index, spans: int) -> _native.View:
        """An access through a view that has an axis for each term of the address."""
        terms, offset = address.terms
        positions = [self.span(term.tags) if term.tags & spans else self.index(term) for term, _ in terms]
        shape, strides = tuple(size_of(term.limits()[1]) + 1 for term, _ in terms), tuple(stride for _, stride in terms)
        return self.program.view(self.array(View(storage, shape, strides, offset)), positions)

    def span(self, axis: int, end: _native.Index | None = None) -> Span:
        return self.program.span(self.axes[axis], self.starts[axis], end)

    def array(self, view: View) -> str:
        if view not in self.arrays:
            self.arrays[view] = f"a{len(self.arrays)}"
            self.program.array(self.arrays[view], view.dtype, view.rank)
            self.arguments.append(view)
        return self.arrays[view]

    def spread(self, value: Value, axes: int) -> Value:
        return self.program.broadcast(value, self.tiled(axes))

    def padded(self, value: Value, kind: str) -> Value:
        """A value whose padding along the depth changes nothing in a reduction of this kind."""
        depth = self.domain.depth
        if self.domain.is_whole and isinstance(depth, int) and depth & (depth - 1) == 0:
            return value
        return self.program.pad(
            self.span(Axis.DEPTH, self.size(Axis.DEPTH)), value, identity(kind, value.dtype.name).detail.number
        )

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
        program, depth, is_summed = self.program, self.axes[Axis.DEPTH], total.op == "dot"
        if self.reproducible and total.dtype in FLOATS and (is_summed or total.detail == "add"):
            if not is_summed:
                (terms,) = program.end_combining(
                    depth, False, [self.map(X + Y, program.begin_combining([terms]), total.dtype)]
                )
            # Padding would turn -0 into 0.
            self.values[total] = self.map(X + 0.0, [terms], total.dtype)
        else:
            self.values[total] = terms if is_summed else program.reduce(total.detail, depth, terms)

    def loop(self, each: Pass) -> None:
        program = self.program
        self.compute(expr for expr in each.hoisted if expr.op != "constant")
        for address in (expr for expr in each.varying if isinstance(expr, Index)):
            for term in _steady_terms(address.detail):
                self.index(term)
        initial = [
            self.constant(identity("add", total.dtype), Axis.ROW | Axis.COLUMN)
            if total.op == "dot"
            else self.constant(identity(total.detail, total.dtype), total.axes | Axis.DEPTH)
            for total in each.reductions
        ]
        outside = dict(self.values)
        counter, carried = program.begin_loop(
            [0, self.size(Axis.DEPTH), program.extent(self.axes[Axis.DEPTH])], initial
        )
        self.starts[Axis.DEPTH] = counter.index
        following = list(map(self.step, each.reductions, carried))
        self.store(each.inside)
        self.values = outside
        for total, result in zip(each.reductions, program.end_loop(following), strict=True):
            self.finish(total, result)

    def step(self, total: Expr, carried: Value) -> Value:
        """Adds this iteration's terms."""
        if total.op == "reduce":
            return self.map(COMBINED[total.detail], [carried, self.terms(total)], total.dtype)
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
            value = self.value(each.value)
            self.program.store(self.strided(each.storage, each.address, _TILED), value)


def _steady_terms(index: _native.Index) -> Iterator[_native.Index]:
    """The digits and bounds in an index that are the same all along the depth."""
    pending, seen = [index], {index}
    while pending:
        for term, _ in pending.pop().terms()[0]:
            if term.tags & Axis.DEPTH:
                pending += [each for each in term.args if each not in seen]
                seen.update(term.args)
            elif term.args:
                yield term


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
