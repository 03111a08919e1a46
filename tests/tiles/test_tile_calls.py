"""Compiling tile kernels, and calling them."""

import inspect
import pickle

import numpy as np
import pytest
from tile_support import Column, K, M, Matrix, N, Row, close, gemm_of, normal, operands, run

import wave_gpu as wg
import wave_gpu.lang as wl


@wl.wave
def scale(x: Matrix, y: Matrix, factor: wl.f32 = 2.0):
    """Multiplies."""
    wl.write(wl.read(x) * factor, y)


def test_arguments_of_every_kind(device):
    x, y = normal(5, 7), wg.zeros((7, 5))
    scale(x, y.T)
    close(y.numpy().T, 2 * x)
    stream = wg.Stream()
    scale(y, factor=-1, y=y, stream=stream)
    stream.synchronize()
    close(y.numpy().T, -2 * x)
    scale(memoryview(x), x, 0.0)
    assert not x.any()


def test_a_float_keeps_its_digits_beside_doubles(device):
    @wl.wave
    def scaled(x: wl.Memory[N, wl.f64], by: float, y: wl.Memory[N, wl.f64]):
        wl.write(wl.read(x) * by, y)

    x = normal(5, dtype=np.float64)
    for by in (0.1, 1e-60):
        np.testing.assert_array_equal(run(scaled, x, by, shape=(5,), dtype=np.float64), x * by)


def test_a_kernel_looks_like_its_function():
    assert (scale.__name__, scale.__doc__, repr(scale)) == ("scale", "Multiplies.", "<TileKernel scale(x, y, factor)>")


def test_new_sizes_and_equal_options_compile_nothing(device):
    traces = []

    @wl.wave([wl.WorkgroupConstraint(N, wl.sym.BLOCK, 0)])
    def fill(x: wl.Memory[N, wl.sym.SPACE, wl.f32]):
        traces.append(None)
        wl.write(N, x)

    def options(block):
        subs = {wl.sym.BLOCK: block, "SPACE": wl.SHARED_ADDRESS_SPACE, N: 3}
        return wl.WaveCompileOptions(subs=subs, dynamic_symbols=[N], schedule=wl.SchedulingType.PREFETCH)

    for n in (1, 50, 300):
        assert run(wl.wave_compile(wl.set_default_run_config(options(32)), fill), shape=(n,)).tolist() == [n] * n
    assert len(traces) == 1
    assert run(wl.wave_compile(options(wl.AUTO), fill), shape=(9,)).tolist() == [9] * 9
    assert len(traces) == 2


def test_the_text_and_the_module_agree():
    compiled = gemm_of(wl.f16).compile(waves=4, stages=2, reproducible=True)
    assert wg.compile(compiled.asm, "asm") == compiled.module == pickle.loads(pickle.dumps(compiled.module))
    assert {".waves 4", ".stages 2", ".reproducible"} <= set(compiled.module.disassemble().splitlines())


def test_a_saved_tile_kernel_compares_shapes(device):
    @wl.wave
    def copy(a: wl.Memory[M, N, wl.f32], y: wl.Memory[M, N, wl.f32]):
        wl.write(wl.read(a), y)

    with pytest.raises(ValueError):
        wg.load(copy.compile().module.to_bytes())["copy"](np.ones((2, 5), np.float32), np.ones((3, 4), np.float32))


@wl.wave([wl.Assumption(wl.sym.n % 2 == 0)], subs={K: 3})
def fussy(
    x: wl.Memory[M, K, wl.f32],
    n: wl.SymbolBind[wl.i64],
    y: wl.Memory[M * wl.sym.n, wl.f32],
    z: wl.Memory[M / 2, wl.f32],
):
    wl.write(1, y)


