"""Fusion, fallbacks, sizes, aliases and options."""

import tomllib
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from eager import agrees, home, leaf
from torch import nn
from torch.utils.checkpoint import checkpoint

import wave_gpu as wg
import wave_gpu.torch

pytestmark = pytest.mark.usefixtures("fresh_compiler")

WITH_FALLBACKS = {"fallback": True}


def test_bias_gelu_residual_and_layer_norm_are_one_kernel(device):
    def chain(x, bias, residual, gain, shift):
        return F.layer_norm(F.gelu(x + bias) + residual, (96,), gain, shift)

    report = agrees(chain, *map(torch.randn, [(3, 7, 96), (96,), (3, 7, 96), (96,), (96,)]))
    (kernel,) = report.kernels
    assert report.fusions == [kernel]
    assert {"aten.add", "aten.gelu", "aten.var_mean", "aten.rsqrt"} <= set(kernel.operators)
    assert wg.load(kernel.module.to_bytes()) == kernel.module


def test_the_tail_of_a_product_joins_it(device):
    def layer(x, w, b, residual):
        hidden = F.linear(x, w, b)
        return F.gelu(hidden) + residual, hidden

    assert len(agrees(layer, *map(torch.randn, [(2, 9, 20), (24, 20), (24,), (2, 9, 24)])).kernels) == 1


@pytest.mark.parametrize("rows", [1, 24])
def test_a_product_of_bytes_is_exact_and_takes_its_scales(device, rows):
    def quantised(a, b, scales):
        sums = torch._int_mm(a, b)
        return sums, sums * scales

    if rows == 1 and home() == "cuda":
        pytest.skip("PyTorch's own needs more than 16 rows")
    a, b = (torch.randint(-128, 128, shape, dtype=torch.int8) for shape in [(rows, 72), (72, 40)])
    assert len(agrees(quantised, a, b, torch.rand(40)).kernels) == 1


def test_redundant_work_is_dropped(device):
    def wasteful(x, w):
        _unused = (x @ x.t()).sum()
        return (x @ w).sin() + (x @ w).cos()

    (kernel,) = agrees(wasteful, torch.randn(8, 6), torch.randn(6, 7)).kernels
    assert kernel.operators == ("aten.mm", "aten.sin", "aten.cos", "aten.add")


def test_a_tensor_that_is_read_out_of_order_is_not_fused(device):
    def crossed(x):
        y = x.softmax(1)
        z = x @ x
        return y, y.t() + y, x.sum(0) + x.sum(1), y - y.sum(0), z, z.t() * z, z[1:] - z[:-1]

    agrees(crossed, leaf(20, 20), tolerance=1e-4)


def test_a_long_chain(device):
    def diffuse(x):
        for _ in range(40):
            x = (x + F.pad(x, (1, 0))[:-1].sin()) * 0.5
        return x

    agrees(diffuse, torch.randn(50))


@pytest.mark.staging
def test_an_operator_that_wave_lacks_runs_in_pytorch(device):
    def mixed(x):
        return torch.fft.rfft(x.exp()).abs().mode().values * 2

    report = agrees(mixed, leaf(4, 8), options=WITH_FALLBACKS, tolerance=1e-4)
    reasons = {each.operator: each.reason for each in report.fallbacks}
    assert reasons["aten.mode"] == "WAVE lacks this operator"
    assert reasons["aten.abs"] == "the device has no torch.complex64"
    assert [graph.kind for graph in report.graphs] == ["forward", "backward"]
    assert "  PyTorch    aten.mode: WAVE lacks this operator" in str(report).splitlines()


@pytest.mark.staging
@pytest.mark.parametrize("mode", ["max-autotune", "default"])
def test_max_autotune_times_the_schedules_of_products(device, mode, monkeypatch, tmp_path, capfd):
    monkeypatch.setenv("WAVE_LOG_TILES", "1")
    monkeypatch.setenv("WAVE_CACHE_DIR", str(tmp_path))
    a, b = torch.randn(200, 32, device=home()), torch.randn(32, 200, device=home())
    product = torch.compile(lambda a, b: (a @ b).relu(), backend="wave", mode=mode)
    torch.testing.assert_close(product(a, b), (a @ b).relu(), rtol=1e-4, atol=1e-4)
    assert ("timed " in capfd.readouterr().err) == (mode == "max-autotune" and device.backend != "emulator")


