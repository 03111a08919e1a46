"""Vectors, matrices and quaternions, beside NumPy."""

import math

import numpy as np
import pytest

import wave_gpu as wg

RANDOM = np.random.default_rng(19)


def normal(*shape, dtype=np.float32):
    return RANDOM.normal(size=shape).astype(dtype)


def typed(values):
    """An array of the vectors or the matrices in the last axes."""
    shape = values.shape[1:]
    if not shape:
        return wg.array(values)
    return wg.array(values, wg.vector(shape[0], values.dtype) if len(shape) == 1 else wg.matrix(shape, values.dtype))


def each(function, shapes, *inputs):
    """The results of a function of the elements at each position. `shapes` has the shape of each."""

    @wg.kernel
    def apply(outs, ins):
        i = wg.thread_id()
        for out, value in zip(outs, function(*[a[i] for a in ins]), strict=True):
            out[i] = value

    outs = tuple(typed(np.zeros((len(inputs[0]), *shape), inputs[0].dtype)) for shape in shapes)
    apply(outs, tuple(map(typed, inputs)))
    return [out.numpy() for out in outs]


def agrees(function, *inputs, reference=None, tolerance=2e-5):
    """With no `reference`, the same function on NumPy's arrays is one."""
    rows = [(reference or function)(*[a[i].astype(np.float64) for a in inputs]) for i in range(len(inputs[0]))]
    expected = [np.array(column) for column in zip(*rows, strict=True)]
    found = each(function, [column.shape[1:] for column in expected], *inputs)
    for at, (ours, theirs) in enumerate(zip(found, expected, strict=True)):
        np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance, err_msg=f"result {at}")


@wg.kernel
def step(x, v, spin, dt):
    i = wg.thread_id()
    old = x[i]
    p = spin[i] @ old + wg.cross(old, wg.vec3(0, 0, 1)) * dt
    p.y = max(p.y, 0.0)
    x[i], v[i] = p, (p - old) / dt


def test_a_step_of_a_simulation(device):
    start, turns = normal(100, 3), normal(100, 3, 3)
    x, v = wg.array(start, wg.vec3), wg.zeros(100, wg.vec3)
    step(x, v, wg.array(turns, wg.mat33), 0.5)
    moved = np.einsum("nij,nj->ni", turns, start) + np.cross(start, [0, 0, 1]) * 0.5
    moved[:, 1] = np.maximum(moved[:, 1], 0)
    np.testing.assert_allclose(x.numpy(), moved, atol=1e-5)
    np.testing.assert_allclose(v.numpy(), (moved - start) / 0.5, atol=1e-5)


def test_a_saved_kernel_knows_its_vectors(device):
    arguments = wg.zeros(5, wg.vec3), wg.zeros(5, wg.vec3), wg.zeros(5, wg.mat33), 0.5
    module = step.compile(*arguments)
    saved = wg.compile(module.disassemble(), "asm")
    assert saved == module
    x, v, spin = np.ones((5, 3), np.float32), np.zeros((5, 3), np.float32), np.zeros((5, 3, 3), np.float32)
    saved["step"](x, v, spin, 0.5)
    assert x.tolist() == [[0.5, 0, 0]] * 5
    with pytest.raises(ValueError, match=r"'v' must have the shape \(:, 3\), not \(5, 4\)"):
        saved["step"](x, np.zeros((5, 4), np.float32), spin, 0.5)


def test_what_numpy_can_say_too(device):
    def work(a, b, m):
        c = a * b - 2 * a + 1
        c += b / 3
        c[1] = -c[0]
        n = m @ m.T + np.outer(a, b) - np.eye(3)
        n[0] = a
        n[1, 2] *= 2
        n[:, 0] = b[::-1]
        return (
            c, n, a @ m, m @ b, a @ b, np.cross(a, b), np.linalg.norm(a), np.trace(m), np.linalg.det(m), m[2], m[:, 1],
            m[1:, :2], np.sqrt(abs(a)), np.maximum(a, 0), np.where(a > b, a, -b), np.clip(m, -1, 1), a.sum(), m.max(),
            sum(a), min(b), np.diag(a), np.diag(m), (a > 0).any() + 0.0, np.array([a[2], 1, b[0]]), a**2, np.floor(a),
        )  # fmt: skip

    agrees(work, normal(20, 3), normal(20, 3), normal(20, 3, 3))


