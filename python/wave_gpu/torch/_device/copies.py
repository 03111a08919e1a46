"""Allocation, fills and copies, which move bits and so serve every type."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

import wave_gpu as wg

from ..._interop import borrow
from ..._native import Array, HostArray
from .._compiler.tensors import is_dense, span
from .._report import note_host_operator
from . import memory
from .interface import as_composite, as_on_the_cpu
from .memory import array_of, is_on_device
from .traces import traced

aten = torch.ops.aten

_MOST_AXES = 8
_WORDS = {1: torch.uint8, 2: torch.uint16, 4: torch.uint32, 8: torch.uint64}


def empty_strided(shape: Sequence[int], strides: Sequence[int], **options: Any) -> Tensor:
    if (device := options.get("device")) and device.index:
        raise RuntimeError(f"there is no {device}: choose the GPU with wave_gpu.device(index={device.index})")
    if len(shape) != len(strides) or min((*shape, *strides), default=0) < 0 or math.prod(shape) >> 59:
        torch.empty_strided(shape, strides, device="meta")
    return memory.new_tensor(shape, strides, options.get("dtype") or torch.get_default_dtype())


def empty(shape: Sequence[int], memory_format: Any = None, **options: Any) -> Tensor:
    return empty_strided(shape, torch.empty(shape, device="meta", memory_format=memory_format).stride(), **options)


def resize(tensor: Tensor, shape: Sequence[int], memory_format: Any = None) -> Tensor:
    """A storage cannot grow, so a tensor that outgrows its own leaves its views behind."""
    if tensor.shape == tuple(shape) and memory_format is None:
        return tensor
    strides = torch.empty(shape, device="meta", memory_format=memory_format).stride()
    storage, offset = tensor.untyped_storage(), tensor.storage_offset()
    if 0 not in shape and (offset + span(shape, strides)) * tensor.itemsize > storage.nbytes():
        grown = memory.new_tensor((offset + span(shape, strides),), (1,), tensor.dtype)
        kept = storage.nbytes() // tensor.itemsize
        copy(grown[:kept], tensor.as_strided((kept,), (1,), 0))
        storage = grown.untyped_storage()
    return as_on_the_cpu(aten.set_.source_Storage_storage_offset, tensor, storage, offset, shape, strides)


def to_copy(tensor: Tensor, **options: Any) -> Tensor:
    """Without `non_blocking`, for which PyTorch would ask for pinned memory."""
    return as_composite(aten._to_copy.default, tensor, **options | {"non_blocking": False})


def item(tensor: Tensor) -> Any:
    return tensor.cpu().item()


def fill(tensor: Tensor, value: Any) -> Tensor:
    if isinstance(value, Tensor) and value.dim():
        raise RuntimeError(f"fill_ takes a tensor with no dimensions, not one with {value.dim()}")
    distinct = [size if stride else min(size, 1) for size, stride in zip(tensor.shape, tensor.stride(), strict=True)]
    one = value if is_on_device(value) else torch.empty((), dtype=tensor.dtype, device="cpu").fill_(value)
    copy(tensor if tensor.is_contiguous() else tensor.as_strided(distinct, tensor.stride()), one)
    return tensor


def require_distinct_elements(tensor: Tensor) -> None:
    if 0 in (strides := tensor.stride()) and tensor.numel():
        if any(size > 1 and not stride for size, stride in zip(tensor.shape, strides, strict=True)):
            raise RuntimeError("more than one element of the written-to tensor refers to a single memory location")


def copy(target: Tensor, source: Any, non_blocking: bool = False) -> Tensor:
    """Either may be on the host."""
    if not isinstance(source, Tensor):
        return fill(target, source)
    require_distinct_elements(target)
    spread = source if source.shape == target.shape else source.expand(target.shape)
    if target.numel() == 0 or target.is_meta:
        return target
    if not is_on_device(target):
        _download(target, spread)
    elif not is_on_device(source):
        _upload(target, source)
    elif target.is_conj() or target.is_neg() or source.is_conj() or source.is_neg():
        note_host_operator("aten.copy_", "a tensor is conjugated or negated")
        _upload(target, copy(_on_host_like(source, source.shape), source))
    elif source.dtype != target.dtype:
        converted = traced(aten._to_copy.default)(source, dtype=target.dtype)
        if converted.shape != target.shape or not memory.take_over(target, converted):
            copy(target, converted)
    else:
        _move(_real(target), _real(spread))
    return target


def _download(target: Tensor, source: Tensor) -> None:
    """The elements cross in the source's type and order, so that most need no kernel."""
    is_alike = target.is_cpu and _form(target) == _form(source) and is_dense(source.shape, source.stride())
    staged = target if is_alike else _on_host_like(source, source.shape)
    _move(_real(staged), _real(source))
    if staged is not target:
        target.copy_(staged)


