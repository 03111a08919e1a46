"""Fused attention, which `wave_gpu.ops` runs on arrays that stay on the device."""

from collections.abc import Callable
from typing import Any

from ....ops import _attention
from ..builder import TYPE_NAMES, Builder
from ..tensors import Call, Storage, View
from .table import rule


def _launched(function: Callable[..., Any], build: Builder, *arguments: Any) -> list[View]:
    """Both operators end with `reproducible`, and then one more setting."""
    *operands, reproducible, last = (build.in_memory(each) if isinstance(each, View) else each for each in arguments)
    results = [
        View(Storage(TYPE_NAMES[fake.dtype], fake.numel()), tuple(fake.shape), tuple(fake.stride()))
        for fake in build.expected
    ]
    operands += [reproducible or build.reproducible, last]
    build.calls.append(Call(function, operands, {}, results, build.operator, on_device=True))
    return results


rule("wave.attention")(lambda *arguments: _launched(_attention.forward_for_training, *arguments))
rule("wave.attention_backward")(lambda *arguments: _launched(_attention.backward, *arguments))
