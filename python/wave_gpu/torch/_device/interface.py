"""PyTorch's experimental interface for a device that is written in Python. Importing this changes nothing."""

import ctypes
import functools
import warnings
from collections.abc import Callable, Mapping, Sequence
from types import ModuleType
from typing import Any, TypeAlias

import torch
from torch import Tensor

from ..._errors import DeviceError

Kernel: TypeAlias = Callable[..., Any]

DEVICE_TYPE = "wave"
BACKEND, AUTOGRAD, AUTOCAST = "PrivateUse1", "AutogradPrivateUse1", "AutocastPrivateUse1"

_Key = torch._C.DispatchKey
_CPU = torch._C.DispatchKeySet(_Key.CPU)
_libraries: list[Any] = []
"""A kernel lasts as long as its library."""


def install(module: ModuleType, new_storage: Callable[[int], Any]) -> None:
    """Makes the device known, and fills in what PyTorch offers only to a device in C++."""
    if (taken := torch._C._get_privateuse1_backend_name()) != "privateuseone":
        raise DeviceError(f"PyTorch has room for one device from outside, and {taken!r} has taken it")
    torch.utils.backend_registration._setup_privateuseone_for_python_backend(DEVICE_TYPE, module, None, _guard())
    # The fast path takes this device for one that has nested tensors.
    torch.backends.mha.set_fastpath_enabled(False)
    torch._C._accelerator_synchronizeDevice = module.synchronize
    _allocate_storages_with(new_storage)
    _pickle_through_the_host()
    _print_on_the_host()
    _redraw_as_on_the_cpu()
    # There is no allocator of pinned memory to give, and a `DataLoader` pins for any accelerator.
    implement("CPU", {"aten::_pin_memory": lambda tensor, device=None: tensor.clone()})


def _guard() -> Any:
    """C++ asks a guard for its type even while a hook's exception unwinds a backward pass, and would then abort.

    So the guard takes that exception away, and the pass raises it in the end.
    """
    pending: list[BaseException] = []
    raise_pending, kind = ctypes.pythonapi.PyErr_Occurred, torch._C._autograd.DeviceType.PrivateUse1
    run_backward = torch.autograd._engine_run_backward

    class Guard(torch._C._acc.DeviceGuard):  # type: ignore[misc]
        def type_(self) -> Any:
            try:
                raise_pending()
            except BaseException as error:
                pending.append(error)
            return kind

    def run_backward_here(*args: Any, **kwargs: Any) -> Any:
        try:
            # Autograd's own thread would have another current device, and would keep the faults of its kernels.
            with torch.autograd.set_multithreading_enabled(False):
                return run_backward(*args, **kwargs)
        except SystemError:
            if not pending:
                raise
        raise pending.pop()

    torch.autograd._engine_run_backward = run_backward_here
    return Guard()


def _allocate_storages_with(new_storage: Callable[[int], Any]) -> None:
    """`deepcopy` and `torch.load` ask for storages, for which PyTorch would call an allocator that is not there."""

    def new(kind: type, *args: Any, device: Any = None, **kwargs: Any) -> Any:
        if device is None or torch.device(device).type != DEVICE_TYPE:
            return torch._C.StorageBase.__new__(kind, *args, **kwargs, **({} if device is None else {"device": device}))
        if args and not isinstance(args[0], int):
            return torch.UntypedStorage(*args).to(device=device)
        return new_storage(args[0] if args else 0)

    torch.UntypedStorage.__new__ = staticmethod(new)


def _pickle_through_the_host() -> None:
    """PyTorch's older format would take a storage's address for memory that it can read and write."""
    kind = torch.UntypedStorage
    write, read = kind._write_file, kind._set_from_file

    def set_from_file(storage: Any, *args: Any) -> Any:
        return (
            storage.copy_(read(kind(storage.nbytes()), *args))
            if storage.device.type == DEVICE_TYPE
            else read(storage, *args)
        )

    kind._write_file = lambda storage, *args: write(
        storage.cpu() if storage.device.type == DEVICE_TYPE else storage, *args
    )
    kind._set_from_file = set_from_file


def _print_on_the_host() -> None:
    """PyTorch would choose the format with a dozen operators on the device."""
    text_of = torch._tensor_str._tensor_str
    torch._tensor_str._tensor_str = lambda tensor, indent: text_of(tensor.cpu() if tensor.is_wave else tensor, indent)


def _redraw_as_on_the_cpu() -> None:
    """Compiled activation checkpointing knows the generators of a few devices only. Ours is the CPU's."""
    from torch._prims import rng_prims

    device_of = rng_prims.get_device
    rng_prims.get_device = lambda *call: "cpu" if (found := device_of(*call)) in (None, DEVICE_TYPE) else found


def implement(key: str, kernels: Mapping[str, Kernel]) -> None:
    """Registers kernels, by names such as `aten::add.Tensor`."""
    libraries = {space: torch.library.Library(space, "IMPL") for space in {each.split("::")[0] for each in kernels}}
    _libraries.extend(libraries.values())
    with warnings.catch_warnings(action="ignore"):
        for name, kernel in kernels.items():
            libraries[name.split("::")[0]].impl(name, kernel, key)


def implement_the_rest(key: str, kernel: Kernel) -> None:
    """The kernel is given the operator, and then its arguments."""
    _libraries.append(torch.library.Library("_", "IMPL"))
    _libraries[-1].fallback(kernel, key)


def operator_names() -> list[str]:
    return list(torch._C._dispatch_get_all_op_names())


@functools.cache
def operator_named(name: str) -> Any:
    space, _, rest = name.partition("::")
    packet, _, overload = rest.partition(".")
    return getattr(getattr(getattr(torch.ops, space), packet), overload or "default")


def has_kernel(name: str, key: str) -> bool:
    return bool(torch._C._dispatch_has_kernel_for_dispatch_key(name, key))


def takes_numbers_as_tensors(operator: Any) -> bool:
    return bool(torch._C._should_allow_numbers_as_tensors(operator.overloadpacket.__name__))


def as_on_the_cpu(operator: Any, *args: Any, **kwargs: Any) -> Any:
    """Runs the CPU's kernel, which must touch no element."""
    return operator.redispatch(_CPU, *args, **kwargs)


def as_composite(operator: Any, *args: Any, **kwargs: Any) -> Any:
    """Runs the kernel that any device would get."""
    return operator._op_dk(_Key.CompositeExplicitAutograd, *args, **kwargs)


def storage_at(address: int, size: int) -> Any:
    """It owns no memory, but its attributes last as long as any tensor uses it."""
    return torch._C._construct_storage_from_data_pointer(address, torch.device(DEVICE_TYPE, 0), size)


def tensor_on(storage: Any, dtype: torch.dtype, shape: Sequence[int], strides: Sequence[int]) -> Tensor:
    blank = torch._C._acc.create_empty_tensor((0,), dtype)
    return as_on_the_cpu(torch.ops.aten.set_.source_Storage_storage_offset, blank, storage, 0, shape, strides)
