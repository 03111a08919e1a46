"""Gradients through what only C++ kernels have: pointers, structs in memory and masks."""

import numpy as np
import pytest
from differences import assert_gradients, launching, sample

import wave_gpu as wg

PRELUDE = """
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
namespace cg = cooperative_groups;
struct Pair { double a, b; };
__device__ void mix(double* a, double* b) { double old = *a; *a = *b * old; *b = old; }
"""
BODIES = {
    "pointers": "double own[2] = {x[i], x[i + 32]}, other = x[63 - i], *p = i & 1 ? o + i : &other;"
    "*p += 1; mix(p, &own[i / 16]); double sum = 0;"
    "for (double* q = own; q < own + 2; ++q) sum += *q * *p; o[i] = sum;",
    "vectors": "double2 v = reinterpret_cast<const double2*>(x)[i]; o[i] = v.x * v.y;",
    "structs": "Pair& p = ((Pair*)x)[i]; p.a *= p.b; o[i] = p.a * p.b;",
    "shuffles": "double v = x[i] * x[i]; for (int d = 16; d; d /= 2) v += __shfl_down_sync(~0u, v, d);"
    "o[i] = v * __shfl_sync(~0u, v, 1, 8);",
    "groups": "o[i] = cg::reduce(cg::tiled_partition<8>(cg::this_thread_block()), x[i] * x[i], cg::plus<double>());",
    "volatile": "__shared__ volatile double s[34]; s[i] = x[i]; if (i < 2) s[i + 32] = 1;"
    "s[i] *= s[i + 2]; o[i] = s[i];",
}


def compiled(body, pointee="double"):
    return wg.compile(
        f"{PRELUDE}__global__ void k({pointee}* x, double* o) {{\nint i = threadIdx.x;\n{body}\n}}", "cpp"
    )


@pytest.mark.parametrize("name", BODIES)
def test_a_cuda_kernel(device, name):
    assert_gradients(launching(compiled(BODIES[name])["k"], 32, grid=1, workgroup=32), sample(64))


@pytest.mark.parametrize(
    ("pointee", "body"),
    [
        ("void", "o[i] = ((double*)x)[i];"),
        ("double", "o[i] = ((float*)x)[i];"),
        ("double", "extern __shared__ double s[]; s[i] = x[i]; o[i] = s[i];"),
    ],
)
def test_memory_of_two_types_is_refused_with_its_line(emulator, pointee, body):
    module = compiled(body, pointee)
    run = launching(module["k"], 4, grid=1, workgroup=4)
    for differentiate in (module.with_backward, lambda: assert_gradients(run, sample(4))):
        with pytest.raises(wg.CompileError, match="a view as another type") as refusal:
            differentiate()
        assert refusal.value.line == PRELUDE.count("\n") + 3


def test_records_from_numpy_are_constants(emulator):
    source = "__global__ void k(Pair* p, double* w, double* o) { int i = threadIdx.x; o[i] = p[i].a * p[i].b * w[i]; }"
    kernel, records = wg.compile(PRELUDE + source, "cpp")["k"], np.array([(1, 2), (3, 4)], "f8,f8")
    assert_gradients(lambda w: launching(kernel, 2, size=2)(records, w), sample(2))
