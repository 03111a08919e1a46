"""The PyTorch device `wave`, whose tensors stay on a WAVE device.

`interface` is all that touches PyTorch's experimental interface for devices. `memory` ties tensors to arrays, and
`copies` moves their elements. `operators` says how each operator runs: as a graph of one operator in `traces`, as
others in `composed`, or through the `host`. `module` becomes `torch.wave`.
"""

import threading

import torch

from .memory import DEVICE_TYPE

_registering = threading.Lock()


def device() -> torch.device:
    """The device whose tensors live on the current WAVE device. The first call makes it PyTorch's accelerator."""
    with _registering:
        if not hasattr(torch, DEVICE_TYPE):
            from .operators import register

            register()
    return torch.device(DEVICE_TYPE, 0)