@pytest.mark.parametrize("n", [2, 3, 4, 5])
def test_inverses_and_systems(emulator, n):
    def work(m, b):
        return np.linalg.inv(m), np.linalg.det(m), np.linalg.solve(m, b)

    matrices = normal(30, n, n, dtype=np.float64)
    matrices[:10, 0, 0] = 0
    agrees(work, matrices, normal(30, n, dtype=np.float64), tolerance=1e-9)


def test_a_singular_matrix_has_no_determinant(emulator):
    m = normal(4, 4, 4)
    m[:, :, 1] = 0
    assert each(lambda m: (wg.determinant(m),), [()], m)[0].tolist() == [0] * 4


def test_parts_at_indices_that_only_a_thread_knows(device):
    def work(a, m):
        k = int(abs(a[0]) * 10) % 3
        b, n = a * 1, m * 1
        b[k] = 7
        n[k, 2 - k] = a[k]
        n[2 - k] += b
        for j in range(3):
            b[j] += n[j][k]
        return b, n, m[k]

    agrees(work, normal(30, 3), normal(30, 3, 3))


def test_an_index_outside_a_vector(device):
    @wg.kernel
    def poke(out, k):
        v = wg.vec3()
        v[k] = 1
        out[0] = v

    with pytest.raises(IndexError):
        poke(wg.zeros(1, wg.vec3), 3)
        wg.synchronize()


def test_our_own_functions(device):
    def work(a, b):
        return (
            wg.dot(a, b), wg.length(a), wg.normalize(a), wg.normalize(a * 0), wg.normalize(a * 1e-30),
            wg.lerp(a, b, 0.25), wg.clamp(a, -0.5, b * b), wg.smoothstep(-1, 1, a), wg.vec4(a, 1),
            wg.mat33(a, b, (1, 2, 3)), max(a, b), wg.mat22(1, 2, 3, 4) @ wg.vec2(a.z, a.x), wg.vec3(2),
            wg.cross(wg.vec2(1, 2), wg.vec2(a.x, 4)),
        )  # fmt: skip

    def reference(a, b):
        unit, t = a / np.linalg.norm(a), np.clip((a + 1) / 2, 0, 1)
        return (
            a @ b, np.linalg.norm(a), unit, a * 0, unit, 0.75 * a + 0.25 * b,
            np.clip(a, -0.5, b * b), t * t * (3 - 2 * t), [*a, 1], [a, b, [1, 2, 3]], np.maximum(a, b),
            [a[2] + 2 * a[0], 3 * a[2] + 4 * a[0]], [2, 2, 2], 4 - 2 * a[0],
        )  # fmt: skip

    agrees(work, normal(20, 3), normal(20, 3), reference=reference)


