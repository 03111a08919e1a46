constexpr int TILE = 16;

// `a` is `rows` by `depth` and `b` is `depth` by `columns`, each stored row after row.
[[wave::threads(TILE, TILE)]] __kernel void tiled_product(const float* a, const float* b, float* c, uint32_t rows,
                                                          uint32_t depth, uint32_t columns) {
    __shared__ float a_tile[TILE][TILE], b_tile[TILE][TILE];
    const uint32_t x = local_id(0), y = local_id(1);
    const uint32_t column = thread_id(0), row = thread_id(1);

    float total = 0.0f;
    for (uint32_t start = 0; start < depth; start += TILE) {
        a_tile[y][x] = row < rows && start + x < depth ? a[row * depth + start + x] : 0.0f;
        b_tile[y][x] = start + y < depth && column < columns ? b[(start + y) * columns + column] : 0.0f;
        barrier();
        for (int k = 0; k < TILE; ++k) {
            total += a_tile[y][k] * b_tile[k][x];
        }
        barrier();
    }
    if (row < rows && column < columns) {
        c[row * columns + column] = total;
    }
}
