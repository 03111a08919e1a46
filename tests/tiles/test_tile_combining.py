"""Scans and reductions with a function of the user's own, recurrences, and the positions of extremes."""

import itertools

import numpy as np
import pytest
from tile_support import Column, K, M, Matrix, N, blank, close, normal, run

import wave_gpu as wg
import wave_gpu.lang as wl

Words, Positions = wl.Memory[M, N, wl.u32], wl.Memory[M, wl.i32]


def compose(earlier, later):
    """Two maps `x -> a * x + b` as one. It does not commute, and wrapping integers keep it exact."""
    return earlier[0] * later[0], earlier[1] * later[0] + later[1]


def maps(shape):
    a, b = np.random.default_rng(shape).integers(0, 2**32, (2, *shape), np.uint32)
    return a | 1, b


def composed(a, b, start=0):
    first = np.ones(len(a), np.uint32), np.full(len(a), start, np.uint32)
    return np.array([*itertools.accumulate(zip(a.T, b.T, strict=True), compose, initial=first)])[1:, 1].T


@wl.wave
def prefixes(a: Words, b: Words, total: wl.Memory[M, wl.u32], out: Words):
    wl.write(wl.reduce(compose, (wl.read(a), wl.read(b)), dim=N)[1], total)
    wl.write(wl.scan(compose, (wl.read(a), wl.read(b)), dim=N)[1], out)


def check_prefixes(shape, order="C"):
    (a, b), total = (np.asarray(each, order=order) for each in maps(shape)), blank(shape[0], dtype=np.uint32)
    np.testing.assert_array_equal(run(prefixes, a, b, total, shape=shape, dtype=np.uint32), composed(a, b))
    np.testing.assert_array_equal(total, composed(a, b)[:, -1])


@pytest.mark.parametrize(("shape", "order"), [((3, 1), "C"), ((5, 37), "C"), ((2, 2048), "C"), ((40, 13), "F")])
def test_elements_are_combined_in_order(device, shape, order):
    check_prefixes(shape, order)


@pytest.mark.parametrize("wave_width", [8, 32, 64])
def test_the_checker_finds_nothing_across_waves(wave_width):
    with wg.device(backend="emulator", check=True, wave_width=wave_width):
        check_prefixes((2, 1500))


@pytest.mark.parametrize("tile", [1, 16, wl.AUTO])
def test_a_loop_carries_a_scan_from_tile_to_tile(device, tile):
    @wl.wave([wl.TilingConstraint(N, tile)])
    def kernel(a: Words, b: Words, out: Words):
        @wl.iterate(N, [wl.Register[M, wl.u32](7)])
        def _(state):
            steps = wl.read(a), wl.read(b)
            wl.write(wl.scan(compose, steps, dim=N, init=(1, state))[1], out)
            return wl.reduce(compose, steps, dim=N, init=(1, state))[1]

    a, b = maps((3, 50))
    np.testing.assert_array_equal(run(kernel, a, b, shape=(3, 50), dtype=np.uint32), composed(a, b, 7))


def test_a_segmented_scan_has_bools_and_halves_and_a_scalar_from_outside(device):
    @wl.wave
    def kernel(x: wl.Memory[M, N, wl.f16], starts: wl.Memory[N, wl.bool], most: wl.f16, out: wl.Memory[M, N, wl.f16]):
        def restart(a, b):
            return wl.select(b[1], b[0], wl.minimum(a[0] + b[0], most)), a[1] | b[1]

        wl.write(wl.scan(restart, (wl.read(x), wl.read(starts)), dim=N)[0], out)

    rng = np.random.default_rng(0)
    x, starts = rng.integers(0, 4, (2, 300)).astype(np.float16), rng.random(300) < 0.1
    expected = np.hstack([np.minimum(part.cumsum(1), 20) for part in np.split(x, starts.nonzero()[0], axis=1)])
    np.testing.assert_array_equal(run(kernel, x, starts, 20, shape=x.shape, dtype=np.float16), expected)


@pytest.mark.parametrize("constraints", [[], [wl.WorkgroupConstraint(N, 4)]], ids=["whole", "asked to split"])
@pytest.mark.parametrize("n", [0, 1, 11])
def test_padding_stays_out_of_a_product(device, n, constraints):
    @wl.wave(constraints)
    def kernel(x: Matrix, out: Column):
        wl.write(wl.reduce(lambda a, b: a * b, wl.read(x), dim=N, init=2), out)

    close(run(kernel, normal(3, n), shape=(3,)), 2 * normal(3, n).prod(1))


@pytest.mark.parametrize("constraints", [[], [wl.TilingConstraint(N, 1)]], ids=["automatic", "given"])
def test_a_recurrence_takes_one_position_at_a_time(device, constraints):
    @wl.wave(constraints)
    def kernel(x: Matrix, last: Column, out: Matrix):
        @wl.iterate(N, [wl.Register[M, wl.f32](0.0)])
        def final(state):
            state = wl.tanh(state / 2 + wl.read(x))
            wl.write(state, out)
            return state

        wl.write(final, last)

    x, last = normal(5, 9), blank(5)
    expected = np.array([*itertools.accumulate(x.T, lambda h, x: np.tanh(h / 2 + x), initial=np.zeros(5))][1:]).T
    close(run(kernel, x, last, shape=x.shape), expected)
    close(last, expected[:, -1])


def with_ties(dtype):
    x = np.random.default_rng(0).integers(-4, 0, (6, 45)).astype(dtype)
    if x.dtype.kind == "f":
        x[0], x[1, [7, 30]], x[2, 44] = -np.inf, np.nan, np.inf
    else:
        x[0] = np.iinfo(dtype).min
    return x


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int8, np.uint64])
def test_the_first_extreme_is_found(device, dtype):
    @wl.wave
    def kernel(x: wl.Memory[M, N, dtype], greatest: Positions, least: Positions):
        wl.write(wl.argmax(wl.read(x), dim=N), greatest)
        wl.write(wl.argmin(wl.read(x), dim=N), least)

    x, found = with_ties(dtype), blank(2, 6, dtype=np.int32)
    kernel(x, *found)
    np.testing.assert_array_equal(found, [x.argmax(1), x.argmin(1)])
    kernel(x[:, :0], *found)
    assert (found == -1).all()


@pytest.mark.parametrize("dtype", [np.float32, np.int8])
def test_topk_is_a_stable_descending_sort_cut_short(device, dtype):
    @wl.wave
    def kernel(x: wl.Memory[M, N, dtype], values: wl.Memory[M, K, dtype], positions: wl.Memory[M, K, wl.i32]):
        best, where = wl.topk(wl.read(x), K, N)
        wl.write(best, values)
        wl.write(where, positions)

    x = with_ties(dtype)
    order = 44 - np.argsort(x[:, ::-1], kind="stable")[:, ::-1]
    for k in 3, 47:
        values = blank(6, k, dtype=dtype)
        positions = run(kernel, x, values, shape=(6, k), dtype=np.int32)
        np.testing.assert_array_equal(positions[:, :45], order[:, :k])
        np.testing.assert_array_equal(values[:, :45], np.take_along_axis(x, order[:, :k], 1))
        assert (positions[:, 45:] == -1).all()
