"""Random kernels whose indices and branches follow the thread's position, as those that are coarsened do.

Some of their threads fault. What all of them leave in memory must be what they leave on the emulator.

WAVE_COARSEN=always python tests/random_kernels/positional.py COUNT THREADS
"""

import linecache
import random
import sys

import numpy as np

import wave_gpu as wg

ELEMENTS = ["u1", "i1", "i2", "u2", "i4", "i8", "f2", "f4"]
INPUTS, OUTPUTS = ["a", "b"], ["p", "q"]


class Writer(random.Random):
    def __init__(self, seed):
        super().__init__(seed)
        # A thread writes only its own element of each output.
        self.own = {name: self.choice(["i"] * 5 + ["i + 1", "i + 16", "i - 4", "n - i"]) for name in OUTPUTS}

    def position(self):
        c, m = self.choice([1, 2, 3, 4, 16, 17]), self.choice([3, 4, 12, 48, 64])
        forms = [f"i + {c}", f"i - {c}", f"i // {m}", f"(i + {c}) % {m}", f"(i - {c}) >> 2", f"i & {m - 1}", "n - i"]
        forms += [f"min(max(i - {c}, 0), len(a) - 1)", "wg.local_id()", "wg.workgroup_id()", "2 * i", "i + k"]
        return self.choice(["i"] * 14 + forms)

    def load(self):
        if self.random() < 0.15:
            name = self.choice(OUTPUTS)
            return f"wg.i32({name}[{self.own[name]}])"
        index = self.choice(["x & 63", "x + 120"]) if self.random() < 0.1 else self.position()
        return f"wg.i32({self.choice(INPUTS)}[{index}])"

    def condition(self, depth=1):
        if depth and self.random() < 0.3:
            return f"({self.condition(0)} {self.choice(['and', 'or', 'and not', '!='])} ({self.condition(0)}))"
        left = self.choice([self.position(), "i", "i", "wg.u32(i - 5)", "i + 2147483000", "x", "k"])
        right = self.choice(["n", "n // 2", "len(b)", "k", "0", "7", "258"])
        return f"({left} {self.choice(['<', '<', '<=', '>', '>=', '==', '!='])} {right})"

    def statement(self, depth):
        output = self.choice(OUTPUTS)
        match self.randrange(12 if depth else 9):
            case 0 | 1 | 2:
                return [f"x = x * 3 + {self.load()}"]
            case 3:
                return [f"x += {self.load()} if {self.condition()} else {self.position()}"]
            case 4 | 5 | 6:
                return [f"{output}[{self.own[output]}] = x & 127"]
            case 7:
                return [f"if {self.condition()}:", "    return"]
            case 8:
                return [f"assert {self.condition()} or i % 5 != 1"]
            case 9 if self.random() < 0.5:
                start, step = self.position(), self.choice(["1", "3", "k", "-2"])
                return [f"for j in range({start}, {start} + k * {step}, {step}):", "    x += wg.i32(a[j + 1] + b[k])"]
            case _:
                return [f"if {self.condition()}:", *self.block(depth - 1, 2), "else:", *self.block(depth - 1, 1)]

    def block(self, depth, length):
        return [f"    {line}" for _ in range(length) for line in self.statement(depth)]

    def kernel(self):
        start = self.choice(["wg.thread_id()", "wg.workgroup_id() * wg.workgroup_size() + wg.local_id()"])
        lines = ["def kernel(a, b, p, q, n, k):", f"    i, x = {start}, 1", *self.block(2, self.randint(1, 4))]
        return "\n".join([*lines, f"    p[{self.own['p']}] = x & 127\n"])


def run(seed, threads):
    """The source, whether a thread faulted, and the memory that holds the outputs."""
    writer, values = Writer(seed), np.random.default_rng(seed)
    source, file_name, namespace = writer.kernel(), f"<positional kernel {seed}>", {"wg": wg}
    linecache.cache[file_name] = (len(source), None, source.splitlines(keepends=True), file_name)
    exec(compile(source, file_name, "exec"), namespace)
    kernel = wg.kernel(threads=writer.choice([16, 48, 64, 250]), index_type=writer.choice(["i32", "i32", "i64"]))
    common = writer.choice(ELEMENTS)
    elements = [writer.choice([common, writer.choice(ELEMENTS)]) for _ in range(4)]
    memory = [wg.array(values.integers(0, 128, threads + 64).astype(element)) for element in elements]
    views = [array[writer.choice([0] * 7 + [1]) :][: threads + writer.choice([0, 20, 20, -3])] for array in memory]
    try:
        kernel(namespace["kernel"])(*views, threads - writer.randrange(9), writer.choice([1, 4, 9]), size=threads)
        wg.synchronize()
        faulted = False
    except wg.KernelError:
        faulted = True
    return source, faulted, [array.numpy().tobytes() for array in memory[2:]]


def check(seed, threads):
    with wg.device("emulator"):
        expected = run(seed, threads)
    is_same = run(seed, threads) == expected
    assert is_same, f"seed {seed} differs from the emulator:\n{expected[0]}"


if __name__ == "__main__":
    count, threads = map(int, sys.argv[1:])
    for seed in range(count):
        check(seed, threads)
    print(f"{count} kernels agree on {wg.device().backend}")
