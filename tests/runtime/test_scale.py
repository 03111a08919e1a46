"""Arrays past 32 bits, and many launches."""

import os
from pathlib import Path

import pytest

import wave_gpu as wg


def test_one_thread_for_each_byte_of_more_than_4_gib(cuda):
    @wg.kernel
    def stamp(out):
        i = wg.thread_id()
        out[i] = i % 251

    n = 2**32 + 1000
    out = wg.empty(n, "u8")
    stamp(out)
    for start in (0, 2**31 - 500, n - 2000):
        assert out[start : start + 2000].to_list() == [i % 251 for i in range(start, start + 2000)]


def test_an_offset_past_31_bits(device):
    @wg.kernel
    def last(flat, rows, block, lane):
        flat[block * wg.workgroup_size() + lane] = 1
        rows[len(rows) - 1, 1023] = 2

    if device.name.startswith("llvmpipe"):
        with pytest.raises(wg.DeviceError, match="allows 2147483648 bytes in one array"):
            wg.empty(2**31 + 2048, "u8")
        pytest.skip("lavapipe's largest array is 2 GiB")
    # The emulator touches only the pages that are written.
    flat = wg.empty(2**31 + 2048, "u8")
    flat[2**31 :] = 0
    last(flat, flat.reshape(-1, 1024), 2**21, 7, size=1, workgroup=1024)
    assert flat[2**31 :].to_list() == [0] * 7 + [1] + [0] * 2039 + [2]


@pytest.mark.skipif(not Path("/proc/self/statm").exists(), reason="reads Linux's memory figures")
def test_memory_stays_flat_over_many_launches(device):
    @wg.kernel
    def count(total, temporary, step):
        total[0] += step

    def launch(times):
        for turn in range(times):
            count(total, spare if turn % 16 else wg.empty(100), 1, size=1)
        wg.synchronize()
        host = int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
        return host, device.memory_usage()

    launches = 20_000 if device.backend == "emulator" else 1_000_000
    total, spare = wg.zeros(1, "i32"), wg.empty(100)
    (host_before, before), (host_after, after) = launch(launches // 10), launch(launches)
    assert total[0] == launches + launches // 10
    assert host_after - host_before < 2**20
    assert after.in_use + after.cached <= before.in_use + before.cached
