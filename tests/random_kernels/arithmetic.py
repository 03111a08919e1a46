"""The kernel language's numbers in plain Python, written from its rules and not from the compiler.

Literals and Python float arguments stay Python numbers. Every other value is a `Number`.
"""

import math
import operator
from fractions import Fraction

import numpy as np


class Unspecified(Exception):
    """The language leaves this program's result open, or the model does not cover it."""


class Type:
    """An element type. Calling it casts."""

    def __init__(self, name, bits, digits=0):
        self.name, self.bits, self.digits = name, bits, digits
        self.is_float = digits > 0
        self.least = -(1 << bits - 1) if name.startswith("i") else 0
        self.greatest = self.least + (1 << bits) - 1
        self.max_exponent = 1 << bits - digits - 1 if digits else 0

    def __repr__(self):
        return f"wg.{self.name}"

    def __call__(self, value):
        value = plain(value)
        if self.is_float:
            return Number(self, self.rounded(value))
        if self is BOOL:
            return Number(self, int(value != 0))
        if isinstance(value, float):
            return Number(self, 0 if math.isnan(value) else int(max(self.least, min(value, self.greatest))))
        return Number(self, (value - self.least) % (1 << self.bits) + self.least)

    def rounded(self, value):
        """The nearest float of this type to a float, an int or a Fraction."""
        if not isinstance(value, float):
            value = to_double(value, sticky=self is not F64)
        if self is F64 or value == 0 or not math.isfinite(value):
            return value
        last_place = max(math.frexp(value)[1], 3 - self.max_exponent) - self.digits
        size = round(math.ldexp(abs(value), -last_place)) * 2.0**last_place
        return math.copysign(size if size < 2.0**self.max_exponent else math.inf, value)

    def holds(self, literal):
        if self.is_float:
            return 0 < abs(self.rounded(literal)) < math.inf or not 0 < abs(literal) < math.inf
        return self.least <= literal <= self.greatest


BOOL = Type("bool", 1)
INTEGERS = I8, U8, I16, U16, I32, U32, I64, U64 = [Type(f"{s}{bits}", bits) for bits in (8, 16, 32, 64) for s in "iu"]
FLOATS = F16, BF16, F32, F64 = Type("f16", 16, 11), Type("bf16", 16, 8), Type("f32", 32, 24), Type("f64", 64, 53)
TYPES = {dtype.name: dtype for dtype in (BOOL, *INTEGERS, *FLOATS)}


def to_double(exact, sticky):
    """With `sticky`, rounds to odd, so that rounding again to fewer digits is as good as rounding once."""
    try:
        nearest = float(exact)
    except OverflowError:
        return math.inf if exact > 0 else -math.inf
    if sticky and nearest != exact and nearest / math.ulp(nearest) % 2 == 0:
        return math.nextafter(nearest, math.inf if exact > nearest else -math.inf)
    return nearest


def plain(value):
    return value.value if isinstance(value, Number) else value


def type_alone(value):
    if isinstance(value, Number):
        return value.type
    if isinstance(value, bool):
        return BOOL
    choices = (F32, F64) if isinstance(value, float) else (I32, I64, U64)
    for choice in choices:
        if choice.holds(value):
            return choice
    raise Unspecified(f"no type holds {value}")


def promote(a, b):
    if {a, b} == {F16, BF16}:
        return F32
    return max(a, b, key=lambda dtype: (dtype.is_float, dtype.bits, dtype.least == 0))


def meet(dtype, literal):
    """The type of an operation on a value of this type and a literal."""
    if isinstance(literal, float) and not dtype.is_float:
        return type_alone(literal)
    if dtype is not BOOL and dtype.holds(literal):
        return dtype
    wider = (F32, F64) if dtype.is_float else (I32, I64, U64)
    for choice in wider:
        if choice.holds(literal) and (dtype.is_float or (choice.holds(dtype.least) and choice.holds(dtype.greatest))):
            return choice
    raise Unspecified(f"no type holds both {dtype} and {literal}")


