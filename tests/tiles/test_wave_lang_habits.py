"""What programs that were written for Wave Lang do, beyond its core."""

import numpy as np
import pytest
from tile_support import K, M, Matrix, N, Row, close, instructions, normal, run

import wave_gpu as wg
import wave_gpu.lang as wl

i, j = wl.IndexMapping.iterator(0), wl.IndexMapping.iterator(1)
Rows = wl.Memory[K, N, wl.f32]


@pytest.mark.pytorch
def test_sympy_takes_symbols_and_gives_them_back(device):
    pytest.importorskip("torch")
    import sympy  # PyTorch needs it.

    def indices(n, size):
        whole = sympy.ceiling(size / sympy.Integer(4)) * 4
        chosen = sympy.Piecewise((n**2, sympy.And(sympy.Lt(n, 5), sympy.Ne(n, 2))), (sympy.Abs(n - 9), True))
        return sympy.Max(sympy.Min(n // 2 - 1, 3), 0) + sympy.Mod(n - 7, 3) + sympy.floor(whole / 3) - chosen + (n & 6)

    block = sympy.Max(sympy.Min(N, 256), 64)

    @wl.wave([wl.WorkgroupConstraint(N, block, 0), wl.WaveConstraint(N, block)], subs={N: 13})
    def kernel(x: Row, out: Row):
        shifted = wl.read(x, mapping=wl.IndexMapping(1, {N: sympy.Max(i - 1, 0)}, {N: i}))
        wl.write(shifted + wl.apply_expr(wl.self_index(N), lambda n: indices(n, N)) + sympy.ceiling(N / 2), out)

    x = normal(13)
    close(run(kernel, x, shape=(13,)), [x[max(n - 1, 0)] + int(indices(n, 13)) + 7 for n in range(13)])
    with pytest.raises(wg.CompileError, match=r"`sqrt\(N\)` is not arithmetic on integers"):
        N + sympy.sqrt(N)


@wl.wave
def shifted(x: Row, out: Row, by: wl.SymbolBind[wl.i32]):
    wl.write(wl.read(x, mapping=wl.IndexMapping(1, {N: i + wl.sym.by}, {N: i})), out)


def test_tuning_options_change_nothing():
    options = wl.WaveCompileOptions(minimize_shared_allocs=False, use_water_backend=True, optimization_level=False)
    options.backend = "asm"
    assert wl.wave_compile(options, shifted).module == shifted.compile().module
    with pytest.raises(AttributeError):
        options.use_bounds_check = True


@pytest.mark.parametrize("name", ["dump_intermediates", "create_vmfb_file", "override_mlir", "compile_to_mlir"])
def test_options_that_cannot_be_honoured_are_refused(name):
    with pytest.raises(ValueError, match=f"{name} has no meaning here"):
        shifted.compile(**{name: "somewhere"})


@pytest.mark.parametrize(("by", "index"), [(1, 5), (-1, -1)])
def test_use_bound_check_makes_an_index_outside_an_error(device, by, index):
    x, out, checked = normal(5), normal(5, seed=1), shifted.compile(use_bound_check=True)
    checked(x, out, 0)
    np.testing.assert_array_equal(out, x)
    shifted(x, out, by)
    assert (out == 0).sum() == 1
    with pytest.raises(IndexError, match=f"{index}"):
        checked(x, out, by)


def test_a_symbol_that_is_set_to_a_tile_gathers(device):
    @wl.wave
    def kernel(x: Rows, rows: wl.Memory[M, N, wl.i32], out: Matrix):
        wl.set_symbol(K, wl.read(rows))
        wl.write(wl.read(x, mapping=wl.IndexMapping(2, {K: K, N: j}, {K: i, N: j})), out)

    x, rows = normal(7, 20), np.random.default_rng(0).integers(0, 7, (5, 20), np.int32)
    np.testing.assert_array_equal(run(kernel, x, rows, shape=(5, 20)), np.take_along_axis(x, rows, 0))
    assert all("[M, N]" in load or "[N, M]" in load for load in instructions(kernel.compile(), "tile_load"))


def test_a_conditional_is_given_its_other_results(device):
    @wl.wave
    def kernel(x: Row, flag: wl.i32, out: Row):
        wl.write(wl.conditional(flag > 0, else_return=[wl.read(x)])(lambda old: old * 3), out)

    for flag, factor in (0, 1), (1, 3):
        close(run(kernel, normal(9), flag, shape=(9,)), normal(9) * factor)


@pytest.mark.parametrize(
    ("dim", "mapping"), [(K, None), (-2, None), (0, wl.IndexMapping(2, {M: i, N: j}, {K: i, N: j}))]
)
def test_scatter_add_sums_what_meets(device, dim, mapping):
    @wl.wave
    def kernel(x: Matrix, rows: wl.Memory[M, N, wl.i32], out: Rows):
        wl.scatter_add(wl.read(x), wl.read(rows), dim, out, mapping)

    x, rows = normal(30, 5), np.random.default_rng(0).integers(0, 4, (30, 5), np.int32)
    found, expected = np.ones((2, 4, 5), np.float32)
    kernel(x, rows, found)
    np.add.at(expected, (rows, np.arange(5)), x)
    close(found, expected)
    with pytest.raises(IndexError):
        kernel(x, rows + 1, found)


def test_bound_iterators_spell_a_mapping(device):
    m, n = wl.sym.m, wl.sym.n

    @wl.wave([wl.IteratorBindings({m: M, n: N})], subs={N: 3})
    def windows(x: wl.Memory[K, wl.f32], out: wl.Memory[N, M, wl.f32]):
        wl.write(wl.read(x, source=[2 * m + n], target=[m, n]), out, source=[m, n], target=[N - 1 - n, m])

    x = normal(11)
    np.testing.assert_array_equal(run(windows, x, shape=(3, 5)), [x[2::2], x[1::2], x[:-1:2]])


def test_an_iterator_that_only_picks_dynamic_values_runs_along_them(device):
    picked = wl.IndexMapping(1, {K: wl.IndexMapping.dynamic_val(0)}, {K: i}, dynamic_val_mappings={K: i})

    @wl.wave
    def kernel(ids: wl.Memory[N, wl.i32], table: wl.Memory[K, wl.f32], counts: wl.Memory[K, wl.i32], out: Row):
        wl.atomic_add(wl.Register[K, wl.i32](1), counts, mapping=picked, mapping_dynamic_vals=[wl.read(ids)])
        wl.write(wl.read(table, mapping=picked, mapping_dynamic_vals=[wl.read(ids)]), out)

    ids, table, counts = np.random.default_rng(0).integers(0, 5, 70, np.int32), normal(5), np.zeros(5, np.int32)
    np.testing.assert_array_equal(run(kernel, ids, table, counts, shape=(70,)), table[ids])
    np.testing.assert_array_equal(counts, np.bincount(ids))
