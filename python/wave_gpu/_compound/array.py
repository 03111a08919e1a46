"""The array whose elements have parts."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .. import _array
from .._devices import Device
from .._lists import NumpyArray
from .._structs import Compound, compound_type, field_names, numpy_type
from .._vectors import VectorType, type_of
from .making import copy_of, members_of, name_of, numbers_of
from .operators import binary, magnitudes

_PARTS = {"x": 0, "y": 1, "z": 2, "w": 3}
_COMPLEX_PARTS = {"real": 0, "imag": 1}


class CompoundArray:
    """An array on a device whose elements have parts: vectors, matrices, quaternions, complex numbers or structs.

    `wave_gpu.array`, `zeros` and their like make one when they are given such a type. Its `shape` leaves out the parts.
    """

    __slots__ = ("__weakref__", "_compound", "dtype", "shape")
    __array_ufunc__ = None

    dtype: Compound
    """The type of the elements."""
    shape: tuple[int, ...]
    """The extent of each axis."""

    def __init__(self, dtype: Compound, compound: Any) -> None:
        """Takes an array whose last axes hold the parts, or for a struct a tuple with an array for each field."""
        self.dtype, self._compound = dtype, compound
        self.shape = compound[0].shape if isinstance(dtype, type) else compound.shape[: -len(dtype.shape)]

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        """Bytes in all the elements."""
        return sum(each.nbytes for each in self._arrays())

    @property
    def device(self) -> Device:
        """Where it lives."""
        device: Device = self._arrays()[0].device
        return device

    @property
    def parts(self) -> "_array.WaveArray":
        """A view of the numbers, with the axes of one element at the end. Structs have fields instead."""
        if isinstance(self.dtype, type):
            raise TypeError(f"an array of structs has fields, not parts: {', '.join(field_names(self.dtype))}")
        numbers: _array.WaveArray = self._compound
        return numbers

    def _arrays(self) -> tuple[Any, ...]:
        return self._compound if isinstance(self.dtype, type) else (self._compound,)

    def _each(self, change: Callable[[Any, tuple[int, ...]], Any]) -> "CompoundArray":
        """Changes each array of numbers, which is given with the shape of its parts."""
        if isinstance(self.dtype, VectorType):
            return CompoundArray(self.dtype, change(self._compound, self.dtype.shape))
        fields = (
            each._each(change) if isinstance(each, CompoundArray) else change(each, ()) for each in self._compound
        )
        return CompoundArray(self.dtype, tuple(fields))

    def copy(self) -> "CompoundArray":
        """A row-major copy on the same device."""
        return self._each(lambda numbers, _: numbers.copy())

    def astype(self, dtype: Any) -> "CompoundArray":
        """A copy with another element type that has the same parts."""
        if (element := compound_type(dtype)) is None:
            raise TypeError(f"an array of {name_of(self.dtype)} cannot become one of {dtype}: take a part or a field")
        copied: CompoundArray = copy_of(self, element, self.device)
        return copied

    def reshape(self, *shape: Any) -> "CompoundArray":
        """The elements under another shape, in which one extent may be -1. A view where strides allow, else a copy."""
        extents = _array._integers("shape", shape[0] if len(shape) == 1 else shape)
        return self._each(
            lambda numbers, parts: numbers.reshape(*extents, *parts) if parts else numbers.reshape(extents)
        )

    def to_device(self, device: Device) -> "CompoundArray":
        """The array itself if `device` can use it, or else a copy there."""
        return self._each(lambda numbers, _: numbers.to_device(device))

    def fill(self, value: Any) -> None:
        """Sets every element. A real number goes to every part, or to the real part of a complex number."""
        self[...] = value

    def numpy(self) -> NumpyArray:
        """A copy on the host: of numbers with more axes, of complex numbers, or of records."""
        if isinstance(self.dtype, VectorType):
            numbers = self.parts.numpy()
            return numbers.view(self.dtype.dtype)[..., 0] if self.dtype._layout == "complex" else numbers
        records = np.zeros(self.shape, numpy_type(self.dtype))
        for name, field in zip(field_names(self.dtype), self._compound, strict=True):
            records[name] = field.numpy()
        return records

    def to_list(self) -> Any:
        """The elements, as nested lists of Python's numbers. A struct is a tuple."""
        return _listed(self.numpy().tolist())

    tolist = to_list

    def item(self) -> Any:
        """The value of an array that has one element."""
        if self.size != 1:
            raise ValueError(f"only an array of one element has a single value, and this one has {self.size}")
        if isinstance(self.dtype, VectorType):
            return self.numpy().item() if self.dtype._layout == "complex" else self.dtype(self.numpy())
        return self.dtype(*(field.item() for field in self._compound))

    def sum(self) -> Any:
        """The sum of all the elements, as an array with no axes."""
        total = self.reshape(-1).parts.sum(axis=0)
        return CompoundArray(type_of(self.dtype._layout, total.dtype), total)  # type: ignore[union-attr]

    def mean(self) -> Any:
        """The mean of all the elements, as an array with no axes."""
        return self.sum() / self.size

    def conj(self) -> "CompoundArray":
        """The conjugates of complex numbers."""
        conjugates = self.copy()
        conjugates.imag[...] = -self.imag
        return conjugates

    def __abs__(self) -> Any:
        if getattr(self.dtype, "_layout", None) != "complex":
            return CompoundArray(self.dtype, abs(self.parts))
        return magnitudes(self)

    __add__, __radd__, __iadd__ = binary(lambda a, b: a + b)
    __sub__, __rsub__, __isub__ = binary(lambda a, b: a - b)
    __mul__, __rmul__, __imul__ = binary(lambda a, b: a * b)
    __truediv__, __rtruediv__, __itruediv__ = binary(lambda a, b: a / b, divides=True)

    def __neg__(self) -> "CompoundArray":
        return CompoundArray(self.dtype, -self.parts)

    def __eq__(self, other: object) -> Any:
        """Compares on the host, as NumPy does."""
        return self.numpy() == np.asarray(other)

    def __ne__(self, other: object) -> Any:
        return self.numpy() != np.asarray(other)

    __hash__ = object.__hash__

    def _field(self, name: str) -> Any:
        if isinstance(self.dtype, type):
            return dict(zip(field_names(self.dtype), self._compound, strict=True)).get(name)
        position = (_COMPLEX_PARTS if self.dtype._layout == "complex" else _PARTS).get(name, math.inf)
        return self.parts[..., position] if len(self.dtype.shape) == 1 and position < self.dtype.shape[0] else None

    def __getattr__(self, name: str) -> Any:
        """A view of one field, or of one part such as `x` or `real`."""
        if name.startswith("__") or name in self.__slots__ or (field := self._field(name)) is None:
            raise AttributeError(f"the array has no attribute or field {name!r}")
        return field

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self.__slots__:
            object.__setattr__(self, name, value)
        else:
            self[name] = value

    def _view(self, key: Any) -> Any:
        if isinstance(key, str):
            if (field := self._field(key)) is None:
                raise KeyError(f"an array of {name_of(self.dtype)} has no field {key!r}")
            return field
        return self._each(lambda numbers, parts: numbers[_whole_parts(key, parts)])

    def __getitem__(self, key: Any) -> Any:
        if self._reaches_parts(key):
            return self.parts[key]
        found = self._view(key)
        is_element = not isinstance(key, str) and not found.ndim and not any(each is ... for each in _indices(key))
        return found.item() if is_element else found

    def _reaches_parts(self, key: Any) -> bool:
        return isinstance(key, tuple) and sum(each is not None and each is not ... for each in key) > self.ndim

    def __setitem__(self, key: Any, value: Any) -> None:
        if isinstance(key, str):
            self._view(key)[...] = value
        elif self._reaches_parts(key):
            self.parts[key] = value
        elif isinstance(self.dtype, VectorType):
            self.parts[_whole_parts(key, self.dtype.shape)] = numbers_of(value, self.dtype)
        else:
            for field, member in zip(self._compound, members_of(value, self.dtype), strict=True):
                field[key] = member

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("an array with no axes has no length")
        return self.shape[0]

    def __bool__(self) -> bool:
        raise ValueError(f"an array of {name_of(self.dtype)} is neither true nor false")

    def __iter__(self) -> Iterator[Any]:
        return (self[position] for position in range(len(self)))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NumpyArray:
        if copy is False:
            raise ValueError("NumPy gets a copy of an array on a device")
        return self.numpy() if dtype is None else self.numpy().astype(dtype, copy=False)

    def _lent(self) -> "_array.WaveArray":
        if getattr(self.dtype, "_layout", "complex") == "complex":
            raise BufferError(f"an array of {name_of(self.dtype)} is lent as its parts or its fields")
        return self.parts

    def __dlpack__(self, **options: Any) -> Any:
        return self._lent().__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._lent().__dlpack_device__()

    def __copy__(self) -> "CompoundArray":
        return self.copy()

    def __reduce__(self) -> tuple[Any, ...]:
        if getattr(self.dtype, "__module__", "") == "wave_gpu._structs":
            return _array.array, (self.numpy(),)  # The class of a record has no name to be found by.
        return CompoundArray, (self.dtype, self._compound)

    def __repr__(self) -> str:
        place = f"{self.device.backend}:{self.device.index}"
        return f"CompoundArray(shape={self.shape}, dtype={name_of(self.dtype)}, device={place})"


def _indices(key: Any) -> tuple[Any, ...]:
    return key if isinstance(key, tuple) else (key,)


def _whole_parts(key: Any, parts: tuple[int, ...]) -> tuple[Any, ...]:
    """An index that leaves the last axes whole, and gives a view even of one number."""
    indices = _indices(key)
    return (*indices, *([] if any(each is ... for each in indices) else [...]), *[slice(None)] * len(parts))


def _listed(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.tolist()
    return type(value)(map(_listed, value)) if isinstance(value, list | tuple) else value
