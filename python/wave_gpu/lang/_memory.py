"""Reads, writes and atomics."""

from collections.abc import Mapping, Sequence
from typing import Any

from .._dtypes import bool as boolean, i32
from ._graph import Buffer, Kind, Node, nodes_in, open_bodies, position_along, record
from ._location import mistake
from ._moving import moved
from ._symbols import Expr, build, leaf_of, names
from ._tiles import Operand, Tile, describe, leaf, node_of, union
from ._types import IndexMapping, distinct_dims


def _buffer(memory: Any) -> Buffer:
    if not isinstance(memory, Buffer):
        given = f"the tile {memory}" if isinstance(memory, Tile) else type(memory).__name__
        raise mistake(f"expected a parameter that is annotated with `wl.Memory`, not {given}")
    return memory


def _dims_in(indices: list[Expr]) -> tuple[Expr, ...]:
    return tuple(dict.fromkeys(dim for node in nodes_in(indices) for dim in node.dims))


def _indices(
    memory: Buffer, mapping: IndexMapping | None, values: Any, at: Any, is_read: bool
) -> tuple[tuple[Expr, ...], list[Expr]]:
    """The dimensions of an access, and its index along each axis of the buffer."""
    values = list(values) if isinstance(values, Sequence) else [values]
    if mapping is None:
        if values:
            raise mistake("mapping_dynamic_vals needs a mapping")
        indices = _indices_at(memory, at)
        return _dims_in(indices), indices
    if not isinstance(mapping, IndexMapping):
        raise mistake(f"mapping must be an IndexMapping, not {type(mapping).__name__}")
    if at is not None:
        raise mistake("an access takes `mapping` or `at`, and not both")
    in_memory, in_tile = (mapping.inputs, mapping.outputs) if is_read else (mapping.outputs, mapping.inputs)
    memory_side, tile_side = ("inputs", "outputs") if is_read else ("outputs", "inputs")
    if set(in_memory) != set(distinct_dims(memory.shape)):
        raise mistake(
            f"the mapping's {memory_side} are {names(in_memory)}, but `{memory.name}` has {names(memory.shape)}"
        )
    iterators = set(in_tile.values())
    if any(each.op != "iterator" for each in iterators) or not len(iterators) == len(in_tile) == mapping.num_iterators:
        raise mistake(f"the mapping's {tile_side} name the tile's dimensions, so each needs an iterator of its own")
    known = {iterator: position_along(dim) for dim, iterator in in_tile.items()}
    for position, value in enumerate(values):
        own = mapping.dynamic_val_mappings[position : position + 1]
        known[mapping.dynamic_val(position)] = _dynamic_value(value, own[0] if own else None, in_tile, known)
    indices = [in_memory[dim].subs(known) for dim in memory.shape]
    for each in (each for index in indices for each in index.leaves() if each.op == "dynamic"):
        raise mistake(f"the mapping uses {each}, but mapping_dynamic_vals has {len(values)} values")
    if is_read and (gathering := _gathering(indices, in_tile, mapping)):
        for node in gathering.values():
            node.op = "gathers"
        indices = [index.subs({symbol: node.exprs[0] for symbol, node in gathering.items()}) for index in indices]
        dims = (union(gathering[dim].in_exprs()) if dim in gathering else [dim] for dim in in_tile)
        return tuple(dict.fromkeys(dim for each in dims for dim in each)), indices
    return tuple(in_tile), indices


def _index(index: Any, memory: Buffer, axis: int) -> Expr:
    """As in any kernel, a negative constant counts from the end."""
    found, length = leaf(index), memory.type.lengths[axis]
    if (found.number or 0) >= 0:
        return found
    return build("+", leaf_of("length", memory.name, axis) if length is None else length, found)


def _indices_at(memory: Buffer, at: Any) -> list[Expr]:
    if isinstance(at, Sequence):
        if len(at) != len(memory.shape):
            raise mistake(f"`at` has {len(at)} indices, but `{memory.name}` has {names(memory.shape)}")
        return [_index(index, memory, axis) for axis, index in enumerate(at)]
    if at is not None and not isinstance(at, Mapping):
        raise mistake(f"`at` is a dictionary by dimension, or a list, not {type(at).__name__}")
    given = dict(zip(distinct_dims(list(at or ())), (at or {}).values(), strict=True))
    for dim in given.keys() - set(distinct_dims(memory.shape)):
        raise mistake(f"`at` names {dim}, but `{memory.name}` has {names(memory.shape)}")
    return [
        _index(given[dim], memory, axis) if dim in given else position_along(dim)
        for axis, dim in enumerate(memory.shape)
    ]


def _dynamic_value(
    value: Any, own: dict[Expr, Expr] | None, in_tile: dict[Expr, Expr], known: dict[Expr, Expr]
) -> Expr:
    """A dynamic value at the positions that its own mapping gives."""
    node = node_of(value)
    wanted = {dim: in_tile.get(dim) if own is None else own.get(dim) for dim in node.dims}
    places = {dim: index for dim, index in wanted.items() if index is not None}
    if len(places) < len(wanted):
        raise mistake(f"a dynamic value is {describe(node)}, but its mapping has {names(own or in_tile)}")
    if all(in_tile.get(dim) == index for dim, index in places.items()):
        return leaf(value)
    places = {dim: index.subs(known) for dim, index in places.items()}
    return leaf(Tile(moved(node, places, "a dynamic value whose mapping moves it")))


