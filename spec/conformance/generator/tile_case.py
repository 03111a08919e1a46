"""A case whose kernel is a tile program, and whose arguments and expected values are NumPy arrays."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .case import UNTOUCHED, Case, Run, float_type, noise, spell
from .numbers import bits_of, pattern

Array = NDArray[Any]


def small(seed: int, *shape: int, low: int = -4, high: int = 4) -> Array:
    """Whole numbers that every type holds, and whose sums and products are exact in any order."""
    return np.array(noise(seed, int(np.prod(shape))), np.int64).reshape(shape) % (high - low + 1) + low


def scrambled(seed: int, dtype: str, *shape: int) -> Array:
    """Values that use the whole width of an integer type; for a float type, quarters."""
    if dtype == "bool":
        return small(seed, *shape, low=0, high=1)
    if float_type(dtype):
        return small(seed, *shape, low=-60, high=60) / 4
    size = bits_of(dtype) // 8
    bits = np.array(noise(seed, int(np.prod(shape)), 8 * size), f"u{size}")
    return bits.view(f"{dtype[0]}{size}").reshape(shape)


def patterns(values: ArrayLike, dtype: str) -> list[int]:
    return [pattern(value, dtype) for value in np.ravel(values).tolist()]


class TileCase(Case):
    def __init__(self, name: str, description: str, /, **params: str) -> None:
        """Each parameter has its type as assembly writes it."""
        super().__init__(name, description)
        self.dtypes = {name: form.partition("[")[0] for name, form in params.items()}
        self.directives += [*(f".param {name}, {form}" for name, form in params.items()), ".tiles"]

    def axis(self, name: str, size: str, extent: int | str) -> None:
        """Declares the axis M, its size %m and its extent %bm. The size is an array and one of its axes."""
        self.declare(f".axis {name}, %{name.lower()}, {extent}")
        self.emit(f"%{name.lower()}: i32 = tile_dim {size}\n%b{name.lower()}: i32 = tile_extent {name}")

    def spread(self, name: str, size: str, extent: int | str) -> None:
        """Declares an axis whose tiles go to different workgroups. For M, this workgroup's starts at %m0."""
        self.axis(name, size, extent)
        x = name.lower()
        self.emit(f"""
            %{x}.last: i32 = isub %{x}, 1
            %{x}.up: i32 = iadd %{x}.last, %b{x}
            %{x}.tiles: i32 = idiv %{x}.up, %b{x}
            %{x}.tile: i32 = tile_group %{x}.tiles
            %{x}0: i32 = imul %{x}.tile, %b{x}
        """)

    def launch(self, **arguments: ArrayLike) -> "TileRun":
        run = TileRun(self.dtypes)
        self.runs.append(run)
        for name, values in arguments.items():
            run.array(name, values)
        return run


class TileRun(Run):
    def __init__(self, dtypes: dict[str, str]) -> None:
        super().__init__((), ())
        self.fields = {}
        self.dtypes = dtypes

    def view(self, name: str, bits: list[int], shape: tuple[int, ...], strides: list[int], offset: int = 0) -> None:
        self.arguments[name] = {"values": spell(bits), "shape": shape, "strides": strides, "offset": offset}

    def array(self, name: str, values: ArrayLike) -> None:
        """Gives a scalar, or a packed array."""
        bits, shape = patterns(values, self.dtypes[name]), np.shape(values)
        if len(shape) < 2:
            self.give(**{name: bits})
        else:
            self.view(name, bits, shape, packed(shape))

    def holds(self, instructions: str, name: str, values: ArrayLike, note: str = "", **fields: Any) -> None:
        """Checks an array that has been given."""
        dtype = self.dtypes[name]
        self.expect(instructions, name, 0, patterns(values, dtype), note, float=float_type(dtype), **fields)

    def writes(self, instructions: str, name: str, values: ArrayLike, note: str = "", where: ArrayLike = True) -> None:
        """Gives an output with a margin after each axis, and checks that only the elements `where` says are written."""
        dtype, shape = self.dtypes[name], np.shape(values)
        outer = tuple(length + 1 for length in shape)
        after = np.full(outer, UNTOUCHED, object)
        inside = (*map(slice, shape), ...)
        after[inside] = np.where(where, np.array(patterns(values, dtype), object).reshape(shape), UNTOUCHED)
        self.view(name, [UNTOUCHED] * after.size, shape, packed(outer))
        self.expect(instructions, name, 0, after.ravel().tolist(), note, float=float_type(dtype))


def packed(shape: tuple[int, ...]) -> list[int]:
    return [int(np.prod(shape[axis + 1 :])) for axis in range(len(shape))]
