"""Turns constraints, and the lack of them, into a role for each dimension."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from typing import Final, TypeVar

from ._constraints import (
    AUTO,
    Assumption,
    Constraint,
    ReorderingConstraint,
    TilingConstraint,
    WaveConstraint,
    WorkgroupConstraint,
    grid_axes,
)
from ._graph import Body, Node
from ._location import Location
from ._partial import Parts, first_reduction
from ._reliance import StartUses, has_result_for_each_tile
from ._signature import Signature
from ._sources import Sources, Start
from ._symbols import ONE, WORKGROUPS, Expr, as_expr, names
from ._tiles import describe, is_float

LARGEST_TILE: Final = 1 << 16
# A reproducible loop's tile sizes, which every device must hold. Its bits depend on them.
_PINNED: Final = 256
_MOST_PINNED: Final = 4096
_PINNED_BESIDE_PRODUCTS: Final = 16
_PINNED_BESIDE_WHOLE: Final = 8

_ByDim = TypeVar("_ByDim", WorkgroupConstraint, WaveConstraint, TilingConstraint)


@dataclass
class Split:
    """A dimension that is shared among workgroups."""

    dim: Expr
    size: Expr | None
    """Of a tile, or `None` to leave it to the loader."""
    group: int
    location: Location
    offset: Expr | None = None
    count: Expr | None = None
    is_primary: bool = True
    is_pinned: bool = False
    """Whether the kernel's meaning depends on the size, and on which workgroup has each tile."""
    is_exact: bool = False
    """Whether it depends at least on the size."""


@dataclass
class Tiling:
    """A dimension that loops go along."""

    size: Expr | None
    start: Expr
    trips: Expr | None
    is_pinned: bool
    is_carried: bool
    """Whether a loop carries a value that has the dimension."""


