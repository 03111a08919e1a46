"""The backward pass. Each kernel computes the weights again, and gathers its own gradient with no atomics."""

import functools
from typing import Any, Final

from ... import lang as wl
from ..._dtypes import DType
from .._building import Dims, Launch, apart, build, filled, grid, memory, working_type
from .dropout import dropping
from .scores import Reader, last_key, masked, pairwise, shares
from .variant import D, E, F, H, J, Q, Site, T, Variant, quotient

P: Final = wl.Symbol("P")
"""The heads of the gradients of shared keys: a multiple of `J` that divides `H`."""
G: Final = wl.Symbol("G")
"""The heads of queries that each of those gathers."""
_WIDEST_TOGETHER: Final = 128


@functools.cache
def offset_kernel(batch: Dims, dtype: DType, reproducible: bool) -> Launch:
    """What softmax's gradient subtracts from that of each weight: their weighted mean, which is `grad · out`.

    Dropout's factor is left out of it, as it is out of all that the loops of the other kernels compute.
    """
    working = working_type(dtype)

    def attention_offsets(grad: Any, out: Any, kept_share: wl.Tile, offsets: Any) -> None:
        def added(partial: wl.Tile | None = None) -> wl.Tile:
            return wl.sum(wl.cast(wl.read(grad), working) * wl.read(out), partial, dim=E)

        total = added() if reproducible else wl.iterate(E, init_args=[filled((*batch, "Q"), working)])(added)
        wl.write(total * kept_share, offsets)

    array = memory((*batch, "Q", "E"), dtype)
    annotations = [array, array, working, memory((*batch, "Q"), working)]
    return build(attention_offsets, annotations, grid("Q", batch), reproducible=reproducible)


def _features(site: Site, array: Any, held: Reader, along: wl.Expr) -> wl.Tile:
    """The features whose gradient this workgroup gathers. Those of a deep head are a tile of them, along `F`."""
    return site.moved({along: wl.self_index(F)}).read(array) if site.variant.is_deep else held()


def _inputs(variant: Variant) -> list[Any]:
    kept = [variant.array("QE"), *[variant.array("Q", variant.working)] * 3]
    return [*variant.inputs(), *variant.dropout_inputs(), *kept]


def _boosted(tile: wl.Tile, boost: wl.Tile | None) -> wl.Tile:
    return tile if boost is None else tile * boost


def _block(variant: Variant, gathered: int) -> int | None:
    """The length of a loop's blocks, beside that many features of each row's gradients. `None` leaves it open."""
    if not variant.is_approximate or variant.is_deep or gathered <= 128:
        return None
    return 32 if variant.width > 128 or (variant.drops and variant.mask_type) else 64


def _of_weights(site: Site, a: Reader, b: Reader, block: int | None) -> wl.Tile:
    """The gradient of the weights. A block whose length was chosen is known to fit in registers."""
    product = functools.partial(pairwise, site, a, b, E)
    return product() if block is None else apart("QT", site.variant.working, product)


def _ahead(site: Site, array: Any) -> wl.Tile:
    """A number for each query. Where registers allow it is loaded now, so that the next product hides the wait."""
    variant = site.variant
    is_plain = variant.is_approximate and not (variant.is_deep or variant.drops or variant.mask_type)
    if variant.is_narrow or is_plain:
        return apart("QT", variant.working, lambda: site.read(array))
    return site.read(array)


@functools.cache
def query_kernel(variant: Variant, of_mask: bool) -> Launch:
    features, block = "F" if variant.is_deep else "D", _block(variant, variant.width)

    def attention_grad_q(
        q: Any,
        k: Any,
        v: Any,
        mask: Any,
        scale: wl.Tile,
        seed: Any,
        least: wl.Tile,
        boost: wl.Tile,
        grad: Any,
        peaks: Any,
        log_masses: Any,
        offsets: Any,
        grad_q: Any,
        grad_mask: Any,
    ) -> None:
        site = Site(variant)
        queries, slopes, drop = site.reader(q), site.reader(grad), dropping(site, seed, least)
        peak, log_mass, offset = map(site.read, (peaks, log_masses, offsets))

        @wl.iterate(T, [variant.zeros("Q" + features)], until=None if of_mask else last_key(variant))
        def total(before: wl.Tile) -> wl.Tile:
            keys = site.reader(k)
            scores = masked(site, pairwise(site, queries, keys, D), scale, mask)
            weights = shares(variant, scores, scale, peak, log_mass)
            of_scores = weights * (drop(_of_weights(site, slopes, site.reader(v), block)) - offset)
            if of_mask:
                site.write(_boosted(of_scores, boost), grad_mask)
            return wl.mma(wl.cast(of_scores, variant.dtype), _features(site, k, keys, D), before)

        site.write(total * _boosted(scale, boost), grad_q)

    outputs = [variant.array("Q" + features), variant.array("QT", variant.mask_type) if of_mask else None]
    constraints = [*grid("QF" if variant.is_deep else "Q", variant.batch), wl.TilingConstraint(T, block or wl.AUTO)]
    return variant.build(attention_grad_q, [*_inputs(variant), *outputs], constraints)


