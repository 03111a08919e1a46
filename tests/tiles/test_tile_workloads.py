"""Real kernels, at sizes that no tile divides."""

import numpy as np
import pytest
from tile_support import (
    B,
    K,
    M,
    Matrix,
    N,
    Row,
    close,
    gemm_of,
    instructions,
    is_gpu,
    normal,
    operands,
    run,
    softmax_of,
)
from tiled_attention import causal_attention

import wave_gpu as wg
import wave_gpu.lang as wl

H, T, D, E = wl.sym.H, wl.sym.T, wl.sym.D, wl.sym.E
TILED = [wl.WorkgroupConstraint(M, 64, 0), wl.WorkgroupConstraint(N, 64, 1), wl.TilingConstraint(K, 32)]
TYPES = [wl.f16, wl.bf16, wl.f32]


def check_product(gemm, shape, dtype):
    a, b, exact = operands(*shape, dtype)
    close(run(gemm, a, b, shape=exact.shape), exact, 2e-6 * shape[2] ** 0.75)


@pytest.mark.parametrize("dtype", TYPES, ids=str)
@pytest.mark.parametrize("shape", [(17, 17, 17), (15, 23, 63), (300, 300, 300)], ids=str)
def test_gemm(device, shape, dtype):
    check_product(gemm_of(dtype), shape, dtype)


@pytest.mark.parametrize("dtype", TYPES, ids=str)
@pytest.mark.parametrize("constraints", [[], TILED], ids=["automatic", "tiled"])
def test_large_gemm(device, constraints, dtype):
    if not is_gpu(device):
        pytest.skip("this takes a GPU")
    check_product(gemm_of(dtype, constraints), (1792, 2895, 2048), dtype)


def test_a_gemm_of_more_than_a_hundred_million_tiles_in_a_row(cuda):
    twos = [wl.WorkgroupConstraint(M, 2, 0), wl.WorkgroupConstraint(N, 2, 1)]
    b = np.arange(2**28 + 5, dtype=np.int32).reshape(-1, 1).astype(np.float32)
    c = np.zeros((1, len(b)), np.float32)
    gemm_of(wl.f32, twos)(np.full((1, 1), 2, np.float32), b, c)
    np.testing.assert_array_equal(c, 2 * b.T)


def test_saved_gemm_runs_anywhere(device, tmp_path):
    gemm_of(wl.f16, TILED).compile().save(tmp_path / "gemm.wbin")
    saved = wg.load(tmp_path / "gemm.wbin")
    check_product(saved["gemm"], (70, 33, 100), wl.f16)


def test_saved_gemm_uses_tensor_cores():
    saved = wg.load(gemm_of(wl.f16).compile().module.to_bytes())
    assert "mma" in saved.translate("ptx", "sm_90").replace("gemm", "")


def test_reproducible_gemm_gives_the_emulators_bits(device):
    gemm = gemm_of(wl.f16, reproducible=True)
    a, b = normal(40, 200, dtype=np.float16), normal(50, 200, dtype=np.float16)
    # Each product of halves is exact in f32, so a running sum in f32 is the chain of fused steps.
    expected = np.cumsum(a[:, None].astype(np.float32) * b[None].astype(np.float32), -1, dtype=np.float32)[..., -1]
    np.testing.assert_array_equal(run(gemm, a, b, shape=(40, 50)), expected)


def attention_step(scores, values, peak, mass, mix):
    top = wl.max(scores, peak, dim=T)
    p, decay = wl.exp(scores - top), wl.exp(peak - top)
    return top, wl.sum(p, mass * decay, dim=T), wl.mma(wl.cast(p, wl.f16), values, mix * decay)


def attention_start(*dims):
    return [wl.Register[*dims, wl.f32](-1e30), wl.Register[*dims, wl.f32](0), wl.Register[*dims, E, wl.f32](0)]


def test_causal_attention(device):
    shape = (3, 1357, 64) if is_gpu(device) else (1, 1357, 16)
    q, k, v = (normal(*shape, dtype=np.float16, seed=seed) for seed in range(3))
    scores = q.astype(np.float64) @ k.astype(np.float64).swapaxes(1, 2) / shape[2] ** 0.5
    close(run(causal_attention, q, k, v, shape=shape), softmax_of(np.where(np.tri(1357), scores, -np.inf)) @ v, 2e-3)


PAGES, SLOT, ENTRY = wl.sym.PAGES, wl.sym.SLOT, wl.sym.ENTRY


