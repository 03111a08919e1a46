"""What both builds are asked to run: the examples, and the benchmark's rows at their sizes.

Only the public API is used, so that any commit can run them. `find` imports the examples and PyTorch on demand.
"""

import importlib
import importlib.util
import pkgutil
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import wave_gpu as wg
import wave_gpu.lang as wl
from wave_gpu import ops

Shape = tuple[int, ...]
Workloads = Iterator[tuple[str, Callable[[], object]]]

ELEMENTS = 2**27
FLOATS = "f16", "bf16", "f32"
EXAMPLES = "blur histogram mandelbrot matmul nbody option_pricing radix_sort reduction sparse_matvec tiled_attention"
find = pkgutil.resolve_name


def array(shape: Shape, dtype: str = "f32") -> Any:
    return wg.empty(shape, getattr(wg, dtype))


def tensor(shape: Shape, dtype: str) -> Any:
    torch = importlib.import_module("torch")
    types = {"f16": torch.float16, "bf16": torch.bfloat16, "f32": torch.float32}
    return torch.empty(shape, dtype=types[dtype], requires_grad=True)


def differentiate(result: Any, inputs: list[Any]) -> None:
    find("torch.autograd:grad")(result, inputs, result.new_empty(result.shape))


def examples() -> Workloads:
    def run(name: str) -> None:
        find(f"{name}:main")()

    for name in [*EXAMPLES.split(), "vector_add"]:
        yield f"example {name}", partial(run, name)
    # Its `main` needs Matplotlib.
    yield "example heat_equation", lambda: find("heat_equation:diffuse")(np.zeros((128, 128), np.float32), 1)


@wg.kernel
def add(a: Any, b: Any, out: Any) -> None:
    i = wg.thread_id()
    out[i] = a[i] + b[i]


def thread_level() -> Workloads:
    def launch(name: str, workgroup: Shape, size: Shape, arrays: list[Any], *scalars: float) -> None:
        checked = find(name)
        for kernel in checked, wg.kernel(threads=workgroup, bounds_check=False)(checked.__wrapped__):
            kernel(*(array(*each) for each in arrays), *scalars, size=size)

    def adding(dtype: str, starts: Shape) -> None:
        add(*(array((ELEMENTS + start,), dtype)[start:] for start in starts))

    row, square, image, bodies, strided = (ELEMENTS,), (4096, 4096), (8192, 8192), 2**17, (1024 * 256,)
    launches: dict[str, tuple[Any, ...]] = {
        "vector_add:vector_add": ((256,), row, [[row]] * 3, ELEMENTS),
        "workloads:scale": ((256,), row, [[row]] * 2),
        "reduction:block_sums": ((256,), strided, [[row], [(1024,)]]),
        "histogram:count_bytes": ((256,), strided, [[(2 * ELEMENTS,), "u8"], [(256,), "u32"]]),
        "matmul:tiled_product": ((16, 16), square, [[square]] * 3),
        "blur:gaussian": ((32, 8), image, [[image]] * 2),
        "nbody:attract": ((256,), (bodies,), [[(bodies, 4)], [(bodies, 3)]]),
        "mandelbrot:escape_times": ((16, 16), image, [[image, "i32"]], 0.1, 0.1, 256),
    }
    for name, arguments in launches.items():
        yield f"threads {name.partition(':')[2]}", partial(launch, name, *arguments)
    for dtype in "f32", "f16", "u8":
        yield f"threads add {dtype}", partial(adding, dtype, (0, 0, 0))
        yield f"threads add {dtype} misaligned", partial(adding, dtype, (1, 2, 3))


def tiles() -> Workloads:
    def attention() -> None:
        shape = 64, 4096, 64
        find("tiled_attention:causal_attention")(*(array(shape, dtype) for dtype in ("f16", "f16", "f16", "f32")))

    yield "tiles gemm", lambda: wl.wave(find("tile_compile:gemm"))(*[array((4096, 4096), "f16") for _ in "abc"])
    yield "tiles attention", attention


