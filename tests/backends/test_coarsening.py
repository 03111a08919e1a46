"""Launches large enough to be coarsened, and loops whose checks are hoisted, give what their threads would alone."""

import numpy as np
import pytest

import wave_gpu as wg

# Enough threads to be coarsened, ending in the middle of a vector.
N = 2**19 + 13


def random(count, dtype="f4"):
    return np.random.default_rng(count).integers(-60, 60, count).astype(dtype)


@wg.kernel
def add(a, b, out):
    i = wg.thread_id()
    out[i] = a[i] + b[i]


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "f2", "f4", "i8"])
@pytest.mark.parametrize("starts", [(0, 0, 0), (1, 0, 0), (3, 2, 1)])
def test_every_element_is_written_and_no_other(device, dtype, starts):
    a, b, expected = random(N + 20, dtype), random(N + 21, dtype), random(N + 22, dtype)
    arrays = [wg.array(each) for each in (a, b, expected)]
    add(*(array[start : start + N] for array, start in zip(arrays, starts, strict=True)))
    expected[starts[2] :][:N] = a[starts[0] :][:N] + b[starts[1] :][:N]
    np.testing.assert_array_equal(arrays[2].numpy(), expected)


def test_an_array_may_be_its_own_output(device):
    a = wg.array(random(N))
    add(a, a, a)
    np.testing.assert_array_equal(a.numpy(), 2 * random(N))


@pytest.mark.parametrize("wide", ["i4", "i8"])
def test_narrow_elements_keep_their_signs_beside_wide_ones(device, wide):
    @wg.kernel
    def choose(flags, bytes_, halves, out, low):
        i = wg.thread_id()
        out[i] = bytes_[i] * flags[i] + halves[i]
        low[i] = out[i]

    flags, bytes_, halves = random(N + 1, "u1")[:N] & 6, random(N, "i1"), random(N, "i2") * 300
    out, low = np.zeros(N, wide), np.zeros(N, "u1")
    choose(flags.view("?"), bytes_, halves, out, low)
    np.testing.assert_array_equal(out, bytes_ * (flags != 0) + halves)
    np.testing.assert_array_equal(low, out.astype("u1"))


