"""The few things that operations need of each library's arrays: types, views and allocation."""

import functools
import math
import sys
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from .. import _native
from .._array import WaveArray, asarray
from .._devices import Device, current_handle
from .._dtypes import DType, as_dtype
from .._interop import gpu_of, is_array, is_resident

Array: TypeAlias = Any
"""A NumPy or CuPy array, a tensor or a `WaveArray`."""
Shape: TypeAlias = tuple[int, ...]

element_type = functools.cache(as_dtype)
_device = functools.cache(Device)


class Library:
    """`WaveArray`s, and what the other libraries have in common with them."""

    def empty(self, like: Array, shape: Shape, dtype: DType) -> Array:
        """A result."""
        return _wave_array(like._device, shape, dtype)

    def scratch(self, like: Array, shape: Shape, dtype: DType) -> Array:
        """Memory for one kernel to leave to the next, which stays on the device."""
        return self.empty(like, shape, dtype)

    def device(self, like: Array) -> Device:
        """Where a launch on the array runs."""
        home, current = _device(like._device), _device(current_handle())
        return current if home.backend == current.backend == "emulator" else home

    def permute(self, array: Array, order: Sequence[int]) -> Array:
        return array.transpose(order)

    def is_contiguous(self, array: Array) -> bool:
        return bool(array._contiguous)

    def address(self, array: Array) -> int:
        return int(array._address)

    def strides(self, array: Array) -> Sequence[int]:
        """In bytes."""
        return tuple(array.strides)


class _NumPy(Library):
    def empty(self, like: Array, shape: Shape, dtype: DType) -> Array:
        if not dtype._number:
            return np.empty(shape, dtype.dtype)
        if "ml_dtypes" not in sys.modules:
            raise TypeError(f"NumPy has no {dtype}: import ml_dtypes, or use a WaveArray")
        return np.empty(shape, dtype._twin_name)

    def scratch(self, like: Array, shape: Shape, dtype: DType) -> Array:
        return _wave_array(current_handle(), shape, dtype)

    def device(self, like: Array) -> Device:
        return _device(current_handle())

    def is_contiguous(self, array: Array) -> bool:
        return bool(array.flags.c_contiguous)

    def address(self, array: Array) -> int:
        return int(array.__array_interface__["data"][0])


class _CuPy(_NumPy):
    def empty(self, like: Array, shape: Shape, dtype: DType) -> Array:
        with like.device:
            return sys.modules["cupy"].empty(shape, dtype._twin_name if dtype._number else dtype.dtype)

    scratch = empty

    def device(self, like: Array) -> Device:
        return _cuda_device("cupy", like.device.id)

    def address(self, array: Array) -> int:
        return int(array.data.ptr)


class _Torch(Library):
    def empty(self, like: Array, shape: Shape, dtype: DType) -> Array:
        # PyTorch reads separate integers faster than a tuple.
        return like.new_empty(*(shape or [()]), dtype=torch_type(dtype.name))

    def scratch(self, like: Array, shape: Shape, dtype: DType) -> Array:
        return self.empty(like, shape, dtype) if like.is_cuda else _wave_array(self.device(like)._handle, shape, dtype)

    def device(self, like: Array) -> Device:
        if like.is_cuda:
            return _cuda_device("torch", like.get_device())
        return super().device(asarray(like.detach())) if is_resident(like) else _device(current_handle())

    def permute(self, array: Array, order: Sequence[int]) -> Array:
        return array.permute(order)

    def is_contiguous(self, array: Array) -> bool:
        return bool(array.is_contiguous())

    def address(self, array: Array) -> int:
        return int(array.data_ptr())

    def strides(self, array: Array) -> Sequence[int]:
        size = array.element_size()
        return [stride * size for stride in array.stride()]


def _wave_array(device: _native.Device, shape: Shape, dtype: DType) -> WaveArray:
    return _native.Array.__new__(WaveArray, _native.Array._empty(device, shape, dtype.name))


@functools.cache
def _cuda_device(library: str, index: int) -> Device:
    return Device(gpu_of(library, index))


