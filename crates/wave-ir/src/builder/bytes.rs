//! Elements as the bits that they have in memory, in pieces of any width.

use wave_isa::{DType, Op, Type};

use crate::{Builder, Value, Values};

/// The unsigned integer of this many bytes.
pub(crate) fn unsigned(bytes: usize) -> DType {
    [DType::U8, DType::U16, DType::U32, DType::U64][bytes.ilog2() as usize]
}

impl Builder {
    /// What storing an element puts in memory, as an unsigned integer.
    pub(crate) fn stored_bits(&mut self, value: Value, element: DType) -> Value {
        match element.size() {
            8 => self.bitcast(value, Type::I64),
            4 => self.bitcast(value, Type::I32),
            _ => self.with_constant(Op::And, value, (1 << element.bits()) - 1),
        }
    }

    /// What loading an element gives, from its bits as an unsigned integer.
    pub(crate) fn loaded_from(&mut self, bits: Value, element: DType) -> Value {
        match element {
            DType::Bool => self.with_constant(Op::Umin, bits, 1),
            DType::I8 | DType::I16 => {
                let spare = u64::from(32 - element.bits());
                let high = self.with_constant(Op::Shl, bits, spare);
                self.with_constant(Op::Sar, high, spare)
            }
            _ => self.bitcast(bits, element.register()),
        }
    }

    /// An element's bits as unsigned integers of `width` bytes, the lowest first. It has at least one.
    pub(crate) fn split_element(&mut self, value: Value, element: DType, width: usize) -> Values {
        let bits = self.stored_bits(value, element);
        if width == element.size() {
            return Values::from_elem(bits, 1);
        }
        let mut pieces = Values::new();
        for word in self.words(bits) {
            for byte in (0..element.size().min(4)).step_by(width) {
                let shifted = self.with_constant(Op::Shr, word, 8 * byte as u64);
                pieces.push(self.stored_bits(shifted, unsigned(width)));
            }
        }
        pieces
    }

    /// The reverse of [`Builder::split_element`].
    pub(crate) fn join_element(&mut self, pieces: &[Value], element: DType) -> Value {
        if let &[whole] = pieces {
            return self.loaded_from(whole, element);
        }
        let width = element.size() / pieces.len();
        let mut words = Values::new();
        for group in pieces.chunks(4 / width) {
            let mut word = group[0];
            for (at, &piece) in group.iter().enumerate().skip(1) {
                let shifted = self.with_constant(Op::Shl, piece, (8 * width * at) as u64);
                word = self.pure(Op::Or, &[word, shifted]);
            }
            words.push(word);
        }
        let bits = if let [low, high] = words[..] { self.pack(low, high) } else { words[0] };
        self.loaded_from(bits, element)
    }
}
