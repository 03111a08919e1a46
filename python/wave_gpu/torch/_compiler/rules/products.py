"""Matrix products."""

import math
from dataclasses import replace
from typing import Any

import torch

from ...._dtypes import as_dtype
from ....ops._padding import padded_length, repays_padding, repays_turning, worth_of
from ..builder import Builder
from ..expr import FLOAT8, Axis, Expr, Index, flatten, variable
from ..sizes import LARGEST, hint, structure
from ..tensors import View
from .cuts import cut_product, holds_softmax, is_cut
from .elementwise import element
from .table import rule


def _source(view: View) -> View:
    """Looks through a copy that only reorders another's elements, if strides can say how."""
    storage = view.storage
    if storage.is_buffer or storage.define is None or view.size == 0:
        return view
    indices = [variable(axis, size) for axis, size in zip(Axis, view.shape, strict=False)]
    value = storage.define(flatten(indices, view.strides, view.offset))
    if value.op == "load" and value.detail.dtype == view.dtype and isinstance(address := value.args[0], Index):
        terms, offset = address.terms
        if all(term.op == "variable" and step > 0 for term, step in terms):
            strides = tuple(dict(terms).get(index.detail, 0) for index in indices)
            return _source(View(value.detail, view.shape, strides, offset))
    return view


def _operand(build: Builder, view: View, reuse: int, summed: int) -> View:
    """Matrices in memory, each of whose elements is to meet `reuse` others. A padded copy is right for any sizes."""
    view = _source(view)
    reuse = worth_of(hint(view.shape), summed, hint(reuse))
    if view.dtype not in ("i8", *FLOAT8, "f16", "bf16") or build.reproducible or not reuse:
        return build.in_memory(view)
    is_nvidia = build.device.type == "cuda" and not torch.version.hip
    has_tma = is_nvidia and torch.cuda.get_device_capability(build.device) == (9, 0)
    itemsize = as_dtype(view.dtype).itemsize
    is_swapped = summed == -2 if repays_turning(itemsize, reuse, has_tma) else hint(view.strides[-2]) == 1
    # Swapping the last two axes is its own inverse.
    order = [*range(view.rank - 2), *([-1, -2] if is_swapped else [-2, -1])]
    rows = view.permuted(order)
    *outer, length = rows.shape
    others = [stride for stride, size in zip(hint(rows.strides), hint(outer), strict=False) if size > 1]
    offsets = [itemsize * each for each in ((hint(rows.offset), *others) if hint(rows.strides[-1]) == 1 else [1])]
    key = rows.storage, *map(structure, (*rows.shape, *rows.strides, rows.offset))
    # With some padding at every length, the copy needs no guard.
    shape = *outer, padded_length(length + 1, itemsize)
    if key not in build.padded:
        if 0 in others or not repays_padding(offsets, reuse, has_tma) or math.prod(shape) > LARGEST:
            return build.in_memory(view)
        copy = build.tensor(shape, view.dtype, lambda at: rows.at([*at[:-1], at[-1].within(length)[0]]))
        build.padded[key] = replace(build.in_memory(copy), shape=rows.shape)
    return build.padded[key].permuted(order)


def sums_of(build: Builder, a: View, b: View, is_final: bool = False) -> View:
    """If they are final, they may have been rounded to the operands' type."""
    (rows, depth), columns = a.shape[-2:], b.shape[-1]
    if is_cut(build, a.dtype, a.size, b.size) and not (a.rank == 3 and holds_softmax(a.storage)):
        turned = _source(b).permuted([*range(b.rank - 2), -1, -2])
        return cut_product(build, _source(a), turned, a.dtype if is_final else "f32")
    a, b = _operand(build, a, columns, -1), _operand(build, b, rows, -2)
    matrix = b.permuted([-1, -2]) if rows == 1 else a
    total = build.product(
        a.dtype,
        (a.shape[0] if a.rank == 3 else 1, rows, columns, depth),
        lambda batch, row, k: a.at([batch, row, k]),
        lambda batch, column, k: b.at([batch, k, column]),
        inner=rows * columns if matrix.strides[-2] < matrix.strides[-1] else 1,
    )
    return total if a.rank == 3 else total.without([0])


@rule("mm.default", "bmm.default", "_int_mm.default")
def _multiply(build: Builder, a: View, b: View) -> View:
    sums = sums_of(build, a, b, is_final=True)
    return sums if is_cut(build, sums.dtype, sums.size) else finished(build, sums.at)


def finished(build: Builder, value: Any, like: Any = None) -> View:
    """A product's result is stored in its own type, and not as the wider sums."""
    return build.in_memory(build.result(value, like))


@rule("addmm.default", "baddbmm.default")
def _multiply_add(build: Builder, bias: View, a: View, b: View, beta: Any, alpha: Any) -> View:
    product, dtype = sums_of(build, a, b), build.dtype

    def value(at: list[Index]) -> Expr:
        scaled = product.at(at) if alpha == 1 else product.at(at) * alpha
        return scaled if beta == 0 else scaled + (element(bias, at, dtype) * beta if beta != 1 else bias.at(at))

    return finished(build, value)
