"""Arithmetic on arrays of vectors and of complex numbers, by one kernel that applies the operator to each element."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _array
from .._dtypes import as_dtype, const
from .._intrinsics import index
from .._kernel import kernel
from .._vectors import Vector, VectorType, type_of
from . import making

if TYPE_CHECKING:
    from .array import CompoundArray


def _at(array: Any, at: Any) -> Any:
    return array[at] if array.ndim else array[()]


@kernel
def _combine(out: Any, a: Any, b: Any, function: const, are_arrays: const) -> None:
    at = index()
    out[at] = function(_at(a, at) if are_arrays[0] else a, _at(b, at) if are_arrays[1] else b)  # type: ignore[operator, index]


def _is_on_device(value: object) -> bool:
    return isinstance(value, _array.WaveArray) or making.is_compound(value)


def _into(out: Any, function: Callable[[Any, Any], Any], a: Any, b: Any) -> Any:
    are_arrays = _is_on_device(a), _is_on_device(b)
    if all(are_arrays) and a.ndim and b.ndim and a.shape != b.shape:
        raise ValueError(f"arrays with parts must have the shape of what they meet, not {a.shape} and {b.shape}")
    whole = out if out.ndim else out[None]  # An index has at least one axis.
    _combine(whole, a, b, function, are_arrays, size=whole.shape)
    return out


def binary(function: Callable[[Any, Any], Any], divides: bool = False) -> tuple[Callable[..., Any], ...]:
    """An operator, its reflection, and its form in place."""

    def apply(self: "CompoundArray", a: Any, b: Any) -> Any:
        a, b = (_array.array(each, device=self.device) if isinstance(each, np.ndarray) else each for each in (a, b))
        if (element := _result_type(self, [a, b], divides)) is None:
            return NotImplemented
        shape = max((each.shape for each in (a, b) if _is_on_device(each)), key=len)
        return _into(making.make(_array.empty, shape, element, self.device), function, a, b)

    def in_place(self: "CompoundArray", other: Any) -> Any:
        found = apply(self, self, other)
        if found is NotImplemented or not np.can_cast(found.parts.dtype.dtype, self.parts.dtype.dtype, "same_kind"):
            raise TypeError(f"an array of {self.dtype} cannot be updated with this {type(other).__name__}")
        self[...] = found
        return self

    return lambda self, other: apply(self, self, other), lambda self, other: apply(self, other, self), in_place


def magnitudes(numbers: "CompoundArray") -> Any:
    """The absolute values of complex numbers."""
    sizes = _array.empty(numbers.shape, numbers.parts.dtype, device=numbers.device)
    return _into(sizes, lambda z, _: abs(z), numbers, 0)


def _result_type(array: "CompoundArray", operands: list[Any], divides: bool) -> VectorType | None:
    """The array's own type, with the parts that NumPy would give."""
    parts: list[Any] = [1.0] if divides else []
    for each in operands:
        if _is_on_device(each) and not isinstance(each.dtype, type):
            parts.append(getattr(each.dtype, "part", each.dtype).dtype)
        elif isinstance(each, Vector):
            parts += each._parts
        elif isinstance(each, int | float | complex | np.number):
            parts.append(each.real)
        else:
            return None
    assert isinstance(array.dtype, VectorType)
    part = as_dtype(np.result_type(*parts))
    return array.dtype if part.dtype == array.dtype.part.dtype else type_of(array.dtype._layout, part)
