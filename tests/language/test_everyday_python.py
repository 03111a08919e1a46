"""Nested functions, lists, dictionaries and classes, beside the same function run by Python."""

import itertools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest

import wave_gpu as wg

WEIGHTS = {"near": 2, "far": 5}
STEPS = {0: (1, 2), 1: (3, 4), 2: (5, 6)}


@dataclass
class Tally:
    total: int = 0
    count: int = 0

    def add(self, x):
        self.total += x
        self.count += 1
        return self.count


@dataclass
class Doubled:
    x: int

    def __post_init__(self):
        self.x *= 2


class Money(NamedTuple):
    cents: int

    def __add__(self, other):
        return Money(self.cents + other.cents) if isinstance(other, Money) else NotImplemented

    def __radd__(self, other):
        return Money(self.cents + 100 * other)

    def __matmul__(self, other):
        return self.cents * other

    def __getitem__(self, k):
        return self.cents // 10**k % 10

    def __lt__(self, other):
        return self.cents % 3 < other.cents % 3

    def __call__(self, k):
        return self.cents - k


class Debt(Money):
    def __radd__(self, other):
        return Money(other.cents - self.cents)


@dataclass
class Grid:
    cells: list

    def __setitem__(self, k, x):
        self.cells[k % 2] = x

    def __len__(self):
        return 2

    def __iadd__(self, x):
        self.cells[0] += x
        return self


def scaler(k):
    return lambda x: x * k


def twice(f, x):
    return f(f(x))


def bump(items, k):
    if k % 2:
        items[0] += 1
        return
    items[k % 3] = k


def closures(n):
    def shifted(x, by=n):
        return x + offset + by

    offset, first = 1, 0
    for k in range(n):
        first += shifted(k)
        offset += k
    n = 0
    return first + shifted(1, by=2) + shifted(0) + scaler(offset)(3) + twice(lambda x: twice(scaler(2), x), offset)


def lists(n):
    squares = [k * k + n for k in range(6) if k != 2]
    pairs = [(a, b) for a in squares[:2] for b in (a, 1)]
    grown = []
    for k in range(3):
        grown.append(k + n)
    grown += [7, *squares]
    grown.extend(x + 1 for x in (1, 2))
    squares[n % 5] = -1
    squares[1:3] = [4]
    return sum(squares) + pairs[n % 4][1] + grown[n] + grown.pop() + len(grown) + max(squares) + (n in {1, 4})


def aliases(n):
    a = [1, 2, 3]
    b, copy, rows = a, a[:], [[0, 0]] * 2
    separate = [[0, 0] for _ in range(3)]
    for k in range(n):
        bump(b, k)
        separate[k % 3][k % 2] += k
    rows[0][1] = n
    for at, x in enumerate(a):
        a[(at + 1) % 3] += x
    return a[0] + 10 * b[1] + 100 * copy[0] + 1000 * rows[1][1] + sum(sum(row) * k for k, row in enumerate(separate))


def objects(n):
    tally = Tally() if n % 2 else Tally(5)
    seen = 0
    while tally.count < n:
        seen += n > 3 and tally.add(seen) > 2
        tally.add(1)
    grid = Grid([1, 2])
    grid[n] = 9
    grid += len(grid)
    return tally.total + 100 * seen + Doubled(n).x + (tally == Tally(1, 1)) + grid.cells[0] * grid.cells[1]


def remade_lists(n):
    row = [1, 0, 0, 0]
    for _ in range(n):
        above, row = row, [1, 0, 0, 0]
        for k in range(1, 4):
            row[k] = above[k] + above[k - 1]
    return row[2] + 100 * row[3]


