"""Changing only the constraints never changes a result beyond rounding."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings, strategies as st
from tile_support import Column, K, M, Matrix, N, Row, blank, close, normal, softmax_of

import wave_gpu.lang as wl

Left, Right = wl.Memory[M, K, wl.f16], wl.Memory[N, K, wl.f16]


def product(a, b):
    @wl.iterate(K, [wl.Register[M, N, wl.f32](0)])
    def total(before):
        return wl.mma(wl.read(a), wl.read(b), before)

    return total


def dense(a: Left, b: Right, c: Matrix, column: Column, row: Row):
    wl.write(wl.maximum(product(a, b) + wl.read(row), 0), c)
    wl.write(1, column)


def dense_in_numpy(a, b, c, column, row):
    return np.maximum(a @ b.T + row, 0), column * 0 + 1, row


def normalised(a: Left, b: Right, c: Matrix, column: Column, row: Row):
    scores = product(a, b)
    top = wl.max(scores, dim=N)
    e = wl.exp(scores - top)
    wl.write(e / wl.sum(e, dim=N), c)
    wl.write(top, column)


def normalised_in_numpy(a, b, c, column, row):
    return softmax_of(a @ b.T), (a @ b.T).max(1), row


def accumulated(a: Left, b: Right, c: Matrix, column: Column, row: Row):
    total = product(a, b)
    wl.atomic_add(total * 0.5, c)
    wl.atomic_add(wl.sum(total, dim=N), column)
    wl.atomic_add(1, row)


def accumulated_in_numpy(a, b, c, column, row):
    return c + a @ b.T / 2, column + (a @ b.T).sum(1), row + 1


def scanned(a: Left, b: Right, c: Matrix, column: Column, row: Row):
    outer = wl.mma(wl.read(a) + 1, wl.read(b), wl.read(c))

    @wl.conditional(wl.self_index(M) >= wl.self_index(N))
    def _():
        wl.write(wl.cumsum(outer, dim=M), c)

    wl.write(wl.read(column) * 2, column)


def scanned_in_numpy(a, b, c, column, row):
    outer = (a.astype(np.float16) + 1).astype(np.float64) @ b.T + c
    return np.where(np.tri(*c.shape), outer.cumsum(0), c), column * 2, row


TILES = st.sampled_from([1, 2, 3, 8, 16, 24, 32, 64, wl.AUTO])


@st.composite
def constraints(draw):
    chosen = [wl.HardwareConstraint(draw(st.sampled_from([32, 64])))]
    for axis, dim in enumerate(draw(st.lists(st.sampled_from([M, N, K]), unique=True))):
        tile = draw(TILES)
        chosen.append(wl.WorkgroupConstraint(dim, tile, axis))
        if tile in (16, 32, 64) and draw(st.booleans()):
            chosen.append(wl.WaveConstraint(dim, tile // 2))
    return chosen + [wl.TilingConstraint(K, tile) for tile in draw(st.lists(TILES, max_size=1))]


HINTS = st.fixed_dictionaries(
    {}, optional={"waves": st.sampled_from([1, 2, 4]), "stages": st.integers(1, 3), "reproducible": st.booleans()}
)
CASES = {
    dense: dense_in_numpy,
    normalised: normalised_in_numpy,
    accumulated: accumulated_in_numpy,
    scanned: scanned_in_numpy,
}


@pytest.mark.parametrize("function", CASES)
def test_constraints_do_not_change_results(device, function):
    # The stand-ins for other vendors compile each example with a C++ compiler.
    examples = 25 if device.backend in ("emulator", "ptx") else 3

    @settings(max_examples=examples, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
    @given(st.tuples(*[st.integers(1, 40)] * 3), constraints(), st.sets(st.sampled_from([M, N, K])), HINTS)
    def check(shape, constraints, static, hints):
        m, n, k = shape
        sizes = {dim: size for dim, size in zip([M, N, K], shape, strict=True) if dim in static}
        arrays = [normal(m, k, dtype=np.float16), normal(n, k, dtype=np.float16, seed=1)]
        arrays += [blank(m, n) if function in (dense, normalised) else normal(m, n), normal(m), normal(n, seed=2)]
        expected = CASES[function](*(array.astype(np.float64) for array in arrays))
        wl.wave(constraints, subs=sizes, **hints)(function)(*arrays)
        for result, wanted in zip(arrays[2:], expected, strict=True):
            close(result, wanted, 2e-4)

    check()
