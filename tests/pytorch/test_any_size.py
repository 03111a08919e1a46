"""One compilation serves every size."""

import copy
import gc
import math
import tracemalloc

import pytest
import torch
import torch.nn.functional as F
from eager import home, leaf, moved, outcome
from torch import nn

import wave_gpu as wg
import wave_gpu.torch

pytestmark = pytest.mark.usefixtures("device", "fresh_compiler")


class Decoder(nn.Module):
    """Grouped attention with rotary positions and a cache, as language models write it."""

    def __init__(self):
        super().__init__()
        self.embedding, self.norm = nn.Embedding(50, 16), nn.RMSNorm(16)
        self.project, self.gate, self.head = nn.Linear(16, 32), nn.Linear(16, 48), nn.Linear(24, 50)

    def forward(self, tokens, keys, values):
        x, (batch, length), past = self.embedding(tokens), tokens.shape, keys.shape[2]
        q, k, v = (
            each.view(batch, length, -1, 4).transpose(1, 2) for each in self.project(self.norm(x)).split([16, 8, 8], -1)
        )
        positions = torch.arange(past, past + length, device=x.device)
        q, k = (each * positions[:, None].cos() + torch.cat([-each[..., 2:], each[..., :2]], -1) for each in (q, k))
        keys, values = torch.cat([keys, k], 2), torch.cat([values, v], 2)
        scores = q @ keys.repeat_interleave(2, 1).transpose(2, 3) / 2
        is_later = torch.arange(past + length, device=x.device) > positions[:, None]
        mixed = scores.masked_fill(is_later, -torch.inf).softmax(-1) @ values.repeat_interleave(2, 1)
        gate, up = self.gate(x + mixed.transpose(1, 2).reshape(batch, length, 16)).chunk(2, -1)
        return self.head(F.silu(gate) * up), keys, values


def compilations(function, arguments_for, sizes):
    """Compares each call with eager, and counts the graphs that were compiled."""
    twin = copy.deepcopy(function).to(home()) if isinstance(function, nn.Module) else function
    torch.compiler.reset()
    ours = torch.compile(twin, backend="wave", fullgraph=True, dynamic=True, options={"fallback": False})
    for size in sizes:
        arguments = arguments_for(*size)
        got = outcome(ours, twin, [moved(each, home()) for each in arguments])
        torch.testing.assert_close(
            got, outcome(function, function, arguments), rtol=1e-4, atol=1e-4, check_device=False
        )
    return len(wave_gpu.torch.report(clear=True).graphs)


def test_a_size_gives_the_same_bits_when_it_is_new_and_when_it_recurs():
    """A new size may borrow another's schedules."""

    def attend(x, weights, mask):
        heads = (x @ weights).unflatten(-1, (2, 64)).transpose(1, 2)
        return F.scaled_dot_product_attention(heads, heads, heads, attn_mask=mask)

    ours = torch.compile(attend, backend="wave", fullgraph=True, dynamic=True)
    weights = torch.randn(128, 128).half() / 16
    for length in (131, 144, 70, 260):
        given = torch.randn(3, length, 128).half(), weights, torch.rand(length, length) < 0.9
        first, second = (ours(*(each.to(home()) for each in given)).cpu() for _ in range(2))
        assert torch.equal(first, second)
        expected = attend(given[0].float(), weights.float(), given[2])
        torch.testing.assert_close(first.float(), expected, rtol=1e-2, atol=1e-2)


def test_training_at_any_length():
    def arguments(batch, length, past):
        return [torch.randint(50, (batch, length)), leaf(batch, 2, past, 4), leaf(batch, 2, past, 4)]

    assert compilations(Decoder(), arguments, [(3, 5, 7), (2, 16, 3), (4, 4, 4)]) == 2


@pytest.mark.parametrize("dynamic", [False, True])
def test_products_share_one_padded_copy(monkeypatch, dynamic):
    def gradients(slopes, weight, x):
        return (slopes * 2) @ weight, (slopes * 2).T @ x

    monkeypatch.setattr("wave_gpu.ops._padding.LEAST_WORK", 1)
    ours = torch.compile(gradients, backend="wave", fullgraph=True, dynamic=dynamic, options={"fallback": False})
    for rows, columns in [(21, 67), (9, 131), (40, 64)][: 3 if dynamic else 1]:
        arguments = [torch.randint(-3, 4, shape).half() for shape in [(rows, columns), (columns, 192), (rows, 192)]]
        found = ours(*(each.to(home()) for each in arguments))
        expected = gradients(*(each.double() for each in arguments))
        torch.testing.assert_close(found, expected, rtol=0, atol=0, check_device=False, check_dtype=False)
    (graph,) = wave_gpu.torch.report(clear=True).graphs
    assert [kernel.name.partition("_")[0] for kernel in graph.kernels] == ["pointwise", "matmul", "matmul"]
    assert "mm" in graph.kernels[0].name


