"""The derivative of each thing that a kernel can do, and the refusal of what has none."""

import cmath
import dataclasses
import inspect
import math

import numpy as np
import pytest
from differences import assert_gradients, launching, sample

import wave_gpu as wg
from wave_gpu import _tools


@wg.kernel
def apply(function: wg.const, x, y):
    i = wg.thread_id()
    y[i] = function(x[i])


def slopes(function, points, dtype="f32"):
    x, y = wg.array(points, dtype), wg.zeros(len(points), dtype)
    with wg.Tape() as tape:
        apply(function, x, y)
    return tape.gradient(y, x, seed=1).to_list()


@wg.kernel
def product(x, out):
    found = 1.0
    for j in range(len(x)):
        found *= x[j]
    out[0] = found


def test_a_product_in_a_loop_of_any_length(device):
    x, out = wg.array([2, 3, 4]), wg.zeros(1)
    with wg.Tape() as tape:
        product(x, out)  # All three threads store the same value, which counts once.
    assert tape.gradient(out, x).to_list() == [12, 8, 6]
    for length in (0, 1, 47, 48, 49, 3000):
        values = sample(length, low=0.99, high=1.01)
        x, out = wg.array(values), wg.zeros(1, "f64")
        with wg.Tape() as tape:
            product(x, out, size=1)
        np.testing.assert_allclose(tape.gradient(out, x).numpy(), values.prod() / values, 1e-12)


def test_a_loop_that_overwrites_what_it_reads(device):
    @wg.kernel
    def compound(rows, out):
        i = wg.thread_id()
        if i < len(rows):
            for _ in range(20 * i + 1):
                for j in range(1, 3):
                    rows[i, j] = rows[i, j - 1] * rows[i, j] + 0.3
            out[i] = rows[i, 2]

    assert_gradients(launching(compound, 4), sample(4, 3))


def test_a_loop_that_reads_what_was_stored_before_it(device):
    @wg.kernel(threads=4)
    def staged(x, out):
        i, tile, total = wg.thread_id(), wg.shared(4, wg.f64), 0.0
        x[i, 0] *= 3
        tile[i] = x[i, 1]
        wg.barrier()
        for j in range(x.shape[1]):
            total += tile[j] ** 2 * x[i, j] ** 2
        out[i] = total

    assert_gradients(launching(staged, 4, size=4), sample(4, 3))


