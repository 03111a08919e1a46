"""Division, square root, `fma`, rounding and `f16`, on the operands that an expansion is most likely to get wrong."""

import math

import numpy as np
import pytest

import wave_gpu as wg

COUNT = 1 << 18
both_precisions = pytest.mark.parametrize("dtype", [np.float32, np.float64])


@wg.kernel
def divide(a, b, out):
    i = wg.thread_id()
    out[i] = a[i] / b[i]


@wg.kernel
def invert(b, out):
    out[wg.thread_id()] = 1 / b[wg.thread_id()]


@wg.kernel
def root(x, out):
    out[wg.thread_id()] = math.sqrt(x[wg.thread_id()])


@wg.kernel
def fuse(a, b, c, out):
    i = wg.thread_id()
    out[i] = wg.fma(a[i], b[i], c[i])


@wg.kernel
def convert(x, out):
    out[wg.thread_id()] = x[wg.thread_id()]


def any_bits(dtype, seed):
    """Every exponent, with fractions that are random or have long runs of ones and zeros."""
    rng, bits = np.random.default_rng(seed), np.dtype(f"u{np.dtype(dtype).itemsize}")
    values, fraction = np.frombuffer(rng.bytes(COUNT * bits.itemsize), bits).copy(), np.finfo(dtype).nmant
    runs = ((1 << rng.integers(0, fraction + 1, COUNT)) - (1 << rng.integers(0, 5, COUNT))) % (1 << fraction)
    values[0::4] |= runs.astype(bits)[0::4]
    values[1::4] &= ~runs.astype(bits)[1::4]
    return rng.permutation(values).view(dtype)


def near_ties(dtype):
    """Whole numbers a and b whose quotient is as close to halfway between two floats as one can be."""
    digits, rng, pairs = np.finfo(dtype).nmant + 1, np.random.default_rng(0), []
    for b in (rng.integers(1 << digits - 1, 1 << digits, 20_000) | 1).tolist() + [
        (1 << digits) - k for k in range(1, 99, 2)
    ]:
        pairs += [(side * pow(2, -digits - 1, b) % b, b) for side in (-1, 1)]
    return np.array(pairs, dtype).T.copy()


def check(device, kernel, operands, expected):
    actual = np.empty_like(expected)
    kernel(*operands, actual)
    bits = f"u{actual.itemsize}"
    wrong = (actual.view(bits) != expected.view(bits)) & ~(np.isnan(actual) & np.isnan(expected))
    # Vulkan's division and square root keep subnormals on any device.
    if device.flushes_subnormals and (kernel is fuse or device.backend != "vulkan"):
        for values in (*operands, expected):
            wrong &= (values == 0) | ~(abs(values) <= np.finfo(values.dtype).smallest_normal)
    cases = [(*(values[i] for values in operands), actual[i], expected[i]) for i in np.flatnonzero(wrong)[:5]]
    assert not cases, f"{wrong.sum()} differ; (operands, actual, expected): {cases}"


@pytest.fixture(autouse=True)
def quiet_numpy():
    with np.errstate(all="ignore"):
        yield


@both_precisions
def test_division(device, dtype):
    for a, b in ((any_bits(dtype, 1), any_bits(dtype, 2)), near_ties(dtype)):
        check(device, divide, [a, b], a / b)
        check(device, invert, [b], 1 / b)


@both_precisions
def test_square_root(device, dtype):
    # The square of a tie, rounded, has a root next to that tie.
    y, step = abs(any_bits(dtype, 3)), np.finfo(dtype).eps
    near_one = (1 + np.arange(-4096, 4096) * step / 2).astype(dtype)
    for x in (any_bits(dtype, 4), y * y, y * np.nextafter(y, np.inf), near_one, 2 * near_one):
        check(device, root, [x], np.sqrt(x))


@both_precisions
def test_a_chain_is_redone_from_a_doubtful_link(device, dtype):
    @wg.kernel
    def chain(a, b, out):
        i = wg.thread_id()
        value = a[i]
        for _ in range(6):
            value = math.sqrt(value / b[i]) / a[i]
        out[i] = value

    if device.flushes_subnormals and device.backend != "vulkan":
        pytest.skip("the chain passes through subnormals")
    a, b = abs(any_bits(dtype, 10)), abs(any_bits(dtype, 11))
    expected = a
    for _ in range(6):
        expected = np.sqrt(expected / b) / a
    check(device, chain, [a, b], expected)


@both_precisions
def test_fma(device, dtype):
    a, b = any_bits(dtype, 5), any_bits(dtype, 6)
    shifted = np.ldexp(np.frexp(any_bits(dtype, 7))[0], np.frexp(a * b)[1] + np.arange(COUNT) % 240 - 120)
    for c in (any_bits(dtype, 8), -(a * b), shifted, np.zeros_like(a)):
        expected = np.empty_like(a)
        with wg.device("emulator"):
            fuse(a, b, c, expected)
        check(device, fuse, [a, b, c], expected)


def test_a_half_is_rounded_even_if_it_is_widened_again(device):
    @wg.kernel
    def through(x, out):
        out[wg.thread_id()] = wg.f16(x[wg.thread_id()])

    x = np.float32([0.1, 1e5, -1e-9, 2049])
    check(device, through, [x], x.astype(np.float16).astype(np.float32))


def test_a_product_is_rounded_to_f32_before_it_is_a_half(device):
    @wg.kernel
    def scale(x, out):
        out[wg.thread_id()] = x[wg.thread_id()] * 1.1

    x = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    check(device, scale, [x], (x * np.float32(1.1)).astype(np.float16))


@both_precisions
@pytest.mark.parametrize("function", [np.floor, np.ceil, np.rint, np.trunc])
def test_rounding_to_whole_numbers(device, dtype, function):
    @wg.kernel
    def whole(x, out):
        out[wg.thread_id()] = function(x[wg.thread_id()])

    rng = np.random.default_rng(3)
    ties = (rng.integers(-(2**53), 2**53, 20_000) >> rng.integers(0, 54, 20_000)).astype(dtype) / 2
    x = np.concatenate([ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf), any_bits(dtype, 10)])
    x = x[(x == 0) | ~(abs(x) < np.finfo(dtype).smallest_normal)] if device.flushes_subnormals else x
    with np.errstate(invalid="ignore"):
        check(device, whole, [x], function(x))


def test_every_half_and_every_tie_between_two(device):
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    check(device, convert, [halves], halves.astype(np.float32))
    ties = (halves[:-1].astype(np.float32) + halves[1:]) / 2
    x = np.concatenate([ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf), any_bits(np.float32, 9)])
    check(device, convert, [x], x.astype(np.float16))
