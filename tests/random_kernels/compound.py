"""Random kernels on vectors, matrices, complex numbers, lists, structs and records, checked against plain Python.

Every number is a small whole one, so no order of sums and no fusing can change a bit.
"""

import itertools
import random
import types

import numpy as np
from compare import Mismatch, backends, define
from number_types import Unspecified

import wave_gpu as wg

THREADS = 21
RECORD = np.dtype([("position", "f8", 3), ("mass", "f8"), ("phase", "c16")], align=True)
HEAD = """\
import dataclasses
import numpy as np

@dataclasses.dataclass
class Body:
    position: object
    mass: float

    def moment(self, about):
        return np.cross(self.position - about, about) * self.mass

    def grow(self, by):
        self.mass = (self.mass + by) % 5

def kernel(numbers, rows, squares, phases, records, out):
    t = wg.thread_id()
    s0, s1, z0, z1 = numbers[t, 0], numbers[t, 1], phases[t], phases[t] * 1j
    v0, v1, m0, m1 = rows[t].copy(), np.array([s0, s1, 2.0]), squares[t].copy(), np.eye(3)
    l0, b0 = [s0, s1, s0 - s1], Body(v0 + v1, s1)
"""
TAIL = """\
    out[t, 0], out[t, 1], out[t, 2], out[t, 3] = v0, v1, np.array(l0), b0.position
    out[t, 4], out[t, 5] = np.array([s0, s1, b0.mass]), np.array([z0.real, z0.imag, (z1 * (1 + 2j)).real])
    for k in range(3):
        out[t, 6 + k], out[t, 9 + k] = m0[k], m1[k]
"""
# For each kind: its variables and other leaves, and then the forms that have parts. A capital stands for a part.
FORMS = {
    "I": ("0; 1; 2; t % 3; (t + 1) % 3; -1", "0"),
    "S": (
        "s0; s1; 2.0; b0.mass; numbers[t, {I}]; records[t]['mass']; l0[{I}]",
        "({S} + {S}); ({S} * {S}); {V}[{I}]; {M}[{I}, {I}]; ({V} @ {V}); np.dot({V}, {V}); {V}.sum(); {M}.max(); "
        "np.trace({M}); {Z}.real; {Z}.imag; sum(x * {S} for x in l0); max(l0); (lambda x: x - s0)({S}); "
        "({S} if {C} else {S})",
    ),
    "V": (
        "v0; v1; rows[t]; b0.position; records[t]['position']",
        "({V} + {V}); ({V} * {V}); ({S} - {V}); (-{V}); ({M} @ {V}); ({V} @ {M}); np.cross({V}, {V}); {M}[{I}]; "
        "{M}[:, {I}]; {V}[::-1]; abs({V}); np.maximum({V}, {S}); np.array([{S}, {S}, {S}]); b0.moment({V}); "
        "np.array([x + {S} for x in l0]); np.where({V} > {S}, {V}, {V}); np.diag({M})",
    ),
    "M": ("m0; m1; squares[t]", "({M} + {M}); ({M} @ {M}); ({M} * {S}); {M}.T; np.outer({V}, {V}); np.diag({V})"),
    "Z": (
        "z0; z1; phases[t]; records[t]['phase']; (1 - 2j)",
        "({Z} + {Z}); ({Z} * {Z}); ({S} - {Z}); complex({S}, {S}); {Z}.conjugate(); ({Z} if {C} else {Z})",
    ),
    "C": ("t % 2 == 0; s0 > s1", "{S} < {S}; any({V} > {S}); ({V} == {V}).all(); {Z} == {Z}"),
}
STATEMENTS = """s{n} = {S} % 7; v{n} = {V} % 7; m{n} = {M} % 7; z{n} = wrap({Z}); l0[{I}] = {S} % 7; v{n}[{I}] = {S} % 7
    m{n}[{I}, {I}] = {S} % 7; m{n}[{I}] = {V} % 7; m{n}[:, {I}] = {V} % 7; v{n} += {V} % 3; v{n} %= 5; v0, v1 = v1, v0
    rows[t] = {V} % 7; rows[t] -= {V} % 3; squares[t] = {M} % 7; squares[t, {I}] = {V} % 7; phases[t] = wrap({Z})
    b0.position = {V} % 7; b0.position[{I}] = {S} % 7; b0.grow({S}); b0 = Body({V} % 7, {S} % 7)
    records[t]['mass'] = {S} % 7; records[t]['position'] = {V} % 7; records[t]['phase'] = wrap({Z})
    l0 = [x % 7 for x in {V}]; s0, s1, _ = {V} % 7"""


class Writer(dict):
    """Fills each field of a form with a new expression."""

    def __init__(self, rng, depth=3):
        self.rng, self.depth = rng, depth

    def __missing__(self, kind):
        if kind == "n":
            return self.rng.randrange(2)
        forms = FORMS[kind][kind != "I" and self.depth > 0 and self.rng.random() < 0.7]
        return self.rng.choice(forms.split("; ")).format_map(Writer(self.rng, self.depth - 1))

    def block(self, levels):
        lines = []
        for _ in range(self.rng.randint(1, 3 + 2 * levels)):
            if levels and self.rng.random() < 0.25:
                heads = self.rng.choice([["if {C}:"], ["if {C}:", "else:"], ["for _ in range(t % 3):"]])
                for head in heads:
                    lines += [head.format_map(self), *(f"    {line}" for line in self.block(levels - 1))]
            else:
                lines.append(self.rng.choice(STATEMENTS.replace("\n    ", "; ").split("; ")).format_map(self))
        return lines


def compound_kernels(seed):
    """An endless stream."""
    for number in itertools.count():
        body = "".join(f"    {line}\n" for line in Writer(random.Random(f"{seed}.{number}")).block(2))
        yield f"{HEAD}{body}{TAIL}\ndef wrap(z):\n    return complex(z.real % 7, z.imag % 7)\n"


def first_arrays():
    def whole(*shape):
        return rng.integers(-3, 4, (THREADS, *shape)).astype(float)

    rng, records = np.random.default_rng(0), np.zeros(THREADS, RECORD)
    records["position"], records["mass"], records["phase"] = whole(3), whole(), whole(2) @ [1, 1j]
    return [whole(3), whole(3), whole(3, 3), whole(2) @ [1, 1j], records, whole(12, 3)]


def check_compounds(source):
    expected, function = first_arrays(), define(source)
    for thread in range(THREADS):
        function.__globals__["wg"] = types.SimpleNamespace(thread_id=lambda thread=thread: thread)
        function(*expected)
    for backend, level in itertools.product(backends(), (0, 2)):
        actual = first_arrays()
        try:
            with wg.device(backend=backend):
                wg.kernel(opt_level=level)(define(source))(*actual, size=THREADS)
        except wg.CompileError as error:
            raise Unspecified(error.problem) from error
        for at, (ours, theirs) in enumerate(zip(actual, expected, strict=True)):
            if len(wrong := np.argwhere(ours != theirs)):
                place = tuple(wrong[0].tolist())
                raise Mismatch(
                    f"{backend} at level {level}: argument {at} has {ours[place]} at {place}, not {theirs[place]}"
                )