def operation_calls() -> Iterator[tuple[str, Callable[..., Any], list[Shape], tuple[str, ...]]]:
    """A title, a function, the shapes of its arguments and their types."""

    def layer_norm(x: Any, weight: Any, bias: Any) -> Any:
        return ops.layer_norm(x, None, weight, bias)

    def in_order(name: str, x: Any, **settings: int) -> Any:
        """An earlier commit may lack the operation, and must still run the others."""
        return getattr(ops, name)(x, **settings).values

    rows, heads, half, single = (ELEMENTS // 4096, 4096), (4, 16, 4096), ("f16",), ("f32",)
    yield "sum", ops.sum, [(ELEMENTS,)], FLOATS
    yield "sum of rows", partial(ops.sum, dim=1), [rows], single
    yield "sum of columns", partial(ops.sum, dim=0), [rows], single
    yield "cumsum", ops.cumsum, [(ELEMENTS,)], single
    yield "cumsum of rows", ops.cumsum, [rows], single
    yield "softmax 4096", ops.softmax, [rows], FLOATS
    for length in 1000, 50257:
        yield f"softmax {length}", ops.softmax, [(ELEMENTS // length, length)], single
    yield "layer_norm", layer_norm, [rows, (4096,), (4096,)], FLOATS
    yield "rms_norm", lambda x, weight: ops.rms_norm(x, None, weight), [rows, (4096,)], ("bf16", "f32")
    yield "sort", partial(in_order, "sort"), [(2**24,)], single
    yield "sort of a vocabulary", partial(in_order, "sort"), [(1, 128256)], single
    yield "topk of vocabularies", partial(in_order, "topk", k=50), [(64, 128256)], single
    yield "transpose", ops.transpose, [rows], single
    yield "matmul 4096x4096x4096", ops.matmul, [(4096, 4096)] * 2, FLOATS
    for m, n, k in (8192, 8192, 8192), (1024, 1024, 1024), (1792, 2895, 2048), (16, 4096, 4096), (64, 64, 65536):
        yield f"matmul {m}x{n}x{k}", ops.matmul, [(m, k), (k, n)], half
    yield "matmul reproducible", partial(ops.matmul, reproducible=True), [(1024, 1024)] * 2, half
    yield "linear gelu", partial(ops.linear, activation="gelu"), [(4096, 4096), (4096, 4096), (4096,)], half
    yield "attention 128", ops.attention, [(*heads, 128)] * 3, half
    yield "attention 64 causal", partial(ops.attention, causal=True), [(*heads, 64)] * 3, ("f16", "bf16")


def operations() -> Workloads:
    def forward(function: Callable[..., Any], shapes: list[Shape], dtype: str) -> None:
        function(*(array(shape, dtype) for shape in shapes))

    for title, function, shapes, types in operation_calls():
        for dtype in types:
            yield f"ops {title} {dtype}", partial(forward, function, shapes, dtype)


def gradients() -> Workloads:
    def both_ways(function: Callable[..., Any], shapes: list[Shape], dtype: str) -> None:
        inputs = [tensor(shape, dtype) for shape in shapes]
        differentiate(function(*inputs), inputs)

    for title, function, shapes, types in operation_calls():
        for dtype in types:
            yield f"gradient {title} {dtype}", partial(both_ways, function, shapes, dtype)


def graphs() -> Workloads:
    def compiled(function: Callable[..., Any]) -> Any:
        find("torch.compiler:reset")()
        return find("torch:compile")(function, backend=find("wave_gpu.torch:backend"), fullgraph=True)

    def chain(dtype: str) -> None:
        shapes = (32768, 4096), (4096,), (32768, 4096), (4096,), (4096,)
        compiled(find("gpt2_block:chain"))(*(tensor(shape, dtype).detach() for shape in shapes))

    def training_step() -> None:
        gpt2 = importlib.import_module("gpt2_block")
        block, x = gpt2.Block().bfloat16(), tensor((gpt2.BATCH, gpt2.LENGTH, gpt2.WIDTH), "bf16")
        differentiate(compiled(block)(x), [x, *block.parameters()])

    def convolutions(layout: str) -> None:
        torch = importlib.import_module("torch")
        # Channels, filters, taps, stride, padding, dilation and groups.
        layers = (3, 64, 7, 2, 3), (64, 64, 3, 1, 1), (64, 128, 3, 2, 1), (128, 128, 7, 1, 3, 1, 128), (128, 256, 1)
        network = torch.nn.Sequential(*(torch.nn.Conv2d(*each) for each in layers)).bfloat16()
        x = tensor((32, 3, 112, 112), "bf16").detach().contiguous(memory_format=getattr(torch, layout))
        differentiate(compiled(network.to(memory_format=getattr(torch, layout)))(x), [*network.parameters()])

    for dtype in "f32", "bf16":
        yield f"compile chain {dtype}", partial(chain, dtype)
    yield "compile gpt2 step", training_step
    for layout in "channels_last", "contiguous_format":
        yield f"compile convolutions {layout}", partial(convolutions, layout)


def workloads() -> Workloads:
    with_pytorch = [gradients, graphs] if importlib.util.find_spec("torch") else []
    for family in examples, thread_level, tiles, operations, *with_pytorch:
        yield from family()
