"""Takes apart the arguments that are made of several arrays or numbers."""

import functools
import math
import sys
from typing import Any

import numpy as np

from ._dtypes import ArrayType, as_dtype
from ._interop import refuse_masked
from ._structs import Compound, compound_type, field_names, is_instance
from ._vectors import Vector, complex128


@functools.cache
def _array_type(element: Compound, rank: int) -> ArrayType:
    """One object for each, since a launch tells types by their addresses."""
    return ArrayType(element, rank)


def take_apart(value: Any) -> tuple[object, Any] | None:
    """The type that a kernel sees, and an array or a tuple of the parts. Any other value gives `None`."""
    if (own := getattr(value, "_compound", None)) is not None:
        return _array_type(value.dtype, value.ndim), own
    if isinstance(value, Vector):
        return value.type, value._parts
    if isinstance(value, complex | np.complexfloating):
        return complex128, (value.real, value.imag)
    if is_instance(value):
        return type(value), tuple(getattr(value, name) for name in field_names(type(value)))
    if (element := compound_type(getattr(value, "dtype", None))) is None:
        return None
    if isinstance(value, np.void):
        value = np.asarray(value)  # One record of an array is a view of it.
    return _array_type(element, value.ndim), _aligned_fields(value) if isinstance(element, type) else as_reals(value)


def as_reals(array: Any) -> Any:
    """A view of any library's complex array, with one more axis for the two parts."""
    refuse_masked(array)
    if (torch := sys.modules.get("torch")) and isinstance(array, torch.Tensor):
        return torch.view_as_real(array)
    return array[..., None].view(array.real.dtype)


def as_pointee(value: Any, element: str | None) -> Any:
    """A NumPy array as a pointer sees it: as bytes, or as the elements that fill its records. Otherwise `None`."""
    if not isinstance(value, np.ndarray) or value.dtype.hasobject or (element and not value.dtype.names):
        return None
    refuse_masked(value)
    if not value.flags.c_contiguous:
        raise ValueError("it must be contiguous in row-major order, since the kernel takes its bytes: pass a copy")
    if element is None:
        return np.asarray(value).reshape(-1).view(np.uint8)
    fields = _numbers_in(value.dtype)
    first = fields[0].base
    if any(field.base != first for field in fields) or as_dtype(first).name != element:
        raise TypeError(f"every field of its records must be {element}, unlike those of {value.dtype}")
    if sum(field.itemsize for field in fields) != value.dtype.itemsize:
        raise TypeError(f"its records must have no padding, unlike {value.dtype}")
    return np.asarray(value).reshape(-1).view(first)


def _numbers_in(dtype: np.dtype[Any]) -> list[np.dtype[Any]]:
    """The fields of a record that are numbers or arrays of them, at any depth."""
    if not dtype.base.names:
        return [dtype]
    return [number for name in dtype.base.names for number in _numbers_in(dtype.base[name])] * math.prod(dtype.shape)


def _aligned_fields(records: Any) -> tuple[Any, ...]:
    refuse_masked(records)
    fields = {name: np.asarray(records[name]) for name in records.dtype.names}
    for name, field in fields.items():
        if not field.dtype.names and not field.flags.aligned:
            raise ValueError(
                f"the field {name!r} of these records is not aligned to its {field.dtype} elements: "
                "make their type with numpy.dtype(fields, align=True), or copy them with wave_gpu.array"
            )
    return tuple(fields.values())
