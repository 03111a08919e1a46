"""Operators whose result at each position depends only on their operands there, and those with no operands."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch

from ..builder import TORCH_TYPES, TYPE_NAMES, Builder
from ..expr import FLOATS, Expr, Index, call, cast, rounded, where, widened
from ..tensors import Unsupported, View
from .table import rule

_FUNCTIONS = """acos acosh asin asinh atan atanh cos cosh erf erfc exp exp2 expm1 log log10 log1p log2 rsqrt sin sinh
    sqrt tan tanh""".split()
_ARITHMETIC = {
    **{name: f"wg.{name}({{0}})" for name in _FUNCTIONS},
    **{name: f"wg.{name}({{0}}, {{1}})" for name in ("atan2", "copysign", "hypot")},
    "mul": "{0} * {1}",
    "prims.fma": "{0} * {1} + {2}",
    "true_divide": "{0} / {1}",
    "floor_divide": "{0} // {1}",
    "remainder": "{0} % {1}",
    "neg": "-{0}",
    "abs": "abs({0})",
    "reciprocal": "1 / {0}",
    "relu": "wg.maximum({0}, 0)",
    "sign": "int({0} > 0) - int({0} < 0)",
    "maximum": "wg.maximum({0}, {1})",
    "minimum": "wg.minimum({0}, {1})",
    "clamp_min": "wg.maximum({0}, {1})",
    "clamp_max": "wg.minimum({0}, {1})",
    "fmax": "max({0}, {1})",
    "fmin": "min({0}, {1})",
    "bitwise_and": "{0} & {1}",
    "bitwise_or": "{0} | {1}",
    "bitwise_xor": "{0} ^ {1}",
    "bitwise_left_shift": "{0} << {1}",
    "bitwise_right_shift": "{0} >> {1}",
    "__lshift__": "{0} << {1}",
    "__rshift__": "{0} >> {1}",
    "logical_and": "{0} & {1}",
    "logical_or": "{0} | {1}",
    "logical_xor": "{0} != {1}",
    "logical_not": "not {0}",
}
_TESTS = {
    "eq": "{0} == {1}",
    "ne": "{0} != {1}",
    "lt": "{0} < {1}",
    "le": "{0} <= {1}",
    "gt": "{0} > {1}",
    "ge": "{0} >= {1}",
    "isnan": "{0} != {0}",
    "isinf": "abs({0}) == math.inf",
}
_ROUNDINGS = {"floor": "floor", "ceil": "ceil", "trunc": "trunc", "round.default": "rint"}


def element(operand: Any, at: Sequence[Index], dtype: str) -> Expr:
    """An element of a tensor, or a number, in the type that computes `dtype`."""
    if isinstance(operand, complex):
        raise Unsupported("it takes a complex number")
    return cast(operand.at(at) if isinstance(operand, View) else operand, widened(dtype))


def applied(build: Builder, function: Callable[..., Expr], *operands: Any) -> View:
    """A function of operands that have been converted to the result's type."""
    dtype = build.dtype
    return build.result(lambda at: function(*(element(each, at, dtype) for each in operands)))


def _arithmetic(template: str, build: Builder, *operands: Any) -> View:
    return applied(build, functools.partial(call, template, widened(build.dtype)), *operands)


def _test(template: str, build: Builder, *operands: Any) -> View:
    def like(operand: Any) -> Any:
        if not isinstance(operand, View):
            return operand
        return torch.empty((1,) * bool(operand.rank), dtype=TORCH_TYPES[operand.dtype], device="meta")

    dtype = TYPE_NAMES.get(torch.result_type(like(operands[0]), like(operands[-1])))
    if dtype is None:
        raise Unsupported("it takes a complex number")
    if dtype not in FLOATS and not all(isinstance(each, View) for each in operands):
        dtype = "i64" if dtype != "u64" else dtype
    return build.result(lambda at: call(template, "bool", *(rounded(element(x, at, dtype), dtype) for x in operands)))


def _rounding(name: str, build: Builder, x: View) -> View:
    return _arithmetic(f"wg.{name}({{0}})" if x.dtype in FLOATS else "{0}", build, x)


for _name, _template in _ARITHMETIC.items():
    rule(_name)(functools.partial(_arithmetic, _template))
for _name, _template in _TESTS.items():
    rule(_name)(functools.partial(_test, _template))
for _name, _function in _ROUNDINGS.items():
    rule(_name)(functools.partial(_rounding, _function))


@rule("add.Tensor", "add.Scalar")
def _add(build: Builder, a: Any, b: Any, alpha: Any) -> View:
    return applied(build, lambda x, y: x + (y if alpha == 1 else y * alpha), a, b)


@rule("sub.Tensor", "sub.Scalar")
def _subtract(build: Builder, a: Any, b: Any, alpha: Any) -> View:
    return applied(build, lambda x, y: x - (y if alpha == 1 else y * alpha), a, b)


@rule("rsub")
def _subtract_from(build: Builder, a: Any, b: Any, alpha: Any) -> View:
    return _subtract(build, b, a, alpha)


@rule("div")
def _divide(build: Builder, a: Any, b: Any, mode: str | None = None) -> View:
    toward_zero = "{0} // {1} + int({0} % {1} != 0 and ({0} < 0) != ({1} < 0))"
    truncated = "wg.trunc({0} / {1})" if build.dtype in FLOATS else toward_zero
    return _arithmetic({None: "{0} / {1}", "floor": "{0} // {1}", "trunc": truncated}[mode], build, a, b)


