"""`embedding_bag`. A thread takes one column of one bag, and loops over as many rows as that bag has."""

from collections.abc import Callable
from typing import Any

from ...._formulas import X, fn
from ..builder import Builder
from ..expr import ZERO, Expr, Index, call, cast, checked, constant, is_nan, nearest, required, rounded, where, widened
from ..sizes import LARGEST
from ..tensors import Unsupported, View
from .table import rule

_SUM, _MEAN, _MAX = range(3)


class _Bags:
    """Runs of `rows`, each from one of `offsets` to the next. The last ends with the rows if it has no next."""

    def __init__(self, build: Builder, rows: View, offsets: View, count: int, height: int, padding: int) -> None:
        if rows.rank != 1 or offsets.rank != 1 or 0 in (count, height):
            raise Unsupported("it has no bags or no table")
        self.build, self.rows, self.count, self.height, self.padding = build, rows, count, height, padding

        def offset(bag: Index) -> Expr:
            index, is_given = bag.within(offsets.size)
            return where(is_given, cast(offsets.at([index]), "i64"), rows.size)

        def edge(at: list[Index]) -> Expr:
            own, before = offset(at[0]), offset((at[0] - 1).within(count)[0])
            is_valid = where(at[0] < 1, own.equals(0), (own >= before) & (own < rows.size + 1))
            return required(own, is_valid, "embedding_bag: offsets must rise from 0, and stay within the input")

        self.edges = build.tensor([count + 1], "i32", edge)

    def length(self, bag: Index) -> Expr:
        # On a GPU, this may run after the check of the offsets has failed.
        return nearest(self.edges.at([bag + 1]) - self.edges.at([bag]), self.rows.size + 1)

    def member(self, bag: Index, step: Expr) -> Index:
        return nearest(self.edges.at([bag]) + step, self.rows.size)

    def row(self, member: Index) -> Index:
        return checked(self.rows.at([member]), self.height)

    def is_kept(self, member: Index) -> Expr:
        return cast(self.rows.at([member]), "i64").equals(self.padding).equals(False)

    def reduced(self, kind: str, dtype: str, width: int, term: Callable[[list[Index], Index], Expr]) -> View:
        """For each bag and column, reduces `term([bag, column], member)`."""
        return self.build.ragged(
            kind,
            dtype,
            [self.count, width],
            self.rows.size,
            lambda at: self.length(at[0]),
            lambda at, step: term(at, self.member(at[0], step[0])),
        )

    def sizes(self) -> View:
        if self.padding < 0:
            return self.build.tensor([self.count, 1], "i32", lambda at: self.length(at[0]))
        return self.reduced("add", "i32", 1, lambda _, member: self.is_kept(member))

    def owners(self) -> View:
        """The bag of each member, by bisection."""
        step = 1
        while step * 16 < self.count:
            step *= 16

        def owner(at: list[Index]) -> Expr:
            found: Expr = ZERO
            jump = step * 8
            while jump:
                later = call(X, "i32", found) + jump
                has_begun = at[0] >= self.edges.at([nearest(later, self.count)])
                found, jump = where((later < self.count) & has_begun, later, found), jump // 2
            return found

        return self.build.tensor([self.rows.size], "i32", owner)

    def has(self, member: Index) -> Expr:
        """Whether it counts in some bag."""
        return self.is_kept(member) & (member < self.edges.at([ZERO + self.count]))


@rule("_embedding_bag", "_embedding_bag_forward_only")
def _embed(build: Builder, table: View, rows: View, offsets: View, *settings: Any) -> list[View]:
    _, mode, is_sparse, weights, _, padding = settings
    if is_sparse and build.operator == "aten._embedding_bag":
        raise Unsupported("its gradient is sparse")
    if table.rank != 2 or mode not in range(3) or (weights is not None and weights.dtype != table.dtype):
        raise Unsupported("its table, its mode or its weights do not fit")
    (count, width), dtype = build.shape, widened(table.dtype)
    bags = _Bags(build, rows, offsets, count, table.shape[0], padding)
    sizes = bags.sizes()

    def term(at: list[Index], member: Index) -> Expr:
        value = table.at([bags.row(member), at[1]])
        value = value if weights is None else value * weights.at([member])
        return value if padding < 0 else where(bags.is_kept(member), value, 0)

    chosen = None
    if mode == _MAX and rows.size:
        result, chosen = _greatest(bags, table, sizes)
    else:
        result = bags.reduced("add", dtype, width, term)
    if mode == _MEAN:
        result = build.mapped(lambda total, size: total / call(fn.fmax(X, 1), dtype, size), dtype, result, sizes)
    # Which of the others are empty, or have a spare element, depends on the device.
    _, of_owners, of_sizes, of_chosen = build.expected

    def size(at: list[Index]) -> Expr:
        bag, is_bag = at[0].within(count)
        return where(is_bag, sizes.at([bag, ZERO]), 0)

    return [
        result,
        build.result(bags.owners().at, of_owners),
        build.result(size, of_sizes),
        build.result(lambda at: chosen.at([at[0].within(count)[0], at[1]]) if chosen else ZERO, of_chosen),
    ]


