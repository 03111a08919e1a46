"""Translates a traced kernel, under its schedule, to a tile program."""

import functools
import math
from collections.abc import Iterable, Sequence

import numpy as np

from .._dtypes import DType, bool as boolean, i32, i64
from .._formulas import X, Y, Z
from .._native import Axis, Formula, Index, Integer, Value
from ._doubts import NO_DOUBTS, Check, Doubts, merged, used_where
from ._graph import Body, Loop, Node, nodes_in
from ._places import TRUE, Bound, Place, Places
from ._program import LEAST, MOST, Program
from ._schedule import Schedule
from ._signature import Signature
from ._symbols import GET_ITER_ARG, WORKGROUPS, Expr
from ._tiles import is_float, union
from ._views import Views


class Lowering:
    """Writes the instructions of a kernel into a program."""

    def __init__(
        self,
        program: Program,
        signature: Signature,
        schedule: Schedule,
        users: dict[Node, list[Node]],
        checks_all: bool,
    ) -> None:
        self._program, self._signature, self._schedule, self._users = program, signature, schedule, users
        self._places = Places(program, signature, schedule)
        self._values, self._doubts = self._places.values, self._places.doubts
        self._results: dict[Node, list[Value]] = {}
        self._views = Views(program, self._places, schedule, checks_all)
        self._while_bodies: dict[Expr, Body] = {}
        self._zero_beyond: dict[Value, frozenset[Bound]] = {}
        """For some values, the bounds from which on their elements are zero already."""

    def body(self, body: Body) -> None:
        """Translates each node with the method that is named after its kind."""
        for node in body.nodes:
            self._program.location = node.location
            self._require_present_tiles(node)
            if node.kind != "carried" and not self._is_fused(node):
                if (value := getattr(self, f"_{node.kind}")(node)) is not None:
                    self._program.join(self._program.axes_of(value.index))
                    self._values[node] = value

    def finish(self) -> None:
        """Writes what the kernel needs of its arguments, so that every launch checks it."""
        program, signature = self._program, self._signature

        def at_launch(expr: Expr) -> Integer:
            return self._places.integer(signature.resolve(expr))

        for condition, message in signature.all_requirements():
            if signature.is_known(condition) and (holds := at_launch(condition).index).number != 1:
                pieces = [each if isinstance(each, str) else program.integer_value(at_launch(each)) for each in message]
                program.require(holds, pieces)

    def _require_present_tiles(self, node: Node) -> None:
        """Each trip would take the whole of a value from before its loop, so a sum would follow the tile size."""
        if not (loops := self._places.inner):
            return
        for value in map(self._values.get, [*node.args, *node.in_exprs()]):
            for axis in () if value is None else self._program.axes_of(value.index):
                if axis.dim in loops and axis is not loops[axis.dim].axis:
                    raise self._program.mixed(axis.dim)
        for dim in (dim for dim in node.dims if dim.is_fraction and dim not in loops):
            for whole in (leaf for leaf in dim.leaves() if leaf in loops):
                raise node.location.error(
                    f"`{dim}` is a dimension of its own, which does not follow the tiles of `iterate({whole})`",
                    f"index it with `at=`, from `wl.self_index({whole})`",
                )

    def _value(self, node: Node, axes: Iterable[Axis] = (), dtype: DType | None = None) -> Value:
        """A node's value, with at least these axes. A plain integer has 32 bits if those hold it, or else `dtype`."""
        if node.kind == "constant" and not node.is_plain:
            return self._program.constant(node.detail, node.dtype, axes)
        program, found = self._program, self._values[node]
        if node.is_plain and dtype is i64:
            found = program.wide(found if isinstance(found, Integer) else program.integer_of(found, is_plain=True))
        value = program.integer_value(found) if isinstance(found, Integer) else found
        wider = program.broadcast(value, program.join([*value.axes, *axes]))
        if value in self._zero_beyond:
            self._zero_beyond[wider] = self._zero_beyond[value]
        return wider

    def _settle(self, node: Node, where: Index = TRUE) -> None:
        """Makes the checks that a value awaits, since it is used here."""
        if doubts := self._doubts.get(node):
            self._places.settle(doubts, dict.fromkeys([*node.dims, *self._views.mask_dims]), self._views.mask & where)

    def _constant(self, node: Node) -> Integer | None:
        """An index is folded into expressions, and any other constant is made where it is used."""
        if node.dtype is boolean:
            return Integer(bool(node.detail))
        if node.dtype in (i32, i64):
            return self._program.cast(node.detail, None if node.is_plain else node.dtype)
        if not is_float(node.dtype):
            self._values[node] = self._value(node)
        return None

    def _parameter(self, node: Node) -> Value | Integer:
        value = self._program.scalars[node.detail]
        if node.is_plain:
            return self._program.integer_of(value, is_plain=True)
        return value if value.dtype is node.dtype else self._program.map(X.cast(node.dtype), [value], node.dtype)

    def _position(self, node: Node) -> Integer:
        place = self._places[node.detail]
        return self._places.bounded(place, self._places.position(place))

    def _tile_start(self, node: Node) -> Integer:
        place = self._places.inner.get(node.detail) or self._places.outer(node.detail)
        return self._places.bounded(place, place.start)

    def _tile_size(self, node: Node) -> Integer:
        return self._places.tile_size(node.detail)

    def _index(self, node: Node) -> Integer:
        found, self._doubts[node] = self._places.doubtful(node.exprs[0])
        return found if node.dtype is boolean else self._program.cast(found, None if node.is_plain else node.dtype)

    def _alias(self, node: Node) -> Value | Integer:
        self._doubts[node] = self._places.doubts_of(node.args)
        return self._values[node.args[0]]

    _element = _alias

    def _result(self, node: Node) -> Value:
        self._doubts[node] = self._places.doubts_of(node.args)
        return self._results[node.args[0]][int(node.detail)]

    def _fence(self, node: Node) -> None:
        self._program.fence()

    def _is_fused(self, node: Node) -> bool:
        """Whether it is a product that only a sum uses. The compiler then rounds the two once."""
        if node.op != "*" or len(users := self._users[node]) != 1:
            return False
        return users[0].op in ("+", "-") and users[0].owner is node.owner

    def _map(self, node: Node) -> Value:
        program = self._program
        if node.op == "select":
            condition, *arms = map(self._value, node.args)
            own, first, second = (self._doubts.get(arg, NO_DOUBTS) for arg in node.args)
            chosen = used_where(program, first, condition.index), used_where(program, second, ~condition.index)
            self._doubts[node] = merged([own, *chosen])
            return program.select(condition, *arms)
        if node.op in ("minimum", "maximum") and all(arg.dtype is node.dtype for arg in node.args):
            self._doubts[node] = self._places.doubts_of(node.args)
            return program.combine(self._combining(node), *map(self._value, node.args))
        operands: list[Node] = []
        terms = []
        keeps_zero = node.op == "cast" or (node.op in ("+", "-", "*") and len(node.args) == 2)
        for arg in node.args:
            parts, term = (arg.args, arg.detail) if self._is_fused(arg) else ((arg,), X)
            terms.append(term(*map(Formula.operand, range(len(operands), len(operands) + len(parts)))))
            operands += parts
            keeps_zero &= len(parts) == 2 or not self._is_fused(arg)
        function = node.detail(*terms) if isinstance(node.detail, Formula) else node.detail
        values = [self._value(operand) for operand in operands]
        call = program.function(function, values, node.dtype, [operand.is_plain for operand in operands])
        own = Doubts({Check(call, node.location): TRUE}) if call.can_fail else NO_DOUBTS
        self._doubts[node] = merged([self._places.doubts_of(operands), own])
        result = program.call(call)
        if keeps_zero and all(value in self._zero_beyond for value in values):
            self._zero_beyond[result] = frozenset.intersection(*(self._zero_beyond[value] for value in values))
        return result

    def _read(self, node: Node) -> Value:
        if node.op and node.detail in self._schedule.written:
            raise node.location.error(
                f"{node.op} cannot come from `{node.detail.name}`, which the kernel writes",
                "read it from another array",
            )
        view, bounds = self._views.view(node, node.args)
        value = self._program.load(view)
        self._zero_beyond[value] = bounds
        return value

    def _write(self, node: Node) -> Value | None:
        program = self._program
        view, _ = self._views.view(node, node.args[1:])
        value = self._value(node.args[0])
        written = used_where(program, self._places.doubts_of(node.args[:1]), self._views.own_mask(node.args[1:]))
        self._places.settle(merged([self._doubts.pop(node), written]), self._views.dims_of(node), self._views.mask)
        for axis in value.axes:
            if axis not in view.axes:
                raise program.mixed(axis.dim)
        if node.kind == "atomic" and self._users.get(node):
            return program.atomic(node.op, view, value)
        is_first = TRUE
        for group in self._schedule.first_only.get(node, ()):
            is_first &= Index.apply("==", self._places.integer(WORKGROUPS[group]).index, 0)
        if not is_first.number:
            program.begin_if(is_first)
        if node.kind == "atomic":
            program.atomic(node.op, view, value)
        else:
            program.store(view, value)
        if not is_first.number:
            program.end_if([], [])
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
            return program.select(places.inside(place), value, program.constant(fill, value.dtype))
        bound = places.bound(place)
        if fill == 0 and bound in self._zero_beyond.get(value, ()):
            return value
        return program.pad(program.span(*bound), value, fill)

    def _gather_doubts(self, node: Node, operands: Sequence[Node], others: Sequence[Node] = ()) -> None:
        """Passes on the doubts of operands whose elements are combined along a dimension."""
        doubts = self._places.unpadded(self._places.doubts_of(operands), [node.detail])
        parts = [
            Doubts({check._replace(gathered=check.gathered | {node.detail}): used}) for check, used in doubts.items()
        ]
        self._doubts[node] = merged([*parts, self._places.doubts_of(others)])

    def _terms(self, node: Node) -> tuple[Value, Axis | None]:
        """What a reduction or a scan combines."""
        self._gather_doubts(node, node.args)
        source = node.args[0]
        value, axis = self._along(source, node.detail, _identity(node.op, self._value(source).dtype))
        are_bytes = source.kind == "map" and source.op == "cast" and source.args[0].dtype.itemsize == 1
        if node.is_plain and node.op == "add" and not are_bytes and not self._needs_only_low_bits(node):
            value = self._program.wide(self._program.integer_of(value, is_plain=True))
        return value, axis

    def _needs_only_low_bits(self, node: Node) -> bool:
        def is_narrow(user: Node) -> bool:
            if user.kind == "reduce":
                return user.op == "add" and self._needs_only_low_bits(user)
            return user.op == "cast" and user.dtype.dtype.kind in "iu" and user.dtype.itemsize <= 4

        return all(map(is_narrow, self._users[node]))

    def _combining(self, node: Node) -> str:
        """An atomic skips a NaN, so an extreme that ends in one must too, or it would lose the rest of its part."""

        def is_atomic(user: Node) -> bool:
            passes_on = user.kind in ("loop", "result") or user.op in (node.op, "cast")
            return (user.kind == "atomic" and node.op.startswith(user.op)) or (
                passes_on and bool(self._users[user]) and all(map(is_atomic, self._users[user]))
            )

        return node.op.removesuffix("imum") if all(map(is_atomic, self._users[node])) else node.op

    def _reduce(self, node: Node) -> Value:
        value, axis = self._terms(node)
        if self._schedule.reproducible and node.op == "add" and is_float(value.dtype):
            return self._program.pairwise_sum(axis, value)
        return self._program.reduce(self._combining(node), axis, value) if axis else value

    def _scan(self, node: Node) -> Value:
        value, axis = self._terms(node)
        return self._program.scan(axis, value) if axis else value

    def _combine(self, node: Node) -> None:
        """A reduction also combines whether each element is real. Padding comes last, so a scan can ignore it."""
        program, dim = self._program, node.detail
        self._gather_doubts(node, node.args)
        axes = program.join(axis for arg in node.args for axis in self._value(arg).axes)
        if not any(axis.dim == dim for axis in axes):
            axes += tuple(self._places.axes((dim,)))
        axis, values = (
            next((each for each in axes if each.dim == dim), None),
            [self._value(it, axes) for it in node.args],
        )
        all_real = program.constant(True, boolean, axes)
        is_real = all_real if node.op == "scan" else self._padded(all_real, dim, axis, False)
        if axis is None:
            self._results[node] = [*values, is_real]
        elif is_real is all_real:
            combined = self._combined(node, program.begin_combining(values), len(values))
            totals = program.end_combining(axis, node.op == "scan", combined)
            self._results[node] = [*totals, program.constant(True, boolean)]
        else:
            scalars, count = program.begin_combining([*values, is_real]), len(values) + 1
            pairs = zip(self._combined(node, scalars, count), scalars, strict=False)
            combined = [program.select(scalars[-1].index, both, earlier) for both, earlier in pairs]
            self._results[node] = program.end_combining(axis, False, [*combined, scalars[count - 1]])

    def _combined(self, node: Node, scalars: list[Value], later: int) -> list[Value]:
        """Translates a `combine`, whose later operands begin at that position among the scalars."""
        assert node.body is not None
        count = len(node.args)
        self._values.update(zip(node.body.carried, [*scalars[:count], *scalars[later:]], strict=False))
        self.body(node.body)
        for check, _ in self._places.doubts_of(node.body.yields).items():
            raise check.location.error(
                "this can fail, as a division by zero does, and `combine` must not",
                "divide by a constant or in floats, or do it outside `combine`",
            )
        self._program.location = node.location
        return [self._value(each) for each in node.body.yields]

    def _mma(self, node: Node) -> Value:
        program = self._program
        self._gather_doubts(node, node.args[:2], node.args[2:])
        (a, axis), (b, _) = (self._along(operand, node.detail, 0) for operand in node.args[:2])
        c = self._value(node.args[2])
        axes = [each for each in program.join([*a.axes, *b.axes, *c.axes]) if each is not axis]
        if axis is None:
            return program.map(X.cast(c.dtype) * Y.cast(c.dtype) + Z, [a, b, c], c.dtype)
        a = program.broadcast(a, [each for each in axes if each not in b.axes])
        return program.mma(a, b, self._value(node.args[2], axes))

    def _scalar(self, expr: Expr) -> Integer:
        found, doubts = self._places.doubtful(expr)
        for axis in self._program.axes_of(found.index):
            raise self._program.location.error(
                f"one number is needed here, but the value varies along {axis.dim}", f"reduce it over {axis.dim}"
            )
        self._places.settle(doubts, [*union(nodes_in([expr])), *self._views.mask_dims], self._views.mask)
        return found

    def _bound(self, expr: Expr) -> Index:
        return self._program.saturated(self._scalar(expr))

    def _set_symbol(self, node: Node) -> None:
        program = self._program
        value = program.settled(program.cast(program.apply("+", self._scalar(node.exprs[0]), 0), None))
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
            raise node.location.error(f"this loop is inside another along {loop.dim}", "go along another dimension")
        translate = self._counted_loop if loop.condition is None else self._while_loop
        self._results[node] = translate(node, loop, node.body)

    def _initial(self, node: Node, dim: Expr, axis: Axis | None) -> list[Value]:
        """The values that a loop starts with, on the axes that its body will give them."""
        initial = []
        for arg in node.args:
            axes = self._places.axes(tuple(each for each in arg.dims if each != dim))
            self._settle(arg)
            initial.append(self._value(arg, [*axes, axis] if axis and dim in arg.dims else axes, arg.dtype))
        return initial

    def _trip(self, node: Node, body: Body, place: Place, carried: list[Value]) -> list[Value]:
        """Translates a loop's body, and gives the next carried values."""
        program = self._program
        self._places.inner[place.dim] = place
        for parameter, value in zip(body.carried, carried, strict=True):
            # A plain integer is carried in the type that the body gives it, and computed with as any other.
            is_narrow = parameter.is_plain and value.dtype not in (i32, i64)
            self._values[parameter] = program.integer_of(value, is_plain=True) if is_narrow else value
        self.body(body)
        program.location = node.location
        following = []
        for parameter, old, result in zip(body.carried, carried, body.yields, strict=True):
            self._settle(result)
            new = self._value(result, old.axes, old.dtype)
            if place.dim in parameter.dims and not self._places.is_full(place):
                new = program.select(self._places.inside(place), new, old)
            following.append(new)
        return following

    def _counted_loop(self, node: Node, loop: Loop, body: Body) -> list[Value]:
        program, places, tiling = self._program, self._places, self._schedule.tilings[loop.dim]
        outer, (axis, step) = places.outer(loop.dim), places.loop_axis(loop.dim)
        tile = places.step(axis, step)
        start = outer.start + self._bound(tiling.start)
        # A dimension that the workgroup holds alone has no cap, and one that is split ends with the workgroup's part.
        caps = [outer.start + places.step(outer.axis, outer.step)] if loop.dim in self._schedule.splits else []
        caps += [] if loop.end is None else [self._bound(loop.end)]
        stops = [places.size(loop.dim), *caps] + ([] if loop.until is None else [self._bound(loop.until)])
        if tiling.trips is not None:
            self._signature.require_whole(tiling.trips)
            length = program.apply("*", self._scalar(tiling.trips), places.step_of(axis, step))
            stops.append(program.saturated(program.apply("+", length, Integer(start, (LEAST, MOST)))))
        if loop.start is not None:
            first = self._scalar(loop.start)
            # A start past every position empties the loop, and stays as aligned as any other.
            start = Index.apply("max", start, program.narrowed(first, LEAST))
            if not first.fits:
                stops.append(program.apply("select", program.apply(">", first, MOST), LEAST, MOST).index)
        is_regular = start.number == 0
        if caps and loop.start is None and loop.end is None and tiling.start.number == 0:
            most = axis.most if axis and (step is None or step.number == axis.most) else None if axis else 1
            if most and outer.step is not None and (outer.step % most).number == 0 and not self._is_placed(loop.dim):
                caps, is_regular = [], True
        initial = self._initial(node, loop.dim, axis)
        counter, carried = program.begin_loop([start, _least(stops), tile * loop.step], initial)
        with places.scope():
            place = places.place(loop.dim, axis, counter, step, is_regular)
            if axis is None:
                place.covers = places.size(loop.dim)
            elif caps:
                place.cap = _least(caps if place.cap is None else [*caps, place.cap])
                place.is_ragged = loop.end is not None
            results = program.end_loop(self._trip(node, body, place, carried))
        # A product that underflows to -0 becomes 0 if the last tile happens to have padding.
        are_products = [self._schedule.reproducible and each.kind == "mma" for each in body.yields]
        return [program.plus_zero(each) if is_one else each for each, is_one in zip(results, are_products, strict=True)]

    def _is_placed(self, dim: Expr) -> bool:
        return self._schedule.splits[dim].offset is not None

    def _while_loop(self, node: Node, loop: Loop, body: Body) -> list[Value]:
        assert loop.condition is not None
        program, places = self._program, self._places
        axis, step = places.loop_axis(loop.dim)
        first = program.integer(0 if loop.start is None else self._bound(loop.start))
        initial = [*self._initial(node, loop.dim, axis), first]
        offset = places.outer(loop.dim).start + self._bound(self._schedule.tilings[loop.dim].start)
        self._while_bodies[loop.dim] = body
        _, carried = program.begin_loop([0, MOST, 1], initial)
        with places.scope():
            places.counters[loop.dim] = program.integer_of(carried[-1], is_plain=True)
            for at, (value, parameter) in enumerate(zip(carried, body.carried, strict=False)):
                if not is_float(value.dtype):
                    places.counters[GET_ITER_ARG(at)] = program.integer_of(value, parameter.is_plain)
            goes_on = self._scalar(loop.condition)
            is_done = ~goes_on.index if goes_on.index.is_condition else program.apply("==", goes_on, 0).index
            program.break_if(is_done, carried)
            start = program.integer(offset + carried[-1].index * places.step(axis, step))
            following = self._trip(node, body, places.place(loop.dim, axis, start, step, False), carried[:-1])
            return program.end_loop([*following, program.integer(program.saturated(places.counters[loop.dim]))])

    def _branch(self, node: Node) -> None:
        assert node.body is not None
        program, places = self._program, self._places
        condition = self._value(node.args[0])
        otherwise = [self._value(each, places.axes(each.dims), each.dtype) for each in node.args[1:]]
        self._settle(node.args[0])
        for each in node.args[1:]:
            self._settle(each, ~condition.index)
        before = self._views.mask, self._views.mask_dims
        self._views.mask_dims += node.args[0].dims
        if condition.axes:
            self._views.mask &= condition.index
            taken = self._arm(node, node.body, otherwise)
            results = [program.select(condition, new, old) for new, old in zip(taken, otherwise, strict=True)]
        else:
            program.begin_if(condition)
            results = program.end_if(self._arm(node, node.body, otherwise), otherwise)
        self._views.mask, self._views.mask_dims = before
        self._results[node] = results

    def _arm(self, node: Node, body: Body, like: list[Value]) -> list[Value]:
        with self._places.scope():
            self.body(body)
            for each in body.yields:
                self._settle(each)
        self._program.location = node.location
        return [self._value(new, old.axes, old.dtype) for new, old in zip(body.yields, like, strict=True)]


def _least(indices: list[Index]) -> Index:
    return functools.reduce(lambda rest, first: Index.apply("min", first, rest), reversed(indices))


def _identity(op: str, dtype: DType) -> float:
    if op == "add":
        return 0
    if is_float(dtype):
        return math.inf if op.startswith("min") else -math.inf
    limits = np.iinfo(dtype.dtype)
    return limits.max if op == "min" else limits.min