def test_a_loop_over_tiles_logs_its_stores_and_not_its_loads(device):
    @wg.kernel(threads=64)
    def pairs(x, out):
        i, tile, total = wg.thread_id(), wg.shared(64, wg.f64), 0.0
        for step in range(len(x) // 64):
            tile[wg.local_id()] = x[step * 64 + wg.local_id()]
            wg.barrier()
            for j in range(64 - i % 3):
                total += (tile[j] - x[i]) ** 3
            wg.barrier()
        out[i] = total

    assert_gradients(launching(pairs, 192), sample(192))
    arrays, shape = [wg.zeros(192, "f64") for _ in range(4)], wg.zeros(2, "u32")
    pairs.compile(*arrays[:2]).with_backward()["pairs_backward"](*arrays, wg.zeros((0, 0), "u32"), shape, size=192)
    assert shape.to_list() == [3 * 2, 192]


def test_a_random_generator_needs_no_log(device):
    @wg.kernel
    def decay(x, steps, out):
        i = wg.thread_id()
        rng, left = wg.random.Generator(0, i), x[i]
        for _ in range(steps):
            left *= x[i] * rng.uniform()
        out[i] = left

    assert_gradients(lambda x: launching(decay, 4)(x, 3), sample(4))
    assert "log" not in decay.compile(wg.zeros(4), 3, wg.zeros(4)).with_backward()["decay_backward"].parameters


@pytest.mark.parametrize("length", [3, 46, 47, 48, 100])
def test_a_search_inside_a_loop(device, length):
    @wg.kernel
    def wander(x, steps, out):
        here = x[0]
        for _ in range(steps):
            nearest = 0
            for k in range(len(x)):
                nearest = k if abs(x[k] - here) < abs(x[nearest] - here) else nearest
            here = 0.1 + 0.01 * x[nearest] - here
        out[0] = here

    assert_gradients(lambda x: launching(wander, 1, size=1)(x, length), sample(7))


def test_few_elements_that_many_threads_read(device):
    @wg.kernel
    def weigh(x, weights, k, y):
        i = wg.thread_id()
        y[i] += k * weights[i % 3] * x[i]

    values = np.arange(6000) % 7
    x, weights, k, y = wg.array(values, "f32"), wg.array([1, 0, 2, 0, 3]), wg.Variable(2), wg.zeros(6000)
    with wg.Tape() as tape:
        for _ in range(2):
            weigh(x, weights[::2], k, y)
            weigh(x, weights[::-2], k, y)
            weights *= 2
    of_weights, of_k = tape.gradient(y, [weights, k], seed=1)
    a, b, c = values.reshape(-1, 3).sum(0)
    assert (of_weights.to_list(), of_k) == ([6 * (a + c), 0, 12 * b, 0, 6 * (a + c)], 12 * (a + b + c))


def test_tiny_gradients_are_summed(device):
    @wg.kernel
    def scale(x, y):
        y[wg.thread_id()] = x[0] * 2.0**-110

    x, y = wg.ones(1), wg.zeros(100)
    with wg.Tape() as tape:
        scale(x, y)
    assert tape.gradient(y, x, seed=1).item() == 100 * 2.0**-110


UNARY = (wg.exp, wg.exp2, wg.expm1, wg.log, wg.log2, wg.log10, wg.log1p, wg.sin, wg.cos, wg.tan, wg.asin, wg.acos)
UNARY += (wg.atan, wg.sinh, wg.cosh, wg.tanh, wg.asinh, wg.atanh, wg.erf, wg.erfc, wg.cbrt, wg.rsqrt, wg.sqrt)
BINARY = (wg.pow, wg.atan2, wg.hypot, wg.fmod, math.remainder, wg.copysign, np.logaddexp, np.mod, wg.maximum)


def test_the_maths_library(emulator):
    @wg.kernel
    def everything(x, y, out):
        i = wg.thread_id()
        for k, function in enumerate(UNARY):
            out[i, k] = function(x[i])
        for k, function in enumerate(BINARY):
            out[i, 23 + k] = function(x[i], y[i])
        out[i, 32] = wg.acosh(1 + x[i]) + wg.ldexp(x[i], 3) + wg.frexp(y[i])[0] + wg.modf(5 * y[i])[0] + x[i] // y[i]
        out[i, 33] = wg.gamma(7 * y[i]) + wg.lgamma(30 * x[i])

    assert_gradients(launching(everything, (3, 34), size=3), [0.13, 0.52, 0.87], [0.31, -0.23, 0.41])


def test_the_value_at_each_kink(emulator):
    assert slopes(lambda x: abs(x), [-2, 0, 2]) == [-1, 0, 1]
    assert slopes(lambda x: max(x, 0) + 10 * max(0, x) + 100 * wg.maximum(x, 0), [0]) == [51]
    assert slopes(lambda x: wg.clamp(x, 0, 1) + wg.floor(x) + int(x) + wg.sign(x), [0, 0.5, 1, 2]) == [0.5, 1, 0.5, 0]
    assert slopes(lambda x: wg.sqrt(x), [0]) == [math.inf]
    assert slopes(lambda x: wg.length(wg.vec2(x, x)) + wg.hypot(x, x) + wg.atan2(x, x), [0]) == [0]
    assert slopes(lambda x: x**2.5 + 0.0**x + x % 1 + wg.copysign(x, -1), [0]) == [1]
    assert slopes(lambda x: np.where(x > 0, wg.sqrt(x) / x, 2 * x), [-1, 0]) == [2, 2]


def test_halves_and_fast_maths(emulator):
    for dtype in ("f16", "bf16"):
        assert slopes(lambda x: -x * abs(x) + wg.f16(wg.f64(x) * 3), [1.5, -2], dtype) == [0, -1]

    @wg.kernel(fast_math=True)
    def fast(x):
        x[1] += wg.exp(x[0]) / wg.sqrt(x[0]) + wg.rsqrt(x[0])

    x = wg.array([1, 0])
    with wg.Tape() as tape:
        fast(x, size=1)
    assert tape.gradient(x[1:], x).to_list() == pytest.approx([math.e / 2 - 0.5, 1], 1e-5)


def test_complex_numbers_on_the_axes_too(emulator):
    @wg.kernel
    def everything(parts, out):
        i = wg.thread_id()
        z = complex(parts[i, 0], parts[i, 1])
        for k, w in enumerate(
            (cmath.exp(z), cmath.log(z), cmath.sqrt(z), cmath.asin(z), cmath.atanh(z), z**z / (z + 2))
        ):
            out[i, k, 0], out[i, k, 1] = w.real, w.imag

    assert_gradients(launching(everything, (3, 6, 2), size=3), [[0.5, 0], [0, 0.7], [-0.3, 0.4]])


@wg.kernel
def decompose(a, out):
    u, s, v = wg.svd3(a[0])
    values, vectors = wg.eigh3(a[0])
    out[0] = u @ wg.diag(s * s) @ v.T + u @ v.T + vectors @ wg.diag(wg.exp(values)) @ vectors.T
    out[1] = wg.inverse(a[0]) * wg.determinant(a[0]) + wg.outer(wg.normalize(s), wg.cross(a[0][0], a[0][1]))


def test_matrices_and_their_decompositions(emulator):
    matrix = wg.matrix((3, 3), "f64")
    run = launching(decompose, 2, matrix, size=1)
    for a in (sample(1, 3, 3), np.diag([3.0, 1, 2])[None]):
        assert_gradients(run, a, types=[matrix])
    with pytest.raises(wg.KernelError, match=r"(?s)(?=.*test_kernel_gradients)(?=.*equal singular values)"):
        assert_gradients(run, np.eye(3)[None], types=[matrix])


def test_smooth_functions_where_their_code_branches(emulator):
    @wg.kernel(default_float=wg.f64)
    def blend(a, b, out):
        p, q = wg.quat(a[0], a[1], a[2], a[3]), wg.quat(b[0], b[1], b[2], b[3])
        out[0] = wg.quat_slerp(p, q, 0.3).x + np.logaddexp(a[0], b[0]) + math.dist((a[0], 1), (b[0], 2))

    assert_gradients(launching(blend, 1, size=1), [0, 0.6, 0, 0.8], [0, 0.6, 0, 0.8])


@dataclasses.dataclass
class Particle:
    position: wg.vec2
    mass: wg.f32
    kind: wg.i32


def test_structs_and_float_arguments(device):
    @wg.kernel
    def energy(particles, constants, total):
        p = particles[wg.thread_id()]
        wg.atomic_add(total, 0, constants[0] ** 2 * p.mass * wg.length_sq(p.position) * p.kind + constants[1])

    particles, k, total = wg.zeros(2, Particle), wg.Variable(3), wg.zeros(1)
    particles[0], particles[1] = Particle(wg.vec2(1, 2), 2, 1), Particle(wg.vec2(0, 1), 3, 2)
    with wg.Tape() as tape:
        energy(particles, (k, k), total)
    of_particles, of_k = tape.gradient(total, [particles, k])
    assert of_particles.to_list() == [([36, 72], 45, 0), ([0, 108], 18, 0)]
    assert of_k == 2 * 3 * 16 + 2


@pytest.mark.parametrize("width", [8, 32])
def test_threads_that_cooperate(width):
    @wg.kernel(threads=32)
    def mix(x, out):
        i, own = wg.thread_id(), wg.local_id()
        if i >= len(x):
            return
        tile = wg.shared(32, wg.f64)
        tile[own] = v = x[i]
        for stride in (4, 2, 1):
            wg.barrier()
            other = tile[own ^ stride]
            wg.barrier()
            tile[own] = tile[own] * other + 0.5
        v += wg.workgroup_reduce_add(tile[own]) * wg.workgroup_reduce_max(v) / 32
        for turn in range(i % 4):
            if turn != i % 3:
                beside, is_there = (
                    wg.wave_shuffle_xor(v, turn + 1),
                    wg.wave_ballot(True) >> (wg.lane_id() ^ turn + 1) & 1,
                )
                first = wg.wave_broadcast(v, wg.wave_reduce_min(wg.lane_id()))
                v = v * wg.wave_reduce_add(v) / 32 + first + (v * beside / 9 if is_there else 0)
        out[i] = v

    with wg.device("emulator", wave_width=width, check=True):
        assert_gradients(launching(mix, 40), sample(40))


def test_a_gradient_is_taken_at_the_width_of_its_launch(emulator):
    @wg.kernel(threads=32)
    def add_up(x, y):
        y[wg.thread_id()] = wg.wave_reduce_add(x[wg.thread_id()])

    x, y = wg.ones(32), wg.zeros(32)
    with wg.device("emulator", wave_width=8), wg.Tape() as tape:
        add_up(x, y)
    assert tape.gradient(y, x, seed=1).to_list() == [8] * 32


@wg.custom_gradient
def clipped(x):
    return x, lambda dy: wg.clamp(dy, -1, 1)


@wg.custom_gradient
def rounded_sum(v, scale, count):
    def backward(dy):
        return wg.vec2(dy, dy) * scale, dy * (v.x + v.y), None

    return wg.rint((v.x + v.y) * scale) + count, backward


def test_custom_and_stopped_gradients(device):
    assert slopes(lambda x: clipped(x * 2) * wg.stop_gradient(x), [0.25, 5]) == [0.5, 2]
    assert slopes(lambda x: rounded_sum(wg.vec2(x, 2 * x), x, 4), [1.5]) == [9]
    assert clipped(3.0) == 3.0


@wg.custom_gradient
def rotation(f):
    u, s, v = wg.svd3(f)

    def backward(dr):
        m = u.T @ dr @ v
        return u @ ((m - m.T) / (wg.outer(s, wg.vec3(1)) + wg.outer(wg.vec3(1), s))) @ v.T

    return u @ v.T, backward


def test_the_manuals_rotation_at_the_identity(emulator):
    matrix = wg.matrix((3, 3), "f64")
    run = launching(apply, 2, matrix)
    assert_gradients(lambda a: run(rotation, a), [np.eye(3), sample(3, 3)], types=[matrix])


def test_a_custom_gradient_drops_none(emulator):
    @wg.custom_gradient
    def call(function, x):
        return function(x), lambda dy: (None, dy)

    with pytest.raises(wg.CompileError, match="only to numbers"):
        slopes(lambda x: call(lambda y: x * y, x), [1])


def last_to_arrive(x, y, count):
    wg.atomic_exchange(count, 0, wg.thread_id())  # refused
    wg.barrier()
    y[wg.thread_id()] = x[count[0]]


def first_to_arrive(x, y, count):
    y[wg.atomic_add(count, 0, 1)] = x[wg.thread_id()]  # refused


def swap_if_zero(x, y, count):
    wg.atomic_cas(y, 0, 0.0, x[wg.thread_id()])  # refused


def greatest(x, y, count):
    wg.atomic_max(y, 0, x[wg.thread_id()])  # refused


def running_sum(x, y, count):
    wg.atomic_add(y, 1, wg.atomic_add(y, 0, x[wg.thread_id()]))  # refused


def halved_by_bits(x, y, count):
    i = wg.thread_id()
    y[i] = wg.bitcast(wg.bitcast(x[i], wg.i32) - (1 << 23), wg.f32)  # refused


def leaves_before_a_barrier(x, y, count):
    i = wg.thread_id()
    y[i] = x[i]
    if x[i] > 0:  # refused
        return
    wg.barrier()


def waits_for_a_flag(x, y, count):
    if wg.thread_id() == 0:
        y[1] = x[0]
        wg.fence("device")  # refused
        wg.atomic_add(count, 0, 1)
    elif count[0]:
        y[wg.thread_id()] = y[1]


@pytest.mark.parametrize(
    "function",
    [
        waits_for_a_flag,
        first_to_arrive,
        last_to_arrive,
        swap_if_zero,
        greatest,
        running_sum,
        halved_by_bits,
        leaves_before_a_barrier,
    ],
)
def test_a_refusal_has_the_line_and_the_way_out(emulator, function):
    x, y = wg.ones(4), wg.zeros(4)
    with wg.Tape() as tape:
        wg.kernel(function, threads=4)(x, y, wg.zeros(1, "i32"))
    with pytest.raises(wg.CompileError, match="has no gradient") as refusal:
        tape.gradient(y, x, seed=1)
    lines, first = inspect.getsourcelines(function)
    assert "# refused" in lines[refusal.value.line - first]
    assert refusal.value.hint


LOOPS = {
    "rust": """fn bump(v: &mut f64, w: f64) { *v = *v * w + v.sin(); }
    #[kernel] fn k(x: &mut [f64], o: &mut [f64]) {
        let i = thread_id() as usize; let mut a = [x[i], 2.0, x[i].powi(3)]; let mut s = 0.0;
        for v in a.iter_mut() { bump(v, x[i]); }
        x[i] *= a[0];
        for j in 0..5 { if j == i + 1 { break; } for v in a.iter() { s += v * x[i] + v.rem_euclid(0.7) + v.fract(); } }
        o[i] = s;
    }""",
    "typescript": """/** @kernel */ function k(x: Float64Array, o: Float64Array) {
        const i = threadId(), a = [x[i], 2, x[i] ** 2]; let s = 1, j = 0;
        x[i] *= x[i];
        do { s = s * a[j % 3] + Math.hypot(s, x[i]) % 3; if (j == i + 2) break; j++; } while (j < 9);
        o[i] = Math.max(s, 0.1);
    }""",
}


@pytest.mark.parametrize("language", LOOPS)
def test_loops_and_updates_in_other_languages(emulator, language):
    assert_gradients(launching(wg.compile(LOOPS[language], language)["k"], 4), sample(4))


SOURCES = {
    "python": "@wg.kernel\ndef cube(x: wg.f32[:], y: wg.f32[:], k: wg.f32):\n"
    "    y[wg.thread_id()] = k * x[wg.thread_id()] ** 3",
    "cpp": "__global__ void cube(const float* x, float* y, float k) { int i = threadIdx.x; y[i] = k * powf(x[i], 3); }",
    "rust": "#[kernel] fn cube(x: &[f32], y: &mut [f32], k: f32) {\n"
    "let i = thread_id(); y[i] = k * x[i] * x[i] * x[i]; }",
    "typescript": "/** @kernel */ function cube(x: Float32Array, y: Float32Array, k: f32) {\n"
    "const i = threadId(); y[i] = k * x[i] * x[i] * x[i]; }",
}


@pytest.mark.parametrize("language", SOURCES)
def test_a_saved_backward_kernel_from_each_language(device, language):
    module = wg.compile(SOURCES[language], language)
    backward = wg.load(module.with_backward().to_bytes())["cube_backward"]
    assert backward.parameters == ("x", "y", "k", "grad_x", "grad_y", "grad_k")
    x, y, of_x, of_y, of_k = wg.array([1, 2]), wg.zeros(2), wg.zeros(2), wg.array([1, 10]), wg.zeros(())
    backward(x, y, 2, of_x, of_y, of_k)
    assert (of_x.to_list(), of_y.to_list(), of_k.item()) == (pytest.approx([6, 240]), [0, 0], pytest.approx(81))
    with pytest.raises(wg.KernelError, match="its shape and its strides"):
        backward(x, y, 2, wg.zeros(4)[::2], of_y, of_k)
        wg.synchronize()
    for arguments in ((x, x, 2, of_x, of_y, of_k), (x, y, 2, of_x, of_x, of_k)):
        with pytest.raises(ValueError, match="overlaps"):
            backward(*arguments)
    with wg.Tape() as tape:
        module["cube"](x, y, 2)
    assert tape.gradient(y, x, seed=[1, 10]).to_list() == of_x.to_list()


def test_the_command_saves_a_backward_kernel_that_assembles_again(emulator, tmp_path):
    source, saved = tmp_path / "cube.cu", tmp_path / "cube.wbin"
    source.write_text(SOURCES["cpp"])
    assert _tools.run("wave-compiler", [str(source), "--backward", "-o", str(saved)]) == 0
    backward = wg.compile(wg.load(saved).disassemble(), "asm")["cube_backward"]
    x, of_x = wg.array([1, 2]), wg.zeros(2)
    backward(x, wg.zeros(2), 2, of_x, wg.ones(2), wg.zeros(()))
    assert of_x.to_list() == pytest.approx([6, 24])
    with pytest.raises(ValueError, match="'y' overlaps 'x'"):
        backward(x, x, 2, of_x, wg.ones(2), wg.zeros(()))


def test_quaternions_of_doubles(emulator):
    @wg.kernel
    def spin(q, w, out):
        i = wg.thread_id()
        turn = wg.normalize(q[i] + wg.quaternion(wg.f64)(w[i], 0) * q[i] * 0.1)
        out[i] = wg.quat_rotate(turn, w[i].zxy)

    types = [wg.quaternion(wg.f64), wg.vector(3, wg.f64)]
    assert_gradients(launching(spin, (4, 3)), sample(4, 4), sample(4, 3), types=types)
    with pytest.raises(TypeError, match="a quaternion holds floats"):
        wg.quaternion(wg.i32)


def test_reshaped_arrays_and_variables_that_only_some_paths_assign(emulator):
    @wg.kernel
    def chain(x, out):
        i = wg.thread_id()
        for j, value in enumerate(x.reshape(3, -1)[i]):
            if j > 0:
                out.ravel()[i] += value * before  # noqa: F821
            if j == 0 or value > 0:
                before = wg.sin(value)  # noqa: F841

    assert_gradients(launching(chain, (3, 1), size=3), sample(2, 9))


def test_complex_functions_on_the_axes(emulator):
    @wg.kernel
    def waves(x, out):
        i = wg.thread_id()
        z = complex(x[i, 0], x[i, 1])
        total = cmath.sinh(z) + cmath.cos(z) + cmath.asinh(z) + cmath.acos(z) + cmath.rect(z.real, z.imag)
        out[i] = total.real, total.imag

    assert_gradients(launching(waves, (3, 2), size=3), [[0, 0], [0.5, 0], [0, -0.5]])
