"""Indexing by arrays of integers or bools: gathers and scatters, by NumPy's rules."""

import math
import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Final, NamedTuple

import numpy as np

from .. import _array
from .._devices import Device
from .._dtypes import BY_NAME
from .._formulas import fn
from .._gradients import watching
from .._gradients.memory import FLOATS
from .._interop import refuse_masked
from .._native import Array, Formula
from .elementwise import operand_of
from .walks import (
    Layout,
    Place,
    Shape,
    Thread,
    Track,
    Walk,
    broadcast,
    counter,
    layout_of,
    overlaps,
    plan_cache,
    require_distinct_elements,
    row_major,
    steps_of,
)

if TYPE_CHECKING:
    from .._array import WaveArray

_BITS: Final = {name: f"u{8 * dtype.itemsize}" for name, dtype in BY_NAME.items()}
"""Elements are moved as integers, so that one kernel serves each size and NaNs keep their bits."""


class _Selection(NamedTuple):
    """An index whose integers and slices have been applied."""

    base: Array
    """A view whose first axes are those that the arrays index."""
    arrays: list["WaveArray"]
    axes: tuple[int, ...]
    """What those axes were in the array, for messages."""
    position: int
    """How many of the other axes come before the arrays' own in the result."""

    def indices(self) -> list["WaveArray"]:
        """An array of integers for each indexed axis."""
        return [part for each in self.arrays for part in (each.nonzero() if each._dtype == "bool" else (each,))]


class _Plan(NamedTuple):
    shape: Shape
    """Of the selected elements."""
    chosen: Shape
    """What the index arrays broadcast to."""
    trailing: int
    """The axes of `shape` after those."""
    extents: Shape
    steps: Shape
    """Both of the indexed axes."""
    tracks: list[Track]
    """The base's, and then each index array's."""


def _moved_as(dtype: str) -> str:
    """A tape cannot follow floats through integers."""
    return dtype if dtype in FLOATS and watching.is_recording() else _BITS[dtype]


def has_arrays(indices: tuple[Any, ...]) -> bool:
    for each in indices:
        if type(each) is not int and type(each) is not slice and _is_array(each):
            return True
    return False


def _is_array(entry: Any) -> bool:
    return isinstance(entry, list | tuple | range) or getattr(entry, "ndim", 0) > 0


def _select(array: Array, entries: tuple[Any, ...]) -> _Selection:
    shape = array._shape
    entries = tuple(_checked(each) if _is_array(each) else each for each in entries)
    ranks = [
        0 if each is None or each is ... else each.ndim if _is_array(each) and _is_mask(each) else 1 for each in entries
    ]
    if (left := len(shape) - sum(ranks)) < 0:
        raise IndexError(f"too many indices: the array has {len(shape)} axes, not {sum(ranks)}")
    basic: list[Any] = []
    arrays: list[WaveArray] = []
    axes: list[int] = []
    view_axes: list[int] = []
    advanced: dict[int, int] = {}
    axis = view_axis = 0
    for at, (entry, rank) in enumerate(zip(entries, ranks, strict=True)):
        if entry is None or entry is ... or isinstance(entry, slice):
            basic.append(entry)
            axis, view_axis = axis + (left if entry is ... else rank), view_axis + (left if entry is ... else 1)
            continue
        advanced[at] = view_axis
        if _is_array(entry):
            _require_suitable(entry, axis, tuple(shape[axis : axis + rank]))
            arrays.append(operand_of(entry, array._device))
            basic += [slice(None)] * rank
            axes += range(axis, axis + rank)
            view_axes += range(view_axis, view_axis + rank)
            view_axis += rank
        else:
            basic.append(entry)
        axis += rank
    view = array._index(tuple(basic))
    base = view._permute([*view_axes, *(each for each in range(len(view._shape)) if each not in view_axes)])
    # NumPy puts the arrays' axes first if anything stands between them, and counts an integer as an array.
    is_adjacent = max(advanced) - min(advanced) + 1 == len(advanced)
    return _Selection(
        base._bitcast(_moved_as(array._dtype)), arrays, tuple(axes), advanced[min(advanced)] * is_adjacent
    )


