"""Turns a graph of PyTorch operators into WAVE kernels, and a function that launches them.

`traced` reads what PyTorch knows of each value, whose `sizes` may be symbolic.
`lowering` describes each tensor by what one of its elements is, with the `rules` for each operator. `schedule` groups
the tensors that need memory into kernels, which `threads` and `tiles` build. `wrapper` writes the function,
and `rehearsal` has its kernels compiled side by side.
"""
