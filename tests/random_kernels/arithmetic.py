"""The kernel language's arithmetic in plain Python, written from the manual and not from the compiler.

Literals stay Python numbers. Every other value is a `Number`.
"""

import math
import operator
import types
from fractions import Fraction

import numpy as np
from number_types import BOOL, F32, F64, FLOAT, I32, I64, INT, U32, U64, WIDE_INT, Unspecified, literal_type, mix

# While types are being found the values are only samples, and nothing faults.
kernel = types.SimpleNamespace(default_float=F32, is_running=True)


class Fault(Exception):
    """The thread must end with a KernelError."""


def require(condition, reason):
    if kernel.is_running and not condition:
        raise Fault(reason)


def raw(value):
    return value.value if isinstance(value, Number) else value


def type_of(value):
    return value.type if isinstance(value, Number) else literal_type(value)


def is_plain(value):
    return type_of(value).is_plain or type_of(value) is BOOL


def split(values):
    """The types of those that have one, and the literals."""
    return [v.type for v in values if isinstance(v, Number)], [v for v in values if not isinstance(v, Number)]


def common_type(*values):
    return mix(*split(values))


def arithmetic_type(*values):
    dtype = common_type(*values)
    if dtype is BOOL:
        return INT
    return I32 if dtype.bits < 32 and not dtype.is_float else dtype


def as_float(value, dtype):
    """The value that a number has when it meets this type of float."""
    if isinstance(value, Number) and value.type is FLOAT and (dtype is F64 or value.is_argument):
        return dtype.rounded(value.double)
    return dtype.rounded(raw(value))


def cast(dtype, value):
    if dtype.is_float:
        return Number(dtype, as_float(value, dtype))
    if dtype is BOOL:
        return Number(dtype, int(raw(value) != 0))
    if not isinstance(raw(value), float):
        if dtype.is_plain and kernel.is_running and not dtype.holds(raw(value)):
            raise Unspecified("a plain integer past 64 bits, which raises only if more than its low bits are used")
        return Number(dtype, dtype.wrapped(raw(value)))
    real = exact_quotient(value)
    return Number(dtype, 0 if real != real else int(max(dtype.least, min(real, dtype.greatest))))


def fitted(dtype, integer):
    require(dtype.holds(integer), f"{dtype} cannot hold {integer}")
    return cast(dtype, integer)


def convert(dtype, value):
    """What a value becomes where paths join."""
    dtype = kernel.default_float if dtype is FLOAT else dtype
    return cast(dtype, value) if dtype.is_float else fitted(dtype, raw(value))


def argument(value):
    if isinstance(value, int):
        return Number(literal_type(value), value)
    return Number(FLOAT, kernel.default_float.rounded(value), double=value, is_argument=True)


def exact_quotient(value):
    if (operands := getattr(value, "quotient_of", None)) is None:
        return raw(value)
    a, b = map(raw, operands)
    return Fraction(a, b) if b else raw(value)


def in_floats(dtype, function, *values):
    """`function` takes NumPy scalars of the type that the work is done in, which for a half is f32."""

    def at(precision):
        scalar = np.float64 if precision is F64 else np.float32
        with np.errstate(all="ignore"):
            return float(function(*(scalar(as_float(value, precision)) for value in values)))

    if dtype is FLOAT:
        return Number(FLOAT, at(kernel.default_float), double=at(F64))
    return cast(dtype, at(F64 if dtype is F64 else F32))


def with_reflection(apply):
    return apply, lambda b, a: apply(a, b)


def wrapping(function, result_type=arithmetic_type):
    def apply(*values):
        dtype = result_type(*values)
        return in_floats(dtype, function, *values) if dtype.is_float else cast(dtype, function(*map(raw, values)))

    return apply


def summing(function):
    """A sum of float arguments gets back what rounding them to f32 took away."""

    def lost(value):
        exact = value.double if type_of(value) is FLOAT and isinstance(value, Number) else raw(value)
        return F32.rounded(exact - F32.rounded(exact))

    def apply(*values):
        total, typed = wrapping(function)(*values), [value for value in values if isinstance(value, Number)]
        may_cancel = any(v.is_argument for v in typed) and all(v.is_argument or v.type in (I32, U32) for v in typed)
        if may_cancel and kernel.default_float is F32 and (error := F32.rounded(function(*map(lost, values)))):
            total.value = F32.rounded(total.value + error)
        return total

    return apply


