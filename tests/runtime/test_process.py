"""The life of a process: import, the disk cache, fork, Ctrl-C and exit."""

import os
import signal
import threading
import time

import numpy as np
import pytest

import wave_gpu as wg

APPLY = """
    import sys
    import wave_gpu as wg
    from library import f

    K = int(sys.argv[1])

    @wg.kernel
    def apply(out):
        out[0] = f(K)

    out = wg.zeros(1, "i32")
    apply(out)
    print(out[0])
"""

INCREMENT = """
    import multiprocessing
    import numpy as np
    import wave_gpu as wg

    @wg.kernel
    def increment(x):
        x[wg.thread_id()] += 1

    def work(value):
        x = np.full(100_000, value)
        increment(x)
        return int(x[-1])

    if __name__ == "__main__":
        work(0)
        with multiprocessing.get_context("{method}").Pool(1) as pool:
            try:
                print(pool.apply_async(work, [1]).get(120))
            except wg.DeviceError as error:
                print(error)
"""


@wg.kernel
def wait_for(flags):
    wg.atomic_exchange(flags, 0, 1)
    while wg.atomic_add(flags, 1, 0) == 0:
        pass


@pytest.fixture
def apply(python, tmp_path):
    def run(constant, step=1, cache=tmp_path / "cache"):
        (tmp_path / "library.py").write_text(f"def f(x):\n    return x + {step}\n")
        env = {"WAVE_CACHE_DIR": str(cache), "PYTHONDONTWRITEBYTECODE": "1"}
        return int(python(APPLY, str(constant), env=env).stdout)

    return run


def entries(tmp_path):
    return {path: path.stat().st_ino for path in (tmp_path / "cache").rglob("*") if path.is_file()}


def test_the_cache_is_reused_and_never_stale(device, apply, tmp_path):
    assert apply(5) == 6
    first = entries(tmp_path)
    assert apply(5) == 6
    assert entries(tmp_path) == first != {}
    assert [apply(10), apply(10, step=2)] == [11, 12]


def test_a_damaged_or_unusable_cache_costs_only_time(device, apply, tmp_path):
    apply(5)
    for path in entries(tmp_path):
        path.write_bytes(path.read_bytes()[:-8] + bytes(range(8)))
    assert apply(5) == apply(5, cache=tmp_path / "library.py" / "under a file") == 6


def test_clear_cache(emulator, apply, tmp_path, monkeypatch):
    apply(5)
    monkeypatch.setenv("WAVE_CACHE_DIR", str(tmp_path / "cache"))
    wg.clear_cache()
    assert entries(tmp_path) == {}


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child(device, python):
    output = python(INCREMENT.format(method="fork"), env={"WAVE_EMU_THREADS": "2"}).stdout
    assert output == "2\n" if device.backend == "emulator" else "spawn" in output


def test_a_spawned_child(device, python):
    assert python(INCREMENT.format(method="spawn")).stdout == "2\n"


def test_prints_and_errors_are_not_lost_at_exit(device, python):
    script = """
        import atexit
        atexit.register(print, "later handlers still run")
        import wave_gpu as wg

        @wg.kernel
        def last_words(a):
            print("goodbye")
            a[5] = 1

        last_words(wg.zeros(1))
    """
    done = python(script, check=False)
    assert (done.returncode, done.stdout) == (1, "goodbye\nlater handlers still run\n")
    assert "index 5" in done.stderr


def test_exit_while_another_thread_is_in_a_kernel(emulator, python):
    done = python("""
        import threading, time
        import numpy as np
        import wave_gpu as wg

        @wg.kernel
        def spin(a):
            while True:
                wg.atomic_add(a, 0, 1)

        a = np.zeros(1, np.int64)
        threading.Thread(target=spin, args=[a], daemon=True).start()
        while not a[0]:
            time.sleep(0.01)
    """)
    assert done.stderr == ""


def once_started(flags, action):
    def watch():
        while not flags[0]:
            time.sleep(0.001)
        action()

    threading.Thread(target=watch, daemon=True).start()


def test_python_threads_run_during_a_launch(emulator):
    flags = np.zeros(2, np.int32)
    once_started(flags, lambda: flags.fill(7))
    wait_for(flags, size=1)
    assert flags[1] == 7


@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_stops_an_endless_kernel(emulator, threads):
    flags, previous = np.zeros(2, np.int32), signal.signal(signal.SIGINT, signal.default_int_handler)
    once_started(flags, lambda: signal.raise_signal(signal.SIGINT))
    try:
        with wg.device(threads=threads), pytest.raises(KeyboardInterrupt):
            wait_for(flags, size=4096)
    finally:
        signal.signal(signal.SIGINT, previous)
    flags[:] = 0, 1
    wait_for(flags, size=1)
    assert flags[0] == 1


def test_import_loads_no_other_package_and_opens_no_device(python):
    script = """
        import sys, numpy
        before = set(sys.modules)
        import wave_gpu
        print(sorted({name.partition(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names))
    """
    assert python(script, env={"WAVE_BACKEND": "nonsense"}).stdout == "['wave_gpu']\n"


def test_the_commands_run_from_python(python, tmp_path):
    wg.compile("def k(a: f32[:]):\n    a[0] = 1\n").save(tmp_path / "k.wbin")
    assert ".kernel k" in python(None, "-m", "wave_gpu", "wave-dis", "k.wbin").stdout
    assert python(None, "-m", "wave_gpu", "wave-dis", "absent.wbin", check=False).returncode == 1


def test_each_device_reports_its_error_at_exit(python):
    script = """
        import wave_gpu as wg

        @wg.kernel
        def overrun(a, i):
            a[i] = 0

        for index in (1, 2):
            with wg.device("emulator", index):
                overrun(wg.zeros(1), index)
    """
    done = python(script, check=False)
    assert done.returncode == 1 and "index 1 is out" in done.stderr and "index 2 is out" in done.stderr


def test_detect_prints_the_backend_alone(python):
    assert (
        python(None, "-m", "wave_gpu", "wave-emu", "--detect", env={"WAVE_BACKEND": "emulator"}).stdout == "emulator\n"
    )


def test_the_originals_names():
    assert issubclass(wg.WaveError, RuntimeError)
    assert isinstance(wg.device(), wg.DeviceInfo)
