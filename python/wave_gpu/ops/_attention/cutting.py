"""Attention for `reproducible="fast"`, as `spec/cut-products.md` defines it.

Every operand is cut along its features, so a key's bytes never depend on the keys that follow it. A product along the
keys or the queries moves their scales into the weights, and cuts those a block at a time.

`D` and `E` are here the features within a block, and `A` and `C` number those blocks. A result's features are `W`: the
blocks `G`, of `F` each.
"""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any, Final, Literal, NamedTuple

from ... import lang as wl
from ..._dtypes import f32, i32
from .._arrays import Array
from .._building import Launch, apart, build, filled, grid, symbols
from .._cuts import (
    BLOCK,
    ROUNDER,
    Cut,
    annotations_of,
    block_sums,
    cut,
    cut_tile,
    holds_blocks,
    in_order,
    plus_block,
    width_of,
)
from .._softmax import finite
from .dropout import dropping
from .scores import last_key, masked
from .variant import F, Q, Site, T, U, Variant

G, W = symbols("GW")
_WEIGHTS: Final = 64
"""So many weights share a scale."""
_POWER: Final = 0.0095829, 0.0559065, 0.240241, 0.6931242, 1.0
"""A polynomial for 2 to the power x, from -1/2 to 1/2."""
_NOTHING: Final = Cut(None, None, None)


class _Features(NamedTuple):
    """How the features of the queries and keys are cut, or those of the values and the result."""

    blocks: str
    inside: str
    width: int
    are_several: bool
    is_held: bool

    def annotations(self, dims: tuple[str, ...], is_turned: bool = False) -> Cut:
        if is_turned:
            return annotations_of(dims[:-2], dims[-2], "G", "F", True)
        return annotations_of(dims[:-2], dims[-2], self.blocks, self.inside)

    def of_result(self, site: Site) -> Site:
        """The site of this workgroup's features."""
        return site.moved({W: wl.i32(wl.tile_start(G)) * self.width + wl.self_index(F)})


def _features(q: Array, v: Array) -> list[_Features]:
    lengths, is_held = {"AD": q.shape[-1], "CE": v.shape[-1]}, holds_blocks(q)
    return [_Features(dims[0], dims[1], width_of(n), not 0 < n <= BLOCK, is_held) for dims, n in lengths.items()]


def attend(variant: Variant, inputs: tuple[Any, ...], of_dropout: tuple[Any, ...], results: tuple[Array, ...]) -> None:
    """For the backward pass it keeps each query's greatest score, and the reciprocal of its sum of weights."""
    q, k, v, mask, scale = inputs
    kernel = _forward_kernel(variant, *_features(q, v), results[1] is not None)
    kernel(*cut(q, False), *cut(k, False), *cut(v, False, True), mask, scale, *of_dropout, *results)


def differentiate(variant: Variant, inputs: tuple[Any, ...], gradients: tuple[Array, ...]) -> None:
    """Takes what the usual kernels take, and writes the gradients of `q`, `k`, `v` and the mask, for every head."""
    q, k, v, *settings, grad, peaks, shares, offsets = inputs
    (grad_q, grad_k, grad_v, grad_mask), features = gradients, _features(q, v)
    queries, keys, values, slopes = (cut(each, False) for each in (q, k, v, grad))

    def gather(wanted: str, other: Array, out: Array, of_mask: Array = None) -> None:
        of_weights = (*_NOTHING, *_NOTHING, None) if wanted == "v" else (*values, *slopes, offsets)
        kernel = _backward_kernel(variant, *features, wanted, of_mask is not None)
        kernel(*queries, *keys, *cut(other, False, True), *of_weights, *settings, peaks, shares, out, of_mask)

    gather("q", k, grad_q, grad_mask)
    gather("k", q, grad_k)
    gather("v", grad, grad_v)


def _exp(x: wl.Tile) -> wl.Tile:
    """For a number that is not positive. Its relative error is under 3e-6, apart from that of the first product."""
    exponent = x * math.log2(math.e)
    whole = wl.fma(exponent, 1.0, ROUNDER + 127)
    rest = exponent - (whole - (ROUNDER + 127))
    power = functools.reduce(
        lambda total, term: wl.fma(total, rest, term), _POWER[2:], wl.fma(rest, _POWER[0], _POWER[1])
    )
    return wl.select(exponent < -125, 0.0, power * wl.bitcast(wl.bitcast(whole, i32) << 23, f32))


