"""What CUDA kernels take and keep: vectors, structs, shared memory of any type, globals and null pointers."""

from collections import namedtuple

import numpy as np
import pytest

import wave_gpu as wg

RNG = np.random.default_rng(0)


def only_kernel(source):
    (kernel,) = wg.compile(source, "cuda").values()
    return kernel


def test_vectors_are_views_of_numbers(device):
    kernel = only_kernel("""__global__ void k(const float* in, float4* out, uchar4* bytes) {
        float4 v = __ldg(reinterpret_cast<const float4*>(in) + threadIdx.x);
        out[threadIdx.x] = make_float4(v.w, v.z, v.y, v.x);
        ((float*)bytes)[threadIdx.x] = v.y;
    }""")
    data, out, raw = RNG.random((8, 4), np.float32), np.zeros((8, 4), np.float32), np.zeros(32, np.uint8)
    kernel[1, 8](data, out, raw)
    assert (out == data[:, ::-1]).all() and (raw.view(np.float32) == data[:, 1]).all()


@pytest.mark.parametrize("start", [4, 3])
def test_a_misaligned_pointer_is_harmless_until_it_is_used(device, start):
    kernel = only_kernel("""__global__ void k(const short* in, int* out, int start) {
        const int2* wide = (const int2*)(in + start);
        *out = start % 4 == 0 ? int2(*wide).y & 0xffff : in[start + 2];
    }""")
    out = np.zeros(1, np.int32)
    kernel(np.arange(8, dtype=np.int16), out, start)
    assert out[0] == start + 2


def test_a_pointer_to_structs_takes_a_record_array(device):
    kernel = only_kernel("""struct Body { char kind; double mass; short at[3]; float* unused; };
    __global__ void k(Body* bodies, const void* extra) {
        Body& own = bodies[threadIdx.x];
        own.mass *= own.kind + static_cast<const float*>(extra)[threadIdx.x];
        own.at[own.kind]++;
    }""")
    bodies = np.zeros(3, np.dtype([("kind", "i1"), ("mass", "f8"), ("at", "i2", 3), ("unused", "u8")], align=True))
    bodies["kind"], bodies["mass"] = [2, 0, 1], 10
    kernel[1, 3](bodies, np.float32([0.5, 1, 2]))
    assert bodies["mass"].tolist() == [25, 10, 30] and bodies["at"].tolist() == [[0, 0, 1], [1, 0, 0], [0, 1, 0]]


def test_a_struct_is_passed_as_a_tuple(device):
    kernel = only_kernel("""struct Matrix {
        int width; float* items; int2 origin; float scale[2];
        __device__ float& at(int row, int column) const { return items[(origin.y + row) * width + origin.x + column]; }
    };
    struct Twice { __device__ float operator()(float x) const { return 2 * x; } };
    __global__ void k(const Matrix m, Twice twice) { m.at(0, threadIdx.x) = twice(m.scale[threadIdx.x]); }""")
    items = np.zeros((2, 3), np.float32)
    kernel[1, 2](namedtuple("Matrix", "width items origin scale")(3, items, (1, 1), (4, 5)))
    assert items.tolist() == [[0, 0, 0], [0, 8, 10]]


def test_a_struct_by_value_may_point_to_untyped_memory(device):
    kernel = only_kernel("""struct Item { char tag; float weight; };
    struct Given { cudaPitchedPtr rows; const Item* items; };
    __global__ void k(Given given) {
        Item item = given.items[threadIdx.x];
        ((float*)((char*)given.rows.ptr + threadIdx.x * given.rows.pitch))[item.tag] = item.weight;
    }""")
    rows, items = np.zeros((2, 3), np.float32), np.array([(2, 0.5), (1, 4)], np.dtype("i1, f4", align=True))
    kernel[1, 2](((rows, 12, 3, 2), items.view(np.uint8)))
    assert rows.tolist() == [[0, 0, 0.5], [0, 4, 0]]


def test_an_accessor_of_pytorchs_is_data_shape_and_strides(device):
    kernel = only_kernel("""__global__ void k(torch::PackedTensorAccessor32<float, 3, torch::RestrictPtrTraits> a) {
        auto row = a[1][threadIdx.x];
        for (int i = 0; i < row.size(0); i++) row[i] = a.size(1) * threadIdx.x + i;
    }""")
    data = np.zeros((2, 3, 4), np.float32)
    kernel[1, 3]((data, data.shape, (12, 4, 1)))
    assert not data[0].any() and (data[1] == 3 * np.arange(3)[:, None] + np.arange(4)).all()


def test_an_argument_with_two_axes(device):
    matrix = np.zeros((2, 3), np.int32)
    kernel = only_kernel("__global__ void k(int m[][3]) { m[threadIdx.x][2] = len(m); }")
    kernel[1, 2](matrix)
    assert matrix.tolist() == [[0, 0, 2]] * 2
    with pytest.raises(wg.KernelError, match="length of 3, and the array has 4"):
        kernel[1, 2](np.zeros((2, 4), np.int32))


