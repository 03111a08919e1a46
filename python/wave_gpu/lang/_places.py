"""Where the present tile lies along each dimension, and what each symbol is worth there."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Final, NamedTuple

from .._dtypes import bool as boolean, i32, u64
from .._formulas import X, Y
from .._native import Axis, Formula, Index, Integer, Value
from ._constraints import AUTO
from ._doubts import NO_DOUBTS, Check, Doubts, merged, used_where
from ._graph import Node, node_for
from ._program import LEAST, MOST, Program
from ._schedule import LARGEST_TILE, Schedule
from ._signature import Signature
from ._symbols import DIVISIONS, WORKGROUPS, Expr, expr_of, floored, refuse_threads

TRUE: Final = Index(True)
_ONE: Final = Index(1)
_WIDEST: Final = -(1 << 63), (1 << 63) - 1
_DIVISOR: Final = X.require(X.differs(0), "integer division by zero")
_SIGNED: Final = X.require(X < 2**63, "{} is too large for an index", X)
_FITS: Final = X.require(X.equals(X.cast(i32)), "{} does not fit in i32, the other operand's type", X)


class Bound(NamedTuple):
    """A tile's first position along an axis, and the first that is padding."""

    axis: Axis
    start: Index
    end: Index


@dataclass
class Place:
    """A tile's position along one dimension."""

    dim: Expr
    axis: Axis | None
    """`None` for a tile of one element, whose values are then scalars."""
    start: Index
    step: Index | None
    """The size of a tile, or `None` if it is the axis's extent."""
    cap: Index | None = None
    """A position, short of the dimension's size, from which on the elements are padding."""
    covers: Index | None = None
    """A size whose tiles this is one of, so that it starts inside it, at a multiple of the extent."""
    is_ragged: bool = False
    """Whether a loop's `end` cuts it short."""


