"""`wg.random` against a plain Philox4x32-10, which is itself checked against the published answers."""

import numpy as np
import pytest
import scipy.stats

import wave_gpu as wg

WORD = 2**32


def philox(counter, key):
    a, b, c, d = counter
    for step in range(10):
        (high_a, low_a), (high_c, low_c) = divmod(a * 0xD2511F53, WORD), divmod(c * 0xCD9E8D57, WORD)
        key_low, key_high = (key[0] + step * 0x9E3779B9) % WORD, (key[1] + step * 0xBB67AE85) % WORD
        a, b, c, d = high_c ^ b ^ key_low, low_c, high_a ^ d ^ key_high, low_a
    return a, b, c, d


# The known answers published with Random123, by D. E. Shaw Research.
@pytest.mark.parametrize(
    ("counter", "key", "answer"),
    [
        ((0, 0, 0, 0), (0, 0), (0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8)),
        ((WORD - 1,) * 4, (WORD - 1,) * 2, (0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD)),
        (
            (0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344),
            (0xA4093822, 0x299F31D0),
            (0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1),
        ),
    ],
)
def test_the_reference_gives_the_published_answers(counter, key, answer):
    assert philox(counter, key) == answer


@wg.kernel
def sample(seeds, counters, bits, uniform, normal):
    i = wg.thread_id()
    bits[i] = wg.random.bits(seeds[i], counters[i])
    uniform[i] = wg.random.uniform(seeds[i], counters[i])
    normal[i] = wg.random.normal(seeds[i], counters[i])


def draw(seeds, counters):
    results = [np.empty(len(seeds), dtype) for dtype in (np.uint32, np.float32, np.float32)]
    sample(seeds, counters, *results)
    return results


def test_draws_follow_philox(device):
    seeds, counters = np.random.default_rng(0).integers(0, 2**64, (2, 1000), np.uint64)
    seeds[:2] = counters[:2] = 0, 2**64 - 1
    pairs = zip(seeds.tolist(), counters.tolist(), strict=True)
    words = np.array([philox((n % WORD, n // WORD, 0, 0), (seed % WORD, seed // WORD)) for seed, n in pairs]).T
    bits, uniform, normal = draw(seeds, counters)
    assert bits[0] == 0x6627E8D5
    np.testing.assert_array_equal(bits, words[0])
    np.testing.assert_array_equal(uniform, (words[0] >> 8) / 2**24)
    turns = words[3] % 4 + words[3].astype(np.int32) / WORD
    expected = np.sqrt(-2 * np.log((words[2] + 0.5) / WORD)) * np.sin(turns * np.pi / 2)
    np.testing.assert_allclose(normal, expected, atol=1e-5)


def test_consecutive_counters_have_the_right_distributions(device):
    count = 200_000
    _, uniform, normal = draw(np.full(count, 7, np.uint64), np.arange(count, dtype=np.uint64))
    assert scipy.stats.kstest(uniform, "uniform").pvalue > 0.001
    assert scipy.stats.kstest(normal, "norm").pvalue > 0.001
    for first, second in ((uniform, abs(normal)), (uniform[1:], uniform[:-1]), (normal[1:], normal[:-1])):
        assert scipy.stats.pearsonr(first, second).pvalue > 0.001
