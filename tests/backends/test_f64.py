"""Every `f64` instruction beside the host's own. A device without that type does them in integers."""

import itertools
import math
import os

import numpy as np
import pytest
from test_rounding import any_bits, near_ties

import wave_gpu as wg
from wave_gpu import ops

ROUNDS = int(os.environ.get("WAVE_F64_ROUNDS", "1"))
INTEGERS = [np.int32, np.uint32, np.int64, np.uint64]
DOUBLE, SINGLE = np.finfo(np.float64), np.finfo(np.float32)
# A thread takes a run of elements, since the stand-ins start threads slowly.
THREADS = 4096

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def edges():
    limits = [getattr(info, name) for info in (DOUBLE, SINGLE) for name in ("smallest_subnormal", "tiny", "eps", "max")]
    powers = [2.0**n for n in (-538, -150, -1, 0, 1, 31, 32, 52, 53, 63, 64, 128, 512, 1023)]
    centres = np.array([0, 1.5, 2.5, 3, 2.0**128 - 2.0**103, *limits, *powers], np.float64)
    nans = np.uint64([0x7FF0_0000_0000_0001, 0x7FF8 << 48, 2**63 - 1]).view(np.float64)
    values = np.concatenate([centres, np.nextafter(centres, 0), np.nextafter(centres, np.inf), nans])
    return np.concatenate([values, -values])


def scaled(seed, exponents):
    return np.ldexp(np.frexp(any_bits(np.float64, seed))[0], exponents)


def pairs():
    """Edges with edges; then unrelated numbers, neighbours, and those whose product or quotient is at either end."""
    yield [grid.ravel() for grid in np.meshgrid(edges(), edges())]
    yield near_ties(np.float64)
    for seed in range(0, 2 * ROUNDS, 2):
        a, rng = any_bits(np.float64, seed), np.random.default_rng(seed)
        own, near = np.frexp(a)[1], rng.integers(-60, 61, len(a))
        end = near + rng.choice([-1040, 1024], len(a))
        close = -(a.view(np.int64) + (near << rng.integers(0, 50, len(a)))).view(np.float64)
        choices = [
            any_bits(np.float64, seed + 1),
            close,
            *(scaled(seed + 1, n) for n in (own + near, end - own, own - end)),
        ]
        yield a, np.choose(rng.integers(0, len(choices), len(a)), choices)


def check(device, kernel, operands, expected):
    """`expected` has an array for each of the kernel's outputs, by name."""
    operands, outputs = [np.ascontiguousarray(each) for each in operands], [np.empty_like(x) for x in expected.values()]
    kernel(*operands, *outputs, size=THREADS)
    for (name, wanted), actual in zip(expected.items(), outputs, strict=True):
        bits = f"u{actual.itemsize}"
        wrong = (actual.view(bits) != wanted.view(bits)) & ~(np.isnan(actual) & np.isnan(wanted))
        if device.flushes_subnormals and "f64" in device.capabilities:
            for values in (each for each in (*operands, wanted) if each.dtype.kind == "f"):
                wrong &= (values == 0) | ~(abs(values) <= np.finfo(values.dtype).tiny)
        cases = [(*(each[i] for each in operands), actual[i], wanted[i]) for i in np.flatnonzero(wrong)[:5]]
        assert not cases, f"{wrong.sum()} differ in {name}; (operands, actual, expected): {cases}"


def test_two_operands(device):
    @wg.kernel
    def binary(x, y, total, difference, product, quotient, least, greatest, relations):
        for i in range(wg.thread_id(), len(x), THREADS):
            a, b = x[i], y[i]
            total[i], difference[i], product[i], quotient[i] = a + b, a - b, a * b, a / b
            least[i], greatest[i] = np.fmin(a, b), np.fmax(a, b)
            relations[i] = (a == b) + 2 * (a != b) + 4 * (a < b) + 8 * (a <= b) + 16 * (a > b) + 32 * (a >= b)

    for a, b in pairs():
        # NumPy may give either zero, and does not skip a signalling NaN.
        least = np.where((a < b) | np.isnan(b) | (a == b) & np.signbit(a), a, b)
        greatest = np.where((a > b) | np.isnan(b) | (a == b) & np.signbit(b), a, b)
        relations = np.packbits([a == b, a != b, a < b, a <= b, a > b, a >= b], axis=0, bitorder="little")[0]
        expected = {"+": a + b, "-": a - b, "*": a * b, "/": a / b, "min": least, "max": greatest, "<": relations}
        check(device, binary, [a, b], expected)


def test_fma(device):
    @wg.kernel
    def fuse(a, b, c, out):
        for i in range(wg.thread_id(), len(a), THREADS):
            out[i] = wg.fma(a[i], b[i], c[i])

    def triples():
        few = np.float64(
            [0, DOUBLE.smallest_subnormal, DOUBLE.tiny, 0.5, 1, 1 + DOUBLE.eps, DOUBLE.max, np.inf, np.nan]
        )
        yield np.array(list(itertools.product([*few, *-few], repeat=3))).T.copy()
        for seed, (a, b) in enumerate(pairs()):
            rng, others = np.random.default_rng(seed), any_bits(np.float64, seed)[: len(a)]
            near = np.ldexp(np.frexp(others)[0], np.frexp(a * b)[1] + rng.integers(-120, 121, len(a)))
            yield a, b, np.choose(rng.integers(0, 4, len(a)), [others, near, -(a * b), rng.choice(edges(), len(a))])

    for a, b, c in triples():
        # NumPy has no fma, and the emulator's is the host's.
        with wg.device("emulator"):
            fuse(a, b, c, expected := np.empty_like(a), size=THREADS)
        check(device, fuse, [a, b, c], {"fma": expected})


