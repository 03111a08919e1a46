"""The environments in which the HIP, Metal and SYCL backends run without their GPUs.

    python tests/backends/stand_ins.py NAME COMMAND...

runs a command in one of them, such as `wave-conformance` or `pytest tests/language`.
"""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from wave_gpu import _native

ROOT = Path(__file__).parents[2]
SOURCES = Path(__file__).with_name("stand_in")
TOOLCHAINS = Path(os.environ.get("WAVE_TOOLCHAINS") or ROOT / ".toolchains")
HIP_ARCHITECTURES = {
    "gfx90a": "gfx90a:sramecc+:xnack-",
    "gfx942": "gfx942:sramecc+:xnack-",
    "gfx1100": "gfx1100",
    "gfx1201": "gfx1201",
}
NAMES = [*(f"hip-{name}" for name in HIP_ARCHITECTURES), "hip-nvcc", "metal", "sycl-8", "sycl-16", "sycl-32"]


class AbsentError(Exception):
    """A toolchain is not installed."""


def installed(path):
    if not (TOOLCHAINS / path).exists():
        raise AbsentError(f"{TOOLCHAINS / path} is missing: run .ci/toolchains, or set WAVE_TOOLCHAINS")
    return TOOLCHAINS / path


def program(name):
    if found := shutil.which(name):
        return found
    raise AbsentError(f"{name} is not on PATH")


def library(files, kernel_compiler, options=()):
    """Builds a stand-in, once for each state of its source, and gives its path."""
    defines = [f'-DSTAND_IN_FOLDER="{SOURCES}"', f'-DSTAND_IN_COMPILER="{kernel_compiler}"']
    command = [program("g++"), "-std=c++17", "-O1", "-shared", "-fPIC", *defines, *files, "toolchain.cpp", *options]
    contents = [path.read_bytes() for path in sorted(SOURCES.rglob("*")) if path.is_file()]
    built = ROOT / "target/stand-ins" / hashlib.sha256(repr([command, contents]).encode()).hexdigest()[:16]
    if not (built / "stand_in.so").exists():
        built.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=built) as folder:
            subprocess.run([*command, "-ldl", "-o", f"{folder}/stand_in.so"], cwd=SOURCES, check=True)
            Path(folder, "stand_in.so").replace(built / "stand_in.so")
    return built / "stand_in.so"


def on_cpu(*files):
    clang = program("clang++-22")
    found = subprocess.run([clang, "-print-file-name=libclang_rt.ubsan_standalone-x86_64.so"], capture_output=True)
    sanitiser = Path(found.stdout.decode().strip())
    if not sanitiser.is_absolute():
        raise AbsentError("clang's UBSan library is not installed")
    return library([*files, "fibers.cpp"], f"{clang} -shared-libsan -Xlinker -rpath={sanitiser.parent}")


def hip_on_cpu():
    return on_cpu("hip.cpp", "hiprtc.cpp", "hip_on_cpu.cpp")


def hip_on_cuda():
    nvcc = Path(program("nvcc")).resolve()
    cuda = nvcc.parents[1]
    options = [f"-I{cuda}/include", f"-L{cuda}/lib64", f"-L{cuda}/lib", "-lcudart_static", "-lpthread", "-lrt"]
    return library(["hip.cpp", "hiprtc.cpp", "hip_on_cuda.cpp"], f"{nvcc} -arch=native", options)


def vulkan_loader(file):
    return library([file], "", [f"-I{installed('vulkan-headers/include')}"])


def rocm(folder, **libraries):
    """Lays a folder out as ROCm is, with links to these libraries."""
    (folder / "lib").mkdir(exist_ok=True)
    for name, target in libraries.items():
        link = folder / f"lib/lib{name}.so.{2 if name == 'amd_comgr' else 6}"
        try:
            link.symlink_to(target)
        except FileExistsError:
            assert link.readlink() == target
    return str(folder)


def hip(stand_in, architecture):
    path = rocm(stand_in.parent, amdhip64=stand_in, hiprtc=stand_in, amd_comgr=stand_in)
    return {"WAVE_BACKEND": "hip", "ROCM_PATH": path, "WAVE_STAND_IN_ARCH": architecture}


def environment(name):
    """The variables that make one of `NAMES` the backend."""
    match name.split("-"):
        case ["hip", "nvcc"]:
            # Waves of 32, and no matrix units.
            return hip(hip_on_cuda(), "gfx1030")
        case ["hip", architecture]:
            real = {"WAVE_STAND_IN_HIPRTC": str(installed("hip/lib/libhiprtc.so"))}
            return hip(hip_on_cpu(), HIP_ARCHITECTURES[architecture]) | real
        case ["sycl", width]:
            return {
                "WAVE_BACKEND": "sycl",
                "WAVE_SYCL_COMPILER": str(installed("sycl/bin/icpx")),
                "WAVE_SYCL_WAVE_WIDTH": width,
                # NumPy would load the system's, which is too old for conda-forge's build of the CPU runtime.
                "LD_PRELOAD": str(installed("sycl/lib/libstdc++.so.6")),
            }
        case _:
            if b"WAVE_METAL_STAND_IN" not in Path(_native.__file__).read_bytes():
                raise AbsentError(
                    "the extension has no Metal stand-in: `make test` and `make test-vendors` build it in"
                )
            return {"WAVE_BACKEND": "metal", "WAVE_METAL_STAND_IN": str(on_cpu("metal.cpp"))}


if __name__ == "__main__":
    if len(sys.argv) < 3 or sys.argv[1] not in NAMES:
        sys.exit(f"{__doc__}\nThe names are {', '.join(NAMES)}.")
    try:
        os.execvpe(sys.argv[2], sys.argv[2:], os.environ | environment(sys.argv[1]))
    except AbsentError as error:
        sys.exit(str(error))
