"""Operations along a dimension: sums, extremes, running sums and matrix products."""

import functools
import inspect
import math
from collections.abc import Callable, Sequence
from typing import ParamSpec, TypeAlias

from .._dtypes import DType, bool as boolean, f32, f64, i32, i64
from .._formulas import X, Y, intrinsic
from ._graph import Node, iterated_dims, ragged_dims, record
from ._location import mistake
from ._symbols import Expr, as_expr, names
from ._tiles import (
    Operand,
    Tile,
    apply,
    converted,
    describe,
    is_float,
    is_literal,
    node_of,
    operand_of,
    union,
    with_dims,
)
from ._types import distinct_dims

Dims: TypeAlias = Expr | Sequence[Expr] | None
_P = ParamSpec("_P")

_BY_NAME = "dimensions go by name, as in `dim=N`"
_ELEMENTWISE = {name: f"to compare each element, use `wl.{name}imum`" for name in ("max", "min")}


def refusing_axes(function: Callable[_P, Tile]) -> Callable[_P, Tile]:
    """Elsewhere `sum(x, 1)` numbers an axis. Here it would add 1 to the sum of everything."""

    @functools.wraps(function)
    def checked(*args: _P.args, **keywords: _P.kwargs) -> Tile:
        if "axis" in keywords:
            raise mistake(f"{function.__name__} has no `axis`", _BY_NAME)
        given: list[object] = [*args]
        match given:
            case [Tile(shape=dims), int(axis)] if "dim" not in keywords and -len(dims) <= axis < len(dims):
                otherwise = _ELEMENTWISE.get(function.__name__, f"for a start, write `init={axis}`")
                has_init = "init" in inspect.signature(function).parameters
                raise mistake(f"this {axis} is not an axis", f"{_BY_NAME}; or {otherwise}" if has_init else _BY_NAME)
        return function(*args, **keywords)

    return checked


def _widened(node: Node) -> Node:
    return node if node.dtype.itemsize >= 4 else converted(node, f32 if is_float(node.dtype) else i32)


def _require_dim(name: str, node: Node, dim: Expr) -> None:
    if dim not in node.dims:
        hint = None if dim.number is None else _BY_NAME
        raise mistake(f"{name} is along {dim}, which {describe(node)} does not have", hint)


def dim_of(name: str, node: Node, dim: Expr | None) -> Expr:
    """The one dimension that an operation goes along. Only a tile that has no other may leave it out."""
    if dim is None and len(node.dims) != 1:
        raise mistake(f"{name} needs to know which dimension of {describe(node)} to go along", _BY_NAME)
    found = node.dims[0] if dim is None else as_expr(dim)
    _require_dim(name, node, found)
    return found


def _is_exact(node: Node, op: str, init: Operand | None) -> bool:
    """Whether the result is a plain integer. As in NumPy, a sum of narrower ones has 64 bits, unless `init` has 32."""
    if op != "add" or is_float(node.dtype) or node.dtype.itemsize == 8:
        return node.is_plain
    start = None if init is None else operand_of(init)
    return start is None or is_float(start.dtype) or start.dtype.itemsize == 8


def _finish(name: str, op: str, found: Node, init: Operand | None, source: DType) -> Tile:
    """Combines with `init`, and narrows what was widened, except a sum of integers."""
    dtype = found.dtype if op == "add" and not is_float(source) else source
    if init is not None:
        given, widened = operand_of(init), found.dtype
        start = converted(given, widened) if given.is_plain and is_float(source) else given
        if not set(start.dims) <= set(found.dims):
            hint = "pass the dimension as `dim=`" if isinstance(init, Expr) else _ELEMENTWISE.get(name)
            raise mistake(f"{name} gives {describe(found)}, which cannot take in an init of {describe(start)}", hint)
        first = init if is_literal(init) and not is_float(source) else Tile(start)
        formula = X + Y if op == "add" else intrinsic(f"f{op}" if op in ("min", "max") else op, 2)
        found = apply(formula, first, Tile(found), op="+" if op == "add" else op)._node
        suits = (
            given.dtype is source
            or (given.is_plain and is_float(source))
            or (is_literal(init) and source(init) == init)
        )
        if found.dtype is not widened or not suits:
            dtype = found.dtype
    return Tile(found if found.is_plain else converted(found, dtype))


def _reduce(name: str, op: str, src: Tile, init: Operand | None, dim: Dims) -> Tile:
    if isinstance(init, Expr | Sequence) and dim is None:
        init, dim = None, init
    node = node_of(src)
    op = op if is_float(node.dtype) else op.removesuffix("imum")
    found, is_plain = _widened(node), _is_exact(node, op, init)
    for each in node.dims[::-1] if dim is None else distinct_dims(dim):
        _require_dim(name, node, each)
        kept = [other for other in found.dims if other != each]
        found = record("reduce", kept, i64 if is_plain else found.dtype, [found], detail=each, op=op, is_plain=is_plain)
    if init is None and op in ("min", "max") and is_float(node.dtype):
        # Otherwise a row of NaNs would give a NaN or an infinity, as its tile happened to have padding.
        init = math.inf if op == "min" else -math.inf
    return _finish(name, op, found, init, node.dtype)


