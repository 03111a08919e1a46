"""Long loops over few tiles, which the planner shares among workgroups."""

import functools

import numpy as np
import pytest
from tile_support import K, M, N, close, gemm_of, normal, run

import wave_gpu as wg
import wave_gpu.lang as wl
import wave_gpu.ops

pytestmark = pytest.mark.pytorch


@pytest.fixture
def many_units(device):
    """The device, or for the emulator one with enough threads to be worth splitting for."""
    with wg.device(threads=8) if device.backend == "emulator" else device as chosen:
        yield chosen


def sum_of(**options):
    @wl.wave([wl.TilingConstraint(K, 1024)], **options)
    def total(x: wl.Memory[K, wl.f32], out: wl.Memory[1, wl.f32]):
        @wl.iterate(K, init_args=[wl.scalar(0.0, wl.f32)])
        def found(before):
            return wl.sum(wl.read(x), before, dim=K)

        wl.write(found, out)

    return total


def test_a_long_sum_is_split_unless_it_is_reproducible_and_not_marked(device):
    # Each tile adds 16, which one running sum of 2^30 rounds away, and a part's own sum keeps.
    x = np.full(1 << 20, 1 / 64, np.float32)
    x[0] = 2**30
    text = (
        sum_of(reproducible=True).compile().module.disassemble().replace(".reproducible\n", ".reproducible\n.split\n")
    )
    for kernel in sum_of(), wg.load(wg.compile(text, "asm").to_bytes())["total"]:
        assert 2**30 + 2**12 < run(kernel, x, shape=(1,)) <= 2**30 + 2**14 + 2**10
    assert run(sum_of(reproducible=True), x, shape=(1,)) == 2**30
    with pytest.raises(wg.CompileError, match="only a reproducible program is marked as split"):
        wg.compile(text.replace(".reproducible\n", ""), "asm")


@pytest.mark.parametrize(
    ("operation", "shapes"),
    [
        (wg.ops.sum, [(300_001,)]),
        (functools.partial(wg.ops.sum, dim=0), [(140_001, 64)]),
        (wg.ops.matmul, [(9, 4001), (4001, 20)]),
    ],
    ids=["whole", "columns", "product"],
)
def test_long_reproducible_sums_ignore_the_device_and_the_strides(device, operation, shapes):
    arrays = [normal(*shape) for shape in shapes]
    found = operation(*arrays, reproducible=True)
    exact = [each.astype(np.float64) for each in arrays]
    close(found, exact[0] @ exact[1] if len(exact) == 2 else exact[0].sum(0), 1e-3)
    for width, threads in (8, 1), (64, 3):
        with wg.device("emulator", wave_width=width, threads=threads):
            assert operation(*map(np.asfortranarray, arrays), reproducible=True).tobytes() == found.tobytes()


def test_long_sums_keep_their_digits_on_one_core(emulator):
    tenths = np.broadcast_to(np.float32(0.1), (1 << 24,))
    assert wg.ops.sum(tenths) == pytest.approx(float(tenths[0]) * 2**24, rel=1e-6)
    row = tenths[: 1 << 17]
    assert wg.ops.matmul(row, np.ones_like(row)) == pytest.approx(float(row[0]) * 2**17, rel=2e-5)


def test_sums_and_extremes_of_a_few_long_rows(many_units):
    @wl.wave
    def statistics(x: wl.Memory[M, K, wl.i32], total: wl.Memory[M, wl.i32], spread: wl.Memory[M, wl.i32]):
        starts = [wl.Register[M, K, wl.i32](0), wl.Register[M, wl.i32](2**31 - 1), wl.Register[M, wl.i32](-(2**31))]

        @wl.iterate(K, init_args=starts)
        def found(sums, least, most):
            tile = wl.read(x)
            return sums + tile, wl.min(tile, least, dim=K), wl.max(tile, most, dim=K)

        wl.write(wl.sum(found[0], dim=K), total)
        wl.write(found[2] - found[1], spread)

    for rows, length in (1, 700_001), (3, 300_007):
        x, total = (normal(rows, length) * 1000).astype(np.int32), np.zeros(rows, np.int32)
        np.testing.assert_array_equal(run(statistics, x, total, shape=(rows,), dtype=np.int32), np.ptp(x, axis=1))
        np.testing.assert_array_equal(total, x.sum(1, dtype=np.int32))


def test_a_shared_extreme_keeps_a_nan(many_units):
    @wl.wave
    def greatest(x: wl.Memory[M, K, wl.f32], out: wl.Memory[M, wl.f32]):
        first = wl.Register[M, wl.f32](-np.inf)
        wl.write(wl.iterate(K, [first])(lambda before: wl.max(wl.read(x), before, dim=K)), out)

    x = normal(2, 500_001) - 9
    x[0, 333_333] = np.nan
    np.testing.assert_array_equal(run(greatest, x, shape=(2,)), x.max(1))


@pytest.mark.parametrize("dtype", ["f16", "f32"])
def test_a_deep_product_gives_the_same_bits_each_time(many_units, dtype):
    a, b = (normal(rows, 8200, dtype=getattr(wg, dtype).dtype) / 8 for rows in (15, 23))
    gemm = gemm_of(getattr(wl, dtype))
    first, again = (run(gemm, a, b, shape=(15, 23)) for _ in range(2))
    close(first, a.astype(np.float64) @ b.T, 1e-3)
    np.testing.assert_array_equal(again, first)


def test_streams_and_graphs_do_not_share_a_workspace(many_units):
    @wl.wave
    def column_sums(x: wl.Memory[K, N, wl.i32], out: wl.Memory[N, wl.i32]):
        @wl.iterate(K, init_args=[wl.Register[N, wl.i32](0)])
        def found(before):
            return wl.sum(wl.read(x), before, dim=K)

        wl.write(found, out)

    length = 100_000
    inputs = [wg.array(np.full((length, 5), value, np.int32)) for value in (1, 2, 3, 4)]
    outputs = [[wg.zeros(5, wg.i32) for _ in inputs] for _ in range(3)]
    streams, captured = [wg.Stream() for _ in inputs], [wg.zeros(5, wg.i32) for _ in range(2)]
    with wg.capture() as graph:
        for x, out in zip(inputs[2:], captured, strict=True):
            column_sums(x, out)
    for row in outputs:
        graph.replay(streams[3])
        for x, out, stream in zip(inputs, row, streams, strict=True):
            column_sums(x, out, stream=stream)
    wg.synchronize()
    for row in outputs:
        assert [out.numpy().tolist() for out in row] == [[length * value] * 5 for value in (1, 2, 3, 4)]
    assert [out.numpy().tolist() for out in captured] == [[length * 3] * 5, [length * 4] * 5]


def test_a_graph_of_pytorch_owns_its_workspace(cuda):
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("this PyTorch has no CUDA")
    total, x, out = sum_of(), torch.ones(1 << 22, device="cuda"), torch.zeros(1, device="cuda")
    total(x, out)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        total(x, out)
    for value in 2, 3:
        x.fill_(value)
        graph.replay()
        assert out.item() == value << 22
