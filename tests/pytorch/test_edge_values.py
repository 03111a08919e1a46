"""Compiled equals eager on the values where formulas part ways. Many operators share each graph."""

import math
import operator

import pytest
import torch
import torch.nn.functional as F
from eager import agrees, compiled, home

pytestmark = pytest.mark.usefixtures("device", "fresh_compiler")

INF, NAN = math.inf, math.nan


def edges(dtype):
    if dtype.is_floating_point:
        return torch.tensor([0.0, -0.0, 1, -1, 0.5, 1.7, -1.7, 3.4, -3, 100, -100, INF, -INF, NAN]).to(dtype)
    limits = torch.iinfo(dtype)
    return torch.tensor([0, 1, 2, 7, 8, 65, -1, -7, limits.max, limits.max - 1, limits.min + 1]).to(dtype)


def sprinkled(*shape):
    """Random numbers, three of which are not finite."""
    x = torch.randn(shape)
    x.view(-1)[torch.randperm(x.numel())[:3]] = torch.tensor([INF, -INF, NAN])
    return x.requires_grad_()


@pytest.mark.parametrize(
    ("function", "x"),
    [
        (lambda x: x % 1.7, torch.tensor([-1.7], dtype=torch.float16)),
        (lambda x: F.max_pool2d(x, 2, return_indices=True)[1], torch.tensor([[[math.nan, 1], [2, math.nan]]])),
        (lambda w: F.conv_transpose1d(torch.ones(1, 1, 2), w, stride=2), torch.tensor([[[math.inf, 1]]])),
    ],
)
def test_compiled_equals_eager(function, x):
    assert torch.equal(compiled(function)(x), function(x))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_numbers_beside_halves(dtype):
    functions = [operator.add, operator.sub, operator.mul, operator.mod, operator.floordiv, operator.eq, torch.fmod]
    functions += [torch.clamp_min, lambda x, number: torch.where(x > 0, x, number) * 3]

    def mixed(x, single, whole):
        steps = (x * 1.111).floor(), (x * 0.999).nan_to_num(0, 0, 0).int(), (x[2:9] * 1e-4 + 1).argmax()
        return [function(x, each) for function in functions for each in (1.7, single)], x * whole, steps

    arguments = edges(dtype), torch.tensor(1.7), torch.full((14,), 2049)
    torch.testing.assert_close(compiled(mixed)(*arguments), mixed(*arguments), rtol=0, atol=0, equal_nan=True)


def test_zeros_keep_their_signs():
    def signed(x):
        return x.relu(), x.clamp(0, 6), x.frac(), x % 0.5, x % -0.5, x.fmod(0.5), -x, x.round(), x.ceil(), x * 0

    x = edges(torch.float32)[:11]
    for got, expected in zip(compiled(signed)(x), signed(x), strict=True):
        assert torch.equal(got.view(torch.int32), expected.view(torch.int32))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_activations_at_the_infinities(dtype):
    functions = [F.relu, F.silu, F.elu, F.softplus, F.mish, F.logsigmoid, torch.tanh, torch.sigmoid]
    functions += [lambda x: F.gelu(x, approximate="tanh")]
    agrees(lambda x: [each(x) for each in functions], edges(dtype), tolerance=torch.finfo(dtype).eps)
    found = compiled(F.gelu)(torch.tensor([INF, -INF, NAN], dtype=dtype))
    torch.testing.assert_close(found, torch.tensor([INF, NAN, NAN], dtype=dtype), equal_nan=True)


@pytest.mark.parametrize("dtype", [torch.int8, torch.uint8, torch.int16, torch.int32, torch.int64], ids=str)
def test_integers_wrap_as_in_eager(dtype):
    def wrapped(a, b):
        quotients = a // b, a % b, a.fmod(b), a.div(b, rounding_mode="trunc"), (a + b) // 2, (a * b) >> 1
        totals = a.sum(), (a * b).cumsum(1), (a - b).amax(1), (a + b).argmin(0), (a * b).prod(1), a @ b[None]
        return *quotients, *totals, a << b, a >> b, a**3, a.abs(), -a, a.sign(), a < 300, a == -1, a + 300

    agrees(wrapped, edges(dtype)[:, None], edges(dtype)[1:], tolerance=0)


