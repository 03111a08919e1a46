"""The types of vectors, matrices, quaternions and complex numbers, and their values on the host."""

import functools
import math
import operator
from collections.abc import Callable, Iterator
from typing import Any, Final, Literal, TypeAlias

import numpy as np

from . import _dtypes, _native
from ._dtypes import ArrayType, DType, DTypeLike, array_type, as_dtype

Layout: TypeAlias = tuple[int, ...] | Literal["quaternion", "complex"]


class VectorType:
    """The type of a vector, a matrix, a quaternion or a complex number. It makes values, and annotations: `vec3[:]`."""

    __slots__ = ("_layout", "_part", "name")

    name: str
    """Such as `"vec3"`."""

    def __init__(self, name: str, layout: Layout, part: DType | None) -> None:
        self.name, self._layout, self._part = name, layout, part

    @property
    def shape(self) -> tuple[int, ...]:
        """The axes that its parts take at the end of an array."""
        return self._layout if isinstance(self._layout, tuple) else (4 if self._layout == "quaternion" else 2,)

    @property
    def part(self) -> DType:
        """The type of each part in an array."""
        return self._part or _dtypes.f32

    @property
    def itemsize(self) -> int:
        """Bytes in one element."""
        return math.prod(self.shape) * self.part.itemsize

    @property
    def dtype(self) -> np.dtype[Any]:
        """NumPy's twin, which lets this type stand for a field of a record."""
        return np.dtype(self.name) if self._layout == "complex" else np.dtype((self.part.dtype, self.shape))

    def __call__(self, *parts: Any) -> Any:
        """A value: of zeros, of one number repeated, or of numbers and sequences that hold its parts in order."""
        if self._layout == "complex":
            return self.dtype.type(complex(*parts))
        numbers = [number for piece in parts or [0.0] for number in _flattened(piece)]
        if len(parts) < 2 and not (parts and np.ndim(parts[0])):
            numbers *= math.prod(self.shape)
        if len(numbers) != math.prod(self.shape):
            raise ValueError(f"{self.name} is made from {math.prod(self.shape)} numbers, not {len(numbers)}")
        return Vector(self, tuple(map(self._part, numbers) if self._part else numbers))

    def __getitem__(self, axes: slice | tuple[slice, ...]) -> ArrayType:
        """The annotation of an array with one axis for each `:`."""
        return array_type(self, axes)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, VectorType):
            return (self._layout, self.part) == (other._layout, other.part)
        return self._layout == "complex" and isinstance(other, type | np.dtype) and self.dtype == other

    def __hash__(self) -> int:
        return hash((self._layout, self.part))

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"wave_gpu.{self.name}"


def _flattened(piece: Any) -> list[Any]:
    if isinstance(piece, int | float | np.integer | np.floating | np.bool_):
        return [piece]
    if isinstance(piece, str) or not np.iterable(piece):
        raise TypeError(f"the parts of a vector are real numbers, not {type(piece).__name__}")
    return [number for item in piece for number in _flattened(item)]


def _arithmetic(function: Callable[[Any, Any], Any]) -> tuple[Callable[..., Any], Callable[..., Any]]:
    def apply(self: "Vector", a: Any, b: Any) -> Any:
        if not all(isinstance(each, Vector | int | float | tuple | list | np.generic | np.ndarray) for each in (a, b)):
            return NotImplemented
        if (
            self.type._layout == "quaternion"
            and function not in (operator.add, operator.sub)
            and np.ndim(a) == np.ndim(b)
        ):
            raise TypeError("quaternions are multiplied only in kernels")
        found = function(*(np.asarray(each) if isinstance(each, Vector) else each for each in (a, b)))
        return (
            self._like(found) if found.ndim <= 2 and not any(isinstance(each, np.ndarray) for each in (a, b)) else found
        )

    return lambda self, other: apply(self, self, other), lambda self, other: apply(self, other, self)