def test_launch_sized_memory_is_carved_into_any_types(device):
    kernel = only_kernel("""extern __shared__ __align__(8) unsigned char all[];
    __global__ void k(double* out) {
        int t = threadIdx.x, n = blockDim.x;
        double* wide = (double*)all;
        half* narrow = (half*)(wide + n);
        wide[t] = t, narrow[t] = 0.5f * t;
        __syncthreads();
        out[t] = wide[n - 1 - t] + float(narrow[(t + 1) % n]);
    }""")
    out, t = np.zeros(256), np.arange(256)
    kernel(out, grid=1, shared_bytes=2560)
    assert out.tolist() == (255 - t + (t + 1) % 256 / 2).tolist()
    with pytest.raises(wg.KernelError, match="out of"):
        kernel(out, grid=1, shared_bytes=2558)


def test_the_host_reads_and_writes_globals(device):
    source = """struct Step { short by; float scale; };
    __constant__ Step steps[2] = {{1, 0.5f}, {-2, 4}};
    namespace stats { __device__ unsigned launches; }
    __global__ void k(float* out) {
        static __device__ int calls = 10;
        *out = steps[1].by * steps[atomicAdd(&stats::launches, 1) % 2].scale + calls++;
    }"""
    module, out = wg.compile(source, "cuda"), np.zeros(1, np.float32)
    module["k"](out)
    assert (out[0], module.globals["stats::launches"].numpy()[0]) == (9, 1)
    module.globals["steps"][3:] = np.float32([8]).view(np.uint32)
    module["k"](out)
    assert out[0] == -5 and module.globals["k::calls"].numpy()[0] == 12


@pytest.mark.parametrize(("bias", "expected"), [([5], 6), ([], 1)])
def test_an_empty_array_is_a_null_pointer(device, bias, expected):
    out = np.zeros(1, np.float32)
    only_kernel("__global__ void k(float* out, const float* b) { *out = 1 + (b != NULL ? *b : 0); }")(
        out, np.float32(bias)
    )
    assert out[0] == expected


@pytest.mark.parametrize("name", ["half", "bfloat16"])
def test_pairs_of_halves(device, name):
    kernel = only_kernel(f"""using Two = decltype(__float2{name}2_rn(0));
    __global__ void k(const float2* in, float2* out, unsigned* packed) {{
        Two x = __float22{name}2_rn(in[threadIdx.x]), one = __float2{name}2_rn(1);
        x += __hfma2(x, __lowhigh2highlow(x), one);
        out[threadIdx.x] = __{name}22float2(__hmax2(x, -x));
        packed[threadIdx.x] = reinterpret_cast<unsigned&>(one);
    }}""")
    data, out, packed = (
        RNG.integers(-7, 8, (16, 2)).astype(np.float32),
        np.zeros((16, 2), np.float32),
        np.zeros(16, np.uint32),
    )
    kernel[1, 16](data, out, packed)
    assert (out == abs(data + data * data[:, ::-1] + 1)).all()
    assert set(packed) == {{"half": 0x3C00, "bfloat16": 0x3F80}[name] * 0x10001}


VOLATILE_SUM = """__global__ void k(int* out) {
    __shared__ int sums[64];
    int t = threadIdx.x;
    sums[t] = t * t;
    __syncthreads();
    volatile int* seen = sums;
    if (t < 32) for (int gap = 32; gap; gap /= 2) seen[t] += seen[t + gap];
    if (t == 0) *out = sums[0];
}"""


def test_volatile_keeps_a_warp_in_step(device):
    if device.wave_width < 32:
        pytest.skip("this device's waves are narrower than a warp")
    out = np.zeros(1, np.int32)
    only_kernel(VOLATILE_SUM)[1, 64](out)
    assert out[0] == sum(t * t for t in range(64))


def test_volatile_has_no_race_and_needs_a_whole_warp():
    with wg.device("emulator", check=True):
        only_kernel(VOLATILE_SUM)[1, 64](np.zeros(1, np.int32))
    with wg.device("emulator", wave_width=16), pytest.raises(wg.DeviceError, match="32"):
        only_kernel(VOLATILE_SUM)[1, 64](np.zeros(1, np.int32))


def test_objects_that_are_pointed_to_stay_in_registers():
    source = """struct Sum {
        float parts[4] = {};
        __device__ void add(const float4& v, int k) { parts[k] += (&v.x)[k]; }
    };
    __global__ void k(const float4* in, float* out, int n) {
        Sum sum;
        float tile[2][2] = {};
        for (int i = 0; i < n; i++) { float4 v = in[i]; for (int k = 0; k < 4; k++) sum.add(v, k); }
        memcpy(tile, &sum, sizeof sum);
        *out = tile[0][1] + tile[1][1];
    }"""
    assert ".local" not in wg.compile(source, "cuda").translate("ptx", "sm_90")
