"""The checker, from Python: each bug that it reports, and the correct kernels that come closest to one."""

import inspect
import re

import numpy as np
import pytest

import wave_gpu as wg


@pytest.fixture(params=[8, 32, 64])
def checker(request):
    with wg.device("emulator", check=True, wave_width=request.param) as chosen:
        yield chosen


def report(kernel, *args, **launch):
    with pytest.raises(wg.KernelError) as caught:
        kernel(*args, **launch)
        wg.synchronize()
    return caught.value


def marked_lines(kernel):
    """The lines of a kernel that a report should name."""
    lines, first = inspect.getsourcelines(inspect.unwrap(kernel))
    return {first + at for at, line in enumerate(lines) if "# named" in line}


def assert_reports(words, kernel, *args, **launch):
    error = report(kernel, *args, **launch)
    assert words in str(error)
    assert error.kernel == kernel.__name__
    assert {int(line) for line in re.findall(r"test_checker\.py:(\d+)", str(error))} == marked_lines(kernel)
    return str(error)


def ints(count):
    return np.zeros(count, np.int32)


@wg.kernel(threads=128)
def reverse(out, synchronise: wg.const):
    tile = wg.shared(128, wg.i32)
    i = wg.local_id()
    tile[i] = i  # named
    if synchronise:
        wg.barrier()
    out[wg.thread_id()] = tile[127 - i]  # named


def test_a_missing_barrier_is_a_race_between_waves(checker):
    out = ints(256)
    text = assert_reports("race on tile[127]", reverse, out, False)
    assert "write by thread 127 " in text and "read by thread 0 " in text
    reverse(out, True)
    np.testing.assert_array_equal(out, 127 - np.arange(256) % 128)


def test_lockstep_orders_nothing_but_a_wave_barrier_does(checker):
    @wg.kernel(threads=64)
    def swap(out, synchronise: wg.const):
        tile = wg.shared(64, wg.i32)
        i = wg.local_id()
        tile[i] = i  # named
        if synchronise:
            wg.wave_barrier()
        out[i] = tile[i ^ 1]  # named

    out = ints(64)
    assert_reports("race", swap, out, False)
    swap(out, True)
    np.testing.assert_array_equal(out, np.arange(64) ^ 1)


def test_a_barrier_does_not_order_workgroups(checker):
    @wg.kernel(threads=32)
    def pass_on(a, out):
        i = wg.thread_id()
        a[i] = i  # named
        wg.barrier()
        out[i] = a[i % 32]  # named

    assert "different workgroups" in assert_reports("race on a[0]", pass_on, ints(64), ints(64))


def test_a_sum_needs_an_atomic(checker):
    @wg.kernel
    def plain(values, total):
        total[0] += values[wg.thread_id()]  # named

    @wg.kernel
    def atomic(values, total):
        wg.atomic_add(total, 0, values[wg.thread_id()])

    values, total = np.arange(1000, dtype=np.int32), ints(1)
    assert_reports("race on total[0]", plain, values, ints(1))
    atomic(values, total)
    assert total[0] == values.sum()


def test_overlapping_arguments_race_and_the_report_gives_indices(checker):
    @wg.kernel(threads=(8, 8))
    def copy(source, target):
        x, y = wg.thread_id(0), wg.thread_id(1)
        value = source[y, x]  # named
        target[y, x] = value  # named

    a = np.arange(64, dtype=np.float32).reshape(8, 8)
    copy(a, a, size=(8, 8))
    assert_reports("race on target[0, 1]", copy, a, a.T, size=(8, 8))


def test_threads_may_raise_one_flag_and_swap_from_a_stale_guess(checker):
    @wg.kernel
    def search(values, found, product):
        value = values[wg.thread_id()]
        if value > 1:
            found[0] = 1
            old = product[0]
            while True:
                seen = wg.atomic_cas(product, 0, old, old * value)
                if seen == old:
                    break
                old = seen

    values, found, product = np.ones(600, np.int32), ints(1), np.ones(1, np.int32)
    values[::50] = 3
    search(values, found, product)
    assert (found[0], product[0]) == (1, 3**12)


