"""A hypothesis strategy for the source of kernels whose threads do not cooperate.

Each thread owns one element of `v_TYPE` and one row of `m_TYPE`. Every loop ends. Every index is in range, but in
the few kernels that test whether a bounds check that is needed survives.
The generator knows only whether an expression is an integer; exact types are left to the compiler and the oracle.
"""

import functools
import re
from dataclasses import dataclass

from hypothesis import strategies as st
from number_types import TYPES

COLUMNS = 4
INTEGER, NUMBER = "integer", "number"
INTEGER_TYPES = ["i32", "u32", "i64", "u8", "i8", "i16", "u16", "u64"]
FLOAT_TYPES = ["f32", "f64", "f16", "bf16"]
INTEGER_LITERALS = [1, 0, 2, 3, 4, 5, 7, 8, 10, 16, 31, 100, 127, -1, -2, -7, 255, 256, 1000, 65536, 2**31 - 1, 2**33]
FLOAT_LITERALS = [0.5, 1.0, 0.1, 2.0, -1.0, 0.0, -0.0, 3.0, 1 / 3, -2.5, 0.999, 1e-3, 100.25, 1e4]
DIVISORS = [2, 1, 3, 4, 7, 10, 256, 1000, -1, -7, 2**31 - 1, 2**33]
COMPARISONS = ["<", ">", "<=", ">=", "==", "!="]
PARAMETER = re.compile(rf"\b(?:[vm]_(?:{'|'.join(TYPES)})|alpha|count|limit|active|integers|floats|near)\b")


@dataclass
class Variable:
    name: str
    kind: str
    # It may hold a bare literal, so it is used only beside a value that has a type.
    loose: bool = False
    assignable: bool = True


@dataclass
class Helper:
    name: str
    parameters: list[Variable]
    results: list[str]
    arrays: list[str]


@functools.cache
def indices(count):
    return st.integers(0, count - 1)


def indent(lines):
    return [f"    {line}" for line in lines]