def _reader(site: Site, arrays: Cut, features: _Features) -> Callable[[], Cut]:
    """Reads a cut operand here and now, unless its features are looped over."""
    here = site if features.are_several else site.moved({wl.Symbol(features.blocks): 0})
    if features.are_several or not features.is_held:
        return lambda: Cut(*map(here.read, arrays))
    tiles = Cut(*map(here.read, arrays))
    return lambda: tiles


def _pairwise(site: Site, a: Callable[[], Cut], b: Callable[[], Cut], features: _Features) -> wl.Tile:
    """The dot product of each query's features with each key's."""
    dims, looped = (site.rows, site.keys), None if features.is_held else wl.Symbol(features.inside)
    step = functools.partial(plus_block, a=a, b=b, dims=dims, looped=looped)
    return in_order(wl.Symbol(features.blocks), filled(dims, f32), step) if features.are_several else step(0.0)


def _ahead(site: Site, array: Any, features: _Features) -> wl.Tile:
    """A number for each query or key. Where registers allow it is loaded now, so that a product hides the wait."""
    return apart((site.rows, site.keys), f32, lambda: site.read(array)) if features.is_held else site.read(array)


def _mixed(
    site: Site, weights: wl.Tile, scores: wl.Tile, turned: Cut, scale: wl.Tile, along: wl.Expr, before: wl.Tile
) -> wl.Tile:
    """`before`, plus the weighted sum of a block of rows. One that is masked adds nothing, whatever it holds."""
    rows = Cut(*map(site.read, turned))
    own = cut_tile(wl.select(scores == -math.inf, 0.0, weights * scale), along)
    return wl.fma(wl.cast(block_sums(own, rows, tuple(map(str, before.shape))), f32), own.scale, before)


def _built(
    body: Callable[..., None],
    variant: Variant,
    annotations: list[Any],
    features: tuple[_Features, ...],
    rows: str,
    along: wl.Expr,
) -> Launch:
    """The last of the features are the result's."""
    # With a count of iterations, a tile size is exact.
    loops = [wl.TilingConstraint(along, _WEIGHTS, iters=wl.cdiv(along, _WEIGHTS))]
    loops += [wl.TilingConstraint(wl.Symbol(each.blocks), 1) for each in features[:2]]
    sizes = {each.inside: each.width for each in features}
    subs = {**sizes, "F": features[-1].width, "U": wl.cdiv(T, _WEIGHTS) * _WEIGHTS}
    tiled = rows if features[-1].is_held else rows + "F"
    return build(body, annotations, [*grid(tiled, (*variant.batch, "G")), *loops], subs=subs)


@functools.cache
def _forward_kernel(variant: Variant, of_keys: _Features, of_values: _Features, keep: bool) -> Launch:
    def attention_cut(
        q: Cut,
        k: Cut,
        v: Cut,
        mask: Any,
        scale: wl.Tile,
        seed: Any,
        least: wl.Tile,
        boost: wl.Tile,
        out: Any,
        peaks: Any,
        shares: Any,
    ) -> None:
        site = Site(variant, keys="U")
        queries, drop, own = _reader(site, q, of_keys), dropping(site, seed, least), of_values.of_result(site)

        @wl.iterate(U, [filled("Q", f32, -math.inf), filled("Q", f32), filled("QF", f32)], until=last_key(variant))
        def whole(peak: wl.Tile, mass: wl.Tile, mix: wl.Tile) -> tuple[wl.Tile, ...]:
            scales = _ahead(own, v.scale, of_values)
            scores = masked(site, _pairwise(site, queries, _reader(site, k, of_keys), of_keys), scale, mask)
            top = wl.fmax(peak, wl.nanmax(scores, dim=U))
            weights, decay = _exp(scores - finite(top)), _exp(peak - finite(top))
            mix = _mixed(own, drop(weights), scores, v, scales, U, mix * decay)
            return top, wl.fma(mass, decay, wl.reduce(operator.add, weights, dim=U)), mix

        peak, mass, mix = whole
        share = wl.select(mass == 0, 0.0, wl.reciprocal(mass))
        own.write(wl.fma(mix, share if boost is None else share * boost, 0.0), out)
        if keep:
            site.write(finite(peak), peaks)
            site.write(share, shares)

    q_dims, k_dims, v_dims, _ = variant.dims
    operands = of_keys.annotations(q_dims), of_keys.annotations(k_dims), of_values.annotations(v_dims, True)
    results = [variant.array("QW"), *[variant.array("Q", f32) if keep else None] * 2]
    annotations = [*operands, *variant.inputs()[3:], *variant.dropout_inputs(), *results]
    return _built(attention_cut, variant, annotations, (of_keys, of_values), "Q", U)


