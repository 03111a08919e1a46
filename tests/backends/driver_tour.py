"""Takes the current device's driver through everything but arithmetic, in one process and one compilation."""

import os

import numpy as np
import pytest

import wave_gpu as wg

device = wg.device()


@wg.kernel
def copy(source, target):
    target[wg.thread_id()] = source[wg.thread_id()]


@wg.kernel
def count(counters):
    wg.atomic_add(counters, wg.thread_id() % len(counters), 1)


@wg.kernel(threads=64)
def divide_unless_zero(out, divisor):
    if divisor == 0:
        return
    wg.barrier()
    out[wg.thread_id()] = wg.u32(len(out)) // divisor


@wg.kernel
def stage(out, words: wg.const):
    tile = wg.shared(words, wg.i32)
    tile[words - 1 - wg.local_id()] = wg.local_id()
    for _ in range(len(out)):
        wg.barrier()
    out[1] = tile[words - 256]


@wg.kernel
def negate_across_a_barrier(a):
    i = wg.local_id()
    negated, scaled, flipped = -a[i], a[i] * -1.0, wg.bitcast(wg.bitcast(a[i], wg.u32) ^ 2**31, wg.f32)
    a[i + 256], a[i + 512] = negated * 2, scaled + flipped
    wg.barrier()
    a[255 - i] = negated * 2 + (scaled + flipped)


@wg.kernel
def add_doubles(a):
    wg.atomic_add(a, 0, 0.5)


floats, shorts, words = wg.zeros(1000), wg.zeros(6, "u16"), wg.zeros(64, "u32")
all_shared = device.max_shared_bytes // 4
modules = [copy.compile(floats, floats), count.compile(shorts), divide_unless_zero.compile(words, np.uint32(0))]
modules += [stage.compile(words, all_shared), negate_across_a_barrier.compile(floats)]
device.precompile(*modules)

# Fills and copies of each width, at offsets that are no multiple of 4.
for dtype in (np.uint8, np.uint16, np.float32):
    array, expected = wg.zeros(11, dtype), np.zeros(11, dtype)
    for each in (array, expected):
        each[1:4] = 200
        each[5:8] = each[1:4]
    np.testing.assert_array_equal(array.copy().numpy(), expected)

# Doubles convert even where kernels cannot use them.
thirds = np.arange(3) / 3
np.testing.assert_array_equal(wg.array(thirds, "f32").astype("f64").numpy(), thirds.astype("f4"))

# Work runs in order, on streams and in graphs too.
source, stream, start, end = wg.array(np.arange(1000, dtype="f4")), wg.Stream(), wg.Event(), wg.Event()
start.record(stream)
copy(source, floats, stream=stream)
end.record(stream)
source.fill(7)
end.synchronize()
assert start.elapsed_time(end) >= 0
np.testing.assert_array_equal(floats.numpy(), np.arange(1000))
negate_across_a_barrier(floats, grid=1)
np.testing.assert_array_equal(floats.numpy()[255::-1], np.arange(256) * -4)
with wg.capture() as graph:
    count(shorts[1:4], size=300)
for _ in range(70):
    graph.replay()
assert shorts.to_list() == [0, 7000, 7000, 7000, 0, 0]

# A fault is reported, and the device goes on.
with pytest.raises(IndexError, match="index 999 is out of bounds for axis 0 of 'target'"):
    copy(source, floats[:999])
    wg.synchronize()
for divisor, quotient in ((0, 0), (5, 12)):
    divide_unless_zero(words, np.uint32(divisor))
    assert words.to_list() == [quotient] * 64

# All the shared memory can be used, and what the device lacks is named.
words.fill(1)
stage(words, all_shared, grid=1)
assert words[1] == 255
with pytest.raises(wg.DeviceError, match=f"needs {4 * all_shared + 16} bytes of shared memory"):
    stage(words, all_shared + 4, grid=1)
if device.backend == "metal":
    with pytest.raises(wg.DeviceError, match="needs the capability atomics_64"):
        add_doubles(wg.zeros(1, "f64"))
if device.backend in ("hip", "metal"):
    with pytest.raises(ValueError, match=r"fewer than 2\^32 threads"):
        count(shorts, size=2**32)
with pytest.raises(wg.DeviceError, match="out of memory"):
    wg.empty(device.memory_bytes + 1, "u8")

if (child := os.fork()) == 0:
    with pytest.raises(wg.DeviceError, match="spawn"):
        wg.zeros(1)
    os._exit(0)
assert os.waitpid(child, 0)[1] == 0
print("finished")
