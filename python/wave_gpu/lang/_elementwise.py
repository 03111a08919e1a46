"""Operations on each element. Operands meet by the names of their dimensions, and any may be a number."""

import functools
import textwrap
from collections.abc import Callable, Sequence
from typing import Any

from .._dtypes import DTypeLike, bool as boolean, f32, i32, i64
from .._errors import CompileError
from .._formulas import X, Y, fn, intrinsic
from .._native import ElementFunction, Formula
from .._resolve import Resolver
from ._graph import Node, record
from ._location import mistake, placed
from ._symbols import Expr, as_expr, build, comparison, is_index, names
from ._tiles import (
    Operand,
    Tile,
    apply,
    as_plain,
    describe,
    index_kind,
    index_tile,
    is_float,
    is_literal,
    leaf,
    node_of,
    operand_of,
    operate,
    union,
    with_dims,
)
from ._types import distinct_dims, element_type


def scalar(value: Operand, dtype: DTypeLike) -> Tile:
    """A number or a symbol as a tile with no dimensions."""
    return cast(value, dtype)


def cast(x: Operand, dtype: DTypeLike) -> Tile:
    """Converts as a kernel does: floats round to nearest even, and a float cast to an integer saturates."""
    return Tile(node_of(x, element_type(dtype)))


def broadcast(x: Operand, target_shape: Sequence[Expr]) -> Tile:
    """Repeats a tile along more dimensions."""
    node, dims = operand_of(x), distinct_dims(target_shape)
    if not set(node.dims) <= set(dims):
        raise mistake(
            f"{describe(node)} cannot be broadcast to {names(dims)}, which lacks one of its dimensions",
            f"list all of {names(node.dims)}, or reduce it first",
        )
    return with_dims(node, dims)


def permute(x: Tile, target_shape: Sequence[Expr]) -> Tile:
    """Reorders a tile's dimensions. It costs nothing, since operands meet by name."""
    node, dims = operand_of(x), distinct_dims(target_shape)
    if set(node.dims) != set(dims):
        raise mistake(f"{names(dims)} is not an order of the dimensions of {describe(node)}", "name each of them once")
    return with_dims(node, dims)


def select(cond: Operand, if_true: Operand, if_false: Operand) -> Tile:
    """`if_true` where `cond` holds, and `if_false` elsewhere."""
    condition = node_of(cond)
    if condition.dtype is not boolean:
        raise mistake(f"a condition is a bool, not {describe(condition)}", "compare it, or use `wl.cast(x, wl.i1)`")
    if index_kind(if_true) is index_kind(if_false) is i32:
        return index_tile(build("select", leaf(Tile(condition)), leaf(if_true), leaf(if_false)))
    # The operands join as in a sum, where a plain one takes the other's type. `|` keeps a narrow integer's too.
    has_float = any(is_float(operand_of(arm).dtype) for arm in (if_true, if_false))
    joined = apply(X + Y if has_float else X | Y, if_true, if_false)._node
    if joined.is_plain and not has_float:
        return index_tile(build("select", leaf(Tile(condition)), leaf(if_true), leaf(if_false)))
    has_integer = any(not is_literal(arm) and not is_float(operand_of(arm).dtype) for arm in (if_true, if_false))
    dtype = f32 if has_integer and has_float and joined.dtype.itemsize == 2 else joined.dtype
    arms = [_as_plain_float(arm) if joined.is_plain else node_of(arm, dtype) for arm in (if_true, if_false)]
    operands = [condition, *arms]
    return Tile(record("map", union(operands), dtype, operands, op="select", is_plain=joined.is_plain))


def _as_plain_float(value: Any) -> Node:
    node = operand_of(float(value) if is_literal(value) else value)
    return node if is_float(node.dtype) else apply(X * 1.0, value)._node


def elementwise(function: Callable[..., Any] | str, *operands: Operand) -> Tile:
    """Applies a function of numbers, written in the kernel language, to each element.

    The function may also be text: a `lambda`, or source whose last `def` is meant.
    """
    if isinstance(function, Formula):
        return apply(function, *operands)
    resolver = Resolver()
    match function if isinstance(function, str) else resolver.constant(function):
        case ("Builtin", path):
            return apply(Formula.call(path, *map(Formula.operand, range(len(operands)))), *operands)
        case ("DType", name) if len(operands) == 1:
            return cast(operands[0], name)
        case ("Unsupported", what) if callable(function):
            raise mistake(f"elementwise cannot apply {what}")
        case ("Function", _):
            pass
        case _ if not isinstance(function, str):
            raise mistake(f"elementwise takes a function first, not {type(function).__name__}")
    try:
        written = ElementFunction(textwrap.dedent(function).strip() if isinstance(function, str) else resolver.closures)
    except CompileError as error:
        raise placed(error) from None
    return apply(written, *operands)