def common_type(*values):
    typed = [value.type for value in values if isinstance(value, Number)]
    if not typed:
        raise Unspecified("an operation on literals alone")
    dtype = typed[0]
    for other in typed[1:]:
        dtype = promote(dtype, other)
    for literal in values:
        if not isinstance(literal, Number):
            dtype = meet(dtype, literal)
    return dtype


def arithmetic_type(*values):
    dtype = common_type(*values)
    return I32 if dtype is BOOL else dtype


def ieee(function):
    """NumPy's doubles give an infinity or a NaN where Python's raise."""

    def quiet(*values):
        with np.errstate(all="ignore"):
            return float(function(*map(np.float64, values)))

    return quiet


def binary(on_integers, on_floats=None, result_type=arithmetic_type):
    """An operator and its reflection. Doubles have enough digits that rounding their result again is harmless."""

    def apply(a, b):
        dtype = result_type(a, b)
        function = on_floats if dtype.is_float else on_integers
        if function is None:
            raise Unspecified(f"an operator that {dtype} lacks")
        return dtype(function(dtype(a).value, dtype(b).value))

    return apply, lambda b, a: apply(a, b)


def quotient_type(a, b):
    dtype = common_type(a, b)
    return dtype if dtype.is_float else F32


def floor_divide(a, b):
    """NumPy has Python's rule for floats, in f32 as well."""
    dtype = arithmetic_type(a, b)
    a, b = dtype(a).value, dtype(b).value
    if not dtype.is_float:
        return dtype(a // b if b else 0)
    real = np.float64 if dtype is F64 else np.float32
    with np.errstate(all="ignore"):
        return dtype(float(real(a) // real(b)))


def shift(function):
    def apply(value, count):
        dtype = arithmetic_type(value, count)
        if dtype.is_float or plain(count) < 0:
            raise Unspecified("a shift of a float, or by a negative count")
        return dtype(function(dtype(value).value, min(plain(count), 64)))

    return apply, lambda count, value: apply(value, count)


def comparison(function):
    def apply(a, b):
        if isinstance(a.value, float) or isinstance(plain(b), float):
            dtype = common_type(a, b)
            a, b = dtype(a), dtype(b)
        return BOOL(function(plain(a), plain(b)))

    return apply


class Number:
    __slots__ = ("type", "value")

    def __init__(self, dtype, value):
        self.type, self.value = dtype, value

    def __repr__(self):
        return f"{self.type}({self.value})"

    def __bool__(self):
        return self.value != 0

    def __index__(self):
        return self.value

    def __pos__(self):
        return arithmetic_type(self)(self.value)

    def __neg__(self):
        return arithmetic_type(self)(-self.value)

    def __abs__(self):
        return arithmetic_type(self)(abs(self.value))

    def __invert__(self):
        if self.type is BOOL:
            raise Unspecified("Python and NumPy disagree on the complement of a bool")
        return self.type(~self.value)

    __add__, __radd__ = binary(operator.add, operator.add)
    __sub__, __rsub__ = binary(operator.sub, operator.sub)
    __mul__, __rmul__ = binary(operator.mul, operator.mul)
    __truediv__, __rtruediv__ = binary(None, ieee(operator.truediv), quotient_type)
    __floordiv__, __rfloordiv__ = floor_divide, lambda b, a: floor_divide(a, b)
    __mod__, __rmod__ = binary(lambda a, b: a % b if b else 0, ieee(operator.mod))
    __pow__, __rpow__ = binary(lambda a, b: pow(a, b, 2**64))
    __and__, __rand__ = binary(operator.and_, result_type=common_type)
    __or__, __ror__ = binary(operator.or_, result_type=common_type)
    __xor__, __rxor__ = binary(operator.xor, result_type=common_type)
    __lshift__, __rlshift__ = shift(operator.lshift)
    __rshift__, __rrshift__ = shift(operator.rshift)
    __lt__, __le__, __gt__ = comparison(operator.lt), comparison(operator.le), comparison(operator.gt)
    __ge__, __eq__, __ne__ = comparison(operator.ge), comparison(operator.eq), comparison(operator.ne)
    __hash__ = None


def fused(dtype, a, b, c):
    """a * b + c for three doubles, rounded once; but the halves round to f32 first."""
    if dtype.bits == 16:
        return dtype(fused(F32, a, b, c))
    if not (math.isfinite(a) and math.isfinite(b)) or a == 0 or b == 0:
        return dtype(a * b + c)
    return dtype(Fraction(a) * Fraction(b) + Fraction(c) if math.isfinite(c) else c)


def sum_of_terms(left, right, sign):
    """left + sign * right. A term that was written as a product comes as a list of its two factors."""
    terms = (left, right)
    values = [term[0] * term[1] if isinstance(term, list) else term for term in terms]
    total = values[0] + values[1] if sign > 0 else values[0] - values[1]
    signs = (1, sign)
    for side in (0, 1):
        product = values[side]
        is_product = isinstance(terms[side], list) and isinstance(product, Number)
        if is_product and product.type.is_float and product.type is total.type:
            a, b, c = (total.type(value).value for value in (*terms[side], values[1 - side]))
            return fused(total.type, signs[side] * a, b, signs[1 - side] * c)
    return total


def extreme(choose, keeps_nan):
    def apply(a, b):
        dtype = common_type(a, b)
        values = [dtype(a).value, dtype(b).value]
        numbers = [value for value in values if not math.isnan(value)]
        if not numbers or (keeps_nan and len(numbers) < 2):
            return dtype(math.nan)
        return dtype(choose(numbers, key=lambda value: (value, math.copysign(1, value))))

    return apply


def float_function(function):
    def apply(x):
        dtype = quotient_type(x, x)
        return dtype(ieee(function)(dtype(x).value))

    return apply


def widened(x):
    return x if x.type.bits == 64 else (I64 if x.type.greatest > I32.greatest else I32)(x)


def to_whole(function):
    def apply(x):
        return (I64 if x.type is F64 else I32)(ieee(function)(x.value)) if x.type.is_float else widened(x)

    return apply


def fma(a, b, c):
    dtype = arithmetic_type(a, b, c)
    return fused(dtype, *(dtype(value).value for value in (a, b, c)))


def unsigned_bits(x):
    return x.value % (1 << x.type.bits)


FUNCTIONS = {
    "min": extreme(min, keeps_nan=False),
    "max": extreme(max, keeps_nan=False),
    "int": to_whole(np.trunc),
    "round": to_whole(np.rint),
    "wg.minimum": extreme(min, keeps_nan=True),
    "wg.maximum": extreme(max, keeps_nan=True),
    "wg.fma": fma,
    "wg.sqrt": float_function(np.sqrt),
    "wg.floor": float_function(np.floor),
    "wg.ceil": float_function(np.ceil),
    "wg.trunc": float_function(np.trunc),
    "wg.rint": float_function(np.rint),
    "wg.isnan": lambda x: BOOL(math.isnan(x.value)),
    "wg.isinf": lambda x: BOOL(math.isinf(x.value)),
    "wg.popcount": lambda x: I32(unsigned_bits(x).bit_count()),
    "wg.clz": lambda x: I32(x.type.bits - unsigned_bits(x).bit_length()),
    "wg.mul_hi": lambda a, b: a.type(a.value * b.value >> a.type.bits),
    "wg.cdiv": binary(lambda a, b: -(-a // b) if b else 0)[0],
}


def counter_type(bounds):
    return common_type(I32(0), *bounds)


def loop_range(*bounds):
    return map(counter_type(bounds), range(*bounds))
