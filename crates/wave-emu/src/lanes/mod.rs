//! The lane loops: each pure instruction of the table, compiled over 16 lanes at a time for each vector extension.
#![allow(unsafe_code)]

use std::array::from_fn;
use std::ptr::{copy_nonoverlapping, null, null_mut};

use wave_isa::{Function, Lane, Op, Type, Visitor};

use crate::mask::{Active, CHUNK, Mask, bits};

/// One register of 16 lanes.
#[derive(Clone, Copy, Debug, zerocopy::FromZeros)]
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
    pub scalar: fn(u64, u64, u64, u64) -> u64,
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

    /// Whether each word is `first` plus its step.
    #[inline(always)]
    unsafe fn is_line(words: &Chunk, first: u32, steps: &Chunk) -> bool {
        (0..CHUNK).fold(0, |off, lane| off | words.0[lane].wrapping_sub(steps.0[lane]) ^ first) == 0
    }

    /// Writes these lanes of a chunk.
    #[inline(always)]
    unsafe fn blend(target: *mut Chunk, new: [u32; CHUNK], lanes: u16) {
        // SAFETY: the caller vouches for the chunk.
        let target = unsafe { &mut *target };
        if lanes == u16::MAX { *target = Chunk(new) } else { blend_some(target, &Chunk(new), lanes) }
    }
}

/// Kept apart, because inlined it stops the compiler from vectorising the lane loop.
#[inline(never)]
fn blend_some(target: &mut Chunk, new: &Chunk, lanes: u16) {
    for lane in 0..CHUNK {
        let chosen = u32::from(u32::from(lanes) & 1 << lane != 0).wrapping_neg();
        target.0[lane] = new.0[lane] & chosen | target.0[lane] & !chosen;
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
unsafe fn write<V: Vectors, T: Lane>(rows: [*mut Chunk; 2], chunk: usize, words: [[u32; CHUNK]; 2], lanes: u16) {
    // SAFETY: the caller vouches for the rows and for the vector extension.
    unsafe {
        if const { matches!(T::TYPE, Type::Pred) } {
            let target = rows[0].cast::<u16>().add(chunk);
            *target = V::pack(words[0]) & lanes | *target & !lanes;
            return;
        }
        V::blend(rows[0].add(chunk), words[0], lanes);
        if const { T::TYPE.is_wide() } {
            V::blend(rows[1].add(chunk), words[1], lanes);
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
            const LOOPS: Loops = Loops {
                name: Self::NAME,
                compile: |op| op.visit(Self),
                fill: Self::fill,
                regular_chunks: Self::regular_chunks,
                copy: Self::copy,
            };

            $(#[target_feature(enable = $features)])?
            unsafe fn copy(from: *const u8, to: *mut u8, bytes: usize, ahead: usize) {
                const LINE: usize = size_of::<Chunk>();
                let whole = bytes / LINE * LINE;
                // SAFETY: the caller vouches for the bytes.
                unsafe {
                    for at in (0..whole).step_by(LINE) {
                        prefetch(from.wrapping_add(at + ahead));
                        copy_nonoverlapping(from.add(at), to.add(at), LINE);
                    }
                    if whole != bytes {
                        copy_nonoverlapping(from.add(whole), to.add(whole), bytes - whole);
                    }
                }
            }

            $(#[target_feature(enable = $features)])?
            unsafe fn regular_chunks(row: *const Chunk, step: u32, active: &Active) -> [u64; 2] {
                let steps = Chunk(from_fn(|lane| step.wrapping_mul(lane as u32)));
                let (mut growing, mut alike) = (0, 0);
                for chunk in bits(active.chunks).filter(|&chunk| active.mask.0[chunk] == u16::MAX) {
                    // SAFETY: the caller vouches for the row, and `Loops::best` for the vector extension.
                    unsafe {
                        let (words, first) = (&*row.add(chunk), *row.add(chunk).cast::<u32>());
                        let wraps = (first ^ first.wrapping_add(steps.0[CHUNK - 1])) >> 31 != 0;
                        growing |= u64::from(Self::is_line(words, first, &steps) & !wraps) << chunk;
                        alike |= u64::from(Self::is_line(words, first, &Chunk([0; CHUNK]))) << chunk;
                    }
                }
                [growing, alike]
            }

            $(#[target_feature(enable = $features)])?
            unsafe fn fill(row: *mut Chunk, base: u32, step: u32, active: &Active) {
                let steps: [u32; CHUNK] = from_fn(|lane| step.wrapping_mul(lane as u32));
                for chunk in bits(active.chunks) {
                    let first = base.wrapping_add(step.wrapping_mul((chunk * CHUNK) as u32));
                    let values = from_fn(|lane| first.wrapping_add(steps[lane]));
                    // SAFETY: the caller vouches for the row.
                    unsafe { Self::blend(row.add(chunk), values, active.mask.0[chunk]) };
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
            pub fn $method<F: Function<Args = ($($lane,)+)>, $($lane: Lane),+>(b: u64, c: u64, d: u64, e: u64) -> u64 {
                F::apply(($($lane::from_bits([b, c, d, e][$at]),)+)).to_bits()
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
mod x86;

#[inline(always)]
fn prefetch(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and x86-64 always has SSE.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(address.cast())
    };
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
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
    /// Among the chunks whose lanes are all active: those of a row that grow by `step` without wrapping as signed or
    /// unsigned numbers, and those that hold one value. The row must hold the active chunks.
    pub regular_chunks: unsafe fn(row: *const Chunk, step: u32, &Active) -> [u64; 2],
    /// Copies bytes that do not overlap, and starts to fetch those that lie `ahead` of them.
    pub copy: unsafe fn(from: *const u8, to: *mut u8, bytes: usize, ahead: usize),
}

impl Loops {
    /// Those that this CPU can run, widest first.
    fn supported() -> impl Iterator<Item = Self> {
        #[cfg(target_arch = "x86_64")]
        let extensions = x86::supported();
        #[cfg(not(target_arch = "x86_64"))]
        let extensions = std::iter::empty();
        extensions.chain([Baseline::LOOPS])
    }

    pub fn best() -> Self {
        Self::supported().next().unwrap_or(Baseline::LOOPS)
    }
}

/// The name of the vector extension that the emulator uses on this CPU.
pub fn vector_extension() -> &'static str {
    Loops::best().name
}

#[cfg(test)]
mod tests;
