"""Scans by any associative function. The order in which it combines elements depends only on the length of a row."""

import math
from collections.abc import Callable
from typing import Any

from .._dtypes import const, u32
from .._intrinsics import barrier, local_id, shared, workgroup_id
from .._kernel import kernel
from .._maths import cdiv
from ._arrays import Array, element_type, empty, scratch
from ._results import by_rows

_THREADS = 256
_HELD = 8
_ITEMS = tuple(range(_HELD))
_Const: Any = const


def add(a: Any, b: Any) -> Any:
    return a + b


def multiply(a: Any, b: Any) -> Any:
    return a * b


def greater(a: Any, b: Any) -> Any:
    """NaN if either is, and the later of equals."""
    return b if (b >= a) | (b != b) else a


def lesser(a: Any, b: Any) -> Any:
    return b if (b <= a) | (b != b) else a


def log_add_exp(a: Any, b: Any) -> Any:
    high = greater(a, b)
    return high if math.isinf(high) else high + math.log1p(math.exp(lesser(a, b) - high))


def scan(x: Array, axis: int, combine: Callable[[Any, Any], Any]) -> Array:
    """Each element combined with those before it, in its own type. The array is not empty."""
    out = empty(x, x.shape, element_type(x.dtype))
    by_rows(lambda rows, scanned: _scan_rows(rows, scanned, combine), axis, [x], [out])
    return out


def _scan_rows(x: Array, out: Array, combine: Callable[[Any, Any], Any]) -> None:
    rows, length = x.shape
    team_bits = (min(cdiv(length, _HELD), _THREADS) - 1).bit_length()
    tiles = cdiv(length, _THREADS * _HELD)
    grid = cdiv(rows * tiles << team_bits, _THREADS)
    if tiles == 1:
        _scan_tiles(x, out, combine, team_bits, False, grid=grid)
        return
    totals, ends = (scratch(x, (rows, tiles), element_type(x.dtype)) for _ in range(2))
    _scan_tiles(x, totals, combine, team_bits, True, grid=grid)
    _scan_rows(totals, ends, combine)
    _scan_tiles(x, out, combine, team_bits, False, ends, grid=grid)


# Every index comes from the arrays' own shapes.
@kernel(threads=_THREADS, bounds_check=False)
def _scan_tiles(x: Any, out: Any, combine: _Const, team_bits: Any, gives_totals: _Const, ends: Any = None) -> None:
    """A team of threads takes a short row, or the whole workgroup a tile of a long one."""
    thread, team, last = u32(local_id()), u32(1) << u32(team_bits), u32(x.shape[1] - 1)
    group, tile = divmod(workgroup_id(), cdiv(x.shape[1], _THREADS * _HELD))
    row, member = group * int(_THREADS // team) + int(thread >> u32(team_bits)), thread & team - 1
    source, first = x[min(row, len(x) - 1)], (u32(tile) * _THREADS + member) * _HELD
    # What lies past the end of a row reaches no result, so no identity is needed.
    held: Any = (source[min(first, last)],)
    for item in _ITEMS[1:]:
        held += (combine(held[-1], source[min(first + item, last)]),)
    totals, total, step = shared(_THREADS, x.dtype), held[-1], u32(1)
    totals[thread] = total
    barrier()
    while step < team:
        if member >= step:
            total = combine(totals[thread - step], total)
        barrier()
        totals[thread] = total
        barrier()
        step <<= 1
    if gives_totals:
        if member == team - 1:
            out[row, tile] = total
    elif row < len(x):
        before, follows = totals[max(thread, u32(1)) - 1], member > 0
        if ends is not None and tile > 0:
            before, follows = combine(ends[row, tile - 1], before) if follows else ends[row, tile - 1], True
        for item in _ITEMS:
            if first + item <= last:
                out[row, first + item] = combine(before, held[item]) if follows else held[item]
