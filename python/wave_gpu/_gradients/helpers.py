"""What changes the gradient of a value, inside a kernel or on a tape."""

import functools
from collections.abc import Callable
from typing import Any

from .._interop import is_tracked
from .._native import Array
from .launches import Variable
from .watching import unwatched


class CustomGradient:
    """A helper that `custom_gradient` has decorated. The host may call it too."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        functools.update_wrapper(self, function)
        # It does not mean what the function does, so nothing may look through it.
        del self.__wrapped__  # type: ignore[attr-defined]

    def __call__(self, *arguments: Any) -> Any:
        if any(isinstance(each, Array) for each in arguments):
            raise TypeError("a helper with a custom gradient takes numbers: call it from a kernel")
        return self.function(*arguments)[0]


def custom_gradient(function: Callable[..., Any]) -> Callable[..., Any]:
    """Gives a kernel's helper a derivative of its own.

    The helper returns its result, and a function from the gradient of that to the gradient of its argument, or to a
    tuple with one for each. Callers get the result alone, and pass the arguments by position.
    """
    return CustomGradient(function)


def stop_gradient(x: Any) -> Any:
    """`x`, with no gradient passing through it. On the host, it gives a copy of an array that no tape follows."""
    if isinstance(x, Variable):
        return x.value
    if is_tracked(x):
        return x.detach()
    if not hasattr(x, "to_device"):
        return x
    with unwatched():
        return x.copy()
