"""The examples with vectors, structs and complex numbers, against NumPy and SciPy."""

import fft
import material_points
import numpy as np
import particle_fluid
import path_tracer
import pytest
import scipy.linalg
import scipy.spatial

import wave_gpu as wg


def material_point_steps(x, v, steps):
    m, count = material_points, len(x)
    affine, strain, offsets = (
        np.zeros((count, 3, 3)),
        np.tile(np.eye(3), (count, 1, 1)),
        np.array([*np.ndindex(3, 3, 3)]),
    )
    for _ in range(steps):
        strain = (np.eye(3) + m.DT * affine) @ strain
        rotation, volume = np.array([scipy.linalg.polar(f)[0] for f in strain]), np.linalg.det(strain)[:, None, None]
        stress = 2 * m.SHEAR * (strain - rotation) @ strain.mT + m.BULK * volume * (volume - 1) * np.eye(3)
        nodes = np.floor(x * m.CELLS - 0.5).astype(int)[:, None] + offsets
        ways = nodes / m.CELLS - x[:, None]
        spans = abs(ways) * m.CELLS
        weights = np.where(spans < 0.5, 0.75 - spans**2, (1.5 - spans) ** 2 / 2).prod(-1)[..., None]
        mass, momentum, at = (
            np.zeros((m.CELLS,) * 3 + (1,)),
            np.zeros((m.CELLS,) * 3 + (3,)),
            (*nodes.transpose(2, 0, 1),),
        )
        np.add.at(mass, at, weights)
        np.add.at(momentum, at, weights * (v[:, None] + ways @ (affine - 4 * m.DT * m.CELLS**2 * stress).mT))
        grid, places = (
            momentum / np.maximum(mass, 1e-12) - [0, m.DT * m.GRAVITY, 0],
            np.indices(mass.shape[:3]).transpose(1, 2, 3, 0),
        )
        grid[(places < m.WALL) & (grid < 0) | (places >= m.CELLS - m.WALL) & (grid > 0)] = 0
        v, affine = (weights * grid[at]).sum(1), 4 * m.CELLS**2 * (weights * grid[at]).mT @ ways
        x = x + m.DT * v
    return x


def test_material_points(device):
    rng = np.random.default_rng(0)
    x = rng.uniform([0.07, 0.07, 0.8], [0.2, 0.2, 0.9], (150, 3)).astype(np.float32)
    v = (30 * np.cross(x - x.mean(0), [1, 2, 0]) + [-2, -2, 2]).astype(np.float32)
    (moved,) = material_points.simulate(x, v, steps=12)
    np.testing.assert_allclose(moved - x, material_point_steps(x.astype(float), v, 12) - x, atol=2e-6)


def test_the_fluid_finds_every_neighbour(device):
    f, rng = particle_fluid, np.random.default_rng(0)
    corners = rng.uniform(0.002, 0.1, (2, 300, 3))
    x, v = np.float32([*corners[0], *1 - corners[1]]), rng.normal(0, 1, (600, 3)).astype(np.float32)
    distances = scipy.spatial.distance_matrix(x, x.astype(float))
    nearness = np.maximum(1 - distances / f.REACH, 0)
    pressures = f.STIFFNESS * np.maximum((nearness**2).sum(1) - f.REST_DENSITY, 0)
    pushes = (pressures + pressures[:, None]) / f.REACH / np.maximum(distances, 1e-30)
    forces = (nearness[..., None] * (f.VISCOSITY * (v - v[:, None]) - pushes[..., None] * (x - x[:, None]))).sum(1)
    expected = np.clip(x + f.DT * (v + f.DT * (forces - [0, f.GRAVITY, 0])), 0.001, 0.999)
    order = np.lexsort(np.floor(x * np.float32(f.CELLS)).T[::-1])
    moved, _ = f.step(wg.array(x, wg.vec3), wg.array(v, wg.vec3))
    assert pressures.max() > 0
    np.testing.assert_allclose(moved.numpy(), expected[order], atol=1e-6)


@pytest.mark.parametrize("roughness", [0, 1])
def test_the_path_tracer_lights_a_lone_sphere(device, roughness):
    """The sky is linear in height, so a matt surface gets that of its mean direction: two thirds of its normal."""
    centre, colour, side = np.array([0.1, 0, -2]), np.array([0.9, 0.5, 0.2]), 12
    rows, columns = (np.indices((8 * side, 8 * side)) + 0.5) / 8
    rays = np.stack([columns - side / 2, side / 2 - rows, np.full_like(rows, -1.2 * side)], -1)
    rays /= np.linalg.norm(rays, axis=-1, keepdims=True)
    along = (rays @ centre)[..., None]
    gap = 0.7**2 - centre @ centre + along**2
    normals = ((along - np.sqrt(abs(gap))) * rays - centre) / 0.7
    leaving = normals * 2 / 3 if roughness else rays - 2 * (rays * normals).sum(-1, keepdims=True) * normals
    sky = 1 + (0.5 + 0.5 * np.where(gap > 0, leaving, rays)[..., 1:2]) * [-0.6, -0.4, 0]
    expected = (np.where(gap > 0, colour, 1) * sky).reshape(side, 8, side, 8, 3).mean((1, 3))
    image = path_tracer.render([path_tracer.Sphere(tuple(centre), 0.7, tuple(colour), roughness)], side, side, 2000)
    np.testing.assert_allclose(image, expected, atol=0.04)
    assert abs(image - expected).mean() < 0.004


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.complex64, 1e-6), (np.complex128, 1e-14)])
@pytest.mark.parametrize("shape", [(1, 1), (3, 2), (5, 1024)], ids=str)
def test_the_fourier_transform(device, shape, dtype, tolerance):
    rows = (np.random.default_rng(0).normal(size=(*shape, 2)) @ [1, 1j]).astype(dtype)
    expected = np.fft.fft(rows.astype(complex))
    np.testing.assert_allclose(fft.fft(rows), expected, atol=tolerance * abs(expected).max())


@pytest.mark.parametrize(
    ("example", "sizes"), [(material_points, (300, 2)), (particle_fluid, (300, 2)), (path_tracer, (1,))]
)
def test_a_picture_is_drawn(emulator, example, sizes, tmp_path):
    example.main(str(tmp_path / "picture.png"), *sizes)
    pixels = pytest.importorskip("matplotlib.image").imread(tmp_path / "picture.png")
    assert len(np.unique(pixels.reshape(-1, 3), axis=0)) > 3