def awkward_matrices(dtype):
    turns = np.linalg.qr(RANDOM.normal(size=(2, 9, 3, 3)))[0]
    values = [[1, 1, 1], [2, 2, 1], [1, 1, 0], [3, 0, 0], [0, 0, 0], [1, 1e-4, 1e-8], [1, 1 + 1e-6, -1], [1e18, 1, 1]]
    special = turns[0] * np.array([*values, [1e-20, 2e-20, 3e-20]])[:, None, :] @ turns[1]
    plain = [np.eye(3), -np.eye(3), np.eye(3)[[1, 2, 0]], np.diag([1, 3, 2]), np.ones((3, 3))]
    return np.concatenate([special, plain, RANDOM.normal(size=(300, 3, 3))]).astype(dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_svd3(device, dtype):
    a, close = awkward_matrices(dtype), 20 * np.finfo(dtype).eps
    u, s, v = (each.astype(np.float64) for each in each(lambda m: wg.svd3(m), [(3, 3), (3,), (3, 3)], a))
    expected = np.linalg.svd(a.astype(np.float64), compute_uv=False)
    assert (abs(abs(s) - expected) <= close * expected[:, :1]).all()
    assert (abs(u * s[:, None, :] @ v.transpose(0, 2, 1) - a) <= close * expected[:, :1, None]).all()
    for rotation in (u, v):
        assert abs(rotation @ rotation.transpose(0, 2, 1) - np.eye(3)).max() < close
        assert (np.linalg.det(rotation) > 0).all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_eigh3(device, dtype):
    a, close = awkward_matrices(dtype), 20 * np.finfo(dtype).eps
    a = a + a.transpose(0, 2, 1)
    w, q = (each.astype(np.float64) for each in each(lambda m: wg.eigh3(m), [(3,), (3, 3)], a))
    expected = np.linalg.eigvalsh(a.astype(np.float64))
    scale = abs(expected).max(axis=1, keepdims=True)
    assert (abs(w - expected) <= close * scale).all()
    assert (abs(q * w[:, None, :] @ q.transpose(0, 2, 1) - a) <= close * scale[..., None]).all()
    assert abs(q @ q.transpose(0, 2, 1) - np.eye(3)).max() < close


@pytest.mark.parametrize("n", [2, 4])
def test_numpys_decompositions(emulator, n):
    def work(m):
        u, s, vh = np.linalg.svd(m)
        return s, u @ np.diag(s) @ vh, np.linalg.eigh(m)[0]

    agrees(work, normal(40, n, n))


def rotation(axis, angle):
    """Rodrigues's formula."""
    turn = np.cross(np.eye(3), axis / np.linalg.norm(axis))
    return np.eye(3) + math.sin(angle) * turn + (1 - math.cos(angle)) * turn @ turn


def test_quaternions(device):
    def work(axis, v):
        q, r = wg.quat_from_axis_angle(axis, 0.7), wg.quat_from_axis_angle(v, -2)
        far = wg.quat_from_axis_angle(axis, 2.7)
        return (
            wg.quat_rotate(q, v), wg.quat_to_matrix(q * r), wg.quat_rotate(wg.quat_inverse(q), v),
            wg.quat_to_matrix(wg.quat_slerp(q, -far, 0.25)), wg.quat_to_matrix(wg.quat_slerp(q, q, 0.3)),
            wg.quat_rotate(wg.normalize(wg.quat_identity() * 2), v),
        )  # fmt: skip

    def reference(axis, v):
        q = rotation(axis, 0.7)
        return q @ v, q @ rotation(v, -2), q.T @ v, rotation(axis, 1.2), q, v

    agrees(work, normal(20, 3), normal(20, 3), reference=reference)


def test_products_fuse_as_those_of_numbers_do(device):
    a, b = np.full((1, 2), 1 + 2**-12, np.float32), np.full((1, 2), -(1 + 2**-11), np.float32)
    assert each(lambda a, b: (a * a + b,), [(2,)], a, b)[0].tolist() == [[2**-24] * 2]


def test_a_vector_is_copied_and_a_numpy_array_is_not(emulator):
    def clear(v):
        v[0] = 0

    def work(a):
        value, array = wg.vec3(a), np.array([a.x, a.y, a.z])
        other, alias = value, array
        other.y = 5
        alias += 1
        clear(value)
        clear(array)
        return value, other, array

    a = normal(3, 3)
    agrees(work, a, reference=lambda a: (a, [a[0], 5, a[2]], [0, a[1] + 1, a[2] + 1]))


def test_an_annotation_takes_any_array_in_place(device):
    @wg.kernel
    def fall(x: wg.vec3[:], gravity: wg.vec3, lift):
        i = wg.thread_id()
        x[i] += gravity + lift
        x[i].x = x[i, 2]

    whole = np.zeros((4, 6), np.float32)
    fall(whole[:, ::2], (0, -10, 1), wg.vec3(0, 0.5, 1))
    assert whole.tolist() == [[2, 0, -9.5, 0, 2, 0]] * 4
    with pytest.raises(wg.CompileError, match="needs 3 numbers, and `x` has 6 along axis 1"):
        fall(whole, (0, 0, 0), wg.vec3())


def test_rows_act_as_vectors(device):
    @wg.kernel
    def move(x, v, turn, shift):
        i = wg.thread_id()
        row = x[i]
        row += turn @ v[i] * 2 + shift
        x[i, :2] -= v[i, 1:3]

    for width in (3, 4, 3):
        x, v, turn, shift = normal(70, width), normal(70, width), normal(width, width), normal(width)
        expected = x + v @ turn.T * 2 + shift
        expected[:, :2] -= v[:, 1:3]
        move(x, v, turn, shift)
        np.testing.assert_allclose(x, expected, atol=1e-5)


def test_atomics_act_on_each_part(device):
    @wg.kernel
    def scatter(grid, rows, x):
        i = wg.thread_id()
        cell = wg.i32(abs(x[i])) % 2
        wg.atomic_add(grid, cell, x[i])
        wg.atomic_max(rows, cell.x, x[i])

    x = np.float32(RANDOM.integers(-9, 9, (50, 2)))
    grid, rows = wg.zeros((2, 2), wg.vec2), np.full((2, 2), -9, np.float32)
    scatter(grid, rows, wg.array(x, wg.vec2))
    cells, sums, greatest = np.int32(abs(x)) % 2, np.zeros((2, 2, 2)), np.full((2, 2), -9.0)
    np.add.at(sums, tuple(cells.T), x)
    np.maximum.at(greatest, cells[:, 0], x)
    assert (grid.numpy().tolist(), rows.tolist()) == (sums.tolist(), greatest.tolist())


def test_threads_share_vectors(device):
    @wg.kernel(threads=32)
    def reverse(x, total):
        i, tile = wg.local_id(), wg.shared(32, x.dtype)
        tile[i] = x[i]
        wg.barrier()
        x[i] = wg.wave_shuffle_xor(tile[31 - i], 1)
        whole = wg.workgroup_reduce_add(tile[i])
        if i == 0:
            total[()] = whole

    values = np.arange(96, dtype=np.float32).reshape(32, 3)
    x, total = wg.array(values, wg.vec3), wg.zeros((), wg.vec3)
    reverse(x, total)
    assert x.numpy().tolist() == values[::-1][np.arange(32) ^ 1].tolist()
    assert total.item() == values.sum(axis=0)


def test_printing(emulator, capfd):
    @wg.kernel
    def show(m):
        print(m[0], wg.vec2(1, 2), [1, m[0][0, 1]], m[0][1, 0] - 2j)

    show(wg.array([[[1, 2], [3, 4.5]]], wg.mat22))
    wg.synchronize()
    assert capfd.readouterr().out == "[[1.0, 2.0], [3.0, 4.5]] [1, 2] [1, 2.0] (3.0-2.0j)\n"


def test_a_whole_file(device):
    source = """
UP = vec3(0, 1, 0)

def lift(x: vec3[:], turn: mat22, by: float):
    i = index()
    x[i] += UP * by
    x[i, :2] = turn @ x[i][:2]
"""
    x = np.ones((3, 3), np.float32)
    wg.compile(source)["lift"](x, wg.mat22(0, 1, 1, 0), 2)
    assert x.tolist() == [[3, 1, 1]] * 3


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("v + vec2(1, 2)", "a vector of 3 and a vector of 2 differ in shape"),
        ("m * v", "a matrix product is written `a @ b`"),
        ("m @ vec4()", "`@` cannot take a 3 by 3 matrix and a vector of 4"),
        ("v.w", "a vector of 3 has no attribute `w`"),
        ("v[3]", "index 3 is outside a vector of 3"),
        ("vec3(1, 2)", "a vector of 3 is made from 3 numbers, not 2"),
        ("cross(v, vec4())", "`cross` needs two vectors of 3 or of 2"),
        ("inverse(mat23())", "needs a square matrix, not a 2 by 3 matrix"),
        ("x[0] = vec4()", "expected a vector of 3, not a vector of 4"),
        ("a[0] = v", "expected a number, not a vector of 3"),
        ("x[0].q = 1", "has no field `q`"),
        ("assert v > 0", "use `any` or `all`"),
        ("vec3(v).x = 1", "only a copy"),
        ("quat() * v", "quat_rotate"),
        ("length(2.0)", "expected a vector or a matrix, not a float"),
        ("vector(65)", "1 to 64 numbers"),
    ],
)
def test_a_mistake_is_named_on_its_line(line, words):
    with pytest.raises(wg.CompileError) as caught:
        wg.compile(f"def k(x: vec3[:], a: f32[:], v: vec3, m: mat33):\n    {line}\n")
    assert words in str(caught.value) and caught.value.line == 2


