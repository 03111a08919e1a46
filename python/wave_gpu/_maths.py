"""The functions of numbers, for editors. The compiler knows each by name, and runs no body."""

from typing import Any

from ._dtypes import DTypeLike
from ._errors import outside_kernel


def cdiv(x: int, y: int) -> int:
    """`x / y`, rounded up. It works on the host too."""
    quotient, remainder = divmod(x, y)
    return quotient + (remainder != 0)


def bitcast(x: Any, dtype: DTypeLike) -> Any:
    """The same bits, read as another type of the same width."""
    raise outside_kernel("bitcast")


def popcount(x: int) -> int:
    """The number of bits that are set."""
    raise outside_kernel("popcount")


def clz(x: int) -> int:
    """The number of zero bits above the highest that is set."""
    raise outside_kernel("clz")


def mul_hi(x: int, y: int) -> int:
    """The upper half of the product, taken at twice the width."""
    raise outside_kernel("mul_hi")


def abs(x: Any) -> Any:
    """The absolute value."""
    raise outside_kernel("abs")


def fabs(x: Any) -> Any:
    """The absolute value, as a float."""
    raise outside_kernel("fabs")


def sign(x: Any) -> Any:
    """-1, 0 or 1."""
    raise outside_kernel("sign")


def copysign(x: Any, y: Any) -> Any:
    """`x` with the sign of `y`."""
    raise outside_kernel("copysign")


def nextafter(x: Any, y: Any) -> Any:
    """The float next to `x` in the direction of `y`."""
    raise outside_kernel("nextafter")


def fmin(x: Any, y: Any) -> Any:
    """The lesser value, skipping a NaN, as `min` does in a kernel."""
    raise outside_kernel("fmin")


def fmax(x: Any, y: Any) -> Any:
    """The greater value, skipping a NaN, as `max` does in a kernel."""
    raise outside_kernel("fmax")


def minimum(x: Any, y: Any) -> Any:
    """The lesser value, or NaN if either is NaN."""
    raise outside_kernel("minimum")


def maximum(x: Any, y: Any) -> Any:
    """The greater value, or NaN if either is NaN."""
    raise outside_kernel("maximum")


def clip(x: Any, low: Any, high: Any) -> Any:
    """`x`, held between two limits."""
    raise outside_kernel("clip")


def floor(x: Any) -> Any:
    """The greatest whole number not above `x`, in the type of `x`."""
    raise outside_kernel("floor")


def ceil(x: Any) -> Any:
    """The least whole number not below `x`, in the type of `x`."""
    raise outside_kernel("ceil")


def trunc(x: Any) -> Any:
    """The whole part, in the type of `x`."""
    raise outside_kernel("trunc")


def rint(x: Any) -> Any:
    """The nearest whole number, with ties to even, in the type of `x`."""
    raise outside_kernel("rint")


def fmod(x: Any, y: Any) -> Any:
    """The remainder of `x / y`, with the sign of `x`."""
    raise outside_kernel("fmod")


def fma(x: Any, y: Any, z: Any) -> Any:
    """`x * y + z`, rounded once."""
    raise outside_kernel("fma")


def sqrt(x: Any) -> Any:
    """The square root, correctly rounded."""
    raise outside_kernel("sqrt")


def rsqrt(x: Any) -> Any:
    """`1 / sqrt(x)`."""
    raise outside_kernel("rsqrt")


def cbrt(x: Any) -> Any:
    """The cube root."""
    raise outside_kernel("cbrt")


def hypot(*sides: Any) -> Any:
    """The square root of the sum of the squares, with no overflow on the way."""
    raise outside_kernel("hypot")


def pow(x: Any, y: Any) -> Any:
    """`x ** y`."""
    raise outside_kernel("pow")


def exp(x: Any) -> Any:
    """`e ** x`."""
    raise outside_kernel("exp")


def exp2(x: Any) -> Any:
    """`2 ** x`."""
    raise outside_kernel("exp2")


