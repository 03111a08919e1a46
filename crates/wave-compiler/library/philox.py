"""Counter-based random numbers: Philox4x32-10, by Salmon, Moraes, Dror and Shaw (2011)."""

import wave_gpu as wg

PHILOX_MULTIPLIERS = (0xD2511F53, 0xCD9E8D57)
PHILOX_KEY_STEPS = (0x9E3779B9, 0xBB67AE85)


def philox(seed, counter, stream):
    """The four words for a key and the halves of a 128-bit counter."""
    key_low, key_high = wg.u32(seed), wg.u32(seed >> 32)
    a, b, c, d = wg.u32(counter), wg.u32(counter >> 32), wg.u32(stream), wg.u32(stream >> 32)
    first, second = wg.u32(PHILOX_MULTIPLIERS[0]), wg.u32(PHILOX_MULTIPLIERS[1])
    for _ in range(10):
        a, b, c, d = wg.mul_hi(c, second) ^ b ^ key_low, c * second, wg.mul_hi(a, first) ^ d ^ key_high, a * first
        key_low += PHILOX_KEY_STEPS[0]
        key_high += PHILOX_KEY_STEPS[1]
    return a, b, c, d


def random_bits(seed: wg.u64, counter: wg.u64, stream: wg.u64 = 0) -> wg.u32:
    return philox(seed, counter, stream)[0]


def random_uniform(seed: wg.u64, counter: wg.u64, stream: wg.u64 = 0) -> wg.f32:
    return wg.f32(random_bits(seed, counter, stream) >> 8) * 2.0**-24


def random_normal(seed: wg.u64, counter: wg.u64, stream: wg.u64 = 0) -> wg.f32:
    """Box and Muller's transform, of two words that `random_uniform` does not use."""
    _, _, distance, direction = philox(seed, counter, stream)
    radius = wg.sqrt(-2.0 * natural_log(wg.fma(wg.f32(distance), 2.0**-32, 2.0**-33), SINGLE))
    angle = wg.f32(wg.i32(direction)) * (HALF_PI[SINGLE][0] * 2.0**-32)
    return radius * sine_in_quadrant(direction, angle, SINGLE)


def random_words(seed: wg.u64, counter: wg.u64, stream: wg.u64 = 0) -> wg.u64:
    high, low, _, _ = philox(seed, counter, stream)
    return wg.u64(high) << 32 | wg.u64(low)


def random_uniform_f64(seed: wg.u64, counter: wg.u64, stream: wg.u64 = 0) -> wg.f64:
    """Its first 24 bits are those of `random_uniform`."""
    return wg.f64(random_words(seed, counter, stream) >> 11) * 2.0**-53


def random_normal_f64(seed: wg.u64, counter: wg.u64, stream: wg.u64 = 0) -> wg.f64:
    a, b, c, d = philox(seed, counter, stream)
    distance = wg.f64(((wg.u64(c) << 32 | wg.u64(d)) >> 11) + 1) * 2.0**-53
    turns = wg.f64((wg.u64(a) << 32 | wg.u64(b)) >> 11) * 2.0**-53
    return wg.sqrt(-2.0 * wg.log(distance)) * wg.cos(wg.tau * turns)
