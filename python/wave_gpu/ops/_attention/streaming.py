"""The forward pass: a block of queries goes along the keys, and keeps a running softmax."""

import functools
import math
from typing import Any, Final, NamedTuple

from ... import lang as wl
from .._building import Launch, filled, grid
from .._softmax import finite
from .dropout import dropping
from .scores import Reader, Weighing, last_key, masked, pairwise, weighing
from .variant import D, Q, Site, T, U, Variant

KEY_BLOCK: Final = 128


class Running(NamedTuple):
    """For each query: its greatest score so far, the sum of its weights, and that of its weighted values."""

    peak: wl.Tile
    mass: wl.Tile
    mix: wl.Tile


def nothing_seen(site: Site) -> Running:
    variant = site.variant
    lowest = filled(site.rows, variant.working, -math.inf)
    return Running(lowest, variant.zeros(site.rows), variant.zeros(site.rows + "E"))


def absorbed(site: Site, before: Running, scores: wl.Tile, v: Any, weigh: Weighing, drop: Any = None) -> Running:
    """With one more block of keys."""
    keys = wl.Symbol(site.keys)
    top = wl.fmax(before.peak, wl.nanmax(scores, dim=keys))
    weights, decay = weigh(scores, before.peak, top)
    rounded = wl.cast(drop(weights) if drop else weights, site.variant.dtype)
    mix = wl.mma(rounded, site.read(v), before.mix * decay)
    # After the product, so that the sum runs while the matrix units do.
    return Running(top, wl.sum(weights, before.mass * decay, dim=keys), mix)


def _in_two_passes(site: Site, scores: Reader, v: Any, drop: Any) -> Running:
    """With the greatest score known, both sums add one key at a time. So a masked key changes no bit."""
    (lowest, *zeros), until = nothing_seen(site), last_key(site.variant)
    top = wl.iterate(T, [lowest], until=until)(lambda peak: wl.fmax(peak, wl.nanmax(scores(), dim=T)))

    @wl.iterate(T, zeros, until=until)
    def sums(mass: wl.Tile, mix: wl.Tile) -> tuple[wl.Tile, wl.Tile]:
        weights = wl.exp(scores() - finite(top))
        mix = wl.mma(wl.cast(drop(weights), site.variant.dtype), site.read(v), mix)
        return wl.mma(weights, filled("T", site.variant.working, 1), mass), mix

    return Running(top, *sums)


def result_arrays(variant: Variant, keep: bool) -> list[Any]:
    return [variant.array("QE"), *[variant.array("Q", variant.working) if keep else None] * 2]


def finish(site: Site, whole: Running, weigh: Weighing, results: tuple[Any, ...], boost: wl.Tile | None = None) -> None:
    """Writes what `result_arrays` describes."""
    (peak, mass, mix), (out, peaks, log_masses) = whole, results
    # The greatest weight counts as it was rounded, so that a query that sees one key gives exactly its value.
    greatest, _ = weigh(peak, peak, peak)
    factor = wl.reciprocal(mass - greatest + wl.cast(greatest, site.variant.dtype))
    # As in PyTorch, a query that sees no key gives zeros.
    site.write(mix * wl.select(mass == 0, 0.0, factor if boost is None else factor * boost), out)
    if peaks is not None:
        site.write(finite(peak), peaks)
        site.write(wl.select(mass == 0, 0.0, wl.log2(mass / greatest)), log_masses)


@functools.cache
def forward_kernel(variant: Variant, keep: bool, rounds_keys: bool) -> Launch:
    """With `rounds_keys` the last block is masked once, where a loop along `T` pads it for each of its three uses."""

    def attention(
        q: Any,
        k: Any,
        v: Any,
        mask: Any,
        scale: wl.Tile,
        seed: Any,
        least: wl.Tile,
        boost: wl.Tile,
        out: Any,
        peaks: Any,
        log_masses: Any,
    ) -> None:
        site = Site(variant, keys="U" if rounds_keys else "T")
        queries, weigh = site.reader(q), weighing(variant, scale)
        drop = dropping(site, seed, least)

        keys = wl.Symbol(site.keys)

        def scores(is_at_edge: bool | None = None) -> wl.Tile:
            return masked(site, pairwise(site, queries, site.reader(k), D), scale, mask, 0, is_at_edge)

        def step(is_at_edge: bool | None, *before: wl.Tile) -> Running:
            return absorbed(site, Running(*before), scores(is_at_edge), v, weigh, drop)

        if variant.reproducible:
            whole = _in_two_passes(site, scores, v, drop)
        elif variant.has_diagonal_loop:
            edge = wl.i32(wl.tile_start(Q)) // wl.tile_size(keys) * wl.tile_size(keys)
            inner = wl.iterate(keys, nothing_seen(site), until=edge)(functools.partial(step, False))
            whole = wl.iterate(keys, inner, start=edge, until=last_key(variant))(functools.partial(step, True))
        else:
            whole = wl.iterate(keys, nothing_seen(site), until=last_key(variant))(functools.partial(step, None))
        finish(site, Running(*whole), weigh, (out, peaks, log_masses), boost)

    annotations = [*variant.inputs(), *variant.dropout_inputs(), *result_arrays(variant, keep)]
    constraints = grid("QE" if variant.is_wide else "Q", variant.batch)
    constraints += [wl.TilingConstraint(U, KEY_BLOCK)] if rounds_keys else []
    return variant.build(attention, annotations, constraints, subs={U: wl.cdiv(T, KEY_BLOCK) * KEY_BLOCK})
