"""Drivers that a test can make fail. Each function gives the variables that choose one.

`MOCK` among them names a library whose `lose(how)` has the device drop its next work.
"""

import os
import subprocess

import lavapipe
import stand_ins
from conftest import absent

# It runs nothing. Like the others, it reports a loss only once.
CUDA = f"""
    #define cuDeviceGetAttribute attribute_of_h100
    #define cuCtxSynchronize synchronize
    #define cuInit start
    #include "{stand_ins.ROOT}/tools/kernel_diff/mock_cuda.c"
    #undef cuDeviceGetAttribute
    #undef cuCtxSynchronize
    #undef cuInit

    static int next_wait;
    void lose(int status) {{ next_wait = status; }}
    int cuInit(void) {{ return STARTED; }}
    int cuCtxSynchronize(void) {{
        int status = next_wait;
        next_wait = 0;
        return status;
    }}
    int cuDeviceGetAttribute(int *value, int attribute) {{
        attribute_of_h100(value, attribute);
        if (attribute == 75) *value = MAJOR;
        return 0;
    }}
"""
# What the driver has icpx build, for an Arc with 16 GB that allows 4 GB in one allocation. It launches nothing.
SYCL = """
    #include <stdbool.h>
    #include <stdint.h>
    #include <stdlib.h>
    #include <string.h>

    typedef struct {
        void *device;
        uint64_t memory_bytes, largest_array, shared_bytes;
        uint32_t compute_units, workgroup_threads, sub_group_sizes;
        bool flags[4];
        char name[256];
    } Facts;

    int is_lost;
    const char *waveWait(void) { return __atomic_exchange_n(&is_lost, 0, 0) ? "UR_RESULT_ERROR_DEVICE_LOST" : 0; }
    const char *waveListDevices(bool cpu, Facts *facts, size_t room, size_t *count) {
        *facts = (Facts){0, 16ul << 30, 4ul << 30, 1 << 16, 32, 1024, 16, {1, 1, 1, 1}, "Arc"};
        return *count = 1, NULL;
    }
    const char *waveAllocate(void *device, size_t bytes, void **address) {
        return *address = bytes <= 4ul << 30 ? aligned_alloc(64, bytes) : 0, NULL;
    }
    const char *waveCopy(void *device, void *to, void *from, size_t bytes, bool waits) {
        return memcpy(to, from, bytes), waits ? waveWait() : 0;
    }
    const char *waveFree(void *device, void *address) { return free(address), NULL; }
    const char *waveFill(void) { return 0; }
    const char *waveLaunch(void) { return 0; }
    void lose(int how) { is_lost = how; }
"""


def build(path, source, **macros):
    command = [os.environ.get("CC", "cc"), "-shared", "-fPIC", "-xc", "-", "-o", path]
    subprocess.run(
        command + [f"-D{name}={value}" for name, value in macros.items()], input=source, text=True, check=True
    )
    return str(path)


def present(requirement, find, *arguments):
    try:
        return find(*arguments)
    except stand_ins.AbsentError as error:
        absent(requirement, str(error))


def ptx(folder, major=9, started=0):
    library = build(folder / "libcuda.so.1", CUDA, MAJOR=major, STARTED=started)
    return {"WAVE_BACKEND": "ptx", "LD_LIBRARY_PATH": str(folder), "KERNEL_DIFF_LOG": os.devnull, "MOCK": library}


def hip(_):
    library = present("cfamily", stand_ins.hip_on_cpu)
    return stand_ins.hip(library, "gfx1100") | {"MOCK": str(library)}


def metal(_):
    settings = present("cfamily", stand_ins.environment, "metal")
    return settings | {"MOCK": settings["WAVE_METAL_STAND_IN"]}


def sycl(folder):
    library, compiler = build(folder / "support.so", SYCL), folder / "icpx"
    compiler.write_text(f"#!/bin/sh\ncp '{library}' library.so\n")
    compiler.chmod(0o755)
    # The driver loads a copy, which shares the variable of one that is preloaded.
    return {"WAVE_BACKEND": "sycl", "WAVE_SYCL_COMPILER": str(compiler), "LD_PRELOAD": library, "MOCK": library}


def vulkan(_):
    present("lavapipe", stand_ins.installed, "vulkan")
    loader = str(present("lavapipe", stand_ins.vulkan_loader, "vulkan_faults.cpp"))
    real = {"WAVE_STAND_IN_LOADER": lavapipe.ENVIRONMENT["WAVE_VULKAN_LOADER"], "WAVE_VULKAN_VALIDATE": ""}
    return lavapipe.ENVIRONMENT | real | {"WAVE_VULKAN_LOADER": loader, "MOCK": loader}
