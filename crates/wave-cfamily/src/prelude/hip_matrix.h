// 16 x 16 x 16 products: MFMA in waves of 64, and WMMA in waves of 32.
namespace wave {

#ifdef WAVE_RDNA4
constexpr int HALVES = 8;
#else
constexpr int HALVES = WAVE_WIDTH == 64 ? 4 : 16;
#endif
typedef u32 Words __attribute__((ext_vector_type(HALVES / 2)));
typedef _Float16 Halves __attribute__((ext_vector_type(HALVES)));
typedef i16 Shorts __attribute__((ext_vector_type(HALVES)));
typedef float Sums __attribute__((ext_vector_type(256 / WAVE_WIDTH)));

WAVE_FUNCTION Sums mma_f16(Words a, Words b, Sums c) {
    const Halves x = __builtin_bit_cast(Halves, a), y = __builtin_bit_cast(Halves, b);
#if WAVE_WIDTH == 64
    return __builtin_amdgcn_mfma_f32_16x16x16f16(x, y, c, 0, 0, 0);
#elif defined(WAVE_RDNA4)
    return __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(x, y, c);
#else
    return __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(x, y, c);
#endif
}

WAVE_FUNCTION Sums mma_bf16(Words a, Words b, Sums c) {
    const Shorts x = __builtin_bit_cast(Shorts, a), y = __builtin_bit_cast(Shorts, b);
#if WAVE_WIDTH == 64
    return __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(x, y, c, 0, 0, 0);
#elif defined(WAVE_RDNA4)
    return __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32_gfx12(x, y, c);
#else
    return __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32(x, y, c);
#endif
}

}  // namespace wave
