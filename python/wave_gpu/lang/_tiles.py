"""Tiles, and their operators."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Final, NoReturn, TypeAlias

import numpy as np

from .._dtypes import DType, NarrowFloat, as_dtype, bool as boolean, f32, f64, i32, i64, u64
from .._errors import CompileError
from .._formulas import X, Y
from .._native import ElementFunction, Formula
from ._advice import missing
from ._graph import Buffer, Node, default_float, is_visible, node_for, record, require_visible
from ._location import mistake, placed
from ._symbols import (
    COMPARISONS,
    Expr,
    as_expr,
    build,
    expr_of,
    is_index,
    is_symbolic,
    names,
    refuse_threads,
    undecided,
)
from ._types import distinct_dims, element_type

_I32: Final = range(-(1 << 31), 1 << 31)
_I64: Final = range(-(1 << 63), 1 << 63)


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
        return index_tile(-leaf(self)) if index_kind(self) is i32 else apply(-X, self)

    def __pos__(self) -> "Tile":
        return self

    def __abs__(self) -> "Tile":
        return apply(abs(X), self)

    def __invert__(self) -> "Tile":
        return index_tile(~leaf(self)) if index_kind(self) else apply(~X, self)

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
        return Tile(node_of(self, dtype))

    def _sympy_(self) -> Any:
        return leaf(self)._sympy_()

    def __iter__(self) -> NoReturn:
        raise mistake(f"this is one tile, {self}, and not several")

    def __getitem__(self, _: object) -> NoReturn:
        raise mistake("a tile cannot be indexed", "read the elements that you need with `wl.read(memory, at=...)`")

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
            raise mistake(
                f"{value} does not fit in a tile of {names(self.dims)}",
                "fill it with a value that has no other dimension",
            )
        return with_dims(filler, self.dims)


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
    return isinstance(value, int | float) and not isinstance(value, np.generic | NarrowFloat)


def constant(number: Any, dtype: DType, dims: Iterable[Expr] = ()) -> Node:
    """A tile of one number, which is converted as a cast would."""
    rounded = dtype(number)
    return record("constant", tuple(dims), dtype, detail=float(rounded) if is_float(dtype) else int(rounded))


def operand_of(value: Any) -> Node:
    """Any operand as a node, which may be plain."""
    if isinstance(value, Tile):
        return require_visible(value._node)
    if isinstance(value, Expr):
        return (_exactly(value) if value.is_fraction else index_tile(value))._node
    if is_literal(value):
        if isinstance(value, bool) or not (isinstance(value, float) or int(value) in _I64):
            return constant(value, boolean if isinstance(value, bool) else u64)
        return record("constant", (), default_float() if isinstance(value, float) else i64, detail=value, is_plain=True)
    if isinstance(value, np.number | np.bool_ | NarrowFloat):
        return constant(value, as_dtype(value.element if isinstance(value, NarrowFloat) else value.dtype))
    if isinstance(value, Buffer):
        value.refuse_as_tile()
    if is_symbolic(value):
        return operand_of(as_expr(value))
    raise mistake(f"expected a tile or a number, not {type(value).__name__}")


def node_of(value: Any, dtype: DType | None = None) -> Node:
    """Any operand as a node, converted if there is a type. Otherwise a plain float gets the default one."""
    if dtype is not None and is_literal(value):
        return constant(value, dtype)
    node = operand_of(value)
    return converted(node, dtype or node.dtype) if dtype or is_plain_float(node) else node


def is_plain_float(node: Node) -> bool:
    return node.is_plain and is_float(node.dtype)


def is_size(node: Node) -> bool:
    """Whether a plain integer is a symbol or a position, and not computed from them."""
    return node.kind in ("position", "tile_start", "tile_size") or (
        node.kind == "index" and node.exprs[0].op == "symbol"
    )


def _computed_in(node: Node, dtype: DType) -> Node:
    """A plain float, with every step that leads to it done in `f32` or `f64`."""

    def is_done(step: Node) -> bool:
        return not is_plain_float(step) or (dtype in step.typed and is_visible(step.typed[dtype]))

    # A chain of steps may be as long as the kernel, so this keeps its own stack.
    pending = [node]
    while pending:
        if waiting := [arg for arg in pending[-1].args if not is_done(arg)]:
            pending += waiting
        elif not is_done(step := pending.pop()):
            args = [arg.typed[dtype] if is_plain_float(arg) else arg for arg in step.args]
            detail = float(dtype(step.detail)) if step.kind == "constant" else step.detail
            step.typed[dtype] = record(step.kind, step.dims, dtype, args, detail=detail, op=step.op)
            step.typed[dtype].location = step.location
    return node.typed[dtype]


def _exactly(fraction: Expr) -> Tile:
    done: dict[Expr, Tile] = {}
    for part in (expr_of(each) for each in fraction._index.parts() if each.is_fraction):
        a, b = (done.get(arg, arg) for arg in part.args)
        is_extreme = part.op in ("min", "max")
        done[part] = apply(Formula.call(f"builtins.{part.op}", X, Y), a, b) if is_extreme else operate(part.op, a, b)
    return done[fraction]


def union(nodes: Iterable[Node]) -> tuple[Expr, ...]:
    """The dimensions of all the nodes, in the order of the first that has most."""
    ordered = sorted(nodes, key=lambda node: -len(node.dims))
    return tuple(dict.fromkeys(dim for node in ordered for dim in node.dims))


def with_dims(node: Node, dims: tuple[Expr, ...]) -> Tile:
    """The same values under these dimensions, which include its own."""
    if node.kind == "constant":
        return Tile(record("constant", dims, node.dtype, detail=node.detail, is_plain=node.is_plain))
    return Tile(record("alias", dims, node.dtype, [node], is_plain=node.is_plain))


def converted(node: Node, dtype: DType) -> Node:
    """A node's values in another type."""
    if node.dtype is dtype and not node.is_plain:
        return node
    if node.kind == "constant":
        return constant(node.detail, dtype, node.dims)
    if node.divides_integers and dtype.dtype.kind in "iu":
        return apply(node.detail.cast(dtype), *map(Tile, node.args))._node
    if is_plain_float(node):
        wanted = dtype if dtype in (f32, f64) else f32 if is_float(dtype) else node.dtype
        return converted(_computed_in(node, wanted), dtype)
    if node.is_plain and dtype in (i32, i64):
        return _as_index(node, dtype)
    return record("map", node.dims, dtype, [node], detail=X.cast(dtype), op="cast")


