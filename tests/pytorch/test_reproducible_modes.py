"""Reproducible modes: batch invariance, the products of "fast", and all that a training loop needs."""

import os
import random
import sys
from pathlib import Path

import llama
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from eager import compiled, home
from torch.utils.checkpoint import checkpoint

from wave_gpu import ops

sys.path.append(str(Path(__file__).parents[1] / "ops"))
import cut_model

pytestmark = pytest.mark.usefixtures("fresh_compiler")
either_mode = pytest.mark.parametrize("mode", [True, "fast"])


def numbers(tensor):
    return tensor.detach().cpu().double().numpy()


def same(found, expected):
    np.testing.assert_array_equal(numbers(found), numbers(expected) if torch.is_tensor(expected) else expected)


def halves(*shapes, dtype=torch.bfloat16):
    return [torch.randn(shape).to(home(), dtype).requires_grad_() for shape in shapes]


def to_bf16(x):
    return numbers(torch.from_numpy(np.float32(x)).bfloat16())


@either_mode
@torch.no_grad()
@torch._dynamo.config.patch(recompile_limit=64)
def test_logits_do_not_depend_on_the_batch_the_padding_or_the_chunks(mode):
    choices, model = random.Random(0), llama.Llama(1).eval().to(home())
    logits = compiled(model.logits, reproducible=mode)
    for length in 70, *(choices.randint(2, 200) for _ in range(int(os.environ.get("WAVE_SEQUENCES", "1")))):
        sequence = torch.randint(llama.VOCABULARY, (1, length)).to(home())
        alone = logits(sequence)[0][0]
        for rows, chunk in (choices.randint(2, 9), 1000), (choices.randint(2, 64), choices.randint(2, 40)), (1, 1):
            batch = torch.randint(llama.VOCABULARY, (rows, length + choices.randint(0, 70) * (rows > 1))).to(home())
            batch[row := choices.randrange(rows), :length] = sequence
            found, caches = [], None
            for tokens in batch.split(chunk, 1):
                part, caches = logits(tokens.clone(memory_format=torch.contiguous_format), caches)
                found.append(part[row])
            same(torch.cat(found)[:length], alone)


@either_mode
@torch.no_grad()
def test_layers_do_not_depend_on_the_batch_or_the_strides(mode):
    weight, bias, filters = halves((40, 300), (40,), (6, 10, 3))

    def layers(x):
        last = F.linear(x[:, -2:], weight, bias)
        wide = x.float()
        statistics = [
            wide.sum((1, 2)),
            wide.var(2),
            wide.softmax(1),
            wide.cumsum(2),
            wide[:, 0] @ wide.new_ones(300, 1),
        ]
        return last, F.gelu(F.layer_norm(x, [300]) * x + x), F.conv1d(x, filters), *statistics

    (x,), run = halves((40, 10, 300)), compiled(layers, reproducible=mode)
    for alone, among in zip(run(x[7:8].clone()), run(x.permute(2, 1, 0).contiguous().permute(2, 1, 0)), strict=True):
        same(alone[0], among[7])


@pytest.mark.parametrize(("shape", "axis"), [((3, 11), 1), ((2, 9001), 1), ((300, 5), 0), ((2, 17_000, 3), 1)])
def test_sums_are_pairwise(shape, axis):
    x = torch.randn(shape)
    found = compiled(lambda x: x.sum(axis), reproducible=True)(x.to(home()))
    same(found, cut_model.pairwise(x.movedim(axis, -1).numpy()))


@either_mode
@torch.no_grad()
def test_attention_that_is_written_out_is_the_same_decoded(mode):
    def attend(q, k, v):
        seen = torch.ones(q.shape[1], k.shape[1], dtype=torch.bool, device=q.device).tril(k.shape[1] - q.shape[1])
        return torch.where(seen, q @ k.mT, -torch.inf).float().softmax(-1).to(v.dtype) @ v

    (q, k, v), run = halves(*[(2, 40, 16)] * 3), compiled(attend, reproducible=mode)
    v[:, 30:] *= 100
    same(run(q[:, 19:20], k[:, :20], v[:, :20]), run(q, k, v)[:, 19:20])


def test_fast_layers_and_their_gradients_follow_the_definition():
    x, weight, bias, grad = halves((150, 200), (140, 200), (140,), (150, 140))
    found = compiled(lambda *each: F.linear(*each), reproducible="fast")(x, weight, bias)
    gradients = torch.autograd.grad(found, (x, weight), grad)
    x, weight, bias, grad = map(numbers, (x, weight, bias, grad))
    same(found, to_bf16(cut_model.matmul(x, weight.T) + np.float32(bias)))
    same(gradients[0], to_bf16(cut_model.matmul(grad, weight)))
    same(gradients[1], to_bf16(cut_model.matmul(grad.T, x)))


@pytest.mark.parametrize("groups", [1, 2])
def test_fast_convolutions_and_their_gradients_follow_the_definition(groups):
    x, weight, grad = halves((3, 16 * groups, 40, 39), (4 * groups, 16, 3, 3), (3, 4 * groups, 40, 39))
    found = compiled(lambda *each: F.conv2d(*each, padding=1, groups=groups), reproducible="fast")(x, weight)
    of_x, of_weight = torch.autograd.grad(found, (x, weight), grad)

    def patches(images):
        return numbers(F.unfold(images.float(), 3, padding=1).transpose(0, 1).flatten(1))

    def rows(images):
        return numbers(images.transpose(0, 1).flatten(1))

    x, weight, grad = x[:, -16:], weight[-4:], grad[:, -4:]
    same(found[:, -4:].transpose(0, 1).flatten(1), to_bf16(cut_model.matmul(numbers(weight.flatten(1)), patches(x))))
    reached = patches(grad).reshape(4, 9, -1)[:, ::-1].reshape(36, -1)
    same(of_x[:, -16:].transpose(0, 1).flatten(1), to_bf16(cut_model.matmul(rows(weight), reached)))
    runs = [cut_model.matmul(rows(grad)[:, at], patches(x).T[at]) for at in (slice(4096), slice(4096, None))]
    same(of_weight[-4:].flatten(1), to_bf16(runs[0] + runs[1]))


