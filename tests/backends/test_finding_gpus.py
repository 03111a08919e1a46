"""Which GPU, which copy of its driver and which of its memory WAVE uses, and what it says when it uses none."""

import os
import shutil
import sys
from pathlib import Path

import mock_drivers
import pytest

import wave_gpu as wg

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the mock drivers are built for Linux")

DETECT = """
    import wave_gpu as wg

    wg.ones(2)
    print(wg.detect_backend(), wg.device().backend)
"""


def notice(python, folder, mock, chosen="emulator", **env):
    """What a program says that has no driver but this one."""
    missing = str(folder / "missing")
    others = {"ROCM_PATH": missing, "WAVE_SYCL_COMPILER": missing, "WAVE_VULKAN_LOADER": missing}
    no_nvidia = {} if mock.get("WAVE_BACKEND") == "ptx" else {"CUDA_VISIBLE_DEVICES": ""}
    done = python(DETECT, env=others | no_nvidia | mock | {"WAVE_BACKEND": ""} | env)
    assert done.stdout == f"{chosen} {chosen}\n"
    return done.stderr


@pytest.mark.parametrize(
    ("backend", "options", "env", "reason"),
    [
        ("ptx", {"major": 7}, {}, "ptx: the mock H100 is sm_70, and WAVE needs sm_75"),
        ("ptx", {"started": 803}, {}, "ptx: cuInit failed"),
        ("hip", {}, {"WAVE_STAND_IN_ARCH": "gfx908"}, "is gfx908, which this hiprtc does not know"),
        ("vulkan", {}, {"WAVE_STAND_IN_KIND": "discrete", "LP_NATIVE_VECTOR_WIDTH": "128"}, "has subgroups of 4"),
    ],
)
def test_a_refused_gpu_is_named_once(backend, options, env, reason, python, tmp_path):
    said = notice(python, tmp_path, getattr(mock_drivers, backend)(tmp_path, **options), **env)
    heading, line = said.splitlines()
    assert "runs on its CPU emulator" in heading and reason in line


def test_a_driver_that_crashes_is_named(python, tmp_path):
    loader = mock_drivers.build(tmp_path / "loader.so", "__attribute__((constructor)) void f() { __builtin_trap(); }")
    assert "crashed when it was tried" in notice(python, tmp_path, {"WAVE_VULKAN_LOADER": loader})


@pytest.mark.parametrize(
    ("backend", "options", "env", "chosen"),
    [
        ("ptx", {}, {}, "ptx"),
        ("ptx", {"started": 100}, {}, "emulator"),
        ("ptx", {"major": 7}, {"WAVE_BACKEND": "emulator"}, "emulator"),
        ("vulkan", {}, {}, "emulator"),
        ("vulkan", {}, {"LP_NATIVE_VECTOR_WIDTH": "128"}, "emulator"),
    ],
)
def test_nothing_is_said_if_no_gpu_goes_unused(backend, options, env, chosen, python, tmp_path):
    assert notice(python, tmp_path, getattr(mock_drivers, backend)(tmp_path, **options), chosen, **env) == ""


COPIES = {
    "loaded": ("elsewhere", ""),
    "torch": ("packages/torch/lib", ""),
    "pip": ("packages/_rocm_sdk_core/lib", ".7"),
    "system": ("rocm/lib", ".6"),
    "newer": ("rocm/core-7.14/lib", ".7"),
    "older": ("rocm/core-7.9/lib", ".7"),
}


@pytest.mark.parametrize("best", COPIES)
def test_one_copy_of_rocm_is_loaded(best, python, tmp_path):
    mock = mock_drivers.hip(tmp_path)
    for name in list(COPIES)[list(COPIES).index(best) :]:
        folder, version = tmp_path / COPIES[name][0], COPIES[name][1]
        folder.mkdir(parents=True)
        for file in (f"libamdhip64.so{version}", "libhiprtc.so" + version.replace("7", "6"), "libamd_comgr.so.3"):
            shutil.copy(mock["MOCK"], folder / file)
    script = """
        import ctypes, os
        import wave_gpu as wg

        if os.path.exists("elsewhere"):
            ctypes.CDLL(os.path.abspath("elsewhere/libamd_comgr.so.3"))
        assert wg.ones(1).to_list() == [1]
        files = {line.split()[-1] for line in open("/proc/self/maps") if "/libamd" in line or "/libhiprtc" in line}
        print(len(files), *{os.path.relpath(os.path.dirname(file)) for file in files})
    """
    path = os.pathsep.join([str(Path(wg.__file__).parents[1]), str(tmp_path / "packages")])
    done = python(script, env=mock | {"ROCM_PATH": str(tmp_path / "rocm"), "PYTHONPATH": path})
    assert done.stdout == f"3 {COPIES[best][0]}\n"


@pytest.mark.parametrize(("kind", "expected"), [("integrated", "160 [0, 1, 2, 3, 4]"), ("discrete", "32 [0]")])
def test_only_an_integrated_gpu_takes_the_hosts_heap(kind, expected, python, tmp_path):
    script = """
        import contextlib
        import wave_gpu as wg

        arrays = []
        with contextlib.suppress(wg.OutOfMemoryError):
            for value in range(10):
                arrays.append(wg.full(24 << 20, value, "u8"))
        print(wg.device().memory_bytes >> 20, [int(array[-1]) for array in arrays])
    """
    assert python(script, env=mock_drivers.vulkan(tmp_path) | {"WAVE_STAND_IN_KIND": kind}).stdout == expected + "\n"


def test_sycl_names_its_limit_on_one_array(python, tmp_path):
    done = python("import wave_gpu as wg; wg.empty(5 << 30, 'u8')", env=mock_drivers.sycl(tmp_path), check=False)
    assert f"allows {4 << 30} bytes in one array" in done.stderr and "RELAXED_ALLOCATION_LIMITS=1" in done.stderr
