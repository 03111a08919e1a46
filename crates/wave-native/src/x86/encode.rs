//! From rows of the table to bytes.

use super::table::{Scheme, X};
use crate::Isa;
use crate::machine::{Label, Test};

/// What ModRM names beside its register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Place {
    Register(u8),
    Memory {
        base: u8,
        /// A register and its scale.
        index: Option<(u8, usize)>,
        offset: i32,
    },
    /// A position in the bytes being written.
    Own(usize),
}

impl Place {
    pub fn at(base: u8, offset: usize) -> Self {
        Self::Memory { base, index: None, offset: offset as i32 }
    }
}

/// The operands of an instruction, by [letter](super::table::Row::operands). Those that it lacks are 0.
#[derive(Clone, Copy, Debug)]
pub(super) struct Fields {
    pub r: u8,
    pub v: u8,
    pub m: Place,
    pub immediate: i32,
    pub wide: bool,
    /// Added to the opcode.
    pub condition: u8,
    /// The write mask, or 0 for none.
    pub mask: u8,
}

impl Fields {
    pub fn new(r: u8, m: Place) -> Self {
        Self { r, v: 0, m, immediate: 0, wide: false, condition: 0, mask: 0 }
    }
}

pub(super) fn condition(test: Test) -> u8 {
    match test {
        Test::Below => 2,
        Test::NotBelow => 3,
        Test::Equal | Test::Disjoint => 4,
        Test::Unequal | Test::Overlap => 5,
        Test::NotAbove => 6,
        Test::Above => 7,
        Test::Less => 12,
        Test::AtLeast => 13,
        Test::AtMost => 14,
        Test::Greater => 15,
    }
}

pub(super) struct Assembler {
    has_evex: bool,
    pub bytes: Vec<u8>,
    labels: Vec<Option<usize>>,
    /// Where each 32-bit distance to a label ends.
    references: Vec<(usize, Label)>,
}

impl Assembler {
    pub fn new(isa: Isa, bytes: Vec<u8>, labels: u32) -> Self {
        Self { has_evex: isa == Isa::Avx512, bytes, labels: vec![None; labels as usize], references: Vec::new() }
    }

    pub fn put(&mut self, op: X, Fields { r, v, m, immediate, wide, condition, mask }: Fields) {
        let row = op.row();
        let is_evex =
            row.scheme == Scheme::Evex || self.has_evex && matches!(row.scheme, Scheme::Whole | Scheme::Start);
        let (r, w) = (r | row.digit, u8::from([false, true, wide, is_evex][row.width as usize]));
        let (x, b) = match m {
            Place::Register(number) => (number >> 4, number >> 3 & 1),
            Place::Memory { base, index, .. } => (index.map_or(0, |index| index.0 >> 3), base >> 3),
            Place::Own(_) => (0, 0),
        };
        let extension = (r >> 3 & 1) << 2 | x << 1 | b;
        let prefix = [0, 0x66, 0xF3, 0xF2].iter().position(|&prefix| prefix == row.prefix).unwrap_or(0) as u8;
        if row.scheme == Scheme::Legacy {
            self.bytes.extend((row.prefix != 0).then_some(row.prefix));
            // Without the prefix, byte registers 4 to 7 are the high halves of others.
            if w != 0 || extension != 0 || matches!(op, X::MovStoreByte | X::MovzxByte | X::MovsxByte) {
                self.bytes.push(0x40 | w << 3 | extension);
            }
            self.bytes.extend((row.map == 1).then_some(0x0F));
        } else if is_evex {
            let length = if row.scheme == Scheme::Start { 0 } else { 0x40 };
            let first = !extension << 5 | !r & 0x10 | row.map;
            self.bytes.extend([0x62, first, w << 7 | (!v & 15) << 3 | 4 | prefix, length | (!v & 0x10) >> 1 | mask]);
        } else {
            let last = (!v & 15) << 3 | u8::from(matches!(row.scheme, Scheme::Long | Scheme::Whole)) << 2 | prefix;
            match (row.map, w, x, b) {
                (1, 0, 0, 0) => self.bytes.extend([0xC5, !extension >> 2 << 7 | last]),
                _ => self.bytes.extend([0xC4, !extension << 5 | row.map, w << 7 | last]),
            }
        }
        self.bytes.push(row.opcode + condition);
        let trailing = match row.operands.last() {
            Some(b'b' | b'x') => 1,
            Some(b'd') => 4,
            _ => 0,
        };
        self.operands(r & 7, m, trailing, is_evex);
        self.bytes.extend(&immediate.to_le_bytes()[..trailing]);
    }