def _checked(entry: Any) -> Any:
    if isinstance(entry, list | tuple | range):
        entry = np.asarray(entry)
        entry = entry if entry.size else entry.astype(np.int64)
    elif isinstance(entry, np.ndarray):
        refuse_masked(entry)
        entry = np.asarray(entry, entry.dtype.newbyteorder("="))
    elif not isinstance(entry, _array.WaveArray):
        entry = _array.array(entry)
    if (entry.dtype.dtype if isinstance(entry, _array.WaveArray) else entry.dtype).kind not in "biu":
        raise IndexError(f"an array that is an index must hold integers or bools, not {entry.dtype}")
    return entry


def _is_mask(entry: Any) -> bool:
    return bool(entry.dtype.name == "bool")


def _require_suitable(entry: Any, axis: int, extents: Shape) -> None:
    """Indices that are on the device are checked there."""
    if _is_mask(entry):
        if entry.shape != extents:
            raise IndexError(f"a mask of shape {entry.shape} cannot index axes whose extents are {extents}")
    elif entry.size and isinstance(entry, np.ndarray):
        for index in int(entry.min()), int(entry.max()):
            if not -extents[0] <= index < extents[0]:
                raise IndexError(f"index {index} is out of bounds for axis {axis}, whose extent is {extents[0]}")
    elif entry.size and not extents[0]:
        raise IndexError(f"every index is out of bounds for axis {axis}, whose extent is 0")


@plan_cache
def _plan(base: Layout, position: int, *indices: Layout) -> _Plan:
    try:
        chosen = np.broadcast_shapes(*(each[1] for each in indices))
    except ValueError:
        shapes = " and ".join(str(each[1]) for each in indices)
        raise IndexError(f"index arrays of shapes {shapes} do not broadcast") from None
    count, extents, steps = len(indices), base[1], steps_of(base)
    middle = count + position
    shape, trailing = (*extents[count:middle], *chosen, *extents[middle:]), len(extents) - middle
    own = Track(base, (*steps[count:middle], *[0] * len(chosen), *steps[middle:]))
    tracks = [own, *(broadcast(each, len(shape), trailing) for each in indices)]
    return _Plan(shape, chosen, trailing, extents[:count], steps[:count], tracks)


def _stand_ins(indices: Sequence[Array], extents: Shape) -> list[Array]:
    """An array as long as each indexed axis. Reading it makes a bad index the `IndexError` of any kernel."""
    return [each._restride((extent,), (0,), 0) for each, extent in zip(indices, extents, strict=True)]


def _positions(thread: Thread, indices: Sequence[Place]) -> tuple[list[Formula], list[Formula]]:
    """Each index counted from the start, and whether it is inside its axis. Their extents become parameters."""
    builder, positions, are_inside = thread.builder, [], []
    for at, place in enumerate(indices):
        extent, index = builder.scalar(f"length{at}", thread.index_type), builder.variable(place.element)
        are_inside.append(builder.variable((index >= -extent) & (index < extent)))
        positions.append(builder.variable(index.cast(thread.index_type) + (index < 0).cast(thread.index_type) * extent))
    return positions, are_inside


def _fail_outside(
    thread: Thread, indices: Sequence[Place], are_inside: list[Formula], axes: Sequence[tuple[int, str]]
) -> None:
    for place, is_inside, (axis, dtype) in zip(indices, are_inside, axes, strict=True):
        stand_in = thread.builder.array(f"axis_{axis}", dtype)
        thread.builder.begin_if(is_inside.is_false())
        thread.builder.evaluate(stand_in.item(place.element))
        thread.builder.end()


def _offset(thread: Thread, name: str, positions: list[Formula]) -> Formula:
    """The steps of the indexed axes become parameters."""
    terms = [each * thread.builder.scalar(f"{name}{at}", thread.index_type) for at, each in enumerate(positions)]
    return thread.builder.variable(sum(terms[1:], terms[0]))