def test_reductions_along_an_axis(emulator):
    agrees(lambda m: (m.sum(axis=0), m.mean(1), np.max(m, -1), m.argmin(-2), m[0].std(0)), normal(8, 2, 3))
    with pytest.raises(wg.CompileError, match="the axis must be one of those of a 2 by 3 matrix"):
        each(lambda m: (m.sum(2),), [(2,)], normal(1, 2, 3))


def test_other_shapes_of_the_same_numbers(emulator):
    def shapes(m, v):
        made = np.stack([v, m[0]]), np.column_stack((v, m[1])), np.zeros_like(m) + v[0], v.clip(0, 1)
        return (*made, m.reshape(3, -1), m.T.flatten(), m.ravel(), m.diagonal(), v.reshape(3, 1))

    agrees(shapes, normal(8, 2, 3), normal(8, 3))
    with pytest.raises(wg.CompileError, match="a 2 by 3 matrix cannot be reshaped as a vector of 5"):
        each(lambda m: (m.reshape(5),), [(5,)], normal(1, 2, 3))


def test_cholesky_and_eigenvalues(emulator):
    agrees(lambda m: (np.linalg.cholesky(m @ m.T + np.eye(3)), np.linalg.eigvalsh(m)), normal(8, 3, 3))
    with pytest.raises(wg.KernelError, match="positive definite"):
        each(lambda m: (np.linalg.cholesky(-m @ m.T),), [(3, 3)], normal(1, 3, 3))


