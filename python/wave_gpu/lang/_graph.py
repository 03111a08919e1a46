"""What tracing records: a kernel's maths over named dimensions, before any constraint applies."""

import itertools
import weakref
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Literal, NoReturn, TypeAlias

from .._dtypes import DType, bool as boolean, f32, i64
from ._constraints import Constraint
from ._location import Location, here, mistake
from ._signature import Signature
from ._symbols import Expr, leaf_of
from ._types import MemoryType

Kind: TypeAlias = Literal[
    "constant",  # detail: the number
    "parameter",  # detail: its name
    "position",  # detail: a dimension
    "tile_start",  # detail: a dimension
    "tile_size",  # detail: a dimension
    "index",  # exprs: an integer or a condition
    "map",  # detail: a `Formula` or an `ElementFunction`
    "alias",  # its argument, under these dimensions
    "read",  # detail: a `Buffer`; exprs: an index for each of its axes; args: a mask; op: what it is, if it was moved
    "write",  # as a read, with the value as the first argument
    "atomic",  # as a write; op: how it combines
    "fence",
    "reduce",  # detail: a dimension; op: add, min or max, or minimum or maximum, which keep a NaN
    "scan",  # detail: a dimension
    "combine",  # detail: a dimension; op: reduce or scan. A reduction's last result is whether it had any elements
    "element",  # detail: a dimension, whose tiles then have one element
    "mma",  # detail: the dimension that it sums over
    "set_symbol",  # detail: the symbol; exprs: its value
    "loop",  # detail: a `Loop`; args: the initial values
    "branch",  # args: the condition, then the results where it is false
    "carried",  # detail: a position among a loop's values
    "result",  # detail: a position among the results of its argument
]

_EFFECTS = ("write", "atomic", "fence", "set_symbol", "loop", "branch")


@dataclass(frozen=True, eq=False)
class Buffer:
    """An array parameter, as the kernel's body sees it."""

    name: str
    type: MemoryType

    @property
    def shape(self) -> tuple[Expr, ...]:
        """Its dimensions."""
        return self.type.dims

    @property
    def dtype(self) -> DType:
        """The type of its elements."""
        return self.type.dtype

    def position_along(self, dim: Expr) -> Expr:
        """What an access takes as each element's position."""
        return position_along(dim)

    def __getitem__(self, _: object) -> None:
        raise mistake(f"`{self.name}` is in memory, and cannot be indexed", f"use `wl.read({self.name})`")

    def __setitem__(self, _: object, __: object) -> None:
        raise mistake(f"`{self.name}` is in memory, and cannot be indexed", f"use `wl.write(value, {self.name})`")

    def refuse_as_tile(self, *_: object) -> NoReturn:
        """Reports that it stands where its contents were meant."""
        raise mistake(f"`{self.name}` is in memory, and a tile is needed", f"use `wl.read({self.name})`")

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __rtruediv__ = refuse_as_tile
    __neg__ = __pow__ = __matmul__ = __lt__ = __le__ = __gt__ = __ge__ = _cast_to = refuse_as_tile


@dataclass(frozen=True)
class Loop:
    """The arguments of `iterate`."""

    dim: Expr
    step: int
    start: Expr | None
    end: Expr | None
    until: Expr | None
    condition: Expr | None


@dataclass(eq=False)
class Body:
    """A sequence of operations."""

    nodes: list["Node"] = field(default_factory=list)
    carried: list["Node"] = field(default_factory=list)
    yields: list["Node"] = field(default_factory=list)
    along: Expr | None = None
    """The dimension of its loop."""
    is_exact: bool = False
    """Whether what it does depends on the size of its loop's tiles."""
    ragged: set[Expr] = field(default_factory=set)
    """The dimensions along which its loop's bounds, or the symbols that it has set, differ."""

    def walk(self) -> Iterator["Node"]:
        """Its nodes in order, each before those inside it."""
        for node in self.nodes:
            yield node
            if node.body:
                yield from node.body.walk()


@dataclass(eq=False, kw_only=True)
class KernelBody(Body):
    """The outermost one, with what its operations need to know of the kernel."""

    signature: Signature
    constraints: Sequence[Constraint]
    default_float: DType
    """The type of a plain float that meets no other."""
    types: Mapping[Any, DType]
    """What each `TypeVar` stands for."""
    declared: set[Expr] = field(default_factory=set)
    """The dimensions of its arrays."""
    serials: Iterator[int] = field(default_factory=itertools.count)
    """For the names of the arrays that it adds."""


