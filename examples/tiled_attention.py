"""Causal flash attention in the tile language: the maths alone, with every tile size left to the device."""

import numpy as np

import wave_gpu as wg
import wave_gpu.lang as wl

HEADS, QUERIES, KEYS, DEPTH, WIDTH = wl.sym.HEADS, wl.sym.QUERIES, wl.sym.KEYS, wl.sym.DEPTH, wl.sym.WIDTH


@wl.wave([wl.WorkgroupConstraint(QUERIES, wl.AUTO), wl.WorkgroupConstraint(HEADS, 1)])
def causal_attention(
    q: wl.Memory[HEADS, QUERIES, DEPTH, wl.f16],
    k: wl.Memory[HEADS, KEYS, DEPTH, wl.f16],
    v: wl.Memory[HEADS, KEYS, WIDTH, wl.f16],
    out: wl.Memory[HEADS, QUERIES, WIDTH, wl.f32],
) -> None:
    queries, scale = wl.read(q), wl.rsqrt(wl.scalar(DEPTH, wl.f32))
    per_query = wl.Register[HEADS, QUERIES, wl.f32]
    first = [per_query(-np.inf), per_query(0.0), wl.Register[HEADS, QUERIES, WIDTH, wl.f32](0.0)]

    # No query of this workgroup sees a key beyond its last.
    @wl.iterate(KEYS, first, until=wl.tile_start(QUERIES) + wl.tile_size(QUERIES))
    def sweep(peak: wl.Tile, mass: wl.Tile, mix: wl.Tile) -> tuple[wl.Tile, ...]:
        scores = wl.mma(queries, wl.read(k), wl.Register[HEADS, QUERIES, KEYS, wl.f32](0.0)) * scale
        scores = wl.select(wl.self_index(KEYS) <= wl.self_index(QUERIES), scores, -np.inf)
        top = wl.nanmax(scores, peak, dim=KEYS)
        weights, decay = wl.exp(scores - top), wl.exp(peak - top)
        return top, wl.sum(weights, mass * decay, dim=KEYS), wl.mma(wl.cast(weights, wl.f16), wl.read(v), mix * decay)

    _, mass, mix = sweep
    wl.write(mix / mass, out)


def main() -> None:
    q, k, v = np.random.default_rng(0).standard_normal((3, 2, 150, 64)).astype(np.float16)
    out = np.empty(v.shape, np.float32)
    causal_attention(q, k, v, out)
    weights = np.exp(q.astype(np.float64) @ k.swapaxes(1, 2) / 8) * np.tri(150)
    expected = weights / weights.sum(-1, keepdims=True) @ v
    print(f"Greatest difference from NumPy on {wg.device().name}: {np.abs(out - expected).max():.1e}")


if __name__ == "__main__":
    main()
