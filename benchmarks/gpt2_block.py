"""The PyTorch programs that `rows/pytorch.py` times.

As a script, it prints the seconds that a backend of `torch.compile` takes to give the first training step.
"""

import sys
import time

import torch
import torch.nn.functional as F
from torch import nn

BATCH, LENGTH, WIDTH, HEADS = 32, 1024, 768, 12


def chain(
    x: torch.Tensor, bias: torch.Tensor, residual: torch.Tensor, gain: torch.Tensor, shift: torch.Tensor
) -> torch.Tensor:
    return F.layer_norm(F.gelu(x + bias) + residual, x.shape[-1:], gain, shift)


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm_attention, self.norm_mlp = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.qkv, self.mix = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.up, self.down = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        parts = self.qkv(self.norm_attention(x)).split(WIDTH, dim=-1)
        q, k, v = (each.unflatten(-1, (HEADS, -1)).transpose(1, 2) for each in parts)
        x = x + self.mix(F.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2))
        return x + self.down(F.gelu(self.up(self.norm_mlp(x)), approximate="tanh"))


class Training:
    """A block, and one batch to train it on. Every instance starts the same."""

    def __init__(self, backend: str | None, dtype: torch.dtype = torch.bfloat16) -> None:
        torch.manual_seed(0)
        self.block = Block().to("cuda", torch.bfloat16).to(dtype)
        self.x, self.gradient = (torch.randn(BATCH, LENGTH, WIDTH, device="cuda").bfloat16().to(dtype) for _ in "xg")
        self.x.requires_grad_()
        self.forward = self.block if backend is None else torch.compile(self.block, backend=backend, fullgraph=True)
        self.optimizer = torch.optim.SGD(self.block.parameters(), lr=1e-6)

    def step(self) -> list[torch.Tensor]:
        """Forward, backward and the update. Gives the output and every gradient."""
        self.optimizer.zero_grad()
        self.x.grad = None
        y = self.forward(self.x)
        y.backward(self.gradient)
        self.optimizer.step()
        return [y, self.x.grad, *(each.grad for each in self.block.parameters())]


if __name__ == "__main__":
    Training(None).step()
    torch.cuda.synchronize()
    start = time.perf_counter()
    if sys.argv[1] == "wave":
        import wave_gpu.torch  # noqa: F401
    Training(sys.argv[1]).step()
    torch.cuda.synchronize()
    print(time.perf_counter() - start)
