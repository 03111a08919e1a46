"""`wave_gpu.torch.optim`, against `torch.optim`."""

import copy

import pytest
import torch
from eager import home

import wave_gpu.torch
from wave_gpu.torch import optim

pytestmark = pytest.mark.usefixtures("fresh_compiler")

SETTINGS = [
    ("SGD", {}),
    ("SGD", {"momentum": 0.9, "dampening": 0.2, "weight_decay": 0.1}),
    ("SGD", {"momentum": 0.8, "nesterov": True, "maximize": True}),
    ("Adam", {}),
    ("Adam", {"betas": (0.5, 0.6), "weight_decay": 0.1, "amsgrad": True, "maximize": True}),
    ("AdamW", {"weight_decay": 0.2}),
]


def parameters():
    shapes = [torch.randn(5, 3), torch.randn(4, 6).t(), torch.randn(()), torch.randn(7).double(), torch.randn(0)]
    return [each.to(home()).requires_grad_() for each in shapes]


def descend(optimizer, weights, steps, step=None):
    for _ in range(steps):
        optimizer.zero_grad()
        sum((each * 3).sin().sum() for each in weights).backward()
        (step or optimizer.step)()


@pytest.mark.parametrize(("name", "settings"), SETTINGS, ids=str)
def test_steps_and_saved_states_are_pytorchs(device, name, settings):
    ours = parameters()
    theirs = copy.deepcopy(ours)
    first, second = getattr(optim, name)(ours, 0.05, **settings), getattr(torch.optim, name)(theirs, 0.05, **settings)
    for _ in range(2):
        descend(first, ours, 3)
        descend(second, theirs, 3)
        torch.testing.assert_close(ours, theirs)
        states = [copy.deepcopy(each.state_dict()) for each in (first, second)]
        torch.testing.assert_close(states[0]["state"], states[1]["state"])
        first.load_state_dict(states[1])
        second.load_state_dict(states[0])


def test_closures_schedulers_and_stale_graphs():
    weight, frozen = torch.ones(2, requires_grad=True), torch.ones(2, requires_grad=True)
    optimizer = optim.SGD([weight, frozen], lr=0.25)
    scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 1, 0.5)
    stale = weight.square().sum()

    def closure():
        optimizer.zero_grad()
        (loss := weight.sum()).backward()
        return loss

    for expected in (2, 1.5):
        assert optimizer.step(closure).item() == expected
        scheduler.step()
    assert (weight.tolist(), frozen.tolist()) == ([0.625] * 2, [1] * 2)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        stale.backward()


def test_a_sparse_gradient_changes_nothing():
    dense, table = torch.ones(2, requires_grad=True), torch.nn.Embedding(3, 2, sparse=True)
    (table(torch.tensor([1])) * dense).sum().backward()
    with pytest.raises(TypeError, match="dense gradients"):
        optim.Adam([dense, table.weight]).step()
    assert dense.tolist() == [1, 1]


@pytest.mark.parametrize(("name", "settings"), [SETTINGS[1], SETTINGS[3]], ids=str)
def test_pytorchs_own_step_compiles(device, name, settings):
    ours = parameters()[:2]
    theirs = copy.deepcopy(ours)
    first, second = (getattr(torch.optim, name)(each, 0.05, foreach=True, **settings) for each in (ours, theirs))
    descend(first, ours, 3, torch.compile(first.step, backend="wave", options={"reproducible": True}))
    descend(second, theirs, 3)
    torch.testing.assert_close(ours, theirs)
    assert wave_gpu.torch.report().kernels
