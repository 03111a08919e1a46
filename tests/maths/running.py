"""Applies a function of `math` to arrays, in a kernel."""

import functools
import math

import numpy as np

import wave_gpu as wg


@functools.cache
def elementwise(name, arity, **options):
    function = getattr(math, name)

    def unary(x, out):
        i = wg.thread_id()
        out[i] = function(x[i])

    def binary(x, y, out):
        i = wg.thread_id()
        out[i] = function(x[i], y[i])

    return wg.kernel(**options)(unary if arity == 1 else binary)


def apply(name, *arguments, **options):
    out = np.empty_like(arguments[0])
    elementwise(name, len(arguments), **options)(*arguments, out)
    return out


def specified(name, *arguments):
    """The rows whose result is promised: if the device flushes subnormals, those that stay clear of them throughout."""
    is_in_integers = arguments[0].dtype == np.float64 and "f64" not in wg.device().capabilities
    if is_in_integers or not wg.device().flushes_subnormals:
        return arguments
    with wg.device("emulator"):
        floats = [column for column in (*arguments, apply(name, *arguments)) if column.dtype.kind == "f"]
    info = np.finfo(floats[0].dtype)
    is_tiny = np.any([(column != 0) & (abs(column) < info.smallest_normal / info.eps**2) for column in floats], axis=0)
    return [column[~is_tiny] for column in arguments]


def assert_same_bits(actual, expected, *arguments):
    """NaN payloads aside."""
    bits = f"u{actual.itemsize}"
    wrong = (actual.view(bits) != expected.view(bits)) & ~(np.isnan(actual) & np.isnan(expected))
    cases = [(*(column[i] for column in arguments), actual[i], expected[i]) for i in np.flatnonzero(wrong)[:5]]
    assert not cases, f"{wrong.sum()} differ; (arguments, actual, expected): {cases}"
