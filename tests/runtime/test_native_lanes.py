"""Native code has a quick way for each pattern that its lanes may form. Each must give the answer that NumPy does."""

import operator

import numpy as np
import pytest

import wave_gpu as wg


@pytest.mark.parametrize("size", [1, 33, 64, 1000])
@pytest.mark.parametrize("step", [1, 2, 3, 4, 5, -1])
@pytest.mark.parametrize("dtype", ["u1", "i2", "f2", "f4", "i8"])
def test_accesses_of_each_shape_touch_only_their_elements(native, dtype, step, size):
    @wg.kernel
    def shuffle(source, order, runs, gathered, scattered):
        i = wg.thread_id()
        if i % 5 != 0:
            runs[i] = source[i]
        gathered[i] = source[order[i]]
        scattered[order[i]] = source[i]

    order = np.random.default_rng(size).permutation(size).astype(np.int32)
    source = (np.arange(size * abs(step)) % 100).astype(dtype)[::step]
    actual, expected = np.full((2, 3, size * abs(step) + 128), 101, dtype)
    runs, gathered, scattered = expected[:, 64:-64][:, ::step]
    runs[np.arange(size) % 5 != 0], gathered[:], scattered[order] = (
        source[np.arange(size) % 5 != 0],
        source[order],
        source,
    )
    shuffle(source, order, *actual[:, 64:-64][:, ::step], size=size)
    np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize("stride", [0, 1, 7])
@pytest.mark.parametrize("first", [-1, 100, 2**31 - 8])
def test_an_unchecked_kernel_stays_in_its_array(native, first, stride):
    @wg.kernel(bounds_check=False)
    def spill(x, first: wg.i32, stride: wg.i32):
        x[wg.u32(first + wg.i32(wg.thread_id()) * stride)] = 1

    whole = np.zeros(300, np.float32)
    with pytest.raises(wg.KernelError, match="outside"):
        spill(whole[100:200], first, stride, size=64)
    assert not whole[:100].any() and not whole[200:].any()


def test_ragged_loops_of_gathers(native):
    @wg.kernel
    def multiply(starts, columns, x, out):
        row, total = wg.thread_id(), wg.i32(0)
        for k in range(starts[row], starts[row + 1]):
            total += x[columns[k]] * x[k]
        out[row] = total

    rng = np.random.default_rng(0)
    starts = np.cumsum([0, *rng.integers(1, 9, 100)]).astype(np.int32)
    columns, x, out = *rng.integers(0, 50, (2, starts[-1]), np.int32), np.zeros(100, np.int32)
    multiply(starts, columns, x, out, size=100)
    np.testing.assert_array_equal(out, np.add.reduceat(x[columns] * x, starts[:-1]))


@pytest.mark.parametrize("shape", [(3, 70, 9), (70, 5, 3), (2, 3, 300), (37, 41, 1)])
@pytest.mark.parametrize("view", [np.asarray, np.asfortranarray, np.flip])
@pytest.mark.parametrize("threads", [1, 3])
def test_rows_along_any_axis_run_each_thread_once(native, threads, view, shape):
    @wg.kernel
    def number(x, out):
        i, j, k = wg.thread_id(0), wg.thread_id(1), wg.thread_id(2)
        out[i, j, k] += x[i, j, k] + i * 1_000_000 + j * 1000 + k

    x, out = view(np.arange(np.prod(shape), dtype=np.int32).reshape(shape)), view(np.zeros(shape, np.int32))
    with wg.device(engine="native", threads=threads):
        number(x, out, size=shape)
    i, j, k = np.indices(shape)
    np.testing.assert_array_equal(out, x + i * 1_000_000 + j * 1000 + k)


