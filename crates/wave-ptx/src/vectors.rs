//! Vector loads and stores. Elements narrower than a word travel packed in words.

use wave_ir::{ArrayId, Inst, Value};
use wave_isa::{DType, Type};

use crate::memory::typed;
use crate::printer::{Printer, emit};

/// The type suffix and the register operand of an access of `bytes` bytes.
fn shape(element: DType, bytes: usize, registers: &[String]) -> (String, String) {
    let ty = if element.size() >= 4 { typed(element) } else { format!("u{}", 8 * bytes.min(4)) };
    match registers {
        [register] => (ty, register.clone()),
        _ => (format!("v{}.{ty}", registers.len()), format!("{{{}}}", registers.join(", "))),
    }
}

impl Printer<'_> {
    pub fn load_vector(&mut self, inst: &Inst, array: ArrayId) {
        let ((space, address), element) = (self.address(array, inst.args[0]), self.function.array(array).element);
        let groups = inst.results.chunks((4 / element.size()).max(1));
        let registers: Vec<String> = groups
            .clone()
            .map(|group| if let &[whole] = group { self.name(whole) } else { self.temporary(Type::I32) })
            .collect();
        let (ty, operand) = shape(element, element.size() * inst.results.len(), &registers);
        emit!(self, "ld.{space}{}.{ty} {operand}, {address}", if self.is_cached(array) { ".nc" } else { "" });
        if element.size() < 4 {
            groups.zip(&registers).for_each(|(group, word)| self.unpack(word, element, group));
        }
    }

    pub fn store_vector(&mut self, inst: &Inst, array: ArrayId) {
        let ((space, address), element) = (self.address(array, inst.args[0]), self.function.array(array).element);
        let (elements, per_word) = (&inst.args[1..], (4 / element.size()).max(1));
        let registers: Vec<String> = elements.chunks(per_word).map(|group| self.pack(element, group)).collect();
        let (ty, operand) = shape(element, element.size() * elements.len(), &registers);
        emit!(self, "st.{space}.{ty} {address}, {operand}");
    }

    fn unpack(&mut self, word: &str, element: DType, results: &[Value]) {
        if element.size() == 2 {
            emit!(self, "mov.b32 {{%half, %other_half}}, {word}");
        }
        for (at, &result) in results.iter().enumerate() {
            let (result, letter) = (self.name(result), if element.is_signed() { 's' } else { 'u' });
            match element.size() {
                2 => emit!(self, "cvt.{letter}32.{letter}16 {result}, {}", ["%half", "%other_half"][at]),
                _ => emit!(self, "bfe.{letter}32 {result}, {word}, {}, 8", 8 * at),
            }
            if element == DType::Bool {
                emit!(self, "min.u32 {result}, {result}, 1");
            }
        }
    }

    /// An operand that holds some elements, the first in its lowest bits.
    pub fn pack(&mut self, element: DType, values: &[Value]) -> String {
        if let &[whole] = values {
            return self.name(whole);
        }
        let (low, high) = values.split_at(values.len() / 2);
        let (low, high, word) = (self.pack(element, low), self.pack(element, high), self.temporary(Type::I32));
        if element.size() == 2 {
            // In this form ptxas rounds two floats to halves with one instruction.
            emit!(self, "cvt.u16.u32 %half, {low}; cvt.u16.u32 %other_half, {high}");
            emit!(self, "mov.b32 {word}, {{%half, %other_half}}");
        } else {
            emit!(self, "prmt.b32 {word}, {low}, {high}, {}", if values.len() == 2 { "0x40" } else { "0x5410" });
        }
        word
    }
}