@pytest.mark.parametrize(
    ("x", "n", "y", "z", "message"),
    [
        ((4, 2), 2, 8, 2, "argument 'x' has length 2 along axis 1, but K is 3 in subs"),
        ((4, 3), 2, 0, 2, "argument 'y' has length 0 along axis 0, but M * n is 8"),
        ((4, 3), 2**32 + 2, 8, 2, "argument 'y' has length 8 along axis 0, but M * n is 17179869192"),
        ((4, 3), 3, 12, 2, "n is 3, but the kernel assumes `(n % 2) == 0` (test_tile_calls.py:"),
        ((5, 3), 2, 10, 2, "M is 5, but `M / 2` must be whole: to round it down, use `//`"),
        ((4,), 2, 8, 2, "argument 'x' "),
    ],
)
def test_a_saved_kernel_refuses_what_a_direct_call_does(device, x, n, y, z, message):
    for kernel in (fussy, wg.load(fussy.compile().module.to_bytes())["fussy"]):
        kernel(normal(4, 3), 2, normal(8), normal(2))
        out = normal(y)
        with pytest.raises(ValueError) as caught:
            kernel(normal(*x), n, out, normal(z))
        assert str(caught.value).startswith(f"kernel 'fussy': {message}")
        np.testing.assert_array_equal(out, normal(y))


def test_a_requirement_on_a_number_is_checked_at_each_launch(device):
    @wl.wave([wl.Assumption(wl.sym.n > 0)])
    def fill(n: wl.SymbolBind[wl.i32], y: Row):
        wl.write(n, y)

    y = wg.zeros(3)
    fill(1, y)
    with pytest.raises(ValueError, match="n is 0, but the kernel assumes"):
        fill(0, y)


def test_a_kernel_without_requirements_is_safe_with_any_shapes(device):
    lines = gemm_of(wl.f32, subs={M: 32, N: 32, K: 32}).compile().asm.splitlines()
    saved = wg.compile("\n".join(line for line in lines if "tile_require" not in line), "asm")["gemm"]
    a, b, exact = operands(5, 40, 7, wl.f32)
    close(run(saved, a, b, shape=(9, 11)), np.pad(exact, ((0, 4), (0, 0)))[:, :11])


def test_symbols_are_told_apart_by_name_in_collections(device):
    @wl.wave
    def kernel(x: Matrix, y: Row):
        assert N in x.shape and K not in x.shape and x.shape.index(N) == 1 and x.shape == (M, N)
        wl.write(wl.select(M == N, 1, 2), y)

    assert [run(kernel, normal(m, 2), shape=(2,))[0] for m in (2, 3)] == [1, 2]
    assert M != N


def test_a_signature_made_at_run_time(device):
    def total(*arrays):
        wl.write(sum(map(wl.read, arrays[:-1])), arrays[-1])

    parameters = [inspect.Parameter(name, inspect.Parameter.POSITIONAL_ONLY, annotation=Row) for name in "abcd"]
    total.__signature__ = inspect.Signature(parameters)
    close(run(wl.wave(total), normal(9), normal(9), normal(9), shape=(9,)), 3 * normal(9))


def test_names_that_assembly_must_quote(device):
    größe = wl.Symbol("a size")

    @wl.wave
    def übertrag(r0: wl.Memory[größe, wl.f32], where: wl.f32, é: wl.Memory[größe, wl.f32]):
        wl.write(wl.read(r0) + where, é)

    close(run(übertrag, normal(4), 1.0, shape=(4,)), normal(4) + 1)


def test_wide_indices_by_request(device):
    a, b, exact = operands(9, 10, 11, wl.f32)
    wide = gemm_of(wl.f32).compile(index_type=wl.i64)
    assert ".index_type i64" in wide.module.disassemble()
    close(run(wide, a, b, shape=(9, 10)), exact)


def test_wide_indices_when_an_array_needs_them(emulator):
    @wl.wave
    def first(x: wl.Memory[M, N, wl.u8], y: Column):
        wl.write(wl.read(x, at={N: 0}), y)

    # Only the pages that are touched take memory.
    x = np.zeros((3, 1 << 30), np.uint8)
    x[:, 0] = 1, 2, 3
    assert run(first, x, shape=(3,)).tolist() == [1, 2, 3]
    with pytest.raises(ValueError, match="too large for i32 indices"):
        run(first.compile(index_type=wl.i32), x, shape=(3,))


def test_annotations_kept_as_text(python):
    script = """
        from __future__ import annotations
        import sys
        import wave_gpu as wg
        assert "wave_gpu.lang" not in sys.modules
        import wave_gpu.lang as wl
        assert "sympy" not in sys.modules

        def make(dim, dtype):
            @wl.wave
            def fill(x: wl.Memory[dim, dtype]):
                wl.write(7, x)
            return fill

        x = wg.zeros(2, "i16")
        make(wl.sym.N, wl.i16)(x)
        print(x.to_list())
    """
    assert python(script).stdout == "[7, 7]\n"