def expm1(x: Any) -> Any:
    """`exp(x) - 1`, accurate near 0."""
    raise outside_kernel("expm1")


def log2(x: Any) -> Any:
    """The logarithm to base 2."""
    raise outside_kernel("log2")


def log10(x: Any) -> Any:
    """The logarithm to base 10."""
    raise outside_kernel("log10")


def log1p(x: Any) -> Any:
    """`log(1 + x)`, accurate near 0."""
    raise outside_kernel("log1p")


def sin(x: Any) -> Any:
    """The sine of an angle in radians."""
    raise outside_kernel("sin")


def cos(x: Any) -> Any:
    """The cosine of an angle in radians."""
    raise outside_kernel("cos")


def tan(x: Any) -> Any:
    """The tangent of an angle in radians."""
    raise outside_kernel("tan")


def asin(x: Any) -> Any:
    """The inverse sine, in radians."""
    raise outside_kernel("asin")


def acos(x: Any) -> Any:
    """The inverse cosine, in radians."""
    raise outside_kernel("acos")


def atan(x: Any) -> Any:
    """The inverse tangent, in radians."""
    raise outside_kernel("atan")


def atan2(y: Any, x: Any) -> Any:
    """The angle of the point `(x, y)`, from -pi to pi."""
    raise outside_kernel("atan2")


def sinh(x: Any) -> Any:
    """The hyperbolic sine."""
    raise outside_kernel("sinh")


def cosh(x: Any) -> Any:
    """The hyperbolic cosine."""
    raise outside_kernel("cosh")


def tanh(x: Any) -> Any:
    """The hyperbolic tangent."""
    raise outside_kernel("tanh")


def asinh(x: Any) -> Any:
    """The inverse hyperbolic sine."""
    raise outside_kernel("asinh")


def acosh(x: Any) -> Any:
    """The inverse hyperbolic cosine."""
    raise outside_kernel("acosh")


def atanh(x: Any) -> Any:
    """The inverse hyperbolic tangent."""
    raise outside_kernel("atanh")


def erf(x: Any) -> Any:
    """The error function."""
    raise outside_kernel("erf")


def erfc(x: Any) -> Any:
    """`1 - erf(x)`, accurate for large `x`."""
    raise outside_kernel("erfc")


def gamma(x: Any) -> Any:
    """The gamma function. It is computed in `f64`."""
    raise outside_kernel("gamma")


def lgamma(x: Any) -> Any:
    """The logarithm of the gamma function's magnitude. It is computed in `f64`."""
    raise outside_kernel("lgamma")


def degrees(x: Any) -> Any:
    """An angle in radians, converted to degrees."""
    raise outside_kernel("degrees")


def radians(x: Any) -> Any:
    """An angle in degrees, converted to radians."""
    raise outside_kernel("radians")


def log(x: Any, base: Any = None) -> Any:
    """The natural logarithm, or that to a given base."""
    raise outside_kernel("log")


def ldexp(x: Any, n: int) -> Any:
    """`x * 2 ** n`."""
    raise outside_kernel("ldexp")


def frexp(x: Any) -> tuple[Any, int]:
    """`(m, n)` such that `x == m * 2 ** n`, with the size of `m` from 0.5 up to 1."""
    raise outside_kernel("frexp")


def modf(x: Any) -> tuple[Any, Any]:
    """The fraction and the whole part, both with the sign of `x`."""
    raise outside_kernel("modf")


def isnan(x: Any) -> bool:
    """Whether `x` is a NaN."""
    raise outside_kernel("isnan")


def isinf(x: Any) -> bool:
    """Whether `x` is an infinity."""
    raise outside_kernel("isinf")


def isfinite(x: Any) -> bool:
    """Whether `x` is neither a NaN nor an infinity."""
    raise outside_kernel("isfinite")


def signbit(x: Any) -> bool:
    """Whether the sign bit is set, as it is in -0.0."""
    raise outside_kernel("signbit")
