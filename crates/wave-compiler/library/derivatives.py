"""The derivatives that stand in for those of the library's own code, which approximates, branches and works on bits.

`NAME_gradient` takes the arguments of the routine `NAME`, its result and the gradient of that. It gives a gradient for
each argument, or `None` where the result is flat.
"""

import math

import wave_gpu as wg


def exp_gradient(x, y, g):
    return (g * y,)


def exp2_gradient(x, y, g):
    return (g * y * math.log(2),)


def expm1_gradient(x, y, g):
    return (g * wg.exp(x),)


def log_gradient(x, y, g):
    return (g / x,)


def log2_gradient(x, y, g):
    return (g / x / math.log(2),)


def log10_gradient(x, y, g):
    return (g / x / math.log(10),)


def log1p_gradient(x, y, g):
    return (g / (1 + x),)


def sin_gradient(x, y, g):
    return (g * wg.cos(x),)


def cos_gradient(x, y, g):
    return (-g * wg.sin(x),)


def tan_gradient(x, y, g):
    return (g * (1 + y * y),)


def asin_gradient(x, y, g):
    return (g / wg.sqrt((1 - x) * (1 + x)),)


def acos_gradient(x, y, g):
    return (-g / wg.sqrt((1 - x) * (1 + x)),)


def atan_gradient(x, y, g):
    return (g / (1 + x * x),)


def sinh_gradient(x, y, g):
    return (g * wg.cosh(x),)


def cosh_gradient(x, y, g):
    return (g * wg.sinh(x),)


def tanh_gradient(x, y, g):
    return (g / wg.cosh(x) ** 2,)


def asinh_gradient(x, y, g):
    return (g / wg.hypot(x, 1),)


def acosh_gradient(x, y, g):
    return (g / wg.sqrt(x - 1) / wg.sqrt(x + 1),)


def atanh_gradient(x, y, g):
    return (g / ((1 - x) * (1 + x)),)


def erf_gradient(x, y, g):
    return (g * wg.exp(-x * x) * (2 / math.sqrt(math.pi)),)


def erfc_gradient(x, y, g):
    return (-g * wg.exp(-x * x) * (2 / math.sqrt(math.pi)),)


def cbrt_gradient(x, y, g):
    return (g / (3 * y * y),)


def gamma_gradient(x, y, g):
    return (g * y * digamma(x),)


def log_gamma_gradient(x, y, g):
    return (g * digamma(x),)


def round_to_odd_gradient(x, y, g):
    return (g,)


def stop_gradient_gradient(x, y, g):
    return (None,)


def frexp_gradient(x, y, g):
    return (wg.ldexp(g[0], -y[1]),)


def modf_gradient(x, y, g):
    return (g[0],)


def digamma(x):
    """Reflected to the right of 1/2, raised past 10, and then by its asymptotic series."""
    found = x.dtype(0)
    if x < 0.5:
        found, x = -math.pi / wg.tan(math.pi * (x - wg.rint(x))), 1 - x
    while x < 10:
        found, x = found - 1 / x, x + 1
    small, series = 1 / (x * x), 0
    for coefficient in (1 / 12, -691 / 32760, 1 / 132, -1 / 240, 1 / 252, -1 / 120, 1 / 12):
        series = (series + coefficient) * small
    return found + wg.log(x) - 0.5 / x - series


def pow_gradient(x, n, y, g):
    return g * n * x ** (n - 1) if n != 0 else 0, g * y * wg.log(x) if x != 0 else 0


def atan2_gradient(up, across, y, g):
    size = wg.hypot(up, across)
    return (g * (across / size) / size, -g * (up / size) / size) if size != 0 else (0, 0)


def hypot_gradient(a, b, y, g):
    return (g * (a / y), g * (b / y)) if y != 0 else (0, 0)


def fmod_gradient(a, b, y, g):
    return g, -g * wg.rint((a - y) / b)


def remainder_gradient(a, b, y, g):
    return fmod_gradient(a, b, y, g)


def float_modulo_gradient(a, b, y, g):
    return fmod_gradient(a, b, y, g)


def float_floor_divide_gradient(a, b, y, g):
    return None, None


