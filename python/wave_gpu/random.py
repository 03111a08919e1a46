# Generated from crates/wave-compiler/src/to_ssa/intrinsics/table.rs. Do not edit.
"""Counter-based random numbers for kernels. A result depends only on the seed and the counter, on every device."""

from typing import Any

from ._errors import outside_kernel

__all__ = ["Generator", "bits", "normal", "normal64", "uniform", "uniform64"]


def bits(seed: int, counter: int) -> int:
    """32 random bits, as a `u32`."""
    raise outside_kernel("random.bits")


def uniform(seed: int, counter: int) -> float:
    """A float drawn evenly from 0 up to, but not including, 1."""
    raise outside_kernel("random.uniform")


def normal(seed: int, counter: int) -> float:
    """A float from the normal distribution with mean 0 and standard deviation 1."""
    raise outside_kernel("random.normal")


def uniform64(seed: int, counter: int) -> float:
    """`uniform`, as an `f64` with 53 random bits."""
    raise outside_kernel("random.uniform64")


def normal64(seed: int, counter: int) -> float:
    """A draw from the same distribution as `normal`, with all the digits of an `f64`."""
    raise outside_kernel("random.normal64")


def Generator(seed: int, stream: int) -> Any:
    """A source that counts its own draws. It has `uniform`, `normal`, `integers` and `bits`."""
    raise outside_kernel("random.Generator")
