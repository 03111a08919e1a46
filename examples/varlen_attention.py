"""Causal attention over sequences of different lengths, which are packed end to end with no padding."""

import itertools

import numpy as np

import wave_gpu as wg
import wave_gpu.lang as wl

SEQUENCES, TOKENS, HEADS, DEPTH, LONGEST = wl.sym.SEQUENCES, wl.sym.TOKENS, wl.sym.HEADS, wl.sym.DEPTH, wl.sym.longest
Packed = wl.Memory[TOKENS, HEADS, DEPTH, wl.f16]


@wl.wave([wl.WorkgroupConstraint(LONGEST), wl.WorkgroupConstraint(HEADS, 1), wl.WorkgroupConstraint(SEQUENCES, 1)])
def varlen_attention(
    q: Packed,
    k: Packed,
    v: Packed,
    starts: wl.Memory[SEQUENCES + 1, wl.i32],
    out: Packed,
    longest: wl.SymbolBind[wl.i32],
) -> None:
    """Sequence `s` has the tokens from `starts[s]` up to `starts[s + 1]`, and none has more than `longest`."""
    first, end = (wl.read(starts, at=[wl.self_index(SEQUENCES) + step]) for step in (0, 1))
    wl.set_symbol(LONGEST, end - first)

    @wl.conditional(wl.tile_start(LONGEST) < LONGEST)
    def _() -> None:
        token = first + wl.self_index(LONGEST)
        queries, scale = wl.read(q, at={TOKENS: token}), wl.rsqrt(wl.scalar(DEPTH, wl.f32))
        per_query = wl.Register[HEADS, LONGEST, wl.f32]
        initial = [per_query(-np.inf), per_query(0.0), wl.Register[HEADS, LONGEST, DEPTH, wl.f32](0.0)]
        last_seen = first + wl.tile_start(LONGEST) + wl.tile_size(LONGEST)

        @wl.iterate(TOKENS, initial, start=first, end=end, until=last_seen)
        def sweep(peak: wl.Tile, mass: wl.Tile, mix: wl.Tile) -> tuple[wl.Tile, ...]:
            scores = wl.mma(queries, wl.read(k), wl.Register[HEADS, LONGEST, TOKENS, wl.f32](0.0)) * scale
            scores = wl.select(wl.self_index(TOKENS) <= token, scores, -np.inf)
            top = wl.nanmax(scores, peak, dim=TOKENS)
            weights, decay = wl.exp(scores - top), wl.exp(peak - top)
            return top, wl.sum(weights, mass * decay, dim=TOKENS), wl.mma(wl.f16(weights), wl.read(v), mix * decay)

        _, mass, mix = sweep
        wl.write(mix / mass, out, at={TOKENS: token})


def reference(q: np.ndarray, k: np.ndarray, v: np.ndarray, starts: np.ndarray) -> np.ndarray:
    out = np.empty(v.shape)
    for first, end in itertools.pairwise(starts):
        queries, keys, values = (each[first:end].swapaxes(0, 1).astype(np.float64) for each in (q, k, v))
        weights = np.exp(queries @ keys.swapaxes(1, 2) / np.sqrt(q.shape[-1])) * np.tri(end - first)
        out[first:end] = (weights / weights.sum(-1, keepdims=True) @ values).swapaxes(0, 1)
    return out


def main() -> None:
    lengths = [150, 1, 0, 37]
    starts = np.cumsum([0, *lengths], dtype=np.int32)
    q, k, v = np.random.default_rng(0).standard_normal((3, starts[-1], 2, 64)).astype(np.float16)
    out = np.empty_like(v)
    varlen_attention(q, k, v, starts, out, max(lengths))
    print(f"Greatest difference from NumPy on {wg.device().name}: {np.abs(out - reference(q, k, v, starts)).max():.1e}")


if __name__ == "__main__":
    main()
