//! The lane loops: each pure instruction of the table, compiled over 16 lanes at a time for each vector extension.
#![allow(unsafe_code)]

use std::array::from_fn;
use std::ptr::{null, null_mut};
use std::sync::LazyLock;

use wave_isa::{Function, Lane, Op, Type, Visitor};

use crate::mask::{Active, CHUNK, Mask, bits};

/// One register of 16 lanes.
#[derive(Clone, Copy, Debug)]
#[repr(C, align(64))]
pub(crate) struct Chunk(pub [u32; CHUNK]);

/// Where a lane loop finds 32 bits of an operand: a row of chunks, a predicate's [`Mask`], or (if null) one value.
#[derive(Clone, Copy)]
pub(crate) struct Word {
    pub row: *const Chunk,
    pub value: u32,
}

/// The operands of a lane loop, each as its low and high words.
pub(crate) struct Operands {
    pub inputs: [[Word; 2]; 4],
    pub result: [*mut Chunk; 2],
}

impl Operands {
    pub const NONE: Self = Self { inputs: [[Word { row: null(), value: 0 }; 2]; 4], result: [null_mut(); 2] };
}

/// The compiled forms of a pure instruction.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Compiled {
    /// Gives the result's bits from the operands'.
    pub scalar: fn(&[u64; 4]) -> u64,
    /// Writes the active lanes of the result. Every row that the instruction's types call for must hold the active
    /// chunks.
    pub vector: unsafe fn(&Operands, &Active),
}

/// What the compiler cannot find for itself in portable code.
trait Vectors {
    /// All ones in each lane whose bit is set.
    #[inline(always)]
    unsafe fn expand(bits: u16) -> [u32; CHUNK] {
        from_fn(|lane| if u32::from(bits) & 1 << lane != 0 { u32::MAX } else { 0 })
    }

    /// The reverse of `expand`.
    #[inline(always)]
    unsafe fn pack(lanes: [u32; CHUNK]) -> u16 {
        (0..CHUNK).fold(0, |bits, lane| bits | lanes[lane] & 1 << lane) as u16
    }
}

/// Reads one operand chunk by chunk. A single value is read from `splat` each time, so the loop has no branch.
struct Reader {
    rows: [*const Chunk; 2],
    index_masks: [usize; 2],
}

impl Reader {
    #[inline(always)]
    fn new(words: &[Word; 2], splat: &[Chunk; 2]) -> Self {
        let row = |half: usize| if words[half].row.is_null() { &raw const splat[half] } else { words[half].row };
        let index_mask = |half: usize| if words[half].row.is_null() { 0 } else { usize::MAX };
        Self { rows: [row(0), row(1)], index_masks: [index_mask(0), index_mask(1)] }
    }

    #[inline(always)]
    unsafe fn read<V: Vectors, T: Lane>(&self, chunk: usize) -> [[u32; CHUNK]; 2] {
        // SAFETY: the caller vouches for the rows and for the vector extension.
        unsafe {
            if const { matches!(T::TYPE, Type::Pred) } {
                return [V::expand(*self.rows[0].cast::<u16>().add(chunk)), [0; CHUNK]];
            }
            let low = (*self.rows[0].add(chunk & self.index_masks[0])).0;
            [
                low,
                if const { T::TYPE.is_wide() } {
                    (*self.rows[1].add(chunk & self.index_masks[1])).0
                } else {
                    [0; CHUNK]
                },
            ]
        }
    }
}

#[inline(always)]
unsafe fn blend<V: Vectors>(target: *mut Chunk, new: [u32; CHUNK], lanes: u16) {
    // SAFETY: the caller vouches for the chunk and for the vector extension.
    let (target, chosen) = unsafe { (&mut (*target).0, V::expand(lanes)) };
    for lane in 0..CHUNK {
        target[lane] = new[lane] & chosen[lane] | target[lane] & !chosen[lane];
    }
}

#[inline(always)]
unsafe fn write<V: Vectors, T: Lane>(rows: [*mut Chunk; 2], chunk: usize, words: [[u32; CHUNK]; 2], lanes: u16) {
    // SAFETY: the caller vouches for the rows and for the vector extension.
    unsafe {
        if const { matches!(T::TYPE, Type::Pred) } {
            let target = rows[0].cast::<u16>().add(chunk);
            *target = V::pack(words[0]) & lanes | *target & !lanes;
            return;
        }
        blend::<V>(rows[0].add(chunk), words[0], lanes);
        if const { T::TYPE.is_wide() } {
            blend::<V>(rows[1].add(chunk), words[1], lanes);
        }
    }
}

