"""`torch.wave`, which answers what PyTorch asks of a device's module. Random numbers follow the CPU's generator."""

import contextlib
from typing import Any

import torch

import wave_gpu as wg


def is_available() -> bool:
    return True


is_initialized = is_available


def _is_in_bad_fork() -> bool:
    return False


def device_count() -> int:
    return 1


def current_device() -> int:
    return 0


def device(_: Any) -> contextlib.AbstractContextManager[None]:
    return contextlib.nullcontext()


def synchronize(device: Any = None) -> None:
    """Waits for the kernels, and raises any of their errors."""
    wg.synchronize()


def memory_allocated(device: Any = None) -> int:
    """The bytes that tensors and arrays hold on the current WAVE device."""
    return wg.device().memory_usage().in_use


def empty_cache() -> None:
    """Gives the memory that is kept for reuse back to the driver."""
    wg.device().release_memory()


def manual_seed(seed: int) -> None:
    torch.default_generator.manual_seed(seed)


manual_seed_all = manual_seed


def get_rng_state(device: Any = None) -> torch.Tensor:
    return torch.get_rng_state()


def set_rng_state(new_state: torch.Tensor, device: Any = None) -> None:
    torch.set_rng_state(new_state)


def get_amp_supported_dtype() -> list[torch.dtype]:
    return [torch.float16, torch.bfloat16]
