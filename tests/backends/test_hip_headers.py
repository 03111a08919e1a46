"""The HIP driver's declarations, held to AMD's own headers by a C++ compiler."""

import ctypes
import re
import subprocess

import pytest
import stand_ins
from conftest import absent

DRIVERS = stand_ins.ROOT / "crates/wave-runtime/src/drivers"
API = "".join((DRIVERS / folder / "api.rs").read_text() for folder in ("hip", "cuda_like"))
PRELUDE = """
    // Without C++'s overloads, each name is the one function that the library exports.
    #define __HIP_DISABLE_CPP_FUNCTIONS__
    #include <amd_comgr/amd_comgr.h>
    #include <hip/hip_runtime_api.h>
    #include <hip/hiprtc.h>

    #include <cstddef>
    #include <cstdint>
    #include <type_traits>

    // Ours and theirs agree if both are floats or neither is, they have one size, and so does whatever we point to.
    template <class Ours, class Theirs> constexpr bool agree() {
        if constexpr (std::is_same_v<Ours, void*>) {
            return std::is_pointer_v<Theirs>;
        } else if constexpr (std::is_pointer_v<Ours>) {
            return std::is_pointer_v<Theirs> && agree<std::remove_pointer_t<Ours>, std::remove_pointer_t<Theirs>>();
        } else {
            return sizeof(Ours) == sizeof(Theirs) && std::is_floating_point_v<Ours> == std::is_floating_point_v<Theirs>;
        }
    }
    template <class Result, class... Ours> struct Declared {
        template <class Returned, class... Theirs> static constexpr bool is(Returned (*)(Theirs...)) {
            return agree<Result, Returned>() && (agree<Ours, Theirs>() && ...);
        }
    };
"""
TYPES = {
    "c_void": "void",
    "c_char": "char",
    "c_int": "int",
    "c_uint": "unsigned",
    "u8": "std::uint8_t",
    "u16": "std::uint16_t",
    "u64": "std::uint64_t",
    "usize": "std::size_t",
    "f32": "float",
    "Handle": "void*",
    "Status": "int",
    "Properties": "hipDeviceProp_tR0600",
}
CONSTANTS = {
    "SUCCESS": "hipSuccess",
    "OUT_OF_MEMORY": "hipErrorOutOfMemory",
    "NO_DEVICE": "hipErrorNoDevice",
    "NOT_READY": "hipErrorNotReady",
    "STREAM_DEFAULT": "hipStreamDefault",
    "STREAM_NON_BLOCKING": "hipStreamNonBlocking",
    "STREAM_CAPTURE_STATUS_NONE": "hipStreamCaptureStatusNone",
    "STREAM_CAPTURE_MODE_RELAXED": "hipStreamCaptureModeRelaxed",
    "POINTER_ATTRIBUTE_DEVICE_ORDINAL": "HIP_POINTER_ATTRIBUTE_DEVICE_ORDINAL",
    "EVENT_DEFAULT": "hipEventDefault",
    "EVENT_DISABLE_TIMING": "hipEventDisableTiming",
}
OVERLOADED = {"hipMallocAsync": "static_cast<hipError_t (*)(void**, std::size_t, hipStream_t)>"}
"""The header keeps these functions' C++ overloads, so a cast picks the exported one."""
FIELDS = {
    "name": "name",
    "memory_bytes": "totalGlobalMem",
    "shared_bytes": "sharedMemPerBlock",
    "workgroup_threads": "maxThreadsPerBlock",
    "workgroup": "maxThreadsDim",
    "grid": "maxGridSize",
    "compute_units": "multiProcessorCount",
    "architecture": "gcnArchName",
}


def c_type(rust):
    return TYPES[rust.split()[-1]] + "*" * rust.count("*")


def claims_about_functions(api):
    for name, parameters, result in re.findall(
        r"^    (?:\w+ = cu\w+ \| )?(\w+)\(([^()]*)\) -> (.*);", api, re.MULTILINE
    ):
        types = [c_type(rust) for rust in [result, *parameters.split(",")] if rust.strip()]
        yield f"Declared<{', '.join(types)}>::is({OVERLOADED.get(name, '')}(::{name}))"


def claims_about_constants(api):
    for name, value in re.findall(r"pub const (\w+): \w+ = (?:Self\()?(\d+)", api):
        yield f"{CONSTANTS[name]} == {value}"


def claims_about_properties(api):
    body = re.search(r"pub struct Properties \{(.*?)\}", api, re.DOTALL)[1]
    scalars = {"u8": ctypes.c_uint8, "u32": ctypes.c_uint32, "usize": ctypes.c_size_t}
    found = re.findall(r"(\w+): \[?(\w+)(?:; (\d+)\])?,", body)

    class Properties(ctypes.Structure):
        _fields_ = [(name, scalars[scalar] * int(count or 1)) for name, scalar, count in found]

    yield f"sizeof(hipDeviceProp_tR0600) == {ctypes.sizeof(Properties)}"
    for name in re.findall(r"pub (\w+):", body):
        field = getattr(Properties, name)
        yield f"offsetof(hipDeviceProp_tR0600, {FIELDS[name]}) == {field.offset}"
        yield f"sizeof(hipDeviceProp_tR0600::{FIELDS[name]}) == {field.size}"


def complaints(api):
    try:
        compiler, folders = stand_ins.program("g++"), map(stand_ins.installed, ["hip-headers", "hip/include"])
        includes = [f"-idirafter{folder}" for folder in folders]
    except stand_ins.AbsentError as error:
        absent("cfamily", str(error))
    claims = [*claims_about_functions(api), *claims_about_constants(api), *claims_about_properties(api)]
    source = PRELUDE + "".join(f'static_assert({claim}, "{claim}");\n' for claim in claims)
    command = [compiler, "-std=c++17", "-D__HIP_PLATFORM_AMD__", "-fsyntax-only", *includes, "-xc++", "-"]
    return subprocess.run(command, input=source, text=True, capture_output=True).stderr


def test_the_declarations_are_amds():
    assert len(list(claims_about_functions(API))) == len(
        re.findall(r"(?:^    |\| )(?:hip|amd_comgr)\w+\(", API, re.MULTILINE)
    )
    assert complaints(API) == ""


@pytest.mark.parametrize(
    ("right", "wrong", "named"),
    [
        ("hipMemGetInfo(*mut usize", "hipMemGetInfo(*mut c_int", "hipMemGetInfo"),
        ("Self(600)", "Self(34)", "hipErrorNotReady"),
        ("[u8; 40]", "[u8; 36]", "multiProcessorCount"),
    ],
)
def test_a_wrong_declaration_is_found(right, wrong, named):
    assert named in complaints(API.replace(right, wrong))
