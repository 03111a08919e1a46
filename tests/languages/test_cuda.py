"""CUDA's spellings and their meaning."""

from pathlib import Path

import numpy as np
import pytest

import wave_gpu as wg

RNG = np.random.default_rng(0)


@pytest.fixture(scope="module")
def textbook():
    return wg.compile(Path(__file__).with_name("textbook.cu").read_text(), "cpp")


@pytest.fixture
def warps(device):
    if device.wave_width < 32:
        pytest.skip("this device's waves are narrower than a warp")


def test_tree_reduction(device, textbook):
    data, sums = RNG.integers(-99, 99, 1000, np.int32), np.zeros(4, np.int32)
    textbook["tree_sum"][4, 256](data, sums, 1000)
    assert sums.tolist() == np.add.reduceat(data, [0, 256, 512, 768]).tolist()


def test_shuffle_reduction(warps, textbook):
    data, total = RNG.integers(-99, 99, 1000).astype(np.float32), np.zeros(1, np.float32)
    textbook["shuffle_sum"](data, total, 1000, grid=3)
    assert total[0] == data.sum()


def test_histogram(device, textbook):
    data, counts = RNG.integers(0, 256, 3000, np.uint8), np.zeros(256, np.uint32)
    textbook["histogram"][3, 256](data, len(data), counts)
    assert counts.tolist() == np.bincount(data, minlength=256).tolist()


def test_tiled_matmul(device, textbook):
    m, n, p = RNG.integers(-9, 9, (3, 37 * 37)).astype(np.float32)
    textbook["matmul"][(3, 3), (16, 16)](m, n, p, 37)
    np.testing.assert_array_equal(p.reshape(37, 37), m.reshape(37, 37) @ n.reshape(37, 37))


