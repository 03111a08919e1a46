"""Builds tile kernels whose ranks and parameters vary, and checks what operations are given."""

import functools
import inspect
import itertools
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, TypeAlias

from .. import lang as wl
from .._dtypes import DType, bf16, f16, f32, f64
from ._arrays import Shape, element_type

Dims: TypeAlias = tuple[str, ...]
"""The names of an array's axes. Arrays meet by name, so one that lacks an axis is broadcast along it."""
Launch: TypeAlias = Callable[..., None]
Reproducible: TypeAlias = bool | Literal["fast"]

LONGEST = 2**31 - 1
"""Of one axis in a tile kernel. Axes are not merged past it."""
plan_cache = functools.lru_cache(maxsize=1024, typed=True)
"""For what a call works out from its shapes and types, so that the next such call only launches."""
FAST = 2
"""`reproducible="fast"`. Inside, that option is an integer, as PyTorch's operators need: 0 and 1 are the bools."""


def level_of(reproducible: object) -> int:
    if reproducible is False or reproducible is True:
        return reproducible
    if isinstance(reproducible, str) and reproducible == "fast":
        return FAST
    raise (ValueError if isinstance(reproducible, str) else TypeError)(
        f'reproducible must be True or False, or "fast", not {reproducible!r}'
    )


def symbols(dims: Iterable[str]) -> list[wl.Expr]:
    return [wl.Symbol(name) for name in dims]


def memory(dims: Dims | None, dtype: DType | None) -> Any:
    """A parameter's annotation, or `None` for one that is left out."""
    return None if dims is None or dtype is None else wl.Memory[(*symbols(dims), dtype)]


def filled(dims: Iterable[str], dtype: DType, value: float = 0) -> wl.Tile:
    tile: wl.Tile = wl.Register[(*symbols(dims), dtype)](value)
    return tile


def grid(tiled: Iterable[str], single: Sequence[str] = ()) -> list[Any]:
    """Constraints that give each workgroup a tile of some axes, and one position of the others."""
    tiles = [wl.WorkgroupConstraint(dim, wl.AUTO) for dim in symbols(tiled)]
    return tiles + [wl.WorkgroupConstraint(dim, 1) for dim in symbols(single[::-1])]


def apart(dims: Sequence[str], dtype: DType, compute: Callable[[], wl.Tile]) -> wl.Tile:
    """Computes a tile at this very point, in a branch that is always taken and so folds away.

    Loads otherwise wait for their first use. Nor does the planner count the registers of a product in a branch.
    """
    is_taken = wl.tile_size(wl.Symbol(dims[0])) != 3
    found: wl.Tile = wl.conditional(is_taken, filled(dims, dtype))(lambda: wl.broadcast(compute(), symbols(dims)))
    return found


def build(
    body: Callable[..., None], annotations: Sequence[Any], constraints: Iterable[Any] = (), **options: Any
) -> Launch:
    """Compiles a kernel. A parameter whose annotation is `None` is `None` in the body, and must be at a launch.

    One whose annotation is a named tuple of them is such a tuple in the body, and is spread out at a launch.
    """
    given = dict(zip(inspect.signature(body).parameters, annotations, strict=True))
    fields = {name: [f"{name}_{field}" for field in getattr(each, "_fields", ())] for name, each in given.items()}
    pairs = (zip(fields[name], each, strict=True) if fields[name] else [(name, each)] for name, each in given.items())
    names = dict(itertools.chain(*pairs))
    present = {name: each for name, each in names.items() if each is not None}

    def traced(*values: Any) -> None:
        found = dict(zip(present, values, strict=True)).get
        body(*(each._make(map(found, fields[name])) if fields[name] else found(name) for name, each in given.items()))

    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    signature = inspect.Signature([inspect.Parameter(name, kind, annotation=each) for name, each in present.items()])
    traced.__name__ = body.__name__
    vars(traced).update(__signature__=signature)
    # Nothing that an operation's kernel refers to changes, so its launches skip the guards.
    launch = wl.wave(constraints, **options)(traced).compile()._launch
    if len(present) == len(names):
        return launch
    return lambda *arguments: launch(*[each for each in arguments if each is not None])


def working_type(dtype: DType) -> DType:
    """The type that floats are added in."""
    return f64 if dtype is f64 else f32


def is_approximate(dtype: DType, reproducible: int) -> bool:
    """Whether to use the device's own exponentials and quotients, whose errors vanish in a 16-bit result."""
    return not reproducible and (dtype is f16 or dtype is bf16)


def float_type(operation: str, name: str, dtype: Any) -> DType:
    found = element_type(dtype)
    if found.dtype.kind != "f" or found.is_float8:
        raise TypeError(f"{operation}: {name} must hold f16, bf16, f32 or f64, not {found}")
    return found


def common_float_type(operation: str, **dtypes: Any) -> DType:
    found = {name: float_type(operation, name, dtype) for name, dtype in dtypes.items()}
    if len(set(found.values())) > 1:
        listed = " and ".join(f"{name} is {dtype}" for name, dtype in found.items())
        raise TypeError(f"{operation}: the arrays must have one type, but {listed}")
    return found.popitem()[1]


def axis_of(operation: str, dim: Any, rank: int) -> int:
    """An axis, counted from 0. As in PyTorch, an array with no axes takes 0 and -1."""
    if not hasattr(dim, "__index__") or isinstance(dim, bool):
        raise TypeError(f"{operation}: dim must be an integer, not {type(dim).__name__}")
    if not -max(rank, 1) <= dim < max(rank, 1):
        raise ValueError(f"{operation}: dim is {dim}, but the array has {rank} axes")
    return operator.index(dim) % max(rank, 1)


def broadcast_batch(operation: str, **batches: Shape) -> Shape:
    """The shape that the arrays' leading axes broadcast to."""
    rank = max(map(len, batches.values()))
    columns = zip(*((1,) * (rank - len(batch)) + tuple(batch) for batch in batches.values()), strict=True)
    extents = [set(column) - {1} for column in columns]
    if any(len(each) > 1 for each in extents):
        listed = " and ".join(f"{tuple(batch)} of {name}" for name, batch in batches.items())
        raise ValueError(f"{operation}: the leading axes {listed} do not broadcast")
    return tuple(max(each, default=1) for each in extents)


def aligned(shape: Shape, whole: Shape, names: Dims) -> tuple[Shape, Dims]:
    """The extents and names of an array's axes, without those that it is broadcast along."""
    triples = list(zip(shape[::-1], whole[::-1], names[::-1], strict=False))[::-1]
    kept = [(extent, name) for extent, wanted, name in triples if extent == wanted]
    return tuple(extent for extent, _ in kept), tuple(name for _, name in kept)


def numbered(prefix: str, count: int) -> Dims:
    return tuple(f"{prefix}{position}" for position in range(count))
