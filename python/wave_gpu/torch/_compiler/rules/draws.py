"""Random numbers."""

import math
from typing import Any

import torch

from ...._formulas import X, Y, Z, fn
from ...._native import Formula
from ..builder import TORCH_TYPES, Builder
from ..expr import FLOATS, Expr, Index, call, cast, is_probability, limits, required, rounded, where, widened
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


def _require(build: Builder, generator: Any, is_valid: bool) -> None:
    _refuse_generator(generator)
    if not is_valid or build.dtype not in FLOATS:
        raise Unsupported("it has no such distribution")


def _transformed(build: Builder, draws: View, formula: Formula, *settings: float) -> View:
    dtype = draws.dtype
    return build.result(lambda at: call(formula, dtype, draws.at(at), *(cast(each, dtype) for each in settings)))


@rule("uniform")
def _between(build: Builder, x: View, low: float, high: float, generator: Any) -> View:
    most = torch.finfo(TORCH_TYPES[x.dtype]).max if x.dtype in FLOATS else 0
    _require(build, generator, -most <= low <= high <= most and high - low <= most)
    draws = _uniform(build, x.dtype)

    def value(at: list[Index]) -> Expr:
        drawn = rounded(draws.at(at) * (high - low) + low, x.dtype)
        return where(drawn < rounded(cast(high, draws.dtype), x.dtype), drawn, low)

    return build.result(value)


@rule("normal.Tensor_float", "normal.float_Tensor", "normal.Tensor_Tensor")
def _normal_around(build: Builder, mean: View | float, spread: View | float, generator: Any) -> View:
    _require(build, generator, isinstance(spread, View) or spread >= 0)
    draws = _normal(build)

    def value(at: list[Index]) -> Expr:
        scale = element(spread, at, draws.dtype)
        if isinstance(spread, View):
            scale = required(scale, scale >= 0, "normal: a standard deviation is not 0 or more")
        return draws.at(at) * scale + element(mean, at, draws.dtype)

    return build.result(value)


rule("normal_functional")(lambda build, _, *settings: _normal_around(build, *settings))
rule("normal.float_float")(lambda build, mean, spread, _, source, *__: _normal_around(build, mean, spread, source))


@rule("log_normal")
def _log_normal(build: Builder, _: View, mean: float, spread: float, generator: Any) -> View:
    _require(build, generator, spread > 0)
    return _transformed(build, _normal(build), fn.exp(X * Z + Y), mean, spread)


@rule("exponential")
def _exponential(build: Builder, x: View, rate: float, generator: Any) -> View:
    _require(build, generator, rate > 0)
    # Samplers divide by these or take their logarithms, so a draw of 0 stands for the next one.
    step = 2.0**-53 if x.dtype == "f64" else 2.0**-24
    return _transformed(build, _uniform(build, x.dtype), -fn.log1p(-fn.fmax(X, step)) / Y, rate)


@rule("cauchy")
def _cauchy(build: Builder, x: View, median: float, width: float, generator: Any) -> View:
    _require(build, generator, width > 0)
    return _transformed(build, _uniform(build, x.dtype), Y + Z * fn.tan((X - 0.5) * math.pi), median, width)


@rule("geometric")
def _geometric(build: Builder, x: View, chance: float, generator: Any) -> View:
    _refuse_generator(generator)
    if not 0 < chance < 1 or x.dtype == "bool":
        raise Unsupported("it has no such distribution")
    return _transformed(build, _uniform(build, x.dtype), fn.floor(fn.log1p(-X) / Y) + 1, math.log1p(-chance))


def _whole_numbers(build: Builder, low: int, high: int) -> View:
    dtype = build.dtype
    exact = round(2 / torch.finfo(TORCH_TYPES[dtype]).eps) if dtype in FLOATS else 0
    least, most = (-exact, exact) if exact else limits(dtype)
    if not least <= low < high <= most + 1:
        raise Unsupported("its range is empty, or its type cannot hold it")
    words = [build.random("bits", "u32", build.shape) for _ in range(2)]
    drawn, count = ((X.cast("u64") << 32) | Y.cast("u64")) % Z, cast(high - low, "u64")
    return build.result(lambda at: call(drawn, "i64", *(each.at(at) for each in words), count) + low)


rule("randint.default")(lambda build, high, *_: _whole_numbers(build, 0, high))
rule("randint.low")(lambda build, low, high, *_: _whole_numbers(build, low, high))
rule("randint_like.default")(lambda build, _, high, *__: _whole_numbers(build, 0, high))
rule("randint_like.low_dtype")(lambda build, _, low, high, *__: _whole_numbers(build, low, high))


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