def test_images_of_any_size():
    model = nn.Sequential(
        nn.Conv2d(3, 4, 3, 2, 1), nn.BatchNorm2d(4), nn.Tanh(), nn.MaxPool2d(2), nn.AdaptiveAvgPool2d(1)
    )
    sizes = [(2, 13, 17), (5, 21, 9), (4, 17, 13)]
    assert compilations(model, lambda batch, height, width: [leaf(batch, 3, height, width)], sizes) == 2


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.mean(0) + x.var(0) * x.shape[0] ** -0.5,
        lambda x: F.mse_loss(x[1:], x[:-1].flip(0)) / x.numel(),
        lambda x: F.pad(x, (1, 2, 0, 3)).t().reshape(-1).cumsum(0),
        lambda x: x[torch.arange(x.shape[0] * 2, device=x.device) // 2].tril(1).logsumexp(1),
        lambda x: x.roll(2, 0).repeat(2, 1).argmax(0) + x.shape[1],
        lambda x: (x.t() @ x).log_softmax(0),
    ],
)
def test_sizes_as_values_and_as_bounds(function):
    count = compilations(function, lambda *shape: [leaf(*shape)], [(5, 9), (17, 6), (8, 32), (40, 7)])
    assert count <= 2


@pytest.mark.parametrize(
    "function",
    [
        lambda x: F.interpolate(x[None, None], scale_factor=0.5),
        lambda x: F.pad(x, (0, math.ceil(x.shape[1] / 4) * 4 - x.shape[1]))[: int(x.shape[0] * 0.7)] * 2,
        lambda x: x * math.sin(x.shape[0]) + 2 ** x.shape[1],
        lambda x: ((x * 99).to(torch.int16) + x.shape[0]) // x.shape[1],
        lambda x: F.conv2d(x[None, None], x.new_ones(2, 1, 3, 3), stride=2, padding=1),
        lambda x: F.adaptive_avg_pool2d(x.expand(2, 3, -1, -1).contiguous(memory_format=torch.channels_last), 1),
    ],
    ids=["scaled", "rounded", "functions", "narrow", "parity", "channels last"],
)
def test_sizes_that_need_no_program_of_their_own(function):
    assert compilations(function, lambda *shape: [torch.randn(shape)], [(6, 8), (9, 12), (10, 7), (13, 11)]) == 1


def test_a_size_as_the_exponent_of_integers():
    sizes = [(3, 5), (4, 7), (3, 6)]
    assert compilations(lambda x: x ** x.shape[0], lambda *shape: [torch.randint(9, shape)], sizes) == 2


def test_a_size_that_overflows_a_half_is_refused_as_in_eager():
    ours = torch.compile(lambda x: x.new_full((2,), x.shape[0]), backend="wave", dynamic=True)
    assert ours(torch.zeros(5, dtype=torch.half, device=home())).tolist() == [5, 5]
    with pytest.raises(RuntimeError, match="without overflow"):
        ours(torch.zeros(70_000, dtype=torch.half, device=home()))


def test_jagged_tensors():
    ours = torch.compile(lambda x: (x * 2).sin(), backend="wave", dynamic=True)
    for lengths in (2, 6), (5, 3, 9):
        x = torch.nested.nested_tensor([torch.randn(each, 7) for each in lengths], layout=torch.jagged, device=home())
        torch.testing.assert_close(ours(x).values(), (x.values() * 2).sin())
    assert len(wave_gpu.torch.report(clear=True).graphs) == 1


def test_a_row_that_outgrows_the_registers_is_compiled_again():
    sizes = [(3, 100), (4, 8192), (2, 8193), (5, 20_000), (3, 7)]
    assert compilations(lambda x: x.softmax(1), lambda *shape: [torch.randn(shape)], sizes) == 2


def test_an_index_is_checked_against_the_size_of_its_call():
    ours = torch.compile(lambda x, index: x[index], backend="wave", dynamic=True)
    index = torch.tensor([0, 6, 2], device=home())
    assert ours(torch.arange(9, device=home()), index).tolist() == [0, 6, 2]
    with pytest.raises(wg.KernelAssertionError, match="index 6 is out of range for size 5"):
        ours(torch.arange(5, device=home()), index)


@torch.no_grad()
def test_generating_compiles_nothing_and_keeps_nothing():
    model = Decoder().to(home())
    step = torch.compile(model, backend="wave", fullgraph=True)
    token, cache = torch.zeros(1, 1, dtype=torch.long, device=home()), [torch.zeros(1, 2, 2, 4, device=home())] * 2
    cache = [each.clone() for each in cache]
    for count in range(300):
        if count == 5:
            wave_gpu.torch.report(clear=True)
            tracemalloc.start()
        expected = model(token, *cache)[0]
        logits, *cache = step(token, *cache)
        torch.testing.assert_close(logits, expected, rtol=1e-4, atol=1e-4)
        token = logits.argmax(-1)
    gc.collect()
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert not wave_gpu.torch.report().graphs
    assert kept < 200_000


@pytest.mark.parametrize("mode", ["reduce-overhead", "max-autotune", "max-autotune-no-cudagraphs"])
def test_modes(mode):
    model = nn.Sequential(nn.Embedding(20, 8), nn.Linear(8, 8), nn.GELU(), nn.LayerNorm(8))
    twin = copy.deepcopy(model).to(home())
    ours = torch.compile(twin, backend="wave", mode=mode)
    for length in [5] * 4 + [7, 9] * 4:
        tokens = torch.randint(20, (3, length))
        got = outcome(ours, twin, [tokens.to(home())])
        torch.testing.assert_close(got, outcome(model, model, [tokens]), rtol=1e-4, atol=1e-4, check_device=False)
        del got
    with pytest.raises(wg.KernelAssertionError, match="index 20 is out of range"):
        ours(torch.full((3, 9), 20, device=home()))
