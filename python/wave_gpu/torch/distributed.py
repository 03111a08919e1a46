"""Reproducible training in several processes."""

import torch
import torch.distributed as dist

from .. import ops
from .._maths import cdiv

__all__ = ["reproducible_hook"]


def reproducible_hook(group: dist.ProcessGroup | None, bucket: dist.GradBucket) -> torch.futures.Future[torch.Tensor]:
    """For `DistributedDataParallel.register_comm_hook`: averages gradients in an order that only the ranks decide.

    Each process gets one slice of every process's gradients, averages those on its WAVE device, and shares the result.
    """
    gradients, count = bucket.buffer(), dist.get_world_size(group)
    # Gloo moves tensors through the host anyway, and processes with different devices can meet there.
    place = gradients.device if gradients.is_cuda and "nccl" in dist.get_backend(group) else "cpu"
    own = torch.zeros(count, cdiv(len(gradients), count), dtype=gradients.dtype, device=place)
    own.view(-1)[: len(gradients)] = gradients
    slices = torch.empty_like(own)
    dist.all_to_all_single(slices.view(torch.uint8), own.view(torch.uint8), group=group)
    mean = ops.mean(slices, 0, reproducible=True)
    dist.all_gather(list(own.view(torch.uint8)), mean.view(torch.uint8), group=group)
    done: torch.futures.Future[torch.Tensor] = torch.futures.Future()
    done.set_result(gradients.copy_(own.view(-1)[: len(gradients)]))
    return done
