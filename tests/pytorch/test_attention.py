"""Attention is the fused kernel, however it is called."""

import pytest
import torch
import torch.nn.functional as F
from eager import agrees, compiled, home, leaf
from torch import nn
from torch.utils.checkpoint import checkpoint

import wave_gpu.torch

pytestmark = pytest.mark.usefixtures("device", "fresh_compiler")


def fused_calls(report):
    return sum(each.operators == ("wave.attention",) for each in report.kernels)


@pytest.mark.staging
def test_groups_three_axes_and_a_learned_mask():
    def attend(q, k, v, bias):
        q, k, v = (each.transpose(1, 2) for each in (q, k, v))
        grouped = F.scaled_dot_product_attention(q, k, v, bias, enable_gqa=True).transpose(1, 2)
        return grouped, F.scaled_dot_product_attention(q[0, :2], k[0], v[0], is_causal=True)

    assert fused_calls(agrees(attend, leaf(2, 20, 4, 8), leaf(2, 9, 2, 8), leaf(2, 9, 2, 8), leaf(4, 20, 9))) == 2


def test_the_result_can_be_viewed_as_in_eager_at_any_length():
    def attend(x):
        q = x.unflatten(-1, (2, 8)).permute(1, 2, 0, 3)
        mixed = F.scaled_dot_product_attention(q, q, q, scale=0.2)
        # Each device has a layout of its own.
        rows = mixed.permute(2, 0, 1, 3)
        return rows.view(-1, 16) if mixed.stride(2) > mixed.stride(0) else rows.reshape(-1, 16)

    with torch.no_grad():
        assert fused_calls(agrees(attend, leaf(21, 3, 16), dynamic=True)) == 1


class Layers(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.TransformerEncoderLayer(16, 2, 16, 0.0, batch_first=True)
        self.second = nn.TransformerEncoderLayer(16, 2, 16, 0.0, "gelu", batch_first=True, norm_first=True)
        self.last = nn.MultiheadAttention(16, 2, batch_first=True)

    def forward(self, x, padding, hidden):
        x = self.second(self.first(x, src_key_padding_mask=padding), hidden)
        return self.last(x, x, x, key_padding_mask=padding)[0]


@pytest.mark.parametrize("is_training", [True, False])
def test_inside_pytorchs_layers(is_training):
    padding, hidden = torch.arange(5) >= torch.tensor([[3], [5]]), torch.ones(5, 5, dtype=torch.bool).triu(2)
    with torch.set_grad_enabled(is_training):
        assert fused_calls(agrees(Layers().train(is_training), leaf(2, 5, 16), padding, hidden)) == 3


@pytest.mark.parametrize("is_checkpointed", [False, True])
def test_dropout(is_checkpointed):
    def attend(q, k, v):
        mixed = F.scaled_dot_product_attention(q, k, v, dropout_p=0.25)
        # What eager gives on the CPU can be viewed so, since the queries are contiguous.
        return mixed.reshape(4, 20, 24) if mixed.is_cuda else mixed.view(4, 20, 24)

    model = compiled((lambda *given: checkpoint(attend, *given, use_reentrant=False)) if is_checkpointed else attend)
    q, k = (leaf(2, 2, length, 24).detach().to(home()).requires_grad_() for length in (20, 24))
    v = torch.eye(24, device=home()).repeat(2, 2, 1, 1).requires_grad_()
    found, again = model(q, k, v), model(q, k, v)
    kept = found != 0
    assert fused_calls(wave_gpu.torch.report()) >= 1
    assert kept.float().mean().item() == pytest.approx(0.75, abs=0.04) and not torch.equal(kept, again != 0)
    weights = (q.double() @ k.double().mT / 24**0.5).softmax(-1) * kept.view(2, 2, 20, 24) / 0.75
    expected, slopes = (weights @ v.double()).flatten(0, 1).float(), torch.randn_like(found)
    torch.testing.assert_close(*[(each, torch.autograd.grad(each, (q, k, v), slopes)) for each in (found, expected)])
