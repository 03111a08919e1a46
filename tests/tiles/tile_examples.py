"""Three kernels as they are written for Wave Lang: for 64 lanes, with every size chosen by hand."""

import wave_gpu.lang as wl

G, S = wl.GLOBAL_ADDRESS_SPACE, wl.SHARED_ADDRESS_SPACE
M, N, K = wl.sym.M, wl.sym.N, wl.sym.K


@wl.wave(
    [
        wl.WorkgroupConstraint(M, 128, 0),
        wl.WaveConstraint(M, 64),
        wl.WorkgroupConstraint(N, 128, 1),
        wl.WaveConstraint(N, 64),
        wl.TilingConstraint(K, 32),
        wl.HardwareConstraint(64),
    ]
)
def dense(
    x: wl.Memory[M, K, S, wl.f16],
    w: wl.Memory[N, K, S, wl.f16],
    bias: wl.Memory[N, G, wl.f32],
    y: wl.Memory[M, N, G, wl.f16],
):
    @wl.iterate(K, init_args=[wl.Register[M, N, wl.f32](0.0)])
    def product(total):
        return wl.mma(wl.read(x), wl.read(w), total)

    shifted = product + wl.broadcast(wl.read(bias), [M, N])
    active = wl.maximum(shifted, wl.Register[M, N, wl.f32](0.0))
    wl.write(wl.cast(active, wl.f16), y)


options = wl.WaveCompileOptions(subs={N: 768, K: 512}, dynamic_symbols=[M])
run_dense = wl.wave_compile(options, dense)  # run_dense(x, w, bias, y)


@wl.wave(
    [
        wl.WorkgroupConstraint(N, 1024, 0),
        wl.WaveConstraint(N, 1024),
        wl.WorkgroupConstraint(M, 1, 1),
        wl.WaveConstraint(M, 1),
        wl.HardwareConstraint(64, vector_shapes={M: 1, N: 1024}),
    ]
)
def softmax(x: wl.Memory[M, N, G, wl.f32], y: wl.Memory[M, N, G, wl.f32]):
    inside = wl.apply_expr(wl.self_index(N, wl.i32), lambda n: n < N)
    inside = wl.cast(wl.broadcast(inside, [M, N]), wl.i1)
    row = wl.select(inside, wl.read(x), wl.Register[M, N, wl.f32](-1e30))
    e = wl.exp(row - wl.broadcast(wl.max(row, dim=N), [M, N]))
    wl.write(e / wl.broadcast(wl.sum(e, dim=N), [M, N]), y)


H, Q, T, D, E = wl.sym.H, wl.sym.Q, wl.sym.T, wl.sym.D, wl.sym.E
h, e, r = (wl.IndexMapping.iterator(n) for n in range(3))
untranspose = wl.IndexMapping(3, {H: h, E: e, Q: r}, {H: h, Q: r, E: e})


@wl.wave(
    [
        wl.WorkgroupConstraint(Q, 64, 0),
        wl.WaveConstraint(Q, 16),
        wl.WorkgroupConstraint(E, 64, 1),
        wl.WaveConstraint(E, 64),
        wl.WorkgroupConstraint(H, 1, 2),
        wl.TilingConstraint(T, 64),
        wl.HardwareConstraint(64, vector_shapes={H: 0, Q: 16, E: 16}),
    ]
)
def attend(
    q: wl.Memory[H, Q, D, G, wl.f16],
    k: wl.Memory[H, T, D, S, wl.f16],
    vt: wl.Memory[H, E, T, S, wl.f16],
    out: wl.Memory[H, Q, E, G, wl.f32],
):
    scale = wl.Register[H, Q, T, wl.f32](1.442695 / 8)  # log2(e)/sqrt(D)

    @wl.iterate(
        T,
        init_args=[wl.Register[H, Q, wl.f32](-1e30), wl.Register[H, Q, wl.f32](0.0), wl.Register[H, E, Q, wl.f32](0.0)],
    )
    def sweep(peak, mass, mix):
        s = wl.mma(wl.read(k), wl.read(q), wl.Register[H, T, Q, wl.f32](0.0))
        s = wl.permute(s, [H, Q, T]) * scale
        top = wl.max(s, peak, dim=T)
        p, decay = wl.exp2(s - top), wl.exp2(peak - top)
        return (top, wl.sum(p, mass * decay, dim=T), wl.mma(wl.read(vt), wl.cast(p, wl.f16), mix * decay))

    _, mass, mix = sweep
    wl.write(mix * wl.reciprocal(mass), out, mapping=untranspose)
