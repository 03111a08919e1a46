"""Random kernels as a Python programmer would write them: f64 and i64 data, plain numbers, and no casts.

Each is a valid Python function too. A variable is an integer on every path or a float on every path. Functions that
are not correctly rounded are stored straight into `near`, so they steer nothing.
"""

import itertools
import random

from generator import COLUMNS, COMPARISONS, indent, used_parameters

INT, FLOAT = "int", "float"
SMALL_INTEGERS = [1, 2, 3, 4, 5, 7, 8, 10, 16, 31, 100, 255, 256, 1000, -1, -2, -7]
LARGE_INTEGERS = [46341, 65536, 1000003, 2**24 + 1, 2**31 - 1, 2**31, -(2**31), 2654435761, 2**32 - 1, 2**32, 10**12]
FLOATS = [0.5, 1.0, 0.1, 2.0, -1.0, 3.0, 1 / 3, -2.5, 0.999, 1e-3, 100.25, 1e4, 1e-9, 16777217.0, 2.0**31, 1e10]
MASKS = [1, 255, 65535, 2**31 - 1, 2**32 - 1, 2**40 - 1]
MODULI = [3, 10, 1000, 65537, 1000000007, 2**31, 2**32, -7]
APPROXIMATE = ["sin", "cos", "tan", "atan", "tanh", "asinh", "erf"]
GUARD = "if active[t] == 0:"
RESULT_COLUMNS = 6
# A product that passes through a call is rounded by itself, and not fused with a sum.
PRELUDE = ["def rounded(x):", "    return x", ""]


