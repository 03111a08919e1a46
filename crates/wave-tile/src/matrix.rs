//! A matrix instruction, laid over the coordinate bits of one product.

use wave_ir::abi::{Bit, Fragment, MatrixUnit, Operand};

use crate::layout::{Bits, Layout, set_of};

/// A product's operands are numbered: 0 has its rows, and 1 its columns.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Matrix {
    pub unit: &'static MatrixUnit,
    /// The first coordinate bit of the rows, the columns and the depth that it runs along.
    pub starts: [u8; 3],
    /// Whether the instruction's n, and not its m, runs along the rows.
    pub transposed: bool,
    /// By operand: whether its rows count 0, 2, … 14 and then 1, 3, … 15. `ldmatrix` transposes bytes only in pairs, so
    /// that is how it gives those of an operand whose depth runs across its rows in memory.
    pub interleaved: [bool; 2],
}

impl Matrix {
    /// AMD's sums have their m in registers. Transposed, a thread holds neighbours along a row: it stores them as
    /// vectors, reduces them with few shuffles, and may pass them on to another product as they are.
    pub fn is_better_transposed(unit: &'static MatrixUnit, is_chained: bool) -> bool {
        let merit = |transposed: bool| {
            let matrix = Self { unit, starts: [0, 8, 8], transposed, interleaved: [false; 2] };
            let lanes = |fragment: &'static Fragment| fragment.lanes.iter().map(|&bit| matrix.bit(bit));
            let along_row = set_of(matrix.elements(&unit.sums)) >> 8;
            match is_chained {
                true => {
                    (matrix.fragment(0).is_some_and(|own| lanes(own).eq(lanes(&unit.sums))), along_row.count_ones())
                }
                false => (false, along_row.trailing_ones()),
            }
        };
        merit(true) > merit(false)
    }

    /// The bits of its rows, its columns and its depth.
    pub fn bits(&self) -> [u8; 3] {
        let [m, n, k] = self.unit.shape.bits;
        if self.transposed { [n, m, k] } else { [m, n, k] }
    }

    pub fn bit(&self, bit: Bit) -> Option<u8> {
        let of = |operand: usize, at: u8| match self.interleaved[operand] {
            true => self.starts[operand] + (at + 1) % 4,
            false => self.starts[operand] + at,
        };
        match bit {
            Bit::M(at) => Some(of(self.transposed.into(), at)),
            Bit::N(at) => Some(of((!self.transposed).into(), at)),
            Bit::K(at) => Some(self.starts[2] + at),
            Bit::Same => None,
        }
    }

    /// The instruction's name for an operand.
    pub fn role(&self, operand: usize) -> Operand {
        if (operand == 1) == self.transposed { Operand::A } else { Operand::B }
    }

    /// Where an operand is in registers, if that is known.
    pub fn fragment(&self, operand: usize) -> Option<&'static Fragment> {
        self.unit.operands[self.role(operand) as usize].as_ref()
    }

    /// The same, for an operand that the plan reads or keeps in registers.
    pub fn known_fragment(&self, operand: usize) -> &'static Fragment {
        self.fragment(operand).expect("only a cooperative matrix in shared memory may have no layout")
    }

    pub fn elements(&self, fragment: &Fragment) -> Vec<u8> {
        fragment.elements.iter().filter_map(|&bit| self.bit(bit)).collect()
    }

    /// How many of an operand's element bits are within one register.
    pub fn packed_bits(&self) -> usize {
        2usize.saturating_sub(self.unit.shape.operand.size().ilog2() as usize)
    }

    /// The register bits of an accumulator that tell its instructions apart.
    pub fn blocks(&self, accumulator: &Layout) -> Bits {
        accumulator.registers() & !set_of(self.elements(&self.unit.sums))
    }

    /// The layout of an operand with these bits, beside an accumulator.
    pub fn operand(&self, fragment: &Fragment, bits: Bits, accumulator: &Layout) -> Layout {
        let waves = accumulator.project(bits).threads.into_iter().skip(fragment.lanes.len());
        Layout::new(bits, fragment.lanes.iter().map(|&bit| self.bit(bit)).chain(waves))
    }
}

#[cfg(test)]
mod tests {
    use wave_ir::abi::Units;
    use wave_isa::DType;

    use super::*;
    use crate::fragments::unit_for;

    #[test]
    fn only_amds_units_are_transposed() {
        let choices = |units| {
            let unit = unit_for(units, DType::F16, DType::F32).unwrap();
            [false, true].map(|is_chained| Matrix::is_better_transposed(unit, is_chained))
        };
        assert_eq!([Units::Ampere, Units::Apple].map(choices), [[false; 2]; 2]);
        assert_eq!([Units::Cdna, Units::Rdna4].map(choices), [[true; 2]; 2]);
        assert_eq!(choices(Units::Rdna3), [false, true]);
    }
}
