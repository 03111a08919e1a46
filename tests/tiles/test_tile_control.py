"""Loops, conditionals, run-time symbols, and the constraints that are part of a kernel's meaning."""

import numpy as np
import pytest
from tile_support import B, Column, K, M, Matrix, N, Row, close, normal, run

import wave_gpu.lang as wl


def summing(constraints, **loop):
    @wl.wave(constraints)
    def kernel(x: Row, out: wl.Memory[wl.f32]):
        @wl.iterate(N, [0.0], **loop)
        def total(before):
            return wl.sum(wl.read(x), before)

        wl.write(total, out)

    return kernel


@pytest.mark.parametrize(
    ("tiling", "loop", "taken"),
    [
        ({}, {}, range(50)),
        ({"tile_size": 12}, {}, range(50)),
        ({"tile_size": 12, "iters": 3}, {}, range(36)),
        ({"tile_size": 8, "start": 5}, {}, range(5, 50)),
        ({"tile_size": 8, "start": 5, "iters": 2}, {}, range(5, 21)),
        ({"tile_size": N // 10, "iters": 3}, {}, range(15)),
        ({"tile_size": 6}, {"step": 3}, [n for n in range(50) if n // 6 % 3 == 0]),
        ({"tile_size": 16}, {"start": 3, "end": N - 9}, range(3, 41)),
        ({"tile_size": wl.AUTO}, {"start": 30, "end": 20}, []),
        ({"tile_size": 8, "iters": 9}, {"until": 17}, range(24)),
    ],
    ids=str,
)
def test_the_positions_that_a_loop_takes(device, tiling, loop, taken):
    x = np.arange(50, dtype=np.float32) ** 3
    assert run(summing([wl.TilingConstraint(N, **tiling)], **loop), x, shape=()) == x[list(taken)].sum()


def test_nested_and_successive_loops(device):
    @wl.wave([wl.TilingConstraint(M, 4), wl.TilingConstraint(N, 8)])
    def centre(x: Matrix, y: Matrix):
        @wl.iterate(M, [0.0])
        def total(outer):
            return wl.iterate(N, [outer])(lambda inner: wl.sum(wl.read(x), inner))

        @wl.iterate(N)
        def _():
            wl.write(wl.read(x) - total / (M * N), y)

    x = normal(10, 19)
    close(run(centre, x, shape=x.shape), x - x.mean())


@pytest.mark.parametrize("tile", [1, 16, wl.AUTO])
def test_a_loop_may_carry_its_own_dimension(device, tile):
    @wl.wave([wl.TilingConstraint(N, tile)])
    def kernel(x: Matrix, out: Column):
        @wl.iterate(N, [wl.Register[M, N, wl.f32](0)])
        def lanes(before):
            return before + wl.exp(wl.read(x))

        wl.write(wl.sum(lanes, dim=N), out)

    x = normal(3, 37)
    close(run(kernel, x, shape=(3,)), np.exp(x).sum(1))


def test_while_loop_follows_a_list(device):
    @wl.wave
    def walk(links: wl.Memory[B, wl.i32], x: wl.Memory[B, N, wl.f32], most: wl.SymbolBind[wl.i32], out: Row):
        goes_on = (B >= 0) & (wl.GET_ITER_ARG(1) < wl.sym.most)

        @wl.iterate(B, [wl.Register[N, wl.f32](0), 0], start=2, condition=goes_on)
        def visited(total, count):
            wl.set_symbol(B, wl.read(links))
            return wl.sum(wl.read(x), total, dim=B), count + 1

        wl.write(visited[0], out)

    links, x = np.array([4, -1, 0, 3, 1], np.int32), normal(5, 9)
    close(run(walk, links, x, 10, shape=(9,)), x[[2, 0, 4, 1]].sum(0))
    close(run(walk, links, x, 2, shape=(9,)), x[[2, 0]].sum(0))


@pytest.mark.parametrize("constraints", [[], [wl.WorkgroupConstraint(M, 8), wl.WorkgroupConstraint(N, 8)]])
def test_set_symbol_gives_each_row_its_length(device, constraints):
    @wl.wave(constraints)
    def kernel(lengths: wl.Memory[M, wl.i64], x: Matrix):
        wl.set_symbol(N, wl.read(lengths))
        wl.write(wl.read(x) - wl.sum(wl.read(x), dim=N) / N, x)

    lengths, x = np.array([3, 20, 0, 11]), normal(4, 20)
    expected = x.copy()
    for row, length in zip(expected, lengths, strict=True):
        row[:length] -= row[:length].sum() / max(length, 1)
    kernel(lengths, x)
    close(x, expected)


@pytest.mark.parametrize("tile", [1, 4], ids=["branch", "mask"])
def test_conditional(device, tile):
    @wl.wave([wl.WorkgroupConstraint(M, tile)])
    def kernel(flags: Column, x: Matrix, taken: wl.Memory[wl.i32], y: Matrix):
        @wl.conditional(wl.read(flags) < 1, else_return=[wl.read(x), wl.Register[M, wl.f32](0)])
        def chosen():
            wl.atomic_add(1, taken)

            @wl.conditional(N > 3)
            def _():
                wl.write(0, x)

            return wl.Register[M, N, wl.f32](2), 5

        wl.write(chosen[0] + chosen[1], y)

    flags, x, taken = np.array([0, 1, 1, 0, 0, 1, 0], np.float32), normal(7, 5), np.array(0, np.int32)
    before = x.copy()
    np.testing.assert_array_equal(run(kernel, flags, x, taken, shape=x.shape), np.where(flags[:, None], before, 7))
    np.testing.assert_array_equal(x, before * flags[:, None])
    assert taken == 4


@pytest.mark.parametrize(
    ("constraint", "expected"),
    [
        ({}, [0, 0, 0, 1, 1, 1, 2, 2]),
        ({"iters": 2}, [0, 0, 0, 1, 1, 1, -1, -1]),
        ({"apply_fn": lambda group: 5 - 4 * group}, [-1, 1, 1, 1, -1, 0, 0, 0]),
        ({"tile_size": 1, "apply_fn": lambda group: 3 * group}, [0, -1, -1, 1, -1, -1, 2, -1]),
    ],
)
def test_the_tile_of_each_workgroup(device, constraint, expected):
    @wl.wave([wl.WorkgroupConstraint(N, **{"tile_size": 3, "workgroup_dim": 0, **constraint})])
    def kernel(out: Row):
        wl.write(wl.WORKGROUP_0, out)

    out = np.full(8, -1, np.float32)
    kernel(out)
    assert out.tolist() == expected


def test_constraints_that_share_and_reorder_an_axis(device):
    shared = [wl.WorkgroupConstraint(M, 2, 0), wl.WorkgroupConstraint(N, 4, 0, primary=False)]

    @wl.wave([*shared, wl.ReorderingConstraint(wl.cdiv(M, 2) - 1 - wl.WORKGROUP_0, 0)])
    def kernel(column: Column, row: Row):
        wl.write(wl.WORKGROUP_0, column)
        wl.write(wl.WORKGROUP_0, row)

    column, row = np.zeros(5, np.float32), np.zeros(10, np.float32)
    kernel(column, row)
    assert column.tolist() == [2, 2, 1, 1, 0] and row.tolist() == [2] * 4 + [1] * 4 + [0] * 2


def test_split_k_as_wave_lang_writes_it(device):
    S, PART = wl.sym.S, wl.sym.PART
    tiling = wl.TilingConstraint(K, 16, iters=wl.ceil(PART / 16), start=wl.WORKGROUP_1 * PART)

    @wl.wave([wl.WorkgroupConstraint(M, 16, 0), wl.WorkgroupConstraint(S, 1, 1), tiling], subs={PART: 32, S: 4})
    def kernel(a: wl.Memory[M, K, wl.f16], b: wl.Memory[N, K, wl.f16], c: Matrix):
        @wl.iterate(K, [wl.Register[M, N, wl.f32](0)])
        def product(total):
            return wl.mma(wl.read(a), wl.read(b), total)

        wl.atomic_add(product, c)

    a, b, c = normal(20, 100, dtype=np.float16), normal(9, 100, dtype=np.float16), np.zeros((20, 9), np.float32)
    kernel(a, b, c)
    close(c, a.astype(np.float64) @ b.T.astype(np.float64), 1e-4)
