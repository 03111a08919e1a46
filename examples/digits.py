"""Trains an MLP and a small convolutional network on scikit-learn's handwritten digits, on any WAVE device.

The models and the loop are plain PyTorch. It needs torch, scikit-learn, matplotlib and tqdm.
"""

import argparse
import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from matplotlib.figure import Figure
from sklearn.datasets import load_digits
from torch import nn
from tqdm import tqdm

import wave_gpu as wg
import wave_gpu.torch

BATCH = 32
TEST_IMAGES = 360


class Examples(NamedTuple):
    images: torch.Tensor
    labels: torch.Tensor


def mlp() -> nn.Module:
    return nn.Sequential(nn.Flatten(), nn.Linear(64, 64), nn.GELU(), nn.LayerNorm(64), nn.Linear(64, 10))


def cnn() -> nn.Module:
    first = nn.Conv2d(1, 8, 3, padding=1, bias=False), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2)
    return nn.Sequential(*first, nn.Conv2d(8, 16, 3, padding=1), nn.ReLU(), nn.Flatten(), nn.Linear(256, 10))


MODELS = {"mlp": mlp, "cnn": cnn}


def digits(device: str) -> tuple[Examples, Examples]:
    """The images to train on, and those to test on."""
    data = load_digits()
    order = np.random.RandomState(0).permutation(len(data.target))
    images = torch.tensor(data.images[order, None] / 16, dtype=torch.float32, device=device)
    labels = torch.tensor(data.target[order], device=device)
    return Examples(images[TEST_IMAGES:], labels[TEST_IMAGES:]), Examples(images[:TEST_IMAGES], labels[:TEST_IMAGES])


def new_model(name: str, device: str) -> nn.Module:
    """NumPy's `RandomState` draws the starting weights, since its numbers never change between versions."""
    model, random = MODELS[name](), np.random.RandomState(1)
    with torch.no_grad():
        for layer in model.modules():
            if isinstance(layer, nn.Linear | nn.Conv2d):
                for each in layer.parameters():
                    each.copy_(torch.tensor(random.uniform(-1, 1, each.shape) / np.sqrt(layer.weight[0].numel())))
    return model.to(device)


def train(
    model: nn.Module, examples: Examples, steps: int, reproducible: bool, optimizer: str = "adam"
) -> Iterator[float]:
    """Yields the loss of each step."""

    @torch.compile(backend="wave", options={"reproducible": reproducible, "fallback": False}, dynamic=False)
    def loss_of(images: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        return nn.functional.cross_entropy(model(images), labels)

    if optimizer == "adam":
        descent = wave_gpu.torch.optim.Adam(model.parameters(), lr=0.005)
    else:
        descent = wave_gpu.torch.optim.SGD(model.parameters(), lr=0.03, momentum=0.9)
    random = np.random.RandomState(2)
    for _ in range(steps):
        batch = torch.tensor(random.choice(len(examples.labels), BATCH, replace=False))
        descent.zero_grad()
        loss = loss_of(examples.images[batch], examples.labels[batch])
        loss.backward()
        descent.step()
        yield loss.item()


def accuracy(model: nn.Module, examples: Examples) -> float:
    with torch.no_grad():
        scores = torch.compile(model.eval(), backend="wave", options={"fallback": False})(examples.images)
    return (scores.argmax(1) == examples.labels).float().mean().item()


def fingerprint(model: nn.Module) -> str:
    """The SHA-256 of the weights and the running statistics."""
    return hashlib.sha256(b"".join(each.cpu().numpy().tobytes() for each in model.state_dict().values())).hexdigest()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=list(MODELS), default=list(MODELS))
    parser.add_argument("--steps", type=int, default=400)
    parser.add_argument("--optimizer", choices=["adam", "sgd"], default="adam")
    parser.add_argument("--reproducible", action="store_true", help="end with the same weights on every device")
    parser.add_argument("--tensors", default="cpu", help="where PyTorch keeps the tensors: cpu, cuda or wave")
    parser.add_argument("--plot", type=Path, default=Path("loss.png"))
    parser.add_argument("--report", action="store_true", help="list the kernels")
    options = parser.parse_args()

    if options.tensors == "wave":
        wave_gpu.torch.device()
    training, testing = digits(options.tensors)
    axes = Figure().subplots(subplot_kw={"xlabel": "step", "ylabel": "loss", "yscale": "log"})
    print(f"On {wg.device().name}")
    for name in options.models:
        model = new_model(name, options.tensors)
        losses = train(model, training, options.steps, options.reproducible, options.optimizer)
        axes.plot(list(tqdm(losses, name, total=options.steps)), label=name)
        print(f"{name}: test accuracy {accuracy(model, testing):.1%}, weights {fingerprint(model)}")
    report = wave_gpu.torch.report()
    print(report if options.report else f"{len(report.kernels)} kernels, {len(report.fallbacks)} fallbacks")
    axes.legend()
    axes.figure.savefig(options.plot)
    print(f"Wrote {options.plot}")


if __name__ == "__main__":
    main()
