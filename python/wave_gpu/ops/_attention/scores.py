"""A block of scores, and its weights."""

import functools
import math
from collections.abc import Callable
from typing import Any, Final, TypeAlias

from ... import lang as wl
from ..._dtypes import bool as boolean, f64
from ..._formulas import X, fn
from ..._native import Formula
from .._softmax import finite
from .variant import Q, Site, T, Variant

Reader: TypeAlias = Callable[[], wl.Tile]
Weighing: TypeAlias = Callable[[wl.Tile, wl.Tile, wl.Tile], tuple[wl.Tile, wl.Tile]]

_VAST: Final = 2.0**28
"""From this exponent of 2 on, the next score below the greatest has less than 2^-16 of its weight."""
_GREATEST_F32: Final = (2 - 2.0**-23) * 2.0**127


def pairwise(site: Site, a: Reader, b: Reader, along: wl.Expr) -> wl.Tile:
    """The dot product of each query's features with each key's."""
    zeros = site.variant.zeros(site.rows + site.keys)
    if not site.variant.is_deep:
        return wl.mma(a(), b(), zeros)
    products: wl.Tile = wl.iterate(along, init_args=[zeros])(lambda total: wl.mma(a(), b(), total))
    return products


def masked(
    site: Site, products: wl.Tile, scale: wl.Tile, mask: Any, first_key: Any = 0, is_at_edge: bool | None = None
) -> wl.Tile:
    """The scores. `first_key` is where `U` starts among the keys.

    A block is at an edge if some query does not see all of it. Unless the caller knows, the kernel finds out.
    """
    variant = site.variant
    # Every kernel must round these alike, so the product with the scale is never left to fuse with what follows.
    scores = products if variant.is_scaled_late else wl.fma(products, scale, _added(site, mask))
    if variant.mask_type is boolean:
        scores = wl.select(site.read(mask), scores, -math.inf)
    # The number of keys that each query sees, and the least of those in this block.
    limits = [(wl.self_index(Q) + 1, wl.tile_start(Q) + 1)] if variant.causal else []
    limits += [(T - first_key, T - first_key)] if site.keys == "U" else []
    if not limits or is_at_edge is False:
        return scores
    limit, least = (functools.reduce(wl.minimum, each) for each in zip(*limits, strict=True))
    keys = wl.Symbol(site.keys)
    if is_at_edge:
        return wl.select(wl.self_index(keys) < limit, scores, -math.inf)
    at_edge = wl.conditional(wl.tile_start(keys) + wl.tile_size(keys) > least, scores)
    found: wl.Tile = at_edge(lambda: wl.select(wl.self_index(keys) < limit, scores, -math.inf))
    # The planner must see that one product follows another, and does not look into branches. This select folds away.
    return wl.select(wl.tile_size(keys) != 3, found, scores)


def _added(site: Site, mask: Any) -> wl.Tile | float:
    """What a mask adds to the scores. A finite number stays finite."""
    variant = site.variant
    if variant.mask_type in (None, boolean):
        return 0.0
    added = site.read(mask)
    if variant.mask_type is f64 and variant.working is not f64:
        added = wl.select(wl.isinf(added), added, wl.clip(added, -_GREATEST_F32, _GREATEST_F32))
    return wl.cast(added, variant.working)


def last_key(variant: Variant) -> wl.Tile | None:
    """Where the keys end that a workgroup's queries see, if they do not see all."""
    return wl.i32(wl.tile_start(Q)) + wl.tile_size(Q) if variant.causal else None


def weighing(variant: Variant, scale: wl.Tile) -> Weighing:
    """Takes scores, and the greatest before and with them. Gives their weights, and the decay of the earlier weights.

    With a late scale an exponent is one `fma`, which keeps the error of rounding `top * gain`. That is common to a
    query's weights, and below `_VAST` too small to overflow them. Past it, a gain that is a power of two has no error.
    """
    if not variant.is_scaled_late:
        return lambda scores, peak, top: (wl.exp(scores - finite(top)), wl.exp(peak - finite(top)))
    gain = scale * math.log2(math.e)
    steeper, limit = wl.elementwise(fn.ldexp(Formula(1).cast_like(X), fn.frexp(X).item(1)), gain), _VAST / gain

    def weigh(scores: wl.Tile, peak: wl.Tile, top: wl.Tile) -> tuple[wl.Tile, wl.Tile]:
        before, now = (wl.select(wl.abs(each) < limit, gain, steeper) for each in (peak, top))
        shift = finite(top * now)
        # The earlier shift is rounded as it was then, and not fused with the subtraction.
        return wl.exp2(scores * now - shift), wl.exp2(wl.fma(peak, before, 0.0) - shift)

    return weigh


def shares(variant: Variant, scores: wl.Tile, scale: wl.Tile, peak: wl.Tile, log_mass: wl.Tile) -> wl.Tile:
    """The softmax of the scores, from what the forward pass kept."""
    gain = scale * math.log2(math.e) if variant.is_scaled_late else math.log2(math.e)
    return wl.exp2((scores - peak) * gain - log_mass)