def self_index(dim: Expr, dtype: "DTypeLike | type[int]" = int, elements_per_thread: object = None) -> Tile:
    """Each element's position along a whole dimension. As an `int` it is plain."""
    dim = as_expr(dim)
    position = Tile(record("position", [dim], i64, detail=dim, is_plain=True))
    return position if dtype is int else cast(position, dtype)


def tile_start(dim: Expr) -> Tile:
    """The position of the present tile's first element along a dimension."""
    return Tile(record("tile_start", (), i64, detail=as_expr(dim), is_plain=True))


def tile_size(dim: Expr) -> Tile:
    """The size that was chosen for a dimension's tiles: those of its loops, or else the workgroup's."""
    return Tile(record("tile_size", (), i64, detail=as_expr(dim), is_plain=True))


def apply_expr(values: Operand | Sequence[Operand], fn: Callable[..., Any]) -> Tile:
    """Evaluates an index expression, of symbols and of each value. A comparison gives a `bool`."""
    result = fn(*map(leaf, values if isinstance(values, Sequence) else [values]))
    return result if isinstance(result, Tile) else index_tile(leaf(result))


def _rounded(x: Operand, of_floats: Formula, of_quotients: Callable[[Formula], Formula]) -> Tile:
    """A quotient of integers is rounded exactly, to an integer."""
    node = operand_of(x)
    if node.divides_integers:
        return apply(of_quotients(node.detail), *map(Tile, node.args))
    return apply(of_floats, Tile(node))


def _truncated(number: Formula) -> Formula:
    return Formula.call("builtins.int", number)


def _rounded_away(quotient: Formula) -> Formula:
    a, b = map(_truncated, quotient.args)
    return _truncated((2 * a + fn.sign(a) * fn.abs(b)) / (2 * b))


def _function(
    name: str,
    summary: str,
    given: Formula | None = None,
    count: int = 1,
    of_quotients: Callable[[Formula], Formula] | None = None,
) -> Callable[..., Tile]:
    formula = intrinsic(name, count) if given is None else given

    def function(*operands: Operand) -> Tile:
        if len(operands) != count:
            raise mistake(f"{name} takes {count} operand{'s' * (count > 1)}, not {len(operands)}")
        return _rounded(operands[0], formula, of_quotients) if of_quotients else apply(formula, *operands)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = summary
    return function


abs = _function("abs", "The absolute value.")
sign = _function("sign", "-1, 0 or 1.")
exp = _function("exp", "e to the power x.")
exp2 = _function("exp2", "2 to the power x.")
expm1 = _function("expm1", "exp(x) - 1, accurate near 0.")
log = _function("log", "The natural logarithm.")
log2 = _function("log2", "The base-2 logarithm.")
log10 = _function("log10", "The base-10 logarithm.")
log1p = _function("log1p", "log(1 + x), accurate near 0.")
sqrt = _function("sqrt", "The square root.")
rsqrt = _function("rsqrt", "1 / sqrt(x).")
cbrt = _function("cbrt", "The cube root.")
reciprocal = _function("reciprocal", "1 / x.", 1 / X)
sin = _function("sin", "The sine.")
cos = _function("cos", "The cosine.")
tan = _function("tan", "The tangent.")
asin = _function("asin", "The inverse sine.")
acos = _function("acos", "The inverse cosine.")
atan = _function("atan", "The inverse tangent.")
sinh = _function("sinh", "The hyperbolic sine.")
cosh = _function("cosh", "The hyperbolic cosine.")
tanh = _function("tanh", "The hyperbolic tangent.")
tanh_approx = _function("tanh_approx", "`tanh`, which `use_fast_math` makes approximate.", fn.tanh(X))
asinh = _function("asinh", "The inverse hyperbolic sine.")
acosh = _function("acosh", "The inverse hyperbolic cosine.")
atanh = _function("atanh", "The inverse hyperbolic tangent.")
erf = _function("erf", "The error function.")
erfc = _function("erfc", "1 - erf(x), accurate for large x.")
sigmoid = _function("sigmoid", "1 / (1 + exp(-x)).", 1 / (1 + fn.exp(-X)))
softsign = _function("softsign", "x / (1 + abs(x)).", X / (1 + fn.abs(X)))
trunc = _function("trunc", "Rounds toward zero.", of_quotients=_truncated)
roundeven = _function(
    "roundeven",
    "Rounds to the nearest whole number, and a tie to the even one.",
    fn.rint(X),
    of_quotients=functools.partial(Formula.call, "builtins.round"),
)
round = _function(
    "round",
    "Rounds to the nearest whole number, and a tie away from zero.",
    fn.abs(X - fn.trunc(X)).equals(0.5).select(fn.trunc(X) + fn.sign(X), fn.rint(X)),
    of_quotients=_rounded_away,
)
isnan = _function("isnan", "Whether it is a NaN.")
isinf = _function("isinf", "Whether it is infinite.")
isfinite = _function("isfinite", "Whether it is neither infinite nor a NaN.")
powf = _function("powf", "x to the power y.", X**Y, 2)
atan2 = _function("atan2", "The angle of the point (x, y), given y first.", count=2)
remf = _function("remf", "The remainder, with the sign of the dividend.", fn.fmod(X, Y), 2)
hypot = _function("hypot", "sqrt(x * x + y * y), without overflow.", count=2)
copysign = _function("copysign", "The magnitude of x with the sign of y.", count=2)
fmax = _function("fmax", "The greater, skipping a NaN.", count=2)
fmin = _function("fmin", "The lesser, skipping a NaN.", count=2)
fma = _function("fma", "a * b + c, rounded once.", count=3)
clip = _function("clip", "x, held between two bounds.", count=3)


