"""The `foreach` operators, and gradient clipping."""

import math

import pytest
import torch
from eager import agrees, home
from torch.nn.utils import clip_grad_norm_, clip_grad_value_

pytestmark = pytest.mark.usefixtures("device", "fresh_compiler")


def test_operators_on_lists():
    names = """acos asin atan ceil cos cosh erf erfc expm1 floor frac lgamma log log10 log1p log2 max round sigmoid
        sin sinh tan tanh trunc"""
    functions = [getattr(torch.ops.aten, f"_foreach_{name}").default for name in names.split()]

    def each_of(xs):
        copies, zeros = [x.double() * 2 for x in xs], [x * 2 for x in xs]
        torch._foreach_copy_(copies, xs)
        torch._foreach_zero_(zeros)
        return [function(xs) for function in functions], copies, zeros, torch._foreach_norm(xs, 1, torch.float64)

    agrees(each_of, [torch.rand(3, 2), torch.rand(5)])


@pytest.mark.parametrize("foreach", [False, True])
@pytest.mark.parametrize(
    "clip",
    [
        lambda weights, foreach: clip_grad_norm_(weights, 0.5, foreach=foreach),
        lambda weights, foreach: clip_grad_norm_(weights, 0.5, math.inf, foreach=foreach),
        lambda weights, foreach: clip_grad_value_(weights, 0.5, foreach=foreach),
    ],
    ids=["norm", "greatest", "value"],
)
def test_gradient_clipping(clip, foreach):
    gradients, outcomes = [torch.randn(shape) for shape in [(30, 20), (20,), ()]], []
    ours = torch.compile(clip, backend="wave", fullgraph=True, options={"reproducible": True})
    for function, device in (ours, home()), (clip, "cpu"):
        weights = [torch.nn.Parameter(torch.zeros_like(each, device=device)) for each in gradients]
        for weight, gradient in zip(weights, gradients, strict=True):
            weight.grad = gradient.to(device, copy=True)
        outcomes.append((function(weights, foreach), [each.grad for each in weights]))
    torch.testing.assert_close(*outcomes, check_device=False)


def test_more_tensors_than_a_kernel_can_take_are_joined():
    agrees(lambda xs: torch.stack(xs, 1), list(torch.randn(210, 2)))
