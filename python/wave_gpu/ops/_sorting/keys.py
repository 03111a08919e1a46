"""Elements as unsigned keys that have their order. Only integers are compared, so no device's floats matter."""

from typing import Any, NamedTuple

from ..._dtypes import bf16, bool as bool_, const, f8e4m3fn, f8e5m2, f16, f32, f64, i8, i16, i32, i64, u8, u16, u32, u64
from ..._intrinsics import bitcast
from ..._kernel import kernel

THREADS = 256
NOWHERE = 2**32 - 1
"""The index of padding, which therefore follows any element with the same key."""
Const: Any = const
"""To a type checker, a compile-time value can be anything."""
# Every index comes from the arrays' own shapes.
block_kernel = kernel(threads=THREADS, bounds_check=False)


class Entry(NamedTuple):
    """No two elements of a row have the same entry, so every way of sorting them is stable."""

    key: Any
    place: Any


def word_of(dtype: Any) -> Any:
    """The type of an element's key."""
    return u64 if dtype.itemsize == 8 else u32


def _unsigned(dtype: Any) -> Any:
    return u8 if dtype.itemsize == 1 else u16 if dtype.itemsize == 2 else word_of(dtype)


def bits_of(element: Any) -> Any:
    if element.dtype == bool_:
        return u32(element)
    return word_of(element.dtype)(bitcast(element, _unsigned(element.dtype)))


def element_of(bits: Any, dtype: Any) -> Any:
    return bits != 0 if dtype == bool_ else bitcast(_unsigned(dtype)(bits), dtype)


def is_nan(bits: Any, dtype: Any) -> Any:
    if dtype == f8e4m3fn:
        return bits & 0x7F == 0x7F
    if dtype not in (f8e5m2, f16, bf16, f32, f64):
        return False
    fraction = 2 if dtype == f8e5m2 else 10 if dtype == f16 else 7 if dtype == bf16 else 23 if dtype == f32 else 52
    sign = 1 << 8 * dtype.itemsize - 1
    return bits & sign - 1 > sign - (1 << fraction)


def key_of(bits: Any, dtype: Any, descending: Any) -> Any:
    """Both zeros have one key, and every NaN has the greatest."""
    word = bits.dtype
    sign, ones = word(1 << 8 * dtype.itemsize - 1), word((1 << 8 * dtype.itemsize) - 1)
    key = bits
    if dtype in (f8e4m3fn, f8e5m2, f16, bf16, f32, f64):
        key = ones if is_nan(bits, dtype) else ~bits + 1 & ones if bits >= sign else bits | sign
    elif dtype in (i8, i16, i32, i64):
        key = bits ^ sign
    return key ^ (ones if descending else word(0))


def padding(word: Any) -> Entry:
    return Entry(~word(0), u32(NOWHERE))


def entry_at(row: Any, place: Any, is_wanted: Any, descending: Any) -> Entry:
    """Padding, past the row's end. The load has no condition, so that a thread's loads overlap."""
    last = u32(len(row) - 1)
    key = key_of(bits_of(row[min(place, last)]), row.dtype, descending)
    return either(is_wanted & (place <= last), Entry(key, place), padding(key.dtype))


def either(condition: Any, chosen: Entry, other: Entry) -> Entry:
    return Entry(chosen.key if condition else other.key, chosen.place if condition else other.place)


def precedes(a: Entry, b: Entry) -> Any:
    if a.key.dtype == u32:
        return u64(a.key) << 32 | u64(a.place) < u64(b.key) << 32 | u64(b.place)
    return (a.key < b.key) | ((a.key == b.key) & (a.place < b.place))
