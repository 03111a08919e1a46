"""Reproducible eager operators on the `wave` device. `test_device.py` runs this in a new process."""

import llama
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.checkpoint import checkpoint

import wave_gpu as wg
import wave_gpu.torch

WAVE = wave_gpu.torch.device()

pytestmark = pytest.mark.usefixtures("fresh_compiler")


class Mixture(nn.Module):
    """Attention, and experts that are sent their tokens as in transformers, by sizes that depend on data."""

    def __init__(self):
        super().__init__()
        generator = np.random.RandomState(0)
        self.router, self.bias = llama.drawn(generator, 3, 40), nn.Parameter(torch.full((40,), 0.1))
        self.experts = nn.ParameterList(llama.drawn(generator, 40, 40) for _ in range(3))

    def forward(self, x):
        x = F.linear(F.scaled_dot_product_attention(x, x, x, is_causal=True)[:, -3:], self.experts[0], self.bias)
        x = F.dropout(x, 0.2, self.training).flatten(0, 1)
        shares, chosen = F.linear(x, self.router).softmax(-1).topk(2)
        total = torch.zeros_like(x)
        for number, weight in enumerate(self.experts):
            rows, slots = torch.where(chosen == number)
            total.index_add_(0, rows, F.silu(F.linear(x[rows], weight)) * shares[rows, slots, None])
        return total


def inputs():
    return llama.drawn(np.random.RandomState(1), 5 * 7, 40).detach().view(5, 7, 40).bfloat16().to(WAVE) * 8


def trained(mode):
    model, x = Mixture().bfloat16().to(WAVE), inputs()
    optimizer = wave_gpu.torch.optim.AdamW(model.parameters(), lr=0.02)
    torch.manual_seed(0)
    with wave_gpu.torch.reproducible(mode):
        for _ in range(2):
            optimizer.zero_grad()
            checkpoint(model, x, use_reentrant=False).float().square().sum().backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
        with torch.no_grad():
            logits = model.eval()(x)
            assert torch.equal(model(x[2:3]), logits[6:9])
            tokens = llama.sample(logits.float())
    return llama.digest([*(each.float() for each in model.parameters()), tokens])


def test_an_eager_loop_gives_the_same_bits_at_another_wave_width():
    found = trained("fast")
    with wg.device("emulator", wave_width=8):
        assert trained("fast") == found


def test_eager_operators_give_the_bits_of_compiled_ones():
    def layer(x):
        return F.layer_norm(F.linear(x, x[0]).tanh() * 3, [7]).float().sum(1)

    for mode in True, "fast":
        expected = torch.compile(layer, backend="wave", options={"reproducible": mode})(inputs())
        with wave_gpu.torch.reproducible(mode):
            assert torch.equal(layer(inputs()), expected)


@torch.no_grad()
def test_the_frames_that_dynamo_skips_run_as_kernels():
    model, x = Mixture().bfloat16().to(WAVE).eval(), inputs()
    compiled = torch.compile(model, backend="wave", options={"reproducible": "fast"})
    with wave_gpu.torch.reproducible("fast"):
        assert torch.equal(compiled(x), model(x))
    with pytest.raises(wave_gpu.torch.FallbackError, match=r"wave_gpu.torch.reproducible\(\) runs it"):
        compiled(x)


def test_the_host_computes_no_floats():
    x = inputs().float()
    with wave_gpu.torch.reproducible():
        assert x.long().flatten().abs().bincount().sum() == x.numel()
        with pytest.raises(wave_gpu.torch.FallbackError, match="linalg_qr would run in PyTorch"):
            torch.linalg.qr(x)
    torch.linalg.qr(x)
    with pytest.raises(ValueError, match="must be True or False"), wave_gpu.torch.reproducible("yes"):
        pass
