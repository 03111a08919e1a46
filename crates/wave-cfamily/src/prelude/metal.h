#include <metal_stdlib>

#pragma METAL fp math_mode(safe)
#pragma METAL fp contract(off)

#define WAVE_FUNCTION inline

typedef int8_t i8;
typedef uint8_t u8;
typedef short i16;
typedef ushort u16;
typedef int i32;
typedef uint u32;
typedef long i64;
typedef ulong u64;

namespace wave {

inline u32 to_bits(float x) { return as_type<u32>(x); }
inline float from_bits(u32 x) { return as_type<float>(x); }
inline float widen_f16(u16 x) { return float(as_type<half>(x)); }
inline u32 round_f16(float x) { return as_type<u16>(half(x)); }

inline float fma(float a, float b, float c) { return metal::fma(a, b, c); }
inline float abs(float x) { return metal::fabs(x); }
inline float sqrt(float x) { return metal::precise::sqrt(x); }
inline float floor(float x) { return metal::floor(x); }
inline float ceil(float x) { return metal::ceil(x); }
inline float rint(float x) { return metal::rint(x); }
inline float trunc(float x) { return metal::trunc(x); }

inline float fast_divide(float a, float b) { return metal::fast::divide(a, b); }
inline float fast_sqrt(float x) { return metal::fast::sqrt(x); }
inline float fast_rsqrt(float x) { return metal::fast::rsqrt(x); }
inline float fast_sin(float x) { return metal::fast::sin(x); }
inline float fast_cos(float x) { return metal::fast::cos(x); }
inline float fast_exp2(float x) { return metal::fast::exp2(x); }
inline float fast_log2(float x) { return metal::fast::log2(x); }
// The fast form overflows to a NaN for large arguments.
inline float fast_tanh(float x) { return metal::precise::tanh(x); }

inline u64 multiply_high(u64 a, u64 b) { return metal::mulhi(a, b); }
inline u32 popcount(u32 x) { return metal::popcount(x); }
inline u32 clz(u32 x) { return metal::clz(x); }
inline u32 reverse_bits(u32 x) { return metal::reverse_bits(x); }

#define WAVE_ALL_MEMORY (metal::mem_flags::mem_device | metal::mem_flags::mem_threadgroup)

inline u32 ballot(bool condition) { return u32(metal::simd_vote::vote_t(metal::simd_ballot(condition))); }
inline u32 shuffle(u32 value, u32 lane) { return metal::simd_shuffle(value, u16(lane)); }
inline void barrier() { metal::threadgroup_barrier(WAVE_ALL_MEMORY); }
inline void wave_barrier() { metal::simdgroup_barrier(WAVE_ALL_MEMORY); }

// The host touches memory only between command buffers, so the device is the widest scope.
enum Scope { workgroup_scope, device_scope, system_scope = device_scope };

template <Scope scope> inline void fence() {
    metal::atomic_thread_fence(WAVE_ALL_MEMORY, metal::memory_order_seq_cst,
                               scope == workgroup_scope ? metal::thread_scope_threadgroup : metal::thread_scope_device);
}

#define WAVE_ATOMIC_VIEW(space, T, Atomic) \
    inline space metal::Atomic* as_atomic(space T* at) { return (space metal::Atomic*)at; }
WAVE_ATOMIC_VIEW(device, u32, atomic_uint)
WAVE_ATOMIC_VIEW(device, i32, atomic_int)
WAVE_ATOMIC_VIEW(device, float, atomic_float)
WAVE_ATOMIC_VIEW(threadgroup, u32, atomic_uint)
WAVE_ATOMIC_VIEW(threadgroup, i32, atomic_int)

template <Scope scope, class Pointer> inline u32 atomic_load(Pointer at) {
    return metal::atomic_load_explicit(as_atomic(at), metal::memory_order_relaxed);
}
// Metal has only the weak form, which may fail with the element unchanged.
template <Scope scope, class Pointer> inline u32 atomic_cas(Pointer at, u32 expected, u32 next) {
    u32 seen = expected;
    while (seen == expected) {
        if (metal::atomic_compare_exchange_weak_explicit(as_atomic(at), &seen, next, metal::memory_order_relaxed,
                                                         metal::memory_order_relaxed))
            break;
    }
    return seen;
}
#define WAVE_ATOMIC(name, function)                                                       \
    template <Scope scope, class Pointer, class T> inline T name(Pointer at, T operand) { \
        return metal::function(as_atomic(at), operand, metal::memory_order_relaxed);      \
    }
WAVE_ATOMIC(atomic_add, atomic_fetch_add_explicit)
WAVE_ATOMIC(atomic_min, atomic_fetch_min_explicit)
WAVE_ATOMIC(atomic_max, atomic_fetch_max_explicit)
WAVE_ATOMIC(atomic_and, atomic_fetch_and_explicit)
WAVE_ATOMIC(atomic_or, atomic_fetch_or_explicit)
WAVE_ATOMIC(atomic_xor, atomic_fetch_xor_explicit)
WAVE_ATOMIC(atomic_exchange, atomic_exchange_explicit)

}  // namespace wave
