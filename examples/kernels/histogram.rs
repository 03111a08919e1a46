const BINS: usize = 256;

#[kernel(threads = BINS)]
fn count_bytes(data: &[u8], counts: &mut [u32]) {
    let own = shared::<[u32; BINS]>();
    own[local_id()] = 0;
    barrier();
    for i in (thread_id()..data.len()).step_by(grid_size() * BINS) {
        atomic_add(own, data[i] as usize, 1);
    }
    barrier();
    atomic_add(counts, local_id(), own[local_id()]);
}
