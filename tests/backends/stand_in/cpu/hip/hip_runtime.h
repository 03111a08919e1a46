// The part of HIP's device API that WAVE's source uses, on the CPU.
#pragma once

#include "../device.h"
#include "../matrices.h"

#define __device__
#define __global__ __attribute__((visibility("default")))
#define __launch_bounds__(threads)
#define __shared__ static
#define threadIdx (stand_in::self->id)
#define blockIdx (stand_in::self->workgroup_id)
#define blockDim (stand_in::self->workgroup_size)
#define gridDim (stand_in::self->grid_size)

extern "C" {
float fmaf(float, float, float), fabsf(float), sqrtf(float), floorf(float), ceilf(float), rintf(float), truncf(float);
double fma(double, double, double), fabs(double), sqrt(double), floor(double), ceil(double), rint(double),
    trunc(double);
float exp2f(float), tanhf(float);
}

inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
inline float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
inline long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
inline double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }

inline float __fdividef(float a, float b) { return a / b; }
inline float __fsqrt_rn(float x) { return sqrtf(x); }
inline float __frsqrt_rn(float x) { return 1 / sqrtf(x); }
#define __sinf __builtin_sinf
#define __cosf __builtin_cosf
#define __log2f __builtin_log2f

#define __umul64hi stand_in::multiply_high
#define __popc __builtin_popcount
#define __brev __builtin_bitreverse32
inline int __clz(int x) { return int(stand_in::leading_zeros(x)); }

inline unsigned long long __ballot(int condition) { return stand_in::self->ballot(condition != 0); }
inline unsigned __shfl(unsigned value, int lane) { return stand_in::self->shuffle(value, lane); }
inline void __syncthreads() { stand_in::self->barrier(); }
inline void __syncwarp() { stand_in::self->wave_barrier(); }
inline void __threadfence_block() {}
inline void __threadfence() {}
inline void __threadfence_system() {}

#define STAND_IN_PRODUCT(unit, type, a, b, c) stand_in::multiply<stand_in::unit>(a, b, c, stand_in::from_##type)
#define __builtin_amdgcn_mfma_f32_16x16x16f16(a, b, c, ...) STAND_IN_PRODUCT(Mfma, f16, a, b, c)
#define __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(a, b, c, ...) STAND_IN_PRODUCT(Mfma, bf16, a, b, c)
#define __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(a, b, c) STAND_IN_PRODUCT(Wmma, f16, a, b, c)
#define __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32(a, b, c) STAND_IN_PRODUCT(Wmma, bf16, a, b, c)
#define __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(a, b, c) STAND_IN_PRODUCT(Wmma4, f16, a, b, c)
#define __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32_gfx12(a, b, c) STAND_IN_PRODUCT(Wmma4, bf16, a, b, c)
#define STAND_IN_INTEGERS(unit, a_sign, a, b_sign, b, c, ...) \
    stand_in::multiply_bytes<stand_in::unit>(a, b, c, stand_in::from_integer(a_sign), stand_in::from_integer(b_sign))
#define __builtin_amdgcn_mfma_i32_16x16x32_i8(a, b, c, ...) STAND_IN_INTEGERS(MfmaBytes, true, a, true, b, c, 0)
#define __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32(...) STAND_IN_INTEGERS(Wmma, __VA_ARGS__)
#define __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32_gfx12(...) STAND_IN_INTEGERS(Wmma4Bytes, __VA_ARGS__)
#define STAND_IN_FLOAT8(left, right, ...) \
    stand_in::multiply_bytes<stand_in::Wmma4Bytes>(__VA_ARGS__, stand_in::from_##left, stand_in::from_##right)
#define __builtin_amdgcn_wmma_f32_16x16x16_fp8_fp8_w32_gfx12(...) STAND_IN_FLOAT8(fp8, fp8, __VA_ARGS__)
#define __builtin_amdgcn_wmma_f32_16x16x16_fp8_bf8_w32_gfx12(...) STAND_IN_FLOAT8(fp8, bf8, __VA_ARGS__)
#define __builtin_amdgcn_wmma_f32_16x16x16_bf8_fp8_w32_gfx12(...) STAND_IN_FLOAT8(bf8, fp8, __VA_ARGS__)
#define __builtin_amdgcn_wmma_f32_16x16x16_bf8_bf8_w32_gfx12(...) STAND_IN_FLOAT8(bf8, bf8, __VA_ARGS__)

#define STAND_IN_ATOMIC(name, next)                                                      \
    template <class T> T name(T* at, T x, [[maybe_unused]] T y = {}) {                   \
        return stand_in::atomically(at, [=]([[maybe_unused]] T old) { return (next); }); \
    }                                                                                    \
    template <class T> T name##_system(T* at, T x, T y = {}) { return name(at, x, y); }
STAND_IN_ATOMIC(atomicAdd, old + x)
STAND_IN_ATOMIC(atomicMin, x < old ? x : old)
STAND_IN_ATOMIC(atomicMax, x > old ? x : old)
STAND_IN_ATOMIC(atomicAnd, old& x)
STAND_IN_ATOMIC(atomicOr, old | x)
STAND_IN_ATOMIC(atomicXor, old ^ x)
STAND_IN_ATOMIC(atomicExch, x)
STAND_IN_ATOMIC(atomicCAS, old == x ? y : old)
