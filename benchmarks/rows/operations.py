"""`wave_gpu.ops` beside PyTorch, which calls cuBLAS, and beside Triton."""

import functools
from collections.abc import Callable

import torch
from measuring import SETTINGS, Launch, Row, kernel_times
from torch.nn import functional

import wave_gpu as wg
from wave_gpu import ops

Work = Callable[[], torch.Tensor]
ELEMENTS = 2**27
TOLERANCE = {torch.float16: 2e-3, torch.float32: 2e-5}


def random(*shape: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    return torch.randn(shape, dtype=dtype, device="cuda")


def in_triton(name: str, *arguments: object) -> dict[str, Work]:
    if SETTINGS.skips_slow_peers:
        return {}
    import triton_peers

    return {"Triton": functools.partial(getattr(triton_peers, name), *arguments)}


def check(works: dict[str, Work], expected: torch.Tensor, tolerance: float | None = None) -> None:
    """The error is measured against the largest element, since a sum may cancel."""
    for name, work in works.items():
        found = work()
        error = (found - expected).abs().max() / expected.abs().max()
        assert error <= (TOLERANCE[found.dtype] if tolerance is None else tolerance), f"{name} is off by {error}"
        # The allocator hands this memory to the next, which must not pass on what it finds there.
        found.fill_(torch.nan)


def row(title: str, launches: dict[str, Launch], rounds: int = 21, calls: int = 1, **amount: int) -> Row:
    times = {name: time / calls for name, time in kernel_times(launches, rounds).items()}
    return Row(title, times.pop("WAVE"), times, **amount)


def products(a: torch.Tensor, b: torch.Tensor) -> dict[str, Work]:
    works = {"WAVE": lambda: ops.matmul(a, b), "cuBLAS": lambda: a @ b}
    return works | (in_triton("matmul", a, b) if a.dtype == torch.float16 else {})


def gemm(m: int, n: int, k: int, dtype: torch.dtype = torch.float16) -> Row:
    a, b = random(m, k, dtype=dtype), random(k, n, dtype=dtype)
    check(works := products(a, b), a.double() @ b.double())
    return row(f"GEMM {'f16' if dtype.itemsize == 2 else 'f32'}, {m} x {n} x {k}", works, operations=2 * m * n * k)


def short_gemm(m: int, n: int, k: int) -> Row:
    """Python cannot launch these as fast as they run, so each is a CUDA graph, over more operands than fit in cache."""
    count = 2**28 // (2 * k * (m + n)) + 1
    pairs = [(random(m, k, dtype=torch.float16), random(k, n, dtype=torch.float16)) for _ in range(count)]
    works = [products(*pair) for pair in pairs]
    check(works[0], pairs[0][0].double() @ pairs[0][1].double())
    graphs = {name: torch.cuda.CUDAGraph() for name in works[0]}
    with torch.cuda.stream(torch.cuda.Stream()):
        for name, graph in graphs.items():
            works[0][name]()
            graph.capture_begin()
            for each in works:
                each[name]()
            graph.capture_end()
    torch.cuda.synchronize()
    replays = {name: graph.replay for name, graph in graphs.items()}
    return row(f"GEMM f16, {m} x {n} x {k}", replays, calls=count, operations=2 * m * n * k)


def dense_layer(size: int = 4096) -> Row:
    x, weight, bias = (random(*shape, dtype=torch.float16) for shape in [(size, size), (size, size), (size,)])
    weight /= size**0.5
    works = {
        "WAVE": lambda: ops.linear(x, weight, bias, "gelu"),
        "PyTorch": lambda: functional.gelu(functional.linear(x, weight, bias)),
    }
    check(works, functional.gelu(functional.linear(x.double(), weight.double(), bias.double())))
    return row(f"GEMM + bias + GELU f16, {size}^3", works, operations=2 * size**3)


def softmax(length: int) -> Row:
    x = random(ELEMENTS // length, length)
    works = {"WAVE": lambda: ops.softmax(x), "PyTorch": lambda: x.softmax(-1)} | in_triton("softmax", x)
    check(works, x.double().softmax(-1))
    return row(f"softmax, {len(x)} x {length}", works, moved_bytes=2 * x.nbytes)


def layer_norm(length: int = 4096) -> Row:
    x, weight, bias = random(ELEMENTS // length, length), random(length), random(length)
    works = {
        "WAVE": lambda: ops.layer_norm(x, (length,), weight, bias),
        "PyTorch": lambda: functional.layer_norm(x, (length,), weight, bias),
    }
    check(works, functional.layer_norm(x.double(), (length,), weight.double(), bias.double()))
    return row(f"layer norm, {len(x)} x {length}", works, moved_bytes=2 * x.nbytes)


def total() -> Row:
    x = torch.rand(ELEMENTS, device="cuda")
    check(works := {"WAVE": lambda: ops.sum(x), "PyTorch": x.sum}, x.double().sum(), 1e-6)
    return row("sum, 2^27", works, moved_bytes=x.nbytes)


def dot() -> Row:
    x, y = torch.rand(2, ELEMENTS // 2, device="cuda")
    check(works := {"WAVE": lambda: ops.dot(x, y), "PyTorch": lambda: x @ y}, x.double() @ y.double(), 1e-5)
    return row("dot product, 2^26", works, moved_bytes=2 * x.nbytes)


def extreme(name: str) -> Row:
    x = random(ELEMENTS)
    works = {"WAVE": lambda: getattr(ops, name)(x), "PyTorch": getattr(x, name)}
    check({"WAVE": lambda: works["WAVE"]().double()}, works["PyTorch"]().double(), 0)
    return row(f"{name}, 2^27", works, moved_bytes=x.nbytes)


def addition(*shape: int) -> Row:
    x, y = random(ELEMENTS // 4096, 4096), random(*shape)
    a, b = wg.asarray(x), wg.asarray(y)
    check({"WAVE": lambda: torch.from_dlpack(a + b)}, x + y, 0)
    works = {"WAVE": lambda: a + b, "PyTorch": lambda: x + y}
    return row(f"a + b, {tuple(x.shape)} and {shape}", works, moved_bytes=2 * x.nbytes + y.nbytes)


def cumsum() -> Row:
    # Small whole numbers add exactly in any order.
    x = torch.randint(-3, 4, (ELEMENTS,), device="cuda").float()
    check(works := {"WAVE": lambda: ops.cumsum(x), "PyTorch": lambda: x.cumsum(0)}, x.double().cumsum(0), 0)
    return row("cumulative sum, 2^27", works, moved_bytes=2 * x.nbytes)


def transpose(length: int = 4096) -> Row:
    x = random(ELEMENTS // length, length)
    check(works := {"WAVE": lambda: ops.transpose(x), "PyTorch": x.T.contiguous}, x.T, 0)
    return row(f"transpose, {len(x)} x {length}", works | {"copy": x.clone}, moved_bytes=2 * x.nbytes)


ROWS = {
    "sum": total,
    "dot": dot,
    "max": functools.partial(extreme, "max"),
    "argmax": functools.partial(extreme, "argmax"),
    "add": functools.partial(addition, ELEMENTS // 4096, 4096),
    "add-row": functools.partial(addition, 4096),
    "add-column": functools.partial(addition, ELEMENTS // 4096, 1),
    "cumsum": cumsum,
    "softmax": functools.partial(softmax, 4096),
    "softmax-1000": functools.partial(softmax, 1000),
    "softmax-50257": functools.partial(softmax, 50257),
    "layer-norm": layer_norm,
    "transpose": transpose,
    "gemm-f32": functools.partial(gemm, 4096, 4096, 4096, torch.float32),
    "gemm-4096": functools.partial(gemm, 4096, 4096, 4096),
    "gemm-8192": functools.partial(gemm, 8192, 8192, 8192),
    "gemm-1024": functools.partial(short_gemm, 1024, 1024, 1024),
    "gemm-odd": functools.partial(short_gemm, 1792, 2895, 2048),
    "gemm-thin": functools.partial(short_gemm, 16, 4096, 4096),
    "gemm-gelu": dense_layer,
}
