constexpr int THREADS = 256;
constexpr int NARROWEST_WAVE = 8;

// The sum over a wave, in its first lane. The wave's width is the device's, not a constant.
float wave_total(float value) {
    for (int distance = wave_width() / 2; distance > 0; distance /= 2) {
        value += wave_shuffle_down(value, distance);
    }
    return value;
}

[[wave::threads(THREADS)]] __kernel void block_sums(const float* values, float* sums) {
    float total = 0.0f;
    for (int i = thread_id(); i < len(values); i += grid_size() * THREADS) {
        total += values[i];
    }

    __shared__ float by_wave[THREADS / NARROWEST_WAVE];
    total = wave_total(total);
    if (lane_id() == 0) {
        by_wave[wave_id()] = total;
    }
    barrier();
    if (local_id() == 0) {
        for (int wave = 1; wave < num_waves(); ++wave) {
            total += by_wave[wave];
        }
        sums[workgroup_id()] = total;
    }
}
