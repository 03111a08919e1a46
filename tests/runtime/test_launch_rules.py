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
