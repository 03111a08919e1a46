"""Random tile programs against NumPy. Their values are small integers, so every order of summation is exact.

`python tests/tiles/test_random_tile_programs.py FIRST COUNT` runs more of them on the current device.
"""

import inspect
import random
import sys
from typing import NamedTuple

import numpy as np
import pytest

import wave_gpu as wg
import wave_gpu.lang as wl

SYMBOLS = {name: wl.Symbol(name) for name in "BMNKE"}
TYPES = {"f16": np.float16, "f32": np.float32, "i8": np.int8}
BYTES = ["f8e4m3fn", "i8", "f8e5m2"]


class Named(NamedTuple):
    """A value in either world, with its dimensions and a bound on its magnitude."""

    data: object
    dims: str
    bound: int


class InNumpy:
    def __init__(self, arrays):
        self.arrays = arrays

    def meet(self, value, dims):
        ordered = np.einsum(f"{value.dims}->{''.join(d for d in dims if d in value.dims)}", value.data)
        return np.expand_dims(ordered, [at for at, dim in enumerate(dims) if dim not in value.dims])

    def read(self, at):
        return self.arrays[at].astype(np.float64)

    def widen(self, data):
        return data

    def narrow(self, data, dtype):
        return data

    def binary(self, name, a, b, dims):
        return getattr(np, name)(self.meet(a, dims), self.meet(b, dims))

    def clip(self, data):
        return np.clip(data, -3, 3)

    def reduce(self, name, value, dim):
        function = np.maximum.accumulate if name == "scan" else getattr(np, name)
        return function(value.data, value.dims.index(dim))

    def mma(self, a, b, c, dims):
        product = np.einsum(f"{a.dims},{b.dims}->{dims}", a.data, b.data, optimize=True)
        return product if c is None else product + c

    def iterate(self, dims, step):
        return step(None)

    def gate(self, is_open, then, otherwise):
        return then() if is_open else otherwise

    def write(self, value, at, dims):
        self.arrays[at][...] = self.meet(value, dims)


class InTiles:
    def __init__(self, arrays):
        self.arrays = arrays

    def zeros(self, dims):
        return wl.Register[(*(SYMBOLS[dim] for dim in dims), wl.f32)](0)

    def read(self, at):
        return wl.read(self.arrays[at])

    def widen(self, data):
        return wl.cast(data, wl.f32)

    def narrow(self, data, dtype):
        return wl.cast(data, getattr(wl, dtype))

    def binary(self, name, a, b, dims):
        a, b = (wl.broadcast(each.data, [SYMBOLS[dim] for dim in dims]) for each in (a, b))
        return a + b if name == "add" else a * b if name == "multiply" else wl.maximum(a, b)

    def clip(self, data):
        return wl.minimum(wl.maximum(data, -3), 3)

    def reduce(self, name, value, dim):
        if name == "scan":
            return wl.scan(wl.maximum, value.data, dim=SYMBOLS[dim])
        return getattr(wl, name)(value.data, dim=SYMBOLS[dim])

    def mma(self, a, b, c, dims):
        total = self.zeros(dims) if c is None else c
        return wl.scaled_mma(a.data, 1, b.data, 1, total) if a.data.dtype is wl.i8 else wl.mma(a.data, b.data, total)

    def iterate(self, dims, step):
        return wl.iterate(SYMBOLS["K"], [self.zeros(dims)])(step)

    def gate(self, is_open, then, otherwise):
        return wl.conditional(wl.scalar(int(is_open), wl.i32) * SYMBOLS["M"] > 0, else_return=[otherwise])(then)

    def write(self, value, at, dims):
        wl.write(wl.broadcast(value.data, [SYMBOLS[dim] for dim in dims]), self.arrays[at])


class Nowhere:
    """Computes nothing, so that a program can list its arrays."""

    def iterate(self, dims, step):
        step(None)

    def gate(self, is_open, then, otherwise):
        then()

    def __getattr__(self, name):
        return lambda *arguments: None


