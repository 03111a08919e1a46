"""Binary searches of sorted rows."""

import math
from typing import Any

from ..._dtypes import DType, u32
from ..._intrinsics import thread_id
from ..._kernel import kernel
from .._arrays import Array, Shape, element_type, viewed
from .._building import LONGEST
from .._results import compact, deliver, target
from .keys import Const, bits_of, is_nan, key_of


def require_searchable(sequence: Array, values: Array) -> None:
    shape: Shape = tuple(sequence.shape)
    if sequence.dtype != values.dtype and element_type(sequence.dtype) is not element_type(values.dtype):
        found = f"sorted_sequence is {element_type(sequence.dtype)} and values is {element_type(values.dtype)}"
        raise TypeError(f"searchsorted: the arrays must have one type, but {found}")
    if len(shape) != 1 and (not shape or shape[:-1] != tuple(values.shape[:-1])):
        raise ValueError(
            f"searchsorted: sorted_sequence {shape} must have one axis, or the leading axes of {tuple(values.shape)}"
        )
    if shape[-1] > LONGEST:
        raise ValueError(f"searchsorted: an axis may have 2^31 - 1 elements, not {shape[-1]}")


def searchsorted(
    sequence: Array, values: Array, right: bool, dtype: DType, out: Array = None, passes_nan: bool = False
) -> Array:
    """With `passes_nan`, a search goes to the right of any NaN that it meets, as PyTorch's does."""
    require_searchable(sequence, values)
    written = target(out, (sequence, values), values.shape, dtype, contiguous=True)
    if count := math.prod(values.shape):
        rows = math.prod(sequence.shape[:-1])
        matrix = viewed(compact(sequence), (rows, sequence.shape[-1]))
        sought, found = viewed(compact(values), (count,)), viewed(written, (count,))
        _search(matrix, sought, found, count // rows, right, passes_nan, size=count)
    return deliver(written, out)


@kernel(bounds_check=False)
def _search(sequences: Any, values: Any, out: Any, per_row: Any, right: Any, passes_nan: Const) -> None:
    row, sought, dtype = sequences[thread_id() // per_row], bits_of(values[thread_id()]), values.dtype
    key, low, high = key_of(sought, dtype, False), u32(0), u32(len(row))
    while low < high:
        middle = low + high >> 1
        met = bits_of(row[middle])
        other = key_of(met, dtype, False)
        passes = (other < key) | (right & (other == key)) | (passes_nan and is_nan(met, dtype))
        low, high = middle + 1 if passes else low, high if passes else middle
    out[thread_id()] = low