def paged_attention(constraints):
    b, t, d = (wl.IndexMapping.iterator(n) for n in range(3))
    page = wl.IndexMapping.dynamic_val(0)

    def through_table(dim):
        in_cache = {PAGES: page, SLOT: t % SLOT, dim: d}
        return wl.IndexMapping(3, in_cache, {B: b, T: t, dim: d}, dynamic_val_mappings={B: b, ENTRY: t // SLOT})

    @wl.wave(constraints, subs={SLOT: 16})
    def decode(
        q: wl.Memory[B, H, D, wl.f16],
        k: wl.Memory[PAGES, SLOT, D, wl.f16],
        v: wl.Memory[PAGES, SLOT, E, wl.f16],
        table: wl.Memory[B, ENTRY, wl.i32],
        lengths: wl.Memory[B, wl.i32],
        out: wl.Memory[B, H, E, wl.f32],
    ):
        wl.set_symbol(T, wl.read(lengths))

        @wl.iterate(T, attention_start(B, H))
        def sweep(peak, mass, mix):
            pages = wl.read(table)
            keys = wl.read(k, mapping=through_table(D), mapping_dynamic_vals=(pages,))
            values = wl.read(v, mapping=through_table(E), mapping_dynamic_vals=(pages,))
            scores = wl.mma(wl.read(q), keys, wl.Register[B, H, T, wl.f32](0)) / 8
            return attention_step(scores, values, peak, mass, mix)

        wl.write(sweep[2] / sweep[1], out)

    return decode


@pytest.mark.parametrize("tile", [16, 64, wl.AUTO])
def test_paged_decoding(device, tile):
    lengths = np.array([1, 16, 37, 100], np.int32)
    table = np.random.default_rng(0).permutation(28).astype(np.int32).reshape(4, 7)
    q = normal(4, 6, 64, dtype=np.float16)
    k, v = normal(28, 16, 64, dtype=np.float16), normal(28, 16, 32, dtype=np.float16)
    expected = []
    for queries, pages, length in zip(q.astype(np.float64), table, lengths, strict=True):
        keys, values = k[pages].reshape(-1, 64), v[pages].reshape(-1, 32)
        expected.append(softmax_of(queries @ keys[:length].T / 8) @ values[:length])
        # What lies beyond a sequence's end must not matter, even times zero.
        keys[length:] = values[length:] = np.nan
        k[pages], v[pages] = keys.reshape(7, 16, 64), values.reshape(7, 16, 32)
    decode = paged_attention([wl.TilingConstraint(T, tile)])
    close(run(decode, q, k, v, table, lengths, shape=(4, 6, 32)), expected, 2e-3)


def test_a_tile_within_a_page_is_one_lookup_and_a_plain_load():
    loads = instructions(paged_attention([wl.TilingConstraint(T, 16)]).compile(), "tile_load")
    assert all(": i32 = " in load for load in loads if "table[" in load)
    assert [", T(" in load for load in loads if " k[" in load or " v[" in load] == [True, True]


def test_rms_norm(device):
    @wl.wave([wl.WorkgroupConstraint(M, 1, 1), wl.WorkgroupConstraint(N, 1024, 0)])
    def rms_norm(x: Matrix, weight: Row, epsilon: wl.f32, y: Matrix):
        row = wl.read(x)
        wl.write(row * wl.rsqrt(wl.sum(row * row, dim=N) / N + epsilon) * wl.read(weight), y)

    x, weight = normal(1, 5120), normal(5120, seed=1)
    close(
        run(rms_norm, x, weight, 1e-5, shape=x.shape), x / np.sqrt(np.mean(x.astype(np.float64) ** 2) + 1e-5) * weight
    )


@wl.wave
def cumsum_whole(x: Matrix, y: Matrix):
    wl.write(wl.cumsum(wl.read(x), dim=N), y)


@wl.wave
def cumsum_by_tiles(x: Matrix, y: Matrix):
    @wl.iterate(N, [wl.Register[M, wl.f32](0)])
    def _(before):
        part = wl.read(x)
        wl.write(wl.cumsum(part, before, dim=N), y)
        return wl.sum(part, before, dim=N)


@pytest.mark.parametrize("kernel", [cumsum_whole, cumsum_by_tiles], ids=["whole", "by_tiles"])
def test_cumulative_sum(device, kernel):
    x = np.random.default_rng(0).integers(-8, 9, (145, 32000)).astype(np.float32)
    np.testing.assert_array_equal(run(kernel, x, shape=x.shape), np.cumsum(x, 1))
