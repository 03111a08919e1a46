"""`wave_gpu.ops` on a tape. Their kernels work on tiles, so each has a rule here, or is composed of others."""

import functools
import inspect
import math
from collections.abc import Callable
from typing import Any, Final, ParamSpec, TypeAlias, TypeVar, cast

import numpy as np

from .._array import WaveArray, array, zeros
from .._dtypes import const
from .._interop import is_array
from .._intrinsics import erfc, tanh, thread_id
from .._kernel import kernel
from . import watching
from .memory import FLOATS
from .steps import Reversal, Step, Use, accumulate

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")
Rule: TypeAlias = Callable[..., dict[str, Any]]
"""From the gradient of the result, and the arguments by name, to a function that gives the gradient of each array."""


def taped(operation: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """Lets a tape record an operation, by the rule or the composition of its name."""
    signature = inspect.signature(operation)

    @functools.wraps(operation)
    def call(*arguments: _Parameters.args, **keywords: _Parameters.kwargs) -> _Result:
        if not watching._histories or not watching.is_recording():
            return operation(*arguments, **keywords)
        with watching.unwatched() as is_hidden:
            if is_hidden:
                return operation(*arguments, **keywords)
        bound = signature.bind(*arguments, **keywords)
        bound.apply_defaults()
        if not isinstance(_first_array(bound.arguments), WaveArray):
            return operation(*arguments, **keywords)
        return cast(_Result, _record(operation, bound.arguments))

    return call


def _first_array(given: dict[str, Any]) -> Any:
    return next(value for value in given.values() if not isinstance(value, str))


def _record(operation: Callable[..., Any], given: dict[str, Any]) -> Any:
    home = _first_array(given).device
    out = given.get("out")
    given.update({"out": None} if "out" in given else {})
    for name, value in given.items():
        if not isinstance(value, WaveArray | np.generic) and is_array(value):
            given[name] = array(value, device=home)
    if out is not None and "dtype" in given and given["dtype"] is None:
        given["dtype"] = out.dtype
    with watching.unwatched():
        result = operation(**given)
    results = list(result) if isinstance(result, tuple) else [result]
    if compose := _COMPOSED.get(operation.__name__):
        # It keeps its own values, and has the gradient of the composition.
        step = _Operation(operation, given, results, None, compose(**given))
    else:
        step = _Operation(operation, given, results, _RULES.get(operation.__name__))
    with watching.unwatched():
        watching.announce(step)()
    if out is None:
        return result
    for target, values in zip(out if isinstance(result, tuple) else [out], results, strict=True):
        if target is not None:
            if not isinstance(target, WaveArray) or (target.shape, target.dtype) != (values.shape, values.dtype):
                raise ValueError(f"on a tape, out must be a WaveArray of {values.dtype} with the shape {values.shape}")
            target[...] = values
    if isinstance(result, tuple):
        return type(result)(*(own if target is None else target for target, own in zip(out, result, strict=True)))
    return out


class _Operation(Step):
    """An operation that has made new arrays. Only the first can hold floats, and a `twin` of it takes its gradient."""

    is_repeatable = True

    def __init__(
        self,
        operation: Callable[..., Any],
        given: dict[str, Any],
        results: list[WaveArray],
        rule: Rule | None,
        twin: WaveArray | None = None,
    ) -> None:
        self._operation, self._given, self._rule = operation, given, rule
        self._names = [name for name, value in given.items() if isinstance(value, WaveArray)]
        self._results = slice(len(self._names), len(self._names) + len(results))
        uses = [
            *(Use.of(given[name], True, False) for name in self._names),
            *(Use.of(it, False, True) for it in results),
        ]
        super().__init__(uses if twin is None else [*uses, Use.of(twin, True, False)])
        if rule is None and twin is None and results[0]._dtype in FLOATS:
            self.refusal = (
                f"{operation.__name__} has no gradient on a tape: write it with other operations, or use tensors"
            )

    def _with(self, arrays: list[WaveArray]) -> dict[str, Any]:
        return self._given | dict(zip(self._names, arrays, strict=False))

    def run(self, arrays: list[WaveArray]) -> None:
        result = self._operation(**self._with(arrays))
        for target, values in zip(
            arrays[self._results], result if isinstance(result, tuple) else [result], strict=True
        ):
            target._assign(values)

    def reverse(self, reversal: Reversal) -> None:
        gradients = reversal.gradients(self.uses)
        of_result = gradients[len(self._names)]
        if of_result is None:
            return
        if self._rule is not None:
            shares = self._rule(of_result, **self._with(reversal.earlier(())))
            for name, total in zip(self._names, gradients, strict=False):
                if total is not None:
                    accumulate(total, shares[name]())
        for of_twin in gradients[self._results.stop :]:
            if of_twin is not None:
                accumulate(of_twin, of_result)
        of_result.fill(0)


def _ops() -> Any:
    from .. import ops

    return ops


def _axes(x: WaveArray, dim: Any) -> tuple[int, ...]:
    """No axes means all of them."""
    listed = [] if dim is None or not x.ndim else list(dim) if np.iterable(dim) else [dim]
    return tuple(axis % x.ndim for axis in listed) or tuple(range(x.ndim))


def _kept(g: WaveArray, x: WaveArray, dim: Any) -> WaveArray:
    axes = _axes(x, dim)
    return g.reshape([1 if axis in axes else extent for axis, extent in enumerate(x.shape)])


def _sum(g: WaveArray, x: WaveArray, dim: Any, **_: Any) -> dict[str, Any]:
    return {"x": lambda: _kept(g, x, dim)}


def _mean(g: WaveArray, x: WaveArray, dim: Any, **_: Any) -> dict[str, Any]:
    return {"x": lambda: _kept(g, x, dim) / math.prod(x.shape[axis] for axis in _axes(x, dim))}


def _extreme(name: str, g: WaveArray, x: WaveArray, dim: Any, **_: Any) -> dict[str, Any]:
    is_extreme = (x == getattr(_ops(), name)(x, dim, True)).astype(g.dtype)
    return {"x": lambda: _kept(g, x, dim) * is_extreme / _ops().sum(is_extreme, dim, True)}


def _cumsum(g: WaveArray, dim: int, **_: Any) -> dict[str, Any]:
    flipped = (*[slice(None)] * (dim % g.ndim), slice(None, None, -1)) if g.ndim else ...
    return {"x": lambda: _ops().cumsum(g[flipped], dim)[flipped]}


def _transpose(g: WaveArray, dim0: int, dim1: int, **_: Any) -> dict[str, Any]:
    return {"x": lambda: _ops().transpose(g, dim0, dim1)}


def _softmax(g: WaveArray, x: WaveArray, dim: int, **_: Any) -> dict[str, Any]:
    y = _ops().softmax(x.astype(g.dtype), dim)
    return {"x": lambda: y * (g - _ops().sum(g * y, dim, True))}


def _swapped(a: WaveArray) -> WaveArray:
    return a.transpose(*range(a.ndim - 2), -1, -2)


def _product(g: WaveArray, a: WaveArray, b: WaveArray, **_: Any) -> dict[str, Any]:
    rows, columns = a if a.ndim > 1 else a[None], b if b.ndim > 1 else b[:, None]
    g = g if b.ndim > 1 else g[..., None]
    g = g if a.ndim > 1 else g[..., None, :]
    return {
        "a": lambda: g @ _swapped(columns),
        "b": lambda: _swapped(rows) @ g if b.ndim > 1 else _swapped(g) @ rows,
    }


def _first(g: WaveArray, x: WaveArray, dim: int, k: int | None = None, **order: Any) -> dict[str, Any]:
    if not x.ndim:
        return {"x": lambda: g}
    axis, share = dim % x.ndim, zeros(x.shape, g.dtype, device=g.device)
    taken = _ops().argsort(x, axis, order.get("largest", order.get("descending")))[(*[slice(None)] * axis, slice(k))]
    places: list[Any] = list(np.indices(g.shape, sparse=True))
    share[(*places[:axis], taken, *places[axis + 1 :])] = g
    return {"x": lambda: share}


_RULES: Final[dict[str, Rule]] = {
    "sum": _sum,
    "mean": _mean,
    "max": functools.partial(_extreme, "max"),
    "min": functools.partial(_extreme, "min"),
    "cumsum": _cumsum,
    "transpose": _transpose,
    "softmax": _softmax,
    "matmul": _product,
    "dot": _product,
    "product": _product,
    "sort": _first,
    "topk": _first,
}


@kernel
def _activate(x: Any, y: Any, activation: const) -> None:
    name: object = activation
    i = thread_id()
    v = x[i]
    if name == "relu":
        y[i] = v if v > 0 else 0
    elif name == "gelu":
        y[i] = v * erfc(v * -math.sqrt(0.5)) / 2
    elif name == "gelu_tanh":
        y[i] = v * (1 + tanh(math.sqrt(2 / math.pi) * (v + 0.044715 * v * v * v))) / 2
    elif name == "tanh":
        y[i] = tanh(v)
    else:
        y[i] = (v if name == "silu" else 1) * (1 + tanh(v / 2)) / 2


def _wide(x: WaveArray) -> WaveArray:
    return x.astype("f32") if x.itemsize == 2 else x


def _linear(x: WaveArray, weight: WaveArray, bias: WaveArray | None, activation: str | None, **_: Any) -> WaveArray:
    summed: WaveArray = _wide(x) @ _wide(weight).T
    summed = summed if bias is None else summed + bias
    if activation is None:
        return summed
    activated = zeros(summed.shape, summed.dtype, device=summed.device)
    _activate(summed.ravel(), activated.ravel(), activation)
    return activated


def _norm(centres: bool, x: WaveArray, normalized_shape: Any, weight: Any, eps: float | None, **others: Any) -> Any:
    axes = tuple(range(-(1 if normalized_shape is None else np.size(normalized_shape)), 0))
    x = _wide(x)
    x = x - x.mean(axes, keepdims=True) if centres else x
    scaled = (
        x / ((x * x).mean(axes, keepdims=True) + (float(np.finfo(x.dtype.dtype).eps) if eps is None else eps)) ** 0.5
    )
    scaled = scaled if weight is None else scaled * weight
    return scaled if others.get("bias") is None else scaled + others["bias"]


_COMPOSED: Final[dict[str, Callable[..., WaveArray]]] = {
    "linear": _linear,
    "layer_norm": functools.partial(_norm, True),
    "rms_norm": functools.partial(_norm, False),
}
