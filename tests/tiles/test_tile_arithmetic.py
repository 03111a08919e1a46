"""Each operation on elements, against NumPy."""

import math
import operator

import numpy as np
import pytest
from scipy import special
from tile_support import Column, M, Matrix, N, Row, close, instructions, normal, run

import wave_gpu as wg
import wave_gpu.lang as wl

F = wl.sym.F


def each(functions, *arrays, result=np.float32):
    """A row for each function of the arrays. They share a kernel, which spares the slow compilers."""
    a, b = arrays[0], arrays[-1]

    @wl.wave
    def kernel(a: wl.Memory[N, a.dtype], b: wl.Memory[N, b.dtype], out: wl.Memory[F, N, result]):
        for row, function in enumerate(functions):
            wl.write(function(*[wl.read(a), wl.read(b)][: len(arrays)]), out, at={F: row})

    return run(kernel, a, b, shape=(len(functions), len(a)), dtype=result)


def test_functions_of_one_float(device):
    references = {
        **{name: getattr(np, name) for name in "abs sign exp exp2 expm1 log log2 log10 log1p sqrt cbrt".split()},
        **{name: getattr(np, name) for name in "reciprocal sin cos tan sinh cosh tanh floor ceil trunc".split()},
        **{f"a{name}": getattr(np, f"arc{name}") for name in "sin cos tan sinh cosh tanh".split()},
        **{name: getattr(np, name) for name in ["isnan", "isinf", "isfinite"]},
        "rsqrt": lambda x: x**-0.5,
        "tanh_approx": np.tanh,
        "erf": special.erf,
        "erfc": special.erfc,
        "sigmoid": special.expit,
        "softsign": lambda x: x / (1 + abs(x)),
        "roundeven": np.rint,
        "round": lambda x: np.copysign(np.floor(abs(x) + 0.5), x),
    }
    x = np.array([*normal(30), -2.5, -1.5, -0.5, 0.5, 1.5, 2.5, 0.49999997, 0, np.inf, np.nan], np.float32)
    results = each([getattr(wl, name) for name in references], x)
    for (name, reference), result in zip(references.items(), results, strict=True):
        with np.errstate(all="ignore"):
            np.testing.assert_allclose(result, reference(x.astype(np.float64)), rtol=1e-6, err_msg=name)


def test_functions_of_two_floats(device):
    references = {
        **{each: each for each in (operator.add, operator.sub, operator.mul, operator.truediv, operator.floordiv)},
        **{getattr(wl, name): getattr(operator, name) for name in "eq ne lt le gt ge".split()},
        **{getattr(wl, name): getattr(np, name) for name in "maximum minimum fmax fmin hypot copysign".split()},
        operator.mod: np.mod,
        operator.pow: np.power,
        wl.powf: np.power,
        wl.remf: np.fmod,
        wl.atan2: np.arctan2,
        lambda a, b: wl.fma(a, b, 3): lambda a, b: a * b + 3,
        lambda a, b: wl.clip(-a, -0.5, 0.25): lambda a, b: np.clip(-a, -0.5, 0.25),
        lambda a, b: (1 - a) / 2 + 2**b: lambda a, b: (1 - a) / 2 + 2**b,
        lambda a, b: wl.select((a > 0) & ~(b > 0) | (a == b), a, 7): lambda a, b: np.where(
            (a > 0) & ~(b > 0) | (a == b), a, 7
        ),
    }
    a, b = normal(40), normal(40, seed=1)
    a[0], b[1] = b[0], np.nan
    for reference, result in zip(references.values(), each(list(references), a, b), strict=True):
        with np.errstate(all="ignore"):
            np.testing.assert_allclose(result, reference(a.astype(np.float64), b.astype(np.float64)), 1e-6, 1e-6)


