"""Each storage of the device holds one flat array.

An array's elements have one width. So a storage that is used at another, as a loaded one is, gets a new array.
"""

import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch import Tensor

import wave_gpu as wg

from ..._array import WaveArray
from ..._devices import Device, current_handle
from ..._dtypes import BY_NAME
from ..._maths import cdiv
from ..._native import Array, HostArray
from ...ops._arrays import torch_type
from .interface import DEVICE_TYPE as DEVICE_TYPE, storage_at, tensor_on

Result = TypeVar("Result")

WORDS = {1: "u8", 2: "u16", 4: "u32", 8: "u64"}
_TYPE_NAMES = {torch_type(name): name for name in BY_NAME}
_ALIGNMENT = 512


@dataclass(slots=True)
class _Memory:
    array: Array
    is_lent: bool = False
    """Whether something besides the storage may hold the array, which must then never be replaced."""


class _Addresses:
    """Only distinct numbers, since an array may be replaced. Nothing is mapped there."""

    def __init__(self) -> None:
        self.lock, self.used = threading.Lock(), 0

    def take(self, size: int) -> int:
        with self.lock:
            start, self.used = self.used, (self.used + (size // _ALIGNMENT + 1) * _ALIGNMENT) % 2**61
        return 2**62 + start


_addresses = _Addresses()


def is_on_device(value: object) -> bool:
    return isinstance(value, Tensor) and not value.is_cpu and value.device.type == DEVICE_TYPE


def with_their_errors(function: Callable[..., Result], *args: Any, **kwargs: Any) -> Result:
    """Calls a function, and raises PyTorch's error for a lack of memory."""
    try:
        return function(*args, **kwargs)
    except wg.OutOfMemoryError as error:
        raise torch.OutOfMemoryError(str(error)) from None


def beside(values: Iterable[Any], function: Callable[..., Result], *args: Any) -> Result:
    """Calls a function on the WAVE device of the first of these tensors."""
    home = next((home_of(each) for each in values if is_on_device(each)), None)
    if (
        home is None
        or home == current_handle()
        or (device := Device(home)).backend == wg.detect_backend() == "emulator"
    ):
        return with_their_errors(function, *args)
    with device:
        return with_their_errors(function, *args)


def home_of(tensor: Tensor) -> Any:
    return _memory_of(tensor).array._device


def _memory_of(tensor: Tensor) -> _Memory:
    memory: _Memory | None = getattr(tensor.untyped_storage(), "memory", None)
    if memory is None:
        raise BufferError("this tensor was made from an address, and those of the wave device lead to no memory")
    return memory


def _storage_of(array: Array, size: int) -> Any:
    storage = storage_at(_addresses.take(size), size)
    storage.memory = _Memory(array)
    return storage


def new_storage(size: int, width: int = 1) -> Any:
    """Of so many bytes."""
    return _storage_of(with_their_errors(Array._empty, current_handle(), (size // width,), WORDS[width]), size)


def new_tensor(shape: Sequence[int], strides: Sequence[int], dtype: torch.dtype) -> Tensor:
    count = 0 if 0 in shape else 1 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
    return tensor_on(new_storage(count * dtype.itemsize, width_of(dtype)), dtype, shape, strides)


def tensor_of(flat: WaveArray) -> Tensor:
    """A tensor that takes over an array."""
    dtype, shape = torch_type(flat._dtype), flat._shape
    return tensor_on(_storage_of(flat, shape[0] * dtype.itemsize), dtype, shape, (1,))


def width_of(dtype: torch.dtype) -> int:
    """In bytes. A complex number is two elements."""
    return int(dtype.itemsize // 2 if dtype.is_complex else dtype.itemsize)


def array_of(tensor: Tensor) -> WaveArray:
    """A real tensor's elements, to be read at once. Those of a type that WAVE lacks are unsigned integers."""
    return _view(_flat(_memory_of(tensor), tensor.itemsize), tensor)


def lend(tensor: Tensor) -> WaveArray:
    """An array that shares the tensor's memory from now on."""
    if tensor.dtype not in _TYPE_NAMES:
        raise TypeError(f"elements of type {tensor.dtype} are not supported")
    memory = _memory_of(tensor)
    if (flat := _flat(memory, tensor.itemsize)) is not memory.array:
        raise BufferError("kernels have used this storage with elements of another size: pass tensor.clone()")
    memory.is_lent = True
    return _view(flat, tensor)


def write(tensor: Tensor, source: Array | HostArray) -> None:
    """Sets a real tensor's elements from those of an array of its type, which is broadcast."""
    memory = _memory_of(tensor)
    flat = _flat(memory, tensor.itemsize)
    _view(flat, tensor)._assign(source)
    if flat is not memory.array:
        _repack(flat, memory.array)


def take_over(tensor: Tensor, result: Tensor) -> bool:
    """Gives a tensor the memory of a dense result that nothing else holds, if that does what a copy would."""
    memory, size = _memory_of(tensor), tensor.untyped_storage().nbytes()
    is_alike = (tensor.dtype, tensor.stride(), size) == (result.dtype, result.stride(), result.nbytes)
    if not is_alike or memory.is_lent or result.storage_offset() or memory.array._device.is_capturing():
        return False
    memory.array = _flat(_memory_of(result), width_of(result.dtype))
    return True


def _view(flat: Array, tensor: Tensor) -> WaveArray:
    typed = flat._bitcast(_TYPE_NAMES.get(tensor.dtype) or WORDS[tensor.itemsize])
    return Array.__new__(WaveArray, typed._restride(tensor.shape, tensor.stride(), tensor.storage_offset()))


def _flat(memory: _Memory, width: int) -> Array:
    """The memory's array, or if that has another width and is lent, a copy."""
    array = memory.array
    if (own := BY_NAME[array._dtype].itemsize) == width:
        return array
    changed = Array._empty(array._device, (cdiv(array._shape[0] * own, width),), WORDS[width])
    _repack(array, changed)
    if not memory.is_lent:
        memory.array = changed
    return changed


def _repack(source: Array, target: Array) -> None:
    """Copies bytes between arrays of different widths."""
    old, new = (BY_NAME[each._dtype].itemsize for each in (source, target))
    if count := target._shape[0]:
        arrays = source._bitcast(WORDS[old]), target._bitcast(WORDS[new])
        (_split if old > new else _join)(*arrays, max(old, new) // min(old, new), 8 * min(old, new), size=count)


@wg.kernel
def _split(wide: Any, narrow: Any, ratio: Any, bits: Any) -> None:
    i = wg.thread_id()
    narrow[i] = wide[i // ratio] >> wg.u32(i % ratio * bits)


@wg.kernel
def _join(narrow: Any, wide: Any, ratio: Any, bits: Any) -> None:
    i = wg.thread_id()
    word = wide.dtype(0)
    for part in range(ratio):
        if i * ratio + part < narrow.shape[0]:
            word = wide.dtype(word | wide.dtype(wide.dtype(narrow[i * ratio + part]) << wg.u32(part * bits)))
    wide[i] = word
