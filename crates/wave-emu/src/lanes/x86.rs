//! AVX2 and AVX-512.

use std::arch::x86_64::*;
use std::mem::transmute;

use super::*;

struct Avx2;
impl Avx2 {
    const NAME: &str = "AVX2";
}
impl Vectors for Avx2 {
    #[inline(always)]
    unsafe fn pack(lanes: [u32; CHUNK]) -> u16 {
        // SAFETY: the sizes agree, and the caller vouches for AVX2.
        unsafe {
            let [low, high] = transmute::<[u32; CHUNK], [__m256; 2]>(lanes);
            (_mm256_movemask_ps(low) | _mm256_movemask_ps(high) << 8) as u16
        }
    }

    #[inline(always)]
    unsafe fn blend(target: *mut Chunk, new: [u32; CHUNK], lanes: u16) {
        // SAFETY: as above, and the caller vouches for the chunk.
        unsafe {
            let (target, new) = (target.cast::<__m256>(), transmute::<[u32; CHUNK], [__m256; 2]>(new));
            let to_sign = _mm256_setr_epi32(31, 30, 29, 28, 27, 26, 25, 24);
            for (half, new) in new.into_iter().enumerate() {
                let chosen = _mm256_sllv_epi32(_mm256_set1_epi32((lanes >> (8 * half)).into()), to_sign);
                *target.add(half) = _mm256_blendv_ps(*target.add(half), new, _mm256_castsi256_ps(chosen));
            }
        }
    }
}
lane_loops!(Avx2, "avx2,fma,bmi1,lzcnt,popcnt");

struct Avx512;
impl Avx512 {
    const NAME: &str = "AVX-512";
}
impl Vectors for Avx512 {
    #[inline(always)]
    unsafe fn expand(bits: u16) -> [u32; CHUNK] {
        // SAFETY: the sizes agree, and the caller vouches for AVX-512.
        unsafe { transmute::<__m512i, [u32; CHUNK]>(_mm512_movm_epi32(bits)) }
    }

    #[inline(always)]
    unsafe fn pack(lanes: [u32; CHUNK]) -> u16 {
        // SAFETY: as above.
        unsafe { _mm512_movepi32_mask(transmute::<[u32; CHUNK], __m512i>(lanes)) }
    }

    #[inline(always)]
    unsafe fn blend(target: *mut Chunk, new: [u32; CHUNK], lanes: u16) {
        // SAFETY: as above, and the caller vouches for the chunk.
        unsafe { _mm512_mask_store_epi32(target.cast(), lanes, transmute::<[u32; CHUNK], __m512i>(new)) }
    }

    #[inline(always)]
    unsafe fn is_line(words: &Chunk, first: u32, steps: &Chunk) -> bool {
        // SAFETY: as in `expand`.
        unsafe {
            let line = _mm512_add_epi32(_mm512_set1_epi32(first as i32), transmute::<Chunk, __m512i>(*steps));
            _mm512_cmpneq_epi32_mask(transmute::<Chunk, __m512i>(*words), line) == 0
        }
    }
}
lane_loops!(Avx512, "avx512f,avx512dq,avx512vl,avx512bw,avx512cd,avx2,fma,bmi1,lzcnt,popcnt");

pub(super) fn supported() -> impl Iterator<Item = Loops> {
    macro_rules! detected {
        ($($feature:tt)+) => { $(is_x86_feature_detected!($feature))&&+ };
    }
    let avx2 = detected!("avx2" "fma" "bmi1" "lzcnt" "popcnt");
    let avx512 = avx2 && detected!("avx512f" "avx512dq" "avx512vl" "avx512bw" "avx512cd");
    [avx512.then_some(Avx512::LOOPS), avx2.then_some(Avx2::LOOPS)].into_iter().flatten()
}

#[inline]
pub(super) fn occupied_chunks(mask: &Mask) -> u64 {
    // SAFETY: the sizes agree, and x86-64 always has SSE2.
    unsafe {
        let pairs = transmute::<Mask, [[__m128i; 2]; 4]>(*mask);
        !pairs.iter().rev().fold(0, |empty, &[low, high]| {
            let zeros = _mm_cmpeq_epi8(_mm_packs_epi16(low, high), _mm_setzero_si128());
            empty << 16 | _mm_movemask_epi8(zeros) as u64
        })
    }
}
