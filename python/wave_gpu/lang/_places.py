"""Where the present tile lies along each dimension, and what each symbol is worth there."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from .._dtypes import DType, i32
from ._constraints import AUTO
from ._formulas import Formula
from ._graph import Node
from ._program import Program
from ._schedule import LARGEST_TILE, Schedule, Split
from ._signature import Requirement, Signature
from ._symbols import ONE, WORKGROUPS, Expr, as_expr, build, terms, total
from ._values import Axis, Bound, Value, is_natural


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
        self.values: dict[Node, Value | Expr] = {}
        self.set_symbols: dict[Expr, Expr] = {}
        self.counters: dict[Expr, Expr] = {}
        """In a while loop, the value of its dimension's symbol and of each `GET_ITER_ARG`."""
        self.inner: dict[Expr, Place] = {}
        self._outer: dict[Expr, Place] = {}
        self._loop_axes: dict[Expr, tuple[Axis | None, Expr | None]] = {}
        self._groups: dict[Expr, Expr] = {}
        self._share_out()

    def lower(self, expr: Expr, as_size: bool = False) -> Expr:
        """An expression of the graph, with values in place of its symbols and nodes."""
        if expr.op == "number":
            return expr
        if not expr.args:
            return self.counters[expr] if expr in self.counters and not as_size else self._leaf(expr, as_size)
        args = [self.lower(arg, as_size) for arg in expr.args]
        op = "%" if expr.op == "rem" and all(map(is_natural, args)) else expr.op
        if op in ("/", "//", "%") and (divisor := args[1].number) is not None:
            return _divided(op, args[0], divisor)
        return build(op, *args)

    def _leaf(self, leaf: Expr, as_size: bool) -> Expr:
        program = self._program
        match leaf.op:
            case "node":
                value = self.values[leaf.payload]
                return value if isinstance(value, Expr) else value.expr
            case "length":
                return program.length(*leaf.payload).expr
            case "parameter":
                value = self.parameter(leaf.payload)
                return (value if value.dtype is i32 else program.map(Formula("wg.i32({0})"), [value], i32)).expr
            case "workgroup" if leaf in self._groups:
                return self._groups[leaf]
            case "workgroup":
                raise program.location.error(f"{leaf} has no value here: it needs a WorkgroupConstraint on that axis")
            case "symbol" if leaf in self.set_symbols:
                return self.set_symbols[leaf]
            case "symbol":
                given: Any = self._signature.values.get(leaf, self._signature.sources.get(leaf))
                if isinstance(given, Expr):
                    return self.lower(given, as_size)
                if given is AUTO:
                    raise program.location.error(f"{leaf} is AUTO, so it has no value yet", "use `wl.tile_size(dim)`")
                raise program.location.error(
                    f"{leaf} has no value",
                    "give it one in `subs`, make it a dimension of an argument, or `set_symbol` it",
                )
        where = "a loop's condition" if leaf.op == "carried" else "an IndexMapping"
        name = f"GET_ITER_ARG({leaf})" if leaf.op == "carried" else leaf
        raise program.location.error(f"{name} has a meaning only in {where}")

    def parameter(self, name: str) -> Value:
        """A scalar argument."""
        annotation = self._signature.parameters[name]
        dtype = annotation if isinstance(annotation, DType) else annotation.dtype
        return self._program.parameter(name, dtype)

    def size(self, dim: Expr) -> Expr:
        """A dimension's size at this point."""
        return self.lower(dim, as_size=True)

    def launch_size(self, dim: Expr) -> Expr | None:
        """A dimension's size before any `set_symbol`, if it has one."""
        resolved = self._signature.resolve(dim)
        return (
            None if any(leaf.op not in ("length", "parameter") for leaf in resolved.leaves()) else self.lower(resolved)
        )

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
            return Axis(dim, self.lower(size), "whole"), self.lower(size)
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
                self._groups[WORKGROUPS[split.group]] = program.group(count).expr
        for split in splits:
            program.location = split.location
            axis, step = shapes[split.dim]
            reordering = self._schedule.reorderings.get(split.group)
            group_id = self.lower(WORKGROUPS[split.group] if reordering is None else reordering)
            start = group_id * self.step(axis, step) if split.offset is None else self.lower(split.offset)
            is_regular = split.is_primary and reordering is None and split.offset is None and split.count is None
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
            where, requirements = self._program.location, self._signature.requirements
            if self._signature.resolve(fits).number == 0:
                raise where.error(complaint, advice)
            if not any(each.condition == fits for each in requirements):
                requirements.append(Requirement(fits, f"{complaint} ({where.file_name}:{where.line}): {advice}"))
        return place

    def loop_axis(self, dim: Expr) -> tuple[Axis | None, Expr | None]:
        """The axis that all the loops along a dimension share, and their step."""
        if dim not in self._loop_axes:
            tiling = self._schedule.tilings[dim]
            self._loop_axes[dim] = self._axis(dim, tiling.size, tiling.is_pinned, keep=tiling.is_carried)
        return self._loop_axes[dim]

    def tile_size(self, dim: Expr) -> Expr:
        if dim in self._schedule.tilings:
            return self.step(*self.loop_axis(dim))
        return self.step(self[dim].axis, self[dim].step)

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

    def limit(self, place: Place) -> Expr:
        """The first position that is padding."""
        size = self.size(place.dim)
        return size if place.cap is None else build("min", place.cap, size)

    def is_full(self, place: Place) -> bool:
        """Whether the tile is known to have no padding."""
        if place.cap is not None or place.covers is None or place.covers != self.size(place.dim):
            return False
        return place.axis is None or bool(place.axis.most and (place.covers % place.axis.most).number == 0)

    def inside(self, place: Place) -> Expr:
        """Whether each element is not padding."""
        return as_expr(True) if self.is_full(place) else build("<", self.position(place), self.limit(place))

    def bound(self, place: Place) -> Bound:
        assert place.axis is not None
        return Bound(place.axis, place.start, self.limit(place))


def consecutive(index: Expr) -> tuple[Axis, Expr] | None:
    """The axis and the start, if an index is a scalar plus a coordinate."""
    parts = terms(index)
    varying = [term for term in parts if any(leaf.payload.axes for leaf in term.leaves())]
    if len(varying) != 1 or varying[0].op != "value" or not varying[0].payload.coordinate_of or parts[varying[0]] != 1:
        return None
    del parts[varying[0]]
    return varying[0].payload.coordinate_of, total(parts)


def _divided(op: str, index: Expr, divisor: int) -> Expr:
    """An aligned tile lies within one page, so its page is a scalar and its places in the page are consecutive."""
    if (found := consecutive(index)) and (most := found[0].most) and divisor > 0 and divisor % most == 0:
        axis, start = found
        parts = terms(start).items()
        if all(
            factor % most == 0 or (term.op == "value" and term.payload.aligned_to is axis) for term, factor in parts
        ):
            return build("+", start % divisor, total(terms(index - start))) if op == "%" else build(op, start, divisor)
    return build(op, index, divisor)
