"""The special functions that probability distributions use."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

from ...._formulas import X, Y, Z, fn
from ...._native import Formula
from ..builder import Builder
from ..expr import Expr, call, widened
from ..tensors import Unsupported, View
from .elementwise import applied
from .table import rule

_BERNOULLI = 1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6
"""The Bernoulli numbers B2, B4 and so on."""
_SERIES = {"f32": (6, 3), "f64": (10, 7)}
"""From which argument an asymptotic series is as exact as the type, with how many terms."""

_SOFT_MAXIMUM = fn.maximum(X, Y) + fn.log1p(fn.exp2(-abs(X - Y))) / math.log(2)
_FORMULAS = {
    "logaddexp2": (fn.isinf(X) & X.equals(Y)).select(X, _SOFT_MAXIMUM),
    "sinc": X.equals(0).select(1, fn.sin(X * math.pi) / (X * math.pi)),
    "lgamma": fn.lgamma(X),
    "special_entr": (X < 0).select(-math.inf, X.equals(0).select(0, -X * fn.log(X))),
    "special_xlog1py": (X.equals(0) & Y.equals(Y)).select(0, X * fn.log1p(Y)),
}


def _of(formula: Formula, build: Builder, *operands: Any) -> View:
    return applied(build, functools.partial(call, formula, widened(build.dtype)), *operands)


for _name, _formula in _FORMULAS.items():
    rule(_name)(functools.partial(_of, _formula))


def _polynomial(x: Formula, coefficients: Sequence[float]) -> Formula:
    """`c0 * x + c1 * x ** 2` and so on."""
    total = x * coefficients[-1]
    for each in reversed(coefficients[:-1]):
        total = (total + each) * x
    return total


def _digamma(x: Expr) -> Expr:
    """A recurrence carries the argument up to where the series holds, after a reflection if it is negative."""
    dtype, (shift, terms) = x.dtype, _SERIES[x.dtype]
    start = call((X < 0).select(1 - X, X), dtype, x)
    series = _polynomial(1 / (X * X), [each / (2 * k) for k, each in enumerate(_BERNOULLI[:terms], 1)])
    value = call(fn.log(X) - 0.5 / X - series, dtype, start + shift)
    for step in reversed(range(shift)):
        value = value - call(1 / X, dtype, start + step if step else start)
    reflected = X.equals(fn.rint(X)).select(math.nan, Y - math.pi / fn.tan((X - fn.rint(X)) * math.pi))
    return call((X < 0).select(reflected, Y), dtype, x, value)


def _trigamma(x: Expr) -> Expr:
    dtype, (shift, terms) = x.dtype, _SERIES[x.dtype]
    start = call((X < 0).select(1 - X, X), dtype, x)
    value = call((1 + 0.5 / X + _polynomial(1 / (X * X), _BERNOULLI[:terms])) / X, dtype, start + shift)
    for step in reversed(range(shift)):
        value = value + call(1 / (X * X), dtype, start + step)
    cosecant = call(math.pi / fn.sin((X - fn.rint(X)) * math.pi), dtype, x)
    return call((X < 0).select(Z * Z - Y, Y), dtype, x, value, cosecant)


@rule("polygamma")
def _polygamma(build: Builder, order: int, x: View) -> View:
    functions: list[Callable[[Expr], Expr]] = [_digamma, _trigamma]
    if order not in (0, 1):
        raise Unsupported("its order is above 1")
    return applied(build, functions[order], x)


rule("digamma")(lambda build, x: _polygamma(build, 0, x))


@rule("erfinv")
def _inverse_erf(build: Builder, x: View) -> View:
    """Halley's method, from Winitzki's approximation. In the tails, the residual comes from `erfc`."""
    dtype, a = widened(build.dtype), 0.147
    middle = 2 / (math.pi * a) + X / 2
    guess = fn.sqrt(-X / a / (fn.sqrt(middle * middle - X / a) + middle))
    excess = (X < 0.5).select(fn.erf(Y) - X, 1 - X - fn.erfc(Y)) * fn.exp(Y * Y) * (math.sqrt(math.pi) / 2)

    def inverse(x: Expr) -> Expr:
        size = call(abs(X), dtype, x)
        root = call(guess, dtype, call(fn.log1p(-X * X), dtype, size))
        for _ in range(3 if dtype == "f64" else 2):
            root = call(Y - X / (1 + X * Y), dtype, call(excess, dtype, size, root), root)
        return call(fn.copysign(abs(X).equals(1).select(math.inf, Y), X), dtype, x, root)

    return applied(build, inverse, x)
