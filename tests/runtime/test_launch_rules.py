"""Launches that would be wrong in silence are refused, and the right ones that look like them run."""

import contextlib
import math

import numpy as np
import pytest

import wave_gpu as wg


@pytest.fixture(params=[0, 2], ids=["O0", "O2"])
def kernel(request):
    """The rules read a kernel's code, so they must hold however far that was optimised."""
    return wg.kernel(opt_level=request.param)


def ints(*shape):
    return np.zeros(shape, np.int32)


# The default size


def test_a_guard_beyond_the_default_size(device):
    @wg.kernel
    def count(hits, n):
        if wg.thread_id() < n:
            wg.atomic_add(hits, 0, 1)

    with pytest.raises(ValueError, match="size"):
        count(np.zeros(1, np.int32), 100_000)


def is_inside(i, n):
    return i < n


@pytest.mark.parametrize(
    ("guard", "n", "threads"),
    [
        (lambda i, n: i < n, 1000, 1000),
        (lambda i, n: n > i, 5, 5),
        (lambda i, n: i <= n, 4, 5),
        (lambda i, n: not i >= n, 1000, 1000),
        (lambda i, n: i < n - 1, 1000, 999),
        (lambda i, n: n - i > 0, 1000, 1000),
        (lambda i, n: 4 * i + 3 < n, 1000, 250),
        (lambda i, n: i // 10 < n, 100, 1000),
        (lambda i, n: 0 <= i < n, 1000, 1000),
        (lambda i, n: i < n and i >= 0, 1000, 1000),
        (lambda i, n: i < n[0] * n[1], (30, 20), 600),
        (lambda i, n: i < n, 1e3, 1000),
        (lambda i, n: i < n, np.int64(1000), 1000),
        (lambda i, n: i < n, np.uint32(1000), 1000),
        (lambda i, n: i < n, np.uint8(200), 200),
        (lambda i, n: i < n, 2**40, 2000),
        (lambda i, n: i < 1000, 0, 1000),
        (lambda i, n: wg.workgroup_id() * wg.workgroup_size() + wg.local_id() < n, 1000, 1000),
        (lambda i, n: 10 <= i < n, 1000, 990),
        (lambda i, n: i < n and i % 100 == 99, 1000, 10),
        (lambda i, n: i < n and wg.local_id() == 0, 1000, 4),
        (lambda i, n: i * n < 1.0, 2**-10, 1024),
        (lambda i, n: n[0] + i * n[1] < n[2], (1.0, 0.25, 101.0), 400),
        (lambda i, n: i < n and wg.grid_size() > 0, 1000, 1000),
        (is_inside, 1000, 1000),
    ],
)
def test_each_form_of_guard(device, kernel, guard, n, threads):
    @kernel
    def count(hits, n):
        if guard(wg.thread_id(), n):
            wg.atomic_add(hits, 0, 1)

    hits = ints(4)
    with pytest.raises(ValueError, match="size="):
        count(hits, n)
    count(hits, n, size=2000)
    assert hits[0] == threads


def leaves_early(hits, n):
    if wg.thread_id() >= n:
        return
    wg.atomic_add(hits, 0, 1)


def selects(hits, n):
    wg.atomic_add(hits, 0, 1 if wg.thread_id() < n else 0)


def reduces(hits, n):
    total = wg.workgroup_reduce_add(1 if wg.thread_id() < n else 0)
    if wg.local_id() == 0:
        wg.atomic_add(hits, 0, total)


def also_reads(hits, n):
    if wg.thread_id() < n and hits[1] == 0:
        wg.atomic_add(hits, 0, 1)


@pytest.mark.parametrize("count", [leaves_early, selects, reduces, also_reads])
def test_a_guard_is_judged_at_each_launch(device, kernel, count):
    count = kernel(count)
    for launch in (count, wg.load(count.compile(ints(1), 1).to_bytes())[count.__name__]):
        hits = ints(512)
        for n in (512, 513, 512, 100, 100_000):
            with pytest.raises(ValueError, match="size=") if n > 512 else contextlib.nullcontext():
                launch(hits, n)
        assert hits[0] == 1124


@pytest.mark.parametrize(
    ("lang", "source"),
    [
        ("cpp", "__global__ void k(int* a, int n) { if (blockIdx.x * blockDim.x + threadIdx.x < n) atomicAdd(a, 1); }"),
        ("rust", "#[kernel] fn k(a: &mut [i32], n: usize) { if thread_id() < n { atomic_add(a, 0, 1); } }"),
        ("typescript", "export function k(a: Int32Array, n: number): void { if (threadId() < n) atomicAdd(a, 0, 1); }"),
    ],
)
def test_a_guard_in_another_language(device, lang, source):
    count, hits = wg.compile(source, lang)["k"], ints(1)
    with pytest.raises(ValueError, match="size="):
        count(hits, 1000)
    count(hits, 1000, size=1000)
    assert hits[0] == 1000


def loads_a_weight_first(total, w, n):
    weight = w[wg.thread_id() % len(w)]
    if wg.thread_id() < n:
        wg.atomic_add(total, 0, weight)


def loads_by_a_quotient_first(total, w, n):
    weight = w[wg.thread_id() // 500]
    if wg.thread_id() < n:
        wg.atomic_add(total, 0, weight)


def fills_bins(total, w, n):
    wg.atomic_add(total, wg.thread_id() % 4, 1 if wg.thread_id() < n else 0)


def fills_bins_by_data(total, w, n):
    wg.atomic_add(total, w[wg.thread_id() % 4], 1 if wg.thread_id() < n else 0)


def selects_by_a_float(total, w, n):
    wg.atomic_add(total, 0, 1 if (wg.thread_id() + 0.5) / n < 1.0 else 0)


def reads_the_grid_beside_a_loop(total, w, n):
    if wg.thread_id() < n:
        for k in range(w[0]):
            wg.atomic_add(total, k, min(wg.grid_size(), 1))


@pytest.mark.parametrize(
    "count",
    [
        loads_a_weight_first,
        loads_by_a_quotient_first,
        fills_bins,
        fills_bins_by_data,
        selects_by_a_float,
        reads_the_grid_beside_a_loop,
    ],
)
def test_a_guard_is_no_mask_if_further_threads_could_run(device, kernel, count):
    count, total, w = kernel(count), ints(4), np.ones(4, np.int32)
    with pytest.raises(ValueError, match="size="):
        count(total, w, 1000)
    count(total, w, 1000, size=1024)
    assert total.sum() == 1000


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_rules_hold_in_a_long_kernel(device, dtype):
    harmonics = tuple(range(1, 25))

    def series(x):
        total = 0.0
        for k in harmonics:
            total += math.sin(k * x) / k
        return total

    def guards_first(out, n):
        if wg.thread_id() < n:
            wg.atomic_add(out, 0, series(wg.thread_id() / n))

    def guards_last(out, n):
        if series(wg.thread_id() / n) < 9 and wg.thread_id() < 1000:
            wg.atomic_add(out, 0, 1)

    def pads(out, n):
        wg.barrier()
        if series(wg.thread_id() % 7 / n) < 9:
            wg.atomic_add(out, 0, 1)

    def races(out, n):
        out[int(series(out.shape[0] / n) > 9)] += 1

    out = np.zeros(2, dtype)
    for refused in (guards_first, guards_last, pads):
        with pytest.raises(ValueError, match="size"):
            wg.kernel(refused)(out, 1000)
    with pytest.raises(wg.KernelError, match="race"):
        wg.kernel(races)(out, 1000)
    wg.kernel(guards_first)(out, 2)
    assert out[0] == pytest.approx(series(0.5), rel=1e-5)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "name", ["exp", "expm1", "log1p", "sin", "tan", "atan", "tanh", "sinh", "asinh", "erf", "erfc", "gamma", "lgamma"]
)
def test_a_comparison_in_the_maths_library_is_no_guard(device, dtype, name):
    function = getattr(math, name)

    @wg.kernel
    def add_up(total, start, step):
        wg.atomic_add(total, 0, function(start + wg.thread_id() * step))

    for step in (0.125, -0.125):
        total = np.zeros(4, dtype)
        add_up(total, 0.5, step)
        assert total[0] == pytest.approx(sum(function(0.5 + i * step) for i in range(4)), rel=1e-5)


def test_threads_that_are_shared_out_by_the_grid_need_no_size(device, kernel):
    @kernel
    def unrolled(hits, n):
        for turn in (0, 1, 2, 3):
            if wg.thread_id() + turn * wg.grid_size() * wg.workgroup_size() < n:
                wg.atomic_add(hits, 0, 1)

    @kernel
    def guarded(hits, n):
        if wg.thread_id() < n:
            for _ in range(wg.thread_id(), n, wg.grid_size() * wg.workgroup_size()):
                wg.atomic_add(hits, 0, 1)

    for count in (unrolled, guarded):
        hits = ints(1)
        count(hits, 1000)
        assert hits[0] == 1000


def masks_at_a_clamped_index(a, n):
    j = min(wg.thread_id(), len(a) - 1)
    a[j] = 1 if j < n else 0


def masks_a_sum(a, n):
    wg.atomic_add(a, wg.thread_id() // 2 * 2 + wg.thread_id() % 2, 1 if wg.thread_id() < n else 0)


def has_a_float_bound(a, n):
    if wg.thread_id() / n < 1.0:
        a[wg.thread_id()] = 1


def masks(a, n):
    i = wg.thread_id()
    a[i] = 1 if i < n else 0


def masks_rows(a, n):
    row, column = divmod(wg.thread_id(), 2)
    a[2 * row + column] = 1 if row < n else 0


def also_checks_the_length(a, n):
    i = wg.thread_id()
    if i < n and i < len(a):
        a[i] = 1


def takes_the_lesser(a, n):
    if wg.thread_id() < min(n, len(a)):
        a[wg.thread_id()] = 1


def has_a_lower_bound(a, n):
    if wg.thread_id() >= n:
        wg.atomic_add(a, 0, 1)
    if wg.thread_id() >= -n:
        a[wg.thread_id()] = 1


def works_on_a_part(a, n):
    if n // 2 + wg.thread_id() < n:
        a[wg.thread_id()] = 1


def loops_to_the_bound(a, n):
    for j in range(wg.thread_id(), n):
        if j == n - 1:
            a[wg.thread_id()] = 1


def strides_to_the_bound(a, n):
    for j in range(wg.thread_id(), n, wg.grid_size() * wg.workgroup_size()):
        if j % 125 == 0:
            a[j // 125] = 1


@pytest.mark.parametrize(
    "fill",
    [
        masks,
        masks_at_a_clamped_index,
        masks_a_sum,
        has_a_float_bound,
        masks_rows,
        also_checks_the_length,
        takes_the_lesser,
        has_a_lower_bound,
        works_on_a_part,
        loops_to_the_bound,
        strides_to_the_bound,
    ],
)
def test_a_large_argument_that_asks_for_no_more_threads(device, kernel, fill):
    a = ints(8)
    kernel(fill)(a, 1000)
    assert a.tolist() == [1] * 8


def test_a_mask_without_bounds_checks(device):
    @wg.kernel(bounds_check=False)
    def add_up(x, total, n):
        value = x[2 * (wg.thread_id() // 2)]
        wg.atomic_add(total, 0, value if wg.thread_id() < n else 0)

    total = ints(1)
    add_up(np.ones(8, np.int32), total, 1000)
    assert total[0] == 8


# Axes and workgroups


def test_a_size_with_too_few_axes(device):
    @wg.kernel
    def fill(a):
        a[wg.thread_id(1), wg.thread_id(0)] = 1

    with pytest.raises(ValueError, match="size"):
        fill(np.zeros((3, 4)), size=4)


def test_an_axis_of_one_thread_must_be_given(device):
    fill = wg.compile("__global__ void k(int* a) { a[blockIdx.z * 4 + threadIdx.x] = 1; }", "cpp")["k"]
    for size in (4, (4,), [4, 1]):
        with pytest.raises(ValueError, match="size needs 3 axes"):
            fill(ints(8), size=size)
    a = ints(8)
    fill(a, size=(4, 1, 1))
    assert a.tolist() == [1] * 4 + [0] * 4


def test_a_tall_launch_runs(device):
    @wg.kernel
    def fill(a):
        a[wg.thread_id(1), wg.thread_id(0)] = 1

    a = np.zeros((100_000, 3), np.uint8)
    fill(a, size=(3, 100_000))
    assert a.all()


@pytest.mark.parametrize("size", [(1, 700, 1), (3, 5, 70), (33, 9, 2), (300, 3, 1), (1, 1, 300)])
def test_a_fitted_workgroup_runs_each_thread_once(device, size):
    @wg.kernel
    def count(a):
        a[wg.thread_id(2), wg.thread_id(1), wg.thread_id(0)] += 1

    a = ints(*size[::-1])
    count(a, size=size)
    assert (a == 1).all()


def test_a_kernel_that_can_tell_keeps_its_workgroup(device):
    @wg.kernel
    def measure(a):
        a[wg.thread_id(1), wg.thread_id(0)] = wg.workgroup_size(0) + wg.local_id(1)

    a = ints(40, 3)
    measure(a, size=(3, 40))
    assert (a == 256).all()


@wg.kernel(threads=(2, 1, 1))
def place(out):
    x, y, z = wg.thread_id(0), wg.thread_id(1), wg.thread_id(2)
    for axis in (0, 1, 2):
        out[z, y, x, axis] = wg.workgroup_id(axis)
        out[z, y, x, 3 + axis] = wg.grid_size(axis)


@pytest.mark.parametrize("grid", [(2, 65_536, 1), (1, 2, 66_000)])
def test_a_tall_grid_has_the_right_positions_also_in_a_graph(device, grid):
    out = wg.zeros((grid[2], grid[1], 2 * grid[0], 6), "i32")
    with wg.capture() as graph:
        place(out, grid=grid)
    graph.replay()
    z, y, x = np.indices(out.shape[:3])
    np.testing.assert_array_equal(out.numpy(), np.stack(np.broadcast_arrays(x // 2, y, z, *grid), axis=-1))


def test_a_fault_in_a_tall_grid_names_its_thread(device):
    @wg.kernel(threads=2)
    def require(row):
        assert wg.thread_id(0) != 3 or wg.thread_id(1) != row

    with pytest.raises(AssertionError) as caught:
        require(69_999, size=(5, 70_000))
        wg.synchronize()
    assert caught.value.thread == (3, 69_999, 0)


def test_a_tall_launch_with_wide_rows(device):
    """Large enough to be coarsened."""

    @wg.kernel(threads=4)
    def number(a):
        a[wg.thread_id(1), wg.thread_id(0)] = wg.thread_id(1) * 70 + wg.thread_id(0)

    a = ints(66_000, 70)
    number(a, size=(70, 66_000))
    assert (a.ravel() == np.arange(a.size)).all()


def test_a_grid_stride_loop_misses_nothing(device):
    @wg.kernel
    def fill(a):
        for i in range(wg.thread_id(), len(a), wg.grid_size() * wg.workgroup_size()):
            a[i] += 1

    a = np.zeros(10_000, np.int32)
    fill(a, size=1000)
    assert (a == 1).all()


def test_a_grid_stride_loop_over_two_axes(device):
    source = """__global__ void k(int* a, int rows, int columns) {
        for (int y = blockIdx.y * blockDim.y + threadIdx.y; y < rows; y += gridDim.y * blockDim.y)
            for (int x = blockIdx.x * blockDim.x + threadIdx.x; x < columns; x += gridDim.x * blockDim.x)
                a[y * columns + x] += 1;
    }"""
    a = ints(50, 70)
    wg.compile(source, "cpp")["k"](a, 50, 70, size=(20, 5), workgroup=(16, 4))
    assert (a == 1).all()


# Cooperating kernels


def test_threads_past_the_size_do_no_unguarded_work(device):
    @wg.kernel
    def add_up(x, total):
        part = wg.wave_reduce_add(x[wg.thread_id()])
        if wg.lane_id() == 0:
            wg.atomic_add(total, 0, part)

    total = np.zeros(1, np.int32)
    with contextlib.suppress(ValueError):
        add_up(np.ones(1024, np.int32), total, size=100)
        assert total[0] == 100


def sum_by_halves(x, total):
    partial, me, half = wg.shared(256, wg.i32), wg.local_id(), 128
    partial[me] = x[wg.thread_id()]
    while half:
        wg.barrier()
        if me < half:
            partial[me] += partial[me + half]
        half //= 2
    if me == 0:
        wg.atomic_add(total, 0, partial[0])


def sum_by_workgroups(x, total):
    part = wg.workgroup_reduce_add(x[wg.thread_id()])
    if wg.local_id() == 0:
        wg.atomic_add(total, 0, part)


def sum_after_a_barrier(x, total):
    wg.barrier()
    wg.atomic_add(total, 0, 1)


@pytest.mark.parametrize("add_up", [sum_by_halves, sum_by_workgroups, sum_after_a_barrier])
def test_a_kernel_that_never_tests_its_position_needs_whole_workgroups(device, kernel, add_up):
    add_up, x, total = kernel(add_up), np.ones(1024, np.int32), ints(1)
    for launch in (lambda: add_up(x, total, size=100), lambda: add_up(x[:1000], total)):
        with pytest.raises(ValueError, match="size"):
            launch()
    add_up(x, total, size=512)
    assert total[0] == 512


@pytest.mark.parametrize(
    "value",
    [
        lambda x, n: x[wg.thread_id()] if wg.thread_id() < n else 0,
        lambda x, n: x[wg.thread_id()] * (wg.thread_id() < 100),
        lambda x, n: x[wg.local_id()] if wg.local_id() < n else 0,
        lambda x, n: x[wg.local_id()] if wg.local_id() < 100 else 0,
        lambda x, n: 1 if wg.thread_id() < 100 * x[0] else 0,
        lambda x, n: 0 if wg.thread_id() >= n else x[wg.thread_id()],
        lambda x, n: x[wg.thread_id()] if n - wg.thread_id() > 0 else 0,
        lambda x, n: x[wg.thread_id() - 1] if 0 < wg.thread_id() < n else int(wg.thread_id() == 0),
        lambda x, n: min(max(n - wg.thread_id(), 0), 1),
    ],
)
def test_each_test_of_the_position_allows_any_size(device, kernel, value):
    @kernel
    def add_up(x, total, n):
        part = wg.workgroup_reduce_add(value(x, n))
        if wg.local_id() == 0:
            total[0] = part

    total = ints(1)
    add_up(np.ones(1024, np.int32), total, 100, size=100)
    assert total[0] == 100


@pytest.mark.parametrize(
    "value",
    [
        lambda x, i, n: x[i] - x[i - 1] if i > 0 else 0,
        lambda x, i, n: x[i] - x[i - 1] if i > 0 else x[i],
        lambda x, i, n: 0 if i < n else x[i] - x[i - n],
        lambda x, i, n: x[i] - x[max(i - 1, 0)],
        lambda x, i, n: x[i] * (i > 0),
        lambda x, i, n: 1 if i >= n else 0,
        lambda x, i, n: x[i] if wg.lane_id() < n else 0,
        lambda x, i, n: x[i] if i % 32 >= n else 0,
    ],
)
def test_a_test_that_lets_extra_threads_work_is_no_bound(device, kernel, value):
    @kernel
    def add_up(x, total, n):
        part = wg.wave_reduce_add(value(x, wg.thread_id(), n))
        if wg.lane_id() == 0:
            wg.atomic_add(total, 0, part)

    with pytest.raises(ValueError, match="whole workgroups"):
        add_up(np.arange(1024, dtype=np.int32), ints(1), 4, size=100)


@pytest.mark.parametrize("position", [lambda: wg.lane_id(), lambda: wg.thread_id() % 32], ids=["lane", "remainder"])
@pytest.mark.parametrize("length", [20, 24])
def test_a_test_of_the_lane_bounds_one_wave(device, position, length):
    @wg.kernel(threads=32)
    def add_up(out, x, n):
        lane = position()
        part = wg.wave_reduce_add(x[lane] if lane < n else 0)
        if lane == 0:
            wg.atomic_add(out, 0, part)

    out = ints(1)
    add_up(out, np.ones(length, np.int32), 20)
    assert out[0] == 20


def test_further_waves_may_repeat_the_first(device, kernel):
    @kernel
    def add_up(out, x, n):
        part = wg.wave_reduce_add(x[wg.lane_id()] if wg.lane_id() < n else 0)
        if wg.lane_id() == 0:
            out[0] = part

    out = ints(1)
    add_up(out, np.ones(20, np.int32), 20)
    assert out[0] == 20


def test_each_axis_needs_a_test_of_its_own(device):
    @wg.kernel(threads=(8, 8))
    def count(total, width):
        wg.barrier()
        if wg.thread_id(0) < width:
            wg.atomic_add(total, 0, 1)

    total = ints(1)
    with pytest.raises(ValueError, match="along y"):
        count(total, 10, size=(10, 10))
    count(total, 10, size=(10, 16))
    assert total[0] == 160


# Races


def test_every_thread_updating_one_element_is_an_error(device):
    @wg.kernel
    def add_up(x, loss):
        loss[0] += x[wg.thread_id()]

    with pytest.raises(wg.KernelError, match="race"):
        add_up(np.ones(1000, np.float32), np.zeros(1, np.float32))


def counts(x, out, n):
    out[0] += 1


def multiplies_under_a_guard(x, out, n):
    if 0 < wg.thread_id() < n:
        out[0] = out[0] * x[wg.thread_id()]


def takes_the_greatest(x, out, n):
    out[0] = max(out[0], x[wg.thread_id()])


def compares_first(x, out, n):
    if x[wg.thread_id()] > out[0]:
        out[0] = x[wg.thread_id()]


def leaves_unless_better(x, out, n):
    if x[wg.thread_id()] <= x[out[0]]:
        return
    out[0] = wg.thread_id()


def indexes_by_an_argument(x, out, n):
    out[n - 1] += x[wg.thread_id()]


def indexes_by_a_counter(x, out, n):
    for k in range(n):
        out[k] += x[wg.thread_id()]


def indexes_by_the_workgroup(x, out, n):
    out[wg.workgroup_id()] += x[wg.thread_id()]


def indexes_by_the_local_id(x, out, n):
    out[wg.local_id()] += x[wg.thread_id()]


def indexes_by_one_loaded_value(x, out, n):
    out[x[0]] += 1


def indexes_by_a_quotient(x, out, n):
    out[wg.thread_id() // n] += 1


def indexes_by_a_remainder(x, out, n):
    out[wg.thread_id() % n] += 1


def indexes_by_a_remainder_written_out(x, out, n):
    out[wg.thread_id() - wg.thread_id() // n * n] += 1


def indexes_by_a_step_of_zero(x, out, n):
    out[wg.thread_id() * (n - 37)] += 1


def indexes_by_a_sum_of_positions(x, out, n):
    out[wg.local_id() + wg.workgroup_id()] += 1


def indexes_by_a_product(x, out, n):
    out[wg.local_id() * wg.workgroup_id()] += 1


def adds_to_a_distant_element_too(x, out, n):
    if wg.thread_id() < 500:
        out[wg.thread_id()] += 1
        out[wg.thread_id() + n] -= 1


def spreads_in_a_loop(x, out, n):
    for k in range(n):
        out[wg.thread_id() + k] += x[k]


def spreads_in_an_outer_loop(x, out, n):
    for k in range(n):
        for j in range(n):
            out[wg.thread_id() + k] += x[j]


def updates_all_later_elements(x, out, n):
    for j in range(wg.thread_id() + 1, n):
        out[j] -= x[wg.thread_id()]


def strides_by_the_workgroups(x, out, n):
    for j in range(wg.thread_id(), len(out), wg.grid_size()):
        out[j] += 1


def takes_the_greatest_of_neighbours(x, out, n):
    for k in range(n):
        out[wg.thread_id() + k] = max(out[wg.thread_id() + k], x[wg.thread_id()])


def adds_to_a_neighbour_too(x, out, n):
    if wg.thread_id() < n:
        out[wg.thread_id()] += 1
        out[wg.thread_id() + 1] -= 1


def adds_through_a_variable(x, out, n):
    total = out[0]
    for k in range(n):
        total += x[k]
    out[0] = total


def adds_once_for_each_workgroup(x, out, n):
    part = wg.workgroup_reduce_add(x[wg.thread_id()])
    if wg.local_id() == 0:
        out[0] += part


def adds_in_shared_memory(x, out, n):
    total = wg.shared(1, wg.i32)
    total[0] = 0
    wg.barrier()
    total[0] += x[wg.thread_id()]
    wg.barrier()
    out[wg.workgroup_id()] = total[0]


@pytest.mark.parametrize(
    "racing",
    [
        counts,
        multiplies_under_a_guard,
        takes_the_greatest,
        compares_first,
        leaves_unless_better,
        indexes_by_an_argument,
        indexes_by_a_counter,
        indexes_by_the_workgroup,
        indexes_by_the_local_id,
        indexes_by_one_loaded_value,
        indexes_by_a_quotient,
        indexes_by_a_remainder,
        indexes_by_a_remainder_written_out,
        indexes_by_a_step_of_zero,
        indexes_by_a_sum_of_positions,
        indexes_by_a_product,
        adds_to_a_distant_element_too,
        spreads_in_a_loop,
        spreads_in_an_outer_loop,
        updates_all_later_elements,
        strides_by_the_workgroups,
        takes_the_greatest_of_neighbours,
        adds_to_a_neighbour_too,
        adds_through_a_variable,
        adds_once_for_each_workgroup,
        adds_in_shared_memory,
    ],
)
def test_each_provable_race_is_refused_at_the_launch(device, kernel, racing):
    out = wg.zeros(1024, "i32")
    with pytest.raises(wg.KernelError, match=r"race.*atomic_add") as caught:
        kernel(racing)(wg.ones(1024, "i32"), out, 37)
    assert (caught.value.kernel, caught.value.file) == (racing.__name__, "test_launch_rules.py")
    assert caught.value.line in [line for *_, line in racing.__code__.co_lines()]
    assert not out.numpy().any()


def test_an_index_that_ignores_an_axis_races_only_if_the_launch_has_it(device):
    @wg.kernel
    def add_rows(a, sums):
        sums[1, wg.thread_id(0)] += a[wg.thread_id(1), wg.thread_id(0)]

    a, sums = np.ones((3, 5), np.int32), ints(2, 5)
    for launch in (add_rows, wg.load(add_rows.compile(a, sums).to_bytes())["add_rows"]):
        launch(a, sums, size=(5, 1))
        with pytest.raises(wg.KernelError, match=r"race on sums\[1, 0\]: thread 0 .* thread \(0, 1, 0\)"):
            launch(a, sums, size=(5, 3))
    assert sums[1].tolist() == [2] * 5


@pytest.mark.parametrize(
    ("lang", "source"),
    [
        ("cpp", "__global__ void k(int* a) { (*a)++; }"),
        ("rust", "#[kernel] fn k(a: &mut [i32]) { a[0] += 1; }"),
        ("typescript", "export function k(a: Int32Array): void { a[0] += 1; }"),
    ],
)
def test_a_race_in_another_language(device, lang, source):
    bump, a = wg.compile(source, lang)["k"], ints(1)
    bump(a)
    with pytest.raises(wg.KernelError, match="race"):
        bump(a, size=2)
    assert a[0] == 1


def test_a_race_is_judged_by_the_arguments_of_each_launch(device):
    out = ints(512)
    for n in (2, 3, 2, 1):
        with pytest.raises(wg.KernelError, match="race") if n == 3 else contextlib.nullcontext():
            wg.kernel(multiplies_under_a_guard)(out, out, n)


def test_a_thread_that_faults_is_not_said_to_race(device, kernel):
    @kernel
    def transposed(a):
        a[wg.thread_id(1), wg.thread_id(0)] += 1

    @kernel
    def alone(a):
        assert wg.thread_id(0) + wg.thread_id(1) == 0
        a[0, 0] += 1

    for mistaken, error in ((transposed, IndexError), (alone, AssertionError)):
        with pytest.raises(error):
            mistaken(ints(4, 3), size=(4, 3))
            wg.synchronize()


def test_an_array_whose_elements_are_one_is_not_updated(device):
    @wg.kernel
    def bump(a):
        a[wg.thread_id()] += 1

    one = ints(1)
    with pytest.raises(wg.KernelError, match="race"):
        bump(np.lib.stride_tricks.as_strided(one, (8,), (0,)))
    assert one[0] == 0


def clamps_its_index(x, out, n):
    j = min(wg.thread_id(), n)
    out[j] = max(out[j], 1)


def clamps_both_indices(x, out, n):
    j = min(wg.thread_id(), n)
    if out[j] < x[j + 1]:
        out[j] = x[j + 1]


def raises_neighbours_alike(x, out, n):
    for j in range(wg.thread_id(), min(wg.thread_id() + 3, len(x))):
        out[j] = max(out[j], x[j] + 1)


def spreads_once(x, out, n):
    for k in range(n):
        out[wg.thread_id() + k] += 1


def spreads_until_the_data_says(x, out, n):
    for k in range(9):
        out[wg.thread_id() + k] += 1
        if x[k] == 0:
            break


def spreads_in_turns(x, out, n):
    for k in range(n + 1):
        out[wg.thread_id() ^ k] += 1 - k
        wg.barrier()


def updates_its_own_run(x, out, n):
    for j in range(4 * wg.thread_id(), min(4 * wg.thread_id() + 4, len(out))):
        out[j] += 1


def first_thread(x, out, n):
    if wg.thread_id() == 0:
        out[0] += 1


def chosen_thread(x, out, n):
    if wg.thread_id() != n:
        return
    out[0] += 1


def only_one_passes(x, out, n):
    if wg.thread_id() < n:
        out[0] += 1


def sets_a_flag(x, out, n):
    if x[wg.thread_id()] > 5:
        out[0] = 1


def sets_a_flag_unless_set(x, out, n):
    if out[0] == 0:
        out[0] = 1


def sets_a_bit(x, out, n):
    out[0] |= 1


def raises_to_a_floor(x, out, n):
    out[0] = max(out[0], n)


def only_one_matches(x, out, n):
    if x[wg.thread_id()] == 7:
        out[0] += 1


def scatters_by_a_permutation(x, out, n):
    out[x[wg.thread_id()]] += 1


def one_for_each_workgroup(x, out, n):
    part = wg.workgroup_reduce_max(n)
    if wg.local_id() == 0:
        out[wg.workgroup_id()] += part


def one_of_each_pair(x, out, n):
    if wg.thread_id() % 2 == 0:
        out[wg.thread_id() // 2] += 1


def by_row_and_column(x, out, n):
    row, column = divmod(wg.thread_id(), 32)
    out[column * 16 + row] += 1


def takes_turns(x, out, n):
    for turn in range(256):
        if wg.local_id() == turn:
            out[wg.workgroup_id()] += turn == 3
        wg.barrier()


def all_read_before_any_writes(x, out, n):
    old = out[wg.workgroup_id()]
    wg.barrier()
    out[wg.workgroup_id()] = old + 1


def adds_twice(x, out, n):
    out[wg.thread_id()] += 3
    out[wg.thread_id() * n] -= 2


def adds_to_a_neighbour_later(x, out, n):
    turn = 0
    while True:
        wg.barrier()
        if turn == n:
            break
        out[wg.thread_id()] += 3
        turn += 1
    out[wg.thread_id() ^ 1] -= 2


def holds_a_lock(x, out, n):
    if wg.local_id() == 0:
        while wg.atomic_cas(out, 1, 0, 1) != 0:
            pass
        wg.fence()
        out[0] += wg.workgroup_id()
        wg.fence()
        wg.atomic_exchange(out, 1, 0)


def adds_privately(x, out, n):
    own = wg.private(2, wg.i32)
    own[n] = 0
    own[n] += 1
    out[wg.thread_id()] = own[n]


def never_loops(x, out, n):
    for _ in range(n - 1):
        out[1] += 1
    out[0] = 1


@pytest.mark.parametrize(
    "right",
    [
        clamps_its_index,
        clamps_both_indices,
        raises_neighbours_alike,
        spreads_once,
        spreads_until_the_data_says,
        spreads_in_turns,
        updates_its_own_run,
        first_thread,
        chosen_thread,
        only_one_passes,
        sets_a_flag,
        sets_a_flag_unless_set,
        sets_a_bit,
        raises_to_a_floor,
        only_one_matches,
        scatters_by_a_permutation,
        one_for_each_workgroup,
        one_of_each_pair,
        by_row_and_column,
        takes_turns,
        all_read_before_any_writes,
        adds_twice,
        adds_to_a_neighbour_later,
        holds_a_lock,
        adds_privately,
        never_loops,
    ],
)
def test_an_update_that_loses_nothing_runs(device, kernel, right):
    out = ints(512)
    kernel(right)(np.arange(512, dtype=np.int32), out, 1)
    assert out[0] == 1


# Pointers


def test_a_cuda_pointer_takes_a_contiguous_matrix(device):
    a = np.zeros((2, 3), np.float32)
    wg.compile("__global__ void bump(float* a) { a[threadIdx.x] += 1; }", lang="cpp")["bump"][1, 6](a)
    assert (a == 1).all()


@pytest.mark.parametrize("make", [np.zeros, wg.zeros], ids=["numpy", "wave"])
@pytest.mark.parametrize(
    ("lang", "source"),
    [
        ("cpp", "__global__ void k(int a[]) { a[threadIdx.x] = threadIdx.x + 1; }"),
        ("rust", "#[kernel] fn k(a: &mut [i32]) { a[thread_id()] = thread_id() as i32 + 1; }"),
        ("typescript", "export function k(a: Int32Array): void { a[threadId()] = threadId() + 1; }"),
    ],
)
def test_a_flat_array_takes_any_rank_in_row_major_order(device, make, lang, source):
    number = wg.load(wg.compile(wg.compile(source, lang).disassemble(), "asm").to_bytes())["k"]
    for shape in [(), (2, 3), (2, 1, 3, 4)]:
        a = make(shape, np.int32)
        number(a)
        assert np.asarray(a).ravel().tolist() == list(range(1, math.prod(shape) + 1))
    with pytest.raises(IndexError):
        number(a, size=25)
        wg.synchronize()
    for view in (a.T, a[..., :2]):
        with pytest.raises(TypeError, match="contiguous"):
            number(view)


def test_a_python_kernel_keeps_its_rank(device):
    with pytest.raises(TypeError, match="1-d"):
        wg.compile("def k(a: i32[:]):\n    a[0] = 1")["k"](ints(2, 3))
