"""Loops, branches and symbols that are set at run time."""

import inspect
from collections.abc import Callable, Container, Sequence
from typing import Any

import numpy as np

from .._dtypes import DType, bool as boolean, f32, f64, i32, i64, u64
from ._graph import Body, Loop, Node, nodes_in, ragged_dims, record, recording
from ._location import Location, here, mistake
from ._symbols import Expr, Symbol, as_expr, names
from ._tiles import Operand, Tile, converted, describe, is_float, is_size, leaf, node_of, operand_of, union, with_dims


def several(values: Any) -> list[Any]:
    return [] if values is None else list(values) if isinstance(values, Sequence) else [values]


def matching(returned: Any, like: list[Node], what: str, location: Location) -> list[Node]:
    """A body's results, which must suit the values that they replace."""
    values = several(returned)
    if len(values) != len(like):
        raise location.error(f"the body returns {len(values)} values, but {what} has {len(like)}")
    nodes = list(map(operand_of, values))
    for position, (new, old) in enumerate(zip(nodes, like, strict=True)):
        takes_type = new.is_plain and (is_float(old.dtype) or not is_float(new.dtype))
        if not (new.dtype is old.dtype or old.is_plain or takes_type) or not set(new.dims) <= set(old.dims):
            extra = [dim for dim in new.dims if dim not in old.dims]
            start = ", ".join(map(str, (*extra, *old.dims, f"wl.{new.dtype}")))
            raise location.error(
                f"the body returns {describe(new)}, but {what}[{position}] is {describe(old)}",
                f"make that a `wl.Register[{start}]`, or reduce the result over {names(extra)}"
                if extra
                else f"convert the result with `wl.cast(x, wl.{old.dtype})`",
            )
    return nodes


def _takes(function: Callable[..., Any], count: int) -> bool:
    try:
        inspect.signature(function).bind(*range(count))
    except TypeError:
        return False
    return True


def require_parameters(function: Callable[..., Any], count: int, problem: str, hint: str | None = None) -> None:
    if not _takes(function, count):
        raise mistake(problem, hint)


def _following(new: Any, old: Node, dim: Expr) -> Any:
    """A carried value that comes to have the loop's dimension is a recurrence, and takes one position on each trip."""
    if not isinstance(new, Tile) or dim not in new.shape or dim in old.dims:
        return new
    node, dims = operand_of(new), tuple(each for each in new.shape if each not in [dim])
    if node.kind == "constant":
        return with_dims(node, dims)
    return Tile(record("element", dims, node.dtype, [node], detail=dim, is_plain=node.is_plain))


def _grown(old: Node, new: Any) -> tuple[Expr, ...]:
    """The dimensions of a value, with the ragged ones that its replacement adds."""
    added = [dim for dim in new.shape if dim not in old.dims and dim in ragged_dims()] if isinstance(new, Tile) else []
    return (*added, *old.dims)


def _joined(given: Node, new: Node) -> DType | None:
    """The type that holds both a value and the one that replaces it, or `None` for a plain integer."""
    if not given.is_plain:
        return given.dtype
    if is_float(new.dtype) or is_float(given.dtype):
        return f64 if f64 in (given.dtype, new.dtype) else f32
    if new.is_plain:
        return None
    limits = np.iinfo(i32.dtype if new.dtype is boolean else new.dtype.dtype)
    if given.kind == "constant":
        fits = limits.min <= given.detail <= limits.max
    else:
        fits = new.dtype.itemsize == 8 or (new.dtype is i32 and is_size(given))
    if not fits and new.dtype is u64:
        raise given.location.error(f"no integer type holds both u64 and {given.detail}", "cast it")
    return i64 if not fits else new.dtype if new.dtype.itemsize >= 4 else i32


def _wider(a: DType | None, b: DType | None) -> DType | None:
    return max(a, b, key=lambda each: (0, 0) if each is None else (1 + is_float(each), each.itemsize))


def _as(node: Node, dtype: DType | None) -> Node:
    return node if dtype is None else converted(node, dtype)


