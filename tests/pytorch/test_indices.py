"""The simplifier of addresses, against Python's own arithmetic."""

import itertools
import operator
import random

from wave_gpu.torch._compiler.expr import Axis, contiguous, flatten, unflatten, variable

OPERATORS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "//": operator.floordiv,
    "%": operator.mod,
    "min": min,
    "max": max,
}


def evaluate(index, values):
    if index.args:
        return OPERATORS[index.op](*(evaluate(each, values) for each in index.args))
    return values[index.tags] if index.op == "variable" else index.number


def test_simplifying_keeps_values_and_bounds():
    chooser = random.Random(0)
    points = list(itertools.product(range(12), range(8)))
    for _ in range(300):
        known = [(variable(Axis.ROW, 12), [a for a, _ in points]), (variable(Axis.DEPTH, 8), [b for _, b in points])]
        for _ in range(8):
            (x, xs), (y, ys), n = *chooser.choices(known, k=2), chooser.choice([1, 2, 3, 4, 6, 8, 12])
            known += chooser.choice(
                [
                    [(x * n + y, [a * n + b for a, b in zip(xs, ys, strict=True)])],
                    [(x - y - n, [a - b - n for a, b in zip(xs, ys, strict=True)])],
                    [(x // n, [a // n for a in xs]), (x % n, [a % n for a in xs])],
                    [(x // n % 4 * n + x % n, [a % (4 * n) for a in xs])],
                    [(x.within(n)[0], [min(max(a, 0), n - 1) for a in xs])],
                ]
            )
        index, expected = known[-1]
        assert [evaluate(index.detail, {Axis.ROW: a, Axis.DEPTH: b}) for a, b in points] == expected
        assert index.low <= min(expected) and max(expected) <= index.high


def test_an_address_survives_any_shape():
    address = variable(Axis.ROW, 12) * 10 + variable(Axis.DEPTH, 10)
    for shape in [(120,), (2, 6, 10), (12, 2, 5), (8, 15), (3, 1, 8, 5)]:
        assert flatten(unflatten(address, shape), contiguous(shape)) is address
