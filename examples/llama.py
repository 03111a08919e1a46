"""Trains a small Llama and samples from it, with the same bits on every device, and prints their digests.

The loop has activation checkpointing, dropout and gradient clipping. It also runs under `torchrun`.
"""

import argparse
import hashlib
import os
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

import wave_gpu as wg
import wave_gpu.torch
from wave_gpu.torch.distributed import reproducible_hook

Cache: TypeAlias = tuple[Tensor, Tensor]
VOCABULARY, WIDTH, HIDDEN, HEADS, KEY_HEADS = 96, 128, 160, 4, 2
FEATURES = WIDTH // HEADS
MODES = {"true": True, "fast": "fast"}


def drawn(generator: np.random.RandomState, rows: int, columns: int) -> nn.Parameter:
    """PyTorch's own initialisation differs between versions and processors."""
    return nn.Parameter(torch.from_numpy((generator.uniform(-1, 1, (rows, columns)) / columns**0.5).astype(np.float32)))


def project(x: Tensor, weight: Tensor) -> Tensor:
    """Autocast's rules differ between PyTorch's devices, so the model casts for itself."""
    return functional.linear(x, weight.to(x.dtype))


def normalised(x: Tensor, gain: Tensor) -> Tensor:
    wide = x.float()
    return (wide * torch.rsqrt((wide * wide).mean(-1, keepdim=True) + 1e-5) * gain).to(x.dtype)


def rotated(x: Tensor, angles: Tensor) -> Tensor:
    a, b = x.float().chunk(2, -1)
    return torch.cat([a * angles.cos() - b * angles.sin(), b * angles.cos() + a * angles.sin()], -1).to(x.dtype)


