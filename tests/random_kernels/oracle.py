"""Runs a kernel's source as plain Python over the model's numbers.

Python itself cannot show two rules, so the source is rewritten first. A product under a sum is marked, to be fused.
And a variable's type after a branch depends on the path not taken: types are found by evaluating each statement on
sample values, and a cast goes on every path into a join. Each helper is rewritten once for each list of types.
"""

import ast
import functools
import types

import arithmetic
from arithmetic import BOOL, F32, I32, TYPES, Number, Unspecified, common_type, plain, promote

OPERATORS = {
    **{ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%", ast.Pow: "**"},
    **{ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^", ast.LShift: "<<", ast.RShift: ">>"},
    **{ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="},
    **{ast.USub: "-", ast.Invert: "~", ast.And: " and ", ast.Or: " or "},
}


class OutOfRange(Exception):
    """The kernel must fail its bounds check."""


class Array:
    """Elements are nested lists of Python numbers, with None where nothing has been written."""

    def __init__(self, dtype, elements):
        self.type, self.elements = dtype, elements

    def position(self, index):
        """Only a literal counts from the end."""
        least = 0 if isinstance(index, Number) else -len(self.elements)
        if not least <= plain(index) < len(self.elements):
            raise OutOfRange(index)
        return plain(index)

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
            self.elements[self.position(index)] = self.type(value).value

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
    return value.type if isinstance(value, Number) else repr(value)


def join(samples):
    """A sample of the type that values from several paths take."""
    if isinstance(samples[0], tuple):
        return tuple(join(column) for column in zip(*samples, strict=True))
    if all(describe(sample) == describe(samples[0]) for sample in samples):
        return samples[0]
    typed = [sample.type for sample in samples if isinstance(sample, Number)]
    literals = [sample for sample in samples if not isinstance(sample, Number)]
    dtype = functools.reduce(promote, typed, BOOL)
    if literals:
        dtype = promote(dtype, F32 if dtype.is_float else I32)
    return common_type(dtype(1), *literals)(1)


def cast(value, dtype):
    if isinstance(dtype, tuple):
        return tuple(cast(*pair) for pair in zip(value, dtype, strict=True))
    return dtype(value) if isinstance(dtype, arithmetic.Type) else value


def cast_text(text, sample):
    return f"cast({text}, {describe(sample)!r})"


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
            **TYPES,
            thread_id=lambda: I32(0),
            private=lambda _, dtype: SampleArray(dtype, [1]),
        )
        self.namespace = {
            "wg": self.wg,
            "cast": cast,
            "bool": BOOL,
            "range": arithmetic.loop_range,
            "sample_range": lambda *bounds: iter([arithmetic.counter_type(bounds)(1)]),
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


def run(source, arguments, threads):
    """Runs the function `kernel` once for each thread. Arrays among the arguments are changed in place."""
    program = Program(source)
    samples = [
        SampleArray(value.type, [[1]] if isinstance(value.elements[0], list) else [1])
        if isinstance(value, Array)
        else value
        for value in arguments
    ]
    kernel = program.namespace[program.rewrite("kernel", samples)]
    program.wg.private = lambda length, dtype: Array(dtype, [None] * length)
    for thread in range(threads):
        program.wg.thread_id = functools.partial(I32, thread)
        kernel(*arguments)