@refusing_axes
def sum(src: Tile, init: Operand | None = None, dim: Dims = None, block: bool = False) -> Tile:
    """Sums over one dimension, several, or by default all, and adds `init`. Floats are added in at least 32 bits.

    Inside `iterate(dim)` it covers the present tile, and elsewhere the whole dimension, whatever `block` says.
    """
    return _reduce("sum", "add", src, init, dim)


@refusing_axes
def max(src: Tile, init: Operand | None = None, dim: Dims = None, block: bool = False) -> Tile:
    """Like `sum`, but finds the greatest, or a NaN if there is one."""
    return _reduce("max", "maximum", src, init, dim)


@refusing_axes
def min(src: Tile, init: Operand | None = None, dim: Dims = None, block: bool = False) -> Tile:
    """Like `sum`, but finds the least, or a NaN if there is one."""
    return _reduce("min", "minimum", src, init, dim)


@refusing_axes
def nanmax(src: Tile, init: Operand | None = None, dim: Dims = None) -> Tile:
    """Like `max`, but skips a NaN, which is quicker."""
    return _reduce("nanmax", "max", src, init, dim)


@refusing_axes
def nanmin(src: Tile, init: Operand | None = None, dim: Dims = None) -> Tile:
    """Like `min`, but skips a NaN, which is quicker."""
    return _reduce("nanmin", "min", src, init, dim)


@refusing_axes
def cumsum(src: Tile, init: Operand | None = None, dim: Expr | None = None, block: bool = False) -> Tile:
    """The inclusive running sums along a dimension, by default the last, starting from `init`."""
    if isinstance(init, Expr) and dim is None:
        init, dim = None, init
    node = node_of(src)
    if not node.dims:
        raise mistake(f"cumsum needs a dimension, and {describe(node)} has none")
    dim = node.dims[-1] if dim is None else as_expr(dim)
    _require_dim("cumsum", node, dim)
    wide, is_plain = _widened(node), _is_exact(node, "add", init)
    sums = record("scan", node.dims, i64 if is_plain else wide.dtype, [wide], detail=dim, op="add", is_plain=is_plain)
    return _finish("cumsum", "add", sums, init, node.dtype)


def mma(lhs: Tile, rhs: Tile, acc: Tile, mma_type: object = None) -> Tile:
    """`acc + lhs * rhs`, summed over the one dimension that both operands have and `acc` lacks.

    The operands have one type, or are both 8-bit floats. `acc` is `f32`, or `f64` for `f64` and `i32` for integers.
    """
    a, b, c = map(operand_of, (lhs, rhs, acc))
    common = next((each.dtype for each in (a, b) if not each.is_plain), c.dtype)
    a, b = (converted(each, common) if each.is_plain else each for each in (a, b))
    summed = [dim for dim in union([a, b]) if dim not in c.dims]
    if len(summed) > 1 and (ragged := [dim for dim in summed if dim in ragged_dims()]):
        c, summed = with_dims(c, (*ragged, *c.dims))._node, [dim for dim in summed if dim not in ragged]
    if len(summed) != 1 or summed[0] not in a.dims or summed[0] not in b.dims:
        shared = [dim for dim in summed if dim in a.dims and dim in b.dims]
        along = next((dim for dim in iterated_dims()[::-1] if dim in shared), shared[-1] if shared else None)
        kept = ", ".join(str(dim) for dim in (*summed, *c.dims) if dim not in [along])
        raise mistake(
            f"mma cannot add {describe(a)} times {describe(b)} to {describe(c)}, which lacks {names(summed)}",
            "the accumulator has all the operands' dimensions but one, which both of them have"
            if along is None
            else f"to sum over {along}, start the accumulator as `wl.Register[{kept}, wl.{c.dtype}](0)`",
        )
    if a.dtype is not b.dtype and not (a.dtype.is_float8 and b.dtype.is_float8):
        raise mistake(f"mma takes operands of one type, not {a.dtype} and {b.dtype}", "convert one with `wl.cast`")
    if a.dtype is boolean or (not is_float(a.dtype) and a.dtype.itemsize > 4):
        raise mistake(
            f"mma takes floats, or integers of up to 32 bits, not {a.dtype}", "convert the operands with `wl.cast`"
        )
    wanted = f64 if a.dtype is f64 else f32 if is_float(a.dtype) else i32
    c = converted(c, wanted) if c.is_plain else c
    if c.dtype is not wanted:
        raise mistake(
            f"mma of {a.dtype} accumulates in {wanted}, not {c.dtype}", f"start the accumulator with `wl.{wanted}`"
        )
    return Tile(record("mma", c.dims, c.dtype, [a, b, c], detail=summed[0]))