@pytest.mark.parametrize(("features", "causal", "dropout"), [(64, True, 0), (136, False, 0.25)])
def test_fast_attentions_gradients_follow_the_definition(features, causal, dropout):
    q, k, v, grad, mask = halves((2, 70, features), *[(1, 75, features)] * 2, (2, 70, features), (2, 70, 75))
    options = {"causal": causal, "enable_gqa": True, "dropout": dropout, "seed": 5}
    inputs = (q, k, v) if causal else (q, k, v, mask)
    found = ops.attention(*inputs, **options, reproducible="fast")
    gradients = torch.autograd.grad(found, inputs, grad)
    wide = [each.detach().double().requires_grad_() for each in inputs]
    for ours, exact in zip(
        gradients, torch.autograd.grad(ops.attention(*wide, **options), wide, grad.double()), strict=True
    ):
        assert (ours - exact).norm() < exact.norm() / 200
    kept = numbers(ops.attention(q * 0, k, torch.eye(75).to(q)[None], **options)) > 0
    heads = []
    for head in range(2):
        masks = {"seen": np.tri(70, 75, dtype=bool)} if causal else {"added": numbers(mask[head]), "kept": kept[head]}
        model = cut_model.Attention(*map(numbers, (q[head], k[0], v[0])), to_bf16, dropout=dropout, **masks)
        same(found[head], model.out)
        heads.append(model.gradients(numbers(grad[head])))
    for ours, expected in zip(gradients, zip(*heads, strict=True), strict=False):
        same(ours, expected if len(ours) == 2 else [to_bf16(sum(expected))])


def test_checkpointing_draws_the_same_dropout_again():
    def block(x):
        return F.dropout(F.scaled_dot_product_attention(x, x, x, dropout_p=0.3).sin(), 0.5).sin()

    x, outcomes = torch.randn(2, 9, 8, device=home(), requires_grad=True), []
    for function in lambda x: block(block(x)), lambda x: checkpoint(block, block(x), use_reentrant=False):
        torch.manual_seed(0)
        run = compiled(function, reproducible=True)
        outcomes.append([found := run(x), *torch.autograd.grad(found.sum(), x)])
        assert 0.3 < (found == 0).float().mean() < 0.7 and not torch.equal(found, run(x))
    torch.testing.assert_close(*outcomes, rtol=0, atol=0)


def test_a_mixture_of_experts_may_break_the_graph_to_count_its_tokens():
    def routed(x, weight, shares, chosen, total):
        rows, slots = torch.where(chosen)
        return total.index_add(0, rows, (x[rows] @ weight).tanh() * shares[rows, slots, None])

    def mixture(x, weights):
        shares, experts = x[:, :3].softmax(-1).topk(2)
        total = routed(x, weights[0], shares, experts == 0, torch.zeros_like(x))
        return routed(x, weights[1], shares, experts == 1, total)

    (x, weights), run = halves((30, 20), (2, 20, 20), dtype=torch.float32), compiled(mixture, reproducible=True)
    found, expected = run(x, weights), mixture(x, weights)
    gradients = (torch.autograd.grad(each.sum(), (x, weights)) for each in (found, expected))
    torch.testing.assert_close(found, expected, rtol=1e-5, atol=1e-5)
    torch.testing.assert_close(*gradients, rtol=1e-4, atol=1e-4)
    same(run(x[4:5], weights), found[4:5])


@pytest.mark.parametrize("shapes", [[(24, 16), (3, 16, 8)], [(8, 24), (24, 16)], [(3, 8, 16), (16, 24)]], ids=str)
def test_grouped_products(shapes):
    ends, (a, b) = torch.tensor([8, 8, 24], dtype=torch.int32), halves(*shapes)
    found = compiled(lambda *each: torch._grouped_mm(*each), reproducible="fast")(a, b, ends.to(home()))
    expected = torch._grouped_mm(a.float().cpu(), b.float().cpu(), ends)
    slopes = torch.randn_like(found)
    ours, theirs = (torch.autograd.grad(each, (a, b), slopes.to(each)) for each in (found, expected))
    torch.testing.assert_close((found.float().cpu(), ours), (expected, theirs), rtol=0.02, atol=0.02)


def test_norms_keep_their_statistics_in_f32_wherever_the_tensors_are():
    def norms(x, weight):
        return (
            F.layer_norm(x, [40], weight),
            F.batch_norm(x, None, None, weight, training=True),
            F.rms_norm(x, [40], weight),
            F.group_norm(x, 2, weight, weight),
        )

    x, weight, slopes = halves((30, 40), (40,), (30, 40))
    x = (x.detach() + 30).requires_grad_()
    wide = [each.detach().double().requires_grad_() for each in (x, weight)]
    for at, expected in enumerate(norms(*wide)):
        found = compiled(lambda *each, at=at: norms(*each)[at], reproducible=True)(x, weight)
        ours, exact = (
            torch.autograd.grad(found, (x, weight), slopes),
            torch.autograd.grad(expected, wide, slopes.double()),
        )
        for own, wanted in zip((found, *ours), (expected, *exact), strict=True):
            assert (own - wanted).norm() < wanted.norm() / 300
