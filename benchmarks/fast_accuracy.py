"""The accuracy of `reproducible="fast"` on distilgpt2, beside eager `bf16`. It needs transformers.

Errors are relative to eager `f32` on the same weights. The text is the project's manual of the kernel language.
"""

import argparse
import copy
import statistics
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor
from torch.nn import functional

import wave_gpu.torch

MODEL = "distilbert/distilgpt2"
TEXT = Path(__file__).parents[1] / "docs" / "language.md"


def logits_and_loss(model: Any, tokens: Tensor) -> tuple[Tensor, Tensor]:
    logits = model(tokens[None, :-1], use_cache=False).logits[0].float()
    return logits, functional.cross_entropy(logits, tokens[1:])


in_fast_mode = torch.compile(logits_and_loss, backend=wave_gpu.torch.backend, options={"reproducible": "fast"})
CONTENDERS = {"bf16": logits_and_loss, "fast": in_fast_mode}


def outcome(run: Any, model: Any, tokens: Tensor) -> dict[str, Tensor]:
    logits, loss = run(model, tokens)
    gradients = torch.cat([each.flatten().float() for each in torch.autograd.grad(loss, list(model.parameters()))])
    return {"logits": logits.detach(), "log-probabilities": logits.detach().log_softmax(-1), "gradients": gradients}


def distance(found: Tensor, wanted: Tensor) -> float:
    return float(((found - wanted).square().sum() / wanted.square().sum()).sqrt())


def compare_errors(model: Any, passages: list[Tensor]) -> None:
    halves = copy.deepcopy(model).bfloat16()
    floats = copy.deepcopy(halves).float()
    errors: dict[str, list[list[float]]] = {}
    for tokens in passages:
        expected = outcome(logits_and_loss, floats, tokens)
        found = [outcome(run, halves, tokens) for run in CONTENDERS.values()]
        for name, wanted in expected.items():
            errors.setdefault(name, []).append([distance(each[name], wanted) for each in found])
    for name, pairs in errors.items():
        usual, own = map(statistics.mean, zip(*pairs, strict=True))
        ratios = " ".join(f"{b / a:.2f}" for a, b in pairs)
        print(
            f"{name:18} bf16 {usual:.4f}   fast {own:.4f}   ratio {own / usual:.2f}   by passage {ratios}", flush=True
        )


def fine_tune(run: Any, model: Any, passages: list[Tensor]) -> Iterator[float]:
    optimizer = torch.optim.AdamW(model.parameters(), lr=5e-5, fused=True)
    for tokens in passages:
        optimizer.zero_grad()
        with torch.autocast(tokens.device.type, torch.bfloat16):
            _, loss = run(model, tokens)
        loss.backward()
        optimizer.step()
        yield loss.item()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--passages", type=int, default=8, help="of 256 tokens, whose errors are measured")
    parser.add_argument("--steps", type=int, default=200, help="of fine-tuning")
    parser.add_argument("--tokens", type=int, default=32, help="in each step")
    options, device = parser.parse_args(), "cuda" if torch.cuda.is_available() else "cpu"
    model = transformers.AutoModelForCausalLM.from_pretrained(MODEL).to(device)
    text = torch.tensor(transformers.AutoTokenizer.from_pretrained(MODEL)(TEXT.read_text()).input_ids, device=device)
    compare_errors(model, list(text.split(257)[: options.passages]))
    passages = list(text.split(options.tokens + 1)[: options.steps])
    runs, pairs = (fine_tune(run, copy.deepcopy(model), passages) for run in CONTENDERS.values()), []
    for step, pair in enumerate(zip(*runs, strict=True), 1):
        pairs.append(pair)
        if step % 20 == 0 or step == len(passages):
            usual, own = map(statistics.mean, zip(*pairs, strict=True))
            apart = max(abs(a - b) for a, b in pairs)
            print(
                f"to step {step:3}: mean loss bf16 {usual:.4f}   fast {own:.4f}   at most {apart:.4f} apart", flush=True
            )
            pairs.clear()


if __name__ == "__main__":
    main()