def _described(axes: Sequence[int], indices: Sequence[Layout]) -> tuple[tuple[int, str], ...]:
    return tuple((axis, each[0]) for axis, each in zip(axes, indices, strict=True))


def gather(array: "WaveArray", entries: tuple[Any, ...]) -> "WaveArray":
    selection = _select(array, entries)
    indices = selection.indices()
    plan, walk = _plan_gather(layout_of(selection.base), selection.position, selection.axes, *map(layout_of, indices))
    out = Array._empty(array._device, plan.shape, selection.base._dtype)
    if 0 not in plan.shape:
        walk((out, selection.base, *indices), *plan.extents, *_stand_ins(indices, plan.extents), *plan.steps)
    return _array._wrap(out._bitcast(array._dtype))


@plan_cache
def _plan_gather(base: Layout, position: int, axes: Shape, *indices: Layout) -> tuple[_Plan, Walk]:
    plan = _plan(base, position, *indices)
    tracks = [broadcast(row_major(base[0], plan.shape), len(plan.shape)), *plan.tracks]
    return plan, Walk(_gather, _described(axes, indices), plan.shape, tracks, reach=max(plan.extents), checks=True)


def _gather(thread: Thread, *axes: tuple[int, str]) -> None:
    out, base, *indices = thread.places
    positions, are_inside = _positions(thread, indices)
    _fail_outside(thread, indices, are_inside, axes)
    thread.builder.assign(out.element, base.array.item(base.address + _offset(thread, "stride", positions)))


def scatter(array: "WaveArray", entries: tuple[Any, ...], value: Any) -> None:
    """Of several values for one element the last is kept, and a bad index leaves the array as it was."""
    selection = _select(array, entries)
    base, source = selection.base, _staged(value, array)
    arrays = [each.copy() if overlaps(each, base) else each for each in selection.arrays]
    is_one_mask = len(arrays) == 1 and arrays[0]._dtype == "bool"
    if is_one_mask and math.prod(source._shape) == 1:
        source = source._reshape(())
        _plan_fill(layout_of(base), layout_of(arrays[0]), layout_of(source))((base, arrays[0], source))
        return
    indices = selection._replace(arrays=arrays).indices()
    layouts = [layout_of(each) for each in indices]
    plan = _plan(layout_of(base), selection.position, *layouts)
    source = _fitted(source, plan.shape)
    if 0 in plan.shape:
        return
    walks = _plan_scatter(layout_of(base), selection.position, selection.axes, layout_of(source), is_one_mask, *layouts)
    failed = Array._zeros(array._device, (1,), "i32")
    owners = [Array._empty(array._device, (math.prod(plan.extents),), walks.owner), *walks.slots] if walks.claim else []
    if not is_one_mask:
        walks.check(indices, *plan.extents, failed, *_stand_ins(indices, plan.extents), *owners)
    if walks.claim:
        walks.claim(indices, *plan.extents, failed, *owners)
    walks.store((base, *indices, source), *plan.extents, failed, *owners, *plan.steps)


def _staged(value: Any, array: "WaveArray") -> Array:
    """The bits of the value as elements of the array, apart from it and on its device."""
    if isinstance(value, int | float | np.generic):
        staged = _array.empty((), array._dtype, device=Device(array._device))
        staged[...] = value
    elif isinstance(value, _array.WaveArray) and value._dtype == array._dtype and not overlaps(value, array):
        staged = operand_of(value, array._device)
    else:
        source, lender, dtype = _array._source(value, BY_NAME[array._dtype])
        staged = _array._copy(source, dtype, array._device, lender)
    return staged._bitcast(_moved_as(array._dtype))


