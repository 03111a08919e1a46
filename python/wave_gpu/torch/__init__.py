"""WAVE in PyTorch. Importing this package imports PyTorch, which the rest of `wave_gpu` never does."""

from . import _backend, _launches, _operators as _operators, optim
from ._backend import backend
from ._custom import custom_op
from ._device import device
from ._mode import reproducible
from ._report import Fallback, FallbackError, GraphReport, KernelReport, Report, report

__all__ = [
    "Fallback",
    "FallbackError",
    "GraphReport",
    "KernelReport",
    "Report",
    "backend",
    "custom_op",
    "device",
    "optim",
    "report",
    "reproducible",
]

_backend.register()
_launches.register()
