"""Operators whose result at each position depends only on their operands there, and those with no operands."""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch

from ...._formulas import X, Y, Z, fn, intrinsic
from ...._native import Formula
from ..builder import TORCH_TYPES, TYPE_NAMES, Builder
from ..expr import FLOAT8, FLOATS, Expr, Index, call, cast, required, rounded, where, widened
from ..sizes import Size, hint
from ..tensors import Unsupported, View
from .table import rule

_FUNCTIONS = """acos acosh asin asinh atan atanh cos cosh erf erfc exp exp2 expm1 log log10 log1p log2 rsqrt sin sinh
    sqrt tan tanh""".split()
_ARITHMETIC = {
    **{name: intrinsic(name) for name in _FUNCTIONS},
    **{name: intrinsic(name, 2) for name in ("atan2", "copysign", "hypot", "maximum", "minimum", "fmax", "fmin")},
    "prims.fma": X * Y + Z,
    "neg": -X,
    "abs": abs(X),
    "reciprocal": 1 / X,
    "relu": (X < 0).select(0, X),
    "deg2rad": X * (math.pi / 180),
    "rad2deg": X * (180 / math.pi),
    "bitwise_and": X & Y,
    "bitwise_or": X | Y,
    "bitwise_xor": X ^ Y,
    "bitwise_left_shift": X << Y,
    "bitwise_right_shift": X >> Y,
    "__lshift__": X << Y,
    "__rshift__": X >> Y,
    "logical_and": X & Y,
    "logical_or": X | Y,
    "logical_xor": X.differs(Y),
    "logical_not": X.is_false(),
}
_TESTS = {
    "eq": X.equals(Y),
    "ne": X.differs(Y),
    "lt": X < Y,
    "le": X <= Y,
    "gt": X > Y,
    "ge": X >= Y,
    "isnan": X.differs(X),
    "isinf": abs(X).equals(math.inf),
}
_ROUNDINGS = {"floor": "floor", "ceil": "ceil", "trunc": "trunc", "round.default": "rint"}
_FLOOR_IS_BELOW = (X % Y).differs(0) & (X < 0).differs(Y < 0)
"""Whether rounding a quotient of integers down differs from rounding it toward zero."""
_POWERS: dict[float, Formula] = {
    -2: 1 / (X * X),
    -1: 1 / X,
    -0.5: fn.rsqrt(X),
    0.5: fn.sqrt(X),
    0: X**0,
    1: X**1,
    2: X**2,
    3: X**3,
    4: X**4,
}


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


def _arithmetic(formula: Formula, build: Builder, *operands: Any) -> View:
    return applied(build, functools.partial(call, formula, widened(build.dtype)), *operands)


def _test(formula: Formula, build: Builder, *operands: Any) -> View:
    def like(operand: Any) -> Any:
        if not isinstance(operand, View):
            return hint(operand)
        return torch.empty((1,) * bool(operand.rank), dtype=TORCH_TYPES[operand.dtype], device="meta")

    dtype = TYPE_NAMES.get(torch.result_type(like(operands[0]), like(operands[-1])))
    if dtype is None:
        raise Unsupported("it takes a complex number")
    return build.result(lambda at: call(formula, "bool", *(rounded(element(x, at, dtype), dtype) for x in operands)))


def _rounding(name: str, build: Builder, x: View) -> View:
    return _stepped(intrinsic(name) if x.dtype in FLOATS else X, build, x)


def _stepped(formula: Formula, build: Builder, x: View) -> View:
    """A function with jumps sees a half as eager would have stored it, since one more digit could cross a jump."""
    dtype = build.dtype
    return applied(build, lambda x: call(formula, x.dtype, rounded(x, dtype)), x)


for _name, _formula in _ARITHMETIC.items():
    rule(_name)(functools.partial(_arithmetic, _formula))
for _name, _formula in _TESTS.items():
    rule(_name)(functools.partial(_test, _formula))
