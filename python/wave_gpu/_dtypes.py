"""Element types, and the annotations made from them."""

import builtins
import math
import re
import sys
from typing import TYPE_CHECKING, Any, ClassVar, Final, NamedTuple, TypeAlias

import numpy as np

from . import _native

if TYPE_CHECKING:
    from ._vectors import VectorType

DTypeLike: TypeAlias = "DType | VectorType | str | type | np.dtype[Any]"


class DType:
    """An element type. It is also a cast, `f16(x)`, and makes annotations: `f32[:]`, `f32[:, :]`.

    It equals its own name and its NumPy twin. `i8`, `u8` and `f16` count bits, where NumPy's short names count bytes.
    """

    __slots__ = ("_number", "_storage", "_twin_name", "name")

    name: str
    """Such as `"f32"`."""

    def __init__(self, name: str, storage: type[np.generic], number: "type[NarrowFloat] | None" = None) -> None:
        self.name = name
        self._storage: np.dtype[Any] = np.dtype(storage)
        self._number = number
        """For a float that NumPy lacks, what holds one on the host."""
        self._twin_name = number.twin_name if number else self._storage.name

    @property
    def itemsize(self) -> int:
        """Bytes in one element."""
        return self._storage.itemsize

    @property
    def dtype(self) -> np.dtype[Any]:
        """NumPy's twin, which lets this type stand wherever NumPy takes one. For `bf16` and the 8-bit floats it is
        `float32`."""
        return np.dtype(np.float32) if self._number else self._storage

    @property
    def is_float8(self) -> builtins.bool:
        """Whether it is one of the 8-bit floats."""
        return self.itemsize == 1 and self._number is not None

    def __call__(self, value: Any, /) -> Any:
        """Converts a number as a kernel does: integers wrap, floats round to nearest even, and a float cast to an
        integer saturates, with NaN giving 0. In a tile kernel it also converts a tile."""
        if hasattr(type(value), "_cast_to"):
            return value._cast_to(self)
        if self.name == "bool":
            return np.bool_(value)
        if self.dtype.kind == "f":
            rounded = _native.round_float(value, self.name)
            return (self._number or self._storage.type)(rounded)
        limits = np.iinfo(self._storage)
        if isinstance(value, float | np.floating):
            whole = 0 if math.isnan(value) else int(max(limits.min, min(limits.max, float(value))))
        elif isinstance(value, int | np.integer | np.bool_):
            whole = (int(value) - limits.min) % (1 << limits.bits) + limits.min
        else:
            raise TypeError(f"{self.name}() takes a number, not {type(value).__name__}")
        return self._storage.type(whole)

    def __getitem__(self, axes: slice | tuple[slice, ...]) -> "ArrayType":
        """The annotation of an array with one axis for each `:`. Numba's `::1` means the same: any strides will do."""
        return array_type(self, axes)

    def __eq__(self, other: object) -> builtins.bool:
        try:
            return other is not None and as_dtype(other) is self
        except TypeError:
            return NotImplemented

    def __hash__(self) -> int:
        return hash(self.name)

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"wave_gpu.{self.name}"

    def __reduce__(self) -> tuple[Any, ...]:
        return as_dtype, (self.name,)


class ArrayType(NamedTuple):
    """An annotation such as `f32[:, :]`."""

    element: Any
    rank: int

    def __repr__(self) -> str:
        return f"{self.element!r}[{', '.join(':' * self.rank)}]"


def array_type(element: Any, axes: slice | tuple[slice, ...]) -> ArrayType:
    """What `element[axes]` gives."""
    each = axes if isinstance(axes, tuple) else (axes,)
    if any(axis not in (slice(None), slice(None, None, 1)) for axis in each):
        raise TypeError(f"an array annotation has one `:` for each axis, as in {element.name}[:, :]")
    return ArrayType(element, len(each))


class NarrowFloat(float):
    """What a cast gives on the host, for a type that NumPy lacks: a float that a kernel receives as that type."""

    __slots__ = ()
    element: ClassVar[str]
    twin_name: ClassVar[str]
    """What PyTorch and `ml_dtypes` call the type."""


