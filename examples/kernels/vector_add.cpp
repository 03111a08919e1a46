__kernel void vector_add(const float* a, const float* b, float* out, uint32_t n) {
    uint32_t i = thread_id();
    if (i < n) {
        out[i] = a[i] + b[i];
    }
}
