//! Sets of the lanes of a workgroup. Here a lane is a thread's linear position in its workgroup.

use std::ops::{BitAnd, BitOr, Not, Range};

use wave_isa::limits;

/// The lanes that a lane loop takes at once.
pub(crate) const CHUNK: usize = 16;
/// The most lanes of a workgroup.
pub(crate) const LANES: usize = limits::WORKGROUP_THREADS as usize;
const CHUNKS: usize = LANES / CHUNK;

/// A bit for each lane, by chunk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C, align(16))]
pub(crate) struct Mask(pub [u16; CHUNKS]);

impl Mask {
    pub const EMPTY: Self = Self([0; CHUNKS]);

    /// The first `count` lanes.
    pub fn first(count: usize) -> Self {
        Self(std::array::from_fn(|chunk| ((1u32 << count.saturating_sub(chunk * CHUNK).min(CHUNK)) - 1) as u16))
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.iter().fold(0, |any, bits| any | bits) == 0
    }

    #[inline]
    pub fn contains(&self, lane: usize) -> bool {
        self.0[lane / CHUNK] >> (lane % CHUNK) & 1 != 0
    }

    #[inline]
    pub fn set(&mut self, lane: usize, value: bool) {
        let bits = &mut self.0[lane / CHUNK];
        *bits = *bits & !(1 << (lane % CHUNK)) | u16::from(value) << (lane % CHUNK);
    }

    /// `self` or its complement.
    #[inline]
    pub fn when(&self, value: bool) -> Self {
        let flip = u16::from(value).wrapping_sub(1);
        Self(std::array::from_fn(|chunk| self.0[chunk] ^ flip))
    }

    /// Takes the bits of `lanes` from `new`.
    #[inline]
    pub fn blend(&mut self, lanes: &Self, new: &Self) {
        *self = *self & !*lanes | *new & *lanes;
    }

    /// A bit for each chunk that has a lane.
    #[inline]
    pub fn chunks(&self) -> u64 {
        crate::lanes::occupied_chunks(self)
    }

    /// The lanes, ascending.
    #[inline]
    pub fn lanes(&self) -> impl Iterator<Item = usize> + '_ {
        bits(self.chunks()).flat_map(|chunk| bits(self.0[chunk].into()).map(move |lane| chunk * CHUNK + lane))
    }

    /// The lowest lane of a mask that has one.
    pub fn lowest(&self) -> usize {
        self.lanes().next().unwrap_or(0)
    }

    pub fn count(&self) -> u64 {
        bits(self.chunks()).map(|chunk| u64::from(self.0[chunk].count_ones())).sum()
    }

    /// The lanes of one wave, from bit 0.
    #[inline]
    pub fn wave(&self, wave: usize, width: usize) -> u64 {
        let first = wave * width;
        let word = self.0[first / 64 * 4..][..4].iter().rev().fold(0, |word, &bits| word << CHUNK | u64::from(bits));
        word >> (first % 64) & u64::MAX >> (64 - width)
    }

    /// The number and lanes of each wave that has any.
    #[inline]
    pub fn waves(&self, width: usize) -> impl Iterator<Item = (usize, u64)> + '_ {
        let end = (64 - self.chunks().leading_zeros() as usize) * CHUNK;
        (0..end.div_ceil(width)).map(move |wave| (wave, self.wave(wave, width))).filter(|&(_, lanes)| lanes != 0)
    }

    /// Adds lanes of one wave.
    pub fn add_to_wave(&mut self, wave: usize, width: usize, lanes: u64) {
        let first = wave * width;
        for (part, bits) in self.0[first / 64 * 4..][..4].iter_mut().enumerate() {
            *bits |= (lanes << (first % 64) >> (part * CHUNK)) as u16;
        }
    }

    /// Every lane of each wave that has any.
    pub fn whole_waves(&self, width: usize) -> Self {
        let mut whole = Self::EMPTY;
        self.waves(width).for_each(|(wave, _)| whole.add_to_wave(wave, width, u64::MAX >> (64 - width)));
        whole
    }
}

impl BitAnd for Mask {
    type Output = Self;
    #[inline]
    fn bitand(self, other: Self) -> Self {
        Self(std::array::from_fn(|chunk| self.0[chunk] & other.0[chunk]))
    }
}

impl BitOr for Mask {
    type Output = Self;
    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(std::array::from_fn(|chunk| self.0[chunk] | other.0[chunk]))
    }
}

impl Not for Mask {
    type Output = Self;
    #[inline]
    fn not(self) -> Self {
        self.when(false)
    }
}

/// The positions of the set bits, ascending.
#[inline(always)]
pub(crate) fn bits(mut word: u64) -> impl Iterator<Item = usize> + Clone {
    std::iter::from_fn(move || {
        let position = (word != 0).then_some(word.trailing_zeros() as usize);
        word &= word.wrapping_sub(1);
        position
    })
}

/// The lanes that an instruction applies to, with the facts that every instruction asks for.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Active {
    pub mask: Mask,
    /// [`Mask::chunks`].
    pub chunks: u64,
    /// No other lane's registers matter any more, so a result may replace a whole register.
    pub whole: bool,
}

impl Active {
    /// `needed` holds the lanes whose registers still matter.
    #[inline]
    pub fn new(mask: Mask, needed: &Mask) -> Self {
        Self { mask, chunks: mask.chunks(), whole: (*needed & !mask).is_empty() }
    }

    /// From the lowest lane to just past the highest. There must be one.
    #[inline]
    pub fn span(&self) -> Range<usize> {
        let (low, high) = (self.chunks.trailing_zeros() as usize, self.chunks.ilog2() as usize);
        let end = (high + 1) * CHUNK - self.mask.0[high].leading_zeros() as usize;
        low * CHUNK + self.mask.0[low].trailing_zeros() as usize..end
    }
}
