"""The instructions that are functions of their operands: one thread for each row of operands."""

import itertools
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import product
from typing import Any

import mpmath
import numpy as np

from .case import Case, float_type, noise, spell
from .numbers import FLOAT8, FORMATS, bits_of, fused, greater, integer_edges, lesser, near_subnormal, pattern, value_of

F32 = FORMATS["f32"]
RELATIONS = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}


@dataclass
class Pure:
    """An instruction, the types of its result and operands, and its meaning on values of those types."""

    mnemonic: str
    types: str
    meaning: Callable[..., Any]
    fields: dict[str, Any] = field(default_factory=dict)


def table(name: str, description: str, dtype: str, rows: Sequence[Sequence[int]], ops: Sequence[Pure]) -> Case:
    """Applies each instruction to each row. A predicate operand is the low bit of its column."""
    case = Case(name, description)
    run = case.run(len(rows))
    case.emit("global_id r0, 0\nmov_imm r4, 1")
    columns = list(zip(*rows, strict=True))
    for at, column in enumerate(columns):
        case.declare(f".param {'bcde'[at]}, {dtype}[:]")
        case.emit(f"load r{10 + 2 * at}, {'bcde'[at]}, r0")
        run.give(**{"bcde"[at]: column})
    for op in ops:
        result, *types = op.types.split()
        operands = [f"p{at + 1}" if kind == "bool" else f"r{10 + 2 * at}" for at, kind in enumerate(types)]
        for at in (at for at, kind in enumerate(types) if kind == "bool"):
            case.emit(f"and r5, r{10 + 2 * at}, r4\nicmp_eq p{at + 1}, r5, r4")
        target = "p0" if result == "bool" else "r20"
        case.emit(f"{op.mnemonic} {target}, {', '.join(operands)}")
        values = []
        for row in rows:
            arguments = [
                bits & 1 if kind == "bool" else value_of(bits, kind) for bits, kind in zip(row, types, strict=False)
            ]
            values.append(pattern(op.meaning(*arguments), result))
        fields = {"float": float_type(result), **op.fields}
        met = [zip((value, *row), (result, *types), strict=False) for value, row in zip(values, rows, strict=True)]
        if fields["float"] == "bf16" and result == "u32":
            met = [[(bits >> shift, "bf16") for bits, _ in row for shift in (0, 16)] for row in met]
        fields["subnormal"] = spell(at for at, row in enumerate(met) if any(near_subnormal(*each) for each in row))
        run.expect(op.mnemonic, *case.keep(target, len(rows), result), values, **fields)
    return case


def pairs(edges: Sequence[int], more_columns: int) -> list[tuple[int, ...]]:
    """Every pair of values, with further columns drawn from the same values."""
    drawn = [[edges[at % len(edges)] for at in noise(seed, len(edges) ** 2)] for seed in range(more_columns)]
    return [(*pair, *rest) for pair, *rest in zip(product(edges, edges), *drawn, strict=True)]


def quotient(b: int, c: int) -> int:
    return int(Fraction(b, c)) if c else 0


def remainder(b: int, c: int) -> int:
    return b - quotient(b, c) * c if c else 0


def insert_field(base: int, value: int, offset: int, width: int) -> int:
    for bit in range(width % 32):
        base = base & ~(1 << offset % 32 + bit) | (value >> bit & 1) << offset % 32 + bit
    return base


def integer_operations(bits: int) -> list[Pure]:
    """What both widths have, under each one's mnemonics."""
    s, u = f"i{bits}", f"u{bits}"
    i, un, wide = ("i", "u", "") if bits == 32 else ("l", "ul", "l")
    ops = [Pure(i + name, f"{u} {u} {u}", getattr(operator, name)) for name in ("add", "sub", "mul")]
    ops.append(Pure(f"{i}mul_hi", f"{u} {u} {u}", lambda b, c: b * c >> bits))
    for prefix, kind in ((i, s), (un, u)):
        named = {"div": quotient, "mod": remainder, "min": min, "max": max}
        ops += [Pure(prefix + name, f"{kind} {kind} {kind}", meaning) for name, meaning in named.items()]
        for name, relation in RELATIONS.items():
            if prefix != "ul" or name not in ("eq", "ne"):
                ops.append(Pure(f"{prefix}cmp_{name}", f"bool {kind} {kind}", relation))
    return [
        *ops,
        *(Pure(wide + name, f"{u} {u} {u}", getattr(operator, f"__{name}__")) for name in ("and", "or", "xor")),
        Pure(f"{wide}shl", f"{u} {u} u32", lambda b, c: b << c % bits),
        Pure(f"{wide}shr", f"{u} {u} u32", lambda b, c: b >> c % bits),
        Pure(f"{wide}sar", f"{s} {s} u32", lambda b, c: b >> c % bits),
        Pure("select" if bits == 32 else "select64", f"{u} bool {u} {u}", lambda b, c, d: c if b else d),
    ]