def _greatest(bags: _Bags, table: View, sizes: View) -> tuple[View, View]:
    """The values and their rows. As in PyTorch, the first of the greatest wins, and NaN only if it comes first."""
    build, dtype, width = bags.build, widened(table.dtype), table.shape[1]

    def value(at: list[Index], member: Index) -> Expr:
        return rounded(table.at([bags.row(member), at[1]]), table.dtype)

    def member_if(is_wanted: Expr, member: Index) -> Expr:
        return where(is_wanted, member, LARGEST)

    def candidate(at: list[Index], member: Index) -> Expr:
        own = value(at, member)
        is_best = own.equals(top.at(at)) | (is_nan(own) & member.equals(first.at(at)))
        return member_if(bags.is_kept(member) & is_best, member)

    top = bags.reduced("max", dtype, width, lambda at, each: where(bags.is_kept(each), value(at, each), -float("inf")))
    first = bags.reduced("min", "i32", width, lambda _, each: member_if(bags.is_kept(each), each))
    best = bags.reduced("min", "i32", width, candidate)

    def row(at: list[Index]) -> Expr:
        return where(sizes.at(at) >= 1, cast(bags.rows.at([nearest(best.at(at), bags.rows.size)]), "i32"), 0)

    rows = build.tensor(top.shape, "i32", row)

    def greatest(at: list[Index]) -> Expr:
        return where(sizes.at(at) >= 1, table.at([nearest(rows.at(at), bags.height), at[1]]), 0)

    return build.tensor(top.shape, dtype, greatest), rows


@rule("_embedding_bag_backward")
def _embed_back(build: Builder, gradient: View, rows: View, offsets: View, *settings: Any) -> View:
    _, sizes, chosen, height, scales_by_frequency, mode, _, weights, padding = settings
    if scales_by_frequency:
        raise Unsupported("it scales by frequency")
    (count, width), dtype = gradient.shape, widened(gradient.dtype)
    bags = _Bags(build, rows, offsets, count, height, padding)
    zeros = build.tensor(build.shape, dtype, lambda _: constant(0, dtype))

    def to_chosen(at: list[Index]) -> tuple[list[Index], Expr]:
        return [nearest(chosen.at(at), height), at[1]], where(sizes.at(at[:1]) >= 1, gradient.at(at), 0)

    if mode == _MAX:
        return build.scattered(zeros, gradient.shape, [0], to_chosen, True)
    owners = bags.owners()

    def to_each(at: list[Index]) -> tuple[list[Index], Expr]:
        bag = nearest(owners.at(at[:1]), count)
        share = gradient.at([bag, at[1]])
        share = share / sizes.at([bag]) if mode == _MEAN else share
        share = share if weights is None else share * weights.at(at[:1])
        return [nearest(rows.at(at[:1]), height), at[1]], where(bags.has(at[0]), share, 0)

    return build.scattered(zeros, [rows.size, width], [0], to_each, True)


@rule("_embedding_bag_per_sample_weights_backward")
def _to_weights(build: Builder, gradient: View, table: View, rows: View, offsets: View, *settings: Any) -> View:
    (count, width), height = gradient.shape, table.shape[0]
    bags = _Bags(build, rows, offsets, count, height, settings[-1])
    owners = bags.owners()

    def term(at: list[Index], column: list[Index]) -> Expr:
        own = table.at([nearest(rows.at(at), height), *column])
        return where(bags.has(at[0]), gradient.at([nearest(owners.at(at), count), *column]) * own, 0)

    return build.gathered("add", widened(gradient.dtype), [rows.size], [width], term)
