"""What lets `torch.compile` put a launch in its graph. `wave_gpu.torch` supplies the hooks."""

import itertools
import weakref
from collections.abc import Callable
from typing import Any, Final

is_compiling: Callable[[], bool] = bool
"""Whether Dynamo is reading the caller's code."""
launch: Callable[[str, tuple[Any, ...], dict[str, Any]], None]
"""Stands for a launch, given the kernel's key."""

kernels: Final = weakref.WeakValueDictionary[str, Any]()
_serials: Final = itertools.count()


def key_for(kernel: object) -> str:
    """A graph can hold only constants, so it names a kernel by this."""
    kernels[key := f"kernel {next(_serials)}"] = kernel
    return key
