"""PyTorch's optimisers, with a step that is one WAVE kernel for each parameter and gives the same bits on every device.

Their arguments and saved states are those of their namesakes in `torch.optim`.
"""

import math
from collections.abc import Callable
from typing import Any

import torch

import wave_gpu as wg

__all__ = ["SGD", "Adam", "AdamW"]


@wg.kernel
def _descend(
    weights: Any,
    gradients: Any,
    rate: Any,
    sign: Any,
    decay: Any,
    momentum: Any,
    share: Any,
    is_first: Any,
    is_nesterov: Any,
    velocities: Any = None,
) -> None:
    i = wg.thread_id()
    real = wg.f64 if weights.dtype == wg.f64 else wg.f32
    weight, step = real(weights[i]), real(gradients[i]) * sign
    if decay != 0:
        step += weight * decay
    if velocities is not None:
        velocity = step if is_first else real(velocities[i]) * momentum + step * share
        velocities[i] = velocity
        step = velocity * momentum + step if is_nesterov else velocity
    weights[i] = weight - step * rate


@wg.kernel
def _adapt(
    weights: Any,
    gradients: Any,
    means: Any,
    squares: Any,
    rate: Any,
    sign: Any,
    decay: Any,
    shrink: Any,
    shares: Any,
    correction: Any,
    epsilon: Any,
    peaks: Any = None,
) -> None:
    i = wg.thread_id()
    real = wg.f64 if weights.dtype == wg.f64 else wg.f32
    weight, gradient = real(weights[i]) * shrink, real(gradients[i]) * sign
    if decay != 0:
        gradient += weight * decay
    mean, square = real(means[i]), real(squares[i])
    mean += (gradient - mean) * shares[0]
    square += (gradient * gradient - square) * shares[1]
    means[i], squares[i] = mean, square
    if peaks is not None:
        square = wg.maximum(square, real(peaks[i]))
        peaks[i] = square
    weights[i] = weight - mean / (math.sqrt(square) / correction + epsilon) * rate


class _Stepping:
    param_groups: list[dict[str, Any]]
    state: dict[torch.Tensor, dict[str, Any]]

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Updates every parameter that has a gradient. `closure` computes the loss again, and that is returned."""
        loss = None
        if closure is not None:
            with torch.enable_grad():
                loss = closure()
        updated = [(group, each) for group in self.param_groups for each in group["params"] if each.grad is not None]
        for group, parameter in updated:
            if parameter.grad.layout != torch.strided or not parameter.is_floating_point():
                raise TypeError(f"{type(self).__name__} needs real parameters with dense gradients")
            for name in ("differentiable", "fused"):
                if group.get(name):
                    raise ValueError(f"wave_gpu's {type(self).__name__} does not take {name}=True")
            # Dynamo sets `capturable` by itself, so only a real capture is refused.
            if group.get("capturable") and parameter.is_cuda and torch.cuda.is_current_stream_capturing():
                raise ValueError(f"wave_gpu's {type(self).__name__} counts steps on the host, and cannot be captured")
        with torch.no_grad():
            for group, parameter in updated:
                self._update(group, parameter)
        return loss

    def _update(self, group: dict[str, Any], parameter: torch.Tensor) -> None:
        raise NotImplementedError


def _launch(kernel: wg.Kernel, gradients: torch.Tensor, updated: dict[str, torch.Tensor], **numbers: Any) -> None:
    flat = {
        name: each.reshape(-1) if each.is_contiguous() else each.contiguous().view(-1) for name, each in updated.items()
    }
    kernel(gradients=gradients.reshape(-1), **flat, **numbers)
    for name, each in updated.items():
        if not each.is_contiguous():
            each.copy_(flat[name].view(each.shape))
    # A launch cannot do this for the tensors of the `wave` device.
    torch.autograd.graph.increment_version(list(updated.values()))


def _power(base: float, exponent: int) -> float:
    """By multiplication alone, since the C library's `pow` differs between systems."""
    result = 1.0
    for bit in bin(exponent)[2:]:
        result = result * result * (base if bit == "1" else 1.0)
    return result


class SGD(_Stepping, torch.optim.SGD):  # type: ignore[misc]
    """`torch.optim.SGD`, on the WAVE device."""

    def _update(self, group: dict[str, Any], parameter: torch.Tensor) -> None:
        updated, is_first = {"weights": parameter}, False
        if group["momentum"]:
            state = self.state[parameter]
            if is_first := state.get("momentum_buffer") is None:
                state["momentum_buffer"] = torch.zeros_like(parameter)
            updated["velocities"] = state["momentum_buffer"]
        _launch(
            _descend,
            parameter.grad,
            updated,
            rate=float(group["lr"]),
            sign=-1.0 if group["maximize"] else 1.0,
            decay=float(group["weight_decay"]),
            momentum=float(group["momentum"]),
            share=1.0 - group["dampening"],
            is_first=is_first,
            is_nesterov=bool(group["nesterov"]),
        )


class _Adaptive(_Stepping):
    def _update(self, group: dict[str, Any], parameter: torch.Tensor) -> None:
        names = {"means": "exp_avg", "squares": "exp_avg_sq"} | (
            {"peaks": "max_exp_avg_sq"} if group["amsgrad"] else {}
        )
        state = self.state[parameter]
        if not state:
            state["step"] = torch.zeros((), dtype=torch.float32, device="cpu")
            state.update((name, torch.zeros_like(parameter)) for name in names.values())
        steps, rate, decay = int(state["step"]) + 1, float(group["lr"]), float(group["weight_decay"])
        state["step"].fill_(steps)
        first, second = map(float, group["betas"])
        is_decoupled = group["decoupled_weight_decay"]
        _launch(
            _adapt,
            parameter.grad,
            {"weights": parameter} | {name: state[saved] for name, saved in names.items()},
            rate=rate / (1 - _power(first, steps)),
            sign=-1.0 if group["maximize"] else 1.0,
            decay=0.0 if is_decoupled else decay,
            shrink=1 - rate * decay if is_decoupled else 1.0,
            shares=(1 - first, 1 - second),
            correction=math.sqrt(1 - _power(second, steps)),
            epsilon=float(group["eps"]),
        )


class Adam(_Adaptive, torch.optim.Adam):  # type: ignore[misc]
    """`torch.optim.Adam`, on the WAVE device."""


class AdamW(_Adaptive, torch.optim.AdamW):  # type: ignore[misc]
    """`torch.optim.AdamW`, on the WAVE device."""
