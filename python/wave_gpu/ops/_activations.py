"""The activations and their slopes, for `linear` and for `torch.compile`.

Each is a function of a `Step` and one element, so that either can build its own kind of expression from it.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from .._formulas import X, Y, Z, fn
from .._native import Formula

Step: TypeAlias = Callable[..., Any]
"""Applies a formula to its operands."""
Function: TypeAlias = Callable[[Step, Any], Any]

_GAIN = 2 * math.sqrt(2 / math.pi)
_CUBIC = 0.044715 * _GAIN
_SATURATED = 1000.0
"""This far from zero, every gate is exactly 0 or 1."""
_TAIL_END = 6.0
_TAIL = (2.3162334e-05, -0.00061411323, 0.0072146564, -0.051236452, -0.46122629, -1.1501649, -1.000068)
"""A minimax fit to log2 of the normal distribution's tail, which it gives to a relative 5e-5 up to `_TAIL_END`.

It is held exact at 0.7518, where the two terms of GELU's slope cancel.
"""


class Activation(NamedTuple):
    value: Function
    slope: Function


def _relu(step: Step, x: Any) -> Any:
    return step((X < 0).select(0, X), x)


def _sigmoid(step: Step, x: Any) -> Any:
    return step(1 / (1 + fn.exp(-X)), x)


def _sigmoid_slope(step: Step, x: Any) -> Any:
    return step(X * (1 - X), _sigmoid(step, x))


def _tanh_slope(step: Step, x: Any) -> Any:
    return step(4 * X, _sigmoid_slope(step, step(2 * X, x)))


def _gated(gate: Function, gate_slope: Function) -> Activation:
    """`x * gate(x)`."""
    return Activation(
        lambda step, x: step(X * Y, x, gate(step, x)),
        lambda step, x: step(X * Y + Z, x, gate_slope(step, x), gate(step, x)),
    )


def gelu(distribution: Function) -> Activation:
    """GELU, from some form of the normal distribution."""
    return _gated(distribution, _normal_density)


def _normal_density(step: Step, x: Any) -> Any:
    return step(X * (1 / math.sqrt(2 * math.pi)), step(fn.exp(X * X * -0.5), x))


def _normal_distribution(step: Step, x: Any) -> Any:
    return step(0.5 * fn.erfc(X * -math.sqrt(0.5)), x)


def _fitted_tail(step: Step, x: Any) -> tuple[Any, Any]:
    """The distance from the mean, and the share of the normal distribution that lies beyond it on one side."""
    distance = step(fn.fmin(abs(X), _TAIL_END), x)
    power = step(X * _TAIL[0] + _TAIL[1], distance)
    for coefficient in _TAIL[2:]:
        power = step(X * Y + coefficient, power, distance)
    return distance, step(fn.exp2(X), power)


def _fitted_distribution(step: Step, x: Any) -> Any:
    return step((X < 0).select(Y, 1 - Y), x, _fitted_tail(step, x)[1])


def _fitted_gelu(step: Step, x: Any) -> Any:
    return step(X - Y * Z, _relu(step, x), *_fitted_tail(step, x))


def gelu_as_in_pytorch(step: Step, x: Any) -> Any:
    """The fitted GELU, but NaN at minus infinity."""
    return step((X + abs(X)) - Y * Z, step(X * 0.5, x), *_fitted_tail(step, x))


def _doubled_tanh_argument(step: Step, x: Any) -> Any:
    return step(X * Y, x, step(X * _CUBIC + _GAIN, step(X * X, x)))


def _tanh_gate(step: Step, x: Any) -> Any:
    # (1 + tanh u) / 2 is the sigmoid of 2u, which has no branches and does not cancel.
    return _sigmoid(step, _doubled_tanh_argument(step, x))


def _tanh_gate_slope(step: Step, x: Any) -> Any:
    inner_slope = step(X * (3 * _CUBIC) + _GAIN, step(X * X, x))
    return step(X * Y, _sigmoid_slope(step, _doubled_tanh_argument(step, x)), inner_slope)


_ACTIVATIONS = {
    "relu": Activation(_relu, lambda step, x: step((X <= 0).is_false().cast_like(X), x)),
    "gelu": gelu(_normal_distribution),
    "gelu_tanh": _gated(_tanh_gate, _tanh_gate_slope),
    "silu": _gated(_sigmoid, _sigmoid_slope),
    "sigmoid": Activation(_sigmoid, _sigmoid_slope),
    "tanh": Activation(lambda step, x: step(fn.tanh(X), x), _tanh_slope),
}
_GELU_FOR_HALVES = gelu(_fitted_distribution)._replace(value=_fitted_gelu)


def activation_named(name: str, is_approximate: bool) -> Activation:
    """With `is_approximate`, it may be a cheaper form whose error vanishes in 16 bits."""
    return _GELU_FOR_HALVES if name == "gelu" and is_approximate else _ACTIVATIONS[name]


def with_limits(name: str, is_approximate: bool) -> Activation:
    """The activation, but with its limits at the infinities, where PyTorch's forms multiply one by zero."""
    value, slope = activation_named(name, is_approximate)
    is_gated = name in ("gelu", "gelu_tanh", "silu") and value is not _fitted_gelu
    return Activation(
        (lambda step, x: value(step, step(fn.maximum(X, -_SATURATED), x))) if is_gated else value,
        lambda step, x: slope(step, step(fn.clip(X, -_SATURATED, _SATURATED), x)),
    )


def as_formula(function: Function) -> Formula:
    """A function in a form that `wl.elementwise` takes."""
    formula: Formula = function(Formula.__call__, X)
    return formula


def require_activation(name: object) -> None:
    if name is not None and not (isinstance(name, str) and name in _ACTIVATIONS):
        raise ValueError(f"linear: activation must be None or one of {', '.join(_ACTIVATIONS)}, not {name!r}")