def rand(seed: Operand, counter: Operand) -> Tile:
    """For each counter, an `f32` drawn evenly from 0 up to 1. It is what `wg.random.uniform` gives, on every device."""
    return apply(intrinsic("random.uniform", 2), seed, counter)


def randn(seed: Operand, counter: Operand) -> Tile:
    """Like `rand`, but from the normal distribution."""
    return apply(intrinsic("random.normal", 2), seed, counter)


def randint(seed: Operand, counter: Operand) -> Tile:
    """Like `rand`, but 32 random bits, as a `u32`."""
    return apply(intrinsic("random.bits", 2), seed, counter)


def _on_symbols_or_tiles(op: str, name: str, a: Any, b: Any) -> Any:
    if is_index(a) and is_index(b):
        return build(op, a, b)
    # As an `i32`, the extreme of one and a plain integer might wrap.
    is_mixed = op != "cdiv" and len({operand_of(each).is_plain for each in (a, b) if not is_literal(each)}) == 2
    if index_kind(a) is index_kind(b) is i32:
        return index_tile(build(op, *(leaf(as_plain(each) if is_mixed else each) for each in (a, b))))
    return apply(intrinsic(name, 2), a, b)


def maximum(a: Operand, b: Operand) -> Any:
    """The greater, or a NaN if there is one. Of two symbols, it is an expression."""
    return _on_symbols_or_tiles("max", "maximum", a, b)


def minimum(a: Operand, b: Operand) -> Any:
    """The lesser, or a NaN if there is one. Of two symbols, it is an expression."""
    return _on_symbols_or_tiles("min", "minimum", a, b)


def cdiv(a: Operand, b: Operand) -> Any:
    """`a / b` on integers, rounded up. Of two symbols, it is an expression."""
    return _on_symbols_or_tiles("cdiv", "cdiv", a, b)


def floor(x: Operand) -> Any:
    """Rounds down. `floor(M / 4)` is an expression."""
    if isinstance(x, Expr):
        return build("//", x, 1)
    return _rounded(x, fn.floor(X), functools.partial(Formula.call, "math.floor"))


def ceil(x: Operand) -> Any:
    """Rounds up. `ceil(M / 4)` is an expression."""
    if isinstance(x, Expr):
        return build("cdiv", x, 1)
    return _rounded(x, fn.ceil(X), functools.partial(Formula.call, "math.ceil"))


def _comparison(name: str, op: str) -> Callable[[Operand, Operand], Any]:
    def compare(a: Operand, b: Operand) -> Any:
        return comparison(op, as_expr(a), b) if is_index(a) and is_index(b) else operate(op, a, b)

    compare.__name__ = compare.__qualname__ = name
    compare.__doc__ = f"`a {op} b`."
    return compare


eq, ne = _comparison("eq", "=="), _comparison("ne", "!=")
lt, le = _comparison("lt", "<"), _comparison("le", "<=")
gt, ge = _comparison("gt", ">"), _comparison("ge", ">=")
