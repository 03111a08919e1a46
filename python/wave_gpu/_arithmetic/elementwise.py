"""Applies a ufunc to arrays and numbers, on the device."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Final, NamedTuple

import numpy as np

from .. import _array
from .._devices import Device
from .._dtypes import BY_NAME, DType, NarrowFloat, as_dtype, is_element_type
from .._interop import is_array, is_tracked, refuse_masked
from .._native import Array, Device as Handle
from .ufuncs import COMPARISONS, NEGATIVE_POWER, OperandType, formula_of, resolve, working_type
from .walks import (
    Layout,
    Shape,
    Thread,
    Walk,
    broadcast,
    is_same_view,
    layout_of,
    overlaps,
    plan_cache,
    require_distinct_elements,
    row_major,
)

if TYPE_CHECKING:
    from .._array import WaveArray

_TARGET: Final = "the target"
"""Stands for an operand that is the array being written, which a kernel then takes only once."""
_POWERS: Final[dict[float, np.ufunc]] = {2: np.square, 0.5: np.sqrt, -1: np.reciprocal}


class _Plan(NamedTuple):
    shape: Shape
    dtype: str
    conversions: list[Callable[[Any], Any]]
    """One for each operand that is a number."""
    walk: Walk


def operand_of(value: Any, home: Handle) -> Any:
    """A number, or an array on that device. Anything else, which another library may understand, gives `None`."""
    if isinstance(value, Array):
        return value if value._device == home else _array._wrap(value._to_device(home))
    if type(value) in (int, float) or isinstance(value, NarrowFloat):
        return value
    refuse_masked(value)
    if isinstance(value, list | tuple | range | int | float | np.generic):
        value = np.asarray(value)
    if isinstance(value, np.ndarray):
        # A subclass may have arithmetic of its own.
        if type(value) not in (np.ndarray, np.memmap) or not is_element_type(value.dtype):
            return None
        if not value.ndim:
            return value[()]
    elif isinstance(value, bytes) or not is_array(value):
        return None
    if is_tracked(value):
        raise RuntimeError("a WaveArray would drop this tensor's gradient: pass tensor.detach() if none should flow")
    # A copy is ordered with the later work of the array's own library too, which a loan is not.
    return _array.array(value, device=Device(home))


def apply(ufunc: np.ufunc, operands: Sequence[Any], home: Handle, out: "WaveArray | None" = None) -> "WaveArray":
    """The operands are those that `operand_of` gives."""
    if ufunc is np.power and not isinstance(operands[1], Array):
        ufunc, operands = _power(*operands)
    arrays: list[Array] = []
    numbers: list[Any] = []
    facts: list[Layout | OperandType] = []
    for each in operands:
        if not isinstance(each, Array):
            numbers.append(each)
            facts.append(_type_of(each))
        elif out is not None and (each is out or is_same_view(each, out)):
            facts.append(_TARGET)
        else:
            # As in NumPy, the result is that of reading every operand before anything is written.
            arrays.append(_array._wrap(each).copy() if out is not None and overlaps(each, out) else each)
            facts.append(layout_of(arrays[-1]))
    plan = _plan(ufunc, None if out is None else layout_of(out), *facts)
    if out is None:
        out = _array._wrap(Array._empty(home, plan.shape, plan.dtype))
    if numbers:
        try:
            numbers = [convert(each) for convert, each in zip(plan.conversions, numbers, strict=True)]
        except OverflowError:
            if ufunc not in COMPARISONS:
                raise
            # A number outside the elements' type compares with each of them as it does with zero.
            out.fill(bool(ufunc(*(0 if isinstance(each, Array) else 1 if each > 0 else -1 for each in operands))))
            return out
    plan.walk((out, *arrays), *numbers)
    return out


def _type_of(number: Any) -> OperandType:
    kind = type(number)
    return (
        kind
        if kind is float or kind is int
        else kind.element
        if issubclass(kind, NarrowFloat)
        else _name_of(number.dtype)
    )


@plan_cache
def _name_of(dtype: np.dtype[Any]) -> str:
    return as_dtype(dtype).name


def _power(base: Any, exponent: Any) -> tuple[np.ufunc, Sequence[Any]]:
    """NumPy has the same short cuts."""
    kind = BY_NAME[base._dtype].dtype.kind if isinstance(base, Array) else None
    if kind == "f" and type(exponent) in (int, float) and exponent in _POWERS:
        return _POWERS[exponent], (base,)
    if kind in ("b", "i") and isinstance(exponent, int | np.integer) and exponent < 0:
        raise ValueError(NEGATIVE_POWER)
    return np.power, (base, exponent)


@plan_cache
def _plan(ufunc: np.ufunc, target: Layout | None, *operands: Layout | OperandType) -> _Plan:
    described = [target if target and each == _TARGET else each for each in operands]
    given = [each[0] if isinstance(each, tuple) else each for each in described]
    *types, result = resolve(ufunc, given, target[0] if target else None)
    layouts = [each for each in operands if isinstance(each, tuple)]
    shape = _broadcast_shape(ufunc.__name__, [each[1] for each in layouts], target[1] if target else None)
    target = target or row_major(result.name, shape)
    require_distinct_elements(target)
    roles = ["array" if isinstance(each, tuple) else "target" if each == _TARGET else "number" for each in operands]
    conversions = [_conversion(dtype) for dtype, role in zip(types, roles, strict=True) if role == "number"]
    tracks = [broadcast(each, len(shape)) for each in (target, *layouts)]
    details = ufunc, tuple(zip(roles, (each.name for each in types), strict=True)), result.name
    return _Plan(shape, result.name, conversions, Walk(_compute, details, shape, tracks, name=ufunc.__name__))


def _broadcast_shape(name: str, shapes: list[Shape], target: Shape | None) -> Shape:
    every = shapes if target is None else [target, *shapes]
    try:
        shape = np.broadcast_shapes(*every)
    except ValueError:
        raise ValueError(f"{name}: the shapes {' and '.join(map(str, every))} do not broadcast") from None
    if target not in (None, shape):
        raise ValueError(f"{name}: a result of shape {shape} cannot be stored in an array of shape {target}")
    return shape


def _conversion(dtype: DType) -> Callable[[Any], Any]:
    """Makes a number fit to be an argument of this type."""
    if dtype.dtype.kind not in "iu":
        return float if dtype.dtype.kind == "f" else bool
    least, most = np.iinfo(dtype.dtype).min, np.iinfo(dtype.dtype).max

    def checked(number: Any) -> int:
        if not least <= (whole := int(number)) <= most:
            raise OverflowError(f"{whole} does not fit {dtype}, which is the type of the operation")
        return whole

    return checked


def _compute(thread: Thread, ufunc: np.ufunc, operands: tuple[tuple[str, str], ...], result: str) -> None:
    builder, (target, *places) = thread.builder, thread.places
    values = []
    for position, (role, dtype) in enumerate(operands):
        if role == "number":
            value = builder.scalar(f"number{position}", dtype)
        else:
            value = (target if role == "target" else places.pop(0)).element
        values.append(builder.variable(value.cast(dtype).cast(working_type(BY_NAME[dtype]))))
    builder.assign(target.element, formula_of(ufunc, BY_NAME[operands[0][1]])(*values).cast(result))
