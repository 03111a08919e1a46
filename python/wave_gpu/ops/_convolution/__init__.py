"""Tile kernels for convolutions, which the PyTorch backend calls.

A convolution takes an *image* to *features*; its gradient, or a transposed convolution, goes *back*. Here both have the
axes `(samples, *area, channels)`, with any strides. A *tap* is one position in a filter. A kernel is built for its
`Windows` and its types, and reads every size from its arguments.
"""