/// Defines the lane loop of each number of operands, and the visitor that picks one, for one vector extension.
macro_rules! lane_loops {
    ($vectors:ident $(, $features:literal)?) => {
        impl Visitor for $vectors {
            type Output = Compiled;
            lane_loops!(@loop $vectors [$($features)?] unary(B b 0));
            lane_loops!(@loop $vectors [$($features)?] binary(B b 0, C c 1));
            lane_loops!(@loop $vectors [$($features)?] ternary(B b 0, C c 1, D d 2));
            lane_loops!(@loop $vectors [$($features)?] quaternary(B b 0, C c 1, D d 2, E e 3));
        }

        impl $vectors {
            const LOOPS: Loops = Loops { name: Self::NAME, compile: |op| op.visit(Self), fill: Self::fill };

            $(#[target_feature(enable = $features)])?
            unsafe fn fill(row: *mut Chunk, base: u32, step: u32, active: &Active) {
                let steps: [u32; CHUNK] = from_fn(|lane| step.wrapping_mul(lane as u32));
                for chunk in bits(active.chunks) {
                    let first = base.wrapping_add(step.wrapping_mul((chunk * CHUNK) as u32));
                    let values = from_fn(|lane| first.wrapping_add(steps[lane]));
                    // SAFETY: the caller vouches for the row.
                    unsafe { blend::<Self>(row.add(chunk), values, active.mask.0[chunk]) };
                }
            }
        }
    };
    (@loop $vectors:ident [$($features:literal)?] $method:ident($($lane:ident $name:ident $at:literal),+)) => {
        fn $method<F: Function<Args = ($($lane,)+)>, $($lane: Lane),+>(self) -> Compiled {
            $(#[target_feature(enable = $features)])?
            unsafe fn run<F: Function<Args = ($($lane,)+)>, $($lane: Lane),+>(operands: &Operands, active: &Active) {
                $(
                    let words = &operands.inputs[$at];
                    let splat = [Chunk([words[0].value; CHUNK]), Chunk([words[1].value; CHUNK])];
                    let $name = Reader::new(words, &splat);
                )+
                let mut chunks = active.chunks;
                while chunks != 0 {
                    let chunk = chunks.trailing_zeros() as usize;
                    chunks &= chunks - 1;
                    // SAFETY: the caller vouches for the rows, and `Loops::best` for the vector extension.
                    let ($($name,)+) = unsafe { ($($name.read::<$vectors, $lane>(chunk),)+) };
                    let mut words = [[0; CHUNK]; 2];
                    let mut lane = 0;
                    while lane < CHUNK {
                        let arguments = ($($lane::from_bits($name[0][lane] as u64 | ($name[1][lane] as u64) << 32),)+);
                        let bits = F::apply(arguments).to_bits();
                        let is_predicate = const { matches!(F::Result::TYPE, Type::Pred) };
                        words[0][lane] = if is_predicate { (bits as u32).wrapping_neg() } else { bits as u32 };
                        words[1][lane] = (bits >> 32) as u32;
                        lane += 1;
                    }
                    // SAFETY: as above.
                    unsafe { write::<$vectors, F::Result>(operands.result, chunk, words, active.mask.0[chunk]) };
                }
            }
            Compiled { scalar: scalar::$method::<F, $($lane),+>, vector: run::<F, $($lane),+> }
        }
    };
}

mod scalar {
    use wave_isa::{Function, Lane};

    macro_rules! scalar {
        ($($method:ident($($lane:ident $at:literal),+))+) => {$(
            pub fn $method<F: Function<Args = ($($lane,)+)>, $($lane: Lane),+>(bits: &[u64; 4]) -> u64 {
                F::apply(($($lane::from_bits(bits[$at]),)+)).to_bits()
            }
        )+};
    }
    scalar! { unary(B 0) binary(B 0, C 1) ternary(B 0, C 1, D 2) quaternary(B 0, C 1, D 2, E 3) }
}

/// What every CPU of the target has: NEON on AArch64, SSE2 on x86-64.
struct Baseline;
impl Vectors for Baseline {}
impl Baseline {
    const NAME: &str = if cfg!(target_arch = "aarch64") { "NEON" } else { "baseline" };
}
lane_loops!(Baseline);

#[cfg(target_arch = "x86_64")]
mod x86 {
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
}

/// A bit for each chunk that has a lane.
#[inline]
pub(crate) fn occupied_chunks(mask: &Mask) -> u64 {
    #[cfg(target_arch = "x86_64")]
    return x86::occupied_chunks(mask);
    #[cfg(not(target_arch = "x86_64"))]
    mask.0.iter().rev().fold(0, |chunks, &lanes| chunks << 1 | u64::from(lanes != 0))
}

/// The lane loops of one vector extension, which this CPU has.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Loops {
    name: &'static str,
    /// Gives `None` for an instruction that is not pure.
    pub compile: fn(Op) -> Option<Compiled>,
    /// Writes `base + step × lane` to the active lanes of a row, which must hold the active chunks.
    pub fill: unsafe fn(row: *mut Chunk, base: u32, step: u32, &Active),
}

impl Loops {
    /// Those that this CPU can run, widest first.
    pub fn supported() -> Vec<Self> {
        let mut supported = Vec::new();
        #[cfg(target_arch = "x86_64")]
        supported.extend(x86::supported());
        supported.extend([Baseline::LOOPS]);
        supported
    }

    pub fn best() -> Self {
        static BEST: LazyLock<Loops> = LazyLock::new(|| Loops::supported()[0]);
        *BEST
    }
}

/// The name of the vector extension that the emulator uses on this CPU.
pub fn vector_extension() -> &'static str {
    Loops::best().name
}

