"""Follows what values and accesses depend on, beyond their own dimensions.

A loop's bounds, a condition or a symbol that is set may differ along a dimension that the code under it never names.
"""

from collections.abc import Hashable, Iterable
from typing import Final, NamedTuple, TypeAlias

from ._graph import Body, Node, node_for, nodes_in
from ._signature import Signature
from ._symbols import GET_ITER_ARG, Expr

Origins: TypeAlias = frozenset[Hashable]
"""Dimensions, a `Start` for each `tile_start`, and `_LOADED`."""

_LOADED: Final = "loaded"
_NONE: Final[Origins] = frozenset()


class Start(NamedTuple):
    """Where the present tile begins."""

    dim: Expr


class Effect(NamedTuple):
    """What a write or an atomic depends on."""

    place: Origins
    """Through its indices and its mask, and the loops and conditions around it."""
    sizes: Origins
    value: Origins
    iterated: Origins
    """The dimensions of the loops around it."""

    @property
    def all(self) -> Origins:
        return self.place | self.sizes | self.value


def _union(parts: Iterable[Origins]) -> Origins:
    return _NONE.union(*parts)


class Sources:
    """The origins of a kernel's effects and indices."""

    def __init__(self, body: Body, signature: Signature) -> None:
        self._signature = signature
        self._origins: dict[Node, Origins] = {}
        self._results: dict[Node, list[Origins]] = {}
        self.effects: dict[Node, Effect] = {}
        self.loaded_indices: dict[Node, list[bool]] = {}
        """For each access, whether each of its indices comes from memory."""
        self._follow(body, {}, _NONE, _NONE)

    def _of(self, expr: Expr, symbols: dict[Expr, Origins]) -> Origins:
        leaves = self._signature.reached(expr, hidden=symbols)
        return _union(
            self._origins[node_for(each)] if each.op == "node" else symbols.get(each, _NONE) for each in leaves
        )

    def _deciding(self, exprs: Iterable[Expr], symbols: dict[Expr, Origins]) -> Origins:
        """The origins of some expressions, with their own dimensions."""
        return _union(self._of(each, symbols).union(*(node.dims for node in nodes_in([each]))) for each in exprs)

    def _follow(self, body: Body, symbols: dict[Expr, Origins], around: Origins, iterated: Origins) -> None:
        for node in body.nodes:
            if node.kind == "set_symbol":
                symbols[node.detail] = self._deciding(node.exprs, symbols)
            elif node.kind == "loop":
                self._loop(node, symbols, around, iterated)
            elif node.body and node.kind == "combine":
                self._origins.update(dict.fromkeys(node.body.carried, _NONE))
                self._follow(node.body, symbols, around, iterated)
                found = _union(map(self._origins.__getitem__, node.inputs())) | self._of(node.detail, symbols) - {
                    _LOADED
                }
                self._results[node] = [found - {node.detail}] * (len(node.args) + 1)
            elif node.body:
                test = (self._origins[node.args[0]] - {_LOADED}).union(node.args[0].dims)
                self._follow(node.body, dict(symbols), around | test, iterated)
                pairs = zip(node.body.yields, node.args[1:], strict=True)
                self._results[node] = [test | self._origins[new] | self._origins[old] for new, old in pairs]
            elif node.kind == "result":
                self._origins[node] = self._results[node.args[0]][node.detail]
            elif node.kind != "carried":
                self._origins[node] = self._operation(node, symbols, around, iterated)

    def _operation(self, node: Node, symbols: dict[Expr, Origins], around: Origins, iterated: Origins) -> Origins:
        args, exprs = [self._origins[arg] for arg in node.args], [self._of(expr, symbols) for expr in node.exprs]
        found = _union([*args, *exprs])
        if node.kind in ("reduce", "scan", "mma"):
            return (found | self._of(node.detail, symbols) - {_LOADED}) - {node.detail}
        if node.kind not in ("read", "write", "atomic"):
            return found | {Start(node.detail)} if node.kind == "tile_start" else found
        sizes = _union(self._of(dim, symbols) for dim in node.dims)
        self.loaded_indices[node] = [_LOADED in each for each in exprs]
        if node.kind != "read":
            self.effects[node] = Effect(_union([around, *exprs, *args[1:]]), sizes, args[0], iterated)
        return found | sizes | {_LOADED}

    def _loop(self, node: Node, symbols: dict[Expr, Origins], around: Origins, iterated: Origins) -> None:
        assert node.body is not None
        dim, body, is_while = node.detail.dim, node.body, node.detail.condition is not None
        carried, counter = [self._origins[arg] for arg in node.args], self._deciding(node.exprs[:-1], symbols)
        while True:
            self._origins.update(zip(body.carried, carried, strict=True))
            inner = {**symbols, dim: counter} if is_while else dict(symbols)
            pairs = enumerate(zip(carried, node.args, strict=True))
            named = {GET_ITER_ARG(at): origins.union(arg.dims) for at, (origins, arg) in pairs}
            trips = (self._deciding(node.exprs, inner | named) | self._of(dim, symbols | inner)) - {_LOADED, dim}
            self._follow(body, inner, around | trips, iterated | {dim})
            following = [old | self._origins[new] for old, new in zip(carried, body.yields, strict=True)]
            moved = counter | inner[dim] if is_while else counter
            if (following, moved) == (carried, counter):
                break
            carried, counter = following, moved
        self._results[node] = [(origins | trips) - {dim} for origins in carried]