def integer_cases() -> Iterator[Case]:
    only_32 = [
        Pure("imad", "u32 u32 u32 u32", lambda b, c, d: b * c + d),
        Pure("iclamp", "i32 i32 i32 i32", lambda b, c, d: min(max(b, c), d)),
        Pure("smul_hi", "i32 i32 i32", lambda b, c: b * c >> 32),
        Pure("bfe", "u32 u32 u32 u32", lambda b, c, d: (b >> c % 32) % 2 ** (d % 32)),
        Pure("bfi", "u32 u32 u32 u32 u32", insert_field),
        *(Pure(f"p{name}", "bool bool bool", getattr(operator, f"__{name}__")) for name in ("and", "or", "xor")),
        Pure("pnot", "bool bool", operator.not_),
        Pure("pmov", "bool bool", bool),
    ]
    for bits, extra in ((32, only_32), (64, [])):
        rows, ops = pairs(integer_edges(bits), 2 if extra else 1), integer_operations(bits) + extra
        yield table(f"integer_{bits}", f"Operations on pairs of {bits}-bit integers.", f"u{bits}", rows, ops)

    # Halfway between two floats, and one to each side, for both float widths.
    ties = [2**top + odd * 2 ** (top - digits) + step
            for top, digits in ((24, 24), (30, 24), (31, 24), (53, 53), (62, 24), (63, 24), (63, 53))
            for odd in (1, 3) for step in (-1, 0, 1)]  # fmt: skip
    values = [*integer_edges(64), *integer_edges(32), *ties, *(-tie % 2**64 for tie in ties[::4])]
    ops = [
        Pure("bitfind", "u32 u32", lambda b: 32 - b.bit_length() if b else -1),
        Pure("bitrev", "u32 u32", lambda b: int(f"{b:032b}"[::-1], 2)),
        Pure("cvt_i64_i32", "i64 i32", int),
        Pure("cvt_i64_u32", "i64 u32", int),
    ]
    for bits, i, wide, suffix in ((32, "i", "", ""), (64, "l", "l", "64")):
        s, u = f"i{bits}", f"u{bits}"
        ops += [
            Pure(f"{i}neg", f"{s} {s}", operator.neg),
            Pure(f"{i}abs", f"{s} {s}", abs),
            Pure(f"{wide}not", f"{u} {u}", operator.invert),
            Pure(f"{wide}bitcount", f"u32 {u}", int.bit_count),
            Pure(f"{wide}clz", f"u32 {u}", lambda b, bits=bits: bits - b.bit_length()),
            Pure(f"mov{suffix}", f"{u} {u}", int),
        ]
    from_integers = {
        to: [Pure(f"cvt_{to}_{kind}", f"{to} {kind}", Fraction) for kind in ("i32", "u32", "i64", "u64")]
        for to in ("f32", "f64")
    }
    rows = [(value,) for value in values]
    yield table("integer_unary", "Operations on one integer.", "u64", rows, ops + from_integers["f32"])
    yield table("integer_to_f64", "Integers converted to f64.", "u64", rows, from_integers["f64"])


def divide(b: float, c: float) -> float:
    return float(np.float64(b) / np.float64(c))


def root(b: float) -> float:
    return float(np.sqrt(b))


def saturate(dtype: str) -> Callable[[float], int]:
    bits = bits_of(dtype)
    low, high = (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) if dtype[0] == "i" else (0, 2**bits - 1)
    return lambda b: 0 if math.isnan(b) else int(min(max(b, low), high))


def ordinary(dtype: str, seed: int, count: int) -> list[int]:
    """Values of either sign from 1/4 to 4, with every fraction bit in use."""
    form = FORMATS[dtype]
    magnitudes = noise(seed, count, form.fraction_bits + 2)
    return [form.encode(0.25) + bits + (form.sign if at % 3 == seed % 3 else 0) for at, bits in enumerate(magnitudes)]