def copysign_gradient(x, model, y, g):
    return g * wg.sign(x) * wg.sign(y), None


def next_after_gradient(x, toward, y, g):
    return g, None


def ldexp_gradient(x, n, y, g):
    return wg.ldexp(g, n), None


def length_gradient(a, y, g):
    return (a * (g / y if y != 0 else 0),)


def determinant_gradient(a, y, g):
    n = len(a)
    if n <= 3:
        return (cofactors(a) * g,)
    if n == 4:
        return (wg._tensor([[(-1) ** (i + j) * minor(a, i, j) for j in range(n)] for i in range(n)]) * g,)
    assert y != 0, "the determinant of a singular matrix above 4 by 4 is given no gradient: use `custom_gradient`"
    return (transpose(inverse(a)) * (g * y),)


def minor(a, row, column):
    kept = [[k for k in upto(len(a)) if k != left_out] for left_out in (row, column)]
    return determinant(wg._tensor([[a[i, j] for j in kept[1]] for i in kept[0]]))


def over_gap(turn, gap, values, is_used):
    """Where two values meet, their vectors can turn freely, and the gradient of those says too little."""
    least = largest_part(values) * (1e-10 if values.dtype == wg.f64 else 1e-4)
    assert abs(gap) > least or not is_used, (
        "the vectors of equal singular values or eigenvalues have no gradient: "
        "give what is made of them a derivative with `custom_gradient`, as the manual does for a rotation"
    )
    return turn / gap if is_used else 0


def rotation_svd_gradient(a, y, g):
    u, s, v = y
    left, right, middle = transpose(u) @ g[0], transpose(v) @ g[2], diag(g[1])
    for i, j in pairs(len(a)):
        of_left, of_right = left[i, j] - left[j, i], right[i, j] - right[j, i]
        is_used = left[i, j] != 0 or left[j, i] != 0 or right[i, j] != 0 or right[j, i] != 0
        together = over_gap(of_left + of_right, s[j] - s[i], s, is_used) / 2
        apart = over_gap(of_left - of_right, s[j] + s[i], s, is_used) / 2
        middle[i, j], middle[j, i] = together + apart, together - apart
    return (u @ middle @ transpose(v),)


def eigh_gradient(a, y, g):
    """The lower triangle was read for both."""
    values, vectors = y
    turns, middle, n = transpose(vectors) @ g[1], diag(g[0]), len(a)
    for i, j in pairs(n):
        is_used = turns[i, j] != 0 or turns[j, i] != 0
        middle[i, j] = middle[j, i] = over_gap(turns[i, j] - turns[j, i], values[j] - values[i], values, is_used) / 2
    whole = vectors @ middle @ transpose(vectors)
    return (wg._tensor([[whole[i, j] * (2 if j < i else 1) if j <= i else 0 for j in range(n)] for i in range(n)]),)


def through(model, slope, g):
    """The gradient of an argument of a holomorphic function, which is real if the argument is."""
    found = g * complex(slope.real, -slope.imag)
    return found if wg._is_complex(model) else found.real


def complex_exp_gradient(z, y, g):
    return (through(z, y, g),)


def complex_natural_log_gradient(z, y, g):
    return (through(z, 1 / z, g),)


def complex_sqrt_gradient(z, y, g):
    return (through(z, 0.5 / y, g),)


def complex_asin_gradient(z, y, g):
    return (through(z, 1 / (wg.sqrt(complex(1 - z.real, -z.imag)) * wg.sqrt(z + 1)), g),)


def complex_acos_gradient(z, y, g):
    return (through(z, -1 / (wg.sqrt(complex(1 - z.real, -z.imag)) * wg.sqrt(z + 1)), g),)


def complex_acosh_gradient(z, y, g):
    return (through(z, 1 / (wg.sqrt(z - 1) * wg.sqrt(z + 1)), g),)


def complex_atanh_gradient(z, y, g):
    return (through(z, 1 / ((1 - z) * (1 + z)), g),)


def complex_pow_gradient(z, n, y, g):
    of_base = n * complex(z) ** (n - 1) if n != 0 else complex(0)
    return through(z, of_base, g), through(n, y * wg.log(complex(z)) if z != 0 else complex(0), g)
