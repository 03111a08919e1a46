"""Runs a kernel's source as plain Python on dual numbers. It shares nothing with the compiler."""

import builtins
import math
import re
from types import SimpleNamespace

import numpy as np


class Dual:
    """A value, its derivative along one direction, and the sum of the magnitudes that went into that."""

    def __init__(self, value, slope=0.0, scale=None):
        self.value, self.slope, self.scale = value, slope, abs(slope) if scale is None else scale

    def __add__(self, other):
        return chain(self.value + value(other), (1, self), (1, other))

    def __sub__(self, other):
        return chain(self.value - value(other), (1, self), (-1, other))

    def __mul__(self, other):
        return chain(self.value * value(other), (value(other), self), (self.value, other))

    def __truediv__(self, other):
        return chain(self.value / value(other), (1 / value(other), self), (-self.value / value(other) ** 2, other))

    def __mod__(self, other):
        return chain(self.value % value(other), (1, self), (-(self.value // value(other)), other))

    def __pow__(self, other):
        found, n = self.value ** value(other), value(other)
        of_exponent = found * math.log(self.value) if isinstance(other, Dual) else 0
        return chain(found, (n * self.value ** (n - 1), self), (of_exponent, other))

    __radd__, __rmul__ = __add__, __mul__

    def __rsub__(self, other):
        return Dual(other) - self

    def __rtruediv__(self, other):
        return Dual(other) / self

    def __rmod__(self, other):
        return Dual(other) % self

    def __rpow__(self, other):
        return Dual(other) ** self

    def __neg__(self):
        return self * -1

    def __abs__(self):
        return self * ((self.value > 0) - (self.value < 0))

    def __lt__(self, other):
        return self.value < value(other)

    def __gt__(self, other):
        return self.value > value(other)

    def __int__(self):
        return int(self.value)


def value(x):
    return x.value if isinstance(x, Dual) else x


def chain(found, *terms):
    terms = [(partial, x) for partial, x in terms if isinstance(x, Dual)]
    return Dual(found, sum(p * x.slope for p, x in terms), sum((abs(p) + 1e-3) * x.scale for p, x in terms))


def lifted(function, derivative):
    return lambda x: chain(function(value(x)), (derivative(value(x)), x))


def atan2(y, x):
    size = value(x) ** 2 + value(y) ** 2
    return chain(math.atan2(value(y), value(x)), (value(x) / size, y), (-value(y) / size, x))


def atomic_add(array, index, amount):
    array[index] += amount


FUNCTIONS = {
    "sin": lifted(math.sin, math.cos),
    "cos": lifted(math.cos, lambda x: -math.sin(x)),
    "tanh": lifted(math.tanh, lambda x: 1 - math.tanh(x) ** 2),
    "atan": lifted(math.atan, lambda x: 1 / (1 + x * x)),
    "exp": lifted(math.exp, math.exp),
    "log": lifted(math.log, lambda x: 1 / x),
    "sqrt": lifted(math.sqrt, lambda x: 0.5 * x**-0.5),
    "floor": lifted(math.floor, lambda x: 0),
    "stop_gradient": value,
    "atan2": atan2,
    "fma": lambda a, b, c: a * b + c,
    "fmax": builtins.max,
    "fmin": builtins.min,
    "atomic_add": atomic_add,
    "atomic_sub": lambda array, index, amount: atomic_add(array, index, -amount),
    "private": lambda length, dtype: [None] * length,
    "f64": None,
}


def shuffled(source):
    return lambda lane, values, operands: values[at] if 0 <= (at := source(lane, operands[lane])) < len(values) else 0.0


TOGETHER = {
    "barrier": lambda lane, values, operands: None,
    "wave_reduce_add": lambda lane, values, operands: sum(values),
    "workgroup_reduce_add": lambda lane, values, operands: sum(values),
    "wave_reduce_max": lambda lane, values, operands: max(values),
    "wave_prefix_sum": lambda lane, values, operands: sum(values[:lane], 0.0),
    "wave_shuffle": shuffled(lambda lane, operand: operand),
    "wave_shuffle_xor": shuffled(lambda lane, operand: lane ^ operand),
    "wave_shuffle_up": shuffled(lambda lane, operand: lane - operand),
    "wave_shuffle_down": shuffled(lambda lane, operand: lane + operand),
}
"""What all the threads do at once. Each is a whole statement, at which a thread waits as a generator."""


def launch(source, threads, *arguments):
    """Runs `kernel` as one workgroup, which is one wave."""
    source = re.sub(rf"wg\.({'|'.join(TOGETHER)})\((.*)\)$", r"yield ('\1', \2)", source, flags=re.M)
    code, shared, running = compile(source + "\n    yield ('end',)", "<dual>", "exec"), [None] * threads, []
    for thread in range(threads):
        scope = {"wg": SimpleNamespace(**FUNCTIONS, thread_id=thread.__int__, shared=lambda length, dtype: shared)}
        exec(code, scope)
        running.append(scope["kernel"](*arguments))
    requests = [(*next(each, ("end",)), None, None) for each in running]
    while (name := requests[0][0]) != "end":
        values, operands = ([request[part] for request in requests] for part in (1, 2))
        requests = [
            (*each.send(TOGETHER[name](lane, values, operands)), None, None) for lane, each in enumerate(running)
        ]


def duals(values, slopes):
    return np.frompyfunc(Dual, 2, 1)(values, slopes)