def float_rows(dtype: str) -> list[tuple[int, ...]]:
    form = FORMATS[dtype]
    b, c, d = (ordinary(dtype, seed, 12) for seed in range(3))
    # Only a fused product leaves anything when its own rounded value is taken away.
    cancelling = [(x, y, form.encode(-form.decode(x) * form.decode(y))) for x, y in zip(c, d, strict=True)]
    largest = form.infinity - 1
    overflowing = (largest, form.encode(2.0), largest | form.sign)
    return [*pairs(form.edges(), 1), *zip(b, c, d, strict=True), *cancelling, overflowing]


def float_cases() -> Iterator[Case]:
    # One operation in f64 and a rounding to f32 give the correctly rounded f32: 53 is over twice 24, plus 2.
    for t, f in (("f32", "f"), ("f64", "d")):
        form = FORMATS[t]
        named = {"add": operator.add, "sub": operator.sub, "mul": operator.mul, "div": divide}
        ops = [Pure(f + name, f"{t} {t} {t}", op) for name, op in (named | {"min": lesser, "max": greater}).items()]
        ops += [Pure(f"{f}cmp_{name}", f"bool {t} {t}", relation) for name, relation in RELATIONS.items()]
        ops += [
            Pure(f"{f}ma", f"{t} {t} {t} {t}", fused),
            Pure(f"{f}cmp_ord", f"bool {t} {t}", lambda b, c: not (math.isnan(b) or math.isnan(c))),
            Pure(f"{f}cmp_unord", f"bool {t} {t}", lambda b, c: math.isnan(b) or math.isnan(c)),
        ]
        if t == "f32":
            ops.append(Pure("fclamp", "f32 f32 f32 f32", lambda b, c, d: lesser(greater(b, c), d)))
        yield table(f"{t}_pairs", f"Operations on two or three {t} values.", t, float_rows(t), ops)

        halves = [0.5, 1.5, 2.5, 2.0 ** (form.fraction_bits - 1) + 0.5, 2.0**31, 2.0**32, 2.0**63, 2.0**64]
        narrower = [FORMATS[name] for name in (("f16", "bf16") if t == "f32" else ("f32",))]
        for narrow in narrower:
            for below in (0, 1, narrow.encode(1.0), narrow.encode(1.0) + 1):
                halves.append((narrow.decode(below) + narrow.decode(below + 1)) / 2)
            halves.append(1.5 * narrow.decode(narrow.infinity - 1) - 0.5 * narrow.decode(narrow.infinity - 2))
        near = [form.encode(value) + step for value in halves for step in (-1, 0, 1)]
        values = [*form.edges(), *near, *(bits | form.sign for bits in near[:24]), *ordinary(t, 4, 12)]
        named = {"neg": np.negative, "abs": np.abs, "sqrt": np.sqrt, "floor": np.floor, "ceil": np.ceil}
        named |= {"round": np.rint, "trunc": np.trunc}
        ops = [Pure(f + name, f"{t} {t}", lambda b, op=op: float(op(b))) for name, op in named.items()]
        ops += [Pure(f"cvt_{to}_{t}", f"{to} {t}", saturate(to)) for to in ("i32", "u32", "i64", "u64")]
        if t == "f32":
            ops += [
                Pure("frsqrt", "f32 f32", lambda b: divide(1, F32.round(root(b)))),
                Pure("frcp", "f32 f32", lambda b: divide(1, b)),
                Pure("ffract", "f32 f32", lambda b: b - float(np.floor(b))),
                Pure("fsat", "f32 f32", lambda b: b if math.isnan(b) else lesser(greater(b, 0.0), 1.0)),
                Pure("cvt_f16_f32", "f16 f32", float),
                Pure("cvt_bf16_f32", "u32 u32", lambda b: b >> 16, {"float": "bf16"}),
                Pure("cvt_bf16_f32_rn", "bf16 f32", float),
            ]
        else:
            ops.append(Pure("cvt_f32_f64", "f32 f64", float))
        yield table(f"{t}_unary", f"Operations on one {t} value.", t, [(value,) for value in values], ops)
    rows = [(value,) for value in [*F32.edges(), *ordinary("f32", 5, 4)]]
    yield table("f32_to_f64", "Widening to f64.", "f32", rows, [Pure("cvt_f64_f32", "f64 f32", float)])


