"""Random kernels with no races, whose values stay moderate and almost never land on a kink."""

import random

THREADS = 4
VARIABLES = ("a", "b", "c")
UNARY = [
    "wg.sin({})",
    "wg.cos({})",
    "wg.tanh({})",
    "wg.atan({})",
    "wg.exp(-abs({} + 0.137))",
    "wg.log(1.5 + abs({} + 0.213))",
    "wg.sqrt(1.0 + ({}) ** 2)",
    "wg.floor({} + 0.3183)",
    "wg.stop_gradient({})",
    "(({} + 0.271) % 1.37)",
]
ARITHMETIC = ["({} + {})", "({} - {})", "({} * {})", "({} / (2.0 + ({}) ** 2))", "wg.fma({}, 0.7, -{})"]
BINARY = [
    "min({}, {} + 0.173)",
    "max({}, {} - 0.191)",
    "wg.fmax({}, {} + 0.113)",
    "wg.fmin({}, {} - 0.127)",
    "helper({}, {})",
    "wg.atan2({}, 1.5 + ({}) ** 2)",
    "(1.5 + abs({} + 0.319)) ** bounded({})",
]
PRELUDE = """
def bounded(v):
    return v / (1.0 + 0.25 * v * v)


def helper(u, v):
    for turn in range(3):
        if u > v + 0.411:
            return u * v
        u = bounded(u + 0.3 * v) + 0.2
    return u - v


def kernel(x, y, z, total, counts, k):
    i = wg.thread_id()
    a, b, c = x[i], y[i, 0], k * x[0]
    p = wg.private(3, wg.f64)
    p[0], p[1], p[2] = a, k, 0.5
    q = wg.private(3, wg.f64)
    q[0], q[1], q[2] = b, 0.3, c
    r = wg.private(2, wg.f64)
    r[0], r[1] = a * k, 0.7
"""


