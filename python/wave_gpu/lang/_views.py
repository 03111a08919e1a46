"""Translates the indices and masks of accesses to views of arrays."""

from collections.abc import Sequence
from dataclasses import replace

from .._dtypes import u64
from .._native import Axis, Index, Integer, Span, Value, View
from ._doubts import merged, used_where
from ._graph import Buffer, Node, node_for
from ._places import TRUE, Bound, Place, Places
from ._program import MOST, Program
from ._schedule import Schedule
from ._symbols import Expr


class Views:
    """Finds the elements that each access touches."""

    def __init__(self, program: Program, places: Places, schedule: Schedule, checks_all: bool) -> None:
        self._program, self._places, self._schedule = program, places, schedule
        self._checks_all = checks_all
        self.mask = TRUE
        """The conditions around this point that vary within a tile."""
        self.mask_dims: tuple[Expr, ...] = ()

    def view(self, node: Node, masks: Sequence[Node]) -> tuple[View, frozenset[Bound]]:
        """An access's view, and the bounds beyond which a read gives zero."""
        program, places = self._program, self._places
        buffer: Buffer = node.detail
        present = {place.axis: place for place in map(places.__getitem__, node.dims)}
        numbers = self._indices(node, masks)
        indices: list[Index | Span] = []
        axes: list[Axis] = []
        bounds: dict[Axis, Bound] = {}
        for position, index in enumerate(numbers):
            axes += program.axes_of(index.index)
            span = program.consecutive(index.index)
            if span and span[0] in present and span[0] not in bounds:
                place = present[span[0]]
                if place.is_ragged and node.kind == "read" and self._schedule.only_multiplies(node, place.dim):
                    # Rows of padding are never seen, so they may be the next group's. TMA takes no other bound.
                    place = replace(place, cap=None)
                bounds[span[0]] = places.bound(place)
                indices.append(self._span(place, index.at(span[1]), buffer, position))
            else:
                indices.append(program.position(index))
        mask = self.own_mask(masks)
        if node.kind != "read":
            mask &= self.mask
            for place in map(places.__getitem__, self.dims_of(node)):
                if place.axis and place.axis not in axes:
                    # This also gives the view the axis, so that an atomic happens once for each element.
                    mask &= places.position(place) < places.limit(place)
                elif place.axis not in bounds:
                    mask &= places.inside(place)
        view = program.view(buffer.name, indices, mask)
        program.join(view.axes)
        return view, frozenset(bounds.values())

    def dims_of(self, node: Node) -> list[Expr]:
        """The dimensions along which an access happens."""
        return list(dict.fromkeys([*node.dims, *self.mask_dims, *self._schedule.ragged.get(node, ())]))

    def own_mask(self, masks: Sequence[Node]) -> Index:
        """An access's `mask=`."""
        return self._places.integer(masks[0].leaf).index if masks else TRUE

    def _indices(self, node: Node, masks: Sequence[Node]) -> list[Integer]:
        """An access's indices, once those that come from memory are checked. It also takes on their doubts."""
        program, places, dims = self._program, self._places, self.dims_of(node)
        numbers, doubts = [], [places.doubts_of(masks)]
        for position, expr in enumerate(node.exprs):
            number, own = places.doubtful(expr)
            given = places.values[node_for(expr)] if expr.op == "node" else None
            if isinstance(given, Value) and given.dtype is u64:
                # Read as signed, it is still outside every array.
                own = places.doubts_of([node_for(expr)])
            own = used_where(program, own, self.own_mask(masks))
            is_loaded = self._schedule.sources.loaded_indices[node][position]
            if (node.is_checked and is_loaded) or (self._checks_all and not masks):
                places.settle(own, dims, self.mask)
                index = (
                    given if isinstance(given, Value) and given.dtype.itemsize >= 4 else program.integer_value(number)
                )
                is_used = self.mask & places.is_real(dims, [*index.axes, *program.axes_of(self.mask)])
                program.check_index(node.detail.name, position, is_used, index)
            else:
                doubts.append(own)
            numbers.append(number)
        places.doubts[node] = merged(doubts)
        return numbers

    def _span(self, place: Place, start: Integer, buffer: Buffer, position: int) -> Span:
        """`start` has the bounds of the positions that follow it."""
        program, places, length = self._program, self._places, buffer.type.lengths[position]
        bound = places.bound(place)
        offset = (start.index - place.start).collected()
        is_own_length = length is not None and length == place.dim and offset.number == 0
        is_own_length &= bound.end == places.launch_size(place.dim)
        end = None if is_own_length or places.is_full(place) else bound.end + offset
        if end is not None and not start.fits:
            exact = Integer(end, (start.bounds[0] - MOST, start.bounds[1] + MOST))
            end = program.narrowed(exact, program.length(buffer.name, position))
        return program.span(bound.axis, program.position(start), end)
