"""The reductions and searches of a `WaveArray`. They take NumPy's arguments."""

import functools
import importlib
import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Final, TypeAlias, cast

import numpy as np

from .. import _array
from .._dtypes import BY_NAME, DTypeLike, u64
from .elementwise import operand_of
from .operators import Operators

if TYPE_CHECKING:
    from .._array import WaveArray

Axes: TypeAlias = int | Sequence[int] | None

_CALL_METHODS: Final = frozenset(
    "all amax amin any argmax argmin argsort clip cumsum max mean min nonzero std sum var".split()
)
"""NumPy's functions that would hand their work to a method here."""


@functools.cache
def _ops(part: str = "") -> Any:
    """The tile language takes a while to load."""
    return importlib.import_module(f"wave_gpu.ops{part}")


def _reduced(function: Any, array: Any, axis: Axes, keepdims: bool, **options: Any) -> "WaveArray":
    # No axes means none to NumPy, and all to `ops`.
    if isinstance(axis, tuple | list) and not axis:
        array, axis, keepdims = array[None], 0, False
    return cast("WaveArray", function(array, axis, bool(keepdims), **options))


class Methods(Operators):
    """A reduction of every axis gives an array with no axes, so the host does not wait for it."""

    __slots__ = ()

    def sum(
        self, axis: Axes = None, dtype: "DTypeLike | None" = None, out: Any = None, keepdims: bool = False
    ) -> "WaveArray":
        """The sum over some axes, or else all. Bools and signed integers give `i64`, and unsigned ones `u64`."""
        return _reduced(_ops().sum, self, axis, keepdims, dtype=self._summed_type(dtype, out), out=out)

    def cumsum(self, axis: int | None = None, dtype: "DTypeLike | None" = None, out: Any = None) -> "WaveArray":
        """The running sums along an axis, or else of all the elements in row-major order."""
        array, dtype = self.ravel() if axis is None else self, self._summed_type(dtype, out)
        return cast("WaveArray", _ops().cumsum(array, axis or 0, dtype=dtype, out=out))

    def _summed_type(self, dtype: "DTypeLike | None", out: Any) -> "DTypeLike | None":
        return u64 if dtype is None and out is None and self._dtype[0] == "u" else dtype

    def mean(
        self, axis: Axes = None, dtype: "DTypeLike | None" = None, out: Any = None, keepdims: bool = False
    ) -> "WaveArray":
        """The mean over some axes, or else all. Bools and integers give `f64`."""
        return _reduced(_ops().mean, self, axis, keepdims, dtype=dtype, out=out)

    def var(self, axis: Axes = None, *, ddof: float = 0, keepdims: bool = False) -> "WaveArray":
        """The sum of the squared distances from the mean, divided by their number less `ddof`."""
        is_half = self._dtype in ("f16", "bf16")
        wide = _array._wrap(self).astype("f32") if is_half or self._dtype.startswith("f8") else self
        squares = wide - wide.mean(axis, keepdims=True)
        squares *= squares
        total = squares.sum(axis, keepdims=keepdims)
        total /= max(squares.size // (total.size or 1) - ddof, 0)
        return total.astype(self._dtype) if is_half else total

    def std(self, axis: Axes = None, *, ddof: float = 0, keepdims: bool = False) -> "WaveArray":
        """The square root of `var`."""
        return self.var(axis, ddof=ddof, keepdims=keepdims) ** 0.5

    def max(self, axis: Axes = None, out: Any = None, keepdims: bool = False) -> "WaveArray":
        """The greatest element over some axes, or else all, or NaN if there is one."""
        return _reduced(_ops().max, self, axis, keepdims, out=out)

    def min(self, axis: Axes = None, out: Any = None, keepdims: bool = False) -> "WaveArray":
        """The least element over some axes, or else all, or NaN if there is one."""
        return _reduced(_ops().min, self, axis, keepdims, out=out)

    def any(self, axis: Axes = None, out: Any = None, keepdims: bool = False) -> "WaveArray":
        """Whether any element is not zero, over some axes or else all."""
        return _reduced(_ops("._extremes").truth, self, axis, keepdims, name="any", out=out)

    def all(self, axis: Axes = None, out: Any = None, keepdims: bool = False) -> "WaveArray":
        """Whether no element is zero, over some axes or else all."""
        return _reduced(_ops("._extremes").truth, self, axis, keepdims, name="all", out=out)

    def argmax(self, axis: int | None = None, out: Any = None, *, keepdims: bool = False) -> "WaveArray":
        """The position of the first greatest element or the first NaN, along an axis or else in row-major order."""
        return cast("WaveArray", _ops().argmax(self, axis, keepdims, out=out))

    def argmin(self, axis: int | None = None, out: Any = None, *, keepdims: bool = False) -> "WaveArray":
        """The position of the first least element or the first NaN, along an axis or else in row-major order."""
        return cast("WaveArray", _ops().argmin(self, axis, keepdims, out=out))

    def argsort(self, axis: int | None = -1, kind: str | None = None, *, stable: bool | None = None) -> "WaveArray":
        """The positions that put an axis in order, with NaN last. The sort is stable, whatever is asked."""
        return cast("WaveArray", _ops().argsort(self.ravel() if axis is None else self, axis or 0))

    def sort(self, axis: int = -1, kind: str | None = None, *, stable: bool | None = None) -> None:
        """Sorts an axis in place, in the order of `argsort`."""
        _ops().sort(self, axis, out=(self, None))

    def nonzero(self) -> tuple["WaveArray", ...]:
        """For each axis, the positions of the elements that are not zero. The host waits for their number."""
        return cast(tuple["WaveArray", ...], _ops().nonzero(self, as_tuple=True))

    def dot(self, other: Any) -> "WaveArray":
        """The inner product of vectors, or the product of matrices."""
        operand = operand_of(other, self._device)
        if not self._shape or not getattr(operand, "ndim", 0):
            return cast("WaveArray", self * other)
        return cast("WaveArray", _ops().dot(self, operand))

    def clip(self, min: Any = None, max: Any = None, out: Any = None) -> "WaveArray":
        """The elements, held between two limits. Either may be `None`."""
        low, high = self._limit(min, "min"), self._limit(max, "max")
        raised = _array._wrap(self) if low is None else np.maximum(_array._wrap(self), low)
        return cast("WaveArray", np.minimum(raised, raised if high is None else high, out=out))

    def _limit(self, limit: Any, side: str) -> Any:
        """A Python integer past what the elements hold limits nothing."""
        if type(limit) is not int or self._dtype[0] not in "iu":
            return limit
        edge = getattr(np.iinfo(BY_NAME[self._dtype].dtype), side)
        return None if (limit < edge if side == "min" else limit > edge) else limit

    def ravel(self) -> "WaveArray":
        """The elements along one axis, in row-major order. A view where strides allow, else a copy."""
        return _array._wrap(self._reshape((-1,)))

    def flatten(self) -> "WaveArray":
        """A copy of the elements along one axis, in row-major order."""
        return _array._wrap(self).copy().ravel()

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        """NumPy's functions give NumPy's types, so that `np.max(a)` is a number that a kernel can take."""
        if not hasattr(function, "__wrapped__") or not all(issubclass(each, Methods | np.ndarray) for each in types):
            return NotImplemented
        if function.__name__ in _CALL_METHODS and args and isinstance(args[0], Methods):
            args = np.asarray(args[0]), *args[1:]
        return function.__wrapped__(*args, **kwargs)

    # An array with no axes stands in for its number.

    def __index__(self) -> int:
        if self._shape or self._dtype[0] not in "iu":
            raise TypeError("only an array of integers with no axes can stand for an integer")
        return operator.index(cast(int, self._item()))

    def __round__(self, digits: int | None = None) -> float:
        return round(self._item(), digits)

    def __format__(self, spec: str) -> str:
        return format(self._item(), spec) if spec and not self._shape else super().__format__(spec)

    def __str__(self) -> str:
        return repr(self) if self._shape or self._device.is_capturing() else str(np.asarray(self))
