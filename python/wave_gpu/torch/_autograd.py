"""Launches on tensors that require a gradient."""

from collections.abc import Sequence
from typing import Any

import torch

from .._devices import Device, current_handle
from .._gradients.launches import Call, Variable
from .._gradients.memory import FLOATS, SHARES, overlap
from .._interop import borrow
from .._native import Array
from .._streams import stream_handle


def launch(call: Call, tracked: Sequence[str]) -> None:
    """Runs a launch on copies of the tensors that it writes, as an autograd function, and copies those back."""
    layout = _Layout(call, tracked)
    # The work is done in order with PyTorch's current stream.
    current = borrow(layout.tensors[0], None)[1] if call.stream is not None else None
    if current:
        current.wait_for_stream(stream_handle(call.stream))
    results = _Launch.apply(layout, *layout.tensors)
    layout.tensors, targets = [], [layout.tensors[at] for at in layout.written]
    for target, result in zip(targets, results, strict=True):
        target.copy_(result)
    if current:
        stream_handle(call.stream).wait_for_stream(current)


class _Layout:
    """Where the distinct tensors of a launch are among its arguments."""

    def __init__(self, call: Call, tracked: Sequence[str]) -> None:
        self.call, self.device = call, current_handle()
        parameters = call.description.parameters
        if refusal := call.description.refusal:
            self._refuse(tracked, refusal)
        self.tensors: list[torch.Tensor] = []
        self.places: dict[int, int] = {}
        """By position among the arguments, that among the tensors."""
        memories, self.others = {}, [each.value if isinstance(each, Variable) else each for each in call.arguments]
        for position, (parameter, argument) in enumerate(zip(parameters, call.arguments, strict=True)):
            if parameter.kind == "array":
                memories[position] = argument if isinstance(argument, Array) else borrow(argument, None)[0]
            if isinstance(argument, torch.Tensor):
                twins = [at for at, known in enumerate(self.tensors) if known is argument]
                self.places[position], self.others[position] = twins[0] if twins else len(self.tensors), None
                self.tensors += [] if twins else [argument]
            elif parameter.kind == "array":
                if parameter.name in tracked or parameter.writes:
                    self._refuse(tracked, f"'{parameter.name}' is not a tensor")
                # Autograd would not notice a change to it.
                self.others[position] = (
                    torch.from_dlpack(argument).clone() if not hasattr(argument, "copy") else argument.copy()
                )
        on_devices = [memory._device for memory in memories.values() if isinstance(memory, Array)]
        self.home = Device(on_devices[0] if on_devices else self.device)
        written = [position for position in self.places if parameters[position].writes]
        for position in written:
            for other, memory in memories.items():
                if self.places.get(other) != self.places[position] and overlap(memory._span, memories[position]._span):
                    self._refuse(tracked, f"'{parameters[position].name}' overlaps '{parameters[other].name}'")
        self.written = sorted({self.places[position] for position in written})
        self.read = sorted({at for position, at in self.places.items() if parameters[position].reads})
        counts = [list(self.places.values()).count(at) for at in range(len(self.tensors))]
        self.overlapping = [position for position, at in self.places.items() if at in self.written and counts[at] > 1]
        self.active = [
            position
            for position, at in self.places.items()
            if parameters[position].dtype in FLOATS and (at in self.written or self.tensors[at].requires_grad)
        ]
        most = call.most_spread(self.arguments(self.tensors))
        self.spread = {
            at for at, tensor in enumerate(self.tensors) if at not in self.written and 0 < tensor.numel() <= most
        }
        spread = [position for position in self.active if self.places[position] in self.spread]
        self.backward = call.description.backward(self.active, self.overlapping, spread)
        call.arguments = []

    def _refuse(self, tracked: Sequence[str], reason: str) -> None:
        argument = f"argument '{tracked[0]}'" if tracked[0] else "an argument"
        raise RuntimeError(
            f"kernel '{self.call.name}': {argument} requires a gradient, and autograd cannot follow this launch: "
            f"{reason}. Pass tensor.detach() or launch under torch.no_grad() if no gradient should flow, or give the "
            "kernel one with wave_gpu.torch.custom_op"
        )

    def arguments(self, tensors: Sequence[torch.Tensor]) -> list[Any]:
        return [tensors[self.places[at]] if at in self.places else other for at, other in enumerate(self.others)]


def _copy(tensor: torch.Tensor, dtype: torch.dtype | None = None) -> torch.Tensor:
    return tensor.to(dtype or tensor.dtype, copy=True, memory_format=torch.contiguous_format)


class _Launch(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, layout: _Layout, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        given = [_copy(tensor) if at in layout.written else tensor for at, tensor in enumerate(tensors)]
        layout.call.run(layout.arguments(given))
        ctx.layout, ctx.kinds = layout, [(tensor.shape, tensor.dtype, tensor.device) for tensor in tensors]
        ctx.save_for_backward(*(_copy(tensors[at]) if at in layout.written else tensors[at] for at in layout.read))
        results = tuple(given[at] for at in layout.written)
        ctx.mark_non_differentiable(*(result for result in results if not result.is_floating_point()))
        return results

    @staticmethod
    @torch.autograd.function.once_differentiable  # type: ignore[untyped-decorator]
    def backward(ctx: Any, *seeds: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        layout: _Layout = ctx.layout
        saved = dict(zip(layout.read, ctx.saved_tensors, strict=True))
        seeded = dict(zip(layout.written, seeds, strict=True))
        changed = {layout.places[position] for position in layout.backward.written}
        gradients = {}
        for at in {layout.places[position] for position in layout.active}:
            shape, dtype, device = ctx.kinds[at]
            wide, extents = (
                torch.promote_types(dtype, torch.float32),
                shape.numel() * SHARES if at in layout.spread else shape,
            )
            gradients[at] = _copy(seeded[at], wide) if at in seeded else torch.zeros(extents, dtype=wide, device=device)

        def earlier(at: int) -> torch.Tensor:
            if at in saved:
                return _copy(saved[at]) if at in changed else saved[at].contiguous()
            shape, dtype, device = ctx.kinds[at]
            return torch.empty(shape, dtype=dtype, device=device)

        def arguments() -> list[Any]:
            return layout.arguments([earlier(at) for at in range(len(ctx.kinds))])

        # Autograd may run this in a thread of its own.
        with Device(layout.device):
            ordered = [gradients[layout.places[position]] for position in layout.active]
            layout.backward.run(layout.call, arguments, ordered, layout.home)
        for at in layout.spread & gradients.keys():
            gradients[at] = gradients[at].view(*ctx.kinds[at][0], SHARES).sum(-1)
        return None, *(gradients[at].to(kind[1]) if at in gradients else None for at, kind in enumerate(ctx.kinds))