@rule("fmod")
def _fmod(build: Builder, a: Any, b: Any) -> View:
    whole = "{0} % {1} - ({1} if {0} % {1} != 0 and ({0} < 0) != ({1} < 0) else 0)"
    return _arithmetic("wg.fmod({0}, {1})" if build.dtype in FLOATS else whole, build, a, b)


@rule("pow")
def _power(build: Builder, base: Any, exponent: Any) -> View:
    if not isinstance(exponent, View) and (exponent in (0, 1, 2, 3, 4) or build.dtype in FLOATS):
        simple = {-2: "1 / ({0} * {0})", -1: "1 / {0}", -0.5: "wg.rsqrt({0})", 0.5: "wg.sqrt({0})"}
        simple |= {each: f"{{0}} ** {each}" for each in range(5)}
        if exponent in simple:
            return _arithmetic(simple[exponent], build, base)
    if build.dtype not in FLOATS:
        raise Unsupported("it raises integers to a power that may be negative")
    return _arithmetic("wg.pow({0}, {1})", build, base, exponent)


@rule("bitwise_not")
def _invert(build: Builder, x: View) -> View:
    return _arithmetic("not {0}" if x.dtype == "bool" else "~{0}", build, x)


@rule("clamp", "hardtanh")
def _clamp(build: Builder, x: View, low: Any, high: Any) -> View:
    if low is None or high is None:
        return _arithmetic(
            _ARITHMETIC["maximum" if high is None else "minimum"], build, x, high if low is None else low
        )
    return _arithmetic("wg.minimum(wg.maximum({0}, {1}), {2})", build, x, low, high)


@rule("where.self")
def _where(build: Builder, condition: View, a: Any, b: Any) -> View:
    dtype = build.dtype
    return build.result(lambda at: where(element(condition, at, "bool"), element(a, at, dtype), element(b, at, dtype)))


@rule("masked_fill")
def _masked_fill(build: Builder, x: View, mask: View, value: Any) -> View:
    return _where(build, mask, value, x)


@rule("threshold_backward")
def _threshold_backward(build: Builder, gradient: View, x: View, threshold: Any) -> View:
    return _arithmetic("0 if {1} <= {2} else {0}", build, gradient, x, threshold)


@rule("_to_copy", "clone", "prims.convert_element_type", "lift_fresh_copy")
def _convert(build: Builder, x: View, *_: Any) -> View:
    dtype = build.dtype

    def converted(at: list[Index]) -> Expr:
        # A narrow integer takes the low bits of the whole number, where a direct cast would saturate.
        is_narrow = x.dtype in FLOATS and dtype in ("i8", "u8", "i16", "u16")
        return x.at(at) if x.dtype == dtype else rounded(cast(x.at(at), "i64") if is_narrow else x.at(at), dtype)

    return build.result(converted)


@rule("copy.default")
def _copy(build: Builder, _: View, source: View, *__: Any) -> View:
    return _convert(build, source)


def _filled(build: Builder, value: Any) -> View:
    dtype = build.dtype
    return build.result(lambda at: rounded(element(value, at, dtype), dtype))


rule("scalar_tensor")(lambda build, value, *_: _filled(build, value))
rule("full", "full_like", "fill")(lambda build, _, value, *__: _filled(build, value))
rule("new_full")(lambda build, _, __, value, *___: _filled(build, value))
rule("ones", "ones_like", "new_ones")(lambda build, *_: _filled(build, 1))
rule("zeros", "zeros_like", "new_zeros", "zero")(lambda build, *_: _filled(build, 0))
rule("empty", "empty_like", "new_empty", "empty_strided", "new_empty_strided", "empty_permuted")(
    lambda build, *_: _filled(build, 0)
)


@rule("prims.iota")
def _iota(build: Builder, _: int, start: int, step: int, *__: Any) -> View:
    dtype = build.dtype
    return build.result(lambda at: cast(at[0], dtype) * step + start)


@rule("rand", "rand_like")
def _uniform(build: Builder, *arguments: Any) -> View:
    # Rounding to 16 bits must not give 1.
    dtype, levels = build.dtype, {"f16": 2**11, "bf16": 2**8}.get(build.dtype)
    draws = _draws(build, "uniform", arguments)
    if levels is None:
        return draws
    return build.mapped(lambda x: call(f"wg.floor({{0}} * {levels}) / {levels}", "f32", x), dtype, draws)


@rule("randn", "randn_like")
def _normal(build: Builder, *arguments: Any) -> View:
    return _draws(build, "normal", arguments)


def _draws(build: Builder, distribution: str, arguments: Sequence[Any]) -> View:
    if any(type(each).__name__ == "Generator" for each in arguments):
        raise Unsupported("it has a generator of its own")
    return build.random(distribution, build.shape)


@rule("native_dropout")
def _dropout(build: Builder, x: View, chance: float, is_training: bool | None) -> tuple[View, View]:
    chance = 0.0 if is_training is False else chance
    draws = build.random("uniform", x.shape)
    kept = build.result(lambda at: draws.at(at) >= chance, build.expected[1])
    scale = 1 / (1 - chance) if chance < 1 else 0.0
    return build.result(lambda at: x.at(at) * cast(kept.at(at), widened(x.dtype)) * scale), build.in_memory(kept)
