"""`torch.compile(backend="wave")` beside eager PyTorch and Inductor.

Inductor takes many seconds to compile: `WITHOUT_INDUCTOR=1` leaves it out.
"""

import functools
import os
import subprocess
import sys
import tempfile

import gpt2_block
import torch
import torch._inductor.config
from measuring import Row, kernel_times

import wave_gpu.torch

BACKENDS = {"WAVE": "wave"} | ({} if os.environ.get("WITHOUT_INDUCTOR") else {"Inductor": "inductor"})
CACHES = "WAVE_CACHE_DIR", "CUDA_CACHE_PATH", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR"
STEPS = 10
"""Timed as one, so that each backend's host work hides behind its own kernels and not another's."""

# Its pool of compiling processes would still be starting while the host is timed.
torch._inductor.config.compile_threads = 1


def error(got: torch.Tensor, expected: torch.Tensor) -> float:
    return ((got.double() - expected).norm() / expected.norm()).item()


def chain(dtype: torch.dtype, name: str) -> Row:
    rows, columns = 32768, 4096
    shapes = (rows, columns), (columns,), (rows, columns), (columns,), (columns,)
    arguments = [torch.randn(shape, device="cuda", dtype=dtype) for shape in shapes]
    expected = gpt2_block.chain(*(each.double() for each in arguments))
    torch.compiler.reset()
    wave_gpu.torch.report(clear=True)
    functions = {"eager": gpt2_block.chain}
    functions |= {peer: torch.compile(gpt2_block.chain, backend=backend) for peer, backend in BACKENDS.items()}
    for peer, function in functions.items():
        assert error(function(*arguments), expected) < 2 * torch.finfo(dtype).eps, peer
    report = wave_gpu.torch.report()
    assert (len(report.kernels), report.fallbacks) == (1, []), report
    times = kernel_times({peer: functools.partial(function, *arguments) for peer, function in functions.items()})
    return Row(
        f"bias, GELU, residual, layer norm, {name}", times.pop("WAVE"), times, moved_bytes=3 * arguments[0].nbytes
    )


def training_step() -> Row:
    expected = gpt2_block.Training(None, torch.float32).step()
    wave_gpu.torch.report(clear=True)
    trainings = {peer: gpt2_block.Training(backend) for peer, backend in ({"eager": None} | BACKENDS).items()}
    for peer, training in trainings.items():
        errors = list(map(error, training.step(), expected))
        assert all(each < 0.02 for each in errors), (peer, errors)
    assert not wave_gpu.torch.report().fallbacks

    def several(training: gpt2_block.Training) -> None:
        torch.cuda.synchronize()
        for _ in range(STEPS):
            training.step()

    times = kernel_times(
        {peer: functools.partial(several, training) for peer, training in trainings.items()}, rounds=11
    )
    times = {peer: time / STEPS for peer, time in times.items()}
    return Row("GPT-2 block, training step, bf16", times.pop("WAVE"), times)


def compile_time() -> Row:
    times = {}
    for peer, backend in BACKENDS.items():
        with tempfile.TemporaryDirectory() as folder:
            environment = os.environ | {name: f"{folder}/{name}" for name in CACHES}
            times[peer] = float(
                subprocess.check_output([sys.executable, gpt2_block.__file__, backend], env=environment)
            )
    return Row("GPT-2 block, cold compile", times.pop("WAVE"), times, unit="s")


ROWS = {
    "chain-f32": functools.partial(chain, torch.float32, "f32"),
    "chain-bf16": functools.partial(chain, torch.bfloat16, "bf16"),
    "gpt2-step": training_step,
    "gpt2-compile": compile_time,
}
