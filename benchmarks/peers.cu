// The algorithms of examples/, as a CUDA programmer would write them: exact division and square root, no checks.

extern "C" __global__ void vector_add(const float* a, const float* b, float* out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = a[i] + b[i];
}

extern "C" __global__ void scale(const float* a, float* out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = 2 * a[i];
}

extern "C" __global__ void block_sums(const float* values, float* sums, int n) {
    float total = 0;
    for (int i = blockIdx.x * 256 + threadIdx.x; i < n; i += gridDim.x * 256) total += values[i];

    __shared__ float by_wave[8];
    for (int distance = 16; distance > 0; distance /= 2) total += __shfl_down_sync(0xffffffff, total, distance);
    if (threadIdx.x % 32 == 0) by_wave[threadIdx.x / 32] = total;
    __syncthreads();
    if (threadIdx.x == 0) {
        for (int wave = 1; wave < 8; wave++) total += by_wave[wave];
        sums[blockIdx.x] = total;
    }
}

extern "C" __global__ void count_bytes(const unsigned char* data, unsigned* counts, int n) {
    __shared__ unsigned own[256];
    own[threadIdx.x] = 0;
    __syncthreads();
    for (int i = blockIdx.x * 256 + threadIdx.x; i < n; i += gridDim.x * 256) atomicAdd(&own[data[i]], 1);
    __syncthreads();
    atomicAdd(&counts[threadIdx.x], own[threadIdx.x]);
}

extern "C" __global__ void tiled_product(const float* a, const float* b, float* c, int rows, int depth, int columns) {
    constexpr int TILE = 16;
    __shared__ float a_tile[TILE][TILE], b_tile[TILE][TILE];
    int x = threadIdx.x, y = threadIdx.y;
    int column = blockIdx.x * TILE + x, row = blockIdx.y * TILE + y;

    float total = 0;
    for (int step = 0; step < (depth + TILE - 1) / TILE; step++) {
        int start = step * TILE;
        a_tile[y][x] = row < rows && start + x < depth ? a[row * depth + start + x] : 0.0f;
        b_tile[y][x] = start + y < depth && column < columns ? b[(start + y) * columns + column] : 0.0f;
        __syncthreads();
        for (int k = 0; k < TILE; k++) total += a_tile[y][k] * b_tile[k][x];
        __syncthreads();
    }
    if (row < rows && column < columns) c[row * columns + column] = total;
}

extern "C" __global__ void gaussian(const float* image, float* out, int height, int width) {
    const float weights[5] = {1 / 16.f, 4 / 16.f, 6 / 16.f, 4 / 16.f, 1 / 16.f};
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;
    float total = 0;
    for (int i = 0; i < 5; i++) {
        const float* row = image + min(max(y + i - 2, 0), height - 1) * width;
        float across = 0;
        for (int j = 0; j < 5; j++) across += weights[j] * row[min(max(x + j - 2, 0), width - 1)];
        total += weights[i] * across;
    }
    out[y * width + x] = total;
}

extern "C" __global__ void attract(const float* bodies, float* accelerations, int count) {
    constexpr int TILE = 256;
    __shared__ float tile[TILE][4];
    int own = threadIdx.x, i = blockIdx.x * TILE + own;
    const float* body = bodies + 4 * min(i, count - 1);
    float x = body[0], y = body[1], z = body[2];

    float ax = 0, ay = 0, az = 0;
    for (int step = 0; step < (count + TILE - 1) / TILE; step++) {
        int source = step * TILE + own;
        for (int field = 0; field < 4; field++) tile[own][field] = source < count ? bodies[4 * source + field] : 0.0f;
        __syncthreads();
        for (int j = 0; j < TILE; j++) {
            float dx = tile[j][0] - x, dy = tile[j][1] - y, dz = tile[j][2] - z;
            float squared = 0.01f + dx * dx + dy * dy + dz * dz;
            float pull = tile[j][3] / (squared * sqrtf(squared));
            ax += pull * dx;
            ay += pull * dy;
            az += pull * dz;
        }
        __syncthreads();
    }
    if (i < count) {
        accelerations[3 * i] = ax;
        accelerations[3 * i + 1] = ay;
        accelerations[3 * i + 2] = az;
    }
}

extern "C" __global__ void escape_times(int* times, int rows, int columns, float pixel_width, float pixel_height,
                                        int limit) {
    int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
    if (column >= columns || row >= rows) return;
    float cx = -2.25f + column * pixel_width, cy = -1.25f + row * pixel_height;
    float x = 0, y = 0;
    int steps = 0;
    while (steps < limit && x * x + y * y <= 4) {
        float next = x * x - y * y + cx;
        y = 2 * x * y + cy;
        x = next;
        steps++;
    }
    times[row * columns + column] = steps;
}

// Kernels that WAVE was not tuned on.

extern "C" __global__ void relax(const float* u, float* out, int depth, int height, int width) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y, z = blockIdx.z;
    if (x < 1 || x >= width - 1 || y < 1 || y >= height - 1 || z < 1 || z >= depth - 1) return;
    int plane = height * width, at = z * plane + y * width + x;
    out[at] = (u[at - 1] + u[at + 1] + u[at - width] + u[at + width] + u[at - plane] + u[at + plane]) * 0.125f;
}

extern "C" __global__ void smooth(const float* values, const int* starts, const int* neighbours, float* out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float total = 0, own = values[i];
    for (int k = starts[i]; k < starts[i + 1]; k++) {
        float gap = values[neighbours[k]] - own;
        total += gap * gap;
    }
    out[i] = total;
}

extern "C" __global__ void decay(const float* values, float* out, int n, int steps) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float x = values[i];
    for (int step = 0; step < steps; step++) x = x * 0.999f + 0.5f;
    out[i] = x;
}