class Vector:
    """A vector, a matrix or a quaternion on the host, for an argument or a constant. It never changes."""

    __slots__ = ("_parts", "type")

    def __init__(self, type: VectorType, parts: tuple[Any, ...]) -> None:
        self.type, self._parts = type, parts

    def _part(self, name: str) -> Any:
        if len(self.type.shape) > 1 or "xyzw".index(name) >= len(self._parts):
            raise AttributeError(f"a {self.type} has no part {name!r}")
        return self._parts["xyzw".index(name)]

    x = property(lambda self: self._part("x"), doc="The first part.")
    y = property(lambda self: self._part("y"), doc="The second part.")
    z = property(lambda self: self._part("z"), doc="The third part.")
    w = property(lambda self: self._part("w"), doc="The fourth part, which in a quaternion is the real one.")

    @property
    def shape(self) -> tuple[int, ...]:
        """Its length, or its rows and columns."""
        return self.type.shape

    @property
    def T(self) -> "Vector":
        """A matrix with its rows as columns."""
        transposed: Vector = self._like(np.asarray(self).T)
        return transposed

    def _like(self, numbers: Any) -> Any:
        """What NumPy made of its numbers. Python's own stay Python's, and so keep adapting to what they meet."""
        is_plain = not any(isinstance(part, np.generic) for part in self._parts) and numbers.dtype.itemsize == 8
        if not numbers.ndim:
            return numbers.item() if is_plain else numbers[()]
        layout = self.type._layout if numbers.shape == self.shape else numbers.shape
        kind = type_of(layout, None if is_plain else as_dtype(numbers.dtype))
        return Vector(kind, tuple(numbers.ravel().tolist() if is_plain else numbers.ravel()))

    __add__, __radd__ = _arithmetic(operator.add)
    __sub__, __rsub__ = _arithmetic(operator.sub)
    __mul__, __rmul__ = _arithmetic(operator.mul)
    __truediv__, __rtruediv__ = _arithmetic(operator.truediv)
    __matmul__, __rmatmul__ = _arithmetic(operator.matmul)

    def __neg__(self) -> "Vector":
        return Vector(self.type, tuple(-part for part in self._parts))

    def __getitem__(self, index: Any) -> Any:
        return self._like(np.asarray(self)[index])

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._parts) if len(self.shape) == 1 else (self[row] for row in range(len(self)))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray[Any, Any]:
        return np.array(self._parts, dtype).reshape(self.shape)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Vector | tuple | list | np.ndarray) and np.array_equal(self, other)

    def __hash__(self) -> int:
        return hash(self._parts)

    def __repr__(self) -> str:
        return f"{self.type}({', '.join(map(str, np.asarray(self).tolist()))})"


@functools.cache
def type_of(layout: Layout, part: DType | None) -> VectorType:
    """With no `part`, a value keeps the types of its parts, and an array holds `f32`."""
    if isinstance(layout, tuple) and not all(1 <= extent <= _native.VECTOR_LENGTH for extent in layout):
        raise ValueError(f"a vector or a matrix has 1 to {_native.VECTOR_LENGTH} numbers along an axis, not {layout}")
    if layout == "complex":
        name = f"complex{16 * (part or _dtypes.f32).itemsize}"
    elif layout == "quaternion":
        name = "quat" if part in (None, _dtypes.f32) else f"quaternion({part})"
    elif part is None:
        name = ("vec" if len(layout) == 1 else "mat") + "".join(map(str, layout))
    else:
        name = f"vector({layout[0]}, {part})" if len(layout) == 1 else f"matrix({layout}, {part})"
    return VectorType(name, layout, part)


def vector(length: int, dtype: DTypeLike = "f32") -> VectorType:
    """The type of a vector of `length` numbers."""
    return type_of((operator.index(length),), as_dtype(dtype))


def matrix(shape: tuple[int, int], dtype: DTypeLike = "f32") -> VectorType:
    """The type of a matrix whose shape is `(rows, columns)`."""
    if np.shape(shape) != (2,):
        raise TypeError(f"the shape of a matrix is a pair of lengths, not {shape!r}")
    return type_of(tuple(map(operator.index, shape)), as_dtype(dtype))


def quaternion(dtype: DTypeLike = "f32") -> VectorType:
    """The type of a quaternion of these floats."""
    if (part := as_dtype(dtype)).dtype.kind != "f":
        raise TypeError(f"a quaternion holds floats, not {part}")
    return type_of("quaternion", part)


vec2: Final = type_of((2,), None)
"""A vector of two numbers. In an array they are `f32`."""
vec3: Final = type_of((3,), None)
"""A vector of three numbers. In an array they are `f32`."""
vec4: Final = type_of((4,), None)
"""A vector of four numbers. In an array they are `f32`."""
mat22: Final = type_of((2, 2), None)
"""A matrix of 2 rows and 2 columns. In an array its numbers are `f32`."""
mat23: Final = type_of((2, 3), None)
"""A matrix of 2 rows and 3 columns. In an array its numbers are `f32`."""
mat24: Final = type_of((2, 4), None)
"""A matrix of 2 rows and 4 columns. In an array its numbers are `f32`."""
mat32: Final = type_of((3, 2), None)
"""A matrix of 3 rows and 2 columns. In an array its numbers are `f32`."""
mat33: Final = type_of((3, 3), None)
"""A matrix of 3 rows and 3 columns. In an array its numbers are `f32`."""
mat34: Final = type_of((3, 4), None)
"""A matrix of 3 rows and 4 columns. In an array its numbers are `f32`."""
mat42: Final = type_of((4, 2), None)
"""A matrix of 4 rows and 2 columns. In an array its numbers are `f32`."""
mat43: Final = type_of((4, 3), None)
"""A matrix of 4 rows and 3 columns. In an array its numbers are `f32`."""
mat44: Final = type_of((4, 4), None)
"""A matrix of 4 rows and 4 columns. In an array its numbers are `f32`."""
quat: Final = type_of("quaternion", None)
"""A quaternion: `x`, `y`, `z` and then the real part, `w`. In an array they are `f32`."""
complex64: Final = type_of("complex", _dtypes.f32)
"""A complex number of two `f32`."""
complex128: Final = type_of("complex", _dtypes.f64)
"""A complex number of two `f64`."""
