"""`print`, `assert`, and the places that errors name."""

from collections import namedtuple

import numpy as np
import pytest

import wave_gpu as wg

Point = namedtuple("Point", "x y")


def test_print_shows_what_python_shows(device, capfd):
    def report(n, x):
        print("plain", 1, 2.5, None, n, x, n > 0, (n, "a"), (n,), Point(n, x))
        print(f"{n=} {x:8.3f} {n:#06x} {n * 1000:,} {0.1:.12f} 100%", end="!\n")
        print(n, n, sep="-")
        print()

    report(42, 0.25)
    expected = capfd.readouterr().out
    wg.kernel(report)(42, 0.25, size=1)
    wg.synchronize()
    assert capfd.readouterr().out == expected


def test_a_failed_assertion_shows_its_message_or_its_test(device):
    @wg.kernel
    def check(a):
        i = wg.thread_id()
        assert a[i] >= 0, f"{a[i]} follows {a[i - 1]}"
        assert a[i] < 100

    check(np.array([1, 2]))
    with pytest.raises(wg.KernelError, match="-2 follows 1"):
        check(np.array([1, -2]))
    with pytest.raises(wg.KernelError, match=r"a\[i\] < 100"):
        check(np.array([1, 200]))


def last(a, n):
    return a[n]


def test_a_fault_names_the_line_of_the_helper_or_of_the_library_call(device):
    @wg.kernel
    def fail(a, n):
        a[0] = last(a, n)
        a[1] = n ** a[1]

    with pytest.raises(IndexError, match=rf"test_messages.py\D+{last.__code__.co_firstlineno + 1}\b"):
        fail(np.zeros(2, np.int32), 5, size=1)
    with pytest.raises(wg.KernelError, match=rf"test_messages.py\D+{fail.__wrapped__.__code__.co_firstlineno + 3}\b"):
        fail(np.int32([0, -1]), 0, size=1)


def test_a_compile_error_points_into_the_file(device):
    @wg.kernel
    def listed(a):
        a[0] = len({1, 2})

    with pytest.raises(wg.CompileError) as caught:
        listed(np.zeros(1))
    line = listed.__wrapped__.__code__.co_firstlineno + 2
    assert (
        f"test_messages.py:{line}:20: kernels do not support sets\n"
        "   |\n"
        f"{line} |         a[0] = len({{1, 2}})\n"
        "   |                    ^^^^^^\n" in str(caught.value)
    )
