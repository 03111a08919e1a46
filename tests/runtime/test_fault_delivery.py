"""Which thread or process hears of a kernel's fault."""

import contextlib
import multiprocessing
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import wave_gpu as wg

needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


@wg.kernel
def overrun(a):
    a[wg.thread_id() + 1] = 1


@wg.kernel
def poke(a, at):
    a[at] = 1


def faulty_index(wait=wg.synchronize):
    try:
        wait()
    except IndexError as error:
        return error.index
    return None


@pytest.fixture
def elsewhere():
    """Runs a function in one other thread, which lives on."""
    with ThreadPoolExecutor(1) as pool:
        yield lambda function, *arguments: pool.submit(function, *arguments).result()


def test_another_thread_does_not_swallow_a_fault(device):
    def bystander():
        with contextlib.suppress(wg.KernelError):
            other.numpy()

    written, other = wg.zeros(4), wg.zeros(4)
    overrun(written)
    thread = threading.Thread(target=bystander)
    thread.start()
    thread.join()
    with pytest.raises(IndexError):
        written.numpy()


def test_one_threads_fault_does_not_hide_anothers(device, elsewhere):
    a = wg.zeros(1)
    elsewhere(poke, a, 5)
    poke(a, 6)
    poke(a, 7)
    assert [faulty_index(), elsewhere(faulty_index), faulty_index(), elsewhere(faulty_index)] == [6, 5, None, None]


def test_a_reader_hears_of_each_fault_of_a_thread_that_does_not_wait(device, elsewhere):
    a = wg.zeros(1)
    for at in (5, 6, 7):
        elsewhere(poke, a, at)
        assert [faulty_index(a.numpy), faulty_index()] == [at, None]
    assert [elsewhere(faulty_index), elsewhere(faulty_index)] == [5, None]


def test_faults_outlive_their_threads(device):
    a = wg.zeros(1)
    for at in (5, 6):
        thread = threading.Thread(target=poke, args=(a, at))
        thread.start()
        thread.join()
    assert {faulty_index(), faulty_index()} == {5, 6}


def test_a_launch_that_waits_raises_its_own_fault_first(device, elsewhere):
    elsewhere(poke, wg.zeros(1), 5)
    assert [faulty_index(lambda: poke(np.zeros(1), 6)), elsewhere(faulty_index)] == [6, 5]


def test_a_fault_in_a_graph_belongs_to_the_thread_that_replays(device, elsewhere):
    a = wg.zeros(1)
    with wg.capture() as graph:
        poke(a, 5)
    elsewhere(graph.replay)
    assert [faulty_index(), elsewhere(faulty_index), faulty_index()] == [5, 5, None]


@needs_fork
def test_a_forked_child_reports_its_fault(emulator):
    child = multiprocessing.get_context("fork").Process(target=lambda: overrun(wg.zeros(4)))
    child.start()
    child.join()
    assert child.exitcode == 1


@needs_fork
def test_a_forked_child_does_not_report_its_parents_fault(emulator):
    poke(wg.zeros(1), 5)
    child = multiprocessing.get_context("fork").Process(target=wg.synchronize)
    child.start()
    child.join()
    assert (child.exitcode, faulty_index()) == (0, 5)


@needs_fork
@pytest.mark.parametrize(("at", "status", "expected"), [(0, 0, 0), (5, 0, 1), (5, 3, 3)])
def test_the_status_of_a_bare_fork(emulator, at, status, expected):
    if (child := os.fork()) == 0:
        try:
            poke(wg.zeros(1), at)
        finally:
            os._exit(status)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == expected


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_a_worker_that_is_the_first_to_import(device, python, method):
    done = python(f"""
        import multiprocessing

        def work():
            import wave_gpu as wg
            wg.compile("def k(a: f32[:]):\\n    a[5] = 1")["k"](wg.zeros(1))

        if __name__ == "__main__":
            child = multiprocessing.get_context("{method}").Process(target=work)
            child.start()
            child.join()
            print(child.exitcode)
    """)
    assert done.stdout == "1\n" and "index 5" in done.stderr