def test_pooling_with_nans_and_infinities():
    x = torch.tensor([NAN, -INF, -INF, 0, 1, 1, INF])[torch.randint(7, (2, 3, 6, 7))].requires_grad_()
    pools = [
        lambda x: F.max_pool2d(x, 3, 2, 1, return_indices=True),
        lambda x: F.max_pool3d(x, 2, return_indices=True),
        lambda x: F.adaptive_max_pool2d(x, (4, 3), return_indices=True),
        lambda x: F.avg_pool2d(x, 2, 2, 1),
    ]
    agrees(lambda x: ([pool(x) for pool in pools[:-1]], pools[-1](x.detach())), x)


@pytest.mark.parametrize("channels", [1, 4])
def test_a_weight_that_is_not_finite_spoils_only_what_it_reaches(channels, monkeypatch):
    # oneDNN multiplies by inserted zeros too, for some shapes.
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)

    def spread(x, w):
        size = (2, channels, 9, 9)
        return F.conv_transpose2d(x, w, w[0, :, 0, 0], 2, 1), torch.nn.grad.conv2d_input(size, w, x, 2)

    agrees(spread, torch.randn(2, 3, 4, 4), sprinkled(3, channels, 3, 3).detach())


def test_masked_infinities_stay_out():
    def masked(x, target):
        logits = x.masked_fill(~x.isfinite(), -INF)
        return torch.where(x.isfinite(), x, 0).sum(1), x.nansum(0), logits.softmax(1), F.cross_entropy(logits, target)

    x = sprinkled(5, 37)
    agrees(masked, x, x.nan_to_num(-9, -9, -9).argmax(1))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32], ids=str)
def test_large_logits(dtype):
    def normalised(x, target):
        return x.softmax(1), x.log_softmax(1), F.cross_entropy(x, target, reduction="none")

    x = (torch.randn(4, 40) * 1e4).to(dtype)
    x[0], x[1, 3:] = torch.finfo(dtype).min, torch.finfo(dtype).min
    agrees(normalised, x.requires_grad_(), torch.tensor([0, 1, 2, 3]), tolerance=max(torch.finfo(dtype).eps, 1e-5))


@pytest.mark.parametrize("length", [1000, 20001])
def test_a_constant_row_far_from_zero_has_no_spread(length):
    x = torch.tensor([[10000.1], [-3.3e12]], device=home()).repeat(1, length)
    normal, variance = compiled(lambda x: (F.layer_norm(x, (length,)), x.var(1) / x[:, 0] ** 2))(x)
    assert not normal.any() and variance.max() < 1e-17


def test_index_arithmetic_past_32_bits():
    if home() == "cuda":
        pytest.skip("this falls back, and PyTorch's own CUDA kernel reads out of bounds")
    agrees(lambda x: F.adaptive_avg_pool1d(x, 50_001), torch.randn(1, 70_001), options={"fallback": True})


def test_random_doubles_have_every_digit():
    def draw(x):
        rare = torch.bernoulli(x + 0.25), torch.empty_like(x).bernoulli_(0.25), F.dropout(x + 0.25, 0.75)
        return torch.rand_like(x), torch.randn_like(x), *rare

    uniform, normal, *rare = compiled(draw, fallback=False)(torch.zeros(10000, dtype=torch.float64, device=home()))
    assert uniform.min() >= 0 and uniform.max() < 1 and (normal != normal.float()).all()
    bits = (uniform * 2**53).long()[:, None] >> torch.arange(53, device=home()) & 1
    assert bits.double().mean(0).tolist() == pytest.approx([0.5] * 53, abs=0.03)
    moments = [each.mean().item() for each in (normal, normal**2, normal**4 / 3, *rare)]
    assert moments == pytest.approx([0, 1, 1, 0.25, 0.25, 0.25], abs=0.07)


def test_thresholds_of_doubles_have_every_digit():
    """With one seed, each of these graphs makes the same draw."""

    def seeded(function, x):
        torch.manual_seed(5)
        return compiled(function)(x).item()

    one = torch.ones(1, dtype=torch.float64, device=home())
    draw = seeded(torch.rand_like, one)
    for chance, is_below in ((draw, 0), (math.nextafter(draw, 1), 1)):
        assert seeded(torch.bernoulli, one * chance) == is_below
        assert (seeded(lambda x, chance=chance: F.dropout(x, chance), one) == 0) == is_below
