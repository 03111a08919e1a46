"""Checks attention's arguments, and works out from their shapes which kernels serve them."""

import math
from typing import Any, Final, NamedTuple

from ..._dtypes import bool as boolean
from ..._maths import cdiv
from .._arrays import Array, Shape, element_type, repeated_axes
from .._building import Dims, broadcast_batch, common_float_type, is_approximate, numbered, plan_cache
from .variant import BROADCAST, Variant

_COMPUTE_UNITS: Final = 132
_ROUNDS: Final = 3
"""With this many workgroups for each compute unit, little of the device is idle at the end."""
_BLOCK_ROWS: Final = 128
_FEW_QUERIES: Final = 16
_MANY_KEYS: Final = 4096
_MOST_PARTS: Final = 128


class Settings(NamedTuple):
    causal: bool
    scale: float | None
    enable_gqa: bool
    dropout: float
    reproducible: int


class Plan(NamedTuple):
    variant: Variant
    shape: Shape
    """Of the result."""
    scale: float
    group: int
    """The heads that share each head of keys and values."""
    parts: int
    """What decoding cuts the keys into, or 0 for the usual forward kernel."""


def plan_for(q: Array, k: Array, v: Array, mask: Array, seed: Any, settings: Settings) -> Plan:
    """The number of keys is not part of a plan, since it grows at each step of a generation."""
    of_q, of_k, of_v = tuple(q.shape), tuple(k.shape), tuple(v.shape)
    if len(of_q) < 2 or len(of_k) < 2 or len(of_v) < 2 or of_q[-1] != of_k[-1] or of_k[-2] != of_v[-2]:
        given = f"{of_q}, {of_k}, {of_v}"
        raise ValueError(f"attention: q, k and v must be (..., L, D), (..., S, D) and (..., S, E), not {given}")
    keys, of_mask = of_k[-2], None
    if mask is not None:
        extents = tuple(mask.shape)
        if extents and extents[-1] not in (1, keys):
            raise ValueError(f"attention: a mask of shape {extents} does not broadcast to {keys} keys")
        of_mask = extents[:-1], repeated_axes(mask), mask.dtype
    shapes, types = (of_q, of_k[:-2], of_v[:-2], of_v[-1]), (q.dtype, k.dtype, v.dtype)
    return _plan(shapes, types, of_mask, keys >= _MANY_KEYS, not isinstance(seed, int), settings)


