"""Vector add, reduction, histogram, matmul, blur, n-body and Mandelbrot, against NumPy at awkward sizes."""

import math

import blur
import histogram
import mandelbrot
import matmul
import nbody
import numpy as np
import pytest
import reduction
import vector_add
from PIL import Image

import wave_gpu as wg

SHAPES = [(1, 1), (1, 33), (33, 1), (1000, 777)]


def random(shape, seed=0):
    return np.random.default_rng(seed).random(shape, np.float32)


def check_vector_add(shape):
    n = math.prod(shape)
    a, b, out = random(n), random(n, 1), np.zeros(n, np.float32)
    vector_add.vector_add(a, b, out, n)
    np.testing.assert_array_equal(out, a + b)


def check_reduction(shape):
    values = random(math.prod(shape))
    assert reduction.array_sum(values) == pytest.approx(values.sum(dtype=np.float64), rel=1e-6)


def check_histogram(shape):
    data = (random(math.prod(shape)) ** 2 * 256).astype(np.uint8)
    np.testing.assert_array_equal(histogram.histogram(data), np.bincount(data, minlength=256))


def check_matmul(shape):
    a, b = random(shape), random((shape[1], 33), 1)
    np.testing.assert_allclose(matmul.matmul(a, b), a.astype(np.float64) @ b, rtol=1e-5)


def check_blur(shape):
    image = random(shape)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(image, 2, mode="edge"), (5, 5))
    expected = np.einsum("yxij,i,j->yx", windows, blur.WEIGHTS, blur.WEIGHTS)
    np.testing.assert_allclose(blur.blur(image), expected, rtol=1e-6)


def check_nbody(shape):
    bodies = random((max(shape), 4))
    positions, masses, velocities = bodies[:, :3].astype(np.float64), bodies[:, 3:], 0
    for _ in range(2):
        apart = positions[None] - positions[:, None]
        cubed = (nbody.SOFTENING + (apart**2).sum(axis=2, keepdims=True)) ** 1.5
        velocities = velocities + 1e-3 * (masses * apart / cubed).sum(axis=1)
        positions = positions + 1e-3 * velocities
    moved, moving = nbody.simulate(bodies, steps=2, dt=1e-3)
    np.testing.assert_allclose(moving, velocities, rtol=1e-4, atol=1e-5)
    np.testing.assert_allclose(moved[:, :3], positions, atol=1e-6)


def fused(a, b, c):
    """The product of two f32 is exact in f64."""
    return (np.float64(a) * b + c).astype(np.float32)


def check_mandelbrot(shape):
    row, column = (index.ravel() for index in np.indices(shape))
    cx = fused(column, np.float32(mandelbrot.WIDTH / shape[1]), mandelbrot.LEFT)
    cy = fused(row, np.float32(mandelbrot.HEIGHT / shape[0]), mandelbrot.TOP)
    expected, inside = np.zeros(len(cx), np.int32), np.arange(len(cx))
    x = y = np.zeros_like(cx)
    for _ in range(40):
        stays = fused(x, x, y * y) <= 4
        inside, x, y = inside[stays], x[stays], y[stays]
        x, y = fused(x, x, -(y * y)) + cx[inside], fused(2 * x, y, cy[inside])
        expected[inside] += 1
    np.testing.assert_array_equal(mandelbrot.mandelbrot(*shape, limit=40), expected.reshape(shape))


CHECKS = [check_vector_add, check_reduction, check_histogram, check_matmul, check_blur, check_nbody, check_mandelbrot]


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("check", CHECKS)
def test_matches_numpy(device, check, shape):
    check(shape)


@pytest.mark.parametrize("wave_width", [8, 64])
@pytest.mark.parametrize("check", CHECKS)
def test_is_silent_under_the_checker(check, wave_width):
    with wg.device(backend="emulator", wave_width=wave_width, check=True):
        check((35, 33))


@pytest.mark.parametrize(("example", "size"), [(blur, (512, 256)), (mandelbrot, (1040, 800))])
def test_writes_a_png(emulator, tmp_path, example, size):
    example.main(tmp_path / "out.png")
    with Image.open(tmp_path / "out.png") as image:
        assert image.size == size
        assert len(np.unique(np.asarray(image))) > 20


@pytest.mark.parametrize(
    ("example", "expected"),
    [(vector_add, "[3.0, 3.0, 3.0, 3.0]"), (reduction, "NumPy gives"), (histogram, "####"), (matmul, "difference")],
)
def test_runs_as_a_program(emulator, capsys, example, expected):
    example.main()
    assert expected in capsys.readouterr().out