class Schedule:
    """A dimension that is in neither `splits` nor `tilings` is held whole."""

    def __init__(
        self,
        body: Body,
        users: dict[Node, list[Node]],
        constraints: Sequence[Constraint],
        signature: Signature,
        reproducible: bool,
        unsplit: Container[Expr],
    ) -> None:
        """Only a constraint may split a dimension in `unsplit`."""
        self._body, self._users, self._constraints, self._signature = body, users, constraints, signature
        self._loops = [node for node in body.walk() if node.kind == "loop"]
        self.sources = Sources(body, signature)
        self.ragged = {node: self._ragged_dims(node) for node in self.sources.effects}
        """For a write or an atomic, the dimensions that it lacks and yet happens along."""
        self._effects = list(_effects(body, ()))
        self.written = {node.detail for node, _ in self._effects}
        self._scalars = self._needed_as_scalars()
        self.reorderings = {each.workgroup_dim: each.expr for each in constraints if type(each) is ReorderingConstraint}
        self.first_only: dict[Node, list[int]] = {}
        """For a write or an atomic, the axes of the grid along which only the first workgroup performs it."""
        self.tilings = self._tilings()
        self._check_waves()
        for each in constraints:
            if isinstance(each, Assumption):
                self._assume(each)
        splits = self._given_splits() or self._automatic_splits(reproducible, unsplit)
        self.splits = {split.dim: split for split in splits if self._is_sound(split, self._fit(split))}
        self.reproducible = reproducible
        if reproducible:
            for loop in self._loops:
                self._pin(loop)
        for dim, node in self._scalars.items():
            if (dim not in self.splits and dim not in self.tilings) and signature.resolve(dim).number != 1:
                raise node.location.error(
                    f"one number is needed here, but the value varies along {dim}",
                    f"reduce it over {dim}, or give each workgroup one: `wl.WorkgroupConstraint({dim}, 1)`",
                )

    def _ragged_dims(self, node: Node) -> list[Expr]:
        """Also gives the effect those that its value has."""
        effect, value, name = self.sources.effects[node], node.args[0], node.detail.name
        # Atomics may meet at one place, and writes need one each.
        allowed = effect.place | effect.sizes if node.kind == "atomic" else effect.place
        extra = [dim for dim in value.dims if dim not in node.dims]
        for dim in (dim for dim in extra if dim not in allowed):
            raise node.location.error(
                f"{describe(value)} does not fit `{name}`, which is accessed along {names(node.dims)}",
                f"reduce it over {dim} first, or give a mapping",
            )
        node.dims += tuple(extra)
        unnamed = effect.all - effect.iterated - set(node.dims)
        found = sorted((dim for dim in unnamed if isinstance(dim, Expr)), key=str)
        for dim in found:
            if node.kind == "write" and dim not in effect.place | effect.sizes:
                where = f"{node.location.file_name}:{node.location.line}"
                self._signature.require(
                    dim <= 1, f"each position along {dim} writes its own value to the same place in `{name}` ({where})"
                )
        return found

    def only_multiplies(self, node: Node, dim: Expr) -> bool:
        """Whether a read's elements along a dimension go only to their own rows of products."""
        users = self._users[node]
        are_products = all(user.kind == "mma" and dim in user.dims and user.args[2] is not node for user in users)
        return are_products and node.detail not in self.written

    def _by_dim(self, kind: type[_ByDim]) -> dict[Expr, _ByDim]:
        found: dict[Expr, _ByDim] = {}
        for each in self._constraints:
            if isinstance(each, kind) and found.setdefault(each.dim, each) is not each:
                raise each.location.error(f"{each.dim} has another {kind.__name__}")
        return found

    def _size(self, constraint: WorkgroupConstraint | WaveConstraint | TilingConstraint) -> Expr | None:
        """A tile size, with the values of `subs` put in."""
        if constraint.tile_size is AUTO:
            return None
        given = as_expr(constraint.tile_size)
        size = self._signature.resolve(given)
        for symbol in (leaf for leaf in size.leaves() if leaf.op == "symbol"):
            if self._signature.values.get(symbol) is AUTO:
                return None
            raise constraint.location.error(
                f"the tile size {symbol} has no value", "give it one in `subs`, or `wl.AUTO`"
            )
        if size.number is not None and size.number < 1:
            raise constraint.location.error(f"the tile size of {constraint.dim} must be positive, not {size}")
        return size

    def _require_positive(self, constraint: WorkgroupConstraint | TilingConstraint, is_pinned: bool) -> None:
        """Tiles of no elements would cover nothing. A size that need not be exact is left to the loader."""
        if is_pinned and constraint.tile_size is not AUTO:
            dim, size = constraint.dim, as_expr(constraint.tile_size)
            covers = (size >= 1) | (dim <= 0) if self._signature.is_known(dim) else size >= 1
            self._signature.require(covers, f"the tile size of {dim}, `{size}`, must be positive")

    def _needed_as_scalars(self) -> dict[Expr, Node]:
        """The dimensions whose tiles must have one element, since a symbol or a loop's bound depends on them."""
        found: dict[Expr, Node] = {}
        for node in self._body.walk():
            if node.kind in ("set_symbol", "loop"):
                carried = [node.args[leaf.label[1]] for leaf in _leaves(node.exprs) if leaf.op == "carried"]
                found.update((dim, node) for value in [*node.in_exprs(), *carried] for dim in value.dims)
        return found

    def _as_scalar(self, dim: Expr, size: Expr | None, is_pinned: bool) -> Expr | None:
        if dim not in self._scalars:
            return size
        if is_pinned and size is not None and size.number != 1:
            raise self._scalars[dim].location.error(
                f"one number is needed here, but a tile has {size} along {dim}", f"give {dim} a tile size of 1"
            )
        return ONE

    def _tilings(self) -> dict[Expr, Tiling]:
        given, found = self._by_dim(TilingConstraint), {}
        for dim in dict.fromkeys(node.detail.dim for node in self._loops):
            loops = [node for node in self._loops if node.detail.dim == dim]
            is_while = any(node.detail.condition is not None for node in loops)
            is_pinned = is_while or any(node.detail.step != 1 or (node.body and node.body.is_exact) for node in loops)
            size, start, trips = ONE if is_while else None, as_expr(0), None
            if constraint := given.get(dim):
                size, start = self._size(constraint), as_expr(constraint.start)
                trips = None if constraint.iters is None else as_expr(constraint.iters)
                is_pinned |= trips is not None or start.number != 0
            bodies = [loop.body for loop in loops if loop.body]
            uses = StartUses([node for body in bodies for node in body.walk()], dim, self._signature)
            size = size if dim in self._scalars else uses.size(size)
            is_pinned |= uses.needs_exactly(size)
            is_pinned |= size is not None and any(has_result_for_each_tile(body, dim) for body in bodies)
            if constraint:
                self._require_positive(constraint, is_pinned)
            is_carried = any(dim in value.dims for node in loops for value in node.args)
            for loop in (each for each in loops if each.body and any(it.kind == "element" for it in each.body.nodes)):
                if is_carried or (constraint and (size is None or size.number != 1)):
                    raise loop.location.error(
                        f"a carried value gains {dim} in the body, which needs tiles of one element",
                        f"reduce it over {dim}; or, for a recurrence, "
                        + (f"carry nothing that has {dim}" if is_carried else f"use `wl.TilingConstraint({dim}, 1)`"),
                    )
                size = ONE
            found[dim] = Tiling(self._as_scalar(dim, size, is_pinned), start, trips, is_pinned, is_carried)
        return found

    def _pin(self, loop: Node) -> None:
        """Fixes a tile size on which the order of a float sum depends, since the planner's follows the other sizes."""
        assert loop.body is not None
        dim, nodes = loop.detail.dim, list(loop.body.walk())
        tiling = self.tilings[dim]
        given = None if tiling.size is None else tiling.size.number
        along = [node for node in nodes if node.kind in ("reduce", "scan", "combine") and node.detail == dim]
        sums = [node for node in along if node.kind == "combine" or (node.op == "add" and is_float(node.dtype))]
        is_needed = tiling.size is None if tiling.is_pinned else sums or tiling.is_carried or (given and along)
        if dim in self.splits or not is_needed:
            return
        beside = {each for node in nodes if dim in node.dims for each in node.dims}
        has_whole = any(each not in self.splits and each not in self.tilings for each in beside)
        if any(node.kind == "mma" for node in nodes):
            size = min(given or _PINNED_BESIDE_PRODUCTS, _PINNED_BESIDE_PRODUCTS)
        else:
            size = min(given, _MOST_PINNED) if given else _PINNED_BESIDE_WHOLE if has_whole else _PINNED
        tiling.size, tiling.is_pinned = as_expr(1 << (size - 1).bit_length()), True

    def _check_waves(self) -> None:
        groups = self._by_dim(WorkgroupConstraint)
        for dim, wave in self._by_dim(WaveConstraint).items():
            if dim not in groups:
                raise wave.location.error(f"{dim} has a WaveConstraint, but no WorkgroupConstraint for it to divide")
            whole, part = self._size(groups[dim]), self._size(wave)
            if whole is not None and part is not None and (whole % part).number:
                raise wave.location.error(
                    f"a wave's tile of {part} does not divide the workgroup's {whole} along {dim}"
                )

    def _assume(self, assumption: Assumption) -> None:
        where = assumption.location
        if self._signature.resolve(assumption.expr).number == 0:
            raise where.error(f"the assumption `{assumption.expr}` is false for the values in `subs`")
        self._signature.require(
            assumption.expr, f"the kernel assumes `{assumption.expr}` ({where.file_name}:{where.line})"
        )

    def _given_splits(self) -> list[Split]:
        given = list(self._by_dim(WorkgroupConstraint).values())
        splits: list[Split] = []
        for each, group in zip(given, grid_axes(given), strict=True):
            if each.primary and (others := [s.dim for s in splits if s.group == group and s.is_primary]):
                raise each.location.error(
                    f"{each.dim} and {others[0]} both have workgroup_dim {group}", "to share it, pass `primary=False`"
                )
            offset = None if each.apply_fn is None else as_expr(each.apply_fn(WORKGROUPS[group]))
            count = None if each.iters is None else as_expr(each.iters)
            splits.append(Split(each.dim, self._size(each), group, each.location, offset, count, each.primary))
        exprs = [expr for node in self._body.walk() for expr in node.exprs] + list(self.reorderings.values())
        exprs += [each for split in splits for each in (split.offset, split.count) if each is not None]
        exprs += [each for tiling in self.tilings.values() for each in (tiling.start, tiling.trips) if each is not None]
        used = set(_leaves([self._signature.resolve(expr) for expr in exprs]))
        for split in splits:
            sharing = [other for other in splits if other.group == split.group]
            if not any(other.is_primary for other in sharing):
                raise split.location.error(
                    f"workgroup_dim {split.group} has no primary constraint", "leave out `primary=False` from one"
                )
            is_placed = split.offset is not None or split.count is not None or split.group in self.reorderings
            split.is_pinned = is_placed or len(sharing) > 1 or WORKGROUPS[split.group] in used
            split.size = self._as_scalar(split.dim, split.size, split.is_pinned)
        return splits

    def _automatic_splits(self, reproducible: bool, unsplit: Container[Expr]) -> list[Split]:
        """Whatever the outputs have, the last dimension first, and then what atomics may combine."""
        dims = {dim: node for node, own in self._effects for dim in own[::-1]}
        dims = {dim: node for dim, node in dims.items() if not first_reduction(self._body, dim)}
        if not reproducible and any(node.kind == "atomic" for node, _ in self._effects):
            dims |= {node.detail: node for node in self._body.walk() if node.kind == "reduce"}
        dims = {dim: node for dim, node in dims.items() if dim not in unsplit}
        dims |= self._scalars
        chosen = [dim for dim in dims if dim not in self.tilings and self._signature.resolve(dim).number != 1]
        if len(chosen) > len(WORKGROUPS):
            raise dims[chosen[-1]].location.error(f"{names(chosen)} is more than the grid's {len(WORKGROUPS)} axes")
        return [
            Split(dim, self._as_scalar(dim, None, False), group, dims[dim].location) for group, dim in enumerate(chosen)
        ]

    def _per_workgroup(self, split: Split) -> set[Node]:
        """The values, and the places of accesses, that come from the workgroup's position along a split."""
        found: set[Node] = set()
        for node in self._body.walk():
            if node.kind == "tile_start" and node.detail == split.dim:
                found.add(node)
            elif node.kind in ("index", "alias", "map", "read", "write", "atomic"):
                sources = node.in_exprs() if node.kind in ("write", "atomic") else node.inputs()
                leaves = _leaves([self._signature.resolve(expr) for expr in node.exprs])
                if WORKGROUPS[split.group] in leaves or not found.isdisjoint(sources):
                    found.add(node)
        return found

    def _inside_loops(self, dim: Expr) -> set[Node]:
        return {node for loop in self._loops if loop.detail.dim == dim and loop.body for node in loop.body.walk()}

    def _fit(self, split: Split) -> bool:
        """Suits its size to the indices that come from its `tile_start`, and says whether there are any."""
        inside = self._inside_loops(split.dim)
        uses = StartUses([node for node in self._body.walk() if node not in inside], split.dim, self._signature)
        split.size = uses.size(split.size)
        # No tile has the axis of a part that a loop then goes along, so the loader has no reason to choose well.
        split.is_exact = split.is_pinned or split.dim in self.tilings or uses.needs_exactly(split.size)
        if constraint := self._by_dim(WorkgroupConstraint).get(split.dim):
            self._require_positive(constraint, split.is_exact)
        return bool(uses) and split.size is not None

    def _is_sound(self, split: Split, gives_indices: bool) -> bool:
        """Whether to split. Otherwise one workgroup holds all of the dimension, which gives the same result."""
        reduction = first_reduction(self._body, split.dim)
        lacking = [node for node, dims in self._effects if split.dim not in dims]
        combining = {node for node in lacking if not self._users.get(node)}
        parts = Parts(self._body, split.dim, combining, self._per_workgroup(split))
        if split.is_pinned or gives_indices:
            fits = split.size is not None and (self._signature.resolve(split.dim) <= split.size).number
            if reduction and not parts.are_combined and not fits:
                raise reduction.location.error(
                    f"this covers all of {split.dim}, which line {split.location.line} splits across workgroups",
                    "combine the parts with an atomic, or write each to a place that depends on the workgroup; "
                    f"to use each tile's own result, go along it with `wl.iterate({split.dim})` and a TilingConstraint",
                )
        if split.is_pinned:
            return True
        if not parts.are_combined or (split.dim in self.tilings and split.size is None):
            return False
        inside = self._inside_loops(split.dim)
        read = {node.detail for node in self._body.walk() if node.kind == "read"}
        is_placed = any(node.kind == "tile_start" and node.detail == split.dim for node in self._body.walk())
        # A kernel that knows its position may count its workgroups, or have them wait for each other.
        is_single = split.size is not None and split.size.number == 1
        if is_placed and (is_single or any(node.detail in read or self._users.get(node) for node in lacking)):
            return True
        # Every workgroup along the split would repeat these.
        repeated = [
            node
            for node in lacking
            if node not in inside
            and not parts.is_partial(node.args[0])
            and self.sources.effects[node].all.isdisjoint([split.dim, Start(split.dim)])
        ]
        if any(node.detail in read or self._users.get(node) for node in repeated):
            return False
        for node in repeated:
            self.first_only.setdefault(node, []).append(split.group)
        return True


def _leaves(exprs: Sequence[Expr]) -> list[Expr]:
    return [leaf for expr in exprs for leaf in expr.leaves()]


def _effects(body: Body, masked: tuple[Expr, ...]) -> Iterator[tuple[Node, tuple[Expr, ...]]]:
    """Each write and atomic, with its dimensions and those of the conditions around it."""
    for node in body.nodes:
        if node.kind in ("write", "atomic"):
            yield node, (*masked, *node.dims)
        elif node.body:
            yield from _effects(node.body, (*masked, *node.args[0].dims) if node.kind == "branch" else masked)
