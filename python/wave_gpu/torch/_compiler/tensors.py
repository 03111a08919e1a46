"""Tensors as the compiler sees them: strided views of storage, which may be only a rule for computing an element."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from .expr import Axis, Expr, Index, flatten, make, variable, widened
from .sizes import structure

WHOLE_ROW = 8192
"""The longest row that a workgroup holds in registers."""

_serials = itertools.count()


class Unsupported(Exception):
    """An operator cannot be lowered for these arguments. The message says why."""


@dataclass(frozen=True, eq=False)
class Domain:
    """What a kernel runs over.

    | Style | Runs |
    |---|---|
    | `pointwise` | a thread for each element |
    | `serial` | a thread for each result, which loops along the depth |
    | `scatter` | the same, or with no depth a thread for each update |
    | `reduction`, `matmul` | tiles |
    """

    style: Literal["pointwise", "serial", "scatter", "reduction", "matmul"]
    batch: int = 1
    rows: int = 1
    columns: int = 1
    depth: int = 1
    is_across: bool = False
    """Whether a step along the depth passes over all the rows in memory, as when columns are summed."""
    is_pairwise: bool = False
    """Whether it is short enough for a reproducible sum, which takes one tile."""

    def is_same(self, other: "Domain | None") -> bool:
        """Whether it is equal to another at every size."""
        return other is not None and all(
            structure(each) == structure(vars(other)[name]) for name, each in vars(self).items()
        )

    def size(self, axis: Axis) -> int:
        return {Axis.BATCH: self.batch, Axis.ROW: self.rows, Axis.COLUMN: self.columns, Axis.DEPTH: self.depth}[axis]

    def along(self, axis: Axis) -> Index:
        return variable(axis, self.size(axis))

    @property
    def results(self) -> int:
        return self.batch * self.rows * self.columns

    @property
    def is_tiled(self) -> bool:
        return self.style in ("reduction", "matmul")

    @property
    def is_whole(self) -> bool:
        """Whether a tile spans the depth."""
        return self.style == "reduction" and (self.is_pairwise or (not self.is_across and self.depth <= WHOLE_ROW))

    @property
    def result_address(self) -> Index:
        return (self.along(Axis.BATCH) * self.rows + self.along(Axis.ROW)) * self.columns + self.along(Axis.COLUMN)

    def addresses(self, size: int) -> list[Index]:
        """The ways in which a kernel can visit each element of a storage of this size once."""
        batch, row, column, depth = (self.along(axis) for axis in Axis)
        is_result = structure(size) == structure(self.results)
        if is_result and self.style == "matmul":
            return [self.result_address, (batch * self.columns + column) * self.rows + row]
        if is_result and self.style != "scatter":
            return [self.result_address]
        if structure(size) != structure(self.results * self.depth) or self.style not in ("serial", "reduction"):
            return []
        if self.is_across:
            return [(batch * self.depth + depth) * self.rows + row]
        return [self.result_address * self.depth + depth]


@dataclass(eq=False)
class Storage:
    """A run of elements. One that is not `is_buffer` has no memory, and is computed wherever it is read."""

    dtype: str
    size: int
    define: Callable[[Index], Expr] | None = None
    """The element at an address. `None` for what a kernel does not make."""
    domain: Domain | None = None
    """For one that only a kernel over this domain can compute."""
    is_buffer: bool = True
    operator: str = ""
    node: str = ""
    operands: tuple["Storage", ...] = ()
    """What `define` loads."""
    cost: int = 0
    """The operations in an element, if no part is shared."""
    base: "Storage | None" = None
    """For a scatter, the storage whose memory it takes over."""
    is_on_host: bool = False
    """For a single number that PyTorch keeps on the CPU, in a graph on a GPU. Kernels use a copy there."""
    is_urgent: bool = False
    """Whether it is computed before all that is not."""
    serial: int = field(default_factory=lambda: next(_serials))

    def at(self, address: Index) -> Expr:
        return make("load", widened(self.dtype), (address,), self)

    def parts(self) -> list["Storage"]:
        """Itself, what is computed as part of it, and the buffers that those read."""
        found = {self: None}
        pending = [self]
        while pending:
            for each in pending.pop().operands:
                if each not in found and not each.is_buffer:
                    pending.append(each)
                found[each] = None
        return list(found)

    def reads(self) -> list["Storage"]:
        return [each for each in self.parts()[1:] if each.is_buffer]


@dataclass(frozen=True)
class View:
    """A tensor. Strides and the offset count elements."""

    storage: Storage
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int = 0

    @property
    def dtype(self) -> str:
        return self.storage.dtype

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def at(self, indices: Sequence[Index]) -> Expr:
        """An element. Axes are broadcast, as in NumPy."""
        strides = [stride if size != 1 else 0 for size, stride in zip(self.shape, self.strides, strict=True)]
        return self.storage.at(flatten(indices[len(indices) - self.rank :], strides, self.offset))

    def permuted(self, order: Sequence[int]) -> "View":
        shape, strides = (tuple(each[axis] for axis in order) for each in (self.shape, self.strides))
        return replace(self, shape=shape, strides=strides)

    def without(self, axes: Sequence[int]) -> "View":
        """The view with no such axes, which have one element."""
        return self.permuted([axis for axis in range(self.rank) if axis not in axes])


@dataclass(eq=False)
class Opaque:
    """A value that only PyTorch can handle."""

    reason: str


@dataclass(eq=False)
class Call:
    """A step that is not a generated kernel. Its arguments may hold views and opaque values, at any depth."""

    function: Callable[..., Any]
    args: Sequence[Any]
    kwargs: dict[str, Any]
    result: Any
    """A view of all of a storage, an opaque value, `None`, or a list of those."""
    operator: str = ""
    fallback: str | None = None
    """Why PyTorch runs it, if it does. An operator with no such reason launches WAVE kernels of its own."""
    on_device: bool = False
    """Whether it takes and gives arrays on the WAVE device, in place of tensors."""
    has_effect: bool = False
    serial: int = field(default_factory=lambda: next(_serials))


def leaves(value: Any) -> list[Storage | Opaque]:
    """The storages and opaque values in nested arguments."""
    if isinstance(value, View):
        return [value.storage]
    if isinstance(value, Opaque):
        return [value]
    if isinstance(value, dict):
        value = list(value.values())
    return [leaf for each in value for leaf in leaves(each)] if isinstance(value, list | tuple) else []


def span(shape: Sequence[int], strides: Sequence[int]) -> int:
    """How many elements lie from the first of a view to its last."""
    return 0 if 0 in shape else 1 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))


def broadcast_shape(shapes: Sequence[Sequence[int]]) -> list[int]:
    """Of shapes that are known to broadcast."""
    columns = itertools.zip_longest(*map(reversed, shapes), fillvalue=1)
    return [next((size for size in column if size != 1), 1) for column in columns][::-1]


def is_dense(shape: Sequence[int], strides: Sequence[int]) -> bool:
    """Whether a view has every element of its span once."""
    expected = 1
    for stride, size in sorted(zip(strides, shape, strict=True)):
        if size != 1 and stride != expected:
            return 0 in shape
        expected *= size
    return True


def dense_strides(shape: Sequence[int], like: Sequence[int]) -> tuple[int, ...]:
    """Strides with no gaps, whose order is that of `like`."""
    strides, step = [0] * len(shape), 1
    for axis in sorted(range(len(shape)), key=lambda axis: (like[axis], -axis)):
        strides[axis] = step
        step *= max(shape[axis], 1)
    return tuple(strides)
