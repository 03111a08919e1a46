"""Tiles, and their operators."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Final, NoReturn, TypeAlias

import numpy as np

from .._dtypes import BFloat16, DType, as_dtype, bf16, bool as boolean, f32, i32, i64, u64
from ._advice import missing
from ._formulas import Formula, literal
from ._graph import Buffer, Node, record, require_visible
from ._location import mistake
from ._symbols import COMPARISONS, Expr, as_expr, build, is_index, names, undecided
from ._types import distinct_dims, element_type

_I32: Final = range(-(1 << 31), 1 << 31)
_REMAINDER: Final = """
def truncated_remainder(a, b):
    floored = a % b
    return floored - floored.dtype(b) if floored != 0 and (a < 0) != (b < 0) else floored
"""


def _operator(op: str, reflected: bool = False) -> Callable[["Tile", "Operand"], "Tile"]:
    return lambda self, other: operate(op, other, self) if reflected else operate(op, self, other)


class Tile:
    """A value with named dimensions, of which a workgroup holds one tile. With no dimensions it is a scalar."""

    __slots__ = ("_node",)
    __array_ufunc__ = None

    def __init__(self, node: Node) -> None:
        self._node = node

    @property
    def shape(self) -> tuple[Expr, ...]:
        """Its dimensions."""
        return self._node.dims

    @property
    def dtype(self) -> DType:
        """The type of its elements."""
        return self._node.dtype

    __add__, __radd__ = _operator("+"), _operator("+", True)
    __sub__, __rsub__ = _operator("-"), _operator("-", True)
    __mul__, __rmul__ = _operator("*"), _operator("*", True)
    __truediv__, __rtruediv__ = _operator("/"), _operator("/", True)
    __floordiv__, __rfloordiv__ = _operator("//"), _operator("//", True)
    __mod__, __rmod__ = _operator("%"), _operator("%", True)
    __pow__, __rpow__ = _operator("**"), _operator("**", True)
    __and__, __rand__ = _operator("&"), _operator("&", True)
    __or__, __ror__ = _operator("|"), _operator("|", True)
    __xor__, __rxor__ = _operator("^"), _operator("^", True)
    __lshift__, __rlshift__ = _operator("<<"), _operator("<<", True)
    __rshift__, __rrshift__ = _operator(">>"), _operator(">>", True)
    __lt__, __le__, __gt__, __ge__ = _operator("<"), _operator("<="), _operator(">"), _operator(">=")

    def __eq__(self, other: Any) -> Any:
        return operate("==", self, other)

    def __ne__(self, other: Any) -> Any:
        return operate("!=", self, other)

    __hash__ = object.__hash__

    def __neg__(self) -> "Tile":
        return index_tile(-leaf(self)) if self.dtype is i32 else apply("-{0}", self)

    def __pos__(self) -> "Tile":
        return self

    def __abs__(self) -> "Tile":
        return apply("abs({0})", self)

    def __invert__(self) -> "Tile":
        return index_tile(~leaf(self)) if self.dtype is i32 or self.dtype is boolean else apply("~{0}", self)

    def __bool__(self) -> NoReturn:
        raise undecided("a tile")

    def __float__(self) -> NoReturn:
        raise undecided("a tile", "use the functions of `wl`, such as `wl.exp`")

    def __int__(self) -> NoReturn:
        raise undecided("a tile", "use `wl.cast(x, wl.i32)`")

    def __round__(self, _: object = None) -> NoReturn:
        raise undecided("a tile", "use `wl.roundeven(x)`")

    def __array__(self, *_: object, **__: object) -> NoReturn:
        raise mistake("NumPy cannot work on a tile", "use the functions of `wl`, such as `wl.select`")

    def _cast_to(self, dtype: DType) -> "Tile":
        return Tile(converted(node_of(self), dtype))

    def __iter__(self) -> NoReturn:
        raise mistake(f"this is one tile, {self}, and not several")

    def __getitem__(self, _: object) -> NoReturn:
        raise mistake("a tile cannot be indexed", "read it through an `IndexMapping`")

    def __matmul__(self, _: object) -> NoReturn:
        raise mistake("`@` does not say which dimension to sum over", "use `wl.mma(a, b, acc)`")

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> NoReturn:
            raise missing("a tile", name)

    def __repr__(self) -> str:
        return describe(self._node)


Operand: TypeAlias = Tile | Expr | bool | int | float


def describe(node: Node) -> str:
    """A tile's type, for a message."""
    return f"{node.dtype}{names(node.dims) if node.dims else ''}"


