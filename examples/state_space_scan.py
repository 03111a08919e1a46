"""The selective scan of a state-space model such as Mamba. The states stay in registers, and are never stored."""

import numpy as np

import wave_gpu as wg
import wave_gpu.lang as wl

BATCH, CHANNELS, STATES, TIME = wl.sym.BATCH, wl.sym.CHANNELS, wl.sym.STATES, wl.sym.TIME
Signal, Projection = wl.Memory[BATCH, CHANNELS, TIME, wl.f32], wl.Memory[BATCH, STATES, TIME, wl.f32]
Step = tuple[wl.Tile, ...]


def compose(earlier: Step, later: Step) -> Step:
    """A step is `h -> decay * h + gain`, and so are two in a row."""
    return earlier[0] * later[0], earlier[1] * later[0] + later[1]


@wl.wave([wl.WorkgroupConstraint(CHANNELS, 1), wl.WorkgroupConstraint(BATCH, 1)])
def selective_scan(
    x: Signal, dt: Signal, a: wl.Memory[CHANNELS, STATES, wl.f32], b: Projection, c: Projection, y: Signal
) -> None:
    """`h[t] = exp(dt[t] * a) * h[t - 1] + dt[t] * x[t] * b[t]`, and `y[t]` is the dot product of `c[t]` and `h[t]`."""
    rates = wl.read(a)

    @wl.iterate(TIME, [wl.Register[BATCH, CHANNELS, STATES, wl.f32](0.0)])
    def _(state: wl.Tile) -> wl.Tile:
        interval = wl.read(dt)
        steps = wl.exp(interval * rates), interval * wl.read(x) * wl.read(b)
        _, states = wl.scan(compose, steps, dim=TIME, init=(1.0, state))
        wl.write(wl.sum(states * wl.read(c), dim=STATES), y)
        is_last = wl.self_index(TIME) == wl.tile_start(TIME) + wl.tile_size(TIME) - 1
        return wl.sum(wl.select(is_last, states, 0.0), dim=TIME)


def reference(x: np.ndarray, dt: np.ndarray, a: np.ndarray, b: np.ndarray, c: np.ndarray) -> np.ndarray:
    state, y = np.zeros((len(x), *a.shape)), np.empty(x.shape)
    for t in range(x.shape[-1]):
        interval = dt[..., t, None].astype(np.float64)
        state = np.exp(interval * a) * state + interval * x[..., t, None] * b[:, None, :, t]
        y[..., t] = (state * c[:, None, :, t]).sum(-1)
    return y


def main() -> None:
    rng = np.random.default_rng(0)
    x, dt = rng.standard_normal((2, 3, 700), np.float32), rng.random((2, 3, 700), np.float32) / 10
    a, (b, c) = -rng.random((3, 16), np.float32), rng.standard_normal((2, 2, 16, 700), np.float32)
    y = np.empty_like(x)
    selective_scan(x, dt, a, b, c, y)
    print(f"Greatest difference from NumPy on {wg.device().name}: {np.abs(y - reference(x, dt, a, b, c)).max():.1e}")


if __name__ == "__main__":
    main()
