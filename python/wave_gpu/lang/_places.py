"""Where the present tile lies along each dimension, and what each symbol is worth there."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Final

from .._dtypes import DType, i32, u64
from ._constraints import AUTO
from ._doubts import Check, Doubts, merged, used_where
from ._formulas import Element, Formula
from ._graph import Node
from ._integers import LEAST, MOST, Arithmetic, Integer
from ._program import Program
from ._schedule import LARGEST_TILE, Schedule, Split
from ._signature import Signature
from ._symbols import DIVISIONS, ONE, WORKGROUPS, Expr, as_expr, build, floored
from ._values import Axis, Bound, Value, is_natural

_DIVISOR: Final = Formula.calling("f", 1, 'def f(x):\n    assert x != 0, "integer division by zero"\n    return x')
_SIGNED: Final = Formula.calling(
    "f", 1, 'def f(x):\n    assert x < 2**63, f"{x} is too large for an index"\n    return x'
)
_FITS: Final = Formula.calling(
    "f", 1, 'def f(x):\n    assert x == wg.i32(x), f"{x} does not fit in i32, the other operand\'s type"\n    return x'
)


@dataclass
class Place:
    """A tile's position along one dimension."""

    dim: Expr
    axis: Axis | None
    """`None` for a tile of one element, whose values are then scalars."""
    start: Expr
    step: Expr | None
    """The size of a tile, or `None` if it is the axis's extent."""
    cap: Expr | None = None
    """A position, short of the dimension's size, from which on the elements are padding."""
    covers: Expr | None = None
    """A size whose tiles this is one of, so that it starts inside it, at a multiple of the extent."""


