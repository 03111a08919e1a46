"""The indices that an `IndexMapping` gives an access."""

from collections.abc import Sequence
from typing import Any, TypeAlias

from ._constraints import IteratorBindings
from ._graph import Buffer, Kind, Node, kernel_body, open_bodies, position_along
from ._location import mistake
from ._moving import moved
from ._symbols import Expr, ExprLike, names
from ._tiles import Tile, describe, leaf, node_of, union
from ._types import IndexMapping, distinct_dims

_Side: TypeAlias = dict[Expr, Expr]


def _names_a_tile(side: _Side, mapping: IndexMapping) -> bool:
    iterators = set(side.values())
    return all(each.op == "iterator" for each in iterators) and len(iterators) == len(side) == mapping.num_iterators


def sides_of(kind: Kind, memory: Buffer, mapping: IndexMapping) -> tuple[_Side, _Side]:
    """The buffer's and the tile's. An atomic takes a write's mapping, or else a read's, as Wave Lang's does."""
    as_read, as_write = (mapping.inputs, mapping.outputs), (mapping.outputs, mapping.inputs)
    dims = set(distinct_dims(memory.shape))
    choices = {"read": [as_read], "write": [as_write], "atomic": [as_write, as_read]}[kind]
    for in_memory, in_tile in choices:
        if set(in_memory) == dims and _names_a_tile(in_tile, mapping):
            return in_memory, in_tile
    memory_side, tile_side = ("inputs", "outputs") if kind == "read" else ("outputs", "inputs")
    if set(in_memory := choices[0][0]) != dims:
        raise mistake(
            f"the mapping's {memory_side} are {names(in_memory)}, but `{memory.name}` has {names(memory.shape)}",
            f"give `{memory_side}` an index for each of the array's dimensions",
        )
    raise mistake(f"the mapping's {tile_side} name the tile's dimensions, so each needs an iterator of its own")


def mapped_indices(
    kind: Kind, memory: Buffer, mapping: IndexMapping, values: Sequence[Any]
) -> tuple[tuple[Expr, ...], list[Expr]]:
    """The dimensions of an access, and its index along each axis of the buffer."""
    in_memory, in_tile = sides_of(kind, memory, mapping)
    owns: list[_Side | None] = [*mapping.dynamic_val_mappings, *[None] * len(values)]
    for position, (value, own) in enumerate(zip(values, mapping.dynamic_val_mappings, strict=False)):
        in_tile, owns[position] = _along_value(node_of(value), own, in_tile, in_memory)
    known = {iterator: position_along(dim) for dim, iterator in in_tile.items()}
    for position, value in enumerate(values):
        known[mapping.dynamic_val(position)] = _dynamic_value(value, owns[position], in_tile, known)
    known |= {iterator: memory.position_along(dim) for dim, iterator in in_tile.items()}
    indices = [in_memory[dim].subs(known) for dim in memory.shape]
    for each in (each for index in indices for each in index.leaves() if each.op == "dynamic"):
        raise mistake(f"the mapping uses {each}, but mapping_dynamic_vals has {len(values)} values")
    if kind == "read" and (gathering := _gathering(indices, in_tile, mapping)):
        for node in gathering.values():
            node.op = "gathers"
        indices = [index.subs({symbol: node.exprs[0] for symbol, node in gathering.items()}) for index in indices]
        dims = (union(gathering[dim].in_exprs()) if dim in gathering else [dim] for dim in in_tile)
        return tuple(dict.fromkeys(dim for each in dims for dim in each)), indices
    return tuple(in_tile), indices


def _along_value(value: Node, own: _Side, in_tile: _Side, in_memory: _Side) -> tuple[_Side, _Side]:
    """An iterator that only picks a dynamic value's elements runs along that value, whatever the mapping calls it."""
    foreign, absent = [dim for dim in value.dims if dim not in own], [dim for dim in own if dim not in value.dims]
    if len(foreign) != 1 or len(absent) != 1 or foreign[0] in in_tile:
        return in_tile, own
    iterator = own[absent[0]]
    if iterator not in in_tile.values() or any(iterator in set(index.leaves()) for index in in_memory.values()):
        return in_tile, own
    renamed = {foreign[0] if each in [iterator] else dim: each for dim, each in in_tile.items()}
    return renamed, {**own, foreign[0]: iterator}


def _dynamic_value(value: Any, own: _Side | None, in_tile: _Side, known: _Side) -> Expr:
    """A dynamic value at the positions that its own mapping gives."""
    node = node_of(value)
    wanted = {dim: in_tile.get(dim) if own is None else own.get(dim) for dim in node.dims}
    places = {dim: index for dim, index in wanted.items() if index is not None}
    if len(places) < len(wanted):
        raise mistake(
            f"a dynamic value is {describe(node)}, but its mapping has {names(own or in_tile)}",
            "give a value with the mapping's dimensions",
        )
    if all(in_tile.get(dim) == index for dim, index in places.items()):
        return leaf(value)
    places = {dim: index.subs(known) for dim, index in places.items()}
    return leaf(Tile(moved(node, places, "a dynamic value whose mapping moves it")))


def _gathering(indices: list[Expr], in_tile: _Side, mapping: IndexMapping) -> dict[Expr, Node]:
    """The `set_symbol` of each symbol that a mapping such as `{S: S} -> {S: i}` takes as a tile of indices."""
    leaves = {each for index in [*indices, *mapping.inputs.values()] for each in index.leaves()}
    wanted = [dim for dim, iterator in in_tile.items() if dim in leaves and iterator not in leaves]
    earlier = (node for body in open_bodies() for node in body.nodes) if wanted else ()
    latest = {node.detail: node for node in earlier if node.kind == "set_symbol" and node.detail in wanted}
    return {symbol: node for symbol, node in latest.items() if union(node.in_exprs())}


def bound_mapping(
    kind: Kind, memory: Buffer, source: Sequence[ExprLike] | None, target: Sequence[ExprLike] | None
) -> IndexMapping:
    """The mapping that `source` and `target` spell with the iterators of `IteratorBindings`."""
    indices, given = (source, target) if kind == "read" else (target, source)
    memory_side, tile_side = ("source", "target") if kind == "read" else ("target", "source")
    if not isinstance(indices, Sequence) or not isinstance(given, Sequence) or len(indices) != len(memory.shape):
        raise mistake(
            "`source` and `target` go together",
            f"give `{memory_side}` an index for each of {names(memory.shape)}, and `{tile_side}` the tile's iterators",
        )
    bindings = [each.bindings for each in kernel_body().constraints if isinstance(each, IteratorBindings)]
    dims = {symbol: dim for each in bindings for symbol, dim in each.items()}
    iterators = {symbol: IndexMapping.iterator(position) for position, symbol in enumerate(distinct_dims(given))}
    for symbol in (each for each in iterators if each not in dims):
        raise mistake(
            f"`{tile_side}` has `{symbol}`, which is no iterator",
            "bind a symbol to each of the tile's dimensions, with a constraint such as `wl.IteratorBindings({m: M})`",
        )
    in_tile = {dims[symbol]: iterator for symbol, iterator in iterators.items()}
    in_memory = {dim: leaf(index).subs(iterators) for dim, index in zip(memory.shape, indices, strict=True)}
    return IndexMapping(len(iterators), *((in_memory, in_tile) if kind == "read" else (in_tile, in_memory)))
