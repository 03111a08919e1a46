"""Devices, and which of them is current."""

import dis
import operator
import sys
import threading
from contextvars import ContextVar
from types import FrameType
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

from . import _native

if TYPE_CHECKING:
    from ._module import Module


class MemoryUsage(NamedTuple):
    """A device's memory, in bytes. The emulator's is the host's, so it has no `free` or `total`."""

    in_use: int
    cached: int
    free: int | None
    total: int | None


class Device:
    """A GPU, or the emulator. `with device:` makes it current for the block, in this thread or task alone."""

    backend: str
    """`metal`, `ptx`, `hip`, `sycl`, `vulkan` or `emulator`."""
    index: int
    """Its position among the devices of its backend."""
    vendor: str
    name: str
    architecture: str
    """What code is generated for, such as `sm_90`."""
    wave_width: int
    compute_units: int
    """Multiprocessors, or the emulator's threads."""
    memory_bytes: int | None
    max_workgroup_threads: int
    max_workgroup: tuple[int, int, int]
    max_grid: tuple[int, int, int]
    max_shared_bytes: int
    capabilities: frozenset[str]
    flushes_subnormals: bool
    """Whether its `f32` arithmetic may take subnormals for zero."""
    check: bool
    """Whether kernels run under the emulator's checker."""
    engine: str | None
    """How the emulator runs kernels: `native` or `interpreter`."""

    def __init__(self, handle: _native.Device) -> None:
        self._handle = handle
        self._unused_in: int | None = None
        """The thread that has selected it, until that thread first uses it."""
        vars(self).update(handle.facts())

    def synchronize(self) -> None:
        """Waits for all of its work, and raises any pending kernel error."""
        self._handle.synchronize()

    def precompile(self, *modules: "Module") -> None:
        """Compiles modules together, ahead of their first launches. Only SYCL's compiler is slow enough to need it."""
        self._handle.precompile([module._handle for module in modules])

    def memory_usage(self) -> MemoryUsage:
        """What arrays hold, and what is kept for reuse."""
        return MemoryUsage(*self._handle.memory_usage())

    def release_memory(self) -> None:
        """Gives the memory that is kept for reuse back to the driver."""
        self._handle.release_memory()

    def __enter__(self) -> Self:
        global _shared
        # In `with device(...)`, the call has selected this device from here on, which the block must take back.
        scope = _scope.get()
        if self._unused_in == threading.get_ident():
            if scope and scope.selected_by is self:
                scope = scope.outer
            elif _shared and _shared.selected_by is self:
                _shared = _shared.outer
        _scope.set(_Scope(self._handle, None, scope))
        return self

    def __exit__(self, *_: object) -> None:
        scope = _scope.get()
        while scope and scope.selected_by:
            scope = scope.outer
        _scope.set(scope and scope.outer)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Device) and self._handle == other._handle

    def __hash__(self) -> int:
        return hash(self._handle)

    def __repr__(self) -> str:
        return f"<Device {self.backend}:{self.index} ({self.name})>"

    def __reduce__(self) -> tuple[Any, ...]:
        # Another machine may have no native code.
        engine = "interpreter" if self.engine == "interpreter" else None
        options = (self.wave_width, self.check, self.compute_units, engine) if self.backend == "emulator" else ()
        return _open, (self.backend, self.index, *options)


class _Scope(NamedTuple):
    """A `with` block, or a selection that lasts until the block around it ends."""

    handle: _native.Device
    selected_by: Device | None
    outer: "_Scope | None"


_scope: ContextVar[_Scope | None] = ContextVar("wave_gpu.device", default=None)
_shared: _Scope | None = None
"""What the main thread has selected outside any block, which every thread sees."""
_detected: _native.Device | None = None


def current_handle() -> _native.Device:
    """The current device."""
    global _detected
    if scope := _scope.get() or _shared:
        if (chosen := scope.selected_by) and chosen._unused_in == threading.get_ident():
            chosen._unused_in = None
        return scope.handle
    if _detected is None:
        _detected = _native.Device.detect()
    return _detected


def handle_of(device: Device | None) -> _native.Device:
    """The device that a `device=` argument names."""
    if device is None:
        return current_handle()
    if not isinstance(device, Device):
        raise TypeError(f"device must be a wave_gpu.Device, not {type(device).__name__}")
    return device._handle


DeviceInfo = Device
"""The original WAVE's name for what `device()` gives."""


def device(
    backend: str | None = None,
    index: int | None = None,
    *,
    wave_width: int | None = None,
    check: bool | None = None,
    threads: int | None = None,
    engine: Literal["native", "interpreter"] | None = None,
) -> Device:
    """With no arguments, the current device. With any, selects that device from here on, or under `with` for the block.

    `wave_width` (8, 16, 32 or 64), `check` (look for races), `threads` and `engine` configure the emulator, and
    imply it. `"cpu"` is the emulator with a thread for every core.
    """
    is_configured = (wave_width, check, threads, engine) != (None,) * 4
    if backend is None and index is None and not is_configured:
        return Device(current_handle())
    if backend is None and not is_configured:
        backend = detect_backend()
    chosen = _open(backend, 0 if index is None else index, wave_width, check, threads, engine)
    if not _starts_block(sys._getframe(1)):
        _select(chosen)
    return chosen


def _open(
    backend: str | None,
    index: int,
    wave_width: int | None = None,
    check: bool | None = None,
    threads: int | None = None,
    engine: str | None = None,
) -> Device:
    if not isinstance(backend, str | None):
        raise TypeError(f"backend must be a name such as 'emulator', not {type(backend).__name__}")
    if not isinstance(engine, str | None):
        raise TypeError(f"engine must be 'native' or 'interpreter', not {type(engine).__name__}")
    for name, value in (("index", index), ("wave_width", wave_width), ("threads", threads)):
        if value is not None and not hasattr(value, "__index__"):
            raise TypeError(f"{name} must be an integer, not {type(value).__name__}")
        if value is not None and not 0 <= operator.index(value) < 2**32:
            raise ValueError(f"{name} cannot be {value}")
    return Device(
        _native.Device.open(backend, index, wave_width, None if check is None else bool(check), threads, engine)
    )


def _starts_block(caller: FrameType) -> bool:
    """Whether the caller is about to enter the result. Other threads then never see it selected, even for a moment."""
    following = (operation for operation in caller.f_code.co_code[caller.f_lasti + 2 :][:64:2] if operation)
    names = [dis.opname[next(following, 0)] for _ in range(2)]
    return names[0] == "BEFORE_WITH" or names == ["COPY", "LOAD_SPECIAL"]


def _select(chosen: Device) -> None:
    global _shared

    def after(last: _Scope | None) -> _Scope:
        # Only the latest selection can be taken back, so older ones are dropped.
        if last and last.selected_by and last.outer and last.outer.selected_by:
            last = last._replace(outer=last.outer.outer)
        return _Scope(chosen._handle, chosen, last)

    chosen._unused_in = threading.get_ident()
    if _scope.get() is None and threading.current_thread() is threading.main_thread():
        _shared = after(_shared)
    else:
        _scope.set(after(_scope.get()))


def devices() -> list[Device]:
    """Every GPU, and then the emulator."""
    return [Device(handle) for handle in _native.Device.all()]


def detect_backend() -> str:
    """The backend of the current device: `metal`, `ptx`, `hip`, `sycl`, `vulkan` or `emulator`."""
    return device().backend


def synchronize() -> None:
    """Waits for every device, and raises any pending kernel error."""
    _native.synchronize_all()
