"""The operators that are rewritten as simpler ones while PyTorch traces a graph."""

import functools
from collections.abc import Callable
from typing import Any

from . import borrowed, lists, own


@functools.cache
def decompositions() -> dict[Any, Callable[..., Any]]:
    return borrowed.table() | own.TABLE | lists.table()
