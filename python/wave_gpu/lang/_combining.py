"""Reductions and scans with a function of the user's own."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from .._dtypes import bool as boolean
from ._control import matching, require_parameters, several
from ._elementwise import select
from ._graph import record, recording
from ._location import here, mistake
from ._reductions import dim_of
from ._symbols import Expr
from ._tiles import Operand, Tile, converted, describe, node_of, operand_of, union, with_dims

_Tiles = TypeVar("_Tiles", Tile, tuple[Tile, ...])
_Init = Operand | Sequence[Operand] | None

_ON_SCALARS = ("constant", "parameter", "carried", "tile_start", "tile_size", "index", "map", "alias")


def scan(
    combine: Callable[[_Tiles, _Tiles], Any], tiles: _Tiles, dim: Expr | None = None, *, init: _Init = None
) -> _Tiles:
    """For each element along a dimension, it and all those before it, combined in order.

    `combine(earlier, later)` takes and gives a tile, or a tuple, like `tiles`. It must be associative, and need not
    commute. `init` comes before the first element.
    """
    return _along("scan", combine, tiles, dim, init)  # type: ignore[no-any-return]


def reduce(
    combine: Callable[[_Tiles, _Tiles], Any], tiles: _Tiles, dim: Expr | None = None, *, init: _Init = None
) -> _Tiles:
    """Like `scan`, but gives only the last result. With no elements that is `init`, or else zero."""
    return _along("reduce", combine, tiles, dim, init)  # type: ignore[no-any-return]


def _along(name: str, combine: Callable[[Any, Any], Any], tiles: Any, along: Expr | None, init: _Init) -> Any:
    if not callable(combine) or not several(tiles):
        raise mistake(f"{name} takes a function and then some tiles", f"write `wl.{name}(combine, (a, b), dim=N)`")
    location, given = here(), [converted(node, node.dtype) for node in map(operand_of, several(tiles))]
    require_parameters(combine, 2, "`combine` takes two parameters", "write `def combine(earlier, later)`")
    operands = [with_dims(node, union(given))._node for node in given]
    dim = dim_of(name, operands[0], along)

    def shaped(parts: Sequence[Tile]) -> Any:
        return tuple(parts) if isinstance(tiles, Sequence) else parts[0]

    with recording() as body:
        body.carried = [record("carried", (), node.dtype) for node in given * 2]
        earlier, later = body.carried[: len(given)], body.carried[len(given) :]
        returned = several(combine(shaped([*map(Tile, earlier)]), shaped([*map(Tile, later)])))
        for node in [*body.nodes, *map(operand_of, returned)]:
            if node.dims or (node.owner is body and node.kind not in _ON_SCALARS):
                raise (node.location if node.owner is body else location).error(
                    "`combine` can only do arithmetic on its parameters and on scalars",
                    "make any other tile beforehand, and pass it among the tiles",
                )
        body.yields = [
            converted(new, old.dtype)
            for new, old in zip(matching(returned, earlier, "tiles", location), earlier, strict=True)
        ]
    dims = [each for each in operands[0].dims if name == "scan" or each != dim]
    whole = record("combine", dims, boolean, operands, detail=dim, op=name)
    whole.body = body
    results = [Tile(record("result", dims, node.dtype, [whole], detail=at)) for at, node in enumerate(given)]
    starts: list[Any] = [node.dtype(0) for node in given]
    if init is not None:
        if len(several(init)) != len(given):
            raise mistake(f"`init` has {len(several(init))} values for {len(given)} tiles", "give one for each")
        starts = [Tile(node_of(value, node.dtype)) for value, node in zip(several(init), given, strict=True)]
        for start in (each for each in starts if not set(each.shape) <= set(dims) - {dim}):
            raise mistake(f"{name} along {dim} cannot start from {describe(start._node)}", f"reduce it over {dim}")
        started = several(combine(shaped(starts), shaped(results)))
        results = [with_dims(node_of(new, old.dtype), tuple(dims)) for new, old in zip(started, given, strict=True)]
    if name == "reduce":
        has_any = Tile(record("result", dims, boolean, [whole], detail=len(given)))
        results = [select(has_any, result, start) for result, start in zip(results, starts, strict=True)]
    return shaped(results)
