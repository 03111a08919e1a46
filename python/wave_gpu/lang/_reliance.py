"""Finds where a kernel's results rely on how a dimension is cut into tiles."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Final

from ._graph import Body, Node, node_for
from ._signature import Signature
from ._symbols import Expr, as_expr

_ARITHMETIC: Final = ("index", "alias", "map")
_LONGEST_GUESS: Final = 128


def _derived(nodes: Sequence[Node], seeds: Iterable[Node], kinds: Sequence[str] | None = None) -> set[Node]:
    """Some nodes, and those that are computed from them."""
    found = set(seeds)
    for node in nodes:
        if (kinds is None or node.kind in kinds) and not found.isdisjoint(node.inputs()):
            found.add(node)
    return found


class StartUses:
    """The accesses whose indices come from `tile_start(dim)`, among some nodes."""

    def __init__(self, nodes: Sequence[Node], dim: Expr, signature: Signature) -> None:
        starts, sizes = (
            {node for node in nodes if node.kind == kind and node.detail == dim} for kind in ("tile_start", "tile_size")
        )
        self._reads: list[Node] = []
        self._writes: list[Node] = []
        self._blocks: list[int] = []
        """The divisor of each `tile_start(dim) // 128` that leads to an index."""
        self._reads_only_blocks = True
        if not starts:
            return
        placed, adapted = _derived(nodes, starts, _ARITHMETIC), _derived(nodes, sizes, _ARITHMETIC)
        for node in nodes:
            if node.kind in ("write", "atomic") and not placed.isdisjoint(node.in_exprs()):
                self._writes.append(node)
            elif node.kind in ("read", "set_symbol") and (placed - adapted).intersection(node.in_exprs()):
                self._reads.append(node)
        blocks = {node: block for node in placed if (block := _block_of(node, starts, signature))}
        for node, block in blocks.items():
            if self._reaches(_derived(nodes, [node], _ARITHMETIC), [*self._reads, *self._writes]):
                self._blocks.append(block)
        others = _derived([node for node in nodes if node not in blocks], starts, _ARITHMETIC)
        self._reads_only_blocks = not self._writes and not self._reaches(others, self._reads)

    @staticmethod
    def _reaches(values: set[Node], accesses: Sequence[Node]) -> bool:
        return any(not values.isdisjoint(node.in_exprs()) for node in accesses)

    def __bool__(self) -> bool:
        return bool(self._reads or self._writes)

    def size(self, given: Expr | None) -> Expr | None:
        """A tile size that was not given is one that keeps each tile within a block."""
        if given is not None or not self._blocks:
            return given
        block = math.gcd(*self._blocks)
        return as_expr(min(block & -block, _LONGEST_GUESS) if self._reads_only_blocks else block)

    def needs_exactly(self, size: Expr | None) -> bool:
        """A smaller power of two reads the same blocks. Any other use may tell one size from another."""
        if not self or size is None or size.number == 1:
            return False
        number = size.number
        if number is None or number & (number - 1) or not self._reads_only_blocks:
            return True
        return any(block % number for block in self._blocks)


def _block_of(node: Node, starts: set[Node], signature: Signature) -> int | None:
    if node.kind != "index" or node.exprs[0].op != "//":
        return None
    dividend, divisor = node.exprs[0].args
    block = signature.resolve(divisor).number
    return block if block and block > 0 and _uncast(dividend) in starts else None


def _uncast(index: Expr) -> Node | None:
    while index.op == "node":
        if (node := node_for(index)).kind != "index":
            return node
        index = node.exprs[0]
    return None


def _inside_out(body: Body) -> Iterator[Node]:
    """Each node after its inputs, among which are its body's results."""
    for node in body.nodes:
        yield from _inside_out(node.body) if node.body else ()
        yield node


def has_result_for_each_tile(body: Body, dim: Expr) -> bool:
    """Whether a loop uses a reduction of its tile by itself, as a scale is, and not as part of a running one."""
    nodes = list(_inside_out(body))
    running = _derived(nodes, body.carried)
    alone = [node for node in nodes if node not in running or node.kind == "write"]
    along = [node for node in alone if node.kind in ("reduce", "scan", "combine", "mma") and node.detail == dim]
    if any(node.kind == "write" and node.args[0] not in running for node in _derived(alone, along)):
        return True
    return any(dim in node.dims for node in _derived(alone, [node for node in along if dim not in node.dims]))


def moves(body: Body) -> dict[tuple[str, str], set[Expr]]:
    """For an array that is read and one like it that is all overwritten, the dimensions along which elements move."""
    overwritten = [
        node.detail for node in body.nodes if node.kind == "write" and not node.args[1:] and not _moved(node)
    ]
    found: dict[tuple[str, str], set[Expr]] = {}
    for node in (each for each in body.walk() if each.kind == "read" and _moved(each)):
        for buffer in (each for each in overwritten if each.type == node.detail.type):
            found.setdefault((node.detail.name, buffer.name), set()).update(_moved(node))
    return found


def _moved(access: Node) -> list[Expr]:
    pairs = zip(access.detail.shape, map(_uncast, access.exprs), strict=True)
    return [dim for dim, node in pairs if node is None or node.kind != "position" or node.detail not in [dim]]
