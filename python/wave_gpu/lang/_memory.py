"""Reads, writes and atomics."""

from collections.abc import Mapping, Sequence
from typing import Any

from .._dtypes import bool as boolean, i32, i64
from ._graph import Buffer, Kind, Node, node_for, nodes_in, record
from ._location import mistake
from ._symbols import Expr, build, leaf_of, names
from ._tiles import Operand, Tile, describe, leaf, node_of, union
from ._types import IndexMapping, distinct_dims


def _position(dim: Expr) -> Expr:
    return record("position", [dim], i64, detail=dim, is_plain=True).leaf


def _buffer(memory: Any) -> Buffer:
    if not isinstance(memory, Buffer):
        given = f"the tile {memory}" if isinstance(memory, Tile) else type(memory).__name__
        raise mistake(f"expected a parameter that is annotated with `wl.Memory`, not {given}")
    return memory


def _indices(
    memory: Buffer, mapping: IndexMapping | None, values: Any, at: Any, is_read: bool
) -> tuple[tuple[Expr, ...], list[Expr]]:
    """The dimensions of an access, and its index along each axis of the buffer."""
    values = list(values) if isinstance(values, Sequence) else [values]
    if mapping is None:
        if values:
            raise mistake("mapping_dynamic_vals needs a mapping")
        indices = _indices_at(memory, at)
        return tuple(dict.fromkeys(dim for node in nodes_in(indices) for dim in node.dims)), indices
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
    known = {iterator: _position(dim) for dim, iterator in in_tile.items()}
    for position, value in enumerate(values):
        own = mapping.dynamic_val_mappings[position : position + 1]
        known[mapping.dynamic_val(position)] = _dynamic_value(value, own[0] if own else None, in_tile, known)
    indices = [in_memory[dim].subs(known) for dim in memory.shape]
    for each in (each for index in indices for each in index.leaves() if each.op == "dynamic"):
        raise mistake(f"the mapping uses {each}, but mapping_dynamic_vals has {len(values)} values")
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
        _index(given[dim], memory, axis) if dim in given else _position(dim) for axis, dim in enumerate(memory.shape)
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
    return leaf(Tile(_moved(node, {dim: index.subs(known) for dim, index in places.items()}, {})))


def _moved(node: Node, places: dict[Expr, Expr], done: dict[Node, Node]) -> Node:
    """Computes a tile again at other positions, since a tile cannot be indexed."""
    if not node.dims or node in done:
        return done.get(node, node)
    if node.kind == "position":
        index = places[node.detail]
        return record("index", union(nodes_in([index])), i64, exprs=[index], is_plain=True)
    if node.kind not in ("constant", "index", "map", "alias", "read"):
        raise mistake(
            "a dynamic value whose mapping moves it must come from reads and elementwise operations",
            f"this one depends on line {node.location.line}",
        )

    def move(each: Expr) -> Expr:
        return _moved(node_for(each), places, done).leaf if each.op == "node" else each

    args, exprs = [_moved(arg, places, done) for arg in node.args], [expr.rewrite(move) for expr in node.exprs]
    dims = union([*args, *nodes_in(exprs)])
    done[node] = record(
        node.kind,
        dims,
        node.dtype,
        args,
        exprs=exprs,
        detail=node.detail,
        op="again" if node.kind == "read" else node.op,
        is_plain=node.is_plain,
    )
    return done[node]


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
        if _buffer(memory).dtype.itemsize < 2:
            raise mistake(f"an atomic needs elements of 16 bits or more, and `{memory.name}` has {memory.dtype}")
        return Tile(_store("atomic", op, value, memory, mapping, mapping_dynamic_vals, at, mask))

    atomic.__name__ = atomic.__qualname__ = f"atomic_{op}"
    atomic.__doc__ = f"Like `write`, but {summary} atomically, and returns the previous contents."
    return atomic


atomic_add = _atomic("add", "adds to each element")
atomic_min = _atomic("min", "keeps the lesser of each pair")
atomic_max = _atomic("max", "keeps the greater of each pair")


def fence() -> None:
    """Orders this workgroup's earlier accesses before its later ones, as every other workgroup sees them."""
    record("fence", (), i32)


def workgroup_barrier() -> None:
    """Does nothing, since a workgroup's accesses always take effect in order."""


shared_memory_barrier = workgroup_barrier
