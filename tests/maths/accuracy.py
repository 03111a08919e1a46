"""Inputs for each maths function, its exact values, and the error in units in the last place (ULP)."""

import math
import zlib
from fractions import Fraction

import mpmath as mp
import numpy as np

DTYPES = {"f32": np.float32, "f64": np.float64}


def exact_fmod(x, y):
    rest = abs(Fraction(float(x))) % abs(Fraction(float(y)))
    return mp.sign(x) * mp.mpf(rest.numerator) / rest.denominator


def bounded(function, limit):
    """mpmath is slow on arguments far past the point where the result overflows or settles."""
    return lambda x: function(max(min(x, mp.mpf(limit)), mp.mpf(-limit)))


def exact_pow(x, y):
    if x < 0 and y != mp.floor(y):
        return mp.nan
    sign = -1 if x < 0 and mp.fmod(y, 2) != 0 else 1
    return sign * bounded(mp.exp, 2000)(y * mp.log(abs(x)))


EXACT = {
    "exp": bounded(mp.exp, 2000),
    "exp2": bounded(lambda x: 2**x, 2000),
    "expm1": bounded(mp.expm1, 2000),
    "log": mp.log,
    "log2": lambda x: mp.log(x, 2),
    "log10": mp.log10,
    "log1p": mp.log1p,
    "sin": mp.sin,
    "cos": mp.cos,
    "tan": mp.tan,
    "asin": mp.asin,
    "acos": mp.acos,
    "atan": mp.atan,
    "atan2": mp.atan2,
    "sinh": bounded(mp.sinh, 2000),
    "cosh": bounded(mp.cosh, 2000),
    "tanh": bounded(mp.tanh, 2000),
    "asinh": mp.asinh,
    "acosh": mp.acosh,
    "atanh": mp.atanh,
    "erf": bounded(mp.erf, 30),
    "erfc": bounded(mp.erfc, 30),
    "pow": exact_pow,
    "hypot": mp.hypot,
    "cbrt": lambda x: mp.sign(x) * mp.cbrt(abs(x)),
    "fmod": exact_fmod,
}
BINARY = ("atan2", "pow", "hypot", "fmod")

# The floats nearest to a multiple of pi / 2, where reduction cancels the most.
HARDEST_ANGLES = {np.float32: math.ldexp(16367173, 72), np.float64: math.ldexp(6381956970095103, 797)}


def allowed_error(name):
    return {"pow": 4, "tan": 4, "fmod": 0}.get(name, 2)


def inputs(name, dtype, count):
    """Seeded, finite, non-zero arguments: equal shares from the whole format and from where errors gather."""
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    info = np.finfo(dtype)
    log_range = -math.log(info.smallest_subnormal)

    def uniform(low, high):
        return rng.uniform(low, high, count)

    def signed(sizes):
        return sizes * rng.choice([-1, 1], count)

    def anywhere():
        return signed(np.exp2(uniform(info.minexp - info.nmant, info.maxexp)))

    def small():
        return signed(np.exp2(uniform(-info.nmant - 3, 0)))

    with np.errstate(all="ignore"):
        if name == "pow":
            bases = [abs(anywhere()), uniform(0.5, 2), 1 + small(), uniform(0, 100)]
            shares = [(x, uniform(-log_range, log_range) / np.log(x.astype(dtype))) for x in bases]
            shares += [(uniform(-10, 10), np.rint(uniform(-40, 40))), (anywhere(), anywhere())]
        elif name in BINARY:
            x = anywhere()
            shares = [(anywhere(), anywhere()), (x, x * uniform(-4, 4)), (x, x * small())]
            shares += [(uniform(-2, 2), uniform(-2, 2)), (uniform(-1000, 1000), uniform(-7, 7))]
        else:
            columns = [anywhere(), small(), signed(1 + small()), uniform(-1, 1), uniform(-2, 2), uniform(-6, 6)]
            if name in ("sin", "cos", "tan"):
                turns = np.rint(np.exp2(uniform(0, 34)))
                columns += [uniform(-70000, 70000), signed(turns * (math.pi / 2)), signed(np.exp2(uniform(0, 64)))]
                columns[0][:2] = HARDEST_ANGLES[dtype], -HARDEST_ANGLES[dtype]
            elif name in ("exp", "exp2", "expm1", "sinh", "cosh"):
                unit = 1 if name == "exp2" else math.log(2)
                columns += [signed(uniform(info.maxexp - 5, info.maxexp + 3)) * unit, uniform(-40, 40)]
                columns += [uniform(-log_range, log_range) * 1.01 * unit / math.log(2)]
            else:
                columns += [uniform(-30, 30)]
            if name in ("log", "log2", "log10"):
                columns = [abs(column) for column in columns]
            elif name == "acosh":
                columns = [1 + abs(column) for column in columns]
            shares = [(column,) for column in columns]
        table = np.stack([np.stack(share) for share in shares], axis=-1).astype(dtype)
    table = table.reshape(len(table), -1)
    table = table[:, (np.isfinite(table) & (table != 0)).all(axis=0)]
    return [row[:count].copy() for row in table]


def ulp_error(result, exact, dtype):
    """The distance in units of the spacing of floats at `exact`. Infinity stands just past the largest float."""
    info = np.finfo(dtype)
    if isinstance(exact, mp.mpc) or mp.isnan(exact):
        return 0.0 if math.isnan(result) else math.inf
    if math.isnan(result):
        return math.inf
    past_largest = mp.ldexp(1, info.maxexp)
    result, exact = (max(min(mp.mpf(value), past_largest), -past_largest) for value in (result, exact))
    exponent = min(max(mp.frexp(exact)[1] - 1, info.minexp), info.maxexp - 1) if exact else info.minexp
    return float(mp.ldexp(abs(result - exact), info.nmant - exponent))


def worst_error(name, arguments, results):
    """The greatest error against mpmath, and the arguments that give it."""
    rows = zip(results.tolist(), zip(*(column.tolist() for column in arguments), strict=True), strict=True)
    with mp.workprec(100):
        return max((ulp_error(result, EXACT[name](*map(mp.mpf, row)), results.dtype), row) for result, row in rows)
