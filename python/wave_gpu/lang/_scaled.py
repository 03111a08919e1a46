"""Products whose operands have scales, as quantised models' do."""

from .._dtypes import bf16, f32, i32
from ._elementwise import cast
from ._graph import Node, position_along
from ._location import mistake
from ._moving import POWER_OF_TWO, moved
from ._reductions import mma
from ._symbols import Expr, names
from ._tiles import Operand, Tile, constant, converted, describe, is_float, node_of, operand_of


def scaled_mma(
    lhs: Tile, lhs_scale: Operand, rhs: Tile, rhs_scale: Operand, acc: Tile, mma_type: object = None
) -> Tile:
    """`acc + (lhs * lhs_scale) * (rhs * rhs_scale)`, summed as `mma` sums. `acc` is `f32`.

    If K is summed, a scale with the dimension `K / 32` has one element for each 32 of K, and likewise for any number.
    Scales with no such dimension multiply the sums, so that 8-bit operands take their own matrix units.
    """
    a, b, total = node_of(lhs), node_of(rhs), operand_of(acc)
    total = converted(total, f32) if total.is_plain else total
    if total.dtype is not f32:
        raise mistake(f"scaled_mma accumulates in f32, not {total.dtype}", "start the accumulator with `wl.f32`")
    zeros = Tile(constant(0, f32 if is_float(a.dtype) else i32, total.dims))
    # Even where it is not used, this refuses what `mma` refuses.
    sums = mma(Tile(a), Tile(b), zeros)
    depth, scales = sums._node.detail, [node_of(each) for each in (lhs_scale, rhs_scale)]
    if all(set(scale.dims) <= set(sums.shape) for scale in scales):
        left, right = (Tile(converted(scale, f32)) for scale in scales)
        return Tile(total) + cast(sums, f32) * (left * right)
    is_exact = a.dtype.itemsize == 1 and all(scale.op == POWER_OF_TWO for scale in scales)
    left, right = (
        cast(cast(Tile(operand), f32) * _spread(scale, operand, depth), bf16 if is_exact else f32)
        for operand, scale in zip((a, b), scales, strict=True)
    )
    return mma(left, right, Tile(total))


def _spread(scale: Node, operand: Node, depth: Expr) -> Tile:
    """The scale of each of an operand's elements."""
    if not (foreign := [dim for dim in scale.dims if dim not in operand.dims]):
        return Tile(converted(scale, f32))
    blocks = foreign[0]
    is_quotient = blocks.op in ("/", "//", "cdiv") and blocks.args[0] == depth
    if len(foreign) > 1 or not is_quotient:
        raise mistake(
            f"{describe(scale)} cannot scale {describe(operand)}, which lacks {names(foreign)}",
            f"a scale has the operand's dimensions, with `{depth} / 32` in place of {depth} for blocks of 32",
        )
    places = {dim: position_along(dim) for dim in scale.dims if dim != blocks}
    places[blocks] = position_along(depth) // blocks.args[1]
    return Tile(converted(moved(scale, places, "a scale for blocks", keeps_checks=True), f32))
