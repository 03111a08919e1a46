"""Random numbers."""

import math
from typing import Any

from ...._formulas import X, Y, fn
from ..builder import Builder
from ..expr import Expr, Index, call, cast, is_probability, required, widened
from ..tensors import Unsupported, View
from .elementwise import element
from .table import rule

_DIGITS = {"f16": 11, "bf16": 8}


def _uniform(build: Builder, dtype: str) -> View:
    """From 0 up to 1, with every digit of an `f64` if that is the type, and otherwise of an `f32`."""
    if dtype != "f64":
        return build.random("uniform", "f32", build.shape)
    high, low = (build.random("bits", "u32", build.shape) for _ in range(2))
    joined = ((X >> 5).cast("f64") * 2.0**26 + (Y >> 6).cast("f64")) * 2.0**-53
    return build.mapped(lambda *words: call(joined, dtype, *words), dtype, high, low)


def _normal(build: Builder) -> View:
    if build.dtype != "f64":
        return build.random("normal", "f32", build.shape)
    box_muller = fn.sqrt(-2 * fn.log(1 - X)) * fn.cos(2 * math.pi * Y)
    return build.mapped(
        lambda *pair: call(box_muller, "f64", *pair), "f64", *(_uniform(build, "f64") for _ in range(2))
    )


def _refuse_generator(*arguments: Any) -> None:
    if any(type(each).__name__ == "Generator" for each in arguments):
        raise Unsupported("it has a generator of its own")


@rule("rand", "rand_like")
def _rand(build: Builder, *arguments: Any) -> View:
    _refuse_generator(*arguments)
    dtype, draws = build.dtype, _uniform(build, build.dtype)
    if dtype not in _DIGITS:
        return draws
    # Rounding to 16 bits must not give 1.
    levels = 2 ** _DIGITS[dtype]
    return build.mapped(lambda x: call(fn.floor(X * levels) / levels, "f32", x), dtype, draws)


@rule("randn", "randn_like")
def _randn(build: Builder, *arguments: Any) -> View:
    _refuse_generator(*arguments)
    return _normal(build)


@rule("bernoulli.p", "bernoulli.Tensor")
def _bernoulli(build: Builder, x: View, chance: View | float, generator: Any) -> View:
    _refuse_generator(generator)
    is_double = "f64" in (x.dtype, chance.dtype if isinstance(chance, View) else None)
    draws = _uniform(build, "f64" if is_double else "f32")
    if not isinstance(chance, View) and not 0 <= chance <= 1:
        raise Unsupported("its probability is not from 0 to 1")

    def outcome(at: list[Index]) -> Expr:
        p = element(chance, at, draws.dtype)
        if isinstance(chance, View):
            p = required(p, is_probability(p), "bernoulli: a probability is not from 0 to 1")
        return draws.at(at) < p

    return build.result(outcome)


rule("bernoulli.default")(lambda build, x, generator: _bernoulli(build, x, x, generator))


@rule("native_dropout")
def _dropout(build: Builder, x: View, chance: float, is_training: bool | None) -> tuple[View, View]:
    chance = 0.0 if is_training is False else chance
    draws = _uniform(build, x.dtype)
    kept = build.result(lambda at: draws.at(at) >= chance, build.expected[1])
    scale = 1 / (1 - chance) if chance < 1 else 0.0
    return build.result(lambda at: x.at(at) * cast(kept.at(at), widened(x.dtype)) * scale), build.in_memory(kept)
