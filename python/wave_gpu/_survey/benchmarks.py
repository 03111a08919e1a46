"""The work that `wave-report` times. Each takes a step, from 0, and has four to eight times the work of the last."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import wave_gpu as wg
from wave_gpu import ops

STEPS = 6

_TOLERANCES = {"f32": 1e-4, "f16": 4e-3, "bf16": 3e-2}
"""Relative to the largest element of a result."""
_SAMPLED = 16


@dataclass(frozen=True)
class Work:
    size: str
    call: Callable[[], object]
    is_right: Callable[[], bool]
    amount: int
    """The bytes that it moves, or its floating-point operations."""
    unit: str = "GB/s"


def _operand(shape: tuple[int, ...], dtype: str, seed: int) -> tuple[wg.WaveArray, Any]:
    """On the device and on the host. Every type holds these values exactly."""
    values = np.random.default_rng(seed).integers(-64, 65, shape, np.int8) / np.float32(64)
    return wg.array(values, dtype), values


def _rows(count: int) -> slice:
    """A few of them, with the last."""
    return slice(count - 1, None, -(count // _SAMPLED + 1))


def _agrees(got: wg.WaveArray, expected: Any) -> bool:
    return bool(np.abs(got.numpy() - expected).max() <= _TOLERANCES[got.dtype.name] * np.abs(expected).max())


@wg.kernel
def _add(a: Any, b: Any, out: Any) -> None:
    i = wg.thread_id()
    out[i] = a[i] + b[i]


def _vector_add(count: int) -> Work:
    (a, x), (b, y), out = _operand((count,), "f32", 0), _operand((count,), "f32", 1), wg.zeros(count)
    return Work(f"{count:,}", lambda: _add(a, b, out), lambda: np.array_equal(out.numpy(), x + y), 3 * x.nbytes)


def _launch(_: int) -> Work:
    work = _vector_add(256)
    return Work(work.size, work.call, work.is_right, 0)


def _copy(is_upload: bool, step: int) -> Work:
    source, values = _operand((1 << (16 + 2 * step),), "f32", 0)
    out = wg.zeros_like(source)
    call = functools.partial(out.__setitem__, ..., values if is_upload else source)
    return Work(f"{out.size:,}", call, lambda: np.array_equal(out.numpy(), values), out.nbytes * (2 - is_upload))


def _sum(step: int) -> Work:
    x, values = _operand((1 << (16 + 2 * step),), "f32", 0)
    out, expected = wg.zeros(()), values.sum(dtype=np.float64)
    return Work(f"{x.size:,}", lambda: ops.sum(x, out=out), lambda: _agrees(out, expected), x.nbytes)


def _softmax(x: Any) -> Any:
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def _layer_norm(x: Any) -> Any:
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)


def _by_rows(operation: Callable[..., Any], reference: Callable[[Any], Any], step: int) -> Work:
    x, values = _operand((16 << 2 * step, 4096), "f32", 0)
    out, rows = wg.zeros_like(x), _rows(len(x))
    expected = reference(values[rows].astype(np.float64))
    return Work(f"{len(x)} x 4096", lambda: operation(x, out=out), lambda: _agrees(out[rows], expected), 2 * x.nbytes)


def _matmul(dtype: str, step: int) -> Work:
    side = 128 << step
    (a, x), (b, y) = (_operand((side, side), dtype, seed) for seed in range(2))
    out, rows = wg.zeros_like(a), _rows(side)
    expected, call = x[rows].astype(np.float64) @ y, functools.partial(ops.matmul, a, b, out=out)
    return Work(f"{side} x {side} x {side}", call, lambda: _agrees(out[rows], expected), 2 * side**3, "GFLOP/s")


def _attention(width: int, step: int) -> Work:
    heads, length = 1 << step, 128 << step
    (q, x), (k, y), (v, z) = (_operand((1, heads, length, width), "f16", seed) for seed in range(3))
    out, rows = wg.zeros_like(q), _rows(length)
    expected = _softmax(x[0, -1, rows].astype(np.float64) @ y[0, -1].T / width**0.5) @ z[0, -1]
    call, operations = functools.partial(ops.attention, q, k, v, out=out), 4 * heads * length**2 * width
    return Work(
        f"{heads} x {length} x {width}", call, lambda: _agrees(out[0, -1, rows], expected), operations, "GFLOP/s"
    )


BENCHMARKS: dict[str, Callable[[int], Work]] = {
    "One small launch": _launch,
    "Copy from the host": functools.partial(_copy, True),
    "Copy on the device": functools.partial(_copy, False),
    "Vector add, `f32`": lambda step: _vector_add(1 << (16 + 2 * step)),
    "Sum, `f32`": _sum,
    "Softmax, `f32`": functools.partial(_by_rows, ops.softmax, _softmax),
    "Layer norm, `f32`": functools.partial(_by_rows, ops.layer_norm, _layer_norm),
    **{f"GEMM, `{dtype}`": functools.partial(_matmul, dtype) for dtype in _TOLERANCES},
    **{f"Attention, `f16`, heads of {width}": functools.partial(_attention, width) for width in (64, 128)},
}
