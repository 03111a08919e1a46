"""`index()`, and random numbers in `f64` and from generators."""

import numpy as np
import pytest

import wave_gpu as wg


@wg.kernel
def number(out):
    at, position = wg.index(), 0
    for k, extent in zip(at if out.ndim > 1 else (at,), out.shape, strict=True):
        position = position * extent + k
    out[at] = position


@pytest.mark.parametrize("shape", [(300,), (7, 45), (3, 70, 2), (2, 3, 4, 5), (3, 1, 2, 5, 2, 3), (70_000, 1), (0, 3)])
def test_any_rank(device, shape):
    out = np.zeros(shape, np.int32)
    number(out)
    assert np.array_equal(out.ravel(), np.arange(out.size))


def test_the_last_axis_runs_along_x(device):
    @wg.kernel
    def ids(out, unused):
        i, j, k = wg.index()
        out[i, j, k] = wg.vec3(wg.thread_id(2), wg.thread_id(1), wg.thread_id(0))

    out = wg.zeros((3, 4, 5), wg.vector(3, "i32"))
    ids(out, np.zeros(9), size=(2, 4, 3))
    expected = np.zeros((3, 4, 5, 3))
    expected[:2, :, :3] = np.moveaxis(np.indices((2, 4, 3)), 0, -1)
    assert np.array_equal(out, expected)


def test_the_size_decides_an_index_that_is_not_unpacked(device):
    @wg.kernel
    def mark(out):
        out[wg.index()] = 1

    for size, marked in ((1, 3), ((2, 2), 4), (None, 6), (1, 3)):
        out = np.zeros((2, 3), np.int32)
        mark(out, size=size)
        assert out.sum() == marked


def test_a_size_that_cannot_be_told(emulator):
    @wg.kernel
    def copy(a, b):
        i, j = wg.index()
        a[i, j] = b[0, 0]

    a = np.zeros((2, 3))
    with pytest.raises(ValueError, match=r"'a' has the shape \(2, 3\) and 'b' has \(3, 2\)"):
        copy(a, a.T.copy())
    with pytest.raises(ValueError, match="has a 2-d index, so its size cannot be 1-d"):
        copy(a, a.copy(), size=6)


def philox(seed, counter, stream):
    """Philox4x32-10, from its paper."""
    words, key = [counter % 2**32, counter >> 32, stream % 2**32, stream >> 32], [seed % 2**32, seed >> 32]
    for _ in range(10):
        (high0, low0), (high1, low1) = divmod(0xD2511F53 * words[0], 2**32), divmod(0xCD9E8D57 * words[2], 2**32)
        words = [high1 ^ words[1] ^ key[0], low1, high0 ^ words[3] ^ key[1], low0]
        key = [(key[0] + 0x9E3779B9) % 2**32, (key[1] + 0xBB67AE85) % 2**32]
    return words


def fraction(seed, counter, stream=0):
    high, low, _, _ = philox(seed, counter, stream)
    return ((high << 32 | low) >> 11) / 2**53


def test_a_generator_counts_its_draws(device):
    def skip(random, count):
        for _ in range(count):
            random.bits()

    @wg.kernel
    def draw(out, seed):
        i = wg.thread_id()
        random = wg.random.Generator(seed, i)
        skip(random, i)
        out[i] = random.uniform(), random.uniform(2, 4), random.integers(10, 20), wg.random.uniform64(seed, i)

    out = np.zeros((5, 4))
    draw(out, 2**40 + 3, size=5)
    for i, row in enumerate(out.tolist()):
        a, b, c = (fraction(2**40 + 3, i + k, i) for k in range(3))
        assert row == [a, 2 + 2 * b, 10 + int(10 * c), fraction(2**40 + 3, i)]


def test_normal_draws(emulator):
    @wg.kernel
    def draw(a, b):
        i = wg.thread_id()
        a[i], b[i] = wg.random.normal64(1, i), wg.random.Generator(1, i).normal(3, 2, wg.f32)

    a, b = np.zeros((2, 100_000))
    draw(a, b)
    for values in (a, (b - 3) / 2):
        assert np.allclose([values.mean(), values.std(), (values**4).mean() / 3], [0, 1, 1], atol=0.03)
    assert (a != np.float32(a)).mean() > 0.99
