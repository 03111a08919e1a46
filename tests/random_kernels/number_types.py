"""The kernel language's types and how they mix, written from the manual and not from the compiler."""

import functools
import math


class Unspecified(Exception):
    """The language leaves this program's result open, or the model does not cover it."""


class Refused(Exception):
    """The kernel must be a CompileError."""


class Type:
    """An element type, or with `acts_as` the type of a plain number."""

    def __init__(self, name, bits, digits=0, acts_as=None):
        self.name, self.bits, self.digits, self.acts_as = name, bits, digits, acts_as
        self.is_float, self.is_plain = digits > 0, acts_as is not None
        self.least = 0 if name[0] in "ub" else -(1 << bits - 1)
        self.greatest = self.least + (1 << bits) - 1
        self.max_exponent = 1 << bits - digits - 1 if digits else 0

    def __repr__(self):
        return f"wg.{self.name}"

    def wrapped(self, integer):
        return (integer - self.least) % (1 << self.bits) + self.least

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

    def covers(self, *others):
        return all(self.holds(other.least) and self.holds(other.greatest) for other in others)


BOOL = Type("bool", 1)
INTEGERS = I8, U8, I16, U16, I32, U32, I64, U64 = [Type(f"{s}{bits}", bits) for bits in (8, 16, 32, 64) for s in "iu"]
FLOATS = F16, BF16, F32, F64 = Type("f16", 16, 11), Type("bf16", 16, 8), Type("f32", 32, 24), Type("f64", 64, 53)
TYPES = {dtype.name: dtype for dtype in (BOOL, *INTEGERS, *FLOATS)}
INT, WIDE_INT = Type("int", 64, acts_as=I32), Type("wide_int", 64, acts_as=I64)
FLOAT = Type("float", 64, 53, acts_as=F32)


def to_double(exact, sticky):
    """With `sticky`, rounds to odd, so that rounding again to fewer digits is as good as rounding once."""
    try:
        nearest = float(exact)
    except OverflowError:
        return math.inf if exact > 0 else -math.inf
    if sticky and nearest != exact and nearest / math.ulp(nearest) % 2 == 0:
        return math.nextafter(nearest, math.inf if exact > nearest else -math.inf)
    return nearest


def literal_type(literal):
    if isinstance(literal, float):
        return FLOAT
    if not I64.holds(literal):
        raise Unspecified("a literal past 63 bits")
    return INT if I32.holds(literal) else WIDE_INT


def promote_typed(a, b):
    if a.is_float or b.is_float:
        return F32 if {a, b} == {F16, BF16} else max(a, b, key=lambda dtype: (dtype.is_float, dtype.bits))
    for choice in BOOL, *INTEGERS:
        if choice.covers(a, b):
            return WIDE_INT if choice.bits == 64 and choice not in (a, b) else choice
    raise Refused(f"no type holds both {a} and {b}")


def promote(a, b):
    if not (a.is_plain or b.is_plain):
        return promote_typed(a, b)
    other, plain = sorted((a, b), key=lambda dtype: dtype.is_plain)
    if other.is_plain or other is BOOL:
        return next(dtype for dtype in (FLOAT, WIDE_INT, INT) if dtype in (a, b))
    if other.is_float:
        return other
    if plain is FLOAT:
        return F64 if other.bits == 64 else FLOAT
    if other.bits >= plain.acts_as.bits:
        return other
    return I32 if plain is INT else WIDE_INT


def meet(dtype, literal):
    """The type of an operation on a value of this type and a literal."""
    if dtype.is_plain or dtype is BOOL or (isinstance(literal, float) and not dtype.is_float):
        return promote(dtype, literal_type(literal))
    if dtype.holds(literal):
        return dtype
    if dtype.is_float:
        return F32 if F32.holds(literal) else F64
    return next((choice for choice in (I32, WIDE_INT) if choice.holds(literal) and choice.covers(dtype)), U64)


def mix(types, literals):
    if not types:
        return functools.reduce(promote, map(literal_type, literals))
    # A float is taken first, so integers that have no common type may each meet it.
    ordered = sorted(types, key=lambda dtype: (not dtype.is_float, dtype.is_plain))
    return functools.reduce(meet, literals, functools.reduce(promote, ordered))


def join_type(types, literals):
    """Where paths join, a plain number counts as at least i32 or f32, and so does an integer beside a half."""
    dtype = mix(types, literals)
    if dtype.bits < 32 and (literals or any(other.is_plain or other.is_float != dtype.is_float for other in types)):
        return F32 if dtype.is_float else I32
    return dtype
