"""WAVE in PyTorch. Importing this package imports PyTorch, which the rest of `wave_gpu` never does."""

from . import _operators as _operators
from ._custom import custom_op

__all__ = ["custom_op"]
