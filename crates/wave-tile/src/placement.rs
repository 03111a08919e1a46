//! Where a tile's elements are in shared memory.

use smallvec::SmallVec;

use crate::layout::{Bits, Layout, each, has};

/// Banks of shared memory, as bits of a word's offset.
const BANK_BITS: usize = 5;

/// An element's offset is the sum, or if swizzled the exclusive or, of the images of its coordinate bits.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Placement {
    images: SmallVec<[(u8, u32); 16]>,
    pub swizzled: bool,
    /// The elements that it spans.
    pub len: u32,
}

impl Placement {
    /// Rows of the bits `along`, each followed by `padding` unused elements.
    pub fn padded(along: &[u8], across: &[u8], padding: u32) -> Self {
        let pitch = (1 << along.len()) + padding;
        let images = (0..).zip(along).map(|(at, &bit)| (bit, 1 << at));
        let images = images.chain((0..).zip(across).map(|(at, &bit)| (bit, pitch << at))).collect();
        Self { images, swizzled: false, len: pitch << across.len() }
    }

    /// Panels of rows of up to 128 bytes, whose 16-byte pieces are permuted so that the same piece of eight rows meets
    /// no bank twice. TMA writes this form, and `wgmma` reads it. Elements take `2^log_size` bytes.
    pub fn panels(along: &[u8], across: &[u8], log_size: usize) -> Self {
        let (row, outer) = along.split_at(along.len().min(7 - log_size));
        let order = row.iter().chain(across).chain(outer);
        // Bits 7 to 9 of a byte offset flip bits 4 to 6, as far as those are within a row.
        let image = |at: usize| {
            let flipped = (at + log_size).checked_sub(7).map(|nth| nth + 4 - log_size).filter(|&bit| bit < row.len());
            1 << at | flipped.map_or(0, |bit| 1 << bit)
        };
        let images = order.enumerate().map(|(at, &bit)| (bit, image(at))).collect();
        Self { images, swizzled: true, len: 1 << (along.len() + across.len()) }
    }

    /// Words for some bits, such that a wave meets no bank twice in either layout.
    pub fn between(from: &Layout, to: &Layout, bits: Bits) -> Self {
        let lanes = |layout: &Layout| layout.threads.into_iter().take(BANK_BITS).flatten().filter(|&b| has(bits, b));
        let mut order: Vec<u8> = Vec::new();
        for bit in lanes(from).chain(lanes(to)).chain(each(bits)) {
            order.extend((!order.contains(&bit)).then_some(bit));
        }
        let is_read_across = |bit: u8| lanes(to).any(|other| other == bit);
        let mut spare_banks = (0..BANK_BITS.min(order.len())).filter(|&at| !is_read_across(order[at]));
        let mut image = |at: usize, bit: u8| {
            let bank = if at >= BANK_BITS && is_read_across(bit) { spare_banks.next() } else { None };
            1 << at | bank.map_or(0, |bank| 1 << bank)
        };
        let images = order.iter().enumerate().map(|(at, &bit)| (bit, image(at, bit))).collect();
        Self { images, swizzled: true, len: 1 << order.len() }
    }

    /// Words for a layout's bits, such that neighbouring threads have neighbours.
    pub fn in_order_of(layout: &Layout) -> Self {
        let threads: Vec<u8> = layout.threads.into_iter().flatten().filter(|&bit| has(layout.bits, bit)).collect();
        Self::padded(&threads, &each(layout.registers()).collect::<Vec<_>>(), 0)
    }

    pub fn image(&self, bit: u8) -> u32 {
        self.images.iter().find(|&&(own, _)| own == bit).map_or(0, |&(_, image)| image)
    }

    /// The offset of an element.
    pub fn offset(&self, element: Bits) -> u32 {
        let images = each(element).map(|bit| self.image(bit));
        images.fold(0, |offset, image| if self.swizzled { offset ^ image } else { offset + image })
    }

    /// The register bits of a layout that make vectors of up to `2^most` neighbours, lowest first.
    pub fn vector(&self, layout: &Layout, most: usize) -> SmallVec<[u8; 4]> {
        let bit_at = |at: usize| self.images.iter().find(|&&(_, image)| image == 1 << at).map(|&(bit, _)| bit);
        let mut bits: SmallVec<[u8; 4]> =
            (0..most).map_while(|at| bit_at(at).filter(|&bit| has(layout.registers(), bit))).collect();
        while self.images.iter().any(|(bit, image)| !bits.contains(bit) && image % (1 << bits.len()) != 0) {
            bits.pop();
        }
        bits
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::layout::{counting, subsets};

    #[test]
    fn panels_follow_the_copy_engines_swizzle() {
        for (row_bits, mask) in [(4, 0x10), (5, 0x30), (6, 0x70)] {
            let bits: Vec<u8> = (0..row_bits + 4).collect();
            let placement = Placement::panels(&bits[..row_bits.into()], &bits[row_bits.into()..], 1);
            for element in 0..placement.len {
                let bytes = 2 * element;
                assert_eq!(2 * placement.offset(element.into()), bytes ^ (bytes >> 3 & mask));
            }
        }
    }

    #[test]
    fn a_transposition_meets_no_bank_twice() {
        let (rows, columns): (Vec<u8>, Vec<u8>) = ((0..12).collect(), (6..12).chain(0..6).collect());
        let layouts = [Layout::blocked(&rows, 2, 8), Layout::blocked(&columns, 2, 8)];
        let placement = Placement::between(&layouts[0], &layouts[1], 0xFFF);
        let distinct = |offsets: Vec<u32>| offsets.into_iter().collect::<std::collections::HashSet<_>>().len();
        assert_eq!(distinct(subsets(0xFFF).map(|element| placement.offset(element)).collect()), 4096);
        for layout in layouts {
            let lanes: Vec<u8> = layout.threads[..5].iter().flatten().copied().collect();
            assert_eq!(distinct(counting(&lanes).map(|element| placement.offset(element) % 32).collect()), 32);
        }
    }
}
