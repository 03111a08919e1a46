"""The emulator's native code: choosing it, and the promises that it shares with the interpreter."""

import gc
import mmap
import os
import pickle
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import wave_gpu as wg

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it reads what Linux tells of a process")


def test_choosing_an_engine(monkeypatch):
    with wg.device("emulator") as default, wg.device(engine="interpreter") as chosen, wg.device(check=True) as checker:
        assert [each.engine for each in (default, chosen, checker)] == ["native", "interpreter", "interpreter"]
        assert pickle.loads(pickle.dumps(chosen)) == chosen != default
    with pytest.raises(ValueError, match="unknown engine 'jit'"):
        wg.device(engine="jit")
    monkeypatch.setenv("WAVE_EMU_ENGINE", "interpreter")
    with wg.device("emulator") as device:
        assert device == chosen


@on_linux
def test_the_cpu_is_the_emulator_on_every_core(python):
    with wg.device("cpu") as device:
        assert device.backend == "emulator" and 1 <= device.compute_units <= len(os.sched_getaffinity(0))
    script = "import wave_gpu as wg; print(wg.device().compute_units)"
    assert python(script, env={"WAVE_BACKEND": "cpu"}).stdout == f"{device.compute_units}\n"


@on_linux
def test_the_interpreter_serves_where_memory_cannot_become_executable(python):
    script = """
        import ctypes, sys
        import numpy as np
        import wave_gpu as wg
        from wave_gpu import _tools

        PR_SET_MDWE = 65
        if ctypes.CDLL(None).prctl(PR_SET_MDWE, 1, 0, 0, 0) != 0:
            sys.exit(77)

        @wg.kernel
        def double(x):
            x[wg.thread_id()] *= 2

        double(x := np.arange(3))
        print(wg.device().engine, x)
        _tools.run("wave-emu", ["--detect"])
    """
    done = python(script, env={"WAVE_BACKEND": "emulator"}, check=False)
    if done.returncode == 77:
        pytest.skip("Linux 6.3 is the first that can refuse executable memory")
    assert done.stdout.startswith("interpreter [0 2 4]")
    assert "interpreter engine: the system gives no executable memory" in done.stderr


def executable_pages():
    rows = [line.split() for line in Path("/proc/self/maps").read_text().splitlines()]
    spans = [row[0].split("-") for row in rows if row[1] == "r-xp" and len(row) == 5]
    return sum(int(end, 16) - int(start, 16) for start, end in spans) // mmap.PAGESIZE


@on_linux
def test_code_is_never_writable_and_goes_with_its_kernel(native):
    x = np.zeros(4, np.int32)
    module = wg.compile("import wave_gpu as wg\n@wg.kernel\ndef add(x: wg.i32[:]):\n    x[wg.thread_id()] += 2")
    # Counted only now, since compiling may drop an older kernel from the cache.
    gc.collect()
    before = executable_pages()
    kernels = [wg.load(module.to_bytes())["add"] for _ in range(20)]
    [kernel(x) for kernel in kernels]
    assert list(x) == [40] * 4 and executable_pages() >= before + 20
    assert " rwxp " not in Path("/proc/self/maps").read_text()
    del kernels
    gc.collect()
    assert executable_pages() == before


def test_an_inner_loop_reads_what_the_outer_one_carries(native):
    def chain(a, out, n, m):
        p = a[wg.thread_id()]
        for _ in range(n):
            j = 0
            while True:
                x = p * 3 + j
                j += 1
                if j >= m:
                    break
            p = x
        out[wg.thread_id()] = p

    a, out = np.arange(64, dtype=np.int32), np.zeros(64, np.int32)
    wg.kernel(chain)(a, out, 2, 3)
    np.testing.assert_array_equal(out, (a * 3 + 2) * 3 + 2)


def test_a_flat_kernel_with_the_most_arrays(native):
    arrays = "".join(f".shared s{n}, u32[1]\n" for n in range(256))
    source = f".version 2\n.kernel k\n.workgroup_size 8\n{arrays}mov_imm r1, 7\ndevice_store_u32 r0, r1\n.end"
    wg.compile(source, lang="asm")["k"](memory := np.zeros(2, np.uint32), grid=1)
    assert list(memory) == [7, 0]


def test_launches_from_several_threads_lose_no_atomic(native):
    @wg.kernel
    def count(totals):
        wg.atomic_add(totals, wg.thread_id() & 1, 1)

    def work():
        with native:
            for _ in range(20):
                count(totals, size=200_000)

    totals = np.zeros(2, np.int32)
    threads = [threading.Thread(target=work) for _ in range(3)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    assert list(totals) == [6_000_000] * 2


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
def test_a_child_that_is_forked_just_after_a_launch_has_threads_of_its_own(python):
    script = """
        import os
        import numpy as np
        import wave_gpu as wg

        @wg.kernel
        def double(x):
            x[wg.thread_id()] *= 2

        x = np.ones(1 << 21, np.int32)
        with wg.device(threads=3):
            double(x)
            child = os.fork()
            double(x)
            os.write(1, f"{x.min()} {x.max()}\\n".encode())
            os.waitpid(child, 0) if child else os._exit(0)
    """
    assert python(script).stdout == "4 4\n" * 2


def test_waves_that_wait_for_each_other_between_barriers(native):
    @wg.kernel(threads=256)
    def relay(out):
        turn, t = wg.shared(1, wg.i32), wg.local_id()
        if t == 0:
            turn[0] = 7
        wg.barrier()
        if t % 32 == 0:
            while wg.atomic_add(turn, 0, 0) != t // 32:
                pass
            out[t // 32] = wg.atomic_sub(turn, 0, 1)
        wg.barrier()
        out[8 + t] = turn[0]

    relay(out := np.zeros(264, np.int32), size=256)
    assert list(out) == [*range(8)] + [-1] * 256


@pytest.mark.parametrize(("threads", "way"), [(48, "64 threads at a time"), (128, "interpreted, since it prints")])
def test_prints_come_by_statement_and_then_by_thread(emulator, threads, way, capfd, monkeypatch):
    monkeypatch.setenv("WAVE_LOG_NATIVE", "1")

    @wg.kernel(threads=threads)
    def speak():
        t = wg.thread_id()
        if t >= 40:
            print("late", t)
        print("all", t)

    speak(size=threads)
    expected = [f"late {t}" for t in range(40, threads)] + [f"all {t}" for t in range(threads)]
    out, log = capfd.readouterr()
    assert out.splitlines() == expected and way in log
