__device__ float f(float x) { return x < 0 ? -x : sqrtf(x) * 0.5; }
[[wave::threads(32)]] __kernel void k(float* a, int n) {
    __shared__ float s[32], total;
    for (int i = threadIdx.x; i < n; i += blockDim.x) {
        switch (i & 3) { case 0: continue; case 1: s[i] = f(a[i]); default: break; }
    }
    __syncthreads();
    do { atomicAdd(&total, __shfl_down_sync(~0u, s[0], 1)); } while (--n > 0 && (bool)n);
    printf("%5.2f %d\n", total, 'a');
}
