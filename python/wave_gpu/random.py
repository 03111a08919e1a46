# Generated from crates/wave-compiler/src/to_ssa/intrinsics/table.rs. Do not edit.
"""Counter-based random numbers for kernels. A result depends only on the seed and the counter, on every device."""

from ._errors import outside_kernel

__all__ = ["bits", "normal", "uniform"]


def bits(seed: int, counter: int) -> int:
    """32 random bits, as a `u32`."""
    raise outside_kernel("random.bits")


def uniform(seed: int, counter: int) -> float:
    """A float drawn evenly from 0 up to, but not including, 1."""
    raise outside_kernel("random.uniform")


def normal(seed: int, counter: int) -> float:
    """A float from the normal distribution with mean 0 and standard deviation 1."""
    raise outside_kernel("random.normal")
