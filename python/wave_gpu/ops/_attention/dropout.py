"""Which weights dropout keeps: a function of the seed and of positions alone, so every kernel finds the same.

Each query and each key of a head has an odd random word, and a weight's draw is the product of the two. That is
multiply-shift hashing. It costs one multiplication for each weight, where Philox costs about twenty.
"""

from collections.abc import Callable
from typing import Any, Final

from ... import lang as wl
from ..._formulas import X, Y, intrinsic
from .variant import Q, Site, T

_COUNTER: Final = X + Y * 0x9E3779B1
_SPREAD: Final = (_COUNTER ^ (_COUNTER >> 16)) * 0x7FEB352D
_WORD: Final = (_SPREAD ^ (_SPREAD >> 15)) | 1


def arguments(chance: float, seed: Any) -> tuple[Any, ...]:
    """What `Variant.dropout_inputs` describes."""
    if not chance:
        return None, None, None
    return seed, min(round(chance * 2**32), 2**32 - 1), 1 / (1 - chance) if chance < 1 else 0.0


def dropping(site: Site, seed: Any, least: wl.Tile) -> Callable[[wl.Tile], wl.Tile]:
    """Gives a function that zeroes the dropped elements of a block of this site's head."""
    if not site.variant.drops:
        return lambda block: block
    seed = wl.read(seed) if site.variant.is_seed_in_memory else seed
    salts = [wl.elementwise(intrinsic("random.bits", 2), seed, wl.i64(2 * site.head_number() + n)) for n in (0, 1)]

    def drop(block: wl.Tile) -> wl.Tile:
        a, b = (wl.elementwise(_WORD, salt, wl.u32(site.index(dim))) for salt, dim in zip(salts, (Q, T), strict=True))
        return wl.select(a * b >= least, block, 0.0)

    return drop
