"""Kernels that are called inside `torch.compile`."""

from typing import TypeVar

import pytest
import torch

import wave_gpu as wg
import wave_gpu.lang as wl
import wave_gpu.torch

M, N, T = wl.sym.M, wl.sym.N, TypeVar("T")


@wl.wave
def row_sums(x: wl.Memory[M, N, T], scale: float, out: wl.Memory[M, T]):
    wl.write(wl.sum(wl.read(x), dim=N) * scale, out)


@wg.kernel
def shift(pair, by, out, clears: wg.const = False):
    i = wg.thread_id()
    if i < len(out):
        out[i] += pair[0][i] * pair[1] + by
        if clears:
            pair[0][i] = 0


@pytest.fixture(autouse=True)
def fresh():
    torch._dynamo.reset()


@pytest.mark.parametrize("backend", ["aot_eager", "wave"])
def test_both_kinds_of_kernel_join_one_graph(backend):
    def ours(x, total):
        sums, n = x.new_empty(len(x)), len(x)
        row_sums(x.sin(), 0.5, out=sums)
        shift((sums, 2), n, total, size=n)
        before = sums + total
        shift[(n + 7) // 8, 8]((sums, 3), 0.25, total, clears=True)
        return before + sums

    compiled = torch.compile(ours, fullgraph=True, backend=backend)
    for n, dtype in (5, torch.float32), (9, torch.float32), (12, torch.float32), (4, torch.float64):
        x, total = torch.linspace(0, 9, 7 * n, dtype=dtype).view(n, 7), torch.ones(n, dtype=dtype)
        sums = x.sin().sum(1) / 2
        torch.testing.assert_close(compiled(x, total), 3 * sums + 1 + n)
        torch.testing.assert_close(total, 5 * sums + 1.25 + n)


def test_a_launch_is_no_fallback():
    @torch.compile(fullgraph=True, backend="wave", options={"reproducible": True})
    def summed(x):
        out = x.new_zeros(2, len(x))
        row_sums(x + 1, 1.0, out[1])
        return out

    assert summed(torch.ones(2, 3)).tolist() == [[0, 0], [6, 6]]


@pytest.mark.filterwarnings("error")
def test_other_arguments_break_the_graph():
    out = wg.zeros(2)
    torch.compile(lambda x: row_sums(x + 1, 1.0, out), backend="aot_eager")(torch.ones(2, 3))
    assert out.numpy().tolist() == [6, 6]


def test_one_function_tells_kernels_apart():
    def fill(value):
        @wl.wave
        def kernel(out: wl.Memory[N, wl.f32]):
            wl.write(value, out)

        return kernel.compile()

    @torch.compile(fullgraph=True, backend="aot_eager")
    def filled(kernel):
        out = torch.empty(2)
        kernel(out)
        return out

    assert [filled(kernel).tolist() for kernel in (fill(1), fill(2))] == [[1, 1], [2, 2]]


def test_no_gradient_is_dropped_in_silence():
    @torch.compile(fullgraph=True, backend="aot_eager")
    def summed(x):
        out = x.new_empty(len(x))
        row_sums(x, 1.0, out)
        return out

    x = torch.ones(2, 3, requires_grad=True)
    with pytest.raises(Exception, match="custom_op"):
        summed(x)
    with torch.no_grad():
        assert summed(x).tolist() == [3, 3]
