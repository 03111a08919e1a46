//! Notes which plain integers may pass 64 bits, and which must not have. [`wave_ir::passes::overflow`] checks those.

use rustc_hash::FxHashMap;
use wave_ir::passes::overflow::{Integer, Overflows, Risk};
use wave_ir::{Function, Value as Id};
use wave_isa::{DType, Op};

use super::Checker;
use super::value::{Scalar, Value};
use crate::syntax::BinaryOp::{self, *};

#[derive(Default)]
pub(super) struct Unbounded {
    overflows: Overflows,
    /// The bits that the magnitude of a result needs at most, where its operands' types settle that.
    widths: FxHashMap<Id, u32>,
}

impl Unbounded {
    pub fn check(self, function: Function) -> Function {
        self.overflows.check(function, "this integer does not fit in 64 bits: mask it, or make it a float")
    }
}

impl Checker<'_> {
    /// Notes that what follows reads all of a number, and not only its low bits.
    pub(super) fn need_whole(&mut self, value: &Value) {
        if let Value::Scalar(Scalar { id, plain: Some(_), .. }) = *value {
            self.unbounded.overflows.needed.push(id);
        }
    }

    fn width_of(&self, value: &Value) -> u32 {
        match (self.known_integer(value), self.unwidened(value)) {
            (Some(known), _) => 128 - known.unsigned_abs().leading_zeros(),
            (None, Value::Scalar(Scalar { dtype, .. })) if dtype.size() < 8 => {
                dtype.bits() - u32::from(dtype.is_signed())
            }
            (None, Value::Scalar(scalar)) => self.unbounded.widths.get(&scalar.id).copied().unwrap_or(64),
            _ => 64,
        }
    }

    /// Notes a plain result of an operator other than `<<`. `sides` holds its operands, once converted.
    pub(super) fn note_result(&mut self, op: BinaryOp, operands: [&Value; 2], sides: [Id; 2], result: Scalar) {
        let [a, b] = operands.map(|side| self.width_of(side));
        let is_signed = operands.map(|side| match self.known_integer(side) {
            Some(known) => known <= i64::MAX.into(),
            None => side.dtype() != Some(DType::U64),
        });
        let is_mask = |side: &Value| self.known_integer(side).is_some_and(|known| known >= 0);
        let (width, instruction) = match op {
            Add => (a.max(b) + 1, Some(Op::Ladd)),
            Subtract => (a.max(b) + 1, Some(Op::Lsub)),
            Multiply => (a + b, Some(Op::Lmul)),
            Or => (a.max(b), Some(Op::Lor)),
            Xor => (a.max(b), Some(Op::Lxor)),
            And if is_mask(operands[0]) => (a, None),
            And if is_mask(operands[1]) => (b, None),
            And => (a.max(b), None),
            Modulo | Remainder => (b, None),
            _ => (a, None),
        };
        self.unbounded.widths.insert(result.id, width.min(64));
        // A counter would need billions of steps to overflow, so a sum is at risk only if neither term is small.
        let may_outgrow = width > 63 && (op == Multiply || matches!(op, Add | Subtract) && a.min(b) > 32);
        let may_wrap = may_outgrow || is_signed != [true; 2] || result.dtype == DType::U64;
        if let Some(instruction) = instruction.filter(|_| may_wrap && self.frame.rules.checks_operands) {
            let operands = [0, 1].map(|side| Integer { value: sides[side], is_signed: is_signed[side] });
            self.unbounded
                .overflows
                .risks
                .insert(result.id, (Risk::Binary(instruction, operands), result.dtype.is_signed()));
        }
    }

    pub(super) fn note_left_shift(&mut self, [a, count]: [&Value; 2], risk: Risk, result: Scalar) {
        let width = self.width_of(a) + self.known_integer(count).map_or(64, |count| count.clamp(0, 64) as u32);
        self.unbounded.widths.insert(result.id, width.min(64));
        if width > 63 && self.frame.rules.checks_operands {
            self.unbounded.overflows.risks.insert(result.id, (risk, result.dtype.is_signed()));
        }
    }

    pub(super) fn note_right_shift(&mut self, shifted: Id) {
        self.unbounded.overflows.unbounded_shifts.insert(shifted);
    }
}