#[cfg(test)]
mod tests {
    use super::*;

    const EDGES: [u64; 12] = [
        0,
        1,
        31,
        0x7FFF_FFFF,
        0x8000_0000,
        u64::MAX,
        1 << 63,
        0x7F80_0000,
        0x3FC0_0000,
        0xC020_0000,
        0x4004_0000_0000_0000,
        0x7FF0_0000_0000_0000,
    ];

    fn agree(op: Op, ours: u64, expected: u64) -> bool {
        let is_nan = |bits: u64| match op.result_type() {
            Some(Type::F32) => f32::from_bits(bits as u32).is_nan(),
            Some(Type::F64) => f64::from_bits(bits).is_nan(),
            _ => false,
        };
        ours == expected || is_nan(ours) && is_nan(expected)
    }

    #[test]
    fn every_vector_extension_agrees_with_the_table_and_spares_inactive_lanes() {
        const CHUNKS: usize = 9;
        const UNTOUCHED: u32 = 0xAAAA_AAAA;
        let mut mask = Mask::first(CHUNKS * CHUNK);
        (0..CHUNKS * CHUNK).filter(|lane| lane % 13 == 5 || lane / CHUNK == 7).for_each(|lane| mask.set(lane, false));
        let active = Active::new(mask, &mask);
        for loops in Loops::supported() {
            for (op, compiled) in Op::ALL.iter().filter_map(|&op| Some((op, (loops.compile)(op)?))) {
                // Packed halves have NaNs of their own, whose payloads are open.
                let is_packed = op.info().category == wave_isa::Category::Float && op.result_type() == Some(Type::I32);
                let finite = if is_packed { 0x3BFF_3BFF } else { u64::MAX };
                let value =
                    |input: usize, lane: usize| EDGES[[lane, lane / 12, lane * 5 / 7, lane / 5][input] % 12] & finite;
                let mut rows = [[[Chunk([0; CHUNK]); CHUNKS]; 2]; 4];
                let mut predicates = [Mask::EMPTY; 4];
                let mut operands = Operands::NONE;
                for (input, ty) in op.argument_types().enumerate() {
                    for lane in 0..CHUNKS * CHUNK {
                        predicates[input].set(lane, value(input, lane) & 1 != 0);
                        rows[input][0][lane / CHUNK].0[lane % CHUNK] = value(input, lane) as u32;
                        rows[input][1][lane / CHUNK].0[lane % CHUNK] = (value(input, lane) >> 32) as u32;
                    }
                    operands.inputs[input] = [0, 1].map(|half| Word { row: rows[input][half].as_ptr(), value: 0 });
                    if ty == Type::Pred {
                        operands.inputs[input][0].row = (&raw const predicates[input]).cast();
                    }
                }
                let (mut result, mut predicate) = ([[Chunk([UNTOUCHED; CHUNK]); CHUNKS]; 2], !Mask::EMPTY);
                let ty = op.result_type().unwrap();
                operands.result = result.each_mut().map(|row| row.as_mut_ptr());
                if ty == Type::Pred {
                    operands.result[0] = (&raw mut predicate).cast();
                }
                // SAFETY: every row holds the active chunks.
                unsafe { (compiled.vector)(&operands, &active) };
                for lane in 0..CHUNKS * CHUNK {
                    let [low, high] = result.map(|row| u64::from(row[lane / CHUNK].0[lane % CHUNK]));
                    let ours =
                        if ty == Type::Pred { predicate.contains(lane).into() } else { (low | high << 32) & ty.mask() };
                    let expected = match ty {
                        _ if mask.contains(lane) => op.evaluate(&[0, 1, 2, 3].map(|input| value(input, lane))).unwrap(),
                        Type::Pred => 1,
                        _ => (u64::from(UNTOUCHED) * 0x1_0000_0001) & ty.mask(),
                    };
                    assert!(
                        agree(op, ours, expected),
                        "{op:?}, lane {lane}, {}: {ours:#x} is not {expected:#x}",
                        loops.name
                    );
                }
            }
        }
    }
}