def test_taichis_swizzles_and_methods(emulator):
    def reference(v):
        return v[:2], v[::-1], np.sqrt(v @ v + 0.5), v / (np.linalg.norm(v) + 0.5), np.trunc(v * 4)

    agrees(
        lambda v: (v.xy, v.zyx, v.norm(0.5), v.normalized(0.5), (v * 4).cast(int)), normal(8, 3), reference=reference
    )


def test_an_array_meets_its_own_mean(device):
    points = normal(5, 3)
    on_device = typed(points)
    np.testing.assert_allclose((on_device - on_device.mean()).numpy(), points - points.mean(0), atol=1e-6)
    np.testing.assert_allclose((on_device.sum() * on_device).numpy(), points.sum(0) * points, atol=1e-6)


def turned_if_falling(row):
    return -row if row[1] < 0 else row


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda a: wg.tid(), r"has no `tid`[\s\S]*wave_gpu.index\(\)"),
        (lambda a: wg.min(a[0], a[1]), "Python's own"),
        (lambda a: turned_if_falling(a[0]), r"take its numbers with `.copy\(\)`"),
        (lambda a: (a[0] * 2)[:, None], "an index cannot be `None`"),
    ],
)
def test_habits_from_elsewhere_are_told_the_way(emulator, function, message):
    @wg.kernel
    def first_try(a):
        a[0] = function(a)

    with pytest.raises(wg.CompileError, match=message):
        first_try(normal(2, 3), size=1)


def test_taichis_index_of_a_single_number_is_not_blamed_on_the_argument(emulator):
    @wg.kernel
    def clear(loss):
        loss[None] = 0

    with pytest.raises(wg.CompileError, match=r"^\S+ an index cannot be `None`[\s\S]*`a\[\(\)\]`"):
        clear(wg.zeros(()))