@pytest.mark.parametrize("options", [{"reproducible": True}, {"fallback": False}], ids=str)
def test_a_fallback_can_be_forbidden(options):
    with pytest.raises(
        wave_gpu.torch.FallbackError, match=rf"aten.mode \(WAVE lacks this operator\).*{next(iter(options))}"
    ):
        torch.compile(lambda x: x.mode().values, backend="wave", options=options)(torch.ones(3))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"options": {"reproducable": True}}, "'reproducable' is not an option"),
        ({"options": {"reproducible": "yes"}}, "must be True or False"),
        ({"options": {"reproducible": True, "fast_math": True}}, "cannot both be true"),
        ({"mode": "fastest"}, "'fastest' is not a mode"),
    ],
)
def test_bad_options(settings, message):
    with pytest.raises(Exception, match=message):
        torch.compile(lambda x: x + 1, backend="wave", **settings)(torch.ones(3))


def test_fast_math(device):
    report = agrees(lambda x: x.softmax(1).log(), leaf(4, 50), options={"fast_math": True}, tolerance=1e-4)
    exact = agrees(lambda x: x.softmax(1).log(), leaf(4, 50))
    assert report.kernels[0].module != exact.kernels[0].module


def test_a_fusion_that_is_slower_than_its_parts_is_not_made(device, monkeypatch):
    monkeypatch.setattr("wave_gpu.torch._compiler.schedule._WORTH_A_LAUNCH", 500)

    def layer(x, w, bias, residual):
        y = torch.addmm(bias, x, w).relu() + residual
        return y, F.layer_norm(y, (24,))

    product, norm = agrees(layer, *map(torch.randn, [(40, 8), (8, 24), (24,), (40, 24)])).kernels
    assert "aten.addmm" in product.operators and "aten.add" not in product.operators
    assert {"aten.add", "aten.var_mean"} <= set(norm.operators)

    def joined(*heads):
        y = torch.cat([each.transpose(1, 2).reshape(42, -1) for each in heads], 1)
        return y, y.sum(0)

    report = agrees(joined, torch.randn(2, 3, 21, 8), torch.randn(2, 1, 21, 8), torch.randn(2, 2, 21, 5))
    assert [kernel.name.partition("_")[0] for kernel in report.kernels] == ["pointwise", "reduction"]


def test_pooling_a_whole_image_with_channels_last(device):
    x = torch.randn(2, 5, 3, 4).to(memory_format=torch.channels_last).requires_grad_()
    agrees(lambda x: F.adaptive_avg_pool2d(x.sin(), 1).flatten(1), x)


def test_dynamic_shapes(device):
    model = nn.Sequential(nn.Linear(6, 20), nn.LayerNorm(20), nn.Flatten(0, 1), nn.Softmax(0)).to(home())
    compiled = torch.compile(lambda x: model(x) / x.shape[1], backend="wave", dynamic=True, options={"fallback": False})
    for shape in [(2, 3, 6), (5, 9, 6), (2, 3, 6)]:
        x = torch.randn(shape, device=home(), requires_grad=True)
        outcomes = [compiled(x), model(x) / shape[1]]
        gradients = [torch.autograd.grad(y.square().sum(), [x, *model.parameters()]) for y in outcomes]
        torch.testing.assert_close(*zip(outcomes, gradients, strict=True))
    assert len(wave_gpu.torch.report().graphs) == 2


def test_numbers_that_change_between_calls(device):
    compiled = torch.compile(lambda x, gain, count: x * gain + count, backend="wave", options={"fallback": False})
    x = torch.arange(4.0, device=home())
    for gain, count in [(0.5, 2), (1.5, 3), (2.5, 4)]:
        torch.testing.assert_close(compiled(x, gain, count), x * gain + count)


def test_sizes_that_depend_on_data(device):
    report = agrees(lambda x: x[x > 0].sum() * 2, torch.randn(9), options=WITH_FALLBACKS)
    assert report.fallbacks


@pytest.mark.staging
def test_results_share_memory_only_as_they_would_in_eager(device):
    def aliased(x):
        y = x + 1
        return x.clone(), x.clone(), x[1:], y, y.t()[1], x + 1

    x = torch.zeros(3, 3, device=home())
    first, second, part, y, row, twin = torch.compile(aliased, backend="wave")(x)
    for each, value in ((first, 5), (part, 7), (row, 9)):
        each.fill_(value)
    assert x.tolist() == [[0] * 3, [7] * 3, [7] * 3]
    assert (y.tolist(), second.sum().item(), twin.sum().item()) == ([[1, 9, 1]] * 3, 0, 9)