@functools.cache
def torch_type(name: str) -> Any:
    """PyTorch's twin of an element type."""
    return getattr(sys.modules["torch"], as_dtype(name)._twin_name)


class _Libraries(dict[type, Library]):
    """By the type of an array. The optional libraries are looked for only among the modules that the user imported."""

    def __missing__(self, kind: type) -> Library:
        for module, name, library in (("torch", "Tensor", _Torch), ("cupy", "ndarray", _CuPy)):
            if module in sys.modules and issubclass(kind, getattr(sys.modules[module], name)):
                return self.setdefault(kind, library())
        raise KeyError(kind)


_LIBRARIES = _Libraries({WaveArray: Library(), np.ndarray: _NumPy()})


def accept(name: str, value: Any) -> Array:
    """An argument as an array of a known library. Any other library's is borrowed as a `WaveArray`."""
    try:
        _LIBRARIES[type(value)]
    except KeyError:
        return _adopt(name, value)
    return value


def _adopt(name: str, value: Any) -> Array:
    if (masked := sys.modules.get("numpy.ma")) and isinstance(value, masked.MaskedArray):
        raise TypeError(f"{name} is a masked array, whose mask would be ignored: pass {name}.filled(value)")
    if isinstance(value, np.ndarray | np.generic):
        return np.asarray(value)
    if not is_array(value):
        raise TypeError(f"{name} must be an array, not {type(value).__name__}")
    return asarray(value, copy=False if name == "out" else None)


def empty(like: Array, shape: Shape, dtype: DType) -> Array:
    """An array of the same library and device."""
    return _LIBRARIES[type(like)].empty(like, shape, dtype)


def scratch(like: Array, shape: Shape, dtype: DType) -> Array:
    """Device memory that is ordered with the work on `like`."""
    return _LIBRARIES[type(like)].scratch(like, shape, dtype)


def device_of(array: Array) -> Device:
    """Where a launch on the array runs."""
    return _LIBRARIES[type(array)].device(array)


def address_of(array: Array) -> int:
    """Where its first element is."""
    return _LIBRARIES[type(array)].address(array)


def strides_of(array: Array) -> Sequence[int]:
    """In bytes."""
    return _LIBRARIES[type(array)].strides(array)


def permute(array: Array, order: Sequence[int]) -> Array:
    """A view with the axes in this order."""
    return _LIBRARIES[type(array)].permute(array, order)


def are_contiguous(*arrays: Array) -> bool:
    """Whether all can be reshaped with no copy. `None` can."""
    for array in arrays:
        if array is not None and not _LIBRARIES[type(array)].is_contiguous(array):
            return False
    return True


def viewed(array: Array, shape: Shape) -> Array:
    """The array under a shape that its strides allow, or `None` for `None`."""
    return array if array is None or array.shape == shape else array.reshape(*(shape or [()]))


def overlaps(out: Array, inputs: Sequence[Array]) -> bool:
    """Whether writing `out` might change one of the inputs."""
    low, high = _bounds(out)
    return any(start < high and low < end for start, end in (_bounds(each) for each in inputs if each is not None))


def repeats_elements(array: Array) -> bool:
    """Whether it is a broadcast view."""
    library = _LIBRARIES[type(array)]
    if library.is_contiguous(array) or 0 in array.shape:
        return False
    return any(stride == 0 and extent > 1 for stride, extent in zip(library.strides(array), array.shape, strict=True))


def repeated_axes(array: Array) -> tuple[bool, ...]:
    """For each axis, whether all its positions are the same memory."""
    strides = _LIBRARIES[type(array)].strides(array)
    return tuple(
        [extent == 1 or (stride == 0 and extent > 1) for stride, extent in zip(strides, array.shape, strict=True)]
    )


def _bounds(array: Array) -> tuple[int, int]:
    library = _LIBRARIES[type(array)]
    start = library.address(array)
    if library.is_contiguous(array):
        return start, start + math.prod(array.shape) * array.itemsize
    reaches = [stride * (extent - 1) for stride, extent in zip(library.strides(array), array.shape, strict=True)]
    return start + sum(min(each, 0) for each in reaches), start + sum(max(each, 0) for each in reaches) + array.itemsize
