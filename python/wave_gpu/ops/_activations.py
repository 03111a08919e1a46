"""The activations of `linear`, and their slopes, as functions of one element."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from .._maths import erfc, exp, exp2, tanh

_CUBIC = 0.044715
_TANH_GAIN = 2 * math.sqrt(2 / math.pi)
_TAIL_END = 6.0
_TAIL = (2.2990035e-05, -0.00061109869, 0.0071955491, -0.051185254, -0.46127211, -1.1501741, -1.0000648)
"""A minimax fit to log2 of the normal distribution's tail, which it gives to a relative 5e-5 up to `_TAIL_END`."""


class Activation(NamedTuple):
    value: Callable[[Any], Any]
    slope: Callable[[Any], Any]
    for_halves: Callable[[Any], Any] | None = None
    """A cheaper form, whose error vanishes in 16 bits."""


def _relu(x: Any) -> Any:
    return x.dtype(0) if x < 0 else x


def _relu_slope(x: Any) -> Any:
    return x.dtype(x > 0)


def _sigmoid(x: Any) -> Any:
    return 1 / (1 + exp(-x))


def _sigmoid_slope(x: Any) -> Any:
    level = _sigmoid(x)
    return level * (1 - level)


def _tanh(x: Any) -> Any:
    return tanh(x)


def _tanh_slope(x: Any) -> Any:
    return 4 * _sigmoid_slope(2 * x)


def _silu(x: Any) -> Any:
    return x * _sigmoid(x)


def _silu_slope(x: Any) -> Any:
    return _sigmoid(x) + x * _sigmoid_slope(x)


def _normal_cdf(x: Any) -> Any:
    return 0.5 * erfc(-x * math.sqrt(0.5))


def _gelu(x: Any) -> Any:
    return x * _normal_cdf(x)


def _gelu_for_halves(x: Any) -> Any:
    distance, power = min(abs(x), _TAIL_END), _TAIL[0]
    for coefficient in _TAIL[1:]:
        power = power * distance + coefficient
    return _relu(x) - distance * exp2(power)


def _gelu_slope(x: Any) -> Any:
    return _normal_cdf(x) + x * exp(-0.5 * x * x) * (1 / math.sqrt(2 * math.pi))


def _gelu_tanh(x: Any) -> Any:
    return x * _sigmoid(_TANH_GAIN * x * (1 + _CUBIC * x * x))


def _gelu_tanh_slope(x: Any) -> Any:
    inner = _TANH_GAIN * x * (1 + _CUBIC * x * x)
    return _sigmoid(inner) + x * _sigmoid_slope(inner) * _TANH_GAIN * (1 + 3 * _CUBIC * x * x)


ACTIVATIONS = {
    "relu": Activation(_relu, _relu_slope),
    "gelu": Activation(_gelu, _gelu_slope, _gelu_for_halves),
    "gelu_tanh": Activation(_gelu_tanh, _gelu_tanh_slope),
    "silu": Activation(_silu, _silu_slope),
    "sigmoid": Activation(_sigmoid, _sigmoid_slope),
    "tanh": Activation(_tanh, _tanh_slope),
}


def require_activation(name: object) -> None:
    if name is not None and not (isinstance(name, str) and name in ACTIVATIONS):
        raise ValueError(f"linear: activation must be None or one of {', '.join(ACTIVATIONS)}, not {name!r}")
