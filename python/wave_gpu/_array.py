"""Arrays in a device's memory."""

import functools
import math
import operator
from collections.abc import Iterator, Sequence
from typing import Any, SupportsIndex, TypeAlias, cast

import numpy as np

from . import _dtypes, _native
from ._arithmetic import indexing
from ._arithmetic.methods import Methods
from ._arithmetic.walks import is_same_view
from ._compound import making
from ._devices import Device, handle_of
from ._dtypes import DType, DTypeLike, as_dtype
from ._errors import DeviceError
from ._interop import DLPACK_CPU, borrow, copy_on_host, is_array, is_tracked
from ._lists import NumpyArray, elements_of, require_kept
from ._structs import compound_type

Shape: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
Source: TypeAlias = _native.Array | _native.HostArray

_SHOWN_ELEMENTS = 1000


class _DefaultType(str):
    """The name of a type that the caller did not choose, and so did not ask to round to."""


_F32_BY_DEFAULT = _DefaultType("f32")


class WaveArray(Methods):
    """An array of up to eight axes on a device. Slices are views. Reading values waits for the kernels before it.

    `wave_gpu.array`, `zeros`, `ones`, `full`, `empty` and `asarray` make one.
    """

    __slots__ = ("__weakref__",)

    def __new__(cls, data: Any, dtype: "DTypeLike | None" = None) -> "WaveArray":
        return _native.Array.__new__(cls, array(data, dtype))

    @property
    def shape(self) -> tuple[int, ...]:
        """The extent of each axis."""
        return tuple(self._shape)

    @property
    def strides(self) -> tuple[int, ...]:
        """The step along each axis, in bytes."""
        return tuple(self._strides)

    @property
    def dtype(self) -> DType:
        """The type of the elements."""
        return _dtypes.BY_NAME[self._dtype]

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self._shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self._shape)

    @property
    def itemsize(self) -> int:
        """Bytes in one element."""
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        """Bytes in all the elements."""
        return self.size * self.itemsize

    @property
    def device(self) -> Device:
        """Where it lives."""
        return Device(self._device)

    @property
    def data(self) -> memoryview:
        """A read-only copy of the elements, on the host."""
        return self.numpy().data.toreadonly()

    @property
    def T(self) -> "WaveArray":
        """A view with the axes in reverse order."""
        return self.transpose()

    def transpose(self, *axes: Any) -> "WaveArray":
        """A view with the axes in this order, or else in reverse."""
        order = _integers("axes", axes[0] if len(axes) == 1 else axes) or range(self.ndim)[::-1]
        if any(not -self.ndim <= axis < self.ndim for axis in order):
            raise ValueError(f"{axes} is not an order of {self.ndim} axes")
        return _wrap(self._permute([axis % self.ndim for axis in order]))

    def reshape(self, *shape: Any) -> "WaveArray":
        """The elements under another shape, in which one extent may be -1. A view where strides allow, else a copy."""
        return _wrap(self._reshape(_integers("shape", shape[0] if len(shape) == 1 else shape)))

    def view(self, dtype: DTypeLike) -> "WaveArray":
        """The same bits as another type of the same size."""
        return _wrap(self._bitcast(as_dtype(dtype).name))

    def copy(self) -> "WaveArray":
        """A row-major copy on the same device."""
        return self.astype(self.dtype)

    def astype(self, dtype: DTypeLike) -> "WaveArray":
        """A copy with another element type, converted as a kernel's store would."""
        return _copy(self, as_dtype(dtype), self._device)

    def to_device(self, device: Device) -> "WaveArray":
        """The array itself if `device` can use it, or else a copy there."""
        return _wrap(self._to_device(handle_of(device)))

    def fill(self, value: float) -> None:
        """Sets every element."""
        require_kept(value, self.dtype)
        self._fill(value)

    def numpy(self) -> NumpyArray:
        """A copy on the host. NumPy has no `bf16` and no 8-bit floats, so those come as `float32`, which is exact."""
        bits = self._stored()
        if self.dtype.is_float8:
            return np.asarray(_float8_values(self._dtype)[bits])
        if self.dtype is not _dtypes.bf16:
            return bits
        widened = bits.astype(np.uint32)
        widened <<= 16
        return widened.view(np.float32)

    def to_list(self) -> Any:
        """The elements, as nested lists of Python numbers."""
        return self.numpy().tolist()

    tolist = to_list

    def item(self) -> Any:
        """The value of an array that has one element."""
        return self._item()

    def _stored(self) -> NumpyArray:
        stored = np.empty(self._shape, self.dtype._storage)
        self._read_into(_native.HostArray(stored, self._dtype))
        return stored

    def __len__(self) -> int:
        if not self._shape:
            raise TypeError("an array with no axes has no length")
        return self._shape[0]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.to_list()) if self.ndim == 1 else (self[row] for row in range(len(self)))

    def __getitem__(self, index: Any) -> Any:
        indices = index if isinstance(index, tuple) else (index,)
        if indexing.has_arrays(indices):
            return indexing.gather(self, indices)
        part = self._index(indices)
        return _wrap(part) if part._shape or any(each is ... for each in indices) else part._item()

    def __setitem__(self, index: Any, value: Any) -> None:
        indices = index if isinstance(index, tuple) else (index,)
        if indexing.has_arrays(indices):
            return indexing.scatter(self, indices, value)
        part = self._index(indices)
        if isinstance(value, int | float | np.generic):
            require_kept(value, self.dtype)
            part._fill(value)
        elif not (isinstance(value, WaveArray) and is_same_view(part, value)):  # As it is after `a[1:] += 1`.
            source, lender, _ = _source(value.detach() if is_tracked(value) else value, self.dtype)
            _assign(part, source, lender)

    def __bool__(self) -> bool:
        return bool(self._item())

    def __int__(self) -> int:
        return int(self._item())

    def __float__(self) -> float:
        return float(self._item())

    def __repr__(self) -> str:
        device = self.device
        facts = f"dtype={self.dtype}, device={device.backend}:{device.index}"
        if self.size > _SHOWN_ELEMENTS or self._device.is_capturing():
            return f"WaveArray(shape={self.shape}, {facts})"
        return f"WaveArray({np.array2string(self.numpy(), separator=', ', prefix='WaveArray(')}, {facts})"

    def __copy__(self) -> "WaveArray":
        return self.copy()

    def __deepcopy__(self, _: object) -> "WaveArray":
        return self.copy()

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self._stored(), self._dtype)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NumpyArray:
        if copy is False:
            raise ValueError("NumPy gets a copy of a WaveArray; on the emulator, numpy.from_dlpack shares its memory")
        return self.numpy() if dtype is None else self.numpy().astype(dtype, copy=False)

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        if dl_device is not None and dl_device[0] == DLPACK_CPU and self.device.backend != "emulator":
            if copy is False:
                raise BufferError(f"the array is on {self.device}, so the host needs a copy")
            lent = _wrap(self._to_device(_native.Device.open("emulator", 0)))
        elif dl_device is not None and tuple(dl_device) != self.__dlpack_device__():
            raise BufferError(f"the array is on DLPack device {self.__dlpack_device__()}, not {tuple(dl_device)}")
        else:
            lent = self.copy() if copy else self
        if lent.__dlpack_device__()[0] == DLPACK_CPU:
            lent._device.synchronize()
        else:
            lent._export(None if stream == -1 else lent._device.stream(stream or 0))
        return lent._capsule(max_version is not None and max_version[0] >= 1, lent is not self)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        if self.device.backend != "ptx":
            raise AttributeError("only an array on an NVIDIA GPU has __cuda_array_interface__")
        self._lend_for_good()
        self._export(None)
        return {
            "version": 3,
            "shape": self.shape,
            "typestr": f"<V{self.itemsize}" if self.dtype._number else self.dtype.dtype.str,
            "data": (self._address if self.size else 0, not self._writable),
            "strides": None if self._contiguous else self.strides,
            "stream": 1,
        }