def _gathering(indices: list[Expr], in_tile: dict[Expr, Expr], mapping: IndexMapping) -> dict[Expr, Node]:
    """The `set_symbol` of each symbol that a mapping such as `{S: S} -> {S: i}` takes as a tile of indices."""
    leaves = {each for index in [*indices, *mapping.inputs.values()] for each in index.leaves()}
    wanted = [dim for dim, iterator in in_tile.items() if dim in leaves and iterator not in leaves]
    earlier = (node for body in open_bodies() for node in body.nodes) if wanted else ()
    latest = {node.detail: node for node in earlier if node.kind == "set_symbol" and node.detail in wanted}
    return {symbol: node for symbol, node in latest.items() if union(node.in_exprs())}


def _access(
    kind: Kind,
    op: str,
    memory: Buffer,
    dims: tuple[Expr, ...],
    indices: list[Expr],
    values: list[Node],
    mapping: IndexMapping | None,
    mask: Operand | None,
) -> Node:
    if kind == "atomic" and memory.dtype.itemsize < 2:
        raise mistake(f"an atomic needs elements of 16 bits or more, and `{memory.name}` has {memory.dtype}")
    masks = [] if mask is None else [node_of(mask)]
    if masks and masks[0].dtype is not boolean:
        raise mistake(f"a mask is a bool, not {describe(masks[0])}")
    dims = tuple(dict.fromkeys([*dims, *union(masks)]))
    node = record(kind, dims, memory.dtype, [*values, *masks], exprs=indices, detail=memory, op=op)
    node.is_checked = mapping is None and mask is None
    return node


def read(
    memory: Buffer,
    elements_per_thread: object = None,
    mapping: IndexMapping | None = None,
    mapping_dynamic_vals: Sequence[Operand] | Operand = (),
    flags: object = None,
    *,
    at: Mapping[Expr, Operand] | Sequence[Operand] | None = None,
    mask: Operand | None = None,
) -> Tile:
    """The present tile of a buffer. An element outside the buffer, or where `mask` is false, reads as zero.

    `at` is a shorter way to say a mapping: it gives an index, which may be a tile, for some dimensions or as a list
    for all. One that comes from memory must be inside the buffer, unless there is a `mask`.

    `elements_per_thread` and `flags` are hints.
    """
    dims, indices = _indices(_buffer(memory), mapping, mapping_dynamic_vals, at, is_read=True)
    return Tile(_access("read", "", memory, dims, indices, [], mapping, mask))


def _store(
    kind: Kind, op: str, value: Any, memory: Any, mapping: IndexMapping | None, values: Any, at: Any, mask: Any
) -> Node:
    node = node_of(value, _buffer(memory).dtype)
    dims, indices = _indices(memory, mapping, values, at, is_read=False)
    return _access(kind, op, memory, dims, indices, [node], mapping, mask)


def write(
    value: Operand,
    memory: Buffer,
    elements_per_thread: object = None,
    mapping: IndexMapping | None = None,
    mapping_dynamic_vals: Sequence[Operand] | Operand = (),
    flags: object = None,
    *,
    at: Mapping[Expr, Operand] | Sequence[Operand] | None = None,
    mask: Operand | None = None,
) -> None:
    """Stores a tile, converted to the buffer's type, with the options of `read`. What falls outside is skipped."""
    _store("write", "", value, memory, mapping, mapping_dynamic_vals, at, mask)


def _atomic(op: str, summary: str) -> Any:
    def atomic(
        value: Operand,
        memory: Buffer,
        elements_per_thread: object = None,
        mapping: IndexMapping | None = None,
        mapping_dynamic_vals: Sequence[Operand] | Operand = (),
        *,
        at: Mapping[Expr, Operand] | Sequence[Operand] | None = None,
        mask: Operand | None = None,
    ) -> Tile:
        return Tile(_store("atomic", op, value, memory, mapping, mapping_dynamic_vals, at, mask))

    atomic.__name__ = atomic.__qualname__ = f"atomic_{op}"
    atomic.__doc__ = f"Like `write`, but {summary} atomically, and returns the previous contents."
    return atomic


atomic_add = _atomic("add", "adds to each element")
atomic_min = _atomic("min", "keeps the lesser of each pair")
atomic_max = _atomic("max", "keeps the greater of each pair")


def scatter_add(
    src: Operand,
    idx: Operand,
    dim: Expr | int,
    memory: Buffer,
    mapping: IndexMapping | None = None,
    elements_per_thread: object = None,
    *,
    mask: Operand | None = None,
) -> None:
    """Adds each element atomically, at the position that `idx` gives along one dimension or axis of the buffer."""
    shape = _buffer(memory).shape
    axes = range(-len(shape), len(shape)) if isinstance(dim, int) else ()
    if dim not in (axes or shape):
        raise mistake(f"`{memory.name}` has {names(shape)}, and no dimension {dim}", "name one of those")
    axis = dim if isinstance(dim, int) else shape.index(dim)
    _, indices = _indices(memory, mapping, (), None, is_read=False)
    indices[axis] = leaf(idx)
    _access("atomic", "add", memory, _dims_in(indices), indices, [node_of(src, memory.dtype)], None, mask)


def fence() -> None:
    """Orders this workgroup's earlier accesses before its later ones, as every other workgroup sees them."""
    record("fence", (), i32)


def workgroup_barrier() -> None:
    """Does nothing, since a workgroup's accesses always take effect in order."""


shared_memory_barrier = workgroup_barrier
