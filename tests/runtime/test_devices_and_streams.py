"""Choosing devices, and ordering work on them."""

import asyncio
import contextlib
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import wave_gpu as wg


@wg.kernel
def affine(a, scale, shift):
    i = wg.thread_id()
    a[i] = a[i] * scale + shift


def test_brief_launches_see_all_that_came_before(device):
    """On Hopper these start before the previous one has ended. Each thread reads what another workgroup wrote."""

    @wg.kernel
    def rotate(source, target):
        i = wg.thread_id()
        target[i] = source[(i + 1000) % len(source)] + 1

    @wg.kernel
    def count_up(a, times):
        for _ in range(times):
            wg.atomic_add(a, wg.thread_id(), 1)

    rounds = 1000 if device.backend == "ptx" else 3
    start = np.arange(100_000, dtype=np.int32)
    a, b = wg.array(start), wg.zeros(len(start), "i32")
    for _ in range(rounds):
        rotate(a, b)
        rotate(b, a)
        count_up(a, 4)
        rotate(a, b)
        rotate(b.copy(), a)
    np.testing.assert_array_equal(a.numpy(), np.roll(start, -4000 * rounds) + 8 * rounds)


def test_a_device_describes_itself(device):
    assert wg.device() == device == pickle.loads(pickle.dumps(device))
    assert wg.detect_backend() == device.backend
    assert device.vendor == {"emulator": "emulator", "ptx": "nvidia"}.get(device.backend, device.vendor)
    assert device.name in repr(device)
    assert device.wave_width in (8, 16, 32, 64)
    assert device in wg.devices()
    assert wg.devices()[-1].backend == "emulator"


@pytest.mark.parametrize("width", [8, 16, 32, 64])
def test_the_emulator_takes_a_wave_width(emulator, width):
    @wg.kernel
    def report(out):
        out[0] = wg.wave_width()

    out = wg.zeros(1)
    with wg.device(wave_width=width) as narrow:
        report(out)
    assert out[0] == narrow.wave_width == width


def test_a_block_leaves_a_selection_that_was_in_use(emulator):
    chosen = wg.device("emulator", 1, wave_width=8)
    wg.zeros(1)
    with chosen:
        pass
    assert wg.device() == chosen


def test_only_the_emulator_is_configured():
    with pytest.raises(ValueError, match="for the emulator, not for 'ptx'"):
        wg.device("ptx", check=True)


def test_a_block_restores_the_device_however_it_ends(device):
    with pytest.raises(KeyError), wg.device("emulator", 1):
        with contextlib.ExitStack() as stack:
            stack.enter_context(wg.device("emulator", 2))
            wg.device("emulator", 3)
            assert wg.device().index == 3
        assert wg.device().index == 1
        raise KeyError
    assert wg.device() == device


def test_a_selection_lasts_and_reaches_other_threads(emulator, python):
    python("""
        from concurrent.futures import ThreadPoolExecutor
        import wave_gpu as wg

        def elsewhere(call=lambda: None):
            with ThreadPoolExecutor(1) as pool:
                return pool.submit(lambda: (call(), wg.device().index)[1]).result()

        first = wg.device("emulator", 1)
        wg.device(index=2)
        assert wg.device().index == elsewhere() == 2
        with first:
            assert (wg.device().index, elsewhere()) == (1, 2)
        with (lambda: wg.device("emulator", 3))():
            assert (wg.device().index, elsewhere()) == (3, 2)
        assert elsewhere(lambda: wg.device("emulator", 4)) == 4
        assert wg.device().index == 2
    """)


def test_a_block_belongs_to_its_task(emulator):
    async def visit(index):
        with wg.device("emulator", index):
            await asyncio.sleep(0)
            return wg.zeros(1).device.index

    async def visit_all():
        return await asyncio.gather(*map(visit, range(4)))

    assert asyncio.run(visit_all()) == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"backend": "cuda"}, wg.DeviceError, "unknown backend 'cuda'.*ptx"),
        ({"backend": "ptx", "index": 99}, wg.DeviceError, "ptx"),
        ({"backend": 0}, TypeError, "backend"),
        ({"backend": "emulator", "index": -1}, ValueError, "index"),
        ({"wave_width": 12}, ValueError, "wave_width"),
        ({"backend": "ptx", "check": True}, ValueError, "emulator"),
    ],
)
def test_a_bad_choice_changes_nothing(emulator, options, error, words):
    with pytest.raises(error, match=words):
        wg.device(**options)
    assert wg.device() == emulator


def test_an_unknown_wave_backend_is_an_error_at_first_use(emulator, python):
    done = python("import wave_gpu; print('imported'); wave_gpu.zeros(1)", env={"WAVE_BACKEND": "gpu"}, check=False)
    assert done.stdout == "imported\n"
    assert "DeviceError: WAVE_BACKEND is 'gpu'" in done.stderr


def test_events_order_two_streams(device):
    a, first, second = wg.ones(1 << 16, "i32"), wg.Stream(), wg.Stream()
    for _ in range(10):
        affine(a, 2, 0, stream=first)
        second.wait_event(first.record_event())
        affine(a, 1, 1, stream=second)
        first.wait_stream(second)
    first.synchronize()
    assert first.query()
    assert set(a.to_list()) == {2**11 - 1}


def test_reading_waits_for_a_stream(device):
    a, host, stream = wg.ones(1 << 16), np.ones(4), wg.Stream()
    affine(a, 2, 1, stream=stream)
    affine(host, 2, 1, stream=stream)
    assert set(a.to_list()) == set(host) == {3}


def test_events_measure_time(device):
    a, start, end = wg.ones(1 << 18), wg.Event(), wg.Event(enable_timing=True)
    with pytest.raises(ValueError, match="recorded"):
        start.elapsed_time(end)
    start.record()
    affine(a, 2, 1)
    end.record().synchronize()
    assert end.query()
    assert start.elapsed_time(end) > 0


def test_a_capture_runs_only_when_replayed(device):
    a, kept = wg.ones(4), wg.zeros(4)
    with wg.capture() as graph:
        affine(a, 2, 0)
        affine(a, 1, 1, stream=wg.Stream())
        kept[:] = a
    assert a.to_list() == [1] * 4
    graph.replay()
    a[0] = 10
    graph.replay(wg.Stream())
    del a
    assert kept.to_list() == [21, 7, 7, 7]


@pytest.mark.parametrize("wait", [lambda a: a.numpy(), lambda a: wg.synchronize(), lambda a: affine(np.ones(1), 1, 1)])
def test_waiting_in_a_capture_abandons_it(device, wait):
    a = wg.ones(4)
    with pytest.raises(wg.DeviceError, match="capture"), wg.capture() as graph:
        affine(a, 2, 0)
        wait(a)
    with pytest.raises(wg.DeviceError, match="capture"):
        graph.replay()
    affine(a, 1, 1)
    assert a.to_list() == [2] * 4


def test_many_threads_compile_and_launch_one_kernel(device):
    @wg.kernel
    def add(a, step):
        a[wg.thread_id()] += step

    def work(step):
        with device:
            a = wg.zeros(100, ["f32", "i32", "f64"][step % 3])
            stream = wg.Stream() if step % 2 else None
            for _ in range(50):
                add(a, step, stream=stream)
            return set(a.to_list())

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(16))) == [{50 * step} for step in range(16)]
