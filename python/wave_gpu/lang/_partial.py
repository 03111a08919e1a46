"""Decides whether a dimension can be split across workgroups, although something reduces it.

Each workgroup then holds only part of a result. That is sound if every such part ends in an atomic that combines the
parts in the same way, or is written to a place that depends on the workgroup.
"""

from collections.abc import Set
from typing import Literal, TypeAlias

import numpy as np

from .._formulas import X
from ._graph import Body, Node
from ._symbols import Expr
from ._tiles import is_float

Part: TypeAlias = Literal["whole", "zero", "add", "min", "max", "other"]
"""A value is right by itself, is a part that the named operation completes, or is a part that nothing completes."""


def first_reduction(body: Body, dim: Expr) -> Node | None:
    """The first operation that gathers values from along a dimension."""
    for node in body.walk():
        if node.kind in ("reduce", "scan", "combine", "mma") and node.detail == dim:
            return node
        if node.kind == "loop" and node.detail.dim == dim and node.args:
            return node
    return None


class Parts:
    """Follows the parts of results through a kernel, supposing that one dimension is split."""

    def __init__(self, body: Body, dim: Expr, combining: Set[Node], per_workgroup: Set[Node]) -> None:
        """The sets are the effects that all the workgroups aim at one place, and those that each aims at its own."""
        self._dim, self._combining, self._per_workgroup = dim, combining, per_workgroup
        self._parts: dict[Node, Part] = {}
        self._results: dict[Node, list[Part]] = {}
        self._misuses: dict[Node, bool] = {}
        self._follow(body)

    @property
    def are_combined(self) -> bool:
        """Whether no part is taken for a whole."""
        return not any(self._misuses.values())

    def is_partial(self, node: Node) -> bool:
        """Whether each workgroup has its own part of a value."""
        return self._parts[node] not in ("whole", "zero")

    def _follow(self, body: Body) -> None:
        for node in body.nodes:
            if node.kind != "carried":
                self._parts[node] = self._part(node)

    def _part(self, node: Node) -> Part:
        if node.body and node.kind == "combine":
            self._parts.update(dict.fromkeys(node.body.carried, "whole"))
            self._follow(node.body)
            is_partial = node.detail == self._dim or any(map(self.is_partial, node.inputs()))
            self._results[node] = ["other" if is_partial else "whole"] * (len(node.args) + 1)
            return "whole"
        if node.body:
            return self._control(node, node.body)
        parts = [self._parts[arg] for arg in node.args]
        op = node.op.removesuffix("imum")
        partial = [each for each in node.inputs() if self.is_partial(each)]
        match node.kind:
            case "constant":
                return "zero" if node.detail == 0 else "whole"
            case "alias" | "map" if partial and self._dim in node.dims:
                return "other"
            case "alias":
                return parts[0]
            case "index" if op == "cast" and partial and self._dim not in node.dims:
                return self._parts[partial[0]]
            case "result":
                return self._results[node.args[0]][node.detail]  # type: ignore[no-any-return]
            case "write" | "atomic" | "set_symbol":
                is_combined = partial == [*node.args[:1]] and parts[:1] == [node.op] and node in self._combining
                self._misuses[node] = bool(partial) and not is_combined and node not in self._per_workgroup
            case "reduce" if partial or node.detail == self._dim:
                if not partial or (parts[0] == op and node.detail != self._dim):
                    return op  # type: ignore[return-value]
            case "scan" if node.detail == self._dim:
                return "other"
            case "mma" if node.detail == self._dim:
                is_sum = parts[2] in ("zero", "add") and not any(map(self.is_partial, node.args[:2]))
                return "add" if is_sum else "other"
            case "map" if partial:
                return self._mapped(node, parts)
        return "other" if partial else "whole"

    def _mapped(self, node: Node, parts: list[Part]) -> Part:
        partial = {part for part in parts if part not in ("whole", "zero")}
        source = node.args[0]
        keeps_value = is_float(node.dtype) or np.can_cast(source.dtype.dtype, node.dtype.dtype)
        if node.op == "cast" and (keeps_value or (source.is_plain and parts[0] == "add")):
            return parts[0]
        if partial == {node.op.removesuffix("imum")} and partial <= {"min", "max"}:
            return partial.pop()
        if partial == {"add"}:
            is_sum = node.op in ("+", "-") and len(parts) == 2 and "whole" not in parts
            is_scaled = node.op == "*" and parts.count("add") == 1
            is_divided = node.op == "/" and node.detail.args[0] == X and "add" not in parts[1:]
            if is_sum or is_scaled or is_divided:
                return "add"
        return "other"

    def _control(self, node: Node, body: Body) -> Part:
        initial = node.args[node.kind == "branch" :]
        deciding = [*node.args[: node.kind == "branch"], *node.in_exprs()]
        self._misuses[node] = any(map(self.is_partial, deciding))
        is_split = node.kind == "loop" and node.detail.dim == self._dim
        parts = [self._parts[each] for each in initial]
        while True:
            self._parts.update(zip(body.carried, parts, strict=False))
            self._follow(body)
            joined = [_join(old, self._parts[new]) for old, new in zip(parts, body.yields, strict=True)]
            # A loop that sees only some of the tiles carries no whole value.
            joined = ["other" if is_split and part == "whole" else part for part in joined]
            if joined == parts:
                break
            parts = joined
        self._results[node] = parts
        return "whole"


def _join(a: Part, b: Part) -> Part:
    if a == b or b == "zero":
        return a
    if a == "zero" or (a == "whole" and b in ("min", "max")):
        return b
    return a if b == "whole" and a in ("min", "max") else "other"
