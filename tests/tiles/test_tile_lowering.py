"""Corners of the lowering that need particular assembly to reach."""

import numpy as np
import pytest
from tile_support import gemm_of, normal

import wave_gpu as wg
import wave_gpu.lang as wl


def kernel_of(params, axes, code, *hints):
    head = [".kernel corner", *(f".param {param}" for param in params), ".tiles"]
    head += [f".axis {name}, %size, {extent}" for name, extent in axes.items()]
    return wg.compile("\n".join([*head, *hints, "%size: i32 = tile_constant 1", code, ".end"]), lang="asm")["corner"]


def integers(*shape, dtype=np.float16):
    return np.random.default_rng(shape).integers(-2, 3, shape).astype(dtype)


@pytest.mark.parametrize("columns", [61, 62, 100])
def test_a_product_stored_to_rows_that_end_inside_a_vector_leaves_the_rest_of_it(device, columns):
    a, b, around = integers(128, 64), integers(columns, 64), wg.array(np.full((128, 128), 99, np.float32))
    gemm_of(wg.lang.f16)(wg.array(a), wg.array(b), around[:, :columns])
    np.testing.assert_array_equal(around.numpy()[:, :columns], a.astype(np.float32) @ b.T)
    np.testing.assert_array_equal(around.numpy()[:, columns:], 99)


def test_stores_that_a_mask_gives_to_other_threads_in_each_iteration_stay_in_order(emulator):
    code = """
        %n: i32[N] = tile_coordinate N
        tile_for 0, 256, 85 (%i: i32) {
            %is_chosen: bool[N] = icmp_eq %n, %i
            tile_store out[0] where %is_chosen, %i
        }"""
    out = np.zeros(1, np.int32)
    with wg.device(backend="emulator", check=True):
        kernel_of(["out, i32[:]"], {"N": 256}, code)(out)
    assert out[0] == 255


def test_the_last_product_stored_to_one_place_stays(device):
    code = """
        %zero: f32[M, N] = tile_constant 0.0
        %y: f16[N, K] = tile_load b[N(0), K(0)]
        tile_for 0, 2048, 64 (%m: i32) {
            %x: f16[M, K] = tile_load a[M(%m), K(0)]
            %product: f32[M, N] = tile_mma %x, %y, %zero
            tile_store c[M(0), N(0)], %product
        }"""
    a, b, c = integers(2048, 16), integers(32, 16), np.zeros((64, 32), np.float32)
    kernel_of(["a, f16[:, :]", "b, f16[:, :]", "c, f32[:, :]"], {"M": 64, "N": 32, "K": 16}, code)(a, b, c)
    np.testing.assert_array_equal(c, a[-64:].astype(np.float32) @ b.T)


def product_stored_to_many_arrays(count=32):
    code = """
        %zero: f32[M, N] = tile_constant 0.0
        %x: f16[M, K] = tile_load a[M(0), K(0)]
        %y: f16[N, K] = tile_load b[N(0), K(0)]
        %product: f32[M, N] = tile_mma %x, %y, %zero
        """ + "\n".join(f"tile_store c{at}[M(0), N(0)], %product" for at in range(count))
    params = ["a, f16[:, :]", "b, f16[:, :]", *(f"c{at}, f32[:, :]" for at in range(count))]
    a, outs = integers(64, 64), [wg.zeros((64, 64)) for _ in range(count)]
    kernel_of(params, dict.fromkeys("MNK", 64), code)(wg.array(a), wg.array(a), *outs)
    return a, outs


def test_more_stores_than_a_launch_has_room_for_tensor_maps(device):
    a, outs = product_stored_to_many_arrays()
    for out in outs:
        np.testing.assert_array_equal(out.numpy(), a.astype(np.float32) @ a.T)


