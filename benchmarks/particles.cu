// The material-point simulation, the fluid and the path tracer of examples/, as a CUDA programmer would write them: the
// same algorithms on the same arrays, with exact division and square root, and no checks.

struct Vec {
    float x, y, z;
};

struct Mat {
    Vec rows[3];
};

#define HELPER static __device__ __forceinline__

HELPER Vec operator+(Vec a, Vec b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
HELPER Vec operator-(Vec a, Vec b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
HELPER Vec operator*(Vec a, Vec b) { return {a.x * b.x, a.y * b.y, a.z * b.z}; }
HELPER Vec operator*(float s, Vec a) { return {s * a.x, s * a.y, s * a.z}; }
HELPER Vec operator/(Vec a, float s) { return {a.x / s, a.y / s, a.z / s}; }
HELPER float dot(Vec a, Vec b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
HELPER float largest(Vec a) { return fmaxf(fabsf(a.x), fmaxf(fabsf(a.y), fabsf(a.z))); }
HELPER float part(Vec a, int k) { return k == 0 ? a.x : k == 1 ? a.y : a.z; }
HELPER Vec mix(Vec a, Vec b, float t) { return (1 - t) * a + t * b; }

HELPER Vec unit(Vec a) {
    float size = sqrtf(dot(a, a));
    return size > 0 ? a / size : a;
}

HELPER Mat operator+(Mat a, Mat b) { return {{a.rows[0] + b.rows[0], a.rows[1] + b.rows[1], a.rows[2] + b.rows[2]}}; }
HELPER Mat operator-(Mat a, Mat b) { return {{a.rows[0] - b.rows[0], a.rows[1] - b.rows[1], a.rows[2] - b.rows[2]}}; }
HELPER Mat operator*(float s, Mat a) { return {{s * a.rows[0], s * a.rows[1], s * a.rows[2]}}; }
HELPER Vec operator*(Mat a, Vec v) { return {dot(a.rows[0], v), dot(a.rows[1], v), dot(a.rows[2], v)}; }
HELPER Vec operator*(Vec v, Mat a) { return v.x * a.rows[0] + v.y * a.rows[1] + v.z * a.rows[2]; }
HELPER Mat operator*(Mat a, Mat b) { return {{a.rows[0] * b, a.rows[1] * b, a.rows[2] * b}}; }
HELPER Mat diagonal(float s) { return {{{s, 0, 0}, {0, s, 0}, {0, 0, s}}}; }

HELPER Mat transposed(Mat a) {
    const Vec *r = a.rows;
    return {{{r[0].x, r[1].x, r[2].x}, {r[0].y, r[1].y, r[2].y}, {r[0].z, r[1].z, r[2].z}}};
}

HELPER void turn(Vec &a, Vec &b, float cosine, float sine) {
    Vec first = cosine * a - sine * b;
    b = sine * a + cosine * b;
    a = first;
}

HELPER void exchange(Vec &a, Vec &b) {
    Vec first = b;
    b = -1.0f * a;
    a = first;
}

// The rotation of a polar decomposition, and the determinant: five sweeps of Jacobi's rotations, and then Givens's.
HELPER float polar(Mat f, Mat &rotation) {
    float scale = fmaxf(largest(f.rows[0]), fmaxf(largest(f.rows[1]), largest(f.rows[2])));
    Mat columns = transposed((1 / scale) * f), right = diagonal(1), left = diagonal(1);
    for (int sweep = 0; sweep < 5; sweep++) {
#pragma unroll
        for (int pair = 0; pair < 3; pair++) {
            int p = pair / 2, q = pair == 0 ? 1 : 2;
            Vec &a = columns.rows[p], &b = columns.rows[q];
            float gap = dot(b, b) - dot(a, a), twice = 2 * dot(a, b), tangent = 0;
            if (twice != 0) {
                float larger = fmaxf(fabsf(gap), fabsf(twice));
                gap /= larger;
                twice /= larger;
                tangent = twice / (gap + copysignf(sqrtf(gap * gap + twice * twice), gap));
            }
            float cosine = 1 / sqrtf(tangent * tangent + 1);
            turn(a, b, cosine, cosine * tangent);
            turn(right.rows[p], right.rows[q], cosine, cosine * tangent);
        }
    }
#pragma unroll
    for (int pair = 0; pair < 3; pair++) {
        int p = pair / 2, q = pair == 0 ? 1 : 2;
        if (dot(columns.rows[p], columns.rows[p]) < dot(columns.rows[q], columns.rows[q])) {
            exchange(columns.rows[p], columns.rows[q]);
            exchange(right.rows[p], right.rows[q]);
        }
    }
    Mat upper = transposed(columns);
#pragma unroll
    for (int pair = 0; pair < 3; pair++) {
        int p = pair / 2, q = pair == 0 ? 1 : 2;
        float x = part(upper.rows[p], p), y = part(upper.rows[q], p), size = sqrtf(x * x + y * y);
        float cosine = size > 0 ? x / size : 1, sine = size > 0 ? -y / size : 0;
        turn(upper.rows[p], upper.rows[q], cosine, sine);
        turn(left.rows[p], left.rows[q], cosine, sine);
    }
    rotation = transposed(left) * right;
    return (upper.rows[0].x * scale) * (upper.rows[1].y * scale) * (upper.rows[2].z * scale);
}

namespace jelly {

constexpr int CELLS = 128, WALL = 3;
constexpr float DT = 1e-4f, GRAVITY = 9.8f, SHEAR = 60, BULK = 60;

// Calls `visit` with each of the 27 nodes around a position, its weight, and the way to it.
template <class Visit> HELPER void over_nodes(Vec position, Visit visit) {
    Vec scaled = float(CELLS) * position;
    int i = int(scaled.x - 0.5f), j = int(scaled.y - 0.5f), k = int(scaled.z - 0.5f);
    Vec inside = scaled - Vec{float(i), float(j), float(k)};
    Vec below = Vec{1.5f, 1.5f, 1.5f} - inside, middle = inside - Vec{1, 1, 1}, above = inside - Vec{0.5f, 0.5f, 0.5f};
    Vec weights[3] = {0.5f * (below * below), Vec{0.75f, 0.75f, 0.75f} - middle * middle, 0.5f * (above * above)};
#pragma unroll
    for (int n = 0; n < 27; n++) {
        int a = n / 9, b = n / 3 % 3, c = n % 3;
        Vec way = (1.0f / CELLS) * (Vec{float(a), float(b), float(c)} - inside);
        visit(((i + a) * CELLS + j + b) * CELLS + k + c, weights[a].x * weights[b].y * weights[c].z, way);
    }
}

extern "C" __global__ void to_grid(const Vec *__restrict__ x, const Vec *__restrict__ v, const Mat *__restrict__ affine,
                                   Mat *__restrict__ strain, float4 *__restrict__ grid, int n) {
    int p = blockIdx.x * blockDim.x + threadIdx.x;
    if (p >= n) return;
    Mat gradient = affine[p], f = strain[p], rotation;
    f = f + (DT * gradient) * f;
    float volume = polar(f, rotation);
    Mat stress = ((2 * SHEAR) * (f - rotation)) * transposed(f) + diagonal(BULK * volume * (volume - 1));
    Mat push = gradient - (4 * DT * CELLS * CELLS) * stress;
    Vec velocity = v[p];
    strain[p] = f;
    over_nodes(x[p], [&](int node, float weight, Vec way) {
        Vec momentum = weight * (velocity + push * way);
        atomicAdd(&grid[node].x, momentum.x);
        atomicAdd(&grid[node].y, momentum.y);
        atomicAdd(&grid[node].z, momentum.z);
        atomicAdd(&grid[node].w, weight);
    });
}

HELPER float walled(float speed, int at) {
    return (at < WALL && speed < 0) || (at >= CELLS - WALL && speed > 0) ? 0 : speed;
}

extern "C" __global__ void on_grid(float4 *grid, int n) {
    int node = blockIdx.x * blockDim.x + threadIdx.x;
    if (node >= n) return;
    float4 old = grid[node];
    Vec v = Vec{old.x, old.y, old.z} / fmaxf(old.w, 1e-12f) - Vec{0, DT * GRAVITY, 0};
    grid[node] = {walled(v.x, node / (CELLS * CELLS)), walled(v.y, node / CELLS % CELLS), walled(v.z, node % CELLS), old.w};
}

extern "C" __global__ void to_particles(Vec *__restrict__ x, Vec *__restrict__ v, Mat *__restrict__ affine,
                                        const float4 *__restrict__ grid, int n) {
    int p = blockIdx.x * blockDim.x + threadIdx.x;
    if (p >= n) return;
    Vec position = x[p], velocity = {0, 0, 0};
    Mat gradient = diagonal(0);
    over_nodes(position, [&](int node, float weight, Vec way) {
        float4 own = grid[node];
        Vec share = weight * Vec{own.x, own.y, own.z};
        velocity = velocity + share;
        gradient = gradient + Mat{{share.x * way, share.y * way, share.z * way}};
    });
    x[p] = position + DT * velocity;
    v[p] = velocity;
    affine[p] = (4.0f * CELLS * CELLS) * gradient;
}

}  // namespace jelly

namespace fluid {

constexpr int CELLS = 96;
constexpr float DT = 2.5e-4f, GRAVITY = 9.8f, REACH = 1.0f / CELLS, REST_DENSITY = 3.5f, STIFFNESS = 2, VISCOSITY = 20;

// Calls `visit` with each particle in reach, the way to it, and the length of that.
template <class Visit> HELPER void over_neighbours(const Vec *x, const int *starts, Vec position, Visit visit) {
    int i = int(position.x * CELLS), j = int(position.y * CELLS), k = int(position.z * CELLS);
    for (int run = 0; run < 9; run++) {
        int key = ((i + run / 3) * (CELLS + 2) + j + run % 3) * (CELLS + 2) + k + 1;
        for (int other = starts[key - 1], end = starts[key + 2]; other < end; other++) {
            Vec way = x[other] - position;
            if (dot(way, way) < REACH * REACH) visit(other, way, sqrtf(dot(way, way)));
        }
    }
}

extern "C" __global__ void find_pressures(const Vec *__restrict__ x, const int *__restrict__ starts,
                                          float *__restrict__ pressures, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float density = 0;
    over_neighbours(x, starts, x[i], [&](int, Vec, float distance) {
        float nearness = 1 - distance / REACH;
        density += nearness * nearness;
    });
    pressures[i] = STIFFNESS * fmaxf(density - REST_DENSITY, 0);
}

HELPER float boxed(float x) { return fminf(fmaxf(x, 0.001f), 0.999f); }

extern "C" __global__ void advance(const Vec *__restrict__ x, const Vec *__restrict__ v, const int *__restrict__ starts,
                                   const float *__restrict__ pressures, Vec *__restrict__ new_x,
                                   Vec *__restrict__ new_v, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    Vec position = x[i], velocity = v[i], force = {0, -GRAVITY, 0};
    float pressure = pressures[i];
    over_neighbours(x, starts, position, [&](int j, Vec way, float distance) {
        Vec toward = distance > 0 ? way / distance : way;
        force = force + (1 - distance / REACH) * (VISCOSITY * (v[j] - velocity) - (pressure + pressures[j]) / REACH * toward);
    });
    Vec moved = position + DT * (velocity + DT * force);
    moved = {boxed(moved.x), boxed(moved.y), boxed(moved.z)};
    new_x[i] = moved;
    new_v[i] = (moved - position) / DT;
}

}  // namespace fluid

namespace tracer {

constexpr int BOUNCES = 5;
constexpr float FAR = 3e38f;

// The first word of Philox4x32-10 for each draw, with a key of zero, as `wave_gpu.random.Generator` gives.
struct Generator {
    unsigned stream, draws;

    __device__ __forceinline__ float uniform() {
        unsigned a = draws++, b = 0, c = stream, d = 0;
#pragma unroll
        for (unsigned round = 0; round < 10; round++) {
            unsigned first = __umulhi(c, 0xCD9E8D57u) ^ b ^ round * 0x9E3779B9u;
            unsigned third = __umulhi(a, 0xD2511F53u) ^ d ^ round * 0xBB67AE85u;
            b = c * 0xCD9E8D57u;
            d = a * 0xD2511F53u;
            a = first;
            c = third;
        }
        return float(a >> 8) * (1.0f / (1 << 24));
    }
};

extern "C" __global__ void trace(const Vec *__restrict__ centres, const float *__restrict__ radii,
                                 const Vec *__restrict__ colours, const float *__restrict__ roughness,
                                 Vec *__restrict__ image, int spheres, int height, int width, int samples) {
    int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
    if (column >= width || row >= height) return;
    Generator random = {unsigned(row * width + column), 0};
    Vec total = {0, 0, 0};
    for (int sample = 0; sample < samples; sample++) {
        float across = column + random.uniform() - width * 0.5f, up = height * 0.5f - row - random.uniform();
        Vec origin = {0, 0, 0}, direction = unit({across, up, -1.2f * height}), tint = {1, 1, 1};
        for (int bounce = 0; bounce < BOUNCES; bounce++) {
            float nearest = FAR;
            int hit = -1;
            for (int k = 0; k < spheres; k++) {
                Vec way = centres[k] - origin;
                float along = dot(way, direction);
                Vec aside = way - along * direction;
                float gap = radii[k] * radii[k] - dot(aside, aside), distance = along - sqrtf(fmaxf(gap, 0));
                if (gap > 0 && distance > 1e-3f && distance < nearest) nearest = distance, hit = k;
            }
            if (hit < 0) {
                total = total + tint * mix({1, 1, 1}, {0.4f, 0.6f, 1}, 0.5f + 0.5f * direction.y);
                break;
            }
            origin = origin + nearest * direction;
            Vec normal = unit(origin - centres[hit]);
            float z = 2 * random.uniform() - 1, angle = 6.2831853f * random.uniform(), ring = sqrtf(1 - z * z), sine, cosine;
            sincosf(angle, &sine, &cosine);
            Vec mirrored = direction - 2 * dot(direction, normal) * normal;
            direction = unit(mix(mirrored, unit(normal + Vec{ring * cosine, ring * sine, z}), roughness[hit]));
            tint = tint * colours[hit];
        }
    }
    image[row * width + column] = total / float(samples);
}

}  // namespace tracer