@dataclass(frozen=True)
class RegisterType:
    """What `Register[...]` gives. Calling it makes a tile that is filled with one value."""

    dims: tuple[Expr, ...]
    dtype: DType

    def __call__(self, value: Operand) -> Tile:
        filler = node_of(value, self.dtype)
        if not set(filler.dims) <= set(self.dims):
            raise mistake(f"{describe(filler)} does not fit in a tile of {names(self.dims)}")
        return with_dims(converted(filler, self.dtype), self.dims)


class _Register:
    """`Register[*dims, dtype](value)` makes a tile that is filled with one value."""

    def __getitem__(self, items: Any) -> RegisterType:
        *dims, dtype = items if isinstance(items, tuple) else (items,)
        if is_index(dtype):
            raise mistake("a Register ends with its element type", "write `wl.Register[M, N, wl.f32](0.0)`")
        return RegisterType(distinct_dims(dims), element_type(dtype))


Register: Final[Any] = _Register()


def is_float(dtype: DType) -> bool:
    return dtype.dtype.kind == "f"


def is_literal(value: object) -> bool:
    """Whether it is a number of Python's own, which takes the type of what it meets."""
    return isinstance(value, int | float) and not isinstance(value, np.generic | BFloat16)


def constant(number: Any, dtype: DType, dims: Iterable[Expr] = ()) -> Node:
    """A tile of one number, which is converted as a cast would."""
    rounded = dtype(number)
    return record("constant", tuple(dims), dtype, detail=float(rounded) if is_float(dtype) else int(rounded))


def node_of(value: Any, literal_type: DType | None = None) -> Node:
    """Any operand as a node. A number of Python's own gets `literal_type`, if there is one."""
    if isinstance(value, Tile):
        return require_visible(value._node)
    if isinstance(value, Expr):
        return (_exactly(value) if value.is_fraction else index_tile(value))._node
    if is_literal(value):
        return constant(value, literal_type or _natural_type(value))
    if isinstance(value, np.number | np.bool_ | BFloat16):
        return constant(value, bf16 if isinstance(value, BFloat16) else as_dtype(value.dtype))
    if isinstance(value, Buffer):
        value.refuse_as_tile()
    raise mistake(f"expected a tile or a number, not {type(value).__name__}")


def _exactly(fraction: Expr) -> Tile:
    code = {"min": "min({0}, {1})", "max": "max({0}, {1})", "not": "not {0}"}.get(fraction.op)
    return apply(code, *fraction.args) if code else operate(fraction.op, *fraction.args)


def _natural_type(number: int | float) -> DType:
    if isinstance(number, bool | float):
        return boolean if isinstance(number, bool) else f32
    return i32 if number in _I32 else i64 if number < 1 << 63 else u64


def union(nodes: Iterable[Node]) -> tuple[Expr, ...]:
    """The dimensions of all the nodes, in the order of the first that has most."""
    ordered = sorted(nodes, key=lambda node: -len(node.dims))
    return tuple(dict.fromkeys(dim for node in ordered for dim in node.dims))


def with_dims(node: Node, dims: tuple[Expr, ...]) -> Tile:
    """The same values under these dimensions, which include its own."""
    if node.kind == "constant":
        return Tile(constant(node.detail, node.dtype, dims))
    return Tile(record("alias", dims, node.dtype, [node]))


