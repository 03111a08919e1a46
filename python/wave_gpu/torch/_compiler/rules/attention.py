"""Fused attention, which `wave_gpu.ops` runs."""

from collections.abc import Callable
from typing import Any

from ... import _attention
from ..builder import TYPE_NAMES, Builder
from ..tensors import Call, Storage, View
from .table import rule


def _launched(function: Callable[..., Any], build: Builder, *arguments: Any) -> list[View]:
    operands = [build.in_memory(each) if isinstance(each, View) else each for each in arguments]
    results = [
        View(Storage(TYPE_NAMES[fake.dtype], fake.numel()), tuple(fake.shape), tuple(fake.stride()))
        for fake in build.expected
    ]
    build.calls.append(Call(function, [*operands, build.reproducible], {}, results, build.operator, on_device=True))
    return results


rule("wave.fused_attention")(lambda *arguments: _launched(_attention.attend, *arguments))
rule("wave.fused_attention_backward")(lambda *arguments: _launched(_attention.attend_back, *arguments))