class Writer:
    def __init__(self, seed, long_loop):
        self.random, self.long_loop = random.Random(seed), long_loop
        self.cooperates = self.random.random() < 0.25
        self.lines, self.loops, self.has_long_loop = [], 0, False

    def index(self, extent, counters):
        pick = self.random.choice
        moving = pick(["i", "counts[i]", f"int(abs({pick(VARIABLES)}) * 3.1 + 0.29)", *counters, *counters])
        return pick([str(self.random.randrange(extent)), f"({moving} + {self.random.randrange(3)}) % {extent}"])

    def element(self, counters):
        if self.random.random() < 0.2:
            return f"r[{self.random.randrange(2)}]"
        return self.random.choice(["y[i, {}]", "z[i, {}]", "p[{}]"]).format(self.index(3, counters))

    def number(self, counters, depth=2):
        pick, roll = self.random.choice, self.random.random()
        if depth == 0 or roll < 0.15:
            constant = f"{self.random.uniform(0.2, 1.5):.3f}"
            return pick([*VARIABLES * 2, "k", constant, f"x[{self.index(6, counters)}]", self.element(counters)])
        operands = self.number(counters, depth - 1), self.number(counters, depth - 1)
        if roll < 0.22:
            return f"({operands[0]} if {self.condition(counters)} else {operands[1]})"
        return pick(UNARY if roll < 0.36 else BINARY if roll < 0.46 else ARITHMETIC).format(*operands)

    def condition(self, counters):
        if self.random.random() < 0.4:
            return f"({self.index(3, counters)} + i) % 3 == 1"
        return f"{self.number(counters, 0)} {self.random.choice('<>')} {self.random.uniform(-0.5, 0.9):.6f}"

    def block(self, depth, counters, is_uniform):
        for _ in range(self.random.randint(1, 3) if depth > 1 else self.random.randint(3, 5)):
            self.statement(depth, counters, is_uniform)

    def statement(self, depth, counters, is_uniform):
        pick, roll = self.random.choice, self.random.random()
        say = lambda *texts: self.lines.extend("    " * depth + text for text in texts)  # noqa: E731
        variable, number = pick(VARIABLES), f"bounded({self.number(counters)})"
        if depth < 4 and self.random.random() < 0.1:
            return self.tile(say, counters, self.cooperates and is_uniform)
        if self.cooperates and is_uniform and roll < 0.35:
            lane = f"({self.index(THREADS, counters)})"
            calls = [f"{name}({number})" for name in ("wave_reduce_add", "workgroup_reduce_add", "wave_prefix_sum")]
            calls += [f"wave_shuffle{kind}({number}, {pick([lane, '1'])})" for kind in ("", "_xor", "_up", "_down")]
            calls += [f"wave_reduce_max({number} + i * 0.0173)"]
            if self.random.random() < 0.6:
                return say(f"{variable} = wg.{pick(calls)}")
            say(f"s[i] = {number}", "wg.barrier()")
            if self.random.random() < 0.3:
                say(f"wg.atomic_add(s, {lane}, bounded({pick(VARIABLES)}))", "wg.barrier()")
            return say(f"{variable} = s[{lane}] * s[i]", "wg.barrier()")
        roll = self.random.random()
        if depth < 4 and roll < 0.17:
            say(f"if {self.condition(counters)}:")
            self.block(depth + 1, counters, False)
            if self.random.random() < 0.5:
                say("else:")
                self.block(depth + 1, counters, False)
        elif depth < 4 and roll < 0.36:
            self.loop(say, depth, counters, is_uniform)
        elif roll < 0.46 and (jumps := self.jumps(counters, is_uniform)):
            say(f"if {self.condition(counters)}:", f"    {self.element(counters)} = {number}", f"    {pick(jumps)}")
        elif roll < 0.62:
            say(f"{self.element(counters)} {pick(['=', '=', '+='])} {number}")
        elif roll < 0.7:
            say(f"wg.atomic_{pick(['add', 'sub'])}(total, {self.index(2, counters)}, {number})")
        else:
            say(f"{variable} = {pick(['', f'0.6 * {variable} + '])}{number}")

    def tile(self, say, counters, is_shared):
        """Fills an array, and then only reads it in a loop."""
        pick, self.loops = self.random.choice, self.loops + 1
        counter, variable, number = f"t{self.loops}", pick(VARIABLES), f"bounded({self.number(counters)})"
        if is_shared:
            say(f"s[i] = {number}", "wg.barrier()")
            read, count = f"s[{counter} % {THREADS}]", pick(["counts[1] + 2", "counts[i]"])
        else:
            row = pick(["y[i, {}]", "z[i, {}]", "p[{}]", "q[{}]"])
            say(f"{row.format(self.index(3, counters))} = {number}")
            read, count = row.format(f"{counter} % 3"), "counts[i] + 1"
        term = pick([f"{variable} + 0.2 * wg.sin({read} * k)", f"bounded({variable} * {read} + x[i])"])
        say(f"for {counter} in range({count}):", f"    {variable} = {term}", *["wg.barrier()"] * is_shared)

    def jumps(self, counters, is_uniform):
        in_loop = ["break", "continue"] * 2 if counters and not counters[-1].startswith("u") else []
        return in_loop + ([] if self.cooperates else ["return"])

    def loop(self, say, depth, counters, is_uniform):
        self.loops += 1
        is_uniform = self.cooperates and is_uniform and self.random.random() < 0.6
        counter, count = f"{'u' if is_uniform else 'j'}{self.loops}", "counts[1]" if is_uniform else "counts[i]"
        if not counters and not self.has_long_loop and self.random.random() < 0.2:
            self.has_long_loop, count = True, f"{self.long_loop} + {self.long_loop // 5} * {count}"
        if is_uniform or (roll := self.random.random()) < 0.5:
            say(f"for {counter} in range({count}):")
        elif roll < 0.7:
            say(f"for {counter} in range({count} + 4, 3, -2):")
        else:
            say(f"{counter} = 0", f"while {counter} < {count} and {self.number(counters, 0)} < 1.0713:")
            say(f"    {counter} += 1")
        self.block(depth + 1, [*counters, counter], is_uniform)


def source(seed, is_short):
    writer = Writer(seed, 2 if is_short else 45)
    if writer.cooperates:
        writer.lines.append(f"    s = wg.shared({THREADS}, wg.f64)")
    writer.block(1, [], True)
    # A last read of every array would keep all their stores alive.
    reads = writer.random.sample([" + p[counts[i] % 3]", " + z[i, 2]"], writer.random.randrange(3))
    writer.lines.append(f"    y[i, 1] = bounded(a * b + c{''.join(reads)})")
    return PRELUDE + "\n".join(writer.lines)
