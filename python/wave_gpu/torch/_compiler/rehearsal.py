"""Has the driver compile a graph's kernels side by side, before the graph's first run would do it one by one.

Machine code is made for the layout of a launch's arguments. So each distinct step is launched on stand-ins with that
layout, inside a capture that is then discarded. Nothing runs, so all the steps can share one block of memory.
"""

import contextlib
import functools
import os
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import torch

from ..._devices import Device
from ..._errors import WaveError
from ..._maths import cdiv
from .builder import TORCH_TYPES
from .plan import Launch
from .schedule import Step
from .sizes import hint
from .tensors import Call, Storage, View

_MOST_THREADS = 8
_ALIGNMENT = 512
"""That of PyTorch's allocations, in bytes."""


@dataclass(frozen=True)
class _StandIn:
    """A view of a storage that starts some bytes into the block."""

    start: int
    dtype: torch.dtype
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int

    def within(self, block: torch.Tensor) -> torch.Tensor:
        return block.view(self.dtype).as_strided(
            self.shape, self.strides, self.start // self.dtype.itemsize + self.offset
        )


@dataclass(frozen=True)
class _Rehearsed:
    function: Callable[..., Any]
    arguments: tuple[Hashable, ...]
    threads: int | None
    bytes: int

    def bound_to(self, block: torch.Tensor) -> Callable[[], Any]:
        arguments = [each.within(block) if isinstance(each, _StandIn) else each for each in self.arguments]
        return functools.partial(self.function, *arguments, **({} if self.threads is None else {"size": self.threads}))


def rehearse(steps: Sequence[Step], launches: dict[Step, Launch], device: Device) -> None:
    """For a graph on CUDA tensors. Whatever fails here is left for the real run to meet and report."""
    distinct = dict.fromkeys(_launches(steps, launches))
    # Work from other threads would spoil a capture of PyTorch's.
    if len(distinct) < 2 or torch.cuda.is_current_stream_capturing():
        return
    with contextlib.suppress(torch.OutOfMemoryError):
        block = torch.empty(max(each.bytes for each in distinct), dtype=torch.uint8, device=f"cuda:{device.index}")
        with ThreadPoolExecutor(min(_MOST_THREADS, os.cpu_count() or 1), "wave-compile") as pool:
            list(pool.map(functools.partial(_discarded, device), [each.bound_to(block) for each in distinct]))


def _launches(steps: Sequence[Step], launches: dict[Step, Launch]) -> Iterator[_Rehearsed]:
    """Operators go first, since each has several large kernels."""
    for step in steps:
        if isinstance(step, Call) and step.on_device:
            yield _laid_out(step.function, step.args, None)
    for launch in launches.values():
        yield _laid_out(launch.kernel, launch.arguments, launch.threads)


def _laid_out(function: Callable[..., Any], arguments: Sequence[Any], threads: int | None) -> _Rehearsed:
    starts: dict[Storage, int] = {}
    end, placed = 0, []
    for each in arguments:
        if isinstance(each, View):
            storage, dtype = each.storage.base or each.storage, TORCH_TYPES[each.dtype]
            if storage not in starts:
                starts[storage] = end
                end += cdiv(hint(storage.size) * dtype.itemsize, _ALIGNMENT) * _ALIGNMENT
            placed.append(_StandIn(starts[storage], dtype, *hint((each.shape, each.strides, each.offset))))
        else:
            placed.append(hint(each))
    return _Rehearsed(function, tuple(placed), hint(threads), end)


def _discarded(device: Device, launch: Callable[[], Any]) -> None:
    recording = device._handle.capture()
    try:
        with contextlib.suppress(WaveError, ValueError):
            launch()
    finally:
        recording.discard()