class Writer:
    """Writes one function. `data` gives, for each kind, how often a leaf is an array's element."""

    def __init__(self, rng, data, helpers):
        self.rng, self.pick, self.data, self.helpers = rng, rng.choice, data, helpers
        self.variables, self.counters = {INT: [], FLOAT: []}, {INT: ["t"], FLOAT: []}
        self.names, self.loops, self.results = itertools.count(), 0, None

    def chance(self, probability):
        return self.rng.random() < probability

    def weighted(self, *choices):
        weights, forms = zip(*choices, strict=True)
        return self.rng.choices(forms, weights)[0]()

    def kind(self):
        return self.pick([INT, FLOAT])

    def literal(self, kind):
        value = self.pick(FLOATS if kind == FLOAT else LARGE_INTEGERS if self.chance(0.25) else SMALL_INTEGERS)
        return f"({value})" if value < 0 else str(value)

    def leaf(self, kind):
        known = self.variables[kind] + self.counters[kind]
        if self.results or (known and self.chance(0.55)):
            return self.pick(known)
        if self.chance(self.data[kind]):
            return self.element(kind)
        extents = ["len(v_f64)", "m_i64.shape[0]", "m_f64.shape[1]", "m_f64.size"]
        return self.pick(["t", "t", "count", "count", "limit", self.pick(extents)]) if kind == INT else "alpha"

    def element(self, kind):
        dtype, index = "i64" if kind == INT else "f64", self.pick(self.variables[INT] + self.counters[INT])
        forms = ["v_{0}[t]", "v_{0}[t]", "m_{0}[t, {1} % {2}]", "v_{0}[{1} % len(v_{0})]"]
        forms.append("(v_{0}[{1}] if 0 <= {1} < len(v_{0}) else v_{0}[-1])")
        return self.pick(forms).format(dtype, index, COLUMNS)

    def operand(self, kind, depth):
        return self.literal(kind) if self.chance(0.35) else self.value(kind, depth)

    def pair(self, kind, depth):
        """One is of this kind, and one is not known before the kernel runs."""
        other = self.kind() if kind == FLOAT else INT
        first, second = self.rng.sample([kind, other], 2)
        return self.rng.sample([self.value(first, depth), self.operand(second, depth)], 2)

    def infix(self, operators, kind, depth):
        return f"({f' {self.pick(operators)} '.join(self.pair(kind, depth))})"

    def divisor(self, kind, depth):
        value = self.value(kind, depth)
        return self.pick([self.literal(kind)] * 4 + [f"({value} or {self.literal(kind)})"] * 3 + [value])

    def quotient(self, depth):
        return f"({self.value(INT, depth)} / {self.divisor(INT, depth)})"

    def value(self, kind, depth):
        if depth <= 0 or self.chance(0.15):
            return self.leaf(kind)
        depth -= 1
        value, operand = (lambda: self.value(kind, depth)), (lambda: self.operand(kind, depth))
        helpers = [helper for helper in self.helpers if helper[2] == [kind]]
        return self.weighted(
            (5, lambda: self.infix("+-", kind, depth)),
            (2, lambda: f"({value()} {self.pick(['//', '%'])} {self.divisor(self.pick([kind, INT]), depth)})"),
            (1, lambda: f"({operand()} if {self.condition(depth)} else {value()})"),
            (1, lambda: f"{self.pick(['min', 'max'])}({', '.join(self.rng.sample([value(), operand()], 2))})"),
            (1, lambda: f"{self.pick(['abs', '-'])}({value()})"),
            (0.3, lambda: f"({value()}, {operand()}, {operand()})[{self.value(INT, 0)} % 3]"),
            (2 * bool(helpers), lambda: self.call(self.pick(helpers), depth)),
            (11, lambda: self.integer(depth) if kind == INT else self.real(depth)),
        )

    def integer(self, depth):
        def value():
            return self.value(INT, depth)

        whole = self.pick(["int", "round", "math.floor", "math.ceil", "math.trunc"])
        count = self.pick([self.pick([1, 2, 5, 8, 16, 24, 31, 32, 33]), f"({self.leaf(INT)} % {self.pick([8, 40])})"])
        return self.weighted(
            (8, lambda: self.infix("*", INT, depth)),
            (2, lambda: self.infix("&|^", INT, depth)),
            (2, lambda: f"({self.infix('*', INT, depth)} & {self.pick(MASKS)})"),
            (2, lambda: f"({self.infix('*', INT, depth)} % {self.pick(MODULI)})"),
            (2, lambda: f"({value()} << {count})"),
            (2, lambda: f"({value()} >> {count})"),
            (0.3, lambda: f"({self.operand(INT, depth)} >> {self.leaf(INT)})"),
            (0.5, lambda: f"(1 << ({value()} & 63))"),
            (0.5, lambda: f"(~{value()})"),
            (1, lambda: f"(({value()}) ** {self.pick([2, 2, 3, f'({self.leaf(INT)} % 4)'])})"),
            (0.5, lambda: f"({self.pick([2, 3, 10])} ** ({value()} % 19))"),
            (3, lambda: f"{whole}({self.value(FLOAT, depth)})"),
            (2, lambda: f"{whole}({self.quotient(depth)})"),
            (0.5, lambda: f"{self.pick(['int', 'round'])}({value()})"),
            (0.5, lambda: f"int({self.condition(depth)})"),
            (0.5, lambda: f"({value()} {self.pick('+*')} {self.condition(depth)})"),
            (0.5, lambda: f"math.gcd({', '.join(self.pair(INT, depth))})"),
            (0.5, lambda: f"math.isqrt(abs({value()}))"),
        )

    def real(self, depth):
        def either():
            return self.value(self.kind(), depth)

        return self.weighted(
            (6, lambda: f"rounded{self.infix('*', FLOAT, depth)}"),
            (1, lambda: f"({self.value(FLOAT, depth)} * {self.pick([0.5, 2, -4.0])})"),
            (3, lambda: f"({self.value(FLOAT, depth)} / {self.divisor(self.kind(), depth)})"),
            (1, lambda: f"({self.operand(INT, depth)} / ({self.value(FLOAT, depth)} or 0.1))"),
            (4, lambda: self.quotient(depth)),
            (2, lambda: f"float({either()})"),
            (1, lambda: f"float({self.pick(['min', 'max'])}({', '.join(self.pair(FLOAT, depth))}))"),
            (0.5, lambda: f"float({either()} if {self.condition(depth)} else {self.literal(self.kind())})"),
            (1, lambda: f"math.sqrt(abs({either()}))"),
            (0.5, lambda: f"rounded(({self.value(FLOAT, depth)}) ** 2)"),
            (0.5, lambda: f"math.fabs({either()})"),
            (0.5, lambda: f"math.copysign({self.operand(FLOAT, depth)}, {either()})"),
            (0.5, lambda: f"math.fmod({either()}, {self.divisor(self.kind(), depth)})"),
            (0.3, lambda: f"math.ldexp({either()}, int({self.leaf(INT)} % 9) - 4)"),
        )

    def approximate(self):
        x, y = self.value(self.kind(), 2), self.value(self.kind(), 1)
        forms = [f"math.{self.pick(APPROXIMATE)}({x})"] * 3
        forms += [f"math.{self.pick(['log', 'log2', 'log10', 'log1p'])}(abs({x}) + 1)", f"math.exp({x} % 50)"]
        forms += [f"math.{self.pick(['atan2', 'hypot'])}({x}, {y})", f"math.pow(abs({x}) + 1, {y} % 3)"]
        forms += [f"abs({x}) ** {self.pick([0.5, 1.5, 0.1, 3.0])}", f"(abs({x}) + 1.0) ** {self.pick([-1, -2, 4, 5])}"]
        return self.pick(forms)

    def condition(self, depth):
        inner, compare = depth - 1, self.pick(COMPARISONS)
        return self.weighted(
            (2, lambda: f"({self.value(INT, inner)} % {self.pick([2, 3, 5])} {compare} 1)"),
            (4, lambda: self.infix(COMPARISONS, INT, inner)),
            (4, lambda: self.infix(COMPARISONS, FLOAT, inner)),
            (1, lambda: "({0} {1} {0} + {2})".format(self.leaf(INT), compare, self.pick([0.0, 0.5, -1.0]))),
            (1, lambda: f"({self.operand(INT, inner)} <= {self.value(self.kind(), inner)} < {self.leaf(INT)})"),
            (1, lambda: f"({self.operand(INT, inner)} / {self.leaf(INT)} {compare} {self.operand(INT, inner)})"),
            (0.5, lambda: f"(not {self.value(self.kind(), inner)})"),
            (0.3, lambda: f"math.{self.pick(['isnan', 'isinf', 'isfinite'])}({self.value(FLOAT, inner)})"),
            (2 * (depth > 0), lambda: f"({self.condition(inner)} {self.pick(['and', 'or'])} {self.condition(inner)})"),
        )

    def call(self, helper, depth):
        name, kinds, _ = helper
        return f"{name}({', '.join(['t', *(self.value(kind, depth) for kind in kinds)])})"

    def target(self, kind):
        return self.pick(self.variables[kind])

    def declare(self, kind):
        name = f"{'n' if kind == INT else 'x'}{next(self.names)}"
        line = f"{name} = {self.value(kind, self.rng.randint(1, 3))}"
        self.variables[kind].append(name)
        return [line]

    def update(self, kind):
        target = self.target(kind)
        return self.weighted(
            (4, lambda: [f"{target} = {self.value(kind, 3)}"]),
            (4, lambda: [f"{target} {self.pick('+-')}= {self.operand(self.pick([kind, INT]), 2)}"]),
            (1, lambda: [f"{target} *= {self.operand(kind, 0)}"]),
            (1, lambda: [f"{target} {self.pick(['//', '%'] if kind == INT else '/')}= {self.divisor(kind, 1)}"]),
            (kind == INT, lambda: [f"{target} = ({target} * {self.literal(INT)} + t) % {self.pick(MODULI)}"]),
        )

    def assign_tuple(self):
        kinds = [self.kind(), self.kind()]
        value = ", ".join(self.value(kind, 1) for kind in kinds)
        if self.chance(0.4):
            kinds[1], value = kinds[0], f"divmod({self.value(kinds[0], 2)}, {self.divisor(kinds[0], 1)})"
        elif helpers := [helper for helper in self.helpers if len(helper[2]) > 1]:
            kinds, value = (helper := self.pick(helpers))[2], self.call(helper, 1)
        return [f"{', '.join(map(self.target, kinds))} = {value}"]

    def finish(self):
        return f"return {', '.join(self.value(kind, 2) for kind in self.results)}"

    def jump(self):
        last = self.finish() if self.results and not self.loops else self.pick(["break", "continue"])
        return [f"if {self.condition(1)}:", f"    {last}"]

    def branch(self, depth):
        lines = [f"if {self.condition(2)}:", *self.body(depth)]
        if self.chance(0.2):
            lines += [f"elif {self.condition(1)}:", *self.body(depth)]
        return [*lines, "else:", *self.body(depth)] if self.chance(0.5) else lines

    def loop_head(self, counter):
        """The kind of the counter, and the lines that start a short loop."""
        trips = self.pick([str(self.rng.randint(1, 6)), f"{self.value(INT, 1)} % 5"])
        start, step, kind = self.leaf(INT), self.literal(INT), self.kind()
        if not self.results and self.chance(self.data[kind] / 3):
            return kind, [f"for {counter} in m_{'i64' if kind == INT else 'f64'}[t]:"]
        if self.chance(0.25):
            return INT, [f"{counter} = 0", f"while {counter} < {trips}:", f"    {counter} += 1"]
        if trips.isdigit() and self.chance(0.3):
            step = f"({self.leaf(INT)} or 1)"
        bounds = [trips, trips, f"{trips}, -1, -1", f"{start}, {start} + ({trips}) * {step}, {step}"]
        return INT, [f"for {counter} in range({self.pick(bounds)}):"]

    def loop(self, depth):
        """It may carry a number that starts as a literal; `total = 0` gathers floats too."""
        counter, total, kind = f"i{next(self.names)}", f"total{next(self.names)}", self.kind()
        counter_kind, head = self.loop_head(counter)
        self.counters[counter_kind].append(counter)
        self.loops += 1
        step = f"    {total} {self.pick('++-*')}= {self.operand(kind, 2)}"
        body = self.body(depth)
        self.loops -= 1
        self.counters[counter_kind].pop()
        if self.chance(0.4):
            return head + body
        first = self.pick(["1", self.literal(kind), "0" if "*=" not in step else "3"])
        return [f"{total} = {first}", *head, step, *body, f"{self.target(kind)} += {total}"]

    def block(self, depth, length):
        lines = []
        for _ in range(length):
            lines += self.weighted(
                (7, lambda: self.update(self.kind())),
                (1.5, self.assign_tuple),
                (2 * (depth > 0), lambda: self.branch(depth)),
                (3 * (depth > 0), lambda: self.loop(depth)),
                (bool(self.loops or self.results), self.jump),
            )
        return lines

    def body(self, depth):
        return indent(self.block(depth - 1, self.rng.randint(1, 2)))

    def helper(self):
        name, self.results = f"helper{len(self.helpers)}", [self.kind() for _ in range(self.pick([1, 1, 2]))]
        self.variables = {INT: ["n"], FLOAT: ["x"]}
        lines = [*self.block(1, self.rng.randint(0, 2)), self.finish()]
        self.helpers.append((name, [INT, FLOAT], self.results))
        return [f"def {name}(t, n, x):", *indent(lines), ""]

    def kernel(self):
        lines = ["t = wg.thread_id()", GUARD, "    return"]
        for kind in [INT, FLOAT] + [self.kind() for _ in range(self.rng.randint(0, 3))]:
            lines += self.declare(kind)
        lines += self.block(2, self.rng.randint(1, 4))
        for kind, array in (INT, "integers"), (FLOAT, "floats"):
            # Where only some bits of a variable are stored, the compiler may compute fewer.
            values = [name for name in self.variables[kind] if self.chance(0.8)] + [self.value(kind, 2)]
            lines += [f"{array}[t, {column}] = {value}" for column, value in enumerate(values)]
        if self.chance(0.3):
            lines.append(f"near[t, 0] = {self.approximate()}")
        return [f"def kernel({', '.join(used_parameters(lines))}):", *indent(lines)]


def ordinary_kernels(seed):
    """An endless stream. Each source names the seed of its own arguments."""
    rng = random.Random(seed)
    while True:
        data, helpers = {INT: rng.choice([0, 0, 0.2, 0.5]), FLOAT: rng.choice([0, 0.3, 0.7])}, []
        lines = [f"SEED = {rng.getrandbits(32)}", *PRELUDE]
        for _ in range(rng.choice([0, 0, 1, 2])):
            lines += Writer(rng, data, helpers).helper()
        yield "\n".join(lines + Writer(rng, data, helpers).kernel()) + "\n"