class BFloat16(NarrowFloat):
    __slots__ = ()
    element, twin_name = "bf16", "bfloat16"


class Float8E4M3(NarrowFloat):
    __slots__ = ()
    element, twin_name = "f8e4m3fn", "float8_e4m3fn"


class Float8E5M2(NarrowFloat):
    __slots__ = ()
    element, twin_name = "f8e5m2", "float8_e5m2"


class const:
    """Annotates a parameter whose value is compiled in. Each new value compiles the kernel again."""

    def __class_getitem__(cls, _: object) -> type["const"]:
        return cls


bool: Final = DType("bool", np.bool_)
"""A truth value, stored in one byte."""
i8: Final = DType("i8", np.int8)
"""An 8-bit signed integer."""
u8: Final = DType("u8", np.uint8)
"""An 8-bit unsigned integer."""
i16: Final = DType("i16", np.int16)
"""A 16-bit signed integer."""
u16: Final = DType("u16", np.uint16)
"""A 16-bit unsigned integer."""
i32: Final = DType("i32", np.int32)
"""A 32-bit signed integer."""
u32: Final = DType("u32", np.uint32)
"""A 32-bit unsigned integer."""
i64: Final = DType("i64", np.int64)
"""A 64-bit signed integer."""
u64: Final = DType("u64", np.uint64)
"""A 64-bit unsigned integer."""
f8e4m3fn: Final = DType("f8e4m3fn", np.uint8, Float8E4M3)
"""An 8-bit float with 4 significant bits. It has no infinity, and what rounds past 448 is a NaN."""
f8e5m2: Final = DType("f8e5m2", np.uint8, Float8E5M2)
"""An 8-bit float with the range of `f16` and 3 significant bits."""
f16: Final = DType("f16", np.float16)
"""An IEEE half-precision float."""
bf16: Final = DType("bf16", np.uint16, BFloat16)
"""A 16-bit float with the range of `f32` and 8 significant bits."""
f32: Final = DType("f32", np.float32)
"""An IEEE single-precision float."""
f64: Final = DType("f64", np.float64)
"""An IEEE double-precision float."""

BY_NAME: Final = {
    each.name: each for each in (bool, i8, u8, i16, u16, i32, u32, i64, u64, f16, bf16, f32, f64, f8e4m3fn, f8e5m2)
}
_COUNTS_BYTES: Final = re.compile(r"[<>=|]?[biuf]\d+")
_BY_NUMPY_NAME: Final = {each._twin_name: each for each in BY_NAME.values()}
ADDED_TO_NUMPY: Final = {each._twin_name: each for each in BY_NAME.values() if each._number}
"""The types that `ml_dtypes` adds, by its names."""


def as_dtype(dtype: Any) -> DType:
    """The element type that one of our names, NumPy's or PyTorch's stands for."""
    if isinstance(dtype, DType):
        return dtype
    if isinstance(dtype, str) and (found := BY_NAME.get(dtype) or _BY_NUMPY_NAME.get(dtype)):
        return found
    if isinstance(dtype, str) and _COUNTS_BYTES.fullmatch(dtype):
        raise TypeError(
            f"{dtype!r} is not an element type: our names count bits, where NumPy's short ones count bytes, "
            f'so "i8" is one byte; the types are {", ".join(BY_NAME)}'
        )
    try:
        of_torch = "torch" in sys.modules and isinstance(dtype, sys.modules["torch"].dtype)
        if dtype is not None:
            return _BY_NUMPY_NAME[str(dtype).removeprefix("torch.") if of_torch else np.dtype(dtype).name]
    except (TypeError, ValueError, SyntaxError, KeyError):
        pass
    raise TypeError(f"{dtype!r} is not an element type; the types are {', '.join(BY_NAME)}")


def is_element_type(value: object) -> builtins.bool:
    """Whether a value is one of our types or NumPy's twin of one, and not merely a name."""
    if not (isinstance(value, DType | np.dtype) or (isinstance(value, type) and issubclass(value, np.generic))):
        return False
    try:
        as_dtype(value)
    except TypeError:
        return False
    return True
