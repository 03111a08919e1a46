"""The values of a tile program, and what is known of them."""

from dataclasses import dataclass
from typing import NamedTuple

from .._dtypes import DType, bool as boolean
from ._symbols import Expr


@dataclass(eq=False)
class Axis:
    """An axis of tiles. A dimension has one outside its loops, and another inside them."""

    dim: Expr
    size: Expr | None
    """`None` if it is not known at launch."""
    extent: str
    most: int | None = None
    """A power of two that the extent does not exceed."""


class Bound(NamedTuple):
    """A tile's first position along an axis, and the first that is padding."""

    axis: Axis
    start: Expr
    end: Expr


@dataclass(eq=False)
class Value:
    """A value of the program. It has only the axes along which it may vary."""

    name: str
    dtype: DType
    axes: tuple[Axis, ...]
    depth: int
    is_natural: bool = False
    """Whether it is never negative."""
    zero_beyond: frozenset[Bound] = frozenset()
    coordinate_of: Axis | None = None
    aligned_to: Axis | None = None
    """An axis whose extent divides it."""

    @property
    def expr(self) -> Expr:
        """The leaf that stands for it."""
        return Expr("value", payload=self, is_condition=self.dtype is boolean)

    def __str__(self) -> str:
        return self.name


def is_natural(expr: Expr) -> bool:
    """Whether an expression of values is never negative. A product may be meant to wrap, as in a hash."""
    match expr.op:
        case "number":
            return bool(expr.payload >= 0)
        case "value":
            return bool(expr.payload.is_natural)
        case "+" | "//" | "cdiv" | "min":
            return all(map(is_natural, expr.args))
        case "max":
            return any(map(is_natural, expr.args))
        case "%":
            return is_natural(expr.args[1])
    return False


def axes_of(expr: Expr) -> list[Axis]:
    """The axes along which an expression of values varies."""
    return [axis for leaf in expr.leaves() for axis in leaf.payload.axes]