def converted(node: Node, dtype: DType) -> Node:
    """A node's values in another type."""
    if node.dtype is dtype:
        return node
    if node.kind == "constant":
        return constant(node.detail, dtype, node.dims)
    return record("map", node.dims, dtype, [node], detail=Formula(f"wg.{dtype}({{0}})"), op="cast")


def leaf(value: Any) -> Expr:
    """An integer operand as an expression. A 64-bit one saturates, so that it cannot wrap into an array."""
    if not isinstance(value, Tile):
        if not is_index(value):
            raise mistake(f"an index is an integer, not {type(value).__name__}")
        return as_expr(value)
    node = node_of(value)
    if is_float(node.dtype):
        raise mistake(f"an index is an integer, not {describe(node)}", "convert it with `wl.cast(x, wl.i32)`")
    if node.op == "cast" and node.dtype is i64 and node.args[0].dtype is i32:
        node = node.args[0]
    elif node.dtype is not boolean and not np.can_cast(node.dtype.dtype, np.int32):
        lowest = _I32[0] if node.dtype is i64 else 0
        node = apply(f"wg.i32(max(min({{0}}, {_I32[-1]}), {lowest}))", value)._node
    elif node.dtype is not boolean:
        node = converted(node, i32)
    return Expr("node", payload=node, is_condition=node.dtype is boolean)


def index_tile(expr: Expr) -> Tile:
    """An expression's value."""
    nodes = [require_visible(each.payload) for each in expr.leaves() if each.op == "node"]
    return Tile(record("index", union(nodes), boolean if expr.is_condition else i32, exprs=[expr]))


def apply(code: str | Formula, *operands: Any, op: str = "") -> Tile:
    """A formula of each element. Numbers of Python's own become its literals."""
    formula = Formula(code) if isinstance(code, str) else code
    nodes: list[Node] = []
    if isinstance(formula.code, str) and not all(map(is_literal, operands)):
        texts = []
        for operand in operands:
            texts.append(literal(operand) if is_literal(operand) else f"{{{len(nodes)}}}")
            nodes += [] if is_literal(operand) else [node_of(operand)]
        formula = formula._replace(code=formula.code.format(*texts))
    else:
        nodes = [node_of(operand) for operand in operands]
    dtype = formula.result_type([node.dtype for node in nodes])
    return Tile(record("map", union(nodes), dtype, nodes, detail=formula, op=op))


def index_kind(value: Any) -> DType | None:
    """`i32` or `bool` for an operand that index arithmetic takes as it is."""
    if isinstance(value, Tile):
        return value.dtype if value.dtype is i32 or value.dtype is boolean else None
    if isinstance(value, Expr):
        return None if value.is_fraction else boolean if value.is_condition else i32
    return boolean if isinstance(value, bool) else i32 if type(value) is int and value in _I32 else None


def as_divisor(value: Any) -> Any:
    """Keeps the checker from reporting a division by padding."""
    if isinstance(value, Tile) and value.shape and not is_float(value.dtype) and value._node.kind != "constant":
        return Tile(record("divisor", value.shape, value.dtype, [node_of(value)]))
    return value


def operate(op: str, a: Any, b: Any) -> Tile:
    """A binary operator. On `i32` it stays an expression, in which an access can find consecutive positions."""
    b = as_divisor(b) if op in ("//", "%") else b
    kinds = index_kind(a), index_kind(b)
    is_arithmetic = op in ("+", "-", "*", "//", "%") or op in COMPARISONS
    if kinds[0] is kinds[1] and kinds[0] and (op in ("&", "|", "^") or (is_arithmetic and kinds[0] is i32)):
        return index_tile(build("rem" if op == "%" else op, leaf(a), leaf(b)))
    if op == "%":
        if any(isinstance(each, float) or (isinstance(each, Tile) and is_float(each.dtype)) for each in (a, b)):
            return apply("wg.fmod({0}, {1})", a, b)
        return apply(Formula("truncated_remainder({0}, {1})", _REMAINDER), a, b)
    return apply(f"{{0}} {op} {{1}}", a, b, op=op)
