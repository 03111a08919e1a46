"""Lack of memory is an error, after which the process goes on."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a limit on address space")
LIMITED = """
    import resource
    import numpy as np
    import pytest
    import wave_gpu as wg
    from wave_gpu import _native

    @wg.kernel
    def bump(a):
        a[wg.thread_id()] += 1

    @wg.kernel
    def bump_backwards(a):
        a[len(a) - 1 - wg.thread_id()] += 1

    @wg.kernel(threads=1024)
    def hoard(a):
        mine = wg.private(16384, wg.u32)
        mine[a[0]] = 1
        wg.barrier()
        a[wg.thread_id()] = mine[a[0]]

    @wg.kernel(threads=1024)
    def publish(a):
        wg.fence()
        wg.atomic_add(a, 0, 1)

    small, large, words = np.zeros(1024, np.uint8), wg.zeros(64 << 20, "u8"), np.zeros(1, np.int32)
    bump.compile(small).save("bump.wbin")
    bump_backwards.compile(small), hoard.compile(small), publish.compile(words), large[::2][:9].copy()
    used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + (24 << 20),) * 2)
    wg.device("emulator", check=True)
    for attempt in (
        lambda: bump(large),
        lambda: bump_backwards(large),
        lambda: publish(words, grid=1 << 20),
        lambda: hoard(small),
        large.numpy,
        large.to_list,
        large.copy,
        large[::-1].numpy,
        lambda: large.astype("f32"),
        lambda: large.to_device(wg.device("emulator", 1)),
    ):
        with pytest.raises(MemoryError):
            attempt()
    bump(small)
    assert small.all()
    for flags in ("a=zeros:4000000000", "a=iota:16000000 --check"):
        assert _native.run_tool("wave-emu", ["bump.wbin", "--param", *flags.split()]) == 1
"""


def test_the_checker_survives_a_lack_of_memory():
    program = """
import resource, numpy as np, wave_gpu as wg
resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
@wg.kernel
def bump(a): a[wg.thread_id()] += 1
try: bump(np.zeros(10**8, np.uint8))
except MemoryError: pass
"""
    environment = os.environ | {"WAVE_CHECK": "1", "OPENBLAS_NUM_THREADS": "1"}
    assert subprocess.run([sys.executable, "-c", program], env=environment).returncode == 0


def test_each_large_allocation_fails_with_an_error(emulator, python):
    # Another thread's arena would be room that the limit does not see.
    errors = python(LIMITED, env={"MALLOC_ARENA_MAX": "1"}).stderr
    assert "cannot allocate 4000000000 bytes" in errors
    assert "in use by the checker" in errors
