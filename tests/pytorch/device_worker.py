"""What `torchrun` starts: trains on the `wave` device, on half of each batch."""

import torch
import torch.distributed as dist
from distributed_worker import new_model, train

import wave_gpu.torch

device = wave_gpu.torch.device()
dist.init_process_group("gloo")
rank, model = dist.get_rank(), new_model().to(device)
if rank:
    # The first process's weights must replace these.
    torch.nn.init.zeros_(model.last.weight)
train(torch.nn.parallel.DistributedDataParallel(model, bucket_cap_mb=1), slice(rank, None, 2), device)
gathered = [torch.empty(2, device=device) for _ in range(2)]
dist.all_gather(gathered, torch.full((2,), rank + 1.0, device=device))
assert torch.stack(gathered).tolist() == [[1, 1], [2, 2]]
dist.barrier()
assert {each.operator.partition(".")[0] for each in wave_gpu.torch.report().fallbacks} == {"c10d"}
torch.save(model.state_dict(), f"weights{rank}.pt")
dist.destroy_process_group()