def test_rows_along_y_report_the_lowest_faulting_thread(native):
    @wg.kernel
    def spill(x):
        i, j = wg.thread_id(0), wg.thread_id(1)
        x[i + j // 70, j] = 1

    messages = []
    for engine in ("native", "interpreter"):
        with wg.device(engine=engine), pytest.raises(wg.KernelError) as raised:
            spill(np.zeros((50, 100), np.float32), size=(50, 100))
        messages.append(str(raised.value))
    assert messages[0] == messages[1] and "49, 70" in messages[0]


@pytest.mark.parametrize("dtype", ["i32", "u32"])
@pytest.mark.parametrize("name", ["lt", "le", "gt", "ge", "eq", "ne"])
def test_positions_beside_a_limit_even_where_they_wrap(native, name, dtype):
    compare, number = getattr(operator, name), getattr(wg, dtype)

    @wg.kernel
    def mark(first: number, limit: number, out):
        i = wg.thread_id()
        position = first + number(i)
        if compare(position, limit):
            out[0, i] = 1
        if compare(limit, position) and i > 2:
            out[1, i] = 1
        if not (compare(position, limit) or i == 77):
            out[2, i] = 1

    kind, i = wg.zeros(1, number).numpy().dtype, np.arange(200)
    for first in np.array([0, -70, 2**31 - 70]).astype(kind):
        positions = first + i.astype(kind)
        for limit in positions[[0, 1, 63, 64, 69, 70, 199]]:
            mark(first, limit, out := np.zeros((3, 200), np.int32), size=200)
            holds = compare(positions, limit)
            np.testing.assert_array_equal(out, [holds, compare(limit, positions) & (i > 2), ~(holds | (i == 77))])


@pytest.mark.parametrize("number", [wg.i32, wg.u32])
def test_positions_divided_into_rows(native, number):
    @wg.kernel
    def place(first: number, width: number, out):
        i = wg.thread_id()
        position = first + number(i)
        out[0, i], out[1, i] = position // width, position % width
        out[2, i], out[3, i] = position // 7, first // 1000

    kind = wg.zeros(1, number).numpy().dtype
    for first in np.array([0, 937, -130, 2**31 - 130]).astype(kind):
        for width in np.array([1, 3, 64, 100, 1000, -100, 2**31 - 1]).astype(kind):
            place(first, width, out := np.zeros((4, 300), kind), size=300)
            positions = first + np.arange(300).astype(kind)
            expected = [positions // width, positions % width, positions // 7, np.full(300, first // 1000)]
            np.testing.assert_array_equal(out, expected)


@pytest.mark.parametrize("dtype", ["i4", "i8", "f4", "f8"])
def test_atomics_of_all_lanes_on_one_element(native, dtype):
    @wg.kernel
    def total(x, totals, before, counts):
        i = wg.thread_id()
        if i % 100 != 99:
            before[i] = wg.atomic_add(totals, 0, x[i])
            wg.atomic_max(totals, 1, x[i])
            wg.atomic_add(counts, i % 3, x[i])

    x = (np.random.default_rng(0).random(330) * 1000).astype(dtype)
    totals, before, counts = np.zeros(2, dtype), np.zeros_like(x), np.zeros(3, dtype)
    total(x, totals, before, counts, size=len(x))
    is_counted = np.arange(330) % 100 != 99
    sums = np.cumsum(x[is_counted], dtype=dtype)
    assert list(totals) == [sums[-1], x[is_counted].max()] and list(before[is_counted]) == [0, *sums[:-1]]
    assert list(counts) == [np.cumsum((x * is_counted)[at::3], dtype=dtype)[-1] for at in range(3)]


@pytest.mark.parametrize("dtype", ["i4", "i8", "u8"])
@pytest.mark.parametrize("stray", [-1, 50, 2**31, 2**32 + 1, -(2**63)])
def test_one_stray_index_among_many_is_caught(native, stray, dtype):
    @wg.kernel
    def gather(x, indices, out):
        i = wg.thread_id()
        if i != 20:
            out[i] = x[indices[i]]

    x, out = np.arange(50, dtype=np.float32), np.zeros(200, np.float32)
    indices = (np.arange(200) * 7 % 50).astype(dtype)
    indices[20] = bad = np.array(stray if dtype != "i4" else np.clip(stray, -(2**31), 2**31 - 1)).astype(dtype)
    gather(x, indices, out, size=200)
    np.testing.assert_array_equal(np.delete(out, 20), np.delete(indices, 20))
    indices[157] = bad
    with pytest.raises(wg.KernelError, match="157"):
        gather(x, indices, out, size=200)


@pytest.mark.parametrize("dtype", ["u8", "i32", "f64"])
def test_inactive_lanes_may_overhang_a_shared_array(native, dtype):
    number = getattr(wg, dtype)

    @wg.kernel(threads=128, bounds_check=False)
    def shift(x, by: wg.i32, spare: wg.i32):
        row, t = wg.shared(128, number), wg.i32(wg.local_id())
        row[t] = 0
        wg.barrier()
        if -spare <= t + by < 128 + spare:
            row[wg.u32(t + by)] = x[t]
        wg.barrier()
        if 0 <= t - by < 128:
            x[t] = row[wg.u32(t - by)]

    for by in (-65, -5, 1, 60):
        start = np.arange(1, 129).astype(wg.zeros(1, number).numpy().dtype)
        shift(x := start.copy(), by, 0, size=128)
        source = np.arange(128) - by
        moved = np.where((source - by >= 0) & (source - by < 128), start[(source - by) % 128], 0)
        np.testing.assert_array_equal(x, np.where((source >= 0) & (source < 128), moved, start))
        with pytest.raises(wg.KernelError, match="outside"):
            shift(x, by, 1, size=128)
