"""The examples give the emulator's bits."""

import blur
import heat_equation
import histogram
import mandelbrot
import matmul
import nbody
import numpy as np
import option_pricing
import pytest
import radix_sort
import reduction
import sparse_matvec

import wave_gpu as wg

RNG = np.random.default_rng(0)
PLATE = RNG.random((70, 70), np.float32)
KEYS = RNG.integers(0, 2**32, 3000, np.uint32)
ROW_STARTS, COLUMNS = np.arange(0, 4901, 70, np.int32), RNG.integers(0, 70, 4900, np.int32)
RUNS = {
    "blur": lambda: blur.blur(PLATE),
    "heat_equation": lambda: heat_equation.diffuse(PLATE, 5),
    "histogram": lambda: histogram.histogram(KEYS.view(np.uint8)),
    "mandelbrot": lambda: mandelbrot.mandelbrot(70, 90, limit=40),
    "matmul": lambda: matmul.matmul(PLATE, PLATE),
    "nbody": lambda: nbody.simulate(PLATE.reshape(-1, 4)[:300].copy(), steps=2, dt=1e-3),
    "option_pricing": lambda: option_pricing.discounted_payoffs(option_pricing.Option(), 500, 4, seed=5),
    "radix_sort": lambda: radix_sort.radix_sort(KEYS),
    "reduction": lambda: [reduction.array_sum(PLATE.ravel())],
    "sparse_matvec": lambda: sparse_matvec.sparse_matvec(ROW_STARTS, COLUMNS, PLATE.ravel(), PLATE[0]),
}


def bits(results):
    return [np.asarray(result).tobytes() for result in results]


@pytest.mark.parametrize("name", RUNS)
def test_an_example_gives_the_emulators_bits(device, name):
    if device.backend == "emulator":
        pytest.skip("the emulator is the reference")
    with wg.device("emulator", wave_width=device.wave_width):
        expected = bits(RUNS[name]())
    assert bits(RUNS[name]()) == expected
