// CUDA's built-in variables, vector types and intrinsics.

#define __CUDACC__ 1
#define __NVCC__ 1
#define __CUDA_ARCH__ 700
#define __CUDACC_VER_MAJOR__ 12
#define __CUDACC_VER_MINOR__ 0
#define CUDA_VERSION 12000
#define CUDART_VERSION 12000
#define __align__(bytes) alignas(bytes)
#define __builtin_align__(bytes) alignas(bytes)
#define CUDART_INF_F INFINITY
#define CUDART_INF HUGE_VAL
#define CUDART_NAN_F NAN
#define CUDART_NAN (0.0 / 0.0)
#define CUDART_PI_F 3.141592654f
#define CUDART_PI M_PI

namespace cuda {
namespace std {
using namespace ::std;
}
}

#define __WAVE_VECTORS(name, T)                                                                   \
    struct name##1 { T x; };                                                                      \
    struct alignas(2 * sizeof(T)) name##2 { T x, y; };                                            \
    struct name##3 { T x, y, z; };                                                                \
    struct alignas(sizeof(T) < 8 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; };                 \
    constexpr name##1 make_##name##1(T x) { return {x}; }                                         \
    constexpr name##2 make_##name##2(T x, T y) { return {x, y}; }                                 \
    constexpr name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }                         \
    constexpr name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
__WAVE_VECTORS(char, signed char)
__WAVE_VECTORS(uchar, unsigned char)
__WAVE_VECTORS(short, short)
__WAVE_VECTORS(ushort, unsigned short)
__WAVE_VECTORS(int, int)
__WAVE_VECTORS(uint, unsigned)
__WAVE_VECTORS(long, long)
__WAVE_VECTORS(ulong, unsigned long)
__WAVE_VECTORS(longlong, long long)
__WAVE_VECTORS(ulonglong, unsigned long long)
__WAVE_VECTORS(float, float)
__WAVE_VECTORS(double, double)

struct dim3 {
    unsigned x, y, z;
    constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
    constexpr dim3(uint3 v) : x(v.x), y(v.y), z(v.z) {}
    constexpr operator uint3() const { return {x, y, z}; }
};

struct cudaExtent { size_t width, height, depth; };
struct cudaPitchedPtr { void* ptr; size_t pitch, xsize, ysize; };

#define __WAVE_AXES(name) {__wave(unsigned, name, 0), __wave(unsigned, name, 1), __wave(unsigned, name, 2)}
const uint3 threadIdx = __WAVE_AXES("local_id");
const uint3 blockIdx = __WAVE_AXES("workgroup_id");
const uint3 blockDim = __WAVE_AXES("workgroup_size");
const uint3 gridDim = __WAVE_AXES("grid_size");
constexpr int warpSize = 32;

// Synchronisation

void __syncthreads() { __wave(void, "barrier"); }
int __syncthreads_count(int condition) { return __wave(int, "barrier_count", condition); }
int __syncthreads_or(int condition) { return __syncthreads_count(condition) != 0; }
int __syncthreads_and(int condition) { return __syncthreads_count(!condition) == 0; }
void __syncwarp(unsigned mask = ~0u) { __wave(void, "dialects.warp_barrier", mask); }
void __threadfence_block() { __wave(void, "fence", "workgroup"); }
void __threadfence() { __wave(void, "fence", "device"); }
void __threadfence_system() { __wave(void, "fence", "system"); }
void __trap() { __wave(void, "dialects.trap"); }
void __nanosleep(unsigned) {}

// Memory. The hints for caches change no value.

#define __WAVE_LOAD(name) template <class T> T name(const T* from) { return *from; }
#define __WAVE_STORE(name) template <class T> void name(T* to, std::type_identity_t<T> value) { *to = value; }
__WAVE_LOAD(__ldg) __WAVE_LOAD(__ldca) __WAVE_LOAD(__ldcg) __WAVE_LOAD(__ldcs) __WAVE_LOAD(__ldlu)
__WAVE_STORE(__stwb) __WAVE_STORE(__stcg) __WAVE_STORE(__stcs) __WAVE_STORE(__stwt)
template <class T> T __ldcv(const T* from) { return *(const volatile T*)from; }

#define __WAVE_ATOMIC(name, operation, scope)                                              \
    template <class T, class = std::enable_if_t<std::is_integral_v<T> || std::__is_among<T, float, double, half, bf16>>> \
    T name(T* to, std::type_identity_t<T> value) {                                         \
        return __wave(T, "_through", to, T, &operation, value, scope);                     \
    }
