// 16 x 16 x 16 products: MFMA in waves of 64, and WMMA in waves of 32. MFMA takes bytes twice as deep.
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

constexpr int BYTES = HALVES == 16 ? 16 : 8;
typedef u32 ByteWords __attribute__((ext_vector_type(BYTES / 4)));
typedef u32 WholeSums __attribute__((ext_vector_type(256 / WAVE_WIDTH)));
typedef int SignedWords __attribute__((ext_vector_type(BYTES / 4)));
typedef int SignedSums __attribute__((ext_vector_type(256 / WAVE_WIDTH)));

template <bool is_signed> WAVE_FUNCTION WholeSums mma_bytes(ByteWords a, ByteWords b, WholeSums c) {
    const SignedWords x = __builtin_bit_cast(SignedWords, a), y = __builtin_bit_cast(SignedWords, b);
    SignedSums sums = __builtin_bit_cast(SignedSums, c);
#ifdef __gfx90a__
    sums = __builtin_amdgcn_mfma_i32_16x16x16i8(x[0], y[0], sums, 0, 0, 0);
    sums = __builtin_amdgcn_mfma_i32_16x16x16i8(x[1], y[1], sums, 0, 0, 0);
#elif WAVE_WIDTH == 64
    sums = __builtin_amdgcn_mfma_i32_16x16x32_i8(__builtin_bit_cast(i64, x), __builtin_bit_cast(i64, y), sums, 0, 0, 0);
#elif defined(WAVE_RDNA4)
    sums = __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32_gfx12(is_signed, x, is_signed, y, sums, false);
#else
    sums = __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32(is_signed, x, is_signed, y, sums, false);
#endif
    return __builtin_bit_cast(WholeSums, sums);
}

WAVE_FUNCTION WholeSums mma_i8(ByteWords a, ByteWords b, WholeSums c) { return mma_bytes<true>(a, b, c); }
#if WAVE_WIDTH == 32
WAVE_FUNCTION WholeSums mma_u8(ByteWords a, ByteWords b, WholeSums c) { return mma_bytes<false>(a, b, c); }
#endif

#ifdef WAVE_RDNA4
#define WAVE_FLOAT8_MMA(ours, theirs)                                                                     \
    WAVE_FUNCTION Sums mma_##ours(ByteWords a, ByteWords b, Sums c) {                                     \
        const SignedWords x = __builtin_bit_cast(SignedWords, a), y = __builtin_bit_cast(SignedWords, b); \
        return __builtin_amdgcn_wmma_f32_16x16x16_##theirs##_w32_gfx12(x, y, c);                          \
    }
WAVE_FLOAT8_MMA(f8e4m3fn_f8e4m3fn, fp8_fp8)
WAVE_FLOAT8_MMA(f8e4m3fn_f8e5m2, fp8_bf8)
WAVE_FLOAT8_MMA(f8e5m2_f8e4m3fn, bf8_fp8)
WAVE_FLOAT8_MMA(f8e5m2_f8e5m2, bf8_bf8)
#endif

}  // namespace wave
