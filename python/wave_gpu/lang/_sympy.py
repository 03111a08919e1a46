"""Expressions as SymPy's, and back. This is imported only once a program has brought SymPy itself."""

import functools
from typing import Any, Final

import sympy

from ._location import mistake
from ._symbols import Expr, Symbol, as_expr, build, expr_of, leaf_of

_COMPARISONS: Final = {"==": sympy.Eq, "!=": sympy.Ne, "<": sympy.Lt, "<=": sympy.Le, ">": sympy.Gt, ">=": sympy.Ge}
_SAME: Final = {"+": sympy.Add, "*": sympy.Mul, "%": sympy.Mod, "min": sympy.Min, "max": sympy.Max, **_COMPARISONS}
_LOGIC: Final = {"&": sympy.And, "|": sympy.Or, "^": sympy.Xor, "not": sympy.Not}
_DERIVED: Final = {
    "-": lambda a, b: a - b,
    "/": lambda a, b: a / b,
    "//": lambda a, b: sympy.floor(a / b),
    "cdiv": lambda a, b: sympy.ceiling(a / b),
}
_OPS: Final = {function: op for op, function in (_SAME | _LOGIC).items()}
_SEPARATOR: Final = "\0"
"""Between the parts of the name of a leaf that is not a symbol."""


def to_sympy(expr: Expr) -> Any:
    """What SymPy lacks, such as `&` on integers, becomes an undefined function that is named after the operator."""
    done: dict[Expr, Any] = {}
    for part in map(expr_of, expr._index.parts()):
        if part.number is not None:
            done[part] = sympy.sympify(bool(part.number) if part.is_condition else part.number)
        elif not part.args:
            details = () if part.op == "symbol" else (part.op, part.label[1], int(part.is_condition))
            done[part] = sympy.Symbol(_SEPARATOR.join(map(str, (part.label[0], *details))), integer=True)
        else:
            takes_conditions = any(arg.is_condition for arg in part.args)
            known = _LOGIC if takes_conditions and part.is_condition else {} if takes_conditions else _SAME | _DERIVED
            done[part] = (known.get(part.op) or sympy.Function(part.op))(*(done[arg] for arg in part.args))
    return done[expr]


def from_sympy(value: Any) -> Expr:
    if isinstance(value, sympy.Symbol):
        name, *details = value.name.split(_SEPARATOR)
        return leaf_of(details[0], name, int(details[1]), details[2] == "1") if details else Symbol(name)
    if isinstance(value, sympy.logic.boolalg.BooleanAtom):
        return as_expr(bool(value))
    if value.is_Integer:
        return as_expr(int(value))
    if (value.is_Rational or value.is_Mul or value.is_Pow) and (quotient := sympy.fraction(value))[1] != 1:
        return build("/", *map(from_sympy, quotient))
    if value.is_Pow and value.exp.is_Integer:
        return functools.reduce(functools.partial(build, "*"), [from_sympy(value.base)] * int(value.exp))
    if isinstance(value, sympy.Piecewise) and value.args[-1].cond == sympy.true:
        found = from_sympy(value.args[-1].expr)
        for choice, condition in reversed(value.args[:-1]):
            found = build("select", from_sympy(condition), from_sympy(choice), found)
        return found
    if isinstance(value, sympy.floor | sympy.ceiling):
        return build("//" if isinstance(value, sympy.floor) else "cdiv", from_sympy(value.args[0]), 1)
    if isinstance(value, sympy.Abs):
        return abs(from_sympy(value.args[0]))
    if value.func in _OPS and len(value.args) > 1:
        return functools.reduce(functools.partial(build, _OPS[value.func]), map(from_sympy, value.args))
    if (op := _OPS.get(value.func, value.func.__name__)) in (*_SAME, *_LOGIC, *_DERIVED, "select"):
        return build(op, *map(from_sympy, value.args))
    raise mistake(f"`{value}` is not arithmetic on integers", "use the functions of `wl`, such as `wl.sqrt`")
