"""Lists the generated kernels that differ between two builds of WAVE.

Each build runs the same workloads on a mock of NVIDIA's driver, which describes an H100 and runs nothing. So what is
compared is what that GPU would be given: the PTX that each launch was specialised to, and the launch's shape.
It needs Linux and a C compiler. With PyTorch, it adds gradients and `torch.compile`, traced on CPU tensors.
"""
