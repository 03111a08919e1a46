"""`reproducible="fast"`: 16-bit floats cut into two bytes under a shared scale, so that their products are integers.

`spec/cut-products.md` defines every bit. Nothing here depends on a schedule, so the kernels are not marked as
reproducible, and the planner is free to use the device's matrix units.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, Final, NamedTuple

from .. import lang as wl
from .._dtypes import DType, bf16, f16, f32, i8, i32
from .._maths import cdiv
from ._arrays import Array, device_of, element_type, scratch
from ._building import FAST, Dims, Launch, apart, build, filled, grid, memory, numbered, symbols

BLOCK: Final = 128
"""So many neighbours share a scale."""
_NARROW: Final = 32, 64
"""Multiples of the depth of a matrix instruction on bytes."""
_ROOM: Final = 96 << 10
"""NVIDIA's GPUs with more shared memory than this all multiply bytes on matrix units."""
_INFINITY: Final = 0x7F800000
_CARRY: Final = 1 << 17
"""Added to a float's bits, it raises the exponent of one whose high byte would round up past 127."""
_LARGEST: Final = 127 / 16
ROUNDER: Final = 1.5 * 2**23
"""Added to a small float, it leaves the nearest integer in the low bits."""


class Cut(NamedTuple):
    """Arrays or tiles. An element is about `(256 * high + low) * scale / 16`."""

    high: Any
    low: Any
    scale: Any


def is_cut(dtype: DType, reproducible: int) -> bool:
    return reproducible == FAST and (dtype is f16 or dtype is bf16)


def width_of(length: int) -> int:
    """Of the blocks of a row. A short row is one block, which needs less padding."""
    return next((width for width in _NARROW if length <= width), BLOCK)


def cut_tile(x: wl.Tile, along: wl.Expr, keeps_infinities: bool = False) -> Cut:
    """Of `f32`, with one scale for all that the tile has along a dimension."""
    peak = wl.max(wl.bitcast(x, i32) & 0x7FFFFFFF, dim=along)
    exponent = wl.maximum((wl.minimum(peak, _INFINITY) + _CARRY) // (1 << 23), 2)
    scale, inverse = (wl.bitcast(wl.i32(each * (1 << 23)), f32) for each in (exponent - 1, 256 - exponent))
    scaled = x * inverse
    if keeps_infinities:
        scaled = wl.fmin(wl.fmax(scaled, -_LARGEST), _LARGEST)
    biased = wl.bitcast(wl.fma(scaled, 4096.0, ROUNDER + 128), i32)
    scale = wl.select(peak < _INFINITY, scale * 2.0**-9, wl.bitcast(peak, f32) if keeps_infinities else math.nan)
    return Cut(wl.cast(biased >> 8, i8), wl.cast(biased ^ 128, i8), scale)


def block_sums(a: Cut, b: Cut, dims: Dims) -> wl.Tile:
    """As integers, without the product of the low bytes."""
    highs = wl.mma(a.high, b.high, filled(dims, i32))
    return wl.mma(a.low, b.high, wl.mma(a.high, b.low, highs * 256))


def plus_block(
    total: wl.Tile | float, a: Callable[[], Cut], b: Callable[[], Cut], dims: Dims, looped: wl.Expr | None
) -> wl.Tile:
    """Adds the product of two blocks, which these read. They are taken a tile at a time along `looped`."""
    if looped is None:
        # The products hide the wait for the scales.
        left, right = apart(dims, f32, lambda: a().scale), apart(dims, f32, lambda: b().scale)
        sums = block_sums(a(), b(), dims)
    else:
        left, right = a().scale, b().scale
        sums = wl.iterate(looped, [filled(dims, i32)])(lambda before: before + block_sums(a(), b(), dims))
    return wl.fma(wl.cast(sums, f32), left * right, total)


def holds_blocks(array: Array) -> bool:
    """Whether its device's shared memory holds whole blocks. Without matrix units, each byte takes a word there."""
    device = device_of(array)
    return device.backend in ("ptx", "emulator") and device.max_shared_bytes > _ROOM


def in_order(along: wl.Expr, first: wl.Tile, step: Callable[[wl.Tile], wl.Tile], **bounds: Any) -> wl.Tile:
    """A loop that split-K leaves whole, since it also carries a value that is not a sum."""
    last: wl.Tile = wl.iterate(along, [first, filled((), i32)], **bounds)(lambda total, same: (step(total), same))[0]
    return last


def cut(
    x: Array, keeps_infinities: bool = True, is_turned: bool = False, allocate: Callable[..., Array] = scratch
) -> Cut:
    """Cuts the rows of `(..., R, K)`. The scales are `(..., blocks, R)`, and the bytes `(..., blocks, R, width)`.

    If they are turned, for a product along `R`, the bytes are `(..., blocks, width, R)`.
    """
    *batch, rows, length = x.shape
    width = width_of(length)
    blocks = cdiv(length, width)
    if is_turned:
        high, low = (allocate(x, (*batch, blocks, width, cdiv(rows, 64) * 64), i8)[..., :rows] for _ in range(2))
    else:
        high, low = (allocate(x, (*batch, blocks, rows, width), i8) for _ in range(2))
    found = Cut(high, low, allocate(x, (*batch, blocks, rows), f32))
    _cut_kernel(len(batch), element_type(x.dtype), width, keeps_infinities, is_turned)(x, *found)
    return found


@functools.cache
def _cut_kernel(rank: int, dtype: DType, width: int, keeps_infinities: bool, is_turned: bool) -> Launch:
    batch, (summed, block, inside) = numbered("B", rank), symbols("KCW")

    def cut_rows(x: Any, out: Cut) -> None:
        number = wl.tile_start(block)
        elements = wl.cast(wl.read(x, at={summed: wl.i32(number) * width + wl.self_index(inside)}), f32)
        for tile, array in zip(cut_tile(elements, inside, keeps_infinities), out, strict=True):
            wl.write(tile, array, at={block: number})

    annotations = [memory((*batch, "R", "K"), dtype), annotations_of(batch, "R", is_turned=is_turned)]
    return build(cut_rows, annotations, [*grid((), "C"), *grid("R", batch)], subs={inside: width})


def annotations_of(batch: Dims, rows: str, blocks: str = "C", inside: str = "W", is_turned: bool = False) -> Cut:
    """Of the arrays that `cut` gives."""
    pieces = memory((*batch, *((blocks, inside, rows) if is_turned else (blocks, rows, inside))), i8)
    return Cut(pieces, pieces, memory((*batch, blocks, rows), f32))


def sums_of(a: Cut, b: Cut, dims: Dims, is_held: bool) -> wl.Tile:
    """The product of two cut arrays, whose blocks run along `C`. The kernel's tiles of that have one element."""
    block, inside = symbols("CW")

    def read(arrays: Cut) -> Cut:
        return Cut(*(wl.read(each, at={block: wl.tile_start(block)}) for each in arrays))

    def step(total: wl.Tile) -> wl.Tile:
        return plus_block(total, lambda: read(a), lambda: read(b), dims, None if is_held else inside)

    return in_order(block, filled(dims, f32), step) + 0.0