def half_cases() -> Iterator[Case]:
    for t, prefix in (("f16", "h"), ("bf16", "b")):
        form = FORMATS[t]

        def on_halves(op: Callable[..., Any], shifts: Sequence[int], t: str = t) -> Callable[..., int]:
            def half(*words: int) -> int:
                wide = F32.encode(op(*(FORMATS[t].decode(word % 2**16) for word in words)))
                return FORMATS[t].encode(F32.decode(wide)) if t == "f16" else wide >> 16

            return lambda *words: sum(half(*(word >> shift for word in words)) << shift for shift in shifts)

        # As f16, the last row's product is a tie that its addend breaks only without the rounding to f32.
        low = [*float_rows(t), (0x4401, 0x3E00, 0x8001)]
        rows = [[x | y << 16 for x, y in zip(*both, strict=True)] for both in zip(low, low[::-1], strict=True)]
        ops = [Pure(f"cvt_f32_{t}", "f32 u16", form.decode)]
        for name, op in {"add": operator.add, "sub": operator.sub, "mul": operator.mul, "ma": fused}.items():
            types = "u32 u32 u32 u32" if name == "ma" else "u32 u32 u32"
            ops.append(Pure(prefix + name, types, on_halves(op, [0]), {"float": t}))
            if name != "sub":
                ops.append(Pure(f"{prefix}{name}2", types, on_halves(op, [0, 16]), {"float": t}))
        yield table(f"{t}_pairs", f"Operations on {t} values, alone and two to a register.", "u32", rows, ops)


def float8_cases() -> Iterator[Case]:
    ops = [Pure(f"cvt_f32_{t}", "f32 u8", FORMATS[t].decode) for t in FLOAT8]
    rows = [(bits | excess << 8,) for bits, excess in enumerate(noise(8, 256, 24))]
    yield table("f8_to_f32", "Every value of each 8-bit float.", "u32", rows, ops)
    for t in FLOAT8:
        form = FORMATS[t]
        values = [form.decode(bits) for bits in range(form.infinity)]
        values.append(2 * values[-1] - values[-2])
        ties = [F32.encode((low + high) / 2) for low, high in itertools.pairwise(values)]
        # Each tie, and by turns the float above it and the negative of the one below.
        near = [tie + 1 if at % 4 < 2 else F32.sign | tie - 1 for at, tie in enumerate(ties)]
        edges = [*F32.edges(), ties[-1] - 1, ties[-1] + 1]
        rows = [(bits,) for bits in [*ties[:40], *ties[-40:], *near, *edges]]
        yield table(f"f32_to_{t}", f"Rounding to {t}.", "f32", rows, [Pure(f"cvt_{t}_f32", f"{t} f32", float)])


def precisely(function: Callable[..., Any], special: Callable[..., Any]) -> Callable[[float], float]:
    """By mpmath, except where IEEE rules give a zero, an infinity or a NaN."""

    def value(b: float) -> float:
        rough = float(special(b))
        if not math.isfinite(b) or not math.isfinite(rough) or rough == 0:
            return rough
        with mpmath.workprec(300):
            return float(function(mpmath.mpf(b)))

    return value


def function_cases() -> Iterator[Case]:
    functions = {
        "sin": precisely(mpmath.sin, np.sin),
        "cos": precisely(mpmath.cos, np.cos),
        "exp2": precisely(lambda x: 2**x, np.exp2),
        "log2": precisely(lambda x: mpmath.log(x, 2), np.log2),
    }
    hard = [math.pi, math.pi / 2, -100 * math.pi, 1e4, 1e9, 7.729179e28, 127.99, 128.0, -126.5, -149.0, -151.0, 0.999]
    values = [*F32.edges(), *map(F32.encode, hard), *ordinary("f32", 6, 24)]
    ops = [Pure(f"f{name}", "f32 f32", function, {"ulps": 2}) for name, function in functions.items()]
    yield table("f32_routines", "The standard routines, against mpmath.", "f32", [(value,) for value in values], ops)

    functions |= {"sqrt": root, "rsqrt": lambda b: 1 / root(b), "tanh": precisely(mpmath.tanh, np.tanh)}
    ops = [Pure(f"fast_{name}", "f32 f32", function, {"tolerance": 1e-3}) for name, function in functions.items()]
    ops.append(Pure("fast_div", "f32 f32 f32", divide, {"tolerance": 1e-3}))
    rows = [(b % F32.sign, c) for b, c in zip(ordinary("f32", 7, 24), ordinary("f32", 8, 24), strict=True)]
    yield table("f32_fast", "The approximate instructions, on ordinary values.", "f32", rows, ops)


def cases() -> Iterator[Case]:
    yield from integer_cases()
    yield from float_cases()
    yield from half_cases()
    yield from float8_cases()
    yield from function_cases()
