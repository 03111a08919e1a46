// Compile with -fno-sycl-early-optimizations: in oneAPI 2025.3 they remove barriers that a kernel needs.
#include <sycl/sycl.hpp>

#pragma clang fp contract(off)

#define WAVE_FUNCTION static inline

typedef std::int8_t i8;
typedef std::uint8_t u8;
typedef std::int16_t i16;
typedef std::uint16_t u16;
typedef std::int32_t i32;
typedef std::uint32_t u32;
typedef std::int64_t i64;
typedef std::uint64_t u64;
typedef double __attribute__((may_alias)) any_double;

namespace wave {

struct Triple {
    u32 x, y, z;
};

// SYCL's last axis varies fastest.
template <class Axes> WAVE_FUNCTION Triple reversed(Axes axes) { return {u32(axes[2]), u32(axes[1]), u32(axes[0])}; }

WAVE_FUNCTION sycl::nd_range<3> rows(Triple grid, Triple workgroup) {
    const std::size_t threads = std::size_t(workgroup.x) * workgroup.y * workgroup.z;
    return {{grid.z, grid.y, grid.x * threads}, {1, 1, threads}};
}

WAVE_FUNCTION u32 to_bits(float x) { return sycl::bit_cast<u32>(x); }
WAVE_FUNCTION u64 to_bits(double x) { return sycl::bit_cast<u64>(x); }
WAVE_FUNCTION float from_bits(u32 x) { return sycl::bit_cast<float>(x); }
WAVE_FUNCTION double from_bits(u64 x) { return sycl::bit_cast<double>(x); }
WAVE_FUNCTION float widen_f16(u16 x) { return float(sycl::bit_cast<sycl::half>(x)); }
WAVE_FUNCTION u32 round_f16(float x) { return sycl::bit_cast<u16>(sycl::half(x)); }

// Intel's CPU runtime takes a negated float for the same in all work-items, and keeps only one across a barrier. And
// its vectoriser recurses without end on a loop whose variables trade places. So there, the optimiser must see neither.
template <class T> WAVE_FUNCTION T opaque(T value) {
#ifdef WAVE_CPU_RUNTIME
    volatile T hidden = value;
    return hidden;
#else
    return value;
#endif
}
WAVE_FUNCTION float negate(float x) { return from_bits(to_bits(x) ^ opaque(u32(1) << 31)); }
WAVE_FUNCTION double negate(double x) { return from_bits(to_bits(x) ^ opaque(u64(1) << 63)); }

using sycl::ceil, sycl::floor, sycl::fma, sycl::rint, sycl::sqrt, sycl::trunc;
template <class Float> WAVE_FUNCTION Float abs(Float x) { return sycl::fabs(x); }

// The CPU runtime's native rsqrt, sin and cos are good to only four digits.
#ifdef WAVE_CPU_RUNTIME
namespace rough = sycl;
#else
namespace rough = sycl::native;
#endif

WAVE_FUNCTION float fast_divide(float a, float b) { return sycl::native::divide(a, b); }
WAVE_FUNCTION float fast_sqrt(float x) { return sycl::native::sqrt(x); }
WAVE_FUNCTION float fast_rsqrt(float x) { return rough::rsqrt(x); }
WAVE_FUNCTION float fast_sin(float x) { return rough::sin(x); }
WAVE_FUNCTION float fast_cos(float x) { return rough::cos(x); }
WAVE_FUNCTION float fast_exp2(float x) { return sycl::native::exp2(x); }
WAVE_FUNCTION float fast_log2(float x) { return sycl::native::log2(x); }
WAVE_FUNCTION float fast_tanh(float x) { return sycl::tanh(x); }

WAVE_FUNCTION u64 multiply_high(u64 a, u64 b) { return sycl::mul_hi(a, b); }
WAVE_FUNCTION u32 popcount(u32 x) { return sycl::popcount(x); }
WAVE_FUNCTION u32 clz(u32 x) { return sycl::clz(x); }
WAVE_FUNCTION u32 reverse_bits(u32 x) {
    x = (x >> 1 & 0x55555555u) | (x & 0x55555555u) << 1;
    x = (x >> 2 & 0x33333333u) | (x & 0x33333333u) << 2;
    x = (x >> 4 & 0x0f0f0f0fu) | (x & 0x0f0f0f0fu) << 4;
    x = (x >> 8 & 0x00ff00ffu) | (x & 0x00ff00ffu) << 8;
    return x >> 16 | x << 16;
}

namespace here = sycl::ext::oneapi::this_work_item;

WAVE_FUNCTION u32 ballot(bool condition) {
    u32 lanes = 0;
    sycl::ext::oneapi::group_ballot(here::get_sub_group(), condition).extract_bits(lanes);
    return lanes;
}
// In a partial last sub-group, the lane must still be one that exists.
WAVE_FUNCTION u32 shuffle(u32 value, u32 lane) {
    const sycl::sub_group group = here::get_sub_group();
    return sycl::select_from_group(group, value, lane < group.get_local_linear_range() ? lane : 0);
}
WAVE_FUNCTION void barrier() { sycl::group_barrier(here::get_work_group<3>()); }
WAVE_FUNCTION void wave_barrier() { sycl::group_barrier(here::get_sub_group()); }

// Only this device can reach its allocations, so it is the widest scope.
using Scope = sycl::memory_scope;
constexpr Scope workgroup_scope = Scope::work_group, device_scope = Scope::device, system_scope = Scope::device;

template <Scope scope> WAVE_FUNCTION void fence() { sycl::atomic_fence(sycl::memory_order::acq_rel, scope); }

template <Scope scope, class T> using Atomic = sycl::atomic_ref<T, sycl::memory_order::relaxed, scope>;

template <Scope scope, class T> WAVE_FUNCTION T atomic_load(T* at) { return Atomic<scope, T>(*at).load(); }
template <Scope scope, class T> WAVE_FUNCTION T atomic_cas(T* at, T expected, T next) {
    Atomic<scope, T>(*at).compare_exchange_strong(expected, next);
    return expected;
}
#define WAVE_ATOMIC(name, method)                                            \
    template <Scope scope, class T> WAVE_FUNCTION T name(T* at, T operand) { \
        return Atomic<scope, T>(*at).method(operand);                        \
    }
WAVE_ATOMIC(atomic_add, fetch_add)
WAVE_ATOMIC(atomic_min, fetch_min)
WAVE_ATOMIC(atomic_max, fetch_max)
WAVE_ATOMIC(atomic_and, fetch_and)
WAVE_ATOMIC(atomic_or, fetch_or)
WAVE_ATOMIC(atomic_xor, fetch_xor)
WAVE_ATOMIC(atomic_exchange, exchange)

}  // namespace wave
