"""The smooth activations, whose arithmetic can take longer than their memory traffic."""

import math
from typing import Any

from ...._formulas import X, fn
from ....ops._activations import Activation, Step, activation_named, gelu, gelu_as_in_pytorch
from ..builder import Builder
from ..expr import Expr, make
from ..tensors import View
from .elementwise import applied
from .table import rule


def _step(build: Builder) -> Step:
    op = "rough" if build.is_rough else "call"
    return lambda formula, *operands: make(op, operands[0].dtype, operands, formula)


def _distribution_by_erf(step: Step, x: Any) -> Any:
    """PyTorch's own form. It loses the far tail, for which `erfc` would take several times the arithmetic."""
    return step(fn.erf(X) * 0.5 + 0.5, step(X * math.sqrt(0.5), x))


def _gelu_form(build: Builder, approximation: str) -> Activation:
    if approximation == "tanh":
        return activation_named("gelu_tanh", build.is_rough)
    return (
        activation_named("gelu", True)._replace(value=gelu_as_in_pytorch)
        if build.is_rough
        else gelu(_distribution_by_erf)
    )


def _activated(build: Builder, x: View, activation: Activation) -> View:
    step = _step(build)
    return applied(build, lambda x: activation.value(step, x), x)


rule("sigmoid")(lambda build, x: _activated(build, x, activation_named("sigmoid", build.is_rough)))
rule("silu")(lambda build, x: _activated(build, x, activation_named("silu", build.is_rough)))
rule("gelu")(lambda build, x, approximation: _activated(build, x, _gelu_form(build, approximation)))


@rule("gelu_backward")
def _gelu_backward(build: Builder, gradient: View, x: View, approximation: str) -> View:
    step, activation = _step(build), _gelu_form(build, approximation)

    def backward(gradient: Expr, x: Expr) -> Expr:
        slope: Expr = activation.slope(step, x)
        return gradient * slope

    return applied(build, backward, gradient, x)
