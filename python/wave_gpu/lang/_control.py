"""Loops, branches and symbols that are set at run time."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

from .._dtypes import bool as boolean, i32, i64
from ._graph import Body, Loop, Node, record, recording
from ._location import Location, here, mistake
from ._symbols import Expr, Symbol, as_expr, names
from ._tiles import Operand, Tile, converted, describe, is_float, leaf, node_of, operand_of


def _several(values: Any) -> list[Any]:
    return [] if values is None else list(values) if isinstance(values, Sequence) else [values]


def _yields(returned: Any, like: list[Node], what: str, location: Location) -> list[Node]:
    """A body's results, which must suit the values that they replace. Those that are plain may take their types."""
    values = _several(returned)
    if len(values) != len(like):
        raise location.error(f"the body returns {len(values)} values, but {what} has {len(like)}")
    nodes = list(map(_meeting, map(operand_of, values), like))
    for position, (new, old) in enumerate(zip(nodes, like, strict=True)):
        takes_type = old.is_plain and is_float(new.dtype) == is_float(old.dtype)
        if not (new.dtype is old.dtype or takes_type) or not set(new.dims) <= set(old.dims):
            raise location.error(f"the body returns {describe(new)}, but {what}[{position}] is {describe(old)}")
    return nodes


def _meeting(new: Node, old: Node) -> Node:
    """A plain value in the type of the one that it replaces. Only an integer stays plain."""
    if not new.is_plain or (old.is_plain and not is_float(old.dtype) and not is_float(new.dtype)):
        return new
    return converted(new, new.dtype if is_float(new.dtype) and not is_float(old.dtype) else old.dtype)


def _like(old: Node, new: Node) -> Node:
    """A value in the type of the one that replaces it."""
    return old if new.is_plain else converted(old, new.dtype)


def _results(node: Node, body: Body, like: list[Node], location: Location) -> Any:
    node.body, node.location = body, location
    tiles = [
        Tile(record("result", old.dims, old.dtype, [node], detail=position, is_plain=old.is_plain))
        for position, old in enumerate(like)
    ]
    return tuple(tiles) if len(tiles) > 1 else tiles[0] if tiles else None


def _bound(value: Operand | None) -> Expr | None:
    return None if value is None else leaf(value)


def iterate(
    axis: Expr,
    init_args: Sequence[Operand] | Operand = (),
    step: int = 1,
    start: Operand | None = None,
    condition: Expr | None = None,
    *,
    end: Operand | None = None,
    until: Operand | None = None,
) -> Callable[[Callable[..., Any]], Any]:
    """Runs a function on each tile of a dimension. It takes and returns the carried values, and its name becomes
    their final ones.

    `start` and `end` narrow the dimension to those positions. `until` skips the tiles that begin there or later, and
    cuts none short. `step` takes every so many tiles.

    With a `condition` it is a while loop. The symbol `axis` then numbers the tile, from `start`, and the body moves it
    with `set_symbol`; `GET_ITER_ARG(i)` in the condition is a carried value.
    """
    location, given = here(), [operand_of(value) for value in _several(init_args)]
    first = [node_of(Tile(node)) for node in given]
    if not isinstance(step, int) or step < 1:
        raise mistake(f"step must be a positive integer, not {step}")
    if condition is not None and (step != 1 or end is not None or until is not None):
        raise mistake("a loop with a condition takes no `step`, `end` or `until`")
    bounds = _bound(start), _bound(end), _bound(until), _bound(condition)
    loop = Loop(as_expr(axis), step, *bounds)

    def trace(function: Callable[..., Any]) -> Any:
        try:
            inspect.signature(function).bind(*first)
        except TypeError:
            raise location.error(f"the body must take one parameter for each of the {len(first)} init_args") from None
        with recording() as body:
            body.carried = [
                record("carried", old.dims, old.dtype, detail=at, is_plain=old.is_plain) for at, old in enumerate(first)
            ]
            yields = _yields(function(*map(Tile, body.carried)), given, "init_args", location)
            # A plain float has been carried in the default float.
            body.yields = [
                converted(new, old.dtype) if is_float(old.dtype) else new
                for new, old in zip(yields, first, strict=True)
            ]
        initial = list(map(_like, first, body.yields))
        if loop.condition is not None:
            _check_while(loop.dim, loop.condition, body, location)
        node = record("loop", (), i32, initial, exprs=[each for each in bounds if each is not None], detail=loop)
        return _results(node, body, initial, location)

    return trace


def _check_while(dim: Expr, condition: Expr, body: Body, location: Location) -> None:
    carried = [each.payload for each in condition.leaves() if each.op == "carried"]
    for position in carried:
        if position not in range(len(body.carried)) or body.carried[position].dtype not in (i32, i64, boolean):
            raise location.error(f"GET_ITER_ARG({position}) must be an integer or a bool among the init_args")
    if not carried and not any(node.kind == "set_symbol" and node.detail == dim for node in body.nodes):
        raise location.error("this loop never moves on", f"call `wl.set_symbol({dim}, next)` in its body")


def conditional(
    condition: Operand, else_return: Sequence[Operand] | Operand | None = None
) -> Callable[[Callable[[], Any]], Any]:
    """Runs a function where a condition holds. Its name becomes its results, or elsewhere those of `else_return`.

    A condition that varies within a tile masks the writes inside, and selects among the results.
    """
    location, otherwise = here(), [operand_of(value) for value in _several(else_return)]
    test = node_of(condition, boolean)
    for old in otherwise:
        if not set(test.dims) <= set(old.dims):
            raise mistake(f"the condition varies along {names(test.dims)}, but a result is {describe(old)}")

    def trace(function: Callable[[], Any]) -> Any:
        with recording() as body:
            body.yields = _yields(function(), otherwise, "else_return", location)
        others = list(map(_like, otherwise, body.yields))
        return _results(record("branch", (), i32, [test, *others]), body, others, location)

    return trace


def set_symbol(symbol: Symbol, value: Operand) -> None:
    """Gives a symbol a value for the rest of the present body. For a dimension, that is its size."""
    if not isinstance(symbol, Expr) or symbol.op != "symbol":
        raise mistake(f"set_symbol takes a symbol first, not {symbol}")
    record("set_symbol", (), i32, exprs=[leaf(value)], detail=symbol)