def singly():
    yield edges()
    for seed in range(ROUNDS):
        a, rng = any_bits(np.float64, seed), np.random.default_rng(seed)
        single = any_bits(np.float32, seed)
        ties = (single.astype(np.float64) + np.nextafter(single, np.float32(np.inf))) / 2
        choices = [a, a * a, scaled(seed, rng.integers(-3, 68, len(a))), ties, np.nextafter(ties, a)]
        yield np.choose(rng.integers(0, len(choices), len(a)), choices)


def saturated(x, dtype):
    info = np.iinfo(dtype)
    inside = np.where((x > info.min) & (x < info.max + 1.0), x, 0).astype(dtype)
    return np.select([x >= info.max + 1.0, x <= info.min], [dtype(info.max), dtype(info.min)], inside)


def test_one_operand(device):
    @wg.kernel
    def unary(x, root, negated, size, floor, ceil, nearest, trunc, single, i32, u32, i64, u64):
        for i in range(wg.thread_id(), len(x), THREADS):
            a = x[i]
            root[i], negated[i], size[i], single[i] = math.sqrt(a), -a, abs(a), wg.f32(a)
            floor[i], ceil[i], nearest[i], trunc[i] = np.floor(a), np.ceil(a), np.rint(a), np.trunc(a)
            i32[i], u32[i], i64[i], u64[i] = wg.i32(a), wg.u32(a), wg.i64(a), wg.u64(a)

    for x in singly():
        functions = [np.sqrt, np.negative, np.abs, np.floor, np.ceil, np.rint, np.trunc, np.float32]
        expected = {each.__name__: each(x) for each in functions}
        check(device, unary, [x], expected | {each.__name__: saturated(x, each) for each in INTEGERS})


def test_conversions_to_f64(device):
    @wg.kernel
    def widen(single, i32, u32, i64, u64, a, b, c, d, e):
        for i in range(wg.thread_id(), len(a), THREADS):
            a[i], b[i], c[i], d[i], e[i] = single[i], i32[i], u32[i], i64[i], u64[i]

    for seed in range(ROUNDS):
        single, rng = any_bits(np.float32, seed), np.random.default_rng(seed)
        single[: len(edges())] = edges()
        # Runs of ones and zeros in the fraction put ties at every place.
        whole = any_bits(np.float64, seed).view(np.int64) >> np.maximum(rng.integers(-40, 64, len(single)), 0)
        whole[:7] = [0, -1, 2**31, 2**53 + 1, 2**63 - 1, -(2**63), -(2**63) + 1025]
        operands = [single, *(whole.astype(each) for each in INTEGERS)]
        check(device, widen, operands, {each.dtype.name: each.astype(np.float64) for each in operands})


def test_a_long_run_of_arithmetic(device):
    """Through Vulkan it becomes tables, with more values than one of them has room for."""

    def mix(a, b):
        # A product has a statement of its own, or it would be fused.
        for step in range(90):
            first, second = a * (1 + step / 997), b * (step / 991 - 0.1)
            a, b = first - second + 1 / (step + 3), -b - (a - step / 7)
        return a, b

    @wg.kernel(opt_level=3)
    def twice(x, y, p, q):
        i = wg.thread_id()
        p[i], q[i] = mix(x[i], y[i])

    x, y = np.random.default_rng(0).normal(size=(2, THREADS))
    check(device, twice, [x, y], dict(zip("pq", mix(x, y), strict=True)))


def test_a_product_of_tiles(device):
    # Every sum is exact in any order, and most need more digits than f32 has.
    a, b = (np.random.default_rng(0).integers(-(2**20), 2**20, shape) for shape in ((40, 2100), (2100, 50)))
    product = ops.matmul(wg.array(a / 8), wg.array(b / 4))
    np.testing.assert_array_equal(product.numpy(), a @ b / 32)


def test_arguments_tables_shared_memory_and_prints(device, capfd):
    table = np.float64([0.1, -1e300, 1e-300, math.pi])

    @wg.kernel
    def mirror(out, scale):
        i, shared = wg.thread_id(), wg.shared(4, wg.f64)
        shared[i] = table[i] * scale
        wg.barrier()
        out[i] = shared[3 - i]
        if i == 0:
            print(out[i])

    mirror(out := np.empty(4), 1 / 3, size=4, workgroup=4)
    wg.synchronize()
    assert out.tolist() == (table[::-1] * (1 / 3)).tolist() and float(capfd.readouterr().out) == out[0]


def test_atomics_work_or_name_what_is_missing(device):
    @wg.kernel
    def gather(x, out):
        wg.atomic_add(out, 0, x[wg.thread_id()])
        wg.atomic_max(out, 1, x[wg.thread_id()])

    x, out = np.arange(100) + 2.0**-30, np.zeros(2)
    if "atomics_64" in device.capabilities:
        gather(x, out)
        assert out.tolist() == [x.sum(), x.max()]
    else:
        with pytest.raises(wg.DeviceError, match="needs the capability atomics_64, which"):
            gather(x, out)