class Writer:
    """Writes one function. Choices are listed with the simplest first."""

    may_fault = True

    def __init__(self, draw, helpers, integer_types, float_types, is_risky=False):
        self.draw, self.helpers = draw, helpers
        self.types = {INTEGER: integer_types, NUMBER: float_types * 2 + integer_types}
        self.words = ["u32", "u64"] if "u64" in integer_types else ["u32", "i32", "i64"]
        self.variables = [Variable("t", INTEGER, assignable=False)]
        self.privates = []
        self.results = None
        self.is_risky = is_risky
        self.loops = self.names = 0

    def below(self, count):
        return self.draw(indices(count))

    def pick(self, choices):
        return choices[self.below(len(choices))]

    def weighted(self, *choices):
        return self.pick([choice for weight, choice in choices for _ in range(weight)])

    def new_name(self, prefix):
        self.names += 1
        return f"{prefix}{self.names}"

    def kind(self):
        return self.pick([INTEGER, NUMBER])

    def literal(self, kind):
        value = self.pick(INTEGER_LITERALS if kind == INTEGER or self.below(4) == 3 else FLOAT_LITERALS)
        return f"({value})" if repr(value).startswith("-") else repr(value)

    def constant(self, kind, depth):
        """Has a type, and is left for the compiler to fold."""
        if depth <= 0 or self.below(2) == 0:
            return f"wg.{self.pick(self.types[kind])}({self.literal(kind)})"
        operator = self.pick(["+", "-", "*", "%", *(["//", "^"] if kind == INTEGER else "/")])
        is_division = operator in ("%", "//", "/")
        right = f"wg.{self.pick(self.types[kind])}({self.pick([3, 7, -2])})" if is_division else self.constant(kind, 0)
        return f"({self.constant(kind, depth - 1)} {operator} {right})"

    def index(self, extent, depth):
        if depth <= 0 or self.below(3) == 0:
            return self.pick([str(self.below(extent)), str(self.below(extent)), "-1"])
        value = self.typed(INTEGER, depth - 1)
        return self.pick([f"{value} % {extent}", f"{value} & {extent - 1}", f"max(min({value}, {extent - 1}), 0)"])

    def element(self, kind, depth):
        privates = [private for private in self.privates if kind == NUMBER or private[1] in INTEGER_TYPES]
        if privates and self.below(3) == 2:
            name, _, extent = self.pick(privates)
            return f"{name}[{self.index(extent, depth)}]"
        dtype = self.pick(self.types[kind])
        if self.below(2) == 0:
            return f"v_{dtype}[t]"
        return self.pick(["m_{}[t, {}]", "m_{}[t, {}]", "m_{}[t][{}]"]).format(dtype, self.index(COLUMNS, depth))

    def variable(self, kind, loose):
        fitting = [v for v in self.variables if kind in (NUMBER, v.kind) and (loose or not v.loose)]
        return self.pick(fitting[::-1]).name

    def operand(self, kind, depth):
        """Any expression, a literal included."""
        return self.weighted(
            (4, lambda: self.typed(kind, depth)),
            (3, lambda: self.literal(kind)),
            (2, lambda: self.variable(kind, loose=True)),
            (1, lambda: self.constant(kind, depth)),
            (self.results is None, lambda: "count" if kind == INTEGER else "alpha"),
        )()

    def operands(self, kind, depth):
        return self.pick([list, reversed])([self.typed(kind, depth), self.operand(kind, depth)])

    def infix(self, operators, kind, depth):
        return f"({f' {self.pick(operators)} '.join(self.operands(kind, depth))})"

    def typed(self, kind, depth):
        """An expression whose value is not known before the kernel runs."""
        leaves = (3, lambda: self.variable(kind, loose=False)), (2, lambda: self.element(kind, depth))
        if depth <= 0:
            return self.weighted(*leaves)()
        depth -= 1
        typed, operand = functools.partial(self.typed, kind, depth), functools.partial(self.operand, kind, depth)
        helpers = [helper for helper in self.helpers if helper.results in ([kind], [INTEGER])]
        return self.weighted(
            *leaves,
            (6, lambda: self.infix("+-*", kind, depth)),
            (2, lambda: f"wg.{self.pick(self.types[kind])}({self.typed(NUMBER, depth)})"),
            (2, lambda: f"({typed()} {self.pick('+-')} {self.infix('*', kind, depth)})"),
            (2, lambda: f"({self.infix('*', kind, depth)} {self.pick('+-')} {operand()})"),
            (1, lambda: f"({operand()} if {self.condition(depth)} else {typed()})"),
            (1, lambda: f"{self.pick(['min', 'max', 'wg.minimum', 'wg.maximum'])}({self.listed(kind, depth)})"),
            (1, lambda: f"{self.pick(['abs', '-'])}({typed()})"),
            (1, lambda: f"({typed()} {self.pick(['and', 'or'])} {operand()})"),
            (1, lambda: f"({typed()} {self.pick('+*')} {self.condition(depth)})"),
            (1, lambda: f"({typed()} + {self.infix(COMPARISONS, self.kind(), depth)})"),
            (2 * bool(helpers), lambda: self.call(self.pick(helpers), depth)),
            (7, lambda: self.integer_operation(depth) if kind == INTEGER else self.float_operation(depth)),
        )()

    def listed(self, kind, depth):
        return ", ".join(self.operands(kind, depth))

    def divisor(self, depth):
        value = self.typed(INTEGER, depth)
        return value if self.takes_risk() else self.pick([f"({value} | 1)", f"({value} or 3)"])

    def finite(self, depth):
        value = self.typed(NUMBER, depth)
        quotient = f"{self.typed(INTEGER, 0)} / {self.divisor(0)}"
        return value if self.takes_risk() else self.pick([f"min(1e4, max(-1e4, {value}))", quotient])

    def takes_risk(self):
        return self.may_fault and self.below(6) == 5

    def integer_operation(self, depth):
        typed = functools.partial(self.typed, INTEGER, depth)
        word = f"wg.{self.pick(self.words)}"
        return self.weighted(
            (4, lambda: self.infix("&|^", INTEGER, depth)),
            (2, lambda: f"({self.operand(INTEGER, depth)} {self.pick(['//', '%'])} {self.divisor(depth)})"),
            (2, lambda: f"({typed()} {self.pick(['//', '%'])} {self.pick(DIVISORS)})"),
            (2, lambda: f"({typed()} {self.pick(['<<', '>>'])} {self.pick([1, 2, 3, 7, 8, 16, 31])})"),
            (1, lambda: f"({typed()} ^ ({typed()} {self.pick(['<<', '>>'])} {self.pick([32, 40, 63, 64])}))"),
            (2, lambda: f"({typed()} {self.pick(['<<', '>>'])} ({typed()} & {self.pick([7, 31, 127])}))"),
            (1, lambda: f"(~{typed()})"),
            (1, lambda: f"(({typed()}) ** {self.pick([2, 3, 5, f'({typed()} & 3)'])})"),
            (1, lambda: f"{self.pick(['int', 'round'])}({self.finite(depth)})"),
            (1, lambda: f"wg.{self.pick(['popcount', 'clz'])}({self.pick([word, ''])}({typed()}))"),
            (1, lambda: f"wg.mul_hi({word}({typed()}), {word}({typed()}))"),
            (1, lambda: f"wg.cdiv({self.operand(INTEGER, depth)}, {self.divisor(depth)})"),
        )()

    def float_operation(self, depth):
        def real():
            return f"wg.{self.pick(FLOAT_TYPES)}({self.typed(NUMBER, depth)})"

        return self.weighted(
            (3, lambda: self.typed(INTEGER, depth + 1)),
            (4 * self.may_fault, lambda: self.infix("/", NUMBER, depth)),
            (1, lambda: f"({self.operand(NUMBER, depth)} / {self.pick([real, lambda: self.divisor(depth)])()})"),
            (1, lambda: f"({real()} {self.pick(['%', '//'])} {self.operand(NUMBER, depth)})"),
            (1, lambda: f"({self.typed(NUMBER, depth)} {self.pick(['%', '//', '/'])} {self.pick([0.1, 3, -2.5])})"),
            (1, lambda: f"wg.sqrt(abs({real()}))"),
            (1, lambda: f"wg.{self.pick(['floor', 'ceil', 'trunc', 'rint'])}({real()})"),
            (1, lambda: f"wg.fma({real()}, {real()}, {self.operand(NUMBER, depth)})"),
        )()

    def condition(self, depth):
        kind, inner = self.kind(), depth - 1
        return self.weighted(
            (2, lambda: f"(t % {self.pick([2, 3, 5])} {self.pick(COMPARISONS)} 1)"),
            (6, lambda: self.comparison(kind, inner)),
            (1, lambda: f"m_bool[t, {self.index(COLUMNS, inner)}]"),
            (1, lambda: f"wg.{self.pick(['isnan', 'isinf'])}(wg.f32({self.typed(NUMBER, inner)}))"),
            (1, lambda: f"({self.pick([1, 0.5])} <= {self.typed(kind, inner)} < {self.typed(kind, inner)})"),
            (1, lambda: f"(not {self.typed(kind, inner)})"),
            (3 * (depth > 0), lambda: self.logic(inner)),
        )()

    def comparison(self, kind, depth):
        """One that the types alone cannot decide, since a branch that the compiler drops joins no types."""
        sides = self.weighted(
            (2, lambda: [self.typed(kind, depth), self.typed(kind, depth)]),
            (2, lambda: [self.typed(kind, depth), self.pick(["1", "2", "5", "100", "0.5", "-0.0"])]),
            (1, lambda: [f"wg.i64({self.typed(INTEGER, depth)})", self.literal(INTEGER)]),
            (1, lambda: [f"wg.{self.pick(FLOAT_TYPES)}({self.typed(kind, depth)})", self.operand(kind, depth)]),
        )()
        return f"({f' {self.pick(COMPARISONS)} '.join(self.pick([list, reversed])(sides))})"

    def logic(self, depth):
        return f"({self.condition(depth)} {self.pick(['and', 'or', '&', '|', '^', '=='])} {self.condition(depth)})"

    def value_for(self, variable, depth):
        return (self.operand if variable.loose else self.typed)(variable.kind, depth)

    def call(self, helper, depth):
        arguments = [self.value_for(parameter, depth) for parameter in helper.parameters]
        return f"{helper.name}({', '.join(['t', *arguments, *helper.arrays])})"

    def declare(self):
        variable = Variable(self.new_name("x"), self.kind(), loose=self.below(4) == 3)
        line = f"{variable.name} = {self.value_for(variable, self.below(3))}"
        self.variables.append(variable)
        return [line]

    def target(self, kind=None):
        choices = [variable for variable in self.variables if variable.assignable and kind in (None, variable.kind)]
        return self.pick(choices[::-1])

    def assign(self):
        variable = self.target()
        return [f"{variable.name} = {self.value_for(variable, 1 + self.below(3))}"]

    def update(self):
        variable = self.target()
        operator = self.pick(["+", "-", "*", *(["^", "|", "&", "//", "%"] if variable.kind == INTEGER else "++/")])
        if operator in ("//", "%"):
            return [f"{variable.name} {operator}= {self.divisor(self.below(3))}"]
        value = (self.typed if variable.loose else self.operand)(variable.kind, self.below(3))
        return [f"{variable.name} {operator}= {value}"]

    def store(self):
        if self.results is not None:
            return self.update()
        target = "m_bool[t, 0]" if self.below(12) == 11 else self.element(NUMBER, 1)
        return [f"{target} {self.pick(['=', '=', '+=', '*='])} {self.typed(self.kind(), 2)}"]

    def assign_tuple(self):
        helpers = [helper for helper in self.helpers if len(helper.results) > 1]
        if helpers and self.below(2):
            helper = self.pick(helpers)
            value = self.call(helper, 1)
            targets = [self.target(None if kind == INTEGER else NUMBER) for kind in helper.results]
        else:
            targets = [self.target() for _ in range(2 + self.below(2))]
            value = ", ".join(self.value_for(variable, self.below(2)) for variable in targets)
        return [f"{', '.join(variable.name for variable in targets)} = {value}"]

    def finish(self):
        if self.results is None:
            return ["return"]
        return [f"return {', '.join(self.typed(kind, 2) for kind in self.results)}"]

    def jump(self, depth):
        before = self.block(depth - 1, self.below(2))
        last = self.weighted((3 * self.loops, ["break"]), (3 * self.loops, ["continue"]), (1, None)) or self.finish()
        return [f"if {self.condition(1)}:", *indent(before + last)]

    def branch(self, depth):
        lines = [f"if {self.condition(2)}:", *self.body(depth)]
        if self.below(4) == 3:
            lines += [f"elif {self.condition(1)}:", *self.body(depth)]
        return [*lines, "else:", *self.body(depth)] if self.below(2) else lines

    def loop(self, depth):
        counter = Variable(self.new_name("i"), INTEGER, assignable=False)
        limit = f"wg.{self.pick(['i32', 'i32', 'i64', 'u8'])}({self.typed(INTEGER, 1)} % 5)"
        limit = self.pick([str(self.below(5)), limit, limit, limit if self.loops else str(5 + self.below(14))])
        style = self.weighted((5, "range"), (3, "while"), (1, "row"))
        if style == "row":
            counter.kind = self.kind()
            head, first = [f"for {counter.name} in m_{self.pick(self.types[counter.kind])}[t]:"], []
        elif style == "range":
            if self.below(4) == 3:
                counter = self.target(INTEGER)
            bounds = self.pick(["{}", "1, {}", "{}, -1, -1", "-2, {}, 2", "{}, 9, 3", "1, {}, t % 2 * 3 - 1"])
            head, first = [f"for {counter.name} in range({bounds.format(limit)}):"], []
        else:
            test = f"{counter.name} < {limit}" + self.pick(["", f" and {self.condition(1)}"])
            head, first = [f"{counter.name} = t % 2", f"while {test}:"], [f"    {counter.name} += 1"]
        self.variables.append(counter)
        self.loops += 1
        lines = head + first + self.body(depth)
        self.loops -= 1
        self.variables.pop()
        return [*lines, "else:", *self.body(depth)] if self.below(8) == 7 else lines

    def risky_access(self):
        """An index that range analysis may take to be in range, and that may not be."""
        name, value = self.new_name("at"), self.typed(INTEGER, 1)
        edge, offset = self.pick([4, 3, 5]), self.pick(["", "", " + 1", " - 1", " * 2", " // 2", " >> 1"])
        forms = ["{0}", "{0} % {1}", "abs({0})", "max({0}, 0)", "min({0}, {1} - 1)", "{0} & {1}", "wg.u8({0}) >> 6"]
        guards = ["0 <= {0} < {1}", "{0} < {1}", "{0} >= 0", "wg.u32({0}) < {1}", "0 < {0} + 1 <= {1}", "t > {1}"]
        access = f"m_{self.pick(self.types[NUMBER])}[t, {name}{offset}] += 1"
        if self.below(3) == 2:
            return [f"for {name} in range({self.below(2)}, min(wg.i32({value}), {edge})):", f"    {access}"]
        lines = [f"{name} = {self.pick(forms).format(value, edge)}", f"if {self.pick(guards).format(name, edge)}:"]
        return [*lines, f"    {access}"]

    def block(self, depth, length):
        known, lines = len(self.variables), []
        for _ in range(length):
            lines += self.weighted(
                (3, self.assign),
                (4, self.update),
                (3, self.store),
                (1, self.declare),
                (5 * self.is_risky, self.risky_access),
                (2, self.assign_tuple),
                (3 * (depth > 0), lambda: self.branch(depth)),
                (3 * (depth > 0), lambda: self.loop(depth)),
                ((4 if self.loops else 1) * (depth >= 0), lambda: self.jump(depth)),
            )()
        del self.variables[known:]
        return lines

    def body(self, depth):
        return indent(self.block(depth - 1, 1 + self.below(3)))

    def first_variables(self):
        """One variable of each kind, so that there is always something to assign."""
        lines = [f"n = {self.typed(INTEGER, 1)}", f"y = {self.typed(NUMBER, 1)}"]
        self.variables += [Variable("n", INTEGER), Variable("y", NUMBER)]
        return lines

    def helper(self):
        parameters = [Variable(self.new_name("p"), self.kind(), self.below(3) == 2) for _ in range(self.below(4))]
        self.variables += parameters
        self.results = [self.kind() for _ in range(self.pick([1, 1, 2, 3]))]
        lines = self.first_variables() + self.block(2, self.below(3)) + self.finish()
        helper = Helper(f"helper{len(self.helpers)}", parameters, self.results, used_parameters(lines))
        self.helpers.append(helper)
        names = ["t", *(parameter.name for parameter in parameters), *helper.arrays]
        return [f"def {helper.name}({', '.join(names)}):", *indent(lines), ""]

    def kernel(self):
        lines = ["t = wg.thread_id()", *self.first_variables()]
        for _ in range(self.pick([0, 0, 1, 2])):
            name, dtype, extent = self.new_name("local"), self.pick(self.types[NUMBER]), self.pick([2, 4, 5, 9])
            lines += [f"{name} = wg.private({extent}, wg.{dtype})", f"for k in range({extent}):"]
            lines.append(f"    {name}[k] = {self.typed(NUMBER, 0)} + k")
            self.privates.append((name, dtype, extent))
        for _ in range(self.below(5)):
            lines += self.declare()
        # Enough values that stay live to the end to need more than 32 registers and 4 predicates.
        flags = []
        for number in range(self.pick([0, 0, 0, 12, 40])):
            variable = Variable(self.new_name("x"), self.kind())
            lines.append(f"{variable.name} = {self.element(variable.kind, 0)} + {number}")
            self.variables.append(variable)
            if number % 6 == 0:
                flags.append(Variable(self.new_name("flag"), INTEGER))
                lines.append(f"{flags[-1].name} = {self.condition(0)}")
        lines += self.block(3, 1 + self.below(6))
        for column, variable in enumerate(self.variables[1:] + flags):
            lines.append(f"{'integers' if variable.kind == INTEGER else 'floats'}[t, {column}] = {variable.name}")
        return [f"def kernel({', '.join(used_parameters(lines))}):", *indent(lines)]


def used_parameters(lines):
    return sorted(set(PARAMETER.findall("\n".join(lines))))


def type_mix(draw):
    """Few types make values meet their own kind; many make them promote.

    A u64 is refused beside a signed type, which bytes and shorts widen to, so it seldom shares a kernel with them.
    """
    integers = draw(st.sampled_from([INTEGER_TYPES[:-1]] * 12 + [["u64", "u32"]] * 3 + [INTEGER_TYPES]))
    return [
        draw(st.just(names) | st.lists(st.sampled_from(names), min_size=1, max_size=3))
        for names in (integers, FLOAT_TYPES)
    ]


@st.composite
def kernels(draw):
    # The results are held in f64, which would otherwise always be the default float.
    helpers, lines, mix = [], ['DEFAULT_FLOAT = "f32"'] * draw(indices(2)), type_mix(draw)
    for _ in range(draw(indices(3))):
        lines += Writer(draw, helpers, *mix).helper()
    return "\n".join(lines + Writer(draw, helpers, *mix, is_risky=draw(indices(6)) == 5).kernel()) + "\n"