def _results(node: Node, body: Body, like: list[Node], location: Location) -> Any:
    node.body, node.location = body, location
    tiles = []
    for position, (old, new) in enumerate(zip(like, body.yields, strict=True)):
        tiles.append(Tile(record("result", old.dims, old.dtype, [node], detail=position, is_plain=old.is_plain)))
        tiles[-1]._node.is_sum = new.is_sum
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
    location, given = here(), [operand_of(value) for value in several(init_args)]
    first = [node_of(Tile(node)) for node in given]
    if not isinstance(step, int) or step < 1:
        raise mistake(f"step must be a positive integer, not {step}")
    if condition is not None and (step != 1 or end is not None or until is not None):
        raise mistake("a loop with a condition takes no `step`, `end` or `until`")
    bounds = _bound(start), _bound(end), _bound(until), _bound(condition)
    loop = Loop(as_expr(axis), step, *bounds)

    def trace(function: Callable[..., Any]) -> Any:
        if not _takes(function, len(first)):
            raise location.error(f"the body must take one parameter for each of the {len(first)} init_args")
        initial = first
        # A plain value takes the type that the body gives it, and the body must then see it in that type.
        while True:
            with recording() as body:
                body.along = loop.dim
                body.ragged.update(union(nodes_in([each for each in bounds if each is not None])))
                body.carried = [
                    record("carried", old.dims, old.dtype, detail=at, is_plain=old.is_plain)
                    for at, old in enumerate(initial)
                ]
                returned = several(function(*map(Tile, body.carried)))
                returned[: len(given)] = [_following(*pair, loop.dim) for pair in zip(returned, given, strict=False)]
                shapes = list(map(_grown, given, returned))
                types = before = [None if old.is_plain else old.dtype for old in initial]
                if all(len(dims) == len(old.dims) for dims, old in zip(shapes, given, strict=False)):
                    yields = matching(returned, given, "init_args", location)
                    types = list(map(_wider, before, map(_joined, given, yields)))
                    if types == before:
                        body.yields = list(map(_as, yields, types))
                        break
            for at, dims in enumerate(shapes):
                if len(dims) > len(given[at].dims):
                    given[at] = with_dims(given[at], dims)._node
            initial = [
                node_of(Tile(old)) if new is None else _as(old, new) for old, new in zip(given, types, strict=True)
            ]
        if loop.condition is not None:
            _check_while(loop.dim, loop.condition, body, location)
        node = record("loop", (), i32, initial, exprs=[each for each in bounds if each is not None], detail=loop)
        return _results(node, body, initial, location)

    return trace


def _check_while(dim: Expr, condition: Expr, body: Body, location: Location) -> None:
    carried = [each for each in condition.leaves() if each.op == "carried"]
    for each in carried:
        if (position := each.label[1]) not in range(len(body.carried)) or body.carried[position].dtype not in (
            i32,
            i64,
            boolean,
        ):
            raise location.error(f"{each} must be an integer or a bool among the init_args")
    if not carried and not any(node.kind == "set_symbol" and node.detail == dim for node in body.nodes):
        raise location.error("this loop never moves on", f"call `wl.set_symbol({dim}, next)` in its body")


def conditional(
    condition: Operand, else_return: Sequence[Operand] | Operand | None = None
) -> Callable[[Callable[..., Any]], Any]:
    """Runs a function where a condition holds. Its name becomes its results, or elsewhere those of `else_return`.

    If it has parameters, it is given `else_return`.
    A condition that varies within a tile masks the writes inside, and selects among the results.
    """
    location, otherwise = here(), [operand_of(value) for value in several(else_return)]
    test = node_of(condition, boolean)
    for old in otherwise:
        if not set(test.dims) <= set(old.dims):
            raise mistake(
                f"the condition varies along {names(test.dims)}, but a result is {describe(old)}",
                f"make `else_return` a `wl.Register` that has {names(test.dims)}",
            )

    def trace(function: Callable[..., Any]) -> Any:
        arguments = [] if _takes(function, 0) else list(map(Tile, otherwise))
        if not _takes(function, len(arguments)):
            raise location.error(
                f"the body must take no parameters, or one for each of the {len(arguments)} in else_return"
            )
        with recording() as body:
            yields = matching(function(*arguments), otherwise, "else_return", location)
            types = list(map(_joined, otherwise, yields))
            body.yields = list(map(_as, yields, types))
        others = list(map(_as, otherwise, types))
        return _results(record("branch", (), i32, [test, *others]), body, others, location)

    return trace


def set_symbol(symbol: Symbol, value: Operand) -> None:
    """Gives a symbol a value for the rest of the present body. For a dimension, that is its size."""
    if not isinstance(symbol, Expr) or symbol.op != "symbol":
        raise mistake(f"set_symbol takes a symbol first, not {symbol}")
    node = record("set_symbol", (), i32, exprs=[leaf(value)], detail=symbol)
    node.owner.ragged.update(union(node.in_exprs()))


def drop_spent_symbols(body: Body, used: Container[Expr]) -> None:
    """Removes each `set_symbol` whose tile only gathers have taken, which then need not be one number."""
    body.nodes = [node for node in body.nodes if node.op != "gathers" or node.detail in used]
    for node in body.nodes:
        if node.body:
            drop_spent_symbols(node.body, used)
