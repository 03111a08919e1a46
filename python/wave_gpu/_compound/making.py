"""Makes arrays whose elements have parts, and reads the data that goes into them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _array
from .._devices import Device
from .._dtypes import DType
from .._interop import is_array
from .._parts import as_reals
from .._structs import Compound, compound_type, field_names, field_types, is_struct
from .._vectors import Vector, VectorType, complex64


def _new(element: Compound, parts: Any) -> Any:
    from .array import CompoundArray

    return CompoundArray(element, parts)


def is_compound(value: object) -> bool:
    """Whether it is a `CompoundArray`."""
    return hasattr(type(value), "_compound")


def name_of(element: DType | Compound) -> str:
    """For messages."""
    return element.__name__ if isinstance(element, type) else element.name


def numbers_of(value: Any, element: VectorType) -> Any:
    """Elements of a vector type, as numbers whose last axes are their parts."""
    if is_compound(value):
        is_complex = getattr(value.dtype, "_layout", None) == "complex"
        if is_complex != (element._layout == "complex") or value.parts.shape[value.ndim :] != element.shape:
            raise TypeError(f"an array of {name_of(value.dtype)} cannot be stored in one of {element}")
        return value.parts
    if element._layout != "complex":
        return np.asarray(value) if isinstance(value, Vector) else value
    if compound_type(getattr(value, "dtype", None)) is None or isinstance(value, np.generic):
        value = np.asarray(value, element.dtype)
    return as_reals(value)


def members_of(value: Any, struct: type) -> list[Any]:
    """What a value gives each field of a struct."""
    names = field_names(struct)
    if isinstance(value, int | float):
        return [value] * len(names)
    if isinstance(value, list):
        rows = [members_of(each, struct) for each in value]
        return [[row[position] for row in rows] for position in range(len(names))]
    if type(value) is tuple and len(value) == len(names):
        return list(value)
    given = compound_type(getattr(value, "dtype", type(value)))
    if not isinstance(given, type):
        raise TypeError(f"an array of {struct.__name__} cannot be made from {type(value).__name__}")
    if missing := [name for name in names if name not in field_names(given)]:
        raise ValueError(f"the data has no field {missing[0]!r}, which {struct.__name__} needs")
    return [getattr(value, name) if is_struct(type(value)) else value[name] for name in names]


def element_in(data: Any) -> Compound | None:
    """The type of the elements of an array or a list, if they have parts."""
    while isinstance(data, list) and data and not any(isinstance(each, complex) for each in data[:64]):
        data = data[0]
    if isinstance(data, list):
        return complex64 if data else None
    if isinstance(data, Vector):
        return data.type
    if type(data) is complex:
        return complex64
    is_instance = is_struct(type(data)) and not isinstance(data, tuple)
    return type(data) if is_instance else compound_type(getattr(data, "dtype", None))


def make(maker: Callable[..., Any], shape: Any, element: DType | Compound, device: Device | None) -> Any:
    """A new array, whose numbers come from `empty` or `zeros`."""
    if isinstance(element, DType):
        return maker(shape, element, device=device)
    if isinstance(element, VectorType):
        return _new(element, maker([*_array._extents(shape), *element.shape], element.part, device=device))
    return _new(element, tuple(make(maker, shape, field, device) for field in field_types(element).values()))


def copy_of(data: Any, element: DType | Compound, device: Device | None) -> Any:
    """A new array with the elements of a list or of any library's array."""
    if isinstance(element, DType):
        return _array.array(data, element, device=device)
    if isinstance(element, type):
        members = zip(members_of(data, element), field_types(element).values(), strict=True)
        return _new(element, tuple(copy_of(member, field, device) for member, field in members))
    numbers = numbers_of(data, element)
    if isinstance(numbers, list) and not numbers:
        return make(_array.empty, 0, element, device)
    return _wrapped(_array.array(numbers, element.part, device=device), element)


def shared_with(data: Any, element: Compound, copy: bool | None) -> Any:
    """What `asarray` gives."""
    if is_compound(data) and not copy:
        return data
    if isinstance(element, VectorType) and is_array(data) and not copy:
        return _wrapped(_array.asarray(numbers_of(data, element), copy=copy), element)
    if isinstance(data, np.ndarray) and isinstance(element, type) and not copy:
        fields = ((data[name], field) for name, field in field_types(element).items())
        shared = (
            _array.asarray(it, copy=copy) if isinstance(kind, DType) else shared_with(it, kind, copy)
            for it, kind in fields
        )
        return _new(element, tuple(shared))
    if copy is False:
        raise BufferError("only an array can be used in place")
    return copy_of(data, element, None)


def _wrapped(numbers: "_array.WaveArray", element: VectorType) -> Any:
    if numbers.shape[-len(element.shape) :] != element.shape:
        raise ValueError(f"an array of {element} needs data whose shape ends in {element.shape}, not {numbers.shape}")
    return _new(element, numbers)