@plan_cache
def _plan(
    shapes: tuple[Shape, Shape, Shape, int],
    types: tuple[Any, ...],
    mask: tuple[Shape, tuple[bool, ...], Any] | None,
    has_many_keys: bool,
    is_seed_in_memory: bool,
    settings: Settings,
) -> Plan:
    dtype = common_float_type("attention", **dict(zip("qkv", types, strict=True)))
    if not 0 <= settings.dropout <= 1:
        raise ValueError(f"attention: dropout must be from 0 to 1, not {settings.dropout}")
    q, k, v, value_features = shapes
    queries, features = q[-2:]
    batch = batch_of(q[:-2], k, v, settings.enable_gqa)
    names = (*numbered("B", len(batch) - 1), "H") if batch else ()
    shared = max(k[-1:] + v[-1:], default=0)
    group = batch[-1] // shared if shared and batch[-1] > shared else 1

    def of_keys(array: str, leading: Shape, own: str) -> Dims:
        found = _named(array, leading, batch, names)
        return (*found[:-1], "J", *own) if group > 1 and leading[-1:] == (shared,) else (*found, *own)

    mask_dims, mask_type = None, None
    if mask is not None:
        mask_dims = _mask_dims(mask[0], mask[1], (*batch, queries), (*names, "Q"), settings.enable_gqa)
        if (mask_type := element_type(mask[2])) is not boolean and mask_type.dtype.kind != "f":
            raise TypeError(f"attention: mask must hold bools or floats, not {mask_type}")
    scale = 1 / math.sqrt(max(features, 1)) if settings.scale is None else float(settings.scale)
    variant = Variant(
        names,
        ((*_named("Q", q[:-2], batch, names), "Q", "D"), of_keys("K", k, "TD"), of_keys("V", v, "TE"), mask_dims),
        dtype,
        mask_type,
        settings.causal,
        min(1 << (max(features, value_features, 64) - 1).bit_length(), 512),
        is_approximate(dtype, settings.reproducible) and mask_type in (None, boolean) and scale > 0,
        settings.dropout > 0,
        settings.dropout > 0 and is_seed_in_memory,
        settings.reproducible,
    )
    # The kernel that cuts the keys has only the queries to tell it the size of the batch.
    may_decode = q[:-2] == batch and 0 not in q[:-1] and not (variant.causal or variant.drops or variant.is_deep)
    # A reproducible query gives the same bits decoded or prefilled, so one kernel does both.
    parts = (
        _parts(math.prod(batch) // group, group, queries, has_many_keys)
        if may_decode and not settings.reproducible
        else 0
    )
    return Plan(variant, (*batch, queries, value_features), scale, group, parts)


def batch_of(q: Shape, k: Shape, v: Shape, enable_gqa: bool) -> Shape:
    """The result's leading axes, from those of the operands."""
    if not enable_gqa:
        return broadcast_batch("attention", q=q, k=k, v=v)
    if not (q and k and v and k[-1]) or q[-1] % k[-1]:
        raise ValueError(f"attention: the heads of k must divide those of q, but their leading axes are {k} and {q}")
    if v[-1] not in (1, k[-1]):
        raise ValueError(f"attention: v has {v[-1]} heads, but must have {k[-1]} or 1")
    return (*broadcast_batch("attention", q=q[:-1], k=k[:-1], v=v[:-1]), q[-1])


def _named(array: str, extents: Shape, whole: Shape, names: Dims) -> Dims:
    """An array's axes are the last of those that it is broadcast to."""
    skipped = len(whole) - len(extents)
    triples = zip(extents, whole[skipped:], names[skipped:], strict=True)
    return tuple(name if extent == wanted else f"{BROADCAST}{array}_{name}" for extent, wanted, name in triples)


def _mask_dims(leading: Shape, repeats: tuple[bool, ...], rows: Shape, names: Dims, has_heads: bool) -> Dims:
    """`leading` lacks the axis of keys. `repeats` says of every axis whether its elements are all one."""
    if has_heads and len(leading) > 1 and leading[-2] not in (1, rows[-2]):
        raise ValueError(f"attention: mask has {leading[-2]} heads, but must have {rows[-2]} or 1")
    if len(leading) > len(rows) or any(a not in (1, b) for a, b in zip(leading[::-1], rows[::-1], strict=False)):
        given, wanted = (", ".join(map(str, (*each, "S"))) for each in (leading, rows))
        raise ValueError(f"attention: a mask of shape ({given}) does not broadcast to the scores' ({wanted})")
    own = (*names, "T")[len(names) + 1 - len(repeats) :]
    return tuple(f"{BROADCAST}M_{name}" if is_one else name for name, is_one in zip(own, repeats, strict=True))


def _parts(key_heads: int, group: int, queries: int, has_many_keys: bool) -> int:
    blocks = key_heads * cdiv(group * queries, _BLOCK_ROWS)
    parts = min(max(_COMPUTE_UNITS * (1 if blocks <= _COMPUTE_UNITS else _ROUNDS) // blocks, 1), _MOST_PARTS)
    if queries <= _FEW_QUERIES:
        return parts
    return parts if has_many_keys and 2 * blocks <= _COMPUTE_UNITS else 0


def gradient_parts(plan: Plan, keys: int) -> int:
    """How many workgroups share out a group's heads, for the gradients of one block of keys."""
    if plan.variant.reproducible:
        return plan.group
    blocks = math.prod(plan.shape[:-2]) // plan.group * cdiv(keys, _BLOCK_ROWS)
    enough = (n for n in range(1, plan.group) if plan.group % n == 0 and blocks * n > _ROUNDS * _COMPUTE_UNITS)
    return next(enough, plan.group)
