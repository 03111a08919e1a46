"""`ops.attention` and its gradient, beside the FlashAttention-2 and cuDNN kernels of PyTorch."""

import contextlib
import functools
from collections.abc import Callable, Sequence

import torch
from measuring import SETTINGS, Row
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from wave_gpu import ops

from .operations import check, random, row

Attend = Callable[..., torch.Tensor]
TOLERANCE = {torch.float16: 2e-3, torch.bfloat16: 1.6e-2}
DROPOUT = 0.1


def theirs(backend: SDPBackend, causal: bool, *inputs: torch.Tensor, dropout: float = 0) -> torch.Tensor:
    with sdpa_kernel(backend):
        return functional.scaled_dot_product_attention(*inputs, None, dropout, causal, enable_gqa=True)


def contenders(causal: bool, inputs: Sequence[torch.Tensor]) -> dict[str, Attend]:
    found: dict[str, Attend] = {
        "WAVE": functools.partial(ops.attention, causal=causal, enable_gqa=True, seed=1),
        "FlashAttention-2": functools.partial(theirs, SDPBackend.FLASH_ATTENTION, causal),
    }
    if not SETTINGS.skips_slow_peers:
        # It has no kernel for some shapes.
        with contextlib.suppress(RuntimeError):
            theirs(SDPBackend.CUDNN_ATTENTION, causal, *inputs)
            found["cuDNN"] = functools.partial(theirs, SDPBackend.CUDNN_ATTENTION, causal)
    return found


def in_floats(causal: bool, *inputs: torch.Tensor) -> torch.Tensor:
    sequences = zip(*(each.float() for each in inputs), strict=True)
    return torch.stack([theirs(SDPBackend.MATH, causal, *each) for each in sequences])


def gradients(result: torch.Tensor, inputs: Sequence[torch.Tensor], slopes: torch.Tensor) -> Sequence[torch.Tensor]:
    return torch.autograd.grad(result, inputs, slopes.to(result.dtype), retain_graph=True)


def attention(
    shape: tuple[int, int, int, int],
    causal: bool = False,
    group: int = 1,
    keys: int = 0,
    dtype: torch.dtype = torch.bfloat16,
    is_backward: bool = False,
    dropout: float = 0,
) -> Row:
    """`shape` is that of the queries. Results are checked without dropout, whose masks differ between libraries."""
    batch, heads, queries, features = shape
    of_keys = batch, heads // group, keys or queries, features
    inputs = [random(*each, dtype=dtype).requires_grad_(is_backward) for each in (shape, of_keys, of_keys)]
    functions, expected = contenders(causal, inputs), in_floats(causal, *inputs)
    works = {name: functools.partial(each, *inputs, dropout=dropout) for name, each in functions.items()}
    if is_backward:
        slopes = random(*shape, dtype=dtype)
        found = {name: gradients(each(*inputs), inputs, slopes) for name, each in functions.items()}
        for at, wanted in enumerate(gradients(expected, inputs, slopes)):
            check({name: each[at].clone for name, each in found.items()}, wanted.float(), TOLERANCE[dtype])
        launches = {name: functools.partial(gradients, work(), inputs, slopes) for name, work in works.items()}
    else:
        check({name: functools.partial(each, *inputs) for name, each in functions.items()}, expected, TOLERANCE[dtype])
    kind = f"{'causal ' * causal}{'grouped ' * (group > 1)}attention{' gradient' * is_backward}"
    title = f"{kind} {'f16' if dtype == torch.float16 else 'bf16'}, {' x '.join(map(str, shape))}"
    title += f", {keys} keys" * bool(keys) + ", dropout" * bool(dropout)
    operations = (10 if is_backward else 4) * batch * heads * queries * of_keys[2] * features // (1 + causal)
    amount = {"moved_bytes": 2 * inputs[1].nbytes} if queries == 1 else {"operations": operations}
    return row(title, {**(launches if is_backward else works)}, **amount)


ROWS = {
    "attention-plain": functools.partial(attention, (4, 16, 4096, 128), dtype=torch.float16),
    "attention-causal": functools.partial(attention, (4, 16, 4096, 64), causal=True, dtype=torch.float16),
    "attention-grouped": functools.partial(attention, (4, 32, 2048, 128), causal=True, group=4),
    "attention-197": functools.partial(attention, (256, 12, 197, 64)),
    "attention-96": functools.partial(attention, (4, 32, 2048, 96), causal=True),
    "attention-256": functools.partial(attention, (4, 16, 2048, 256), causal=True),
    "attention-dropout": functools.partial(attention, (32, 12, 512, 64), dropout=DROPOUT),
    "attention-decoding": functools.partial(attention, (4, 32, 1, 128), group=4, keys=32768),
    "attention-backward": functools.partial(attention, (4, 16, 2048, 128), is_backward=True),
    "attention-backward-grouped": functools.partial(attention, (4, 32, 2048, 128), True, 4, is_backward=True),
    "attention-backward-dropout": functools.partial(attention, (64, 12, 512, 64), is_backward=True, dropout=DROPOUT),
}
