//! How a tile's elements are spread over threads and registers.
//!
//! Every extent is a power of two, so an element's coordinates are some bits of one wide word, in which each axis
//! has its own field. A layout says which of those bits each bit of the thread's number stands for. The other bits
//! number a thread's registers. The fragments of every vendor's matrix units have this form.

use std::ops::Range;

use wave_isa::tile::{AXES, Axes, members};

/// A set of coordinate bits, or one element's coordinates.
pub(crate) type Bits = u128;

/// Bits in a thread's number.
pub(crate) const THREAD_BITS: usize = 10;

/// The members of a set of bits, ascending.
pub(crate) fn each(mut bits: Bits) -> impl Iterator<Item = u8> + Clone {
    std::iter::from_fn(move || {
        let bit = (bits != 0).then(|| bits.trailing_zeros() as u8)?;
        bits &= bits - 1;
        Some(bit)
    })
}

pub(crate) fn set_of(bits: impl IntoIterator<Item = u8>) -> Bits {
    bits.into_iter().fold(0, |set, bit| set | 1 << bit)
}

pub(crate) fn has(bits: Bits, bit: u8) -> bool {
    bits >> bit & 1 != 0
}

/// Every subset of some bits, ascending.
pub(crate) fn subsets(bits: Bits) -> impl Iterator<Item = Bits> + Clone {
    std::iter::successors(Some(0), move |&subset: &Bits| Some(subset.wrapping_sub(bits) & bits).filter(|&s| s != 0))
}

/// Every subset of a list of bits, counting with its first as the lowest.
pub(crate) fn counting(bits: &[u8]) -> impl Iterator<Item = Bits> + Clone + '_ {
    (0..1usize << bits.len())
        .map(|number| set_of(bits.iter().enumerate().filter(|(at, _)| number >> at & 1 != 0).map(|(_, &bit)| bit)))
}

/// The position among [`subsets`] of `within` of the part of `element` that is in it.
pub(crate) fn position(element: Bits, within: Bits) -> usize {
    each(within).enumerate().map(|(at, bit)| usize::from(has(element, bit)) << at).sum()
}

/// The field of each axis in the coordinate word.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Shape {
    starts: [u8; AXES + 1],
}

impl Shape {
    pub fn new(extents: &[u8; AXES]) -> Result<Self, String> {
        let mut starts = [0u8; AXES + 1];
        for (axis, &extent) in extents.iter().enumerate() {
            starts[axis + 1] = starts[axis].saturating_add(extent);
        }
        if u32::from(starts[AXES]) < Bits::BITS { Ok(Self { starts }) } else { Err("its tiles are too large".into()) }
    }

    /// An axis's bits, lowest first.
    pub fn field(&self, axis: u8) -> Range<u8> {
        self.starts[usize::from(axis)]..self.starts[usize::from(axis) + 1]
    }

    pub fn log_extent(&self, axis: u8) -> u8 {
        self.field(axis).len() as u8
    }

    pub fn extent(&self, axis: u8) -> u32 {
        1 << self.log_extent(axis)
    }

    pub fn bits(&self, axes: Axes) -> Bits {
        set_of(members(axes).flat_map(|axis| self.field(axis)))
    }

    /// The axis whose field holds a bit.
    pub fn axis_of(&self, bit: u8) -> u8 {
        self.starts[1..].iter().take_while(|&&start| start <= bit).count() as u8
    }

    /// An element's coordinate along an axis.
    pub fn coordinate(&self, element: Bits, axis: u8) -> u32 {
        (element >> self.field(axis).start) as u32 & (self.extent(axis) - 1)
    }
}

/// Where the elements of a tile are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Layout {
    /// All the tile's bits.
    pub bits: Bits,
    /// What each bit of the thread's number stands for. Threads that differ only where it is `None` hold copies.
    pub threads: [Option<u8>; THREAD_BITS],
}

impl Layout {
    /// Every thread has the one element.
    pub const SCALAR: Self = Self { bits: 0, threads: [None; THREAD_BITS] };

    pub fn new(bits: Bits, threads: impl IntoIterator<Item = Option<u8>>) -> Self {
        let mut layout = Self { bits, ..Self::SCALAR };
        layout.threads.iter_mut().zip(threads).for_each(|(slot, bit)| *slot = bit);
        layout
    }

    /// Neighbouring threads hold neighbouring vectors of up to `2^vector` elements. `order` has the fastest bit first.
    pub fn blocked(order: &[u8], vector: usize, thread_bits: usize) -> Self {
        let vector = vector.min(order.len().saturating_sub(thread_bits));
        Self::new(set_of(order.iter().copied()), order[vector..].iter().take(thread_bits).map(|&bit| Some(bit)))
    }

    /// The bits that number a thread's registers.
    pub fn registers(&self) -> Bits {
        self.bits & !set_of(self.threads.iter().flatten().copied())
    }

    /// The register bits of each element that a thread holds, in the order of its registers.
    pub fn elements(&self) -> impl Iterator<Item = Bits> + Clone + use<> {
        subsets(self.registers())
    }

    /// How many elements a thread holds.
    pub fn count(&self) -> usize {
        1usize.checked_shl(self.registers().count_ones()).unwrap_or(usize::MAX)
    }

    /// The layout in which a tile with only some of these bits meets this one, thread by thread.
    pub fn project(&self, bits: Bits) -> Self {
        Self::new(self.bits & bits, self.threads.map(|slot| slot.filter(|&bit| has(bits, bit))))
    }

    /// The bit of the thread's number that stands for a coordinate bit.
    pub fn holder(&self, bit: u8) -> Option<usize> {
        self.threads.iter().position(|&slot| slot == Some(bit))
    }

    /// The bits of the thread's number that stand for nothing.
    pub fn copies(&self, thread_bits: usize) -> u32 {
        (0..thread_bits).filter(|&at| self.threads[at].is_none()).map(|at| 1 << at).sum()
    }

    /// Whether each thread already holds all that it would in another layout.
    pub fn covers(&self, other: &Self) -> bool {
        self.threads.iter().zip(&other.threads).all(|(own, other)| own.is_none() || own == other)
    }

    /// How many of these bits, from the first, are register bits.
    pub fn leading_registers(&self, bits: impl Iterator<Item = u8>) -> usize {
        let registers = self.registers();
        bits.take_while(|&bit| has(registers, bit)).count()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_blocked_layout_gives_each_element_to_one_thread() {
        let layout = Layout::blocked(&[4, 5, 6, 0, 1, 2, 3], 2, 3);
        let of_thread =
            |thread: usize| set_of((0..3).filter(|at| thread >> at & 1 != 0).flat_map(|at| layout.threads[at]));
        let mut all: Vec<Bits> = (0..8).flat_map(|t| layout.elements().map(move |e| e | of_thread(t))).collect();
        all.sort_unstable();
        assert_eq!(all, (0..128).collect::<Vec<Bits>>());
        assert_eq!(layout.leading_registers(4..7), 2);
    }

    #[test]
    fn positions_count_subsets() {
        assert!(subsets(0b1011_0100).enumerate().all(|(at, subset)| position(subset | 1, 0b1011_0100) == at));
    }
}