for _name, _function in _ROUNDINGS.items():
    rule(_name)(functools.partial(_rounding, _function))


rule("frac")(functools.partial(_stepped, X - fn.trunc(X)))
rule("sign")(functools.partial(_stepped, (X > 0).cast("i32") - (X < 0).cast("i32")))


@rule("round.decimals")
def _round_to(build: Builder, x: View, decimals: int) -> View:
    if x.dtype not in FLOATS or abs(decimals) > (308 if x.dtype == "f64" else 38):
        raise Unsupported("it rounds integers, or to a power of ten that the type lacks")
    power = 10.0 ** abs(decimals)
    return _stepped(fn.rint(X * power) / power if decimals >= 0 else fn.rint(X / power) * power, build, x)


@rule("signbit")
def _sign_bit(build: Builder, x: View) -> View:
    return build.result(lambda at: call(fn.signbit(X) if x.dtype in FLOATS else X.cast("i64") < 0, "bool", x.at(at)))


@rule("angle")
def _angle(build: Builder, x: View) -> View:
    return _arithmetic(X.differs(X).select(X, (X < 0).select(Y, 0)), build, x, math.pi)


@rule("nextafter")
def _next_after(build: Builder, x: View, towards: View) -> View:
    dtype = build.dtype
    return applied(build, lambda *pair: call(fn.nextafter(X, Y), dtype, *(cast(x, dtype) for x in pair)), x, towards)


@rule("frexp.Tensor")
def _split_exponent(build: Builder, x: View) -> list[View]:
    def part(number: int, dtype: str) -> View:
        return build.mapped(lambda each: call(fn.frexp(X).item(number), dtype, rounded(each, x.dtype)), dtype, x)

    return [part(0, x.dtype), part(1, "i32")]


@rule("ldexp")
def _scale_by_power(build: Builder, x: View, exponent: View) -> View:
    dtype = build.dtype
    if exponent.dtype in FLOATS:
        return _arithmetic(X * fn.exp2(Y), build, x, exponent)
    scaled = fn.ldexp(X, fn.clip(Y.cast("i64"), -4096, 4096).cast("i32"))
    return build.result(lambda at: call(scaled, widened(dtype), element(x, at, dtype), exponent.at(at)))


rule("mul")(lambda build, a, b: applied(build, operator.mul, a, b, keeps_digits=True))


def _sum(combine: Callable[[Expr, Expr], Expr], build: Builder, a: Any, b: Any, alpha: Any) -> View:
    # Beside halves, PyTorch rounds a number on the CPU and not on a GPU. The reproducible mode must choose one.
    keeps = build.device.type == "cuda" or bool(build.reproducible)
    return applied(build, lambda x, y, by: combine(x, y if alpha == 1 else y * by), a, b, alpha, keeps_digits=keeps)


rule("add.Tensor", "add.Scalar")(functools.partial(_sum, operator.add))
rule("sub.Tensor", "sub.Scalar")(functools.partial(_sum, operator.sub))


@rule("rsub")
def _subtract_from(build: Builder, a: Any, b: Any, alpha: Any) -> View:
    return _sum(operator.sub, build, b, a, alpha)


def _whole_division(formula: Formula, build: Builder, a: Any, b: Any, keeps_digits: bool = False) -> View:
    """A whole quotient or a remainder. Its operands are rounded, as in `_stepped`."""
    dtype = build.dtype

    def divided(x: Expr, y: Expr) -> Expr:
        is_divisor = y.detail.number != 0 if y.op == "constant" else isinstance(b, Size) and b != 0
        if dtype not in FLOATS and not is_divisor:
            y = required(y, cast(y, "bool"), "integer division by zero")
        is_single = not isinstance(b, View) or (b.rank == 0 and b.dtype != dtype)
        return call(formula, x.dtype, rounded(x, dtype), y if is_single else rounded(y, dtype))

    return applied(build, divided, a, b, keeps_digits=keeps_digits)


