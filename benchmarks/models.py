"""Checks, then times, whole models under `torch.compile(backend="wave")`, beside eager PyTorch and Inductor.

Needs PyTorch, transformers and timm. Each model has a process for each backend. Several compile at once; when all of
those are ready, they are checked and timed one at a time. A ratio is a peer's time over WAVE's.
"""

import argparse
import contextlib
import copy
import multiprocessing
import os
import statistics
import sys
import tempfile
import time
import traceback
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from typing import Any

import torch
from model_steps import STEPS, Scale, Step, make
from torch import Tensor

CACHES = "WAVE_CACHE_DIR", "CUDA_CACHE_PATH", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR"
WARM_UP = 3
"""Steps before any is timed. PyTorch traces again when a size first changes."""


@dataclass
class Result:
    first: float
    """Seconds, as are `own` and `eager`."""
    own: float
    eager: float
    notes: list[str] = field(default_factory=list)


def take(step: Step, model: Any, turn: int = 0, dtype: torch.dtype = torch.bfloat16) -> Tensor:
    model.zero_grad()
    with torch.set_grad_enabled(step.is_training):
        result = step.run(model, dtype, turn)
    if step.is_training:
        result.backward()
    return result.detach()


def outcome(step: Step, model: Any, dtype: torch.dtype = torch.bfloat16) -> dict[str, Tensor]:
    found = {"the result": take(step, model, 0, dtype)}
    names = [name for name, _ in step.model.named_parameters()]
    gradients = zip(names, (each.grad for each in model.parameters()), strict=True)
    return found | {f"the gradient of {name}": each for name, each in gradients if each is not None}


def check(step: Step, compiled: Any) -> None:
    """Eager `f32` is the reference. Each tensor may be a few times as far from it as eager `bf16` is."""
    expected = outcome(step, copy.deepcopy(step.model).float(), torch.float32)
    eager, found = outcome(step, step.model), outcome(step, compiled)
    assert found.keys() == expected.keys(), f"missing or extra: {found.keys() ^ expected.keys()}"
    for name, wanted in expected.items():
        error, usual = ((each[name].float() - wanted).norm().item() for each in (found, eager))
        size = wanted.norm().item()
        assert error <= 4 * usual + 0.02 * size, f"{name} is off by {error:.3g} in {size:.3g}; eager by {usual:.3g}"


def seconds(work: Callable[[], object], device: str) -> float:
    wait = torch.get_device_module(device).synchronize
    wait()
    start = time.perf_counter()
    work()
    wait()
    return time.perf_counter() - start


def step_times(step: Step, models: list[Any], device: str, rounds: int) -> list[float]:
    """The median for each model. Steps are timed in threes, so that the host may run ahead of the device."""

    def three(model: Any, first: int) -> float:
        return seconds(lambda: [take(step, model, first + turn) for turn in range(3)], device) / 3

    times = [[three(model, WARM_UP + 3 * count) for model in models] for count in range(rounds)]
    return list(map(statistics.median, zip(*times, strict=True)))


def by_kernel(step: Step, model: Any, count: int) -> Iterator[str]:
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        seconds(lambda: take(step, model), "cuda")
    kernels = [each for each in profile.key_averages() if each.self_device_time_total]
    total = sum(each.self_device_time_total for each in kernels)
    yield f"{total / 1e3:8.3f} ms in {sum(each.count for each in kernels)} launches"
    for each in sorted(kernels, key=lambda each: -each.self_device_time_total)[:count]:
        spent = each.self_device_time_total
        yield f"{spent / 1e3:8.3f} ms {spent / total:4.0%} {each.count:4} x {each.key[:90]}"


def measure(name: str, backend: str, options: argparse.Namespace, wait_for_turn: Callable[[], object]) -> Result:
    torch.backends.cudnn.allow_tf32 = False
    step = make(name, Scale(options.device, options.tiny, options.layers))
    take(step, step.model)
    if backend == "wave":
        import wave_gpu.torch
    compiled = torch.compile(step.model, backend=backend)
    first = seconds(lambda: take(step, compiled), options.device)
    for turn in range(1, WARM_UP):
        take(step, compiled, turn)
    # The backends draw different masks, which loosens the check. So such a model is also checked without dropout.
    modes = [False, True] if step.has_dropout and backend == "wave" else [step.is_training]
    for is_training in modes:
        take(step, compiled.train(is_training))
    torch.cuda.empty_cache()
    wait_for_turn()
    for is_training in modes:
        check(step, compiled.train(is_training))
    result = Result(first, *step_times(step, [compiled, step.model], options.device, options.rounds))
    if backend == "wave":
        fallbacks = Counter(each.operator for each in wave_gpu.torch.report().fallbacks)
        result.notes += [f"{count} x {operator} ran in PyTorch" for operator, count in fallbacks.items()]
        if options.profile:
            result.notes += by_kernel(step, compiled, options.profile)
    return result


