"""Random tile assembly against NumPy: what the tile language seldom writes, such as views that start before their
array, aliased arguments, loops left early, and loads that several products or none use. Every value is an integer.

`python tests/tiles/test_random_tile_assembly.py FIRST COUNT` runs more of them on the current device.
"""

import random
import sys
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import wave_gpu as wg

AXES = "ABCD"
DTYPES = {"i8": np.int8, "f16": np.float16, "i32": np.int32, "f32": np.float32, "i64": np.int64, "f64": np.float64}
DTYPES["bool"] = np.bool_
SUMS = {"f16": "f32", "f32": "f32", "f64": "f64", "i8": "i32", "i32": "i32"}
ADD = {"i32": "iadd", "f32": "fadd", "i64": "ladd", "f64": "dadd"}


class Value(NamedTuple):
    name: str
    element: str
    axes: str

    @property
    def declared(self):
        return f"{self.name}: {self.element}" + (f"[{', '.join(self.axes)}]" if self.axes else "")


class View(NamedTuple):
    text: str
    axes: str
    # From the values so far: the array, the positions in it, and which elements of the tile those are.
    locate: Callable


def union(*axes):
    return "".join(sorted(set("".join(axes))))


class Program:
    """Writes each instruction as text, and as a step on a dictionary of arrays with a dimension for each axis.

    An odd seed keeps to what TMA and `cp.async` take: aligned `f16` factors, in plain views.
    """

    def __init__(self, seed, groups):
        self.random, self.numbers, self.is_fast = random.Random(seed), np.random.default_rng(seed), seed % 2 == 1
        self.choice, self.groups = self.random.choice, groups
        extents = [(64, 64, 128), (16, 32, 64), (16, 32, 64), (16, 64)] if self.is_fast else [(1, 2, 4, 8, 32)] * 4
        self.extents = dict(zip(AXES, map(self.choice, extents), strict=True))
        self.lines, self.steps, self.visible, self.counters, self.count = [], [], [], [], 0
        self.arrays, self.written = [], []
        self.group = self.fresh("i32", "")
        self.lines += ["%size: i32 = tile_constant 1", f"{self.group.declared} = tile_group {groups}"]
        self.body(3, 3)

    def text(self):
        head = [".kernel random", ".requires f64", f".index_type {self.choice(['i32', 'i32', 'i64'])}"]
        for at, (element, base, cut) in enumerate(self.arrays):
            head.append(f".param a{at}, {element}[{', '.join(':' * cut(base).ndim)}]")
        head += [".tiles", *(f".axis {axis}, %size, {extent}" for axis, extent in self.extents.items())]
        head.append(self.choice(["", "", ".stages 1", ".stages 2", ".stages 3", ".waves 2", ".waves 8"]))
        return "\n".join([*head, *self.lines, ".end"])

    def chance(self, probability):
        return self.random.random() < probability

    def shape(self, axes):
        return [self.extents[axis] if axis in axes else 1 for axis in AXES]

    def along(self, axis):
        return np.arange(self.extents[axis]).reshape(self.shape(axis))

    def fresh(self, element, axes):
        self.count += 1
        return Value(f"%v{self.count}", element, union(axes))

    def emit(self, element, axes, text, compute):
        value = self.fresh(element, axes)
        self.lines.append(f"{value.declared} = {text}")
        self.steps.append(lambda env: env.update({value: np.broadcast_to(compute(env), self.shape(axes))}))
        return value

    def apply(self, element, mnemonic, function, *args):
        axes, text = union(*(arg.axes for arg in args)), f"{mnemonic} {', '.join(arg.name for arg in args)}"
        return self.emit(element, axes, text, lambda env: function(*(env[arg] for arg in args)))

    def constant(self, number, element="i32", axes=""):
        return self.emit(element, axes, f"tile_constant {number}", lambda env: number)

    def convert(self, value, element):
        """A few low bits of a value, as another type."""
        if value.element == "f16":
            value = self.apply("f32", "cvt_f32_f16", np.asarray, value)
        if value.element == "i64":
            value = self.apply("f64", "cvt_f64_i64", np.asarray, value)
        if value.element in ("f32", "f64"):
            value = self.apply("i32", f"cvt_i32_{value.element}", np.asarray, value)
        value = self.apply("i32", "and", np.bitwise_and, value, self.constant(3))
        if element in ("bool", "i8", "f16"):
            low = self.apply("bool", "icmp_lt", lambda a, b: (a < b) * 1, value, self.constant(2))
            if element == "bool":
                return low
            ways = [self.constant(number, element) for number in (-1, 2)]
            return self.apply(element, "select", np.where, low, *ways)
        return value if element == "i32" else self.apply(element, f"cvt_{element}_i32", np.asarray, value)

    def axes(self):
        return self.choice(["AB", "AB", "AC", "A", "B", ""] + ["BC", "ABC", "D", "CD"] * (not self.is_fast))

    def start(self, axis):
        unit = self.choice([8, self.extents[axis]] if self.is_fast else [1, 4, self.extents[axis]])
        start = self.constant(unit * self.choice([0, 0, 0, 1, -1]))
        if self.chance(0.6):
            mover = self.choice(self.counters) if self.counters else self.constant(0)
            start = self.apply("i32", "imad", lambda a, b, c: a * b + c, mover, self.constant(unit), start)
        return start

    def array(self, element, axes, is_written, is_plain):
        """An argument whose first axis is the grid's. One that is written may be an old one, or another's alias."""
        old = [at for at in self.written if self.arrays[at][0] == element and self.arrays[at][1].ndim == len(axes) + 1]
        if is_written and old and self.chance(0.7):
            if self.chance(0.7):
                return self.choice(old)
            self.arrays.append(self.arrays[self.choice(old)])
        else:
            lengths = [self.choice([1, 2, 3]) * self.extents[axis] + self.choice([0, 0, 8]) for axis in axes]
            cuts = [slice(None), slice(None), slice(None, -3)]
            cuts += [slice(1, None), slice(None, None, -1), slice(None, None, 2)] * (not is_plain)
            index = (slice(None), *(self.choice(cuts) for _ in axes))
            base = self.numbers.integers(-2, 3, [self.groups, *lengths]).astype(DTYPES[element])
            self.arrays.append((element, base, lambda base: base[index]))
        self.written += [len(self.arrays) - 1] * is_written
        return len(self.arrays) - 1

    def view(self, element, axes, is_written, is_plain=False):
        axes = self.random.sample(axes, len(axes))
        at, indices, texts = self.array(element, axes, is_written, is_plain), [], [self.group.name]
        for axis in axes:
            start, end = self.start(axis), None
            if not is_plain and self.chance(0.15):
                places = self.emit("i32", axis, f"tile_coordinate {axis}", lambda env, axis=axis: self.along(axis))
                start = self.apply("i32", "xor", np.bitwise_xor, places, start)
                texts.append(start.name)
            else:
                end = self.constant(self.choice([-1, 1, 5, 16, 40])) if not is_plain and self.chance(0.2) else None
                texts.append(f"{axis}({start.name}{f', {end.name}' if end else ''})")
            indices.append((start, 0 if start.axes else self.along(axis), end))
        mask = self.value("bool", self.choice(["", *axes]), 0) if not is_plain and self.chance(0.15) else None

        def locate(env):
            array, inside = env[at], np.ones(self.shape(axes), bool) & (env[mask] != 0 if mask else True)
            positions = [env[self.group], *(env[start] + further for start, further, _ in indices)]
            for position, (*_, end), length in zip(positions[1:], indices, array.shape[1:], strict=True):
                inside &= (position >= 0) & (position < length) & (position < env[end] if end else True)
            return array, tuple(np.broadcast_to(position, inside.shape)[inside] for position in positions), inside

        return View(f"a{at}[{', '.join(texts)}]{f' where {mask.name}' if mask else ''}", union(*axes), locate)

    def access(self, view, element, mnemonic, value=None):
        """A load, or with a value an atomic addition."""

        def compute(env):
            array, positions, inside = view.locate(env)
            tile = np.zeros(inside.shape, np.int64)
            tile[inside] = array[positions]
            if value:
                array[positions] += np.broadcast_to(env[value], inside.shape)[inside].astype(array.dtype)
            return tile

        return self.emit(element, view.axes, f"{mnemonic} {view.text}{f', {value.name}' if value else ''}", compute)

    def store(self, value):
        view = self.view(value.element, value.axes, True, self.is_fast)

        def step(env):
            array, positions, inside = view.locate(env)
            array[positions] = env[value][inside]

        self.lines.append(f"tile_store {view.text}, {value.name}")
        self.steps.append(step)

    def factor(self, element, axes, depth):
        old = [each for each in self.visible if each[1:] == (element, union(axes))]
        if old and self.chance(0.5):
            return self.choice(old)
        if self.chance(0.2):
            value = self.convert(self.value(SUMS[element], axes, depth), element)
        else:
            value = self.access(self.view(element, axes, False, self.is_fast), element, "tile_load")
        self.visible.append(value)
        return value

    def product(self, sums, depth):
        element = "f16" if self.is_fast else self.choice([each for each in SUMS if SUMS[each] == sums.element])
        along = self.choice([axis for axis in AXES if axis not in sums.axes])
        batch, cut = sums.axes[2:], min(len(sums.axes), 1)
        a, b = (self.factor(element, own + batch + along, depth) for own in (sums.axes[:cut], sums.axes[cut:2]))

        def compute(env):
            terms = np.einsum("abcd,abcd->" + AXES.replace(along, "").lower(), env[a], env[b])
            return env[sums] + np.expand_dims(terms, AXES.index(along))

        return self.emit(sums.element, sums.axes, f"tile_mma {a.name}, {b.name}, {sums.name}", compute)

    def multiplies(self, element, axes):
        if self.is_fast:
            return element == "f32" and len(axes) == 2 and "A" in axes
        return element in SUMS.values() and len(axes) < 4

    def value(self, element, axes, depth):
        axes = union(axes)
        old = [each for each in self.visible if each.axes == axes]
        kinds = ["load"] + ["old"] * 2 * bool(old)
        if depth > 0 and element in ADD:
            kinds += ["add"] + ["scan", "pad"] * bool(axes) + ["reduce"] * (len(axes) < (2 if self.is_fast else 3))
            kinds += ["product"] * (8 if self.is_fast else 1) * self.multiplies(element, axes)
            kinds += ["atomic"] * (element == "i32")
        value = self.made(self.choice(kinds), element, axes, depth - 1, old)
        self.visible.append(value)
        return value

    def made(self, kind, element, axes, depth, old):
        if kind == "old":
            value = self.choice(old)
            return value if value.element == element else self.convert(value, element)
        if kind == "load":
            is_written = self.chance(0.1 if self.is_fast else 0.5)
            return self.access(self.view(element, axes, is_written), element, "tile_load")
        if kind == "reduce":
            axis = self.choice([axis for axis in AXES if axis not in axes and not (self.is_fast and axis == "D")])
            if self.chance(0.5):
                return self.combined("reduce", axis, self.convert(self.value(element, axes + axis, depth), element))
            (name, function), at = self.choice([("add", np.sum), ("max", np.max)]), AXES.index(axis)
            tile = self.convert(self.value(element, axes + axis, depth), element)
            text = f"tile_reduce_{name} {axis}, {tile.name}"
            return self.emit(element, axes, text, lambda env: function(env[tile], at, keepdims=True))
        tile, axis = self.value(element, axes, depth), self.choice(axes or "?")
        if kind == "atomic":
            return self.access(self.view(element, axes, True), element, "tile_atomic_add", self.convert(tile, element))
        if kind == "scan":
            tile = self.convert(tile, element)
            if self.chance(0.5):
                return self.combined("scan", axis, tile)
            text = f"tile_scan {axis}, {tile.name}"
            return self.emit(element, axes, text, lambda env: np.cumsum(env[tile], AXES.index(axis)))
        if kind == "pad":
            start, end, fill = self.start(axis), self.constant(self.choice([0, 7, 70])), self.value(element, "", 0)
            text = f"tile_pad {axis}({start.name}, {end.name}), {tile.name}, {fill.name}"
            return self.emit(
                element,
                axes,
                text,
                lambda env: np.where(env[start] + self.along(axis) < env[end], env[tile], env[fill]),
            )
        return self.product(tile, depth) if kind == "product" else self.added(tile, depth)

    def combined(self, kind, axis, tile):
        """A sum that starts again at each flag, which does not commute."""
        flags, at = self.value("bool", tile.axes, 0), AXES.index(axis)
        result, last = (
            self.fresh(each.element, tile.axes.replace(axis * (kind == "reduce"), "")) for each in (tile, flags)
        )
        taken = [self.fresh(each.element, "") for each in (tile, flags) * 2]
        (a, p, b, q), (total, kept, either) = taken, (self.fresh(each.element, "") for each in (tile, tile, flags))
        head = f"tile_{kind}_with {axis}, {tile.name}, {flags.name} ({', '.join(each.declared for each in taken)}) {{"
        self.lines += [
            f"{result.declared}, {last.declared} = {head}",
            f"{total.declared} = {ADD[tile.element]} {a.name}, {b.name}",
            f"{kept.declared} = select {q.name}, {b.name}, {total.name}",
            f"{either.declared} = por {p.name}, {q.name}",
            f"yield {kept.name}, {either.name}",
            "}",
        ]

        def step(env):
            sums, restarts = np.moveaxis(env[tile].copy(), at, 0), np.moveaxis(env[flags], at, 0)
            for position in range(1, len(sums)):
                sums[position] += np.where(restarts[position], 0, sums[position - 1])
            env[result] = np.moveaxis(sums if kind == "scan" else sums[-1:], 0, at)

        self.steps.append(step)
        return result

    def added(self, tile, depth):
        other = self.convert(self.value(tile.element, self.choice([tile.axes, *tile.axes, ""]), depth), tile.element)
        return self.apply(tile.element, ADD[tile.element], np.add, tile, other)

    def like(self, value):
        if value.element not in ADD or self.chance(0.2):
            return self.value(value.element, value.axes, 2)
        return self.product(value, 1) if self.multiplies(*value[1:]) and self.chance(0.8) else self.added(value, 2)

    def any_value(self):
        element = self.choice(["f32"] * 4 + ["f16"] if self.is_fast else [*DTYPES, *ADD])
        return self.value(element, self.axes(), 2)

    def condition(self):
        if self.chance(0.2 if self.is_fast else 0.6):
            return self.convert(self.value("i32", "", 1), "bool")
        sides = self.choice([self.group, *self.counters]), self.constant(self.choice([0, 1]))
        return self.apply("bool", "icmp_gt", lambda a, b: (a > b) * 1, *sides)

    def body(self, count, depth):
        for _ in range(count):
            kind = self.choice(["store", "loop", "loop", "arms"] if depth > 1 else ["store"])
            results = [self.any_value()] if kind == "store" else getattr(self, kind)(depth - 1)
            self.visible += results
            for result in results:
                self.store(result)

    def nested(self, params, depth, carried, is_loop):
        """Writes a body, and gives a function that runs it. That gives its results, and whether it broke."""
        outer, self.steps, self.visible = (self.steps, self.visible), [], self.visible + params
        self.body(self.choice([0, 0, 1]), depth)
        breaks, position = None, None
        if is_loop and self.chance(0.1 if self.is_fast else 0.4):
            breaks = [self.condition(), *map(self.like, carried)]
            self.lines.append(f"tile_break {', '.join(each.name for each in breaks)}")
            position = len(self.steps)
        yields = [self.like(each) for each in carried]
        self.lines.append(f"yield {', '.join(each.name for each in yields)}")
        steps, (self.steps, self.visible) = self.steps, outer

        def run(env):
            for at in range(len(steps)):
                if at == position and env[breaks[0]].item():
                    return [env[each] for each in breaks[1:]], True
                steps[at](env)
            return [env[each] for each in yields], False

        # So that a break always has a step to come before.
        steps.append(lambda env: None)
        return run

    def loop(self, depth):
        initial = [self.any_value() for _ in range(self.choice([1, 1, 2]))]
        end = self.apply("i32", "umod", np.mod, self.group, self.constant(3)) if self.chance(0.2) else None
        end = end or self.constant(self.choice([0, 1, 2, 3, 5]))
        counter, (params, results) = self.fresh("i32", ""), ([self.fresh(*each[1:]) for each in initial] for _ in "pr")
        args, taken = (each.name for each in initial), (each.declared for each in [counter, *params])
        head = f"tile_for 0, {end.name}, 1, {', '.join(args)} ({', '.join(taken)}) {{"
        self.lines.append(f"{', '.join(each.declared for each in results)} = {head}")
        self.counters.append(counter)
        run = self.nested(params, depth, params, True)
        self.counters.pop()
        self.lines.append("}")

        def step(env):
            carried = [env[each] for each in initial]
            for position in np.arange(env[end].item()):
                env[counter] = position
                env.update(zip(params, carried, strict=True))
                carried, has_broken = run(env)
                if has_broken:
                    break
            env.update(zip(results, carried, strict=True))

        self.steps.append(step)
        return results

    def arms(self, depth):
        before, condition = self.any_value(), self.condition()
        result = self.fresh(*before[1:])
        self.lines.append(f"{result.declared} = tile_if {condition.name} {{")
        then = self.nested([], depth, [before], False)
        self.lines.append("} else {")
        otherwise = self.nested([], depth, [before], False)
        self.lines.append("}")
        self.steps.append(lambda env: env.update({result: (then if env[condition].item() else otherwise)(env)[0][0]}))
        return [result]