def test_inputs_can_be_changed_in_place(device):
    def bump(x, y):
        x[1:].mul_(2)
        return y.add_(x).sum()

    x, y = torch.ones(3, device=home()), torch.ones(3, device=home())
    assert torch.compile(bump, backend="wave")(x, y).item() == 8
    assert (x.tolist(), y.tolist()) == ([1, 2, 2], [2, 3, 3])


def test_autocast(device):
    model = nn.Sequential(nn.Linear(32, 24), nn.GELU(), nn.Linear(24, 8)).to(home())
    x = torch.randn(16, 32, device=home())
    with torch.autocast(home(), torch.bfloat16):
        got, expected = torch.compile(model, backend="wave", options={"fallback": False})(x), model(x)
    assert got.dtype == torch.bfloat16
    gradients = [torch.autograd.grad(each.sum(), list(model.parameters())) for each in (got, expected)]
    torch.testing.assert_close((got, gradients[0]), (expected, gradients[1]), rtol=0.03, atol=0.03)


def test_activation_checkpoints(device):
    agrees(lambda x, w: checkpoint(lambda y: (y @ w).tanh() @ w, x, use_reentrant=False), leaf(5, 6), leaf(6, 6))


def test_a_transformer_layer(device):
    layer = nn.TransformerEncoderLayer(32, 4, 48, dropout=0.0, activation="gelu", batch_first=True)
    agrees(layer, leaf(2, 10, 32), tolerance=1e-4)


def test_an_installed_package_is_found_through_its_entry_point(python, tmp_path):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    information = tmp_path / "wave_gpu-0.dist-info"
    information.mkdir()
    (information / "METADATA").write_text("Name: wave-gpu\nVersion: 0\n")
    target = project["entry-points"]["torch_dynamo_backends"]["wave"]
    (information / "entry_points.txt").write_text(f"[torch_dynamo_backends]\nwave = {target}\n")
    script = """
        import torch
        watched = torch.compile(torch.nn.GRU(2, 2), backend="wave", options={"reproducible": True})
        print(torch.compile(lambda x: x * 2 + 1, backend="wave")(torch.arange(3)).tolist())
        import wave_gpu.torch
        print(len(wave_gpu.torch.report().kernels))
        try:
            watched(torch.ones(1, 2))
        except wave_gpu.torch.FallbackError:
            print("refused")
    """
    assert python(script).stdout.splitlines() == ["[1, 3, 5]", "1", "refused"]


def test_kernels_are_compiled_ahead_for_the_layouts_that_they_meet(cuda, python):
    script = """
        import sys, torch, wave_gpu as wg, wave_gpu.torch
        from wave_gpu.torch import _graph

        def model(table, ids, w):
            x = (table[ids] @ w).softmax(-1).unflatten(-1, (2, 32)).transpose(1, 2)
            return torch.nn.functional.scaled_dot_product_attention(x, x, x).sum(-1)

        def rehearse(*arguments, real=_graph.rehearse):
            # The stand-ins get this memory again, and a kernel that ran on them would report a bad index.
            torch.full((1 << 17,), 1 << 30, dtype=torch.int32, device="cuda")
            real(*arguments)
            print("rehearsed", file=sys.stderr, flush=True)

        _graph.rehearse = rehearse
        table, w = torch.randn(50, 24, device="cuda"), torch.randn(24, 64, device="cuda")
        arguments = table, torch.randint(50, (3, 40), device="cuda"), w
        torch.testing.assert_close(torch.compile(model, backend="wave")(*arguments), model(*arguments))
        wg.synchronize()
    """
    # Each plan of a tile kernel is logged once, when it is made.
    ahead, late = python(script, env={"WAVE_LOG_TILES": "1"}).stderr.split("rehearsed\n")
    assert all(name in ahead for name in ("matmul", "reduction", "attention")) and not late


def test_a_side_stream_and_a_cuda_graph(cuda):
    compiled = torch.compile(lambda x: (x + 1).sum(), backend="wave")
    x, busy = torch.zeros(1 << 20, device="cuda"), torch.randn(4096, 4096, device="cuda")
    compiled(x)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(20):
            busy @ busy
        x.fill_(1)
        assert compiled(x).item() == 2 * len(x)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        total = compiled(x)
    x.fill_(2)
    graph.replay()
    assert total.item() == 3 * len(x)


def test_a_cuda_graph_does_not_repeat_reproducible_draws(cuda):
    drop = torch.compile(lambda x: F.dropout(x + 1), backend="wave", options={"reproducible": True})
    drop(x := torch.ones(8, device="cuda"))
    with torch.cuda.graph(torch.cuda.CUDAGraph()), pytest.raises(wg.WaveError, match="each replay would repeat"):
        drop(x.add_(1))
