"""The table of rules."""

from collections.abc import Callable
from typing import Any, TypeVar

Rule = TypeVar("Rule", bound=Callable[..., Any])

RULES: dict[str, Callable[..., Any]] = {}
"""By an operator's name, with or without its overload."""


def rule(*names: str) -> Callable[[Rule], Rule]:
    """Enters a rule for operators of `aten`, or with a prefix for those of `prims` or `wave`."""

    def enter(function: Rule) -> Rule:
        RULES.update((name if name.startswith(("prims.", "wave.")) else f"aten.{name}", function) for name in names)
        return function

    return enter