def _as_index(node: Node, dtype: DType) -> Node:
    """A cast through which an access can still find consecutive positions."""
    return record("index", node.dims, dtype, exprs=[node.leaf], op="cast")


def as_plain(value: Any) -> Tile:
    """An integer, without its type."""
    return Tile(record("index", operand_of(value).dims, i64, exprs=[leaf(value)], is_plain=True))


def leaf(value: Any) -> Expr:
    """An integer operand as an expression."""
    if not isinstance(value, Tile):
        if not is_index(value):
            raise mistake(f"an index is an integer, not {type(value).__name__}")
        return as_expr(value)
    node = operand_of(value)
    if is_float(node.dtype):
        hint = "divide with `//`, or " * node.is_plain + "convert it with `wl.cast(x, wl.i32)`"
        raise mistake(f"an index is an integer, not {describe(node)}", hint)
    if node.kind == "map" and node.op == "cast" and node.dtype is i64 and node.args[0].dtype is i32:
        node = _as_index(node.args[0], i64)
    return node.leaf


def _index_types(whole: Expr) -> set[DType]:
    """The types of the tiles that an expression computes with, leaving aside its conditions."""
    counted, types = {whole._index}, set()
    for part in reversed(whole._index.parts()):
        if part in counted and not part.is_condition:
            counted.update(part.args[part.op == "select" :])
            if part.op == "node" and not (node := node_for(Expr(part))).is_plain:
                types.add(i32 if np.can_cast(node.dtype.dtype, np.int32) else i64)
    return types