@rule("div", "true_divide")
def _divide(build: Builder, a: Any, b: Any, mode: str | None = None) -> View:
    if mode is None:
        return applied(build, operator.truediv, a, b, keeps_digits=True)
    truncated = fn.trunc(X / Y) if build.dtype in FLOATS else X // Y + _FLOOR_IS_BELOW.cast_like(X)
    return _whole_division(X // Y if mode == "floor" else truncated, build, a, b, keeps_digits=True)


rule("floor_divide")(functools.partial(_divide, mode="floor"))


@rule("remainder")
def _remainder(build: Builder, a: Any, b: Any) -> View:
    rest = _whole_division(X % Y, build, a, b)
    # PyTorch's zero has the sign of the dividend, and Python's that of the divisor.
    return _arithmetic(X.equals(0).select(fn.copysign(X, Y), X), build, rest, a) if rest.dtype in FLOATS else rest


@rule("fmod")
def _fmod(build: Builder, a: Any, b: Any) -> View:
    whole = X % Y - _FLOOR_IS_BELOW.select(Y, 0)
    return _whole_division(fn.fmod(X, Y) if build.dtype in FLOATS else whole, build, a, b)


@rule("pow")
def _power(build: Builder, base: Any, exponent: Any) -> View:
    if isinstance(exponent, Size) and build.dtype not in FLOATS and 0 <= exponent < 5:
        exponent = int(exponent)
    if isinstance(exponent, int | float) and exponent in (_POWERS if build.dtype in FLOATS else range(5)):
        return _arithmetic(_POWERS[exponent], build, base)
    if build.dtype not in FLOATS:
        raise Unsupported("it raises integers to a power that may be negative")
    return _arithmetic(fn.pow(X, Y), build, base, exponent)


@rule("bitwise_not")
def _invert(build: Builder, x: View) -> View:
    return _arithmetic(X.is_false() if x.dtype == "bool" else ~X, build, x)


@rule("clamp", "hardtanh")
def _clamp(build: Builder, x: View, low: Any, high: Any) -> View:
    bounds = {test: bound for test, bound in (("<", low), (">", high)) if bound is not None}

    def clamped(value: Expr, *limits: Expr) -> Expr:
        # A value that equals a bound keeps its own sign of zero, and a bound that is NaN wins.
        for test, limit in zip(bounds, limits, strict=True):
            value = call((X.apply(test, Y) | Y.differs(Y)).select(Y, X), value.dtype, value, limit)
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
    return _arithmetic((Y <= Z).select(0, X), build, gradient, x, threshold)


@rule("hardshrink_backward", "softshrink_backward")
def _shrink_backward(build: Builder, gradient: View, x: View, threshold: Any) -> View:
    return _arithmetic((abs(Y) <= Z).select(0, X), build, gradient, x, threshold)


@rule("_to_copy", "clone", "prims.convert_element_type", "lift_fresh_copy")
def _convert(build: Builder, x: View, *_: Any) -> View:
    dtype = build.dtype

    def converted(at: list[Index]) -> Expr:
        # A narrow integer takes the low bits of the whole number, where a direct cast would saturate.
        is_narrow = x.dtype in FLOATS and dtype in ("i8", "u8", "i16", "u16")
        value = x.at(at) if dtype in FLOATS and dtype not in FLOAT8 else rounded(x.at(at), x.dtype)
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
rule("zeros", "zeros_like", "new_zeros", "zero", "_efficientzerotensor")(lambda build, *_: _filled(build, 0))
rule("empty", "empty_like", "new_empty", "empty_strided", "new_empty_strided", "empty_permuted")(
    lambda build, *_: _filled(build, 0)
)


@rule("prims.iota")
def _iota(build: Builder, _: int, start: int, step: int, *__: Any) -> View:
    dtype = build.dtype
    return build.result(lambda at: cast(at[0], dtype) * step + start)
