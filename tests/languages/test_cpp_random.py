"""Random expressions and struct layouts agree with g++. `WAVE_CPP_SEEDS` sets how many batches of each are tried."""

import os
import random

import numpy as np
import pytest
from gcc import run_with_gcc

import wave_gpu as wg

SEEDS = range(int(os.environ.get("WAVE_CPP_SEEDS", "1")))
INTEGERS = ["bool", "char", "signed char", "unsigned char", "short", "unsigned short", "int", "unsigned"]
INTEGERS += ["long", "unsigned long", "long long", "unsigned long long"]
NUMBERS = [*INTEGERS, "float", "double"]
LITERALS = ["0", "1", "-3", "7u", "200", "0x80000000", "2147483647", "5L", "9ul", "1LL", "077777", "'a'", "true", "BIG"]
PRELUDE = "enum Wide { SMALL = 3, BIG = 0x90000000 };\n" + "".join(
    f"constexpr int type_of({name}) {{ return {number}; }}\n" for number, name in enumerate(NUMBERS)
)


def integer(rng, depth):
    """An expression of `v0` and its kind that C++ defines for all their values."""
    if depth == 0:
        return rng.choice([*LITERALS, *(f"v{i}" for i in range(len(INTEGERS)))])
    a, b, c = (integer(rng, rng.randrange(depth)) for _ in range(3))
    return rng.choice(
        [
            f"({a} {rng.choice(['+', '-', '*', '&', '|', '^'])} {b} {rng.choice(['+', '*', '&', '<', '=='])} {c})",
            f"({a} {rng.choice(['<', '<=', '>', '>=', '==', '!=', '&&', '||'])} {b})",
            f"({a} {rng.choice('/%')} (({b} & 63) + 1))",
            f"({a} {rng.choice(['<<', '>>'])} ({b} & 15))",
            f"({rng.choice('-+~!')} {a})",
            f"({a} ? {b} : {c})",
            f"(({rng.choice(INTEGERS)}){a})",
            f"({real(rng, a, b)} < {c})",
        ]
    )


def real(rng, a, b):
    """Nothing here is a product, which WAVE would fuse with a sum."""
    return f"(({rng.choice(['float', 'double'])}){a} {rng.choice('+-')} {b} / {rng.choice(['3.0f', '0.7', '5'])})"


def expressions(rng, count):
    """Statements that store each expression's type, its value at run time, and its value as a constant."""
    values = [rng.choice([0, 1, -1, 100, -128, 2**31, rng.getrandbits(63), -rng.getrandbits(20)]) for _ in INTEGERS]
    variables = [f"{name} v{i} = ({name})({values[i]}L + ZERO);" for i, name in enumerate(INTEGERS)]
    running, constant = "".join(variables).replace("ZERO", "zero"), "const " + "const ".join(variables)
    for position in range(count):
        text, name = integer(rng, 3), rng.choice(INTEGERS)
        if position % 4 == 0:
            text = f"[=] {{ {name} x = v6; x {rng.choice('+-*&|^')}= {text}; return x; }}()"
        cells = [f"out[{3 * position + k}]" for k in range(3)]
        stores = f"{{ {running} {cells[0]} = type_of(+{text}); {cells[1]} = {text}; }}"
        yield stores + f"{{ {constant.replace('ZERO', '0')} const auto folded = {text}; {cells[2]} = folded; }}"


def structs(rng, count):
    """Definitions, and for each the paths to its numbers."""
    paths = {name: [""] for name in NUMBERS}
    for number in range(count):
        is_union, members, own = rng.random() < 0.15, [], []
        for position in range(rng.randrange(1, 5)):
            kind, length = rng.choice([*NUMBERS, *paths][-20:]), rng.choice([0, 0, 0, 1, 3])
            wider = f"alignas({kind}) alignas({rng.choice([2, 8, 16])}) " if rng.random() < 0.1 else ""
            members.append(f"{wider}{kind} m{position}{f'[{length}]' * bool(length)};")
            own += [f".m{position}{f'[{length - 1}]' * bool(length)}{path}" for path in paths[kind][-2:]]
        head = f"{'union' if is_union else 'struct'} {'alignas(32) ' * (rng.random() < 0.1)}S{number}"
        # Deep nesting would only multiply the sizes.
        if all(path.count(".") < 3 for path in own):
            paths[f"S{number}"] = own
        yield f"{head} {{ {' '.join(members)} }};", own


def agree(definitions, statements, count, tmp_path):
    body = "(long long* out, int zero) {\n" + "\n".join(statements) + "}"
    main = f'int main() {{ static long long out[{count}]; k(out, 0); for (auto x : out) printf("%lld ", x); }}'
    expected = run_with_gcc(f"#include <cstdio>\n{definitions} void k{body} {main}", tmp_path).split()
    out = np.zeros(count, np.int64)
    wg.compile(f"{definitions} __global__ void k{body}", "cpp")["k"](out, 0, size=1)
    return out.tolist(), list(map(int, expected))


@pytest.mark.parametrize("seed", SEEDS)
def test_expressions(device, seed, tmp_path):
    statements = list(expressions(random.Random(seed), 100))
    ours, theirs = agree(PRELUDE, statements, 300, tmp_path)
    for position, statement in enumerate(statements):
        assert ours[3 * position :][:3] == theirs[3 * position :][:3], statement


@pytest.mark.parametrize("seed", SEEDS)
def test_layouts(device, seed, tmp_path):
    definitions, statements = "", []
    for number, (definition, paths) in enumerate(structs(random.Random(seed), 40)):
        definitions += definition + "\n"
        measures = [f"sizeof(S{number})", f"alignof(S{number})"]
        measures += [f"(char*)&((S{number}*)out)[1]{path} - (char*)out" for path in paths]
        statements += [f"out[{len(statements) + k}] = {measure};" for k, measure in enumerate(measures)]
    ours, theirs = agree(definitions, statements, len(statements), tmp_path)
    assert dict(zip(statements, ours, strict=True)) == dict(zip(statements, theirs, strict=True))