@pytest.mark.parametrize("dtype", [np.int8, np.int32, np.uint32, np.int64])
def test_integers(device, dtype):
    same = [operator.add, operator.sub, operator.mul, operator.floordiv, operator.and_, operator.or_, operator.xor]
    same += [operator.lt, operator.ge, operator.eq, lambda a, b: ~a - -b, lambda a, b: (a << 2) + (abs(b) >> 1)]
    same += [lambda a, b: a // 4 + a // 7 + 100 // b]
    references = {
        **{each: each for each in same},
        operator.mod: np.mod,
        lambda a, b: a % 4: lambda a, b: np.mod(a, 4),
        wl.maximum: np.maximum,
        wl.minimum: np.minimum,
        wl.cdiv: lambda a, b: -(-a.astype(np.int64) // b),
        lambda a, b: wl.select(a < b, a, 5): lambda a, b: np.where(a < b, a, 5),
    }
    random = np.random.default_rng(0)
    a, b = random.integers(-100, 100, 70).astype(dtype), random.choice([-9, -4, -1, 1, 2, 7], 70).astype(dtype)
    expected = [reference(a, b).astype(dtype) for reference in references.values()]
    np.testing.assert_array_equal(each(list(references), a, b, result=dtype), expected)


def test_the_checker_sees_a_zero_divisor_but_not_padding():
    a = np.array([7, 8, 9], np.int32)
    with wg.device("emulator", check=True):
        assert each([operator.floordiv, wl.cdiv], a, a - 5, result=np.int32).tolist() == [[3, 2, 2], [4, 3, 3]]
        with pytest.raises(wg.KernelError, match="division by zero"):
            each([operator.mod], a, a - 8)


def test_index_expressions_floor(device):
    expressions = [lambda n: n % 7, lambda n: n % 8, lambda n: n // -3, lambda n: n % -3, lambda n: (n % 2 == 0) + N]
    x = np.arange(-20, 21, dtype=np.int32)
    results = each([lambda x, fn=fn: wl.apply_expr(x, fn) for fn in expressions], x, result=np.int32)
    np.testing.assert_array_equal(results, [x % 7, x % 8, x // -3, x % -3, (x % 2 == 0) + 41])


def test_a_long_hash_of_positions_wraps(device):
    def mix(x):
        for _ in range(40):
            x = (x * 1000003 + x) ^ (x // 7)
        return x

    [result] = each([lambda _: mix(wl.self_index(N, wl.i32))], normal(9), result=np.int32)
    np.testing.assert_array_equal(result, mix(np.arange(9, dtype=np.int32)))


def test_casts(device):
    x = np.array([1.00390625, -2.7, 300.5, 1e10, 0, 1.0009765], np.float32)
    casts = [lambda x, dtype=dtype: wl.cast(x, dtype) for dtype in (wl.f16, wl.bf16, wl.i8, wl.u8, wl.i1)]
    half, brain, signed, unsigned, truth, bits = each([*casts, lambda x: wl.bitcast(x, wl.u32) >> 23], x)
    with np.errstate(over="ignore"):
        np.testing.assert_array_equal(half, x.astype(np.float16))
    assert brain.tolist() == [1, -2.703125, 300, 9999220736, 0, 1]
    assert signed.tolist() == [1, -2, 127, 127, 0, 1]
    assert unsigned.tolist() == [1, 0, 255, 255, 0, 1]
    assert truth.tolist() == [1, 1, 1, 1, 0, 1]
    np.testing.assert_array_equal(bits, x.view(np.uint32) >> 23)


def test_a_type_is_a_cast_of_tiles_and_symbols(device):
    x = np.array([1.00048828125, -2.7, 300.5, 0, 7], np.float32)
    functions = [wl.f16, wl.i32, wl.i1, lambda x: x / wl.f32(N), lambda x: x * wl.f16(0.5)]
    expected = [x.astype(np.float16), np.trunc(x), x != 0, x / np.float32(5), x / 2]
    np.testing.assert_array_equal(each(functions, x), expected)


def test_types_follow_the_kernel_language():
    seen = []

    @wl.wave
    def kernel(h: wl.f16, b: wl.bf16, i: wl.i32, u: wl.u8, x: float):
        tiles = [h * 0.5, h + b, h * x, i / i, i * 0.5, u + 1, u + 256, h < 1, wl.select(h < 1, h, 0.0), 1.0 / N]
        seen.extend(str(tile.dtype) for tile in tiles)

    kernel.compile()
    assert seen == "f16 f32 f16 f32 f32 i32 i32 bool f16 f32".split()


def test_a_product_that_only_a_sum_uses_is_fused(device):
    def twice(a, b):
        product = a * a
        return (product - b) + 0 * product

    a = np.array([1 + 2**-12], np.float32)
    results = each([lambda a, b: a * a - b, lambda a, b: b - a * a, twice], a, a * a)
    assert results.ravel().tolist() == [2**-24, -(2**-24), 0]


def gelu(x):
    return 0.5 * x * (1 + math.erf(x / math.sqrt(2)))


def halvings(x, limit):
    count = 0
    while abs(x) > limit:
        x, count = x / 2, count + 1
    return count


def test_elementwise_takes_any_function_of_the_kernel_language(device):
    x = 10 * normal(50)
    functions = [
        lambda x: wl.elementwise(gelu, x),
        lambda x: wl.elementwise(halvings, x, 0.25),
        lambda x: wl.elementwise("lambda a, b: a if a > b else -b", x, 1.0),
        lambda x: wl.elementwise("def cube(a):\n    return a * a * a\ndef f(a):\n    return cube(a) + 1", x),
        lambda x: wl.elementwise("lambda a: wg.f32(2)", x) / 4,
    ]
    expected = [[gelu(v), halvings(v, 0.25), v if v > 1 else -1, v**3 + 1, 0.5] for v in x.tolist()]
    close(each(functions, x).T, expected)


def test_operands_meet_by_name(device):
    @wl.wave
    def kernel(column: Column, row: Row, x: Matrix, out: wl.Memory[N, M, wl.f32]):
        outer = wl.read(column) * wl.broadcast(wl.read(row), [N, M])
        wl.write(wl.permute(outer + wl.read(x), [M, N]) + wl.self_index(M, wl.i64) * 100 + wl.self_index(N), out)

    column, row, x = normal(19), normal(35), normal(19, 35)
    expected = np.outer(column, row) + x + 100 * np.arange(19)[:, None] + np.arange(35)
    close(run(kernel, column, row, x, shape=(35, 19)), expected.T)


def test_scalars(device):
    @wl.wave
    def kernel(scale: wl.f32, count: wl.SymbolBind[wl.i32], flag: bool, out: Row):
        filled = wl.Register[N, wl.f32](scale) + wl.scalar(2, wl.f32) * wl.sym.count + np.float32(0.5)
        wl.write(wl.select(flag, filled, -filled), out)

    assert run(kernel, 1.5, 3, True, shape=(3,)).tolist() == [8, 8, 8]
    assert run(kernel, 1.5, -1, False, shape=(2,)).tolist() == [0, 0]


def test_symbols_among_floats_do_not_floor(device):
    functions = [lambda x: x * (1 / N), lambda x: x + N / 8 * 2, lambda x: x * N**-0.5, lambda x: x * N**2]
    functions += [lambda x: x + wl.floor(N / 3), lambda x: x + wl.ceil(N / 3), lambda x: x / wl.sqrt(N)]
    close(each(functions, np.ones(4, np.float32))[:, 0], [0.25, 2, 0.5, 16, 2, 3, 0.5])


def test_fast_math(device):
    @wl.wave
    def kernel(x: Row, y: Row):
        wl.write(wl.exp2(wl.read(x)), y)

    fast = kernel.compile(use_fast_math=True)
    assert instructions(fast, "fast_exp2") and not instructions(kernel.compile(), "fast_exp2")
    close(run(fast, normal(9), shape=(9,)), np.exp2(normal(9)), 1e-3)


def test_bfloat16(device):
    @wl.wave
    def kernel(x: wl.Memory[N, wl.bf16]):
        wl.write(wl.elementwise(lambda a: a * a, wl.read(x)) + wl.Register[N, wl.bf16](1.5), x)

    x = wg.array([1, 2, -3], wg.bf16)
    kernel(x)
    assert x.to_list() == [2.5, 5.5, 10.5]


def test_symbols_compute_as_python_does(emulator):
    three = wl.Memory[3, wl.f32].dims[0]
    cases = [
        (lambda: wl.minimum(1 / N, 1), 1 / 9),
        (lambda: wl.maximum(N / 2, 1), 4.5),
        (lambda: abs(-N / 2), 4.5),
        (lambda: N / 2 > 4, True),
        (lambda: ~(N / 2 == 4) & (N > 0), True),
        (lambda: wl.select(N / 2 <= 4, 1, 2), 2),
        (lambda: N == 9.0, True),
        (lambda: 1 / three, 1 / 3),
        (lambda: sum(range(three)), 3),
        (lambda: wl.ceil(N / 2 / 2), 3),
        (lambda: wl.floor(N / 2 + N / 6), 6),
        (lambda: wl.ceil(N / 4 * 3), 7),
        (lambda: (N >> 1) + (1 << N), 516),
        (lambda: 2.0**N * (N * np.float32(0.5)), 2304),
    ]

    @wl.wave
    def kernel(x: Row, out: wl.Memory[F, wl.f32]):
        for position, (compute, _) in enumerate(cases):
            wl.write(compute(), out, at=[position])

    close(run(kernel, normal(9), shape=(len(cases),)), [expected for _, expected in cases])