def test_the_last_workgroup_may_read_what_fences_have_published(checker):
    @wg.kernel(threads=64)
    def total(values, parts, tickets, out, fenced: wg.const):
        part = wg.workgroup_reduce_add(values[wg.thread_id()])
        if wg.local_id() == 0:
            parts[wg.workgroup_id()] = part  # named
            if fenced:
                wg.fence("device")
            if wg.atomic_add(tickets, 0, 1) == wg.grid_size() - 1:
                wg.fence("device")
                for group in range(wg.grid_size()):
                    out[0] += parts[group]  # named

    values, out = np.arange(320, dtype=np.int32), ints(1)
    total(values, ints(5), ints(1), out, True)
    assert out[0] == values.sum()
    assert_reports("race on parts[0]", total, values, ints(5), ints(1), out, False)


def test_shared_memory_must_be_written_before_it_is_read(checker):
    @wg.kernel(threads=64)
    def partly_filled(out, n):
        tile = wg.shared(64, wg.i32)
        i = wg.local_id()
        if i < n:
            tile[i] = i
        wg.barrier()
        out[i] = tile[i]  # named

    assert "tile[40]" in assert_reports("uninitialised", partly_filled, ints(64), 40)


def test_a_barrier_that_some_threads_go_round_is_divergent(checker):
    @wg.kernel(threads=64)
    def skipped(counts, out):
        i = wg.local_id()
        if counts[i] > 1:
            wg.barrier()  # named
        out[i] = i  # named

    @wg.kernel(threads=64)
    def uneven(counts, out):
        i = wg.local_id()
        for _ in range(counts[i]):
            wg.barrier()  # named
        out[i] = i  # named

    for kernel in (skipped, uneven):
        kernel(np.full(64, 2, np.int32), ints(64))
        assert_reports("divergent barrier", kernel, np.arange(64, dtype=np.int32) % 2 + 1, ints(64))


def test_an_early_return_before_a_barrier_is_fine(checker):
    @wg.kernel(threads=64)
    def guarded(out, n):
        tile = wg.shared(64, wg.i32)
        i = wg.thread_id()
        if i >= n:
            out[i] = -1
            return
        tile[i] = i
        wg.barrier()
        out[i] = tile[n - 1 - i]

    out = ints(64)
    guarded(out, 40)
    assert out.tolist() == [*range(39, -1, -1), *[-1] * 24]


def test_a_shuffle_from_an_inactive_lane_matters_only_if_its_value_is_used(checker):
    @wg.kernel(threads=8)
    def sum_of_four(values, out, writers):
        i = wg.lane_id()
        if i < 4:
            value = values[i]
            value += wg.wave_shuffle_down(value, 2)  # named
            value += wg.wave_shuffle_xor(value, 1)
            if i < writers:
                out[i] = value  # named

    values, out = np.arange(1, 9, dtype=np.int32), ints(8)
    sum_of_four(values, out, 1)
    assert out[0] == 10
    assert_reports("shuffle from an inactive lane", sum_of_four, values, out, 4)


def test_a_reduction_over_a_partial_last_wave_is_fine(checker):
    @wg.kernel(threads=43)
    def total(values, out):
        value = values[wg.thread_id()]
        offset = wg.wave_width() // 2
        while offset > 0:
            value += wg.wave_shuffle_down(value, offset)
            offset //= 2
        if wg.lane_id() == 0:
            wg.atomic_add(out, 0, value)

    values, out = np.arange(86, dtype=np.int32), ints(1)
    total(values, out)
    assert out[0] == values.sum()


@pytest.mark.parametrize("opt_level", [0, 2])
def test_only_a_zero_divisor_that_is_reached_is_reported(checker, opt_level):
    @wg.kernel(opt_level=opt_level, bounds_check=False)
    def divide(divisors, out, careful):
        i = wg.thread_id()
        divisor = divisors[i]
        for _ in range(careful + 1):
            out[i] += 100 // divisor if divisor != 0 or not careful else -1  # named

    divisors, out = np.array([5, -7, 0, 1], np.int32), ints(4)
    divide(divisors, out, 1)
    assert out.tolist() == [40, -30, -2, 200]
    assert "thread 2 " in assert_reports("division by zero", divide, divisors, out, 0)


def test_the_checker_is_off_by_default_and_the_environment_turns_it_on(emulator, python):
    script = """
        import wave_gpu as wg

        @wg.kernel
        def collide(out):
            out[0] = wg.thread_id()

        collide(wg.zeros(2))
        wg.synchronize()
    """
    python(script, env={"WAVE_CHECK": "0"})
    assert "data race on out[0]" in python(script, env={"WAVE_CHECK": "1"}, check=False).stderr
