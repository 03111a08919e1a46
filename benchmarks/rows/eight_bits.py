"""Products of 8-bit elements beside PyTorch's, which call cuBLASLt."""

import functools

import torch
from measuring import Row

from wave_gpu import ops

from .operations import check, random, row

BLOCK = 128


def integers(m: int, n: int, k: int, is_weight: bool = True) -> Row:
    """A weight is stored as `nn.Linear` stores it, along K."""
    a, b = (torch.randint(-128, 128, (rows, k), dtype=torch.int8, device="cuda") for rows in (m, n))
    b = b.T if is_weight else b.T.contiguous()
    works = {"WAVE": lambda: ops.matmul(a, b), "_int_mm": lambda: torch._int_mm(a, b)}
    assert torch.equal(works["WAVE"](), works["_int_mm"]())
    return row(f"GEMM i8, {m} x {n} x {k}{'' if is_weight else ', row-major'}", works, operations=2 * m * n * k)


def floats(m: int, n: int, k: int, scales: str = "tensor") -> Row:
    a, b = random(m, k).to(torch.float8_e4m3fn), random(n, k).to(torch.float8_e4m3fn).T
    shapes = {"tensor": [(1, 1)] * 2, "row": [(1, m), (n, 1)], "block": [(k // BLOCK, m), (n // BLOCK, k // BLOCK)]}
    scale_a, scale_b = (torch.rand(shape, device="cuda").T + 0.5 for shape in shapes[scales])
    works = {
        "WAVE": lambda: ops.scaled_matmul(a, b, scale_a, scale_b, out_dtype=torch.bfloat16),
        "_scaled_mm": lambda: torch._scaled_mm(a, b, scale_a, scale_b, out_dtype=torch.bfloat16),
    }
    check(works, scaled(a, scale_a) @ scaled(b, scale_b), 5e-3)
    return row(f"GEMM f8, {m} x {n} x {k}, by {scales}", works, operations=2 * m * n * k)


def scaled(matrix: torch.Tensor, scale: torch.Tensor) -> torch.Tensor:
    for axis, (length, count) in enumerate(zip(matrix.shape, scale.shape, strict=True)):
        scale = scale.repeat_interleave(length // count, axis)
    return matrix.double() * scale


ROWS = {
    "i8-4096": functools.partial(integers, 4096, 4096, 4096),
    "i8-8192": functools.partial(integers, 8192, 8192, 8192),
    "i8-row-major": functools.partial(integers, 4096, 4096, 4096, False),
    "i8-odd": functools.partial(integers, 3001, 5000, 3000),
    "f8-4096": functools.partial(floats, 4096, 4096, 4096),
    "f8-8192": functools.partial(floats, 8192, 8192, 8192),
    "f8-rows": functools.partial(floats, 4096, 4096, 4096, "row"),
    "f8-odd": functools.partial(floats, 3001, 5008, 3024),
    "f8-blocks": functools.partial(floats, 4096, 4096, 4096, "block"),
}
