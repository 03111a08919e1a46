const THREADS: usize = 256;
const NARROWEST_WAVE: usize = 8;

/// The sum over a wave, in its first lane. The wave's width is the device's, not a constant.
fn wave_total(mut value: f32) -> f32 {
    let mut distance = wave_width() / 2;
    while distance > 0 {
        value += wave_shuffle_down(value, distance);
        distance /= 2;
    }
    value
}

#[kernel(threads = THREADS)]
fn block_sums(values: &[f32], sums: &mut [f32]) {
    let mut total = 0.0;
    let mut i = thread_id();
    while i < values.len() {
        total += values[i];
        i += grid_size() * THREADS;
    }

    let by_wave = shared::<[f32; THREADS / NARROWEST_WAVE]>();
    total = wave_total(total);
    if lane_id() == 0 {
        by_wave[wave_id()] = total;
    }
    barrier();
    if local_id() == 0 {
        for wave in 1..num_waves() {
            total += by_wave[wave];
        }
        sums[workgroup_id()] = total;
    }
}
