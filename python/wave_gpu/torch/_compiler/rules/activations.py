"""The smooth activations, whose arithmetic can take longer than their memory traffic."""

import math

from ..builder import Builder
from ..expr import Expr, call, make
from ..tensors import View
from .elementwise import applied
from .table import rule

_SLOPE = 2 * math.sqrt(2 / math.pi)
_CUBIC = 0.044715 * _SLOPE
# Abramowitz and Stegun, 26.2.17: the normal distribution's tail over its density, within 7.5e-8.
_TAIL_SCALE = 0.2316419
_TAIL = 1.330274429, -1.821255978, 1.781477937, -0.356563782, 0.319381530


def _inexact(is_rough: bool, template: str, x: Expr) -> Expr:
    return make("rough" if is_rough else "call", x.dtype, (x,), template)


def _logistic(is_rough: bool, x: Expr) -> Expr:
    return _inexact(is_rough, "1 / (1 + wg.exp(-{0}))", x)


def _density(is_rough: bool, x: Expr) -> Expr:
    return _inexact(is_rough, "wg.exp({0} * {0} * -0.5)", x) * (1 / math.sqrt(2 * math.pi))


def _distribution(is_rough: bool, x: Expr, approximation: str) -> Expr:
    if approximation == "tanh":
        # (1 + tanh u) / 2 is the logistic function of 2u, which has no branches and does not cancel.
        return _logistic(is_rough, x * call(f"{{0}} * {_CUBIC} + {_SLOPE}", x.dtype, x * x))
    if not is_rough:
        return call("wg.erf({0}) * 0.5 + 0.5", x.dtype, x * math.sqrt(0.5))
    t = _inexact(is_rough, f"1 / (abs({{0}}) * {_TAIL_SCALE} + 1)", x)
    ratio = call(f"{{0}} * {_TAIL[0]} + {_TAIL[1]}", x.dtype, t)
    for coefficient in _TAIL[2:]:
        ratio = call(f"{{0}} * {{1}} + {coefficient}", x.dtype, ratio, t)
    return call("{1} if {0} < 0 else 1 - {1}", x.dtype, x, ratio * t * _density(is_rough, x))


@rule("sigmoid")
def _sigmoid(build: Builder, x: View) -> View:
    is_rough = build.is_rough
    return applied(build, lambda x: _logistic(is_rough, x), x)


@rule("gelu")
def _gelu(build: Builder, x: View, approximation: str) -> View:
    is_rough = build.is_rough
    return applied(build, lambda x: x * _distribution(is_rough, x, approximation), x)


@rule("silu")
def _silu(build: Builder, x: View) -> View:
    is_rough = build.is_rough
    return applied(build, lambda x: x * _logistic(is_rough, x), x)


@rule("gelu_backward")
def _gelu_backward(build: Builder, gradient: View, x: View, approximation: str) -> View:
    is_rough = build.is_rough

    def backward(gradient: Expr, x: Expr) -> Expr:
        share = _distribution(is_rough, x, approximation)
        if approximation == "tanh":
            slope = call(f"{{0}} * {3 * _CUBIC} + {_SLOPE}", x.dtype, x * x)
            density = call("{0} - {0} * {0}", x.dtype, share) * slope
        else:
            density = _density(is_rough, x)
        return gradient * call("{0} * {1} + {2}", x.dtype, x, density, share)

    return applied(build, backward, gradient, x)
