"""Complex numbers, beside NumPy and `cmath`."""

import cmath
import contextlib

import numpy as np
import pytest

import wave_gpu as wg

FUNCTIONS = "exp log log10 sqrt sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh".split()


def samples(dtype):
    random = np.random.default_rng(3)
    on_cuts = [
        complex(x, y) for x, y in ((-2, 0.0), (-2, -0.0), (2, 0.0), (2, -0.0), (0.0, 2), (-0.0, -2), (1e-9, 1e-9))
    ]
    return np.array([*on_cuts, 0.6 + 0.8001j, *(random.normal(size=(56, 2)) * 2 @ [1, 1j])], dtype)


def results(function, z):
    @wg.kernel
    def apply(out, z):
        i = wg.thread_id()
        for k, value in enumerate(function(z[i], z[len(z) - 1 - i])):
            out[i, k] = value

    out = np.zeros((len(z), len(function(1j + 1, 2j))), z.dtype)
    apply(out, z, size=len(z))
    return out


def agrees(function, z):
    expected = [function(complex(a), complex(b)) for a, b in zip(z, z[::-1], strict=True)]
    np.testing.assert_allclose(results(function, z), expected, rtol=100 * np.finfo(z.dtype).eps)


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_arithmetic(device, dtype):
    def work(a, b):
        c = a
        c *= 2j
        c += b.real
        return (
            a + b, a - 3, 1 - b, a * b, a / b, 1 / a, a / 4, -a, c, a**2, a**-3, a.conjugate(), abs(a), np.angle(a),
            complex(a.imag, 1), a == b, a != 1j, cmath.rect(2, a.real), a if a.real > 0 else 1j,
        )  # fmt: skip

    agrees(work, samples(dtype))


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_functions(emulator, dtype):
    for name in FUNCTIONS:
        function = getattr(cmath, name)
        agrees(lambda a, _, function=function: (function(a),), samples(dtype))
    agrees(lambda a, b: (a**b, 2**a, a**0.5, a ** int(b.real), np.exp(a), cmath.sqrt(-4)), samples(dtype)[8:])


def test_division_neither_overflows_nor_vanishes(emulator):
    agrees(lambda a, b: (a / b, abs(a)), np.complex64([3e30 + 4e30j, 1e-30j, 2e-30, 1e30 - 2e30j]))


def test_a_sum_that_starts_as_a_real_number(device):
    @wg.kernel
    def transform(out, x, turn):
        k, total = wg.thread_id(), 0
        for n in range(len(x)):
            total += x[n] * cmath.exp(turn * (k * n % len(x)) / len(x))
        out[k] = total if k else 0.5

    x = samples(np.complex64)
    out = wg.empty_like(x)
    transform(out, wg.array(x), -2j * cmath.pi)
    np.testing.assert_allclose(out.numpy(), [0.5, *np.fft.fft(x)[1:]], atol=1e-4)


def test_arrays_on_the_device(device):
    z = samples(np.complex64)[8:]
    a = wg.array(z)
    a *= 1j
    assert (a.dtype, a.shape, wg.zeros(2, complex).dtype, a[3]) == (wg.complex64, z.shape, wg.complex128, z[3] * 1j)
    np.testing.assert_allclose((a * a.conj() / (a.real + 9) - 2).numpy(), abs(z) ** 2 / (9 - z.imag) - 2, atol=1e-5)
    np.testing.assert_allclose(abs(a).numpy(), abs(z), rtol=1e-6)
    np.testing.assert_allclose(a.sum().item(), z.sum() * 1j, rtol=1e-5)
    assert wg.array([1, 2j]).tolist() == [1, 2j]


def test_a_complex_number_is_never_stored_as_a_real_one():
    with pytest.raises(wg.CompileError, match="expected a number, not a complex number"):
        wg.compile("def k(a: f32[:]):\n    a[0] = 1j")


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_infinite_and_nan_operands_give_what_cmath_does(emulator, dtype):
    parts = [0.0, -0.0, 1.5, -3.5, cmath.inf, -cmath.inf, cmath.nan]
    z = np.array([complex(x, y) for x in parts for y in parts], dtype)
    for function in [*(getattr(cmath, name) for name in FUNCTIONS), lambda a: cmath.rect(a.real, a.imag)]:
        found = results(lambda a, _, function=function: (function(a),), z)[:, 0]
        for operand, ours in zip(z, found, strict=True):
            with contextlib.suppress(ValueError):  # Outside the function's domain.
                theirs = function(complex(operand))
                pairs = [ours.real, ours.imag], [theirs.real, theirs.imag]
                np.testing.assert_allclose(*pairs, 100 * np.finfo(dtype).eps, err_msg=f"{function} of {operand}")


def test_a_part_that_is_zero_stays_so_when_the_other_overflows(emulator):
    found = results(lambda a, _: (cmath.sinh(a), cmath.cosh(a), cmath.cos(a * 1j)), np.complex64([200]))
    assert found.tolist() == [[complex(cmath.inf, 0)] * 3]
