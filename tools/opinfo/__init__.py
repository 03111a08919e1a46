"""Runs PyTorch's OpInfo database through `torch.compile(backend="wave")`, or in eager on the `wave` device, and
compares each operator with eager PyTorch.
"""
