"""A kernel whose names Rust reserves, or its launch function would use."""

import wave_gpu as wg


@wg.kernel
def loop(self: wg.i32[:], device: wg.i32, fn: wg.i32):
    self[wg.thread_id()] = device - fn
