"""The builder of tile programs, with what ties it to a traced kernel."""

from collections.abc import Iterable, Sequence
from typing import Final

from .._dtypes import DType
from .._errors import CompileError
from .._formulas import X, Y
from .._native import Axis, Call, ElementFunction, Formula, TileBuilder, Value
from ._location import Location
from ._signature import Signature
from ._symbols import Expr
from ._types import MemoryType

LEAST: Final = -(1 << 31)
MOST: Final = (1 << 31) - 1


class Program(TileBuilder):
    """A tile program under construction, which has the kernel's parameters."""

    def __init__(
        self, name: str, signature: Signature, location: Location, fast_math: bool, default_float: DType
    ) -> None:
        self.location, self._fast_math, self._default_float = location, fast_math, default_float
        self.scalars: dict[str, Value] = {}
        for parameter, given in signature.parameters.items():
            if isinstance(given, MemoryType):
                self.array(parameter, given.dtype, len(given.dims))
            else:
                self.scalars[parameter] = self.scalar(parameter, given if isinstance(given, DType) else given.dtype)

    @property
    def location(self) -> Location:
        """The user's line that is being translated."""
        return self._location

    @location.setter
    def location(self, location: Location) -> None:
        self._location = location
        self.locate(location.file_name, location.line)

    def function(
        self, function: Formula | ElementFunction, operands: Sequence[Value], dtype: DType, plain: Sequence[bool] = ()
    ) -> Call:
        """Compiles a function of each element, under the kernel's options."""
        return self.prepare(
            function, operands, dtype, plain=plain, fast_math=self._fast_math, default_float=self._default_float
        )

    def map(self, formula: Formula, operands: Sequence[Value], dtype: DType) -> Value:
        """A formula that cannot fail, of each element."""
        return self.call(self.function(formula, operands, dtype))

    def plus_zero(self, value: Value) -> Value:
        """Turns -0 into 0, as padding would."""
        return self.map(X + 0.0, [value], value.dtype) if value.dtype.dtype.kind == "f" else value

    def pairwise_sum(self, axis: Axis | None, value: Value) -> Value:
        """Adds neighbours, then neighbouring pairs and so on, whatever the layout and the extent."""
        if axis is not None:
            (value,) = self.end_combining(axis, False, [self.map(X + Y, self.begin_combining([value]), value.dtype)])
        return self.plus_zero(value)

    def join(self, axes: Iterable[Axis]) -> tuple[Axis, ...]:
        """The axes of a result. A dimension has one outside its loops and another inside them, and those never meet."""
        found: dict[Expr, Axis] = {}
        for axis in axes:
            if found.setdefault(axis.dim, axis) is not axis:
                raise self.mixed(axis.dim)
        return tuple(found.values())

    def mixed(self, dim: Expr) -> CompileError:
        """The error for values that cover different parts of a dimension."""
        return self.location.error(
            f"this mixes a tile of `iterate({dim})` with a value that has all of {dim}",
            f"read that value inside the loop, or reduce the loop's result over {dim} first",
        )