@functools.cache
def _float8_values(dtype: str) -> NumpyArray:
    """By their bits."""
    return np.array([_native.float_value(bits, dtype) for bits in range(256)], np.float32)


def array(data: Any, dtype: "DTypeLike | None" = None, *, device: Device | None = None) -> WaveArray:
    """A copy of a list or of any library's array. Arrays keep their type, and a list of numbers gives `f32`.

    With no `dtype`, a list must hold no integer that `f32` would change, and no number that would overflow.
    """
    data = data.detach() if is_tracked(data) else data
    if compound := making.element_in(data) if dtype is None else compound_type(dtype):
        return _as_declared(making.copy_of(data, compound, device))
    source, lender, element = _source(data, None if dtype is None else as_dtype(dtype), may_round=dtype is not None)
    return _copy(source, element, handle_of(device), lender)


def asarray(data: Any, *, copy: bool | None = None) -> WaveArray:
    """Any library's array as a `WaveArray` that shares its memory. Host data is copied if the device is a GPU.

    `copy=False` refuses to copy, and `copy=True` always does.
    """
    if isinstance(data, WaveArray):
        return data.copy() if copy else data
    data = data.detach() if copy and is_tracked(data) else data
    if compound := making.element_in(data):
        return _as_declared(making.shared_with(data, compound, copy))
    source, lender, element = _source(data, may_copy=copy is not False)
    home = source._device if isinstance(source, _native.Array) else handle_of(None)
    shared = source if isinstance(source, _native.Array) else source.share(home)
    if shared is not None and not copy and element.name == source._dtype:
        if lender:
            home.stream(0).wait_for_stream(lender)
        return _wrap(shared)
    if copy is False:
        raise BufferError(f"{Device(home)} cannot use this memory in place")
    if not copy and is_tracked(data):
        raise RuntimeError(
            f"{Device(home)} needs a copy of this tensor, which would drop its gradient: pass tensor.detach() if none "
            "should flow, or give the kernel one with wave_gpu.torch.custom_op"
        )
    return _copy(source, element, home, lender)


