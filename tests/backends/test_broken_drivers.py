"""A vendor's library that crashes, exits or hangs as it starts is passed over, and the reason is told."""

import ctypes.util
import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="drivers are tried in a child only on Linux")

FAULTS = {
    "segfault": ("*(volatile int *)0 = 0", "crashed when it was tried, with signal: 11 (SIGSEGV)"),
    "abort": ("abort()", "crashed when it was tried, with signal: 6 (SIGABRT)"),
    "exit": ("exit(0)", "crashed when it was tried, with exit status"),
    "hang": ("for (;;) pause()", "did not start in 1 s"),
}
LIBRARY = """
    #include <pthread.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <unistd.h>
    static void note(void) { fputs("fork", stderr); }
    __attribute__((constructor)) static void start(void) { FAULT; }
"""
# Nothing that the program has set up for its own end may run in the child.
ASK = """
    import atexit, ctypes, faulthandler, sys
    import wave_gpu as wg

    faulthandler.enable()
    atexit.register(print, "goodbye")
    ctypes.CDLL(None).printf(b"buffered")
    try:
        wg.device(sys.argv[1])
    except wg.DeviceError as error:
        print(error)
    with wg.device("emulator"):
        print(wg.ones(2).to_list())
"""


def build(path, statement):
    path.parent.mkdir(exist_ok=True)
    command = [os.environ.get("CC", "cc"), "-shared", "-fPIC", f"-DFAULT={statement}", "-xc", "-", "-o", path]
    subprocess.run(command, input=LIBRARY, text=True, check=True)
    return str(path)


def installed_as(backend, folder, statement):
    """The variables under which a backend's library runs a C statement as it is loaded."""
    library = build(folder / "lib/libamdhip64.so.6", statement)
    compiler = folder / "icpx"
    compiler.write_text(f"#!/bin/sh\ncp '{library}' library.so\n")
    compiler.chmod(0o755)
    (folder / "lib/libcuda.so.1").symlink_to(library)
    return {
        "ptx": {"LD_LIBRARY_PATH": str(folder / "lib")},
        "hip": {"ROCM_PATH": str(folder)},
        "sycl": {"WAVE_SYCL_COMPILER": str(compiler), "WAVE_BACKEND": "sycl"},
        "vulkan": {"WAVE_VULKAN_LOADER": library},
    }[backend]


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("backend", ["ptx", "hip", "sycl", "vulkan"])
def test_a_library_that_fails_as_it_is_loaded(backend, fault, python, tmp_path):
    statement, complaint = FAULTS[fault]
    env = installed_as(backend, tmp_path, statement) | ({"WAVE_PROBE_SECONDS": "1"} if fault == "hang" else {})
    done = python(ASK, backend, env=env)
    assert complaint in done.stdout and "[1.0, 1.0]" in done.stdout and done.stderr == ""
    assert done.stdout.count("goodbye") == done.stdout.count("buffered") == 1


@pytest.mark.parametrize("backend", ["ptx", "hip", "vulkan"])
def test_detection_goes_on(backend, python, tmp_path):
    statement, complaint = FAULTS["segfault"]
    env = installed_as(backend, tmp_path, statement) | {"WAVE_BACKEND": ""}
    assert python("import wave_gpu; print(wave_gpu.detect_backend())", env=env).stdout.strip() not in ("", backend)
    assert complaint in python(None, "-m", "wave_gpu", "wave-emu", "--detect", env=env).stderr


def test_a_program_that_does_not_wait_for_its_children(python, tmp_path):
    script = "\n    import signal; signal.signal(signal.SIGCHLD, signal.SIG_IGN)" + ASK
    env = installed_as("vulkan", tmp_path, FAULTS["segfault"][0])
    assert "crashed when it was tried" in python(script, "vulkan", env=env).stdout


@pytest.mark.parametrize(
    ("first", "env", "is_in_child"),
    [
        ("", {}, True),
        ("", {"WAVE_PROBE_SECONDS": "0"}, False),
        ("ctypes.CDLL(os.environ['WAVE_VULKAN_LOADER'])", {}, False),
    ],
)
def test_a_library_without_devices_is_loaded_once(first, env, is_in_child, python, tmp_path):
    script = f"import ctypes, os, wave_gpu\n{first}\nprint(os.getpid())\nwave_gpu.devices()"
    done = python(script, env=installed_as("vulkan", tmp_path, r'fprintf(stderr, "%d\n", getpid())') | env)
    (loaded_by,) = done.stderr.split()
    assert (loaded_by != done.stdout.strip()) == is_in_child


@pytest.mark.skipif(bool(ctypes.util.find_library("cuda")), reason="NVIDIA's driver is installed")
@pytest.mark.parametrize(("is_installed", "forks"), [(False, ""), (True, "fork")])
def test_there_is_no_child_for_what_is_not_installed(is_installed, forks, python, tmp_path):
    env = {
        "LD_PRELOAD": build(tmp_path / "watch.so", "pthread_atfork(note, 0, 0)"),
        "ROCM_PATH": str(tmp_path),
        "WAVE_BACKEND": "",
    }
    env |= {"WAVE_VULKAN_LOADER": str(tmp_path / "loader.so"), "WAVE_SYCL_COMPILER": str(tmp_path / "icpx")}
    if is_installed:
        build(tmp_path / "loader.so", "")
    assert python("import wave_gpu; wave_gpu.devices()", env=env).stderr == forks
