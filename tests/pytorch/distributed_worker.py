"""What `torchrun` starts: trains a compiled model, which has a custom operator, on half of each batch."""

import torch
import torch.distributed as dist
from torch import nn

import wave_gpu as wg
import wave_gpu.torch
from wave_gpu.torch.distributed import reproducible_hook


@wg.kernel
def cube_forward(x, out):
    row, column = divmod(wg.thread_id(), x.shape[1])
    out[row, column] = x[row, column] ** 3


@wg.kernel
def cube_backward(x, grad_out, grad_x):
    row, column = divmod(wg.thread_id(), x.shape[1])
    grad_x[row, column] = 3 * x[row, column] ** 2 * grad_out[row, column]


@wave_gpu.torch.custom_op("distributed::cube", forward=cube_forward, backward=cube_backward)
def cube(x: torch.Tensor) -> torch.Tensor:
    return torch.empty_like(x)


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.norm = nn.Linear(12, 520), nn.LayerNorm(520)
        self.second, self.last = nn.Linear(520, 520), nn.Linear(520, 4)

    def forward(self, x):
        return self.last(cube(self.second(self.norm(self.first(x))).tanh()))


def new_model():
    torch.manual_seed(0)
    return Model()


def train(model, share, device="cpu"):
    optimizer = wave_gpu.torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    generator = torch.Generator().manual_seed(1)
    for _ in range(4):
        x, labels = torch.randn(16, 12, generator=generator), torch.randint(4, (16,), generator=generator)
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(x[share].to(device)), labels[share].to(device)).backward()
        optimizer.step()


if __name__ == "__main__":
    dist.init_process_group("gloo")
    rank, model = dist.get_rank(), new_model()
    # Small buckets make PyTorch cut the graph, so that gradients travel while others are computed.
    parallel = nn.parallel.DistributedDataParallel(model, bucket_cap_mb=1)
    parallel.register_comm_hook(None, reproducible_hook)
    train(torch.compile(parallel, backend="wave", options={"reproducible": True}), slice(rank, None, 2))
    assert [graph.kind for graph in wave_gpu.torch.report().graphs].count("backward") > 1
    torch.save(model.state_dict(), f"weights{rank}.pt")
    dist.destroy_process_group()
