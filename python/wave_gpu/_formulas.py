"""What formulas are written with. A formula is an expression of single elements, with the kernel language's rules."""

import functools
from collections.abc import Callable
from typing import Final

from ._native import Formula

X: Final = Formula.operand(0)
Y: Final = Formula.operand(1)
Z: Final = Formula.operand(2)


class _Intrinsics:
    """`fn.exp(X)` stands for `wave_gpu.exp(x)`."""

    def __getattr__(self, name: str) -> Callable[..., Formula]:
        return functools.partial(Formula.call, f"wave_gpu.{name}")


fn: Final = _Intrinsics()


def intrinsic(name: str, count: int = 1) -> Formula:
    """A function of `wave_gpu`, applied to the first operands."""
    return Formula.call(f"wave_gpu.{name}", *map(Formula.operand, range(count)))
