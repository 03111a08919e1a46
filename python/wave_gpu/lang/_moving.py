"""Tiles at other positions than their own. A tile cannot be indexed, so it is computed again there."""

from collections.abc import Mapping
from typing import Final

from .._dtypes import DType, DTypeLike, bool as boolean, f32, i64, u8, u16, u32, u64
from .._formulas import X, Y, fn
from ._graph import Node, iterated_dims, kernel_body, node_for, nodes_in, position_along, record
from ._location import mistake
from ._symbols import Expr, build
from ._tiles import Operand, Tile, apply, describe, node_of, operand_of, union, with_dims
from ._types import element_type

_UNSIGNED = {dtype.itemsize: dtype for dtype in (u8, u16, u32, u64)}
POWER_OF_TWO: Final = "power of two"

f8e8m0fnu: Final = "f8e8m0fnu"
"""The scales of the MX formats. No array has this type: a `bitcast` of bytes to it gives their values, as `f32`."""


def moved(node: Node, places: Mapping[Expr, Expr], subject: str, keeps_checks: bool = False) -> Node:
    """A tile's elements at an index for each of its dimensions. `subject` is what an error calls it."""
    done: dict[Node, Node] = {}

    def move(node: Node) -> Node:
        if not node.dims or node in done:
            return done.get(node, node)
        if node.kind == "position":
            index = places[node.detail]
            return record("index", union(nodes_in([index])), i64, exprs=[index], is_plain=True)
        if node.kind not in ("constant", "index", "map", "alias", "read"):
            raise mistake(
                f"{subject} must come from reads and elementwise operations",
                f"this one depends on line {node.location.line}: write it to an array, for another kernel to read",
            )
        args = list(map(move, node.args))
        exprs = [expr.rewrite(lambda it: move(node_for(it)).leaf if it.op == "node" else it) for expr in node.exprs]
        dims = union([*args, *nodes_in(exprs)])
        op = subject if node.kind == "read" else node.op
        done[node] = record(
            node.kind, dims, node.dtype, args, exprs=exprs, detail=node.detail, op=op, is_plain=node.is_plain
        )
        done[node].is_checked = keeps_checks and node.is_checked
        return done[node]

    return move(node)


def bitcast(x: Operand, dtype: DTypeLike) -> Tile:
    """The same bits, read as another type.

    As with NumPy's `view`, another width scales the last dimension: `i32[M, K / 4]` as `i8` is `i8[M, K]`, with the
    low byte first.
    """
    if dtype is f8e8m0fnu:
        single = X.equals(255).select(0x7FC0_0000, X.equals(0).select(1 << 22, X.apply("<<", 23)))
        return apply(fn.bitcast(single.cast(u32), f32), bitcast(x, u8), op=POWER_OF_TWO)
    source, target = operand_of(x), element_type(dtype)
    if source.is_plain or not source.dims or source.dtype.itemsize == target.itemsize:
        return apply(fn.bitcast(X, target), x)
    if boolean in (source.dtype, target):
        raise mistake(f"{describe(source)} cannot be read as {target}", "convert it with `wl.cast`")
    *others, last = source.dims
    if last in iterated_dims():
        raise mistake(
            f"another width would give {describe(source)} a dimension that does not follow `iterate({last})`",
            "iterate along the result's last dimension instead",
        )
    ratio = max(source.dtype.itemsize, target.itemsize) // min(source.dtype.itemsize, target.itemsize)
    widens = target.itemsize > source.dtype.itemsize
    dim = _scaled(last, ratio, widens)
    if dim in others:
        raise mistake(f"as {target}, {describe(source)} would have {dim} twice", "give each dimension its own symbol")
    places, position = {each: position_along(each) for each in others}, position_along(dim)

    def bits_at(index: Expr) -> Tile:
        found = moved(source, {**places, last: index}, "a tile whose width a bitcast changes", keeps_checks=True)
        return _reread(Tile(found), _UNSIGNED[source.dtype.itemsize])

    word = _UNSIGNED[target.itemsize]
    if widens:
        bits = apply(X.cast(word), bits_at(position * ratio))
        for part in range(1, ratio):
            shifted = Y.cast(word).apply("<<", 8 * source.dtype.itemsize * part)
            bits = apply((X | shifted).cast(word), bits, bits_at(position * ratio + part))
    else:
        shift = node_of(position % ratio * (8 * target.itemsize), u32)
        bits = apply(X.apply(">>", Y).cast(word), bits_at(position // ratio), Tile(shift))
    return with_dims(_reread(bits, target)._node, (*others, dim))


def _reread(x: Tile, dtype: DType) -> Tile:
    return x if x.dtype is dtype else apply(fn.bitcast(X, dtype), x)


def _scaled(dim: Expr, ratio: int, divides: bool) -> Expr:
    """Dimensions are told apart by how they are written, so `K / 4 * 4` must be `K`."""
    if dim.op == ("*" if divides else "/"):
        whole, factor = dim.args[::-1] if divides and dim.args[0].number else dim.args
        if factor.number == ratio:
            return whole
    if divides:
        return build("//" if dim.number is not None and dim.number % ratio == 0 else "/", dim, ratio)
    return build("*", ratio, dim) if ratio * dim in kernel_body().declared else build("*", dim, ratio)