def run(seed, groups=3):
    """The memory of each argument after a program, beside NumPy's. Nothing if the program is too large."""
    program = Program(seed, groups)
    if len(program.arrays) > 48:
        return []
    expected = {id(base): base.copy() for _, base, _ in program.arrays}
    actual = {key: wg.array(base) for key, base in expected.items()}
    try:
        kernel = wg.compile(program.text(), lang="asm")["random"]
        kernel(*(cut(actual[id(base)]) for _, base, cut in program.arrays))
    except ValueError as error:
        if "bytes of shared memory" not in str(error):
            raise
        return []
    for group in np.arange(groups):
        env = {at: cut(expected[id(base)]) for at, (_, base, cut) in enumerate(program.arrays)} | {program.group: group}
        for step in program.steps:
            step(env)
    return [(actual[key].numpy(), expected[key]) for key in expected]


def agree(seeds, groups=3):
    """How many of some programs ran."""
    ran = 0
    for seed in seeds:
        pairs = run(seed, groups)
        ran += bool(pairs)
        for actual, expected in pairs:
            np.testing.assert_array_equal(actual, expected, f"seed {seed}")
    return ran


def test_random_assembly_has_no_races(emulator):
    with wg.device(backend="emulator", wave_width=16, check=True):
        assert agree(range(100, 116)) >= 8


def test_random_assembly_on_nvidia(cuda):
    assert agree(range(24)) >= 12


def test_random_assembly_with_more_positions_than_multiprocessors(cuda):
    assert agree(range(25, 33, 2), groups=150) >= 1


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    ran = failures = 0
    for seed in range(first, first + count):
        try:
            ran += agree([seed])
        except (AssertionError, wg.WaveError, ValueError) as error:
            failures += 1
            print(f"seed {seed}: {type(error).__name__}: {' '.join(str(error).split())[:300]}", flush=True)
    print(f"{ran} of {count} programs agree on {wg.detect_backend()}; {failures} fail, and the rest are too large")
    sys.exit(failures > 0)
