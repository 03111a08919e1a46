"""The names by which the compiler calls the maths routines: one for each precision."""

import wave_gpu as wg


def exp_f32(x: wg.f32) -> wg.f32:
    return natural_exp(x, SINGLE)


def exp_f64(x: wg.f64) -> wg.f64:
    return natural_exp(x, DOUBLE)


def exp2_f32(x: wg.f32) -> wg.f32:
    return binary_exp(x, SINGLE)


def exp2_f64(x: wg.f64) -> wg.f64:
    return binary_exp(x, DOUBLE)


def expm1_f32(x: wg.f32) -> wg.f32:
    return exp_minus_one(x, SINGLE)


def expm1_f64(x: wg.f64) -> wg.f64:
    return exp_minus_one(x, DOUBLE)


def log_f32(x: wg.f32) -> wg.f32:
    return natural_log(x, SINGLE)


def log_f64(x: wg.f64) -> wg.f64:
    return natural_log(x, DOUBLE)


def log2_f32(x: wg.f32) -> wg.f32:
    return binary_log(x, SINGLE)


def log2_f64(x: wg.f64) -> wg.f64:
    return binary_log(x, DOUBLE)


def log10_f32(x: wg.f32) -> wg.f32:
    return decimal_log(x, SINGLE)


def log10_f64(x: wg.f64) -> wg.f64:
    return decimal_log(x, DOUBLE)


def log1p_f32(x: wg.f32) -> wg.f32:
    return log_of_one_plus(x, SINGLE)


def log1p_f64(x: wg.f64) -> wg.f64:
    return log_of_one_plus(x, DOUBLE)


def sin_f32(x: wg.f32) -> wg.f32:
    return sine(x, SINGLE)


def sin_f64(x: wg.f64) -> wg.f64:
    return sine(x, DOUBLE)


def cos_f32(x: wg.f32) -> wg.f32:
    return cosine(x, SINGLE)


def cos_f64(x: wg.f64) -> wg.f64:
    return cosine(x, DOUBLE)


def tan_f32(x: wg.f32) -> wg.f32:
    return tangent(x, SINGLE)


def tan_f64(x: wg.f64) -> wg.f64:
    return tangent(x, DOUBLE)


def asin_f32(x: wg.f32) -> wg.f32:
    return inverse_sine(x, SINGLE)


def asin_f64(x: wg.f64) -> wg.f64:
    return inverse_sine(x, DOUBLE)


def acos_f32(x: wg.f32) -> wg.f32:
    return inverse_cosine(x, SINGLE)


def acos_f64(x: wg.f64) -> wg.f64:
    return inverse_cosine(x, DOUBLE)


def atan_f32(x: wg.f32) -> wg.f32:
    return inverse_tangent(x, SINGLE)


def atan_f64(x: wg.f64) -> wg.f64:
    return inverse_tangent(x, DOUBLE)


def atan2_f32(y: wg.f32, x: wg.f32) -> wg.f32:
    return angle_of_point(y, x, SINGLE)


def atan2_f64(y: wg.f64, x: wg.f64) -> wg.f64:
    return angle_of_point(y, x, DOUBLE)


def sinh_f32(x: wg.f32) -> wg.f32:
    return hyperbolic_sine(x, SINGLE)


def sinh_f64(x: wg.f64) -> wg.f64:
    return hyperbolic_sine(x, DOUBLE)


def cosh_f32(x: wg.f32) -> wg.f32:
    return hyperbolic_cosine(x, SINGLE)


def cosh_f64(x: wg.f64) -> wg.f64:
    return hyperbolic_cosine(x, DOUBLE)


def tanh_f32(x: wg.f32) -> wg.f32:
    return hyperbolic_tangent(x, SINGLE)


def tanh_f64(x: wg.f64) -> wg.f64:
    return hyperbolic_tangent(x, DOUBLE)


def asinh_f32(x: wg.f32) -> wg.f32:
    return inverse_sinh(x, SINGLE)


def asinh_f64(x: wg.f64) -> wg.f64:
    return inverse_sinh(x, DOUBLE)


def acosh_f32(x: wg.f32) -> wg.f32:
    return inverse_cosh(x, SINGLE)


def acosh_f64(x: wg.f64) -> wg.f64:
    return inverse_cosh(x, DOUBLE)


def atanh_f32(x: wg.f32) -> wg.f32:
    return inverse_tanh(x, SINGLE)


def atanh_f64(x: wg.f64) -> wg.f64:
    return inverse_tanh(x, DOUBLE)


def erf_f32(x: wg.f32) -> wg.f32:
    return error_function(x, SINGLE)


def erf_f64(x: wg.f64) -> wg.f64:
    return error_function(x, DOUBLE)


def erfc_f32(x: wg.f32) -> wg.f32:
    return complementary_error_function(x, SINGLE)


def erfc_f64(x: wg.f64) -> wg.f64:
    return complementary_error_function(x, DOUBLE)


def pow_f32(x: wg.f32, y: wg.f32) -> wg.f32:
    return real_power(x, y, SINGLE)


def pow_f64(x: wg.f64, y: wg.f64) -> wg.f64:
    return real_power(x, y, DOUBLE)


def hypot_f32(x: wg.f32, y: wg.f32) -> wg.f32:
    return hypotenuse(x, y, SINGLE)


def hypot_f64(x: wg.f64, y: wg.f64) -> wg.f64:
    return hypotenuse(x, y, DOUBLE)


def cbrt_f32(x: wg.f32) -> wg.f32:
    return cube_root(x, SINGLE)


def cbrt_f64(x: wg.f64) -> wg.f64:
    return cube_root(x, DOUBLE)


def fmod_f32(x: wg.f32, y: wg.f32) -> wg.f32:
    return truncated_remainder(x, y, SINGLE)


def fmod_f64(x: wg.f64, y: wg.f64) -> wg.f64:
    return truncated_remainder(x, y, DOUBLE)


def ldexp_f32(x: wg.f32, n) -> wg.f32:
    return join_float(x, n, SINGLE)


def ldexp_f64(x: wg.f64, n) -> wg.f64:
    return join_float(x, n, DOUBLE)


def frexp_f32(x: wg.f32):
    return split_float(x, SINGLE)


def frexp_f64(x: wg.f64):
    return split_float(x, DOUBLE)