def of_whole_values(dtype, result, *operands):
    """Only typed operands may overflow, as in `MIN // -1`. A literal that the type holds has that type."""
    has_plain = any(type_of(v).is_plain and (isinstance(v, Number) or not dtype.holds(v)) for v in operands)
    return fitted(dtype, result) if has_plain and not dtype.is_plain else cast(dtype, result)


def division(function):
    def apply(a, b):
        dtype = arithmetic_type(a, b)
        if dtype.is_float:
            return in_floats(dtype, function, a, b)
        require(raw(b) != 0, "a zero divisor")
        require(dtype is not U64 or min(raw(a), raw(b)) >= 0, "a negative number beside a u64")
        return of_whole_values(dtype, function(raw(a), raw(b) or 1), a, b)

    return apply


def divide(a, b):
    # The quotient is a float, whatever the operands are.
    operand_types, literals = split([a, b])
    dtype = mix([*operand_types, FLOAT], literals)
    are_integers = not (type_of(a).is_float or type_of(b).is_float)
    require(raw(b) != 0 or type_of(b).is_float or not (is_plain(a) and is_plain(b)), "a zero divisor")
    quotient = in_floats(dtype, operator.truediv, a, b)
    quotient.quotient_of = (a, b) if are_integers else None
    return quotient


def power(base, exponent):
    dtype = arithmetic_type(base, exponent)
    if dtype.is_float or (kernel.is_running and not 0 <= raw(exponent) <= 64):
        raise Unspecified("a power of a float, or a negative or vast one")
    result = raw(base) ** (raw(exponent) % 65)
    return (fitted if dtype.is_plain and isinstance(exponent, Number) else cast)(dtype, result)


def shift(function):
    def apply(value, count):
        dtype = arithmetic_type(value, count)
        if dtype.is_float:
            raise Unspecified("a shift of a float")
        require(raw(count) >= 0 or not (is_plain(value) and is_plain(count)), "a negative shift")
        result = function(raw(value), raw(count) if 0 <= raw(count) < 64 else 64)
        return of_whole_values(dtype, result, value) if function is operator.rshift else cast(dtype, result)

    return apply


def comparison(function):
    def apply(a, b):
        if type_of(a).is_float and type_of(b).is_float:
            return cast(BOOL, in_floats(common_type(a, b), function, a, b))
        return cast(BOOL, function(raw(a), raw(b)))

    return apply


class Number:
    """A plain float's `value` is computed in the default float, and its `double` in f64, in case it meets one."""

    __slots__ = ("double", "is_argument", "quotient_of", "type", "value")

    def __init__(self, dtype, value, double=None, is_argument=False):
        self.type, self.value, self.double, self.is_argument = dtype, value, double, is_argument
        self.quotient_of = None

    def __repr__(self):
        return f"{self.type}({self.value})"

    def __bool__(self):
        return self.value != 0

    def __index__(self):
        return self.value

    def __invert__(self):
        if self.type is BOOL:
            raise Unspecified("Python and NumPy disagree on the complement of a bool")
        return cast(self.type, ~self.value)

    __pos__, __neg__, __abs__ = map(wrapping, (operator.pos, operator.neg, abs))
    __add__, __radd__ = with_reflection(summing(operator.add))
    __sub__, __rsub__ = with_reflection(summing(operator.sub))
    __mul__, __rmul__ = with_reflection(wrapping(operator.mul))
    __truediv__, __rtruediv__ = with_reflection(divide)
    __floordiv__, __rfloordiv__ = with_reflection(division(operator.floordiv))
    __mod__, __rmod__ = with_reflection(division(operator.mod))
    __pow__, __rpow__ = with_reflection(power)
    __and__, __rand__ = with_reflection(wrapping(operator.and_, common_type))
    __or__, __ror__ = with_reflection(wrapping(operator.or_, common_type))
    __xor__, __rxor__ = with_reflection(wrapping(operator.xor, common_type))
    __lshift__, __rlshift__ = with_reflection(shift(operator.lshift))
    __rshift__, __rrshift__ = with_reflection(shift(operator.rshift))
    __lt__, __le__, __gt__ = comparison(operator.lt), comparison(operator.le), comparison(operator.gt)
    __ge__, __eq__, __ne__ = comparison(operator.ge), comparison(operator.eq), comparison(operator.ne)
    __hash__ = None


