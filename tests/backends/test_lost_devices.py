"""Watchdogs: submissions stay short, and once a device has dropped work, no read succeeds."""

import sys

import mock_drivers
import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the mock drivers are built for Linux")

START = """
    import ctypes, os, sys
    import numpy as np
    import wave_gpu as wg

    mock = ctypes.CDLL(os.environ["MOCK"])

    # With nothing to report, a read of its result is the only call that follows a launch.
    @wg.kernel(bounds_check=False)
    def bump(a):
        a[wg.thread_id()] += 1
"""
LOSE = """
    def outcome(read):
        try:
            read()
        except wg.DeviceError as error:
            return "lost" if "the device is lost" in str(error) else error
        return "passed for good"

    a, earlier = wg.zeros(64), wg.ones(64)
    launch = (lambda array: array.fill(1)) if wg.device().backend == "sycl" else bump
    launch(a)
    a.numpy()
    mock.lose(int(sys.argv[1]))
    launch(a)
    first = {"read": a.numpy, "synchronize": wg.synchronize}[sys.argv[2]]
    reads = [first, a.numpy, a.numpy, earlier.numpy, lambda: a[0], lambda: a.copy().numpy(), wg.synchronize]
    print({outcome(read) for read in reads})
"""
ILLEGAL_ADDRESS, TIMEOUT, LAUNCH_FAILURE, INVALID_HANDLE = 700, 702, 719, 400
REPORTED_ONCE, UNREPORTED, KERNEL_KILLED = 1, 2, 3


@pytest.mark.parametrize(
    ("backend", "how", "first"),
    [
        ("ptx", TIMEOUT, "synchronize"),
        ("hip", LAUNCH_FAILURE, "read"),
        ("hip", ILLEGAL_ADDRESS, "synchronize"),
        ("sycl", 1, "read"),
        ("sycl", 1, "synchronize"),
        ("metal", 1, "read"),
        ("metal", 1, "synchronize"),
        ("vulkan", REPORTED_ONCE, "synchronize"),
        ("vulkan", UNREPORTED, "read"),
        ("vulkan", KERNEL_KILLED, "read"),
    ],
)
def test_no_read_succeeds_after_a_loss(backend, how, first, python, tmp_path):
    done = python(START + LOSE, str(how), first, env=getattr(mock_drivers, backend)(tmp_path), check=False)
    assert done.stdout == "{'lost'}\n", done.stderr
    assert done.returncode == 1 and "pending at exit: the device is lost" in done.stderr


def test_a_loss_that_only_the_pool_saw_is_kept(python, tmp_path):
    script = """
    a, freed = wg.zeros(64), wg.empty(3 << 30, "u8")
    wg.synchronize()
    mock.lose(1)
    bump(a)
    del freed  # More than the pool keeps, so it waits for the device, and has nobody to tell.
    print(a.numpy())
    """
    done = python(START + script, env=mock_drivers.metal(tmp_path), check=False)
    assert done.stdout == "" and "DeviceError: the device is lost" in done.stderr


def test_a_refused_call_is_no_loss(python, tmp_path):
    script = f"""
    a = wg.ones(2)
    mock.lose({INVALID_HANDLE})
    try:
        wg.synchronize()
    except wg.DeviceError:
        print(a.to_list())
    """
    assert python(START + script, env=mock_drivers.hip(tmp_path)).stdout == "[1.0, 1.0]\n"


@pytest.mark.parametrize("backend", ["vulkan", "metal"])
def test_long_launches_do_not_share_a_submission(backend, python, tmp_path):
    script = """
    @wg.kernel(bounds_check=False)
    def total(a, n):
        for k in range(n):
            a[0] += a[k + 1]

    def most_in_a_batch(launch, count):
        with wg.capture() as graph:
            for _ in range(count):
                launch()
        wg.synchronize()
        mock.take_most_launches_in_a_batch()
        graph.replay()
        wg.synchronize()
        return mock.take_most_launches_in_a_batch()

    small, large = wg.zeros(4), wg.empty(16 << 20)
    print(most_in_a_batch(lambda: bump(small, size=1, workgroup=1), 600))
    print(most_in_a_batch(lambda: total(small, 2, size=1, workgroup=1), 600))
    print(most_in_a_batch(lambda: total(large, 2, size=1, workgroup=1), 100))
    print(small[0])
    """
    said = python(START + script, env=getattr(mock_drivers, backend)(tmp_path)).stdout
    brief, looping, large, count = map(float, said.split())
    assert 1 < brief <= 256 and 1 < looping <= 32 and large == 1 and count == 600


def test_metal_starts_work_that_nobody_waits_for(python, tmp_path):
    script = """
    import time

    wg.zeros(4)
    deadline = time.monotonic() + 60
    while mock.count_commits() == 0 and time.monotonic() < deadline:
        time.sleep(0.001)
    print(mock.count_commits(), mock.count_waits())
    """
    assert python(START + script, env=mock_drivers.metal(tmp_path)).stdout == "1 0\n"


def test_metal_fills_without_waiting(python, tmp_path):
    script = """
    arrays = [wg.zeros(7, "u8"), wg.zeros(3, "f16"), wg.ones(6, "f16"), wg.full(2**20 + 5, 3.5)]
    print(mock.count_waits(), [np.unique(array.numpy()).tolist() for array in arrays])
    """
    assert python(START + script, env=mock_drivers.metal(tmp_path)).stdout == "0 [[0], [0.0], [1.0], [3.5]]\n"
