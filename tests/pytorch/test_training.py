"""Whole models: the digits example, the same weights on every device, GPT-2, and two processes."""

import functools
import re
import socket
import sys
from pathlib import Path

import digits
import pytest
import torch
import torch.nn.functional as F
from conftest import absent
from eager import agrees, home
from PIL import Image

import wave_gpu as wg
import wave_gpu.torch

sys.path.append(str(Path(__file__).parents[1] / "backends"))
import lavapipe
import stand_ins

pytestmark = pytest.mark.usefixtures("fresh_compiler")

RUNS = [("mlp", "sgd"), ("cnn", "adam")]


def test_the_digits_example(device, python, tmp_path):
    done = python(None, digits.__file__, "--tensors", home())
    accuracies = dict(re.findall(r"(\w+): test accuracy ([\d.]+)%", done.stdout))
    assert list(accuracies) == ["mlp", "cnn"]
    assert all(float(each) >= 95 for each in accuracies.values()), accuracies
    assert " 0 fallbacks" in done.stdout
    assert "400/400" in done.stderr
    assert len(Image.open(tmp_path / "loss.png").getcolors(1 << 16)) > 10


@pytest.mark.parametrize("name", digits.MODELS)
def test_the_gradients_of_the_digits_models(device, name):
    class Loss(torch.nn.Sequential):
        def forward(self, images, labels):
            return F.cross_entropy(self[0](images), labels)

    images, labels = digits.digits("cpu")[0]
    agrees(Loss(digits.new_model(name, "cpu")), images[:32], labels[:32], tolerance=1e-5)


def weights_after_100_steps(name, optimizer, tensors="cpu"):
    torch.compiler.reset()
    model = digits.new_model(name, tensors)
    losses = list(digits.train(model, digits.digits(tensors)[0], 100, True, optimizer))
    assert losses[-1] < losses[0] / 4
    return digits.fingerprint(model)


@functools.cache
def on_the_emulator(name, optimizer, width=32):
    with wg.device("emulator", wave_width=width):
        return weights_after_100_steps(name, optimizer)


@pytest.mark.parametrize("run", RUNS, ids="-".join)
def test_every_wave_width_gives_the_same_weights(run):
    assert on_the_emulator(*run, 8) == on_the_emulator(*run) == on_the_emulator(*run, 64)


@pytest.mark.parametrize("tensors", ["cpu", "cuda"])
@pytest.mark.parametrize("run", RUNS, ids="-".join)
def test_an_nvidia_gpu_gives_the_same_weights(cuda, run, tensors):
    assert weights_after_100_steps(*run, tensors) == on_the_emulator(*run)


@pytest.mark.parametrize(("backend", "run"), [("sycl-16", RUNS[0]), ("vulkan", RUNS[1])], ids=["sycl", "vulkan"])
def test_other_backends_give_the_same_weights(python, backend, run):
    if backend == "vulkan" and not lavapipe.DRIVER.exists():
        absent("lavapipe", "lavapipe is not installed: run .ci/toolchains")
    try:
        environment = lavapipe.ENVIRONMENT if backend == "vulkan" else stand_ins.environment(backend)
    except stand_ins.AbsentError as error:
        absent("cfamily", str(error))
    arguments = "--reproducible", "--steps=100", "--models", run[0], "--optimizer", run[1]
    assert f"weights {on_the_emulator(*run)}" in python(None, digits.__file__, *arguments, env=environment).stdout


def test_distilgpt2(device):
    from transformers import AutoModelForCausalLM, AutoTokenizer

    try:
        tokenizer = AutoTokenizer.from_pretrained("distilbert/distilgpt2")
        model = AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2").to(home())
    except OSError as error:
        absent("distilgpt2", f"distilgpt2 cannot be downloaded: {error}")
    prompt = tokenizer("The quick brown fox", return_tensors="pt").to(home())
    settings = {"max_new_tokens": 4, "do_sample": False, "output_logits": True, "return_dict_in_generate": True}
    with torch.no_grad():
        expected = model(**prompt).logits, model.generate(**prompt, **settings)
        model.forward = torch.compile(model.forward, backend="wave", fullgraph=True, options={"fallback": False})
        got = model(**prompt).logits, model.generate(**prompt, **settings)
    torch.testing.assert_close((got[0], got[1].logits), (expected[0], expected[1].logits), rtol=0, atol=1e-3)
    assert torch.equal(got[1].sequences, expected[1].sequences)
    assert len(wave_gpu.torch.report().graphs) > 1


def test_two_processes_train_as_one_does(python, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    script = Path(__file__).with_name("distributed_worker.py")
    launcher = "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"
    python(None, *launcher, script, env={"GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0"})
    import distributed_worker

    start, model = distributed_worker.new_model(), distributed_worker.new_model()
    distributed_worker.train(model, slice(None))
    first, second = (torch.load(tmp_path / f"weights{rank}.pt") for rank in range(2))
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    torch.testing.assert_close(first, model.state_dict())
    assert not any(map(torch.allclose, first.values(), start.state_dict().values()))
