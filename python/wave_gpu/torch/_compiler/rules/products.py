"""Matrix products."""

from typing import Any

from ..builder import Builder
from ..expr import Axis, Expr, Index, flatten, variable
from ..tensors import View
from .elementwise import element
from .table import rule


def _operand(build: Builder, view: View) -> View:
    """A matrix in memory. A copy that only reorders another's elements is looked through, if strides can say how."""
    storage = view.storage
    if storage.is_buffer or storage.define is None or view.size == 0:
        return view
    indices = [variable(axis, size) for axis, size in zip(Axis, view.shape, strict=False)]
    value = storage.define(flatten(indices, view.strides, view.offset))
    if value.op == "load" and value.detail.dtype == view.dtype and isinstance(address := value.args[0], Index):
        terms, offset = address.terms
        if all(term.op == "variable" and step > 0 for term, step in terms):
            strides = tuple(dict(terms).get(index.detail, 0) for index in indices)
            return _operand(build, View(value.detail, view.shape, strides, offset))
    return build.in_memory(view)


def sums_of(build: Builder, a: View, b: View) -> View:
    a, b = _operand(build, a), _operand(build, b)
    (rows, depth), columns = a.shape[-2:], b.shape[-1]
    matrix = b.permuted([-1, -2]) if rows == 1 else a
    total = build.product(
        a.dtype,
        (a.shape[0] if a.rank == 3 else 1, rows, columns, depth),
        lambda batch, row, k: a.at([batch, row, k]),
        lambda batch, column, k: b.at([batch, k, column]),
        inner=rows * columns if matrix.strides[-2] < matrix.strides[-1] else 1,
    )
    return total if a.rank == 3 else total.without([0])


@rule("mm.default", "bmm.default")
def _multiply(build: Builder, a: View, b: View) -> View:
    return finished(build, sums_of(build, a, b).at)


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
