"""Memory that each workgroup has to itself. It is a part of one array, which a call supplies."""

from collections.abc import Sequence
from dataclasses import dataclass

from .._dtypes import DTypeLike
from ._constraints import AUTO, TilingConstraint, WorkgroupConstraint, grid_axes
from ._elementwise import tile_start
from ._graph import Buffer, kernel_body, open_bodies, position_along
from ._location import mistake
from ._supplied import SuppliedBuffer, supplied_buffer
from ._symbols import ONE, WORKGROUPS, Expr, ExprLike, as_expr, build, names
from ._types import MemoryType, distinct_dims, element_type


@dataclass(frozen=True, eq=False)
class Scratch(Buffer):
    """What `allocate` gives."""

    whole: SuppliedBuffer
    """Has the parts of all the workgroups along its first axis."""
    workgroup: Expr

    def position_along(self, dim: Expr) -> Expr:
        """Positions count from the start of the present tile, whose size then matters."""
        for loop in (body for body in open_bodies() if body.along in [dim]):
            tilings = [each for each in kernel_body().constraints if isinstance(each, TilingConstraint)]
            if not any(each.dim in [dim] and _has_size(each) for each in tilings):
                raise mistake(
                    f"scratch memory holds one tile of `iterate({dim})`, so that needs a size",
                    f"give one, as in `wl.TilingConstraint({dim}, 32)`",
                )
            loop.is_exact = True
        return build("-", position_along(dim), tile_start(dim)._node.leaf)


def _has_size(constraint: WorkgroupConstraint | TilingConstraint) -> bool:
    if constraint.tile_size is AUTO:
        return False
    signature = kernel_body().signature
    return all(signature.values.get(leaf) is not AUTO for leaf in signature.reached(as_expr(constraint.tile_size)))


def _workgroups() -> tuple[Expr, Expr]:
    """This workgroup's number in the whole grid, and how many there are."""
    splits = [each for each in kernel_body().constraints if isinstance(each, WorkgroupConstraint)]
    if not splits or not all(map(_has_size, splits)):
        raise mistake(
            "each workgroup has its own scratch memory, so the kernel must say what a workgroup covers",
            "give each split dimension a tile size, as in `wl.WorkgroupConstraint(N, 256)`",
        )
    number, count = as_expr(0), ONE
    for split, axis in zip(splits, grid_axes(splits), strict=True):
        if split.primary:
            size = build("max", build("//", split.tile_size, 1), 1)
            number += WORKGROUPS[axis] * count
            count *= build("max", build("cdiv", split.dim, size) if split.iters is None else split.iters, 0)
    return number, count


def allocate(
    shape: Sequence[Expr],
    distributed_shape: Sequence[ExprLike],
    dtype: DTypeLike,
    address_space: object = None,
    padding: int = 0,
) -> Buffer:
    """Zeros that only this workgroup sees, to read and write as it would an array.

    `shape` names the dimensions, and `distributed_shape` gives their lengths. A tile's first element is at position 0.
    `address_space` and `padding` are hints.
    """
    dims, element = distinct_dims(shape), element_type(dtype)
    if not isinstance(distributed_shape, Sequence) or len(distributed_shape) != len(dims):
        raise mistake(
            f"distributed_shape is {distributed_shape}", f"give a list with a length for each of {names(dims)}"
        )
    lengths, (workgroup, count) = tuple(map(as_expr, distributed_shape)), _workgroups()
    whole = supplied_buffer("scratch", MemoryType((count, *dims), element, (count, *lengths)))
    return Scratch(whole.name, MemoryType(dims, element, lengths), whole, workgroup)