def index_tile(expr: Expr) -> Tile:
    """An expression's value. It is plain unless a tile in it has a type."""
    nodes = []
    for each in expr.leaves():
        refuse_threads(each)
        nodes += [require_visible(node_for(each))] if each.op == "node" else []
    types = {boolean} if expr.is_condition else _index_types(expr)
    dtype = next(iter(types)) if len(types) == 1 else i64
    return Tile(record("index", union(nodes), dtype, exprs=[expr], is_plain=not types))


def apply(function: Formula | ElementFunction, *operands: Any, op: str = "") -> Tile:
    """A function of each element. Numbers of Python's own become a formula's literals."""
    takes_literals = isinstance(function, Formula) and not all(map(is_literal, operands))
    nodes = [operand_of(each) for each in operands if not (takes_literals and is_literal(each))]
    # A plain integer's width is found later, and changes no type.
    elements = [(i32 if node.is_plain and node.dtype is i64 else node.dtype, node.is_plain) for node in nodes]
    try:
        if isinstance(function, Formula) and len(nodes) < len(operands):
            remaining = map(Formula.operand, range(len(nodes)))
            function = function(*(each if is_literal(each) else next(remaining) for each in operands))
        dtype, is_plain, doubles = function.typing(elements, default_float())
    except CompileError as error:
        # A hint speaks of the kernel language, in which only a user's own function is written.
        raise (mistake(error.problem) if isinstance(function, Formula) else placed(error)) from None
    if not (is_plain and is_float(dtype)):
        for position, node in enumerate(nodes):
            if is_plain_float(node):
                nodes[position] = converted(node, f64 if position in doubles else f32)
    return Tile(record("map", union(nodes), dtype, nodes, detail=function, op=op, is_plain=is_plain))


def index_kind(value: Any) -> DType | None:
    """For an operand that index arithmetic takes as it is: `bool`, or `i32` for that type and for a plain integer."""
    if isinstance(value, Tile):
        is_integer = value.dtype is i32 or (value._node.is_plain and not is_float(value.dtype))
        return i32 if is_integer else boolean if value.dtype is boolean else None
    if isinstance(value, Expr):
        return None if value.is_fraction else boolean if value.is_condition else i32
    return boolean if isinstance(value, bool) else i32 if type(value) is int and value in _I32 else None


def _beside_sum(value: Any) -> Any:
    is_narrow = isinstance(value, Tile) and value.dtype.dtype.kind in "iu" and value.dtype.itemsize < 8
    return as_plain(value) if is_narrow else value


def operate(op: str, a: Any, b: Any) -> Tile:
    """A binary operator. On indices it stays an expression, in which an access can find consecutive positions."""
    a, b = (as_expr(each) if is_symbolic(each) else each for each in (a, b))
    if op not in COMPARISONS and any(isinstance(each, Tile) and each._node.is_sum for each in (a, b)):
        a, b = map(_beside_sum, (a, b))
    kinds = index_kind(a), index_kind(b)
    if op in ("<<", ">>") and kinds[0] is i32 and type(b) is int and b in range(31):
        return operate("*" if op == "<<" else "//", a, 1 << b)
    is_arithmetic = op in ("+", "-", "*", "//", "%") or op in COMPARISONS
    if kinds[0] is kinds[1] and kinds[0] and (op in ("&", "|", "^") or (is_arithmetic and kinds[0] is i32)):
        return index_tile(build(op, leaf(a), leaf(b)))
    result = apply(X.apply(op, Y), a, b, op=op)
    has_float = any(isinstance(each, float) for each in (a, b)) or any(is_float(arg.dtype) for arg in result._node.args)
    result._node.divides_integers = op == "/" and not has_float
    return result
