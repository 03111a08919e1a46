"""What an attention kernel is compiled for, and how its tiles find their elements in each array.

Queries run along `Q` and keys along `T`. Queries and keys have `D` features, and values have `E`. The last leading axis
is `H`, the heads. Keys and values that several heads share have `J` in its place. A loop may go along `U`, which is a
whole number of blocks of keys, and then masks those past the end itself.
"""

from collections.abc import Callable, Mapping
from typing import Any, Final, NamedTuple

from ... import lang as wl
from ..._dtypes import DType, i64, u32
from .._building import Dims, Launch, build, filled, is_approximate, memory, symbols, working_type

Q, T, U, D, E, F, H, J = symbols("QTUDEFHJ")
BROADCAST: Final = "BROADCAST_"
"""How the name of an axis starts, if only its first element is read."""
_HELD_HEAD_BYTES: Final = 512
"""The features of a larger head are looped over."""


class Variant(NamedTuple):
    batch: Dims
    dims: tuple[Dims, Dims, Dims, Dims | None]
    """Of the queries, keys, values and mask."""
    dtype: DType
    mask_type: DType | None
    causal: bool
    width: int
    """The features of the wider head, rounded up to a power of two and to at least 64."""
    is_scaled_late: bool
    """Whether scores are left unscaled, and the scale joins the exponential's own factor."""
    drops: bool
    is_seed_in_memory: bool
    reproducible: int

    @property
    def working(self) -> DType:
        return working_type(self.dtype)

    @property
    def is_approximate(self) -> bool:
        return is_approximate(self.dtype, self.reproducible)

    @property
    def is_wide(self) -> bool:
        return self.width * self.dtype.itemsize > _HELD_HEAD_BYTES

    @property
    def is_deep(self) -> bool:
        """Whether features are looped over. Whole heads would leave a reproducible schedule room for few keys."""
        return self.is_wide or bool(self.reproducible)

    @property
    def is_narrow(self) -> bool:
        """Whether the products are so quick that the work on each score sets the pace."""
        return self.is_approximate and self.width <= 64

    @property
    def has_diagonal_loop(self) -> bool:
        """Such a loop saves the other blocks a branch, but needs its own operands in shared memory."""
        return self.causal and self.is_narrow and self.mask_type is None

    @property
    def is_grouped(self) -> bool:
        return "J" in self.dims[1] or "J" in self.dims[2]

    def inputs(self) -> list[Any]:
        """The annotations of the queries, keys, values, mask and scale."""
        operands = [memory(dims, self.dtype) for dims in self.dims[:3]]
        return [*operands, memory(self.dims[3], self.mask_type), self.working]

    def dropout_inputs(self) -> list[Any]:
        """Those of the seed, the least draw that is kept, and the factor for what is kept."""
        seed = memory((), i64) if self.is_seed_in_memory else i64
        return [seed, u32, self.working] if self.drops else [None] * 3

    def array(self, dims: str, dtype: DType | None = None) -> Any:
        return memory((*self.batch, *dims), dtype or self.dtype)

    def zeros(self, dims: str) -> wl.Tile:
        return filled(dims, self.working)

    def build(self, body: Callable[..., None], annotations: list[Any], constraints: list[Any], **more: Any) -> Launch:
        options = {"use_fast_math": self.is_approximate, "reproducible": bool(self.reproducible)}
        return build(body, annotations, constraints, **options, **more)


def quotient(size: Any, by: Any) -> Any:
    """Rounded down. A kernel that divides by an empty axis has nothing to do, so it needs no check."""
    return size // wl.maximum(by, 1)


class Site:
    """A workgroup's place in the batch. Tiles that are read here have no leading axes."""

    def __init__(
        self, variant: Variant, placed: Mapping[wl.Expr, Any] | None = None, rows: str = "Q", keys: str = "T"
    ) -> None:
        """`placed` has the indices along the axes that neither the grid nor a loop goes along directly."""
        self.variant, self.rows, self.keys = variant, rows, keys
        self._placed = dict(placed or {})

    def index(self, dim: wl.Expr) -> Any:
        if dim in self._placed:
            return self._placed[dim]
        if dim in [T]:
            return wl.self_index(wl.Symbol(self.keys))
        if dim in [J]:
            return quotient(self.index(H), quotient(H, J))
        if str(dim).startswith(BROADCAST):
            return 0
        return wl.self_index(dim) if dim in (Q, D, E, F) else wl.tile_start(dim)

    def moved(self, placed: Mapping[wl.Expr, Any]) -> "Site":
        return Site(self.variant, {**self._placed, **placed}, self.rows, self.keys)

    def read(self, array: Any) -> wl.Tile:
        return wl.read(array, at=[self.index(dim) for dim in array.type.dims])

    def write(self, tile: wl.Tile, array: Any) -> None:
        wl.write(tile, array, at=[self.index(dim) for dim in array.type.dims])

    def reader(self, array: Any) -> Callable[[], wl.Tile]:
        """Reads a tile here and now, unless its features are looped over."""
        if self.variant.is_deep:
            return lambda: self.read(array)
        tile = self.read(array)
        return lambda: tile

    def head_number(self) -> Any:
        """Counted across the whole batch."""
        number: Any = 0
        for dim in symbols(self.variant.batch):
            number = number * dim + self.index(dim)
        return number