class Places:
    """Translates the graph's expressions into expressions of the program's values."""

    def __init__(self, program: Program, signature: Signature, schedule: Schedule) -> None:
        self._program, self._signature, self._schedule = program, signature, schedule
        self.arithmetic = Arithmetic(program)
        self.values: dict[Node, Value | Integer] = {}
        self.doubts: dict[Node, Doubts] = {}
        self.set_symbols: dict[Expr, Integer] = {}
        self.counters: dict[Expr, Integer] = {}
        """In a while loop, the value of its dimension's symbol and of each `GET_ITER_ARG`."""
        self.inner: dict[Expr, Place] = {}
        self._outer: dict[Expr, Place] = {}
        self._loop_axes: dict[Expr, tuple[Axis | None, Expr | None]] = {}
        self._groups: dict[Expr, Integer] = {}
        self._launch_sizes: dict[Expr, Expr] = {}
        self._share_out()

    def integer(self, expr: Expr) -> Integer:
        """An expression of the graph, with values in place of its symbols and nodes."""
        return self.doubtful(expr)[0]

    def doubtful(self, expr: Expr, as_size: bool = False) -> tuple[Integer, Doubts]:
        """The same, with the checks that it awaits."""
        return self._translated(floored(expr), as_size)

    def _translated(self, expr: Expr, as_size: bool) -> tuple[Integer, Doubts]:
        program, op = self._program, expr.op
        if expr.number is not None:
            if not -(1 << 63) <= expr.number < 1 << 63:
                raise program.location.error(f"index arithmetic has 64 bits, too few for {expr.number}")
            return Integer.constant(expr.number), {}
        if op == "node":
            return self._of_node(expr.payload)
        if expr in self.counters and not as_size:
            return self.counters[expr], {}
        given = self._signature.values.get(expr, self._signature.sources.get(expr))
        if isinstance(given, Expr) and expr not in self.set_symbols:
            return self.doubtful(given, as_size)
        if not expr.args:
            return self._leaf(expr), {}
        args, doubts = map(list, zip(*(self._translated(arg, as_size) for arg in expr.args), strict=True))
        if any(doubts[1:]) and (op == "select" or (op in ("&", "|") and expr.is_condition)):
            holds = args[0].expr if args[0].expr.is_condition else self.arithmetic.apply("!=", args[0], 0).expr
            conditions = [~holds] if op == "|" else [holds, ~holds]
            doubts[1:] = [used_where(program, *each) for each in zip(doubts[1:], conditions, strict=False)]
        if op in DIVISIONS and self._may_be_zero(args[1]):
            doubts.append(self._doubt(_DIVISOR, self.arithmetic.value(args[1])))
        result = self.arithmetic.apply(op, *args)
        if op in ("select", "//", "%") and result.dtype is i32 and not all(arg.fits for arg in args):
            whole = [arg if arg.expr.is_condition else self.arithmetic.cast(arg, None) for arg in args]
            if not (exact := self.arithmetic.apply(op, *whole)).fits:
                doubts.append(self._doubt(_FITS, self.arithmetic.wide(exact)))
        return result, merged(program, doubts)

    def _of_node(self, node: Node) -> tuple[Integer, Doubts]:
        found, doubts = self.values[node], self.doubts.get(node, {})
        if isinstance(found, Integer):
            return found, doubts
        if found.dtype is u64:
            doubts = doubts | self._doubt(_SIGNED, found)
        return self.arithmetic.of(found, node.is_plain), doubts

    def _may_be_zero(self, number: Integer) -> bool:
        """The size of a dimension is not, in a tile that starts inside it."""
        sizes = [place.covers for place in (*self._outer.values(), *self.inner.values())]
        return number.low <= 0 <= number.high and not any(size is not None and size == number.expr for size in sizes)

    def _doubt(self, formula: Formula, value: Value) -> Doubts:
        function, _ = self._program.function(formula, [Element(value.dtype)], value.dtype)
        return {Check(function, (value,), self._program.location): as_expr(True)}

    def _leaf(self, leaf: Expr) -> Integer:
        program = self._program
        match leaf.op:
            case "length":
                return Integer(program.length(*leaf.payload).expr, 0, MOST)
            case "parameter":
                return self.arithmetic.of(self.parameter(leaf.payload), is_plain=True)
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
        where = "a loop's condition" if leaf.op == "carried" else "an IndexMapping"
        name = f"GET_ITER_ARG({leaf})" if leaf.op == "carried" else leaf
        raise program.location.error(f"{name} has a meaning only in {where}")

    def doubts_of(self, nodes: Iterable[Node]) -> Doubts:
        """The checks that some values await."""
        return merged(self._program, (self.doubts.get(node, {}) for node in nodes))

    def checked(self, expr: Expr) -> Integer:
        """An expression that is used here, so that its checks are made."""
        number, doubts = self.doubtful(expr)
        self.settle(doubts, ())
        return number

    def settle(self, doubts: Doubts, dims: Iterable[Expr], where: Expr | None = None) -> None:
        """Makes the checks that a value awaits, for its elements that are not padding along some dimensions."""
        program, location = self._program, self._program.location
        for check, is_used in self.unpadded(
            doubts if where is None else used_where(program, doubts, where), dims
        ).items():
            program.location = check.location
            program.assert_on(check.function, is_used, check.operands)
        program.location = location

    def unpadded(self, doubts: Doubts, dims: Iterable[Expr]) -> Doubts:
        """The same checks, but not for the padding along some dimensions."""
        dims = list(dims)
        return {
            check: is_used & self.is_real([dim for dim in dims if dim not in check.gathered], check.axes(is_used))
            for check, is_used in doubts.items()
        }

    def is_real(self, dims: Iterable[Expr], axes: Sequence[Axis]) -> Expr:
        """Whether each element of a value with these axes stands for any that is not padding."""
        found = as_expr(True)
        for place in (self.inner.get(dim) or self.outer(dim) for dim in dims):
            if place.axis in axes:
                found &= self.inside(place)
            # What a loop has carried along its own dimension has another axis, and no padding.
            elif all(axis.dim != place.dim for axis in axes) and not self._starts_inside(place):
                found &= build("<", place.start, self.limit(place))
        return found

    def _starts_inside(self, place: Place) -> bool:
        return place.covers is not None and bool(place.covers == self.size(place.dim))

    def parameter(self, name: str) -> Value:
        """A scalar argument."""
        annotation = self._signature.parameters[name]
        dtype = annotation if isinstance(annotation, DType) else annotation.dtype
        return self._program.parameter(name, dtype)

    def size(self, dim: Expr) -> Expr:
        """A dimension's size at this point."""
        size = None if self._is_set(dim) else self.launch_size(dim)
        return self.arithmetic.saturated(self.doubtful(dim, as_size=True)[0]) if size is None else size

    def _is_set(self, expr: Expr) -> bool:
        given = [self._signature.values.get(leaf) for leaf in expr.leaves()]
        is_own = any(leaf in self.set_symbols for leaf in expr.leaves())
        return is_own or any(isinstance(each, Expr) and self._is_set(each) for each in given)

    def launch_size(self, dim: Expr) -> Expr | None:
        """A dimension's size before any `set_symbol`, if it has one."""
        if dim not in self._launch_sizes and self._signature.is_known(dim):
            self._signature.require_whole(dim)
            size = self.integer(self._signature.resolve(dim))
            if not size.fits:
                self._signature.require(abs(dim) <= MOST, f"`{dim}` is a size, which can be at most {MOST}")
            self._launch_sizes[dim] = size.expr
        return self._launch_sizes.get(dim)

    def _required_size(self, dim: Expr, role: str) -> Expr:
        if (size := self.launch_size(dim)) is None:
            raise self._program.location.error(
                f"{dim} is {role}, so its size must be known at launch",
                "give it in `subs`, or make it a dimension of an argument",
            )
        return size

    def _axis(
        self, dim: Expr, size: Expr | None, is_pinned: bool, keep: bool = False
    ) -> tuple[Axis | None, Expr | None]:
        """The axis for tiles of a size, and their step where that is not its extent."""
        whole, number = self.launch_size(dim), None if size is None else size.number
        if size is None or (number is None and not is_pinned):
            return Axis(dim, whole, "auto"), None
        if number is None:
            step = self.arithmetic.saturated(self.integer(size))
            return Axis(dim, step, "whole"), step
        if number == 1 and not keep:
            return None, ONE
        extent = 1 << (number - 1).bit_length()
        if not is_pinned:
            return Axis(dim, whole, f"prefer {min(extent, LARGEST_TILE)}", min(extent, LARGEST_TILE)), None
        return Axis(dim, whole, str(extent), extent), size

    def step(self, axis: Axis | None, step: Expr | None) -> Expr:
        """The distance between tiles."""
        if step is not None or axis is None:
            return ONE if step is None else step
        return self._program.extent(axis).expr

    def step_of(self, axis: Axis | None, step: Expr | None) -> Integer:
        """The same, with its bounds."""
        found = self.step(axis, step)
        if found.number is not None:
            return Integer.constant(found.number)
        return Integer(found, 1, (axis and axis.most) or LARGEST_TILE) if step is None else Integer(found, LEAST, MOST)

    def _share_out(self) -> None:
        program, location = self._program, self._program.location
        splits = sorted(self._schedule.splits.values(), key=lambda split: split.group)
        # What only the first workgroup does must happen even if the dimension is empty.
        firsts = {group for groups in self._schedule.first_only.values() for group in groups}
        padded = {each.dim for each in splits if each.group in firsts and not self._signature.resolve(each.dim).number}
        shapes = {}
        for split in splits:
            program.location = split.location
            axis, step = shapes[split.dim] = self._axis(split.dim, split.size, self._is_exact(split))
            if split.is_primary:
                if split.count is None:
                    count = build(
                        "cdiv", self._required_size(split.dim, "split across workgroups"), self.step(axis, step)
                    )
                else:
                    count = self._required_size(split.count, "a number of workgroups")
                if split.dim in padded:
                    count = build("max", count, 1)
                self._groups[WORKGROUPS[split.group]] = Integer(
                    program.group(count).expr, 0, max((count.number or MOST) - 1, 0)
                )
        for split in splits:
            program.location = split.location
            axis, step = shapes[split.dim]
            reordering = self._schedule.reorderings.get(split.group)
            is_regular = split.is_primary and reordering is None and split.offset is None and split.count is None
            number = self.checked(WORKGROUPS[split.group] if reordering is None else reordering)
            if split.offset is not None:
                start = self.arithmetic.saturated(self.checked(split.offset))
            elif is_regular:
                start = number.expr * self.step(axis, step)
            else:
                start = self.arithmetic.saturated(self.arithmetic.apply("*", number, self.step_of(axis, step)))
            self._outer[split.dim] = self.place(split.dim, axis, program.integer(start), step, is_regular)
            if split.dim in padded:
                self._outer[split.dim].covers = None
        program.location = location

    def _is_exact(self, split: Split) -> bool:
        # No tile has the axis of a part that a loop then goes along, so the loader has no reason to choose well.
        return split.is_pinned or split.dim in self._schedule.tilings

    def place(self, dim: Expr, axis: Axis | None, start: Value, step: Expr | None, is_regular: bool) -> Place:
        """The place of a tile. A regular one is among those that cover the dimension from 0."""
        start.is_natural |= is_regular
        if axis and step is not None and (axis.most is None or step.number != axis.most):
            return Place(dim, axis, start.expr, step, cap=start.expr + step)
        if is_regular and axis:
            start.aligned_to = axis
        return Place(dim, axis, start.expr, step, covers=self.size(dim) if is_regular else None)

    def outer(self, dim: Expr) -> Place:
        """The workgroup's part of a dimension."""
        if dim not in self._outer:
            size = self.launch_size(dim)
            axis = None if size is not None and size.number == 1 else Axis(dim, size, "whole")
            self._outer[dim] = Place(dim, axis, as_expr(0), None, covers=None if axis else size)
        return self._outer[dim]

    def __getitem__(self, dim: Expr) -> Place:
        """The place of the present tile, which is about to be given its axis."""
        place = self.inner.get(dim) or self.outer(dim)
        if place.axis is None:
            return place
        if (place.axis.most or 0) > LARGEST_TILE:
            raise self._program.location.error(f"a tile has at most {LARGEST_TILE} elements along {dim}")
        if place.axis.extent == "whole" and place.cap is None:
            self._required_size(dim, "held whole")
            fits = dim <= LARGEST_TILE
            advice = f"go along it with `wl.iterate({dim})`"
            complaint = f"a workgroup holds all of {dim}, which can then be at most {LARGEST_TILE}"
            where = self._program.location
            if self._signature.resolve(fits).number == 0:
                raise where.error(complaint, advice)
            self._signature.require(fits, f"{complaint} ({where.file_name}:{where.line}): {advice}")
        return place

    def loop_axis(self, dim: Expr) -> tuple[Axis | None, Expr | None]:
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

    def position(self, place: Place) -> Expr:
        """Each element's position."""
        if place.axis is None:
            return place.start
        return build("+", place.start, self._program.coordinate(place.axis).expr)

    def bounded(self, place: Place, position: Expr) -> Integer:
        """The start of a tile or a position in it, with its bounds."""
        if position.number is not None:
            return Integer.constant(position.number)
        size = 0 if place.start.number == 0 else None if place.covers is None else place.covers.number
        most = MOST - 1 if size is None else min(size + LARGEST_TILE, MOST - 1)
        return Integer(position, 0 if is_natural(place.start) else LEAST, most)

    def limit(self, place: Place) -> Expr:
        """The first position that is padding."""
        size = self.size(place.dim)
        return size if place.cap is None else build("min", place.cap, size)

    def is_full(self, place: Place) -> bool:
        """Whether the tile is known to have no padding."""
        if place.cap is not None or place.covers is None or not self._starts_inside(place):
            return False
        return place.axis is None or bool(place.axis.most and (place.covers % place.axis.most).number == 0)

    def inside(self, place: Place) -> Expr:
        """Whether each element is not padding."""
        return as_expr(True) if self.is_full(place) else build("<", self.position(place), self.limit(place))

    def bound(self, place: Place) -> Bound:
        assert place.axis is not None
        return Bound(place.axis, place.start, self.limit(place))
