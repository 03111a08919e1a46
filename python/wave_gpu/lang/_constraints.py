"""Constraints: how a kernel's dimensions are shared out, apart from what it computes."""

import enum
import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Final, TypeAlias

from ._location import Location, here, mistake
from ._symbols import WORKGROUPS, Expr, ExprLike, as_expr, is_index


class Auto(enum.Enum):
    """The type of `AUTO`."""

    AUTO = enum.auto()

    def __repr__(self) -> str:
        return "AUTO"


AUTO: Final = Auto.AUTO
"""A tile size that is chosen at launch, from the shapes and the device."""

TileSize: TypeAlias = ExprLike | Auto

MMAType = enum.Enum(
    "MMAType",
    "F32_16x16x16_F16 F32_32x32x8_F16 F32_16x16x32_F16 F32_32x32x16_F16 F32_16x16x32_BF16 F32_32x32x16_BF16 "
    "F32_16x16x32_K8_F16 F32_32x32x16_K8_F16 I32_16x16x16_I8 I32_32x32x8_I8 I32_16x16x32_I8 I32_32x32x16_I8 "
    "F32_16x16x32_F8 F32_32x32x16_F8 F32_16x16x32_K4_F8 F32_32x32x16_K4_F8 RDNA4_WAVE32_F32_16x16x16_F16",
    module=__name__,
)
MMAType.__doc__ = "A matrix instruction. It is a hint: the loader uses those that the device has."

ScaledMMAType = enum.Enum("ScaledMMAType", "F32_16x16x128_F8F6F4 F32_32x32x64_F8F6F4", module=__name__)
ScaledMMAType.__doc__ = "The same, for `scaled_mma`."

SchedulingType = enum.Enum("SchedulingType", "NONE MODULO PREFETCH FOUR_STAGE PREFETCH_ATTENTION", module=__name__)
SchedulingType.__doc__ = "A way to pipeline loops. It is a hint: the loader pipelines as deeply as suits the device."


@dataclass
class GenericDot:
    """Stands in for an `MMAType`, and is likewise a hint."""

    k_vec_size: int = 4
    k_mult: int = 1
    out_vec_size: int = 1


@dataclass(eq=False)
class Constraint:
    """The base of the constraints."""

    location: Location = field(default_factory=here, init=False, repr=False)


def _require_size(size: object) -> None:
    if size is not AUTO and not is_index(size):
        raise mistake(f"a tile size is an integer, a symbol or `wl.AUTO`, not {type(size).__name__}")


def _require_workgroup_dim(axis: object) -> None:
    if not isinstance(axis, int) or axis not in range(len(WORKGROUPS)):
        raise mistake(f"workgroup_dim must be from 0 to {len(WORKGROUPS) - 1}, not {axis}")


@dataclass(eq=False)
class WorkgroupConstraint(Constraint):
    """Splits a dimension into tiles, one for each workgroup along an axis of the grid.

    `apply_fn(id)` replaces a tile's offset, and `iters` the number of workgroups. One that is not `primary` shares an
    axis, and does not enlarge the grid.
    """

    dim: Expr
    tile_size: TileSize = AUTO
    workgroup_dim: int | None = None
    apply_fn: Callable[[Expr], ExprLike] | None = None
    primary: bool = True
    iters: ExprLike | None = None

    def __post_init__(self) -> None:
        self.dim = as_expr(self.dim)
        _require_size(self.tile_size)
        if self.workgroup_dim is not None or not self.primary:
            _require_workgroup_dim(self.workgroup_dim)
        self.iters = None if self.iters is None else as_expr(self.iters)


def grid_axes(splits: Sequence[WorkgroupConstraint]) -> list[int]:
    """The `workgroup_dim` of each. One that gives none takes the first that is free."""
    taken = {each.workgroup_dim for each in splits}
    free = (axis for axis in itertools.count() if axis not in taken)
    axes = [next(free) if each.workgroup_dim is None else each.workgroup_dim for each in splits]
    for split in (split for split, axis in zip(splits, axes, strict=True) if axis >= len(WORKGROUPS)):
        raise split.location.error(f"the grid has at most {len(WORKGROUPS)} axes")
    return axes


@dataclass(eq=False)
class WaveConstraint(Constraint):
    """Splits a workgroup's tile among waves. It must divide that tile, and is otherwise a hint."""

    dim: Expr
    tile_size: TileSize = AUTO

    def __post_init__(self) -> None:
        self.dim = as_expr(self.dim)
        _require_size(self.tile_size)


@dataclass(eq=False)
class TilingConstraint(Constraint):
    """Sets the tile that `iterate(dim)` takes on each trip. The first is at `start`, and `iters` counts them."""

    dim: Expr
    tile_size: TileSize = 1
    iters: ExprLike | None = None
    start: ExprLike = 0

    def __post_init__(self) -> None:
        self.dim, self.start = as_expr(self.dim), as_expr(self.start)
        _require_size(self.tile_size)
        self.iters = None if self.iters is None else as_expr(self.iters)


@dataclass(eq=False)
class HardwareConstraint(Constraint):
    """The hardware that a kernel was written for. All of it is a hint, so the kernel runs on any other."""

    threads_per_wave: int | None = None
    waves_per_block: Sequence[int] | None = None
    mma_type: Any = None
    vector_shapes: Mapping[Any, ExprLike] | None = None
    max_bits_per_load: int = 128

    def __post_init__(self) -> None:
        width = self.threads_per_wave
        if width is not None and (not isinstance(width, int) or width < 1 or width & (width - 1)):
            raise mistake(f"threads_per_wave must be a power of two, not {width}")


@dataclass(eq=False)
class Assumption(Constraint):
    """A fact about sizes, such as `K % 64 == 0`. Each call checks it."""

    expr: Expr

    def __post_init__(self) -> None:
        self.expr = as_expr(self.expr)
        if not self.expr.is_condition:
            raise mistake(f"an assumption is a condition, and `{self.expr}` is a number")


@dataclass(eq=False)
class IteratorBindings(Constraint):
    """Names the position along each of some dimensions, for the `source` and `target` of an access: `{m: M}`."""

    bindings: Mapping[Expr, Expr]

    def __post_init__(self) -> None:
        self.bindings = {as_expr(iterator): as_expr(dim) for iterator, dim in dict(self.bindings).items()}


@dataclass(eq=False)
class ReorderingConstraint(Constraint):
    """Gives the workgroups of one axis the tile that `expr`, of `WORKGROUP_0` and the rest, numbers."""

    expr: Expr
    workgroup_dim: int

    def __post_init__(self) -> None:
        self.expr = as_expr(self.expr)
        _require_workgroup_dim(self.workgroup_dim)
