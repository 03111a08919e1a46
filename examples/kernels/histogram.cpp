constexpr int BINS = 256;

[[wave::threads(BINS)]] __kernel void count_bytes(const uint8_t* data, uint32_t* counts) {
    __shared__ uint32_t own[BINS];
    own[local_id()] = 0;
    barrier();
    for (int i = thread_id(); i < len(data); i += grid_size() * BINS) {
        atomic_add(own, data[i], 1);
    }
    barrier();
    atomic_add(counts, local_id(), own[local_id()]);
}
