"""Runs PyTorch's OpInfo database through `torch.compile(backend="wave")`, and compares each operator with eager."""
