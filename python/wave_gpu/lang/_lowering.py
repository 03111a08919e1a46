"""Translates a traced kernel, under its schedule, to a tile program."""

import math
from collections.abc import Iterable, Sequence
from typing import Final

import numpy as np

from .._dtypes import DType, i32
from ._formulas import Formula
from ._graph import Body, Buffer, Loop, Node
from ._places import Place, Places, consecutive
from ._program import Program
from ._schedule import Schedule
from ._signature import Signature
from ._symbols import WORKGROUPS, Expr, as_expr, build, terms, total
from ._tiles import is_float
from ._types import MemoryType
from ._values import Axis, Bound, Value, axes_of, is_natural

_LEAVES: Final = 16


class Lowering:
    """Writes the instructions of a kernel into a program."""

    def __init__(
        self, program: Program, signature: Signature, schedule: Schedule, users: dict[Node, list[Node]]
    ) -> None:
        self._program, self._schedule, self._users = program, schedule, users
        self._places = Places(program, signature, schedule)
        self._values = self._places.values
        self._results: dict[Node, list[Value]] = {}
        self._mask = as_expr(True)
        """The conditions around this point that vary within a tile."""
        self._mask_dims: tuple[Expr, ...] = ()
        self._while_bodies: dict[Expr, Body] = {}

    def body(self, body: Body) -> None:
        """Translates each node with the method that is named after its kind."""
        for node in body.nodes:
            self._program.location = node.location
            self._require_present_tiles(node)
            if node.kind != "carried" and not self._is_fused(node):
                if (value := getattr(self, f"_{node.kind}")(node)) is not None:
                    self._values[node] = value

    def _require_present_tiles(self, node: Node) -> None:
        """Each trip would take the whole of a value from before its loop, so a sum would follow the tile size."""
        if not (loops := self._places.inner):
            return
        for value in map(self._values.get, [*node.args, *node.in_exprs()]):
            for axis in () if value is None else axes_of(value) if isinstance(value, Expr) else value.axes:
                if axis.dim in loops and axis is not loops[axis.dim].axis:
                    raise self._program.mixed(axis.dim)

    def _value(self, node: Node, axes: Iterable[Axis] = ()) -> Value:
        """A node's value, with at least these axes."""
        if node.kind == "constant":
            return self._program.constant(node.detail, node.dtype, axes)
        found = self._values[node]
        return self._program.broadcast(self._program.value(found) if isinstance(found, Expr) else found, axes)

    def _constant(self, node: Node) -> Expr | None:
        """An index is folded into expressions, and any other constant is made where it is used."""
        return as_expr(node.dtype(node.detail).item()) if node.dtype.name in ("i32", "bool") else None

    def _parameter(self, node: Node) -> Value:
        return self._places.parameter(node.detail)

    def _position(self, node: Node) -> Expr:
        return self._places.position(self._places[node.detail])

    def _tile_start(self, node: Node) -> Expr:
        return (self._places.inner.get(node.detail) or self._places.outer(node.detail)).start

    def _tile_size(self, node: Node) -> Expr:
        return self._places.tile_size(node.detail)

    def _index(self, node: Node) -> Expr:
        found = self._places.lower(node.exprs[0])
        # An expression is a tree, which sharing would let grow without bound.
        return self._program.value(found).expr if len(list(found.leaves())) > _LEAVES else found

    def _alias(self, node: Node) -> Value | Expr:
        return self._values[node.args[0]]

    def _result(self, node: Node) -> Value:
        return self._results[node.args[0]][int(node.detail)]

    def _fence(self, node: Node) -> None:
        self._program.fence()

    def _is_fused(self, node: Node) -> bool:
        """Whether it is a product that only a sum uses. The compiler then rounds the two once."""
        if node.op != "*" or len(users := self._users[node]) != 1:
            return False
        return users[0].op in ("+", "-") and users[0].owner is node.owner

    def _map(self, node: Node) -> Value:
        if node.op == "select":
            return self._program.select(*map(self._value, node.args))
        formula: Formula = node.detail
        operands: list[Node] = []
        texts = []
        keeps_zero = node.op == "cast" or (node.op in ("+", "-", "*") and len(node.args) == 2)
        for arg in node.args:
            parts, code = (arg.args, f"({arg.detail.code})") if self._is_fused(arg) else ((arg,), "{0}")
            texts.append(code.format(*(f"{{{len(operands) + position}}}" for position in range(len(parts)))))
            operands += parts
            keeps_zero &= len(parts) == 2 or not self._is_fused(arg)
        if isinstance(formula.code, str):
            formula = formula._replace(code=formula.code.format(*texts))
        values = [self._value(operand) for operand in operands]
        result = self._program.map(formula, values, node.dtype)
        if keeps_zero:
            result.zero_beyond = frozenset.intersection(*(value.zero_beyond for value in values))
        return result

    def _view(self, node: Node, masks: Sequence[Node]) -> tuple[str, tuple[Axis, ...], frozenset[Bound]]:
        """The text of an access's view, its axes, and the bounds beyond which a read gives zero."""
        program, places = self._program, self._places
        buffer: Buffer = node.detail
        present = {place.axis: place for place in map(places.__getitem__, node.dims)}
        indices: list[Value | str] = []
        axes: list[Axis] = []
        bounds: dict[Axis, Bound] = {}
        for position, index in enumerate(map(places.lower, node.exprs)):
            axes += axes_of(index)
            span = consecutive(index)
            if span and span[0] in present and span[0] not in bounds:
                place = present[span[0]]
                bounds[span[0]] = places.bound(place)
                indices.append(self._span(place, span[1], buffer.type, position))
            else:
                indices.append(program.integer(index))
        mask = as_expr(True)
        for each in masks:
            mask &= places.lower(Expr("node", payload=each))
        if node.kind != "read":
            mask &= self._mask
            for place in map(places.__getitem__, dict.fromkeys([*node.dims, *self._mask_dims])):
                if place.axis and place.axis not in axes:
                    # This also gives the view the axis, so that an atomic happens once for each element.
                    mask &= places.position(place) < places.limit(place)
                elif place.axis not in bounds:
                    mask &= places.inside(place)
        view = program.view(buffer.name, indices, mask)
        return view, program.join([*axes, *axes_of(mask)]), frozenset(bounds.values())

    def _span(self, place: Place, start: Expr, memory: MemoryType, position: int) -> str:
        program, places, length = self._program, self._places, memory.lengths[position]
        bound = places.bound(place)
        offset = total(terms(start - place.start))
        is_own_length = length is not None and length == place.dim and offset.number == 0
        is_own_length &= bool(bound.end == places.launch_size(place.dim))
        return program.span(bound.axis, start, None if is_own_length or places.is_full(place) else bound.end + offset)

    def _read(self, node: Node) -> Value:
        if node.op == "again" and node.detail in self._schedule.written:
            raise node.location.error(
                f"a dynamic value whose mapping moves it cannot come from `{node.detail.name}`, which the kernel writes"
            )
        view, axes, bounds = self._view(node, node.args)
        value = self._program.load(view, node.dtype, axes)
        value.zero_beyond = bounds
        return value

    def _write(self, node: Node) -> Value | None:
        program = self._program
        view, axes, _ = self._view(node, node.args[1:])
        value = self._value(node.args[0])
        for axis in value.axes:
            if axis not in axes:
                raise program.mixed(axis.dim)
        atomic = None if node.kind == "write" else node.op
        if atomic and self._users.get(node):
            return program.atomic(atomic, view, value, axes)
        is_first = as_expr(True)
        for group in self._schedule.first_only.get(node, ()):
            is_first &= self._places.lower(WORKGROUPS[group]) == 0
        if is_first.number:
            program.store(view, value, atomic)
        else:
            condition = program.condition(is_first)
            with program.block() as block:
                program.store(view, value, atomic)
            program.branch(condition, (), block)
        return None

    _atomic = _write

    def _along(self, node: Node, dim: Expr, fill: float) -> tuple[Value, Axis | None]:
        """An operand that has a dimension's axis, and `fill` as its padding there."""
        value = self._value(node)
        if not any(axis.dim == dim for axis in value.axes):
            value = self._value(node, self._places.axes((dim,)))
        axis = next((axis for axis in value.axes if axis.dim == dim), None)
        return self._padded(value, dim, axis, fill), axis

    def _padded(self, value: Value, dim: Expr, axis: Axis | None, fill: float) -> Value:
        program, places = self._program, self._places
        place = places.inner.get(dim)
        if place is None or place.axis is not axis:
            place = places.outer(dim)
        # What a loop has carried along its own dimension has no padding.
        if place.axis is not axis or places.is_full(place):
            return value
        if axis is None:
            return program.select(program.condition(places.inside(place)), value, program.constant(fill, value.dtype))
        bound = places.bound(place)
        if fill == 0 and bound in value.zero_beyond:
            return value
        return program.pad(program.span(*bound), value, fill)

    def _divisor(self, node: Node) -> Value:
        value = self._value(node.args[0])
        for axis in value.axes:
            value = self._padded(value, axis.dim, axis, 1)
        return value

    def _reduce(self, node: Node) -> Value:
        value, axis = self._along(node.args[0], node.detail, _identity(node.op, node.dtype))
        return self._program.reduce(node.op, axis, value) if axis else value

    def _scan(self, node: Node) -> Value:
        value, axis = self._along(node.args[0], node.detail, 0)
        return self._program.scan(axis, value) if axis else value

    def _mma(self, node: Node) -> Value:
        program = self._program
        (a, axis), (b, _) = (self._along(operand, node.detail, 0) for operand in node.args[:2])
        c = self._value(node.args[2])
        axes = [each for each in program.join([*a.axes, *b.axes, *c.axes]) if each is not axis]
        if axis is None:
            return program.map(Formula(f"wg.{c.dtype}({{0}}) * wg.{c.dtype}({{1}}) + {{2}}"), [a, b, c], c.dtype)
        a = program.broadcast(a, [each for each in axes if each not in b.axes])
        return program.mma(a, b, self._value(node.args[2], axes))

    def _scalar(self, expr: Expr) -> Expr:
        found = self._places.lower(expr)
        for axis in axes_of(found):
            raise self._program.location.error(f"one number is needed here, but the value varies along {axis.dim}")
        return found

    def _set_symbol(self, node: Node) -> None:
        value = self._program.integer(self._scalar(node.exprs[0])).expr
        if node.detail not in self._places.counters:
            self._places.set_symbols[node.detail] = value
        elif self._while_bodies[node.detail] is node.owner:
            self._places.counters[node.detail] = value
        else:
            raise node.location.error(
                f"a loop's `set_symbol({node.detail}, ...)` must stand directly in its body", "choose with `wl.select`"
            )

    def _loop(self, node: Node) -> None:
        loop: Loop = node.detail
        assert node.body is not None
        if loop.dim in self._places.inner:
            raise node.location.error(f"this loop is inside another along {loop.dim}")
        translate = self._counted_loop if loop.condition is None else self._while_loop
        self._results[node] = translate(node, loop, node.body)

    def _initial(self, node: Node, dim: Expr, axis: Axis | None) -> list[Value]:
        """The values that a loop starts with, on the axes that its body will give them."""
        initial = []
        for arg in node.args:
            axes = self._places.axes(tuple(each for each in arg.dims if each != dim))
            initial.append(self._value(arg, [*axes, axis] if axis and dim in arg.dims else axes))
        return initial

    def _trip(self, node: Node, body: Body, place: Place, carried: list[Value]) -> list[Value]:
        """Translates a loop's body, and gives the next carried values."""
        program = self._program
        self._places.inner[place.dim] = place
        self._values.update(zip(body.carried, carried, strict=True))
        self.body(body)
        program.location = node.location
        following = []
        for parameter, old, result in zip(body.carried, carried, body.yields, strict=True):
            new = self._value(result, old.axes)
            if place.dim in parameter.dims and not self._places.is_full(place):
                new = program.select(program.condition(self._places.inside(place)), new, old)
            following.append(new)
        return following

    def _counted_loop(self, node: Node, loop: Loop, body: Body) -> list[Value]:
        program, places, tiling = self._program, self._places, self._schedule.tilings[loop.dim]
        outer, (axis, step) = places.outer(loop.dim), places.loop_axis(loop.dim)
        tile = places.step(axis, step)
        start = outer.start + self._scalar(tiling.start)
        # A dimension that the workgroup holds alone has no cap, and one that is split ends with the workgroup's part.
        caps = [outer.start + places.step(outer.axis, outer.step)] if loop.dim in self._schedule.splits else []
        caps += [] if loop.end is None else [self._scalar(loop.end)]
        stops = [places.size(loop.dim), *caps] + ([] if loop.until is None else [self._scalar(loop.until)])
        stops += [] if tiling.trips is None else [start + self._scalar(tiling.trips) * tile]
        if loop.start is not None:
            start = build("max", start, self._scalar(loop.start))
        is_regular = start.number == 0
        if caps and loop.start is None and loop.end is None and tiling.start.number == 0:
            most = axis.most if axis and (step is None or step.number == axis.most) else None if axis else 1
            if most and outer.step is not None and (outer.step % most).number == 0 and not self._is_placed(loop.dim):
                caps, is_regular = [], True
        initial = self._initial(node, loop.dim, axis)
        head = [program.integer(each) for each in (start, _least(stops), tile * loop.step)]
        with program.block() as block, places.scope():
            counter, *carried = program.loop_parameters(initial)
            counter.is_natural = is_natural(start)
            place = places.place(loop.dim, axis, counter, step, is_regular)
            if axis is None:
                place.covers = places.size(loop.dim)
            elif caps:
                place.cap = _least(caps if place.cap is None else [*caps, place.cap])
            program.give(self._trip(node, body, place, carried))
        return program.loop(head, initial, [counter, *carried], block)

    def _is_placed(self, dim: Expr) -> bool:
        return self._schedule.splits[dim].offset is not None

    def _while_loop(self, node: Node, loop: Loop, body: Body) -> list[Value]:
        assert loop.condition is not None
        program, places = self._program, self._places
        axis, step = places.loop_axis(loop.dim)
        first = program.integer(as_expr(0) if loop.start is None else self._scalar(loop.start))
        initial = [*self._initial(node, loop.dim, axis), first]
        head = [program.constant(each, i32) for each in (0, (1 << 31) - 1, 1)]
        offset = places.outer(loop.dim).start + self._scalar(self._schedule.tilings[loop.dim].start)
        self._while_bodies[loop.dim] = body
        with program.block() as block, places.scope():
            counter, *carried = program.loop_parameters(initial)
            places.counters[loop.dim] = carried[-1].expr
            places.counters.update((Expr("carried", payload=at), each.expr) for at, each in enumerate(carried))
            is_done = program.condition(~program.condition(self._scalar(loop.condition)).expr)
            program.leave(is_done, carried)
            start = program.integer(offset + carried[-1].expr * places.step(axis, step))
            following = self._trip(node, body, places.place(loop.dim, axis, start, step, False), carried[:-1])
            program.give([*following, program.integer(places.counters[loop.dim])])
        return program.loop(head, initial, [counter, *carried], block)

    def _branch(self, node: Node) -> None:
        assert node.body is not None
        program, places = self._program, self._places
        condition = self._value(node.args[0])
        otherwise = [self._value(each, places.axes(each.dims)) for each in node.args[1:]]
        before = self._mask, self._mask_dims
        self._mask_dims += node.args[0].dims
        if condition.axes:
            self._mask &= condition.expr
            taken = self._arm(node, node.body, otherwise)
            results = [program.select(condition, new, old) for new, old in zip(taken, otherwise, strict=True)]
        else:
            with program.block() as first:
                program.give(self._arm(node, node.body, otherwise))
            with program.block() as second:
                program.give(otherwise)
            results = program.branch(condition, otherwise, *[first, second][: 1 + bool(otherwise)])
        self._mask, self._mask_dims = before
        self._results[node] = results

    def _arm(self, node: Node, body: Body, like: list[Value]) -> list[Value]:
        with self._places.scope():
            self.body(body)
        self._program.location = node.location
        return [self._value(new, old.axes) for new, old in zip(body.yields, like, strict=True)]


def _least(exprs: list[Expr]) -> Expr:
    return exprs[0] if len(exprs) == 1 else build("min", exprs[0], _least(exprs[1:]))


def _identity(op: str, dtype: DType) -> float:
    if op == "add":
        return 0
    if is_float(dtype):
        return math.inf if op == "min" else -math.inf
    limits = np.iinfo(dtype.dtype)
    return limits.max if op == "min" else limits.min
