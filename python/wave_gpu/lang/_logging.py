"""Shows a tile to the host."""

from collections.abc import Callable, Sequence
from typing import Any

from ._elementwise import minimum, tile_size, tile_start
from ._graph import open_bodies
from ._location import mistake
from ._memory import write
from ._supplied import Log, supplied_buffer
from ._symbols import Expr, as_expr
from ._tiles import Operand, Tile, leaf, node_of
from ._types import IndexMapping, MemoryType, distinct_dims


def debug_log(
    value: Operand,
    label: str | None = None,
    extra_iteration_dimensions: Sequence[tuple[Expr, Expr, int]] | None = None,
    mapping: IndexMapping | None = None,
    mapping_dynamic_vals: Sequence[Operand] | Operand = (),
    printer: Callable[[str, Any], object] | None = print,
    handler: Callable[[dict[str, Any]], object] | None = None,
) -> None:
    """Writes a tile to an array of its own. After the launch come `printer(label, array)`, and `handler(logs)`.

    In a loop, the array has the last trip's values. Each `(name, dim, count)` of `extra_iteration_dimensions` gives it
    a leading axis for the first `count` tiles of `iterate(dim)`, whose last position takes any later ones.
    """
    tile, slots, counts = Tile(node_of(value)), {}, []
    for name, dim, count in extra_iteration_dimensions or ():
        if not (loops := [body for body in open_bodies() if body.along in [dim]]):
            raise mistake(f"this is not inside `iterate({dim})`", "leave out `extra_iteration_dimensions`")
        loops[0].is_exact = True
        slots[as_expr(name)] = leaf(minimum(tile_start(dim) // tile_size(dim), count - 1))
        counts.append(as_expr(count))
    own = tuple(mapping.outputs) if isinstance(mapping, IndexMapping) else tile.shape
    memory = MemoryType(distinct_dims([*slots, *own]), tile.dtype, (*counts, *own))
    if isinstance(mapping, IndexMapping):
        outputs = slots | mapping.outputs
        mapping = IndexMapping(mapping.num_iterators, mapping.inputs, outputs, mapping.dynamic_val_mappings)
    buffer = supplied_buffer("log", memory, Log(label, tuple(slots), printer, handler))
    write(tile, buffer, None, mapping, mapping_dynamic_vals, at=None if mapping else slots)
