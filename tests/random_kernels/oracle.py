"""Runs a kernel's source as plain Python over the model's numbers.

Python itself cannot show two rules, so the source is rewritten first. A product under a sum is marked, to be fused.
And a variable's type after a branch depends on the path not taken: types are found by evaluating each statement on
sample values, and a cast goes on every path into a join. Each helper is rewritten once for each list of types.
"""

import ast
import functools
import types

import arithmetic
from arithmetic import Fault, Number, cast, raw
from number_types import F32, INT, TYPES, WIDE_INT, Unspecified, join_type

OPERATORS = {
    **{ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%", ast.Pow: "**"},
    **{ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^", ast.LShift: "<<", ast.RShift: ">>"},
    **{ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="},
    **{ast.USub: "-", ast.Invert: "~", ast.And: " and ", ast.Or: " or "},
}
TYPES_BY_NAME = TYPES | {dtype.name: dtype for dtype in (INT, WIDE_INT)}


class OutOfRange(Fault):
    """The thread must fail its bounds check."""


class Array:
    """Elements are nested lists of Python numbers, with None where nothing has been written."""

    def __init__(self, dtype, elements):
        self.type, self.elements = dtype, elements

    def position(self, index):
        """Only a literal counts from the end."""
        least = 0 if isinstance(index, Number) else -len(self.elements)
        if not least <= raw(index) < len(self.elements):
            raise OutOfRange(index)
        return raw(index)

    def __getitem__(self, index):
        if isinstance(index, tuple):
            return self[index[0]][index[1]]
        element = self.elements[self.position(index)]
        if element is None:
            raise Unspecified("an element that was never written")
        return type(self)(self.type, element) if isinstance(element, list) else Number(self.type, element)

    def __setitem__(self, index, value):
        if isinstance(index, tuple):
            self[index[0]][index[1]] = value
        else:
            self.elements[self.position(index)] = cast(self.type, value).value

    def __iter__(self):
        return (self[index] for index in range(len(self.elements)))


class SampleArray(Array):
    """Stands in for an array while types are being found."""

    def position(self, index):
        return 0


def describe(value):
    """All that the compiler knows of a value."""
    if isinstance(value, tuple):
        return tuple(map(describe, value))
    if isinstance(value, Array):
        return f"{value.type}[]"
    if not isinstance(value, Number):
        return repr(value)
    return f"the quotient of {describe(value.quotient_of)}" if value.quotient_of else value.type.name


def join(samples):
    """A sample of the type that values from several paths take."""
    if isinstance(samples[0], tuple):
        return tuple(join(column) for column in zip(*samples, strict=True))
    first = samples[0]
    if all(sample is first if isinstance(first, Number) else describe(sample) == describe(first) for sample in samples):
        return first
    return arithmetic.convert(join_type(*arithmetic.split(samples)), 1)


def convert(value, name):
    if isinstance(name, tuple):
        return tuple(convert(*pair) for pair in zip(value, name, strict=True))
    return arithmetic.convert(TYPES_BY_NAME[name], value) if name in TYPES_BY_NAME else value


def cast_text(text, sample):
    return f"convert({text}, {describe(sample)!r})"


def join_variables(paths):
    """Variables that some path has not set are dropped."""
    names = [name for name in paths[0] if all(name in path for path in paths)]
    return {name: join([path[name] for path in paths]) for name in names}


class Edge(list):
    """A path into a join. It holds the lines that cast its variables, once the joined types are known."""

    def __init__(self, variables):
        super().__init__()
        self.variables = dict(variables)

    def lead_to(self, joined):
        changed = [name for name in joined if describe(joined[name]) != describe(self.variables[name])]
        self.append("; ".join(f"{name} = {cast_text(name, joined[name])}" for name in changed) or "pass")
        self.variables = dict(joined)


def merge(edges):
    if not edges:
        return None
    joined = join_variables([edge.variables for edge in edges])
    for edge in edges:
        edge.lead_to(joined)
    return joined


def render(lines, depth=0):
    """A list within a list is an indented block; an edge is not indented."""
    for line in lines:
        if isinstance(line, list):
            yield from render(line, depth + (not isinstance(line, Edge)))
        else:
            yield " " * depth + line


@functools.lru_cache(maxsize=4096)
def compiled(text):
    return compile(text, "<sample>", "eval")


class Function:
    """Rewrites one function. `variables` maps names to samples, and is None where no path leads."""

    def __init__(self, program, variables):
        self.program, self.variables = program, variables
        self.returns, self.breaks, self.continues = [], [], []

    def sample(self, text):
        return eval(compiled(text), self.program.namespace, self.variables)

    def condition(self, node):
        if isinstance(node, ast.BoolOp):
            self.condition(node.values[-1])
        text = self.expression(node)
        if not isinstance(self.sample(text), Number):
            raise Unspecified("a condition that the compiler can decide joins no paths")
        return text

    def term(self, node):
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult):
            return f"[{self.expression(node.left)}, {self.expression(node.right)}]"
        return self.expression(node)

    def choice(self, node, arms):
        """Nested conditional expressions end in one join."""
        if isinstance(node, ast.IfExp):
            chosen, other = self.choice(node.body, arms), self.choice(node.orelse, arms)
            return f"({chosen} if {self.condition(node.test)} else {other})"
        arms.append(self.expression(node))
        return arms[-1]

    def expression(self, node):
        text = self.expression
        match node:
            case ast.BinOp(left, ast.Add() | ast.Sub() as op, right):
                return f"sum_of_terms({self.term(left)}, {self.term(right)}, {OPERATORS[type(op)]}1)"
            case ast.BinOp(left, op, right):
                return f"({text(left)} {OPERATORS[type(op)]} {text(right)})"
            case ast.UnaryOp(ast.Not(), operand):
                return f"wg.bool(not {self.condition(operand)})"
            case ast.UnaryOp(op, operand):
                return f"({OPERATORS[type(op)]}{text(operand)})"
            case ast.BoolOp(op, values):
                operands = [*map(self.condition, values[:-1]), text(values[-1])]
                joined = join([self.sample(operand) for operand in operands])
                return cast_text(OPERATORS[type(op)].join(operands), joined)
            case ast.Compare(left, ops, others):
                for operand in others:
                    self.sample(text(operand))
                links = (f" {OPERATORS[type(op)]} {text(other)}" for op, other in zip(ops, others, strict=True))
                return f"({text(left)}{''.join(links)})"
            case ast.IfExp():
                choice = self.choice(node, arms := [])
                return cast_text(choice, join([self.sample(arm) for arm in arms]))
            case ast.Tuple(items):
                return f"({''.join(text(item) + ', ' for item in items)})"
            case ast.Subscript(value, index):
                return f"{text(value)}[{text(index)}]"
            case ast.Call(function, arguments):
                name, arguments = ast.unparse(function), [text(argument) for argument in arguments]
                if name in self.program.definitions:
                    name = self.program.rewrite(name, [self.sample(argument) for argument in arguments])
                return f"{name}({', '.join(arguments)})"
            case ast.Name(name):
                return name
        return ast.unparse(node)

    def bind(self, target, sample):
        if isinstance(target, ast.Tuple):
            for pair in zip(target.elts, sample, strict=True):
                self.bind(*pair)
        elif isinstance(target, ast.Name):
            self.variables[target.id] = sample

    def leave(self, edges):
        """Ends the current path at a join."""
        if self.variables is None:
            return []
        edges.append(Edge(self.variables))
        self.variables = None
        return [edges[-1]]

    def block(self, statements):
        lines = []
        for statement in statements:
            if self.variables is not None:
                lines += self.statement(statement)
        return lines

    def statement(self, node):
        match node:
            case ast.AugAssign(target, op, value):
                return self.statement(ast.Assign([target], ast.BinOp(target, op, value)))
            case ast.Assign([target], value):
                line = f"{self.expression(target)} = {(value := self.expression(value))}"
                self.bind(target, self.sample(value))
                return [line]
            case ast.If():
                lines = self.branch([node], ends := [])
                self.variables = merge(ends)
                return lines
            case ast.For() | ast.While():
                return self.loop(node)
            case ast.Break():
                return [*self.leave(self.breaks), "break"]
            case ast.Continue():
                return [*self.leave(self.continues), "continue"]
            case ast.Return(value):
                self.variables = {"result": self.sample(value := self.expression(value))} if value else {}
                return [f"result = {value}", *self.leave(self.returns), "return result"]
        return [ast.unparse(node)]

    def branch(self, statements, ends):
        """An `if` that is the whole of an arm, as an `elif` is, ends in the same join."""
        match statements:
            case [ast.If(test, body, orelse)]:
                before = dict(self.variables)
                lines = [f"if {self.condition(test)}:", self.branch(body, ends), "else:"]
                self.variables = before
                return [*lines, self.branch(orelse, ends)]
        return self.block(statements) + self.leave(ends)

    def loop(self, node):
        outer, entry, top = (self.breaks, self.continues), Edge(self.variables), self.variables
        returns = list(self.returns)
        first = []
        if isinstance(node, ast.For):
            # What the loop runs over is computed before any variable takes its type in the loop.
            steps = self.expression(node.iter)
            first = [f"steps = {steps}"]
            counter = next(iter(self.sample(f"sample_{steps}" if steps.startswith("range(") else steps)))
        while True:
            self.variables, self.breaks, self.continues, self.returns = dict(top), [], [], list(returns)
            if isinstance(node, ast.For):
                head = f"for {node.target.id} in steps:"
                self.bind(node.target, counter)
            else:
                head = f"while {self.condition(node.test)}:"
            body = self.block(node.body) + self.leave(self.continues)
            bottom = merge(self.continues)
            widened = join_variables([top, bottom or top])
            if all(describe(widened[name]) == describe(top[name]) for name in top):
                break
            top = widened
        settled = merge([entry, *self.continues])
        if any(describe(settled[name]) != describe(top[name]) for name in top):
            raise Unspecified("the types in this loop depend on the order in which they are found")
        ends, self.variables = self.breaks, widened
        self.breaks, self.continues = outer
        otherwise = self.block(node.orelse) + self.leave(ends)
        self.variables = merge(ends)
        return [*first, entry, head, body, "else:", otherwise]


class Program:
    def __init__(self, source):
        self.definitions = {node.name: node for node in ast.parse(source).body if isinstance(node, ast.FunctionDef)}
        self.names = {}
        self.wg = types.SimpleNamespace(
            **{name: functools.partial(cast, dtype) for name, dtype in TYPES.items()},
            thread_id=lambda: Number(INT, 0),
            private=lambda _, caster: SampleArray(caster(0).type, [caster(1).value]),
        )
        self.namespace = {
            "wg": self.wg,
            "convert": convert,
            "range": arithmetic.loop_range,
            "sample_range": lambda *bounds: iter([Number(arithmetic.counter_type(bounds), 1)]),
            "sum_of_terms": arithmetic.sum_of_terms,
        }
        for path, function in arithmetic.FUNCTIONS.items():
            (vars(self.wg) if path.startswith("wg.") else self.namespace)[path.removeprefix("wg.")] = function

    def rewrite(self, name, samples):
        """Defines a version of a function for these types of arguments, and gives its name."""
        key = name, describe(tuple(samples))
        if key not in self.names:
            definition = self.definitions[name]
            parameters = [parameter.arg for parameter in definition.args.args]
            function = Function(self, dict(zip(parameters, samples, strict=True)))
            body = function.block([*definition.body, ast.Return(None)])
            merge(function.returns)
            self.names[key] = f"{name}_version_{len(self.names)}"
            exec("\n".join(render([f"def {self.names[key]}({', '.join(parameters)}):", body])), self.namespace)
        return self.names[key]


def sample_of(array):
    one = cast(array.type, 1).value
    return SampleArray(array.type, [[one]] if isinstance(array.elements[0], list) else [one])


def run(source, arguments, threads, default_float=F32):
    """Runs the function `kernel` once for each thread, and gives the faults that ended any.

    Arrays among the arguments are changed in place, and Python numbers among them are plain.
    """
    arithmetic.kernel.default_float, arithmetic.kernel.is_running = default_float, False
    arguments = [value if isinstance(value, Array | Number) else arithmetic.argument(value) for value in arguments]
    program, faults = Program(source), []
    samples = [sample_of(value) if isinstance(value, Array) else value for value in arguments]
    kernel = program.namespace[program.rewrite("kernel", samples)]
    program.wg.private = lambda length, caster: Array(caster(0).type, [None] * length)
    arithmetic.kernel.is_running = True
    for thread in range(threads):
        program.wg.thread_id = functools.partial(Number, INT, thread)
        try:
            kernel(*arguments)
        except Fault as fault:
            faults.append(fault)
    return faults