def _fitted(source: Array, shape: Shape) -> Array:
    """Without the leading axes of extent 1 that the shape lacks."""
    given = source._shape
    extra = max(len(given) - len(shape), 0)
    pairs = zip(given[::-1], (*shape[::-1], *[1] * extra), strict=False)
    if any(extent not in (1, wanted) for extent, wanted in pairs):
        raise ValueError(f"cannot broadcast an array of shape {tuple(given)} to {shape}")
    return source._index((0,) * extra)


@plan_cache
def _plan_fill(base: Layout, mask: Layout, value: Layout) -> Walk:
    """This needs no count of the mask, so the host does not wait."""
    require_distinct_elements(base)
    rank = len(base[1])
    tracks = [broadcast(base, rank), broadcast(mask, rank, rank - len(mask[1])), broadcast(value, rank)]
    return Walk(_fill_masked, (), base[1], tracks)


def _fill_masked(thread: Thread) -> None:
    base, mask, value = thread.places
    thread.builder.begin_if(mask.element)
    thread.builder.assign(base.element, value.element)


class _Scatter(NamedTuple):
    """Indices are checked first. Each then claims its element, whose owner is the last claimant, and owners store."""

    check: Walk
    claim: Walk | None
    """`None` if no element can get two different values."""
    store: Walk
    owner: str
    slots: Shape
    """The step through the table of owners along each indexed axis."""


@plan_cache
def _plan_scatter(
    base: Layout, position: int, axes: Shape, source: Layout, is_distinct: bool, *indices: Layout
) -> _Scatter:
    require_distinct_elements(base)
    plan = _plan(base, position, *indices)
    rank, chosen, reach = len(plan.shape), plan.chosen, math.prod(plan.extents)
    values, number = broadcast(source, rank), counter(chosen, rank, plan.trailing)
    is_contested = not is_distinct and any(map(operator.mul, values.steps, number.steps))
    owner = "i32" if math.prod(chosen) < 2**31 else "i64"
    details = (owner if is_contested else None,)
    listed = [counter(chosen, len(chosen)), *(broadcast(each, len(chosen)) for each in indices)]
    return _Scatter(
        Walk(_check_indices, (*details, *_described(axes, indices)), chosen, listed, reach=reach, checks=True),
        Walk(_claim, details, chosen, listed, reach=reach) if is_contested else None,
        Walk(_scatter, details, plan.shape, [*plan.tracks, values, number], reach=reach),
        owner,
        counter(plan.extents, len(plan.extents)).steps,
    )


def _owner_of(thread: Thread, dtype: str, positions: list[Formula]) -> Place:
    return Place(thread.builder.array("owners", dtype), _offset(thread, "slot", positions))


def _check_indices(thread: Thread, owner: str | None, *axes: tuple[int, str]) -> None:
    """It also clears the slots that will be claimed, so that a few indices into a long axis take little time."""
    builder, (_, *indices) = thread.builder, thread.places
    positions, are_inside = _positions(thread, indices)
    failed = builder.array("failed", "i32")
    for is_inside in are_inside:
        builder.begin_if(is_inside.is_false())
        builder.evaluate(fn.atomic_or(failed, 0, 1))
        builder.end()
    _fail_outside(thread, indices, are_inside, axes)
    if owner:
        builder.assign(_owner_of(thread, owner, positions).element, Formula(0))


def _begin_if_checked(thread: Thread) -> None:
    thread.builder.begin_if(thread.builder.array("failed", "i32").item(0).equals(0))


def _claim(thread: Thread, owner: str) -> None:
    number, *indices = thread.places
    positions, _ = _positions(thread, indices)
    _begin_if_checked(thread)
    thread.builder.evaluate(fn.atomic_max(*_owner_of(thread, owner, positions), number.address))


def _scatter(thread: Thread, owner: str | None) -> None:
    base, *indices, source, number = thread.places
    positions, _ = _positions(thread, indices)
    _begin_if_checked(thread)
    if owner:
        thread.builder.begin_if(_owner_of(thread, owner, positions).element.equals(number.address))
    thread.builder.assign(base.array.item(base.address + _offset(thread, "stride", positions)), source.element)
