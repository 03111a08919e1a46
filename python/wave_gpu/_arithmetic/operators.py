"""The operators of a `WaveArray`, and what NumPy's ufuncs do with one."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _array
from .._native import Array
from .elementwise import apply, operand_of
from .ufuncs import FORMULAS, resolve

if TYPE_CHECKING:
    from .._array import WaveArray

_Binary = Callable[[Any, Any], "WaveArray"]


def _call(ufunc: np.ufunc, operands: tuple[Any, ...], self: Array, out: Any = None) -> Any:
    """`NotImplemented` if an operand is neither a real number nor an array of them."""
    home, accepted = self._device, []
    for each in operands:
        if each is not self and (each := operand_of(each, home)) is None:
            return NotImplemented
        accepted.append(each)
    return _matmul(out, *accepted) if ufunc is np.matmul else apply(ufunc, accepted, home, out)


def _matmul(out: Any, a: Any, b: Any) -> Any:
    from ..ops._dots import product

    if not isinstance(a, Array) or not isinstance(b, Array):
        raise ValueError("matmul: both operands need an axis; to scale an array, use *")
    if out is None:
        return product("matmul", a, b, None, False)
    resolve(np.multiply, (a._dtype, b._dtype), out._dtype)
    if (found := product("matmul", a, b, None, False)).shape != out.shape:
        raise ValueError(f"matmul: a result of shape {found.shape} cannot be stored in an array of shape {out.shape}")
    out[...] = found
    return out


def _unary(ufunc: np.ufunc) -> Callable[[Any], "WaveArray"]:
    return lambda self: apply(ufunc, (self,), self._device)


def _forward(ufunc: np.ufunc) -> _Binary:
    return lambda self, other: _call(ufunc, (self, other), self)


def _binary(ufunc: np.ufunc) -> tuple[_Binary, _Binary, _Binary]:
    """An operator, its reflection, and its form in place."""

    def in_place(self: Any, other: Any) -> Any:
        # Python would otherwise try the plain operator, and leave this array as it was.
        if _call(ufunc, (self, other), self, self) is NotImplemented:
            raise TypeError(f"{ufunc.__name__}: a WaveArray cannot be updated with this {type(other).__name__}")
        return self

    return _forward(ufunc), lambda self, other: _call(ufunc, (other, self), self), in_place


def _equality(ufunc: np.ufunc, name: str) -> Callable[[Any, object], Any]:
    def compare(self: Any, other: object) -> Any:
        found = _call(ufunc, (self, other), self)
        # NumPy knows what to make of `None`, text, complex numbers and other libraries' matchers.
        return getattr(self.numpy(), name)(other) if found is NotImplemented else found

    return compare


def _on_host(ufunc: np.ufunc, method: str, inputs: tuple[Any, ...], options: dict[str, Any]) -> Any:
    """Runs NumPy's own code on copies, and stores back those that it writes."""

    def copied(value: Any) -> Any:
        return np.asarray(value) if isinstance(value, Array) else value

    copies, outs = tuple(map(copied, inputs)), options.pop("out", ())
    options = {name: copied(each) for name, each in options.items()}
    written = tuple(map(copied, outs))
    found = getattr(ufunc, method)(*copies, **options, **({"out": written} if outs else {}))
    for target, copy in [(inputs[0], copies[0])] if method == "at" else zip(outs, written, strict=True):
        if target is not copy:
            target[...] = copy
    if len(outs) < 2:
        return outs[0] if outs else found
    return tuple(result if out is None else out for out, result in zip(outs, found, strict=True))


class Operators(Array):
    """They have NumPy's types and values, and run on the array's device."""

    __slots__ = ()

    __add__, __radd__, __iadd__ = _binary(np.add)
    __sub__, __rsub__, __isub__ = _binary(np.subtract)
    __mul__, __rmul__, __imul__ = _binary(np.multiply)
    __truediv__, __rtruediv__, __itruediv__ = _binary(np.divide)
    __floordiv__, __rfloordiv__, __ifloordiv__ = _binary(np.floor_divide)
    __mod__, __rmod__, __imod__ = _binary(np.remainder)
    __pow__, __rpow__, __ipow__ = _binary(np.power)
    __matmul__, __rmatmul__, __imatmul__ = _binary(np.matmul)
    __and__, __rand__, __iand__ = _binary(np.bitwise_and)
    __or__, __ror__, __ior__ = _binary(np.bitwise_or)
    __xor__, __rxor__, __ixor__ = _binary(np.bitwise_xor)
    __lshift__, __rlshift__, __ilshift__ = _binary(np.left_shift)
    __rshift__, __rrshift__, __irshift__ = _binary(np.right_shift)
    __neg__, __pos__ = _unary(np.negative), _unary(np.positive)
    __abs__, __invert__ = _unary(np.absolute), _unary(np.invert)
    __lt__, __le__ = _forward(np.less), _forward(np.less_equal)
    __gt__, __ge__ = _forward(np.greater), _forward(np.greater_equal)
    __eq__, __ne__ = _equality(np.equal, "__eq__"), _equality(np.not_equal, "__ne__")
    __hash__ = object.__hash__

    def __divmod__(self, other: Any) -> tuple["WaveArray", "WaveArray"]:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> tuple["WaveArray", "WaveArray"]:
        return other // self, other % self

    def __contains__(self, value: object) -> bool:
        return bool(np.any(self == value))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        (out, *_), found = options.get("out", (None,)), NotImplemented
        is_plain = method == "__call__" and options.keys() <= {"out"} and isinstance(out, _array.WaveArray | None)
        if is_plain and (ufunc in FORMULAS or ufunc is np.matmul):
            found = _call(ufunc, inputs, self if out is None else out, out)
        return _on_host(ufunc, method, inputs, options) if found is NotImplemented else found
