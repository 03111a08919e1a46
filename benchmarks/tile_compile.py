"""Times the first compilation in a process of a tile GEMM, from its Python function to the bytes of a `.wbin`."""

import time

import wave_gpu.lang as wl

M, N, K = wl.sym.M, wl.sym.N, wl.sym.K


def gemm(a: wl.Memory[M, K, wl.f16], b: wl.Memory[N, K, wl.f16], c: wl.Memory[M, N, wl.f16]) -> None:
    @wl.iterate(K, init_args=[wl.Register[M, N, wl.f32](0.0)])
    def product(total: wl.Tile) -> wl.Tile:
        return wl.mma(wl.read(a), wl.read(b), total)

    wl.write(product, c)


if __name__ == "__main__":
    start = time.perf_counter()
    binary = wl.wave(gemm).compile().module.to_bytes()
    print(f"{1000 * (time.perf_counter() - start):.1f} ms, {len(binary)} bytes")