def gathers_together(variant: Variant) -> bool:
    """Whether registers hold the gradients of both the keys and the values."""
    return not variant.is_deep and variant.width <= _WIDEST_TOGETHER


@functools.cache
def key_kernel(variant: Variant, of_keys: bool, of_values: bool) -> Launch:
    key_dims, value_dims = ("TF", "TF") if variant.is_deep else ("TD", "TE")
    block = _block(variant, variant.width * (1 + of_values)) if of_keys else None

    def attention_grad_kv(
        q: Any,
        k: Any,
        v: Any,
        mask: Any,
        scale: wl.Tile,
        seed: Any,
        least: wl.Tile,
        boost: wl.Tile,
        grad: Any,
        peaks: Any,
        log_masses: Any,
        offsets: Any,
        grad_k: Any,
        grad_v: Any,
    ) -> None:
        own = Site(variant, {J: quotient(wl.tile_start(P), quotient(P, J))} if variant.is_grouped else None)
        keys, values = own.reader(k), own.reader(v)
        first = wl.i32(wl.tile_start(T)) // wl.tile_size(Q) * wl.tile_size(Q) if variant.causal else None

        def of_head(site: Site, *so_far: wl.Tile) -> Any:
            drop = dropping(site, seed, least)

            def step(*before: wl.Tile) -> list[wl.Tile]:
                queries, slopes, totals = site.reader(q), site.reader(grad), list(before)
                peak, log_mass = _ahead(site, peaks), _ahead(site, log_masses)
                scores = masked(site, pairwise(site, keys, queries, D), scale, mask)
                weights = shares(variant, scores, scale, peak, log_mass)
                kept = drop(weights)
                if of_values:
                    totals[-1] = wl.mma(wl.cast(kept, variant.dtype), _features(site, grad, slopes, E), totals[-1])
                if of_keys:
                    offset, of_weights = _ahead(site, offsets), _of_weights(site, values, slopes, block)
                    # Where registers allow, the kept weights cost less to hold than the mask does.
                    if variant.drops and variant.is_narrow:
                        of_scores = wl.fma(kept, of_weights, weights * -offset)
                    else:
                        of_scores = weights * (drop(of_weights) - offset)
                    totals[0] = wl.mma(wl.cast(of_scores, variant.dtype), _features(site, q, queries, D), totals[0])
                return totals

            return wl.iterate(Q, so_far, start=first)(step)

        zeros = [variant.zeros(key_dims)] * of_keys + [variant.zeros(value_dims)] * of_values
        if variant.is_grouped:
            start = wl.i32(wl.tile_start(P)) * wl.i32(G)
            found = wl.iterate(G, zeros)(lambda *so_far: of_head(own.moved({H: start + wl.tile_start(G)}), *so_far))
        else:
            found = of_head(own, *zeros)
        totals = found if len(zeros) > 1 else [found]
        if of_keys:
            own.write(totals[0] * _boosted(scale, boost), grad_k)
        if of_values:
            own.write(_boosted(totals[-1], boost), grad_v)

    batch = (*variant.batch[:-1], "P") if variant.is_grouped else variant.batch
    wanted = (key_dims, of_keys), (value_dims, of_values)
    outputs = [memory((*batch, *dims), variant.dtype) if is_wanted else None for dims, is_wanted in wanted]
    constraints = [*grid("TF" if variant.is_deep else "T", batch), wl.TilingConstraint(Q, block or wl.AUTO)]
    constraints += [wl.TilingConstraint(G, 1)] if variant.is_grouped else []
    return variant.build(attention_grad_kv, [*_inputs(variant), *outputs], constraints, subs={G: quotient(H, P)})