def from_dlpack(tensor: Any, *, copy: bool | None = None) -> WaveArray:
    """`asarray`, for an object that has `__dlpack__`."""
    if not hasattr(tensor, "__dlpack__"):
        raise TypeError(f"from_dlpack takes an object with __dlpack__, not {type(tensor).__name__}")
    return asarray(tensor, copy=copy)


def empty(shape: Shape, dtype: DTypeLike = "f32", *, device: Device | None = None) -> WaveArray:
    """An array whose contents are unspecified."""
    if compound := compound_type(dtype):
        return _as_declared(making.make(empty, shape, compound, device))
    return _wrap(_native.Array._empty(handle_of(device), _extents(shape), as_dtype(dtype).name))


def full(shape: Shape, value: Any, dtype: DTypeLike = _F32_BY_DEFAULT, *, device: Device | None = None) -> WaveArray:
    """An array of one value. With no `dtype`, `f32` must hold the value, as for `array`."""
    if dtype is _F32_BY_DEFAULT:
        require_kept(value, _dtypes.f32)
        dtype = making.element_in(value) or dtype
    filled = empty(shape, dtype, device=device)
    (filled._fill if isinstance(filled, WaveArray) else filled.fill)(value)
    return filled


def zeros(shape: Shape, dtype: DTypeLike = "f32", *, device: Device | None = None) -> WaveArray:
    """An array of zeros."""
    if compound := compound_type(dtype):
        return _as_declared(making.make(zeros, shape, compound, device))
    return _wrap(_native.Array._zeros(handle_of(device), _extents(shape), as_dtype(dtype).name))


