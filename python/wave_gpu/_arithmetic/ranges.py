"""Evenly spaced numbers, with NumPy's values."""

import math
import numbers
import operator
from typing import Any

import numpy as np

from .._array import WaveArray, empty
from .._devices import Device, _open
from .._dtypes import BY_NAME, DType, DTypeLike, as_dtype, f32, f64, i64
from .._formulas import fn
from .ufuncs import working_type
from .walks import Thread, Walk, broadcast, counter, layout_of


def arange(
    start: float,
    stop: float | None = None,
    step: float = 1,
    dtype: "DTypeLike | None" = None,
    *,
    device: Device | None = None,
) -> WaveArray:
    """The numbers from `start` up to `stop`, which is left out. With one argument they start from 0.

    Integers give `i64`. Any others give NumPy's `f64` values, rounded to `f32`.
    """
    start, stop = (0, start) if stop is None else (start, stop)
    start, stop, step = _real("start", start), _real("stop", stop), _real("step", step)
    if step == 0:
        raise ValueError("arange: step cannot be 0")
    if all(isinstance(each, int) for each in (start, stop, step)):
        count, natural = -((start - stop) // step), i64
    elif math.isfinite(steps := (stop - start) / step):
        count, natural = math.ceil(steps), f64
    else:
        raise ValueError(f"arange: there is no count of steps of {step} from {start} to {stop}")
    count, natural = max(int(count), 0), natural if dtype is None else _numeric("arange", dtype)
    # NumPy converts the first two elements, and takes its step from those.
    first, second, *_ = *np.array([start, start + step][:count], natural.dtype), *[natural.dtype.type(0)] * 2
    working = working_type(natural)
    first, second = (working(natural(each)) for each in (first, second))
    with np.errstate(all="ignore"):
        delta = second - first
    stored = f32 if dtype is None and natural is f64 else natural
    return _spaced(count, stored, working, first, delta, 1, second, device)


def linspace(
    start: float,
    stop: float,
    num: int = 50,
    endpoint: bool = True,
    *,
    dtype: DTypeLike = "f32",
    device: Device | None = None,
) -> WaveArray:
    """`num` evenly spaced numbers from `start` to `stop`, computed in `f64`. An integer type rounds them down."""
    start, stop, count = float(_real("start", start)), float(_real("stop", stop)), operator.index(num)
    if count < 0:
        raise ValueError(f"linspace: num cannot be negative: {count}")
    step = (stop - start) / max(count - bool(endpoint), 1)
    last = count - 1 if endpoint and count > 1 else -1
    return _spaced(count, _numeric("linspace", dtype), f64, start, step, last, stop, device)


def _real(name: str, value: Any) -> float:
    number = value.item() if getattr(value, "shape", None) == () else value
    if not isinstance(number, numbers.Real):
        raise TypeError(f"{name} must be a real number, not {type(value).__name__}")
    return int(number) if isinstance(number, numbers.Integral) else float(number)


def _numeric(name: str, dtype: DTypeLike) -> DType:
    if (found := as_dtype(dtype)).name == "bool":
        raise TypeError(f"{name} gives numbers, not bools")
    return found


def _spaced(
    count: int, dtype: DType, working: DType, first: Any, step: Any, pinned: int, value: Any, device: Device | None
) -> WaveArray:
    """`first + position * step`, but exactly `value` at the position `pinned`."""
    out = written = empty(count, dtype, device=device)
    if working is f64 and "f64" not in out.device.capabilities:
        written = empty(count, dtype, device=_open("emulator", 0, None, False, None))
    tracks = [broadcast(layout_of(written), 1), counter((count,), 1)]
    Walk(_space, (dtype.name, working.name), (count,), tracks, name="spaced")((written,), first, step, value, pinned)
    if written is not out:
        out[...] = written
    return out


def _space(thread: Thread, dtype: str, working: str) -> None:
    builder, (out, position) = thread.builder, thread.places
    first, step, value = (builder.scalar(name, working) for name in ("first", "step", "value"))
    # A product with a name is rounded before it is added, as NumPy's is.
    spaced = first + builder.variable(position.address.cast(working) * step)
    spaced = position.address.equals(builder.scalar("pinned", thread.index_type)).select(value, spaced)
    builder.assign(out.element, fn.floor(spaced) if working == "f64" and BY_NAME[dtype].dtype.kind != "f" else spaced)
