"""Seeded random graphs of views, reductions and products, which the scheduler may fuse in any way."""

import random

import pytest
import torch
import torch.nn.functional as F
from eager import agrees, leaf

pytestmark = pytest.mark.usefixtures("device", "fresh_compiler")

SIZES = 1, 2, 6, 18


def regrouped(x, choose):
    sizes = [size for size in SIZES if x.numel() % size == 0]
    return x.reshape(choose(sizes), -1)


def combined(x, y, choose):
    is_broadcastable = all(1 in (a, b) or a == b for a, b in zip(x.shape, y.shape, strict=True))
    return choose([torch.add, torch.mul])(x, y if is_broadcastable else y.mean())


STEPS = [
    lambda x, y, choose: x.t(),
    lambda x, y, choose: regrouped(x, choose),
    lambda x, y, choose: x[len(x) // 3 :: choose([1, 2])],
    lambda x, y, choose: x.flip(choose([0, 1])),
    lambda x, y, choose: x.sin(),
    lambda x, y, choose: x.mean(choose([0, 1]), keepdim=True),
    lambda x, y, choose: x - x.mean(choose([0, 1]), keepdim=True),
    lambda x, y, choose: x.softmax(choose([0, 1])) * 4,
    lambda x, y, choose: x.cumsum(1) / x.shape[1],
    lambda x, y, choose: F.pad(x, (1, 0)),
    lambda x, y, choose: torch.cat([x, y if len(y) == len(x) else x.cos()], 1),
    lambda x, y, choose: x @ (y if len(y) == x.shape[1] else x.t()) / x.shape[1],
    combined,
    combined,
    combined,
]


@pytest.mark.parametrize("seed", range(6))
def test_random_graph(seed):
    def program(*inputs):
        chooser, values = random.Random(seed), list(inputs)
        for _ in range(30):
            x, y = chooser.choice(values[-4:]), chooser.choice(values)
            new = chooser.choice(STEPS)(x, y, chooser.choice)
            values.append(new if new.numel() < 2000 else y)
        return [each * 1 for each in chooser.sample(values[3:], 4)] + [values[-1] * 1]

    inputs = leaf(18, 18), leaf(6, 18), leaf(18, 1)
    # Tracing it first keeps Python's random numbers out of the compiled function.
    graph = torch.fx.experimental.proxy_tensor.make_fx(program)(*(each.detach() for each in inputs))
    agrees(graph.forward, *inputs, tolerance=2e-4)
