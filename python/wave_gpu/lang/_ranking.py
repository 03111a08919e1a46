"""Where the greatest and least elements are. A NaN comes before any number, and of equals the first comes first."""

import math
from collections.abc import Callable

import numpy as np

from .._dtypes import bool as boolean, i32
from . import _reductions
from ._control import iterate, set_symbol
from ._elementwise import broadcast, isnan, select, self_index
from ._location import mistake
from ._program import MOST
from ._reductions import dim_of, refusing_axes
from ._symbols import Expr, Symbol, as_expr
from ._tiles import Tile, describe, is_float, node_of


def _first(x: Tile, best: Tile, dim: Expr, among: Tile | None = None) -> Tile:
    """The first position of an extreme, or -1."""
    is_best = (x == best) | isnan(x) if is_float(x.dtype) else x == best
    found = _reductions.min(select(is_best if among is None else is_best & among, self_index(dim, i32), MOST), dim=dim)
    return select(found == MOST, -1, found)


def _position(name: str, extreme: Callable[..., Tile], src: Tile, along: Expr | None) -> Tile:
    x = Tile(node_of(src))
    dim = dim_of(name, x._node, along)
    return _first(x, extreme(x, dim=dim), dim)


@refusing_axes
def argmax(src: Tile, dim: Expr | None = None) -> Tile:
    """The `i32` position of the first greatest element along a dimension, or of the first NaN. With none it is -1."""
    return _position("argmax", _reductions.max, src, dim)


@refusing_axes
def argmin(src: Tile, dim: Expr | None = None) -> Tile:
    """Like `argmax`, but for the least."""
    return _position("argmin", _reductions.min, src, dim)


def topk(src: Tile, k_dim: Expr | int, dim: Expr | None = None) -> tuple[Tile, Tile]:
    """The greatest elements along `dim` in descending order, and their `i32` positions. Both have `k_dim` in its place.

    It takes one pass over the tile for each. Beyond the elements that there are, a position is -1.
    """
    x, k_dim = Tile(node_of(src)), as_expr(k_dim)
    along = dim_of("topk", x._node, dim)
    if k_dim in x.shape:
        raise mistake(f"topk gives its results along {k_dim}, which {describe(x._node)} has", "give them a new symbol")
    dims = [k_dim if each in [along] else each for each in x.shape]
    least = -math.inf if is_float(x.dtype) else False if x.dtype is boolean else int(np.iinfo(x.dtype.dtype).min)
    lowest, rank = Tile(node_of(least, x.dtype)), Symbol(f"the rank along {k_dim}")

    def take_next(values: Tile, positions: Tile, is_left: Tile) -> tuple[Tile, ...]:
        best = _reductions.max(select(is_left, x, lowest), dim=along)
        position, is_its_turn = _first(x, best, along, is_left), self_index(k_dim) == rank
        set_symbol(rank, rank + 1)
        is_left &= self_index(along) != position
        return select(is_its_turn, best, values), select(is_its_turn, position, positions), is_left

    initial = [broadcast(lowest, dims), broadcast(Tile(node_of(-1, i32)), dims), broadcast(True, x.shape)]
    values, positions, _ = iterate(rank, initial, condition=rank < k_dim)(take_next)
    return values, positions