def test_a_function_that_gives_a_half_drops_the_rest_of_its_register(device):
    def same_bits(name, source, result):
        head = f".function {name}\n.param out, {result}[]\n.param x, {source}\n"
        return head + f"param r0, x, {source}\nmov_imm r1, 0\nstore out, r1, r0\n.end"

    code = """
        %words: u32[N] = tile_load a[N(0)]
        %halves: f16[N] = tile_map narrow, %words
        %low: u32[N] = tile_map widen, %halves
        tile_store a[N(0)], %low"""
    a = np.array([0x12343C00, 0xFFFF0001], np.uint32)
    kernel_of(["a, u32[:]"], {"N": 2}, code, same_bits("narrow", "u32", "f16"), same_bits("widen", "f16", "u32"))(a)
    assert a.tolist() == [0x3C00, 1]


@pytest.mark.parametrize("count", [3, 16])
@pytest.mark.parametrize("multiplies", [False, True])
def test_vast_tiles_are_refused(device, count, multiplies):
    names = [f"X{at}" for at in range(count)]
    whole, rest = (f"f32[{', '.join(each)}]" for each in (names, names[1:]))
    code = f"%x: {whole} = tile_constant 1.0\n%y: {rest} = tile_constant 1.0\n"
    code += f"%z: {rest} = tile_mma %x, %x, %y" * multiplies
    with pytest.raises(ValueError, match="too large"):
        kernel_of(["out, i32[:]"], dict.fromkeys(names, 65536), code)(np.zeros(1, np.int32))


BESIDE_A_REDUCTION = """
    %x: f32[M, N] = tile_load a[M(0), N(0)]
    %rows: f32[M] = tile_reduce_add N, %x
    %y: f32[M] = tile_load b[0, M(0)]
    %both: f32[M] = fadd %y, %rows
    %sums: f32 = tile_reduce_add M, %both
    tile_store out[0, 0], %sums"""
OUT_OF_A_LOOP = """
    %zero: f32[N] = tile_constant 0.0
    %sums: f32[N] = tile_for 0, 1, 1, %zero (%i: i32, %before: f32[N]) {
        %x: f32[M, N] = tile_load a[M(%i), N(0)]
        %y: f32[M, N] = tile_load b[N(0), M(0)]
        %both: f32[M, N] = fadd %x, %y
        %columns: f32[N] = tile_reduce_add M, %both
        yield %columns
    }
    tile_store out[0, N(0)], %sums"""


@pytest.mark.parametrize("code", [BESIDE_A_REDUCTION, OUT_OF_A_LOOP], ids=["beside a reduction", "out of a loop"])
def test_a_reproducible_program_gives_the_same_bits_in_place(device, code):
    params = ["a, f32[:, :]", "b, f32[:, :]", "out, f32[:, :]"]
    kernel = kernel_of(params, {"M": 1024, "N": 16}, code, ".reproducible")
    for seed in range(4):
        a, b, apart = (wg.array(normal(*shape, seed=seed)) for shape in [(1024, 16), (16, 1024), (16, 1024)])
        kernel(a, b, apart)
        kernel(a, b, b)
        np.testing.assert_array_equal(b.numpy(), apart.numpy())


def test_arms_that_both_never_end_are_translated():
    source = """
        .kernel endless
        .param out, i32[:]
        .tiles
        .function spin
        .param out, i32[]
        .param x, i32
            param r0, x, i32
            mov_imm r1, 0
            icmp_eq p1, r0, r1
            loop
                break p1
            endloop
            store out, r1, r0
        .end
        %n: i32 = tile_dim out, 0
        %is_long: bool = icmp_gt %n, 1
        %x: i32 = tile_if %is_long {
            %y: i32 = tile_map spin, 1
            yield %y
        } else {
            %y: i32 = tile_map spin, 2
            yield %y
        }
        tile_store out[0], %x
        .end"""
    assert "st.global" not in wg.compile(source, lang="asm").translate("ptx")


@pytest.mark.parametrize("reproducible", [False, True])
def test_a_number_written_to_many_axes_gets_small_tiles(reproducible):
    five_axes = wl.Memory[(*map(wl.Symbol, "ABCDE"), wl.f32)]

    @wl.wave(reproducible=reproducible)
    def fill(out: five_axes):
        wl.write(1.0, out)

    assert fill.compile().module.translate("ptx", "sm_90").count("st.global") <= 512
