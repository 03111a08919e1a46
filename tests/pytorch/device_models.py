"""Whole models on the `wave` device. `test_device.py` runs this in a new process."""

import copy
import math
import re
import sys

import digits
import pytest
import torch
import torch.nn.functional as F
from conftest import absent
from torch import nn

import wave_gpu as wg
import wave_gpu.torch

WAVE = wave_gpu.torch.device()

pytestmark = pytest.mark.usefixtures("fresh_compiler")


@pytest.fixture
def transfers(monkeypatch):
    """The direction and the number of elements of each copy between the host and an array."""
    seen, kind = [], wg._native.Array

    def watch(method, direction):
        def watched(array, *args):
            if method != "_assign" or isinstance(args[0], wg._native.HostArray):
                seen.append((direction, math.prod(array._shape)))
            return plain(array, *args)

        plain = getattr(kind, method)
        monkeypatch.setattr(kind, method, watched)

    for method, direction in {"_assign": "up", "_read_into": "down", "_item": "down", "_to_device": "across"}.items():
        watch(method, direction)
    return seen


def step(model, optimizer, seed, device=WAVE):
    generator = torch.Generator().manual_seed(seed)
    images, labels = torch.rand(16, 1, 8, 8, generator=generator), torch.randint(10, (16,), generator=generator)
    optimizer.zero_grad()
    loss = F.cross_entropy(model(images.to(device)), labels.to(device))
    loss.backward()
    nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    return loss.item()


def test_the_digits_example(monkeypatch, capsys, tmp_path):
    monkeypatch.setattr(sys, "argv", ["digits", "--tensors=wave", "--steps=100", f"--plot={tmp_path / 'loss.png'}"])
    digits.main()
    printed = capsys.readouterr().out
    accuracies = dict(re.findall(r"(\w+): test accuracy ([\d.]+)%", printed))
    assert list(accuracies) == ["mlp", "cnn"] and all(float(each) >= 90 for each in accuracies.values()), accuracies
    assert " 0 fallbacks" in printed


def test_eager_training_follows_the_cpus_and_resumes_from_a_checkpoint(tmp_path):
    def start(device):
        model = digits.new_model("cnn", device)
        return model, torch.optim.AdamW(model.parameters(), foreach=True)

    theirs, ours, resumed = start("cpu"), start(WAVE), start(WAVE)
    for seed in range(3):
        assert step(*ours, seed) == pytest.approx(step(*theirs, seed, "cpu"), rel=1e-4)
    torch.testing.assert_close(ours[0].state_dict(), theirs[0].state_dict(), check_device=False, rtol=1e-3, atol=1e-4)
    torch.save([each.state_dict() for each in ours], tmp_path / "checkpoint.pt")
    for each, state in zip(resumed, torch.load(tmp_path / "checkpoint.pt"), strict=True):
        each.load_state_dict(state)
    assert all(each["exp_avg"].device == WAVE for each in resumed[1].state.values())
    assert [step(*resumed, seed) for seed in (3, 4)] == [step(*ours, seed) for seed in (3, 4)]
    assert digits.fingerprint(resumed[0]) == digits.fingerprint(ours[0])
    assert not wave_gpu.torch.report().fallbacks


@pytest.mark.parametrize("is_compiled", [False, True], ids=["eager", "compiled"])
def test_a_step_moves_only_its_batch_and_its_loss(is_compiled, transfers):
    model = nn.Sequential(digits.cnn(), nn.Dropout(0.1)).to(WAVE)
    optimizer = torch.optim.AdamW(model.parameters(), foreach=True)
    model = torch.compile(model, backend="wave") if is_compiled else model
    for seed in range(2):
        step(model, optimizer, seed)
    transfers.clear()
    wave_gpu.torch.report(clear=True)
    step(model, optimizer, 2)
    assert transfers == [("up", 16 * 64), ("up", 16), ("down", 1)]
    assert not wave_gpu.torch.report().graphs


@pytest.mark.parametrize("layer", [nn.LSTM, nn.GRU])
def test_recurrent_layers(layer):
    theirs, x = layer(4, 5), torch.randn(3, 2, 4)
    ours = copy.deepcopy(theirs).to(WAVE)
    torch.testing.assert_close(ours(x.to(WAVE)), theirs(x), check_device=False)
    assert not wave_gpu.torch.report().fallbacks


def test_distilgpt2():
    from transformers import AutoModelForCausalLM, AutoTokenizer

    try:
        tokenizer = AutoTokenizer.from_pretrained("distilbert/distilgpt2")
        model = AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    except OSError as error:
        absent("distilgpt2", f"distilgpt2 cannot be downloaded: {error}")
    prompt = tokenizer("The quick brown fox", return_tensors="pt")
    settings = {"max_new_tokens": 3, "do_sample": False, "output_logits": True, "return_dict_in_generate": True}
    expected = model.generate(**prompt, **settings)
    got = model.to(WAVE).generate(**prompt.to(WAVE), **settings)
    assert got.sequences.device == WAVE and got.sequences.tolist() == expected.sequences.tolist()
    torch.testing.assert_close(got.logits, expected.logits, rtol=0, atol=1e-3, check_device=False)
    assert not wave_gpu.torch.report().fallbacks