def ones(shape: Shape, dtype: DTypeLike = "f32", *, device: Device | None = None) -> WaveArray:
    """An array of ones."""
    return full(shape, 1, dtype, device=device)


def empty_like(model: Any, dtype: "DTypeLike | None" = None) -> WaveArray:
    """A row-major array with the shape of any library's array, and by default its type. Contents are unspecified."""
    model = model.detach() if is_tracked(model) else model
    if compound := making.element_in(model):
        home = model.device if making.is_compound(model) else None
        return empty(asarray(model).shape, compound if dtype is None else dtype, device=home)
    source, _, element = _source(model, may_round=True)
    home = Device(source._device) if isinstance(source, _native.Array) else None
    return empty(source._shape, element if dtype is None else dtype, device=home)


def zeros_like(model: Any, dtype: "DTypeLike | None" = None) -> WaveArray:
    """`empty_like`, filled with zeros."""
    filled = empty_like(model, dtype)
    filled.fill(0)
    return filled


def ones_like(model: Any, dtype: "DTypeLike | None" = None) -> WaveArray:
    """`empty_like`, filled with ones."""
    filled = empty_like(model, dtype)
    filled.fill(1)
    return filled


def _wrap(handle: _native.Array) -> WaveArray:
    return _native.Array.__new__(WaveArray, handle)


def _as_declared(compound: Any) -> WaveArray:
    """A `CompoundArray` stands in for a `WaveArray`, whose names it has."""
    return cast(WaveArray, compound)


def _restore(stored: NumpyArray, dtype: str) -> WaveArray:
    return _copy(_native.HostArray(stored, dtype), as_dtype(dtype), handle_of(None))


def _extents(shape: Shape) -> list[int]:
    extents = _integers("shape", shape)
    if any(extent < 0 for extent in extents):
        raise ValueError(f"shape cannot be negative: {shape}")
    return extents


def _integers(name: str, value: Any) -> list[int]:
    try:
        integers = [operator.index(each) for each in (value if np.iterable(value) else (value,))]
    except TypeError:
        raise TypeError(f"{name} must be an integer or a tuple of them, not {value!r}") from None
    if any(each.bit_length() > 63 for each in integers):
        raise ValueError(f"{name} is too large: {value}")
    return integers


def _source(
    data: Any, dtype: DType | None = None, *, may_round: bool = False, may_copy: bool = True
) -> tuple[Source, _native.Stream | None, DType]:
    """Memory to copy from, its library's stream, and the type of the copy, which is `dtype` if that is given."""
    if not isinstance(data, WaveArray) and not is_array(data) and hasattr(data, "__array__"):
        data = np.asanyarray(data)
    is_swapped = isinstance(data, np.ndarray) and not data.dtype.isnative
    if not may_copy and (is_swapped or not is_array(data)):
        raise BufferError("only an array in the host's byte order can be used in place")
    if is_swapped:
        data = data.astype(data.dtype.newbyteorder())
    if not isinstance(data, WaveArray) and not is_array(data):
        data, dtype = elements_of(data, dtype, may_round)
    try:
        source, lender = (data, None) if isinstance(data, WaveArray) else borrow(data, None)
    except (BufferError, DeviceError):
        # A copy would drop a gradient.
        if not may_copy or is_tracked(data) or (copied := copy_on_host(data)) is None:
            raise
        return copied, None, dtype or as_dtype(copied._dtype)
    return source, lender, dtype or as_dtype(source._dtype)


def _copy(source: Source, dtype: DType, device: _native.Device, lender: _native.Stream | None = None) -> WaveArray:
    target = _native.Array._empty(device, source._shape, dtype.name)
    _assign(target, source, lender)
    return _wrap(target)


def _assign(target: _native.Array, source: Source, lender: _native.Stream | None) -> None:
    if isinstance(source, WaveArray | _native.HostArray):
        target._assign(source)
    else:
        target._assign_lent(source, lender)
