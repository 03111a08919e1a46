//! Hiding from NVIDIA's compiler the pairs of integer instructions that it fuses wrongly.

use spirv::Op as Spv;
use wave_ir::{Inst, Operation, Value};
use wave_isa::{Op, Type};

use super::Emitter;
use crate::module::Id;

impl Emitter<'_> {
    /// A pure instruction, which the driver cannot fuse wrongly with its neighbours.
    pub(super) fn unfused(&mut self, inst: &Inst, op: Op, ty: Type, mut args: Vec<Id>) -> Result<Id, String> {
        if !self.target.misfuses_integers {
            return self.pure(op, ty, &args);
        }
        for (at, id) in args.iter_mut().enumerate() {
            if let Some(parting) = self.parting(op, &inst.args, at) {
                let ty = self.function.ty(inst.args[at]);
                let zero = self.opaque_zero_of(ty);
                *id = self.op(parting, ty, &[*id, zero]);
            }
        }
        let result = self.pure(op, ty, &args)?;
        if !matches!(op, Op::CvtI64F32 | Op::CvtI64F64 | Op::CvtU64F32 | Op::CvtU64F64) {
            return Ok(result);
        }
        // Where only the low word is used it would convert to 32 bits, which saturates. So that word needs the high one.
        let (high, zero) = (self.with_constant(Spv::ShiftRightLogical, ty, result, 32), self.opaque_zero_of(ty));
        let nothing = self.op(Spv::BitwiseAnd, ty, &[high, zero]);
        Ok(self.op(Spv::BitwiseOr, ty, &[result, nothing]))
    }

    fn opaque_zero_of(&mut self, ty: Type) -> Id {
        let zero = self.opaque_zero();
        if ty.is_wide() { self.op(Spv::UConvert, ty, &[zero]) } else { zero }
    }

    /// How to combine an operand with a zero that the driver cannot see, if it must be.
    fn parting(&self, op: Op, args: &[Value], at: usize) -> Option<Spv> {
        let (function, value) = (self.function, args[at]);
        let made_by =
            |value: Value, ops: &[Op]| ops.iter().find_map(|&op| function.defined_by(value, Operation::Pure(op)));
        let extrema = [Op::Imin, Op::Imax, Op::Umin, Op::Umax];
        let is_extremum = |&value: &Value| made_by(value, &extrema).is_some();
        match op {
            // Of two extrema in a row it drops a negation, or with a sum between them an operand.
            _ if extrema.contains(&op) => {
                let adds_to_one =
                    made_by(value, &[Op::Iadd, Op::Isub]).is_some_and(|sides| sides.iter().any(is_extremum));
                (is_extremum(&value) || adds_to_one).then_some(Spv::BitwiseXor)
            }
            // It narrows a negation first and negates afterwards, which is wrong for the least narrow integer.
            Op::Iabs => Some(Spv::IAdd),
            Op::Sar if at == 0 => {
                let amount = function.integer(args[1]).filter(|amount| [16, 24].contains(amount))?;
                (function.integer(made_by(value, &[Op::Shl])?[1]) == Some(amount)).then_some(Spv::IAdd)
            }
            // It multiplies a widened integer by a factor of 32 bits, and takes that to be signed.
            Op::Lshl if at == 1 => (function.integer(value) == Some(31)).then_some(Spv::BitwiseXor),
            Op::Lmul => (function.integer(value)? >> 31 == 1).then_some(Spv::BitwiseXor),
            _ => None,
        }
    }
}
