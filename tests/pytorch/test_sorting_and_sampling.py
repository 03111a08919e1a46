"""Sorting, order statistics, scans, searches, histograms and draws, compiled with no fallback."""

import math

import pytest
import torch
from eager import agrees, compiled, home, leaf

import wave_gpu as wg
from wave_gpu import ops

pytestmark = pytest.mark.usefixtures("fresh_compiler")
EDGES = torch.tensor([[2, -0.0, 0.0, 2, -math.inf, 5, math.inf, 1], [3, 1, math.nan, 1, -math.nan, 7, 0, 1]])


@pytest.mark.staging
def test_sorting_and_its_gradients(device):
    def ordered(x):
        chosen = x.topk(3), x.mT.topk(2, 0, largest=False), x.kthvalue(4), x.kthvalue(2, 1, keepdim=True)
        return x.sort(1), (x * 2).argsort(descending=True), chosen, x.median(-1), x.mT.median()

    agrees(ordered, leaf(3, 4, 30))


def test_ties_and_nans(device):
    def ordered(x):
        middles = x.median(1), x.nanmedian(1).values, x.median(), x[0, 0].median(0), (x > 1).byte().median(1)
        return x.sort(stable=True, descending=True), middles, x.cummax(1), x.cummin(1), x.logcumsumexp(1)

    agrees(ordered, EDGES)
    agrees(
        lambda x: (x.nanmedian(), x.cummax(0), torch.bucketize(x, torch.ones(1, device=x.device))),
        EDGES.repeat(1, 3).bfloat16(),
    )


def test_empty_tensors(device):
    agrees(lambda x: (x.sort(), x.T.topk(0), x.cumprod(1), x.cummax(0), torch.searchsorted(x, x + 1)), torch.ones(2, 0))


@pytest.mark.staging
def test_scans_and_their_gradients(device):
    x = leaf(3, 37, 2)
    with torch.no_grad():
        x[0, 5], x[1, 7], x[1, 9] = 0, 0, 0
    agrees(lambda x: (x.cumprod(1), x.cummax(1), x.cummin(-1), x.logcumsumexp(1)), x, tolerance=1e-4)


@pytest.mark.parametrize("options", [None, {"reproducible": True}], ids=str)
def test_long_scans(device, options):
    def scans(x, whole):
        return x.cumsum(1), (whole > 0).cumsum(1), (whole * 2 + 1).cumprod(1), x.cummax(1), x.logcumsumexp(1)

    whole = torch.randint(-3, 4, (2, 8300))
    agrees(scans, whole.float(), whole, options=options)


def test_scans_have_the_same_bits_and_no_race_at_any_wave_width():
    x, found = torch.randn(2, 2100), []
    scans = compiled(lambda x: (x.logcumsumexp(1), x[:, :70].cumprod(1), x.histc(5000)), fallback=False)
    for width in (8, 64):
        with wg.device("emulator", wave_width=width, check=True):
            found.append(scans(x))
    torch.testing.assert_close(*found, rtol=0, atol=0)


@pytest.mark.staging
def test_searches(device):
    def searches(x, edges, counts):
        rows, order = x.sort()
        return (
            torch.searchsorted(rows, x, right=True),
            torch.searchsorted(x, x[:, :3] + 1, sorter=order, out_int32=True),
            torch.searchsorted(edges, 1.5, side="right"),
            torch.bucketize(x, edges),
            edges.repeat_interleave(counts, output_size=7),
        )

    agrees(searches, EDGES, torch.tensor([0, 1, 1, 4]), torch.tensor([2, 0, 5, 0]))


def test_histograms(device):
    def histograms(x, y):
        return x.histc(7), x.mT.histc(5000, -1, 1), y.histc(4, 0, 5), (x * 0).histc(3), (x * 0 + 1e20).histc(3)

    agrees(histograms, torch.randn(2, 2500), EDGES, tolerance=0)


@pytest.mark.parametrize("replacement", [False, True])
def test_multinomial_has_the_right_frequencies(device, replacement):
    chances, rows = torch.tensor([0.0, 0.1, 0.6, 0.0, 0.3, 0.0]), 4000
    draw = compiled(lambda weights: weights.multinomial(2, replacement), fallback=False)
    weights = (chances * 1e-30).expand(rows, -1).to(home())
    drawn = draw(weights).cpu()
    pairs = chances[:, None] * chances
    if not replacement:
        pairs = (pairs / (1 - chances[:, None])).fill_diagonal_(0)
    counts = torch.bincount(drawn[:, 0] * 6 + drawn[:, 1], minlength=36).view(6, 6)
    assert ((counts - rows * pairs).abs() <= 4.5 * (rows * pairs * (1 - pairs)).sqrt()).all(), counts
    assert not torch.equal(draw(weights).cpu(), drawn)


@pytest.mark.parametrize("replacement", [False, True])
def test_multinomial_refuses_bad_weights(device, replacement):
    draw = compiled(lambda weights: weights.multinomial(2, replacement), fallback=False)
    for row in ([1, 2, -1.0], [1, math.nan, 2], [1, 2, math.inf], [0, 0, 0.0]):
        with pytest.raises(wg.KernelAssertionError, match="a weight is negative"):
            draw(torch.tensor([[1, 1, 1], row], device=home()))


def test_repeat_interleave_refuses_wrong_counts(device):
    repeat = compiled(lambda counts: torch.repeat_interleave(counts, output_size=4), fallback=False)
    for counts in ([1, 2], [5, -1]):
        with pytest.raises(wg.KernelAssertionError, match="a count is negative, or their sum"):
            repeat(torch.tensor(counts, device=home()))


def test_the_operations_of_ops_compile(device):
    def with_ops(x):
        values, indices = ops.sort(x, descending=True)
        return values, indices, ops.topk(x, len(x) // 2, 0), ops.searchsorted(-values, x)

    agrees(with_ops, leaf(4, 30), dynamic=True)


def test_a_sampling_step(device):
    generation = pytest.importorskip("transformers.generation")
    warpers = [generation.TopKLogitsWarper(40), generation.TopPLogitsWarper(0.8)]

    def filtered(scores):
        for warper in warpers:
            scores = warper(None, scores)
        return scores

    scores = torch.randn(2, 8300) * 3
    step = compiled(lambda x: (kept := filtered(x), kept.softmax(-1).multinomial(1)), fallback=False)
    kept, tokens = step(scores.to(home()))
    assert torch.equal(kept.cpu(), filtered(scores))
    assert kept.gather(1, tokens).isfinite().all()


def test_routing_to_experts(device):
    mixtral = pytest.importorskip("transformers.models.mixtral.modeling_mixtral")
    router = mixtral.MixtralTopKRouter(mixtral.MixtralConfig(hidden_size=16, num_local_experts=8))

    def grouped(tokens):
        logits, weights, experts = torch.func.functional_call(router, {"weight": tokens[:8]}, tokens)
        experts, order = experts.reshape(-1).sort(stable=True)
        ends = experts.float().histc(8, 0, 7).cumsum(0, dtype=torch.int32)
        return logits, tokens[order // 2] * weights.reshape(-1, 1)[order], ends

    agrees(grouped, leaf(24, 16))
