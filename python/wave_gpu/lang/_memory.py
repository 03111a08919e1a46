"""Reads, writes and atomics."""

from collections.abc import Mapping, Sequence
from typing import Any

from .._dtypes import bool as boolean, i32
from ._graph import Buffer, Kind, Node, nodes_in, record
from ._location import mistake
from ._mappings import bound_mapping, mapped_indices, sides_of
from ._scratch import Scratch
from ._symbols import Expr, ExprLike, build, leaf_of, names
from ._tiles import Operand, Tile, describe, leaf, node_of, union, with_dims
from ._types import IndexMapping, distinct_dims


def _buffer(memory: Any) -> Buffer:
    if not isinstance(memory, Buffer):
        given = f"the tile {memory}" if isinstance(memory, Tile) else type(memory).__name__
        raise mistake(f"expected a parameter that is annotated with `wl.Memory`, not {given}")
    return memory


def _dims_in(indices: list[Expr]) -> tuple[Expr, ...]:
    return tuple(dict.fromkeys(dim for node in nodes_in(indices) for dim in node.dims))


def _indices(
    kind: Kind, memory: Buffer, mapping: IndexMapping | None, values: Any, at: Any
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
    return mapped_indices(kind, memory, mapping, values)


def _one_mapping(
    kind: Kind, memory: Any, mapping: IndexMapping | None, source: Any, target: Any
) -> IndexMapping | None:
    if source is None and target is None:
        return mapping
    if mapping is not None:
        raise mistake("an access takes `mapping`, or `source` and `target`, and not both")
    return bound_mapping(kind, _buffer(memory), source, target)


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
        _index(given[dim], memory, axis) if dim in given else memory.position_along(dim)
        for axis, dim in enumerate(memory.shape)
    ]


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
        raise mistake(
            f"an atomic needs elements of 16 bits or more, and `{memory.name}` has {memory.dtype}",
            "use an array of a wider type",
        )
    masks = [] if mask is None else [node_of(mask)]
    if masks and masks[0].dtype is not boolean:
        raise mistake(f"a mask is a bool, not {describe(masks[0])}", "compare it, as in `mask=x != 0`")
    dims = tuple(dict.fromkeys([*dims, *union(masks)]))
    if isinstance(memory, Scratch):
        indices, memory = [memory.workgroup, *indices], memory.whole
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
    source: Sequence[ExprLike] | None = None,
    target: Sequence[ExprLike] | None = None,
) -> Tile:
    """The present tile of a buffer. An element outside the buffer, or where `mask` is false, reads as zero.

    `at` is a shorter way to say a mapping: it gives an index, which may be a tile, for some dimensions or as a list
    for all. One that comes from memory must be inside the buffer, unless there is a `mask`. `source` and `target`
    are a third way, with the symbols of `IteratorBindings`.

    `elements_per_thread` and `flags` are hints.
    """
    mapping = _one_mapping("read", memory, mapping, source, target)
    dims, indices = _indices("read", _buffer(memory), mapping, mapping_dynamic_vals, at)
    return Tile(_access("read", "", memory, dims, indices, [], mapping, mask))


def _store(
    kind: Kind, op: str, value: Any, memory: Any, mapping: IndexMapping | None, values: Any, at: Any, mask: Any
) -> Node:
    node = node_of(value, _buffer(memory).dtype)
    dims, indices = _indices(kind, memory, mapping, values, at)
    if mapping and node.kind == "constant":
        # The mapping's dimension may have given way to a dynamic value's.
        named = sides_of(kind, memory, mapping)[1]
        node = with_dims(node, tuple(dim for dim in node.dims if dim in dims or dim not in named))._node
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
    source: Sequence[ExprLike] | None = None,
    target: Sequence[ExprLike] | None = None,
) -> None:
    """Stores a tile, converted to the buffer's type, with the options of `read`. What falls outside is skipped."""
    mapping = _one_mapping("write", memory, mapping, source, target)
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
    _, indices = _indices("atomic", memory, mapping, (), None)
    indices[axis] = leaf(idx)
    _access("atomic", "add", memory, _dims_in(indices), indices, [node_of(src, memory.dtype)], None, mask)


def fence() -> None:
    """Orders this workgroup's earlier accesses before its later ones, as every other workgroup sees them."""
    record("fence", (), i32)


def workgroup_barrier() -> None:
    """Does nothing, since a workgroup's accesses always take effect in order."""


shared_memory_barrier = workgroup_barrier
