"""Checks, then times, `ops.matmul` and `ops.attention` beside PyTorch's defaults, on seeded random shapes.

Needs PyTorch and an NVIDIA GPU. A ratio is PyTorch's time over WAVE's. Calls are replayed from a CUDA graph, so the
times are the device's and leave out the host's.
"""

import argparse
import itertools
import math
import random
import statistics
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from wave_gpu import ops

CALLS = 4
"""In one graph."""
TOLERANCE = {torch.float16: 2e-3, torch.bfloat16: 1e-2, torch.float32: 2e-5}


@dataclass(frozen=True)
class Case:
    kind: str
    title: str
    dtype: torch.dtype
    shapes: list[tuple[int, ...]]
    transposed: list[bool]
    own: Callable[..., Tensor]
    peer: Callable[..., Tensor]

    def __str__(self) -> str:
        return f"{self.kind} {str(self.dtype).removeprefix('torch.')} {self.title}"

    def operands(self, device: str) -> list[Tensor]:
        made = [torch.randn(shape, dtype=self.dtype, device=device) for shape in self.shapes]
        return [each.mT.contiguous().mT if flag else each for each, flag in zip(made, self.transposed, strict=True)]


def length(draw: random.Random, least: int, most: int, multiples: tuple[int, ...] = (1, 8, 8, 64, 64, 128)) -> int:
    """Uniform in its logarithm, and then rounded up as models' sizes often are."""
    multiple = draw.choice(multiples)
    return math.ceil(least * (most / least) ** draw.random() / multiple) * multiple


def product(draw: random.Random, shrink: int) -> Case:
    batch = (draw.randint(2, max(2, 256 // shrink)),) if draw.random() < 0.25 else ()
    most = (1024 if batch else 8192) // shrink
    m, n, k = (length(draw, least, most) for least in (16, max(16, most // 32), max(16, most // 32)))
    transposed = [draw.random() < 0.25, draw.random() < 0.5]
    dtype = draw.choice([torch.bfloat16] * 5 + [torch.float16] * 4 + [torch.float32])
    title = f"{' x '.join(map(str, (*batch, m, n, k)))} {''.join('NT'[each] for each in transposed)}"
    return Case("product", title, dtype, [(*batch, m, k), (*batch, k, n)], transposed, ops.matmul, torch.matmul)


def attention(draw: random.Random, shrink: int) -> Case:
    head, heads = draw.choice([32, 64, 64, 64, 80, 96, 128, 128, 128, 256]), draw.choice([8, 12, 16, 32])
    heads = max(4, heads // shrink)
    groups, form = heads // draw.choice([1, 1, 4]), draw.choice(["self", "causal", "causal", "cross", "decoding"])
    keys = length(draw, max(8, 64 // shrink), (32768 if form == "decoding" else 4096) // shrink, (1, 1, 64))
    queries = {"decoding": 1, "cross": length(draw, 16, 4096 // shrink, (1, 64))}.get(form, keys)
    batch = draw.randint(1, max(1, min(64, 16384 // max(keys, queries)) // shrink))
    shapes: list[tuple[int, ...]] = [(batch, heads, queries, head), *[(batch, groups, keys, head)] * 2]
    title = f"{form}, {batch} x {heads}/{groups} heads of {head}, {queries} on {keys}"
    own = partial(ops.attention, causal=form == "causal", enable_gqa=groups != heads)
    peer = partial(scaled_dot_product_attention, is_causal=form == "causal", enable_gqa=groups != heads)
    return Case("attention", title, draw.choice([torch.bfloat16, torch.float16]), shapes, [False] * 3, own, peer)


def check(case: Case, operands: list[Tensor]) -> None:
    wider = torch.float64 if case.dtype == torch.float32 else torch.float32
    found, expected = case.own(*operands), case.peer(*(each.to(wider) for each in operands))
    error = ((found - expected).abs().max() / expected.abs().max()).item()
    if not error <= TOLERANCE[case.dtype]:
        raise ValueError(f"it is off by {error:.3g} of the largest element")


def microseconds(functions: list[Callable[..., Tensor]], operands: list[Tensor], rounds: int = 7) -> list[float]:
    """Medians. The functions take turns."""
    graphs = [torch.cuda.CUDAGraph() for _ in functions]
    for function, graph in zip(functions, graphs, strict=True):
        function(*operands)
        graph.capture_begin()
        try:
            for _ in range(CALLS):
                function(*operands)
        finally:
            graph.capture_end()
        graph.replay()
    events: list[Any] = [torch.cuda.Event(enable_timing=True) for _ in range(rounds * len(graphs) + 1)]
    events[0].record()
    for graph, event in zip(graphs * rounds, events[1:], strict=True):
        graph.replay()
        event.record()
    events[-1].synchronize()
    times = [start.elapsed_time(end) * 1e3 / CALLS for start, end in itertools.pairwise(events)]
    return [statistics.median(times[first :: len(graphs)]) for first in range(len(graphs))]


def failure(case: Case, device: str) -> str | None:
    try:
        check(case, case.operands(device))
    except Exception as error:
        return f"FAILED {case}: {error}"
    return None


def summarise(lines: list[tuple[float, str, str]], worst: int) -> None:
    for kind in "product", "attention", "":
        if chosen := sorted(each for each in lines if kind in (each[1], "")):
            ratios = [each[0] for each in chosen]
            print(
                f"{len(chosen)} {kind or 'all'} shapes: median {statistics.median(ratios):.2f}, worst {ratios[0]:.2f}"
            )
            for _, _, line in chosen[: worst if kind else 0]:
                print(f"    {line}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--count", type=int, default=200, help="of shapes; half are products")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--worst", type=int, default=10, help="shapes of each kind to list")
    parser.add_argument("--jobs", type=int, default=4, help="threads that compile and check, before any timing")
    parser.add_argument("--tiny", action="store_true", help="only check small shapes on the CPU, to try this command")
    options = parser.parse_args()
    draw, device = random.Random(options.seed), "cpu" if options.tiny else "cuda"
    cases = [(product, attention)[count % 2](draw, 64 if options.tiny else 1) for count in range(options.count)]
    torch.manual_seed(options.seed)
    with ThreadPoolExecutor(options.jobs) as pool:
        failures = list(pool.map(partial(failure, device=device), cases))
    correct = [case for case, failed in zip(cases, failures, strict=True) if not failed]
    print(*filter(None, failures), f"{len(correct)} of {len(cases)} results are correct", sep="\n", flush=True)
    if not options.tiny:
        lines = []
        torch.cuda.empty_cache()
        with torch.cuda.stream(torch.cuda.Stream()):
            for case in correct:
                own, peer = microseconds([case.own, case.peer], case.operands(device))
                lines.append((peer / own, case.kind, f"{peer / own:.2f}x {own:9.1f} us, PyTorch {peer:9.1f}   {case}"))
                torch.cuda.empty_cache()
        summarise(lines, options.worst)
    return int(any(failures))


if __name__ == "__main__":
    sys.exit(main())
