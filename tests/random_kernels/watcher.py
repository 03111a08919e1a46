"""Runs a kernel as Python with every operation watched, to find the threads whose answer is not Python's to give.

It supplies no values: those come from the source run untouched.
"""

import ast
import math
import operator
import sys
from fractions import Fraction

import numpy as np

OPERATORS = {
    **{ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.FloorDiv: "floordiv", ast.Mod: "mod"},
    **{ast.Pow: "pow", ast.LShift: "lshift", ast.RShift: "rshift", ast.USub: "neg", ast.Invert: "invert"},
    **{ast.BitAnd: "and_", ast.BitOr: "or_", ast.BitXor: "xor", ast.Not: "not_"},
    **{ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge", ast.Eq: "eq", ast.NotEq: "ne"},
}
COMPARISONS = {operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne, min, max}
DIVISIONS = {operator.truediv, operator.floordiv, operator.mod, divmod}
ROUNDINGS = {int, round, math.floor, math.ceil, math.trunc}
BUILT_IN = {"builtins", "_operator"}
MOST_ITERATIONS = 1000


class MustRaise(Exception):
    """Python raises here, or the manual says that a kernel does."""


class Open(Exception):
    """The manual lets a kernel differ from Python here. The message says why."""


def is_integer(value):
    return isinstance(value, int | np.integer | np.bool_)


def exact(value):
    return value.item() if isinstance(value, np.generic) else value


def watched(name, *arguments):
    return ast.Call(ast.Name(name, ast.Load()), list(arguments), [])


def function_of(op):
    return ast.Attribute(ast.Name("operator", ast.Load()), OPERATORS[type(op)], ast.Load())


class Instrument(ast.NodeTransformer):
    def visit_AugAssign(self, node):
        old = ast.parse(ast.unparse(node.target), mode="eval").body
        return self.visit(ast.Assign([node.target], ast.BinOp(old, node.op, node.value)))

    def visit_BinOp(self, node):
        are_products = tuple(isinstance(getattr(side, "op", None), ast.Mult) for side in (node.left, node.right))
        self.generic_visit(node)
        if isinstance(node.op, ast.Add | ast.Sub) and any(are_products):
            return watched("watch_sum", function_of(node.op), ast.Constant(are_products), node.left, node.right)
        return watched("watch", function_of(node.op), node.left, node.right)

    def visit_UnaryOp(self, node):
        return watched("watch", function_of(node.op), self.visit(node.operand))

    def visit_Compare(self, node):
        """Operands have no effects, so the middle of a chain may be computed twice."""
        self.generic_visit(node)
        links = zip(node.ops, [node.left, *node.comparators], node.comparators, strict=False)
        calls = [watched("watch", function_of(op), left, right) for op, left, right in links]
        return ast.BoolOp(ast.And(), calls) if len(calls) > 1 else calls[0]

    def visit_Call(self, node):
        self.generic_visit(node)
        return watched("watch", node.func, *node.args)


class Watcher:
    """With `all_plain`, the kernel reads no data, so each of its numbers is plain on every path."""

    def __init__(self, source, all_plain, flushes_subnormals):
        self.code = compile(ast.fix_missing_locations(Instrument().visit(ast.parse(source))), "<watched>", "exec")
        self.all_plain, self.flushes_subnormals = all_plain, flushes_subnormals
        self.origins = {}
        self.counts = {}
        """The integers that NumPy typed only because a comparison went into them. To a kernel they are plain."""

    def namespace(self):
        return {"operator": operator, "watch": self.watch, "watch_sum": self.watch_sum}

    def operands_of(self, value, function):
        """What this very object was computed from, if by that function."""
        _, maker, operands = self.origins.get(id(value), (None, None, None))
        return operands if maker is function else None

    def before(self, function, values):
        integers = all(map(is_integer, values))
        if function in DIVISIONS and values[1] == 0:
            if function is not operator.truediv and integers:
                raise MustRaise("an integer zero divisor")
            if function is operator.truediv and integers and self.all_plain:
                raise MustRaise("a plain zero divisor")
        elif function in (operator.lshift, operator.rshift) and values[1] < 0:
            raise (MustRaise if self.all_plain else Open)("a negative shift")
        elif function is operator.pow and integers and values[1] < 0:
            raise Open("a negative power")
        elif function in (operator.lshift, operator.pow) and integers and values[1] > 64:
            raise Open("past 64 bits")
        elif function in ROUNDINGS and not abs(values[0]) < 2**64:
            raise MustRaise("no integer of 64 bits")
        elif function is math.copysign and math.isnan(values[1]):
            raise Open("the sign of a NaN")

    def after(self, function, arguments, values, result):
        if function in COMPARISONS and function(*values) != exact(result) and result == result:
            raise Open("NumPy rounds an integer to compare it")
        if function in ROUNDINGS and (operands := self.operands_of(arguments[0], operator.truediv)):
            if all(map(is_integer, operands)) and function(Fraction(*operands)) != result:
                raise Open("Python rounds a quotient of integers")
        if function is operator.truediv and values[1] and float(values[0]) / float(values[1]) != result == result:
            raise Open("Python divides integers past 53 bits exactly")
        if (
            function is operator.pow
            and isinstance(result, float)
            and values[1] == 2
            and values[0] * values[0] != result == result
        ):
            raise Open("the C library's square is not correctly rounded")
        if function is range and result[MOST_ITERATIONS:]:
            raise Open("a long loop")
        for item in result if isinstance(result, tuple) else [result]:
            if isinstance(item, np.integer) and all(map(is_integer, values)) and function.__module__ in BUILT_IN:
                if function(*values) != result:
                    raise Open("past 64 bits")
            elif isinstance(item, int) and not -(2**63) <= item < 2**63:
                raise Open("past 64 bits")
            elif self.flushes_subnormals and isinstance(item, float) and 0 < abs(item) < sys.float_info.min:
                raise Open("a subnormal")

    def watch(self, function, *arguments):
        values = [exact(argument) for argument in arguments]
        self.before(function, values)
        are_plain = all(isinstance(each, int | np.bool_) or id(each) in self.counts for each in arguments)
        if (
            function is operator.truediv
            and are_plain
            and values[1] == 0
            and any(isinstance(each, np.generic) for each in arguments)
        ):
            raise Open("a zero divisor that NumPy typed for a comparison's sake")
        try:
            result = function(*arguments)
        except (ArithmeticError, ValueError) as error:
            raise Open("Python raises where floats give an infinity or a NaN") from error
        self.after(function, arguments, values, result)
        if are_plain and isinstance(result, np.integer):
            self.counts[id(result)] = result
        if function in (operator.mul, operator.truediv):
            self.origins[id(result)] = result, function, values
        return result

    def watch_sum(self, function, are_products, *terms):
        result = self.watch(function, *terms)
        for side, term in enumerate(terms):
            if are_products[side] and isinstance(term, float):
                a, b = self.operands_of(term, operator.mul)
                if math.isfinite(a) and math.isfinite(b) and Fraction(float(a)) * Fraction(float(b)) != exact(term):
                    raise Open("a fused product")
        return result
