"""Operators whose result at each position depends only on their operands there, and those with no operands."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch

from ..builder import TORCH_TYPES, TYPE_NAMES, Builder
from ..expr import FLOATS, Expr, Index, call, cast, required, rounded, where, widened
from ..tensors import Unsupported, View
from .table import rule

_FUNCTIONS = """acos acosh asin asinh atan atanh cos cosh erf erfc exp exp2 expm1 log log10 log1p log2 rsqrt sin sinh
    sqrt tan tanh""".split()
_ARITHMETIC = {
    **{name: f"wg.{name}({{0}})" for name in _FUNCTIONS},
    **{name: f"wg.{name}({{0}}, {{1}})" for name in ("atan2", "copysign", "hypot")},
    "prims.fma": "{0} * {1} + {2}",
    "neg": "-{0}",
    "abs": "abs({0})",
    "reciprocal": "1 / {0}",
    "relu": "0 if {0} < 0 else {0}",
    "maximum": "wg.maximum({0}, {1})",
    "minimum": "wg.minimum({0}, {1})",
    "fmax": "wg.fmax({0}, {1})",
    "fmin": "wg.fmin({0}, {1})",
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
    """An element of a tensor, or a number, converted to `dtype` and held in the type that computes that."""
    if isinstance(operand, complex):
        raise Unsupported("it takes a complex number")
    if not isinstance(operand, View):
        return rounded(cast(operand, widened(dtype)), dtype)
    return operand.at(at) if operand.dtype == dtype else rounded(operand.at(at), dtype)


def applied(build: Builder, function: Callable[..., Expr], *operands: Any, keeps_digits: bool = False) -> View:
    """A function of operands that have been converted to the result's type.

    If it `keeps_digits`, as PyTorch's products do, a single number beside halves is converted only to `f32`.
    """
    dtype = build.dtype
    is_single = [not isinstance(each, View) or each.rank == 0 for each in operands]
    types = [widened(dtype) if keeps_digits and each else dtype for each in is_single]
    return build.result(lambda at: function(*(element(x, at, own) for x, own in zip(operands, types, strict=True))))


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
    return build.result(lambda at: call(template, "bool", *(rounded(element(x, at, dtype), dtype) for x in operands)))


def _rounding(name: str, build: Builder, x: View) -> View:
    return _stepped(f"wg.{name}({{0}})" if x.dtype in FLOATS else "{0}", build, x)


def _stepped(template: str, build: Builder, x: View) -> View:
    """A function with jumps sees a half as eager would have stored it, since one more digit could cross a jump."""
    dtype = build.dtype
    return applied(build, lambda x: call(template, x.dtype, rounded(x, dtype)), x)


for _name, _template in _ARITHMETIC.items():
    rule(_name)(functools.partial(_arithmetic, _template))
for _name, _template in _TESTS.items():
    rule(_name)(functools.partial(_test, _template))
for _name, _function in _ROUNDINGS.items():
    rule(_name)(functools.partial(_rounding, _function))


rule("frac")(functools.partial(_stepped, "{0} - wg.trunc({0})"))
rule("sign")(functools.partial(_stepped, "wg.i32({0} > 0) - wg.i32({0} < 0)"))
rule("mul")(lambda build, a, b: applied(build, operator.mul, a, b, keeps_digits=True))


def _sum(combine: Callable[[Expr, Expr], Expr], build: Builder, a: Any, b: Any, alpha: Any) -> View:
    # Beside halves, PyTorch rounds a number on the CPU and not on a GPU. The reproducible mode must choose one.
    keeps = build.device.type == "cuda" or build.reproducible
    return applied(build, lambda x, y, by: combine(x, y if alpha == 1 else y * by), a, b, alpha, keeps_digits=keeps)


rule("add.Tensor", "add.Scalar")(functools.partial(_sum, operator.add))
rule("sub.Tensor", "sub.Scalar")(functools.partial(_sum, operator.sub))


@rule("rsub")
def _subtract_from(build: Builder, a: Any, b: Any, alpha: Any) -> View:
    return _sum(operator.sub, build, b, a, alpha)


def _whole_division(template: str, build: Builder, a: Any, b: Any, keeps_digits: bool = False) -> View:
    """A whole quotient or a remainder. Its operands are rounded, as in `_stepped`."""
    dtype = build.dtype

    def divided(x: Expr, y: Expr) -> Expr:
        if dtype not in FLOATS and (y.op != "constant" or y.detail == "0"):
            y = required(y, cast(y, "bool"), "integer division by zero")
        is_single = not isinstance(b, View) or (b.rank == 0 and b.dtype != dtype)
        return call(template, x.dtype, rounded(x, dtype), y if is_single else rounded(y, dtype))

    return applied(build, divided, a, b, keeps_digits=keeps_digits)


@rule("div", "true_divide")
def _divide(build: Builder, a: Any, b: Any, mode: str | None = None) -> View:
    if mode is None:
        return applied(build, operator.truediv, a, b, keeps_digits=True)
    toward_zero = "{0} // {1} + {0}.dtype({0} % {1} != 0 and ({0} < 0) != ({1} < 0))"
    truncated = "wg.trunc({0} / {1})" if build.dtype in FLOATS else toward_zero
    return _whole_division("{0} // {1}" if mode == "floor" else truncated, build, a, b, keeps_digits=True)


rule("floor_divide")(functools.partial(_divide, mode="floor"))


@rule("remainder")
def _remainder(build: Builder, a: Any, b: Any) -> View:
    rest = _whole_division("{0} % {1}", build, a, b)
    # PyTorch's zero has the sign of the dividend, and Python's that of the divisor.
    return _arithmetic("wg.copysign({0}, {1}) if {0} == 0 else {0}", build, rest, a) if rest.dtype in FLOATS else rest


@rule("fmod")
def _fmod(build: Builder, a: Any, b: Any) -> View:
    whole = "{0} % {1} - ({1} if {0} % {1} != 0 and ({0} < 0) != ({1} < 0) else 0)"
    return _whole_division("wg.fmod({0}, {1})" if build.dtype in FLOATS else whole, build, a, b)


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
    bounds = {test: bound for test, bound in (("<", low), (">", high)) if bound is not None}

    def clamped(value: Expr, *limits: Expr) -> Expr:
        # A value that equals a bound keeps its own sign of zero, and a bound that is NaN wins.
        for test, limit in zip(bounds, limits, strict=True):
            value = call(f"{{1}} if ({{0}} {test} {{1}}) | ({{1}} != {{1}}) else {{0}}", value.dtype, value, limit)
        return value

    return applied(build, clamped, x, *bounds.values())


rule("clamp_min")(lambda build, x, low: _clamp(build, x, low, None))
rule("clamp_max")(lambda build, x, high: _clamp(build, x, None, high))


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
        value = x.at(at) if dtype in FLOATS else rounded(x.at(at), x.dtype)
        return value if x.dtype == dtype else rounded(cast(value, "i64") if is_narrow else value, dtype)

    return build.result(converted)


@rule("copy.default")
def _copy(build: Builder, _: View, source: View, *__: Any) -> View:
    return _convert(build, source)


def _filled(build: Builder, value: Any) -> View:
    dtype = build.dtype
    return build.result(lambda at: element(value, at, dtype))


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