@dataclass(eq=False, repr=False)
class Node:
    """One operation, and its result."""

    kind: Kind
    dims: tuple[Expr, ...]
    dtype: DType
    args: tuple["Node", ...]
    exprs: tuple[Expr, ...]
    detail: Any
    op: str
    location: Location
    owner: Body
    is_plain: bool = False
    """Whether the user gave it no type. Then `dtype` is `i64`, or the default float."""
    body: Body | None = None
    is_checked: bool = False
    """For an access, whether an index that comes from memory must be inside the array."""
    is_sum: bool = False
    """Whether it is a plain integer that comes from a sum, and so keeps its 64 bits beside a typed one."""
    divides_integers: bool = False
    """Whether it is `a / b` of integers, which can be rounded exactly."""
    typed: dict[DType, "Node"] = field(default_factory=dict)
    """For a plain float, the same computed in each type that it has met."""
    serial: int = field(default_factory=itertools.count().__next__)

    @property
    def leaf(self) -> Expr:
        """What stands for it in an expression."""
        _named[self.serial] = self
        return leaf_of("node", "a tile", self.serial, self.dtype is boolean)

    def in_exprs(self) -> list["Node"]:
        """The nodes that its expressions name."""
        return nodes_in(self.exprs)

    def inputs(self) -> list["Node"]:
        """Every node that it reads, its body's results among them."""
        return [*self.args, *self.in_exprs(), *(self.body.yields if self.body else ())]

    def __repr__(self) -> str:
        return "a tile"


_named: weakref.WeakValueDictionary[int, Node] = weakref.WeakValueDictionary()


def node_for(leaf: Expr) -> Node:
    """The node that a leaf of the kind `node` stands for."""
    if (node := _named.get(leaf.label[1])) is None:
        raise mistake("this expression holds a tile of another kernel", "compute that tile in this one")
    return node


def nodes_in(exprs: Sequence[Expr]) -> list[Node]:
    """The nodes that some expressions name."""
    return [node_for(leaf) for expr in exprs for leaf in expr.leaves() if leaf.op == "node"]


_open_bodies: ContextVar[tuple[Body, ...]] = ContextVar("open_bodies", default=())


@contextmanager
def recording(kernel: Body | None = None) -> Iterator[Body]:
    """Records operations in a new body, or in that of a kernel."""
    body = kernel or Body()
    token = _open_bodies.set((body,) if kernel else (*_open_bodies.get(), body))
    try:
        yield body
    finally:
        _open_bodies.reset(token)


def is_tracing() -> bool:
    return bool(_open_bodies.get())


def kernel_body() -> KernelBody:
    """That of the kernel being traced."""
    if not (bodies := _open_bodies.get()) or not isinstance(bodies[0], KernelBody):
        raise mistake("tiles exist only inside a tile kernel", "decorate the function with `@wl.wave`")
    return bodies[0]


def default_float() -> DType:
    """The type of a plain float that meets no other, in the kernel being traced."""
    return kernel_body().default_float if is_tracing() else f32


def open_bodies() -> tuple[Body, ...]:
    """Those that are being traced, from the kernel's own inward."""
    return _open_bodies.get()


def iterated_dims() -> list[Expr]:
    return [body.along for body in _open_bodies.get() if body.along is not None]


def ragged_dims() -> set[Expr]:
    """Tiles have one element along these, such as a sequence or an expert, so a value need not name them."""
    return {dim for body in _open_bodies.get() for dim in body.ragged}


def is_visible(node: Node) -> bool:
    return node.owner in _open_bodies.get()


def require_visible(node: Node) -> Node:
    """Refuses a tile whose body has ended."""
    if not is_visible(node):
        raise mistake(
            f"this tile was made on line {node.location.line}, in a body that has ended",
            "return it from that `iterate` or `conditional`",
        )
    return node


def _require_one_spelling(dims: Sequence[Expr]) -> None:
    """Dimensions are told apart by how they are written, so `N / 2` would meet `N // 2` as another one."""
    for exact in (dim for dim in dims if dim.op == "/"):
        for other in (dim for dim in dims if dim.op in ("//", "cdiv") and dim.args == exact.args):
            raise mistake(f"`{exact}` and `{other}` are two dimensions", "write it the same way everywhere")


def record(
    kind: Kind,
    dims: Sequence[Expr],
    dtype: DType,
    args: Sequence[Node] = (),
    *,
    exprs: Sequence[Expr] = (),
    detail: Any = None,
    op: str = "",
    is_plain: bool = False,
) -> Node:
    """Adds an operation to the body being traced."""
    kernel_body()
    _require_one_spelling(dims)
    body = _open_bodies.get()[-1]
    node = Node(kind, tuple(dims), dtype, tuple(args), tuple(exprs), detail, op, here(), body, is_plain)
    if is_plain and dtype is i64:
        node.is_sum = (kind in ("reduce", "scan") and op == "add") or any(each.is_sum for each in node.inputs())
    body.nodes.append(node)
    return node


def position_along(dim: Expr) -> Expr:
    """Each element's position, for use in an index."""
    return record("position", [dim], i64, detail=dim, is_plain=True).leaf


def prune(body: Body) -> dict[Node, list[Node]]:
    """Removes what nothing needs, and gives the users of each node that stays."""
    users: dict[Node, list[Node]] = defaultdict(list)

    def visit(body: Body) -> None:
        kept = []
        for node in reversed(body.nodes):
            if node in users or node.kind in _EFFECTS or node.kind == "carried":
                kept.append(node)
                for used in node.inputs():
                    users[used].append(node)
                if node.body:
                    visit(node.body)
        body.nodes = kept[::-1]

    visit(body)
    return users