def fused(a, b, c):
    """a * b + c for three NumPy scalars, rounded once to their type."""
    dtype, (a, b, c) = F64 if isinstance(a, np.float64) else F32, map(float, (a, b, c))
    if not (math.isfinite(a) and math.isfinite(b)) or a == 0 or b == 0:
        return dtype.rounded(a * b + c)
    return dtype.rounded(Fraction(a) * Fraction(b) + Fraction(c) if math.isfinite(c) else c)


def has_type_of_sum(product, dtype):
    """A plain float takes the type that it meets."""
    return isinstance(product, Number) and dtype.is_float and product.type in (dtype, FLOAT)


def sum_of_terms(left, right, sign):
    """left + sign * right. A term that was written as a product comes as a list of its two factors."""
    values = [term[0] * term[1] if isinstance(term, list) else term for term in (left, right)]
    total = values[0] + values[1] if sign > 0 else values[0] - values[1]
    if isinstance(left, list) and has_type_of_sum(values[0], type_of(total)):
        return in_floats(total.type, lambda a, b, c: fused(a, b, sign * c), *left, values[1])
    if isinstance(right, list) and has_type_of_sum(values[1], type_of(total)):
        return in_floats(total.type, lambda a, b, c: fused(sign * a, b, c), *right, values[0])
    return total


def extreme_type(a, b, is_least):
    """It holds every result, so `min` and `max` never fault."""
    has_plain = any(isinstance(value, Number) and value.type.is_plain for value in (a, b))
    if type_of(a).is_float or type_of(b).is_float:
        return common_type(a, b)
    for unsigned, other in (a, b), (b, a):
        if type_of(unsigned) is U64 and (other.type.least if isinstance(other, Number) else other) < 0:
            return U64 if not is_least else WIDE_INT if is_plain(other) else I64
    return common_type(*map(whole, (a, b))) if has_plain else common_type(a, b)


def extreme(choose, is_least):
    def apply(a, b):
        dtype = extreme_type(a, b, is_least)
        return in_floats(dtype, choose, a, b) if dtype.is_float else cast(dtype, choose(raw(a), raw(b)))

    return apply


def keeping_nan(choose):
    return lambda *pair: math.nan if any(x != x for x in pair) else choose(pair, key=lambda x: (x, math.copysign(1, x)))


def float_function(function):
    return lambda x: in_floats(mix([x.type, FLOAT], []), function, x)


def whole_type(x):
    """The type of `int(x)`."""
    if operands := getattr(x, "quotient_of", None):
        return common_type(*map(whole, operands))
    dtype = type_of(x)
    if dtype.bits == 64 and not dtype.is_float:
        return dtype
    return WIDE_INT if dtype in (U32, F64) else INT


def whole(x, rounding=math.trunc):
    real = exact_quotient(x)
    require(math.isfinite(real), "a NaN or an infinity")
    return fitted(whole_type(x), rounding(real) if math.isfinite(real) else 0)


def bits_of(x):
    """The width of an integer, and its bits as an unsigned one."""
    dtype = x.type.acts_as or x.type
    return dtype.bits, fitted(dtype, x.value).value % (1 << dtype.bits)


def leading_zeros(x):
    width, bits = bits_of(x)
    return Number(INT, width - bits.bit_length())


FUNCTIONS = {
    "min": extreme(min, is_least=True),
    "max": extreme(max, is_least=False),
    "int": whole,
    "round": lambda x: whole(x, round),
    "wg.minimum": extreme(keeping_nan(min), is_least=True),
    "wg.maximum": extreme(keeping_nan(max), is_least=False),
    "wg.fma": lambda *values: in_floats(common_type(*values), fused, *values),
    "wg.sqrt": float_function(np.sqrt),
    "wg.floor": float_function(np.floor),
    "wg.ceil": float_function(np.ceil),
    "wg.trunc": float_function(np.trunc),
    "wg.rint": float_function(np.rint),
    "wg.isnan": lambda x: cast(BOOL, math.isnan(x.value)),
    "wg.isinf": lambda x: cast(BOOL, math.isinf(x.value)),
    "wg.popcount": lambda x: Number(INT, bits_of(x)[1].bit_count()),
    "wg.clz": leading_zeros,
    "wg.mul_hi": lambda a, b: cast(a.type, a.value * b.value >> a.type.bits),
    "wg.cdiv": division(lambda a, b: -(-a // b)),
}


def counter_type(bounds):
    return INT if all(I32.covers(type_of(bound).acts_as or bound.type) for bound in bounds) else WIDE_INT


def loop_range(*bounds):
    return (Number(counter_type(bounds), value) for value in range(*bounds))