def _upload(target: Tensor, source: Tensor) -> None:
    is_alike = source.is_cpu and _form(target) == _form(source)
    staged = source if is_alike else _on_host_like(target, source.shape).copy_(source)
    if staged.numel() == 1 and not staged.is_complex():
        _repeat(_real(target), _real(staged).view(_WORDS[staged.itemsize]).item())
    elif staged.shape == target.shape:
        _move(_real(target), _real(staged))
    else:
        small = memory.new_tensor(staged.shape, staged.stride(), staged.dtype)
        _move(_real(small), _real(staged))
        _move(_real(target), _real(small.expand(target.shape)))


def _form(tensor: Tensor) -> tuple[Any, ...]:
    return tensor.dtype, tensor.shape, tensor.stride(), tensor.is_conj(), tensor.is_neg(), tensor._is_zerotensor()


def _on_host_like(tensor: Tensor, shape: Sequence[int]) -> Tensor:
    if shape == tensor.shape:
        staged = torch.empty_like(tensor, device="cpu")
    else:
        staged = torch.empty(shape, dtype=tensor.dtype, device="cpu")
    torch._C._set_conj(staged, tensor.is_conj())
    torch._C._set_neg(staged, tensor.is_neg())
    return staged


def _real(tensor: Tensor) -> Tensor:
    """What is stored, with a last axis for the parts of complex numbers."""
    tensor = tensor._neg_view() if tensor.is_neg() else tensor
    return torch.view_as_real(tensor.conj() if tensor.is_conj() else tensor) if tensor.is_complex() else tensor


def _flattened(tensor: Tensor) -> Tensor:
    return tensor if tensor.dim() <= 1 else tensor.as_strided((tensor.numel(),), (1,))


def _move(target: Tensor, source: Tensor) -> None:
    """Between real tensors of one type and shape."""
    if not (target.dim() <= _MOST_AXES and target.is_contiguous() and source.is_contiguous()):
        if target.stride() == source.stride() and is_dense(target.shape, target.stride()):
            target, source = _flattened(target), _flattened(source)
    if target.dim() > _MOST_AXES:
        may_overlap = target.untyped_storage() is source.untyped_storage()
        for pair in zip(target, source.clone() if may_overlap else source, strict=True):
            _move(*pair)
    elif target.is_cpu:
        array = array_of(source)
        array._read_into(_host_array(target, array))
    else:
        memory.write(target, _host_array(source, array_of(target)) if source.is_cpu else array_of(source))


def _host_array(tensor: Tensor, twin: wg.WaveArray) -> HostArray:
    host, _ = borrow(tensor.view(_WORDS[tensor.itemsize]) if twin._dtype[0] == "u" else tensor, None)
    assert isinstance(host, HostArray)
    return host


def _repeat(target: Tensor, bits: int) -> None:
    """The number goes with a command or as a kernel's argument, since an upload may wait for the device."""
    word = memory.WORDS[target.itemsize]
    one = Array._empty(memory.home_of(target), (), word)
    if word == "u64":
        _set(one, np.uint64(bits), size=1)
    else:
        one._fill(bits)
    if is_dense(target.shape, target.stride()):
        target = _flattened(target)
    if target.dim() > _MOST_AXES:
        for part in target:
            _repeat(part, bits)
    else:
        memory.write(target, one._bitcast(array_of(target)._dtype))


@wg.kernel
def _set(one: Any, bits: Any) -> None:
    one[()] = bits
