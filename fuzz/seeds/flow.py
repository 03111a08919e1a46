import math

import wave_gpu as wg

LIMIT = 20


def step(z, c=0.25):
    return z * z + c, abs(z) > 2


@wg.kernel
def escape(image: wg.u8[:, :], scale: wg.f64, counts: wg.i64[:]):
    x, y = wg.thread_id(0), wg.thread_id(1)
    if y >= image.shape[0] or not x < image.shape[1]:
        return
    z, turns = math.sqrt(x * scale), 0
    while True:
        z, gone = step(z, c=-0.5)
        turns += 1
        if gone:
            break
        elif turns % 3 == 1:
            continue
        for k in range(turns, LIMIT, 2):
            counts[k // 2] ^= turns << 3
    assert turns > 0, "no turns"
    print(f"{x}: {z:.2f}", turns)
    image[y, x] = min(turns, 255) + len(counts) - counts[-1]