@pytest.mark.parametrize("index_type", ["i32", "i64"])
@pytest.mark.parametrize(("threads", "start"), [(256, 0), (96, 0), (50, 0), (64, 1)])
def test_threads_know_where_they_are(device, threads, start, index_type):
    @wg.kernel(threads=threads, index_type=index_type)
    def place(out):
        i = wg.workgroup_id() * wg.workgroup_size() + wg.local_id()
        out[i] = wg.workgroup_id() * 1000 + wg.local_id() + wg.grid_size() - wg.thread_id()

    out, i = wg.zeros(N + start, "i32")[start:], np.arange(N)
    place(out)
    np.testing.assert_array_equal(out.numpy(), i // threads * 1000 + i % threads + wg.cdiv(N, threads) - i)


@pytest.mark.parametrize("columns", [1024, 1021])
@pytest.mark.parametrize("pitch", [1024, 1027])
def test_rows_with_any_pitch(device, columns, pitch):
    @wg.kernel(threads=(32, 4))
    def shift(a, bias, out):
        x, y = wg.thread_id(0), wg.thread_id(1)
        out[y, x] = a[y, x] + bias[x] + y

    a, bias, out = random(515 * pitch).reshape(515, pitch), random(columns), wg.zeros((515, pitch))
    shift(wg.array(a)[:, :columns], bias, out[:, :columns], size=(columns, 515))
    np.testing.assert_array_equal(out.numpy()[:, :columns], a[:, :columns] + bias + np.arange(515)[:, None])
    assert not out.numpy()[:, columns:].any()


@pytest.mark.parametrize("period", [768, 64, 12, 7])
def test_broadcasts_by_quotient_and_remainder(device, period):
    @wg.kernel
    def outer(rows, columns, out, period: wg.const):
        i = wg.thread_id()
        out[i] = rows[i // period] * columns[i % period] + (i - 6) // period + (i - 6) % period

    rows, columns, out, i = random(N, "i4"), random(period, "i4"), np.zeros(N, "i4"), np.arange(N)
    outer(rows, columns, out, period)
    np.testing.assert_array_equal(out, rows[i // period] * columns[i % period] + (i - 6) // period + (i - 6) % period)


def test_a_stencil_whose_neighbours_share_their_loads(device):
    @wg.kernel
    def window(a, out):
        i = wg.thread_id()
        total = 0.0
        for j in range(7):
            total += j * a[min(max(i + j - 3, 0), len(a) - 1)]
        out[i] = total

    a, out = random(N), np.zeros(N, "f4")
    window(a, out)
    np.testing.assert_array_equal(out, np.correlate(np.pad(a, 3, mode="edge"), np.arange(7)))


def test_branches_on_position_and_on_data(device):
    @wg.kernel
    def smooth(a, out, middle):
        i = wg.thread_id()
        if i == 4099:
            return
        x = a[i - 1] + a[i + 1] if 0 < i < middle else a[i]
        out[i] = x
        if x > 50:
            out[i] = -a[i]

    a, out, middle = random(N), np.zeros(N, "f4"), 300_001
    smooth(a, out, middle)
    x = np.concatenate([a[:1], a[: middle - 1] + a[2 : middle + 1], a[middle:]])
    x[4099] = 0
    np.testing.assert_array_equal(out, np.where(x > 50, -a, x))


@pytest.mark.parametrize("start", [0, 1])
def test_a_fault_names_its_thread_and_spares_the_others(device, start):
    @wg.kernel
    def gather(table, indices, marks, out):
        i = wg.thread_id()
        value = table[indices[i]]
        marks[i] = 1
        out[i] = value

    table, indices = random(100), np.arange(N, dtype="i4") % 100
    expected, bad = table[indices], 70_002
    indices[bad], expected[bad] = -5, 0
    marks, out = wg.zeros(N + start, "i32")[start:], wg.zeros(N + start)[start:]
    with pytest.raises(IndexError) as caught:
        gather(table, indices, marks, out)
    line = gather.__wrapped__.__code__.co_firstlineno + 3
    assert str(caught.value).startswith("index -5 is out of bounds for axis 0 of 'table', whose extent is 100")
    assert str(caught.value).endswith(f"test_coarsening.py:{line}, thread {bad})")
    np.testing.assert_array_equal(out.numpy(), expected)
    assert np.flatnonzero(marks.numpy() == 0).tolist() == [bad]


def test_a_thread_keeps_what_it_stored_before_its_fault(device):
    @wg.kernel
    def count(counts, out):
        i = wg.thread_id()
        counts[i] += 1
        out[i] = 7

    counts, out = wg.zeros(N + 3, "i32"), wg.zeros(N + 3, "i32")
    count(counts, out[: N + 2])
    with pytest.raises(IndexError, match=f"index {N + 2} "):
        wg.synchronize()
    assert (counts.numpy() == 1).all() and out.to_list() == [7] * (N + 2) + [0]


@wg.kernel
def strided_hash(a, ranges, shift, out):
    i = wg.thread_id()
    for k in range(ranges[i, 0], ranges[i, 1], ranges[i, 2]):
        out[i] = out[i] * 31 + a[wg.i32(k + shift)]


@pytest.mark.parametrize("shift", [0, -3, 2**31 - 1, 40 - 2**31, 10 - 2**31])
def test_a_loop_stops_at_its_end_or_at_its_first_bad_index(device, shift):
    def wrap(value):
        return (value + 2**31) % 2**32 - 2**31

    a, top = random(40, "i4"), 2**31 - 1
    ends = [wrap(end - shift) for end in (-1, 0, 1, 17, 39, 40, 41)] + [top, -top - 1]
    ranges = [(start, stop, step) for start in ends for stop in ends for step in (1, 2, 3, 7, -1, -4, 2**28, top)]
    expected = []
    for bounds in ranges:
        expected.append(0)
        for k in range(*bounds):
            if not 0 <= wrap(k + shift) < len(a):
                break
            expected[-1] = wrap(expected[-1] * 31 + int(a[wrap(k + shift)]))
    out = wg.zeros(len(ranges), "i32")
    with pytest.raises(IndexError):
        strided_hash(a, np.array(ranges, "i4"), shift, out, size=len(ranges))
    assert out.to_list() == expected


def test_a_clamped_index_still_faults_on_an_empty_array(device):
    @wg.kernel
    def nearest(a, out):
        i = wg.thread_id()
        out[i] = a[min(max(i - 2, 0), len(a) - 1)]

    out = np.zeros(8, "f4")
    nearest(np.arange(3, dtype="f4"), out)
    assert out.tolist() == [0, 0, 0, 1, 2, 2, 2, 2]
    with pytest.raises(IndexError, match="index -1 "):
        nearest(np.zeros(0, "f4"), out)