@functools.cache
def _backward_kernel(
    variant: Variant, of_keys: _Features, of_values: _Features, wanted: Literal["q", "k", "v"], of_mask: bool
) -> Launch:
    features = of_values if wanted == "v" else of_keys
    rows, along = ("Q", U) if wanted == "q" else ("T", Q)

    def attention_cut_grad(
        q: Cut,
        k: Cut,
        turned: Cut,
        v: Cut,
        grad: Cut,
        offsets: Any,
        mask: Any,
        scale: wl.Tile,
        seed: Any,
        least: wl.Tile,
        boost: wl.Tile,
        peaks: Any,
        shares: Any,
        out: Any,
        grad_mask: Any,
    ) -> None:
        site = Site(variant, keys="U" if wanted == "q" else "T")
        drop, own = dropping(site, seed, least), features.of_result(site)
        held, passing = ((q, grad), (k, v)) if wanted == "q" else ((k, v), (q, grad))
        first = _reader(site, held[0], of_keys)
        second = None if wanted == "v" else _reader(site, held[1], of_values)

        def step(before: wl.Tile) -> wl.Tile:
            peak, share = (
                site.read(each) if wanted == "q" else _ahead(site, each, features) for each in (peaks, shares)
            )
            scores = masked(site, _pairwise(site, first, _reader(site, passing[0], of_keys), of_keys), scale, mask)
            weights = _exp(scores - peak) * share
            if second is None:
                return _mixed(own, drop(weights), scores, turned, own.read(turned.scale), along, before)
            scales = _ahead(own, turned.scale, features)
            product = functools.partial(_pairwise, site, second, _reader(site, passing[1], of_values), of_values)
            # The scores' sums are spent by now, which the planner's count of registers would not see.
            of_weights = apart((site.rows, site.keys), f32, product) if features.is_held else product()
            of_scores = weights * (drop(of_weights) - site.read(offsets))
            if of_mask:
                site.write(of_scores if boost is None else of_scores * boost, grad_mask)
            return _mixed(own, of_scores, scores, turned, scales, along, before)

        if wanted == "q":
            bounds = {"until": None if of_mask else last_key(variant)}
        else:
            bounds = {"start": wl.i32(wl.tile_start(T)) // _WEIGHTS * _WEIGHTS if variant.causal else None}
        total = in_order(along, filled(rows + "F", f32), step, **bounds)
        factor = 1.0 if wanted == "v" else scale
        own.write(wl.fma(total, factor if boost is None else factor * boost, 0.0), out)

    (q_dims, k_dims, v_dims, _), grad_dims, per_query = (
        variant.dims,
        (*variant.batch, "Q", "E"),
        variant.array("Q", f32),
    )
    turned = features.annotations({"q": k_dims, "k": q_dims, "v": grad_dims}[wanted], True)
    of_weights = [of_values.annotations(v_dims), of_values.annotations(grad_dims), per_query]
    annotations = [
        of_keys.annotations(q_dims),
        of_keys.annotations(k_dims),
        turned,
        *([_NOTHING, _NOTHING, None] if wanted == "v" else of_weights),
        *variant.inputs()[3:],
        *variant.dropout_inputs(),
        per_query,
        per_query,
        variant.array(rows + "W"),
        variant.array("QT", variant.mask_type) if of_mask else None,
    ]
    return _built(attention_cut_grad, variant, annotations, (of_keys, of_values, features), rows, along)
