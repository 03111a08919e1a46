"""The forward pass for few queries, as in generation, where the time goes to reading the keys and values.

The queries of all the heads that share keys are the rows `R` of one block. The keys are cut into `P` parts of `U`, each
for its own workgroup, and a second kernel joins the parts. No schedule depends on the number of keys.
"""

import functools
from typing import Any, Final

from ... import lang as wl
from .._building import Launch, grid, symbols
from .scores import masked, pairwise, weighing
from .streaming import Running, absorbed, finish, nothing_seen, result_arrays
from .variant import D, E, H, J, Q, Site, T, U, Variant, quotient

R, P = symbols("RP")
STATISTICS: Final = 4
"""What follows a part's mix in memory: its peak, its mass, and room to align the next."""
_BLOCK: Final = 64


def _parts(variant: Variant) -> Any:
    return wl.Memory[wl.sym.ROWS, P, E + STATISTICS, variant.working]


def _places(site: Site, part: Any) -> list[list[Any]]:
    """Where a part's `Running` is kept."""
    row = site.head_number() * Q + site.index(Q)
    return [[row, part, column] for column in (E, E + 1, wl.self_index(E))]


def _site_of_rows(variant: Variant) -> Site:
    row = wl.self_index(R)
    if not variant.is_grouped:
        return Site(variant, {Q: row}, "R", "U")
    shared, member = wl.tile_start(J), quotient(row, Q)
    head = wl.i32(shared) * quotient(H, J) + member
    return Site(variant, {J: shared, H: head, Q: wl.i32(row) - wl.i32(member) * Q}, "R", "U")


@functools.cache
def decoding_kernel(variant: Variant, keep: bool, is_cut: bool) -> Launch:
    """It writes the parts if the keys are cut, and otherwise the results."""

    def attention_decode(
        q: Any, k: Any, v: Any, mask: Any, scale: wl.Tile, parts: Any, out: Any, peaks: Any, log_masses: Any
    ) -> None:
        site, weigh = _site_of_rows(variant), weighing(variant, scale)
        queries = site.reader(q)
        first: Any = wl.i32(wl.tile_start(P)) * wl.i32(U) if is_cut else 0

        @wl.iterate(U, nothing_seen(site), until=T - first)
        def seen(*before: wl.Tile) -> Running:
            here = site.moved({T: first + wl.self_index(U)}) if is_cut else site
            scores = masked(here, pairwise(here, queries, here.reader(k), D), scale, mask, first)
            return absorbed(here, Running(*before), scores, v, weigh)

        if is_cut:
            for tile, at in zip(seen, _places(site, wl.tile_start(P)), strict=True):
                wl.write(tile, parts, at=at)
        else:
            finish(site, Running(*seen), weigh, (out, peaks, log_masses))

    batch = (*variant.batch[:-1], "J") if variant.is_grouped else variant.batch
    sizes = {
        R: quotient(H, J) * Q if variant.is_grouped else Q,
        U: (quotient(wl.cdiv(T, _BLOCK) - 1, P) + 1 if is_cut else wl.cdiv(T, _BLOCK)) * _BLOCK,
    }
    outputs = [_parts(variant), None, None, None] if is_cut else [None, *result_arrays(variant, keep)]
    constraints = [*grid("R", (*batch, "P") if is_cut else batch), wl.TilingConstraint(U, _BLOCK)]
    # Few rows would get one wave, which cannot keep enough loads in flight.
    hints = {"waves": 4, "stages": 4} if variant.is_approximate else {}
    return variant.build(attention_decode, [*variant.inputs(), *outputs], constraints, subs=sizes, **hints)


@functools.cache
def joining_kernel(variant: Variant, keep: bool) -> Launch:
    def attention_join(parts: Any, scale: wl.Tile, out: Any, peaks: Any, log_masses: Any) -> None:
        site, weigh = Site(variant, {Q: wl.tile_start(Q)}), weighing(variant, scale)
        peak, mass, mix = (wl.read(parts, at=at) for at in _places(site, wl.self_index(P)))
        top = wl.nanmax(peak, dim=P)
        _, decay = weigh(peak, peak, top)
        whole = Running(top, wl.sum(mass * decay, dim=P), wl.sum(mix * decay, dim=P))
        finish(site, whole, weigh, (out, peaks, log_masses))

    annotations = [_parts(variant), variant.working, *result_arrays(variant, keep)]
    return variant.build(attention_join, annotations, grid("E", (*variant.batch, "Q")))
