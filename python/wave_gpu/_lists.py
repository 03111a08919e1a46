"""Turns lists and single numbers into elements, and refuses what that would change unasked."""

import itertools
import math
import reprlib
from collections.abc import Iterator, Sequence
from typing import Any, Final, NamedTuple, TypeAlias

import numpy as np

from . import _dtypes, _native
from ._dtypes import DType, as_dtype
from ._interop import is_array, refuse_masked

NumpyArray: TypeAlias = np.ndarray[Any, Any]

_MOST_AXES: Final = 8
_NUMBERS: Final = (int, float, np.generic)
_EXACT_UP_TO: Final = {"f8e5m2": 2**3, "f8e4m3fn": 2**4, "bf16": 2**8, "f16": 2**11, "f32": 2**24, "f64": 2**53}
"""Each float type holds every integer as far as this."""


class _Contents(NamedTuple):
    """What nested lists hold."""

    numbers: set[type]
    arrays: set[DType]


def elements_of(data: Any, dtype: DType | None, may_round: bool) -> tuple[NumpyArray, DType]:
    """A list's elements, and their type. With none given, a list of arrays keeps theirs and any other gives `f32`.

    Elements for a float that NumPy lacks are left as they came.
    """
    contents = _contents(data := list(data) if isinstance(data, Iterator) else data)
    numbers = np.asarray(data)
    if numbers.dtype.name in _dtypes.ADDED_TO_NUMPY:
        numbers = numbers.astype(np.float32)
    if numbers.dtype.kind not in "biuf":
        raise TypeError(f"data must be an array or real numbers of up to 64 bits, not {reprlib.repr(data)}")
    dtype = dtype or _common_type(contents)
    if dtype.dtype.kind in "iu":
        return _as_integers(data, numbers, dtype), dtype
    if not may_round and dtype is not _dtypes.bool:
        _require_all_kept(data, numbers, contents, dtype)
    with np.errstate(over="ignore"):
        return numbers if dtype._number else numbers.astype(dtype.dtype), dtype


def require_kept(number: Any, dtype: DType) -> None:
    """Refuses an integer that a float type would change, and a number that it would make infinite."""
    if dtype.name not in _EXACT_UP_TO or not isinstance(number, int | float | np.integer | np.floating):
        return
    number = int(number) if isinstance(number, int | np.integer) else float(number)
    if _EXACT_UP_TO[dtype.name] < abs(number) < math.inf:
        stored = _native.round_float(number, dtype.name)
        if not math.isfinite(stored) or (isinstance(number, int) and stored != number):
            raise ValueError(
                f"{dtype} would change {number} to {stored}: use a type that holds it, "
                f"or round it with wave_gpu.array(data, {dtype.name!r})"
            )


def _contents(data: Any) -> _Contents:
    """Looks at one depth at a time, and at single items only where some are not numbers."""
    contents = _Contents(set(), set())
    rows: list[Sequence[Any]] = [[data]]
    for _ in range(_MOST_AXES + 1):
        kinds = set(map(type, itertools.chain.from_iterable(rows)))
        contents.numbers.update(kind for kind in kinds if issubclass(kind, _NUMBERS))
        if kinds <= contents.numbers:
            return contents
        items, rows = itertools.chain.from_iterable(rows), []
        for item in items:
            if isinstance(item, list | tuple):
                rows.append(item)
            elif isinstance(item, str | bytes) or type(item) in contents.numbers:
                continue
            elif is_array(item) or hasattr(item, "__array__"):
                contents.arrays.add(_type_of(item))
            elif isinstance(item, Sequence):
                rows.append(item)
    if rows:
        raise ValueError(f"an array may have at most {_MOST_AXES} axes")
    return contents


def _type_of(array: Any) -> DType:
    if isinstance(array, _native.Array):
        return as_dtype(array._dtype)
    refuse_masked(array := np.asanyarray(array))
    return as_dtype(array.dtype)


def _common_type(contents: _Contents) -> DType:
    types = contents.arrays | ({_dtypes.f32} if contents.numbers or not contents.arrays else set())
    return types.pop() if len(types) == 1 else as_dtype(np.result_type(*(each.dtype for each in types)))


def _require_all_kept(data: Any, numbers: NumpyArray, contents: _Contents, dtype: DType) -> None:
    is_large = np.isfinite(numbers) & (np.abs(numbers, dtype=np.float64) >= _EXACT_UP_TO[dtype.name])
    if not is_large.any():
        return
    large = numbers[is_large]
    has_integers = any(issubclass(kind, int | np.integer) for kind in contents.numbers)
    if has_integers or any(each.dtype.kind in "iu" for each in contents.arrays):
        # Beside floats, NumPy has already rounded the integers.
        suspects = large.tolist() if numbers.dtype.kind != "f" else np.array(data, object)[is_large]
    else:
        suspects = [large.min(), large.max()]
    for number in suspects:
        require_kept(number.item() if hasattr(number, "item") else number, dtype)


def _as_integers(data: Any, numbers: NumpyArray, dtype: DType) -> NumpyArray:
    try:
        with np.errstate(all="ignore"):
            integers = np.array(data, dtype.dtype)
    except OverflowError as error:
        raise ValueError(f"data does not fit {dtype}: {error}") from None
    # NumPy checks the range of Python's numbers, and lets its own wrap.
    if (wrong := numbers[integers != (np.trunc(numbers) if numbers.dtype.kind == "f" else numbers)]).size:
        raise ValueError(f"data does not fit {dtype}: it holds {wrong[0]}")
    return integers
