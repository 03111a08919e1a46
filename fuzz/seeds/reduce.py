import wave_gpu as wg


@wg.kernel(threads=64)
def total(values: wg.f32[:], out: wg.f32[:], n: wg.i32):
    partial = wg.shared(8, wg.f32)
    i = wg.thread_id()
    x = values[i] if 0 <= i < n else 0.0
    x = wg.wave_reduce_add(x)
    if wg.lane_id() == 0:
        partial[wg.wave_id()] = x
    wg.barrier()
    if wg.local_id() < wg.num_waves():
        wg.atomic_add(out, 0, partial[wg.local_id()])