class Places:
    """Translates the graph's expressions into expressions of the program's values."""

    def __init__(self, program: Program, signature: Signature, schedule: Schedule) -> None:
        self._program, self._signature, self._schedule = program, signature, schedule
        self.values: dict[Node, Value | Integer] = {}
        self.doubts: dict[Node, Doubts] = {}
        self.set_symbols: dict[Expr, Integer] = {}
        self.counters: dict[Expr, Integer] = {}
        """In a while loop, the value of its dimension's symbol and of each `GET_ITER_ARG`."""
        self.inner: dict[Expr, Place] = {}
        self._outer: dict[Expr, Place] = {}
        self._loop_axes: dict[Expr, tuple[Axis | None, Index | None]] = {}
        self._groups: dict[Expr, Integer] = {}
        self._launch_sizes: dict[Expr, Index] = {}
        self._share_out()

    def integer(self, expr: Expr) -> Integer:
        """An expression of the graph, with values in place of its symbols and nodes."""
        return self.doubtful(expr)[0]

    def doubtful(self, expr: Expr, as_size: bool = False) -> tuple[Integer, Doubts]:
        """The same, with the checks that it awaits."""
        done: dict[Index, tuple[Integer, Doubts]] = {}
        hidden = self.set_symbols.keys() | (() if as_size else self.counters)
        for leaf in self._signature.reached(expr, hidden):
            given = self._signature.values.get(leaf, self._signature.sources.get(leaf))
            if leaf in self.counters and not as_size:
                done[leaf._index] = self.counters[leaf], NO_DOUBTS
            elif isinstance(given, Expr) and leaf not in self.set_symbols:
                done[leaf._index] = self._translated(given, done)
        return self._translated(expr, done)

    def _translated(self, expr: Expr, done: dict[Index, tuple[Integer, Doubts]]) -> tuple[Integer, Doubts]:
        whole = floored(expr)._index
        written = set(expr._index.parts()) if whole != expr._index else None
        for part in (each for each in whole.parts() if each not in done):
            if part.args:
                done[part] = self._operation(part, *map(list, zip(*map(done.__getitem__, part.args), strict=True)))
                if written is not None and part not in written:
                    done[part] = self._without_wrapping(part, done)
            elif part.number is None:
                leaf = expr_of(part)
                done[part] = self._of_node(node_for(leaf)) if leaf.op == "node" else (self._leaf(leaf), NO_DOUBTS)
            elif _WIDEST[0] <= part.number <= _WIDEST[1]:
                done[part] = Integer(part), NO_DOUBTS
            else:
                raise self._program.location.error(f"index arithmetic has 64 bits, too few for {part}")
        return done[whole]

    def _operation(self, index: Index, args: list[Integer], doubts: list[Doubts]) -> tuple[Integer, Doubts]:
        program, op = self._program, index.op
        if any(doubts[1:]) and (op == "select" or (op in ("&", "|") and index.is_condition)):
            holds = args[0].index if args[0].index.is_condition else program.apply("!=", args[0], 0).index
            conditions = [~holds] if op == "|" else [holds, ~holds]
            doubts[1:] = [used_where(program, *each) for each in zip(doubts[1:], conditions, strict=False)]
        if op in DIVISIONS and self._may_be_zero(args[1]):
            doubts.append(self._doubt(_DIVISOR, program.integer_value(args[1])))
        result = program.apply(op, *args)
        if op in ("select", "//", "%") and result.dtype is i32 and not all(arg.fits for arg in args):
            whole = [arg if arg.index.is_condition else program.cast(arg, None) for arg in args]
            if not (exact := program.apply(op, *whole)).fits:
                doubts.append(self._doubt(_FITS, program.wide(exact)))
        return result, merged(doubts)

    def _without_wrapping(self, part: Index, done: dict[Index, tuple[Integer, Doubts]]) -> tuple[Integer, Doubts]:
        """Checks a step toward a common denominator, which the kernel's author cannot see."""
        number, doubts = done[part]
        if part.op not in ("+", "-", "*") or number.bounds != _WIDEST:
            return number, doubts
        program = self._program
        operands = [program.wide(done[each][0]) for each in part.args]
        # A comparison reads every bit of a plain integer, so the compiler checks that it has them.
        call = program.function(X.apply(part.op, Y) < 0, operands, boolean, plain=[True, True])
        return number, merged([doubts, Doubts({Check(call, program.location): TRUE})])

    def _of_node(self, node: Node) -> tuple[Integer, Doubts]:
        found, doubts = self.values[node], self.doubts.get(node, NO_DOUBTS)
        if isinstance(found, Integer):
            return found, doubts
        if found.dtype is u64:
            doubts = merged([doubts, self._doubt(_SIGNED, found)])
        return self._program.integer_of(found, node.is_plain), doubts

    def _may_be_zero(self, number: Integer) -> bool:
        """The size of a dimension is not, in a tile that starts inside it."""
        sizes = [place.covers for place in (*self._outer.values(), *self.inner.values())]
        return number.bounds[0] <= 0 <= number.bounds[1] and number.index not in sizes

    def _doubt(self, formula: Formula, *values: Value) -> Doubts:
        return Doubts({Check(self._program.function(formula, values, values[0].dtype), self._program.location): TRUE})

    def _leaf(self, leaf: Expr) -> Integer:
        program = self._program
        match leaf.op:
            case "length":
                return Integer(program.length(*leaf.label), (0, MOST))
            case "parameter":
                return program.integer_of(program.scalars[leaf.label[0]], is_plain=True)
            case "workgroup" if leaf in self._groups:
                return self._groups[leaf]
            case "workgroup":
                raise program.location.error(f"{leaf} has no value here: it needs a WorkgroupConstraint on that axis")
            case "symbol" if leaf in self.set_symbols:
                return self.set_symbols[leaf]
            case "symbol":
                if self._signature.values.get(leaf) is AUTO:
                    raise program.location.error(f"{leaf} is AUTO, so it has no value yet", "use `wl.tile_size(dim)`")
                raise program.location.error(
                    f"{leaf} has no value",
                    "give it one in `subs`, make it a dimension of an argument, or `set_symbol` it",
                )
        refuse_threads(leaf, program.location)
        where = "a loop's condition" if leaf.op == "carried" else "an IndexMapping"
        raise program.location.error(f"{leaf} has a meaning only in {where}")

    def doubts_of(self, nodes: Iterable[Node]) -> Doubts:
        """The checks that some values await."""
        return merged(self.doubts.get(node, NO_DOUBTS) for node in nodes)

    def checked(self, expr: Expr) -> Integer:
        """An expression that is used here, so that its checks are made."""
        number, doubts = self.doubtful(expr)
        self.settle(doubts, ())
        return number

    def settle(self, doubts: Doubts, dims: Iterable[Expr], where: Index = TRUE) -> None:
        """Makes the checks that a value awaits, for its elements that are not padding along some dimensions."""
        program, location = self._program, self._program.location
        for check, is_used in self.unpadded(used_where(program, doubts, where), dims).items():
            program.location = check.location
            program.assert_on(check.call, is_used)
        program.location = location

    def unpadded(self, doubts: Doubts, dims: Iterable[Expr]) -> Doubts:
        """The same checks, but not for the padding along some dimensions."""
        dims = list(dims)
        return Doubts(
            {
                check: is_used
                & self.is_real([dim for dim in dims if dim not in check.gathered], check.axes(self._program, is_used))
                for check, is_used in doubts.items()
            }
        )

    def is_real(self, dims: Iterable[Expr], axes: Sequence[Axis]) -> Index:
        """Whether each element of a value with these axes stands for any that is not padding."""
        found = TRUE
        for place in (self.inner.get(dim) or self.outer(dim) for dim in dims):
            if place.axis in axes:
                found &= self.inside(place)
            # What a loop has carried along its own dimension has another axis, and no padding.
            elif all(axis.dim != place.dim for axis in axes) and not self._starts_inside(place):
                found &= place.start < self.limit(place)
        return found

    def _starts_inside(self, place: Place) -> bool:
        return place.covers is not None and place.covers == self.size(place.dim)

    def size(self, dim: Expr) -> Index:
        """A dimension's size at this point."""
        is_set = self.set_symbols and not self.set_symbols.keys().isdisjoint(self._signature.reached(dim))
        size = None if is_set else self.launch_size(dim)
        return self._program.saturated(self.doubtful(dim, as_size=True)[0]) if size is None else size

    def launch_size(self, dim: Expr) -> Index | None:
        """A dimension's size before any `set_symbol`, if it has one."""
        if dim not in self._launch_sizes and self._signature.is_known(dim):
            self._signature.require_whole(dim)
            size = self.integer(self._signature.resolve(dim))
            if not size.fits:
                self._signature.require(abs(dim) <= MOST, f"`{dim}` is a size, which can be at most {MOST}")
            self._launch_sizes[dim] = size.index
        return self._launch_sizes.get(dim)

    def _required_size(self, dim: Expr, role: str) -> Index:
        if (size := self.launch_size(dim)) is None:
            raise self._program.location.error(
                f"{dim} is {role}, so its size must be known at launch",
                "give it in `subs`, or make it a dimension of an argument",
            )
        return size

    def _axis(
        self, dim: Expr, size: Expr | None, is_pinned: bool, keep: bool = False
    ) -> tuple[Axis | None, Index | None]:
        """The axis for tiles of a size, and their step where that is not its extent."""
        whole, number = self.launch_size(dim), None if size is None else size.number
        if size is None or (number is None and not is_pinned):
            return self._program.axis(dim, whole), None
        if number is None:
            step = self._program.saturated(self.integer(size))
            return self._program.axis(dim, step, is_exact=True), step
        if number == 1 and not keep:
            return None, _ONE
        extent = 1 << (number - 1).bit_length()
        if not is_pinned:
            return self._program.axis(dim, whole, min(extent, LARGEST_TILE)), None
        return self._program.axis(dim, whole, min(extent, 1 << 31), is_exact=True), Index(number)

    def step(self, axis: Axis | None, step: Index | None) -> Index:
        """The distance between tiles."""
        if step is not None or axis is None:
            return _ONE if step is None else step
        return self._program.extent(axis)

    def step_of(self, axis: Axis | None, step: Index | None) -> Integer:
        """The same, with its bounds."""
        bounds = (1, (axis and axis.most) or LARGEST_TILE) if step is None else (LEAST, MOST)
        return Integer(self.step(axis, step), bounds)

    def _share_out(self) -> None:
        program, location = self._program, self._program.location
        splits = sorted(self._schedule.splits.values(), key=lambda split: split.group)
        # What only the first workgroup does must happen even if the dimension is empty.
        firsts = {group for groups in self._schedule.first_only.values() for group in groups}
        padded = {each.dim for each in splits if each.group in firsts and not self._signature.resolve(each.dim).number}
        shapes = {}
        for split in splits:
            program.location = split.location
            axis, step = shapes[split.dim] = self._axis(split.dim, split.size, split.is_exact)
            if split.is_primary:
                if split.count is None:
                    count = Index.apply(
                        "cdiv", self._required_size(split.dim, "split across workgroups"), self.step(axis, step)
                    )
                else:
                    count = self._required_size(split.count, "a number of workgroups")
                if split.dim in padded:
                    count = Index.apply("max", count, 1)
                self._groups[WORKGROUPS[split.group]] = Integer(
                    program.group(count), (0, max((count.number or MOST) - 1, 0))
                )
        for split in splits:
            program.location = split.location
            axis, step = shapes[split.dim]
            reordering = self._schedule.reorderings.get(split.group)
            is_regular = split.is_primary and reordering is None and split.offset is None and split.count is None
            number = self.checked(WORKGROUPS[split.group] if reordering is None else reordering)
            if split.offset is not None:
                start = self._program.saturated(self.checked(split.offset))
            elif is_regular:
                start = number.index * self.step(axis, step)
            else:
                start = self._program.saturated(self._program.apply("*", number, self.step_of(axis, step)))
            self._outer[split.dim] = self.place(split.dim, axis, program.integer(start), step, is_regular)
            if split.dim in padded:
                self._outer[split.dim].covers = None
        program.location = location

    def place(self, dim: Expr, axis: Axis | None, start: Value, step: Index | None, is_regular: bool) -> Place:
        """The place of a tile. A regular one is among those that cover the dimension from 0."""
        if is_regular:
            self._program.natural(start)
        if axis and step is not None and (axis.most is None or step.number != axis.most):
            return Place(dim, axis, start.index, step, cap=start.index + step)
        if is_regular and axis:
            self._program.aligned(start, axis)
        return Place(dim, axis, start.index, step, covers=self.size(dim) if is_regular else None)

    def outer(self, dim: Expr) -> Place:
        """The workgroup's part of a dimension."""
        if dim not in self._outer:
            size = self.launch_size(dim)
            axis = None if size is not None and size.number == 1 else self._program.axis(dim, size, is_exact=True)
            self._outer[dim] = Place(dim, axis, Index(0), None, covers=None if axis else size)
        return self._outer[dim]

    def __getitem__(self, dim: Expr) -> Place:
        """The place of the present tile, which is about to be given its axis."""
        place = self.inner.get(dim) or self.outer(dim)
        if place.axis is None:
            return place
        if (place.axis.most or 0) > LARGEST_TILE:
            raise self._program.location.error(
                f"a tile has at most {LARGEST_TILE} elements along {dim}", "give it a smaller tile size"
            )
        if place.axis.is_whole and place.cap is None:
            self._required_size(dim, "held whole")
            fits = dim <= LARGEST_TILE
            advice = f"go along it with `wl.iterate({dim})`"
            complaint = f"a workgroup holds all of {dim}, which can then be at most {LARGEST_TILE}"
            where = self._program.location
            if self._signature.resolve(fits).number == 0:
                raise where.error(complaint, advice)
            self._signature.require(fits, f"{complaint} ({where.file_name}:{where.line}): {advice}")
        return place

    def loop_axis(self, dim: Expr) -> tuple[Axis | None, Index | None]:
        """The axis that all the loops along a dimension share, and their step."""
        if dim not in self._loop_axes:
            tiling = self._schedule.tilings[dim]
            self._loop_axes[dim] = self._axis(dim, tiling.size, tiling.is_pinned, keep=tiling.is_carried)
        return self._loop_axes[dim]

    def tile_size(self, dim: Expr) -> Integer:
        if dim in self._schedule.tilings:
            return self.step_of(*self.loop_axis(dim))
        return self.step_of(self[dim].axis, self[dim].step)

    @contextmanager
    def scope(self) -> Iterator[None]:
        """Forgets, at its end, the loops and the symbols of a body."""
        before = dict(self.inner), dict(self.set_symbols), dict(self.counters)
        yield
        self.inner, self.set_symbols, self.counters = before

    def axes(self, dims: tuple[Expr, ...]) -> list[Axis]:
        return [axis for dim in dims if (axis := self[dim].axis)]

    def position(self, place: Place) -> Index:
        """Each element's position."""
        if place.axis is None:
            return place.start
        return place.start + self._program.coordinate(place.axis)

    def bounded(self, place: Place, position: Index) -> Integer:
        """The start of a tile or a position in it, with its bounds."""
        size = 0 if place.start.number == 0 else None if place.covers is None else place.covers.number
        most = MOST - 1 if size is None else min(size + LARGEST_TILE, MOST - 1)
        return Integer(position, (0 if self._program.is_natural(place.start) else LEAST, most))

    def limit(self, place: Place) -> Index:
        """The first position that is padding."""
        size = self.size(place.dim)
        return size if place.cap is None else Index.apply("min", place.cap, size)

    def is_full(self, place: Place) -> bool:
        """Whether the tile is known to have no padding."""
        if place.cap is not None or place.covers is None or not self._starts_inside(place):
            return False
        return place.axis is None or bool(place.axis.most and place.covers.remainder(place.axis.most).number == 0)

    def inside(self, place: Place) -> Index:
        """Whether each element is not padding."""
        return TRUE if self.is_full(place) else self.position(place) < self.limit(place)

    def bound(self, place: Place) -> Bound:
        assert place.axis is not None
        return Bound(place.axis, place.start, self.limit(place))