class Layer(nn.Module):  # type: ignore[misc]
    def __init__(self, generator: np.random.RandomState) -> None:
        super().__init__()
        self.gains = nn.Parameter(torch.ones(2, WIDTH))
        self.inward, self.outward = (
            drawn(generator, each * FEATURES, WIDTH) for each in (HEADS + 2 * KEY_HEADS, HEADS)
        )
        self.up, self.down = drawn(generator, 2 * HIDDEN, WIDTH), drawn(generator, WIDTH, HIDDEN)

    def forward(self, x: Tensor, cache: Cache | None) -> tuple[Tensor, Cache]:
        heads = project(normalised(x, self.gains[0]), self.inward).unflatten(-1, (-1, FEATURES)).transpose(1, 2)
        q, k, v = heads.split([HEADS, KEY_HEADS, KEY_HEADS], 1)
        start = 0 if cache is None else cache[0].shape[2]
        positions = torch.arange(start + x.shape[1], device=x.device)
        angles = positions[start:, None] * torch.exp(torch.arange(FEATURES // 2, device=x.device) * -0.5)
        q, k, seen = rotated(q, angles), rotated(k, angles), None
        if cache is not None:
            k, v, seen = torch.cat([cache[0], k], 2), torch.cat([cache[1], v], 2), positions[start:, None] >= positions
        dropout = 0.1 * self.training
        mixed = functional.scaled_dot_product_attention(q, k, v, seen, dropout, seen is None, enable_gqa=True)
        x = x + project(mixed.transpose(1, 2).flatten(2), self.outward)
        gate, value = project(normalised(x, self.gains[1]), self.up).chunk(2, -1)
        change = functional.dropout(project(functional.silu(gate) * value, self.down), dropout, self.training)
        return x + change, (k.contiguous(), v.contiguous())


class Llama(nn.Module):  # type: ignore[misc]
    def __init__(self, layers: int) -> None:
        super().__init__()
        generator = np.random.RandomState(0)
        self.table, self.gain = drawn(generator, VOCABULARY, WIDTH), nn.Parameter(torch.ones(WIDTH))
        self.layers = nn.ModuleList(Layer(generator) for _ in range(layers))

    def logits(self, tokens: Tensor, caches: list[Cache] | None = None) -> tuple[Tensor, list[Cache]]:
        x, grown = functional.embedding(tokens, self.table).bfloat16(), []
        for at, layer in enumerate(self.layers):
            x, cache = (
                checkpoint(layer, x, None, use_reentrant=False) if self.training else layer(x, caches and caches[at])
            )
            grown.append(cache)
        return project(normalised(x, self.gain), self.table).float(), grown

    def forward(self, tokens: Tensor) -> Tensor:
        return functional.cross_entropy(self.logits(tokens[:, :-1])[0].flatten(0, 1), tokens[:, 1:].flatten())


def sample(logits: Tensor, top_k: int = 20, top_p: float = 0.9) -> Tensor:
    best, tokens = logits.topk(top_k)
    chances = best.softmax(-1)
    return tokens.gather(-1, torch.multinomial(chances * (chances.cumsum(-1) - chances < top_p), 1))


def counting(generator: np.random.RandomState, rows: int, length: int) -> Tensor:
    """Sequences that each rise by a step of their own."""
    start, step = generator.randint(1, 6, (2, rows, 1))
    return torch.from_numpy((start * 17 + step * np.arange(length)) % VOCABULARY).long()


def train(model: Llama, steps: int, options: dict[str, Any]) -> float:
    wrapped, rank = model.train(), dist.get_rank() if dist.is_initialized() else 0
    if dist.is_initialized():
        wrapped = nn.parallel.DistributedDataParallel(model)
        wrapped.register_comm_hook(None, reproducible_hook)
    loss_of = torch.compile(wrapped, backend="wave", options=options)
    clip = torch.compile(nn.utils.clip_grad_norm_, backend="wave", options=options)
    optimizer, generator = wave_gpu.torch.optim.AdamW(model.parameters(), lr=0.003), np.random.RandomState(rank)
    torch.manual_seed(rank)
    for _ in range(steps):
        optimizer.zero_grad()
        loss = loss_of(counting(generator, 2, 73).to(model.table.device))
        loss.backward()
        clip(list(model.parameters()), 1.0)
        optimizer.step()
    return float(loss.detach())


@torch.no_grad()  # type: ignore[untyped-decorator]
def generate(model: Llama, count: int, options: dict[str, Any]) -> list[Tensor]:
    """The logits of each token."""

    @torch.compile(backend="wave", options=options)  # type: ignore[untyped-decorator]
    def step(tokens: Tensor, caches: list[Cache] | None) -> tuple[Tensor, Tensor, list[Cache]]:
        logits, grown = model.logits(tokens, caches)
        return logits[:, -1], sample(logits[:, -1]), grown

    model.eval()
    torch.manual_seed(0)
    tokens, caches, found = counting(np.random.RandomState(0), 2, 5).to(model.table.device), None, []
    for _ in range(count):
        logits, tokens, caches = step(tokens, caches)
        found.append(logits)
        for cache in (each for pair in caches for each in pair):
            torch._dynamo.mark_dynamic(cache, 2)
    return found


def digest(tensors: Iterable[Tensor]) -> str:
    return hashlib.sha256(b"".join(each.detach().cpu().numpy().tobytes() for each in tensors)).hexdigest()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--modes", nargs="+", choices=MODES, default=list(MODES))
    parser.add_argument("--steps", type=int, default=50)
    parser.add_argument("--tokens", type=int, default=100)
    parser.add_argument("--layers", type=int, default=2)
    parser.add_argument("--tensors", choices=["cpu", "cuda", "wave"], default="cpu")
    arguments = parser.parse_args()
    if arguments.steps < 1:
        parser.error("--steps must be at least 1")
    if "RANK" in os.environ:
        dist.init_process_group("gloo")
    print(wg.device())
    for mode in arguments.modes:
        model = Llama(arguments.layers).to(
            wave_gpu.torch.device() if arguments.tensors == "wave" else arguments.tensors
        )
        options = {"reproducible": MODES[mode]}
        loss = train(model, arguments.steps, options)
        print(f"{mode}: loss {loss:.4f}, weights {digest(model.parameters())}", flush=True)
        if arguments.tokens:
            print(f"{mode}: logits {digest(generate(model, arguments.tokens, options))}", flush=True)
    if dist.is_initialized():
        dist.destroy_process_group()


if __name__ == "__main__":
    main()
