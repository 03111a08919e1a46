"""Runs a generated kernel at every setting, and compares all that it wrote with a reference."""

import ast
import functools
import linecache
import math
import os
import re
import zlib
from typing import NamedTuple

import numpy as np
import oracle
from arithmetic import cast
from cooperating import WORKGROUP
from generator import COLUMNS
from number_types import BOOL, TYPES, Refused, Unspecified

import wave_gpu as wg

# More than one wave, and no multiple of four.
THREADS = 37
SETTINGS = [{"opt_level": level} for level in range(4)] + [{"max_registers": 32}]
SCALARS = {"alpha": 0.7310585786300049, "count": 3}
RESULTS = {"integers": "i64", "floats": "f64"}
RESULT_COLUMNS = 56
# How the search tells its processes which backends to use.
BACKENDS_VARIABLE = "RANDOM_KERNEL_BACKENDS"
FLUSHES_SUBNORMALS = wg.device().flushes_subnormals


def random_values(rng, dtype, count):
    """Mostly small, so that comparisons go both ways, with the type's extremes mixed in."""
    if dtype is BOOL:
        return rng.integers(0, 2, count).tolist()
    if dtype.is_float:
        tiny = 2.0**-17 if FLUSHES_SUBNORMALS else 2.0 ** -(dtype.max_exponent + 1)
        edges = [0.0, -0.0, np.inf, -np.inf, np.nan, 2.0**31, -(2.0**63), tiny]
        common, wide = rng.normal(0, 4, count), rng.normal(0, 1, count) * 10.0 ** rng.integers(-5, 11, count)
        whole = rng.integers(-8, 9, count) / 2
    else:
        edges = [0, -1, dtype.least, dtype.greatest, dtype.least + 1, dtype.greatest // 2 + 1]
        common, wide = rng.integers(-3, 12, count), rng.integers(-(2**63), 2**63, count) >> rng.integers(0, 64, count)
        whole = rng.integers(-300, 300, count)
    columns = [common.tolist()] * 9 + [whole.tolist()] * 3 + [wide.tolist()] * 3
    columns.append([edges[choice] for choice in rng.integers(0, len(edges), count)])
    return [cast(dtype, columns[choice][i]).value for i, choice in enumerate(rng.integers(0, len(columns), count))]


@functools.cache
def first_contents(name, threads):
    """An array parameter's type, and its values in the NumPy type that holds them. bf16 is held in f32."""
    if name in RESULTS:
        dtype, shape = TYPES[RESULTS[name]], (threads, RESULT_COLUMNS)
        values = np.zeros(shape)
    else:
        dtype, shape = TYPES[name[2:]], (threads,) if name.startswith("v_") else (threads, COLUMNS)
        values = random_values(np.random.default_rng(zlib.crc32(name.encode())), dtype, np.prod(shape))
    held_as = {"bool": "?", "bf16": "f4"}.get(dtype.name, f"{dtype.name[0]}{dtype.bits // 8}")
    return dtype, np.array(values, held_as).reshape(shape)


def parameters(source):
    return [parameter.arg for parameter in ast.parse(source).body[-1].args.args]


def default_float(source):
    """The one that the source asks for, if any."""
    return (asked := re.match(r"DEFAULT_FLOAT = .(\w+)", source)) and asked[1]


class Result(NamedTuple):
    """The arrays afterwards, and the errors, any one of which may be the first that is seen."""

    arrays: dict
    errors: dict


def run_oracle(source):
    arguments, results = dict(SCALARS), {}
    for name in (names := parameters(source)):
        if name not in SCALARS:
            dtype, values = first_contents(name, THREADS)
            results[name] = values.copy()
            arguments[name] = oracle.Array(dtype, values.astype("u1" if dtype is BOOL else values.dtype).tolist())
    has_f64 = any(values.dtype == np.float64 for values in results.values())
    default = TYPES[default_float(source) or ("f64" if has_f64 else "f32")]
    try:
        faults = oracle.run(source, [arguments[name] for name in names], THREADS, default)
    except Refused as reason:
        return Result({}, {"CompileError": reason})
    for name, values in results.items():
        values[...] = np.array(arguments[name].elements, values.dtype)
    return Result(results, {"IndexError" if isinstance(f, oracle.OutOfRange) else "KernelError": f for f in faults})


def define(source):
    file_name = "<random kernel>"
    linecache.cache[file_name] = (len(source), None, source.splitlines(keepends=True), file_name)
    namespace = {"wg": wg, "math": math}
    exec(compile(source, file_name, "exec"), namespace)
    return namespace["kernel"]


def backends():
    chosen = os.environ.get(BACKENDS_VARIABLE)
    return chosen.split(",") if chosen else list(dict.fromkeys(["emulator", wg.device().backend]))


def run_compiled(source, size, **settings):
    names = parameters(source)
    contents = {name: first_contents(name, size) for name in names if name not in SCALARS}
    arrays = {name: wg.array(values, dtype.name) for name, (dtype, values) in contents.items()}
    kernel, errors = wg.kernel(default_float=default_float(source), **settings)(define(source)), {}
    try:
        kernel(*((SCALARS | arrays)[name] for name in names), size=size)
        wg.synchronize()
    except wg.CompileError as error:
        if "u64" not in str(error).partition("\n")[0]:
            raise
        return Result({}, {"CompileError": error})
    except wg.KernelError as error:
        errors = {"IndexError" if isinstance(error, IndexError) else "KernelError": error}
    return Result(
        {name: (a.astype("f32") if name.endswith("bf16") else a).numpy() for name, a in arrays.items()}, errors
    )


class Mismatch(AssertionError):
    pass


def require_same_bits(actual, expected, run):
    """NaN payloads aside."""
    for name, values in actual.items():
        bits = f"u{values.itemsize}"
        wrong = (values.view(bits) != expected[name].view(bits)) & ~(np.isnan(values) & np.isnan(expected[name]))
        if wrong.any():
            at = tuple(np.argwhere(wrong)[0].tolist())
            raise Mismatch(f"{run}: {name}{list(at)} is {values[at]!r}, and should be {expected[name][at]!r}")


def require_same(actual, expected, run):
    """A fault ends only its own thread, so the arrays are compared even then."""
    if not actual.errors.keys() <= expected.errors.keys() or (expected.errors and not actual.errors):
        said = [repr(result.errors or "none").replace(": ", " ") for result in (actual, expected)]
        raise Mismatch(f"{run} raises {[*actual.errors]} for {[*expected.errors]}: {said[0]}, and should be {said[1]}")
    require_same_bits(actual.arrays, expected.arrays, run)


def tally_of(result):
    return {f"kernels that must raise {name}": 1 for name in result.errors}


def check_against_python(source):
    expected = run_oracle(source)
    for backend in backends():
        with wg.device(backend=backend):
            for settings in SETTINGS:
                require_same(run_compiled(source, THREADS, **settings), expected, f"{backend} with {settings}")
    return tally_of(expected)


def check_against_interpreter(source):
    """Each binary must do on the current device what it does there, whatever the language's rules say."""
    for settings in SETTINGS:
        with wg.device(engine="interpreter"):
            expected = run_compiled(source, THREADS, **settings)
        actual, run = run_compiled(source, THREADS, **settings), f"{wg.device().backend} with {settings}"
        if wg.device().backend == "emulator" and str(actual.errors) != str(expected.errors):
            raise Mismatch(f"{run} raises: {actual.errors}, and should raise {expected.errors}")
        require_same_bits(actual.arrays, expected.arrays, run)


def run_cooperating(source, **settings):
    """Once a thread has faulted, what its neighbours get from it is open."""
    arrays, errors = run_compiled(source, 2 * WORKGROUP, threads=WORKGROUP, **settings)
    return Result({} if errors else arrays, errors)


def check_against_emulator(source):
    """The reference is the unoptimised kernel on the interpreter, at the current device's wave width."""
    device = wg.device()
    with wg.device(engine="interpreter", wave_width=device.wave_width):
        expected = run_cooperating(source, opt_level=0)
    if expected.errors:
        raise Unspecified(f"a cooperating kernel that raises {expected.errors}")
    for settings in SETTINGS:
        require_same(run_cooperating(source, **settings), expected, f"{device.backend} with {settings}")
