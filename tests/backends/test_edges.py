"""Launches and copies past the limits that a backend has to work round."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import wave_gpu as wg


@wg.kernel
def bump(a):
    a[wg.thread_id()] += 1


def test_a_grid_of_more_than_65535_workgroups(device):
    @wg.kernel(threads=1)
    def place(out):
        out[wg.workgroup_id(1), wg.workgroup_id(0)] = wg.thread_id() + wg.grid_size() * wg.workgroup_id(1)

    out = wg.zeros((2, 140_000), "i32")
    place(out, grid=(140_000, 2))
    np.testing.assert_array_equal(out.numpy().ravel(), np.arange(280_000))


def test_arguments_too_large_for_push_constants(device):
    @wg.kernel
    def gather(parts, out, at):
        for part in parts:
            out[at] += part[0, 1, 0, 1]

    parts, out = tuple(wg.array(np.full((1, 2, 1, 2), 1 << n, "i4")) for n in range(12)), wg.zeros(20, "i32")
    for at in range(20):
        gather(parts, out, at, size=1)
    assert out.to_list() == [4095] * 20


@pytest.mark.parametrize("shape", [(5, 3, 3), (1, 1, 37), (7, 1, 1)])
def test_threads_fill_waves_along_x_first(device, shape):
    @wg.kernel(threads=shape)
    def place(out):
        x, y, z = wg.local_id(0), wg.local_id(1), wg.local_id(2)
        wg.barrier()
        out[z, y, x, 0] = wg.wave_id() * wg.wave_width() + wg.lane_id()
        out[z, y, x, 1] = wg.wave_reduce_add(1)

    out, threads, width = np.zeros((*shape[::-1], 2), "i4"), np.arange(np.prod(shape)), device.wave_width
    place(out, grid=1)
    present = np.minimum(width, len(threads) - threads // width * width)
    np.testing.assert_array_equal(out.reshape(-1, 2), np.stack([threads, present], axis=1))


def test_a_bad_index_that_all_threads_share_is_not_read(device):
    @wg.kernel
    def peek(a, out, at):
        tile = wg.shared(4, wg.f32)
        if wg.thread_id() == 3:
            out[0] = a[at] + tile[at]

    with pytest.raises(IndexError, match="index 2000000000"):
        peek(wg.zeros(64), wg.zeros(1), 2_000_000_000)
        wg.synchronize()


@pytest.mark.parametrize("meets", [False, True])
def test_hundreds_of_checks_in_a_row(device, meets):
    @wg.kernel(threads=9)
    def spread(out):
        if meets:
            wg.barrier()
        for column in tuple(range(200)):
            out[wg.thread_id(), column] = column

    out = wg.zeros((9, 200), "i32")
    spread(out, size=9)
    assert out.to_list() == [list(range(200))] * 9


@pytest.mark.parametrize("dtype", [np.int8, np.int16])
@pytest.mark.parametrize("level", [0, 2])
def test_the_magnitude_of_the_least_narrow_integer_wraps(device, dtype, level):
    @wg.kernel(opt_level=level)
    def fifth(a, out):
        out[wg.thread_id()] = a.dtype(abs(a[wg.thread_id()])) // 5

    a, out = np.array([np.iinfo(dtype).min, -7, 7], dtype), np.zeros(3, np.int64)
    fifth(a, out)
    np.testing.assert_array_equal(out, abs(a) // 5)


@pytest.mark.parametrize("source", ["u1", "i1", "u2", "i2", "i4"])
def test_a_narrowed_negation_wraps(device, source):
    @wg.kernel
    def negate(a, out):
        i = wg.thread_id()
        out[i, 0] = wg.i16(-a[0, i])
        out[i, 1] = wg.i8(-a[1, i])
        out[i, 2] = wg.i16(0 - wg.i32(a[2, i]))
        out[i, 3] = wg.i8(wg.i32(a[3, i]) * -1)

    a, out = np.array([0x8000, 0x80, -0x8000, -0x80, 1, 0]).astype(source), np.zeros((6, 4), np.int64)
    negate(np.stack([a] * 4), out, size=6)
    expected = np.zeros_like(out)
    with wg.device("emulator"):
        negate(np.stack([a] * 4), expected, size=6)
    np.testing.assert_array_equal(out, expected)
    np.testing.assert_array_equal(out[:, 2], (-a.astype("i4")).astype("i2"))


def test_the_root_of_a_clamped_number(device):
    @wg.kernel
    def root(x, out):
        i = wg.thread_id()
        out[i] = wg.sqrt(max(x[i], 0))

    x, out = np.float32([-2, -0.0, 0, 1, 2, np.inf]), np.ones(6, np.float32)
    root(x, out)
    assert out.tobytes() == np.sqrt(np.float32([max(each, 0) for each in x])).tobytes()


def test_integers_that_a_driver_would_fuse(device):
    @wg.kernel
    def fused(x, a, out):
        i = wg.thread_id()
        out[i, 0] = i << 31
        out[i, 1] = wg.i64(a[i]) * 3_000_000_000
        out[i, 2] = wg.i32(wg.u64(x[i]))
        out[i, 3] = wg.i32(wg.i64(-x[i]))
        out[i, 4] = min(min(a[i], a[3 - i]) + a[0], a[1])

    x, a, out = np.float32([4.7e9, 2**32, 3, 2**31]), np.int32([-3, 5, 2, 9]), np.zeros((4, 5), np.int64)
    fused(x, a, out, size=4)
    whole = x.astype("i8")
    columns = (
        np.arange(4) << 31,
        a * np.int64(3_000_000_000),
        whole.astype("i4"),
        (-whole).astype("i4"),
        [-6, -1, -1, -6],
    )
    np.testing.assert_array_equal(out.T, columns)


def test_a_loop_whose_variables_trade_places(device):
    @wg.kernel
    def rotate(out):
        i = wg.thread_id()
        a, b, x, y, z = 2, 3, 0.5, 1.5, 2.5
        for _ in range(i):
            a, b = b, a
            x, y, z = y, z, x
        out[i] = a + x

    out = np.zeros(40, np.float32)
    rotate(out)
    assert out.tolist() == [2.5 + i % 2 + i % 3 for i in range(40)]


def test_names_that_a_target_reserves(device):
    names = "kernel half main device constant thread shared arguments thread_id wave int WAVE_WIDTH entry reg".split()
    module = wg.compile("".join(f"def {name}(out: i32[:]):\n    out[0] += 1\n\n" for name in names[:3]))
    out = np.zeros(1, np.int32)
    for name in names[:3]:
        module[name](out, size=1)
    assert out[0] == 3

    parameters = ", ".join(f"{name}: i32{'[:]' * (at % 2)}" for at, name in enumerate(names))
    stores = "".join(f"    {array}[0] = {number}\n" for number, array in zip(names[::2], names[1::2], strict=True))
    arguments = [np.zeros(1, np.int32) if at % 2 else at + 1 for at in range(len(names))]
    wg.compile(f"def float({parameters}):\n{stores}")["float"](*arguments, size=1)
    assert [array[0] for array in arguments[1::2]] == arguments[::2]


def test_printed_text_stays_text(device, capfd):
    def report(n):
        print('%d %s %n 100% "double" \'single\' {} {0} {{n}} \\n */ ??/ é\t"); }\n#error', n)
        print(f'{{{n}}} %{n}% "{n:3}" }}{{', n, sep="%s{}", end='%"{}\n')
        assert n < 8, '%s {} "quoted"'

    report(7)
    expected = capfd.readouterr().out
    kernel = wg.kernel(report)
    kernel(7, size=1)
    wg.synchronize()
    assert capfd.readouterr().out == expected
    with pytest.raises(wg.KernelError, match=r'%s \{\} "quoted"'):
        kernel(8, size=1)
        wg.synchronize()


def test_copies_larger_than_any_staging_buffer(device):
    data = np.frombuffer(np.random.default_rng(0).bytes(41_000_003), np.uint8)
    small = wg.array(data[:5])
    array = wg.array(data)
    assert small.to_list() == data[:5].tolist()
    assert np.array_equal(array[1:].numpy(), data[1:])


def test_more_arrays_than_a_driver_has_allocations(device):
    for _ in range(2):
        arrays = [wg.array(np.full(n % 300 + 1, n, "i4")) for n in range(5000)]
        assert all(arrays[n].to_list() == [n] * (n % 300 + 1) for n in range(0, 5000, 37))
        del arrays[::2]
        wg.device().release_memory()


def test_threads_share_the_queue(device):
    def work(start):
        with device:
            a = wg.array(np.full(100, start, "i4"))
            for turn in range(1, 401):
                bump(a)
                assert turn % 50 or a[99] == start + turn

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(0, 4000, 1000)))


def test_events_are_reached_in_order_without_a_wait(device):
    a, events = wg.zeros(1 << 16), [wg.Event() for _ in range(300)]
    for event in events:
        bump(a)
        event.record()
    deadline = time.monotonic() + 120
    while not events[-1].query():
        assert time.monotonic() < deadline
        time.sleep(0.001)
    assert 0 <= events[0].elapsed_time(events[150]) <= events[0].elapsed_time(events[-1])
    assert events[-1].elapsed_time(events[0]) < 0


@pytest.mark.parametrize("dtype", ["f32", "f64"])
@pytest.mark.parametrize("zero", [0.0, -0.0])
def test_a_constant_zero_keeps_its_sign(device, dtype, zero):
    cast = getattr(wg, dtype)

    @wg.kernel
    def meet(out, values):
        i = wg.thread_id()
        x, z = values[i], cast(zero)
        out[i, :4] = min(z, x), max(z, x), min(x, z), max(x, z)
        out[i, 4:9] = x + z, z - x, x * z, wg.fma(x, x, z), wg.fma(z, x, x)
        out[i, 9:13] = x if x > z else z, x if x < z else z, z if x >= 0 else x, z if x == 0 else x
        out[i, 13:] = min(max(x, z), 1), max(min(x, z), -1), max(-x, z)

    def run():
        out = wg.zeros((6, 16), dtype)
        meet(out, wg.array([3, -3, 0.0, -0.0, np.nan, -np.inf], dtype), size=6)
        return out.numpy().astype(str).tolist()

    with wg.device("emulator"):
        expected = run()
    assert run() == expected


def test_the_workgroup_holds_after_many_kinds_of_launch(device):
    """Past a limit a kernel's launches share general code, which must still have the size that each asks for."""

    @wg.kernel
    def measure(out):
        out[wg.thread_id()] = wg.workgroup_size()

    for threads in range(1, 37):
        out = wg.zeros(2 * threads, "i32")
        measure(out, grid=2, workgroup=threads)
        assert out.numpy().tolist() == [threads] * 2 * threads
