"""The gradients of random kernels equal those of dual numbers, and their backward kernels have no races.

`WAVE_GRADIENT_KERNELS` sets how many there are, and `WAVE_GRADIENT_SEED` the first.
"""

import linecache
import os

import duals
import numpy as np
import pytest
from random_source import THREADS, source

import wave_gpu as wg

FIRST = int(os.environ.get("WAVE_GRADIENT_SEED", "0"))
SEEDS = range(FIRST, FIRST + int(os.environ.get("WAVE_GRADIENT_KERNELS", "12")))


def kernel_of(text, name):
    linecache.cache[name] = len(text), None, text.splitlines(keepends=True), name
    exec(compile(text, name, "exec"), scope := {"wg": wg})
    return wg.kernel(scope["kernel"], threads=THREADS)


def compare(seed, is_short=False):
    text, random = source(seed, is_short), np.random.default_rng(seed)
    values, slopes, weights = (
        [random.uniform(-1, 1, shape) for shape in (6, (2, THREADS, 3), 2, ())] for _ in range(3)
    )
    counts, launches = random.integers(0, 5, THREADS, dtype=np.int32), 1 + seed % 3

    def views(rows):
        return rows[0], rows[0, :, ::-1] if seed % 4 == 0 else rows[1]

    x, rows, total, k = map(duals.duals, values, slopes)
    for _ in range(launches):
        duals.launch(text, THREADS, x, *views(rows), total, counts.tolist(), k)
    expected = duals.Dual(0.0) + (rows * weights[1]).sum() + (total * weights[2]).sum()
    if abs(expected.slope) > 1e6 and not is_short:
        # A long loop is chaotic, so rounding decides even the reference.
        return compare(seed, is_short=True)

    kernel, (x, rows, total), k = kernel_of(text, f"<kernel {seed}>"), map(wg.array, values[:3]), wg.Variable(values[3])
    with wg.Tape(checkpoint=seed % 2) as tape:
        for _ in range(launches):
            kernel(x, *views(rows), total, wg.array(counts), k, size=THREADS)
    found = tape.gradient([rows, total], [x, rows, total, k], seed=weights[1:3])
    assert (rows.numpy() * weights[1]).sum() + total.numpy() @ weights[2] == pytest.approx(expected.value, abs=1e-6), (
        text
    )
    slope = sum((np.asarray(gradient) * direction).sum() for gradient, direction in zip(found, slopes, strict=True))
    assert slope == pytest.approx(expected.slope, rel=1e-7, abs=1e-9 * min(expected.scale, 100)), text


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_kernel_under_the_checker(seed):
    with wg.device("emulator", check=True):
        compare(seed)


@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 6])
def test_a_random_kernel_on_each_device(device, seed):
    compare(seed)
