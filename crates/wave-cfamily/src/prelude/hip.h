#ifndef __HIPCC_RTC__
#include <hip/hip_runtime.h>

#include <hip/hip_fp16.h>
#endif

#if defined(__AMDGCN__) && defined(__GFX9__) != (WAVE_WIDTH == 64)
#error "this source was translated for an architecture with another wave width"
#endif
#ifdef __clang__
#pragma clang fp contract(off)
#endif

#define WAVE_FUNCTION static __device__ inline

typedef signed char i8;
typedef unsigned char u8;
typedef short i16;
typedef unsigned short u16;
typedef int i32;
typedef unsigned u32;
typedef long long i64;
typedef unsigned long long u64;
typedef double __attribute__((may_alias)) any_double;

namespace wave {

WAVE_FUNCTION u32 to_bits(float x) { return __float_as_uint(x); }
WAVE_FUNCTION u64 to_bits(double x) { return u64(__double_as_longlong(x)); }
WAVE_FUNCTION float from_bits(u32 x) { return __uint_as_float(x); }
WAVE_FUNCTION double from_bits(u64 x) { return __longlong_as_double(i64(x)); }

WAVE_FUNCTION float widen_f16(u16 x) { return __half2float(__ushort_as_half(x)); }
WAVE_FUNCTION u32 round_f16(float x) {
#ifdef __AMDGCN__
    asm("" : "+v"(x));  // Or the operation before it joins in one v_fma_mix, and is not rounded to f32 first.
#endif
    return __half_as_ushort(__float2half_rn(x));
}

WAVE_FUNCTION float fma(float a, float b, float c) { return ::fmaf(a, b, c); }
WAVE_FUNCTION double fma(double a, double b, double c) { return ::fma(a, b, c); }
#define WAVE_UNARY(name, single, twice)                       \
    WAVE_FUNCTION float name(float x) { return ::single(x); } \
    WAVE_FUNCTION double name(double x) { return ::twice(x); }
WAVE_UNARY(abs, fabsf, fabs)
WAVE_UNARY(sqrt, sqrtf, sqrt)
WAVE_UNARY(floor, floorf, floor)
WAVE_UNARY(ceil, ceilf, ceil)
WAVE_UNARY(rint, rintf, rint)
WAVE_UNARY(trunc, truncf, trunc)

WAVE_FUNCTION float fast_divide(float a, float b) { return __fdividef(a, b); }
WAVE_FUNCTION float fast_sqrt(float x) { return __fsqrt_rn(x); }
WAVE_FUNCTION float fast_rsqrt(float x) { return __frsqrt_rn(x); }
WAVE_FUNCTION float fast_sin(float x) { return __sinf(x); }
WAVE_FUNCTION float fast_cos(float x) { return __cosf(x); }
WAVE_FUNCTION float fast_exp2(float x) { return exp2f(x); }
WAVE_FUNCTION float fast_log2(float x) { return __log2f(x); }
WAVE_FUNCTION float fast_tanh(float x) { return tanhf(x); }

WAVE_FUNCTION u64 multiply_high(u64 a, u64 b) { return __umul64hi(a, b); }
WAVE_FUNCTION u32 popcount(u32 x) { return __popc(x); }
WAVE_FUNCTION u32 clz(u32 x) { return __clz(i32(x)); }
WAVE_FUNCTION u32 reverse_bits(u32 x) { return __brev(x); }

WAVE_FUNCTION u64 ballot(bool condition) { return __ballot(condition); }
WAVE_FUNCTION u32 shuffle(u32 value, u32 lane) { return __shfl(value, i32(lane)); }
WAVE_FUNCTION void barrier() { __syncthreads(); }
WAVE_FUNCTION void wave_barrier() {
#ifdef __AMDGCN__
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
    __builtin_amdgcn_wave_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
#else
    __syncwarp();
#endif
}

enum Scope { workgroup_scope, device_scope, system_scope };

template <Scope scope> WAVE_FUNCTION void fence() {
    scope == workgroup_scope ? __threadfence_block() : scope == device_scope ? __threadfence() : __threadfence_system();
}

template <Scope scope, class T> WAVE_FUNCTION T atomic_load(T* at) {
#ifdef __AMDGCN__
    return __hip_atomic_load(at, __ATOMIC_RELAXED,
                             scope == system_scope ? __HIP_MEMORY_SCOPE_SYSTEM : __HIP_MEMORY_SCOPE_AGENT);
#else
    return *static_cast<volatile T*>(at);
#endif
}
#define WAVE_ATOMIC(name, function)                                                                          \
    template <Scope scope, class T, class... Operands> WAVE_FUNCTION T name(T* at, Operands... operands) {   \
        return scope == system_scope ? function##_system(at, T(operands)...) : function(at, T(operands)...); \
    }
WAVE_ATOMIC(atomic_add, atomicAdd)
WAVE_ATOMIC(atomic_min, atomicMin)
WAVE_ATOMIC(atomic_max, atomicMax)
WAVE_ATOMIC(atomic_and, atomicAnd)
WAVE_ATOMIC(atomic_or, atomicOr)
WAVE_ATOMIC(atomic_xor, atomicXor)
WAVE_ATOMIC(atomic_exchange, atomicExch)
WAVE_ATOMIC(atomic_cas, atomicCAS)

}  // namespace wave
