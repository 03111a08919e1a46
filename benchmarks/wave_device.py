"""Checks, then times, a training step on the `wave` device through Vulkan, beside eager PyTorch on CUDA.

Needs PyTorch, transformers, timm and an NVIDIA GPU. Each side has its own process, since registering the device
replaces PyTorch's accelerator. The ratio is eager's time over WAVE's.
"""

import argparse
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import torch
from model_steps import STEPS, Scale, make
from models import step_times, take


def measure(side: str, name: str, is_tiny: bool, turn: Any) -> tuple[float, list[float]]:
    """Seconds for a step; and the result's norm, followed by each gradient's."""
    device = "cpu" if is_tiny else "cuda"
    if side == "wave":
        os.environ.update(CUDA_VISIBLE_DEVICES="", WAVE_BACKEND="emulator" if is_tiny else "vulkan")
        import wave_gpu.torch

        device = wave_gpu.torch.device().type
    # Both sides draw their weights and inputs on the CPU.
    step = make(name, Scale("cpu", is_tiny, None, device))
    step.model.to(device)
    model = torch.compile(step.model, backend="wave") if side == "wave" else step.model
    found = [take(step, model), *(each.grad for each in step.model.parameters() if each.grad is not None)]
    norms = [each.float().norm().item() for each in found]
    with turn:
        return step_times(step, [model], device, 3)[0], norms


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("name", nargs="?", default="llama", choices=STEPS)
    parser.add_argument("--tiny", action="store_true", help="a tiny model on the CPU, to try this command")
    options, context = parser.parse_args(), multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(2, context, max_tasks_per_child=1) as pool:
        turn = manager.Lock()
        jobs = [pool.submit(measure, side, options.name, options.tiny, turn) for side in ("wave", "eager")]
        (own, found), (eager, expected) = (job.result() for job in jobs)
    torch.testing.assert_close(found, expected, rtol=0.03, atol=1e-3 * max(expected[1:], default=0))
    print(f"{options.name}: WAVE {own * 1e3:.2f} ms, eager {eager * 1e3:.2f} ms, {eager / own:.2f}x")


if __name__ == "__main__":
    main()