def generators(n):
    total = sum(k * j for k in range(n) for j in range(k) if (k + j) % 2)
    a, b = (x * n for x in (1, 2))
    extremes = max(k * (5 - k) for k in range(n + 1)) - min(abs(k - 3) for k in range(n + 1))
    tests = any(10 // (4 - k) > 5 for k in range(n)) + 2 * all(k < 4 for k in range(n))
    return total + a * b + extremes + tests + math.prod(k + 1 for k in range(n))


def products(n):
    total = 0
    for i, j, k in itertools.product(range(n), (1, 5), range(2, 4)):
        total = total * 3 % 1001 + i * j - k
    for i, j in np.ndindex(3, n):
        total = total * 2 % 997 + i - j
    for at in itertools.product((-1, 1), repeat=3):
        total += at[0] * at[1] + at[2]
    return total


def dictionaries(n):
    local = {k: k * n for k in range(3)}
    found = WEIGHTS["far"] + STEPS[n % 3][1] + local.get(n, -7) + WEIGHTS.get("none", 1) + (n in STEPS) + len(local)
    for key, value in STEPS.items():
        found += key * value[0]
    return found + sum(WEIGHTS.values())


def operators(n):
    a = Money(n + 120)
    total = (a + a).cents + (2 + a).cents + (a + Debt(7)).cents + a @ 2 + a[1] + a(5)
    kinds = isinstance(n, int) + 2 * isinstance(n / 2, (str, float)) + 4 * isinstance(Debt(1), Money)
    return total + (a < Money(1)) + 2 * (a > Money(1)) + kinds + 8 * isinstance([], tuple)


@pytest.mark.parametrize(
    "function", [closures, lists, aliases, objects, remade_lists, generators, products, dictionaries, operators]
)
def test_as_in_python(device, function):
    @wg.kernel
    def run(out):
        out[wg.thread_id()] = function(wg.thread_id())

    out = np.zeros(9, np.int64)
    run(out)
    assert out.tolist() == [function(n) for n in range(9)]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (
            "a, b = [1], [2]\nc = a if n else b\nc[0] = 5\nout[0] = a[0]",
            "`a` may or may not be an object that was changed",
        ),
        ("a = []\nfor k in range(n):\n    a.append(k)\nout[0] = len(a)", "list of 0 on one path"),
        ("out[0] = len([k for k in range(n)])", "must be known at compile time"),
        ("a = [1]\na[0] = a", "cannot hold itself"),
        ("a = [1, 2]\nfor x in a:\n    a.append(x)", "changes the length of the list"),
        ("g = (k for k in range(3))", "keeping a generator"),
        ("out[0] = {'a': 1}['b']", "the dictionary has no key 'b'"),
        ("d = {1: 2}\nd[1] = 3", "dictionary in a kernel cannot be changed"),
        ("def f(x):\n    return f(x)\nf(1)", "calls itself"),
        ("out[[0, 1]] = 1", "an index cannot be a list"),
    ],
)
def test_what_cannot_be_right_is_refused(body, words):
    with pytest.raises(wg.CompileError, match=words):
        wg.compile("def k(out: i32[:], n: int):\n    " + body.replace("\n", "\n    "))


@pytest.mark.parametrize(
    "top", ["T = {1: 2}\nT[1] = 3", "T = [k for k in range(3)]\nT[1] = 3", "T = np.zeros(3)\nT[1] = 3"]
)
def test_a_constant_that_a_file_changes_is_refused(top):
    with pytest.raises(wg.CompileError, match="`T` is"):
        wg.compile(f"{top}\n@kernel\ndef k(out: i32[:]):\n    out[0] = T[1]")


def test_a_missing_key_and_an_empty_generator_fail_the_thread(device):
    @wg.kernel
    def look(out, n):
        out[0] = STEPS[n][0] + min(k for k in range(n))

    for n, words in ((3, "the dictionary has no key 3"), (0, "an empty sequence")):
        with pytest.raises(wg.KernelError, match=words):
            look(np.zeros(1, np.int32), n)


def test_a_method_reads_its_instances_arrays(device):
    class Field:
        def __init__(self):
            self.values = wg.array([1, 2, 3])

        def at(self, i):
            return self.values[i]

    class Solver:
        def __init__(self):
            self.old, self.new, self.source, self.rate = wg.zeros(3, wg.vec2), wg.zeros(3, wg.vec2), Field(), 2

        @wg.kernel
        def step(self, dt):
            i = wg.index()
            self.new[i] = self.old[i] * self.rate + self.source.at(i) * dt * self.old.shape[0]

    solver = Solver()
    for _ in range(2):
        solver.step(1.0)
        solver.old, solver.new, solver.source = solver.new, solver.old, Field()
    solver.step[1, 3](0.0)
    assert solver.new.x.tolist() == [18, 36, 54]
