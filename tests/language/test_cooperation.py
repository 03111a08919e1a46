"""Positions, barriers, atomics, wave operations and workgroup reductions."""

import math

import numpy as np
import pytest
from rowwise import NUMPY, assert_same, column, zeros

import wave_gpu as wg


def test_positions(device):
    @wg.kernel
    def where(out):
        x, y, z = wg.thread_id(), wg.thread_id(1), wg.thread_id(axis=2)
        for axis in (0, 1, 2):
            out[x, y, z, axis] = wg.local_id(axis), wg.workgroup_id(axis), wg.workgroup_size(axis), wg.grid_size(axis)

    grid, workgroup = (2, 3, 2), (4, 2, 3)
    out = np.zeros((8, 6, 6, 3, 4), np.int32)
    where[grid, workgroup](out)
    for at in np.ndindex(8, 6, 6):
        assert out[at].tolist() == [[p % w, p // w, w, g] for p, w, g in zip(at, workgroup, grid, strict=True)]


def test_a_barrier_after_an_early_return(device):
    @wg.kernel(threads=64)
    def reverse(out, n):
        i = wg.local_id()
        if i >= n:
            return
        staged = wg.shared(64, wg.i32)
        staged[i] = i
        wg.barrier()
        out[i] = staged[n - 1 - i]

    out = np.zeros(40, np.int32)
    reverse(out, 40)
    assert out.tolist() == list(range(39, -1, -1))


def test_a_barrier_that_some_threads_skip_is_refused_with_both_lines(device):
    @wg.kernel
    def stranded(out):
        if wg.local_id() < 16:
            wg.barrier()

    line = stranded.__wrapped__.__code__.co_firstlineno + 2
    with pytest.raises(wg.CompileError, match=rf"(?s):{line + 1}:.*line {line} splits"):
        stranded(np.zeros(1))


def test_a_barrier_under_a_condition_that_whole_workgroups_share(device):
    @wg.kernel(threads=32)
    def halves(out, n):
        i, staged = wg.thread_id(), wg.shared(32, wg.i32)
        if i < n and (i - wg.local_id()) % 64 == 0:
            staged[wg.local_id()] = i
            wg.barrier()
            out[i] = staged[31 - wg.local_id()]

    out = np.zeros(128, np.int32)
    halves(out, 64)
    assert out.tolist() == [*range(31, -1, -1), *[0] * 96]


@pytest.mark.parametrize("dtype", ["i16", "u16", "i32", "u32", "i64", "u64", "f16", "f32", "f64"])
def test_atomics(device, dtype):
    is_integer = dtype[0] != "f"

    @wg.kernel
    def combine(cells, tickets, x):
        i = wg.thread_id()
        tickets[i] = wg.atomic_add(cells, (0, 0), 1)
        wg.atomic_sub(cells[0], 1, 2)
        wg.atomic_min(cells, (0, 2), x[i])
        wg.atomic_max(cells, (0, -1), x[i])
        wg.atomic_exchange(cells, (1, 0), 5)
        wg.atomic_cas(cells, (1, 1), 100, 7)
        if is_integer:
            wg.atomic_and(cells, (1, 2), x[i] | 96)
            wg.atomic_xor(cells, (1, 3), x[i])
            wg.atomic_or(cells, (2, 0), x[i])

    x = np.arange(90, 123)
    cells, tickets = np.full((3, 4), 100, NUMPY[dtype]), np.zeros(33, np.int32)
    combine(cells, tickets, x.astype(NUMPY[dtype]), size=33)
    bitwise = [np.bitwise_and.reduce(x | 96) & 100, np.bitwise_xor.reduce(x) ^ 100, np.bitwise_or.reduce(x) | 100]
    assert cells.ravel()[:9].tolist() == [133, 34, 90, 122, 5, 7, *(bitwise if is_integer else [100] * 3)]
    assert sorted(tickets) == list(range(100, 133))


def test_float_atomic_max_minds_signs(device):
    @wg.kernel
    def greatest(cell, x):
        wg.atomic_max(cell, 0, x[wg.thread_id()])

    cell = column([-math.inf], "f32")
    greatest(cell, column([-3, -1, -2], "f32"))
    assert cell[0] == -1
    greatest(cell, column([-0.0], "f32"))
    assert_same(cell, [-0.0])


@pytest.mark.parametrize("dtype", ["bool", "i8", "u32", "i64", "f16", "f32", "f64"])
def test_wave_operations(device, dtype):
    @wg.kernel
    def exchange(out, a):
        lane = wg.lane_id()
        x = a[lane]
        out[lane, :4] = (
            wg.wave_shuffle(x, 3),
            wg.wave_shuffle_up(x, 1),
            wg.wave_shuffle_down(x, 2),
            wg.wave_broadcast(x, 5),
        )
        out[lane, 4:8] = wg.wave_reduce_add(x), wg.wave_reduce_min(x), wg.wave_reduce_max(x), wg.wave_prefix_sum(x)
        out[lane, 8:] = (
            wg.wave_shuffle_xor((x, 1), 1)[0],
            wg.wave_any(x),
            wg.wave_all(x),
            wg.popcount(wg.wave_ballot(x)),
        )

    width = device.wave_width
    a = (np.arange(width) * 37 % 100 - (0 if dtype[0] in "ub" else 37)).astype(NUMPY[dtype])
    out, x = zeros((width, 12)), a.astype(float)
    exchange[1, width](out, a)
    moved = [x[3], np.r_[0, x[:-1]], np.r_[x[2:], 0, 0], x[5]]
    combined = [x.sum(), x.min(), x.max(), np.cumsum(x) - x]
    rest = [x[np.arange(width) ^ 1], x.any(), x.all(), np.count_nonzero(x)]
    np.testing.assert_array_equal(out, np.stack(np.broadcast_arrays(*moved, *combined, *rest), axis=1))


@wg.kernel
def reduce_all(out, a):
    i = wg.thread_id()
    for _ in range(2):
        out[i] = wg.workgroup_reduce_add(a[i]), wg.workgroup_reduce_min(a[i]), wg.workgroup_reduce_max(a[i])


@wg.kernel
def reduce_chosen(out, a, chosen):
    i = wg.thread_id()
    if not chosen[i]:
        return
    out[i] = wg.workgroup_reduce_add(a[i]), wg.workgroup_reduce_min(a[i]), wg.workgroup_reduce_max(a[i])


def check_reductions(threads, dtype):
    rng = np.random.default_rng(threads)
    a = rng.integers(1, 100, (2, threads)).astype(NUMPY[dtype])
    # Whole waves return, the first among them, and so do single lanes.
    chosen = (rng.random((2, threads)) < 0.7) & (np.arange(threads) // 64 % 2 == 1)
    chosen[:, -1] = True
    for kernel, mask, extra in [(reduce_all, np.ones_like(chosen), []), (reduce_chosen, chosen, [chosen.ravel()])]:
        out = zeros((2, threads, 3))
        kernel[2, threads](out.reshape(-1, 3), a.ravel(), *extra)
        for group in range(2):
            values = a[group, mask[group]].astype(float)
            assert (out[group, mask[group]] == [values.sum(), values.min(), values.max()]).all()


@pytest.mark.parametrize("dtype", ["u8", "i64", "f16", "f32"])
def test_workgroup_reductions(device, dtype):
    for threads in [1, 33, 256, 1000]:
        check_reductions(threads, dtype)


@pytest.mark.parametrize("width", [8, 16, 32, 64])
def test_workgroup_reductions_have_no_race_at_any_wave_width(width):
    with wg.device("emulator", wave_width=width, check=True):
        for threads in [5, 200, 1024]:
            check_reductions(threads, "i32")


def test_reductions_skip_a_nan(device):
    out = zeros((3, 3))
    reduce_all[1, 3](out, column([math.nan, 1, 2], "f32"))
    assert out[:, 1:].tolist() == [[1, 2]] * 3


def test_a_barrier_counts(device):
    @wg.kernel(threads=96)
    def count(values, out):
        out[wg.thread_id()] = wg.barrier_count(values[wg.thread_id()])

    values, out = np.random.default_rng(0).integers(0, 3, 192, np.int32), np.zeros(192, np.int32)
    count(values, out)
    assert out.tolist() == np.repeat(np.count_nonzero(values.reshape(2, 96), axis=1), 96).tolist()


def test_lanes_find_those_with_their_value(device):
    @wg.kernel(threads=64)
    def match(values, out):
        if values[wg.thread_id()] != 0:
            out[wg.thread_id()] = wg.wave_match_any(values[wg.thread_id()])

    values, out = np.random.default_rng(0).integers(-2, 3, 64) << 40, np.zeros(64, np.uint64)
    match(values, out)
    waves = values.reshape(-1, device.wave_width).tolist()
    assert out.tolist() == [
        sum(1 << at for at, x in enumerate(wave) if x == own != 0) for wave in waves for own in wave
    ]


def test_atomic_counters_wrap_at_their_limit(device):
    @wg.kernel
    def count(counters, seen):
        i = wg.thread_id()
        seen[0, i], seen[1, i] = wg.atomic_inc(counters, 0, 6), wg.atomic_dec(counters, 1, 6)

    counters, seen = np.uint32([9, 9]), np.zeros((2, 100), np.uint32)
    count(counters, seen, size=100)
    rising, falling = [9] + [k % 7 for k in range(100)], [9] + [6 - k % 7 for k in range(100)]
    assert np.sort(seen).tolist() == [sorted(rising[:-1]), sorted(falling[:-1])]
    assert counters.tolist() == [rising[-1], falling[-1]]
