"""Random draws against their distribution functions, and special functions against mpmath."""

import math

import mpmath
import pytest
import torch
from eager import compiled, home
from torch import distributions

pytestmark = pytest.mark.usefixtures("device", "fresh_compiler")

DRAWS = [
    (lambda x: x.uniform_(-2, 3), distributions.Uniform(-2, 3).cdf),
    (lambda x: x.normal_(1, 3), distributions.Normal(1, 3).cdf),
    (lambda x: torch.normal(x + 1, x + 3), distributions.Normal(1, 3).cdf),
    (lambda x: x.log_normal_(1, 0.5), distributions.LogNormal(1, 0.5).cdf),
    (lambda x: x.exponential_(4), distributions.Exponential(4).cdf),
    (lambda x: x.cauchy_(1, 2), distributions.Cauchy(1, 2).cdf),
    (lambda x: x.geometric_(0.3), lambda k: 1 - 0.7**k),
    (lambda x: torch.randint_like(x, -3, 4), lambda k: (k + 4) / 7),
    (lambda x: torch.randint(3 * 2**40, x.shape, device=x.device), lambda k: k / (3 * 2**40)),
    (lambda x: -torch.rrelu(x - 1, 0.25, 0.5, True), distributions.Uniform(0.25, 0.5).cdf),
]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_draws_follow_their_distributions(dtype):
    count = 4000
    draw = compiled(lambda x: [each(x.clone()) for each, _ in DRAWS], reproducible=True)
    for drawn, (_, cdf) in zip(draw(torch.zeros(count, dtype=dtype, device=home())), DRAWS, strict=True):
        values, counts = drawn.cpu().double().unique(return_counts=True)
        # Kolmogorov's bound, which a right distribution passes with a chance of 1 - 1e-5.
        assert (counts.cumsum(0) / count - cdf(values)).abs().max() < 2.5 / math.sqrt(count)


def test_rounding_a_uniform_draw_never_gives_its_upper_bound():
    drawn = compiled(lambda x: x.uniform_(1, 2), fallback=False)(torch.zeros(4000, device=home()).bfloat16())
    assert drawn.min() == 1 and drawn.max() < 2


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.uniform_(2, 1),
        lambda x: x.exponential_(0),
        lambda x: x.geometric_(1),
        lambda x: x.long().cauchy_(),
        lambda x: torch.randint_like(x, 300, dtype=torch.int8),
    ],
)
def test_a_distribution_that_eager_refuses(function):
    for each in (function, compiled(function)):
        with pytest.raises(RuntimeError):
            each(torch.ones(3))


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 2e-6), (torch.float64, 1e-14)])
def test_special_functions(dtype, tolerance):
    eps = torch.finfo(dtype).eps
    x = torch.tensor([1e-9, 0.01, 0.5, 1, 2.5, 7, 300, 1e12, -1e-5, -0.3, -7.75, -1000.125], dtype=dtype)
    p = torch.tensor([1e-30, 1e-5, 0.1, 0.49, 0.5, 0.9, 0.999, 1 - eps * 100, 1 - eps / 2, -0.7], dtype=dtype)
    functions = compiled(lambda x, p: (x.lgamma(), x.digamma(), x.polygamma(1), p.erfinv()), fallback=False)
    exact = [lambda x: mpmath.loggamma(x).real, mpmath.digamma, lambda x: mpmath.psi(1, x), mpmath.erfinv]
    with mpmath.workdps(40):
        for got, function, given in zip(functions(x.to(home()), p.to(home())), exact, (x, x, x, p), strict=True):
            expected = [float(function(each)) for each in given.tolist()]
            assert got.tolist() == pytest.approx(expected, rel=tolerance, abs=0 if given is p else tolerance)


def test_special_functions_at_their_edges():
    def functions(x):
        return x.lgamma(), x.digamma(), x.erfinv(), torch.special.entr(x), x.sinc(), torch.logaddexp2(x, x), x.angle()

    x = torch.tensor([0, -0.0, 1, -1, 2, -2, math.inf, -math.inf, math.nan])
    got = compiled(functions, fallback=False)(x.to(home()))
    torch.testing.assert_close(got, functions(x), equal_nan=True, check_device=False)
