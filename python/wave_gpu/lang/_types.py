"""The annotations of a kernel's parameters, and index mappings."""

import enum
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Final, TypeVar

from .._dtypes import DType, as_dtype, i32
from .._errors import CompileError
from ._location import Location, here, mistake
from ._symbols import Expr, ExprLike, as_expr, is_index, leaf_of, names

MOST_AXES: Final = 8


class AddressSpace(enum.Enum):
    """Whether to stage a buffer through shared memory. It is a hint: the loader stages what gains from it."""

    GLOBAL_MEMORY = enum.auto()
    SHARED_MEMORY = enum.auto()


def element_type(dtype: Any) -> DType:
    """An element type, or an error on the user's line."""
    if isinstance(dtype, TypeVar):
        from ._graph import is_tracing, kernel_body  # The graph is made of these types.

        if not is_tracing() or dtype not in kernel_body().types:
            raise unbound(dtype, here())
        return kernel_body().types[dtype]
    try:
        return as_dtype(dtype)
    except TypeError as error:
        raise mistake(str(error)) from None


def unbound(variable: TypeVar, location: Location) -> CompileError:
    """The error for a `TypeVar` that stands for no element type."""
    name = variable.__name__
    return location.error(f"{name} has no type here", f"give it one, as in `subs={{{name}: wl.f32}}`")


def distinct_dims(dims: Any) -> tuple[Expr, ...]:
    """The dimensions of a tile, which are told apart by name."""
    found = tuple(map(as_expr, dims if isinstance(dims, Sequence) else [dims]))
    if len(set(found)) < len(found):
        raise mistake(
            f"{names(found)} names a dimension twice", "give each its own symbol, even if the sizes are equal"
        )
    return found


class MemoryLayout:
    """The shape that a buffer really has, if its dimensions only name its axes. `None` allows any length."""

    def __init__(self, shape: Sequence[ExprLike | None]) -> None:
        self.shape = tuple(None if length is None else as_expr(length) for length in shape)


@dataclass(frozen=True)
class MemoryType:
    """What `Memory[...]` gives."""

    dims: tuple[Expr, ...]
    dtype: DType
    lengths: tuple[Expr | None, ...]


@dataclass(frozen=True)
class GenericMemory:
    """What `Memory[..., T]` gives, for a `TypeVar`."""

    dims: tuple[Expr, ...]
    variable: TypeVar
    lengths: tuple[Expr | None, ...]


class _Memory:
    """`Memory[*dims, space, dtype]` annotates an array. The space may be left out, and a `MemoryLayout` may follow.

    A symbol in the place of the space stands for one if `subs` says so. A `TypeVar` stands for any type.
    """

    def __getitem__(self, items: Any) -> MemoryType | GenericMemory:
        rest = list(items) if isinstance(items, tuple) else [items]
        layout = rest.pop() if rest and isinstance(rest[-1], MemoryLayout) else None
        if not rest or is_index(rest[-1]) or isinstance(rest[-1], AddressSpace):
            raise mistake("a Memory ends with its element type", "write `wl.Memory[M, N, wl.f32]`")
        dtype = rest.pop()
        if rest and isinstance(rest[-1], AddressSpace):
            rest.pop()
        dims = tuple(map(as_expr, rest))
        if len(dims) > MOST_AXES + 1:
            raise mistake(f"an array has at most {MOST_AXES} axes, not {len(dims)}")
        if layout and len(layout.shape) not in (len(dims), len(dims) - 1):
            raise mistake(f"the layout has {len(layout.shape)} axes, but the dimensions are {names(dims)}")
        lengths = layout.shape if layout else dims
        if isinstance(dtype, TypeVar):
            return GenericMemory(dims, dtype, lengths)
        return MemoryType(dims, element_type(dtype), lengths)


Memory: Final[Any] = _Memory()


@dataclass(frozen=True)
class SymbolBind:
    """`n: SymbolBind[i32]` annotates a number that is also the value of the symbol `n`."""

    dtype: DType = i32

    def __class_getitem__(cls, dtype: Any) -> "SymbolBind":
        if element_type(dtype).dtype.kind not in "iu":
            raise mistake(f"a symbol is an integer, not {element_type(dtype)}")
        return cls(element_type(dtype))


@dataclass(frozen=True)
class Plain:
    """What `int` and `float` annotate: a number that has no type of its own, and is passed as this one."""

    dtype: DType


class IndexMapping:
    """Relates a tile's elements to a buffer's: both dictionaries map dimensions to expressions of iterators.

    For a read, `inputs` addresses the buffer and `outputs` names the tile's dimensions; a write reverses those roles.
    On the tile's side each dimension has an iterator of its own.
    """

    def __init__(
        self,
        num_iterators: int,
        inputs: Mapping[Any, ExprLike],
        outputs: Mapping[Any, ExprLike],
        dynamic_val_mappings: Mapping[Any, ExprLike] | Sequence[Mapping[Any, ExprLike]] = (),
    ) -> None:
        self.num_iterators = num_iterators
        self.inputs, self.outputs = self._checked(inputs), self._checked(outputs)
        each = [dynamic_val_mappings] if isinstance(dynamic_val_mappings, Mapping) else dynamic_val_mappings
        self.dynamic_val_mappings = tuple(map(self._checked, each))

    @property
    def input_mapping(self) -> dict[Expr, Expr]:
        """Wave Lang's name for `inputs`."""
        return self.inputs

    @property
    def output_mapping(self) -> dict[Expr, Expr]:
        """Wave Lang's name for `outputs`."""
        return self.outputs

    def _checked(self, side: Mapping[Any, ExprLike]) -> dict[Expr, Expr]:
        if not isinstance(side, Mapping):
            raise mistake(f"a mapping is made of dictionaries, not {type(side).__name__}")
        checked = {as_expr(dim): as_expr(index) for dim, index in side.items()}
        known = {self.iterator(position) for position in range(self.num_iterators)}
        for leaf in (leaf for index in checked.values() for leaf in index.leaves()):
            if leaf.op == "iterator" and leaf not in known:
                raise mistake(f"the mapping has {self.num_iterators} iterators, but uses {leaf}")
        return checked

    @staticmethod
    def iterator(position: int) -> Expr:
        """One of a mapping's iterators."""
        return leaf_of("iterator", f"iterator({position})")

    @staticmethod
    def dynamic_val(position: int) -> Expr:
        """The tile at this position of an access's `mapping_dynamic_vals`."""
        return leaf_of("dynamic", f"dynamic_val({position})")