class Program:
    """Makes the same choices in every world. B and M are split, K is iterated, E is whole and N is split or whole."""

    def __init__(self, seed, world):
        self.random, self.world, self.arrays = random.Random(seed), world, []
        choice = self.random.choice
        lengths = choice([(16, 64, 128), (8, 24, 72, 136), (1, 3, 17, 40, 65)])
        self.sizes = {"B": choice([1, 3]), "E": choice(lengths[:3])} | {dim: choice(lengths) for dim in "MNK"}
        self.sizes["K"] *= choice([1, 1, 5])
        self.batch, self.whole, self.dtype = choice(["", "B"]), choice(["E", "EN"]), choice(["f16", "f16", "f32"])
        self.dtype = BYTES[seed // 4 % 3] if seed % 4 == 3 else self.dtype
        self.outputs, self.is_in_loop = [], False
        result = self.value(self.batch + "MN", 3)
        self.write(result)
        if "N" in self.whole and self.random.random() < 0.5:
            self.write(self.reduced(result, "N", "max"))

    def array(self, dims, dtype):
        self.arrays.append(
            ("".join(self.random.sample(dims, len(dims))) if self.random.random() < 0.5 else dims, dtype)
        )
        return len(self.arrays) - 1

    def write(self, value):
        at = self.array(value.dims, "f16" if value.bound <= 2048 else "f32")
        self.outputs.append(at)
        self.world.write(value._replace(data=self.world.narrow(value.data, self.arrays[at][1])), at, self.arrays[at][0])

    def read(self, dims, dtype):
        at = self.array(dims, dtype)
        return Named(self.world.read(at), self.arrays[at][0], 2)

    def small(self, value):
        return value if value.bound <= 8 else Named(self.world.clip(value.data), value.dims, 3)

    def reduced(self, value, dim, name):
        bound = value.bound * (self.sizes[dim] if name == "sum" else 1)
        return Named(self.world.reduce(name, value, dim), value.dims.replace(dim, ""), bound)

    def operand(self, dims, depth):
        if depth <= 0 or self.random.random() < 0.6:
            return self.read(dims, self.dtype)
        value = self.small(self.value(dims, depth))
        return value._replace(data=self.world.narrow(value.data, self.dtype))

    def product(self, dims, along, depth, before=None):
        a, b = self.operand(dims[:-1] + along, depth), self.operand(dims[:-2] + dims[-1] + along, depth - 1)
        return Named(self.world.mma(a, b, before, dims), dims, a.bound * b.bound * self.sizes[along])

    def value(self, dims, depth):
        """A value with these dimensions, in any order."""
        choice, world, is_matrix = self.random.choice, self.world, len(dims.replace("B", "")) == 2
        kinds = ["binary", "binary", "gate", *(["scan"] if set(dims) & set(self.whole) else [])]
        kinds += ["loop"] * 4 * (is_matrix and "K" not in dims and not self.is_in_loop)
        kinds += (["product"] * 3 if is_matrix else ["reduce"] * 3) * ("E" not in dims)
        kind = choice(kinds) if depth > 0 else "read"
        if kind == "binary":
            name, fewer = choice(["add", "multiply", "maximum"]), dims.replace(choice(dims + "?"), "") or dims
            a, b = self.value(dims, depth - 1), self.small(self.value(fewer if fewer != "B" else dims, depth - 1))
            a = self.small(a) if a.bound > 1 << 16 else a
            return Named(world.binary(name, a, b, dims), dims, max(a.bound * b.bound, a.bound + b.bound))
        if kind == "gate":
            a, is_open = self.small(self.value(dims, depth - 1)), choice([False, True])
            same = Named(world.binary("maximum", a, a, dims), dims, a.bound)

            def then():
                return world.binary("add", same, self.small(self.value(dims, depth - 1)), dims)

            # The arm's choices are made whether or not it runs.
            result = then() if isinstance(world, InNumpy) else None
            return Named(world.gate(is_open, then if result is None else lambda: result, same.data), dims, 16)
        if kind == "scan":
            a, dim = self.small(self.value(dims, depth - 1)), choice(sorted(set(dims) & set(self.whole)))
            return Named(world.reduce(choice(["cumsum", "scan"]), a, dim), a.dims, a.bound * self.sizes[dim])
        if kind == "reduce":
            return self.reduced(self.small(self.value(dims + "E", depth - 1)), "E", choice(["sum", "max", "min"]))
        if kind == "product":
            return self.product(dims, "E", depth - 1)
        if kind == "loop":
            self.is_in_loop = True
            data = world.iterate(dims, lambda before: self.product(dims, "K", depth - 1, before).data)
            self.is_in_loop = False
            return Named(data, dims, 256 * self.sizes["K"])
        value = self.read(dims, choice(["f16", "f32"]))
        return value._replace(data=world.widen(value.data))


def run(seed):
    """Each output of a program, beside NumPy's."""
    outline, choices, numbers = Program(seed, Nowhere()), random.Random(-seed), np.random.default_rng(seed)
    arrays = []
    for dims, dtype in outline.arrays:
        array = numbers.integers(-2, 3, [outline.sizes[dim] for dim in dims]).astype(TYPES.get(dtype, np.float32))
        arrays.append(np.asfortranarray(array) if choices.random() < 0.15 else array)
    expected = [array.copy() for array in arrays]
    Program(seed, InNumpy(expected))
    arrays = [
        each if dtype in TYPES else wg.array(each, dtype)
        for each, (_, dtype) in zip(arrays, outline.arrays, strict=True)
    ]

    def kernel(*memories):
        Program(seed, InTiles(memories))

    types = [wl.Memory[(*(SYMBOLS[dim] for dim in dims), getattr(wl, dtype))] for dims, dtype in outline.arrays]
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    parameters = [inspect.Parameter(f"a{at}", kind, annotation=each) for at, each in enumerate(types)]
    kernel.__signature__ = inspect.Signature(parameters)
    tiles = [wl.AUTO, wl.AUTO, wl.AUTO, 16, 32, 64]
    split = [dim for dim in "MN" if dim not in outline.whole]
    constraints = [wl.WorkgroupConstraint(SYMBOLS[dim], choices.choice(tiles), at) for at, dim in enumerate(split)]
    constraints += [wl.WorkgroupConstraint(SYMBOLS["B"], choices.choice([1, 1, 2]), len(split))] * len(outline.batch)
    hints = choices.choice([{}, {}, {}, {"waves": 4}, {"stages": 2}, {"stages": 1}, {"reproducible": True}])
    wl.wave(constraints, **hints)(kernel)(*arrays)
    return [(arrays[at], expected[at]) for at in outline.outputs]


def check(seed):
    for actual, expected in run(seed):
        np.testing.assert_array_equal(actual, expected, f"seed {seed}")


@pytest.mark.parametrize("batch", range(4))
def test_random_programs(device, batch):
    # Other backends compile each program with a slow compiler.
    for seed in range(10 * batch, 10 * batch + (10 if device.backend in ("emulator", "ptx") else 1)):
        check(seed)


@pytest.mark.parametrize("wave_width", [8, 64])
def test_random_programs_have_no_races(emulator, wave_width):
    with wg.device(backend="emulator", wave_width=wave_width, check=True):
        for seed in range(10 * wave_width, 10 * wave_width + 10):
            check(seed)


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    failures = refusals = 0
    for seed in range(first, first + count):
        try:
            check(seed)
        except (AssertionError, wg.WaveError, ValueError) as error:
            # Whole dimensions may be too long for a device, and then it must say so.
            is_refused = "bytes of shared memory" in str(error)
            failures, refusals = failures + (not is_refused), refusals + is_refused
            print(f"seed {seed}: {type(error).__name__}: {' '.join(str(error).split())[:240]}", flush=True)
    print(f"{count - failures - refusals} of {count} programs agree on {wg.detect_backend()}; {refusals} are refused")
    sys.exit(failures > 0)