T = np.arange(128)
WARP_RESULTS = {
    "__shfl_sync(~0u, t, 35)": T // 32 * 32 + 3,
    "__shfl_sync(~0u, t, t + 1, 8)": T // 8 * 8 + (T + 1) % 8,
    "__shfl_up_sync(~0u, t, 3)": np.where(T % 32 < 3, T, T - 3),
    "__shfl_down_sync(~0u, t, 5)": np.where(T % 32 > 26, T, T + 5),
    "__shfl_down_sync(~0u, t * 1.0, 1, 16)": np.where(T % 16 == 15, T, T + 1),
    "__shfl_xor_sync(~0u, t, 17)": T ^ 17,
    "__shfl_xor_sync(~0u, t, 8, 8)": np.where(T & 8, T ^ 8, T),
    "__ballot_sync(~0u, t < 35)": np.select([T < 32, T < 64], [2**32 - 1, 7]),
    "__any_sync(~0u, t == 40) + 2 * __all_sync(~0u, t != 70)": (T // 32 == 1) + 2 * (T // 32 != 2),
    "t % 2 ? __activemask() : 0": T % 2 * 0xAAAA_AAAA,
    "__match_any_sync(~0u, float(t % 4))": 0x1111_1111 << T % 4,
    "t % 2 ? __reduce_add_sync(0xAAAAAAAA, t) : 0": T % 2 * (T // 32 * 512 + 256),
    "float(__shfl_xor_sync(~0u, __floats2half2_rn(t, 1), 1).x)": T ^ 1,
    "tile.thread_rank() + 10 * tile.meta_group_rank() + 1000 * tile.meta_group_size()": T % 8 + T // 8 * 10 + 16_000,
    "tile.shfl_down(make_double2(0, t), 3).y": np.where(T % 8 > 4, T, T + 3),
    "tile.ballot(t % 3 == 0)": [sum((t // 8 * 8 + k) % 3 == 0 and 1 << k for k in range(8)) for t in T],
    "cg::reduce(tile, t, cg::plus<int>())": T // 8 * 64 + 28,
    "cg::reduce(cg::tiled_partition<32>(block), t * 1.0f, cg::greater<float>())": T | 31,
    "cg::exclusive_scan(tile, t)": (np.cumsum(T.reshape(-1, 8), axis=1).ravel() - T),
    "t % 4 ? 0 : cg::inclusive_scan(cg::coalesced_threads(), 1)": (T % 4 == 0) * (T % 32 // 4 + 1),
    "cg::reduce(cg::binary_partition(tile, t % 2), t, cg::less<int>())": T // 8 * 8 + T % 2,
    "cg::labeled_partition(tile, t % 8 / 3).ballot(t % 8 != 4)": np.array([7, 5, 3])[T % 8 // 3],
    "cg::tiled_partition(block, 4).thread_rank() + cg::thread_group(block).size()": T % 4 + 128,
    "(cg::sync(block), tile.sync(), cg::this_grid().thread_rank())": T,
}


def by_thread(expression):
    groups = "auto block = cg::this_thread_block(); auto tile = cg::tiled_partition<8>(block);"
    body = f"int t = threadIdx.x; {groups} out[t] = {expression};"
    source = f"namespace cg = cooperative_groups; __global__ void k(long* out) {{ {body} }}"
    out = np.zeros(128, np.int64)
    wg.compile(source, "cpp")["k"][1, 128](out)
    return out.tolist()


@pytest.mark.parametrize("expression", WARP_RESULTS)
def test_warp_intrinsics(warps, expression):
    assert by_thread(expression) == list(WARP_RESULTS[expression])


@pytest.mark.parametrize("expression", WARP_RESULTS)
def test_a_wave_of_64_is_two_warps(expression):
    with wg.device("emulator", wave_width=64):
        assert by_thread(expression) == list(WARP_RESULTS[expression])


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("__mul24(t - 64, 0x1800001)", (T - 64) * (1 - 2**23)),
        ("__umul24(t | 0xff000000, 3) + __sad(t, 64, 1)", T * 3 + abs(T - 64) + 1),
        ("__byte_perm(0x04030201, t << 8, 0x0053)", 0x0101_0004 + (T << 8)),
        ("__funnelshift_l(0x80000000, t, 33) + __funnelshift_r(0, t, 31)", T * 4 + 1),
        ("__dp4a(t, 0x7f0000fe, 5)", 5 - 2 * T),
        ("__float2int_rn(t * 0.5f) + __float2uint_ru(t * 0.25f)", np.rint(T / 2) + np.ceil(T / 4)),
        ("__hiloint2double(__double2hiint(t), 0) + 100 * __saturatef(t - 1.5f)", T + np.clip(T - 1.5, 0, 1) * 100),
        (
            "[=] { int n; float whole; return frexpf(t, &n) * 256 + n + modff(t / 2.0f, &whole) * 2 + whole; }()",
            np.frexp(T)[0] * 256 + np.frexp(T)[1] + T % 2 + T // 2,
        ),
        ("cuCimagf(cuCmulf(make_cuComplex(t, 1), cuConjf(make_cuComplex(2, 3))))", 2 - 3 * T),
    ],
)
def test_other_intrinsics(device, expression, expected):
    assert by_thread(expression) == expected.tolist()


def test_narrow_waves_refuse_warp_intrinsics_alone():
    with wg.device("emulator", wave_width=16):
        assert by_thread("__syncthreads_count(t < 5) + __ffs(8) + __popc(7)") == [12] * 128
        with pytest.raises(wg.DeviceError, match="32"):
            by_thread("__shfl_down_sync(~0u, t, 1)")


def test_atomics(device):
    source = """__global__ void k(unsigned* a) {
        __shared__ unsigned largest;
        if (threadIdx.x == 0) largest = 0;
        __syncthreads();
        atomicMax_block(&largest, threadIdx.x);
        atomicInc(a, 9);
        atomicDec(a + 1, 9);
        atomicSub(&a[2], 2);
        __syncthreads();
        atomicCAS(a + 3, 0, largest);
    }"""
    a = np.zeros(4, np.uint32)
    wg.compile(source, "cpp")["k"][1, 64](a)
    assert a.tolist() == [4, 6, 2**32 - 128, 63]


def test_functions_share_their_shared_memory_between_calls(device):
    source = """
        __device__ int remember(bool stores, int value) { __shared__ int kept; if (stores) kept = value; return kept; }
        __device__ int second() { extern __shared__ int words[]; return words[1]; }
        __global__ void k(int* out) {
            extern __shared__ TYPE all[];
            all[1] = 5;
            remember(true, 7);
            out[0] = remember(false, 0) * 10 + second();
        }"""
    out = np.zeros(1, np.int32)
    wg.compile(source.replace("TYPE", "int"), "cuda")["k"][1, 1](out)
    assert out[0] == 75
    wg.compile(source.replace("TYPE", "float"), "cxx")["k"][1, 1](out)
    assert out[0] == 70 + np.float32(5).view(np.int32)


@pytest.mark.parametrize(("directive", "value"), [("elifdef", 2), ("elifndef", 3)])
def test_a_later_branch_may_ask_whether_a_macro_is_defined(emulator, directive, value):
    out = np.zeros(1, np.int32)
    body = f"#if 0\n1\n#{directive} __CUDACC__\n2\n#else\n3\n#endif"
    wg.compile(f"__global__ void k(int* out) {{ *out =\n{body}\n; }}", "cpp")["k"](out)
    assert out[0] == value


def in_warps(body, threads=64):
    source = f"""__device__ int take(int value, int lane);
    __global__ void k(int* out) {{ int t = threadIdx.x, lane = t % 32; {body} }}
    __device__ int take(int value, int lane) {{ return __shfl_sync(~0u, value, lane); }}"""
    out = np.zeros(threads, np.int32)
    wg.compile(source, "cpp")["k"][2, threads](out)
    return out.tolist()


@pytest.mark.parametrize(
    "body",
    [
        "if (lane < 16) out[t] = __shfl_sync(~0u, t, 20); else out[t] = -__shfl_sync(~0u, t + 1, 0);",
        "if (lane < 16) { out[t] = take(t, 20); return; } out[t] = -take(t + 1, 0);",
        "if (lane % 2) out[t] = __ballot_sync(~0u, t > 3); if (lane % 2 == 0) out[t] = -__ballot_sync(~0u, t > 5);",
        "for (int turn = 0; turn < 2; turn++) if (lane % 2 == turn) out[t] = __any_sync(~0u, t == 3);",
        "if (lane == 0) { out[t] = 1; __syncwarp(); } else { __syncwarp(); out[t] = 2; }",
    ],
)
def test_lanes_that_would_meet_across_branches_are_an_error(warps, body):
    with pytest.raises(wg.KernelError, match="different branches"):
        in_warps(body)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (
            "if (t >= 40) return; int x = take(t, 1); if (t >= 36) return; out[t] = take(x, 2);",
            (T // 32 * 32 + 1) * (T < 36),
        ),
        ("if (t < 32) out[t] = take(t, 1); else out[t] = take(t, 2);", np.where(T < 32, 1, 34)),
        (
            "if (lane < 16) out[t] = __shfl_sync(0xffff, t, 1); else out[t] = __shfl_sync(0xffff0000, t, 17);",
            T // 16 * 16 + 1,
        ),
    ],
)
def test_a_mask_may_name_lanes_that_end(warps, body, expected):
    assert in_warps(body, 50) == expected[:50].tolist()
