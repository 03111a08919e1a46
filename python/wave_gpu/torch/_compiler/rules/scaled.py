"""Products of 8-bit floats, with their scales."""

from typing import Any

from ...._dtypes import as_dtype
from ....ops import _scaled
from ....ops._arrays import Array
from ..builder import Builder
from ..expr import FLOAT8, ZERO, Expr, Index, cast
from ..sizes import hint
from ..tensors import Unsupported, View
from .launched import launched
from .products import finished, sums_of
from .table import rule

_BY_TENSOR_OR_ROW = [0], [1]
"""The recipes of `torch.nn.functional.ScalingType`."""


def _by_blocks(a: Array, b: Array, scale_a: Array, scale_b: Array, bias: Array, dtype: str, reproducible: int) -> Any:
    return [_scaled.scaled_matmul(a, b, scale_a, scale_b, bias, as_dtype(dtype), None, reproducible)]


@rule("_scaled_mm.default")
def _scaled_mm(build: Builder, a: View, b: View, scale_a: View, scale_b: View, bias: View | None, *_: Any) -> View:
    """Sums are always added in `f32` at intervals, whatever `use_fast_accum` allows."""
    if a.dtype not in FLOAT8 or b.dtype not in FLOAT8 or {scale_a.dtype, scale_b.dtype} != {"f32"}:
        raise Unsupported("it needs 8-bit floats, with scales of f32")
    if build.dtype in FLOAT8:
        raise Unsupported("an 8-bit result is scaled and rounded differently on each of PyTorch's devices")
    if any(scale.rank == 2 and hint(scale.shape[summed]) > 1 for scale, summed in ((scale_a, 1), (scale_b, 0))):
        try:
            for scale, operand in (scale_a, a), (scale_b, b):
                _scaled.blocks_of("a scale", hint(scale.shape), hint(operand.shape))
        except ValueError:
            raise Unsupported("its scales are padded") from None
        arguments = [a, b, scale_a, scale_b, bias, build.dtype, build.reproducible]
        return launched(build, _by_blocks, arguments, build.shape, build.dtype)[0]
    sums = sums_of(build, a, b)

    def factor(scale: View, position: Index, length: int) -> Expr:
        if hint(scale.size) not in (1, hint(length)):
            raise Unsupported("its scales are for blocks of rows")
        return scale.at([position if hint(size) > 1 else ZERO for size in scale.shape])

    def value(at: list[Index]) -> Expr:
        scaled = sums.at(at) * factor(scale_a, at[0], a.shape[0]) * factor(scale_b, at[1], b.shape[1])
        return scaled if bias is None else scaled + cast(bias.at(at), "f32")

    return finished(build, value)


@rule("_scaled_mm_v2.default")
def _scaled_mm_v2(build: Builder, a: View, b: View, *arguments: Any) -> View:
    scales_a, recipe_a, _, scales_b, recipe_b, _, bias, _, summed, _ = arguments
    if list(recipe_a) not in _BY_TENSOR_OR_ROW or list(recipe_b) not in _BY_TENSOR_OR_ROW or summed:
        raise Unsupported("its scales are for blocks, or it sums other axes")
    return _scaled_mm(build, a, b, scales_a[0], scales_b[0], bias)