    /// EVEX would scale a one-byte offset, so it gets none.
    fn operands(&mut self, r: u8, m: Place, trailing: usize, is_evex: bool) {
        match m {
            Place::Register(number) => self.bytes.push(0xC0 | r << 3 | number & 7),
            Place::Own(position) => {
                self.bytes.push(r << 3 | 5);
                let end = self.bytes.len() + 4 + trailing;
                self.bytes.extend((position.wrapping_sub(end) as i32).to_le_bytes());
            }
            Place::Memory { base, index, offset } => {
                let (mode, length) = match i8::try_from(offset) {
                    Ok(0) if base & 7 != 5 => (0, 0),
                    Ok(_) if !is_evex => (0x40, 1),
                    _ => (0x80, 4),
                };
                match index.or((base & 7 == 4).then_some((4, 1))) {
                    Some((index, scale)) => {
                        self.bytes
                            .extend([mode | r << 3 | 4, (scale.ilog2() as u8) << 6 | (index & 7) << 3 | base & 7]);
                    }
                    None => self.bytes.push(mode | r << 3 | base & 7),
                }
                self.bytes.extend(&offset.to_le_bytes()[..length]);
            }
        }
    }

    pub fn constant(&mut self, register: u8, bits: u64) {
        let wide = u32::try_from(bits).is_err();
        if wide && i32::try_from(bits as i64).is_err() {
            self.bytes.extend([0x48 | register >> 3, 0xB8 | register & 7]);
            return self.bytes.extend(bits.to_le_bytes());
        }
        self.put(X::MovConstant, Fields { immediate: bits as i32, wide, ..Fields::new(0, Place::Register(register)) });
    }

    /// Makes the next instruction atomic.
    pub fn lock(&mut self) {
        self.bytes.push(0xF0);
    }

    /// Clears the upper halves of the vectors, which would slow the caller's code, and returns.
    pub fn leave(&mut self) {
        self.bytes.extend([0xC5, 0xF8, 0x77, 0xC3]);
    }

    pub fn label(&mut self) -> Label {
        self.labels.push(None);
        Label(self.labels.len() as u32 - 1)
    }

    pub fn place(&mut self, label: Label) {
        self.labels[label.0 as usize] = Some(self.bytes.len());
    }

    fn refer(&mut self, label: Label) {
        self.bytes.extend([0; 4]);
        self.references.push((self.bytes.len(), label));
    }

    pub fn jump(&mut self, test: Option<Test>, label: Label) {
        match test {
            Some(test) => self.bytes.extend([0x0F, 0x80 + condition(test)]),
            None => self.bytes.push(0xE9),
        }
        self.refer(label);
    }

    pub fn address_of(&mut self, register: u8, label: Label) {
        self.put(X::Lea, Fields { wide: true, ..Fields::new(register, Place::Own(0)) });
        self.references.push((self.bytes.len(), label));
    }

    pub fn finish(mut self) -> Vec<u8> {
        for (end, label) in self.references {
            let target = self.labels[label.0 as usize].expect("every label that is named is placed");
            self.bytes[end - 4..end].copy_from_slice(&(target.wrapping_sub(end) as i32).to_le_bytes());
        }
        self.bytes
    }
}
