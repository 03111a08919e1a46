#[kernel(threads = 256)]
fn vector_add(a: &[f32], b: &[f32], out: &mut [f32], n: u32) {
    let i = thread_id();
    if i < n as usize {
        out[i] = a[i] + b[i];
    }
}