#define __WAVE_ATOMICS(suffix, scope)                                                                      \
    __WAVE_ATOMIC(atomicAdd##suffix, "atomic_add", scope)                                                  \
    __WAVE_ATOMIC(atomicSub##suffix, "atomic_sub", scope)                                                  \
    __WAVE_ATOMIC(atomicMin##suffix, "atomic_min", scope)                                                  \
    __WAVE_ATOMIC(atomicMax##suffix, "atomic_max", scope)                                                  \
    __WAVE_ATOMIC(atomicAnd##suffix, "atomic_and", scope)                                                  \
    __WAVE_ATOMIC(atomicOr##suffix, "atomic_or", scope)                                                    \
    __WAVE_ATOMIC(atomicXor##suffix, "atomic_xor", scope)                                                  \
    __WAVE_ATOMIC(atomicExch##suffix, "atomic_exchange", scope)                                            \
    template <class T> T atomicCAS##suffix(T* to, std::remove_cv_t<T> expected, std::remove_cv_t<T> value) { \
        static_assert(!std::is_const_v<T>, "an atomic cannot change a `const` element");                   \
        return __wave(T, "_through", to, T, &"atomic_cas", expected, value, scope);                        \
    }                                                                                                      \
    template <class T> T __atomic_cycle##suffix(T* to, T limit, bool rises) {                              \
        for (T seen = atomicOr##suffix(to, 0), found;; seen = found) {                                     \
            T next = rises ? (seen < limit ? seen + 1 : 0) : (seen == 0 || seen > limit ? limit : seen - 1); \
            if ((found = atomicCAS##suffix(to, seen, next)) == seen) return seen;                          \
        }                                                                                                  \
    }                                                                                                      \
    template <class T> T atomicInc##suffix(T* to, std::type_identity_t<T> limit) { return __atomic_cycle##suffix(to, limit, true); } \
    template <class T> T atomicDec##suffix(T* to, std::type_identity_t<T> limit) { return __atomic_cycle##suffix(to, limit, false); }
__WAVE_ATOMICS(, "device")
__WAVE_ATOMICS(_block, "workgroup")
__WAVE_ATOMICS(_system, "system")

// Warps

unsigned __activemask() { return __wave(unsigned, "dialects.warp_active"); }
unsigned __lane_id() { return __wave(unsigned, "dialects.warp_lane") & 31; }
unsigned __ballot_sync(unsigned mask, int condition) { return __wave(unsigned, "dialects.warp_ballot", mask, condition); }
int __any_sync(unsigned mask, int condition) { return __ballot_sync(mask, condition) != 0; }
int __all_sync(unsigned mask, int condition) { return __ballot_sync(mask, !condition) == 0; }
int __uni_sync(unsigned mask, int condition) { return __all_sync(mask, condition) | !__any_sync(mask, condition); }
unsigned __ballot(int condition) { return __ballot_sync(__activemask(), condition); }
int __any(int condition) { return __any_sync(__activemask(), condition); }
int __all(int condition) { return __all_sync(__activemask(), condition); }

#define __WAVE_SHUFFLE(name, routine)                                                        \
    template <class T> auto name##_sync(unsigned mask, T value, int lane, int width = 32) -> decltype(+value) { \
        return __wave(decltype(+value), routine, mask, +value, lane, width);                 \
    }                                                                                        \
    template <class T> auto name(T value, int lane, int width = 32) { return name##_sync(__activemask(), value, lane, width); }
__WAVE_SHUFFLE(__shfl, "dialects.warp_shuffle")
__WAVE_SHUFFLE(__shfl_up, "dialects.warp_shuffle_up")
__WAVE_SHUFFLE(__shfl_down, "dialects.warp_shuffle_down")
__WAVE_SHUFFLE(__shfl_xor, "dialects.warp_shuffle_xor")

template <class T> unsigned __match_any_sync(unsigned mask, T value) {
    return __wave(unsigned, "dialects.warp_match", mask, bitcast<std::make_unsigned_t<T>>(value));
}
template <class T> unsigned __match_all_sync(unsigned mask, T value, int* all) {
    return (*all = __match_any_sync(mask, value) == (mask & __activemask())) ? mask : 0;
}

// The lanes of a mask, one after another.
template <class T, class Combine> T __reduce_sync(unsigned mask, T value, Combine combine) {
    unsigned lanes = __ballot_sync(mask, 1);
    T total = __shfl_sync(mask, value, ffs(lanes) - 1);
    while (lanes &= lanes - 1) total = combine(total, __shfl_sync(mask, value, ffs(lanes) - 1));
    return total;
}
#define __WAVE_REDUCE(name, result) \
    template <class T> auto name(unsigned mask, T value) { return __reduce_sync(mask, +value, [](auto a, auto b) { return result; }); }
__WAVE_REDUCE(__reduce_add_sync, a + b)
__WAVE_REDUCE(__reduce_min_sync, min(a, b))
__WAVE_REDUCE(__reduce_max_sync, max(a, b))
__WAVE_REDUCE(__reduce_and_sync, a & b)
__WAVE_REDUCE(__reduce_or_sync, a | b)
__WAVE_REDUCE(__reduce_xor_sync, a ^ b)

// Integers

int __popc(unsigned x) { return popcount(x); }
int __popcll(unsigned long long x) { return popcount(x); }
int __clz(int x) { return clz(x); }
int __clzll(long long x) { return clz(x); }
int __ffs(int x) { return ffs(x); }
int __ffsll(long long x) { return ffs(x); }
unsigned __brev(unsigned x) { return brev(x); }
unsigned long long __brevll(unsigned long long x) { return brev(x); }
int __mulhi(int x, int y) { return mul_hi(x, y); }
unsigned __umulhi(unsigned x, unsigned y) { return mul_hi(x, y); }
long long __mul64hi(long long x, long long y) { return mul_hi(x, y); }
unsigned long long __umul64hi(unsigned long long x, unsigned long long y) { return mul_hi(x, y); }
int __mul24(int x, int y) { return (x << 8 >> 8) * (y << 8 >> 8); }
unsigned __umul24(unsigned x, unsigned y) { return (x & 0xffffff) * (y & 0xffffff); }
unsigned __sad(int x, int y, unsigned z) { return (x > y ? x - y : y - x) + z; }
unsigned __usad(unsigned x, unsigned y, unsigned z) { return (x > y ? x - y : y - x) + z; }
int __hadd(int x, int y) { return (long(x) + y) >> 1; }
int __rhadd(int x, int y) { return (long(x) + y + 1) >> 1; }
unsigned __uhadd(unsigned x, unsigned y) { return (ulong(x) + y) >> 1; }
unsigned __urhadd(unsigned x, unsigned y) { return (ulong(x) + y + 1) >> 1; }
unsigned umin(unsigned x, unsigned y) { return min(x, y); }
unsigned umax(unsigned x, unsigned y) { return max(x, y); }
long long llmin(long long x, long long y) { return min(x, y); }
long long llmax(long long x, long long y) { return max(x, y); }
unsigned long long ullmin(unsigned long long x, unsigned long long y) { return min(x, y); }
unsigned long long ullmax(unsigned long long x, unsigned long long y) { return max(x, y); }
unsigned __funnelshift_l(unsigned low, unsigned high, unsigned n) { return (ulong(high) << 32 | low) << (n & 31) >> 32; }
unsigned __funnelshift_r(unsigned low, unsigned high, unsigned n) { return (ulong(high) << 32 | low) >> (n & 31); }
unsigned __funnelshift_lc(unsigned low, unsigned high, unsigned n) { return (ulong(high) << 32 | low) << min(n, 32u) >> 32; }
unsigned __funnelshift_rc(unsigned low, unsigned high, unsigned n) { return (ulong(high) << 32 | low) >> min(n, 32u); }
unsigned __byte_perm(unsigned x, unsigned y, unsigned selector) {
    unsigned result = 0;
    for (int i = 0; i < 4; i++) result |= ((ulong(y) << 32 | x) >> 8 * (selector >> 4 * i & 7) & 255) << 8 * i;
    return result;
}
ulong __swap_bytes(ulong x) { return ulong(__builtin_bswap32(x)) << 32 | __builtin_bswap32(x >> 32); }
int __dp4a(int x, int y, int sum) {
    for (int i = 0; i < 32; i += 8) sum += int8_t(x >> i) * int8_t(y >> i);
    return sum;
}
unsigned __dp4a(unsigned x, unsigned y, unsigned sum) {
    for (int i = 0; i < 32; i += 8) sum += uint8_t(x >> i) * uint8_t(y >> i);
    return sum;
}

// Floats. A product is fused with a sum only where both are written in one expression, so none of these is.

int __float_as_int(float x) { return bitcast<int>(x); }
unsigned __float_as_uint(float x) { return bitcast<unsigned>(x); }
float __int_as_float(int x) { return bitcast<float>(x); }
float __uint_as_float(unsigned x) { return bitcast<float>(x); }
long long __double_as_longlong(double x) { return bitcast<long long>(x); }
double __longlong_as_double(long long x) { return bitcast<double>(x); }
int __double2hiint(double x) { return bitcast<long>(x) >> 32; }
int __double2loint(double x) { return bitcast<long>(x); }
double __hiloint2double(int high, int low) { return bitcast<double>(long(high) << 32 | unsigned(low)); }
float __double2float_rn(double x) { return x; }
float __saturatef(float x) { return fminf(fmaxf(x, 0), 1); }
float __fdividef(float x, float y) { return x / y; }
float fdividef(float x, float y) { return x / y; }
float __frsqrt_rn(float x) { return 1 / sqrt(double(x)); }
float __exp10f(float x) { return exp10f(x); }
void __sincosf(float x, float* sine, float* cosine) { sincosf(x, sine, cosine); }

#define __WAVE_ROUNDED(T, f, fused)                     \
    T __##f##add_rn(T x, T y) { return x + y; }         \
    T __##f##sub_rn(T x, T y) { return x - y; }         \
    T __##f##mul_rn(T x, T y) { return x * y; }         \
    T __##f##div_rn(T x, T y) { return x / y; }         \
    T __##f##rcp_rn(T x) { return 1 / x; }              \
    T __##f##sqrt_rn(T x) { return sqrt(x); }           \
    T fused(T x, T y, T z) { return fma(x, y, z); }
__WAVE_ROUNDED(float, f, __fmaf_rn)
__WAVE_ROUNDED(double, d, __fma_rn)

// Where either type has 64 bits, a NaN gives the top bit alone.
template <class To, class From> To __whole(From x) {
    return (sizeof(To) == 8 || sizeof(From) == 8) && isnan(x) ? To(1) << (8 * sizeof(To) - 1) : To(x);
}
#define __WAVE_TO_INTEGER(from, From, to, To)                             \
    To __##from##2##to##_rn(From x) { return __whole<To>(rint(x)); }      \
    To __##from##2##to##_rz(From x) { return __whole<To>(x); }            \
    To __##from##2##to##_ru(From x) { return __whole<To>(ceil(x)); }      \
    To __##from##2##to##_rd(From x) { return __whole<To>(floor(x)); }     \
    From __##to##2##from##_rn(To x) { return x; }
#define __WAVE_TO_INTEGERS(from, From)                       \
    __WAVE_TO_INTEGER(from, From, int, int)                  \
    __WAVE_TO_INTEGER(from, From, uint, unsigned)            \
    __WAVE_TO_INTEGER(from, From, ll, long long)             \
    __WAVE_TO_INTEGER(from, From, ull, unsigned long long)
__WAVE_TO_INTEGERS(float, float)
__WAVE_TO_INTEGERS(double, double)

// Complex numbers

#define __WAVE_COMPLEX(T, name, f)                                                                                \
    typedef T##2 cu##name##Complex;                                                                               \
    T##2 make_cu##name##Complex(T real, T imaginary) { return {real, imaginary}; }                                \
    T cuCreal##f(T##2 z) { return z.x; }                                                                          \
    T cuCimag##f(T##2 z) { return z.y; }                                                                          \
    T cuCabs##f(T##2 z) { return hypot(z.x, z.y); }                                                               \
    T##2 cuConj##f(T##2 z) { return {z.x, -z.y}; }                                                                \
    T##2 cuCadd##f(T##2 a, T##2 b) { return {a.x + b.x, a.y + b.y}; }                                             \
    T##2 cuCsub##f(T##2 a, T##2 b) { return {a.x - b.x, a.y - b.y}; }                                             \
    T##2 cuCmul##f(T##2 a, T##2 b) { return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x}; }
__WAVE_COMPLEX(float, Float, f)
__WAVE_COMPLEX(double, Double, )
typedef float2 cuComplex, cufftComplex;
typedef double2 cufftDoubleComplex;
typedef float cufftReal;
float2 make_cuComplex(float real, float imaginary) { return {real, imaginary}; }