def work(name: str, backend: str, options: argparse.Namespace, parent: Connection) -> None:
    """Sends `None` when it is ready to be timed, and then its result. A failure sends its traceback instead."""

    def wait_for_turn() -> None:
        parent.send(None)
        parent.recv()

    try:
        parent.send(measure(name, backend, options, wait_for_turn))
    except Exception:
        parent.send(traceback.format_exc(limit=-6))


def receive(worker: Connection, limit: float) -> Any:
    try:
        return worker.recv() if worker.poll(max(limit, 0)) else "it ran out of time"
    except EOFError:
        return "its process died"


def together(
    names: list[str], backends: list[str], options: argparse.Namespace
) -> Iterator[tuple[str, dict[str, Result | str]]]:
    context, workers, processes = multiprocessing.get_context("spawn"), {}, {}
    with contextlib.ExitStack() as stack:
        for job in ((name, backend) for name in names for backend in backends):
            if not options.warm:
                folder = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
                os.environ.update({cache: f"{folder}/{cache}" for cache in CACHES})
            workers[job], theirs = context.Pipe()
            processes[job] = context.Process(target=work, args=(*job, options, theirs))
            processes[job].start()
            theirs.close()
            stack.callback(processes[job].kill)
            stack.callback(processes[job].join, 3)
        deadline = time.monotonic() + options.timeout
        failures = {job: receive(worker, deadline - time.monotonic()) for job, worker in workers.items()}
        for job in filter(failures.get, failures):
            processes[job].kill()

        def finish(job: tuple[str, str]) -> Any:
            if failures[job]:
                return failures[job]
            workers[job].send(None)
            return receive(workers[job], options.timeout)

        for name in names:
            yield name, {backend: finish((name, backend)) for backend in backends}


def show(name: str, results: dict[str, Result | str]) -> dict[str, float]:
    """Prints a model's lines, and gives its ratio to each peer."""
    ours, theirs = results["wave"], results.get("inductor")
    ratios, line, notes = {}, f"{name:12}", []
    if isinstance(ours, Result):
        peers = {"eager": ours.eager} | ({"Inductor": theirs.own} if isinstance(theirs, Result) else {})
        ratios, notes = {peer: spent / ours.own for peer, spent in peers.items()}, ours.notes
        line += f"{ours.own * 1e3:9.2f} ms"
        line += "".join(f"   {peer} {spent * 1e3:8.2f} {ratios[peer]:.2f}x" for peer, spent in peers.items())
        line += f"   first step {ours.first:.1f} s"
        line += f", Inductor's {theirs.first:.1f} s" if isinstance(theirs, Result) else ""
    notes = notes + [f"{backend} FAILED: {each}" for backend, each in results.items() if isinstance(each, str)]
    print(line, *notes, sep="\n    ", flush=True)
    return ratios


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(STEPS)}; all of them if none is given")
    parser.add_argument("--no-inductor", action="store_true", help="leave Inductor out")
    parser.add_argument("--profile", type=int, default=0, metavar="N", help="list WAVE's N costliest kernels")
    parser.add_argument("--jobs", type=int, default=1, help="models that compile at once, which slows first steps")
    parser.add_argument("--layers", type=int, help="of each transformer, in place of its own number")
    parser.add_argument("--rounds", type=int, default=5, help="of three steps each, whose median is taken")
    parser.add_argument("--timeout", type=float, default=900, help="seconds that compiling may take")
    parser.add_argument("--warm", action="store_true", help="use the compilers' caches, and not empty ones")
    parser.add_argument("--tiny", action="store_true", help="tiny models on the CPU, to try this command")
    options = parser.parse_args()
    if unknown := set(options.names) - set(STEPS):
        parser.error(f"there is no model {', '.join(sorted(unknown))}")
    if options.tiny and options.profile:
        parser.error("--profile needs a GPU, which --tiny does not use")
    options.device = "cpu" if options.tiny else "cuda"
    return options


def main() -> int:
    options = parse()
    names, backends = options.names or list(STEPS), ["wave"] if options.no_inductor else ["wave", "inductor"]
    ratios, failed = {}, []
    for start in range(0, len(names), options.jobs):
        for name, results in together(names[start : start + options.jobs], backends, options):
            ratios[name] = show(name, results)
            failed += [f"{name} in {backend}" for backend, each in results.items() if isinstance(each, str)]
    for peer in "eager", "Inductor":
        if found := {name: each[peer] for name, each in ratios.items() if peer in each}:
            worst, mean = min(found, key=found.__getitem__), statistics.geometric_mean(found.values())
            print(f"To {peer}: geometric mean of {len(found)} {mean:.2f}, worst {found[worst]:.2f} ({worst})")
    if failed:
        print("Failed:", ", ".join(failed))
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
