"""What `fast_math=True` calls in f32: the hardware's own approximations."""

import wave_gpu as wg


def exp_fast(x: wg.f32) -> wg.f32:
    return wg._fast_exp2(x * LOG2_E[SINGLE][0])


def exp2_fast(x: wg.f32) -> wg.f32:
    return wg._fast_exp2(x)


def log_fast(x: wg.f32) -> wg.f32:
    return wg._fast_log2(x) * LN_2[SINGLE][0]


def log2_fast(x: wg.f32) -> wg.f32:
    return wg._fast_log2(x)


def log10_fast(x: wg.f32) -> wg.f32:
    return wg._fast_log2(x) * LOG10_2[SINGLE][0]


def sin_fast(x: wg.f32) -> wg.f32:
    return wg._fast_sin(x)


def cos_fast(x: wg.f32) -> wg.f32:
    return wg._fast_cos(x)


def tan_fast(x: wg.f32) -> wg.f32:
    return wg._fast_div(wg._fast_sin(x), wg._fast_cos(x))


def tanh_fast(x: wg.f32) -> wg.f32:
    return wg._fast_tanh(x)


def pow_fast(x: wg.f32, y: wg.f32) -> wg.f32:
    return with_power_edges(wg._fast_exp2(y * wg._fast_log2(abs(x))), x, y, SINGLE)
