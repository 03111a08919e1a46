"""Borrows other libraries' arrays, with no copy."""

import functools
import sys
from typing import Any, TypeAlias

import numpy as np

from . import _native
from ._devices import current_handle
from ._dtypes import ADDED_TO_NUMPY, as_dtype

Borrowed: TypeAlias = tuple[_native.Array | _native.HostArray, _native.Stream | None]
"""An array, and for one on a GPU the stream that its library is using, if the library tells."""

DLPACK_CPU = 1
_DEFAULT_STREAMS = {2: 1, 13: 1, 10: 0}
"""By DLPack's type of device: CUDA, its managed memory, and ROCm."""


def is_array(value: object) -> bool:
    """Whether `borrow` knows how to ask for the value's memory."""
    if hasattr(value, "__dlpack__") or hasattr(value, "__cuda_array_interface__"):
        return True
    try:
        memoryview(value).release()  # type: ignore[arg-type]
    except (TypeError, ValueError):
        return False
    return True


def refuse_masked(value: object) -> None:
    """Kernels and copies would see the hidden elements too."""
    if (masked := sys.modules.get("numpy.ma")) and isinstance(value, masked.MaskedArray):
        raise TypeError("the mask of a masked array would be ignored: pass its filled(value) or compressed()")


def is_tracked(value: object) -> bool:
    """Whether autograd is recording what is done with the value."""
    torch = sys.modules.get("torch")
    return bool(torch and isinstance(value, torch.Tensor) and value.requires_grad and torch.is_grad_enabled())


def borrow(value: Any, stream: _native.Stream | None) -> Borrowed:
    """An array's memory. `stream` is where it will be used, if not on the default stream."""
    if isinstance(value, np.ndarray | np.generic):
        if added := ADDED_TO_NUMPY.get(value.dtype.name):
            return _native.HostArray(value.view(added._storage), added.name), None
        if value.dtype.kind not in "biuf":
            raise TypeError(f"elements of type {value.dtype} are not supported")
        return _native.HostArray(value), None
    if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
        _meet_torch(torch)
        return _from_torch(torch, value)
    if (cupy := sys.modules.get("cupy")) and isinstance(value, cupy.ndarray):
        _meet_cupy(cupy)
    interface = getattr(value, "__cuda_array_interface__", None)
    if interface is not None and ("stream" in interface or not hasattr(value, "__dlpack__")):
        return _from_interface(value, interface)
    if hasattr(value, "__dlpack__"):
        return _from_dlpack(value, stream), None
    if is_array(value):
        return _native.HostArray(value), None
    advice = "convert it with wave_gpu.array" if isinstance(value, list) else "to compile it in, annotate it const"
    raise TypeError(f"expected an array, a number or a tuple, not {type(value).__name__} ({advice})")


def copy_on_host(value: Any) -> _native.HostArray | None:
    """What its library makes of an array in a GPU's memory. `None` for anything else."""
    if isinstance(value, _native.Array) or not hasattr(value, "__dlpack__"):
        return None
    if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
        return None if value.is_cpu or value.is_meta else _on_host(borrow(value.detach().cpu(), None)[0])
    if value.__dlpack_device__()[0] == DLPACK_CPU:
        return None
    try:
        capsule = value.__dlpack__(max_version=(1, 0), dl_device=(DLPACK_CPU, 0), copy=True)
    except TypeError:
        # Before DLPack 1.0, a library could only be asked through NumPy.
        host = np.asarray(value)
        return None if host.dtype == object else _on_host(borrow(host, None)[0])
    return _on_host(_native.from_capsule(capsule))


def _on_host(array: _native.Array | _native.HostArray) -> _native.HostArray | None:
    return array if isinstance(array, _native.HostArray) else None


def gpu_of(library: str, index: int) -> _native.Device:
    """What `torch` or `cupy` calls a CUDA device, which in a build for ROCm is AMD's."""
    module: Any = sys.modules.get(library)
    is_rocm = module and (module.version.hip if library == "torch" else module.cuda.runtime.is_hip)
    return _native.Device.open("hip" if is_rocm else "ptx", index)


@functools.cache
def _meet_torch(torch: Any) -> None:
    """Lets later launches read plain tensors in native code, from the release that has DLPack's C functions."""
    _native.meet_autograd(torch.is_grad_enabled, torch._C._increment_version)
    _native.meet_torch([torch.Tensor, torch.nn.Parameter], getattr(torch.Tensor, "__dlpack_c_exchange_api__", None))


@functools.cache
def _meet_cupy(cupy: Any) -> None:
    if not cupy.cuda.runtime.is_hip:
        dtypes = [(dtype, as_dtype(dtype).name) for dtype in map(np.dtype, "fediIlLqQhHbB?")]
        _native.meet_cupy(cupy.ndarray, cupy.cuda.get_current_stream, dtypes)


def _from_dlpack(value: Any, stream: _native.Stream | None) -> _native.Array | _native.HostArray:
    default = _DEFAULT_STREAMS.get(value.__dlpack_device__()[0])
    order = {} if default is None else {"stream": (stream and stream.handle) or default}
    try:
        capsule = value.__dlpack__(**order, max_version=(1, 0))
    except TypeError:
        capsule = value.__dlpack__(**order)
    return _native.from_capsule(capsule)


def _from_torch(torch: Any, tensor: Any) -> Borrowed:
    if tensor.is_neg():
        raise ValueError("the tensor is a negated view: pass tensor.resolve_neg()")
    if is_resident(tensor):
        return _from_resident(tensor)
    capsule = torch.utils.dlpack.to_dlpack(tensor.detach() if tensor.requires_grad else tensor)
    array = _native.from_capsule(capsule, tensor)
    if isinstance(array, _native.HostArray):
        return array, None
    # `torch.cuda.current_stream` alone takes longer than a launch.
    return array, array._device.stream(torch._C._cuda_getCurrentRawStream(tensor.get_device()))


def is_resident(tensor: Any) -> bool:
    """Whether a tensor is on the PyTorch device `wave`."""
    return bool(getattr(tensor, "is_wave", False))


def _from_resident(tensor: Any) -> Borrowed:
    from .torch._device.memory import lend

    if is_tracked(tensor):
        raise RuntimeError(
            "the tensor requires a gradient, and autograd cannot see through a kernel. Pass tensor.detach() or launch "
            "under torch.no_grad() if no gradient should flow, or give the kernel one with wave_gpu.torch.custom_op"
        )
    array = lend(tensor)
    return array, array._device.stream(0)


def _from_interface(owner: object, interface: dict[str, Any]) -> Borrowed:
    if interface.get("mask") is not None:
        raise ValueError("masked arrays are not supported")
    code = interface["typestr"]
    if code.startswith(">"):
        raise TypeError(f"elements of type {code} are not supported")
    dtype = as_dtype(getattr(owner, "dtype", code) if code[1:] in ("V1", "V2", "f1") else np.dtype(code))
    data, shape, strides = tuple(interface["data"]), interface["shape"], interface.get("strides")
    array = _native.from_cuda_address(owner, data, dtype.name, shape, strides, current_handle())
    return array, array._device.stream(interface.get("stream") or 0)
