"""Compares compiled code with eager PyTorch on the CPU."""

import copy

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

import wave_gpu as wg
import wave_gpu.torch


def home():
    """Where tensors go: an NVIDIA GPU has its own, and every other device takes the CPU's."""
    return "cuda" if wg.detect_backend() == "ptx" and torch.cuda.is_available() else "cpu"


def compiled(function, **options):
    torch.compiler.reset()
    return torch.compile(function, backend="wave", options=options)


def moved(tensor, device):
    """A copy with the same strides."""
    storage = tensor.detach().as_strided((tensor.untyped_storage().nbytes() // tensor.itemsize,), (1,), 0)
    view = storage.to(device, copy=True).as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())
    return view.requires_grad_(tensor.requires_grad)


def outcome(function, module, arguments):
    """The results, the gradients of a fixed random combination of them, and the module's buffers."""
    results = tree_leaves(function(*arguments))
    weights = list(module.parameters()) if isinstance(module, torch.nn.Module) else []
    wanted = [each for each in tree_leaves(arguments) + weights if torch.is_tensor(each) and each.requires_grad]
    traced = [each for each in results if torch.is_tensor(each) and each.requires_grad]
    generator = torch.Generator().manual_seed(1)
    seeds = [torch.randn(each.shape, generator=generator).to(each) for each in traced]
    gradients = torch.autograd.grad(traced, wanted, seeds, allow_unused=True) if traced else []
    buffers = list(module.buffers()) if isinstance(module, torch.nn.Module) else []
    return {"results": results, "gradients": list(gradients), "buffers": buffers}


def agrees(function, *arguments, tolerance=2e-5, options=None, **settings):
    """Checks a function or a module with no graph break and, unless `options` allow one, no fallback."""
    twin = copy.deepcopy(function).to(home()) if isinstance(function, torch.nn.Module) else function
    compiled = torch.compile(twin, backend="wave", fullgraph=True, options=options or {"fallback": False}, **settings)
    got = outcome(compiled, twin, tree_map_only(torch.Tensor, lambda each: moved(each, home()), arguments))
    expected = outcome(function, function, tree_map_only(torch.Tensor, lambda each: moved(each, "cpu"), arguments))
    torch.testing.assert_close(got, expected, rtol=tolerance, atol=tolerance, equal_nan=True, check_device=False)
    return wave_gpu.torch.report(clear=True)


def leaf(*shape, dtype=torch.float32):
    """A random tensor that has a gradient."""
    return torch.randn(shape, dtype=dtype, requires_grad=True)
