"""NumPy's ufuncs as formulas, and the types that they work in."""

from collections.abc import Sequence
from typing import Any, Final, TypeAlias

import numpy as np

from .._dtypes import BY_NAME, DType, as_dtype, bf16, bool as boolean, f16, f32, i32
from .._formulas import X, Y, intrinsic
from .._native import Formula

OperandType: TypeAlias = str | type
"""The name of an element type; or `int` or `float` for a Python number, which takes the other operand's type."""

_SAME_NAME: Final = """cbrt ceil copysign cos cosh degrees exp exp2 expm1 fabs floor fmax fmin hypot isfinite isinf
    isnan log log10 log1p log2 maximum minimum radians rint sign signbit sin sinh sqrt tan tanh trunc""".split()
_INVERSES: Final = "cos cosh sin sinh tan tan2 tanh".split()

COMPARISONS: Final[dict[np.ufunc, Formula]] = {
    np.equal: X.equals(Y),
    np.not_equal: X.differs(Y),
    np.less: X < Y,
    np.less_equal: X <= Y,
    np.greater: X > Y,
    np.greater_equal: X >= Y,
}
FORMULAS: Final[dict[np.ufunc, Formula]] = {
    **COMPARISONS,
    **{getattr(np, name): intrinsic(name, getattr(np, name).nin) for name in _SAME_NAME},
    **{getattr(np, f"arc{name}"): intrinsic(f"a{name}", getattr(np, f"arc{name}").nin) for name in _INVERSES},
    np.add: X + Y,
    np.subtract: X - Y,
    np.multiply: X * Y,
    np.divide: X / Y,
    np.floor_divide: X // Y,
    np.remainder: X % Y,
    np.power: X**Y,
    np.square: X * X,
    np.reciprocal: 1 / X,
    np.negative: -X,
    np.positive: X,
    np.absolute: abs(X),
    np.invert: ~X,
    np.bitwise_and: X & Y,
    np.bitwise_or: X | Y,
    np.bitwise_xor: X ^ Y,
    np.left_shift: X << Y,
    np.right_shift: X >> Y,
    np.logical_not: X.equals(0),
    np.logical_and: X.differs(0) & Y.differs(0),
    np.logical_or: X.differs(0) | Y.differs(0),
    np.logical_xor: X.differs(0) ^ Y.differs(0),
}

# In NumPy an integer zero divisor gives 0. In a kernel it is a fault.
_DIVISOR: Final = Y | Y.equals(0).cast_like(Y)
NEGATIVE_POWER: Final = "an integer cannot be raised to a negative integer power"
_OF_INTEGERS: Final[dict[np.ufunc, Formula]] = {
    np.floor_divide: X // _DIVISOR * Y.differs(0).cast_like(Y),
    np.remainder: X % _DIVISOR,
    np.power: X ** Y.require(Y >= 0, NEGATIVE_POWER),
}


def formula_of(ufunc: np.ufunc, dtype: DType) -> Formula:
    """For operands of this type, once they have been converted to its `working_type`."""
    if dtype is boolean and ufunc is np.invert:
        return FORMULAS[np.logical_not]
    return FORMULAS[ufunc] if dtype.dtype.kind == "f" else _OF_INTEGERS.get(ufunc, FORMULAS[ufunc])


def working_type(dtype: DType) -> DType:
    return dtype if dtype.itemsize >= 4 else f32 if dtype.dtype.kind == "f" else i32


def resolve(ufunc: np.ufunc, operands: Sequence[OperandType], out: str | None = None) -> list[DType]:
    """The types that NumPy 2 converts the operands to, and last the result's. It refuses what NumPy refuses.

    `bf16` is promoted as `f16` is, and the two together give `f32`. An 8-bit float counts as `f32`.
    """
    has_halves = "f16" in operands
    twin = f32 if has_halves else f16

    def in_numpy(each: OperandType | None) -> Any:
        return (twin if each == "bf16" else BY_NAME[each]).dtype if isinstance(each, str) else each

    given = [*map(in_numpy, operands), in_numpy(out)]
    if ufunc in COMPARISONS and int in operands:
        other = given[operands[0] is int]
        given[:2] = [other] * 2 if isinstance(other, np.dtype) and other.kind in "iu" else given[:2]
    found = map(as_dtype, ufunc.resolve_dtypes(tuple(given), casting="same_kind"))
    return [bf16 if each is f16 and "bf16" in operands else each for each in found]
