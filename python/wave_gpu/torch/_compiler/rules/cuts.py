"""The products of `reproducible="fast"`, which `wave_gpu.ops` runs on operands that it has cut into bytes."""

import math

from ...._dtypes import as_dtype
from ....ops import _cuts, _products
from ....ops._arrays import Array, empty
from ..builder import Builder
from ..expr import contiguous
from ..sizes import structure
from ..tensors import Call, Storage, View
from .launched import launched

_SOFTMAXES = "aten._softmax", "aten._safe_softmax"
_AFTER_SOFTMAX = "aten._to_copy", "prims.convert_element_type", "aten.clone", "aten.native_dropout"


def is_cut(build: Builder, dtype: str, *sizes: int) -> bool:
    return _cuts.is_cut(as_dtype(dtype), build.reproducible) and 0 not in sizes


def holds_softmax(storage: Storage) -> bool:
    """Such weights meet values along the keys, whose cut would make each result depend on the keys that follow."""
    if storage.operator in _AFTER_SOFTMAX:
        return any(map(holds_softmax, storage.operands))
    return storage.operator in _SOFTMAXES


def _cut(rows: Array) -> list[Array]:
    return list(_cuts.cut(rows, allocate=empty))


def _multiply(dtype: str, *parts: Array) -> list[Array]:
    return [_products.of_cuts(as_dtype(dtype), *parts)]


def _parts(build: Builder, rows: View) -> list[View]:
    """An operand is cut once for all the products of a graph that sum along the same axis of it."""
    key = rows.storage, *map(structure, (*rows.shape, *rows.strides, rows.offset))
    if key not in build.cuts:
        *batch, count, length = rows.shape
        width = _cuts.width_of(length)
        blocks = (length + width - 1) // width
        forms = [("i8", (*batch, blocks, count, width))] * 2 + [("f32", (*batch, blocks, count))]
        build.cuts[key] = [View(Storage(dtype, math.prod(shape)), shape, contiguous(shape)) for dtype, shape in forms]
        build.calls.append(Call(_cut, [build.in_memory(rows)], {}, build.cuts[key], build.operator, on_device=True))
    return build.cuts[key]


def cut_product(build: Builder, a: View, b: View, dtype: str) -> View:
    """Of each row of `a` with each row of `b`. Either may be a stack of matrices."""
    shape = *(a.shape[:-2] or b.shape[:-2]), a.shape[-2], b.shape[-2]
    if a.rank == b.rank == 3 and b.strides[0] == 0:
        b = b.without([0])
    elif a.rank == b.rank == 3 and a.strides[0] == 0:
        a = a.without([0])
    return launched(build, _multiply, [dtype, *_parts(build, a), *_parts(build, b)], shape, dtype)[0]
