"""The reproducible modes, beside eager PyTorch in `bf16`. Cutting the operands is part of each time."""

import functools

import model_steps
import models
import torch
from measuring import Row
from torch.nn import functional

import wave_gpu.torch  # noqa: F401
from wave_gpu import ops
from wave_gpu.ops._building import Reproducible

from .attention import TOLERANCE, in_floats
from .operations import Work, check, random, row


def gemm(mode: Reproducible, m: int = 4096, n: int = 4096, k: int = 4096) -> Row:
    a, b = random(m, k, dtype=torch.bfloat16), random(k, n, dtype=torch.bfloat16)
    works: dict[str, Work] = {"WAVE": lambda: ops.matmul(a, b, reproducible=mode), "cuBLAS": lambda: a @ b}
    check(works, a.double() @ b.double(), TOLERANCE[torch.bfloat16])
    return row(f"GEMM bf16, {m} x {n} x {k}, reproducible={mode!r}", {**works}, operations=2 * m * n * k)


def attention(mode: Reproducible, shape: tuple[int, ...] = (4, 32, 2048, 128), group: int = 4) -> Row:
    batch, heads, tokens, features = shape
    q, k, v = (random(batch, heads // each, tokens, features, dtype=torch.bfloat16) for each in (1, group, group))
    works: dict[str, Work] = {
        "WAVE": lambda: ops.attention(q, k, v, causal=True, enable_gqa=True, reproducible=mode),
        "PyTorch": lambda: functional.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True),
    }
    check(works, in_floats(True, q, k, v), TOLERANCE[torch.bfloat16])
    title = f"causal attention bf16, {' x '.join(map(str, shape))}, reproducible={mode!r}"
    return row(title, {**works}, rounds=7, operations=2 * q.numel() * tokens)


def llama(mode: Reproducible) -> Row:
    step = model_steps.make("llama", model_steps.Scale("cuda", False, None))
    compiled = torch.compile(step.model, backend="wave", options={"reproducible": mode})
    models.check(step, compiled)
    own, eager = (1e3 * each for each in models.step_times(step, [compiled, step.model], "cuda", 3))
    return Row(f"Llama training step, reproducible={mode!r}", own, {"eager": eager})


MODES: dict[str, Reproducible] = {"true": True, "fast": "fast"}
ROWS = {
    **{
        f"same-bits-{work.__name__}-{name}": functools.partial(work, mode)
        for work in (gemm, attention, llama)
        for name, mode in MODES.items()
    },
    "same-bits-gemm-ragged": functools.partial(gemm, "fast", 3000, 3000, 3000),
    "same-bits-gemm-narrow": functools.partial(gemm, "fast", 8192, 768, 768),
    "same-bits-attention-64": functools.partial(attention, "fast", (16, 12, 1024, 64), 1),
}
