"""Makes a process fail if it ends with a kernel's error that nobody has seen."""

import atexit
import os
import sys
from typing import NoReturn

from . import _native
from ._errors import DeviceError, KernelError, WaveError

_IMPORTER = os.getpid()
_exit_at_once = os._exit


def _show_pending() -> bool:
    """Delivers what kernels printed, shows each pending error, and says whether there was one."""
    has_failed = False
    while True:
        try:
            _native.synchronize_all()
            return has_failed
        except WaveError as error:
            # A forked child cannot wait for its parent's GPU.
            if os.getpid() == _IMPORTER or not isinstance(error, DeviceError):
                print(f"wave_gpu.{type(error).__name__}, pending at exit: {error}", file=sys.stderr, flush=True)
                has_failed = True
            # Each device and thread may have a kernel's error of its own, and any other error would only come again.
            if not isinstance(error, KernelError):
                return has_failed


def _finish() -> None:
    if _show_pending():
        _native.fail_at_exit()


def _exit_child(status: int) -> NoReturn:
    try:
        status = status or int(_show_pending())
    finally:
        _exit_at_once(status)


def _watch_child() -> None:
    """A forked child ends in `os._exit`, which runs no handlers, and nothing else can still change its status."""
    os._exit = _exit_child


def watch() -> None:
    """Covers this process and those forked from it."""
    atexit.register(_finish)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=_watch_child)
    # A worker may be the first to import this package, even while it is still unpickling its task.
    if (workers := sys.modules.get("multiprocessing")) and (
        workers.parent_process() or getattr(workers.current_process(), "_inheriting", False)
    ):
        _watch_child()
