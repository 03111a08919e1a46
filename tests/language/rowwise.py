"""Runs a plain Python function on a device, once for each row of inputs, so that tests can call it as Python too."""

import numpy as np

import wave_gpu as wg

NUMPY = {
    "bool": np.bool_,
    "i8": np.int8,
    "u8": np.uint8,
    "i16": np.int16,
    "u16": np.uint16,
    "i32": np.int32,
    "u32": np.uint32,
    "i64": np.int64,
    "u64": np.uint64,
    "f16": np.float16,
    "f32": np.float32,
    "f64": np.float64,
}
INTEGERS = ["i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64"]
FLOATS = ["f16", "f32", "f64"]


def apply(function, *columns, out, width=None, **options):
    """`function(*row)` for each row of up to three arrays. With `width`, it returns a tuple of that many numbers."""
    count = len(columns)

    @wg.kernel(**options)
    def each(result, a, b, c):
        i = wg.thread_id()
        result[i] = function(*(a[i], b[i], c[i])[:count])

    rows = len(columns[0])
    result = np.zeros(rows if width is None else (rows, width), NUMPY[out])
    each(result, *(columns * 3)[:3], size=rows)
    return result


def fold(function, *rows, out):
    """`function(*row)` for each row, with the row compiled in as constants."""

    @wg.kernel
    def each(result):
        for i, row in enumerate(rows):
            result[i] = function(*row)

    result = np.zeros(len(rows), NUMPY[out])
    each(result, size=1)
    return result


def zeros(shape):
    return np.zeros(shape, np.float64)


def column(values, dtype):
    return np.array(values, NUMPY[dtype])


def both_ways(function, rows, dtype, out=None):
    """The results from constants, which must also be those from arrays."""
    from_arrays = apply(function, *(column(values, dtype) for values in zip(*rows, strict=True)), out=out or dtype)
    assert_same(fold(function, *rows, out=out or dtype), from_arrays)
    return from_arrays.tolist()


def type_of(function, *dtypes):
    """The name of the type that a function returns, given numbers of these types."""
    names = (*NUMPY, "bf16")

    def position(a, b=None):
        values = (a,) if b is None else (a, b)
        for i, name in enumerate(names):
            if function(*values).dtype == name:
                return i

    return names[apply(position, *(wg.ones(1, dtype) for dtype in dtypes), out="i32")[0]]


def edges(dtype):
    """Values of an integer type that lie at its limits, near zero, and near the widths of shifts."""
    info = np.iinfo(NUMPY[dtype])
    near = [0, 1, 2, 3, 7, 8, 15, 16, 31, 32, 33, 63, 64, 100, -1, -2, -7, -64]
    return [v for v in [*near, info.min, info.min + 1, info.max - 1, info.max] if info.min <= v <= info.max]


def wrap(value, dtype):
    info = np.iinfo(NUMPY[dtype])
    return (value - info.min) % (1 << info.bits) + info.min


def assert_same(actual, expected):
    """Equal, with NaN equal to NaN and the two zeros told apart."""
    expected = np.asarray(expected, actual.dtype)
    np.testing.assert_array_equal(actual, expected)
    if actual.dtype.kind == "f":
        np.testing.assert_array_equal(np.signbit(actual) & (actual == 0), np.signbit(expected) & (expected == 0))


def agrees_with_python(function, values, **options):
    """Checks a function of one small integer against Python itself."""
    expected = [function(v) for v in values]
    assert apply(function, column(values, "i32"), out="f64", **options).tolist() == expected
