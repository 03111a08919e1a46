"""Memory that each workgroup has to itself."""

import numpy as np
import pytest
from tile_support import B, Column, K, M, Matrix, N, close, normal, run

import wave_gpu as wg
import wave_gpu.lang as wl

i, j = wl.IndexMapping.iterator(0), wl.IndexMapping.iterator(1)
Ids, Counts = wl.Memory[N, wl.i32], wl.Memory[K, wl.i32]


@wl.wave([wl.WorkgroupConstraint(N, 24)])
def histogram(ids: Ids, counts: Counts):
    own = wl.allocate([K], [K], wl.i32)
    wl.scatter_add(1, wl.read(ids), K, own)
    wl.atomic_add(wl.read(own), counts)


@pytest.mark.parametrize("count", [0, 5, 100])
def test_each_workgroup_counts_from_zero_on_every_call(device, count):
    ids, counts = np.random.default_rng(0).integers(0, 7, count, np.int32), np.zeros(7, np.int32)
    for calls in 1, 2:
        histogram(ids, counts)
        np.testing.assert_array_equal(counts, np.bincount(ids, minlength=7) * calls)


def test_positions_count_from_the_tile_whose_size_is_exact(device):
    @wl.wave([wl.WorkgroupConstraint(M, 3, 1), wl.WorkgroupConstraint(N, 6, 0)])
    def reverse_blocks(x: Matrix, out: Matrix):
        block = wl.allocate([M, N], [3, 6], wl.f32)
        wl.write(wl.read(x), block)
        wl.write(wl.read(block, mapping=wl.IndexMapping(2, {M: 2 - i, N: 5 - j}, {M: i, N: j})), out)

    x = normal(6, 18)
    expected = x.reshape(2, 3, 3, 6)[:, ::-1, :, ::-1].reshape(6, 18)
    np.testing.assert_array_equal(run(reverse_blocks, x, shape=x.shape), expected)


def test_it_lasts_from_one_trip_to_the_next(device):
    @wl.wave([wl.WorkgroupConstraint(M, 2), wl.TilingConstraint(N, 5)])
    def delayed(x: Matrix, out: Matrix):
        last = wl.allocate([M, N], [2, 5], wl.f32)

        @wl.iterate(N)
        def _():
            wl.write(wl.read(last), out)
            wl.write(wl.read(x), last)

    x = normal(5, 23)
    np.testing.assert_array_equal(run(delayed, x, shape=x.shape), np.pad(x, [(0, 0), (5, 0)])[:, :23])


def test_a_loop_that_is_traced_twice_allocates_once(device):
    @wl.wave([wl.WorkgroupConstraint(M, 4)])
    def sums(x: Matrix, out: Column):
        @wl.iterate(N, init_args=[wl.broadcast(0, [M])])
        def total(so_far):
            part = wl.allocate([M], [4], wl.f32)
            wl.write(wl.sum(wl.read(x), dim=N), part)
            return so_far + wl.read(part)

        wl.write(total, out)

    close(run(sums, normal(9, 70), shape=(9,)), normal(9, 70).sum(1))
    assert len(sums.compile().kernel.parameters) == 3


def test_an_atomic_takes_the_mapping_of_a_read(device):
    first_row = wl.IndexMapping(2, {M: 0, N: j}, {M: i, N: j})

    @wl.wave([wl.WorkgroupConstraint(M, 4), wl.WorkgroupConstraint(N, 8)])
    def block_maxima(x: Matrix, out: Matrix):
        best = wl.allocate([M, N], [1, 8], wl.f32)
        wl.atomic_max(wl.abs(wl.read(x)), best, mapping=first_row)
        wl.write(wl.read(best, mapping=first_row), out)

    x = normal(8, 11)
    np.testing.assert_array_equal(run(block_maxima, x, shape=x.shape), abs(x).reshape(2, 4, 11).max(1).repeat(4, 0))


def test_a_saved_kernel_takes_it_as_its_last_argument(device):
    saved = wg.load(histogram.compile().module.to_bytes())["histogram"]
    ids, counts = np.arange(50, dtype=np.int32) % 4, np.zeros(4, np.int32)
    saved(ids, counts, wg.zeros((3, 4), wl.i32))
    assert counts.tolist() == [13, 13, 12, 12]
    with pytest.raises(ValueError, match=r"has length 2 along axis 0, but .* is 3"):
        saved(ids, counts, wg.zeros((2, 4), wl.i32))


def test_a_wrong_argument_is_named(device):
    counts = np.zeros(4, np.int32)
    with pytest.raises(ValueError, match=r"argument 'ids' has shape \(\), but its dimensions are \[N\]"):
        histogram(np.zeros((), np.int32), counts)
    with pytest.raises(TypeError, match="argument 'ids' must be an array, not int"):
        histogram(3, counts)
    with pytest.raises(IndexError, match="scratch"):
        histogram(np.int32([4]), counts)


def test_with_a_stream_a_bound_symbol_and_a_long_integer(device):
    @wl.wave([wl.WorkgroupConstraint(B, 1, iters=wl.sym.groups)], subs={B: 9})
    def kernel(groups: wl.SymbolBind[wl.i32], big: int, out: wl.Memory[N, wl.i64]):
        own = wl.allocate([N], [N], wl.i64)
        wl.atomic_add(big, own)
        wl.atomic_add(wl.read(own), out)

    out, stream = wg.zeros(3, wl.i64), wg.Stream()
    kernel(5, 2**40, out, stream=stream)
    stream.synchronize()
    assert out.numpy().tolist() == [5 * 2**40] * 3


@pytest.mark.pytorch
def test_in_a_compiled_graph():
    torch = pytest.importorskip("torch")
    import wave_gpu.torch  # noqa: F401

    def counted(ids):
        counts = torch.zeros(4, dtype=torch.int32)
        histogram(ids, counts)
        return counts * 2

    ids = torch.arange(50, dtype=torch.int32) % 4
    assert torch.compile(counted, fullgraph=True, backend="aot_eager")(ids).tolist() == [26, 26, 24, 24]
